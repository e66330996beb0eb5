/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The command buffer format, and how an engine describes itself.
 *
 * A program is a struct weft_cmd_program followed by its commands. A command is
 *
 *	struct weft_cmd_header
 *	struct weft_cmd_view	views[nr_views]		the output, then the inputs
 *	__u32			waits[nr_waits]		zero-padded to 8 bytes
 *	parameters					the kernel's own struct
 *
 * Everything is little-endian and 8-byte aligned. Padding, unknown flags and unused array
 * entries must be zero, which is what lets later versions give them a meaning.
 *
 * A program holds no addresses. Operands are views into slots, and each job brings a table of
 * memory regions to fill the slots, so one program replays on any memory.
 *
 * Any bytes are safe to run. Operands may overlap or change meanwhile: that makes the output
 * unspecified, and never makes a kernel leave its views. The one overlap with a defined result
 * is an EXPR, SOFTMAX or NORM input, or the addend of any product but DEPTHWISE, that is the output
 * view itself. SCATTER and SUPPRESS update their output; no other kernel reads it. Results do not
 * depend on the number of threads.
 */
#ifndef _UAPI_WEFT_CMD_H
#define _UAPI_WEFT_CMD_H

#include <linux/types.h>

#define WEFT_CMD_MAGIC 0x54464557 /* "WEFT" */
#define WEFT_CMD_VERSION 1

#define WEFT_CMD_MAX_SIZE (64u << 20) /* bytes in a program */
#define WEFT_CMD_MAX_SLOTS 1024
#define WEFT_CMD_MAX_STREAMS 8
#define WEFT_CMD_MAX_WAITS 8
#define WEFT_CMD_MAX_VIEWS 9
#define WEFT_CMD_MAX_RANK 8
#define WEFT_CMD_MAX_DIM 0x7fffffffu
/* Elements in a view (taking empty axes as 1), and also the largest stride or byte offset. */
#define WEFT_CMD_MAX_ELEMENTS (1ull << 40)
/*
 * Input elements that feed one output element: a reduction, a row, a window, a matmul's K, an
 * attention's keys times its head size. It bounds the work between two chances to preempt.
 */
#define WEFT_CMD_MAX_DEPTH (1u << 26)
/* Regions start on this boundary, so an engine can trust the alignment of elements. */
#define WEFT_CMD_REGION_ALIGN 16

/* Element types, numbered as in ONNX. A BOOL is one byte: read as non-zero, written as 0 or 1. */
enum weft_cmd_type {
	WEFT_CMD_ABSENT = 0, /* an optional operand that is left out: the whole view is zero */
	WEFT_CMD_F32 = 1,
	WEFT_CMD_U8 = 2,
	WEFT_CMD_I8 = 3,
	WEFT_CMD_U16 = 4,
	WEFT_CMD_I16 = 5,
	WEFT_CMD_I32 = 6,
	WEFT_CMD_I64 = 7,
	WEFT_CMD_BOOL = 9,
	WEFT_CMD_F16 = 10,
	WEFT_CMD_F64 = 11,
	WEFT_CMD_U32 = 12,
	WEFT_CMD_U64 = 13,
	WEFT_CMD_BF16 = 16,
};

/**
 * struct weft_cmd_program - the start of a program
 * @magic: WEFT_CMD_MAGIC
 * @version: WEFT_CMD_VERSION
 * @nr_commands: commands that follow and fill the rest of the buffer; 0 makes a null job
 * @nr_slots: regions that each job must bring
 * @times_slot: 0, or the slot in which the engine records when each command ran
 * @pad: zero
 * @times_offset: bytes from the start of that region to a struct weft_cmd_times[nr_commands]
 *	[nr_lanes], with the engine's nr_lanes. A multiple of 8, and 0 with no slot.
 *	The records are unspecified after a job that failed.
 */
struct weft_cmd_program {
	__u32 magic;
	__u32 version;
	__u32 nr_commands;
	__u32 nr_slots;
	__u32 times_slot;
	__u32 pad;
	__u64 times_offset;
};

/**
 * struct weft_cmd_times - when one lane worked on one command; zero if it took no part
 * @start_ns: when it began, by the firmware's CLOCK_MONOTONIC
 * @end_ns: when it ended. The span includes any slices of other jobs that ran in between.
 */
