/* SPDX-License-Identifier: MIT */
/* The register tiles of a depthwise convolution with any window, for variant.c. */
#ifndef WEFT_CPU_DEPTHWISE_H
#define WEFT_CPU_DEPTHWISE_H

#include "cpu/vector/multiply.h"

#define FILTER_ROWS 6
/* Channels that go through all the pixels together, so that their inputs and weights stay in L1. */
#define SLAB 64

static ALWAYS_INLINE void end_filter(vec sums[][MAX_VECS], const struct strip *strip, size_t row,
				     size_t at, int rows, int vecs, size_t n)
{
	size_t col = strip->col + at;

	if (strip->addend) {
		EACH_CELL(r, v, rows, vecs)
			sums[r][v] += vec_load(strip->addend[row + r] + col + v * LANES, n);
	}
	clamp_tile(sums, strip->epilogue, rows, vecs);
	EACH_OF(r, rows) {
		float *out = strip->out[row + r] + col;

		EACH_OF(v, vecs)
			vec_store(out + v * LANES, sums[r][v], n);
	}
}

static ALWAYS_INLINE vec bias_at(const struct strip *strip, size_t at, size_t n)
{
	return strip->bias ? vec_load(strip->bias + at, n) : vec_splat(0);
}

/* Each vector has @n channels, from @at on. */
static ALWAYS_INLINE void filter_tile(const struct strip *strip, size_t row, size_t at, int rows,
				      int vecs, size_t n)
{
	float *kept = strip->sums + row * strip->sums_stride + at;
	const float *b = strip->b + at;
	vec sums[FILTER_ROWS][MAX_VECS];

	if (strip->accumulate) {
		EACH_CELL(r, v, rows, vecs)
			sums[r][v] = vec_load(kept + r * strip->sums_stride + v * LANES, LANES);
	} else {
		EACH_CELL(r, v, rows, vecs)
			sums[r][v] = bias_at(strip, at + v * LANES, n);
	}
	for (size_t tap = 0; tap < strip->nr_runs; tap++, b += strip->run) {
		const float *const *in = strip->a[tap] + row;
		vec weights[2];

		EACH_OF(v, vecs)
			weights[v] = vec_load(b + v * LANES, n);
		EACH_CELL(r, v, rows, vecs)
			sums[r][v] = vec_fma(vec_load(in[r] + at + v * LANES, n), weights[v],
					     sums[r][v]);
	}
	if (strip->out) {
		end_filter(sums, strip, row, at, rows, vecs, n);
		return;
	}
	EACH_CELL(r, v, rows, vecs)
		vec_store(kept + r * strip->sums_stride + v * LANES, sums[r][v], LANES);
}

static ALWAYS_INLINE void filter_rows(const struct strip *strip, size_t row, size_t at, size_t end,
				      int rows)
{
	for (; at + PANEL <= end; at += PANEL)
		filter_tile(strip, row, at, rows, 2, LANES);
	EACH_VEC(i, n, end - at, filter_tile(strip, row, at + i, rows, 1, n));
}

static void filter_slab(const struct strip *given, size_t first, size_t end)
{
	/* A copy stays in registers, since no store can change it. */
	const struct strip strip = *given;
	size_t row = 0;

	for (; row + FILTER_ROWS <= strip.rows; row += FILTER_ROWS)
		filter_rows(&strip, row, first, end, FILTER_ROWS);
	for (; row < strip.rows; row++)
		filter_rows(&strip, row, first, end, 1);
}

static void filter(const struct strip *strip)
{
	/* Few channels all fit anyway, and one sweep in order is what processors prefetch best. */
	size_t slab = strip->cols < 3 * SLAB ? strip->cols : SLAB;

	for (size_t first = 0; first < strip->cols; first += slab)
		filter_slab(strip, first, min_u64(first + slab, strip->cols));
	if (strip->out)
		activate_rows(strip->out, strip->rows, strip->col, strip->cols, strip->epilogue);
}

#endif
