// SPDX-License-Identifier: MIT
/*
 * Runs a frozen task graph.
 *
 * A unit starts once each parent has passed it on: when it is launched, if the edge is a fence, and
 * otherwise when it has settled. It settles, and gets its status, once its own work has ended and
 * all its parents have settled, so that it can inherit the error behind a failed fence.
 *
 * Static functions need the graph's lock, unless they take it.
 */
#include <stdlib.h>
#include <string.h>

#include "task/graph.h"

/* Launched units, each of which takes a descriptor on an accel node. */
#define MAX_IN_FLIGHT 128

static void advance(struct weft_task_graph *graph);
static void launch(struct weft_work *work);
static void run_on_thread(struct weft_work *work);

static struct weft_unit *unit_of(struct weft_work *work)
{
	return weft_container_of(work, struct weft_unit, state.work);
}

void weft_task_graph_drop_hold(struct weft_task_graph *graph)
{
	const struct weft_task_schedule *schedule = &graph->schedule;

	if (--graph->nr_holds)
		return;
	graph->state = WEFT_GRAPH_FINISHED;
	weft_future_settle(&graph->future, schedule->nr_failures ? schedule->failures[0] : NULL);
}

static void make_ready(struct weft_unit *unit)
{
	struct weft_work *work = &unit->state.work;

	work->run = unit->on_thread ? run_on_thread : launch;
	if (unit->on_thread)
		weft_task_graph_queue(unit->graph, work);
	else
		STAILQ_INSERT_TAIL(&unit->graph->launches, work, link);
}

static void pass(struct weft_unit *child)
{
	if (++child->state.nr_passed == child->nr_parents)
		make_ready(child);
}

static void list_failure(struct weft_task_schedule *schedule, const struct weft_failure *failure)
{
	for (size_t i = 0; i < schedule->nr_failures; i++) {
		const struct weft_failure *listed = schedule->failures[i];

		if (listed->hash == failure->hash &&
		    listed->error.status == failure->error.status &&
		    !strcmp(listed->error.message, failure->error.message))
			return;
	}
	schedule->failures[schedule->nr_failures++] = failure;
}

/* Counts one of the things that @unit settles after, and pushes it on @stack with the last. */
static void count_end(struct weft_unit *unit, struct weft_unit **stack)
{
	if (unit->state.nr_ended++ < unit->nr_parents)
		return;
	unit->state.next_settled = *stack;
	*stack = unit;
}

static void settle(struct weft_unit *unit, struct weft_unit **stack)
{
	const struct weft_failure *failure = unit->state.inherited;

	if (!failure && unit->state.own.error.status) {
		failure = &unit->state.own;
		list_failure(&unit->graph->schedule, failure);
	}
	weft_fence_release(unit->state.fence);
	unit->state.fence = NULL;
	for (size_t i = 0; i < unit->nr_children; i++) {
		struct weft_unit *child = unit->children[i].child;

		child->state.inherited = child->state.inherited ?: failure;
		if (!unit->state.launched || !unit->children[i].by_fence)
			pass(child);
		count_end(child, stack);
	}
	weft_future_settle(&unit->future, failure);
}

/* The caller has a hold on the run, and goes on to advance it. */
static void end_work(struct weft_unit *unit)
{
	struct weft_unit *stack = NULL;

	count_end(unit, &stack);
	while (stack) {
		unit = stack;
		stack = unit->state.next_settled;
		settle(unit, &stack);
	}
}

static void end_and_advance(struct weft_unit *unit)
{
	struct weft_task_graph *graph = unit->graph;

	graph->nr_holds++;
	end_work(unit);
	advance(graph);
	weft_task_graph_drop_hold(graph);
}

static bool skip(struct weft_unit *unit)
{
	if (!unit->state.inherited && !unit->graph->cancelled)
		return false;
	weft_unit_skip(unit);
	return true;
}

static void run_on_thread(struct weft_work *work)
{
	if (!skip(unit_of(work)))
		weft_unit_run(unit_of(work));
	end_and_advance(unit_of(work));
}

static void land(struct weft_unit *unit, int status)
{
	weft_unit_fail(unit, status);
	unit->graph->nr_in_flight--;
	end_and_advance(unit);
}

static void on_fence(int status, void *context)
{
	struct weft_unit *unit = context;
	pthread_mutex_t *lock = &unit->graph->lock;

	pthread_mutex_lock(lock);
	land(unit, status);
	pthread_mutex_unlock(lock);
}

