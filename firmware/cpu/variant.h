/* SPDX-License-Identifier: MIT */
/*
 * The inner loops that are compiled once per instruction set.
 *
 * They work on contiguous arrays and know nothing of views or tiles. None reads or writes past the
 * count that it is given, except where a member says so.
 */
#ifndef WEFT_CPU_VARIANT_H
#define WEFT_CPU_VARIANT_H

#include "cpu/util.h"
#include "weft_cmd.h"

#define MAX_PANEL 32
#define STRIP_MAX_ROWS 128
/* With fewer, a pair of panels would have too few tiles to prefetch the next pair. */
#define PAIR_MIN_ROWS 19

/* The product of some rows of A and one packed panel of B, or two if strip_cols() says so. */
struct strip {
	/* A row is @nr_runs runs of @run floats, and run i of row r is at a[i][r] + @a_offset. */
	const float *(*a)[STRIP_MAX_ROWS];
	size_t a_offset;
	uint32_t nr_runs;
	uint32_t run;
	uint32_t rows;
	uint32_t cols; /* of the panel that count; @b and @sums have room for all */
	const float *b;
	uintptr_t next_b; /* as much again from here is prefetched on the way */
	size_t b_apart; /* floats from the first panel to the second, at both of those */

	float *sums;
	size_t sums_stride; /* the panel's width, if there is an @out */
	size_t sums_apart; /* floats from the first panel's sums to the second's */
	bool accumulate; /* add what @sums holds */

	/* Without @out the result stays in @sums. With it, row r goes to out[r] + @col. */
	float *const *out;
	const float *const *addend; /* optional, and addressed as @out is */
	const float *bias; /* optional; at the panel's first column */
	size_t col;
	const struct weft_cmd_epilogue *epilogue;
};

#define SLIDE_MAX_SIDE 7
#define SLIDE_MAX_COLS 32

/* The pixels of a rectangle. Strides are in floats. */
struct image {
	float *data;
	uint64_t down;
	uint64_t across;
};

/* A rectangle of a depthwise product, whose window is 5 or 7 wide and has no dilation. */
struct slide {
	uint32_t rows, cols, channels; /* of the output */
	uint32_t height, width; /* of the window */
	uint32_t stride; /* 1 or 2, both ways */
	struct image in; /* from the first window's first tap */
	uint32_t top, bottom, left, right; /* bounds on the part of that which is not padding */
	struct image out, addend;
	bool has_addend;
	const float *weights;
	size_t weights_stride; /* from tap to tap */
	const float *bias; /* optional */
	const struct weft_cmd_epilogue *epilogue;
	/* A panel for each input, zero where that is padding, and those of 7 more windows a row. */
	float *copy;
	size_t copy_width;
};

#define QUAD 4 /* bytes that are multiplied and summed in one lane */
#define BYTE_DEPTH 512 /* of one block */

/* A block of a row of A, made unsigned. Its size puts neighbours in other cache sets. */
struct byte_row {
	uint8_t bytes[BYTE_DEPTH] LINE_ALIGNED;
	uint32_t zero;
	uint32_t centred_sum; /* of the bytes, each less the zero point */
};

/* A block of a panel of B, made signed. */
struct byte_panel {
	/* A row for each quad of the depth, then the second parts of those in @extras. */
	uint32_t rows[2 * BYTE_DEPTH / QUAD * MAX_PANEL] LINE_ALIGNED;
	int32_t sums[MAX_PANEL]; /* of each column */
	int32_t zeros[MAX_PANEL];
	uint32_t extras[BYTE_DEPTH / QUAD];
	uint32_t nr_quads;
	uint32_t nr_extras;
	bool has_zeros; /* other than 0 */
};

/* The product of some such rows and one such panel. */
struct byte_strip {
	const struct byte_row *a;
	const struct byte_panel *b;
	const float *scale; /* at the panel's first column; without it, @rest.out is of I32 */
	/* All but its A and B. The sums are I32, and their stride is the panel's width. */
	struct strip rest;
};

enum taps_op {
	TAPS_SUM,
	TAPS_MAX,
};

/* Some taps of one output pixel, across channels. */
struct taps {
	enum taps_op op;
	uint32_t count;
	uint32_t channels;
	const float *const *in;
	const float *carry; /* optional: the result of earlier taps */
	float *out;
	float divisor; /* of a sum, or 0 */
};

