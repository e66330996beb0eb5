// SPDX-License-Identifier: MIT
/* Describes the kernels, and hands each command to its planner. */
#include "hip/launch_nest.h"

static const struct {
	uint32_t types;
	void (*plan)(struct plan *plan);
	void (*not_f32)(struct plan *plan); /* if set, it takes the outputs of other types */
} planners[WEFT_NR_KERNELS] = {
	[WEFT_KERNEL_COPY] = { WEFT_TYPES_ANY, weft_hip_plan_copy },
	[WEFT_KERNEL_EXPR] = { WEFT_TYPES_ANY, weft_hip_plan_expr },
	[WEFT_KERNEL_REDUCE] = { WEFT_TYPES_ANY, weft_hip_plan_reduce },
	[WEFT_KERNEL_GATHER] = { WEFT_TYPES_ANY, weft_hip_plan_gather },
	[WEFT_KERNEL_PACK] = { WEFT_TYPES_LONG | WEFT_TYPES_BYTE | WEFT_TYPES_MIXED,
			       weft_hip_plan_pack },
	[WEFT_KERNEL_MATMUL] = { WEFT_TYPES_LONG, weft_hip_plan_matmul,
				 weft_hip_plan_scalar_matmul },
	[WEFT_KERNEL_CONV] = { WEFT_TYPES_REAL, weft_hip_plan_conv, weft_hip_plan_scalar_conv },
	[WEFT_KERNEL_DEPTHWISE] = { WEFT_TYPES(F32), weft_hip_plan_window },
	[WEFT_KERNEL_POOL] = { WEFT_TYPES_REAL, weft_hip_plan_window, weft_hip_plan_scalar_pool },
	[WEFT_KERNEL_SOFTMAX] = { WEFT_TYPES_REAL, weft_hip_plan_rows, weft_hip_plan_scalar_rows },
	[WEFT_KERNEL_NORM] = { WEFT_TYPES_REAL, weft_hip_plan_rows, weft_hip_plan_scalar_rows },
	[WEFT_KERNEL_ATTENTION] = { WEFT_TYPES(F32), weft_hip_plan_attention },
	[WEFT_KERNEL_SCATTER] = { WEFT_TYPES_ANY, weft_hip_plan_scatter },
	[WEFT_KERNEL_SCAN] = { WEFT_TYPES_NUMBER, weft_hip_plan_scan },
	[WEFT_KERNEL_SORT] = { WEFT_TYPES_ANY, weft_hip_plan_sort },
	[WEFT_KERNEL_SUPPRESS] = { WEFT_TYPES(F32), weft_hip_plan_suppress },
	[WEFT_KERNEL_QMATMUL] = { WEFT_TYPES_BYTE, weft_hip_plan_scalar_matmul },
	[WEFT_KERNEL_QCONV] = { WEFT_TYPES_BYTE, weft_hip_plan_scalar_conv },
	[WEFT_KERNEL_MIXED_MATMUL] = { WEFT_TYPES_MIXED, weft_hip_plan_mixed },
};

void weft_hip_describe(const struct weft_hip_gpu *gpu, struct weft_engine_desc *desc)
{
	desc->nr_units = gpu->nr_units;
	desc->panel_width = HIP_PANEL;
	desc->byte_depth = 1;
	desc->nr_lanes = 1;
	desc->max_head_size = HIP_MAX_HEAD_SIZE;
	/* Some 25 ms of the whole GPU at its best, and a few seconds of one unit. */
	desc->job_mflop = gpu->nr_units * 8000;
	for (uint32_t i = 0; i < WEFT_NR_KERNELS; i++)
		desc->types[i] = planners[i].types;
}

bool weft_hip_plan(const struct weft_hip_gpu *gpu, const struct weft_hip_call *call,
		   uint64_t *progress, struct weft_hip_launch *launch)
{
	const struct weft_command *command = call->command;
	struct plan plan = {
		.gpu = gpu,
		.call = call,
		.views = command->views,
		.params = command->params,
		.launch = launch,
		.number = *progress,
	};

	for (uint32_t axis = 0; axis < plan.views->rank; axis++) {
		if (!plan.views->shape[axis])
			return false;
	}
	memset(launch, 0, sizeof(*launch));
	if (plan.views->type != WEFT_CMD_F32 && planners[command->kernel].not_f32)
		planners[command->kernel].not_f32(&plan);
	else
		planners[command->kernel].plan(&plan);
	*progress = plan.number + 1 < plan.nr_launches ? plan.number + 1 : 0;
	return true;
}
