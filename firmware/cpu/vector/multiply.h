/* SPDX-License-Identifier: MIT */
/* The register-tiled product of rows and a packed panel, for variant.c. */
#ifndef WEFT_CPU_MULTIPLY_H
#define WEFT_CPU_MULTIPLY_H

#include "cpu/variant.h"
#include "cpu/vector/steps.h"

#define UNROLL_TILE _Pragma("GCC unroll 8")
#define LINE_FLOATS (CACHE_LINE / (int)sizeof(float))

_Static_assert(PANEL <= MAX_PANEL && TILE_ROWS <= 8, "the register tile is too large");

/* The rows of a strip that one register tile takes, and its share of the prefetching. */
struct tile {
	size_t row;
	uintptr_t next_b;
	size_t next_b_step;
};

/* Everything from here to multiply_tile() has constant @rows and @vecs, so @sums are registers. */
static ALWAYS_INLINE void multiply_once(vec sums[][2], const float *const *a, size_t k,
					const float *b, int rows, int vecs)
{
	vec low = vec_load(b, LANES), high = vec_load(b + LANES, LANES);

	UNROLL_TILE
	for (int r = 0; r < rows; r++) {
		vec x = vec_splat(a[r][k]);

		sums[r][0] = vec_fma(x, low, sums[r][0]);
		if (vecs == 2)
			sums[r][1] = vec_fma(x, high, sums[r][1]);
	}
}

static ALWAYS_INLINE void multiply_runs(vec sums[][2], const struct strip *strip,
					const struct tile *tile, int rows, int vecs)
{
	size_t length = strip->run, step = tile->next_b_step;
	uintptr_t next_b = tile->next_b;
	const float *b = strip->b;

	for (uint32_t run = 0; run < strip->nr_runs; run++) {
		const float *a[TILE_ROWS];
		size_t k = 0;

		UNROLL_TILE
		for (int r = 0; r < rows; r++)
			a[r] = strip->a[run][tile->row + r];
		for (; k + 2 <= length; k += 2, b += 2 * PANEL, next_b += step) {
			__builtin_prefetch((const void *)next_b, 0, 2);
			multiply_once(sums, a, k, b, rows, vecs);
			multiply_once(sums, a, k + 1, b + PANEL, rows, vecs);
		}
		if (k < length) {
			multiply_once(sums, a, k, b, rows, vecs);
			b += PANEL;
		}
	}
}

/* Whether a tile can apply the epilogue itself, or must leave its sums to finish_strip(). */
static ALWAYS_INLINE bool finishes_in_registers(const struct strip *strip)
{
	return strip->out && !(strip->cols % LANES) &&
	       strip->epilogue->activation != WEFT_ACTIVATION_GELU;
}

#define EACH_SUM(r, v, rows, vecs)       \
	UNROLL_TILE                      \
	for (int r = 0; r < (rows); r++) \
	UNROLL_TILE for (int v = 0; v < (vecs); v++)

static ALWAYS_INLINE void finish_tile(vec sums[][2], const struct strip *strip, size_t row,
				      int rows, int vecs)
{
	const struct weft_cmd_epilogue *epilogue = strip->epilogue;
	float *const *out = strip->out + row;
	size_t col = strip->col;

	if (strip->bias) {
		EACH_SUM(r, v, rows, vecs)
		sums[r][v] += vec_load(strip->bias + v * LANES, LANES);
	}
	if (strip->addend) {
		EACH_SUM(r, v, rows, vecs)
		sums[r][v] += vec_load(strip->addend[row + r] + col + v * LANES, LANES);
	}
	if (epilogue->activation == WEFT_ACTIVATION_CLAMP) {
		EACH_SUM(r, v, rows, vecs)
		sums[r][v] = vec_clamp(sums[r][v], epilogue);
	}
	EACH_SUM(r, v, rows, vecs)
	vec_store(out[r] + col + v * LANES, sums[r][v], LANES);
}

static ALWAYS_INLINE void prefetch_rows(const float *const *row, size_t col, int rows)
{
	EACH_SUM(r, line, rows, (PANEL + LINE_FLOATS - 1) / LINE_FLOATS)
	__builtin_prefetch(row[r] + col + line * LINE_FLOATS);
}