struct weft_cmd_times {
	__u64 start_ns;
	__u64 end_ns;
};

/**
 * struct weft_cmd_header - the start of a command
 * @size: bytes in the whole command
 * @kernel: an enum weft_cmd_kernel
 * @stream: commands of one stream run in order; streams may run side by side
 * @nr_views: operands, absent ones included
 * @nr_waits: indices of commands that must finish first. They can name only earlier commands, so
 *	a program has no cycles, and running it in buffer order is always right.
 * @pad: zero
 */
struct weft_cmd_header {
	__u32 size;
	__u16 kernel;
	__u16 stream;
	__u16 nr_views;
	__u16 nr_waits;
	__u32 pad;
};

/**
 * struct weft_cmd_view - a strided tensor inside a slot
 * @offset: bytes from the start of the region to element (0, 0, ...); a multiple of its size
 * @slot: index into the job's regions
 * @type: an enum weft_cmd_type
 * @rank: axes in use; 0 is a scalar
 * @pad: zero
 * @shape: length of each axis. A view with an empty axis touches no memory.
 * @strides: in elements. Zero broadcasts and a negative stride walks backwards.
 *
 * Kernels never broadcast by themselves. Below, "dense" means row-major with no gaps and "unit"
 * means that the last axis has stride 1; neither looks at the strides of axes of length 1, nor at
 * any stride of an empty view.
 */
struct weft_cmd_view {
	__u64 offset;
	__u32 slot;
	__u8 type;
	__u8 rank;
	__u16 pad;
	__u32 shape[WEFT_CMD_MAX_RANK];
	__s64 strides[WEFT_CMD_MAX_RANK];
};

/**
 * enum weft_cmd_kernel - the instruction set
 * @WEFT_KERNEL_COPY: out, in: same shape and type. Copies bits. No parameters.
 * @WEFT_KERNEL_EXPR: out, then 0 to 8 inputs of the same shape. See struct weft_cmd_expr.
 * @WEFT_KERNEL_REDUCE: out[...], in[..., reduced...]. See struct weft_cmd_reduce.
 * @WEFT_KERNEL_GATHER: out[...], data[..., n], indices[...]: out[i] = data[i, indices[i]].
 *	Indices are I32 or I64, in [-n, n), and a negative one counts from the end. Any other fails
 *	the job with WEFT_FAULT_INDEX. No parameters.
 * @WEFT_KERNEL_PACK: out[G, ceil(N / P), K, P] dense, in[G, k..., N], with P the engine's
 *	panel_width and K the product of the 1 to 6 middle axes. out[g, p, k, j] is in[g, k, n] with
 *	n = p * P + j, or zero past N. It makes the weights of MATMUL and CONV. U8 and I8, for
 *	QMATMUL and QCONV, go in groups of the engine's byte_depth Q: out is [G, ceil(N / P),
 *	ceil(K / Q), P * Q], with in[g, k, n] at [g, p, k / Q, j * Q + k % Q], and zero past K. No
 *	parameters.
 * @WEFT_KERNEL_MATMUL: out[..., M, N] unit, a[..., M, K], b[..., K, N], bias, addend. With
 *	WEFT_MATMUL_PACKED, b is PACK's output with G = 1. See struct weft_cmd_matmul.
 * @WEFT_KERNEL_CONV: out[N, D, H, W, Co] unit, in[N, D, H, W, Ci] unit, weights, bias, addend.
 *	The weights are PACK's output for [G, Kd, Kh, Kw, Ci / G, Co / G], which gives the number of
 *	groups, G >= 1. See struct weft_cmd_conv.
 * @WEFT_KERNEL_DEPTHWISE: as CONV with one group per channel: Co = Ci, and the weights are
 *	[Kd, Kh, Kw, C] dense.
 * @WEFT_KERNEL_POOL: out[N, D, H, W, C] unit, in[N, D, H, W, C] unit. See struct weft_cmd_pool.
 * @WEFT_KERNEL_SOFTMAX: out unit, in unit: same shape, along the last axis. See struct
 *	weft_cmd_softmax.
 * @WEFT_KERNEL_NORM: out unit, in unit, scale, bias: same shape, along the last axis. Scale and
 *	bias are optional, with any strides. See struct weft_cmd_norm.
 * @WEFT_KERNEL_ATTENTION: out[..., Lq, Dv], q[..., Lq, D], k[..., Lk, D], v[..., Lk, Dv], all
 *	unit; then, each optional and with any strides, mask[..., Lq, Lk], first[..., Lq] I32 and
 *	end[..., Lq] I32. See struct weft_cmd_attention.
 * @WEFT_KERNEL_SCATTER: out[..., n], updates[..., m] of its type, indices[..., m]. See struct
 *	weft_cmd_scatter.
 * @WEFT_KERNEL_SCAN: out, in: same shape and type, along the last axis. See struct weft_cmd_scan.
 * @WEFT_KERNEL_SORT: out[..., m] I64, keys[..., n], optional runs[..., r] I64. See struct
 *	weft_cmd_sort.
 * @WEFT_KERNEL_SUPPRESS: out[..., n] BOOL, boxes[..., n, 4] F32, threshold[...] F32, limit[...]
 *	I64. See struct weft_cmd_suppress.
 * @WEFT_KERNEL_QMATMUL: MATMUL's operands and parameters, with a and b each U8 or I8; then three
 *	optional operands: a_zero[..., M] of a's type, b_zero[..., N] of b's, and scale[N] F32 and
 *	dense. It sums (a - a_zero) * (b - b_zero) exactly, modulo 2^32. With no scale, that sum is
 *	the I32 output, and there is no bias, addend or activation. With one, those and the output
 *	are F32, and the epilogue takes the sum rounded to F32, times the scale, rounded again.
 * @WEFT_KERNEL_QCONV: is to CONV what QMATMUL is to MATMUL, with a scalar a_zero and b_zero[Co].
 *	Padding adds nothing to a sum.
 * @WEFT_KERNEL_WINOGRAD: CONV's operands, for a 3 x 3 filter that has been transformed. See struct
 *	weft_cmd_winograd.
 * @WEFT_KERNEL_MIXED_MATMUL: out[..., M, N] unit, a[..., M, K] unit, bias and addend, all F32,
 *	with weights that are stored in fewer bits: out, a, weights, bias, addend, scales, zeros.
 *	See struct weft_cmd_mixed.
 * @WEFT_NR_KERNELS: grows with the instruction set
 *
 * From PACK to ATTENTION, all operands of a command have one type, unless another is stated. A
 * command whose output is empty does nothing. Axes written "..." have the same lengths in every
 * operand.
 */
