/* SPDX-License-Identifier: MIT */
/* The rarer functions, TAN to LOG1P, each within 4 ulp. Floats go through these doubles too. */
#ifndef WEFT_HIP_MATHS64_MORE_H
#define WEFT_HIP_MATHS64_MORE_H

#include "maths64.h"

/* From here on, e^-x is lost beside e^x, and so is 1 beside the square of HUGE_ROOT. */
#define HUGE_EXPONENT 22.0
#define HUGE_ROOT 0x1p28

GPU_CALLED double expm1_of(double x)
{
	double rise;
	int32_t n;

	if (!(gpu_abs(x) < 700))
		return exp_of(x) - 1;
	rise = exp_split({ x, 0 }, &n);
	return x == 0 ? x : gpu_fma(rise, two_to(n), two_to(n) - 1);
}

GPU_CALLED double log1p_of(double x)
{
	pair sum = pair_add({ 1, 0 }, { x, 0 }), near;

	if (gpu_abs(x) < 0x1p-54)
		return x;
	if (!(x > -1 && x < INF_F64))
		return log_of(1 + x);
	near = log_as_pair(sum.high);
	return near.high + (near.low + sum.low / sum.high);
}

/* e^a / 2, which is finite for a little longer than e^a. */
GPU_FN double half_exp(double a)
{
	return a < 800 ? exp_of_pair(pair_add({ a, 0 }, { -LN2_FIRST, -LN2_SECOND })) : a + INF_F64;
}

GPU_CALLED double sinh_of(double x)
{
	double a = gpu_abs(x), rise = expm1_of(a);

	return with_sign(a < HUGE_EXPONENT ? (rise + rise / (rise + 1)) / 2 : half_exp(a), x);
}

GPU_CALLED double cosh_of(double x)
{
	double a = gpu_abs(x), e = exp_of(a);

	return a < HUGE_EXPONENT ? (e + 1 / e) / 2 : half_exp(a);
}

GPU_CALLED double asinh_of(double x)
{
	double a = gpu_abs(x);

	if (a > HUGE_ROOT)
		return with_sign(log_of(a) + LN2_FIRST, x);
	return with_sign(log1p_of(a + a * a / (1 + gpu_sqrt(gpu_fma(a, a, 1.0)))), x);
}

GPU_CALLED double acosh_of(double x)
{
	if (x > HUGE_ROOT)
		return log_of(x) + LN2_FIRST;
	return x < 1 ? NAN_F64 : log1p_of((x - 1) + gpu_sqrt(gpu_fma(x, x, -1.0)));
}

GPU_CALLED double atanh_of(double x)
{
	double a = gpu_abs(x);

	return a > 1 ? NAN_F64 : with_sign(log1p_of(2 * a / (1 - a)) / 2, x);
}

GPU_FN double tan_of(double x)
{
	return sin_or_cos(x, false) / sin_or_cos(x, true);
}

/* The angle of the point (@x, @y), neither of which is negative, by Taylor's series near 0. */
GPU_CALLED double angle_of(double y, double x)
{
	const double tan_eighth = 0.41421356237309503; /* of pi */
	double eighths = y <= x * tan_eighth ? 0 : x <= y * tan_eighth ? 4 : 2, sum = 0;
	double r = eighths == 0 ? y / x : eighths == 4 ? -x / y : (y - x) / (y + x);

	EACH(i, 21)
		sum = gpu_fma(sum, -r * r, 1.0 / (43 - 2 * i));
	r = gpu_fma(sum * (-r * r), r, r) + eighths * (HALF_PI_SECOND / 4);
	return gpu_fma(eighths, HALF_PI_FIRST / 4, r);
}

GPU_FN double atan_of(double x)
{
	return with_sign(angle_of(gpu_abs(x), 1), x);
}

GPU_FN double asin_of(double x)
{
	return with_sign(angle_of(gpu_abs(x), gpu_sqrt(gpu_fma(-x, x, 1.0))), x);
}

GPU_FN double acos_of(double x)
{
	double angle = angle_of(gpu_sqrt(gpu_fma(-x, x, 1.0)), gpu_abs(x));

	return x < 0 ? 2 * HALF_PI_FIRST - (angle - 2 * HALF_PI_SECOND) : angle;
}

#endif
