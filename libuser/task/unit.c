// SPDX-License-Identifier: MIT
/* Does one unit's work: takes its turns on its channels, and launches or runs it. */
#include <stdlib.h>
#include <string.h>

#include "device/join.h"
#include "task/channel.h"
#include "task/graph.h"

/* References to fences of the unit's device. */
struct waits {
	struct weft_fence *fences[WEFT_MAX_WAITS];
	size_t count;
	bool outside;
};

static void lock(const struct weft_unit *unit)
{
	pthread_mutex_lock(&unit->graph->lock);
}

static void unlock(const struct weft_unit *unit)
{
	pthread_mutex_unlock(&unit->graph->lock);
}

void weft_unit_fail(struct weft_unit *unit, int status)
{
	struct weft_failure *own = &unit->state.own;
	const char *message = weft_last_error();
	size_t size;

	if (!status || own->error.status)
		return;
	if (status == -ECANCELED && unit->graph->cancelled) {
		message = "the task graph was cancelled";
	} else if (status == -ECANCELED && unit->state.waits_outside) {
		status = -EPIPE;
		message = "a producer of one of its channels failed";
	}
	size = strlen(message) + 1;
	own->text = malloc(size);
	message = own->text ? memcpy(own->text, message, size) : "(no memory for the message)";
	own->error = (struct weft_task_error){ sizeof(own->error), status,
					       .task = unit->task->desc.id, .message = message };
	own->label = unit->label;
	own->hash = weft_hash_bytes((uint64_t)status, message, strlen(message));
}

static void abort_ports(const struct weft_unit *unit, size_t first)
{
	for (size_t i = first; i < unit->nr_ports; i++)
		weft_endpoint_abort(unit->ports[i].endpoint);
}

/* Ends the unit's turns, with @fence or with the failure @err. Takes the lock again. */
static void leave(struct weft_unit *unit, int err, struct weft_fence *fence)
{
	size_t done = 0;

	/* All first, since nobody should read the work of a task that fails. */
	for (size_t i = 0; i < unit->nr_ports && !err; i++)
		err = weft_endpoint_check_unmapped(unit->ports[i].endpoint);
	while (done < unit->nr_ports && !err) {
		err = weft_endpoint_finish(unit->ports[done].endpoint, fence);
		done += !err;
	}
	lock(unit);
	weft_unit_fail(unit, err);
	if (done < unit->nr_ports) {
		unlock(unit);
		abort_ports(unit, done);
		lock(unit);
	}
}

void weft_unit_skip(struct weft_unit *unit)
{
	if (!unit->state.inherited)
		weft_unit_fail(unit, -ECANCELED);
	unlock(unit);
	abort_ports(unit, 0);
	lock(unit);
}

static void release_waits(struct waits *waits)
{
	while (waits->count)
		weft_fence_release(waits->fences[--waits->count]);
}

/* Takes over @fence. One that the device cannot wait for is waited for here. */
static int add_wait(const struct weft_unit *unit, struct waits *waits, struct weft_fence *fence)
{
	int err = 0;

	if (unit->capture && waits->count < WEFT_MAX_WAITS &&
	    !weft_fence_transfer(fence, weft_queue_device(unit->queue),
				 &waits->fences[waits->count]))
		waits->count++;
	else if (weft_fence_wait(fence, WEFT_FOREVER))
		err = weft_fail(-ECANCELED, "what the task waited for failed");
	weft_fence_release(fence);
	return err;
}

/* A parent without a fence has settled; had it failed, the unit would not have started. */
static int gather_waits(struct weft_unit *unit, struct waits *waits)
{
	struct weft_fence *fences[WEFT_MAX_WAITS];
	size_t count = 0;
	int err = 0;

	for (size_t i = 0; i < unit->nr_fenced_parents; i++)
		if (unit->fenced_parents[i]->state.fence)
			fences[count++] = weft_fence_retain(unit->fenced_parents[i]->state.fence);
	unlock(unit);

	for (size_t i = 0; i < count; i++)
		err = add_wait(unit, waits, fences[i]) ?: err;
	for (size_t i = 0; i < unit->nr_ports && !err; i++) {
		struct weft_endpoint *endpoint = unit->ports[i].endpoint;
		struct weft_fence *fence = NULL;

		if (unit->ports[i].acquired)
			err = weft_endpoint_acquire(endpoint, &fence);
		if (fence) {
			waits->outside |= !weft_endpoint_produces(endpoint);
			err = add_wait(unit, waits, fence);
		}
	}
	lock(unit);
	unit->state.waits_outside = waits->outside;
	return err;
}

