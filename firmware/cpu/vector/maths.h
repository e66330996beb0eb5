/* SPDX-License-Identifier: MIT */
/*
 * Vector forms of the functions that models use.
 *
 * The polynomials are minimax fits over the range named beside each. docs/cpu-engine.md gives the
 * errors, which kernel_test checks. NaN always comes out as NaN.
 */
#ifndef WEFT_CPU_MATHS_H
#define WEFT_CPU_MATHS_H

#include "cpu/vector/simd.h"
#include "weft_cmd.h"

/* Adding this to a small float rounds it to an integer, which is then in the low bits. */
#define ROUNDER 0x1.8p23f
#define LOG2_E 1.44269504f
/* ln 2, in two parts. The first is short, so its product with an exponent is exact. */
#define LN2_HIGH 0.693359375f
#define LN2_LOW (-2.12194440e-4f)

/* Vectors to work on side by side, where one long chain of operations would leave the core idle. */
#define CHAINS 4

#define POLYNOMIALS(y, x, n, c) polynomials(y, x, n, c, sizeof(c) / sizeof((c)[0]))
#define POLYNOMIAL(x, c) polynomial(x, c, sizeof(c) / sizeof((c)[0]))

/* At @n points. The highest power's coefficient is first. */
static ALWAYS_INLINE void polynomials(vec *y, const vec *x, int n, const float *c, int count)
{
	EACH_OF(v, n)
		y[v] = vec_splat(c[0]);
	EACH_OF(i, count - 1) {
		EACH_OF(v, n)
			y[v] = vec_fma(y[v], x[v], vec_splat(c[i + 1]));
	}
}

static ALWAYS_INLINE vec polynomial(vec x, const float *c, int count)
{
	vec y;

	polynomials(&y, &x, 1, c, count);
	return y;
}

/* 2^n for n in [-126, 127], or 0 for -127, given n in the low bits. */
static ALWAYS_INLINE vec power_of_two(uvec n)
{
	return (vec)((n + 127) << 23);
}

/* Splits e^x into 2^k and a factor, which replaces x, for @n vectors. @rounded is k + ROUNDER. */
static ALWAYS_INLINE void exp_splits(vec *x, vec *rounded, int n)
{
	/* e^r for |r| <= ln(2) / 2 */
	static const float c[] = {
		0.00138145604f, 0.0083687352f, 0.041668389f, 0.166665211f, 0.49999994f, 1, 1
	};
	vec r[CHAINS];

	EACH_OF(v, n)
		rounded[v] = vec_fma(x[v], vec_splat(LOG2_E), vec_splat(ROUNDER));
	EACH_OF(v, n) {
		vec k = rounded[v] - ROUNDER;

		r[v] = vec_fma(k, vec_splat(-LN2_LOW), vec_fma(k, vec_splat(-LN2_HIGH), x[v]));
	}
	POLYNOMIALS(x, r, n, c);
}

static ALWAYS_INLINE vec exp_split(vec x, vec *rounded)
{
	exp_splits(&x, rounded, 1);
	return x;
}

/* Scaling in two steps reaches the denormals and infinity, with one rounding. */
static ALWAYS_INLINE vec vec_exp(vec x)
{
	vec rounded, factor;
	uvec n, half;

	x = vec_min(vec_splat(89), vec_max(vec_splat(-104), x));
	factor = exp_split(x, &rounded);
	n = (uvec)rounded - f32_to_bits(ROUNDER);
	half = (uvec)((ivec)n >> 1);
	return factor * power_of_two(half) * power_of_two(n - half);
}

/* For x <= 0. Below -87.7 it gives 0. */
static ALWAYS_INLINE vec vec_exp_negative(vec x)
{
	vec rounded, factor = exp_split(vec_max(vec_splat(-88), x), &rounded);

	return factor * power_of_two((uvec)rounded);
}

static ALWAYS_INLINE vec vec_sigmoid(vec x)
{
	vec e = vec_exp(-vec_abs(x));

	return vec_select(x < 0, e, vec_splat(1)) / (1 + e);
}

