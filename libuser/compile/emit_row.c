// SPDX-License-Identifier: MIT
/* The commands of the primitives that go through a row in order. A long row takes several. */
#include <sys/param.h>

#include "compile/emit.h"

/* Pairs of boxes in one command, which an engine may be unable to interrupt. */
#define SUPPRESS_PAIRS (1u << 24)
/* The number of commands grows as the square of this. */
#define MAX_BOXES (1u << 20)

/* Starts a result that is then updated in place as a copy of the first operand. */
static void copy_first_operand(struct weft_recorder *recorder, const struct weft_prim *prim,
			       struct weft_cmd_view *out)
{
	struct weft_cmd_view from = operand(recorder, prim, 0);

	weft_recorder_allocate(recorder, out, NULL);
	weft_recorder_copy(recorder, out, &from);
}

void weft_emit_scatter(struct weft_recorder *recorder, const struct weft_prim *prim,
		       struct weft_cmd_view *out)
{
	struct weft_draft whole = { WEFT_KERNEL_SCATTER, 3, sizeof(struct weft_cmd_scatter) };
	struct weft_cmd_view *updates = &whole.views[1];
	int last = out->rank - 1;

	if (prim->p.scatter.in_place)
		*out = operand(recorder, prim, 0);
	else
		copy_first_operand(recorder, prim, out);
	whole.other = prim->p;
	for (uint32_t i = 0; i < whole.nr_views; i++) {
		whole.views[i] = i ? operand(recorder, prim, i) : *out;
		move_last(&whole.views[i], (int)prim->p.scatter.axis);
	}
	for (int i = 0; i < last; i++)
		whole.views[0].shape[i] = updates->shape[i];

	for (uint32_t start = 0; start < updates->shape[last]; start += WEFT_SCATTER_MAX_UPDATES) {
		uint32_t count = MIN(updates->shape[last] - start, WEFT_SCATTER_MAX_UPDATES);
		struct weft_draft draft = whole;

		weft_view_slice(&draft.views[1], last, start, count, 1);
		weft_view_slice(&draft.views[2], last, start, count, 1);
		weft_recorder_add(recorder, &draft);
	}
}

void weft_emit_scan(struct weft_recorder *recorder, const struct weft_prim *prim,
		    struct weft_cmd_view *out)
{
	struct weft_draft draft =
		draft_of(recorder, prim, WEFT_KERNEL_SCAN, sizeof(struct weft_cmd_scan));
	int axis = (int)prim->p.scan.axis;
	uint32_t length = out->shape[axis];

	weft_recorder_allocate(recorder, out, NULL);
	draft.views[0] = *out;
	for (uint32_t i = 0; i < draft.nr_views; i++) {
		if (prim->p.scan.reverse)
			weft_view_slice(&draft.views[i], axis, length - 1, length, -1);
		move_last(&draft.views[i], axis);
	}
	weft_recorder_add(recorder, &draft);
}

void weft_emit_sort(struct weft_recorder *recorder, const struct weft_prim *prim,
		    struct weft_cmd_view *out)
{
	struct weft_draft draft = { WEFT_KERNEL_SORT, 3, sizeof(draft.sort) };
	int last = out->rank - 1;
	uint32_t keep = out->shape[last], span = WEFT_SORT_MAX_SPAN, length;

	draft.views[1] = operand(recorder, prim, 0);
	length = draft.views[1].shape[last];
	/* In a long span, most keys are dropped at a glance. */
	while (span < recorder->options->engine->select_span && span < length &&
	       keep <= WEFT_SORT_MAX_SPAN && span < 8192 * keep)
		span *= 2;
	for (;; span *= 2) {
		draft.sort = (struct weft_cmd_sort){ span, MIN(keep, span), prim->p.sort.flags };
		out->shape[last] = weft_sort_length(length, span, draft.sort.keep);
		weft_recorder_allocate(recorder, out, NULL);
		draft.views[0] = *out;
		weft_recorder_add(recorder, &draft);
		if (span >= length)
			return;
		draft.views[2] = *out;
	}
}

void weft_emit_suppress(struct weft_recorder *recorder, const struct weft_prim *prim,
			struct weft_cmd_view *out)
{
	struct weft_draft draft = { WEFT_KERNEL_SUPPRESS, 4, sizeof(draft.suppress) };
	int last = out->rank - 1;
	uint32_t length = out->shape[last], step = SUPPRESS_PAIRS / length;

	if (length > MAX_BOXES)
		weft_scope_fail(recorder->scope, -E2BIG, "it has %u boxes, and the limit is %u",
				length, MAX_BOXES);
	copy_first_operand(recorder, prim, out);
	for (uint32_t i = 0; i < draft.nr_views; i++)
		draft.views[i] = i ? operand(recorder, prim, i) : *out;
	for (uint32_t first = 0; first < length; first += step) {
		draft.suppress.first = first;
		draft.views[0].shape[last] = MIN(first + step, length);
		draft.views[1].shape[last] = draft.views[0].shape[last];
		weft_recorder_add(recorder, &draft);
	}
}
