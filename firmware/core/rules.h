/* SPDX-License-Identifier: MIT */
/* What the parts of the validator share. */
#ifndef WEFT_FW_RULES_H
#define WEFT_FW_RULES_H

#include <errno.h>

#include "core/validate.h"

#define WEFT_CHECK_FLOATS (WEFT_TYPES_REAL | WEFT_TYPES(F16) | WEFT_TYPES(BF16))

/* The command under test. Its views have been bounds-checked, each on its own. */
struct weft_check {
	const struct weft_engine_desc *engine;
	struct weft_fw_refusal *refusal;
	uint32_t index; /* or WEFT_FAULT_NO_COMMAND */
	const struct weft_command *command;
	uint32_t params_size;
};

void weft_check_refuse(const struct weft_check *check, uint32_t code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#define weft_malformed(check, ...) \
	(weft_check_refuse(check, WEFT_FAULT_MALFORMED, __VA_ARGS__), -EINVAL)
#define weft_unsupported(check, ...) \
	(weft_check_refuse(check, WEFT_FAULT_UNSUPPORTED, __VA_ARGS__), -ENOTSUP)

/* The rules of the command's own kernel. */
int weft_check_kernel(const struct weft_check *check);
/* The size and typing of an EXPR's steps. Adds the types that they use to the mask @types. */
int weft_check_steps(const struct weft_check *check, uint32_t *types);

/* The product of the lengths of axes @first to @end - 1, which the bounds check has limited. */
static inline uint64_t weft_check_count(const struct weft_cmd_view *view, uint32_t first,
					uint32_t end)
{
	uint64_t count = 1;

	for (uint32_t axis = first; axis < end; axis++)
		count *= view->shape[axis];
	return count;
}

#endif
