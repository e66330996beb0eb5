// SPDX-License-Identifier: MIT
/* From commands over blocks to an order, streams and places in the arena. */
#include <weft/plan.h>

#include "compile/recorder.h"

/* A cache line on a processor, and a full memory transaction on a GPU. */
#define HOST_ALIGNMENT 64
#define ENGINE_ALIGNMENT 256

void weft_schedule(struct weft_recorder *recorder)
{
	const struct weft_record_options *options = recorder->options;
	struct weft_recording *recording = recorder->recording;
	struct life {
		uint32_t lower, upper;
	} *buffers = weft_scope_alloc(recorder->scope, recording->nr_blocks, sizeof(*buffers));
	uint64_t alignment =
		options->engine->flags & WEFT_ENGINE_OWN_MEMORY ? ENGINE_ALIGNMENT : HOST_ALIGNMENT;
	const struct weft_plan_options planning = {
		.size = sizeof(planning),
		.flags = options->limits.no_reuse ? WEFT_PLAN_NO_REUSE : 0,
		.effort = 1000 * (uint64_t)recording->nr_blocks + 1,
	};
	struct weft_plan_report report = { sizeof(report) };
	struct weft_plan *plan = NULL;
	int err = weft_plan_create(&plan);

	for (uint32_t step = 0; step < recording->nr_commands; step++) {
		const struct weft_recorded *command = &recording->commands[step];
		const struct weft_cmd_view *views = weft_recorded_views(command);

		for (uint32_t i = 0; i < command->header->nr_views; i++) {
			struct life *buffer = &buffers[views[i].slot];

			if (views[i].type == WEFT_CMD_ABSENT)
				continue;
			if (!buffer->upper)
				buffer->lower = step;
			buffer->upper = step + 1;
		}
	}
	for (uint32_t i = 0; !err && i < recording->nr_blocks; i++) {
		struct weft_block *block = &recording->blocks[i];

		if (!block->home.slot)
			block->size = weft_align_up(block->size, alignment);
		err = weft_plan_add_buffer(plan, block->home.slot ? 0 : block->size, 1, NULL) ?:
			      weft_plan_add_lifetime(plan, i, buffers[i].lower, buffers[i].upper);
	}
	err = err ?: weft_plan_solve(plan, &planning, &report);
	for (uint32_t i = 0; !err && i < recording->nr_blocks; i++)
		recording->blocks[i].offset = weft_plan_offsets(plan)[i];
	weft_plan_release(plan);
	weft_scope_check(recorder->scope, err);
	recording->nr_streams = 1;
	recording->arena_size = report.arena_size;
	recording->lower_bound = report.lower_bound;
	recording->unshared_size = report.unshared_size;
	if (options->limits.workspace && report.arena_size > options->limits.workspace)
		weft_scope_fail(recorder->scope, -ENOSPC,
				"the graph needs a workspace of %llu bytes, over the limit of %llu",
				(unsigned long long)report.arena_size,
				(unsigned long long)options->limits.workspace);
}
