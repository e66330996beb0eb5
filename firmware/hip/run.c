// SPDX-License-Identifier: MIT
/*
 * Launches kernels, each on its command's stream.
 *
 * A run forks from lane 0 and joins it again, so all that came before the run has finished for
 * every lane, and only waits within the run need events.
 */
#include "hip/engine.h"

/* Even a command with nothing to launch costs something, which bounds how many a slice takes. */
#define PLAN_NS 200

struct run {
	struct hip_engine *engine;
	uint32_t first; /* command */
	uint32_t open; /* a bit for each lane in use */
	/* Lane i has waited for what lane j was given of the commands before after[i][j]. */
	uint32_t after[WEFT_CMD_MAX_STREAMS][WEFT_CMD_MAX_STREAMS];
};

/* An empty view's region may be no memory at all. */
bool hip_touches_memory(const struct weft_cmd_view *view)
{
	for (uint32_t axis = 0; axis < view->rank; axis++)
		if (!view->shape[axis])
			return false;
	return view->type != WEFT_CMD_ABSENT;
}

bool hip_uses_shared(const struct weft_task *task, uint32_t index)
{
	const struct weft_command *command = &task->code->commands[index];

	for (uint32_t i = 0; i < command->nr_views; i++) {
		const struct weft_cmd_view *view = &command->views[i];

		if (hip_touches_memory(view) && !task->bindings[view->slot].in_engine)
			return true;
	}
	return false;
}

static hipError_t enqueue(struct hip_engine *engine, struct weft_hip_launch *launch, uint32_t lane)
{
	size_t size = launch->args_size;
	void *extra[] = { HIP_LAUNCH_PARAM_BUFFER_POINTER, &launch->args,
			  HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END };

	return hipModuleLaunchKernel(engine->functions[launch->kernel], launch->blocks, 1, 1,
				     launch->threads, 1, 1, 0, engine->lanes[lane].stream, NULL,
				     extra);
}

hipError_t hip_launch(struct hip_engine *engine, struct hip_flight *flight, uint32_t lane)
{
	const struct weft_task *task = flight->slice->task;
	struct hip_cursor *at = &flight->at;
	struct weft_hip_call call = {
		.command = &task->code->commands[at->command],
		.index = at->command,
		.scratch = (uintptr_t)engine->lanes[lane].scratch,
		.fault = (uintptr_t)engine->fault,
	};
	struct weft_hip_launch launch;
	hipError_t error = hipSuccess;
	bool works;

	for (uint32_t i = 0; !error && i < call.command->nr_views; i++) {
		const struct weft_cmd_view *view = &call.command->views[i];

		if (hip_touches_memory(view))
			error = hip_address(&task->bindings[view->slot], &call.regions[i]);
	}
	error = error ?: hip_span_begin(flight, engine->lanes[lane].stream);
	if (error)
		return error;

	at->cost_ns += PLAN_NS;
	works = weft_hip_plan(&engine->gpu, &call, &at->progress, &launch);
	if (works) {
		at->cost_ns += launch.cost_ns;
		at->may_fault |= call.command->kernel == WEFT_KERNEL_GATHER ||
				 call.command->kernel == WEFT_KERNEL_SCATTER;
		error = enqueue(engine, &launch, lane);
	}
	if (!at->progress)
		at->command++;
	return error ?: hip_span_end(flight, engine->lanes[lane].stream, !works);
}

static hipError_t follow(struct hip_engine *engine, uint32_t later, uint32_t earlier)
{
	return hip_follow(engine, engine->lanes[later].stream, engine->lanes[earlier].stream);
}

/* Where waits must not be mutual, a lane waits for a higher one only by way of lane 0. */
static hipError_t cross(struct hip_engine *engine, uint32_t later, uint32_t earlier)
{
	if (!WEFT_HIP_CAPTURES_MUTUAL_WAITS && engine->capturing && later && later < earlier)
		return follow(engine, 0, earlier) ?: follow(engine, later, 0);
	return follow(engine, later, earlier);
}

/* Makes the lane of the command at @index wait for all that the command must. */
static hipError_t order(struct run *run, const struct weft_code *code, uint32_t index)
{
	const struct weft_command *command = &code->commands[index];
	struct hip_engine *engine = run->engine;
	uint32_t lane = command->stream;
	hipError_t error = hipSuccess;

	if (!(run->open & 1u << lane))
		error = hipStreamWaitEvent(engine->lanes[lane].stream, engine->fork, 0);
	run->open |= 1u << lane;

	for (uint32_t i = 0; !error && i < command->nr_waits; i++) {
		uint32_t awaited = command->waits[i], other = code->commands[awaited].stream;

		if (awaited < run->first || other == lane || awaited < run->after[lane][other])
			continue;
		error = cross(engine, lane, other);
		run->after[lane][other] = index;
	}
	return error;
}

hipError_t hip_run(struct hip_engine *engine, struct hip_flight *flight, uint32_t *nr_launches)
{
	const struct weft_task *task = flight->slice->task;
	struct hip_cursor *at = &flight->at;
	struct run run = { engine, at->command, 1 };
	hipError_t error = hipSuccess;

	*nr_launches = 0;
	if (task->code->nr_streams > 1)
		error = hipEventRecord(engine->fork, engine->lanes[0].stream);
	while (!error) {
		uint32_t lane = task->code->commands[at->command].stream;

		error = order(&run, task->code, at->command) ?: hip_launch(engine, flight, lane);
		++*nr_launches;
		if (at->command == task->code->nr_commands || at->cost_ns >= flight->limit_ns ||
		    hip_uses_shared(task, at->command))
			break;
	}
	for (uint32_t lane = 1; !error && lane < task->code->nr_streams; lane++)
		if (run.open & 1u << lane)
			error = follow(engine, 0, lane);
	return error;
}
