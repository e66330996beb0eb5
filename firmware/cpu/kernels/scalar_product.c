// SPDX-License-Identifier: MIT
/*
 * MATMUL and CONV for F64 and integers, which must be right rather than fast.
 *
 * A tile is one row or pixel of one panel, or a single element if the sum is long.
 */
#include <math.h>

#include "cpu/kernels/element.h"
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/window.h"

#define LONG_SUM (1u << 16)

struct product_plan {
	struct nest rows;
	uint64_t depth;
	uint32_t cols; /* of one group */
	uint32_t width; /* of a tile */
	uint64_t across; /* tiles in a group */
};

/* Integers of either size and sign share their low bits with these. */
union number {
	double f;
	uint64_t u;
};

struct tile {
	const struct cpu_call *call;
	bool is_float;
	size_t size;
	size_t count; /* of columns */
	uint64_t b; /* the offset of the next row of B */
	int64_t b_down;
	int64_t b_across;
	union number sums[MAX_PANEL];
};

static void product_plan(struct cpu_op *op, uint64_t rows, uint64_t depth, uint32_t groups)
{
	struct product_plan *plan = op->plan;

	plan->depth = depth;
	plan->cols = view_last_length(&op->views[GEMM_OUT]) / groups;
	plan->width = depth > LONG_SUM ? 1 : op->machine->variant->panel;
	plan->across = div_up(plan->cols, plan->width);
	op->nr_tiles = rows * groups * plan->across;
	op->tile_ns = 50 + depth * (3 + min_u64(plan->width, plan->cols));
}

/* Starts at column @col of a packed @group. */
static struct tile tile_begin(const struct cpu_call *call, uint64_t group, uint64_t col)
{
	const struct product_plan *plan = call->op->plan;
	uint64_t panel = call->op->machine->variant->panel;
	uint32_t type = call->op->views[GEMM_OUT].type;

	return (struct tile){
		.call = call,
		.is_float = type == WEFT_CMD_F64,
		.size = weft_cmd_type_size(type),
		.count = min_u64(plan->width, plan->cols - col),
		.b = (group * div_up(plan->cols, panel) + col / panel) * plan->depth * panel +
		     col % panel,
		.b_down = (int64_t)panel,
		.b_across = 1,
	};
}

static inline union number load(const struct tile *tile, uint32_t view, uint64_t offset)
{
	return (union number){ .u = element_load(call_at(tile->call, view, offset, tile->size),
						 tile->size) };
}

static inline void accumulate(struct tile *tile, union number a)
{
	for (size_t i = 0; i < tile->count; i++) {
		union number b = load(tile, GEMM_B, tile->b + i * tile->b_across);

		if (tile->is_float)
			tile->sums[i].f += a.f * b.f;
		else
			tile->sums[i].u += a.u * b.u;
	}
	tile->b += tile->b_down;
}

static double activate(double x, const struct weft_cmd_epilogue *epilogue)
{
	double alpha = f32_from_bits(epilogue->alpha), beta = f32_from_bits(epilogue->beta);

	switch (epilogue->activation) {
	case WEFT_ACTIVATION_CLAMP:
		return isnan(x) ? x : fmin(fmax(x, alpha), beta);
	case WEFT_ACTIVATION_GELU:
		return erfc(-M_SQRT1_2 * x) / 2 * x;
	case WEFT_ACTIVATION_GELU_TANH:
		return x / (1 + exp(-M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x)));
	case WEFT_ACTIVATION_LEAKY:
		return x < 0 ? alpha * x : x;
	case WEFT_ACTIVATION_SWISH:
		return x / (1 + exp(-alpha * x));
	case WEFT_ACTIVATION_HARD_SWISH:
		return x * fmin(fmax(alpha * x + beta, 0), 1);
	default:
		return x;
	}
}

/* @out and @addend are the offsets of the row. Both kernels' parameters start with the epilogue. */
static void tile_finish(const struct tile *tile, uint64_t out, uint64_t addend, uint64_t col)
{
	const struct cpu_call *call = tile->call;

	for (size_t i = 0; i < tile->count; i++, col++) {
		union number sum = tile->sums[i];

		for (uint32_t view = GEMM_BIAS; view <= GEMM_ADDEND; view++) {
			union number term;

			if (!view_is_present(&call->op->views[view]))
				continue;
			term = load(tile, view, (view == GEMM_ADDEND ? addend : 0) + col);
			if (tile->is_float)
				sum.f += term.f;
			else
				sum.u += term.u;
		}
		if (tile->is_float)
			sum.f = activate(sum.f, call->op->params);
		element_store(call_at(call, GEMM_OUT, out + col, tile->size), sum.u, tile->size);
	}
}

