// SPDX-License-Identifier: MIT
/* Element-wise arithmetic, comparison, logic and casts. */
#include "ops/ops.h"

static uint32_t variant(const struct weft_call *call)
{
	return (uint32_t)call->node->op->variant;
}

static void lower_unary(struct weft_call *call)
{
	call->out[0] = weft_prim_unary(variant(call), call->in[0]);
}

static void lower_fold(struct weft_call *call)
{
	call->out[0] = call->in[0];
	for (uint32_t i = 1; i < call->node->nr_inputs; i++)
		call->out[0] = weft_prim_binary(variant(call), call->out[0], call->in[i]);
}

static void lower_swapped(struct weft_call *call)
{
	call->out[0] = weft_prim_binary(variant(call), call->in[1], call->in[0]);
}

static void lower_mean(struct weft_call *call)
{
	lower_fold(call);
	call->out[0] = weft_prim_with(WEFT_EXPR_DIV, call->out[0], call->node->nr_inputs);
}

static void lower_reciprocal(struct weft_call *call)
{
	call->out[0] =
		weft_prim_binary(WEFT_EXPR_DIV, weft_prim_number(call->in[0], 1), call->in[0]);
}

static void lower_is_nan(struct weft_call *call)
{
	struct weft_prim *x = call->in[0];

	call->out[0] = weft_prim_unary(WEFT_EXPR_NOT, weft_prim_binary(WEFT_EXPR_EQ, x, x));
}

static void lower_pow(struct weft_call *call)
{
	struct weft_prim *base = call->in[0], *exponent = call->in[1], *result;
	double power;

	weft_prim_require_type(exponent, WEFT_NUMBERS);
	if (!weft_prim_has_type(base, WEFT_FLOATS) && weft_prim_has_type(exponent, WEFT_FLOATS))
		base = weft_prim_cast(base, WEFT_FLOAT64);
	base = weft_widen(base);
	result = weft_prim_binary(WEFT_EXPR_POW, base, weft_prim_cast(exponent, base->dtype));

	/* Squares and cubes fill every transformer, and multiplying is many times faster. */
	if (weft_prim_is_number(exponent, &power) && (power == 2 || power == 3)) {
		base = weft_prim_expand(base, &result->shape);
		result = weft_prim_binary(WEFT_EXPR_MUL, base, base);
		if (power == 3)
			result = weft_prim_binary(WEFT_EXPR_MUL, result, base);
	}
	call->out[0] = weft_prim_cast(result, call->in[0]->dtype);
}

static void lower_mod(struct weft_call *call)
{
	struct weft_prim *divisor = call->in[1], *other_sign, *is_zero, *wrong;
	struct weft_prim *rest = weft_prim_binary(WEFT_EXPR_REM, call->in[0], divisor);

	call->out[0] = rest;
	if (weft_attr_int(call, "fmod", 0))
		return;
	/* Without fmod, the result has the divisor's sign. */
	other_sign = weft_prim_binary(WEFT_EXPR_XOR, weft_prim_with(WEFT_EXPR_LT, rest, 0),
				      weft_prim_with(WEFT_EXPR_LT, divisor, 0));
	is_zero = weft_prim_with(WEFT_EXPR_EQ, rest, 0);
	wrong = weft_prim_binary(WEFT_EXPR_AND, other_sign,
				 weft_prim_unary(WEFT_EXPR_NOT, is_zero));
	call->out[0] = weft_prim_ternary(WEFT_EXPR_SELECT, wrong,
					 weft_prim_binary(WEFT_EXPR_ADD, rest, divisor), rest);
}

static void lower_where(struct weft_call *call)
{
	call->out[0] = weft_prim_ternary(WEFT_EXPR_SELECT, call->in[0], call->in[1], call->in[2]);
}

static void lower_cast(struct weft_call *call)
{
	int64_t to = call->in[1] ? call->in[1]->dtype : weft_attr_required(call, "to");

	if (to < 0 || to > UINT8_MAX || !weft_dtype_size((uint32_t)to))
		weft_call_refuse(call, "a cast to ONNX type %lld is not supported", (long long)to);
	call->out[0] = weft_prim_cast(call->in[0], (uint32_t)to);
}

