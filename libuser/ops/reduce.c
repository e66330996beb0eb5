// SPDX-License-Identifier: MIT
/* Reductions, and running sums and products. */
#include <math.h>

#include "ops/maths.h"

#define NUMBERS "number index? -> number"
#define ATTRIBUTES "axes<18 keepdims noop_with_empty_axes"
#define ARG_ATTRIBUTES "axis keepdims select_last_index"

static struct weft_prim *reduce_with(struct weft_call *call, uint32_t op, struct weft_prim *x,
				     bool keep)
{
	uint32_t axes = weft_call_axes(call, weft_call_list(call, 1, "axes"), x->shape.rank);

	if (!axes && weft_attr_int(call, "noop_with_empty_axes", 0))
		return x;
	return weft_prim_reduce(op, x, axes ? axes : (1u << x->shape.rank) - 1, keep);
}

static struct weft_prim *reduce(struct weft_call *call, struct weft_prim *x)
{
	return reduce_with(call, weft_call_variant(call), x, weft_attr_int(call, "keepdims", 1));
}

static struct weft_prim *sum_of_squares(struct weft_call *call, struct weft_prim *x)
{
	return reduce(call, multiply(x, x));
}

static void lower_reduce(struct weft_call *call)
{
	call->out[0] = reduce(call, call->in[0]);
}

static void lower_l1(struct weft_call *call)
{
	call->out[0] = reduce(call, magnitude(call->in[0]));
}

static void lower_sum_square(struct weft_call *call)
{
	weft_call_finish(call, sum_of_squares(call, weft_widen(call->in[0])));
}

static void lower_l2(struct weft_call *call)
{
	weft_call_finish(call, square_root(sum_of_squares(call, weft_as_float(call->in[0]))));
}

static void lower_log_sum(struct weft_call *call)
{
	weft_call_finish(call,
			 weft_prim_unary(WEFT_EXPR_LOG, reduce(call, weft_as_float(call->in[0]))));
}

static void lower_log_sum_exp(struct weft_call *call)
{
	struct weft_prim *x = weft_as_float(call->in[0]), *y;
	struct weft_prim *peak = reduce_with(call, WEFT_REDUCE_MAX, x, true);

	/* Taking out the maximum avoids overflow, but an infinite one would make NaNs. */
	peak = keep_if(weft_prim_with(WEFT_EXPR_LT, magnitude(peak), INFINITY), peak, 0);
	y = reduce(call, weft_prim_unary(WEFT_EXPR_EXP, subtract(x, peak)));
	y = add(weft_prim_unary(WEFT_EXPR_LOG, y), weft_prim_reshape(peak, &y->shape));
	weft_call_finish(call, y);
}

static void lower_arg(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *index;
	int axis = weft_call_axis(call, weft_attr_int(call, "axis", 0), x->shape.rank);
	struct weft_sym *last = weft_sym_affine(x->shape.dims[axis], 1, -1);
	bool backwards = weft_attr_int(call, "select_last_index", 0);

	if (weft_sym_below(last, 0))
		weft_call_fail(call, "axis %d of %s is empty", axis, weft_prim_text(x));
	index = weft_prim_reduce(weft_call_variant(call), backwards ? weft_reverse(x, axis) : x,
				 1u << axis, weft_attr_int(call, "keepdims", 1));
	call->out[0] = backwards ? subtract(weft_scalar(call->ir, last), index) : index;
}

static void lower_running(struct weft_call *call)
{
	int axis = weft_call_axis(call, weft_sym_fix(weft_input_integer(call, 1)),
				  call->in[0]->shape.rank);

	call->out[0] = weft_prim_scan(weft_call_variant(call), call->in[0], axis,
				      weft_attr_int(call, "exclusive", 0),
				      weft_attr_int(call, "reverse", 0));
}

const struct weft_op weft_reduce_ops[] = {
	{ "ReduceSum", 1, lower_reduce, NUMBERS, "axes<13 keepdims noop_with_empty_axes",
	  WEFT_REDUCE_SUM },
	{ "ReduceMean", 1, lower_reduce, NUMBERS, ATTRIBUTES, WEFT_REDUCE_MEAN },
	{ "ReduceProd", 1, lower_reduce, NUMBERS, ATTRIBUTES, WEFT_REDUCE_PROD },
	{ "ReduceMax", 1, lower_reduce, "any index? -> any", ATTRIBUTES, WEFT_REDUCE_MAX },
	{ "ReduceMin", 1, lower_reduce, "any index? -> any", ATTRIBUTES, WEFT_REDUCE_MIN },
	{ "ReduceL1", 1, lower_l1, NUMBERS, ATTRIBUTES, WEFT_REDUCE_SUM },
	{ "ReduceL2", 1, lower_l2, NUMBERS, ATTRIBUTES, WEFT_REDUCE_SUM },
	{ "ReduceSumSquare", 1, lower_sum_square, NUMBERS, ATTRIBUTES, WEFT_REDUCE_SUM },
	{ "ReduceLogSum", 1, lower_log_sum, NUMBERS, ATTRIBUTES, WEFT_REDUCE_SUM },
	{ "ReduceLogSumExp", 1, lower_log_sum_exp, NUMBERS, ATTRIBUTES, WEFT_REDUCE_SUM },
	{ "ArgMax", 1, lower_arg, "number -> i64", ARG_ATTRIBUTES, WEFT_REDUCE_ARGMAX },
	{ "ArgMin", 1, lower_arg, "number -> i64", ARG_ATTRIBUTES, WEFT_REDUCE_ARGMIN },
	{ "CumSum", 11, lower_running, "number index -> number", "exclusive reverse",
	  WEFT_REDUCE_SUM },
	{ "CumProd", 26, lower_running, "number index -> number", "exclusive reverse",
	  WEFT_REDUCE_PROD },
	{ 0 },
};
