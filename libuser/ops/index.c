// SPDX-License-Identifier: MIT
/* Operators that choose elements by their indices. */
#include "ops/ops.h"

static void lower_gather(struct weft_call *call)
{
	int axis = weft_call_axis(call, weft_attr_int(call, "axis", 0), call->in[0]->shape.rank);

	call->out[0] = weft_prim_gather(call->in[0], call->in[1], axis);
}

static void lower_gather_elements(struct weft_call *call)
{
	const struct weft_shape *data = &call->in[0]->shape, *indices = &call->in[1]->shape;
	int axis = weft_call_axis(call, weft_attr_int(call, "axis", 0), data->rank);
	union weft_params params = { 0 };

	weft_prim_require_type(call->in[1], WEFT_INDICES);
	weft_call_require_rank(call, 1, data->rank, data->rank);
	for (int i = 0; i < data->rank; i++)
		if (i != axis && weft_sym_fix(weft_sym_lt(data->dims[i], indices->dims[i])))
			weft_call_fail(call, "indices %s reach outside %s",
				       weft_prim_text(call->in[1]), weft_prim_text(call->in[0]));
	params.gather.axis = (uint32_t)axis;
	params.gather.by_element = true;
	call->out[0] = weft_prim_kernel(WEFT_PRIM_GATHER, indices, call->in, 2, &params);
}

/* Looking each index up in 0, 1, 2... checks its range, and counts a negative one from the end. */
static struct weft_prim *checked_index(struct weft_prim *indices, struct weft_sym *length)
{
	struct weft_shape shape = { 1, { length } };

	return weft_prim_gather(weft_prim_index(indices->ir, &shape, 0), indices, 0);
}

static void lower_gather_nd(struct weft_call *call)
{
	struct weft_prim *data = call->in[0], *indices = call->in[1], *flat = NULL;
	int64_t batch = weft_attr_int(call, "batch_dims", 0), depth;
	struct weft_shape scalar = { 0 }, outer = indices->shape, rows = { 1 };
	struct weft_ir *ir = call->ir;

	weft_prim_require_type(indices, WEFT_TYPE_BIT(WEFT_INT64));
	weft_call_require_rank(call, 1, 1, WEFT_MAX_RANK);
	depth = weft_sym_fix(outer.dims[--outer.rank]);
	if (batch < 0 || batch > outer.rank || depth < 1 || batch + depth > data->shape.rank)
		weft_call_fail(call, "indices %s do not fit %s with %lld batch axes",
			       weft_prim_text(indices), weft_prim_text(data), (long long)batch);

	/* One row number, in the data with its indexed axes flattened. */
	for (int i = 0; i < batch + depth; i++) {
		struct weft_sym *length = data->shape.dims[i];
		struct weft_prim *index, *scale = weft_prim_known(ir, WEFT_INT64, &scalar, &length);

		if (i < batch && !weft_sym_equal(length, outer.dims[i]))
			weft_call_fail(call, "%s and %s differ in batch axis %d",
				       weft_prim_text(data), weft_prim_text(indices), i);
		if (i < batch) {
			index = weft_prim_index(ir, &outer, i);
		} else {
			index = weft_prim_fill(ir, WEFT_INT64, &scalar, (uint64_t)(i - batch));
			index = checked_index(weft_prim_gather(indices, index, outer.rank), length);
		}
		if (flat)
			index = weft_prim_binary(WEFT_EXPR_ADD, index,
						 weft_prim_binary(WEFT_EXPR_MUL, flat, scale));
		flat = index;
	}
	rows.dims[0] = weft_shape_product(ir, &data->shape, 0, (int)(batch + depth));
	for (int i = (int)(batch + depth); i < data->shape.rank; i++)
		weft_shape_append(&rows, data->shape.dims[i]);
	call->out[0] = weft_prim_gather(weft_prim_reshape(data, &rows), flat, 0);
}

static void lower_trilu(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *offset, *diagonal, *keep;
	struct weft_shape plane = { 2 }, scalar = { 0 };

	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	plane.dims[0] = weft_prim_dim(x, -2);
	plane.dims[1] = weft_prim_dim(x, -1);
	diagonal = weft_prim_binary(WEFT_EXPR_SUB, weft_prim_index(call->ir, &plane, 1),
				    weft_prim_index(call->ir, &plane, 0));
	offset = call->in[1] ? weft_prim_reshape(call->in[1], &scalar) :
			       weft_prim_number(diagonal, 0);
	if (weft_attr_int(call, "upper", 1))
		keep = weft_prim_binary(WEFT_EXPR_LE, offset, diagonal);
	else
		keep = weft_prim_binary(WEFT_EXPR_LE, diagonal, offset);
	call->out[0] = weft_prim_ternary(WEFT_EXPR_SELECT, keep, x, weft_prim_number(x, 0));
}

const struct weft_op weft_index_ops[] = {
	{ "Gather", 1, lower_gather, "any index -> any", "axis" },
	{ "GatherElements", 11, lower_gather_elements, "any index -> any", "axis" },
	{ "GatherND", 11, lower_gather_nd, "any i64 -> any", "batch_dims" },
	{ "Trilu", 14, lower_trilu, "any i64? -> any", "upper" },
	{ 0 },
};
