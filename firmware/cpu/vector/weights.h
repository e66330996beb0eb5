/* SPDX-License-Identifier: MIT */
/*
 * Products with weights that are read as they are stored, for stream.c.
 *
 * A lane is a column, so nothing is ever summed across lanes. A lane of packed codes is one word: 8
 * codes of 4 bits or 4 of 8, down that column.
 */
#ifndef WEFT_CPU_WEIGHTS_H
#define WEFT_CPU_WEIGHTS_H

#include "cpu/stream.h"
#include "cpu/vector/activate.h"
#include "cpu/vector/narrow.h"

#define VECS (PANEL / LANES)
/* Bytes. Far enough to cover memory's latency, and near enough to stay in L1. */
#define AHEAD 2048

#define EACH_CELL(r, v, rows) \
	EACH_OF(r, rows)      \
		EACH_OF(v, VECS)

/* Calls a body that is inlined once for each number of rows, which is its last argument. */
#define FOR_ROWS(rows, body, ...)             \
	do {                                  \
		if ((rows) == 1)              \
			body(__VA_ARGS__, 1); \
		else if ((rows) == 2)         \
			body(__VA_ARGS__, 2); \
		else if ((rows) == 3)         \
			body(__VA_ARGS__, 3); \
		else                          \
			body(__VA_ARGS__, 4); \
	} while (0)

_Static_assert(STREAM_ROWS == 4, "FOR_ROWS() has a case for each");

/* The address may be past the end of anything. */
static ALWAYS_INLINE void prefetch(const void *at, uintptr_t ahead, size_t bytes)
{
	EACH_OF(line, (bytes + CACHE_LINE - 1) / CACHE_LINE)
		__builtin_prefetch((const void *)((uintptr_t)at + ahead + line * CACHE_LINE));
}

static ALWAYS_INLINE float *sum_at(struct sums sums, size_t row, size_t v)
{
	return sums.data + row * sums.stride + v * LANES;
}

static ALWAYS_INLINE size_t float_size(enum weights_format format)
{
	return format == WEIGHTS_F32 ? sizeof(float) : sizeof(uint16_t);
}

static ALWAYS_INLINE vec load_floats(const char *row, size_t v, enum weights_format format)
{
	const void *at = row + v * LANES * float_size(format);

	if (format == WEIGHTS_F32)
		return vec_load(at, LANES);
	return format == WEIGHTS_F16 ? (vec)load_f16(at) : load_bf16(at);
}

/* One row has too few sums to hide their latency, so it takes turns between two sets. */
static ALWAYS_INLINE void floats_tile(struct sums sums, const float *const *a,
				      const struct piece *piece, enum weights_format format,
				      int rows)
{
	size_t size = PANEL * float_size(format), depth = piece->depth, k = 0;
	const char *b = (const char *)piece->weights + piece->first * size;
	vec dots[2][STREAM_ROWS][VECS] = { 0 };

	for (; k + 2 <= depth; k += 2, b += 2 * size) {
		prefetch(b, AHEAD, 2 * size);
		EACH_OF(i, 2) {
			EACH_CELL(r, v, rows) {
				vec *dot = &dots[rows <= 2 ? i : 0][r][v];

				*dot = vec_fma(vec_splat(a[r][k + i]),
					       load_floats(b + i * size, v, format), *dot);
			}
		}
	}
	EACH_CELL(r, v, rows) {
		vec dot = dots[0][r][v] + dots[1][r][v];

		if (k < depth)
			dot = vec_fma(vec_splat(a[r][k]), load_floats(b, v, format), dot);
		vec_store(sum_at(sums, r, v), vec_load(sum_at(sums, r, v), LANES) + dot, LANES);
	}
}

static void multiply_floats(const struct sums *sums, const float *const *a,
			    const struct piece *piece)
{
	if (piece->format == WEIGHTS_F32)
		FOR_ROWS(sums->rows, floats_tile, *sums, a, piece, WEIGHTS_F32);
	else if (piece->format == WEIGHTS_F16)
		FOR_ROWS(sums->rows, floats_tile, *sums, a, piece, WEIGHTS_F16);
	else
		FOR_ROWS(sums->rows, floats_tile, *sums, a, piece, WEIGHTS_BF16);
}

static ALWAYS_INLINE size_t chunk_length(const struct piece *piece)
{
	return min_u64(1u << piece->block_log2, STREAM_CHUNK);
}

static ALWAYS_INLINE const uint32_t *first_words(const struct piece *piece, size_t bits)
{
	return (const uint32_t *)piece->weights + piece->first / (32 / bits) * PANEL;
}

static ALWAYS_INLINE uvec load_words(const uint32_t *words, size_t v)
{
	return *(const loose_uvec *)(words + v * LANES);
}

/* The scales and zero points of the block that holds row @k of the piece. */
static ALWAYS_INLINE void load_block(vec *scales, vec *zeros, const struct piece *piece, size_t k,
				     size_t bits)
{
	size_t block = (piece->first + k) >> piece->block_log2, per_word = 32 / bits;

	prefetch(piece->scales + block * PANEL, AHEAD / 4, PANEL * sizeof(float));
	EACH_OF(v, VECS) {
		scales[v] = vec_load(piece->scales + block * PANEL + v * LANES, LANES);
		if (piece->zero_codes)
			zeros[v] = to_floats(
				load_words(piece->zero_codes + block / per_word * PANEL, v) >>
					(block % per_word * bits) &
				((1u << bits) - 1));
		else if (piece->zeros)
			zeros[v] = vec_load(piece->zeros + block * PANEL + v * LANES, LANES);
		else
			zeros[v] = vec_splat((float)(1u << (bits - 1)));
	}
}

