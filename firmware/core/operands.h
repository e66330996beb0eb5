/* SPDX-License-Identifier: MIT */
/* Questions that the kernels' rules ask about their operands. */
#ifndef WEFT_FW_OPERANDS_H
#define WEFT_FW_OPERANDS_H

#include "core/rules.h"

#define MALFORMED(...) weft_malformed(check, __VA_ARGS__)

static inline bool present(const struct weft_cmd_view *view)
{
	return view->type != WEFT_CMD_ABSENT;
}

/* The length of the axis that is @back from the end, which the caller knows to exist. */
static inline uint32_t from_end(const struct weft_cmd_view *view, uint32_t back)
{
	return view->shape[view->rank - back];
}

static inline bool same_axes(const struct weft_cmd_view *a, const struct weft_cmd_view *b,
			     uint32_t count)
{
	for (uint32_t axis = 0; axis < count; axis++)
		if (a->shape[axis] != b->shape[axis])
			return false;
	return true;
}

static inline bool same_shape(const struct weft_cmd_view *a, const struct weft_cmd_view *b)
{
	return a->rank == b->rank && same_axes(a, b, a->rank);
}

static inline int check_depth(const struct weft_check *check, uint64_t depth)
{
	if (depth > WEFT_CMD_MAX_DEPTH)
		return MALFORMED("%llu elements feed each output, and the limit is %u",
				 (unsigned long long)depth, WEFT_CMD_MAX_DEPTH);
	return 0;
}

/* rules_ordered.c */
int weft_check_scatter(const struct weft_check *check, const struct weft_cmd_view *views);
int weft_check_scan(const struct weft_check *check, const struct weft_cmd_view *views);
int weft_check_sort(const struct weft_check *check, const struct weft_cmd_view *views);
int weft_check_suppress(const struct weft_check *check, const struct weft_cmd_view *views);

#endif
