// SPDX-License-Identifier: MIT
/* What weft_cmd.h says of COPY, EXPR, REDUCE and GATHER, one element at a time. */
#include <float.h>
#include <math.h>

#include "case_build.h"

/* How far a function such as EXP may be from the true value, in ulps. */
#define FUNCTION_ULPS 4

typedef __int128 wide_int; /* holds every integer of every type */

static wide_int widen(uint32_t type, union element x)
{
	return element_is_signed(type) ? (wide_int)x.i : (wide_int)x.u;
}

/* -1, 0 or 1, and 2 if either is NaN. */
static int compare(uint32_t type, union element x, union element y)
{
	if (element_is_float(type))
		return isunordered(x.f, y.f) ? 2 : (x.f > y.f) - (x.f < y.f);
	return (widen(type, x) > widen(type, y)) - (widen(type, x) < widen(type, y));
}

static union element cast(uint32_t to, uint32_t from, union element x)
{
	wide_int low = to == WEFT_CMD_U64 ? 0 : INT64_MIN, whole;
	wide_int high = to == WEFT_CMD_U64 ? (wide_int)UINT64_MAX : INT64_MAX;

	if (to == WEFT_CMD_BOOL)
		return (union element){ .u = element_is_float(from) ? x.f != 0 : x.u != 0 };
	if (element_is_float(to) == element_is_float(from))
		return x;
	if (to == WEFT_CMD_F64)
		return (union element){ .f = (double)widen(from, x) };
	if (element_is_float(to))
		return (union element){ .f = (float)widen(from, x) };
	whole = isnan(x.f) ? 0 : (wide_int)fmax(-1e30, fmin(1e30, x.f));
	return (union element){ .u = whole < low ? low : whole > high ? high : whole };
}

static double float_op(uint32_t op, double x, double y)
{
	static double (*const functions[WEFT_EXPR_ADD])(double) = {
		[WEFT_EXPR_ABS] = fabs,	       [WEFT_EXPR_FLOOR] = floor, [WEFT_EXPR_CEIL] = ceil,
		[WEFT_EXPR_ROUND] = nearbyint, [WEFT_EXPR_SQRT] = sqrt,	  [WEFT_EXPR_EXP] = exp,
		[WEFT_EXPR_LOG] = log,	       [WEFT_EXPR_SIN] = sin,	  [WEFT_EXPR_COS] = cos,
		[WEFT_EXPR_TANH] = tanh,       [WEFT_EXPR_ERF] = erf,	  [WEFT_EXPR_TAN] = tan,
		[WEFT_EXPR_ASIN] = asin,       [WEFT_EXPR_ACOS] = acos,	  [WEFT_EXPR_ATAN] = atan,
		[WEFT_EXPR_SINH] = sinh,       [WEFT_EXPR_COSH] = cosh,	  [WEFT_EXPR_ASINH] = asinh,
		[WEFT_EXPR_ACOSH] = acosh,     [WEFT_EXPR_ATANH] = atanh, [WEFT_EXPR_EXPM1] = expm1,
		[WEFT_EXPR_LOG1P] = log1p,
	};

	switch (op) {
	case WEFT_EXPR_NEG:
		return -x;
	case WEFT_EXPR_SIGN:
		return isnan(x) ? x : (x > 0) - (x < 0);
	case WEFT_EXPR_SIGMOID:
		return (double)(1 / (1 + expl(-x)));
	case WEFT_EXPR_GELU:
		return x * ((1 + erf(x / sqrt(2))) / 2);
	case WEFT_EXPR_ADD:
		return x + y;
	case WEFT_EXPR_SUB:
		return x - y;
	case WEFT_EXPR_MUL:
		return x * y;
	case WEFT_EXPR_DIV:
		return x / y;
	case WEFT_EXPR_REM:
		return fmod(x, y);
	case WEFT_EXPR_POW:
		return pow(x, y);
	case WEFT_EXPR_MIN:
		return isunordered(x, y) ? NAN : fmin(x, y);
	case WEFT_EXPR_MAX:
		return isunordered(x, y) ? NAN : fmax(x, y);
	default:
		return functions[op](x);
	}
}

static uint64_t integer_power(wide_int x, wide_int y)
{
	uint64_t half;

	if (y < 0)
		return x == 1 || x == -1 ? integer_power(x, -y) : 0;
	if (!y)
		return 1;
	half = integer_power(x, y / 2);
	return half * half * (y % 2 ? (uint64_t)x : 1);
}

