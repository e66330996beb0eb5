// SPDX-License-Identifier: MIT
/* DEPTHWISE: a tile is a block of pixels by a band of channels, read through a table of pointers.
 */
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/pointers.h"

#define MAX_BAND 2048
#define MIN_PIXELS 8
#define MAX_PIXELS STRIP_MAX_ROWS
#define MAX_TAPS 64 /* a larger window goes in several batches */
/* Terms in a tile, above which it has fewer pixels. */
#define TILE_TERMS (256u << 10)

struct depthwise_plan {
	/* A block is several whole lines, or part of one. */
	uint64_t lines;
	uint32_t block_lines;
	uint32_t part; /* pixels */
	uint32_t parts;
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
	uint64_t taps = tap_count(&params->window), pixels;
	struct depthwise_plan *plan = op->plan;

	plan->band = min_u64(out->shape[CHANNEL_AXIS], taps > MAX_TAPS ? MAX_PANEL : MAX_BAND);
	plan->bands = div_up(out->shape[CHANNEL_AXIS], plan->band);
	pixels = clamp_u64(TILE_TERMS / (taps * plan->band), MIN_PIXELS, MAX_PIXELS);
	plan->lines = pixel_count(out) / out->shape[3];
	plan->part = even_part(out->shape[3], pixels);
	if (plan->part < out->shape[3])
		plan->part = div_up(plan->part, MIN_PIXELS) * MIN_PIXELS;
	plan->parts = div_up(out->shape[3], plan->part);
	plan->block_lines = plan->parts > 1 ? 1 : even_part(plan->lines, pixels / plan->part);

	op->nr_tiles = div_up(plan->lines, plan->block_lines) * plan->parts * plan->bands;
	op->tile_ns = 50 + (taps + 4) * plan->block_lines * plan->part * (plan->band + 16) / 32;
}

static void run_tile(const struct cpu_call *call, struct filter *filter, uint64_t tile)
{
	const struct weft_cmd_window *window =
		&((const struct weft_cmd_conv *)call->op->params)->window;
	const struct weft_cmd_view *views = call->op->views, *out = &views[GEMM_OUT];
	const struct depthwise_plan *plan = call->op->plan;
	uint64_t line = tile / plan->bands / plan->parts * plan->block_lines;
	uint64_t x = tile / plan->bands % plan->parts * plan->part, taps = tap_count(window);
	uint32_t part = min_u64(plan->part, out->shape[3] - x);
	const struct pixel_block block = { pixel_seek(out, line * out->shape[3] + x),
					   part * min_u64(plan->block_lines, plan->lines - line) };
	struct depthwise_scratch *scratch = call->scratch;
	struct strip *strip = &filter->strip;

	weft_cpu_point_pixels((const float **)scratch->out, call, GEMM_OUT, &block);
	weft_cpu_point_pixels(scratch->addend, call, GEMM_ADDEND, &block);
	filter->line = taps <= MAX_TAPS && window->dilation[2] == 1 ? part : 0;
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
		call->op->machine->variant->filter(filter);
	}
}

static void depthwise_run(struct cpu_call *call)
{
	const struct weft_cmd_conv *params = call->op->params;
	const struct weft_cmd_view *views = call->op->views;
	struct depthwise_scratch *scratch = call->scratch;
	struct filter filter = {
		.strip = {
			.a = scratch->in,
			.run = views[GEMM_OUT].shape[CHANNEL_AXIS],
			.sums = scratch->sums,
			.sums_stride = MAX_PANEL,
			.addend = view_is_present(&views[GEMM_ADDEND]) ? scratch->addend : NULL,
			.epilogue = &params->epilogue,
		},
		.width = params->window.size[2],
		.stride = params->window.stride[2],
	};

	for (uint64_t tile = call->first; tile < call->end; tile++)
		run_tile(call, &filter, tile);
}

const struct cpu_kernel weft_cpu_depthwise = {
	.plan_size = sizeof(struct depthwise_plan),
	.plan = depthwise_plan,
	.run = depthwise_run,
};
