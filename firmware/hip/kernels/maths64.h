/* SPDX-License-Identifier: MIT */
/* Functions of a double, each within 4 ulp. SIN, COS, POW and REM of a float also come here. */
#ifndef WEFT_HIP_MATHS64_H
#define WEFT_HIP_MATHS64_H

#include "maths.h"

#define SIGN_F64 (1ull << 63)
#define ONE_F64 (1ull << 52) /* the mantissa's hidden bit */
#define INF_F64 bit_cast<double>(0x7ffull << 52)
#define NAN_F64 bit_cast<double>(0xfffull << 51)
#define LN2_FIRST 0x1.62e42fefa39efp-1
#define LN2_SECOND 0x1.abc9e3b39803fp-56
#define HALF_PI_FIRST 0x1.921fb54442d18p+0
#define HALF_PI_SECOND 0x1.1a62633145c07p-54
#define HALF_PI_THIRD (-0x1.f1976b7ed8fbcp-110)
#define SQRT_HALF 0x1.6a09e667f3bcdp-1

GPU_FN double with_sign(double magnitude, double x)
{
	return bit_cast<double>((bit_cast<uint64_t>(magnitude) & ~SIGN_F64) |
				(bit_cast<uint64_t>(x) & SIGN_F64));
}

/* For n in [-1022, 1023]. */
GPU_FN double two_to(int32_t n)
{
	return bit_cast<double>((uint64_t)(n + 1023) << 52);
}

/* Two steps reach the subnormals and infinity, with one rounding. */
GPU_FN double scaled(double x, int32_t n)
{
	return x * two_to(n / 2) * two_to(n - n / 2);
}

/* A number of twice the precision, as a sum. */
struct pair {
	double high, low;
};

GPU_FN pair pair_add(pair a, pair b)
{
	double sum = a.high + b.high, part = sum - a.high;
	double low = (a.high - (sum - part)) + (b.high - part) + (a.low + b.low), high = sum + low;

	return { high, low - (high - sum) };
}

GPU_FN pair pair_mul(pair a, pair b)
{
	double high = a.high * b.high;

	return { high, gpu_fma(a.high, b.high, -high) + gpu_fma(a.high, b.low, a.low * b.high) };
}

/* Splits e^x, for |x| < 1000, into 2^n and a factor, and returns the factor less 1. */
GPU_FN double exp_split(pair x, int32_t *n)
{
	const double taylor[] = { 1 / 6227020800.0, 1 / 479001600.0, 1 / 39916800.0, 1 / 3628800.0,
				  1 / 362880.0,	    1 / 40320.0,     1 / 5040.0,     1 / 720.0,
				  1 / 120.0,	    1 / 24.0,	     1 / 6.0,	     1 / 2.0 };
	double whole = gpu_rint(x.high * (1 / LN2_FIRST));
	double r = gpu_fma(whole, -LN2_FIRST, x.high) + gpu_fma(whole, -LN2_SECOND, x.low);

	*n = (int32_t)whole;
	return gpu_fma(polynomial(r, taylor) * r, r, r);
}

GPU_CALLED double exp_of_pair(pair x)
{
	double factor;
	int32_t n;

	if (!(gpu_abs(x.high) < 800))
		return x.high < 0 ? 0 : x.high + INF_F64;
	factor = 1 + exp_split(x, &n);
	return scaled(factor, n);
}

GPU_FN double exp_of(double x)
{
	return exp_of_pair({ x, 0 });
}

/* For a finite @x > 0, to 64 bits, which POW needs. It sums the series of 2 atanh(s). */
GPU_CALLED pair log_as_pair(double x)
{
	const double series[] = { 2 / 25.0, 2 / 23.0, 2 / 21.0, 2 / 19.0, 2 / 17.0, 2 / 15.0,
				  2 / 13.0, 2 / 11.0, 2 / 9.0,	2 / 7.0,  2 / 5.0 };
	const pair two_thirds = { 0x1.5555555555555p-1, 0x1.5555555555555p-55 };
	bool tiny = x < 0x1p-1022;
	uint64_t bits = bit_cast<uint64_t>(tiny ? x * 0x1p52 : x);
	uint64_t exponent = (bits - bit_cast<uint64_t>(SQRT_HALF)) & ~(ONE_F64 - 1);
	double f = bit_cast<double>(bits - exponent) - 1;
	double n = (int32_t)((int64_t)exponent >> 52) - (tiny ? 52 : 0);
	pair divisor = pair_add({ 2, 0 }, { f, 0 }), s = { f / divisor.high, 0 }, square, sum;

	s.low = gpu_fma(-s.high, divisor.low, gpu_fma(-s.high, divisor.high, f)) / divisor.high;
	square = pair_mul(s, s);
	sum = pair_add(two_thirds, pair_mul(square, { polynomial(square.high, series), 0 }));
	sum = pair_mul(s, pair_add({ 2, 0 }, pair_mul(square, sum)));
	return pair_add(pair_mul({ n, 0 }, { LN2_FIRST, LN2_SECOND }), sum);
}

