// SPDX-License-Identifier: MIT
/* CONV: a product for gemm.c whose rows are output pixels, and whose runs are their taps. */
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/window.h"

/* With fewer channels than this, runs are too short for the inner loop to get going. */
#define FEW_CHANNELS 32
#define NR_ZEROS 2048

_Static_assert(NR_ZEROS >= GEMM_MAX_DEPTH, "a run of padding must fit");

struct conv_plan {
	struct gemm_plan gemm;
	uint32_t groups;
	uint32_t channels; /* of the input, in one group */
	uint32_t run_taps; /* 1, or the window's whole width where that is contiguous */
	bool one_table; /* of pointers serves every group, since it covers the whole depth */
};

struct conv_pass {
	struct gemm_pass gemm;
	uint64_t first_channel;
	bool has_table;
	struct footprint prints[STRIP_MAX_ROWS];
};

static const float zeros[NR_ZEROS] LINE_ALIGNED;

static void conv_plan(struct cpu_op *op)
{
	const struct weft_cmd_view *out = &op->views[GEMM_OUT], *in = &op->views[GEMM_A];
	const struct weft_cmd_window *window = &((const struct weft_cmd_conv *)op->params)->window;
	struct conv_plan *plan = op->plan;

	plan->groups = op->views[GEMM_B].shape[0];
	plan->channels = in->shape[CHANNEL_AXIS] / plan->groups;
	plan->run_taps = 1;
	if (plan->channels < FEW_CHANNELS && window->dilation[2] == 1 &&
	    in->strides[3] == plan->channels)
		plan->run_taps = window->size[2];

	plan->gemm = (struct gemm_plan){
		.rows = pixel_count(out),
		.cols = out->shape[CHANNEL_AXIS] / plan->groups,
		.nr_runs = plan->channels ? tap_count(window) / plan->run_taps : 1,
		.run = plan->channels * plan->run_taps,
		.packed = true,
	};
	weft_cpu_gemm_plan(op, &plan->gemm, plan->groups);
	plan->one_table = plan->run_taps == 1 && in->shape[CHANNEL_AXIS] <= NR_ZEROS &&
			  plan->gemm.block_runs == plan->gemm.nr_runs &&
			  plan->gemm.block_run == plan->gemm.run;
}

/* A run of several taps may be padding in part, and is then put together in @copy. */
static const float *clip_run(const struct cpu_call *call, const struct footprint *print,
			     const struct gemm_block *block, uint64_t offset, float *copy)
{
	const struct conv_plan *plan = call->op->plan;
	int64_t start = print->origin[2], width = call->op->views[GEMM_A].shape[3], first, end;

	if (start >= width)
		return zeros;
	start = start * plan->channels + block->start;
	first = start < 0 ? -start : 0;
	end = width * plan->channels - start;
	end = end < block->length ? end : block->length;
	if (first >= end)
		return zeros;
	if (end - first == block->length)
		return call_f32(call, GEMM_A, offset);
	memset(copy, 0, block->length * sizeof(float));
	memcpy(copy + first, call_f32(call, GEMM_A, offset + first), (end - first) * sizeof(float));
	return copy;
}

static void conv_point(const struct gemm_pass *gemm, const struct gemm_block *block)
{
	const struct conv_pass *pass = (const struct conv_pass *)gemm;
	const struct cpu_call *call = gemm->call;
	const struct weft_cmd_conv *params = call->op->params;
	const struct weft_cmd_window *window = &params->window;
	const struct weft_cmd_view *in = &call->op->views[GEMM_A];
	const struct conv_plan *plan = call->op->plan;
	struct gemm_scratch *scratch = call->scratch;
	int whole_axes = plan->run_taps == 1 ? SPATIAL : SPATIAL - 1;
	float *copy = scratch->a_copy;

	if (pass->has_table)
		return;
	for (uint32_t run = 0; run < block->nr_runs; run++) {
		struct tap tap = tap_seek(window, (block->first_run + run) * plan->run_taps);
		uint64_t offset = tap_offset(&tap, window, in) + pass->first_channel + block->start;
		const float **a = scratch->a[run];

		for (uint32_t row = 0, rows = gemm->rows; row < rows; row++) {
			const struct footprint *print = &pass->prints[row];

			a[row] = call_f32(call, GEMM_A, print->offset + offset);
			if (print->inside)
				continue;
			if (!tap_is_inside(&tap, print, window, in, whole_axes)) {
				a[row] = zeros;
			} else if (plan->run_taps > 1) {
				a[row] = clip_run(call, print, block, print->offset + offset, copy);
				copy += block->length;
			}
		}
	}
}

static void find_rows(struct conv_pass *pass, uint64_t row_block)
{
	const struct cpu_call *call = pass->gemm.call;
	const struct weft_cmd_view *views = call->op->views;
	const struct weft_cmd_conv *params = call->op->params;
	const struct gemm_plan *plan = pass->gemm.plan;
	uint64_t first = row_block * plan->block_rows;
	struct pixel pixel = pixel_seek(&views[GEMM_OUT], first);
	struct gemm_scratch *scratch = call->scratch;

	pass->gemm.rows = min_u64(plan->block_rows, plan->rows - first);
	for (uint32_t row = 0; row < pass->gemm.rows; row++, pixel_next(&pixel, &views[GEMM_OUT])) {
		footprint_find(&pass->prints[row], &pixel, &params->window, &views[GEMM_A]);
		scratch->out[row] =
			call_f32(call, GEMM_OUT, pixel_offset(&pixel, &views[GEMM_OUT]));
		if (view_is_present(&views[GEMM_ADDEND]))
			scratch->addend[row] = call_f32(call, GEMM_ADDEND,
							pixel_offset(&pixel, &views[GEMM_ADDEND]));
	}
}

/* Groups change faster than pixels, so that the input is read from memory once. */
static void conv_run(struct cpu_call *call)
{
	const struct weft_cmd_view *weights = &call->op->views[GEMM_B];
	uint64_t group_size = (uint64_t)weights->shape[1] * weights->shape[2] * weights->shape[3];
	const struct weft_cmd_conv *params = call->op->params;
	const struct conv_plan *plan = call->op->plan;
	uint64_t found = UINT64_MAX;
	struct conv_pass pass;

	pass.gemm = (struct gemm_pass){
		.call = call,
		.plan = &plan->gemm,
		.epilogue = &params->epilogue,
		.point = conv_point,
	};
	for (uint64_t tile = call->first; tile < call->end; tile += pass.gemm.nr_panels) {
		uint64_t position = weft_cpu_gemm_begin(&pass.gemm, tile);
		uint64_t group = position % plan->groups, row_block = position / plan->groups;

		if (row_block != found)
			find_rows(&pass, row_block);
		pass.has_table = plan->one_table && row_block == found;
		found = row_block;
		pass.gemm.a_offset = plan->one_table ? group * plan->channels : 0;
		pass.first_channel = plan->one_table ? 0 : group * plan->channels;
		pass.gemm.out_col = group * plan->gemm.cols;
		pass.gemm.b.data = call_f32(call, GEMM_B, group * group_size);
		weft_cpu_gemm_run(&pass.gemm);
	}
}

const struct cpu_kernel weft_cpu_conv = {
	.plan_size = sizeof(struct conv_plan),
	.plan = conv_plan,
	.run = conv_run,
};
