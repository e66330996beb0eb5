// SPDX-License-Identifier: MIT
/* Plans the products and pooling in the types other than F32, with a thread for each element. */
#include "hip/launch_nest.h"

#define CHANNEL_AXIS 4
#define PS_PER_TERM 150ull
#define B_ZERO (HIP_OPERANDS + HIP_WEIGHTS_ZERO)
#define SCALE (HIP_OPERANDS + HIP_SCALE)

static uint64_t last_step(const struct plan *plan, uint32_t view)
{
	if (!(weft_hip_present(plan) >> view & 1))
		return 0;
	return weft_hip_axis(plan, view, plan->views[view].rank - 1u).strides[view];
}

/* @length of the output's columns. The kernel finds those of the weights itself. */
static struct loop columns(const struct plan *plan, uint32_t length)
{
	static const uint8_t along[] = { HIP_OUT, HIP_BIAS, HIP_ADDEND, B_ZERO, SCALE };
	struct loop loop = { .length = length };

	for (size_t i = 0; i < sizeof(along); i++)
		loop.strides[along[i]] = last_step(plan, along[i]);
	return loop;
}

/* Returns the bytes in a group. */
static uint64_t take_packed(const struct plan *plan, struct hip_scalar_args *args)
{
	const struct weft_cmd_view *weights = &plan->views[HIP_WEIGHTS];

	args->b_col_step = weft_cmd_type_size(weights->type);
	args->b_step = HIP_PANEL * args->b_col_step;
	args->b_panel_step = weights->shape[2] * args->b_step;
	return weights->shape[1] * args->b_panel_step;
}

static void take_window(const struct plan *plan, struct nest *nest,
			const struct weft_cmd_window *window, struct hip_scalar_args *args)
{
	weft_hip_nest_add_pixels(plan, nest, window, &args->window);
	for (uint32_t i = 1; i < nest->depth; i++)
		memset(&nest->loops[i].strides[HIP_OPERANDS], 0, HIP_OPERANDS * sizeof(uint64_t));
	args->windowed = true;
	args->taps = window->size[0] * window->size[1] * window->size[2];
}

static void launch(struct plan *plan, struct nest *nest, enum weft_hip_kernel kernel)
{
	struct hip_scalar_args *args = &plan->launch->args.scalar;

	for (uint32_t i = 0; i < min_u64(sizeof(args->types), plan->call->command->nr_views); i++)
		args->types[i] = plan->views[i].type;
	weft_hip_nest_cut(plan, nest, PS_PER_TERM * (8 + (uint64_t)args->taps * args->channels),
			  plan->gpu->nr_units);
	for (uint32_t i = 0; i < 2; i++)
		weft_hip_nest_part(nest, 0, nest->depth, i * HIP_OPERANDS, &args->nests[i]);
	PLAN_LAUNCH(plan, kernel, scalar, div_up(args->nests[0].count, HIP_THREADS), HIP_THREADS);
}

void weft_hip_plan_scalar_matmul(struct plan *plan)
{
	struct hip_scalar_args *args = &plan->launch->args.scalar;
	const struct weft_cmd_matmul *params = plan->params;
	bool packed = params->flags & WEFT_MATMUL_PACKED;
	uint32_t last = plan->views->rank - 1u;
	struct nest nest;

	args->taps = 1;
	args->channels = plan->views[HIP_IN].shape[last];
	args->epilogue = weft_hip_epilogue(plan, &params->epilogue);
	args->a_step = last_step(plan, HIP_IN);
	args->b_step = weft_hip_axis(plan, HIP_WEIGHTS, last - 1).strides[HIP_WEIGHTS];
	args->b_col_step = last_step(plan, HIP_WEIGHTS);
	args->b_panel_step = HIP_PANEL * args->b_col_step;
	if (packed)
		take_packed(plan, args);

	weft_hip_nest_init(plan, &nest);
	nest_push(&nest, columns(plan, plan->views->shape[last]));
	for (uint32_t axis = last; axis--;) {
		struct loop loop = weft_hip_axis(plan, HIP_OUT, axis);

		loop.strides[HIP_BIAS] = 0;
		loop.strides[SCALE] = 0;
		if (packed || axis + 1 == last)
			loop.strides[HIP_WEIGHTS] = 0;
		if (axis + 1 == last)
			loop.strides[B_ZERO] = 0;
		weft_hip_nest_merge(&nest, loop, 1);
	}
	launch(plan, &nest, WEFT_HIP_KERNEL_scalar_product);
}

void weft_hip_plan_scalar_conv(struct plan *plan)
{
	struct hip_scalar_args *args = &plan->launch->args.scalar;
	const struct weft_cmd_conv *params = plan->params;
	uint32_t nr_groups = plan->views[HIP_WEIGHTS].shape[0];
	uint32_t cols = plan->views->shape[CHANNEL_AXIS] / nr_groups;
	struct loop groups = weft_hip_group(columns(plan, nr_groups * cols), cols);
	struct nest nest;

	args->channels = plan->views[HIP_IN].shape[CHANNEL_AXIS] / nr_groups;
	args->epilogue = weft_hip_epilogue(plan, &params->epilogue);
	args->a_step = weft_cmd_type_size(plan->views[HIP_IN].type);
	groups.strides[HIP_IN] = args->channels * args->a_step;
	groups.strides[HIP_WEIGHTS] = take_packed(plan, args);

	weft_hip_nest_init(plan, &nest);
	nest_push(&nest, columns(plan, cols));
	take_window(plan, &nest, &params->window, args);
	nest_push(&nest, groups);
	/* With no channels, any number of taps adds nothing. */
	args->taps *= args->channels != 0;
	launch(plan, &nest, WEFT_HIP_KERNEL_scalar_product);
}

void weft_hip_plan_scalar_pool(struct plan *plan)
{
	struct hip_scalar_args *args = &plan->launch->args.scalar;
	const struct weft_cmd_pool *params = plan->params;
	struct nest nest;

	weft_hip_nest_init(plan, &nest);
	nest_push(&nest, weft_hip_axis(plan, HIP_OUT, CHANNEL_AXIS));
	take_window(plan, &nest, &params->window, args);
	args->op = params->op;
	args->channels = 1;
	for (uint32_t i = 0; i < 3; i++)
		args->window.axes[i].counted =
			args->window.axes[i].length + params->pad_after[2 - i];
	launch(plan, &nest, WEFT_HIP_KERNEL_scalar_pool);
}
