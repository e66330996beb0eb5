// SPDX-License-Identifier: MIT
/* CONV: a product for gemm.c whose rows are output pixels, and whose runs are their taps. */
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/pointers.h"

/* With fewer channels than this, runs are too short for the inner loop to get going. */
#define FEW_CHANNELS 32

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
	struct pixel_block pixels;
	/* Along each axis, the taps from @first_tap up to @end_tap may be inside for some pixel. */
	struct tap first_tap, end_tap;
};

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

static void conv_point(const struct gemm_pass *gemm, const struct gemm_block *block)
{
	const struct conv_pass *pass = (const struct conv_pass *)gemm;
	const struct conv_plan *plan = gemm->call->op->plan;
	struct gemm_scratch *scratch = gemm->call->scratch;
	const struct tap_runs runs = {
		.first = block->first_run,
		.count = block->nr_runs,
		.run_taps = plan->run_taps,
		.channel = pass->first_channel,
		.start = block->start,
		.length = block->length,
		.copies = scratch->a_copy,
	};

	if (!pass->has_table)
		weft_cpu_point_taps(scratch->a, gemm->call, &pass->pixels, &runs);
}

/* A wide dilation or a tiny image leaves whole taps in the padding. */
static bool conv_is_zero(const struct gemm_pass *gemm, const struct gemm_block *block)
{
	const struct weft_cmd_conv *params = gemm->call->op->params;
	const struct conv_pass *pass = (const struct conv_pass *)gemm;
	const struct conv_plan *plan = gemm->call->op->plan;
	struct tap tap = tap_seek(&params->window, block->first_run * plan->run_taps);

	for (uint32_t left = block->nr_runs * plan->run_taps; left; left--) {
		bool inside = true;

		for (int i = 0; i < SPATIAL; i++)
			inside &= tap.at[i] >= pass->first_tap.at[i] &&
				  tap.at[i] < pass->end_tap.at[i];
		if (inside)
			return false;
		tap_next(&tap, &params->window);
	}
	return true;
}

/* Returns whether any tap is padding for all the pixels from the pass's first up to @last. */
static bool find_taps(struct conv_pass *pass, struct pixel last)
{
	const struct cpu_op *op = pass->gemm.call->op;
	const struct weft_cmd_window *window = &((const struct weft_cmd_conv *)op->params)->window;
	const struct weft_cmd_view *in = &op->views[GEMM_A];
	struct pixel first = pass->pixels.first;
	struct footprint low, high;
	bool wraps = false, any = false;

	for (int axis = 1; axis <= SPATIAL; axis++) {
		wraps |= first.at[axis - 1] != last.at[axis - 1];
		if (wraps) {
			first.at[axis] = 0;
			last.at[axis] = op->views[GEMM_OUT].shape[axis] - 1;
		}
	}
	footprint_find(&low, &first, window, in);
	footprint_find(&high, &last, window, in);
	for (int i = 0; i < SPATIAL; i++) {
		pass->first_tap.at[i] = taps_before(&high, window, i, 0);
		pass->end_tap.at[i] = taps_before(&low, window, i, in->shape[1 + i]);
		any |= pass->first_tap.at[i] || pass->end_tap.at[i] < window->size[i];
	}
	return any;
}

static void find_rows(struct conv_pass *pass, uint64_t row_block)
{
	const struct cpu_call *call = pass->gemm.call;
	const struct gemm_plan *plan = pass->gemm.plan;
	uint64_t first = row_block * plan->block_rows;
	struct gemm_scratch *scratch = call->scratch;

	pass->gemm.rows = min_u64(plan->block_rows, plan->rows - first);
	pass->pixels = (struct pixel_block){ pixel_seek(&call->op->views[GEMM_OUT], first),
					     pass->gemm.rows };
	weft_cpu_point_pixels((const float **)scratch->out, call, GEMM_OUT, &pass->pixels);
	weft_cpu_point_pixels(scratch->addend, call, GEMM_ADDEND, &pass->pixels);
	if (plan->block_runs < plan->nr_runs) {
		struct pixel last =
			pixel_seek(&call->op->views[GEMM_OUT], first + pass->gemm.rows - 1);

		pass->gemm.is_zero = find_taps(pass, last) ? conv_is_zero : NULL;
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
