/* SPDX-License-Identifier: MIT */
/*
 * The inner loops that stream weights, keys and values past a few rows, and widen narrow weights.
 * They are compiled once per instruction set, and are otherwise as variant.h describes.
 */
#ifndef WEFT_CPU_STREAM_H
#define WEFT_CPU_STREAM_H

#include "cpu/util.h"
#include "weft_cmd.h"

#define STREAM_ROWS 4 /* that share one pass, in registers */
#define STREAM_DEPTH 4096 /* of one piece of a panel */
/* Codes are summed a chunk at a time, and then scaled. It is this long, or a block if shorter. */
#define STREAM_CHUNK 32
#define STREAM_MAX_CHUNKS (STREAM_DEPTH / WEFT_MIXED_MIN_BLOCK)

enum weights_format {
	WEIGHTS_F32,
	WEIGHTS_F16,
	WEIGHTS_BF16,
	WEIGHTS_4_BITS,
	WEIGHTS_8_BITS,
};

/* The start of one packed panel. For codes it has scales, and at most one kind of zero point. */
struct panel {
	const void *weights;
	const float *scales;
	const float *zeros;
	const uint32_t *zero_codes;
};

/* The same rows of two panels. One core reads two streams from memory faster than one. */
struct piece {
	enum weights_format format;
	uint32_t block_log2;
	uint32_t first; /* a multiple of WEFT_MIXED_MAX_GROUP */
	uint32_t depth;
	struct panel panels[2];
	size_t apart; /* floats from the sums of one to those of the other */
};

/* A piece of a row of A, made ready for a piece of codes. Past its depth are zeros. */
struct ready_row {
	struct {
		float sum;
		float scale; /* of the bytes */
		int32_t offset; /* 128 times the sum of the bytes */
	} chunks[STREAM_MAX_CHUNKS];
	union {
		float floats[STREAM_DEPTH + STREAM_CHUNK] LINE_ALIGNED;
		int8_t bytes[STREAM_DEPTH + 2 * STREAM_CHUNK];
	};
};

/* Rows of sums, each with room for whole pieces. */
struct sums {
	float *data;
	size_t stride;
	uint32_t rows;
};

/* A matrix that is left where it lies. */
struct in_place {
	const float *data;
	int64_t stride;
	size_t rows, cols;
};

struct cpu_streams {
	/* Writes one panel's part of the piece as floats, and may go on to the end of a chunk. */
	void (*widen)(float *out, const struct piece *piece, size_t panel);

	/* These add to the sums of up to STREAM_ROWS rows. The first takes all but codes. */
	void (*multiply_floats)(const struct sums *sums, const float *const *a,
				const struct piece *piece);
	void (*multiply_codes)(const struct sums *sums, const struct ready_row *a,
			       const struct piece *piece);
	void (*ready_row)(struct ready_row *row, const float *a, const struct piece *piece);

	/* The same with WEFT_MIXED_ROUND_INPUT, and for any number of rows. */
	void (*multiply_rounded)(const struct sums *sums, const struct ready_row *a,
				 const struct piece *piece);
	void (*round_row)(struct ready_row *row, const float *a, const struct piece *piece);

	/* out = activation(sums + bias + addend), with those two optional. */
	void (*finish)(float *out, const float *sums, size_t count, const float *bias,
		       const float *addend, const struct weft_cmd_epilogue *epilogue);

	/*
	 * For any number of rows of @out and @x: out[r][j] = x[r] . row j of the matrix, and
	 * out[r] += the sum of x[r][j] * row j.
	 */
	void (*dot_rows)(const struct sums *out, const float *const *x, struct in_place matrix);
	void (*add_rows)(const struct sums *out, const float *const *x, struct in_place matrix);
};

#endif
