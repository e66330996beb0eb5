// SPDX-License-Identifier: MIT
/* The rules of the kernels that go through a row in order: SCATTER, SCAN, SORT and SUPPRESS. */
#include "core/operands.h"

/* Whether the two are rows, of any lengths, under the same leading axes. */
static bool same_rows(const struct weft_cmd_view *a, const struct weft_cmd_view *b)
{
	return a->rank && a->rank == b->rank && same_axes(a, b, a->rank - 1u);
}

int weft_check_scatter(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_view *out = &views[0], *updates = &views[1], *indices = &views[2];
	const struct weft_cmd_scatter *params = check->command->params;

	if (params->op > WEFT_SCATTER_MAX || params->pad)
		return MALFORMED("the scatter's op is unknown, or has non-zero padding");
	if (indices->type != WEFT_CMD_I32 && indices->type != WEFT_CMD_I64)
		return MALFORMED("the indices are not I32 or I64");
	if (!same_rows(out, updates) || !same_shape(indices, updates))
		return MALFORMED("the updates and indices are not [..., m] for [..., n]");
	if (from_end(updates, 1) > WEFT_SCATTER_MAX_UPDATES)
		return MALFORMED("a row has %u updates, and the limit is %u", from_end(updates, 1),
				 WEFT_SCATTER_MAX_UPDATES);
	return 0;
}

int weft_check_scan(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_scan *params = check->command->params;

	if ((params->op != WEFT_REDUCE_SUM && params->op != WEFT_REDUCE_PROD) ||
	    params->flags & ~WEFT_SCAN_EXCLUSIVE)
		return MALFORMED("the scan's op or a flag is unknown");
	if (views[0].type == WEFT_CMD_BOOL)
		return MALFORMED("booleans have no sums or products");
	if (!views[0].rank || !same_shape(&views[0], &views[1]))
		return MALFORMED("the input and output are not rows of one shape");
	return check_depth(check, from_end(&views[0], 1));
}

static bool lists_spans(const struct weft_cmd_view *view, const struct weft_cmd_view *keys,
			uint32_t span, uint32_t keep)
{
	return view->type == WEFT_CMD_I64 && same_rows(view, keys) &&
	       from_end(view, 1) == weft_sort_length(from_end(keys, 1), span, keep);
}

int weft_check_sort(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_view *out = &views[0], *keys = &views[1], *runs = &views[2];
	const struct weft_cmd_sort *params = check->command->params;
	uint32_t span = params->span, keep = params->keep, half = span / 2;
	bool selects = span <= check->engine->select_span && keep <= WEFT_SORT_MAX_SPAN;

	if (params->flags & ~WEFT_SORT_DESCENDING || params->pad)
		return MALFORMED("a flag is unknown, or the padding is not zero");
	if (!keep || keep > span || span & (span - 1))
		return MALFORMED("the span is not a power of two that holds what is kept");
	if (present(runs) ? !half : span > WEFT_SORT_MAX_SPAN && !selects)
		return MALFORMED("a span of %u cannot be sorted %s runs", span,
				 present(runs) ? "with" : "without");
	if (!lists_spans(out, keys, span, keep))
		return MALFORMED("the output is not I64, with the positions that each span keeps");
	if (present(runs) && !lists_spans(runs, keys, half, keep < half ? keep : half))
		return MALFORMED("the runs are not the output of the level below");
	return 0;
}

int weft_check_suppress(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_view *out = &views[0], *boxes = &views[1];
	const struct weft_cmd_view *threshold = &views[2], *limit = &views[3];
	const struct weft_cmd_suppress *params = check->command->params;

	if (out->type != WEFT_CMD_BOOL || boxes->type != WEFT_CMD_F32 ||
	    threshold->type != WEFT_CMD_F32 || limit->type != WEFT_CMD_I64)
		return MALFORMED("the operands are not BOOL, F32, F32 and I64");
	if (!out->rank || boxes->rank != out->rank + 1 || !same_axes(boxes, out, out->rank) ||
	    from_end(boxes, 1) != 4)
		return MALFORMED("the boxes are not [..., n, 4] for an output of [..., n]");
	if (limit->rank + 1 != out->rank || !same_axes(limit, out, limit->rank) ||
	    !same_shape(threshold, limit))
		return MALFORMED("the threshold and the limit are not one for each row");
	if (params->first > from_end(out, 1) || params->pad)
		return MALFORMED("the first box is past the end, or the padding is not zero");
	return check_depth(check, (uint64_t)(from_end(out, 1) - params->first) * from_end(out, 1));
}
