// SPDX-License-Identifier: MIT
/* The operations of an expression on a block of any type, where no vector form applies. */
#include <math.h>

#include "cpu/kernels/arith.h"

/* A case of a switch: each pair of elements x and y becomes @result. */
#define CASE(op, out_type, result)                                    \
	case WEFT_EXPR_##op:                                          \
		for (size_t i = 0; i < count; i++) {                  \
			__attribute__((unused)) __auto_type x = a[i]; \
			__attribute__((unused)) __auto_type y = b[i]; \
                                                                      \
			((out_type *)out)[i] = (result);              \
		}                                                     \
		break

static void arith_f32(uint32_t op, void *out, const float *a, const float *b, size_t count)
{
	switch (op) {
		CASE(TAN, float, tanf(x));
		CASE(ASIN, float, asinf(x));
		CASE(ACOS, float, acosf(x));
		CASE(ATAN, float, atanf(x));
		CASE(SINH, float, sinhf(x));
		CASE(COSH, float, coshf(x));
		CASE(ASINH, float, asinhf(x));
		CASE(ACOSH, float, acoshf(x));
		CASE(ATANH, float, atanhf(x));
		CASE(REM, float, fmodf(x, y));
		CASE(POW, float, y == 2 ? x * x : powf(x, y));
	}
}

static double sigmoid(double x)
{
	double e = exp(-fabs(x));

	return (x < 0 ? e : 1) / (1 + e);
}

static void arith_f64(uint32_t op, void *out, const double *a, const double *b, size_t count)
{
	switch (op) {
		CASE(NEG, double, -x);
		CASE(ABS, double, fabs(x));
		CASE(SIGN, double, fabs(x) > 0 ? copysign(1, x) : x);
		CASE(FLOOR, double, floor(x));
		CASE(CEIL, double, ceil(x));
		CASE(ROUND, double, rint(x));
		CASE(SQRT, double, sqrt(x));
		CASE(EXP, double, exp(x));
		CASE(LOG, double, log(x));
		CASE(SIN, double, sin(x));
		CASE(COS, double, cos(x));
		CASE(TANH, double, tanh(x));
		CASE(ERF, double, erf(x));
		CASE(SIGMOID, double, sigmoid(x));
		CASE(GELU, double, erfc(-M_SQRT1_2 * x) / 2 * x);
		CASE(TAN, double, tan(x));
		CASE(ASIN, double, asin(x));
		CASE(ACOS, double, acos(x));
		CASE(ATAN, double, atan(x));
		CASE(SINH, double, sinh(x));
		CASE(COSH, double, cosh(x));
		CASE(ASINH, double, asinh(x));
		CASE(ACOSH, double, acosh(x));
		CASE(ATANH, double, atanh(x));
		CASE(EXPM1, double, expm1(x));
		CASE(LOG1P, double, log1p(x));
		CASE(ADD, double, x + y);
		CASE(SUB, double, x - y);
		CASE(MUL, double, (x * y));
		CASE(DIV, double, x / y);
		CASE(REM, double, fmod(x, y));
		CASE(POW, double, pow(x, y));
		CASE(MIN, double, isnan(x) || x < y ? x : y);
		CASE(MAX, double, isnan(x) || x > y ? x : y);
		CASE(EQ, uint8_t, x == y);
		CASE(LT, uint8_t, x < y);
		CASE(LE, uint8_t, x <= y);
	}
}

static uint64_t power(uint64_t base, uint64_t exponent)
{
	uint64_t result = 1;

	for (; exponent; exponent >>= 1, base *= base) {
		if (exponent & 1)
			result *= base;
	}
	return result;
}

/* A division that traps must not be reached by an argument that changes after its check. */
static uint64_t divide_unsigned(uint64_t x, const uint64_t *divisor, bool remainder)
{
	uint64_t y = READ_ONCE(*divisor);

	if (!y)
		return 0;
	return remainder ? x % y : x / y;
}

static uint64_t divide_signed(int64_t x, const int64_t *divisor, bool remainder)
{
	int64_t y = READ_ONCE(*divisor);

	if (!y)
		return 0;
	if (y == -1)
		return remainder ? 0 : -(uint64_t)x;
	return remainder ? x % y : x / y;
}