static uint64_t integer_op(uint32_t op, uint32_t type, wide_int x, wide_int y)
{
	switch (op) {
	case WEFT_EXPR_NEG:
		return -x;
	case WEFT_EXPR_ABS:
		return x < 0 ? -x : x;
	case WEFT_EXPR_SIGN:
		return (x > 0) - (x < 0);
	case WEFT_EXPR_NOT:
		return type == WEFT_CMD_BOOL ? !x : ~x;
	case WEFT_EXPR_ADD:
		return x + y;
	case WEFT_EXPR_SUB:
		return x - y;
	case WEFT_EXPR_MUL:
		return (uint64_t)x * (uint64_t)y;
	case WEFT_EXPR_DIV:
		return y ? x / y : 0;
	case WEFT_EXPR_REM:
		return y ? x % y : 0;
	case WEFT_EXPR_POW:
		return integer_power(x, y);
	case WEFT_EXPR_MIN:
		return x < y ? x : y;
	case WEFT_EXPR_MAX:
		return x > y ? x : y;
	case WEFT_EXPR_AND:
		return x & y;
	case WEFT_EXPR_OR:
		return x | y;
	case WEFT_EXPR_SHL:
		return y < 0 || y > 63 ? 0 : (uint64_t)x << y;
	case WEFT_EXPR_SHR:
		return x >> (y < 0 || y > 64 ? 64 : y);
	default:
		return x ^ y;
	}
}

static double step_tolerance(uint32_t op, uint32_t type, double x, double y, double result)
{
	/* The type that the arithmetic is done in. */
	uint32_t inner = type == WEFT_CMD_F64 ? type : WEFT_CMD_F32;

	/* The format leaves the sign of these zeros open. */
	if ((op == WEFT_EXPR_SIGN && x == 0 && signbit(x)) ||
	    ((op == WEFT_EXPR_MIN || op == WEFT_EXPR_MAX) && x == y && signbit(x) != signbit(y)))
		return INFINITY;
	if (op != WEFT_EXPR_POW && (op < WEFT_EXPR_EXP || op > WEFT_EXPR_LOG1P))
		return 0;
	/* GELU's formula cancels for negative arguments. */
	return FUNCTION_ULPS * element_ulp(inner, op == WEFT_EXPR_GELU ? x : result) +
	       (type == inner ? 0 : element_ulp(type, result));
}

static struct expected run_step(const struct weft_expr_step *step, const struct expected *values,
				const uint8_t *types)
{
	const struct expected *args[] = { &values[step->args[0]], &values[step->args[1]],
					  &values[step->args[2]] };
	union element x = args[0]->value, y = args[1]->value;
	uint32_t op = step->op, type = types[step->args[0]];
	struct expected result = { 0 };

	if (op == WEFT_EXPR_CAST) {
		result.value = cast(step->type, type, x);
	} else if (op == WEFT_EXPR_SELECT) {
		result.value = x.u ? y : args[2]->value;
	} else if (op == WEFT_EXPR_BITCAST) {
		result.value = element_from_bits(step->type, element_to_bits(type, x));
		/* The reference does not keep the bits of a NaN. */
		result.tolerance = element_is_float(type) && isnan(x.f) ? INFINITY : 0;
	} else if (op >= WEFT_EXPR_EQ && op <= WEFT_EXPR_LE) {
		int order = compare(type, x, y);

		result.value.u = op == WEFT_EXPR_EQ ? !order : order < (op == WEFT_EXPR_LE);
	} else if (element_is_float(type)) {
		result.value.f = float_op(op, x.f, y.f);
		result.tolerance = step_tolerance(op, type, x.f, y.f, result.value.f);
	} else {
		result.value.u = integer_op(op, type, widen(type, x), widen(type, y));
	}
	result.value = element_fit(step->type, result.value);
	for (uint32_t i = 0; i < weft_expr_arity(op); i++) {
		if (args[i]->tolerance)
			result.tolerance = INFINITY;
	}
	return result;
}

struct expected reference_step(uint32_t op, uint32_t type, union element x, union element y)
{
	return run_step(&(struct weft_expr_step){ op, type, { 0, 1 } },
			(struct expected[]){ { x }, { y } }, (uint8_t[]){ type, type });
}

static uint64_t position_along(const struct weft_cmd_view *view, uint64_t position, uint32_t axis)
{
	for (uint32_t i = view->rank - 1; i > axis; i--)
		position /= view->shape[i];
	return position % view->shape[axis];
}

static struct expected expr(const struct kernel_case *kc, uint64_t position)
{
	struct expected values[WEFT_EXPR_MAX_INPUTS + WEFT_EXPR_MAX_STEPS] = { 0 };
	uint8_t types[COUNT_OF(values)] = { 0 };
	uint32_t count = 0;