enum weft_cmd_kernel {
	WEFT_KERNEL_COPY,
	WEFT_KERNEL_EXPR,
	WEFT_KERNEL_REDUCE,
	WEFT_KERNEL_GATHER,
	WEFT_KERNEL_PACK,
	WEFT_KERNEL_MATMUL,
	WEFT_KERNEL_CONV,
	WEFT_KERNEL_DEPTHWISE,
	WEFT_KERNEL_POOL,
	WEFT_KERNEL_SOFTMAX,
	WEFT_KERNEL_NORM,
	WEFT_KERNEL_ATTENTION,
	WEFT_KERNEL_SCATTER,
	WEFT_KERNEL_SCAN,
	WEFT_KERNEL_SORT,
	WEFT_KERNEL_SUPPRESS,
	WEFT_KERNEL_QMATMUL,
	WEFT_KERNEL_QCONV,
	WEFT_KERNEL_WINOGRAD,
	WEFT_KERNEL_MIXED_MATMUL,
	WEFT_NR_KERNELS
};

/*
 * Steps of an expression. Unless a line says otherwise, the arguments have the step's own type.
 * "Number" is any type but BOOL. Integers wrap around. F16 and BF16 are computed in F32 and rounded
 * to nearest even after every step, so fusing steps never changes a result. Nothing traps.
 */
enum weft_expr_op {
	/* No arguments. */
	WEFT_EXPR_CONST, /* any type: the low bytes of imm are the element */
	WEFT_EXPR_INDEX, /* I64: the element's position along axis imm */

