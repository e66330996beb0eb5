/* SPDX-License-Identifier: MIT */
/*
 * The register tiles of a depthwise convolution, for variant.c.
 *
 * Any window can load an input for each product. The common ones load it once for all the
 * neighbours in a line that it feeds. Both sum in the same order.
 */
#ifndef WEFT_CPU_DEPTHWISE_H
#define WEFT_CPU_DEPTHWISE_H

#include "cpu/vector/multiply.h"

#define FILTER_ROWS 6
#define MAX_SLIDE 8 /* pixels */
#define MAX_SLIDE_WIDTH 7
/* Channels that go through all the pixels together, so that their inputs and weights stay in L1. */
#define SLAB 64

static ALWAYS_INLINE void end_filter(vec sums[][2], const struct strip *strip, size_t row,
				     size_t at, int rows, int vecs, size_t n)
{
	size_t col = strip->col + at;

	if (strip->addend) {
		EACH_SUM(r, v, rows, vecs)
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
	vec sums[FILTER_ROWS][2];

	if (strip->accumulate) {
		EACH_SUM(r, v, rows, vecs)
			sums[r][v] = vec_load(kept + r * strip->sums_stride + v * LANES, LANES);
	} else {
		EACH_SUM(r, v, rows, vecs)
			sums[r][v] = bias_at(strip, at + v * LANES, n);
	}
	for (size_t tap = 0; tap < strip->nr_runs; tap++, b += strip->run) {
		const float *const *in = strip->a[tap] + row;
		vec weights[2];

		EACH_OF(v, vecs)
			weights[v] = vec_load(b + v * LANES, n);
		EACH_SUM(r, v, rows, vecs)
			sums[r][v] = vec_fma(vec_load(in[r] + at + v * LANES, n), weights[v],
					     sums[r][v]);
	}
	if (strip->out) {
		end_filter(sums, strip, row, at, rows, vecs, n);
		return;
	}
	EACH_SUM(r, v, rows, vecs)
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

static ALWAYS_INLINE void slide_tile(const struct strip *strip, size_t row, size_t at,
				     size_t pixels, size_t width, size_t stride)
{
	const float *b = strip->b + at;
	vec sums[MAX_SLIDE][2];

	EACH_OF(p, pixels)
		sums[p][0] = bias_at(strip, at, LANES);
	for (size_t first = 0; first < strip->nr_runs; first += width) {
		const float *(*in)[STRIP_MAX_ROWS] = strip->a + first;
		vec weights[MAX_SLIDE_WIDTH];

		EACH_OF(tap, width) {
			weights[tap] = vec_load(b, LANES);
			b += strip->run;
		}
		EACH_OF(column, (pixels - 1) * stride + width) {
			size_t last = min_u64(column / stride, pixels - 1);
			vec x = vec_load(in[column - last * stride][row + last] + at, LANES);

			PIN(x);
			EACH_OF(p, pixels) {
				if (column - p * stride < width)
					sums[p][0] = vec_fma(x, weights[column - p * stride],
							     sums[p][0]);
			}
		}
	}
	end_filter(sums, strip, row, at, (int)pixels, 1, LANES);
}

/* The last tile of a line may overlap the one before it. */
static ALWAYS_INLINE void slide_slab(const struct strip *given, size_t line, size_t first,
				     size_t end, size_t pixels, size_t width, size_t stride)
{
	const struct strip strip = *given;

	for (size_t start = 0; start < strip.rows; start += line) {
		for (size_t next = 0; next < line; next += pixels) {
			size_t row = start + min_u64(next, line - pixels);

			for (size_t at = first; at < end; at += LANES)
				slide_tile(&strip, row, at, pixels, width, stride);
		}
	}
}

typedef void slide_fn(const struct strip *strip, size_t line, size_t first, size_t end);

#define DEFINE_SLIDE(pixels, width, stride)                                                     \
	static void slide_##pixels##_##width##_##stride(const struct strip *strip, size_t line, \
							size_t first, size_t end)               \
	{                                                                                       \
		slide_slab(strip, line, first, end, pixels, width, stride);                     \
	}
#define DEFINE_SLIDES(width, stride)   \
	DEFINE_SLIDE(7, width, stride) \
	DEFINE_SLIDE(8, width, stride)

DEFINE_SLIDES(3, 1)
DEFINE_SLIDES(5, 1)
DEFINE_SLIDES(7, 1)
DEFINE_SLIDES(3, 2)
DEFINE_SLIDES(5, 2)

static slide_fn *choose_slide(const struct filter *filter)
{
	static slide_fn *const slides[2][MAX_SLIDE_WIDTH + 1][2] = {
		{ [3] = { slide_7_3_1, slide_8_3_1 },
		  [5] = { slide_7_5_1, slide_8_5_1 },
		  [7] = { slide_7_7_1, slide_8_7_1 } },
		{ [3] = { slide_7_3_2, slide_8_3_2 }, [5] = { slide_7_5_2, slide_8_5_2 } },
	};

	if (filter->line < 7 || filter->width > MAX_SLIDE_WIDTH || filter->stride > 2)
		return NULL;
	return slides[filter->stride - 1][filter->width]
		     [div_up(filter->line, 8) < div_up(filter->line, 7)];
}

static void filter(const struct filter *filter)
{
	const struct strip *strip = &filter->strip;
	slide_fn *slide = choose_slide(filter);

	for (size_t first = 0; first < strip->cols; first += SLAB) {
		size_t end = min_u64(first + SLAB, strip->cols);
		size_t slid = slide ? end - end % LANES : first;

		if (slid > first)
			slide(strip, filter->line, first, slid);
		if (slid < end)
			filter_slab(strip, slid, end);
	}
	if (strip->out)
		activate_rows(strip->out, strip->rows, strip->col, strip->cols, strip->epilogue);
}

#endif
