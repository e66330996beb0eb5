// SPDX-License-Identifier: MIT
/*
 * REDUCE: a tile is a run of outputs.
 *
 * Any reduction can go one output at a time, in 64-bit arithmetic. F32 also has vector forms: along
 * the reduced axes, or across the outputs when those are the closer together in memory.
 */
#include <math.h>
#include <stdlib.h>

#include "cpu/kernels/convert.h"
#include "cpu/kernels/plane.h"

/* Shorter reductions than this go across the outputs, however far apart those are. */
#define SHORT_REDUCTION 16
/* Sums across the outputs go over to double after this many terms. */
#define SUM_TERMS 64
#define TILE_ELEMENTS (1u << 16)
#define MIN_ACROSS 16

enum {
	OUT,
	IN
};

struct reduce_plan {
	struct grid outputs; /* its patches have one row */
	struct grid terms;
	uint64_t count; /* of terms */
	bool across;
	bool by_rows; /* as well, for sums of outputs that are contiguous in the input */
};

/* A number in the 64-bit type that its reduction uses. */
union number {
	double f;
	int64_t i;
	uint64_t u;
};

struct reduce_scratch {
	struct element_block terms;
	struct element_block wide;
	struct element_block partial;
	struct element_block spare[2];
	union number results[BLOCK_ELEMENTS];
};

struct total {
	union number value;
	uint64_t seen;
	uint64_t best; /* the position of @value */
};

static uint32_t reduce_op(const struct cpu_op *op)
{
	return ((const struct weft_cmd_reduce *)op->params)->op;
}

static bool is_sum(uint32_t op)
{
	return op == WEFT_REDUCE_SUM || op == WEFT_REDUCE_MEAN;
}

static bool is_position(uint32_t op)
{
	return op == WEFT_REDUCE_ARGMAX || op == WEFT_REDUCE_ARGMIN;
}

static bool wants_greatest(uint32_t op)
{
	return op == WEFT_REDUCE_MAX || op == WEFT_REDUCE_ARGMAX;
}

static uint32_t number_type(uint32_t type)
{
	return type_is_float(type) ? WEFT_CMD_F64 : wide_type(type);
}

static bool has_vector_form(const struct cpu_op *op)
{
	return op->views[IN].type == WEFT_CMD_F32 && !is_position(reduce_op(op)) &&
	       reduce_op(op) != WEFT_REDUCE_PROD;
}

static void reduce_plan(struct cpu_op *op)
{
	const struct weft_cmd_view *in = &op->views[IN];
	struct reduce_plan *plan = op->plan;
	struct grid *outputs = &plan->outputs, *terms = &plan->terms;
	const struct nest_spec kept = {
		.views = op->views,
		.view_mask = 1u << OUT | 1u << IN,
		.end_axis = op->views[OUT].rank,
	};
	const struct nest_spec reduced = {
		.views = in,
		.view_mask = 1,
		.first_axis = kept.end_axis,
		.end_axis = in->rank,
		.reorder = !is_position(reduce_op(op)),
	};
	uint64_t width;

	weft_cpu_grid_init(terms, &reduced, BLOCK_ELEMENTS);
	plan->count = terms->outer.count * terms->row.length * terms->col.length;

	weft_cpu_nest_init(&outputs->outer, &kept);
	weft_cpu_nest_sink(&outputs->outer, in);
	outputs->col = weft_cpu_nest_pop(&outputs->outer);
	outputs->row = (struct loop){ .length = 1 };
	plan->across =
		(has_vector_form(op) || (in->type == WEFT_CMD_F32 && is_position(reduce_op(op)))) &&
		plan->count && outputs->col.length >= 4 &&
		(plan->count < SHORT_REDUCTION ||
		 llabs(loop_stride(&outputs->col, in)) < llabs(loop_stride(&terms->col, in)));

	plan->by_rows = plan->across && is_sum(reduce_op(op)) &&
			loop_stride(&outputs->col, in) == 1 && terms->col.length >= 4;

	width = TILE_ELEMENTS / (plan->count + 1);
	if (plan->by_rows)
		width = max_u64(width, 4 * MIN_ACROSS);
	width = plan->across ?
			clamp_u64(width / MIN_ACROSS * MIN_ACROSS, MIN_ACROSS, BLOCK_ELEMENTS) :
			clamp_u64(width / 16, 1, BLOCK_ELEMENTS);
	weft_cpu_grid_cut(outputs, width, width);
	op->nr_tiles = outputs->nr_patches;
	if (plan->across)
		op->tile_ns = 30 + (plan->count + 4) * (outputs->patch_cols + 64) / 8;
	else
		op->tile_ns =
			outputs->patch_cols * (30 + plan->count / (has_vector_form(op) ? 6 : 1));
}

