// SPDX-License-Identifier: MIT
/* Reductions and running sums. */
#include "ops/ops.h"

#define REDUCE_ATTRIBUTES "axes keepdims noop_with_empty_axes"
#define ARG_ATTRIBUTES "axis keepdims select_last_index"

static struct weft_prim *reduce(struct weft_call *call, struct weft_prim *x)
{
	uint32_t axes = weft_call_axes(call, weft_call_list(call, 1, "axes"), x->shape.rank);

	if (!axes && weft_attr_int(call, "noop_with_empty_axes", 0))
		return x;
	return weft_prim_reduce((uint32_t)call->node->op->variant, x,
				axes ? axes : (1u << x->shape.rank) - 1,
				weft_attr_int(call, "keepdims", 1));
}

static struct weft_prim *sum_of_squares(struct weft_call *call)
{
	struct weft_prim *x = weft_widen(call->in[0]);

	return reduce(call, weft_prim_binary(WEFT_EXPR_MUL, x, x));
}

static void lower_reduce(struct weft_call *call)
{
	call->out[0] = reduce(call, call->in[0]);
}

static void lower_l1(struct weft_call *call)
{
	call->out[0] = reduce(call, weft_prim_unary(WEFT_EXPR_ABS, call->in[0]));
}

static void lower_sum_square(struct weft_call *call)
{
	call->out[0] = weft_prim_cast(sum_of_squares(call), call->in[0]->dtype);
}

static void lower_l2(struct weft_call *call)
{
	struct weft_prim *sum = sum_of_squares(call);

	if (!weft_prim_has_type(sum, WEFT_FLOATS))
		sum = weft_prim_cast(sum, WEFT_FLOAT64);
	call->out[0] = weft_prim_cast(weft_prim_unary(WEFT_EXPR_SQRT, sum), call->in[0]->dtype);
}

static void lower_arg(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *index;
	int axis = weft_call_axis(call, weft_attr_int(call, "axis", 0), x->shape.rank);
	struct weft_sym *length = x->shape.dims[axis], *last = weft_sym_affine(length, 1, -1);
	bool backwards = weft_attr_int(call, "select_last_index", 0);

	if (weft_sym_equals(length, 0))
		weft_call_fail(call, "axis %d of %s is empty", axis, weft_prim_text(x));
	if (backwards)
		x = weft_prim_slice(x, axis, last, length, -1);
	index = weft_prim_reduce((uint32_t)call->node->op->variant, x, 1u << axis,
				 weft_attr_int(call, "keepdims", 1));
	if (backwards)
		index = weft_prim_binary(
			WEFT_EXPR_SUB,
			weft_prim_known(call->ir, WEFT_INT64, &(struct weft_shape){ 0 }, &last),
			index);
	call->out[0] = index;
}

static void lower_global_pool(struct weft_call *call)
{
	struct weft_prim *x = call->in[0];

	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	call->out[0] = weft_prim_reduce((uint32_t)call->node->op->variant, x,
					(1u << x->shape.rank) - 4, true);
}

/* @x moved by @distance along @axis, towards the start if @back, with zeros coming in. */
static struct weft_prim *shift(struct weft_prim *x, int axis, int64_t distance, bool back)
{
	struct weft_sym *length = x->shape.dims[axis];
	struct weft_sym *gap = weft_sym_min(length, weft_ir_int(x->ir, distance));
	struct weft_shape shape = x->shape;
	struct weft_prim *parts[2];

	shape.dims[axis] = gap;
	parts[back] = weft_prim_fill(x->ir, x->dtype, &shape, 0);
	parts[!back] = weft_prim_slice(x, axis, back ? gap : weft_ir_int(x->ir, 0),
				       weft_sym_sub(length, gap), 1);
	return weft_prim_concat(parts, 2, axis);
}

static void lower_cumsum(struct weft_call *call)
{
	struct weft_list axes = weft_input_list(call, 1);
	bool reverse = weft_attr_int(call, "reverse", 0);
	struct weft_prim *x = weft_widen(call->in[0]);
	struct weft_sym *length;
	int64_t reach;
	int axis;

	if (axes.count != 1)
		weft_call_fail(call, "there should be one axis, not %d", axes.count);
	axis = weft_call_axis(call, weft_sym_fix(axes.items[0]), x->shape.rank);
	length = x->shape.dims[axis];
	if (weft_attr_int(call, "exclusive", 0))
		x = shift(x, axis, 1, reverse);

	/* Each round doubles a sum's terms. Spare rounds let one compile serve most lengths. */
	for (reach = weft_sym_is_const(length) ? 1 : 1024; !weft_sym_below(length, reach + 1);)
		reach *= 2;
	for (int64_t distance = 1; distance < reach; distance *= 2)
		x = weft_prim_binary(WEFT_EXPR_ADD, x, shift(x, axis, distance, reverse));
	call->out[0] = weft_prim_cast(x, call->in[0]->dtype);
}

const struct weft_op weft_reduce_ops[] = {
	{ "ReduceSum", 1, lower_reduce, "number index? -> number", REDUCE_ATTRIBUTES,
	  WEFT_REDUCE_SUM },
	{ "ReduceMean", 1, lower_reduce, "number index? -> number", REDUCE_ATTRIBUTES,
	  WEFT_REDUCE_MEAN },
	{ "ReduceProd", 1, lower_reduce, "number index? -> number", REDUCE_ATTRIBUTES,
	  WEFT_REDUCE_PROD },
	{ "ReduceMax", 1, lower_reduce, "any index? -> any", REDUCE_ATTRIBUTES, WEFT_REDUCE_MAX },
	{ "ReduceMin", 1, lower_reduce, "any index? -> any", REDUCE_ATTRIBUTES, WEFT_REDUCE_MIN },
	{ "ReduceL1", 1, lower_l1, "number index? -> number", REDUCE_ATTRIBUTES, WEFT_REDUCE_SUM },
	{ "ReduceL2", 1, lower_l2, "number index? -> number", REDUCE_ATTRIBUTES, WEFT_REDUCE_SUM },
	{ "ReduceSumSquare", 1, lower_sum_square, "number index? -> number", REDUCE_ATTRIBUTES,
	  WEFT_REDUCE_SUM },
	{ "ArgMax", 1, lower_arg, "number -> i64", ARG_ATTRIBUTES, WEFT_REDUCE_ARGMAX },
	{ "ArgMin", 1, lower_arg, "number -> i64", ARG_ATTRIBUTES, WEFT_REDUCE_ARGMIN },
	{ "GlobalAveragePool", 1, lower_global_pool, "float -> float", NULL, WEFT_REDUCE_MEAN },
	{ "GlobalMaxPool", 1, lower_global_pool, "float -> float", NULL, WEFT_REDUCE_MAX },
	{ "CumSum", 11, lower_cumsum, "number index -> number", "exclusive reverse" },
	{ 0 },
};
