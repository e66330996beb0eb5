/* SPDX-License-Identifier: MIT */
/* What each op of an expression does to floats. */
#ifndef WEFT_HIP_STEPS_H
#define WEFT_HIP_STEPS_H

#include "maths64_more.h"

#define FLOAT_OP(op, result)                               \
	case op:                                           \
		use([](T x, T y) { return (T)(result); }); \
		return

/*
 * Calls @use with @op as a function of two values, so that one branch serves many elements. A
 * comparison gives 0 or 1. The ops that go through doubles are there only with COSTLY.
 */
template <class T, bool COSTLY, class Use> GPU_FN void with_float_op(uint32_t op, Use use)
{
	switch (op) {
		FLOAT_OP(WEFT_EXPR_NEG, -x);
		FLOAT_OP(WEFT_EXPR_ABS, gpu_abs(x));
		FLOAT_OP(WEFT_EXPR_SIGN, sign_of(x));
		FLOAT_OP(WEFT_EXPR_FLOOR, gpu_floor(x));
		FLOAT_OP(WEFT_EXPR_CEIL, gpu_ceil(x));
		FLOAT_OP(WEFT_EXPR_ROUND, gpu_rint(x));
		FLOAT_OP(WEFT_EXPR_SQRT, gpu_sqrt(x));
		FLOAT_OP(WEFT_EXPR_EXP, exp_of(x));
		FLOAT_OP(WEFT_EXPR_LOG, log_of(x));
		FLOAT_OP(WEFT_EXPR_TANH, tanh_of(x));
		FLOAT_OP(WEFT_EXPR_ERF, erf_of(x));
		FLOAT_OP(WEFT_EXPR_SIGMOID, sigmoid_of(x));
		FLOAT_OP(WEFT_EXPR_GELU, gelu_of(x));
		FLOAT_OP(WEFT_EXPR_ADD, x + y);
		FLOAT_OP(WEFT_EXPR_SUB, x - y);
		FLOAT_OP(WEFT_EXPR_MUL, (x * y));
		FLOAT_OP(WEFT_EXPR_DIV, x / y);
		FLOAT_OP(WEFT_EXPR_MIN, min_or_nan(x, y));
		FLOAT_OP(WEFT_EXPR_MAX, max_or_nan(x, y));
		FLOAT_OP(WEFT_EXPR_EQ, x == y);
		FLOAT_OP(WEFT_EXPR_LT, x < y);
		FLOAT_OP(WEFT_EXPR_LE, x <= y);
		FLOAT_OP(HIP_EXPR_NE, x != y);
	}
	if constexpr (COSTLY) {
		switch (op) {
			FLOAT_OP(WEFT_EXPR_SIN, sin_or_cos(x, false));
			FLOAT_OP(WEFT_EXPR_COS, sin_or_cos(x, true));
			FLOAT_OP(WEFT_EXPR_TAN, tan_of(x));
			FLOAT_OP(WEFT_EXPR_ASIN, asin_of(x));
			FLOAT_OP(WEFT_EXPR_ACOS, acos_of(x));
			FLOAT_OP(WEFT_EXPR_ATAN, atan_of(x));
			FLOAT_OP(WEFT_EXPR_SINH, sinh_of(x));
			FLOAT_OP(WEFT_EXPR_COSH, cosh_of(x));
			FLOAT_OP(WEFT_EXPR_ASINH, asinh_of(x));
			FLOAT_OP(WEFT_EXPR_ACOSH, acosh_of(x));
			FLOAT_OP(WEFT_EXPR_ATANH, atanh_of(x));
			FLOAT_OP(WEFT_EXPR_EXPM1, expm1_of(x));
			FLOAT_OP(WEFT_EXPR_LOG1P, log1p_of(x));
			FLOAT_OP(WEFT_EXPR_REM, rem_of(x, y));
			FLOAT_OP(WEFT_EXPR_POW, pow_of(x, y));
		}
	}
}

#endif