static ALWAYS_INLINE vec vec_tanh(vec x)
{
	/* (tanh(a) / a - 1) / a^2, in a^2, for a <= 0.625 */
	static const float c[] = { -0.0057170433f, 0.0206505861f, -0.0537434965f, 0.133314908f,
				   -0.333332837f };
	vec a = vec_abs(x), square = a * a;
	vec near = vec_fma(POLYNOMIAL(square, c) * square, a, a);
	vec e = vec_exp_negative(-2 * vec_min(vec_splat(20), a));

	return vec_with_sign(vec_select(a < 0.625f, near, 1 - (e + e) / (1 + e)), x);
}

#define TAIL_END 6.0f

/* The chance that a standard normal variable exceeds |x|, which is taken as 0 past TAIL_END. */
static ALWAYS_INLINE void normal_tails(vec *tail, const vec *x, int n)
{
	/* Its logarithm to base 2, up to TAIL_END. The fit is closest where the tail is large. */
	static const float logarithm[] = { -1.01973433e-06f, 1.74260549e-05f, -8.25721218e-05f,
					   -0.000380688638f, 0.0073656505f,   -0.0526875556f,
					   -0.459153652f,    -1.15111017f,    -1 };
	/* 2^r for |r| <= 0.5 */
	static const float power[] = { 0.00132647273f, 0.00967151299f, 0.0555073358f,
				       0.240222424f,   0.693147004f,   1 };
	vec a[CHAINS], y[CHAINS], scale[CHAINS];

	EACH_OF(v, n)
		a[v] = vec_min(vec_splat(TAIL_END), vec_abs(x[v]));
	POLYNOMIALS(y, a, n, logarithm);
	EACH_OF(v, n) {
		vec rounded = y[v] + ROUNDER;

		y[v] -= rounded - ROUNDER;
		scale[v] = (vec)((ivec)power_of_two((uvec)rounded) & (a[v] < TAIL_END));
	}
	POLYNOMIALS(tail, y, n, power);
	EACH_OF(v, n)
		tail[v] *= scale[v];
}

static ALWAYS_INLINE vec vec_erf(vec x)
{
	/* erf(a) / a - 1, in a^2, for a <= 1 */
	static const float c[] = { 7.88912294e-05f, -0.000802084222f, 0.00518953567f,
				   -0.0268544443f,  0.112836003f,     -0.37612626f,
				   0.128379166f };
	vec a = vec_abs(x), near = vec_fma(POLYNOMIAL(a * a, c), a, a);
	vec deviations = x * 1.41421356f, tail;

	normal_tails(&tail, &deviations, 1);
	return vec_with_sign(vec_select(a < 1, near, 1 - (tail + tail)), x);
}

/* Of @n vectors, in place. */
static ALWAYS_INLINE void vec_gelus(vec *x, int n)
{
	vec tail[CHAINS];

	normal_tails(tail, x, n);
	EACH_OF(v, n)
		x[v] *= vec_select(x[v] < 0, tail[v], 1 - tail[v]);
}

/* To nearest, with ties to even. From 2^23 on, every float is an integer. */
static ALWAYS_INLINE vec vec_round(vec x)
{
#ifdef native_round
	return native_round(x);
#else
	vec a = vec_abs(x);

	return vec_with_sign(vec_select(a < 0x1p23f, (a + 0x1p23f) - 0x1p23f, a), x);
#endif
}

static ALWAYS_INLINE vec vec_floor(vec x)
{
	vec nearest = vec_round(x);

	return vec_select(nearest > x, nearest - 1, nearest);
}

static ALWAYS_INLINE vec vec_sign(vec x)
{
	return vec_select(vec_abs(x) > 0, vec_with_sign(vec_splat(1), x), x);
}

static ALWAYS_INLINE vec vec_clamp(vec x, const struct weft_cmd_epilogue *epilogue)
{
	x = vec_max(vec_splat(f32_from_bits(epilogue->alpha)), x);
	return vec_min(vec_splat(f32_from_bits(epilogue->beta)), x);
}

#endif