/* The leading axes stay apart, so that a cursor over them serves B too. */
static void matmul_plan(struct cpu_op *op)
{
	const struct nest_spec spec = { op->views, .end_axis = op->views[GEMM_OUT].rank - 1,
					.lone_axes = ~0u };
	struct product_plan *plan = op->plan;

	weft_cpu_nest_init(&plan->rows, &spec);
	product_plan(op, plan->rows.count, view_last_length(&op->views[GEMM_A]), 1);
}

static void matmul_run(struct cpu_call *call)
{
	const struct weft_cmd_view *views = call->op->views;
	const struct weft_cmd_matmul *params = call->op->params;
	const struct product_plan *plan = call->op->plan;
	struct weft_cmd_view batches = views[GEMM_B];

	batches.strides[batches.rank - 2] = 0;
	for (uint64_t number = call->first; number < call->end; number++) {
		uint64_t col = number % plan->across * plan->width, a;
		struct tile tile = tile_begin(call, 0, col);
		struct cursor row;

		cursor_seek(&row, &plan->rows, number / plan->across);
		a = cursor_offset(&row, &plan->rows, &views[GEMM_A]);
		if (!(params->flags & WEFT_MATMUL_PACKED)) {
			tile.b_down = views[GEMM_B].strides[batches.rank - 2];
			tile.b_across = view_last_stride(&batches);
			tile.b = cursor_offset(&row, &plan->rows, &batches) + col * tile.b_across;
		}
		for (uint64_t k = 0; k < plan->depth; k++)
			accumulate(&tile,
				   load(&tile, GEMM_A, a + k * view_last_stride(&views[GEMM_A])));
		tile_finish(&tile, cursor_offset(&row, &plan->rows, &views[GEMM_OUT]),
			    cursor_offset(&row, &plan->rows, &views[GEMM_ADDEND]), col);
	}
}

static void conv_plan(struct cpu_op *op)
{
	const struct weft_cmd_conv *params = op->params;
	uint32_t groups = op->views[GEMM_B].shape[0];

	product_plan(op, pixel_count(&op->views[GEMM_OUT]),
		     tap_count(&params->window) * (op->views[GEMM_A].shape[CHANNEL_AXIS] / groups),
		     groups);
}

static void conv_run(struct cpu_call *call)
{
	const struct weft_cmd_view *views = call->op->views, *in = &views[GEMM_A];
	const struct weft_cmd_conv *params = call->op->params;
	const struct product_plan *plan = call->op->plan;
	uint64_t groups = views[GEMM_B].shape[0], channels = in->shape[CHANNEL_AXIS] / groups;

	for (uint64_t number = call->first; number < call->end; number++) {
		uint64_t col = number % plan->across * plan->width;
		uint64_t group = number / plan->across % groups;
		struct pixel pixel = pixel_seek(&views[GEMM_OUT], number / plan->across / groups);
		struct tile tile = tile_begin(call, group, col);
		struct footprint print;
		struct tap tap = { 0 };

		footprint_find(&print, &pixel, &params->window, in);
		for (uint64_t k = 0; k < plan->depth;
		     k += channels, tap_next(&tap, &params->window)) {
			bool inside = tap_is_inside(&tap, &print, &params->window, in, SPATIAL);
			uint64_t a = print.offset + tap_offset(&tap, &params->window, in) +
				     group * channels;

			for (uint64_t i = 0; i < channels; i++)
				accumulate(&tile, inside ? load(&tile, GEMM_A, a + i) :
							   (union number){ 0 });
		}
		tile_finish(&tile, pixel_offset(&pixel, &views[GEMM_OUT]),
			    pixel_offset(&pixel, &views[GEMM_ADDEND]), group * plan->cols + col);
	}
}

const struct cpu_kernel weft_cpu_scalar_matmul = {
	.plan_size = sizeof(struct product_plan),
	.plan = matmul_plan,
	.run = matmul_run,
};

const struct cpu_kernel weft_cpu_scalar_conv = {
	.plan_size = sizeof(struct product_plan),
	.plan = conv_plan,
	.run = conv_run,
};
