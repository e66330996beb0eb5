/* SPDX-License-Identifier: MIT */
/* The register tiles of a depthwise convolution: some pixels by two vectors, for variant.c. */
#ifndef WEFT_CPU_DEPTHWISE_H
#define WEFT_CPU_DEPTHWISE_H

#include "cpu/vector/multiply.h"

#define FILTER_ROWS 6

/* Each vector has @n channels, from @at on. */
static ALWAYS_INLINE void filter_tile(const struct strip *strip, size_t row, size_t at, int rows,
				      int vecs, size_t n)
{
	const struct weft_cmd_epilogue *epilogue = strip->epilogue;
	float *kept = strip->sums + row * strip->sums_stride + at;
	const float *const *in = strip->a[0] + row;
	const float *b = strip->b + at;
	size_t col = strip->col + at;
	vec sums[FILTER_ROWS][2];

	if (strip->accumulate) {
		EACH_SUM(r, v, rows, vecs)
			sums[r][v] = vec_load(kept + r * strip->sums_stride + v * LANES, LANES);
	} else {
		EACH_SUM(r, v, rows, vecs)
			sums[r][v] = strip->bias ? vec_load(strip->bias + at + v * LANES, n) :
						   vec_splat(0);
	}
	for (uint32_t left = strip->nr_runs; left; left--, b += strip->run, in += STRIP_MAX_ROWS) {
		vec weights[2];

		EACH_OF(v, vecs)
			weights[v] = vec_load(b + v * LANES, n);
		EACH_SUM(r, v, rows, vecs)
			sums[r][v] = vec_fma(vec_load(in[r] + at + v * LANES, n), weights[v],
					     sums[r][v]);
	}
	if (!strip->out) {
		EACH_SUM(r, v, rows, vecs)
			vec_store(kept + r * strip->sums_stride + v * LANES, sums[r][v], LANES);
		return;
	}
	if (strip->addend) {
		EACH_SUM(r, v, rows, vecs)
			sums[r][v] += vec_load(strip->addend[row + r] + col + v * LANES, n);
	}
	if (epilogue->activation == WEFT_ACTIVATION_CLAMP) {
		EACH_SUM(r, v, rows, vecs)
			sums[r][v] = vec_clamp(sums[r][v], epilogue);
	}
	EACH_OF(r, rows) {
		float *out = strip->out[row + r] + col;

		EACH_OF(v, vecs)
			vec_store(out + v * LANES, sums[r][v], n);
	}
}

/* Channels that go through all the pixels together, so that their inputs and weights stay in L1. */
#define SLAB (4 * PANEL)

static ALWAYS_INLINE void filter_rows(const struct strip *given, size_t row, size_t count,
				      size_t first, size_t end, int rows)
{
	/* A copy stays in registers, since no store can change it. */
	const struct strip strip = *given;

	for (; count; count--, row += rows) {
		size_t at = first;

		for (; at + PANEL <= end; at += PANEL)
			filter_tile(&strip, row, at, rows, 2, LANES);
		EACH_VEC(i, n, end - at, filter_tile(&strip, row, at + i, rows, 1, n));
	}
}

#define DEFINE_FILTER_ROWS(rows)                                                \
	static void filter_rows_##rows(const struct strip *strip, size_t row, size_t count, size_t first, size_t end) \
	{                                                                       \
		filter_rows(strip, row, count, first, end, rows);                                  \
	}

DEFINE_FILTER_ROWS(1)
DEFINE_FILTER_ROWS(6)

static void filter(const struct strip *strip)
{
	size_t whole = strip->rows / FILTER_ROWS, rest = strip->rows % FILTER_ROWS;

	for (size_t first = 0; first < strip->cols; first += SLAB) {
		size_t end = min_u64(first + SLAB, strip->cols);

		if (whole)
			filter_rows_6(strip, 0, whole, first, end);
		if (rest)
			filter_rows_1(strip, strip->rows - rest, rest, first, end);
	}
	for (size_t row = 0; strip->out && row < strip->rows; row++)
		activate_late(strip->out[row] + strip->col, strip->cols, strip->epilogue);
}

#endif
