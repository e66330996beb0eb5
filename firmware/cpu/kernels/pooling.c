// SPDX-License-Identifier: MIT
/* POOL: a tile is a band of one pixel's channels. */
#include "cpu/kernels/window.h"

#define MAX_CHANNELS 1024
#define MAX_TAPS 64 /* a larger window goes in several batches */

enum {
	OUT,
	IN
};

struct pooling_plan {
	uint64_t pixels;
	uint32_t band; /* channels */
};

struct pooling {
	const struct cpu_call *call;
	const struct weft_cmd_window *window;
	struct pixel pixel;
	struct footprint print;
	uint64_t channel;
	struct taps taps;
	const float *in[MAX_TAPS];
	uint32_t nr_offsets; /* the window's taps if they fit one batch, or else 0 */
	uint64_t offsets[MAX_TAPS];
};

static void pooling_plan(struct cpu_op *op)
{
	const struct weft_cmd_window *window = &((const struct weft_cmd_pool *)op->params)->window;
	uint32_t channels = op->views[OUT].shape[CHANNEL_AXIS];
	struct pooling_plan *plan = op->plan;

	plan->pixels = pixel_count(&op->views[OUT]);
	plan->band = min_u64(channels, MAX_CHANNELS);
	op->nr_tiles = plan->pixels * div_up(channels, plan->band);
	op->tile_ns = 10 + (tap_count(window) + 4) * (plan->band + 16) / 24;
}

/* Adds a tap to the batch. A full batch is first reduced into the scratch, and carried on. */
static inline void add_tap(struct pooling *pooling, const float *in)
{
	struct taps *taps = &pooling->taps;

	if (taps->count == MAX_TAPS) {
		const struct taps part = {
			.op = taps->op,
			.count = taps->count,
			.channels = taps->channels,
			.in = taps->in,
			.carry = taps->carry,
			.out = pooling->call->scratch,
		};

		pooling->call->op->machine->variant->taps(&part);
		taps->carry = part.out;
		taps->count = 0;
	}
	pooling->in[taps->count++] = in;
}

static inline const float *input_at(const struct pooling *pooling, uint64_t tap_offset)
{
	return call_f32(pooling->call, IN, pooling->print.offset + pooling->channel + tap_offset);
}

/* The common case, which needs no look at each tap. */
static inline bool add_whole_window(struct pooling *pooling)
{
	uintptr_t first = (uintptr_t)input_at(pooling, 0);

	if (!pooling->print.inside || !pooling->nr_offsets)
		return false;
	for (uint32_t i = 0, count = pooling->nr_offsets; i < count; i++)
		pooling->in[i] = (const float *)(first + pooling->offsets[i] * sizeof(float));
	pooling->taps.count = pooling->nr_offsets;
	return true;
}

/* Visits only the taps inside the input, however much padding the window covers. */
static void add_taps(struct pooling *pooling)
{
	const struct weft_cmd_view *in = &pooling->call->op->views[IN];
	const struct weft_cmd_pool *params = pooling->call->op->params;
	const struct weft_cmd_window *window = pooling->window;
	struct tap first, end, tap;
	uint64_t inside = 1, padded = 1;

	pooling->taps.op = params->op == WEFT_POOL_MAX ? TAPS_MAX : TAPS_SUM;
	if (add_whole_window(pooling)) {
		pooling->taps.divisor =
			params->op == WEFT_POOL_MAX ? 0 : (float)pooling->taps.count;
		return;
	}

	for (int i = 0; i < SPATIAL; i++) {
		int64_t length = in->shape[1 + i];

		first.at[i] = taps_before(&pooling->print, window, i, 0);
		end.at[i] = taps_before(&pooling->print, window, i, length);
		inside *= end.at[i] - first.at[i];
		padded *= taps_before(&pooling->print, window, i, length + params->pad_after[i]);
	}
	if (params->op != WEFT_POOL_MAX)
		pooling->taps.divisor = (float)(params->op == WEFT_POOL_MEAN ? inside : padded);

	for (tap = first; inside; inside--) {
		add_tap(pooling, input_at(pooling, tap_offset(&tap, window, in)));
		for (int i = SPATIAL - 1; i >= 0 && ++tap.at[i] == end.at[i]; i--)
			tap.at[i] = first.at[i];
	}
}

static void pooling_run(struct cpu_call *call)
{
	const struct weft_cmd_window *window =
		&((const struct weft_cmd_pool *)call->op->params)->window;
	const struct weft_cmd_view *out = &call->op->views[OUT], *in = &call->op->views[IN];
	const struct pooling_plan *plan = call->op->plan;
	uint64_t position = call->first % plan->pixels;
	struct tap tap = { 0 };
	struct pooling pooling;

	pooling.call = call;
	pooling.window = window;
	pooling.pixel = pixel_seek(out, position);
	pooling.channel = call->first / plan->pixels * plan->band;
	pooling.taps = (struct taps){ .in = pooling.in };
	pooling.nr_offsets = tap_count(window) <= MAX_TAPS ? tap_count(window) : 0;
	for (uint32_t i = 0; i < pooling.nr_offsets; i++, tap_next(&tap, window))
		pooling.offsets[i] = tap_offset(&tap, window, in);

	for (uint64_t tile = call->first; tile < call->end; tile++) {
		footprint_find(&pooling.print, &pooling.pixel, window, in);
		pooling.taps.count = 0;
		pooling.taps.carry = NULL;
		pooling.taps.channels =
			min_u64(plan->band, out->shape[CHANNEL_AXIS] - pooling.channel);
		pooling.taps.out =
			call_f32(call, OUT, pixel_offset(&pooling.pixel, out) + pooling.channel);
		add_taps(&pooling);
		call->op->machine->variant->taps(&pooling.taps);

		pixel_next(&pooling.pixel, out);
		if (++position == plan->pixels) {
			position = 0;
			pooling.channel += plan->band;
		}
	}
}

const struct cpu_kernel weft_cpu_pooling = {
	.plan_size = sizeof(struct pooling_plan),
	.plan = pooling_plan,
	.run = pooling_run,
};
