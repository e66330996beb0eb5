/* SPDX-License-Identifier: MIT */
/*
 * The register-tiled product of bytes, for variant.c.
 *
 * A is made unsigned and B signed, and the zero points come off the sums afterwards. Where the
 * processor adds pairs of products in 16 bits, a row of B that could saturate is taken in two
 * parts.
 */
#ifndef WEFT_CPU_INTEGERS_H
#define WEFT_CPU_INTEGERS_H

#include "cpu/vector/multiply.h"

#define EACH_BYTE 0x01010101u
#define EVEN_BYTES 0x00ff00ffu
#define BYTE_TILE_ROWS 5

typedef uint8_t loose_bytes __attribute__((vector_size(LANES * 4), aligned(1)));

static ALWAYS_INLINE uvec splat_bits(uint32_t bits)
{
	return (uvec){ 0 } + bits;
}

static uint32_t ready_row(uint8_t *row, size_t quads, bool is_signed)
{
	uint32_t flip = is_signed ? 0x80 * EACH_BYTE : 0, total = 0;
	uvec *at = (uvec *)row, sums = { 0 };

	EACH_VEC(i, n, quads, {
		uvec bytes = (*at ^ flip) & (uvec)first_lanes(n);

		*at++ = bytes;
		sums += quad_dot(bytes, splat_bits(EACH_BYTE));
	});
	EACH_OF(lane, LANES)
		total += sums[lane];
	return total;
}

static void ready_panel(struct byte_panel *panel, const void *in, size_t quads, bool is_signed)
{
	uvec *out = (uvec *)panel->rows, sums[2] = { 0 };
	uint32_t flip = is_signed ? 0 : 0x80 * EACH_BYTE, nr_extras = 0;
	const loose_bytes *from = in;

	for (size_t k = 0; k < quads; k++, from += 2, out += 2) {
		uvec row[2];

		EACH_OF(v, 2) {
			row[v] = (uvec)from[v] ^ flip;
			sums[v] += quad_dot(splat_bits(EACH_BYTE), row[v]);
		}
		if (could_saturate(row[0], row[1])) {
			uvec *extra = (uvec *)panel->rows + 2 * (quads + nr_extras);

			panel->extras[nr_extras++] = k;
			EACH_OF(v, 2) {
				extra[v] = row[v] & ~EVEN_BYTES;
				row[v] &= EVEN_BYTES;
			}
		}
		EACH_OF(v, 2)
			out[v] = row[v];
	}
	EACH_OF(v, 2)
		((uvec *)panel->sums)[v] = sums[v];
	panel->nr_quads = quads;
	panel->nr_extras = nr_extras;
}

static ALWAYS_INLINE void multiply_quad(uvec sums[][2], const struct byte_row *a, size_t k,
					const uvec *b, int rows)
{
	uvec row[] = { b[0], b[1] };

	PIN(row[0]);
	PIN(row[1]);
	EACH_OF(r, rows) {
		uvec four = splat_bits(((const uint32_t *)a[r].bytes)[k]);

		EACH_OF(v, 2) {
			sums[r][v] += quad_dot(four, row[v]);
			PIN(sums[r][v]);
		}
	}
}

static ALWAYS_INLINE void multiply_quads(uvec sums[][2], const struct byte_strip *strip,
					 struct tile *tile, int rows)
{
	const struct byte_row *a = strip->a + tile->row;
	const struct byte_panel *panel = strip->b;
	const uvec *b = (const uvec *)panel->rows;

	for (size_t k = 0; k < panel->nr_quads; k++, b += 2, tile->ahead += tile->ahead_step) {
		__builtin_prefetch((const void *)tile->ahead, 0, 2);
		multiply_quad(sums, a, k, b, rows);
	}
	for (size_t i = 0; i < panel->nr_extras; i++, b += 2)
		multiply_quad(sums, a, panel->extras[i], b, rows);
}

