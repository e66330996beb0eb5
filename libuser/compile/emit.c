// SPDX-License-Identifier: MIT
/*
 * The commands of each primitive, and the layout of its result. A result follows its operands'
 * layout where the kernel allows, so a network stays channels-last from one convolution to the
 * next, and an operand is copied only where a kernel cannot take its strides.
 */
#include <string.h>

#include "compile/emit.h"

static void emit_into(struct weft_recorder *recorder, struct weft_draft *draft,
		      struct weft_cmd_view *out, const uint32_t *order)
{
	weft_recorder_allocate(recorder, out, order);
	draft->views[0] = *out;
	weft_recorder_add(recorder, draft);
}

/* The order of the largest operand that has a layout of its own. A target is row-major. */
static void inherit_order(const struct weft_recorder *recorder, const struct weft_prim *prim,
			  uint32_t *order)
{
	double largest = 0;

	for (uint32_t i = 0; i < WEFT_MAX_RANK; i++)
		order[i] = i;
	for (uint32_t i = 0; i < prim->nr_inputs && !recorder->is_target[prim->index]; i++) {
		const struct weft_cmd_view *view = &recorder->views[prim->inputs[i]->index];
		double size = weft_view_elements(view) / (prim->inputs[i]->constant ? 2 : 1);

		if (size > largest && !weft_view_is_broadcast(view)) {
			largest = size;
			weft_view_order(view, view->rank, order);
		}
	}
}

static void emit_view(struct weft_recorder *recorder, const struct weft_prim *prim,
		      struct weft_cmd_view *out)
{
	struct weft_cmd_view view = operand(recorder, prim, 0);
	int axis = (int)prim->p.slice.axis;

	switch (prim->kind) {
	case WEFT_PRIM_RESHAPE:
		if (!weft_view_reshape(&view, out)) {
			weft_recorder_densify(recorder, &view);
			weft_view_reshape(&view, out);
		}
		break;
	case WEFT_PRIM_TRANSPOSE:
		weft_view_transpose(&view, prim->p.perm);
		break;
	case WEFT_PRIM_SLICE:
		weft_view_slice(&view, axis, weft_recorder_value(recorder, prim->syms[0]),
				out->shape[axis], prim->p.slice.step);
		break;
	default:
		for (int i = 0; i < view.rank; i++)
			if (view.shape[i] == 1)
				weft_view_slice(&view, i, 0, out->shape[i], 0);
	}
	*out = view;
}

static uint32_t expr_size(uint32_t nr_steps)
{
	return (uint32_t)(offsetof(struct weft_cmd_expr, steps) +
			  nr_steps * sizeof(struct weft_expr_step));
}

/* Shapes as data are rare and short, so each element is a command. */
static void emit_known(struct weft_recorder *recorder, const struct weft_prim *prim,
		       struct weft_cmd_view *out)
{
	size_t size = weft_cmd_type_size(out->type);

	weft_recorder_allocate(recorder, out, NULL);
	for (uint32_t i = 0; i < prim->nr_syms; i++) {
		struct weft_draft draft = { WEFT_KERNEL_EXPR, 1, expr_size(1) };
		int64_t value = weft_recorder_value(recorder, prim->syms[i]);

		draft.views[0] = (struct weft_cmd_view){ i * size, out->slot, out->type };
		draft.expr.nr_steps = 1;
		draft.expr.steps[0] = (struct weft_expr_step){ WEFT_EXPR_CONST, out->type };
		memcpy(&draft.expr.steps[0].imm, &value, size);
		weft_recorder_add(recorder, &draft);
	}
}

static void emit_expr(struct weft_recorder *recorder, const struct weft_prim *prim,
		      struct weft_cmd_view *out)
{
	struct weft_draft draft =
		draft_of(recorder, prim, WEFT_KERNEL_EXPR, expr_size(prim->nr_steps));
	uint32_t order[WEFT_MAX_RANK];

	inherit_order(recorder, prim, order);
	weft_recorder_allocate(recorder, out, order);

	/* The engine walks the axes in the order in which they lie in memory. */
	draft.views[0] = *out;
	for (uint32_t i = 0; i < draft.nr_views; i++)
		weft_view_transpose(&draft.views[i], order);
	draft.expr.nr_steps = prim->nr_steps;
	for (uint32_t i = 0; i < prim->nr_steps; i++) {
		draft.expr.steps[i] = prim->steps[i];
		for (uint32_t at = 0; prim->steps[i].op == WEFT_EXPR_INDEX && at < out->rank; at++)
			if (order[at] == prim->steps[i].imm)
				draft.expr.steps[i].imm = at;
	}
	weft_recorder_add(recorder, &draft);
}

static void emit_concat(struct weft_recorder *recorder, const struct weft_prim *prim,
			struct weft_cmd_view *out)
{
	uint32_t order[WEFT_MAX_RANK];
	int axis = (int)prim->p.axis;
	int64_t start = 0;

