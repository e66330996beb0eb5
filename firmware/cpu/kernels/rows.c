// SPDX-License-Identifier: MIT
/* SOFTMAX and NORM: a tile is one row. */
#include <math.h>

#include "cpu/kernels/element.h"
#include "cpu/kernels/plane.h"

/* A scale or bias that is not contiguous is copied this many elements at a time. */
#define BLOCK 2048

enum {
	OUT,
	IN,
	SCALE,
	BIAS
};

static void rows_plan(struct cpu_op *op)
{
	struct nest *rows = op->plan;

	rows_init(rows, op);
	op->nr_tiles = rows->count;
	op->tile_ns = 30 + view_last_length(&op->views[OUT]) / 3;
}

static float *row_at(const struct cpu_call *call, const struct cursor *row, uint32_t view)
{
	return call_f32(call, view, cursor_offset(row, call->op->plan, &call->op->views[view]));
}

static void softmax_run(struct cpu_call *call)
{
	const struct cpu_variant *variant = call->op->machine->variant;
	const struct weft_cmd_softmax *params = call->op->params;
	const struct nest *rows = call->op->plan;
	size_t length = view_last_length(&call->op->views[OUT]);
	struct cursor row;

	cursor_seek(&row, rows, call->first);
	for (uint64_t tile = call->first; tile < call->end; tile++, cursor_next(&row, rows)) {
		const float *in = row_at(call, &row, IN);
		float *out = row_at(call, &row, OUT), max = variant->max(in, length);
		double sum;

		if (params->flags & WEFT_SOFTMAX_LOG) {
			/* In two steps, or a large maximum would swallow the logarithm. */
			sum = variant->sum_exp(NULL, in, length, max);
			variant->normalize(out, in, length, max, 1, NULL, NULL);
			variant->normalize(out, out, length, (float)log(sum), 1, NULL, NULL);
		} else {
			sum = variant->sum_exp(out, in, length, max);
			variant->normalize(out, out, length, 0, (float)(1 / sum), NULL, NULL);
		}
	}
}

/* Part of a row of the scale or the bias, made contiguous, or NULL if that is absent. */
static const float *affine_at(const struct cpu_call *call, const struct cursor *row, uint32_t index,
			      int64_t start, size_t count)
{
	const struct weft_cmd_view *view = &call->op->views[index];
	float *copy = (float *)call->scratch + (size_t)(index - SCALE) * BLOCK;
	struct plane part = { 0 };

	if (!view_is_present(view))
		return NULL;
	part.col_stride = view_last_stride(view);
	part.data = row_at(call, row, index) + start * part.col_stride;
	return plane_read(&part, 1, count, sizeof(float), copy);
}

static void norm_run(struct cpu_call *call)
{
	const struct cpu_variant *variant = call->op->machine->variant;
	const struct weft_cmd_norm *params = call->op->params;
	const struct nest *rows = call->op->plan;
	uint32_t length = view_last_length(&call->op->views[OUT]);
	struct cursor row;

	cursor_seek(&row, rows, call->first);
	for (uint64_t tile = call->first; tile < call->end; tile++, cursor_next(&row, rows)) {
		const float *in = row_at(call, &row, IN);
		float *out = row_at(call, &row, OUT), mean = 0, variance, factor;

		if (!(params->flags & WEFT_NORM_RMS))
			mean = (float)(variant->sum(in, length) / length);
		variance = (float)(variant->sum_squares(in, length, mean) / length);
		factor = 1 / sqrtf(variance + f32_from_bits(params->epsilon));

		for (uint32_t start = 0; start < length; start += BLOCK) {
			size_t count = min_u64(BLOCK, length - start);

			variant->normalize(out + start, in + start, count, mean, factor,
					   affine_at(call, &row, SCALE, start, count),
					   affine_at(call, &row, BIAS, start, count));
		}
	}
}

const struct cpu_kernel weft_cpu_softmax = {
	.plan_size = sizeof(struct nest),
	.plan = rows_plan,
	.run = softmax_run,
	.flush_denormals = true,
};

const struct cpu_kernel weft_cpu_norm = {
	.plan_size = sizeof(struct nest),
	.plan = rows_plan,
	.run = norm_run,
};
