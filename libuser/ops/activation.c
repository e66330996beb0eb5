// SPDX-License-Identifier: MIT
/* Activation functions. */
#include <float.h>
#include <math.h>

#include "ops/activation.h"
#include "ops/maths.h"

static struct weft_prim *relu(struct weft_prim *x, double alpha, double beta)
{
	return weft_prim_with(WEFT_EXPR_MAX, x, 0);
}

static struct weft_prim *hyperbolic(struct weft_prim *x, double alpha, double beta)
{
	return times(weft_prim_unary(WEFT_EXPR_TANH, times(x, beta)), alpha);
}

static struct weft_prim *sigmoid(struct weft_prim *x, double alpha, double beta)
{
	return weft_prim_unary(WEFT_EXPR_SIGMOID, x);
}

static struct weft_prim *affine(struct weft_prim *x, double alpha, double beta)
{
	return plus(times(x, alpha), beta);
}

static struct weft_prim *leaky_relu(struct weft_prim *x, double alpha, double beta)
{
	return choose(is_negative(x), times(x, alpha), x);
}

static struct weft_prim *thresholded_relu(struct weft_prim *x, double alpha, double beta)
{
	return keep_if(less(weft_prim_number(x, alpha), x), x, 0);
}

static struct weft_prim *hard_sigmoid(struct weft_prim *x, double alpha, double beta)
{
	return clamp(affine(x, alpha, beta), 0, 1);
}

static struct weft_prim *elu(struct weft_prim *x, double alpha, double beta)
{
	return choose(is_negative(x), times(weft_prim_unary(WEFT_EXPR_EXPM1, x), alpha), x);
}

static struct weft_prim *softsign(struct weft_prim *x, double alpha, double beta)
{
	return divide(x, plus(magnitude(x), 1));
}

/* In the form that cannot overflow. */
static struct weft_prim *softplus(struct weft_prim *x, double alpha, double beta)
{
	struct weft_prim *tail = weft_prim_unary(WEFT_EXPR_EXP, negate(magnitude(x)));

	return add(relu(x, 0, 0), weft_prim_unary(WEFT_EXPR_LOG1P, tail));
}

static struct weft_prim *hard_swish(struct weft_prim *x, double alpha, double beta)
{
	return multiply(x, hard_sigmoid(x, 1.0 / 6, 0.5));
}

static struct weft_prim *swish(struct weft_prim *x, double alpha, double beta)
{
	return multiply(x, sigmoid(times(x, alpha), 0, 0));
}

static struct weft_prim *mish(struct weft_prim *x, double alpha, double beta)
{
	return multiply(x, hyperbolic(softplus(x, 0, 0), 1, 1));
}

static struct weft_prim *celu(struct weft_prim *x, double alpha, double beta)
{
	struct weft_prim *curve = weft_prim_unary(WEFT_EXPR_EXPM1, over(x, alpha));

	return choose(is_negative(x), times(curve, alpha), x);
}

const struct weft_curve weft_curves[WEFT_NR_CURVES] = {
	[WEFT_CURVE_RELU] = { "Relu", relu },
	[WEFT_CURVE_TANH] = { "Tanh", hyperbolic, 0, 1, 1 },
	[WEFT_CURVE_SIGMOID] = { "Sigmoid", sigmoid },
	[WEFT_CURVE_AFFINE] = { "Affine", affine, 2, 1, 0 },
	[WEFT_CURVE_LEAKY_RELU] = { "LeakyRelu", leaky_relu, 1, 0.01f },
	[WEFT_CURVE_THRESHOLDED_RELU] = { "ThresholdedRelu", thresholded_relu, 1, 1 },
	[WEFT_CURVE_SCALED_TANH] = { "ScaledTanh", hyperbolic, 2, 1, 1 },
	[WEFT_CURVE_HARD_SIGMOID] = { "HardSigmoid", hard_sigmoid, 2, 0.2f, 0.5f },
	[WEFT_CURVE_ELU] = { "Elu", elu, 1, 1 },
	[WEFT_CURVE_SOFTSIGN] = { "Softsign", softsign },
	[WEFT_CURVE_SOFTPLUS] = { "Softplus", softplus },
	[WEFT_CURVE_HARD_SWISH] = { "HardSwish", hard_swish },
	[WEFT_CURVE_SWISH] = { "Swish", swish, 1, 1 },
	[WEFT_CURVE_MISH] = { "Mish", mish },
	[WEFT_CURVE_CELU] = { "Celu", celu, 1, 1 },
};

static void lower_curve(struct weft_call *call)
{
	const struct weft_curve *curve = &weft_curves[call->node->op->variant];
	float alpha = weft_attr_float(call, "alpha", curve->alpha);
	float beta = weft_attr_float(call, "beta", curve->beta);

	weft_call_finish(call, curve->apply(weft_widen(call->in[0]), alpha, beta));
}

static void lower_relu(struct weft_call *call)
{
	call->out[0] = relu(call->in[0], 0, 0);
}

