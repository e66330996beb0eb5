/* SPDX-License-Identifier: MIT */
/*
 * Functions of a float, each within 4 ulp, since AMD's GPUs are built for with no device library.
 * The polynomials are fits over the range named beside each, with the highest power first.
 */
#ifndef WEFT_HIP_MATHS_H
#define WEFT_HIP_MATHS_H

#include "common.h"

#define INF_F32 bit_cast<float>(0x7f800000u)
#define NAN_F32 bit_cast<float>(0x7fc00000u)
#define LOG2_E 1.44269504f
/* ln 2, in two parts. The first is short, so its product with an exponent is exact. */
#define LN2_HIGH 0.693359375f
#define LN2_LOW (-2.12194440e-4f)

template <class T, uint32_t COUNT> GPU_FN T polynomial(T x, const T (&coefficients)[COUNT])
{
	T sum = coefficients[0];

	EACH(i, COUNT - 1)
		sum = gpu_fma(sum, x, coefficients[i + 1]);
	return sum;
}

template <class T> GPU_FN T min_or_nan(T x, T y)
{
	return x != x || x < y ? x : y;
}

template <class T> GPU_FN T max_or_nan(T x, T y)
{
	return x != x || x > y ? x : y;
}

/* NaN stays. */
template <class T> GPU_FN T clamp(T x, T low, T high)
{
	x = x < low ? low : x;
	return x > high ? high : x;
}

template <class T> GPU_FN T sign_of(T x)
{
	return x > 0 ? 1 : x < 0 ? -1 : x;
}

GPU_FN float with_sign(float magnitude, float x)
{
	return bit_cast<float>((bit_cast<uint32_t>(magnitude) & 0x7fffffff) |
			       (bit_cast<uint32_t>(x) & 0x80000000));
}

/* For a divisor near 1. */
GPU_FN float quotient_of(float dividend, float divisor)
{
	float inverse = gpu_rcp(divisor), guess = dividend * inverse;

	return gpu_fma(gpu_fma(-divisor, guess, dividend), inverse, guess);
}

GPU_FN float exp_of(float x)
{
	/* Adding this rounds a small float to an integer, which is then in the low bits. */
	const float rounder = 0x1.8p23f;
	/* e^r for |r| <= ln(2) / 2 */
	const float c[] = {
		0.00138145604f, 0.0083687352f, 0.041668389f, 0.166665211f, 0.49999994f, 1, 1
	};
	float bounded = clamp(x, -104.0f, 89.0f), rounded = gpu_fma(bounded, LOG2_E, rounder);
	float n = rounded - rounder, r = gpu_fma(n, -LN2_LOW, gpu_fma(n, -LN2_HIGH, bounded));
	uint32_t biased = bit_cast<uint32_t>(rounded) - bit_cast<uint32_t>(rounder) + 2 * 127;

	/* Scaling in two steps reaches the subnormals and infinity, with one rounding. */
	return polynomial(r, c) * bit_cast<float>(biased / 2 << 23) *
	       bit_cast<float>((biased - biased / 2) << 23);
}

/* e^x for a softmax. Its error grows with |x|, but no faster than that of x = score - max does. */
GPU_FN float weight_of(float x)
{
	return gpu_exp2(x * LOG2_E);
}

GPU_FN float log_of(float x)
{
	/* (log(1 + f) - f + f^2 / 2) / f^3, for 1 + f within a factor of sqrt(2) of 1 */
	const float c[] = { 0.0697161147f, -0.114797338f, 0.116854199f, -0.124256873f, 0.142490576f,
			    -0.166678023f, 0.200007157f,  -0.24999997f, 0.333333312f };
	bool tiny = x < 0x1p-126f;
	uint32_t bits = bit_cast<uint32_t>(tiny ? x * 0x1p23f : x);
	uint32_t exponent = (bits - bit_cast<uint32_t>(0.707106781f)) & 0xff800000;
	float f = bit_cast<float>(bits - exponent) - 1;
	float n = (float)((int32_t)exponent >> 23) - (tiny ? 23 : 0);
	float result = gpu_fma(gpu_fma(polynomial(f, c), f, -0.5f), f * f, f);

	if (x > 0 && x < INF_F32)
		return gpu_fma(n, LN2_HIGH, gpu_fma(n, LN2_LOW, result));
	return x == 0 ? -INF_F32 : x < 0 ? NAN_F32 : x;
}

GPU_FN float sigmoid_of(float x)
{
	float e = exp_of(-gpu_abs(x));

	return quotient_of(x < 0 ? e : 1, 1 + e);
}

GPU_FN float tanh_of(float x)
{
	/* (tanh(a) / a - 1) / a^2, in a^2, for a <= 0.625 */
	const float c[] = { -0.0057170433f, 0.0206505861f, -0.0537434965f, 0.133314908f,
			    -0.333332837f };
	float a = gpu_abs(x), square = a * a, e = gpu_exp2(a * (-2 * LOG2_E));
	float near = gpu_fma(polynomial(square, c) * square, a, a);

	return with_sign(a < 0.625f ? near : gpu_fma(-2 * e, gpu_rcp(1 + e), 1.0f), x);
}

/* The chance that a standard normal variable exceeds @a >= 0, which is taken as 0 past 6. */
GPU_FN float normal_tail(float a)
{
	/* Its logarithm to base 2. The fit is closest where the tail is large. */
	const float c[] = { -1.01973433e-06f, 1.74260549e-05f, -8.25721218e-05f,
			    -0.000380688638f, 0.0073656505f,   -0.0526875556f,
			    -0.459153652f,    -1.15111017f,    -1 };
	float tail = gpu_exp2(polynomial(a, c));

	return a > 6 ? 0 : tail;
}

GPU_FN float erf_of(float x)
{
	/* erf(a) / a - 1, in a^2, for a <= 1 */
	const float c[] = { 7.88912294e-05f, -0.000802084222f, 0.00518953567f, -0.0268544443f,
			    0.112836003f,    -0.37612626f,     0.128379166f };
	float a = gpu_abs(x), near = gpu_fma(polynomial(a * a, c), a, a);
	float far = gpu_fma(normal_tail(a * 1.41421356f), -2.0f, 1.0f);

	return with_sign(a < 1 ? near : far, x);
}

GPU_FN float gelu_of(float x)
{
	float tail = normal_tail(gpu_abs(x));

	return x * (x < 0 ? tail : 1 - tail);
}

/* The activations after CLAMP. */
GPU_FN float curve_of(float x, uint32_t activation, float alpha, float beta)
{
	if (activation == WEFT_ACTIVATION_GELU)
		return gelu_of(x);
	if (activation == WEFT_ACTIVATION_LEAKY)
		return x < 0 ? alpha * x : x;
	if (activation == WEFT_ACTIVATION_HARD_SWISH)
		return x * clamp(gpu_fma(alpha, x, beta), 0.0f, 1.0f);
	if (activation == WEFT_ACTIVATION_GELU_TANH)
		alpha = gpu_fma(x * x, 0.0713548163f, 1.59576912f);
	return x * sigmoid_of(alpha * x);
}

GPU_FN quad activate(quad x, const hip_epilogue &epilogue)
{
	if (epilogue.activation == WEFT_ACTIVATION_CLAMP) {
		EACH(i, 4)
			x.v[i] = clamp(x.v[i], epilogue.alpha, epilogue.beta);
	} else if (epilogue.activation) {
		EACH(i, 4)
			x.v[i] = curve_of(x.v[i], epilogue.activation, epilogue.alpha,
					  epilogue.beta);
	}
	return x;
}

#endif
