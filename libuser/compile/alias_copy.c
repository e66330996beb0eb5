// SPDX-License-Identifier: MIT
/*
 * Making a tensor in the place that it would be copied to, which is how a Concat becomes free. The
 * place may be one stretch of the destination, or a stretch of each of its rows, as it is for the
 * channels of an image.
 */
#include "compile/schedule.h"

/* With shorter rows, the kernels would lose more than the copy costs. */
#define MIN_ROW_BYTES 64
/* How far the effect on the peak is worked out, which keeps the time linear. */
#define MAX_WEIGHED_STEPS 256
#define MAX_WEIGHED_SOURCES 16

struct merger {
	struct weft_scheduler *scheduler;
	/* By block: the bytes that commands write to it, and the last position that does. */
	uint64_t *written;
	uint32_t *last_write;
	bool *updated; /* by block: it changes after a copy, as by a scatter */
	uint64_t *loads, peak; /* by position */
};

bool weft_location_apply(const struct weft_location *location, struct weft_cmd_view *view)
{
	int64_t size = weft_cmd_type_size(view->type), offset = (int64_t)view->offset;

	if (location->pitch) {
		int64_t row = (int64_t)location->row, pitch = (int64_t)location->pitch;
		int64_t lowest = offset % row, highest = lowest;

		for (int i = 0; i < view->rank; i++) {
			int64_t stride = view->strides[i] * size;

			if (view->shape[i] > 1 && stride % row)
				*(stride < 0 ? &lowest : &highest) += stride * (view->shape[i] - 1);
		}
		if (row % size || pitch % size || lowest < 0 || highest >= row)
			return false;
		for (int i = 0; i < view->rank; i++)
			if (view->shape[i] > 1 && view->strides[i] * size % row == 0)
				view->strides[i] = view->strides[i] * size / row * (pitch / size);
		offset = offset / row * pitch + offset % row;
	}
	view->offset = location->offset + (uint64_t)offset;
	view->slot = location->block;
	return true;
}

/* Where a copy puts all of its source, if that is one stretch or evenly spaced rows. */
static bool find_location(const struct weft_cmd_view *to, const struct weft_cmd_view *from,
			  struct weft_location *location)
{
	int64_t size = weft_cmd_type_size(to->type), row = 0, pitch = 0;
	uint32_t order[WEFT_MAX_RANK];

	weft_view_order(from, from->rank, order);
	for (int i = from->rank; i--;) {
		int64_t source = from->strides[order[i]], stride = to->strides[order[i]];

		if (from->shape[order[i]] == 1 || (!row && stride == source))
			continue;
		if (!row) {
			row = source;
			pitch = stride;
		}
		if (pitch < row || row * size < MIN_ROW_BYTES || stride % pitch ||
		    stride / pitch != source / row)
			return false;
	}
	*location = (struct weft_location){ to->slot, to->offset, (uint64_t)(row * size),
					    (uint64_t)(pitch * size) };
	return true;
}

/* Whether the command format lets view @index have gaps between its rows. */
static bool takes_rows(uint32_t kernel, ptrdiff_t index)
{
	switch (kernel) {
	case WEFT_KERNEL_COPY:
	case WEFT_KERNEL_EXPR:
	case WEFT_KERNEL_REDUCE:
	case WEFT_KERNEL_POOL:
	case WEFT_KERNEL_SOFTMAX:
	case WEFT_KERNEL_NORM:
	case WEFT_KERNEL_ATTENTION:
		return true;
	case WEFT_KERNEL_MATMUL:
	case WEFT_KERNEL_CONV:
	case WEFT_KERNEL_DEPTHWISE:
	case WEFT_KERNEL_QMATMUL:
	case WEFT_KERNEL_MIXED_MATMUL:
	case WEFT_KERNEL_QCONV:
	case WEFT_KERNEL_WINOGRAD:
		return index <= 1 || index == 1 + WEFT_ADDEND;
	default:
		return false;
	}
}

static bool can_move(const struct weft_scheduler *scheduler, uint32_t block,
		     const struct weft_location *location)
{
	const struct weft_usage *usage = &scheduler->usages[block];

	for (uint32_t i = 0; i < usage->nr_steps; i++) {
		const struct weft_step *step = &scheduler->steps[usage->steps[i]];

		weft_for_each_touched(view, step) {
			struct weft_cmd_view moved;

			if (view->slot != block)
				continue;
			moved = *view;
			if (location->offset % weft_cmd_type_size(view->type) ||
			    !weft_location_apply(location, &moved) ||
			    (location->pitch &&
			     !takes_rows(step->command.header->kernel, view - step->views)))
				return false;
		}
	}
	return true;
}

/* The bytes at @position of the sources that are yet to follow @copy's into its destination. */
static uint64_t bytes_to_follow(const struct weft_scheduler *scheduler,
				const struct weft_step *copy, uint32_t position)
{
	const struct weft_usage *to = &scheduler->usages[copy->blocks[0]];
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < MIN(to->nr_steps, MAX_WEIGHED_SOURCES); i++) {
		const struct weft_step *other = &scheduler->steps[to->steps[i]];
		const struct weft_usage *from = &scheduler->usages[other->blocks[1]];

		if (other->position < copy->position && other->nr_blocks == 2 &&
		    from->first <= position && position <= from->last)
			bytes += from->bytes;
	}
	return bytes;
}

