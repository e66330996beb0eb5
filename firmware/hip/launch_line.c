// SPDX-License-Identifier: MIT
/* Plans the kernels that go along a row in order: SCATTER to SUPPRESS, and the rows of F64. */
#include "hip/launch_nest.h"

#define PS_PER_ELEMENT 1000ull
#define LANE_UPDATES 8u /* at least, for each thread that shares a row */

/* Starts the arguments for rows like those of view @view, with @lanes items to a row in loop 0. */
static struct hip_line_args *begin(struct plan *plan, struct nest *nest, uint32_t view,
				   uint32_t lanes)
{
	struct hip_line_args *args = &plan->launch->args.line;
	uint32_t last = plan->views->rank - 1u;
	struct loop along = weft_hip_axis(plan, view, last);

	args->type = plan->views[view].type;
	args->length = along.length;
	args->present = weft_hip_present(plan);
	memcpy(args->steps, along.strides, sizeof(args->steps));
	weft_hip_nest_init(plan, nest);
	nest_push(nest, (struct loop){ .length = lanes });
	weft_hip_nest_add(plan, nest, (struct axes){ .end = last, .order = HIP_OUT });
	return args;
}

/* An item goes through about @elements, on one thread or on a @whole_block. */
static void launch(struct plan *plan, struct nest *nest, enum weft_hip_kernel kernel,
		   uint64_t elements, bool whole_block)
{
	struct hip_line_args *args = &plan->launch->args.line;
	uint64_t item_ps = PS_PER_ELEMENT * (elements + 1) + (whole_block ? PS_PER_BLOCK : 0);

	weft_hip_nest_cut(plan, nest, item_ps, plan->gpu->nr_units);
	nest_export(nest, &args->nest);
	PLAN_LAUNCH(plan, kernel, line, div_up(args->nest.count, whole_block ? 1 : HIP_THREADS),
		    HIP_THREADS);
}

void weft_hip_plan_scalar_rows(struct plan *plan)
{
	const struct weft_cmd_softmax *softmax = plan->params;
	const struct weft_cmd_norm *norm = plan->params;
	bool is_norm = plan->call->command->kernel == WEFT_KERNEL_NORM;
	struct nest nest;
	struct hip_line_args *args = begin(plan, &nest, HIP_OUT, 1);

	args->flags = is_norm ? norm->flags : softmax->flags;
	args->epsilon = is_norm ? float_from_bits(norm->epsilon) : 0;
	launch(plan, &nest, is_norm ? WEFT_HIP_KERNEL_scalar_norm : WEFT_HIP_KERNEL_scalar_softmax,
	       4ull * args->length, false);
}

void weft_hip_plan_scatter(struct plan *plan)
{
	const struct weft_cmd_scatter *params = plan->params;
	struct nest nest;
	struct hip_line_args *args = begin(plan, &nest, HIP_IN, 1);
	uint64_t spare =
		UNIT_THREADS * plan->gpu->nr_units / weft_hip_nest_count(&nest, 0, nest.depth);

	args->op = params->op;
	args->picking = weft_hip_picking(plan, HIP_OUT);
	args->lanes =
		1u << log2_up(min_u64(min_u64(spare, args->length / LANE_UPDATES), HIP_THREADS));
	nest.loops[0].length = args->lanes;
	launch(plan, &nest, WEFT_HIP_KERNEL_scatter, args->length, false);
}

/* Floats round differently in any other order, so only integers share a row. */
void weft_hip_plan_scan(struct plan *plan)
{
	const uint32_t floats = WEFT_TYPES_REAL | WEFT_TYPES(F16) | WEFT_TYPES(BF16);
	const struct weft_cmd_scan *params = plan->params;
	struct nest nest;
	struct hip_line_args *args = begin(plan, &nest, HIP_OUT, 1);
	bool shared = !(floats >> args->type & 1) && args->length >= HIP_SCAN_SHARED_LENGTH;

	args->op = params->op;
	args->flags = params->flags;
	launch(plan, &nest, shared ? WEFT_HIP_KERNEL_scan_shared : WEFT_HIP_KERNEL_scan,
	       args->length, shared);
}

/* An item is a key that finds its place, or with runs, a place that finds its key. */
void weft_hip_plan_sort(struct plan *plan)
{
	const struct weft_cmd_sort *params = plan->params;
	bool merges = plan->views[HIP_INDICES].type != WEFT_CMD_ABSENT;
	const struct weft_cmd_view *items = &plan->views[merges ? HIP_OUT : HIP_IN];
	struct nest nest;
	struct hip_line_args *args = begin(plan, &nest, HIP_IN, items->shape[items->rank - 1]);

	args->sort = *params;
	launch(plan, &nest, merges ? WEFT_HIP_KERNEL_merge : WEFT_HIP_KERNEL_sort,
	       merges ? 4 * log2_up(params->keep) : min_u64(params->span, args->length) / 8, false);
}

void weft_hip_plan_suppress(struct plan *plan)
{
	const struct weft_cmd_suppress *params = plan->params;
	struct nest nest;
	struct hip_line_args *args = begin(plan, &nest, HIP_OUT, 1);

	args->boxes.first = params->first;
	args->boxes.corner_step = weft_hip_axis(plan, HIP_IN, plan->views->rank).strides[HIP_IN];
	launch(plan, &nest, WEFT_HIP_KERNEL_suppress,
	       (uint64_t)args->length * (100 + (args->length - params->first) / 8), true);
}
