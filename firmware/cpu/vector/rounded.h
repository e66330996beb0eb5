/* SPDX-License-Identifier: MIT */
/* Products of codes and rows that are rounded to bytes, for stream.c. */
#ifndef WEFT_CPU_ROUNDED_H
#define WEFT_CPU_ROUNDED_H

#include "cpu/vector/weights.h"

/* Below this, 127 over a magnitude would overflow, and a group counts as zeros. */
#define LEAST_MAGNITUDE 0x1p-120f

/* Puts the even bytes of each eight before the odd ones, as the halves of a word's bytes come. */
static void deal_bytes(int8_t *bytes, size_t count)
{
	typedef uint64_t eights __attribute__((vector_size(LANES * 4)));

	for (eights *at = (eights *)bytes; (int8_t *)at < bytes + count; at++) {
		eights x = *at, swap = (x ^ x >> 8) & 0x0000ff000000ff00;

		x ^= swap ^ swap << 8;
		swap = (x ^ x >> 16) & 0x00000000ffff0000;
		*at = x ^ swap ^ swap << 16;
	}
}

/* What is not finite makes its chunk's sum NaN, and so every result. */
static ALWAYS_INLINE void round_group(struct ready_row *row, const float *a, size_t start,
				      size_t length, size_t chunk, size_t depth, bool whole)
{
	vec most = vec_splat(0);
	float magnitude, factor;

	for (size_t k = start; k < start + length; k += LANES)
		most = vec_max(vec_abs(whole ? vec_load(a + k, LANES) : load_padded(a, k, depth)),
			       most);
	magnitude = vec_max_lanes(most);
	factor = magnitude < LEAST_MAGNITUDE ? 0 : 127 / magnitude;

	for (size_t k = start; k < start + length && k < depth; k += chunk) {
		vec sum = vec_splat(0);
		float total;

		for (size_t i = k; i < k + chunk; i += LANES) {
			vec x = whole ? vec_load(a + i, LANES) : load_padded(a, i, depth);
			bvec bytes;

			x = x * factor + ROUNDER;
			bytes = low_bytes((ivec)x);
			memcpy(row->bytes + i, &bytes, LANES);
			sum += x - ROUNDER;
		}
		total = vec_sum_lanes(sum);
		row->chunks[k / chunk].scale = magnitude / 127;
		row->chunks[k / chunk].sum = total * (magnitude / 127);
		row->chunks[k / chunk].offset =
			__builtin_fabsf(total) <= 127 * STREAM_CHUNK ? 128 * (int32_t)total : 0;
	}
}

static void round_row(struct ready_row *row, const float *a, const struct piece *piece)
{
	size_t group = min_u64(1u << piece->block_log2, WEFT_MIXED_MAX_GROUP);
	size_t depth = piece->depth, k = 0;

	for (; group == STREAM_CHUNK && k + group <= depth; k += group)
		round_group(row, a, k, STREAM_CHUNK, STREAM_CHUNK, depth, true);
	for (; k < depth; k += group) {
		if (group < STREAM_CHUNK)
			round_group(row, a, k, group, WEFT_MIXED_MIN_BLOCK, depth, false);
		else
			round_group(row, a, k, group, STREAM_CHUNK, depth, false);
	}
	if (piece->format == WEIGHTS_4_BITS)
		deal_bytes(row->bytes, depth);
}

/* Codes of 8 bits are taken less 128, and lend their signs to the row, so nothing saturates. */
static ALWAYS_INLINE void add_words(uvec dots[][2 * VECS], const struct ready_row *a, size_t k,
				    const struct panel *panels, size_t word, size_t bits, int rows,
				    int vecs)
{
	prefetch_codes(panels, vecs, word);
	EACH_OF(half, 8 / bits) {
		uvec codes[2 * VECS];

		EACH_OF(v, vecs)
			codes[v] = bits == 4 ?
					   load_codes(panels, word, v) >> (4 * half) & 0x0f0f0f0f :
					   load_codes(panels, word, v) ^ 0x80808080;
		EACH_CELL(r, v, rows, vecs) {
			uvec x = splat_quad(a[r].bytes + k + 4 * half), dot = dots[r][v];

			if (bits == 4)
				dot = add_nibble_dot(dot, codes[v], x);
			else
				dot += quad_dot(with_sign_of(codes[v], codes[v]),
						with_sign_of(x, codes[v]));
			PIN(dot);
			dots[r][v] = dot;
		}
	}
}

static ALWAYS_INLINE void rounded_tile(struct sums sums, const struct ready_row *a,
				       struct piece piece, const struct panel *panels, size_t bits,
				       int rows, int vecs)
{
	size_t per_word = 32 / bits, chunk = chunk_length(&piece);

	for (size_t k = 0, c = 0; k < piece.depth; k += chunk, c++) {
		size_t length = min_u64(chunk, piece.depth - k),
		       word = (piece.first + k) / per_word;
		size_t block = (piece.first + k) >> piece.block_log2;
		uvec dots[STREAM_ROWS][2 * VECS];
		vec zeros[2 * VECS];

		EACH_CELL(r, v, rows, vecs)
			dots[r][v] =
				(uvec){ 0 } + (uint32_t)(bits == 4 ? 0 : a[r].chunks[c].offset);
		if (length == STREAM_CHUNK) {
			EACH_OF(i, STREAM_CHUNK / per_word)
				add_words(dots, a, k + i * per_word, panels, word + i, bits, rows,
					  vecs);
		} else {
			for (size_t i = 0; i < length; i += per_word)
				add_words(dots, a, k + i, panels, word++, bits, rows, vecs);
		}
		prefetch_scales(panels, vecs, block);
		load_zeros(zeros, panels, block, bits, vecs);
		EACH_CELL(v, r, vecs, rows) {
			vec dot = to_floats(bits == 4 ? nibble_total(dots[r][v]) : dots[r][v]);
			float *sum = piece_sum(sums, &piece, r, v);

			dot = vec_fma(-zeros[v], vec_splat(a[r].chunks[c].sum),
				      dot * a[r].chunks[c].scale);
			vec_store(sum,
				  vec_fma(dot, load_scales(panels, block, v), vec_load(sum, LANES)),
				  LANES);
		}
	}
}

static void multiply_rounded(const struct sums *all, const struct ready_row *a,
			     const struct piece *piece)
{
	for (size_t row = 0; row < all->rows; row += STREAM_ROWS) {
		const struct sums sums = rows_from(*all, row);

		if (piece->format == WEIGHTS_4_BITS)
			FOR_ROWS(all->rows - row, FOR_PANELS, rounded_tile, sums, a + row, piece,
				 4);
		else
			FOR_ROWS(all->rows - row, FOR_PANELS, rounded_tile, sums, a + row, piece,
				 8);
	}
}

#endif
