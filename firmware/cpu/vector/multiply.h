/* SPDX-License-Identifier: MIT */
/* The register-tiled product of rows and a packed panel, for variant.c. */
#ifndef WEFT_CPU_MULTIPLY_H
#define WEFT_CPU_MULTIPLY_H

#include <math.h>

#include "cpu/variant.h"
#include "cpu/vector/steps.h"

#define LINE_FLOATS (CACHE_LINE / sizeof(float))
#define LINES(floats) (((floats) + LINE_FLOATS - 1) / LINE_FLOATS)

_Static_assert(PANEL <= MAX_PANEL && TILE_ROWS <= 8, "the register tile is too large");

/* How far a strip has got. */
struct tile {
	size_t row;
	uintptr_t ahead; /* the next address to prefetch */
	size_t ahead_step; /* for each pair of B's rows */
};

/* Everything from here to multiply_tiles() has constant @rows and @vecs, so @sums are registers. */
static ALWAYS_INLINE void multiply_once(vec sums[][2], const float *const *a, size_t k,
					const float *b, int rows, int vecs)
{
	vec row[2];

	EACH_OF(v, vecs)
		row[v] = vec_load(b + v * LANES, LANES);
	EACH_CELL(r, v, rows, vecs)
		sums[r][v] = vec_fma(vec_splat(a[r][k]), row[v], sums[r][v]);
}

static ALWAYS_INLINE void multiply_runs(vec sums[][2], const struct strip *strip, struct tile *tile,
					int rows, int vecs)
{
	size_t end = strip->a_offset + strip->run, step = tile->ahead_step;
	/* A strip of few rows has few tiles to share the prefetching. */
	size_t lines = rows == TILE_ROWS ? LINES(PANEL) : LINES(2 * PANEL);
	uintptr_t ahead = tile->ahead;
	const float *b = strip->b;

	for (uint32_t run = 0; run < strip->nr_runs; run++) {
		size_t k = strip->a_offset;
		const float *a[TILE_ROWS];

		EACH_OF(r, rows)
			a[r] = strip->a[run][tile->row + r];
		for (; k + 2 <= end; k += 2, b += 2 * PANEL, ahead += step) {
			EACH_OF(line, lines)
				__builtin_prefetch((const void *)(ahead + line * CACHE_LINE), 0, 2);
			multiply_once(sums, a, k, b, rows, vecs);
			multiply_once(sums, a, k + 1, b + PANEL, rows, vecs);
		}
		if (k < end) {
			multiply_once(sums, a, k, b, rows, vecs);
			b += PANEL;
		}
	}
	tile->ahead = ahead;
}

/* Whether tiles add the bias and the addend themselves. Otherwise finish_strip() does it all. */
static ALWAYS_INLINE bool adds_in_registers(const struct strip *strip)
{
	return strip->out && !(strip->cols % LANES) &&
	       (strip->cols == PANEL || !activates_late(strip->epilogue));
}

/* These take the units that multiply, so a bound that does nothing is worth a branch. */
static ALWAYS_INLINE void clamp_tile(vec sums[][2], const struct weft_cmd_epilogue *epilogue,
				     int rows, int vecs)
{
	if (epilogue->activation != WEFT_ACTIVATION_CLAMP)
		return;
	EACH_CELL(r, v, rows, vecs)
		sums[r][v] = vec_max(vec_splat(f32_from_bits(epilogue->alpha)), sums[r][v]);
	if (epilogue->beta == f32_to_bits(INFINITY))
		return;
	EACH_CELL(r, v, rows, vecs)
		sums[r][v] = vec_min(vec_splat(f32_from_bits(epilogue->beta)), sums[r][v]);
}

static ALWAYS_INLINE void add_addends(vec sums[][2], const struct strip *strip, size_t row,
				      int rows, int vecs)
{
	if (!strip->addend)
		return;
	EACH_CELL(r, v, rows, vecs)
		sums[r][v] += vec_load(strip->addend[row + r] + strip->col + v * LANES, LANES);
}

static ALWAYS_INLINE void store_tile(vec sums[][2], const struct strip *strip, size_t row, int rows,
				     int vecs)
{
	float *out[TILE_ROWS];

	clamp_tile(sums, strip->epilogue, rows, vecs);
	EACH_OF(r, rows)
		out[r] = strip->out[row + r] + strip->col;
	EACH_CELL(r, v, rows, vecs)
		vec_store(out[r] + v * LANES, sums[r][v], LANES);
}

static ALWAYS_INLINE void prefetch_rows(const float *const *row, size_t col, int rows)
{
	EACH_CELL(r, line, rows, LINES(PANEL))
		__builtin_prefetch(row[r] + col + line * LINE_FLOATS);
}

