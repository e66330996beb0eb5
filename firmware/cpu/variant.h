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

/* The product of some rows of A and one packed panel of B. */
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

	float *sums;
	size_t sums_stride; /* the panel's width, if there is an @out */
	bool accumulate; /* add what @sums holds */

	/* Without @out the result stays in @sums. With it, row r goes to out[r] + @col. */
	float *const *out;
	const float *const *addend; /* optional, and addressed as @out is */
	const float *bias; /* optional; at the panel's first column */
	size_t col;
	const struct weft_cmd_epilogue *epilogue;
};

#define INTEGER_DEPTH 512 /* of one block */
#define INTEGER_ROW (INTEGER_DEPTH + 32) /* from one row to the next, in other cache sets */

/* The product of some rows of A and one panel of B, both widened and less their zero points. */
struct integer_strip {
	const int16_t (*a)[INTEGER_ROW];
	const int16_t *b;
	uint32_t pairs; /* of the depth */
	const float *scale; /* at the panel's first column; without it, @rest.out is of I32 */
	/* All but its A and B. The sums are I32, and their stride is the panel's width. */
	struct strip rest;
};

enum taps_op {
	TAPS_DOT,
	TAPS_SUM,
	TAPS_MAX,
};

/* Some taps of one output pixel, across channels. */
struct taps {
	enum taps_op op;
	uint32_t count;
	uint32_t channels;
	const float *const *in;
	const float *weights; /* for TAPS_DOT: tap t's are at t * @weights_stride */
	size_t weights_stride;
	const float *carry; /* optional: the result of earlier taps */

	/* out = activation(result / divisor + bias + addend), and all but @out are optional. */
	float *out;
	float divisor;
	const float *bias;
	const float *addend;
	const struct weft_cmd_epilogue *epilogue;
};

/* One operation of an expression. @b is unused if it has one argument. */
typedef void step_fn(void *out, const float *a, const float *b, size_t count);

struct cpu_variant {
	const char *name;
	uint32_t panel; /* columns of the register tile */
	uint32_t tile_rows; /* its rows */
	uint32_t flop_per_ns; /* roughly, for one core */

	void (*multiply)(const struct strip *strip);
	void (*taps)(const struct taps *taps);

	/* By enum weft_expr_op; NULL for what is left to libm. Comparisons write bytes. */
	step_fn *steps[WEFT_EXPR_LE + 1];
	/* The casts that quantised models lean on. The first is by the type that @a really has. */
	step_fn *to_f32[WEFT_CMD_BF16 + 1];
	step_fn *f32_to_byte;

	/* out[i] = in[i] - zero, for bytes that are signed or not. */
	void (*widen_row)(int16_t *out, const void *in, size_t count, bool is_signed, int16_t zero);
	/* Likewise for @pairs rows of a packed panel, with a row of @zeros. */
	void (*widen_panel)(int16_t *out, const void *in, size_t pairs, bool is_signed,
			    const int16_t *zeros);
	void (*multiply_integers)(const struct integer_strip *strip);

	double (*sum)(const float *in, size_t count);
	double (*sum_squares)(const float *in, size_t count, float mean);
	/* These two ignore NaN. */
	float (*max)(const float *in, size_t count);
	/* row = row * scale + mask, with @mask optional. Returns the greatest. */
	float (*scale_max)(float *row, size_t count, float scale, const float *mask);
	/* Sums exp(in - max), and stores the terms too if there is an @out. */
	double (*sum_exp)(float *out, const float *in, size_t count, float max);
	/* out = (in - shift) * factor * scale + bias, with the last two optional. */
	void (*normalize)(float *out, const float *in, size_t count, float shift, float factor,
			  const float *scale, const float *bias);

	/* out[r] = x . row r, and out += the sum of x[r] * row r, for a matrix left in place. */
	void (*dot_rows)(float *out, const float *x, const float *matrix, int64_t stride,
			 size_t rows, size_t cols);
	void (*add_rows)(float *out, const float *x, const float *matrix, int64_t stride,
			 size_t rows, size_t cols);
};

#endif