	/* One argument. */
	/*
	 * From any type to any type. To BOOL is "not zero". From float to integer truncates, clamps
	 * to the range of I64 (of U64, for U64), takes NaN as 0, then wraps to the type. To F16 and
	 * BF16 goes through F32.
	 */
	WEFT_EXPR_CAST = 16,
	WEFT_EXPR_NEG, /* numbers */
	WEFT_EXPR_ABS,
	WEFT_EXPR_SIGN, /* -1, 0 or 1; NaN stays */
	WEFT_EXPR_NOT, /* BOOL: logical; integers: bitwise */
	WEFT_EXPR_FLOOR, /* floats, from here to LOG1P */
	WEFT_EXPR_CEIL,
	WEFT_EXPR_ROUND, /* ties to even */
	WEFT_EXPR_SQRT,
	WEFT_EXPR_EXP,
	WEFT_EXPR_LOG,
	WEFT_EXPR_SIN,
	WEFT_EXPR_COS,
	WEFT_EXPR_TANH,
	WEFT_EXPR_ERF,
	WEFT_EXPR_SIGMOID,
	WEFT_EXPR_GELU, /* x * (1 + erf(x / sqrt(2))) / 2 */
	WEFT_EXPR_TAN,
	WEFT_EXPR_ASIN,
	WEFT_EXPR_ACOS,
	WEFT_EXPR_ATAN,
	WEFT_EXPR_SINH,
	WEFT_EXPR_COSH,
	WEFT_EXPR_ASINH,
	WEFT_EXPR_ACOSH,
	WEFT_EXPR_ATANH,
	WEFT_EXPR_EXPM1,
	WEFT_EXPR_LOG1P,
	/*
	 * The bits of a number as another number of the same size. An F16 or BF16 NaN stays a NaN,
	 * but may change its bits.
	 */
	WEFT_EXPR_BITCAST,

	/* Two arguments. */
	WEFT_EXPR_ADD = 64, /* numbers, from here to MAX */
	WEFT_EXPR_SUB,
	WEFT_EXPR_MUL,
	WEFT_EXPR_DIV, /* integers truncate; x / 0 is 0; the lowest value / -1 wraps */
	WEFT_EXPR_REM, /* has the sign of the dividend, as in C; an integer x % 0 is 0 */
	WEFT_EXPR_POW, /* an integer to a negative power is 0, unless it is 1 or -1 */
	WEFT_EXPR_MIN, /* NaN if either is NaN */
	WEFT_EXPR_MAX,
	WEFT_EXPR_AND, /* BOOL: logical; integers: bitwise */
	WEFT_EXPR_OR,
	WEFT_EXPR_XOR,
	WEFT_EXPR_EQ, /* these three give BOOL, from two arguments of any one type */
	WEFT_EXPR_LT,
	WEFT_EXPR_LE,
	/* Integers. The count is read as unsigned, and may be so large that every bit goes. */
	WEFT_EXPR_SHL,
	WEFT_EXPR_SHR, /* a signed type fills with its sign */

	/* Three arguments. */
	WEFT_EXPR_SELECT = 112, /* any type: args[0] ? args[1] : args[2], with args[0] BOOL */
};

#define WEFT_EXPR_MAX_INPUTS (WEFT_CMD_MAX_VIEWS - 1)
#define WEFT_EXPR_MAX_STEPS 24

/**
 * struct weft_expr_step - one step of an expression
 * @op: an enum weft_expr_op
 * @type: the result's enum weft_cmd_type
 * @args: earlier values. With n inputs, values 0 to n - 1 are the inputs and n + i is step i.
 * @pad: zero
 * @imm: see the op; otherwise zero
 */
struct weft_expr_step {
	__u8 op;
	__u8 type;
	__u8 args[3];
	__u8 pad[3];
	__u64 imm;
};

/**
 * struct weft_cmd_expr - a fused element-wise expression
 * @nr_steps: at least 1. The last step is the result, and has the output's type.
 * @pad: zero
 * @steps: only the first @nr_steps are in the command
 */
struct weft_cmd_expr {
	__u32 nr_steps;
	__u32 pad;
	struct weft_expr_step steps[WEFT_EXPR_MAX_STEPS];
};

