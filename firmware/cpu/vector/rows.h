/* SPDX-License-Identifier: MIT */
/* Reductions and scalings along a row, for variant.c. */
#ifndef WEFT_CPU_ROWS_H
#define WEFT_CPU_ROWS_H

#include <math.h>

#include "cpu/vector/maths.h"

/* Sums go over to double after this many elements, so the error does not grow with the row. */
#define SUM_BLOCK (128 * LANES)

enum fold_op {
	FOLD_SUM,
	FOLD_SQUARES,
	FOLD_MAX,
	FOLD_SCALE_MAX,
};

/* All but the pointers and @value is constant wherever fold() is inlined. */
struct fold {
	enum fold_op op;
	const float *in;
	const float *mask;
	float *out;
	float value;
};

static ALWAYS_INLINE vec fold_one(struct fold f, vec so_far, size_t at, size_t n)
{
	vec x = vec_load(f.in + at, n);

	switch (f.op) {
	case FOLD_SQUARES:
		x = vec_pad(x - f.value, n, 0);
		return vec_fma(x, x, so_far);
	case FOLD_SCALE_MAX:
		x *= f.value;
		if (f.mask)
			x += vec_load(f.mask + at, n);
		vec_store(f.out + at, x, n);
		return vec_max(vec_pad(x, n, -INFINITY), so_far);
	case FOLD_MAX:
		return vec_max(vec_pad(x, n, -INFINITY), so_far);
	default:
		return so_far + x;
	}
}

/* Four chains of operations run side by side. */
static ALWAYS_INLINE float fold(struct fold f, size_t at, size_t end)
{
	bool is_max = f.op == FOLD_MAX || f.op == FOLD_SCALE_MAX;
	vec a = vec_splat(is_max ? -INFINITY : 0), b = a, c = a, d = a;

	for (; at + 4 * LANES <= end; at += 4 * LANES) {
		a = fold_one(f, a, at, LANES);
		b = fold_one(f, b, at + LANES, LANES);
		c = fold_one(f, c, at + 2 * LANES, LANES);
		d = fold_one(f, d, at + 3 * LANES, LANES);
	}
	EACH_VEC(i, n, end - at, a = fold_one(f, a, at + i, n));
	return is_max ? vec_max_lanes(vec_max(vec_max(a, b), vec_max(c, d))) :
			vec_sum_lanes((a + b) + (c + d));
}

static ALWAYS_INLINE double fold_blocks(struct fold f, size_t count)
{
	double sum = 0;

	for (size_t at = 0; at < count; at += SUM_BLOCK)
		sum += fold(f, at, min_u64(at + SUM_BLOCK, count));
	return sum;
}

static double row_sum(const float *in, size_t count)
{
	return fold_blocks((struct fold){ .op = FOLD_SUM, .in = in }, count);
}

static double row_sum_squares(const float *in, size_t count, float mean)
{
	return fold_blocks((struct fold){ .op = FOLD_SQUARES, .in = in, .value = mean }, count);
}

/* Adds to each of @vecs sums. Each vector has @n elements. Below -87.7 a term is 0. */
static ALWAYS_INLINE void add_exps(vec *sums, float *out, const float *in, size_t at, float max,
				   int vecs, size_t n)
{
	vec x[CHAINS], rounded[CHAINS];

	EACH_OF(v, vecs) {
		x[v] = vec_pad(vec_load(in + at + v * LANES, n) - max, n, -INFINITY);
		x[v] = vec_max(vec_splat(-88), x[v]);
	}
	exp_splits(x, rounded, vecs);
	EACH_OF(v, vecs) {
		x[v] *= power_of_two((uvec)rounded[v]);
		sums[v] += x[v];
		if (out)
			vec_store(out + at + v * LANES, x[v], n);
	}
}

static double row_sum_exp(float *out, const float *in, size_t count, float max)
{
	double sum = 0;

	for (size_t at = 0; at < count;) {
		size_t end = min_u64(at + SUM_BLOCK, count);
		vec sums[CHAINS] = { 0 };

		for (; at + CHAINS * LANES <= end; at += CHAINS * LANES)
			add_exps(sums, out, in, at, max, CHAINS, LANES);
		EACH_VEC(i, n, end - at, add_exps(sums, out, in, at + i, max, 1, n));
		at = end;
		sum += vec_sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
	}
	return sum;
}

/* The least is the greatest with the signs flipped. */
static float row_extreme(const float *in, size_t count, bool greatest)
{
	uint32_t flip = greatest ? 0 : SIGN_BIT;
	ivec nans = { 0 };
	vec best[4];

	EACH_OF(v, 4)
		best[v] = vec_splat(-INFINITY);
	for (; count >= 4 * LANES; count -= 4 * LANES, in += 4 * LANES) {
		EACH_OF(v, 4) {
			vec x = (vec)((uvec)vec_load(in + v * LANES, LANES) ^ flip);

			best[v] = vec_max(x, best[v]);
			nans |= x != x;
		}
	}
	EACH_VEC(i, n, count, {
		vec x = vec_pad((vec)((uvec)vec_load(in + i, n) ^ flip), n, -INFINITY);

		best[0] = vec_max(x, best[0]);
		nans |= x != x;
	});
	if (vec_sum_lanes((vec)nans) != 0)
		return NAN;
	best[0] = vec_max(vec_max(best[0], best[1]), vec_max(best[2], best[3]));
	return f32_from_bits(f32_to_bits(vec_max_lanes(best[0])) ^ flip);
}

static float row_max(const float *in, size_t count)
{
	return fold((struct fold){ .op = FOLD_MAX, .in = in }, 0, count);
}

static float row_scale_max(float *row, size_t count, float scale, const float *mask)
{
	return fold((struct fold){ FOLD_SCALE_MAX, row, mask, row, scale }, 0, count);
}

static void row_normalize(float *out, const float *in, size_t count, float shift, float factor,
			  const float *scale, const float *bias)
{
	EACH_VEC(i, n, count, {
		vec x = (vec_load(in + i, n) - shift) * factor;

		if (scale)
			x *= vec_load(scale + i, n);
		if (bias)
			x += vec_load(bias + i, n);
		vec_store(out + i, x, n);
	});
}

#endif
