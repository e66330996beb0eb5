// SPDX-License-Identifier: MIT
/*
 * Starts and finishes slices.
 *
 * The GPU keeps its own work in order, but staging reads shared memory as a slice starts and writes
 * it as the slice lands. A command that this would take out of order ends its slice early, and the
 * next slice first lands all that are out.
 */
#include <string.h>

#include "hip/engine.h"

/* Bounds a graph's size, whatever the budget. */
#define MAX_SLICE_NS 4000000
/* Waking up can take as long as a small model does, so a last slice is polled at first. */
#define POLL_NS 2000000

/*
 * Nothing may be left running on the memory of a job that fails. A GPU that has faulted fails every
 * call from then on, which tells it from one that only refused this call.
 */
static void fail(struct hip_engine *engine, struct hip_flight *flight, hipError_t error)
{
	hipError_t lasting = hipDeviceSynchronize();

	flight->fault = (struct weft_fault){ WEFT_FAULT_ENGINE, WEFT_FAULT_NO_COMMAND, error };
	flight->landed = true;
	/* The next slice must not take this one's bad index for its own. */
	if (!lasting)
		lasting = hipMemsetD8Async(engine->fault, 0, sizeof(*engine->fault),
					   engine->lanes[0].stream);
	if (lasting) {
		flight->fault.value = lasting;
		engine->base.lost = true;
	} else if (error == hipErrorOutOfMemory) {
		flight->fault = (struct weft_fault){ WEFT_FAULT_NO_MEMORY, WEFT_FAULT_NO_COMMAND };
	}
}

hipError_t hip_wait_for(hipEvent_t event, uint64_t poll_until)
{
	hipError_t error;

	do
		error = hipEventQuery(event);
	while (error == hipErrorNotReady && now_ns() < poll_until);
	return error == hipErrorNotReady ? hipEventSynchronize(event) : error;
}

static void land(struct hip_engine *engine, struct hip_flight *flight, bool poll)
{
	uint64_t poll_until = poll ? now_ns() + POLL_NS : 0, gpu_ns, start;
	struct weft_hip_fault fault;
	hipError_t error;
	float ms = 0;

	if (flight->landed)
		return;
	error = hip_wait_for(flight->ended, poll_until);
	if (!error && flight->delivers)
		error = hip_wait_for(flight->delivered, poll_until);
	error = error ?: hipEventElapsedTime(&ms, flight->begun, flight->ended);
	if (error) {
		fail(engine, flight, error);
		return;
	}

	start = now_ns();
	hip_staging_deliver(flight);
	error = hip_times_deliver(engine, flight);
	if (error) {
		fail(engine, flight, error);
		return;
	}
	/* The host and the GPU work side by side, and either can be what others wait for. */
	flight->used_ns += now_ns() - start;
	gpu_ns = ms > 0 ? (uint64_t)(ms * 1e6) : 0;
	if (flight->used_ns < gpu_ns)
		flight->used_ns = gpu_ns;
	flight->landed = true;
	if (!flight->at.may_fault)
		return;
	memcpy(&fault, flight->pinned + HIP_STAGING_SIZE, sizeof(fault));
	if (fault.code)
		flight->fault = (struct weft_fault){ WEFT_FAULT_INDEX, fault.command, fault.value };
}

/* Whether staging has yet to settle shared memory for @transfer or, with NULL, for a kernel. */
static bool is_unsettled(struct hip_engine *engine, const struct hip_transfer *transfer)
{
	for (uint64_t i = engine->nr_finished; i < engine->nr_started; i++) {
		const struct hip_flight *flight = hip_flight_of(engine, i);

		if (!flight->landed &&
		    (transfer ? hip_staging_feeds(flight, transfer) : flight->nr_downloads != 0))
			return true;
	}
	return false;
}

static hipError_t start_on_shared(struct hip_engine *engine, struct hip_flight *flight)
{
	const struct weft_task *task = flight->slice->task;
	const struct weft_cmd_view *out = task->code->commands[flight->at.command].views;

	flight->computes = true;
	flight->writes_shared |= !task->bindings[out->slot].in_engine;
	return hip_launch(engine, flight, 0);
}

