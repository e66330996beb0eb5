// SPDX-License-Identifier: MIT
/* Describes the kernels, and cuts a command into launches. */
#include "hip/launch.h"

void weft_hip_describe(const struct weft_hip_gpu *gpu, struct weft_engine_desc *desc)
{
	desc->nr_units = gpu->nr_units;
	desc->job_mflop = gpu->nr_units * 4000;
	for (uint32_t type = 0; type < 32; type++)
		desc->types[WEFT_KERNEL_COPY] |= weft_cmd_type_size(type) ? 1u << type : 0;
}

bool weft_hip_plan(const struct weft_hip_gpu *gpu, const struct weft_hip_call *call,
		   uint64_t *progress, struct weft_hip_launch *launch)
{
	const struct weft_cmd_view *views = call->command->views;
	struct copy_args *args = &launch->args.copy;
	uint64_t count = 1;

	for (uint32_t axis = 0; axis < views->rank; axis++)
		count *= views->shape[axis];
	if (!count)
		return false;
	for (int i = 0; i < 2; i++) {
		args->address[i] = call->regions[i] + views[i].offset;
		args->views[i] = views[i];
	}
	args->views[0].pad = weft_cmd_type_size(views->type);
	args->first = *progress;
	args->end = count - args->first > 1 << 24 ? args->first + (1 << 24) : count;
	*progress = args->end == count ? 0 : args->end;
	launch->kernel = WEFT_HIP_KERNEL_copy;
	launch->threads = 256;
	launch->blocks = (args->end - args->first + 255) / 256;
	launch->args_size = sizeof(*args);
	launch->cost_ns = 2000 + launch->blocks;
	return true;
}
