// SPDX-License-Identifier: MIT
/* Running the phases of scheduling, and writing the outcome back into the recording. */
#include <inttypes.h>
#include <string.h>

#include "compile/schedule.h"
#include "plan/sort.h"

/* A cache line on a processor, and a full memory transaction on a GPU. */
#define HOST_ALIGNMENT 64
#define ENGINE_ALIGNMENT 256
#define DEFAULT_STREAMS 4
#define MAX_POISON_BYTES (256u << 20) /* in one command */

static void make_step(struct weft_scheduler *scheduler, uint32_t index)
{
	const struct weft_recorded *command = &scheduler->recording->commands[index];
	struct weft_step *step = &scheduler->steps[index];

	step->command = *command;
	step->views = weft_recorded_views(command);
	for (uint32_t i = 0; i < command->header->nr_views; i++) {
		const struct weft_cmd_view *view = &step->views[i];
		uint32_t at = 0;

		if (view->type == WEFT_CMD_ABSENT || !weft_view_elements(view))
			continue;
		step->touched |= (uint16_t)(1 << i);
		while (at < step->nr_blocks && step->blocks[at] != view->slot)
			at++;
		step->blocks[at] = view->slot;
		step->nr_blocks += at == step->nr_blocks;
	}
}

static void prepare(struct weft_scheduler *scheduler)
{
	scheduler->steps = weft_scheduler_alloc(scheduler, scheduler->nr_steps, struct weft_step);
	scheduler->order = weft_scheduler_alloc(scheduler, scheduler->nr_steps, struct weft_step *);
	scheduler->usages =
		weft_scheduler_alloc(scheduler, scheduler->nr_blocks, struct weft_usage);
	for (uint32_t i = 0; i < scheduler->nr_steps; i++)
		make_step(scheduler, i);
	for (uint32_t i = 0; i < scheduler->nr_blocks; i++) {
		const struct weft_block *block = &scheduler->recording->blocks[i];
		struct weft_usage *usage = &scheduler->usages[i];

		if (!block->home.slot)
			usage->bytes = weft_align_up(block->size, scheduler->alignment);
		usage->first = WEFT_NO_STEP;
		usage->merged.block = i;
	}
}

static uint32_t most_streams(const struct weft_scheduler *scheduler)
{
	const struct weft_limits *limits = scheduler->limits;

	if (limits->poison)
		return 1;
	if (limits->max_streams)
		return MIN(limits->max_streams, WEFT_CMD_MAX_STREAMS);
	return scheduler->engine->flags & WEFT_ENGINE_PARALLEL_STREAMS ? DEFAULT_STREAMS : 1;
}

static void locate_blocks(struct weft_scheduler *scheduler)
{
	struct weft_recording *recording = scheduler->recording;

	for (uint32_t i = 0; i < scheduler->nr_blocks; i++) {
		const struct weft_usage *usage = &scheduler->usages[i];
		const struct weft_block *owner =
			&recording->blocks[scheduler->usages[usage->merged.block].owner];
		struct weft_block *block = &recording->blocks[i];

		if (usage->nr_steps)
			recording->unshared_size += usage->bytes;
		if (usage->merged.block == i && !owner->home.slot)
			block->size = usage->bytes;
		block->offset = owner->offset + usage->merged.offset;
		block->home = owner->home;
		block->home.offset += usage->merged.offset;
	}
}

static void append_step(struct weft_recording *recording, struct weft_step *step,
			const uint32_t *indices)
{
	/* The format asks for the very same view, so also on axes of length 1. */
	weft_for_each_touched(view, step)
		if (step->in_place >> (view - step->views) & 1)
			memcpy(view->strides, step->views->strides, sizeof(view->strides));
	for (uint32_t i = 0; i < step->command.nr_waits; i++)
		step->command.waits[i] = indices[step->command.waits[i]];
	recording->commands[recording->nr_commands++] = step->command;
}

static void append_poison(struct weft_scheduler *scheduler, const struct weft_extent *extent,
			  uint64_t skipped)
{
	struct weft_recording *recording = scheduler->recording;
	uint64_t offset = extent->offset - recording->blocks[extent->block].offset + skipped;
	uint32_t bytes = (uint32_t)MIN(extent->size - skipped, MAX_POISON_BYTES);
	struct fill {
		struct weft_cmd_header header;
		struct weft_cmd_view out;
		uint32_t nr_steps, pad;
		struct weft_expr_step step;
	} *fill = weft_scheduler_alloc(scheduler, 1, struct fill);

	*fill = (struct fill){
		.header = { sizeof(*fill), WEFT_KERNEL_EXPR, .nr_views = 1 },
		.out = { offset, extent->block, WEFT_CMD_I32, 1, 0, { bytes / 4 }, { 1 } },
		.nr_steps = 1,
		.step = { WEFT_EXPR_CONST, WEFT_CMD_I32, .imm = UINT32_MAX },
	};
	recording->commands[recording->nr_commands++] =
		(struct weft_recorded){ &fill->header, .cost = { 0, bytes, 2.0 * bytes } };
}