/* Over no elements these give 0, 0 (NaN for floats), 1, the lowest, the highest, 0 and 0. */
enum weft_reduce_op {
	WEFT_REDUCE_SUM,
	WEFT_REDUCE_MEAN, /* integers: the 64-bit sum divided by the count, truncated */
	WEFT_REDUCE_PROD,
	WEFT_REDUCE_MAX, /* NaN if any is NaN; the lowest float is minus infinity */
	WEFT_REDUCE_MIN,
	WEFT_REDUCE_ARGMAX, /* row-major position of the first NaN, or else the first maximum */
	WEFT_REDUCE_ARGMIN,
};

/**
 * struct weft_cmd_reduce - reduce the axes that the input has beyond the output's rank
 * @op: an enum weft_reduce_op. The output has the input's type, or I64 for ARGMAX and ARGMIN.
 *	BOOL takes only MAX and MIN. F16 and BF16 accumulate in F32.
 * @pad: zero
 */
struct weft_cmd_reduce {
	__u32 op;
	__u32 pad;
};

enum weft_activation {
	WEFT_ACTIVATION_NONE,
	WEFT_ACTIVATION_CLAMP, /* MIN(MAX(x, alpha), beta); NaN stays */
	WEFT_ACTIVATION_GELU,
	WEFT_ACTIVATION_GELU_TANH, /* x * sigmoid(sqrt(8 / pi) * (x + 0.044715 * x^3)) */
	WEFT_ACTIVATION_LEAKY, /* x < 0 ? alpha * x : x */
	WEFT_ACTIVATION_SWISH, /* x * sigmoid(alpha * x) */
	WEFT_ACTIVATION_HARD_SWISH, /* x * MIN(MAX(alpha * x + beta, 0), 1) */
};

/**
 * struct weft_cmd_epilogue - out = activation(sum + bias + addend)
 * @activation: an enum weft_activation; NONE for integers, whose sums wrap around
 * @alpha: bits of an F32 that is not NaN, if the activation has it; otherwise zero
 * @beta: likewise
 * @pad: zero
 *
 * The bias is optional, dense and of rank 1, with the length of the output's last axis. The addend
 * is optional, unit and of the output's shape.
 */
struct weft_cmd_epilogue {
	__u32 activation;
	__u32 alpha;
	__u32 beta;
	__u32 pad;
};

#define WEFT_MATMUL_PACKED (1u << 0)

/**
 * struct weft_cmd_matmul - a batch of matrix products
 * @epilogue: applied to each sum
 * @flags: WEFT_MATMUL_*
 * @pad: zero
 */
struct weft_cmd_matmul {
	struct weft_cmd_epilogue epilogue;
	__u32 flags;
	__u32 pad;
};

/*
 * The engine may round a to 8 bits. It then takes each row in groups of the block's length, or of
 * WEFT_MIXED_MAX_GROUP if that is less, and makes every element the nearest multiple of the group's
 * greatest magnitude over 127. A group that is not all finite makes its row's sums NaN.
 */
#define WEFT_MIXED_ROUND_INPUT (1u << 0)
#define WEFT_MIXED_MIN_BLOCK 16
#define WEFT_MIXED_MAX_GROUP 256

/**
 * struct weft_cmd_mixed - a matrix product whose weights are widened as they are read
 * @epilogue: applied to each sum
 * @flags: WEFT_MIXED_*
 * @bits: of a weight's code: 4 or 8
 * @block: weights down a column that share a scale and a zero point: a power of two, from
 *	WEFT_MIXED_MIN_BLOCK to WEFT_CMD_MAX_DEPTH. A column has B = ceil(K / @block) blocks.
 * @pad: zero
 *
 * The weights, scales and zeros are PACK's outputs with G = 1, here given by PACK's input.
 *
 * Weights of F16 or BF16 are [K, N]. They have no scales or zeros, and no @flags, @bits or @block.
 *
 * Weights of U8 are [ceil(K * @bits / 8), N], and hold codes, the first of two in the low half of
 * a byte. A weight is (code - zero) * scale. The scales are [B, N] F32. The zeros are [B, N] F32;
 * or [ceil(B * @bits / 8), N] U8, which holds codes likewise; or absent, and then 2^(@bits - 1).
 * An engine may multiply that formula out, so an operand that is infinite may give NaN.
 */
struct weft_cmd_mixed {
	struct weft_cmd_epilogue epilogue;
	__u32 flags;
	__u32 bits;
	__u32 block;
	__u32 pad;
};