/* A cancel that came during the launch did not see the fence. */
static void set_fence(struct weft_unit *unit, struct weft_fence *fence)
{
	unit->state.fence = fence;
	if (fence && unit->graph->cancelled)
		weft_fence_cancel(fence);
}

/* Needs the lock, and returns without it. */
static int launch_capture(struct weft_unit *unit, struct weft_fence **fence)
{
	struct weft_replay_options options = { sizeof(options) };
	struct waits waits = { 0 };
	int err = gather_waits(unit, &waits);

	unlock(unit);
	options.waits = waits.fences;
	options.nr_waits = waits.count;
	if (!err)
		err = weft_capture_launch(unit->capture, unit->queue, &options, fence);
	release_waits(&waits);
	return err;
}

void weft_unit_launch(struct weft_unit *unit)
{
	struct weft_fence *fence = NULL;
	int err = launch_capture(unit, &fence);

	leave(unit, err, fence);
	set_fence(unit, fence);
}

/* Takes over @fence, and waits for it where a cancel can find it. Needs the lock. */
static int await(struct weft_unit *unit, struct weft_fence *fence)
{
	int err;

	set_fence(unit, fence);
	unlock(unit);
	err = weft_fence_wait(fence, WEFT_FOREVER);
	lock(unit);
	unit->state.fence = NULL;
	weft_fence_release(fence);
	return err;
}

/* Needs the lock. */
static int run_operation(struct weft_unit *unit, struct weft_operation *operation)
{
	struct weft_fence *fence = NULL;
	int err;

	if (unit->graph->cancelled)
		return -ECANCELED;
	unit->state.operation = operation;
	unlock(unit);
	err = weft_operation_launch(operation, unit->queue, &fence);
	lock(unit);
	unit->state.operation = NULL;
	if (unit->state.stopped)
		weft_operation_resume(operation);
	return err ?: await(unit, fence);
}

/* Needs the lock. */
static int run_callback(struct weft_unit *unit)
{
	const struct weft_task_desc *desc = &unit->task->desc;
	int err;

	unit->state.running = true;
	unlock(unit);
	weft_set_error(0, "%s", "");
	err = desc->run(desc->context);
	lock(unit);
	unit->state.running = false;

	if (err > 0)
		return weft_fail(-EINVAL, "it returned %d, which is not a negative errno", err);
	if (err && !*weft_last_error())
		weft_set_error(err, "%s", strerror(-err));
	/* From a wait, -ETIME means that the future has not completed. */
	return err == -ETIME ? -ETIMEDOUT : err;
}

void weft_unit_run(struct weft_unit *unit)
{
	const struct weft_task_desc *desc = &unit->task->desc;
	struct weft_fence *fence = NULL;
	int err;

	if (desc->run) {
		err = run_callback(unit);
	} else if (unit->capture) {
		err = launch_capture(unit, &fence);
		lock(unit);
		err = err ?: await(unit, fence);
	} else {
		err = gather_waits(unit, &(struct waits){ 0 });
		for (size_t i = 0; i < desc->nr_operations && !err; i++)
			err = run_operation(unit, desc->operations[i]);
	}
	unlock(unit);
	leave(unit, err, NULL);
}

void weft_unit_stop(struct weft_unit *unit)
{
	const struct weft_task_desc *desc = &unit->task->desc;

	if (unit->state.fence)
		weft_fence_cancel(unit->state.fence);
	if (unit->state.operation) {
		weft_operation_cancel(unit->state.operation);
		unit->state.stopped = true;
	}
	if (unit->state.running && desc->stop) {
		unlock(unit);
		desc->stop(desc->context);
		lock(unit);
	}
}
