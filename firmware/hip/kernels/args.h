/* SPDX-License-Identifier: MIT */
/*
 * The kernels' parameters, which the host's C and the GPU's code share.
 *
 * A launch covers fewer than 2^31 items, so kernels count in 32 bits. Addresses, strides and steps
 * are in bytes and 64 bits wide, and wrap around where a stride is negative.
 */
#ifndef WEFT_HIP_ARGS_H
#define WEFT_HIP_ARGS_H

#include <stdint.h>

#include "weft_cmd.h"

/* The scratch holds a counter for each tile that blocks share, and then their partial results. */
#define WEFT_HIP_SCRATCH_SIZE (16u << 20)
#define HIP_COUNTERS 4096u
#define HIP_PARTIALS_OFFSET (HIP_COUNTERS * 4)
#define HIP_PARTIALS_SIZE (WEFT_HIP_SCRATCH_SIZE - HIP_PARTIALS_OFFSET)

#define HIP_THREADS 256u /* in a block, unless a kernel has its own number */
#define HIP_PANEL 32u

/* The first bad index that a kernel met. */
struct weft_hip_fault {
	uint32_t code; /* WEFT_FAULT_NONE or WEFT_FAULT_INDEX */
	uint32_t command;
	int64_t value;
};

/* For n < 2^31, n / value is ((n * magic >> 32) + n) >> shift. */
struct hip_divisor {
	uint32_t value;
	uint32_t magic;
	uint32_t shift;
};

#define HIP_OPERANDS 5

/* Operands, in the order of a command's views. */
enum {
	HIP_OUT,
	HIP_IN,
	HIP_WEIGHTS,
	HIP_BIAS,
	HIP_ADDEND
};

struct hip_loop {
	struct hip_divisor length;
	uint32_t first; /* the position at which this launch starts */
	uint64_t strides[HIP_OPERANDS];
};

/* Loops, innermost first, that give each of @count items an address in each operand. */
struct hip_nest {
	uint32_t depth;
	uint32_t count;
	uint64_t address[HIP_OPERANDS];
	struct hip_loop loops[WEFT_CMD_MAX_RANK];
};

/* An axis that threads take four elements at a time. */
struct hip_quads {
	uint32_t length; /* in elements */
	uint32_t vector; /* bit i: operand i's quads are contiguous floats on 16-byte boundaries */
	uint64_t steps[HIP_OPERANDS]; /* from one element to the next */
};

#define HIP_COPY_ITEMS 4u /* for each thread */

struct hip_copy_args {
	uint32_t size; /* of an item: 1, 2, 4, 8 or 16 */
	struct hip_nest nest;
};

#define HIP_TRANSPOSE_TILE 64u

/* An item is a tile: loop 0 runs along the output's rows and loop 1 along the input's. */
struct hip_transpose_args {
	uint32_t size;
	uint32_t lengths[2];
	uint64_t steps[2][2]; /* by loop, then operand */
	struct hip_nest nest;
};

#define HIP_INDICES 2

/* The axis that indices pick from, and where to report one that is out of range. */
struct hip_picking {
	uint32_t index_size;
	uint32_t length;
	uint64_t step;
	uint64_t fault;
	uint32_t command;
	uint32_t pad; /* named, so that a copy carries zeros to the GPU and not the stack */
};

struct hip_gather_args {
	uint32_t size;
	uint32_t is_bool;
	struct hip_picking picking;
	struct hip_nest nest;
};

/* An item is one row of a panel. This operand's "address" is the panel's first column. */
#define HIP_PACK_COLUMN 2

struct hip_pack_args {
	uint32_t size;
	uint32_t cols;
	uint64_t step;
	struct hip_nest nest;
};

/* An expression's operands spill into a second nest. INDEX's imm names a loop, if there is one. */
struct hip_expr_args {
	uint32_t nr_inputs;
	uint32_t nr_steps;
	uint8_t types[WEFT_EXPR_MAX_INPUTS + WEFT_EXPR_MAX_STEPS];
	struct weft_expr_step steps[WEFT_EXPR_MAX_STEPS];
	struct hip_nest nests[2];
};

