// SPDX-License-Identifier: MIT
/* Element-wise arithmetic, comparison, logic and casts. */
#include <math.h>

#include "ops/maths.h"

#define OLD_BROADCAST "axis<7 broadcast<7"

static void lower_unary(struct weft_call *call)
{
	call->out[0] = weft_prim_unary(weft_call_variant(call), call->in[0]);
}

/* Before opset 7 the second operand lined up with the first at a given axis, not at the end. */
static struct weft_prim *second_operand(struct weft_call *call)
{
	struct weft_prim *a = call->in[0], *b = call->in[1];
	int axis;

	if (!weft_attr_int(call, "broadcast", 0) || !weft_attr(call, "axis", WEFT_ATTRIBUTE_INTS) ||
	    !b->shape.rank)
		return b;
	axis = weft_call_axis(call, weft_attr_required(call, "axis"), a->shape.rank);
	while (axis + b->shape.rank < a->shape.rank)
		b = weft_insert_axis(b, b->shape.rank);
	return b;
}

static void lower_binary(struct weft_call *call)
{
	call->out[0] = weft_prim_binary(weft_call_variant(call), call->in[0], second_operand(call));
}

static void lower_swapped(struct weft_call *call)
{
	call->out[0] = weft_prim_binary(weft_call_variant(call), second_operand(call), call->in[0]);
}

static struct weft_prim *fold(struct weft_call *call)
{
	struct weft_prim *result = weft_widen(call->in[0]);

	for (uint32_t i = 1; i < call->node->nr_inputs; i++)
		result = weft_prim_binary(weft_call_variant(call), result, weft_widen(call->in[i]));
	return result;
}

static void lower_fold(struct weft_call *call)
{
	weft_call_finish(call, fold(call));
}

static void lower_mean(struct weft_call *call)
{
	weft_call_finish(call, over(fold(call), call->node->nr_inputs));
}

/* Opsets 9 to 12 allow integers. */
static void lower_erf(struct weft_call *call)
{
	weft_call_finish(call, weft_prim_unary(WEFT_EXPR_ERF, weft_as_float(call->in[0])));
}

static void lower_reciprocal(struct weft_call *call)
{
	call->out[0] = divide(weft_prim_number(call->in[0], 1), call->in[0]);
}

static void lower_is_nan(struct weft_call *call)
{
	call->out[0] = is_nan(call->in[0]);
}

static void lower_is_inf(struct weft_call *call)
{
	/* Nothing equals NaN. */
	double high = weft_attr_int(call, "detect_positive", 1) ? INFINITY : NAN;
	double low = weft_attr_int(call, "detect_negative", 1) ? -INFINITY : NAN;

	call->out[0] = either(weft_prim_with(WEFT_EXPR_EQ, call->in[0], high),
			      weft_prim_with(WEFT_EXPR_EQ, call->in[0], low));
}

/* A large integer becomes even as a float, so the sign of @power is taken from the integer. */
static struct weft_prim *with_parity(struct weft_prim *power, struct weft_prim *base,
				     struct weft_prim *exponent)
{
	struct weft_prim *odd = invert(is_zero(weft_prim_with(WEFT_EXPR_AND, exponent, 1)));
	/* The reciprocal finds minus zero. */
	struct weft_prim *signed_base =
		either(is_negative(base), is_negative(divide(weft_prim_number(base, 1), base)));

	return choose(both(odd, signed_base), negate(magnitude(power)), power);
}

/* The type that loses nothing of either operand. */
static uint32_t pow_type(struct weft_prim *base, struct weft_prim *exponent)
{
	bool float_exponent = weft_prim_has_type(exponent, WEFT_FLOATS);

	if (weft_prim_has_type(base, WEFT_FLOATS))
		return exponent->dtype == WEFT_FLOAT64 ? WEFT_FLOAT64 : weft_widen(base)->dtype;
	if (base->dtype == exponent->dtype)
		return base->dtype;
	return float_exponent ? WEFT_FLOAT64 : WEFT_INT64;
}

static void lower_pow(struct weft_call *call)
{
	struct weft_prim *exponent = second_operand(call), *result;
	struct weft_prim *base = weft_prim_cast(call->in[0], pow_type(call->in[0], exponent));
	double power = INFINITY;

	result = weft_prim_binary(WEFT_EXPR_POW, base, weft_prim_cast(exponent, base->dtype));
	/* Squares and cubes fill every transformer, and multiplying is many times faster. */
	if (weft_prim_is_number(exponent, &power) && (power == 2 || power == 3)) {
		base = weft_prim_expand(base, &result->shape);
		result = power == 3 ? multiply(multiply(base, base), base) : multiply(base, base);
	} else if (weft_prim_has_type(base, WEFT_FLOATS) &&
		   !weft_prim_has_type(exponent, WEFT_FLOATS) && fabs(power) > 0x1p24) {
		result = with_parity(result, base, exponent);
	}
	weft_call_finish(call, result);
}

static void lower_mod(struct weft_call *call)
{
	struct weft_prim *divisor = call->in[1], *rest = modulo(call->in[0], divisor), *other_sign;

	call->out[0] = rest;
	if (weft_attr_int(call, "fmod", 0))
		return;
	/* Without fmod, the result has the divisor's sign. */
	other_sign = weft_prim_binary(WEFT_EXPR_XOR, is_negative(rest), is_negative(divisor));
	call->out[0] = choose(both(other_sign, invert(is_zero(rest))), add(rest, divisor), rest);
}

