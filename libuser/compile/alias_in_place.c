// SPDX-License-Identifier: MIT
/* Writing an output over an input that nothing needs any more. */
#include "compile/schedule.h"

/* The inputs, as bits, that the command format allows to be the output view itself. */
static uint16_t overwritable_views(uint32_t kernel)
{
	switch (kernel) {
	case WEFT_KERNEL_EXPR:
		return UINT16_MAX - 1;
	case WEFT_KERNEL_SOFTMAX:
	case WEFT_KERNEL_NORM:
		return 1 << 1;
	case WEFT_KERNEL_MATMUL:
	case WEFT_KERNEL_CONV:
	case WEFT_KERNEL_QMATMUL:
	case WEFT_KERNEL_MIXED_MATMUL:
	case WEFT_KERNEL_QCONV:
	case WEFT_KERNEL_WINOGRAD:
		return 1 << (1 + WEFT_ADDEND);
	default:
		return 0;
	}
}

static bool same_elements(const struct weft_cmd_view *a, const struct weft_cmd_view *b)
{
	if (a->type != b->type || a->rank != b->rank || a->offset != b->offset)
		return false;
	for (int i = 0; i < a->rank; i++)
		if (a->shape[i] != b->shape[i] ||
		    (a->shape[i] > 1 && a->strides[i] != b->strides[i]))
			return false;
	return true;
}

bool weft_view_fills_block(const struct weft_scheduler *scheduler, const struct weft_cmd_view *view)
{
	uint64_t covered = 1;

	/* In some order of the axes, each stride is the product of the lengths before it. */
	for (int i = 0; i < view->rank; i++) {
		if (view->shape[i] > 1 && view->strides[i] == (int64_t)covered) {
			covered *= view->shape[i];
			i = -1;
		}
	}
	return !view->offset && (double)covered == weft_view_elements(view) &&
	       covered * weft_cmd_type_size(view->type) ==
		       scheduler->recording->blocks[view->slot].size;
}

uint16_t weft_step_can_overwrite(const struct weft_scheduler *scheduler,
				 const struct weft_step *step, uint32_t block)
{
	const struct weft_block *blocks = scheduler->recording->blocks;
	const struct weft_cmd_view *out = step->views;
	uint16_t allowed = overwritable_views(step->command.header->kernel), views = 0;

	if (!allowed || blocks[out->slot].home.slot ||
	    blocks[block].size != blocks[out->slot].size ||
	    (blocks[block].home.slot && !blocks[block].home.donated))
		return 0;
	weft_for_each_touched(view, step) {
		if (view->slot != block)
			continue;
		if (!(allowed >> (view - out) & 1) || !same_elements(view, out))
			return 0;
		views |= (uint16_t)(1 << (view - out));
	}
	return weft_view_fills_block(scheduler, out) ? views : 0;
}

static bool has_passed(const struct weft_clock *clock, const struct weft_clock *uses)
{
	for (int s = 0; s < WEFT_CMD_MAX_STREAMS; s++)
		if (uses->at[s] > clock->at[s])
			return false;
	return true;
}

/* It never adds a wait: a reader that may still be running on another stream rules it out. */
static void overwrite_input(struct weft_scheduler *scheduler, struct weft_step *step,
			    const struct weft_clock *uses)
{
	struct weft_usage *out = &scheduler->usages[step->views->slot];

	if (out->first != step->position)
		return;
	weft_for_each_touched(view, step) {
		const struct weft_usage *in = &scheduler->usages[view->slot];

		if (in->last != step->position || !has_passed(&step->clock, &uses[view->slot]))
			continue;
		step->in_place = weft_step_can_overwrite(scheduler, step, view->slot);
		if (step->in_place) {
			out->owner = in->owner;
			scheduler->recording->blocks[step->views->slot].overwrites = view->slot + 1;
			return;
		}
	}
}

void weft_schedule_in_place(struct weft_scheduler *scheduler)
{
	struct weft_clock *uses =
		weft_scheduler_alloc(scheduler, scheduler->nr_blocks, struct weft_clock);

	for (uint32_t i = 0; i < scheduler->nr_blocks; i++) {
		scheduler->usages[i].owner = i;
		scheduler->recording->blocks[i].overwrites = 0;
	}
	for (uint32_t i = 0; !scheduler->limits->no_reuse && i < scheduler->nr_steps; i++) {
		struct weft_step *step = scheduler->order[i];

		step->in_place = 0;
		if (step->elided)
			continue;
		overwrite_input(scheduler, step, uses);
		weft_for_each_touched(view, step)
			uses[view->slot].at[step->command.header->stream] = i + 1;
	}
}
