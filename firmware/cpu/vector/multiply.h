/* SPDX-License-Identifier: MIT */
/* The register-tiled product of rows and packed panels, for variant.c. */
#ifndef WEFT_CPU_MULTIPLY_H
#define WEFT_CPU_MULTIPLY_H

#include <math.h>

#include "cpu/variant.h"
#include "cpu/vector/steps.h"

#define LINE_FLOATS (CACHE_LINE / sizeof(float))
#define LINES(floats) (((floats) + LINE_FLOATS - 1) / LINE_FLOATS)
/* Tiles of two panels outrun the processor's own prefetching, so they ask this many rows ahead. */
#define ROWS_AHEAD 6

_Static_assert(PANEL <= MAX_PANEL && TILE_ROWS <= 8, "the register tile is too large");

/* How far a strip has got. */
struct tile {
	size_t row;
	uintptr_t ahead; /* the next address to prefetch */
	size_t ahead_step; /* for each pair of B's rows */
};

/* Where vector @v lies in a row whose second panel is @apart floats from its first. */
static ALWAYS_INLINE size_t vec_offset(size_t v, size_t apart)
{
	return v / 2 * apart + v % 2 * LANES;
}

/* Everything from here to multiply_tiles() has constant @rows and @vecs, so @sums are registers. */
static ALWAYS_INLINE void multiply_once(vec sums[][MAX_VECS], const float *const *a, size_t k,
					const float *const *b, size_t down, int rows, int vecs)
{
	vec row[MAX_VECS];

	EACH_OF(v, vecs) {
		const float *at = b[v / 2] + down * PANEL + v % 2 * LANES;

		row[v] = vec_load(at, LANES);
		if (TILE_PANELS == 2)
			__builtin_prefetch(at + ROWS_AHEAD * PANEL);
	}
	EACH_CELL(r, v, rows, vecs)
		sums[r][v] = vec_fma(vec_splat(a[r][k + down]), row[v], sums[r][v]);
}

/* Unpinned, GCC finds the second panel from the first, through offsets that it must spill. */
static ALWAYS_INLINE void move_down(const float **b, size_t rows, int vecs)
{
	b[0] += rows * PANEL;
	if (vecs > 2) {
		b[1] += rows * PANEL;
		PIN_POINTER(b[1]);
	}
}

static ALWAYS_INLINE void multiply_runs(vec sums[][MAX_VECS], const struct strip *strip,
					struct tile *tile, int rows, int vecs)
{
	size_t end = strip->a_offset + strip->run, step = tile->ahead_step;
	size_t apart = vecs > 2 ? strip->b_apart : 0;
	/* A strip of few rows has few tiles to share the prefetching. */
	size_t lines = vecs > 2 ? 1 : rows == TILE_ROWS ? LINES(PANEL) : LINES(2 * PANEL);
	const float *b[] = { strip->b, vecs > 2 ? strip->b + apart : NULL };
	uintptr_t ahead = tile->ahead;

	for (uint32_t run = 0; run < strip->nr_runs; run++) {
		size_t k = strip->a_offset;
		const float *a[TILE_ROWS];

		EACH_OF(r, rows)
			a[r] = strip->a[run][tile->row + r];
		for (; k + 2 <= end; k += 2, ahead += step) {
			EACH_CELL(panel, line, (vecs + 1) / 2, lines)
				__builtin_prefetch((const void *)(ahead +
								  panel * apart * sizeof(float) +
								  line * CACHE_LINE),
						   0, 2);
			multiply_once(sums, a, k, b, 0, rows, vecs);
			multiply_once(sums, a, k, b, 1, rows, vecs);
			move_down(b, 2, vecs);
		}
		if (k < end) {
			multiply_once(sums, a, k, b, 0, rows, vecs);
			move_down(b, 1, vecs);
		}
	}
	tile->ahead = ahead;
}

/* Whether tiles add the bias and the addend themselves. Otherwise finish_strip() does it all. */
static ALWAYS_INLINE bool adds_in_registers(const struct strip *strip)
{
	return strip->out && !(strip->cols % LANES) &&
	       (strip->cols >= PANEL || !activates_late(strip->epilogue));
}

