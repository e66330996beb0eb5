/* SPDX-License-Identifier: MIT */
/* Vector forms of the logarithms, expm1, sine and cosine. What maths.h says of its fits holds. */
#ifndef WEFT_CPU_FUNCTIONS_H
#define WEFT_CPU_FUNCTIONS_H

#include <math.h>

#include "cpu/vector/maths.h"

/* Below this, log1p, expm1 and sin give their argument, with its sign if it is zero. */
#define NEGLIGIBLE 0x1p-25f

/* log(@x) + @extra, which is small. */
static ALWAYS_INLINE vec log_plus(vec x, vec extra)
{
	/* (log(1 + f) - f) / f^2, for 1 + f from sqrt(1 / 2) to sqrt(2) */
	static const float c[] = { -0.0782338157f, 0.130048379f,  -0.132087976f,
				   0.141634688f,   -0.166111499f, 0.200030163f,
				   -0.250015229f,  0.333333075f,  -0.499999881f };
	ivec denormal = x < 0x1p-126f;
	uvec bits = (uvec)vec_select(denormal, x * 0x1p24f, x);
	ivec exponent = (ivec)(bits - f32_to_bits((float)M_SQRT1_2)) >> 23;
	vec f = (vec)(bits - ((uvec)exponent << 23)) - 1;
	vec k = __builtin_convertvector(exponent - (denormal & 24), vec);
	vec y = vec_fma(POLYNOMIAL(f, c), f * f, vec_fma(k, vec_splat(LN2_LOW), extra));

	y = vec_fma(k, vec_splat(LN2_HIGH), y + f);
	y = vec_select(x < INFINITY, y, x);
	return (vec)((ivec)vec_select(x == 0, vec_splat(-INFINITY), y) | (x < 0));
}

static ALWAYS_INLINE vec vec_log(vec x)
{
	return log_plus(x, vec_splat(0));
}

/* What rounding takes off 1 + x goes back in by the logarithm's slope. */
static ALWAYS_INLINE vec vec_log1p(vec x)
{
	vec sum = 1 + x;

	return vec_select(vec_abs(x) < NEGLIGIBLE, x, log_plus(sum, (x - (sum - 1)) / sum));
}

static ALWAYS_INLINE vec vec_expm1(vec x)
{
	/* (e^r - 1 - r) / r^2, for |r| <= 0.35 */
	static const float c[] = { 0.000199156057f, 0.0013942034f, 0.00833327044f,
				   0.0416663438f,   0.166666672f,  0.5f };
	vec bounded = vec_min(vec_splat(89), vec_max(vec_splat(-30), x));
	vec rounded = vec_fma(bounded, vec_splat(LOG2_E), vec_splat(ROUNDER)),
	    k = rounded - ROUNDER;
	vec r = vec_fma(k, vec_splat(-LN2_LOW), vec_fma(k, vec_splat(-LN2_HIGH), bounded));
	/* Half of 2^k is still finite where the result is. */
	vec half = power_of_two((uvec)rounded - 1);
	vec y = vec_fma(vec_fma(POLYNOMIAL(r, c), r * r, r), half, half - 0.5f);

	return vec_select(vec_abs(x) < NEGLIGIBLE, x, y + y);
}

/* The first part of pi / 2 has 33 bits, so its product with the quarters in this is exact. */
#define MAX_ANGLE 0x1p20f
#define QUARTER_HIGH 0x1.921fb544p0
#define QUARTER_LOW 0x1.0b4611a626331p-34

/* The sine of @x and @quarters of a turn. */
static ALWAYS_INLINE vec vec_sine(vec x, uint32_t quarters)
{
	typedef double doubles __attribute__((vector_size(LANES * 8)));
	/* (sin(r) / r - 1) / r^2 and (cos(r) - 1) / r^2, in r^2, for |r| <= 0.79 */
	static const float odd[] = { -0.000195104469f, 0.00833212864f, -0.166666538f };
	static const float even[] = { 2.4381754e-05f, -0.00138866727f, 0.0416666195f, -0.5f };
	doubles wide = __builtin_convertvector(x, doubles);
	doubles k = (wide * M_2_PI + 0x1.8p52) - 0x1.8p52;
	vec r = __builtin_convertvector(wide - k * QUARTER_HIGH - k * QUARTER_LOW, vec), s = r * r;
	uvec turn = (uvec)(__builtin_convertvector(k, vec) + ROUNDER) + quarters;
	vec y = vec_select((turn & 1) != 0, vec_fma(POLYNOMIAL(s, even), s, vec_splat(1)),
			   vec_fma(POLYNOMIAL(s, odd) * s, r, r));

	y = (vec)((uvec)y ^ (turn & 2) << 30);
	if (vec_sum_lanes((vec)(vec_abs(x) > MAX_ANGLE)) != 0) {
		for (int lane = 0; lane < LANES; lane++) {
			if (fabsf(x[lane]) > MAX_ANGLE)
				y[lane] = quarters ? cosf(x[lane]) : sinf(x[lane]);
		}
	}
	return quarters ? y : vec_select(vec_abs(x) < NEGLIGIBLE, x, y);
}

#endif