/*
 * Expressions whose values all fit a float, with a BOOL as 0 or 1, run on an accumulator and a few
 * registers, in which the inputs start. The lean kernel has only F32 operands and the cheap ops.
 */
#define HIP_LEAN_REGISTERS 4u
#define HIP_LEAN_QUADS 2u /* for each thread */
#define HIP_FULL_REGISTERS 10u
#define HIP_ACCUMULATOR 15u
#define HIP_CONSTANT 16u /* plus the index of one */

/* Beside enum weft_expr_op, in which CAST is a move. */
#define HIP_EXPR_NE (WEFT_EXPR_SHR + 1)

struct hip_instruction {
	uint8_t op;
	uint8_t type; /* F16 and BF16 round the result */
	uint8_t sources[3];
	uint8_t save; /* the register that also takes the result, or HIP_ACCUMULATOR */
	uint8_t pad[2];
} __attribute__((aligned(8)));

struct hip_floats_args {
	uint32_t nr_inputs;
	uint32_t nr_instructions;
	uint32_t dense; /* one loop, over whole and aligned quads of every operand */
	uint8_t types[WEFT_CMD_MAX_VIEWS];
	struct hip_instruction instructions[WEFT_EXPR_MAX_STEPS];
	float constants[WEFT_EXPR_MAX_STEPS + 1];
	struct {
		struct hip_quads quads;
		struct hip_nest nest;
	} operands[2];
};

#define HIP_REDUCE_ITEMS 4u /* that a thread loads at once */

/*
 * A block has 2^@lanes_log2 threads for each of its outputs. Those are neighbours, unless @across
 * says that neighbouring outputs are the closer in memory. @splits blocks share the same outputs.
 */
struct hip_reduce_args {
	uint32_t op;
	uint32_t type;
	uint32_t count; /* of terms */
	uint32_t lanes_log2;
	uint32_t across;
	uint32_t vector; /* an item of @terms is an aligned quad */
	struct hip_divisor splits;
	uint32_t split_items;
	uint64_t scratch;
	struct hip_nest outputs;
	struct hip_nest terms;
};

#define HIP_ROW_THREADS 1024u /* at most */

enum {
	HIP_NORM_SCALE = 2,
	HIP_NORM_BIAS
};

/* An item is a row, which 2^@lanes_log2 threads share. */
struct hip_rows_args {
	uint32_t flags;
	uint32_t present; /* a mask of operands */
	float epsilon;
	uint32_t lanes_log2;
	struct hip_quads quads;
	struct hip_nest nest;
};

/* One axis of a sliding window. */
struct hip_window_axis {
	struct hip_divisor size;
	uint32_t stride;
	uint32_t dilation;
	uint32_t pad_before;
	uint32_t length; /* of the input */
	uint32_t counted; /* the length that a mean divides by */
	uint64_t tap_step;
};

struct hip_window {
	uint64_t lead; /* from the input's address in the nest to the first tap, padding or not */
	struct hip_window_axis axes[3]; /* W, H, D */
};

struct hip_epilogue {
	uint32_t activation;
	float alpha;
	float beta;
	uint32_t present; /* a mask of operands */
};

#define HIP_DEPTHWISE (WEFT_POOL_MEAN_PADDED + 1)

/* Loop 0 runs over quads of channels, and loops 1 to 3 over W, H and D. */
struct hip_window_args {
	uint32_t op; /* an enum weft_pool_op, or HIP_DEPTHWISE */
	uint32_t taps;
	uint32_t lanes_log2; /* threads that share a large window */
	struct hip_epilogue epilogue;
	struct hip_window window;
	struct hip_quads quads;
	struct hip_nest nest;
};

enum {
	HIP_GEMM_VECTOR_OUT = 1, /* the output, bias and addend have aligned quads */
	HIP_GEMM_ROWS_FIRST = 2, /* neighbouring blocks share columns rather than rows */
	HIP_GEMM_A_BY_ROWS = 4, /* a's rows are closer in memory than its columns */
	HIP_GEMM_B_BY_DEPTH = 8, /* and likewise b's */
	HIP_GEMM_WINDOWED = 16,
};

