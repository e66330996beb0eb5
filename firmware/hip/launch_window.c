// SPDX-License-Identifier: MIT
/* Plans DEPTHWISE and POOL. */
#include "hip/launch_nest.h"

#define CHANNEL_AXIS 4
#define MIN_SHARED_TAPS 32u
#define LANE_TAPS 8u /* at least, for each thread that shares a window */
#define MAX_LANE_TAPS 1024u /* where sharing allows, which bounds how long a thread runs */

static uint32_t choose_lanes(const struct plan *plan, const struct hip_window_args *args)
{
	uint64_t lanes = UNIT_THREADS * plan->gpu->nr_units / args->nest.count;

	if (args->taps < MIN_SHARED_TAPS)
		return 0;
	lanes = max_u64(min_u64(lanes, args->taps / LANE_TAPS), args->taps / MAX_LANE_TAPS);
	return log2_up(min_u64(lanes, HIP_THREADS));
}

void weft_hip_plan_window(struct plan *plan)
{
	bool depthwise = plan->call->command->kernel == WEFT_KERNEL_DEPTHWISE;
	enum weft_hip_kernel kernel = depthwise ? WEFT_HIP_KERNEL_depthwise : WEFT_HIP_KERNEL_pool;
	struct hip_window_args *args = &plan->launch->args.window;
	struct loop channels = { .length = plan->views->shape[CHANNEL_AXIS] };
	const struct weft_cmd_conv *conv = plan->params;
	const struct weft_cmd_pool *pool = plan->params;
	struct nest nest;

	for (uint32_t i = 0; i < HIP_OPERANDS; i++)
		channels.strides[i] = sizeof(float);
	weft_hip_nest_init(plan, &nest);
	nest_push(&nest, channels);
	weft_hip_nest_add_pixels(plan, &nest, depthwise ? &conv->window : &pool->window,
				 &args->window);
	weft_hip_nest_quads(&nest, 0, &args->quads);
	nest.loops[0] = weft_hip_group(channels, 4);

	args->op = depthwise ? HIP_DEPTHWISE : pool->op;
	if (depthwise)
		args->epilogue = weft_hip_epilogue(plan, &conv->epilogue);
	if (channels.length % 4)
		args->quads.vector &= ~(1u << HIP_WEIGHTS);
	if (!weft_hip_window_aligned(&args->window, 16))
		args->quads.vector &= ~(1u << HIP_IN);
	args->taps = 1;
	for (uint32_t i = 0; i < 3; i++) {
		struct hip_window_axis *axis = &args->window.axes[i];

		args->taps *= axis->size.value;
		axis->counted = axis->length + (depthwise ? 0 : pool->pad_after[2 - i]);
	}

	weft_hip_nest_cut(plan, &nest, PS_PER_BYTE * (32 + 4ull * args->taps), plan->gpu->nr_units);
	nest_export(&nest, &args->nest);
	args->lanes_log2 = choose_lanes(plan, args);
	PLAN_LAUNCH(plan, args->lanes_log2 ? WEFT_HIP_KERNEL_window_shared : kernel, window,
		    div_up(args->nest.count, HIP_THREADS >> args->lanes_log2), HIP_THREADS);
}