/* The lowest value of an integer type or BOOL, or its highest. */
static uint64_t integer_limit(uint32_t type, bool highest)
{
	uint32_t bits = 8 * weft_cmd_type_size(type);
	uint64_t ones = bits < 64 ? (1ull << bits) - 1 : UINT64_MAX;

	if (type == WEFT_CMD_I8 || type == WEFT_CMD_I16 || type == WEFT_CMD_I32 ||
	    type == WEFT_CMD_I64)
		return highest ? ones >> 1 : ~(ones >> 1);
	return highest ? ones : 0;
}

static union number identity(uint32_t op, uint32_t type)
{
	bool is_float = type_is_float(type);

	if (is_sum(op))
		return (union number){ 0 };
	if (op == WEFT_REDUCE_PROD)
		return is_float ? (union number){ .f = 1 } : (union number){ .u = 1 };
	if (is_float)
		return (union number){ .f = wants_greatest(op) ? -INFINITY : INFINITY };
	return (union number){ .u = integer_limit(type, !wants_greatest(op)) };
}

/* @ordered is the member to compare, and @wrapping the one to add and multiply. */
#define DEFINE_FOLD(name, ordered, wrapping, is_nan)                                             \
	static void name(uint32_t op, struct total *total, const union number *in, size_t count) \
	{                                                                                        \
		union number value = total->value;                                               \
		bool greatest = wants_greatest(op);                                              \
                                                                                                 \
		for (size_t i = 0; i < count; i++) {                                             \
			union number x = in[i];                                                  \
                                                                                                 \
			if (is_sum(op)) {                                                        \
				value.wrapping += x.wrapping;                                    \
			} else if (op == WEFT_REDUCE_PROD) {                                     \
				value.wrapping *= x.wrapping;                                    \
			} else if (!(greatest ? x.ordered <= value.ordered :                     \
						x.ordered >= value.ordered) &&                   \
				   !(is_nan)) {                                                  \
				value = x;                                                       \
				total->best = total->seen + i;                                   \
			}                                                                        \
		}                                                                                \
		total->value = value;                                                            \
		total->seen += count;                                                            \
	}

DEFINE_FOLD(fold_f64, f, f, isnan(value.f))
DEFINE_FOLD(fold_i64, i, u, false)
DEFINE_FOLD(fold_u64, u, u, false)

static step_fn *vector_step(const struct cpu_op *op)
{
	step_fn *const *steps = op->machine->variant->steps;

	if (is_sum(reduce_op(op)))
		return steps[WEFT_EXPR_ADD];
	return steps[wants_greatest(reduce_op(op)) ? WEFT_EXPR_MAX : WEFT_EXPR_MIN];
}