static void arith_u64(uint32_t op, void *out, const uint64_t *a, const uint64_t *b, size_t count)
{
	switch (op) {
		CASE(NEG, uint64_t, -x);
		CASE(ABS, uint64_t, x);
		CASE(SIGN, uint64_t, x != 0);
		CASE(NOT, uint64_t, ~x);
		CASE(ADD, uint64_t, x + y);
		CASE(SUB, uint64_t, x - y);
		CASE(MUL, uint64_t, (x * y));
		CASE(DIV, uint64_t, divide_unsigned(x, &b[i], false));
		CASE(REM, uint64_t, divide_unsigned(x, &b[i], true));
		CASE(POW, uint64_t, power(x, y));
		CASE(MIN, uint64_t, x < y ? x : y);
		CASE(MAX, uint64_t, x > y ? x : y);
		CASE(AND, uint64_t, (x & y));
		CASE(OR, uint64_t, x | y);
		CASE(XOR, uint64_t, x ^ y);
		CASE(SHL, uint64_t, y < 64 ? x << y : 0);
		CASE(SHR, uint64_t, y < 64 ? x >> y : 0);
		CASE(EQ, uint8_t, x == y);
		CASE(LT, uint8_t, x < y);
		CASE(LE, uint8_t, x <= y);
	}
}

static void arith_i64(uint32_t op, void *out, const int64_t *a, const int64_t *b, size_t count)
{
	switch (op) {
		CASE(ABS, uint64_t, x < 0 ? -(uint64_t)x : (uint64_t)x);
		CASE(SIGN, int64_t, (x > 0) - (x < 0));
		CASE(DIV, uint64_t, divide_signed(x, &b[i], false));
		CASE(REM, uint64_t, divide_signed(x, &b[i], true));
		CASE(POW, uint64_t, y < 0 && x != 1 && x != -1 ? 0 : power(x, y));
		CASE(SHR, int64_t, x >> min_u64(y, 63));
		CASE(MIN, int64_t, x < y ? x : y);
		CASE(MAX, int64_t, x > y ? x : y);
		CASE(LT, uint8_t, x < y);
		CASE(LE, uint8_t, x <= y);
	default:
		arith_u64(op, out, (const uint64_t *)a, (const uint64_t *)b, count);
	}
}

/* Masks are large and common, so BOOL is not widened. */
static void arith_bool(uint32_t op, void *out, const uint8_t *a, const uint8_t *b, size_t count)
{
	switch (op) {
		CASE(NOT, uint8_t, !x);
		CASE(AND, uint8_t, (x != 0) & (y != 0));
		CASE(OR, uint8_t, (x | y) != 0);
		CASE(XOR, uint8_t, !x != !y);
		CASE(EQ, uint8_t, !x == !y);
		CASE(LT, uint8_t, !x > !y);
		CASE(LE, uint8_t, !x >= !y);
	}
}

#define SELECT(type, result)                                                            \
	for (size_t i = 0; i < count; i++) {                                            \
		type yes = ((const type *)args[1])[i], no = ((const type *)args[2])[i]; \
		type x = condition[i] ? yes : no;                                       \
                                                                                        \
		((type *)out)[i] = (result);                                            \
	}

static void select_elements(uint32_t type, void *out, const void *const *given, size_t count)
{
	const void *const args[] = { given[0], given[1], given[2] };
	const uint8_t *condition = args[0];

	switch (type == WEFT_CMD_BOOL ? 0 : weft_cmd_type_size(type)) {
	case 0:
		SELECT(uint8_t, x != 0)
		break;
	case 1:
		SELECT(uint8_t, x)
		break;
	case 2:
		SELECT(uint16_t, x)
		break;
	case 4:
		SELECT(uint32_t, x)
		break;
	default:
		SELECT(uint64_t, x)
	}
}

void weft_cpu_arith(const struct cpu_variant *variant, const struct weft_expr_step *step,
		    uint32_t arg_type, void *out, const void *const *args, size_t count,
		    struct element_block *spare)
{
	uint32_t op = step->op, wide = wide_type(arg_type);
	bool narrow = step->type != WEFT_CMD_BOOL && step->type != wide;
	void *result = narrow ? spare[2].data : out;
	const void *a, *b;

	if (op == WEFT_EXPR_CAST) {
		weft_cpu_cast(step->type, out, arg_type, args[0], count, spare);
		return;
	}
	if (op == WEFT_EXPR_BITCAST) {
		memmove(out, args[0], count * weft_cmd_type_size(arg_type));
		return;
	}
	if (op == WEFT_EXPR_SELECT) {
		select_elements(step->type, out, args, count);
		return;
	}
	if (arg_type == WEFT_CMD_BOOL) {
		arith_bool(op, out, args[0], args[1], count);
		return;
	}

	a = weft_cpu_widen(arg_type, args[0], count, &spare[0]);
	b = args[1] == args[0] ? a : weft_cpu_widen(arg_type, args[1], count, &spare[1]);
	if (wide == WEFT_CMD_F32 && variant->steps[op])
		variant->steps[op](result, a, b, count);
	else if (wide == WEFT_CMD_F32)
		arith_f32(op, result, a, b, count);
	else if (wide == WEFT_CMD_F64)
		arith_f64(op, result, a, b, count);
	else if (wide == WEFT_CMD_I64)
		arith_i64(op, result, a, b, count);
	else
		arith_u64(op, result, a, b, count);
	if (narrow)
		weft_cpu_narrow(step->type, out, result, count);
}
