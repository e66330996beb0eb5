// SPDX-License-Identifier: MIT
/* DEPTHWISE: a tile is a block of pixels by a band of channels, read through pointers. */
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/pointers.h"

#define MAX_BAND 2048
#define PIXEL_STEP 6 /* a register tile's */
#define MAX_PIXELS 102
#define MAX_TAPS 64 /* a larger window goes in several batches */
/* Terms in a tile, above which it has fewer pixels. */
#define TILE_TERMS (256u << 10)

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
	float sums[MAX_PIXELS * MAX_PANEL] LINE_ALIGNED; /* between batches */
};

_Static_assert(sizeof(struct depthwise_scratch) <= CPU_SCRATCH_SIZE, "scratch is too small");
_Static_assert(MAX_BAND <= NR_ZEROS, "a band of padding must fit");

static void depthwise_plan(struct cpu_op *op)
{
	const struct weft_cmd_view *out = &op->views[GEMM_OUT];
	const struct weft_cmd_conv *params = op->params;
	uint64_t taps = tap_count(&params->window);
	struct depthwise_plan *plan = op->plan;

	plan->band = min_u64(out->shape[CHANNEL_AXIS], taps > MAX_TAPS ? MAX_PANEL : MAX_BAND);
	plan->bands = div_up(out->shape[CHANNEL_AXIS], plan->band);
	plan->pixels = pixel_count(out);
	plan->block =
		even_part(plan->pixels, clamp_u64(TILE_TERMS / (taps * plan->band), 1, MAX_PIXELS));
	plan->block = div_up(plan->block, PIXEL_STEP) * PIXEL_STEP;

	op->nr_tiles = div_up(plan->pixels, plan->block) * plan->bands;
	op->tile_ns = 50 + (taps + 4) * min_u64(plan->block, plan->pixels) * (plan->band + 16) / 32;
}

static void run_tile(const struct cpu_call *call, struct strip *strip, uint64_t tile)
{
	const struct weft_cmd_window *window =
		&((const struct weft_cmd_conv *)call->op->params)->window;
	const struct weft_cmd_view *views = call->op->views, *out = &views[GEMM_OUT];
	const struct depthwise_plan *plan = call->op->plan;
	uint64_t first = tile / plan->bands * plan->block, taps = tap_count(window);
	const struct pixel_block block = { pixel_seek(out, first),
					   min_u64(plan->block, plan->pixels - first) };
	struct depthwise_scratch *scratch = call->scratch;

	weft_cpu_point_pixels((const float **)scratch->out, call, GEMM_OUT, &block);
	weft_cpu_point_pixels(scratch->addend, call, GEMM_ADDEND, &block);
	strip->rows = block.count;
	strip->col = tile % plan->bands * plan->band;
	strip->cols = min_u64(plan->band, strip->run - strip->col);
	if (view_is_present(&views[GEMM_BIAS]))
		strip->bias = call_f32(call, GEMM_BIAS, strip->col);
	for (uint64_t done = 0; done < taps; done += strip->nr_runs) {
		strip->nr_runs = min_u64(MAX_TAPS, taps - done);
		strip->b = call_f32(call, GEMM_B, done * strip->run + strip->col);
		strip->accumulate = done;
		strip->out = done + strip->nr_runs == taps ? scratch->out : NULL;
		weft_cpu_point_taps(scratch->in, call, &block,
				    &(struct tap_runs){ done, strip->nr_runs, 1, strip->col });
		call->op->machine->variant->filter(strip);
	}
}

static void depthwise_run(struct cpu_call *call)
{
	const struct weft_cmd_conv *params = call->op->params;
	const struct weft_cmd_view *views = call->op->views;
	struct depthwise_scratch *scratch = call->scratch;
	struct strip strip = {
		.a = scratch->in,
		.run = views[GEMM_OUT].shape[CHANNEL_AXIS],
		.sums = scratch->sums,
		.sums_stride = MAX_PANEL,
		.addend = view_is_present(&views[GEMM_ADDEND]) ? scratch->addend : NULL,
		.epilogue = &params->epilogue,
	};

	for (uint64_t tile = call->first; tile < call->end; tile++)
		run_tile(call, &strip, tile);
}

const struct cpu_kernel weft_cpu_depthwise = {
	.plan_size = sizeof(struct depthwise_plan),
	.plan = depthwise_plan,
	.run = depthwise_run,
};