	inherit_order(recorder, prim, order);
	weft_recorder_allocate(recorder, out, order);
	for (uint32_t i = 0; i < prim->nr_inputs; i++) {
		struct weft_cmd_view from = operand(recorder, prim, i), to = *out;

		weft_view_slice(&to, axis, start, from.shape[axis], 1);
		weft_recorder_copy(recorder, &to, &from);
		start += from.shape[axis];
	}
}

static void emit_gather(struct weft_recorder *recorder, const struct weft_prim *prim,
			struct weft_cmd_view *out)
{
	struct weft_draft draft = draft_of(recorder, prim, WEFT_KERNEL_GATHER, 0);
	struct weft_cmd_view *data = &draft.views[1], *indices = &draft.views[2];
	int axis = (int)prim->p.gather.axis;
	int end = axis + (prim->p.gather.by_element ? 1 : indices->rank);

	if (out->rank == WEFT_MAX_RANK)
		weft_scope_fail(recorder->scope, -ENOTSUP, "a result of %d axes is not supported",
				WEFT_MAX_RANK);
	/* The indexed axis goes last, and each operand is broadcast over the other's axes. */
	move_last(data, axis);
	for (int i = 0; i < out->rank; i++) {
		if (i >= axis && i < end)
			weft_view_insert(data, i, out->shape[i]);
		else if (prim->p.gather.by_element)
			data->shape[i] = out->shape[i];
		else
			weft_view_insert(indices, i, out->shape[i]);
	}
	emit_into(recorder, &draft, out, NULL);
}

/* A kernel that works along rows, whose first @nr_unit operands need them contiguous. */
static void emit_rows(struct weft_recorder *recorder, const struct weft_prim *prim,
		      struct weft_draft draft, int nr_unit, struct weft_cmd_view *out)
{
	uint32_t order[WEFT_MAX_RANK];

	for (int i = 1; i <= nr_unit; i++)
		require_unit(recorder, &draft.views[i]);
	/* Attention so leaves its heads side by side, as the next matmul wants them. */
	weft_view_order(&draft.views[1], out->rank - 1, order);
	emit_into(recorder, &draft, out, recorder->is_target[prim->index] ? NULL : order);
}

void weft_emit(struct weft_recorder *recorder, const struct weft_prim *prim,
	       struct weft_cmd_view *out)
{
	struct weft_draft draft;

	switch (prim->kind) {
	case WEFT_PRIM_KNOWN:
		emit_known(recorder, prim, out);
		break;
	case WEFT_PRIM_COPY:
		*out = operand(recorder, prim, 0);
		weft_recorder_densify(recorder, out);
		break;
	case WEFT_PRIM_CONCAT:
		emit_concat(recorder, prim, out);
		break;
	case WEFT_PRIM_EXPR:
		emit_expr(recorder, prim, out);
		break;
	case WEFT_PRIM_REDUCE:
		draft = draft_of(recorder, prim, WEFT_KERNEL_REDUCE, sizeof(prim->p.reduce));
		emit_into(recorder, &draft, out, NULL);
		break;
	case WEFT_PRIM_GATHER:
		emit_gather(recorder, prim, out);
		break;
	case WEFT_PRIM_PACK:
		draft = draft_of(recorder, prim, WEFT_KERNEL_PACK, 0);
		emit_into(recorder, &draft, out, NULL);
		break;
	case WEFT_PRIM_MATMUL:
	case WEFT_PRIM_QMATMUL:
	case WEFT_PRIM_MIXED_MATMUL:
		weft_emit_matmul(recorder, prim, out);
		break;
	case WEFT_PRIM_CONV:
	case WEFT_PRIM_QCONV:
		weft_emit_conv(recorder, prim, out);
		break;
	case WEFT_PRIM_POOL:
		weft_emit_pool(recorder, prim, out);
		break;
	case WEFT_PRIM_SOFTMAX:
		draft = draft_of(recorder, prim, WEFT_KERNEL_SOFTMAX, sizeof(prim->p.softmax));
		emit_rows(recorder, prim, draft, 1, out);
		break;
	case WEFT_PRIM_NORM:
		draft = draft_of(recorder, prim, WEFT_KERNEL_NORM, sizeof(prim->p.norm));
		emit_rows(recorder, prim, draft, 1, out);
		break;
	case WEFT_PRIM_ATTENTION:
		draft = draft_of(recorder, prim, WEFT_KERNEL_ATTENTION, sizeof(prim->p.attention));
		draft.nr_views = 1 + WEFT_ATTENTION_INPUTS;
		emit_rows(recorder, prim, draft, 3, out);
		break;
	case WEFT_PRIM_SCATTER:
		weft_emit_scatter(recorder, prim, out);
		break;
	case WEFT_PRIM_SCAN:
		weft_emit_scan(recorder, prim, out);
		break;
	case WEFT_PRIM_SORT:
		weft_emit_sort(recorder, prim, out);
		break;
	case WEFT_PRIM_SUPPRESS:
		weft_emit_suppress(recorder, prim, out);
		break;
	default:
		emit_view(recorder, prim, out);
	}
}