/* Rows cannot be freed apart, so the whole destination lives as long as the source would have. */
static bool keeps_peak(struct merger *merger, const struct weft_step *copy)
{
	const struct weft_scheduler *scheduler = merger->scheduler;
	const struct weft_usage *from = &scheduler->usages[copy->blocks[1]];
	const struct weft_usage *to = &scheduler->usages[copy->views->slot];

	if (!to->bytes)
		return true;
	if (from->last - from->first > MAX_WEIGHED_STEPS)
		return to->first <= from->first && from->last <= to->last;
	for (uint32_t i = from->first; i <= from->last; i++) {
		uint64_t load = merger->loads[i] - from->bytes + to->bytes;

		if ((i < to->first || i > to->last) && load > merger->peak &&
		    load > merger->peak + bytes_to_follow(scheduler, copy, i))
			return false;
	}
	for (uint32_t i = from->first; i <= from->last; i++)
		merger->loads[i] += (i < to->first || i > to->last ? to->bytes : 0) - from->bytes;
	return true;
}

/* Whether the source keeps its value for as long as either block is read. */
static bool is_safe(struct merger *merger, const struct weft_step *copy)
{
	const struct weft_scheduler *scheduler = merger->scheduler;
	const struct weft_block *blocks = scheduler->recording->blocks;
	uint32_t to = copy->blocks[0], from = copy->blocks[1], outermost = copy->views->slot;
	const struct weft_usage *source = &scheduler->usages[from];

	if (merger->last_write[from] >= copy->position)
		return false;
	if (merger->written[to] != blocks[to].size) {
		if (scheduler->usages[to].first != copy->position ||
		    blocks[to].size != blocks[from].size)
			return false;
		merger->updated[outermost] = true;
	}
	for (uint32_t i = 0; merger->updated[outermost] && i < source->nr_steps; i++) {
		const struct weft_step *step = &scheduler->steps[source->steps[i]];

		if (step != copy && step->blocks[0] != from)
			return false;
	}
	return true;
}

static void elide(struct merger *merger, struct weft_step *copy)
{
	struct weft_scheduler *scheduler = merger->scheduler;
	const struct weft_block *blocks = scheduler->recording->blocks;
	uint32_t block = copy->blocks[1];
	struct weft_usage *from = &scheduler->usages[block];
	struct weft_usage *to = &scheduler->usages[copy->views[0].slot];
	struct weft_location location;

	/* Shared memory may be across a bus, and then only copies should touch it. */
	if (blocks[block].home.slot || (blocks[copy->views[0].slot].home.shared &&
					scheduler->engine->flags & WEFT_ENGINE_OWN_MEMORY))
		return;
	if (copy->views[1].slot != block || !weft_view_fills_block(scheduler, &copy->views[1]) ||
	    !find_location(&copy->views[0], &copy->views[1], &location))
		return;
	/* One look at its uses for each block, however often it is copied. */
	if (!is_safe(merger, copy) || !can_move(scheduler, block, &location) ||
	    (location.pitch && !keeps_peak(merger, copy))) {
		merger->last_write[block] = WEFT_NO_STEP;
		return;
	}

	for (uint32_t i = 0; i < from->nr_steps; i++)
		weft_for_each_touched(view, &scheduler->steps[from->steps[i]])
			if (view->slot == block)
				weft_location_apply(&location, view);
	from->merged = location;
	to->first = MIN(to->first, from->first);
	to->last = MAX(to->last, from->last);
	copy->elided = true;
}

static void survey(struct merger *merger)
{
	const struct weft_scheduler *scheduler = merger->scheduler;

	for (uint32_t i = 0; i < scheduler->nr_steps; i++) {
		const struct weft_cmd_view *out = scheduler->order[i]->views;

		merger->written[out->slot] +=
			(uint64_t)weft_view_elements(out) * weft_cmd_type_size(out->type);
		merger->last_write[out->slot] = i;
	}
	for (uint32_t i = 0; i < scheduler->nr_blocks; i++) {
		const struct weft_usage *usage = &scheduler->usages[i];

		if (usage->nr_steps) {
			merger->loads[usage->first] += usage->bytes;
			merger->loads[usage->last + 1] -= usage->bytes;
		}
	}
	for (uint32_t i = 0; i < scheduler->nr_steps; i++) {
		merger->peak = MAX(merger->peak, merger->loads[i]);
		merger->loads[i + 1] += merger->loads[i];
	}
}

void weft_schedule_elide_copies(struct weft_scheduler *scheduler)
{
	struct merger merger = {
		.scheduler = scheduler,
		.written = weft_scheduler_alloc(scheduler, scheduler->nr_blocks, uint64_t),
		.last_write = weft_scheduler_alloc(scheduler, scheduler->nr_blocks, uint32_t),
		.updated = weft_scheduler_alloc(scheduler, scheduler->nr_blocks, bool),
		.loads = weft_scheduler_alloc(scheduler, scheduler->nr_steps + 1, uint64_t),
	};

	survey(&merger);
	/* Backwards, so that a member of nested Concats moves once, straight to the outermost. */
	for (uint32_t i = scheduler->nr_steps; i--;) {
		struct weft_step *step = scheduler->order[i];

		if (step->command.header->kernel == WEFT_KERNEL_COPY && step->nr_blocks == 2)
			elide(&merger, step);
	}
}