/* The sum of (a - p) * (b - q) is that of a * b, less p * that of b, less q * that of (a - p). */
static ALWAYS_INLINE void take_off_zeros(uvec sums[][2], const struct byte_strip *strip, size_t row,
					 int rows)
{
	const uvec *totals = (const uvec *)strip->b->sums, *zeros = (const uvec *)strip->b->zeros;

	EACH_CELL(r, v, rows, 2)
		sums[r][v] -= totals[v] * strip->a[row + r].zero;
	if (strip->b->has_zeros) {
		EACH_CELL(r, v, rows, 2)
			sums[r][v] -= zeros[v] * strip->a[row + r].centred_sum;
	}
}

static ALWAYS_INLINE void byte_tiles(const struct byte_strip *strip, struct tile *state,
				     size_t count, int rows)
{
	const struct strip *rest = &strip->rest;
	bool scales = rest->out && strip->scale, adds = rest->out && rest->cols == PANEL;
	struct tile tile = *state;
	vec scale[2] = { 0 };

	if (scales)
		EACH_VEC(i, n, rest->cols, scale[i / LANES] = vec_load(strip->scale + i, n));
	for (; count; count--, tile.row += rows) {
		vec *kept = (vec *)rest->sums + 2 * tile.row, results[TILE_ROWS][MAX_VECS];
		uvec sums[TILE_ROWS][2];

		if (rest->out && rest->addend)
			prefetch_rows(rest->addend + tile.row, rest->col, rows, 2);
		EACH_CELL(r, v, rows, 2)
			sums[r][v] = rest->accumulate ? (uvec)kept[2 * r + v] : splat_bits(0);
		multiply_quads(sums, strip, &tile, rows);
		take_off_zeros(sums, strip, tile.row, rows);

		/* With no scale there is no epilogue, so integers pass as the bits of floats. */
		EACH_CELL(r, v, rows, 2)
			results[r][v] =
				scales ? __builtin_convertvector((ivec)sums[r][v], vec) * scale[v] :
					 (vec)sums[r][v];
		if (adds && rest->bias) {
			EACH_CELL(r, v, rows, 2)
				results[r][v] += vec_load(rest->bias + v * LANES, LANES);
		}
		if (adds)
			add_addends(results, rest, tile.row, rows, 2);
		if (adds && !activates_late(rest->epilogue)) {
			store_tile(results, rest, tile.row, rows, 2);
			continue;
		}
		EACH_CELL(r, v, rows, 2)
			kept[2 * r + v] = results[r][v];
	}
	*state = tile;
}

#define DEFINE_BYTE_TILES(rows)                                                          \
	static void byte_tiles_##rows(const struct byte_strip *strip, struct tile *tile, \
				      size_t count)                                      \
	{                                                                                \
		byte_tiles(strip, tile, count, rows);                                    \
	}

DEFINE_BYTE_TILES(1)
DEFINE_BYTE_TILES(2)
DEFINE_BYTE_TILES(3)
DEFINE_BYTE_TILES(4)
DEFINE_BYTE_TILES(5)

static void multiply_bytes(const struct byte_strip *strip)
{
	static void (*const sized[BYTE_TILE_ROWS])(const struct byte_strip *, struct tile *,
						   size_t) = {
		byte_tiles_1, byte_tiles_2, byte_tiles_3, byte_tiles_4, byte_tiles_5,
	};
	uint32_t count = div_up(strip->rest.rows, BYTE_TILE_ROWS);
	uint32_t rows = strip->rest.rows / count, taller = strip->rest.rows % count;
	struct tile tile = { .ahead = strip->rest.next_b,
			     .ahead_step = div_up(2 * sizeof(uvec), count) };

	if (taller)
		sized[rows](strip, &tile, taller);
	sized[rows - 1](strip, &tile, count - taller);
	if (strip->rest.out && strip->rest.cols == PANEL)
		finish_strip(&strip->rest);
	else if (strip->rest.out)
		finish_rows(&strip->rest);
}

#endif
