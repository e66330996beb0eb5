// SPDX-License-Identifier: MIT
/* The inner loops for one instruction set. build.mk compiles this once for each, as VARIANT. */
#include "cpu/variant.h"
#include "cpu/vector/depthwise.h"
#include "cpu/vector/integers.h"
#include "cpu/vector/multiply.h"
#include "cpu/vector/rows.h"
#include "cpu/vector/slide.h"
#include "cpu/vector/steps.h"
#include "cpu/vector/taps.h"
#include "cpu/vector/winograd.h"

extern const struct cpu_streams VARIANT_SYMBOL(weft_cpu_streams_);

const struct cpu_variant VARIANT_SYMBOL(weft_cpu_) = {
	.name = SIMD_NAME,
	.panel = PANEL,
	.tile_panels = TILE_PANELS,
	.tile_rows = TILE_PANELS == 2 ? PAIR_ROWS : TILE_ROWS,
	.flop_per_ns = FLOP_PER_NS,
	.multiply = multiply,
	.filter = filter,
	.slide = slide_window,
	.taps = reduce_taps,
	.spread_patch = spread_patch,
	.gather_patch = gather_patch,
	.steps = {
		[WEFT_EXPR_NEG] = step_neg,
		[WEFT_EXPR_ABS] = step_abs,
		[WEFT_EXPR_SIGN] = step_sign,
		[WEFT_EXPR_FLOOR] = step_floor,
		[WEFT_EXPR_CEIL] = step_ceil,
		[WEFT_EXPR_ROUND] = step_round,
		[WEFT_EXPR_SQRT] = step_sqrt,
		[WEFT_EXPR_EXP] = step_exp,
		[WEFT_EXPR_LOG] = step_log,
		[WEFT_EXPR_SIN] = step_sin,
		[WEFT_EXPR_COS] = step_cos,
		[WEFT_EXPR_TANH] = step_tanh,
		[WEFT_EXPR_ERF] = step_erf,
		[WEFT_EXPR_SIGMOID] = step_sigmoid,
		[WEFT_EXPR_GELU] = step_gelu,
		[WEFT_EXPR_EXPM1] = step_expm1,
		[WEFT_EXPR_LOG1P] = step_log1p,
		[WEFT_EXPR_ADD] = step_add,
		[WEFT_EXPR_SUB] = step_sub,
		[WEFT_EXPR_MUL] = step_mul,
		[WEFT_EXPR_DIV] = step_div,
		[WEFT_EXPR_MIN] = step_min,
		[WEFT_EXPR_MAX] = step_max,
		[WEFT_EXPR_EQ] = step_eq,
		[WEFT_EXPR_LT] = step_lt,
		[WEFT_EXPR_LE] = step_le,
	},
	.to_f32 = {
		[WEFT_CMD_U8] = step_from_u8,
		[WEFT_CMD_I8] = step_from_i8,
		[WEFT_CMD_I32] = step_from_i32,
	},
	.f32_to_byte = step_to_byte,
	.ready_row = ready_row,
	.ready_panel = ready_panel,
	.multiply_bytes = multiply_bytes,
	.sum = row_sum,
	.sum_squares = row_sum_squares,
	.extreme = row_extreme,
	.max = row_max,
	.scale_max = row_scale_max,
	.sum_exp = row_sum_exp,
	.normalize = row_normalize,
	.streams = &VARIANT_SYMBOL(weft_cpu_streams_),
};