static ALWAYS_INLINE void multiply_tiles(const struct strip *strip, struct tile *state,
					 size_t count, int rows, int vecs)
{
	bool adds = adds_in_registers(strip), stores = adds && !activates_late(strip->epilogue);
	static const float zeros[PANEL] LINE_ALIGNED;
	const float *start = adds && strip->bias ? strip->bias : zeros;
	struct tile tile = *state;

	for (; count; count--, tile.row += rows) {
		vec sums[TILE_ROWS][2];
		size_t stride;
		float *kept;

		if (strip->out && strip->addend)
			prefetch_rows(strip->addend + tile.row, strip->col, rows);
		EACH_CELL(r, v, rows, vecs)
			sums[r][v] = vec_load(start + v * LANES, LANES);
		multiply_runs(sums, strip, &tile, rows, vecs);

		stride = strip->sums_stride;
		kept = strip->sums + tile.row * stride;
		if (strip->accumulate) {
			EACH_CELL(r, v, rows, vecs)
				sums[r][v] += vec_load(kept + r * stride + v * LANES, LANES);
		}
		if (adds)
			add_addends(sums, strip, tile.row, rows, vecs);
		if (stores) {
			store_tile(sums, strip, tile.row, rows, vecs);
			continue;
		}
		EACH_CELL(r, v, rows, vecs)
			vec_store(kept + r * stride + v * LANES, sums[r][v], LANES);
	}
	*state = tile;
}

typedef void tiles_fn(const struct strip *strip, struct tile *tile, size_t count);

#define DEFINE_TILES(rows)                                                                        \
	static void half_tiles_##rows(const struct strip *strip, struct tile *tile, size_t count) \
	{                                                                                         \
		multiply_tiles(strip, tile, count, rows, 1);                                      \
	}                                                                                         \
	static void full_tiles_##rows(const struct strip *strip, struct tile *tile, size_t count) \
	{                                                                                         \
		multiply_tiles(strip, tile, count, rows, 2);                                      \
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

static tiles_fn *const tiles[TILE_ROWS][2] = {
	{ half_tiles_1, full_tiles_1 }, { half_tiles_2, full_tiles_2 },
	{ half_tiles_3, full_tiles_3 }, { half_tiles_4, full_tiles_4 },
	{ half_tiles_5, full_tiles_5 }, { half_tiles_6, full_tiles_6 },
#if TILE_ROWS == 8
	{ half_tiles_7, full_tiles_7 }, { half_tiles_8, full_tiles_8 },
#endif
};

/* Two rows at a time give an activation enough vectors to work on side by side. */
static ALWAYS_INLINE void activate_strip(const struct strip *given, uint32_t activation)
{
	float alpha = f32_from_bits(given->epilogue->alpha);
	float beta = f32_from_bits(given->epilogue->beta);
	const struct strip strip = *given;

	for (size_t row = 0; row < strip.rows; row += 2) {
		const size_t pair[] = { row, min_u64(row + 1, strip.rows - 1) };
		vec x[4];

		EACH_CELL(r, v, 2, 2)
			x[2 * r + v] = vec_load(strip.sums + pair[r] * PANEL + v * LANES, LANES);
		vec_activate(x, 4, activation, alpha, beta);
		EACH_CELL(r, v, 2, 2)
			vec_store(strip.out[pair[r]] + strip.col + v * LANES, x[2 * r + v], LANES);
	}
}

static void finish_rows(const struct strip *given)
{
	const struct weft_cmd_epilogue epilogue = *given->epilogue;
	const struct strip s = *given;

	for (size_t row = 0; row < s.rows; row++) {
		float *sums = s.sums + row * PANEL;

		EACH_VEC(i, n, s.cols, {
			vec x = vec_load(sums + i, LANES);

			if (s.bias)
				x += vec_load(s.bias + i, n);
			if (s.addend)
				x += vec_load(s.addend[row] + s.col + i, n);
			if (epilogue.activation == WEFT_ACTIVATION_CLAMP)
				x = vec_clamp(x, &epilogue);
			vec_store(sums + i, x, LANES);
		});
		/* What an earlier command left there could be slow to work on. */
		if (s.cols <= LANES)
			vec_store(sums + LANES, vec_splat(0), LANES);
	}
	activate(s.sums, (size_t)s.rows * PANEL, &epilogue);
	for (size_t row = 0; row < s.rows; row++) {
		float *sums = s.sums + row * PANEL, *out = s.out[row] + s.col;

		EACH_VEC(i, n, s.cols, vec_store(out + i, vec_load(sums + i, LANES), n));
	}
}

/* Does what the tiles have left undone. */
static void finish_strip(const struct strip *strip)
{
	if (!adds_in_registers(strip))
		finish_rows(strip);
	else
		FOR_LATE_ACTIVATION(strip->epilogue->activation, activate_strip, strip);
}

/* Rows are shared out evenly, since a tile of one or two cannot hide the latency of its sums. */
static void multiply(const struct strip *strip)
{
	uint32_t count = div_up(strip->rows, TILE_ROWS);
	uint32_t rows = strip->rows / count, taller = strip->rows % count;
	bool full = strip->cols > LANES;
	struct tile tile = {
		.ahead = strip->next_b,
		.ahead_step = (2 * PANEL * (uint32_t)sizeof(float) + count - 1) / count,
	};

	if (strip->bias)
		__builtin_prefetch(strip->bias);
	if (taller)
		tiles[rows][full](strip, &tile, taller);
	tiles[rows - 1][full](strip, &tile, count - taller);
	if (strip->out)
		finish_strip(strip);
}

#endif