const struct weft_op weft_arithmetic_ops[] = {
	{ "Add", 6, lower_fold, "number number -> number", NULL, WEFT_EXPR_ADD },
	{ "Sub", 6, lower_fold, "number number -> number", NULL, WEFT_EXPR_SUB },
	{ "Mul", 6, lower_fold, "number number -> number", NULL, WEFT_EXPR_MUL },
	{ "Div", 6, lower_fold, "number number -> number", NULL, WEFT_EXPR_DIV },
	{ "Pow", 1, lower_pow, "number number' -> number" },
	{ "Mod", 10, lower_mod, "number number -> number", "fmod" },
	{ "Min", 6, lower_fold, "number* -> number", NULL, WEFT_EXPR_MIN },
	{ "Max", 6, lower_fold, "number* -> number", NULL, WEFT_EXPR_MAX },
	{ "Sum", 6, lower_fold, "float* -> float", NULL, WEFT_EXPR_ADD },
	{ "Mean", 6, lower_mean, "float* -> float", NULL, WEFT_EXPR_ADD },
	{ "Neg", 6, lower_unary, "number -> number", NULL, WEFT_EXPR_NEG },
	{ "Abs", 6, lower_unary, "number -> number", NULL, WEFT_EXPR_ABS },
	{ "Sign", 9, lower_unary, "number -> number", NULL, WEFT_EXPR_SIGN },
	{ "Floor", 6, lower_unary, "float -> float", NULL, WEFT_EXPR_FLOOR },
	{ "Ceil", 6, lower_unary, "float -> float", NULL, WEFT_EXPR_CEIL },
	{ "Round", 11, lower_unary, "float -> float", NULL, WEFT_EXPR_ROUND },
	{ "Sqrt", 6, lower_unary, "float -> float", NULL, WEFT_EXPR_SQRT },
	{ "Exp", 6, lower_unary, "float -> float", NULL, WEFT_EXPR_EXP },
	{ "Log", 6, lower_unary, "float -> float", NULL, WEFT_EXPR_LOG },
	{ "Sin", 7, lower_unary, "float -> float", NULL, WEFT_EXPR_SIN },
	{ "Cos", 7, lower_unary, "float -> float", NULL, WEFT_EXPR_COS },
	{ "Tanh", 6, lower_unary, "float -> float", NULL, WEFT_EXPR_TANH },
	{ "Erf", 9, lower_unary, "float -> float", NULL, WEFT_EXPR_ERF },
	{ "Sigmoid", 6, lower_unary, "float -> float", NULL, WEFT_EXPR_SIGMOID },
	{ "Reciprocal", 6, lower_reciprocal, "float -> float" },
	{ "IsNaN", 9, lower_is_nan, "float -> bool" },
	{ "Equal", 1, lower_fold, "any any -> bool", NULL, WEFT_EXPR_EQ },
	{ "Less", 1, lower_fold, "number number -> bool", NULL, WEFT_EXPR_LT },
	{ "LessOrEqual", 12, lower_fold, "number number -> bool", NULL, WEFT_EXPR_LE },
	{ "Greater", 1, lower_swapped, "number number -> bool", NULL, WEFT_EXPR_LT },
	{ "GreaterOrEqual", 12, lower_swapped, "number number -> bool", NULL, WEFT_EXPR_LE },
	{ "Not", 1, lower_unary, "bool -> bool", NULL, WEFT_EXPR_NOT },
	{ "And", 1, lower_fold, "bool bool -> bool", NULL, WEFT_EXPR_AND },
	{ "Or", 1, lower_fold, "bool bool -> bool", NULL, WEFT_EXPR_OR },
	{ "Xor", 1, lower_fold, "bool bool -> bool", NULL, WEFT_EXPR_XOR },
	{ "Where", 9, lower_where, "bool any any -> any" },
	/* saturate and round_mode concern only 8-bit floats, which are refused. */
	{ "Cast", 6, lower_cast, "any -> any'", "to:type saturate round_mode" },
	{ "CastLike", 15, lower_cast, "any any' -> any'", "saturate round_mode" },
	{ 0 },
};
