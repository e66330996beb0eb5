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
#define WORDS_SIZE (PANEL * sizeof(uint32_t)) /* of a row of a panel */
/* Codes are prefetched this many bytes ahead. Floats stream faster with no help at all. */
#define AHEAD 1024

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

/* Calls a tile on both panels at once, or on each in turn if the sums of both would not fit. */
#define FOR_PANELS(tile, sums, a, piece, form, rows)                                              \
	do {                                                                                      \
		for (size_t p = 0; p < ((rows) <= 2 ? 1 : 2); p++) {                              \
			const struct panel panels[] = { (piece)->panels[p], (piece)->panels[1] }; \
                                                                                                  \
			tile(columns_from(sums, p ? (piece)->apart : 0), a, *(piece), panels,     \
			     form, rows, (rows) <= 2 ? 2 * VECS : VECS);                          \
		}                                                                                 \
	} while (0)

static ALWAYS_INLINE float *sum_at(struct sums sums, size_t row, size_t v)
{
	return sums.data + row * sums.stride + v * LANES;
}

static ALWAYS_INLINE struct sums rows_from(struct sums sums, size_t row)
{
	sums.data += row * sums.stride;
	return sums;
}

static ALWAYS_INLINE struct sums columns_from(struct sums sums, size_t col)
{
	sums.data += col;
	return sums;
}

/* For vector @v of the panels of @piece. */
static ALWAYS_INLINE float *piece_sum(struct sums sums, const struct piece *piece, size_t row,
				      size_t v)
{
	return sum_at(sums, row, v % VECS) + v / VECS * piece->apart;
}

/* The address may be past the end of anything. */
static ALWAYS_INLINE void prefetch(const void *at, uintptr_t ahead, size_t bytes)
{
	EACH_OF(line, (bytes + CACHE_LINE - 1) / CACHE_LINE)
		__builtin_prefetch((const void *)((uintptr_t)at + ahead + line * CACHE_LINE));
}

static ALWAYS_INLINE void prefetch_codes(const struct panel *panels, int vecs, size_t word)
{
	EACH_OF(p, vecs / VECS)
		prefetch(panels[p].weights, word * WORDS_SIZE + AHEAD, WORDS_SIZE);
}

static ALWAYS_INLINE void prefetch_scales(const struct panel *panels, int vecs, size_t block)
{
	EACH_OF(p, vecs / VECS)
		prefetch(panels[p].scales, block * WORDS_SIZE + AHEAD / 4, WORDS_SIZE);
}

static ALWAYS_INLINE size_t float_size(enum weights_format format)
{
	return format == WEIGHTS_F32 ? sizeof(float) : sizeof(uint16_t);
}

/* Vector @v of row @k of some panels that are side by side. */
static ALWAYS_INLINE vec load_floats(const struct panel *panels, size_t k, size_t v,
				     enum weights_format format)
{
	const void *at = (const char *)panels[v / VECS].weights +
			 (k * PANEL + v % VECS * LANES) * float_size(format);

	if (format == WEIGHTS_F32)
		return vec_load(at, LANES);
	return format == WEIGHTS_F16 ? (vec)load_f16(at) : load_bf16(at);
}

static ALWAYS_INLINE uvec load_words(const uint32_t *words, size_t row, size_t v)
{
	return *(const loose_uvec *)(words + row * PANEL + v % VECS * LANES);
}

static ALWAYS_INLINE uvec load_codes(const struct panel *panels, size_t row, size_t v)
{
	return load_words(panels[v / VECS].weights, row, v);
}

static ALWAYS_INLINE void floats_tile(struct sums sums, const float *const *a, struct piece piece,
				      const struct panel *panels, enum weights_format format,
				      int rows, int vecs)
{
	vec dots[STREAM_ROWS][2 * VECS];

	EACH_CELL(r, v, rows, vecs)
		dots[r][v] = vec_splat(0);
	for (size_t k = 0; k < piece.depth; k++) {
		EACH_CELL(r, v, rows, vecs)
			dots[r][v] = vec_fma(vec_splat(a[r][k]),
					     load_floats(panels, piece.first + k, v, format),
					     dots[r][v]);
	}
	EACH_CELL(r, v, rows, vecs)
		vec_store(piece_sum(sums, &piece, r, v),
			  vec_load(piece_sum(sums, &piece, r, v), LANES) + dots[r][v], LANES);
}

static void multiply_floats(const struct sums *sums, const float *const *a,
			    const struct piece *piece)
{
	if (piece->format == WEIGHTS_F32)
		FOR_ROWS(sums->rows, FOR_PANELS, floats_tile, *sums, a, piece, WEIGHTS_F32);
	else if (piece->format == WEIGHTS_F16)
		FOR_ROWS(sums->rows, FOR_PANELS, floats_tile, *sums, a, piece, WEIGHTS_F16);
	else
		FOR_ROWS(sums->rows, FOR_PANELS, floats_tile, *sums, a, piece, WEIGHTS_BF16);
}

static ALWAYS_INLINE size_t chunk_length(const struct piece *piece)
{
	return min_u64(1u << piece->block_log2, STREAM_CHUNK);
}

static ALWAYS_INLINE vec load_scales(const struct panel *panels, size_t block, size_t v)
{
	return vec_load(panels[v / VECS].scales + block * PANEL + v % VECS * LANES, LANES);
}