	for (; count + 1 < kc->nr_views; count++) {
		types[count] = kc->views[count + 1].type;
		values[count].value = case_element(kc, count + 1, position);
	}
	for (uint32_t i = 0; i < kc->params.expr.nr_steps; i++, count++) {
		const struct weft_expr_step *step = &kc->params.expr.steps[i];

		types[count] = step->type;
		if (step->op == WEFT_EXPR_CONST)
			values[count].value = element_from_bits(step->type, step->imm);
		else if (step->op == WEFT_EXPR_INDEX)
			values[count].value.u = position_along(&kc->views[0], position, step->imm);
		else
			values[count] = run_step(step, values, types);
	}
	return values[count - 1];
}

static union element limit(uint32_t type, bool highest)
{
	uint64_t top_bit = element_mask(type) / 2 + 1;

	if (element_is_float(type))
		return (union element){ .f = highest ? INFINITY : -INFINITY };
	return element_from_bits(type, (element_is_signed(type) ? top_bit : 0) - highest);
}

static struct expected reduce_extreme(const struct kernel_case *kc, uint64_t first, uint64_t count)
{
	uint32_t op = kc->params.reduce.op, type = kc->views[1].type;
	int better = op == WEFT_REDUCE_MAX || op == WEFT_REDUCE_ARGMAX ? 1 : -1;
	struct expected best = { limit(type, better < 0), DBL_TRUE_MIN }, where = { 0 };

	for (uint64_t i = 0; i < count; i++) {
		union element x = case_element(kc, 1, first + i);
		int order = compare(type, x, best.value);

		if (order == better || order == 2) {
			best.value = x;
			where.value.u = i;
		}
		if (order == 2)
			break;
	}
	return op >= WEFT_REDUCE_ARGMAX ? where : best;
}

static struct expected reduce_floats(const struct kernel_case *kc, uint64_t first, uint64_t count)
{
	uint32_t op = kc->params.reduce.op, type = kc->views[1].type;
	double epsilon = type == WEFT_CMD_F64 ? DBL_EPSILON : FLT_EPSILON, magnitude = 0;
	long double total = op == WEFT_REDUCE_PROD;
	struct expected result;

	for (uint64_t i = 0; i < count; i++) {
		double x = case_element(kc, 1, first + i).f;

		total = op == WEFT_REDUCE_PROD ? total * x : total + x;
		magnitude += isfinite(x) ? fabs(x) : 0;
	}
	if (op == WEFT_REDUCE_PROD)
		magnitude = isfinite(total) ? fabs((double)total) * sqrt((double)count) : 0;
	if (op == WEFT_REDUCE_MEAN) {
		total /= count;
		magnitude /= count ?: 1;
	}
	result.value = element_fit(type, (union element){ .f = (double)total });
	/* Rounding errors that are all the same, as in a broadcast, do not cancel. */
	result.tolerance = element_ulp(type, result.value.f) +
			   epsilon * magnitude * (type == WEFT_CMD_F64 ? count : 16);
	return result;
}

static struct expected reduce(const struct kernel_case *kc, uint64_t position)
{
	uint64_t count = view_elements(&kc->views[1]) / view_elements(&kc->views[0]);
	uint32_t op = kc->params.reduce.op, type = kc->views[1].type;
	union element total = { .u = op == WEFT_REDUCE_PROD };

	if (op >= WEFT_REDUCE_MAX)
		return reduce_extreme(kc, position * count, count);
	if (element_is_float(type))
		return reduce_floats(kc, position * count, count);
	for (uint64_t i = 0; i < count; i++) {
		uint64_t x = case_element(kc, 1, position * count + i).u;

		total.u = op == WEFT_REDUCE_PROD ? total.u * x : total.u + x;
	}
	if (op == WEFT_REDUCE_MEAN && count)
		total.u = widen(type, total) / (wide_int)count;
	return (struct expected){ total };
}

static uint64_t gather(struct kernel_case *kc, uint64_t position)
{
	int64_t length = kc->views[1].shape[kc->views[0].rank];
	int64_t index = case_element(kc, 2, position).i;
	uint64_t bits;

	if (index < -length || index >= length) {
		kc->fault = (struct weft_fault){ .code = WEFT_FAULT_INDEX, .value = index };
		return 0;
	}
	bits = case_bits(kc, 1, position * length + (index < 0 ? index + length : index));
	return kc->views[0].type == WEFT_CMD_BOOL ? bits != 0 : bits;
}

void reference_typed(struct kernel_case *kc)
{
	for (uint64_t i = 0, count = view_elements(&kc->views[0]); i < count; i++) {
		if (kc->kernel == WEFT_KERNEL_COPY)
			kc->expected[i].value.u = case_bits(kc, 1, i);
		else if (kc->kernel == WEFT_KERNEL_GATHER)
			kc->expected[i].value.u = gather(kc, i);
		else
			kc->expected[i] =
				kc->kernel == WEFT_KERNEL_EXPR ? expr(kc, i) : reduce(kc, i);
	}
}