#define MAX_PATCH 6 /* inputs along a side of one of Winograd's patches */

/* Some channels of such a patch, on their way from sums to outputs. */
struct patch_sums {
	const float *sums; /* those of point i are at i * @plane, in whole vectors */
	size_t plane;
	uint32_t cols;
	bool has_addend;
	const float *bias; /* optional */
	const struct weft_cmd_epilogue *epilogue;
	float *out[(MAX_PATCH - 2) * (MAX_PATCH - 2)];
	const float *addend[(MAX_PATCH - 2) * (MAX_PATCH - 2)];
};

/* One operation of an expression. @b is unused if it has one argument. */
typedef void step_fn(void *out, const float *a, const float *b, size_t count);

struct cpu_variant {
	const char *name;
	uint32_t panel; /* columns of packed weights */
	uint32_t tile_panels; /* of the largest register tile: 1 or 2 */
	uint32_t tile_rows; /* of that tile */
	uint32_t flop_per_ns; /* roughly, for one core */

	void (*multiply)(const struct strip *strip);
	/*
	 * A depthwise product: a run is a tap, whose weights are @run floats after those of the
	 * last, and @cols has no limit. @a_offset and @next_b are unused.
	 */
	void (*filter)(const struct strip *strip);
	void (*slide)(const struct slide *slide);
	void (*taps)(const struct taps *taps);
	/* Transforms the pixels @in, and puts point i at @out + i * @plane, in whole vectors. */
	void (*spread_patch)(float *out, size_t plane, const float *const *in, size_t channels,
			     uint32_t side);
	void (*gather_patch)(const struct patch_sums *patch, uint32_t side);

	/* By enum weft_expr_op; NULL for what is left to libm. Comparisons write bytes. */
	step_fn *steps[WEFT_EXPR_LE + 1];
	/* The casts that quantised models lean on. The first is by the type that @a really has. */
	step_fn *to_f32[WEFT_CMD_BF16 + 1];
	step_fn *f32_to_byte;

	/* Makes the start of a byte_row unsigned and sums it. Clears the rest of a vector. */
	uint32_t (*ready_row)(uint8_t *row, size_t quads, bool is_signed);
	/* Fills in all but the zero points, from a piece of a packed panel. */
	void (*ready_panel)(struct byte_panel *panel, const void *in, size_t quads, bool is_signed);
	void (*multiply_bytes)(const struct byte_strip *strip);

	double (*sum)(const float *in, size_t count);
	double (*sum_squares)(const float *in, size_t count, float mean);
	/* The greatest or the least, and NaN if any is. */
	float (*extreme)(const float *in, size_t count, bool greatest);
	/* These two ignore NaN. */
	float (*max)(const float *in, size_t count);
	/* row = row * scale + mask, with @mask optional. Returns the greatest. */
	float (*scale_max)(float *row, size_t count, float scale, const float *mask);
	/* Sums exp(in - max), and stores the terms too if there is an @out. */
	double (*sum_exp)(float *out, const float *in, size_t count, float max);
	/* out = (in - shift) * factor * scale + bias, with the last two optional. */
	void (*normalize)(float *out, const float *in, size_t count, float shift, float factor,
			  const float *scale, const float *bias);

	const struct cpu_streams *streams; /* see stream.h */
};

static inline uint32_t strip_panels(const struct cpu_variant *variant, uint64_t rows)
{
	return rows < PAIR_MIN_ROWS ? 1 : variant->tile_panels;
}

/* How many of the @cols columns that are left a strip takes. Only whole panels make a pair. */
static inline uint32_t strip_cols(const struct cpu_variant *variant, uint64_t rows, uint64_t cols)
{
	uint32_t most = strip_panels(variant, rows) * variant->panel;

	return cols >= most ? most : min_u64(cols, variant->panel);
}

/* For the files that are compiled once per instruction set. */
#ifndef VARIANT
#define VARIANT baseline
#endif
#define PASTE(prefix, name) prefix##name
#define PASTE_EXPANDED(prefix, name) PASTE(prefix, name)
#define VARIANT_SYMBOL(prefix) PASTE_EXPANDED(prefix, VARIANT)

#endif
