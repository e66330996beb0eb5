// SPDX-License-Identifier: MIT
/* Plans REDUCE. */
#include "hip/launch_nest.h"

#define MAX_LANES_LOG2 8u /* a whole block */
#define MIN_WIDTH_LOG2 4u /* outputs side by side that still fill a memory transaction */
#define SPLIT_ITEMS 16u /* for each thread, at least, before blocks share an output */
#define PARTIAL_SIZE 16u

_Static_assert(1u << MAX_LANES_LOG2 == HIP_THREADS, "lanes share one block");

/* As many threads to an output as its terms can use, but no more than keep the GPU busy. */
static uint32_t choose_lanes(const struct plan *plan, const struct hip_reduce_args *args)
{
	uint32_t outputs = args->outputs.count;
	uint32_t useful = log2_up(div_up(args->terms.count, HIP_REDUCE_ITEMS));
	uint32_t needed = log2_up(div_up(2 * UNIT_THREADS * plan->gpu->nr_units, outputs));
	uint32_t most = MAX_LANES_LOG2;

	if (args->across)
		most -= min_u64(log2_up(outputs), MIN_WIDTH_LOG2);
	else
		needed = max_u64(needed, log2_up(plan->gpu->warp_size));
	return min_u64(min_u64(useful, needed), most);
}

static void share_out(struct plan *plan, struct hip_reduce_args *args, enum weft_hip_kernel kernel)
{
	uint32_t width = HIP_THREADS >> args->lanes_log2, items = args->terms.count;
	uint64_t tiles = div_up(args->outputs.count, width);
	uint64_t splits = UNIT_THREADS * plan->gpu->nr_units / HIP_THREADS / tiles;
	uint32_t turn = HIP_REDUCE_ITEMS << args->lanes_log2;

	splits = min_u64(splits, (items >> args->lanes_log2) / SPLIT_ITEMS);
	splits = min_u64(splits, HIP_PARTIALS_SIZE / PARTIAL_SIZE / width / tiles);
	if (!splits || tiles > HIP_COUNTERS)
		splits = 1;
	args->split_items = div_up(items, splits * turn) * turn;
	args->splits = divisor_of(items ? div_up(items, args->split_items) : 1);
	args->scratch = plan->call->scratch;
	PLAN_LAUNCH(plan, kernel, reduce, tiles * args->splits.value, HIP_THREADS);
}

void weft_hip_plan_reduce(struct plan *plan)
{
	const struct weft_cmd_view *in = &plan->views[HIP_IN];
	struct hip_reduce_args *args = &plan->launch->args.reduce;
	uint32_t op = ((const struct weft_cmd_reduce *)plan->params)->op, kept = plan->views->rank;
	bool finds = op == WEFT_REDUCE_ARGMAX || op == WEFT_REDUCE_ARGMIN;
	bool floats = in->type == WEFT_CMD_F32 && !finds && op != WEFT_REDUCE_PROD;
	struct nest outputs, terms = { 0 };
	struct loop *inner = &terms.loops[0];

	args->op = op;
	args->type = in->type;
	args->count = 1;
	for (uint32_t axis = kept; axis < in->rank; axis++)
		args->count *= in->shape[axis];
	weft_hip_nest_init(plan, &outputs);
	weft_hip_nest_add(plan, &outputs, (struct axes){ .end = kept, .order = HIP_IN });
	if (args->count)
		weft_hip_nest_add(
			plan, &terms,
			(struct axes){ HIP_IN, kept, in->rank, finds ? ROW_MAJOR : HIP_IN });

	args->across = outputs.depth && magnitude(outputs.loops[0].strides[HIP_IN]) <
						magnitude(inner->strides[HIP_IN]);
	args->vector = floats && inner->strides[HIP_IN] == sizeof(float) && !(inner->length % 4) &&
		       weft_hip_nest_aligned(&terms, 1, HIP_IN, 16) &&
		       weft_hip_nest_aligned(&outputs, 0, HIP_IN, 16);
	if (args->vector)
		*inner = weft_hip_group(*inner, 4);
	weft_hip_nest_cut(plan, &outputs, PS_PER_BYTE * (floats ? 4 : 16) * (args->count + 4), 1);
	nest_export(&outputs, &args->outputs);
	nest_export(&terms, &args->terms);
	if (!args->count)
		args->terms.count = 0;
	args->lanes_log2 = choose_lanes(plan, args);
	share_out(plan, args, floats ? WEFT_HIP_KERNEL_reduce_floats : WEFT_HIP_KERNEL_reduce);
}
