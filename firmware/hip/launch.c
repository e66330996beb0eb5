// SPDX-License-Identifier: MIT
/* Describes the kernels, and hands each command to its planner. */
#include "hip/launch_nest.h"

static const struct {
	void (*plan)(struct plan *plan);
	bool any_type;
} planners[WEFT_NR_KERNELS] = {
	[WEFT_KERNEL_COPY] = { weft_hip_plan_copy, true },
	[WEFT_KERNEL_EXPR] = { weft_hip_plan_expr, true },
	[WEFT_KERNEL_REDUCE] = { weft_hip_plan_reduce, true },
	[WEFT_KERNEL_GATHER] = { weft_hip_plan_gather, true },
	[WEFT_KERNEL_PACK] = { weft_hip_plan_pack },
	[WEFT_KERNEL_MATMUL] = { weft_hip_plan_matmul },
	[WEFT_KERNEL_CONV] = { weft_hip_plan_conv },
	[WEFT_KERNEL_DEPTHWISE] = { weft_hip_plan_window },
	[WEFT_KERNEL_POOL] = { weft_hip_plan_window },
	[WEFT_KERNEL_SOFTMAX] = { weft_hip_plan_rows },
	[WEFT_KERNEL_NORM] = { weft_hip_plan_rows },
	[WEFT_KERNEL_ATTENTION] = { weft_hip_plan_attention },
};

void weft_hip_describe(const struct weft_hip_gpu *gpu, struct weft_engine_desc *desc)
{
	uint32_t all_types = 0;

	desc->nr_units = gpu->nr_units;
	desc->panel_width = HIP_PANEL;
	desc->max_head_size = HIP_MAX_HEAD_SIZE;
	/* Some 25 ms of the whole GPU at its best, and a few seconds of one unit. */
	desc->job_mflop = gpu->nr_units * 8000;
	for (uint32_t type = 0; type < 32; type++)
		all_types |= weft_cmd_type_size(type) ? 1u << type : 0;
	for (uint32_t i = 0; i < WEFT_NR_KERNELS && planners[i].plan; i++)
		desc->types[i] = planners[i].any_type ? all_types : 1u << WEFT_CMD_F32;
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
	planners[command->kernel].plan(&plan);
	*progress = plan.number + 1 < plan.nr_launches ? plan.number + 1 : 0;
	return true;
}
