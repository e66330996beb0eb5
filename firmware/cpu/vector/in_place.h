/* SPDX-License-Identifier: MIT */
/*
 * Products of a few rows and a matrix that is not packed, such as keys or values, for stream.c.
 * They read the two halves of the matrix side by side, each straight through.
 */
#ifndef WEFT_CPU_IN_PLACE_H
#define WEFT_CPU_IN_PLACE_H

#include "cpu/vector/weights.h"

#define ROWS_AHEAD 4

static ALWAYS_INLINE vec load_entries(struct in_place matrix, size_t row, size_t col, size_t count)
{
	const float *at = matrix.data + (int64_t)row * matrix.stride + col;

	prefetch(at, (uintptr_t)matrix.stride * ROWS_AHEAD * sizeof(float), 1);
	return vec_load(at, count);
}

/* These take @count rows of the matrix, @apart from each other, from row @j. */
static ALWAYS_INLINE void dot_step(struct sums out, const float *const *x, struct in_place matrix,
				   size_t j, size_t apart, size_t count, int rows)
{
	vec dots[STREAM_ROWS][2];

	EACH_CELL(r, s, rows, count)
		dots[r][s] = vec_splat(0);
	EACH_VEC(i, n, matrix.cols, {
		vec y[2];

		EACH_OF(s, count)
			y[s] = load_entries(matrix, j + s * apart, i, n);
		EACH_CELL(r, s, rows, count)
			dots[r][s] = vec_fma(vec_load(x[r] + i, n), y[s], dots[r][s]);
	});
	EACH_CELL(r, s, rows, count)
		sum_at(out, r, 0)[j + s * apart] = vec_sum_lanes(dots[r][s]);
}

static ALWAYS_INLINE void add_step(struct sums out, const float *const *x, struct in_place matrix,
				   size_t j, size_t apart, size_t count, int rows)
{
	vec weights[STREAM_ROWS][2];

	EACH_CELL(r, s, rows, count)
		weights[r][s] = vec_splat(x[r][j + s * apart]);
	EACH_VEC(i, n, matrix.cols, {
		vec y[2];

		EACH_OF(s, count)
			y[s] = load_entries(matrix, j + s * apart, i, n);
		EACH_OF(r, rows) {
			float *at = sum_at(out, r, 0) + i;
			vec sum = weights[r][0] * y[0];

			if (count == 2)
				sum = vec_fma(weights[r][1], y[1], sum);
			vec_store(at, vec_load(at, LANES) + sum, LANES);
		}
	});
}

#define DEFINE_ROWS(name)                                                                     \
	static ALWAYS_INLINE void name##_tile(struct sums out, const float *const *given,     \
					      struct in_place matrix, int rows)               \
	{                                                                                     \
		const float *x[STREAM_ROWS];                                                  \
                                                                                              \
		EACH_OF(r, rows)                                                              \
			x[r] = given[r];                                                      \
		for (size_t j = 0; j < matrix.rows / 2; j++)                                  \
			name##_step(out, x, matrix, j, matrix.rows / 2, 2, rows);             \
		if (matrix.rows % 2)                                                          \
			name##_step(out, x, matrix, matrix.rows - 1, 0, 1, rows);             \
	}                                                                                     \
	static void name##_rows(const struct sums *all, const float *const *x,                \
				struct in_place matrix)                                       \
	{                                                                                     \
		for (size_t row = 0; row < all->rows; row += STREAM_ROWS)                     \
			FOR_ROWS(all->rows - row, name##_tile, rows_from(*all, row), x + row, \
				 matrix);                                                     \
	}

DEFINE_ROWS(dot)
DEFINE_ROWS(add)

#endif