/* An output of PACK, for one group. */
struct hip_packed {
	uint64_t address;
	uint32_t rows;
	uint16_t type;
	uint16_t aligned; /* to four elements */
};

/* The weights of MIXED_MATMUL. */
struct hip_narrow {
	struct hip_packed weights, scales, zeros;
	uint32_t bits;
	uint32_t block_log2;
	uint32_t first_col; /* of this launch */
};

/*
 * MATMUL, and CONV as one whose rows are pixels, with loops 0 to 2 over W, H and D, and whose batch
 * is the groups. @splits blocks share a tile, each taking @split_depth of the depth.
 */
struct hip_gemm_args {
	uint32_t flags;
	uint32_t depth;
	uint32_t cols;
	uint32_t split_depth;
	struct hip_divisor splits;
	struct hip_divisor tiles[2]; /* along the axis that goes first, then the other */
	struct hip_divisor channels;
	struct hip_epilogue epilogue;
	uint64_t a_step;
	uint64_t b_step;
	uint64_t b_col_step;
	uint64_t b_panel_step;
	uint64_t scratch;
	union {
		struct hip_window window;
		struct hip_narrow narrow;
	};
	struct hip_nest rows;
	struct hip_nest batch;
};

enum {
	HIP_Q = 1,
	HIP_K,
	HIP_V,
	HIP_MASK
};

#define HIP_MAX_HEAD_SIZE 512u
#define HIP_ATTENTION_THREADS 128u
#define HIP_ATTENTION_QUERIES 32u

/* An item is a block's share: loop 0 runs over the queries, and loop 1 over the values' columns. */
struct hip_attention_args {
	uint32_t flags;
	float scale;
	uint32_t queries;
	uint32_t keys;
	uint32_t key_size;
	uint32_t value_size;
	uint32_t present; /* a mask of operands */
	uint32_t vector; /* as in struct hip_quads */
	uint64_t row_steps[HIP_OPERANDS];
	uint64_t mask_step;
	uint64_t span_steps[2]; /* from query to query */
	struct hip_nest nest;
	struct hip_nest spans; /* its operands are the first keys and the ends */
};

/* The further operands of QMATMUL and QCONV, in a second nest. */
enum {
	HIP_IN_ZERO,
	HIP_WEIGHTS_ZERO,
	HIP_SCALE
};

/*
 * Products and pooling in the types other than F32. An item is an element: loop 0 runs over the
 * columns of a group, and if there is a window, loops 1 to 3 over W, H and D.
 */
struct hip_scalar_args {
	uint8_t types[3]; /* of the output, the input and the weights */
	uint8_t windowed;
	uint32_t op; /* for pooling */
	uint32_t taps;
	uint32_t channels; /* terms in each tap */
	struct hip_epilogue epilogue;
	uint64_t a_step;
	uint64_t b_step;
	uint64_t b_col_step;
	uint64_t b_panel_step;
	struct hip_window window;
	struct hip_nest nests[2];
};

#define HIP_SCAN_SHARED_LENGTH 1024u /* from which a block takes a row of integers */

/* A kernel that goes along rows. Each operand's @steps lead from one element to the next. */
struct hip_line_args {
	uint32_t op;
	uint32_t flags;
	uint32_t type;
	uint32_t length;
	uint32_t present; /* a mask of operands */
	uint64_t steps[HIP_OPERANDS];
	union {
		float epsilon;
		struct weft_cmd_sort sort;
		struct hip_picking picking;
		struct {
			uint32_t first;
			uint64_t corner_step;
		} boxes;
	};
	uint32_t lanes; /* a power of two; each takes the targets of a SCATTER with one remainder */
	struct hip_nest nest;
};

union weft_hip_args {
	struct hip_scalar_args scalar;
	struct hip_line_args line;
	struct hip_copy_args copy;
	struct hip_transpose_args transpose;
	struct hip_gather_args gather;
	struct hip_pack_args pack;
	struct hip_expr_args expr;
	struct hip_floats_args floats;
	struct hip_reduce_args reduce;
	struct hip_rows_args rows;
	struct hip_window_args window;
	struct hip_gemm_args gemm;
	struct hip_attention_args attention;
};

#endif