static void write_commands(struct weft_scheduler *scheduler)
{
	struct weft_recording *recording = scheduler->recording;
	struct weft_extent *extents = recording->extents;
	size_t nr_poisoned = scheduler->limits->poison ? recording->nr_extents : 0;
	struct weft_keyed *ends =
		weft_scheduler_alloc(scheduler, 2 * nr_poisoned, struct weft_keyed);
	uint32_t *indices = weft_scheduler_alloc(scheduler, scheduler->nr_steps + 1, uint32_t);
	size_t count = scheduler->nr_steps, next = 0;

	for (size_t i = 0; i < nr_poisoned; i++) {
		ends[i] = (struct weft_keyed){ extents[i].upper, i };
		count += extents[i].size / MAX_POISON_BYTES + 1;
	}
	weft_sort(ends, nr_poisoned);
	recording->commands = weft_scheduler_alloc(scheduler, count, struct weft_recorded);
	recording->nr_commands = 0;
	for (uint32_t i = 0; i < scheduler->nr_steps; i++) {
		if (!scheduler->order[i]->elided)
			append_step(recording, scheduler->order[i], indices);
		for (; next < nr_poisoned && ends[next].key <= i + 1; next++) {
			const struct weft_extent *dead = &extents[ends[next].value];

			for (uint64_t at = 0; at < dead->size; at += MAX_POISON_BYTES)
				append_poison(scheduler, dead, at);
		}
		indices[i + 1] = (uint32_t)recording->nr_commands;
	}
	for (size_t i = 0; i < recording->nr_extents; i++) {
		extents[i].lower = indices[extents[i].lower];
		extents[i].upper = indices[extents[i].upper];
	}
}

/* A tensor that lies in rows of another is known by its strides in that one. */
static void move_results(const struct weft_scheduler *scheduler, struct weft_cmd_view *views,
			 size_t count)
{
	for (struct weft_cmd_view *view = views; view < views + count; view++)
		if (view->type != WEFT_CMD_ABSENT && scheduler->usages[view->slot].merged.pitch)
			weft_location_apply(&scheduler->usages[view->slot].merged, view);
}

static bool fits(const struct weft_scheduler *scheduler)
{
	return !scheduler->limits->workspace ||
	       scheduler->recording->arena_size <= scheduler->limits->workspace;
}

void weft_schedule(struct weft_recorder *recorder)
{
	const struct weft_record_options *options = recorder->options;
	struct weft_recording *recording = recorder->recording;
	struct weft_scheduler scheduler = {
		.scope = recorder->scope,
		.engine = options->engine,
		.limits = &options->limits,
		.recording = recording,
		.alignment = options->engine->flags & WEFT_ENGINE_OWN_MEMORY ? ENGINE_ALIGNMENT :
									       HOST_ALIGNMENT,
		.nr_steps = (uint32_t)recording->nr_commands,
		.nr_blocks = recording->nr_blocks,
	};
	uint32_t max_streams = most_streams(&scheduler);
	uint64_t start = (uint64_t)weft_now_ns();

	prepare(&scheduler);
	weft_schedule_order(&scheduler);
	if (!options->limits.no_reuse)
		weft_schedule_elide_copies(&scheduler);
	do {
		weft_schedule_streams(&scheduler, max_streams);
		weft_schedule_in_place(&scheduler);
		weft_schedule_memory(&scheduler);
		max_streams = recording->nr_streams - 1;
	} while (max_streams && !fits(&scheduler));
	if (!fits(&scheduler))
		weft_scope_fail(recorder->scope, -ENOSPC,
				"the graph needs a workspace of %" PRIu64
				" bytes, over the limit of %" PRIu64 "; %s",
				recording->arena_size, options->limits.workspace,
				scheduler.proven_bound > options->limits.workspace ?
					"it is proven that no plan of its kernels' order fits" :
					"time ran out in the search for a plan that fits");

	locate_blocks(&scheduler);
	write_commands(&scheduler);
	move_results(&scheduler, recorder->views, recorder->nr_views);
	recording->planning_ns = (uint64_t)weft_now_ns() - start;
}
