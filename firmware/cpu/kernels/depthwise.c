// SPDX-License-Identifier: MIT
/* DEPTHWISE: a tile is a block of pixels by a band of channels, read through a table of pointers.
 */
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/pointers.h"

#define MAX_BAND 2048
#define MAX_PIXELS 126
#define MAX_TAPS 64 /* a larger window goes in several batches */
/* Terms in a tile, above which it has fewer pixels. */
#define TILE_TERMS (512u << 10)

struct depthwise_plan {
	uint64_t pixels;
	uint32_t block; /* pixels */
	uint32_t band; /* channels */
	uint32_t bands;
};

struct depthwise_scratch {
	const float *in[MAX_TAPS][STRIP_MAX_ROWS];
	float *out[MAX_PIXELS];
	const float *addend[MAX_PIXELS];
	float sums[MAX_PIXELS * MAX_BAND] LINE_ALIGNED;
};

_Static_assert(sizeof(struct depthwise_scratch) <= CPU_SCRATCH_SIZE, "scratch is too small");
_Static_assert(MAX_BAND <= NR_ZEROS, "a band of padding must fit");

static void depthwise_plan(struct cpu_op *op)
{
	const struct weft_cmd_conv *params = op->params;
	uint32_t channels = op->views[GEMM_OUT].shape[CHANNEL_AXIS];
	uint32_t step = op->machine->variant->filter_rows;
	uint64_t taps = tap_count(&params->window);
	struct depthwise_plan *plan = op->plan;

	plan->pixels = pixel_count(&op->views[GEMM_OUT]);
	plan->band = min_u64(channels, taps > TILE_TERMS ? MAX_PANEL : MAX_BAND);
	plan->bands = div_up(channels, plan->band);
	plan->block = clamp_u64(TILE_TERMS / (taps * plan->band), step, MAX_PIXELS) / step * step;
	op->nr_tiles = div_up(plan->pixels, plan->block) * plan->bands;
	op->tile_ns = 50 + min_u64(plan->block, plan->pixels) * (taps + 4) * (plan->band + 16) / 32;
}

static void depthwise_run(struct cpu_call *call)
{
	const struct weft_cmd_conv *params = call->op->params;
	const struct weft_cmd_view *views = call->op->views;
	const struct depthwise_plan *plan = call->op->plan;
	uint64_t taps = tap_count(&params->window), channels = views[GEMM_OUT].shape[CHANNEL_AXIS];
	struct depthwise_scratch *scratch = call->scratch;
	struct strip strip = {
		.a = scratch->in,
		.run = channels,
		.sums = scratch->sums,
		.sums_stride = div_up(plan->band, MAX_PANEL) * MAX_PANEL,
		.addend = view_is_present(&views[GEMM_ADDEND]) ? scratch->addend : NULL,
		.epilogue = &params->epilogue,
	};

	for (uint64_t tile = call->first; tile < call->end; tile++) {
		uint64_t first = tile / plan->bands * plan->block;
		const struct pixel_block block = { pixel_seek(&views[GEMM_OUT], first),
						   min_u64(plan->block, plan->pixels - first) };

		weft_cpu_point_pixels((const float **)scratch->out, call, GEMM_OUT, &block);
		weft_cpu_point_pixels(scratch->addend, call, GEMM_ADDEND, &block);
		strip.rows = block.count;
		strip.col = tile % plan->bands * plan->band;
		strip.cols = min_u64(plan->band, channels - strip.col);
		if (view_is_present(&views[GEMM_BIAS]))
			strip.bias = call_f32(call, GEMM_BIAS, strip.col);
		for (uint64_t done = 0; done < taps; done += strip.nr_runs) {
			strip.nr_runs = min_u64(MAX_TAPS, taps - done);
			strip.b = call_f32(call, GEMM_B, done * channels + strip.col);
			strip.accumulate = done;
			strip.out = done + strip.nr_runs == taps ? scratch->out : NULL;
			weft_cpu_point_taps(
				scratch->in, call, &block,
				&(struct tap_runs){ done, strip.nr_runs, 1, strip.col });
			call->op->machine->variant->filter(&strip);
		}
	}
}

const struct cpu_kernel weft_cpu_depthwise = {
	.plan_size = sizeof(struct depthwise_plan),
	.plan = depthwise_plan,
	.run = depthwise_run,
};