/**
 * struct weft_cmd_window - a sliding window over the D, H and W axes
 * @size: taps, at least 1
 * @stride: at least 1
 * @dilation: at least 1
 * @pad_before: output o's tap t reads input o * stride + t * dilation - pad_before
 *
 * No field exceeds WEFT_CMD_MAX_DIM. The output view decides how many windows there are, and a tap
 * that falls outside the input is padding.
 */
struct weft_cmd_window {
	__u32 size[3];
	__u32 stride[3];
	__u32 dilation[3];
	__u32 pad_before[3];
};

/**
 * struct weft_cmd_conv - a convolution, in which padding reads as zero
 * @epilogue: applied to each sum
 * @window: the filter's geometry
 *
 * An engine may leave out a product with padding, which shows only if its weight is not finite.
 */
struct weft_cmd_conv {
	struct weft_cmd_epilogue epilogue;
	struct weft_cmd_window window;
};

#define WEFT_WINOGRAD_MAX_CHANNELS 4096
/* These round less than the usual 1 and 2, and their powers are still exact. */
#define WEFT_WINOGRAD_NEAR 0.625
#define WEFT_WINOGRAD_FAR 1.5

/**
 * struct weft_cmd_winograd - a convolution that shares its products among a patch of outputs
 * @conv: a window of 1 x 3 x 3 with strides of 1 and no padding along D, whose length is 1. There
 *	is one group, of 1 to WEFT_WINOGRAD_MAX_CHANNELS input channels.
 * @side: 2 or 4. Patches of @side x @side outputs, a dilation apart, tile each image from its
 *	first pixel.
 * @pad: zero
 *
 * A patch is A' (the sum over input channels of U * (B' d B)) A, where d is the square of @side + 2
 * inputs under it, and * goes element by element. The weights are PACK's output for [1, @side + 2,
 * @side + 2, Ci, Co]. With U = G g G' for each filter g, the result is CONV's but for rounding.
 *
 * The points are 0, 1 and -1; or 0, NEAR, -NEAR, FAR and -FAR. M(x) is the product of (x - p) over
 * them, and M_p leaves out the factor of p. Each matrix has a row for each point, and then
 * one more:
 *
 *	B'	the coefficients of M_p, rising		those of M
 *	G	(1, p, p^2) / M_p(p)			(0, 0, 1)
 *	A	(1, p, ..., p^(@side - 1))		(0, ..., 0, 1)
 *
 * An input that is not finite makes the patches over it unspecified.
 */
struct weft_cmd_winograd {
	struct weft_cmd_conv conv;
	__u32 side;
	__u32 pad;
};

enum weft_pool_op {
	WEFT_POOL_MAX, /* ignores padding; NaN if any tap is; minus infinity with no taps */
	WEFT_POOL_MEAN, /* divides by the taps inside the input; 0 with none */
	WEFT_POOL_MEAN_PADDED, /* divides by the taps before the end of pad_after; 0 with none */
};

/**
 * struct weft_cmd_pool - pooling
 * @window: its geometry
 * @pad_after: for MEAN_PADDED, the padding that counts after the input; otherwise zero
 * @op: an enum weft_pool_op
 */
struct weft_cmd_pool {
	struct weft_cmd_window window;
	__u32 pad_after[3];
	__u32 op;
};

#define WEFT_SOFTMAX_LOG (1u << 0)

/**
 * struct weft_cmd_softmax - exp(x - max) / sum(exp(x - max)), or its logarithm
 * @flags: WEFT_SOFTMAX_*
 * @pad: zero
 *
 * As the formula gives, a row is all NaN if it holds a NaN or +inf, or nothing but -inf.
 */
struct weft_cmd_softmax {
	__u32 flags;
	__u32 pad;
};

#define WEFT_NORM_RMS (1u << 0) /* take the mean as zero */

/**
 * struct weft_cmd_norm - (x - mean) / sqrt(mean((x - mean)^2) + epsilon) * scale + bias
 * @flags: WEFT_NORM_*
 * @epsilon: bits of an F32
 */
struct weft_cmd_norm {
	__u32 flags;
	__u32 epsilon;
};

/* A query whose softmax is NaN, as when its scores are all minus infinity, gives zeros. */
#define WEFT_ATTENTION_ZERO_MASKED (1u << 0)

