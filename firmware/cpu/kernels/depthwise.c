// SPDX-License-Identifier: MIT
/* DEPTHWISE: a tile is a block of pixels by a band of channels, read through a table of pointers. */
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/window.h"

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

static const float zeros[MAX_BAND] LINE_ALIGNED;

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

/* @count pointers that are @step floats apart. */
static inline void point_run(const float **table, uintptr_t first, uint64_t step, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++, first += step * sizeof(float))
		table[i] = (const float *)first;
}

/* Fills in the table for @count neighbours in one line of the output, from @row of the table on. */
static void point_line(const struct cpu_call *call, const struct pixel *pixel, uint32_t row,
		       uint32_t count, uint64_t channel, struct tap tap, uint32_t nr_taps)
{
	const struct weft_cmd_window *window = &((const struct weft_cmd_conv *)call->op->params)->window;
	const struct weft_cmd_view *in = &call->op->views[GEMM_A];
	uint64_t stride = window->stride[2], width = in->shape[3];
	struct depthwise_scratch *scratch = call->scratch;
	struct footprint print;

	footprint_find(&print, pixel, window, in);
	for (uint32_t i = 0; i < nr_taps; i++, tap_next(&tap, window)) {
		uint64_t x = print.origin[2] + (uint64_t)tap.at[2] * window->dilation[2];
		uint64_t offset = print.offset + tap_offset(&tap, window, in) + channel;
		uint32_t first = 0, end = count;
		const float **table = &scratch->in[i][row];

		if (!tap_is_inside(&tap, &print, window, in, SPATIAL - 1)) {
			point_run(table, (uintptr_t)zeros, 0, count);
			continue;
		}
		point_run(table, (uintptr_t)call_f32(call, GEMM_A, offset), stride * in->strides[3],
			  count);
		while (first < end && x + first * stride >= width)
			table[first++] = zeros;
		while (first < end && x + (end - 1) * stride >= width)
			table[--end] = zeros;
	}
}

static void point_pixels(const struct cpu_call *call, const struct pixel *pixel, uint32_t view,
			 const float **table, uint32_t count)
{
	const struct weft_cmd_view *image = &call->op->views[view];

	point_run(table, (uintptr_t)call_f32(call, view, pixel_offset(pixel, image)),
		  image->strides[3], count);
}

static void point_block(const struct cpu_call *call, const struct strip *strip, struct pixel pixel,
			uint32_t first_tap)
{
	const struct weft_cmd_conv *params = call->op->params;
	const struct weft_cmd_view *out = &call->op->views[GEMM_OUT];
	struct tap tap = first_tap ? tap_seek(&params->window, first_tap) : (struct tap){ 0 };
	struct depthwise_scratch *scratch = call->scratch;

	for (uint32_t row = 0, count; row < strip->rows; row += count) {
		count = min_u64(strip->rows - row, out->shape[3] - pixel.at[3]);
		point_line(call, &pixel, row, count, strip->col, tap, strip->nr_runs);
		point_pixels(call, &pixel, GEMM_OUT, (const float **)scratch->out + row, count);
		if (strip->addend)
			point_pixels(call, &pixel, GEMM_ADDEND, scratch->addend + row, count);
		pixel.at[3] += count - 1;
		pixel_next(&pixel, out);
	}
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
		struct pixel pixel = pixel_seek(&views[GEMM_OUT], first);

		strip.rows = min_u64(plan->block, plan->pixels - first);
		strip.col = tile % plan->bands * plan->band;
		strip.cols = min_u64(plan->band, channels - strip.col);
		if (view_is_present(&views[GEMM_BIAS]))
			strip.bias = call_f32(call, GEMM_BIAS, strip.col);
		for (uint64_t done = 0; done < taps; done += strip.nr_runs) {
			strip.nr_runs = min_u64(MAX_TAPS, taps - done);
			strip.b = call_f32(call, GEMM_B, done * channels + strip.col);
			strip.accumulate = done;
			strip.out = done + strip.nr_runs == taps ? scratch->out : NULL;
			point_block(call, &strip, pixel, done);
			call->op->machine->variant->filter(&strip);
		}
	}
}

const struct cpu_kernel weft_cpu_depthwise = {
	.plan_size = sizeof(struct depthwise_plan),
	.plan = depthwise_plan,
	.run = depthwise_run,
};
