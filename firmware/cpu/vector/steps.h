/* SPDX-License-Identifier: MIT */
/* Element-wise operations on F32, for variant.c. */
#ifndef WEFT_CPU_STEPS_H
#define WEFT_CPU_STEPS_H

#include "cpu/vector/activate.h"
#include "cpu/vector/functions.h"

#define DEFINE_UNARY(name, result)                                                       \
	static void step_##name(void *out, const float *a, const float *b, size_t count) \
	{                                                                                \
		EACH_VEC(i, n, count, {                                                  \
			vec x = vec_load(a + i, n);                                      \
                                                                                         \
			vec_store((float *)out + i, result, n);                          \
		});                                                                      \
	}

/* These are so short that the loop itself would cost as much, but for unrolling. */
#define DEFINE_BINARY(name, result)                                                                \
	static ALWAYS_INLINE void name##_at(float *out, const float *a, const float *b, size_t at, \
					    size_t n)                                              \
	{                                                                                          \
		vec x = vec_load(a + at, n), y = vec_load(b + at, n);                              \
                                                                                                   \
		vec_store(out + at, result, n);                                                    \
	}                                                                                          \
	static void step_##name(void *out, const float *a, const float *b, size_t count)           \
	{                                                                                          \
		size_t at = 0;                                                                     \
                                                                                                   \
		for (; at + CHAINS * LANES <= count; at += CHAINS * LANES) {                       \
			EACH_OF(v, CHAINS)                                                         \
				name##_at(out, a, b, at + v * LANES, LANES);                       \
		}                                                                                  \
		EACH_VEC(i, n, count - at, name##_at(out, a, b, at + i, n));                       \
	}

/* The compiler narrows lanes to bytes better from a plain loop. */
#define DEFINE_COMPARISON(name, holds)                                                   \
	static void step_##name(void *out, const float *a, const float *b, size_t count) \
	{                                                                                \
		for (size_t i = 0; i < count; i++)                                       \
			((uint8_t *)out)[i] = (holds);                                   \
	}

DEFINE_UNARY(neg, -x)
DEFINE_UNARY(abs, vec_abs(x))
DEFINE_UNARY(sign, vec_sign(x))
DEFINE_UNARY(floor, vec_floor(x))
DEFINE_UNARY(ceil, -vec_floor(-x))
DEFINE_UNARY(round, vec_round(x))
DEFINE_UNARY(sqrt, vec_sqrt(x))
DEFINE_UNARY(exp, vec_exp(x))
DEFINE_UNARY(tanh, vec_tanh(x))
DEFINE_UNARY(erf, vec_erf(x))
DEFINE_UNARY(sigmoid, vec_sigmoid(x))
DEFINE_UNARY(log, vec_log(x))
DEFINE_UNARY(log1p, vec_log1p(x))
DEFINE_UNARY(expm1, vec_expm1(x))
DEFINE_UNARY(sin, vec_sine(x, 0))
DEFINE_UNARY(cos, vec_sine(x, 1))
DEFINE_BINARY(add, (x + y))
DEFINE_BINARY(sub, (x - y))
DEFINE_BINARY(mul, (x * y))
DEFINE_BINARY(div, (x / y))
DEFINE_BINARY(min, vec_min_nan(x, y))
DEFINE_BINARY(max, vec_max_nan(x, y))
DEFINE_COMPARISON(eq, a[i] == b[i])
DEFINE_COMPARISON(lt, a[i] < b[i])
DEFINE_COMPARISON(le, a[i] <= b[i])

#define DEFINE_TO_F32(name, type)                                                             \
	static void step_from_##name(void *out, const float *a, const float *b, size_t count) \
	{                                                                                     \
		for (size_t i = 0; i < count; i++)                                            \
			((float *)out)[i] = (float)((const type *)a)[i];                      \
	}

DEFINE_TO_F32(u8, uint8_t)
DEFINE_TO_F32(i8, int8_t)
DEFINE_TO_F32(i32, int32_t)

/* Floats beyond I32 are multiples of 256, and only those that clamp to I64's top end otherwise. */
static void step_to_byte(void *out, const float *a, const float *b, size_t count)
{
	EACH_VEC(i, n, count, {
		vec x = vec_load(a + i, n);
		ivec whole = __builtin_convertvector((vec)((ivec)x & (vec_abs(x) < 0x1p31f)), ivec);
		bvec bytes = low_bytes(whole | (x >= 0x1p63f));

		memcpy((uint8_t *)out + i, &bytes, n);
	});
}

#endif