/* These take the units that multiply, so a bound that does nothing is worth a branch. */
static ALWAYS_INLINE void clamp_tile(vec sums[][MAX_VECS], const struct weft_cmd_epilogue *epilogue,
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

static ALWAYS_INLINE void add_addends(vec sums[][MAX_VECS], const struct strip *strip, size_t row,
				      int rows, int vecs)
{
	if (!strip->addend)
		return;
	EACH_CELL(r, v, rows, vecs)
		sums[r][v] += vec_load(strip->addend[row + r] + strip->col + v * LANES, LANES);
}

static ALWAYS_INLINE void store_tile(vec sums[][MAX_VECS], const struct strip *strip, size_t row,
				     int rows, int vecs)
{
	float *out[TILE_ROWS];

	clamp_tile(sums, strip->epilogue, rows, vecs);
	EACH_OF(r, rows)
		out[r] = strip->out[row + r] + strip->col;
	EACH_CELL(r, v, rows, vecs)
		vec_store(out[r] + v * LANES, sums[r][v], LANES);
}

static ALWAYS_INLINE void prefetch_rows(const float *const *row, size_t col, int rows, int vecs)
{
	EACH_CELL(r, line, rows, LINES(vecs * LANES))
		__builtin_prefetch(row[r] + col + line * LINE_FLOATS);
}

static ALWAYS_INLINE void multiply_tiles(const struct strip *strip, struct tile *state,
					 size_t count, int rows, int vecs)
{
	bool adds = adds_in_registers(strip), stores = adds && !activates_late(strip->epilogue);
	static const float zeros[TILE_PANELS * PANEL] LINE_ALIGNED;
	const float *start = adds && strip->bias ? strip->bias : zeros;
	struct tile tile = *state;

	for (; count; count--, tile.row += rows) {
		vec sums[TILE_ROWS][MAX_VECS];
		size_t stride, apart;
		float *kept;

		if (strip->out && strip->addend)
			prefetch_rows(strip->addend + tile.row, strip->col, rows, vecs);
		if (TILE_PANELS == 2 && strip->out)
			prefetch_rows((const float *const *)strip->out + tile.row, strip->col, rows,
				      vecs);
		EACH_CELL(r, v, rows, vecs)
			sums[r][v] = vec_load(start + v * LANES, LANES);
		multiply_runs(sums, strip, &tile, rows, vecs);

		stride = strip->sums_stride;
		apart = strip->sums_apart;
		kept = strip->sums + tile.row * stride;
		if (strip->accumulate) {
			EACH_CELL(r, v, rows, vecs)
				sums[r][v] +=
					vec_load(kept + r * stride + vec_offset(v, apart), LANES);
		}
		if (adds)
			add_addends(sums, strip, tile.row, rows, vecs);
		if (stores) {
			store_tile(sums, strip, tile.row, rows, vecs);
			continue;
		}
		EACH_CELL(r, v, rows, vecs)
			vec_store(kept + r * stride + vec_offset(v, apart), sums[r][v], LANES);
	}
	*state = tile;
}

typedef void tiles_fn(const struct strip *strip, struct tile *tile, size_t count);

#define DEFINE_TILE(name, rows, vecs)                                                         \
	static void name##_##rows(const struct strip *strip, struct tile *tile, size_t count) \
	{                                                                                     \
		multiply_tiles(strip, tile, count, rows, vecs);                               \
	}
#define DEFINE_TILES(rows) DEFINE_TILE(half_tiles, rows, 1) DEFINE_TILE(full_tiles, rows, 2)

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

#if TILE_PANELS == 2

DEFINE_TILE(pair_tiles, 4, 4)
DEFINE_TILE(pair_tiles, 5, 4)
DEFINE_TILE(pair_tiles, 6, 4)

_Static_assert(PAIR_ROWS == 6 && PAIR_MIN_ROWS > 3 * PAIR_ROWS, "a pair's tiles have 4 to 6 rows");

static tiles_fn *choose_tiles(uint32_t rows, uint32_t cols)
{
	static tiles_fn *const pairs[] = { pair_tiles_4, pair_tiles_5, pair_tiles_6 };

	return cols > PANEL ? pairs[rows - 4] : tiles[rows - 1][cols > LANES];
}

#else

static tiles_fn *choose_tiles(uint32_t rows, uint32_t cols)
{
	return tiles[rows - 1][cols > LANES];
}

#endif

static void finish_pair(struct strip strip)
{
	strip.cols = PANEL;
	finish_strip(&strip);
	strip.col += PANEL;
	strip.sums += strip.sums_apart;
	finish_strip(&strip);
}

/* Rows are shared out evenly, since a tile of one or two cannot hide the latency of its sums. */
static void multiply(const struct strip *strip)
{
	bool pair = TILE_PANELS == 2 && strip->cols > PANEL;
	uint32_t count = pair ? div_up(strip->rows, PAIR_ROWS) : div_up(strip->rows, TILE_ROWS);
	uint32_t rows = strip->rows / count, taller = strip->rows % count;
	struct tile tile = {
		.ahead = strip->next_b,
		.ahead_step = (2 * PANEL * (uint32_t)sizeof(float) + count - 1) / count,
	};

	if (strip->bias)
		__builtin_prefetch(strip->bias);
	if (taller)
		choose_tiles(rows + 1, strip->cols)(strip, &tile, taller);
	choose_tiles(rows, strip->cols)(strip, &tile, count - taller);
	if (strip->out && pair)
		finish_pair(*strip);
	else if (strip->out)
		finish_strip(strip);
}

#endif