static void fold_block(const struct cpu_call *call, struct total *total, const void *in,
		       size_t count)
{
	uint32_t op = reduce_op(call->op), type = call->op->views[IN].type;
	struct reduce_scratch *scratch = call->scratch;
	void *wide = scratch->wide.data;
	union number extreme;

	if (has_vector_form(call->op)) {
		if (is_sum(op)) {
			total->value.f += call->op->machine->variant->sum(in, count);
			return;
		}
		extreme.f = call->op->machine->variant->extreme(in, count, wants_greatest(op));
		fold_f64(op, total, &extreme, 1);
		return;
	}
	/* Few blocks hold a new extreme, and only those need a search for its position. */
	if (type == WEFT_CMD_F32 && is_position(op) && total->seen) {
		extreme.f = call->op->machine->variant->extreme(in, count, wants_greatest(op));
		if (wants_greatest(op) ? extreme.f <= total->value.f :
					 extreme.f >= total->value.f) {
			total->seen += count;
			return;
		}
	}
	weft_cpu_cast(number_type(type), wide, type, in, count, scratch->spare);
	if (type_is_float(type))
		fold_f64(op, total, wide, count);
	else if (type == WEFT_CMD_U64)
		fold_u64(op, total, wide, count);
	else
		fold_i64(op, total, wide, count);
}

static union number reduce_one(const struct cpu_call *call, uint64_t offset)
{
	const struct weft_cmd_view *in = &call->op->views[IN];
	const struct reduce_plan *plan = call->op->plan;
	struct total total = { .value = identity(reduce_op(call->op), in->type) };
	struct reduce_scratch *scratch = call->scratch;
	size_t size = weft_cmd_type_size(in->type);
	struct patch patch;

	if (plan->count)
		patch_seek(&patch, &plan->terms, 0);
	for (uint64_t left = plan->count; left; patch_next(&patch, &plan->terms)) {
		struct plane terms = patch_plane(&patch, &plan->terms, call, IN, size);
		size_t count = (size_t)patch.rows * patch.cols;

		terms.data = (void *)((uintptr_t)terms.data + offset * size);
		fold_block(call, &total,
			   plane_read(&terms, patch.rows, patch.cols, size, scratch->terms.data),
			   count);
		left -= count;
	}
	return is_position(reduce_op(call->op)) ? (union number){ .u = total.best } : total.value;
}

/* Rows that are contiguous are summed where they lie, in registers, a batch at a time. */
static void reduce_rows(const struct cpu_call *call, uint64_t offset, size_t width)
{
	const struct weft_cmd_view *in = &call->op->views[IN];
	const struct reduce_plan *plan = call->op->plan;
	struct reduce_scratch *scratch = call->scratch;
	const float *rows[SUM_TERMS];
	struct taps taps = { TAPS_SUM, .channels = width, .in = rows,
			     .out = (float *)scratch->partial.data };
	uint64_t step = loop_stride(&plan->terms.col, in);
	struct grid terms = plan->terms;
	struct patch term;

	terms.patch_rows = 1;
	terms.patch_cols = SUM_TERMS;
	patch_seek(&term, &terms, 0);
	memset(scratch->results, 0, width * sizeof(scratch->results[0]));
	for (uint64_t left = plan->count; left; left -= taps.count, patch_next(&term, &terms)) {
		uint64_t first = offset + patch_offset(&term, &terms, in);

		for (taps.count = 0; taps.count < term.cols; taps.count++)
			rows[taps.count] = call_f32(call, IN, first + taps.count * step);
		call->op->machine->variant->taps(&taps);
		for (size_t i = 0; i < width; i++)
			scratch->results[i].f += taps.out[i];
	}
}

/* Written without branches, so that it becomes vector code. */
static void keep_better(float *restrict best, uint32_t *restrict positions,
			const float *restrict in, size_t width, uint32_t position, float sign)
{
	for (size_t i = 0; i < width; i++) {
		float x = in[i] * sign;
		bool better = !(x <= best[i]) & (best[i] == best[i]);

		best[i] = better ? x : best[i];
		positions[i] = better ? position : positions[i];
	}
}

