/* SPDX-License-Identifier: MIT */
/*
 * The blocked matrix product under MATMUL and CONV.
 *
 * A tile is a block of rows by one panel. Rows of A are reached through a table of pointers, so
 * they are multiplied where they lie: a row is a list of equal runs, one for a matrix and one per
 * tap for a convolution.
 */
#ifndef WEFT_CPU_GEMM_H
#define WEFT_CPU_GEMM_H

#include "cpu/kernels/plane.h"

#define GEMM_MAX_DEPTH 1024 /* of one block */
#define GEMM_MAX_RUNS 64 /* in one block */
#define GEMM_MAX_COLS 512 /* of one pass */
#define GEMM_KEPT_FLOATS (576u << 10) /* of a plain B, once packed */
#define GEMM_MAX_KEPT_PANELS 256

/* The order of both kernels' views. */
enum {
	GEMM_OUT,
	GEMM_A,
	GEMM_B,
	GEMM_BIAS,
	GEMM_ADDEND
};

struct gemm_plan {
	/* From the kernel. */
	uint64_t rows;
	uint32_t cols;
	uint32_t nr_runs; /* at least 1 */
	uint32_t run;
	bool packed;

	/* A block of the depth is several whole runs, or part of one. */
	uint32_t block_runs;
	uint32_t block_run;
	uint32_t block_rows;
	uint64_t row_blocks;
	uint32_t panels;

	/* A plain B that meets several blocks of rows is packed once for them, a band at a time. */
	bool keeps;
	uint32_t band_panels;
	uint32_t bands;
};

/* Runs @first_run onwards, and in each of them @length floats from @start. */
struct gemm_block {
	uint32_t first_run;
	uint32_t nr_runs;
	uint32_t start;
	uint32_t length;
};

struct gemm_scratch {
	const float *a[GEMM_MAX_RUNS][STRIP_MAX_ROWS];
	float *out[STRIP_MAX_ROWS];
	const float *addend[STRIP_MAX_ROWS];
	float sums[STRIP_MAX_ROWS * GEMM_MAX_COLS] LINE_ALIGNED;
	float a_copy[STRIP_MAX_ROWS * GEMM_MAX_DEPTH]; /* for runs that are not contiguous */
	bool is_packed[GEMM_MAX_KEPT_PANELS];
	float b_copy[GEMM_KEPT_FLOATS] LINE_ALIGNED;
};

/* Neighbouring tiles of one block of rows, which share the work of finding those rows. */
struct gemm_pass {
	const struct cpu_call *call;
	const struct gemm_plan *plan;
	const struct weft_cmd_epilogue *epilogue;
	uint32_t rows;
	uint32_t first_panel;
	uint32_t nr_panels;
	uint64_t band; /* counted through all the products */
	uint32_t out_col; /* where column 0 of B lands in the output and the bias */
	uint32_t a_offset; /* added to every pointer of the table */
	struct plane b; /* the whole matrix; the strides count only if it is not packed */
	/* Fills the scratch's @a. Its @out and @addend are filled before the pass. */
	void (*point)(const struct gemm_pass *pass, const struct gemm_block *block);
	/* Optional: whether every row has only zeros in @block, which is then left out. */
	bool (*is_zero)(const struct gemm_pass *pass, const struct gemm_block *block);
};

/* A panel streams from L2 as fast as from L1, and each further block costs a pass over the sums. */
static inline uint64_t weft_cpu_gemm_max_depth(const struct cpu_machine *machine)
{
	uint64_t row_bytes = machine->variant->panel * sizeof(float);

	return min_u64(machine->caches.l2 / 8 / row_bytes, GEMM_MAX_DEPTH);
}

/* Completes @plan, and sets the op's tiles for @count such products. */
void weft_cpu_gemm_plan(struct cpu_op *op, struct gemm_plan *plan, uint64_t count);

/*
 * Starts a pass at @tile, as wide as the call allows. Returns its block of rows, counted through
 * all the products.
 */
uint64_t weft_cpu_gemm_begin(struct gemm_pass *pass, uint64_t tile);
void weft_cpu_gemm_run(const struct gemm_pass *pass);

#endif