GPU_FN double log_of(double x)
{
	if (x > 0 && x < INF_F64)
		return log_as_pair(x).high;
	return x == 0 ? -INF_F64 : x < 0 ? NAN_F64 : x;
}

GPU_CALLED double pow_of(double x, double y)
{
	bool whole = gpu_trunc(y) == y, odd = whole && gpu_trunc(y / 2) != y / 2;
	double a = gpu_abs(x), result;

	if (y == 2)
		return x * x;
	if (x == 1 || y == 0)
		return 1;
	if (x != x || y != y)
		return x + y;
	if (x < 0 && a < INF_F64 && !whole)
		return NAN_F64;
	if (a == 1)
		result = 1;
	else if (a == 0 || a == INF_F64 || gpu_abs(y) == INF_F64)
		result = (a > 1) == (y > 0) ? INF_F64 : 0;
	else
		result = exp_of_pair(pair_mul(log_as_pair(a), { y, 0 }));
	return odd ? with_sign(result, x) : result;
}

/* Gives a finite @x > 0 as an integer times 2^*@exponent. */
GPU_FN uint64_t mantissa_of(double x, int32_t *exponent)
{
	uint64_t bits = bit_cast<uint64_t>(x);
	int32_t biased = (int32_t)(bits >> 52);

	*exponent = (biased ? biased : 1) - 1075;
	return (bits & (ONE_F64 - 1)) | (biased ? ONE_F64 : 0);
}

/* Exact: long division, by as many bits at a time as fit above a mantissa. */
GPU_CALLED double rem_of(double x, double y)
{
	int32_t x_exponent, y_exponent;
	uint64_t rest, divisor;

	if (!(gpu_abs(x) < INF_F64) || !(gpu_abs(y) > 0))
		return NAN_F64;
	if (gpu_abs(x) < gpu_abs(y))
		return x;
	divisor = mantissa_of(gpu_abs(y), &y_exponent);
	rest = mantissa_of(gpu_abs(x), &x_exponent);
	do {
		int32_t bits = lesser(x_exponent - y_exponent, 11);

		rest = (rest << bits) % divisor;
		x_exponent -= bits;
	} while (x_exponent > y_exponent);
	return with_sign(scaled((double)rest, y_exponent), x);
}

/* The bits of 2 / pi, after a word for those before the point. */
GPU_TABLE uint64_t two_over_pi[] = {
	0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
	0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
	0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
	0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
	0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
};

/*
 * Takes the nearest multiple of pi / 2 from a finite @a >= 2^30, and gives that multiple modulo 4.
 * Only 192 bits of 2 / pi matter: earlier ones add whole turns, and later ones next to nothing.
 */
GPU_FN double reduce_large_angle(double a, uint32_t *quadrant)
{
	typedef unsigned __int128 wide;
	int32_t exponent;
	wide mantissa = mantissa_of(a, &exponent), turns;
	uint32_t word = (exponent + 62) / 64, bit = (exponent + 62) % 64;
	uint64_t window[3];
	double fraction;
	bool negative;

	EACH(i, 3)
		window[i] =
			two_over_pi[word + i] << bit | two_over_pi[word + i + 1] >> 1 >> (63 - bit);
	turns = (mantissa * window[0] << 64) + mantissa * window[1] + (mantissa * window[2] >> 64);
	negative = (uint32_t)(turns >> 125) & 1;
	*quadrant = (uint32_t)(turns >> 126) + negative;
	turns = negative ? -(turns << 2) : turns << 2;
	fraction = (double)(uint64_t)(turns >> 64) * 0x1p-64 + (double)(uint64_t)turns * 0x1p-128;
	fraction = gpu_fma(fraction, HALF_PI_FIRST, fraction * HALF_PI_SECOND);
	return negative ? -fraction : fraction;
}

