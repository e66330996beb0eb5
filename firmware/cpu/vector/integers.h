/* SPDX-License-Identifier: MIT */
/*
 * The register-tiled product of bytes, for variant.c.
 *
 * Both sides are widened to 16 bits and lose their zero points first. The instructions that
 * multiply bytes directly saturate, and take only one pair of signs.
 */
#ifndef WEFT_CPU_INTEGERS_H
#define WEFT_CPU_INTEGERS_H

#include "cpu/vector/multiply.h"

#define HALVES (2 * LANES) /* in a vector */

static ALWAYS_INLINE void widen_bytes(int16_t *out, const uint8_t *in, size_t count, bool is_signed,
				      int16_t zero)
{
	size_t i = 0;

	for (; i + HALVES <= count; i += HALVES)
		*(hvec *)(out + i) = extend(in + i, is_signed) - zero;
	for (; i < count; i++)
		out[i] = (int16_t)((is_signed ? (int8_t)in[i] : in[i]) - zero);
}

static void widen_row(int16_t *out, const void *in, size_t count, bool is_signed, int16_t zero)
{
	if (is_signed)
		widen_bytes(out, in, count, true, zero);
	else
		widen_bytes(out, in, count, false, zero);
}

static ALWAYS_INLINE void widen_pairs(hvec *out, const uint8_t *in, size_t pairs, bool is_signed,
				      const hvec *zeros)
{
	const hvec zero[] = { zeros[0], zeros[1] };

	for (; pairs; pairs--, in += 2 * HALVES, out += 2) {
		EACH_OF(v, 2)
			out[v] = extend(in + v * HALVES, is_signed) - zero[v];
	}
}

static void widen_panel(int16_t *out, const void *in, size_t pairs, bool is_signed,
			const int16_t *zeros)
{
	if (is_signed)
		widen_pairs((hvec *)out, in, pairs, true, (const hvec *)zeros);
	else
		widen_pairs((hvec *)out, in, pairs, false, (const hvec *)zeros);
}

/* Keeps each product next to its sum. Compilers otherwise gather the products, and spill. */
#if defined(__x86_64__) && !defined(SMALL_CODE)
#define PIN(sum) __asm__ volatile("" : "+v"(sum))
#else
#define PIN(sum) ((void)0)
#endif

static ALWAYS_INLINE void multiply_pair(uvec sums[][2], const int16_t (*a)[INTEGER_ROW],
					size_t pair, const hvec *b, int rows)
{
	const hvec row[] = { b[0], b[1] };

	EACH_OF(r, rows) {
		hvec both = (hvec)((uvec){ 0 } + ((const uint32_t *)a[r])[pair]);

		EACH_OF(v, 2) {
			sums[r][v] += pair_dot(both, row[v]);
			PIN(sums[r][v]);
		}
	}
}

static ALWAYS_INLINE void integer_tiles(const struct integer_strip *strip, struct tile *state,
					size_t count, int rows)
{
	const struct strip *rest = &strip->rest;
	struct tile tile = *state;

	for (; count; count--, tile.row += rows) {
		uvec *kept = (uvec *)rest->sums + 2 * tile.row, sums[TILE_ROWS][2];
		const int16_t(*a)[INTEGER_ROW] = strip->a + tile.row;
		const hvec *b = (const hvec *)strip->b;
		size_t pair = 0, pairs = strip->pairs;

		if (rest->out) {
			prefetch_rows((const float *const *)rest->out + tile.row, rest->col, rows);
			if (rest->addend)
				prefetch_rows(rest->addend + tile.row, rest->col, rows);
		}
		EACH_SUM(r, v, rows, 2)
			sums[r][v] = rest->accumulate ? kept[2 * r + v] : (uvec){ 0 };
		for (; pair + 2 <= pairs; pair += 2, b += 4, tile.ahead += tile.ahead_step) {
			__builtin_prefetch((const void *)tile.ahead, 0, 2);
			multiply_pair(sums, a, pair, b, rows);
			multiply_pair(sums, a, pair + 1, b + 2, rows);
		}
		if (pair < pairs)
			multiply_pair(sums, a, pair, b, rows);
		EACH_SUM(r, v, rows, 2)
			kept[2 * r + v] = sums[r][v];
	}
	*state = tile;
}

#define DEFINE_INTEGER_TILES(rows)                                                             \
	static void integer_tiles_##rows(const struct integer_strip *strip, struct tile *tile, \
					 size_t count)                                         \
	{                                                                                      \
		integer_tiles(strip, tile, count, rows);                                       \
	}

DEFINE_INTEGER_TILES(1)
DEFINE_INTEGER_TILES(2)
DEFINE_INTEGER_TILES(3)
DEFINE_INTEGER_TILES(4)
DEFINE_INTEGER_TILES(5)
DEFINE_INTEGER_TILES(6)

#define INTEGER_TILE_ROWS 6

static void finish_integers(const struct integer_strip *strip)
{
	const struct strip *rest = &strip->rest;
	vec *sums = (vec *)rest->sums, scale[2] = { 0 };

	if (!strip->scale) {
		for (size_t row = 0; row < rest->rows; row++)
			memcpy(rest->out[row] + rest->col, sums + 2 * row,
			       rest->cols * sizeof(int32_t));
		return;
	}
	EACH_VEC(i, n, rest->cols, scale[i / LANES] = vec_load(strip->scale + i, n));
	for (size_t row = rest->rows; row; row--, sums += 2) {
		EACH_OF(v, 2)
			sums[v] = __builtin_convertvector((ivec)sums[v], vec) * scale[v];
	}
	finish_strip(rest);
}

static void multiply_integers(const struct integer_strip *strip)
{
	static void (*const sized[])(const struct integer_strip *, struct tile *, size_t) = {
		integer_tiles_1, integer_tiles_2, integer_tiles_3,
		integer_tiles_4, integer_tiles_5, integer_tiles_6,
	};
	uint32_t count = div_up(strip->rest.rows, INTEGER_TILE_ROWS);
	uint32_t rows = strip->rest.rows / count, taller = strip->rest.rows % count;
	struct tile tile = { .ahead = strip->rest.next_b, .ahead_step = div_up(4 * PANEL, count) };

	if (taller)
		sized[rows](strip, &tile, taller);
	sized[rows - 1](strip, &tile, count - taller);
	if (strip->rest.out)
		finish_integers(strip);
}

#endif