static void lower_shift(struct weft_call *call)
{
	static const char *const directions[] = { "", "LEFT", "RIGHT", NULL };
	int direction = weft_attr_choice(call, "direction", directions);

	if (!direction)
		weft_call_fail(call, "attribute \"direction\" is missing");
	call->out[0] = weft_prim_binary(direction == 1 ? WEFT_EXPR_SHL : WEFT_EXPR_SHR, call->in[0],
					call->in[1]);
}

static void lower_where(struct weft_call *call)
{
	call->out[0] = choose(call->in[0], call->in[1], call->in[2]);
}

static void lower_cast(struct weft_call *call)
{
	uint32_t to = call->in[1] ? call->in[1]->dtype : weft_attr_type(call, "to", 0);

	call->out[0] = weft_prim_cast(call->in[0], to);
}

static void lower_bit_cast(struct weft_call *call)
{
	struct weft_prim *x = call->in[0];
	uint32_t to = weft_attr_type(call, "to", 0);

	if (weft_dtype_size(to) != weft_dtype_size(x->dtype))
		weft_call_fail(call, "the elements of %s are not of the size of %s",
			       weft_prim_text(x), weft_dtype_name(to));
	call->out[0] = to == WEFT_BOOL || x->dtype == WEFT_BOOL ? weft_prim_cast(x, to) :
								  weft_prim_bitcast(x, to);
}

const struct weft_op weft_arithmetic_ops[] = {
	{ "Add", 6, lower_binary, "number number -> number", OLD_BROADCAST, WEFT_EXPR_ADD },
	{ "Sub", 6, lower_binary, "number number -> number", OLD_BROADCAST, WEFT_EXPR_SUB },
	{ "Mul", 6, lower_binary, "number number -> number", OLD_BROADCAST, WEFT_EXPR_MUL },
	{ "Div", 6, lower_binary, "number number -> number", OLD_BROADCAST, WEFT_EXPR_DIV },
	{ "Pow", 1, lower_pow, "number number' -> number", OLD_BROADCAST },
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
	{ "Tan", 7, lower_unary, "float -> float", NULL, WEFT_EXPR_TAN },
	{ "Asin", 7, lower_unary, "float -> float", NULL, WEFT_EXPR_ASIN },
	{ "Acos", 7, lower_unary, "float -> float", NULL, WEFT_EXPR_ACOS },
	{ "Atan", 7, lower_unary, "float -> float", NULL, WEFT_EXPR_ATAN },
	{ "Sinh", 9, lower_unary, "float -> float", NULL, WEFT_EXPR_SINH },
	{ "Cosh", 9, lower_unary, "float -> float", NULL, WEFT_EXPR_COSH },
	{ "Tanh", 6, lower_unary, "float -> float", NULL, WEFT_EXPR_TANH },
	{ "Asinh", 9, lower_unary, "float -> float", NULL, WEFT_EXPR_ASINH },
	{ "Acosh", 9, lower_unary, "float -> float", NULL, WEFT_EXPR_ACOSH },
	{ "Atanh", 9, lower_unary, "float -> float", NULL, WEFT_EXPR_ATANH },
	{ "Erf", 9, lower_erf, "number -> number" },
	{ "Sigmoid", 6, lower_unary, "float -> float", NULL, WEFT_EXPR_SIGMOID },
	{ "Reciprocal", 6, lower_reciprocal, "float -> float" },
	{ "IsNaN", 9, lower_is_nan, "float -> bool" },
	{ "IsInf", 10, lower_is_inf, "float -> bool", "detect_negative detect_positive" },
	{ "Equal", 1, lower_binary, "any any -> bool", OLD_BROADCAST, WEFT_EXPR_EQ },
	{ "Less", 1, lower_binary, "number number -> bool", OLD_BROADCAST, WEFT_EXPR_LT },
	{ "LessOrEqual", 12, lower_binary, "number number -> bool", NULL, WEFT_EXPR_LE },
	{ "Greater", 1, lower_swapped, "number number -> bool", OLD_BROADCAST, WEFT_EXPR_LT },
	{ "GreaterOrEqual", 12, lower_swapped, "number number -> bool", NULL, WEFT_EXPR_LE },
	{ "Not", 1, lower_unary, "bool -> bool", NULL, WEFT_EXPR_NOT },
	{ "And", 1, lower_binary, "bool bool -> bool", OLD_BROADCAST, WEFT_EXPR_AND },
	{ "Or", 1, lower_binary, "bool bool -> bool", OLD_BROADCAST, WEFT_EXPR_OR },
	{ "Xor", 1, lower_binary, "bool bool -> bool", OLD_BROADCAST, WEFT_EXPR_XOR },
	{ "BitwiseNot", 18, lower_unary, "integer -> integer", NULL, WEFT_EXPR_NOT },
	{ "BitwiseAnd", 18, lower_binary, "integer integer -> integer", NULL, WEFT_EXPR_AND },
	{ "BitwiseOr", 18, lower_binary, "integer integer -> integer", NULL, WEFT_EXPR_OR },
	{ "BitwiseXor", 18, lower_binary, "integer integer -> integer", NULL, WEFT_EXPR_XOR },
	{ "BitShift", 11, lower_shift, "unsigned unsigned -> unsigned", "direction" },
	{ "Where", 9, lower_where, "bool any any -> any" },
	{ "BitCast", 26, lower_bit_cast, "any -> any'", "to:type" },
	/* saturate and round_mode concern only 8-bit floats, which are refused. */
	{ "Cast", 6, lower_cast, "any|nibble -> any", "to:type saturate round_mode" },
	{ "CastLike", 15, lower_cast, "any|nibble any -> any", "saturate round_mode" },
	{ 0 },
};
