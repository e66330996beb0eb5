// SPDX-License-Identifier: MIT
/* Operators that read or write elements by their indices. */
#include "ops/maths.h"
#include "ops/quant.h"

static int data_axis(struct weft_call *call)
{
	return weft_call_axis(call, weft_attr_int(call, "axis", 0), call->in[0]->shape.rank);
}

static void lower_gather(struct weft_call *call)
{
	struct weft_prim *data = call->in[0], *indices = call->in[1], *y;
	int axis = data_axis(call), last = indices->shape.rank;
	struct weft_quantised source;

	if (weft_quant_source(data, &source)) {
		y = weft_quant_gather(&source, indices, axis);
	} else if (data->kind == WEFT_PRIM_TRANSPOSE && data->shape.rank == 2 &&
		   weft_quant_source(data->inputs[0], &source)) {
		/* Embeddings that are tied to the last layer's weights. */
		y = weft_quant_gather(&source, indices, !axis);
		y = weft_prim_move_axis(y, axis ? last : 0, axis ? 0 : last);
	} else {
		y = weft_prim_gather(data, indices, axis);
	}
	weft_call_finish(call, y);
}

static void lower_gather_elements(struct weft_call *call)
{
	call->out[0] = weft_prim_gather_elements(call->in[0], call->in[1], data_axis(call));
}

static uint32_t scatter_op(struct weft_call *call)
{
	static const char *const reductions[] = {
		[WEFT_SCATTER_SET] = "none", [WEFT_SCATTER_ADD] = "add", [WEFT_SCATTER_MUL] = "mul",
		[WEFT_SCATTER_MIN] = "min",  [WEFT_SCATTER_MAX] = "max", NULL,
	};

	return (uint32_t)weft_attr_choice(call, "reduction", reductions);
}

static void lower_scatter_elements(struct weft_call *call)
{
	call->out[0] = weft_prim_scatter(scatter_op(call), call->in[0], call->in[1], call->in[2],
					 data_axis(call));
}

/* Each tuple of indices as one row number, in the data with its first *@nr_axes merged. */
static struct weft_prim *row_numbers(struct weft_call *call, int64_t batch, int *nr_axes)
{
	struct weft_prim *data = call->in[0], *indices = call->in[1], *flat = NULL;
	struct weft_shape outer = indices->shape;
	int64_t depth;

	weft_call_require_rank(call, 1, 1, WEFT_MAX_RANK);
	depth = weft_sym_fix(outer.dims[--outer.rank]);
	if (batch < 0 || batch > outer.rank || batch + depth > data->shape.rank)
		weft_call_fail(call, "indices %s do not fit %s with %lld batch axes",
			       weft_prim_text(indices), weft_prim_text(data), (long long)batch);
	*nr_axes = (int)(batch + depth);
	for (int i = 0; i < *nr_axes; i++) {
		struct weft_sym *length = data->shape.dims[i];
		struct weft_prim *index = i < batch ? weft_prim_index(call->ir, &outer, i) :
						      weft_take(indices, outer.rank, i - batch);

		if (i < batch && !weft_sym_equal(length, outer.dims[i]))
			weft_call_fail(call, "%s and %s differ in batch axis %d",
				       weft_prim_text(data), weft_prim_text(indices), i);
		/* The kernel itself checks an index that is alone. */
		if (i >= batch && *nr_axes > 1)
			index = weft_checked_index(index, length);
		flat = weft_ravel(flat, index, length);
	}
	return flat ? flat : weft_zeros(indices, &outer);
}

static void lower_gather_nd(struct weft_call *call)
{
	int nr_axes;
	struct weft_prim *rows = row_numbers(call, weft_attr_int(call, "batch_dims", 0), &nr_axes);

	call->out[0] = weft_prim_gather(weft_merge_axes(call->in[0], 0, nr_axes), rows, 0);
}

static void lower_scatter_nd(struct weft_call *call)
{
	int nr_axes;
	struct weft_prim *rows = row_numbers(call, 0, &nr_axes), *updates, *y;
	struct weft_prim *data = call->in[0];
	struct weft_shape shape = rows->shape;

	for (int i = nr_axes; i < data->shape.rank; i++)
		weft_shape_append(&shape, data->shape.dims[i]);
	weft_call_require_shape(call, 2, &shape);
	updates = weft_merge_axes(call->in[2], 0, rows->shape.rank);
	rows = weft_prim_along(weft_flatten(rows), 0, updates->shape.rank);
	y = weft_prim_scatter(scatter_op(call), weft_merge_axes(data, 0, nr_axes),
			      weft_prim_expand(rows, &updates->shape), updates, 0);
	call->out[0] = weft_prim_reshape(y, &data->shape);
}