static void reduce_across(const struct cpu_call *call, uint64_t offset, size_t width)
{
	const struct weft_cmd_view *in = &call->op->views[IN];
	const struct reduce_plan *plan = call->op->plan;
	struct reduce_scratch *scratch = call->scratch;
	struct plane row = { .col_stride = loop_stride(&plan->outputs.col, in) };
	float *partial = (float *)scratch->partial.data;
	bool sum = is_sum(reduce_op(call->op));
	bool finds = is_position(reduce_op(call->op));
	uint32_t *positions = (uint32_t *)scratch->wide.data;
	step_fn *step = vector_step(call->op);
	struct grid terms = plan->terms;
	struct patch term;
	uint32_t held = 0;

	terms.patch_rows = 1;
	terms.patch_cols = 1;
	patch_seek(&term, &terms, 0);
	memset(scratch->results, 0, width * sizeof(scratch->results[0]));
	for (size_t i = 0; finds && i < width; i++) {
		partial[i] = -INFINITY;
		positions[i] = 0;
	}
	for (uint64_t left = plan->count; left--; patch_next(&term, &terms)) {
		const float *x;

		row.data = call_f32(call, IN, offset + patch_offset(&term, &terms, in));
		x = plane_read(&row, 1, width, sizeof(float), scratch->terms.data);
		if (finds) {
			keep_better(partial, positions, x, width, held++,
				    wants_greatest(reduce_op(call->op)) ? 1 : -1);
			continue;
		}
		if (held++)
			step(partial, partial, x, width);
		else
			memcpy(partial, x, width * sizeof(float));
		if (left && !(sum && held == SUM_TERMS))
			continue;
		for (size_t i = 0; i < width; i++)
			scratch->results[i].f =
				sum ? scratch->results[i].f + partial[i] : partial[i];
		held = 0;
	}
	for (size_t i = 0; finds && i < width; i++)
		scratch->results[i].u = positions[i];
}

static void divide(union number *sums, size_t width, uint32_t type, uint64_t count)
{
	for (size_t i = 0; i < width; i++) {
		if (type_is_float(type))
			sums[i].f = count ? sums[i].f / (double)count : NAN;
		else if (type == WEFT_CMD_U64)
			sums[i].u /= max_u64(count, 1);
		else
			sums[i].i /= (int64_t)max_u64(count, 1);
	}
}

static void reduce_run(struct cpu_call *call)
{
	const struct weft_cmd_view *out = &call->op->views[OUT], *in = &call->op->views[IN];
	const struct reduce_plan *plan = call->op->plan;
	struct reduce_scratch *scratch = call->scratch;
	const struct plane results = plane_dense(scratch->terms.data, BLOCK_ELEMENTS);
	const struct grid *grid = &plan->outputs;
	size_t size = weft_cmd_type_size(out->type);
	struct patch patch;

	patch_seek(&patch, grid, call->first);
	for (uint64_t tile = call->first; tile < call->end; tile++, patch_next(&patch, grid)) {
		const struct plane to = patch_plane(&patch, grid, call, OUT, size);
		uint64_t offset = patch_offset(&patch, grid, in);

		if (plan->by_rows) {
			reduce_rows(call, offset, patch.cols);
		} else if (plan->across) {
			reduce_across(call, offset, patch.cols);
		} else {
			for (uint64_t i = 0; i < patch.cols; i++)
				scratch->results[i] =
					reduce_one(call, offset + i * loop_stride(&grid->col, in));
		}
		if (reduce_op(call->op) == WEFT_REDUCE_MEAN)
			divide(scratch->results, patch.cols, in->type, plan->count);
		weft_cpu_cast(out->type, results.data, number_type(out->type), scratch->results,
			      patch.cols, scratch->spare);
		weft_cpu_plane_copy(&to, &results, 1, patch.cols, size);
	}
}

const struct cpu_kernel weft_cpu_reduce = {
	.plan_size = sizeof(struct reduce_plan),
	.plan = reduce_plan,
	.run = reduce_run,
};