static hipError_t start_transfer(struct hip_engine *engine, struct hip_flight *flight,
				 const struct hip_transfer *transfer)
{
	hipError_t error = hip_span_begin(flight, engine->lanes[0].stream);

	error = error ?: hip_staging_start(engine, flight, transfer);
	return error ?: hip_span_end(flight, engine->lanes[0].stream, false);
}

static hipError_t fill(struct hip_engine *engine, struct hip_flight *flight)
{
	const struct weft_task *task = flight->slice->task;
	struct hip_cursor *at = &flight->at;
	hipError_t error = hipSuccess;

	while (!error && at->command < task->code->nr_commands && at->cost_ns < flight->limit_ns) {
		struct hip_transfer transfer;

		if (!hip_uses_shared(task, at->command)) {
			flight->computes = true;
			error = hip_graphs_run(engine, flight);
		} else if (hip_transfer_at(flight, &transfer)) {
			if (hip_staging_full(flight) || is_unsettled(engine, &transfer))
				break;
			error = start_transfer(engine, flight, &transfer);
		} else {
			if (is_unsettled(engine, NULL))
				break;
			error = start_on_shared(engine, flight);
		}
	}
	return error;
}

static hipError_t seal(struct hip_engine *engine, struct hip_flight *flight)
{
	hipStream_t main = engine->lanes[0].stream;
	hipError_t error = hipSuccess;

	if (flight->at.may_fault) {
		error = hipMemcpyDtoHAsync(flight->pinned + HIP_STAGING_SIZE, engine->fault,
					   sizeof(*engine->fault), main);
		error = error ?: hipMemsetD8Async(engine->fault, 0, sizeof(*engine->fault), main);
	}
	if (!error && flight->delivers)
		error = hipEventRecord(flight->delivered, engine->downloading);
	return error ?: hipEventRecord(flight->ended, main);
}

/* Lands the slices before the one that is starting, if its first command must wait for them. */
static void make_way(struct hip_engine *engine, const struct hip_flight *flight)
{
	struct hip_transfer transfer;

	if (!hip_uses_shared(flight->slice->task, flight->at.command) ||
	    !is_unsettled(engine, hip_transfer_at(flight, &transfer) ? &transfer : NULL))
		return;
	for (uint64_t i = engine->nr_finished; i < engine->nr_started - 1; i++)
		land(engine, hip_flight_of(engine, i), true);
}

void hip_op_start(struct weft_engine *base, struct weft_slice *slice)
{
	struct hip_engine *engine = hip_engine_of(base);
	struct hip_flight *flight = hip_flight_of(engine, engine->nr_started++);
	struct weft_task *task = slice->task;
	int before = hip_enter(engine);
	hipError_t error;

	memset(&flight->slice, 0,
	       offsetof(struct hip_flight, downloads) - offsetof(struct hip_flight, slice));
	flight->slice = slice;
	flight->at = (struct hip_cursor){ task->command, task->progress };
	flight->limit_ns = slice->budget_ns < MAX_SLICE_NS ? slice->budget_ns + 1 : MAX_SLICE_NS;
	make_way(engine, flight);

	flight->start_ns = now_ns();
	error = hipEventRecord(flight->begun, engine->lanes[0].stream);
	error = error ?: fill(engine, flight);
	error = error ?: seal(engine, flight);
	if (error)
		fail(engine, flight, error);
	flight->used_ns = now_ns() - flight->start_ns;
	task->command = flight->at.command;
	task->progress = flight->at.progress;
	slice->fault = flight->fault;
	hip_leave(engine, before);
}

void hip_op_finish(struct weft_engine *base, struct weft_slice *slice)
{
	struct hip_engine *engine = hip_engine_of(base);
	struct hip_flight *flight = hip_flight_of(engine, engine->nr_finished);
	int before = hip_enter(engine);

	land(engine, flight, engine->nr_finished + 1 == engine->nr_started);
	engine->nr_finished++;
	slice->used_ns = flight->used_ns;
	slice->fault = flight->fault;
	hip_leave(engine, before);
}