/* Which diagonal of the last two axes of @x each element is on. */
static struct weft_prim *diagonals(struct weft_prim *x)
{
	const struct weft_shape *plane = WEFT_SHAPE(weft_prim_dim(x, -2), weft_prim_dim(x, -1));

	return subtract(weft_prim_index(x->ir, plane, 1), weft_prim_index(x->ir, plane, 0));
}

static void lower_trilu(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *offset = weft_input_scalar(call, 1), *diagonal;

	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	diagonal = diagonals(x);
	offset = offset ? offset : weft_prim_number(diagonal, 0);
	call->out[0] = keep_if(weft_attr_int(call, "upper", 1) ? at_most(offset, diagonal) :
								 at_most(diagonal, offset),
			       x, 0);
}

static void lower_eye_like(struct weft_call *call)
{
	struct weft_sym *offset = weft_ir_int(call->ir, weft_attr_int(call, "k", 0));

	weft_call_require_rank(call, 0, 2, 2);
	call->out[0] = weft_prim_cast(equal(diagonals(call->in[0]), weft_scalar(call->ir, offset)),
				      weft_attr_type(call, "dtype", call->in[0]->dtype));
}

static void lower_one_hot(struct weft_call *call)
{
	struct weft_prim *indices = as_int64(call->in[0]), *values = call->in[2], *hot;
	int rank = indices->shape.rank + 1;
	int axis = weft_call_axis(call, weft_attr_int(call, "axis", -1), rank);
	struct weft_sym *depth = weft_input_integer(call, 1);

	weft_call_require_shape(call, 2, WEFT_SHAPE(weft_ir_int(call->ir, 2)));
	if (call->node->opset >= 11)
		indices = choose(is_negative(indices), add(indices, length_as(indices, depth)),
				 indices);
	indices = weft_insert_axis(indices, axis);
	hot = equal(indices, weft_ramp(call->ir, depth, axis, rank));
	call->out[0] = choose(hot, weft_take(values, 0, 1), weft_take(values, 0, 0));
}

static void lower_reverse_sequence(struct weft_call *call)
{
	int64_t batch = weft_attr_int(call, "batch_axis", 1);
	int64_t time = weft_attr_int(call, "time_axis", 0);
	struct weft_prim *x = call->in[0], *lengths, *step;

	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	if ((batch != 0 && batch != 1) || time != !batch)
		weft_call_fail(call, "batch_axis and time_axis should be 0 and 1, in any order");
	weft_call_require_shape(call, 1, WEFT_SHAPE(x->shape.dims[batch]));
	lengths = weft_prim_along(call->in[1], (int)batch, x->shape.rank);
	step = weft_ramp(call->ir, x->shape.dims[time], (int)time, x->shape.rank);
	step = choose(less(step, lengths), plus(subtract(lengths, step), -1), step);
	call->out[0] = weft_prim_gather_elements(x, weft_prim_expand(step, &x->shape), (int)time);
}

const struct weft_op weft_index_ops[] = {
	{ "Gather", 1, lower_gather, "any index -> any", "axis" },
	{ "GatherElements", 11, lower_gather_elements, "any index -> any", "axis" },
	{ "GatherND", 11, lower_gather_nd, "any i64 -> any", "batch_dims" },
	{ "Scatter", 9, lower_scatter_elements, "any index any -> any", "axis", .last_opset = 10 },
	{ "ScatterElements", 11, lower_scatter_elements, "any index any -> any", "axis reduction" },
	{ "ScatterND", 11, lower_scatter_nd, "any i64 any -> any", "reduction" },
	{ "Trilu", 14, lower_trilu, "any i64? -> any", "upper" },
	{ "EyeLike", 9, lower_eye_like, "any -> any'", "dtype:type k" },
	{ "OneHot", 9, lower_one_hot, "number number' any -> any", "axis" },
	{ "ReverseSequence", 10, lower_reverse_sequence, "any i64 -> any", "batch_axis time_axis" },
	{ 0 },
};
