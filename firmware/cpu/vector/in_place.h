/* SPDX-License-Identifier: MIT */
/* Products of a few rows and a matrix that is not packed, such as keys or values, for stream.c. */
#ifndef WEFT_CPU_IN_PLACE_H
#define WEFT_CPU_IN_PLACE_H

#include "cpu/vector/weights.h"

/* Rows of the matrix that are taken at once, and so stay in L1, while the next are fetched. */
#define BAND 16

static ALWAYS_INLINE const float *row_of(struct in_place matrix, size_t row)
{
	return matrix.data + (int64_t)row * matrix.stride;
}

static ALWAYS_INLINE uintptr_t next_band(struct in_place matrix)
{
	return (uintptr_t)matrix.stride * BAND * sizeof(float);
}

/* Takes @count rows of the matrix at once, from row @j. */
static ALWAYS_INLINE void dot_step(struct sums out, const float *const *x, struct in_place matrix,
				   size_t j, size_t count, int rows)
{
	vec dots[STREAM_ROWS][2] = { 0 };

	EACH_VEC(i, n, matrix.cols, {
		EACH_OF(v, count) {
			const float *at = row_of(matrix, j + v) + i;
			vec y = vec_load(at, n);

			prefetch(at, next_band(matrix), 1);
			EACH_OF(r, rows)
				dots[r][v] = vec_fma(vec_load(x[r] + i, n), y, dots[r][v]);
}
});
EACH_OF(r, rows)
	EACH_OF(v, count)
		sum_at(out, r, 0)[j + v] = vec_sum_lanes(dots[r][v]);
}

static ALWAYS_INLINE void dot_band(struct sums out, const float *const *x, struct in_place matrix,
				   int rows)
{
	size_t j = 0;

	for (; j + 2 <= matrix.rows; j += 2)
		dot_step(out, x, matrix, j, 2, rows);
	if (j < matrix.rows)
		dot_step(out, x, matrix, j, 1, rows);
}

static void dot_rows(const struct sums *all, const float *const *x, struct in_place matrix)
{
	for (size_t j = 0; j < matrix.rows; j += BAND) {
		const struct in_place band = { row_of(matrix, j), matrix.stride,
					       min_u64(BAND, matrix.rows - j), matrix.cols };

		for (size_t row = 0; row < all->rows; row += STREAM_ROWS) {
			const struct sums out = { sum_at(*all, row, 0) + j, all->stride };

			FOR_ROWS(all->rows - row, dot_band, out, x + row, band);
		}
	}
}

/* Takes @vecs vectors of columns from @col, with @n lanes in each, for rows @first to @end. */
static ALWAYS_INLINE void add_step(struct sums out, const float *const *x, struct in_place matrix,
				   size_t first, size_t end, size_t col, size_t vecs, size_t n,
				   int rows)
{
	vec sums[STREAM_ROWS][VECS] = { 0 };

	for (size_t j = first; j < end; j++) {
		const float *at = row_of(matrix, j) + col;

		prefetch(at, next_band(matrix), vecs * LANES * sizeof(float));
		EACH_OF(r, rows)
			EACH_OF(v, vecs)
				sums[r][v] = vec_fma(vec_splat(x[r][j]),
						     vec_load(at + v * LANES, n), sums[r][v]);
	}
	EACH_OF(r, rows) {
		EACH_OF(v, vecs) {
			float *sum = sum_at(out, r, v) + col;

			vec_store(sum, vec_load(sum, LANES) + sums[r][v], LANES);
		}
	}
}

static ALWAYS_INLINE void add_band(struct sums out, const float *const *x, struct in_place matrix,
				   size_t first, int rows)
{
	size_t end = min_u64(first + BAND, matrix.rows), col = 0;

	for (; col + PANEL <= matrix.cols; col += PANEL)
		add_step(out, x, matrix, first, end, col, VECS, LANES, rows);
	for (; col < matrix.cols; col += LANES)
		add_step(out, x, matrix, first, end, col, 1, matrix.cols - col, rows);
}

static void add_rows(const struct sums *all, const float *const *x, struct in_place matrix)
{
	for (size_t j = 0; j < matrix.rows; j += BAND) {
		for (size_t row = 0; row < all->rows; row += STREAM_ROWS) {
			const struct sums out = { sum_at(*all, row, 0), all->stride };

			FOR_ROWS(all->rows - row, add_band, out, x + row, matrix, j);
		}
	}
}

#endif