/**
 * struct weft_cmd_attention - softmax(q k' * scale + mask) v, with no matrix of scores in memory
 * @flags: WEFT_ATTENTION_*
 * @scale: bits of an F32
 *
 * D and Dv are at most the engine's max_head_size. With Lk = 0 the output is zero.
 *
 * A query sees the keys from its "first", or 0, up to but not including its "end", or Lk. Any
 * bounds are allowed, and the other keys score minus infinity. The values of a head do not matter,
 * even if they are NaN, below the least first of its queries, or from their greatest end on.
 */
struct weft_cmd_attention {
	__u32 flags;
	__u32 scale;
};

#define WEFT_SCATTER_MAX_UPDATES 65536 /* m; more take several commands */

enum weft_scatter_op {
	WEFT_SCATTER_SET,
	WEFT_SCATTER_ADD, /* from here on, as the step of that name in an expression */
	WEFT_SCATTER_MUL,
	WEFT_SCATTER_MIN,
	WEFT_SCATTER_MAX,
};

/**
 * struct weft_cmd_scatter - out[i, indices[i, j]] op= updates[i, j], for each j in rising order
 * @op: an enum weft_scatter_op. BOOL takes ADD and MAX as OR, and MUL and MIN as AND.
 * @pad: zero
 *
 * Indices are as for GATHER, and other elements stay as they are.
 */
struct weft_cmd_scatter {
	__u32 op;
	__u32 pad;
};

#define WEFT_SCAN_EXCLUSIVE (1u << 0) /* an element's own input is left out */

/**
 * struct weft_cmd_scan - running sums or products of numbers, taken one element after another
 * @op: WEFT_REDUCE_SUM or WEFT_REDUCE_PROD. F16 and BF16 accumulate in F32.
 * @flags: WEFT_SCAN_*
 */
struct weft_cmd_scan {
	__u32 op;
	__u32 flags;
};

#define WEFT_SORT_DESCENDING (1u << 0)
#define WEFT_SORT_MAX_SPAN 1024 /* with no runs, but see the engine's select_span */

/**
 * struct weft_cmd_sort - one level of a stable merge sort, which gives positions in a row of keys
 * @span: a power of two. A row is cut into spans of this many keys, and a shorter one at its end.
 * @keep: 1 to @span. The output lists, span by span, the first @keep positions in sorted order.
 * @flags: WEFT_SORT_*
 * @pad: zero
 *
 * Equal keys stay in the order of their positions. The two zeros are equal, and so are all NaNs,
 * which are greater than any number.
 *
 * Runs are the output of the level below: the same keys and flags, half the span, and a keep of
 * @keep or that half, whichever is less. Any other content makes the output unspecified.
 */
struct weft_cmd_sort {
	__u32 span;
	__u32 keep;
	__u32 flags;
	__u32 pad;
};

/**
 * struct weft_cmd_suppress - the greedy step of non-maximum suppression
 * @first: boxes before this one are already decided. (n - @first) * n is at most
 *	WEFT_CMD_MAX_DEPTH, so a long row takes several commands, each with a larger n.
 * @pad: zero
 *
 * The output comes in marking the candidates. Each from @first on, in order, loses its mark if
 * "limit" boxes before it have one, or if one of those overlaps it. A box is {low x, low y, high x,
 * high y}. Two overlap if their intersection has a positive width and height, and its area over
 * (one's area + the other's area - its area) is greater than the threshold.
 */
struct weft_cmd_suppress {
	__u32 first;
	__u32 pad;
};

/* Why a program was refused or a job failed. */
enum weft_fault_code {
	WEFT_FAULT_NONE,
	WEFT_FAULT_MALFORMED, /* the bytes break a rule of this file */
	WEFT_FAULT_UNSUPPORTED, /* well-formed, but beyond what the engine describes */
	WEFT_FAULT_REGION, /* a region is missing, too small or read-only; value is the slot */
	WEFT_FAULT_INDEX, /* an index in the data is out of range; value is that index */
	WEFT_FAULT_TIMEOUT, /* the job used more engine time than one job may */
	WEFT_FAULT_CANCELLED,
	WEFT_FAULT_DEPENDENCY, /* a job or fence that it waited for failed */
	WEFT_FAULT_NO_MEMORY,
	WEFT_FAULT_ENGINE, /* the engine itself failed; value is its own error code */
	WEFT_FAULT_WATCHDOG, /* the firmware stopped answering, or restarted */
	WEFT_FAULT_UNPLUGGED, /* the device is gone */
};