static void lower_selu(struct weft_call *call)
{
	float alpha = weft_attr_float(call, "alpha", 1.67326319217681884765625f);
	float gamma = weft_attr_float(call, "gamma", 1.05070102214813232421875f);

	weft_call_finish(call, times(elu(weft_widen(call->in[0]), alpha, 0), gamma));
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

	if (call->node->opset >= 11)
		call->out[0] = clip_to(call, clip_to(call, x, 1, -1), 2, 1);
	else if (call->in[1] || call->in[2])
		weft_call_fail(call, "before opset 11, min and max are attributes");
	else
		call->out[0] = clamp(x, weft_attr_float(call, "min", -FLT_MAX),
				     weft_attr_float(call, "max", FLT_MAX));
}

static void lower_prelu(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *slope = call->in[1];

	/* Before broadcasting came to ONNX, a vector of slopes went by channel. */
	if (call->node->opset < 7 && slope->shape.rank == 1 && x->shape.rank > 1)
		slope = weft_prim_along(slope, 1, x->shape.rank);
	call->out[0] = choose(is_negative(x), multiply(x, weft_prim_expand(slope, &x->shape)), x);
}

/* The variant is the form, for operators that have no attribute for it. */
static void lower_gelu(struct weft_call *call)
{
	static const char *const forms[] = { "none", "tanh", NULL };
	struct weft_prim *x = weft_widen(call->in[0]), *inner;

	if (call->in[1]) {
		weft_call_require_rank(call, 0, 1, WEFT_MAX_RANK);
		weft_call_require_shape(call, 1, WEFT_SHAPE(weft_prim_dim(x, -1)));
		x = add(x, weft_widen(call->in[1]));
	}
	if (!weft_attr_choice(call, "approximate", forms) && !weft_call_variant(call)) {
		weft_call_finish(call, weft_prim_unary(WEFT_EXPR_GELU, x));
		return;
	}
	/* (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u. */
	inner = add(x, times(multiply(multiply(x, x), x), 0.044715));
	weft_call_finish(call, multiply(x, sigmoid(times(inner, M_2_SQRTPI * M_SQRT2), 0, 0)));
}

static void lower_quick_gelu(struct weft_call *call)
{
	float alpha = weft_attr_float(call, "alpha", 1.702f);

	weft_call_finish(call, swish(weft_widen(call->in[0]), alpha, 0));
}

static void lower_shrink(struct weft_call *call)
{
	struct weft_prim *x = weft_as_float(call->in[0]), *y;
	float bias = weft_attr_float(call, "bias", 0), limit = weft_attr_float(call, "lambd", 0.5f);

	y = keep_if(less(weft_prim_number(x, limit), x), plus(x, -bias), 0);
	weft_call_finish(call, choose(less(x, weft_prim_number(x, -limit)), plus(x, bias), y));
}

const struct weft_op weft_activation_ops[] = {
	{ "Relu", 6, lower_relu, "number -> number" },
	{ "Clip", 6, lower_clip, "number number? number? -> number", "min<11 max<11" },
	{ "PRelu", 6, lower_prelu, "number number -> number" },
	{ "Gelu", 20, lower_gelu, "float -> float", "approximate" },
	{ "Selu", 6, lower_selu, "float -> float", "alpha gamma" },
	{ "Shrink", 9, lower_shrink, "number -> number", "bias lambd" },
	{ "LeakyRelu", 6, lower_curve, "float -> float", "alpha", WEFT_CURVE_LEAKY_RELU },
	{ "ThresholdedRelu", 10, lower_curve, "float -> float", "alpha",
	  WEFT_CURVE_THRESHOLDED_RELU },
	{ "Elu", 6, lower_curve, "float -> float", "alpha", WEFT_CURVE_ELU },
	{ "Celu", 12, lower_curve, "float -> float", "alpha", WEFT_CURVE_CELU },
	{ "HardSigmoid", 6, lower_curve, "float -> float", "alpha beta", WEFT_CURVE_HARD_SIGMOID },
	{ "HardSwish", 14, lower_curve, "float -> float", NULL, WEFT_CURVE_HARD_SWISH },
	{ "Swish", 24, lower_curve, "float -> float", "alpha", WEFT_CURVE_SWISH },
	{ "Mish", 18, lower_curve, "float -> float", NULL, WEFT_CURVE_MISH },
	{ "Softplus", 1, lower_curve, "float -> float", NULL, WEFT_CURVE_SOFTPLUS },
	{ "Softsign", 1, lower_curve, "float -> float", NULL, WEFT_CURVE_SOFTSIGN },
	WEFT_MICROSOFT("Gelu", lower_gelu, "float -> float"),
	WEFT_MICROSOFT("BiasGelu", lower_gelu, "float float -> float"),
	WEFT_MICROSOFT("FastGelu", lower_gelu, "float float? -> float", NULL, 1),
	WEFT_MICROSOFT("QuickGelu", lower_quick_gelu, "float -> float", "alpha"),
	{ 0 },
};
