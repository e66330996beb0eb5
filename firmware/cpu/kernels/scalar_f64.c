// SPDX-License-Identifier: MIT
/* POOL, SOFTMAX and NORM for F64, with no vectors: a tile is an element or a row. */
#include <math.h>

#include "cpu/kernels/element.h"
#include "cpu/kernels/window.h"

enum {
	OUT,
	IN,
	SCALE,
	BIAS
};

static double *f64_at(const struct cpu_call *call, uint32_t view, uint64_t offset)
{
	return call_at(call, view, offset, sizeof(double));
}

static double max_or_nan(double a, double b)
{
	return isnan(a) || a > b ? a : b;
}

static void pooling_plan(struct cpu_op *op)
{
	const struct weft_cmd_pool *params = op->params;

	op->nr_tiles = pixel_count(&op->views[OUT]) * op->views[OUT].shape[CHANNEL_AXIS];
	op->tile_ns = 30 + 5 * tap_count(&params->window);
}

static double pool_one(const struct cpu_call *call, const struct footprint *print, uint64_t channel)
{
	const struct weft_cmd_pool *params = call->op->params;
	const struct weft_cmd_window *window = &params->window;
	const struct weft_cmd_view *in = &call->op->views[IN];
	double max = -INFINITY, sum = 0, count = 0;
	struct tap tap = { 0 };

	for (uint64_t left = tap_count(window); left; left--, tap_next(&tap, window)) {
		double x;

		if (!tap_is_inside(&tap, print, window, in, SPATIAL))
			continue;
		x = *f64_at(call, IN, print->offset + tap_offset(&tap, window, in) + channel);
		max = max_or_nan(max, x);
		sum += x;
		count++;
	}
	if (params->op == WEFT_POOL_MAX)
		return max;
	if (params->op == WEFT_POOL_MEAN_PADDED) {
		count = 1;
		for (int i = 0; i < SPATIAL; i++)
			count *= taps_before(print, window, i,
					     (int64_t)in->shape[1 + i] + params->pad_after[i]);
	}
	return count > 0 ? sum / count : 0;
}

static void pooling_run(struct cpu_call *call)
{
	const struct weft_cmd_view *out = &call->op->views[OUT];
	const struct weft_cmd_pool *params = call->op->params;

	for (uint64_t tile = call->first; tile < call->end; tile++) {
		struct pixel pixel = pixel_seek(out, tile / out->shape[CHANNEL_AXIS]);
		uint64_t channel = tile % out->shape[CHANNEL_AXIS];
		struct footprint print;

		footprint_find(&print, &pixel, &params->window, &call->op->views[IN]);
		*f64_at(call, OUT, pixel_offset(&pixel, out) + channel) =
			pool_one(call, &print, channel);
	}
}

static void rows_plan(struct cpu_op *op)
{
	struct nest *rows = op->plan;

	rows_init(rows, op);
	op->nr_tiles = rows->count;
	op->tile_ns = 50 + 10ull * view_last_length(&op->views[OUT]);
}

static void softmax_run(struct cpu_call *call)
{
	const struct weft_cmd_softmax *params = call->op->params;
	size_t length = view_last_length(&call->op->views[OUT]);
	uint64_t at[WEFT_CMD_MAX_VIEWS] = { 0 };

	for (uint64_t row = call->first; row < call->end; row++) {
		double max = -INFINITY, sum = 0, log_sum, *in, *out;

		rows_find(call->op->plan, call->op, row, at);
		in = f64_at(call, IN, at[IN]);
		out = f64_at(call, OUT, at[OUT]);
		for (size_t i = 0; i < length; i++)
			max = max_or_nan(max, in[i]);
		for (size_t i = 0; i < length; i++)
			sum += exp(in[i] - max);
		log_sum = log(sum);
		for (size_t i = 0; i < length; i++)
			out[i] = params->flags & WEFT_SOFTMAX_LOG ? in[i] - max - log_sum :
								    exp(in[i] - max) / sum;
	}
}

/* Element @i of a row of the scale or the bias, or @absent. */
static double affine_at(const struct cpu_call *call, uint32_t index, const uint64_t *at, uint64_t i,
			double absent)
{
	const struct weft_cmd_view *view = &call->op->views[index];

	return view_is_present(view) ?
		       *f64_at(call, index, at[index] + i * view_last_stride(view)) :
		       absent;
}

static void norm_run(struct cpu_call *call)
{
	const struct weft_cmd_norm *params = call->op->params;
	uint32_t length = view_last_length(&call->op->views[OUT]);
	uint64_t at[WEFT_CMD_MAX_VIEWS] = { 0 };

	for (uint64_t row = call->first; row < call->end; row++) {
		double mean = 0, squares = 0, deviation, *in, *out;

		rows_find(call->op->plan, call->op, row, at);
		in = f64_at(call, IN, at[IN]);
		out = f64_at(call, OUT, at[OUT]);
		for (size_t i = 0; i < length && !(params->flags & WEFT_NORM_RMS); i++)
			mean += in[i];
		mean /= length;
		for (size_t i = 0; i < length; i++)
			squares += (in[i] - mean) * (in[i] - mean);
		deviation = sqrt(squares / length + f32_from_bits(params->epsilon));
		for (size_t i = 0; i < length; i++)
			out[i] = (in[i] - mean) / deviation * affine_at(call, SCALE, at, i, 1) +
				 affine_at(call, BIAS, at, i, 0);
	}
}

const struct cpu_kernel weft_cpu_scalar_pooling = {
	.plan = pooling_plan,
	.run = pooling_run,
};

const struct cpu_kernel weft_cpu_scalar_softmax = {
	.plan_size = sizeof(struct nest),
	.plan = rows_plan,
	.run = softmax_run,
};

const struct cpu_kernel weft_cpu_scalar_norm = {
	.plan_size = sizeof(struct nest),
	.plan = rows_plan,
	.run = norm_run,
};
