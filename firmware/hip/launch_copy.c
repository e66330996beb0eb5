// SPDX-License-Identifier: MIT
/* Plans COPY, GATHER and PACK. */
#include "hip/launch_nest.h"

#define MAX_ITEM 16u
#define MIN_TRANSPOSE 16u /* a shorter side leaves most of a tile empty */

/* Takes a contiguous loop 0 in larger items, where @offsets and the loops keep those aligned. */
static uint32_t widen(struct nest *nest, uint32_t size, uint64_t offsets)
{
	struct loop *inner = &nest->loops[0];

	while (nest->depth && size < MAX_ITEM && !(inner->length % 2) && !(offsets % (2 * size)) &&
	       inner->strides[HIP_OUT] == size && inner->strides[HIP_IN] == size &&
	       weft_hip_nest_aligned(nest, 1, HIP_OUT, 2 * size) &&
	       weft_hip_nest_aligned(nest, 1, HIP_IN, 2 * size)) {
		*inner = weft_hip_group(*inner, 2);
		size *= 2;
	}
	return size;
}

/* The loop along which the input is contiguous, if that makes this a transpose, or else 0. */
static uint32_t find_transposed(const struct nest *nest, uint32_t size)
{
	if (size > 4 || nest->depth < 2 || nest->loops[0].length < MIN_TRANSPOSE ||
	    magnitude(nest->loops[0].strides[HIP_IN]) <= size)
		return 0;
	for (uint32_t i = 1; i < nest->depth; i++) {
		if (magnitude(nest->loops[i].strides[HIP_IN]) == size &&
		    nest->loops[i].length >= MIN_TRANSPOSE)
			return i;
	}
	return 0;
}

static void plan_transpose(struct plan *plan, struct nest *nest, uint32_t size, uint32_t along)
{
	struct hip_transpose_args *args = &plan->launch->args.transpose;
	struct loop second = nest->loops[along];

	nest->loops[along] = nest->loops[1];
	nest->loops[1] = second;
	args->size = size;
	for (uint32_t i = 0; i < 2; i++) {
		args->lengths[i] = nest->loops[i].length;
		memcpy(args->steps[i], nest->loops[i].strides, sizeof(args->steps[i]));
		nest->loops[i] = weft_hip_group(nest->loops[i], HIP_TRANSPOSE_TILE);
	}
	weft_hip_nest_cut(plan, nest, PS_PER_BYTE * 8 * HIP_TRANSPOSE_TILE * HIP_TRANSPOSE_TILE, 1);
	nest_export(nest, &args->nest);
	PLAN_LAUNCH(plan, WEFT_HIP_KERNEL_transpose, transpose, args->nest.count, HIP_THREADS);
}

void weft_hip_plan_copy(struct plan *plan)
{
	struct hip_copy_args *args = &plan->launch->args.copy;
	uint32_t size = weft_cmd_type_size(plan->views->type), along;
	struct nest nest;

	weft_hip_nest_init(plan, &nest);
	weft_hip_nest_add(plan, &nest, (struct axes){ .end = plan->views->rank, .order = HIP_OUT });
	size = widen(&nest, size, 0);
	along = find_transposed(&nest, size);
	if (along) {
		plan_transpose(plan, &nest, size, along);
		return;
	}
	weft_hip_nest_cut(plan, &nest, PS_PER_BYTE * 2 * MAX_ITEM, 1);
	args->size = size;
	nest_export(&nest, &args->nest);
	PLAN_LAUNCH(plan, WEFT_HIP_KERNEL_copy, copy,
		    div_up(args->nest.count, HIP_THREADS * HIP_COPY_ITEMS), HIP_THREADS);
}

struct hip_picking weft_hip_picking(const struct plan *plan, uint32_t table)
{
	struct loop picked = weft_hip_axis(plan, table, plan->views[table].rank - 1u);

	return (struct hip_picking){ weft_cmd_type_size(plan->views[HIP_INDICES].type),
				     picked.length, picked.strides[table], plan->call->fault,
				     plan->call->index };
}

void weft_hip_plan_gather(struct plan *plan)
{
	struct hip_gather_args *args = &plan->launch->args.gather;
	struct nest nest;

	weft_hip_nest_init(plan, &nest);
	weft_hip_nest_add(plan, &nest, (struct axes){ .end = plan->views->rank, .order = HIP_OUT });
	args->size = weft_cmd_type_size(plan->views->type);
	args->is_bool = plan->views->type == WEFT_CMD_BOOL;
	args->picking = weft_hip_picking(plan, HIP_IN);
	if (nest.depth && !nest.loops[0].strides[HIP_INDICES] && !args->is_bool)
		args->size = widen(&nest, args->size, args->picking.step);
	weft_hip_nest_cut(plan, &nest, PS_PER_BYTE * 2 * MAX_ITEM, 1);
	nest_export(&nest, &args->nest);
	PLAN_LAUNCH(plan, WEFT_HIP_KERNEL_gather, gather, div_up(args->nest.count, HIP_THREADS),
		    HIP_THREADS);
}

void weft_hip_plan_pack(struct plan *plan)
{
	struct hip_pack_args *args = &plan->launch->args.pack;
	uint32_t last = plan->views[HIP_IN].rank - 1u;
	struct loop cols = weft_hip_axis(plan, HIP_IN, last);
	uint64_t stride = (uint64_t)HIP_PANEL * weft_cmd_type_size(plan->views->type);
	struct nest nest;

	args->size = weft_cmd_type_size(plan->views->type);
	args->cols = cols.length;
	args->step = cols.strides[HIP_IN];
	cols.strides[HIP_PACK_COLUMN] = 1;
	weft_hip_nest_init(plan, &nest);
	/* The output is dense over the middle axes, then the panels, then the groups. */
	for (uint32_t axis = last; axis-- > 1;)
		nest_push(&nest, weft_hip_axis(plan, HIP_IN, axis));
	nest_push(&nest, weft_hip_group(cols, HIP_PANEL));
	nest_push(&nest, weft_hip_axis(plan, HIP_IN, 0));
	for (uint32_t i = 0; i < nest.depth; i++) {
		nest.loops[i].strides[HIP_OUT] = stride;
		stride *= nest.loops[i].length;
	}
	weft_hip_nest_cut(plan, &nest, PS_PER_BYTE * 32 * HIP_PANEL, 1);
	nest_export(&nest, &args->nest);
	PLAN_LAUNCH(plan, WEFT_HIP_KERNEL_pack, pack,
		    div_up(args->nest.count, HIP_THREADS / HIP_PANEL), HIP_THREADS);
}
