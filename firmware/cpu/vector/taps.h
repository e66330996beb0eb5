/* SPDX-License-Identifier: MIT */
/* Reduces a pixel's taps across channels, for variant.c. */
#ifndef WEFT_CPU_TAPS_H
#define WEFT_CPU_TAPS_H

#include <math.h>

#include "cpu/variant.h"
#include "cpu/vector/simd.h"

#define TAPS_VECS 4

static ALWAYS_INLINE vec taps_finish(const struct taps *taps, enum taps_op op, vec x, size_t at,
				     size_t n)
{
	if (taps->carry) {
		vec carry = vec_load(taps->carry + at, n);

		x = op == TAPS_MAX ? vec_max_nan(x, carry) : x + carry;
	}
	if (op == TAPS_SUM && taps->divisor)
		x /= taps->divisor;
	return x;
}

/* @vecs vectors of @n channels each. */
static ALWAYS_INLINE void taps_band(const struct taps *taps, enum taps_op op, size_t first,
				    size_t vecs, size_t n)
{
	vec sums[TAPS_VECS];

	EACH_OF(v, vecs)
		sums[v] = vec_splat(op == TAPS_MAX ? -INFINITY : 0);
	for (size_t tap = 0; tap < taps->count; tap++) {
		EACH_OF(v, vecs) {
			vec x = vec_load(taps->in[tap] + first + v * LANES, n);

			sums[v] = op == TAPS_MAX ? vec_max_nan(x, sums[v]) : x + sums[v];
		}
	}
	EACH_OF(v, vecs)
		sums[v] = taps_finish(taps, op, sums[v], first + v * LANES, n);
	EACH_OF(v, vecs)
		vec_store(taps->out + first + v * LANES, sums[v], n);
}

static ALWAYS_INLINE void taps_all(const struct taps *taps, enum taps_op op)
{
	size_t at = 0;

	for (; at + TAPS_VECS * LANES <= taps->channels; at += TAPS_VECS * LANES)
		taps_band(taps, op, at, TAPS_VECS, LANES);
	EACH_VEC(i, n, taps->channels - at, taps_band(taps, op, at + i, 1, n));
}

static void reduce_taps(const struct taps *taps)
{
	if (taps->op == TAPS_SUM)
		taps_all(taps, TAPS_SUM);
	else
		taps_all(taps, TAPS_MAX);
}

#endif