GPU_CALLED double sin_or_cos(double x, bool cosine)
{
	const double sin_taylor[] = {
		1 / 355687428096000.0, -1 / 1307674368000.0, 1 / 6227020800.0, -1 / 39916800.0,
		1 / 362880.0,	       -1 / 5040.0,	     1 / 120.0,	       -1 / 6.0
	};
	const double cos_taylor[] = { 1 / 20922789888000.0,
				      -1 / 87178291200.0,
				      1 / 479001600.0,
				      -1 / 3628800.0,
				      1 / 40320.0,
				      -1 / 720.0,
				      1 / 24.0,
				      -1 / 2.0,
				      1 };
	double a = gpu_abs(x), r, result;
	uint32_t quadrant;

	if (!(a < INF_F64))
		return NAN_F64;
	if (a < 0x1p30) {
		double n = gpu_rint(a * (1 / HALF_PI_FIRST));

		r = gpu_fma(n, -HALF_PI_SECOND, gpu_fma(n, -HALF_PI_FIRST, a));
		r = gpu_fma(n, -HALF_PI_THIRD, r);
		quadrant = (uint32_t)n;
	} else {
		r = reduce_large_angle(a, &quadrant);
	}
	quadrant += cosine ? 1 : bit_cast<uint64_t>(x) & SIGN_F64 ? 2 : 0;
	if (quadrant & 1)
		result = polynomial(r * r, cos_taylor);
	else
		result = gpu_fma(polynomial(r * r, sin_taylor) * (r * r), r, r);
	return quadrant & 2 ? -result : result;
}

GPU_FN double tanh_of(double x)
{
	double a = gpu_abs(x), rise;
	int32_t n;

	if (!(a < 20))
		return x != x ? x : with_sign(1.0, x);
	rise = exp_split({ 2 * a, 0 }, &n);
	rise = gpu_fma(rise, two_to(n), two_to(n) - 1);
	return with_sign(rise / (rise + 2), x);
}

GPU_FN double sigmoid_of(double x)
{
	double e = exp_of(-gpu_abs(x));

	return (x < 0 ? e : 1) / (1 + e);
}

/* For @a >= 1. */
GPU_CALLED double erfc_of(double a)
{
	/* a e^(a^2) erfc(a), in (a - 4) / (a + 4), for a from 1 to 28 */
	const double c[] = {
		-3.169770945533442e-09, -8.4214740085270975e-09, 5.493188730142791e-08,
		2.758490050854528e-08,	-4.5485448182365688e-07, 2.8604366285892882e-07,
		3.056529335843885e-06,	-7.0818365204461035e-06, -1.1247216541377154e-05,
		8.6588429297286283e-05, -0.00013912008872528624, -0.0003680057067221003,
		0.0029155484146610481,	-0.010128998849341438,	 0.025005730782958178,
		-0.04881471116490857,	0.07842032531910674,	 -0.10500112171762271,
		0.11617743547599962,	-0.10167001340782233,	 0.059723465959804573,
		0.54799783050024553,
	};

	if (a > 28)
		return 0;
	return polynomial((a - 4) / (a + 4), c) / a * exp_of_pair(pair_mul({ -a, 0 }, { a, 0 }));
}

GPU_CALLED double erf_of(double x)
{
	/* erf(a) / a - 1, in a^2, for a <= 1 */
	const double c[] = {
		5.9571761477489113e-11,	 -1.1372848856791674e-09, 1.4659775274047436e-08,
		-1.6350312701054695e-07, 1.6461000484121368e-06,  -1.4925595266831182e-05,
		0.0001205533111164271,	 -0.000854832698083379,	  0.0052239776248180145,
		-0.026866170645076792,	 0.11283791670954879,	  -0.37612638903183748,
		0.12837916709551259,
	};
	double a = gpu_abs(x);

	return with_sign(a >= 1 ? 1 - erfc_of(a) : gpu_fma(polynomial(a * a, c), a, a), x);
}

GPU_FN double gelu_of(double x)
{
	double a = x * SQRT_HALF;

	return (a <= -1 ? erfc_of(-a) : 1 + erf_of(a)) / 2 * x;
}

#endif