static ALWAYS_INLINE void widen_floats(float *out, struct piece piece, enum weights_format format)
{
	size_t size = PANEL * float_size(format);
	const char *b = (const char *)piece.weights + piece.first * size;

	for (size_t k = 0; k < piece.depth; k++, b += size, out += PANEL) {
		prefetch(b, AHEAD, size);
		EACH_OF(v, VECS)
			vec_store(out + v * LANES, load_floats(b, v, format), LANES);
	}
}

static ALWAYS_INLINE void widen_codes(float *out, struct piece piece, size_t bits)
{
	const uint32_t *words = first_words(&piece, bits);
	vec scales[VECS] = { 0 }, zeros[VECS] = { 0 };

	for (size_t k = 0; k < piece.depth; k += 32 / bits, words += PANEL) {
		if (!(k % WEFT_MIXED_MIN_BLOCK))
			load_block(scales, zeros, &piece, k, bits);
		prefetch(words, AHEAD, PANEL * sizeof(*words));
		EACH_CELL(i, v, 32 / bits) {
			uvec code = load_words(words, v) >> (i * bits) & ((1u << bits) - 1);

			vec_store(out + (k + i) * PANEL + v * LANES,
				  (to_floats(code) - zeros[v]) * scales[v], LANES);
		}
	}
}

static void widen(float *out, const struct piece *piece)
{
	if (piece->format == WEIGHTS_4_BITS)
		widen_codes(out, *piece, 4);
	else if (piece->format == WEIGHTS_8_BITS)
		widen_codes(out, *piece, 8);
	else if (piece->format == WEIGHTS_F16)
		widen_floats(out, *piece, WEIGHTS_F16);
	else
		widen_floats(out, *piece, WEIGHTS_BF16);
}

/* The vector at @k of a row of @depth, with zeros past its end. */
static ALWAYS_INLINE vec load_padded(const float *a, size_t k, size_t depth)
{
	return k < depth ? vec_load(a + k, depth - k) : vec_splat(0);
}

/*
 * Codes are only masked out of their half of a word, and not shifted down. The row makes up for
 * that, by powers of two.
 */
static void ready_row(struct ready_row *row, const float *a, const struct piece *piece)
{
	uint32_t bits = piece->format == WEIGHTS_4_BITS ? 4 : 8;
	vec factors = (vec)((127 - (*(const uvec *)lane_numbers * bits & 15)) << 23);
	size_t chunk = chunk_length(piece), depth = piece->depth;

	for (size_t k = 0, c = 0; k < depth; c++) {
		vec sum = vec_splat(0);

		for (size_t end = k + chunk; k < end; k += LANES) {
			vec x = load_padded(a, k, depth);

			sum += x;
			vec_store(row->floats + k, x * factors, LANES);
		}
		row->chunks[c].sum = vec_sum_lanes(sum);
	}
}

static ALWAYS_INLINE void codes_tile(struct sums sums, const struct ready_row *a,
				     struct piece piece, size_t bits, int rows)
{
	size_t per_word = 32 / bits, sets = rows == 1 ? 4 : rows == 2 ? 2 : 1;
	const uint32_t *words = first_words(&piece, bits);

	for (size_t k = 0, c = 0; k < piece.depth; c++) {
		size_t start = k, end = min_u64(k + chunk_length(&piece), piece.depth);
		vec dots[4][STREAM_ROWS][VECS], scales[VECS], zeros[VECS];

		EACH_OF(set, sets)
			EACH_CELL(r, v, rows)
				dots[set][r][v] = vec_splat(0);
		for (; k < end; k += per_word, words += PANEL) {
			prefetch(words, AHEAD, PANEL * sizeof(*words));
			EACH_CELL(i, v, per_word) {
				vec code = to_floats(load_words(words, v) >> (i * bits & 16) &
						     ((1u << bits) - 1) << (i * bits & 15));

				EACH_OF(r, rows)
					dots[i % sets][r][v] =
						vec_fma(vec_splat(a[r].floats[k + i]), code,
							dots[i % sets][r][v]);
			}
		}
		load_block(scales, zeros, &piece, start, bits);
		EACH_CELL(r, v, rows) {
			vec dot = vec_fma(zeros[v], vec_splat(-a[r].chunks[c].sum), dots[0][r][v]);
			float *sum = sum_at(sums, r, v);

			EACH_OF(set, sets - 1)
				dot += dots[set + 1][r][v];
			vec_store(sum, vec_fma(dot, scales[v], vec_load(sum, LANES)), LANES);
		}
	}
}

static void multiply_codes(const struct sums *sums, const struct ready_row *a,
			   const struct piece *piece)
{
	if (piece->format == WEIGHTS_4_BITS)
		FOR_ROWS(sums->rows, codes_tile, *sums, a, *piece, 4);
	else
		FOR_ROWS(sums->rows, codes_tile, *sums, a, *piece, 8);
}

static void finish(float *out, const float *sums, size_t count, const float *bias,
		   const float *addend, const struct weft_cmd_epilogue *given)
{
	const struct weft_cmd_epilogue epilogue = *given;

	EACH_VEC(i, n, count, {
		vec x = vec_load(sums + i, LANES);

		if (bias)
			x += vec_load(bias + i, n);
		if (addend)
			x += vec_load(addend + i, n);
		if (epilogue.activation == WEFT_ACTIVATION_CLAMP)
			x = vec_clamp(x, &epilogue);
		vec_store(out + i, x, n);
	});
	if (activates_late(&epilogue))
		activate(out, count, &epilogue);
}

#endif