#define WEFT_FAULT_NO_COMMAND 0xffffffffu

/**
 * struct weft_fault - the verdict on a program or a job
 * @code: an enum weft_fault_code
 * @command: index of the command at fault, or WEFT_FAULT_NO_COMMAND
 * @value: see the code
 */
struct weft_fault {
	__u32 code;
	__u32 command;
	__s64 value;
};

/* The engine has memory of its own, and is fast only on that. */
#define WEFT_ENGINE_OWN_MEMORY (1u << 0)
/* QMATMUL and QCONV are faster than the same product in F32. */
#define WEFT_ENGINE_FAST_BYTES (1u << 1)
/* Its streams do run side by side. */
#define WEFT_ENGINE_PARALLEL_STREAMS (1u << 2)

/**
 * struct weft_engine_desc - all that a compiler may assume about an engine
 * @name: "cpu" or "hip"; NUL-terminated
 * @target: the instruction set or GPU, for people; NUL-terminated
 * @cmd_version: the newest WEFT_CMD_VERSION that it runs
 * @flags: WEFT_ENGINE_*
 * @memory_size: bytes of its own memory
 * @nr_units: threads or compute units
 * @panel_width: P of WEFT_KERNEL_PACK
 * @max_head_size: see struct weft_cmd_attention
 * @job_mflop: millions of operations that surely fit in one job's time limit, even on bad shapes
 * @types: per kernel, bit t is set if operands may have type t; zero for a kernel that it lacks.
 *	Operands whose type this file fixes, such as indices, are exempt; SUPPRESS's boxes and an
 *	EXPR's steps are not.
 * @nr_lanes: records of struct weft_cmd_times per command: one per thread, or one on a GPU
 * @byte_depth: Q of WEFT_KERNEL_PACK
 * @select_span: 0, or a longer span that SORT takes with no runs, if it keeps no more than
 *	WEFT_SORT_MAX_SPAN. A power of two.
 * @reserved: zero
 */
struct weft_engine_desc {
	char name[16];
	char target[64];
	__u32 cmd_version;
	__u32 flags;
	__u64 memory_size;
	__u32 nr_units;
	__u32 panel_width;
	__u32 max_head_size;
	__u32 job_mflop;
	__u32 types[64];
	__u32 nr_lanes;
	__u32 byte_depth;
	__u32 select_span;
	__u32 reserved[33];
};

/* Bytes in an element, or 0 if @type is not one. */
static inline __u32 weft_cmd_type_size(__u32 type)
{
	switch (type) {
	case WEFT_CMD_BOOL:
	case WEFT_CMD_U8:
	case WEFT_CMD_I8:
		return 1;
	case WEFT_CMD_U16:
	case WEFT_CMD_I16:
	case WEFT_CMD_F16:
	case WEFT_CMD_BF16:
		return 2;
	case WEFT_CMD_U32:
	case WEFT_CMD_I32:
	case WEFT_CMD_F32:
		return 4;
	case WEFT_CMD_U64:
	case WEFT_CMD_I64:
	case WEFT_CMD_F64:
		return 8;
	default:
		return 0;
	}
}

/* Positions that SORT gives for a row of @keys. */
static inline __u32 weft_sort_length(__u32 keys, __u32 span, __u32 keep)
{
	return keys / span * keep + (keys % span < keep ? keys % span : keep);
}

/* Whether MIXED_MATMUL takes codes of @bits in blocks of this length. */
static inline int weft_mixed_takes(__u32 bits, __u32 block)
{
	return (bits == 4 || bits == 8) && block >= WEFT_MIXED_MIN_BLOCK &&
	       block <= WEFT_CMD_MAX_DEPTH && !(block & (block - 1));
}

/* Arguments of an enum weft_expr_op, which is numbered in ranges for this. */
static inline __u32 weft_expr_arity(__u32 op)
{
	return (op >= WEFT_EXPR_CAST) + (op >= WEFT_EXPR_ADD) + (op >= WEFT_EXPR_SELECT);
}

#endif