static ALWAYS_INLINE void multiply_tile(const struct strip *strip, const struct tile *tile,
					int rows, int vecs)
{
	vec sums[TILE_ROWS][2];
	size_t stride;
	float *kept;

	if (strip->out) {
		prefetch_rows((const float *const *)strip->out + tile->row, strip->col, rows);
		if (strip->addend)
			prefetch_rows(strip->addend + tile->row, strip->col, rows);
	}
	EACH_SUM(r, v, rows, vecs)
	sums[r][v] = vec_splat(0);
	multiply_runs(sums, strip, tile, rows, vecs);

	stride = strip->sums_stride;
	kept = strip->sums + tile->row * stride;
	if (strip->accumulate) {
		EACH_SUM(r, v, rows, vecs)
		sums[r][v] += vec_load(kept + r * stride + v * LANES, LANES);
	}
	if (finishes_in_registers(strip)) {
		finish_tile(sums, strip, tile->row, rows, vecs);
		return;
	}
	EACH_SUM(r, v, rows, vecs)
	vec_store(kept + r * stride + v * LANES, sums[r][v], LANES);
}

typedef void tile_fn(const struct strip *strip, const struct tile *tile);

#define DEFINE_TILES(rows)                                                                 \
	static void narrow_tile_##rows(const struct strip *strip, const struct tile *tile) \
	{                                                                                  \
		multiply_tile(strip, tile, rows, 1);                                       \
	}                                                                                  \
	static void full_tile_##rows(const struct strip *strip, const struct tile *tile)   \
	{                                                                                  \
		multiply_tile(strip, tile, rows, 2);                                       \
	}

DEFINE_TILES(1)
DEFINE_TILES(2)
DEFINE_TILES(3)
DEFINE_TILES(4)
DEFINE_TILES(5)
DEFINE_TILES(6)
#if TILE_ROWS == 8
DEFINE_TILES(7)
DEFINE_TILES(8)
#endif

static tile_fn *const tiles[TILE_ROWS][2] = {
	{ narrow_tile_1, full_tile_1 }, { narrow_tile_2, full_tile_2 },
	{ narrow_tile_3, full_tile_3 }, { narrow_tile_4, full_tile_4 },
	{ narrow_tile_5, full_tile_5 }, { narrow_tile_6, full_tile_6 },
#if TILE_ROWS == 8
	{ narrow_tile_7, full_tile_7 }, { narrow_tile_8, full_tile_8 },
#endif
};

/* GELU goes over all the rows at once, so that its long chains of operations overlap. */
static void finish_strip(const struct strip *strip)
{
	const struct weft_cmd_epilogue epilogue = *strip->epilogue;
	bool gelu = epilogue.activation == WEFT_ACTIVATION_GELU;
	size_t cols = strip->cols, col = strip->col;
	const float *bias = strip->bias;

	for (size_t row = 0; row < strip->rows; row++) {
		const float *addend = strip->addend ? strip->addend[row] + col : NULL;
		float *sums = strip->sums + row * strip->sums_stride, *out = strip->out[row] + col;

		EACH_VEC(i, n, cols, {
			vec x = vec_load(sums + i, LANES);

			if (bias)
				x += vec_load(bias + i, n);
			if (addend)
				x += vec_load(addend + i, n);
			if (epilogue.activation == WEFT_ACTIVATION_CLAMP)
				x = vec_clamp(x, &epilogue);
			vec_store(out + i, gelu ? vec_gelu(x) : x, n);
		});
	}
}

/* Rows are shared out evenly, since a tile of one or two cannot hide the latency of its sums. */
static void multiply(const struct strip *strip)
{
	uint32_t count = div_up(strip->rows, TILE_ROWS);
	uint32_t least = strip->rows / count, extra = strip->rows % count;
	size_t pairs = (size_t)strip->nr_runs * (strip->run / 2);
	struct tile tile = {
		.next_b = strip->next_b,
		.next_b_step = (2 * PANEL * (uint32_t)sizeof(float) + count - 1) / count,
	};

	for (uint32_t i = 0; i < count; i++) {
		uint32_t rows = least + (i < extra);

		tiles[rows - 1][strip->cols > LANES](strip, &tile);
		tile.row += rows;
		tile.next_b += pairs * tile.next_b_step;
	}
	if (strip->out && !finishes_in_registers(strip))
		finish_strip(strip);
}

#endif