static ALWAYS_INLINE void load_zeros(vec *zeros, const struct panel *panels, size_t block,
				     size_t bits, int vecs)
{
	size_t per_word = 32 / bits;

	if (panels->zero_codes) {
		EACH_OF(v, vecs)
			zeros[v] = to_floats(
				load_words(panels[v / VECS].zero_codes, block / per_word, v) >>
					(block % per_word * bits) &
				((1u << bits) - 1));
	} else if (panels->zeros) {
		EACH_OF(v, vecs)
			zeros[v] = vec_load(
				panels[v / VECS].zeros + block * PANEL + v % VECS * LANES, LANES);
	} else {
		EACH_OF(v, vecs)
			zeros[v] = vec_splat((float)(1u << (bits - 1)));
	}
}

static ALWAYS_INLINE void widen_floats(float *out, struct piece piece, struct panel panel,
				       enum weights_format format)
{
	for (size_t k = 0; k < piece.depth; k++, out += PANEL) {
		EACH_OF(v, VECS)
			vec_store(out + v * LANES, load_floats(&panel, piece.first + k, v, format),
				  LANES);
	}
}

static ALWAYS_INLINE void widen_codes(float *out, struct piece piece, struct panel panel,
				      size_t bits)
{
	size_t per_word = 32 / bits;

	for (size_t k = piece.first; k < piece.first + piece.depth; k += per_word) {
		size_t block = k >> piece.block_log2;
		vec zeros[VECS];

		load_zeros(zeros, &panel, block, bits, VECS);
		EACH_OF(v, VECS) {
			uvec words = load_codes(&panel, k / per_word, v);
			vec scales = load_scales(&panel, block, v);

			EACH_OF(i, per_word)
				vec_store(out + i * PANEL + v * LANES,
					  (to_floats(words >> (i * bits) & ((1u << bits) - 1)) -
					   zeros[v]) *
						  scales,
					  LANES);
		}
		out += per_word * PANEL;
	}
}

static void widen(float *out, const struct piece *piece, size_t panel)
{
	if (piece->format == WEIGHTS_4_BITS)
		widen_codes(out, *piece, piece->panels[panel], 4);
	else if (piece->format == WEIGHTS_8_BITS)
		widen_codes(out, *piece, piece->panels[panel], 8);
	else if (piece->format == WEIGHTS_F16)
		widen_floats(out, *piece, piece->panels[panel], WEIGHTS_F16);
	else
		widen_floats(out, *piece, piece->panels[panel], WEIGHTS_BF16);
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

/* One row has too few sums to hide their latency, so it takes turns between two sets. */
static ALWAYS_INLINE void codes_tile(struct sums sums, const struct ready_row *a,
				     struct piece piece, const struct panel *panels, size_t bits,
				     int rows, int vecs)
{
	size_t per_word = 32 / bits, sets = rows == 1 ? 2 : 1;

	for (size_t k = 0, c = 0; k < piece.depth; c++) {
		size_t end = min_u64(k + chunk_length(&piece), piece.depth);
		size_t block = (piece.first + k) >> piece.block_log2;
		vec dots[2][STREAM_ROWS][2 * VECS], zeros[2 * VECS];

		EACH_CELL(r, v, rows, vecs)
			dots[0][r][v] = dots[1][r][v] = vec_splat(0);
		for (; k < end; k += per_word) {
			prefetch_codes(panels, vecs, (piece.first + k) / per_word);
			EACH_CELL(v, i, vecs, per_word) {
				uvec words = load_codes(panels, (piece.first + k) / per_word, v);
				vec code = to_floats(words >> (i * bits & 16) &
						     ((1u << bits) - 1) << (i * bits & 15));

				EACH_OF(r, rows)
					dots[i % sets][r][v] =
						vec_fma(vec_splat(a[r].floats[k + i]), code,
							dots[i % sets][r][v]);
			}
		}
		prefetch_scales(panels, vecs, block);
		load_zeros(zeros, panels, block, bits, vecs);
		EACH_CELL(r, v, rows, vecs) {
			vec dot = vec_fma(zeros[v], vec_splat(-a[r].chunks[c].sum), dots[0][r][v]);
			float *sum = piece_sum(sums, &piece, r, v);

			if (sets == 2)
				dot += dots[1][r][v];
			vec_store(sum,
				  vec_fma(dot, load_scales(panels, block, v), vec_load(sum, LANES)),
				  LANES);
		}
	}
}

static void multiply_codes(const struct sums *sums, const struct ready_row *a,
			   const struct piece *piece)
{
	if (piece->format == WEIGHTS_4_BITS)
		FOR_ROWS(sums->rows, FOR_PANELS, codes_tile, *sums, a, piece, 4);
	else
		FOR_ROWS(sums->rows, FOR_PANELS, codes_tile, *sums, a, piece, 8);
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
	if (!activates_late(&epilogue))
		return;
	activate(out, count, &epilogue);
	/* Which NaN comes out of that depends on where the run ends, and so on the threads. */
	EACH_VEC(i, n, count, {
		vec x = vec_load(out + i, n);

		vec_store(out + i, vec_select(x != x, vec_splat(__builtin_nanf("")), x), n);
	});
}

#endif
