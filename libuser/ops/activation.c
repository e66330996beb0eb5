// SPDX-License-Identifier: MIT
/* Activation functions. */
#include <float.h>
#include <math.h>

#include "ops/ops.h"

static struct weft_prim *times(struct weft_prim *a, struct weft_prim *b)
{
	return weft_prim_binary(WEFT_EXPR_MUL, a, b);
}

static struct weft_prim *if_negative(struct weft_prim *x, struct weft_prim *then)
{
	return weft_prim_ternary(WEFT_EXPR_SELECT, weft_prim_with(WEFT_EXPR_LT, x, 0), then, x);
}

static struct weft_prim *clamp(struct weft_prim *x, double low, double high)
{
	return weft_prim_with(WEFT_EXPR_MIN, weft_prim_with(WEFT_EXPR_MAX, x, low), high);
}

static struct weft_prim *hard_sigmoid(struct weft_prim *x, double alpha, double beta)
{
	return clamp(weft_prim_with(WEFT_EXPR_ADD, weft_prim_with(WEFT_EXPR_MUL, x, alpha), beta),
		     0, 1);
}

static void finish(struct weft_call *call, struct weft_prim *result)
{
	call->out[0] = weft_prim_cast(result, call->in[0]->dtype);
}

static void lower_relu(struct weft_call *call)
{
	finish(call, weft_prim_with(WEFT_EXPR_MAX, call->in[0], 0));
}

/* Limits @x towards @sign by input @index, or else by the last finite value of its type. */
static struct weft_prim *clip_to(struct weft_call *call, struct weft_prim *x, int index, int sign)
{
	static const double largest[] = {
		[WEFT_FLOAT16] = 0x1.ffcp15,
		[WEFT_BFLOAT16] = 0x1.fep127,
		[WEFT_FLOAT32] = FLT_MAX,
		[WEFT_FLOAT64] = DBL_MAX,
	};
	struct weft_prim *bound = weft_input_scalar(call, index);

	if (!bound && weft_prim_has_type(x, WEFT_FLOATS))
		bound = weft_prim_number(x, sign * largest[x->dtype]);
	return bound ? weft_prim_binary(sign < 0 ? WEFT_EXPR_MAX : WEFT_EXPR_MIN, x, bound) : x;
}

static void lower_clip(struct weft_call *call)
{
	struct weft_prim *x = call->in[0];

	if (call->node->opset < 11 && call->node->nr_inputs == 1)
		finish(call, clamp(x, weft_attr_float(call, "min", -FLT_MAX),
				   weft_attr_float(call, "max", FLT_MAX)));
	else if (call->node->nr_attributes)
		weft_call_fail(call, "from opset 11, min and max are inputs");
	else
		finish(call, clip_to(call, clip_to(call, x, 1, -1), 2, 1));
}

static void lower_leaky_relu(struct weft_call *call)
{
	struct weft_prim *x = weft_widen(call->in[0]);
	float alpha = weft_attr_float(call, "alpha", 0.01f);

	finish(call, if_negative(x, weft_prim_with(WEFT_EXPR_MUL, x, alpha)));
}

static void lower_prelu(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *slope = call->in[1];

	/* Before broadcasting came to ONNX, a vector of slopes went by channel. */
	if (call->node->opset < 7 && slope->shape.rank == 1 && x->shape.rank > 1)
		slope = weft_prim_along(slope, 1, x->shape.rank);
	finish(call, if_negative(x, times(x, weft_prim_expand(slope, &x->shape))));
}

static void lower_elu(struct weft_call *call)
{
	struct weft_prim *x = weft_widen(call->in[0]);
	struct weft_prim *curve =
		weft_prim_with(WEFT_EXPR_SUB, weft_prim_unary(WEFT_EXPR_EXP, x), 1);

	curve = weft_prim_with(WEFT_EXPR_MUL, curve, weft_attr_float(call, "alpha", 1));
	finish(call, if_negative(x, curve));
}

static void lower_hard_sigmoid(struct weft_call *call)
{
	finish(call, hard_sigmoid(weft_widen(call->in[0]), weft_attr_float(call, "alpha", 0.2f),
				  weft_attr_float(call, "beta", 0.5f)));
}

static void lower_hard_swish(struct weft_call *call)
{
	struct weft_prim *x = weft_widen(call->in[0]);

	finish(call, times(x, hard_sigmoid(x, 1.0 / 6, 0.5)));
}

static void lower_gelu(struct weft_call *call)
{
	static const char *const forms[] = { "none", "tanh", NULL };
	struct weft_prim *x = weft_widen(call->in[0]), *inner;

	if (!weft_attr_choice(call, "approximate", forms)) {
		finish(call, weft_prim_unary(WEFT_EXPR_GELU, x));
		return;
	}
	/* (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u. */
	inner = weft_prim_with(WEFT_EXPR_MUL, times(times(x, x), x), 0.044715);
	inner = weft_prim_binary(WEFT_EXPR_ADD, x, inner);
	inner = weft_prim_with(WEFT_EXPR_MUL, inner, M_2_SQRTPI * M_SQRT2);
	finish(call, times(x, weft_prim_unary(WEFT_EXPR_SIGMOID, inner)));
}

const struct weft_op weft_activation_ops[] = {
	{ "Relu", 6, lower_relu, "number -> number" },
	{ "Clip", 6, lower_clip, "number number? number? -> number", "min max" },
	{ "LeakyRelu", 6, lower_leaky_relu, "float -> float", "alpha" },
	{ "PRelu", 6, lower_prelu, "number number -> number" },
	{ "Elu", 6, lower_elu, "float -> float", "alpha" },
	{ "HardSigmoid", 6, lower_hard_sigmoid, "float -> float", "alpha beta" },
	{ "HardSwish", 14, lower_hard_swish, "float -> float" },
	{ "Gelu", 20, lower_gelu, "float -> float", "approximate" },
	{ 0 },
};
