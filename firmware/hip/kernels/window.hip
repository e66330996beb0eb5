// SPDX-License-Identifier: MIT
/* DEPTHWISE and POOL, which keep channels apart: an item is four channels of one pixel. */
#include "maths.h"
#include "window.h"

#define TAPS_AT_ONCE 3 /* along W, so that their loads overlap */

struct slide {
	place item;
	int64_t origin[3];
	int32_t channels; /* from the item's first on, or 0 past the last item */
};

/* What some of a window's taps come to. */
struct tally {
	quad value;
	uint32_t divisor;
	uint32_t pad[3];
};

struct tap {
	quad x, weight;
	bool inside, counted;
};

GPU_FN slide find_slide(const hip_window_args &args, uint32_t item)
{
	slide s;

	s.item = locate<4>(args.nest, item);
	s.channels = item < args.nest.count ? args.quads.length - 4 * s.item.position[0] : 0;
	EACH(i, 3)
		s.origin[i] = window_origin(args.window.axes[i], s.item.position[1 + i]);
	return s;
}

GPU_FN quad load_channels(const hip_window_args &args, const slide &s, uint32_t operand,
			  uint64_t offset, bool wanted, float fill)
{
	return load_quad(s.item.at[operand] + offset, 4, has_bit(args.quads.vector, operand),
			 wanted ? s.channels : 0, fill);
}

GPU_FN float neutral(uint32_t op)
{
	return op == WEFT_POOL_MAX ? -INF_F32 : 0;
}

/* A tap beyond the window's width, unlike one in the padding, has no weight. */
GPU_FN tap load_tap(const hip_window_args &args, uint32_t op, const slide &s,
		    const uint32_t (&at)[3])
{
	uint32_t number =
		(at[2] * args.window.axes[1].size.value + at[1]) * args.window.axes[0].size.value +
		at[0];
	bool exists = at[0] < args.window.axes[0].size.value;
	tap t = { {}, {}, exists, exists };
	uint64_t offset = args.window.lead;

	EACH(i, 3) {
		const hip_window_axis &axis = args.window.axes[i];

		t.inside &= tap_is_inside(axis, s.origin[i], at[i]);
		t.counted &= tap_position(axis, s.origin[i], at[i]) < axis.counted;
		offset += at[i] * axis.tap_step;
	}
	t.x = load_channels(args, s, HIP_IN, offset, t.inside, neutral(op));
	if (op == HIP_DEPTHWISE)
		t.weight = load_channels(args, s, HIP_WEIGHTS, number * (args.quads.length * 4ull),
					 exists, 0);
	return t;
}

GPU_FN tally merge(uint32_t op, tally a, const tally &b)
{
	EACH(i, 4)
		a.value.v[i] = op == WEFT_POOL_MAX ? max_or_nan(a.value.v[i], b.value.v[i]) :
						     a.value.v[i] + b.value.v[i];
	a.divisor += b.divisor;
	return a;
}

GPU_FN void add_tap(uint32_t op, tally *sum, const tap &t)
{
	if (op != HIP_DEPTHWISE) {
		*sum = merge(op, *sum, { t.x, op == WEFT_POOL_MEAN ? t.inside : t.counted });
		return;
	}
	EACH(i, 4)
		sum->value.v[i] = gpu_fma(t.x.v[i], t.weight.v[i], sum->value.v[i]);
}

GPU_FN void finish(const hip_window_args &args, uint32_t op, const slide &s, tally sum)
{
	if (op == HIP_DEPTHWISE) {
		uint32_t present = args.epilogue.present;

		add_to(&sum.value,
		       load_channels(args, s, HIP_BIAS, 0, has_bit(present, HIP_BIAS), 0));
		add_to(&sum.value,
		       load_channels(args, s, HIP_ADDEND, 0, has_bit(present, HIP_ADDEND), 0));
		sum.value = activate(sum.value, args.epilogue);
	} else if (op != WEFT_POOL_MAX && sum.divisor) {
		EACH(i, 4)
			sum.value.v[i] /= (float)sum.divisor;
	}
	store_quad(s.item.at[HIP_OUT], 4, has_bit(args.quads.vector, HIP_OUT), s.channels,
		   sum.value);
}

GPU_FN void slide_alone(const hip_window_args &args, uint32_t op)
{
	slide s = find_slide(args, gpu_block() * HIP_THREADS + gpu_thread());
	tally sum = { splat(neutral(op)) };

	GPU_NO_UNROLL
	for (uint32_t d = 0; d < args.window.axes[2].size.value; d++) {
		GPU_NO_UNROLL
		for (uint32_t h = 0; h < args.window.axes[1].size.value; h++) {
			GPU_NO_UNROLL
			for (uint32_t w = 0; w < args.window.axes[0].size.value;
			     w += TAPS_AT_ONCE) {
				tap taps[TAPS_AT_ONCE];

				EACH(i, TAPS_AT_ONCE)
					taps[i] = load_tap(args, op, s, { w + i, h, d });
				EACH(i, TAPS_AT_ONCE)
					add_tap(op, &sum, taps[i]);
			}
		}
	}
	finish(args, op, s, sum);
}

GPU_KERNEL(depthwise, HIP_THREADS, 3, hip_window_args)
{
	slide_alone(args, HIP_DEPTHWISE);
}

GPU_KERNEL(pool, HIP_THREADS, 4, hip_window_args)
{
	if (args.op == WEFT_POOL_MAX)
		slide_alone(args, WEFT_POOL_MAX);
	else
		slide_alone(args,
			    args.op == WEFT_POOL_MEAN ? WEFT_POOL_MEAN : WEFT_POOL_MEAN_PADDED);
}

/* Several threads share each large window. Neighbouring threads still take neighbouring items. */
GPU_KERNEL(window_shared, HIP_THREADS, 2, hip_window_args)
{
	uint32_t width = HIP_THREADS >> args.lanes_log2, lane = gpu_thread() / width;
	slide s = find_slide(args, gpu_block() * width + (gpu_thread() & (width - 1)));
	tally sum = { splat(neutral(args.op)) };

	GPU_NO_UNROLL
	for (uint32_t number = lane; number < args.taps; number += 1u << args.lanes_log2) {
		uint32_t rest = number, at[3];

		EACH(i, 3)
			at[i] = take_digit(&rest, args.window.axes[i].size);
		add_tap(args.op, &sum, load_tap(args, args.op, s, at));
	}
	sum = combine_threads(sum, width, HIP_THREADS,
			      [&](const tally &a, const tally &b) { return merge(args.op, a, b); });
	if (!lane)
		finish(args, args.op, s, sum);
}