static void wait_on_thread(struct weft_work *work)
{
	struct weft_unit *unit = unit_of(work);
	int status;

	pthread_mutex_unlock(&unit->graph->lock);
	status = weft_fence_wait(unit->state.fence, WEFT_FOREVER);
	pthread_mutex_lock(&unit->graph->lock);
	land(unit, status);
}

static void launch(struct weft_work *work)
{
	struct weft_unit *unit = unit_of(work);
	struct weft_task_graph *graph = unit->graph;

	graph->nr_in_flight++;
	if (!skip(unit))
		weft_unit_launch(unit);
	if (!unit->state.fence) {
		graph->nr_in_flight--;
		end_work(unit);
		return;
	}

	unit->state.launched = !unit->state.own.error.status;
	for (size_t i = 0; i < unit->nr_children && unit->state.launched; i++)
		if (unit->children[i].by_fence)
			pass(unit->children[i].child);
	/* The job is out, so running short of memory or descriptors must not lose sight of it. */
	if (weft_fence_add_callback(unit->state.fence, on_fence, unit)) {
		work->run = wait_on_thread;
		weft_task_graph_queue(graph, work);
	}
}

/* Launches what is ready. The caller has a hold on the run. */
static void advance(struct weft_task_graph *graph)
{
	while (!STAILQ_EMPTY(&graph->launches) && graph->nr_in_flight < MAX_IN_FLIGHT) {
		struct weft_work *work = STAILQ_FIRST(&graph->launches);

		STAILQ_REMOVE_HEAD(&graph->launches, link);
		work->run(work);
	}
}

/* Takes the lock, if the graph is frozen and not running. */
static int lock_at_rest(struct weft_task_graph *graph)
{
	int err = weft_task_graph_check(graph);

	if (err)
		return err;
	if (!graph->frozen)
		return weft_fail(-EINVAL, "the task graph is not frozen");
	pthread_mutex_lock(&graph->lock);
	if (graph->state == WEFT_GRAPH_READY || weft_future_has_status(&graph->future))
		return 0;
	pthread_mutex_unlock(&graph->lock);
	return weft_fail(-EBUSY, "the task graph is running");
}

int weft_task_graph_execute(struct weft_task_graph *graph)
{
	const struct weft_task_schedule *schedule = &graph->schedule;
	int err = lock_at_rest(graph);

	if (err)
		return err;
	if (graph->state == WEFT_GRAPH_FINISHED) {
		pthread_mutex_unlock(&graph->lock);
		return weft_fail(-EALREADY, "the task graph has run; reset it first");
	}
	graph->state = WEFT_GRAPH_RUNNING;
	graph->nr_holds = schedule->nr_units + 1;
	for (size_t i = 0; i < schedule->nr_units; i++)
		if (!schedule->units[i].nr_parents)
			make_ready(&schedule->units[i]);
	advance(graph);
	weft_task_graph_drop_hold(graph);
	pthread_mutex_unlock(&graph->lock);
	return 0;
}

int weft_task_graph_reset(struct weft_task_graph *graph)
{
	struct weft_task_schedule *schedule = &graph->schedule;
	int err = lock_at_rest(graph);

	if (err)
		return err;
	for (size_t i = 0; i < schedule->nr_units; i++) {
		struct weft_unit *unit = &schedule->units[i];

		free(unit->state.own.text);
		unit->state = (struct weft_unit_state){ 0 };
		weft_future_reset(&unit->future);
	}
	schedule->nr_failures = 0;
	weft_future_reset(&graph->future);
	graph->cancelled = false;
	graph->state = WEFT_GRAPH_READY;
	pthread_mutex_unlock(&graph->lock);
	return 0;
}

int weft_task_graph_cancel(struct weft_task_graph *graph)
{
	int err = weft_task_graph_check(graph);

	if (err)
		return err;
	pthread_mutex_lock(&graph->lock);
	if (graph->state == WEFT_GRAPH_RUNNING && !graph->cancelled) {
		graph->cancelled = true;
		graph->nr_holds++;
		/* Children first, or stopping a job would let the one behind it start. */
		for (size_t i = graph->schedule.nr_units; i--;)
			weft_unit_stop(&graph->schedule.units[i]);
		weft_task_graph_drop_hold(graph);
	}
	pthread_mutex_unlock(&graph->lock);
	return 0;
}

int weft_task_graph_cancelled(struct weft_task_graph *graph)
{
	return graph->cancelled;
}
