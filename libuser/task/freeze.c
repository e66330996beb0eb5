// SPDX-License-Identifier: MIT
/* Freezes a task graph: captures its chains as units, and gives them queues and edges. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "task/channel.h"
#include "task/order.h"

/* Queues on each device. Further paths share them, which costs only some overlap. */
#define MAX_LANES 16
/* The rest of a job's waits are for its channels. Further parents are waited for on the host. */
#define MAX_FENCED_PARENTS 48

struct freezer {
	struct weft_task_graph *graph;
	struct weft_task_schedule *schedule;
	struct weft_scope *scope;
	size_t nr_paths; /* that have a lane */
};

static void check(const struct freezer *freezer, const char *label, int err)
{
	if (err)
		weft_scope_fail(freezer->scope, err, "%s: %s", label, weft_last_error());
}

/* An operation that is not set up has none, and its capture says what is wrong. */
static bool has_host_stages(const struct weft_task_desc *desc)
{
	for (size_t i = 0; i < desc->nr_operations; i++) {
		struct weft_operation_info info = { .size = sizeof(info) };

		if (!weft_operation_get_info(desc->operations[i], &info) &&
		    info.flags & WEFT_OPERATION_HOST_STAGES)
			return true;
	}
	return false;
}

static bool needs_thread(const struct weft_task_desc *desc)
{
	for (size_t i = 0; i < desc->nr_endpoints; i++)
		if (desc->endpoints[i]->copies)
			return true;
	return desc->run || has_host_stages(desc);
}

static bool chains_on(const struct weft_vertex *vertex)
{
	const struct weft_vertex *next = vertex->next;

	if (!next || vertex->nr_children != 1 || next->nr_parents != 1)
		return false;
	for (size_t i = 0; i < next->task->desc.nr_endpoints; i++)
		if (next->fed_outside[i])
			return false;
	return weft_task_device(&vertex->task->desc) == weft_task_device(&next->task->desc) &&
	       !needs_thread(&vertex->task->desc) && !needs_thread(&next->task->desc);
}

static const char *label_for(const struct freezer *freezer, const struct weft_task *first,
			     const struct weft_task *last)
{
	size_t size = strlen(first->desc.id) + strlen(last->desc.id) + sizeof("tasks \"\" to \"\"");
	char *label = weft_scope_alloc(freezer->scope, size, 1);

	if (first == last)
		snprintf(label, size, "task \"%s\"", first->desc.id);
	else
		snprintf(label, size, "tasks \"%s\" to \"%s\"", first->desc.id, last->desc.id);
	return label;
}

static struct weft_queue *queue_for(struct freezer *freezer, const struct weft_vertex *vertex,
				    const char *label)
{
	const struct weft_queue_options options = { sizeof(options),
						    freezer->graph->options.priority };
	struct weft_device *device = weft_task_device(&vertex->task->desc);
	struct weft_task_schedule *schedule = freezer->schedule;
	struct weft_lane lane;

	if (!vertex->path->lane)
		vertex->path->lane = freezer->nr_paths++ % MAX_LANES + 1;
	lane.number = vertex->path->lane;
	for (size_t i = 0; i < schedule->nr_lanes; i++)
		if (schedule->lanes[i].number == lane.number &&
		    weft_queue_device(schedule->lanes[i].queue) == device)
			return schedule->lanes[i].queue;

	schedule->lanes =
		weft_scope_grow(freezer->scope, schedule->lanes, schedule->nr_lanes, sizeof(lane));
	check(freezer, label, weft_queue_create(device, &options, &lane.queue));
	schedule->lanes[schedule->nr_lanes++] = lane;
	return lane.queue;
}

static int capture(const struct freezer *freezer, struct weft_unit *unit,
		   const struct weft_vertex *vertex, size_t length)
{
	const struct weft_task *first = vertex->task, *last = first;
	struct weft_operation **operations = NULL;
	size_t count = 0;

	for (; length--; vertex = vertex->next) {
		last = vertex->task;
		for (size_t i = 0; i < last->desc.nr_operations; i++) {
			operations =
				weft_scope_grow(freezer->scope, operations, count, sizeof(void *));
			operations[count++] = last->desc.operations[i];
		}
	}
	unit->label = label_for(freezer, first, last);
	if (!count || has_host_stages(&first->desc))
		return 0;
	return weft_capture_create(operations, count, &unit->capture);
}

static void add_ports(const struct freezer *freezer, struct weft_unit *unit,
		      const struct weft_vertex *vertex)
{
	for (size_t i = 0; i < vertex->task->desc.nr_endpoints; i++) {
		struct weft_endpoint *endpoint = vertex->task->desc.endpoints[i];
		bool acquired = weft_endpoint_produces(endpoint) || endpoint->copies ||
				vertex->fed_outside[i];

		unit->ports = weft_scope_grow(freezer->scope, unit->ports, unit->nr_ports,
					      sizeof(*unit->ports));
		unit->ports[unit->nr_ports++] =
			(struct weft_unit_port){ endpoint, acquired && endpoint->desc.device };
	}
}

static bool shares(struct weft_device *device)
{
	struct weft_device_info info = { .size = sizeof(info) };

	return !weft_device_get_info(device, &info) && info.features & WEFT_DEVICE_SHARES;
}

static void add_edge(const struct freezer *freezer, struct weft_unit *parent,
		     struct weft_unit *child)
{
	bool by_fence = !parent->on_thread && !child->on_thread &&
			child->nr_fenced_parents < MAX_FENCED_PARENTS;

	if (by_fence) {
		struct weft_device *from = weft_queue_device(parent->queue);
		struct weft_device *to = weft_queue_device(child->queue);

		by_fence = from == to || (shares(from) && shares(to));
	}
	if (by_fence) {
		child->fenced_parents = weft_scope_grow(freezer->scope, child->fenced_parents,
							child->nr_fenced_parents, sizeof(void *));
		child->fenced_parents[child->nr_fenced_parents++] = parent;
	}
	parent->children = weft_scope_grow(freezer->scope, parent->children, parent->nr_children,
					   sizeof(*parent->children));
	parent->children[parent->nr_children++] = (struct weft_unit_edge){ child, by_fence };
	child->nr_parents++;
}

/* Makes a unit of at most @length tasks from *@at, which moves on. Returns how many it took. */
static size_t add_unit(struct freezer *freezer, struct weft_vertex **at, size_t length)
{
	struct weft_unit *unit = &freezer->schedule->units[freezer->schedule->nr_units++];
	const struct weft_vertex *first = *at;
	int err;

	unit->graph = freezer->graph;
	unit->task = first->task;
	unit->on_thread = needs_thread(&first->task->desc);
	weft_future_init(&unit->future, freezer->graph);
	while ((err = capture(freezer, unit, first, length)) == -E2BIG && length > 1)
		length /= 2;
	check(freezer, unit->label, err);
	if (first->task->desc.nr_operations)
		unit->queue = queue_for(freezer, first, unit->label);

	for (size_t i = 0; i < first->nr_parents; i++)
		add_edge(freezer, first->parents[i]->task->unit, unit);
	for (size_t i = 0; i < length; i++, *at = (*at)->next) {
		(*at)->task->unit = unit;
		add_ports(freezer, unit, *at);
	}
	return length;
}

static void add_chain(struct freezer *freezer, struct weft_vertex *vertex)
{
	size_t left = 1, length;

	for (const struct weft_vertex *last = vertex; chains_on(last); last = last->next)
		left++;
	for (length = left; left; left -= length)
		length = add_unit(freezer, &vertex, length < left ? length : left);
}

static void make_schedule(void *context)
{
	struct freezer *freezer = context;
	const struct weft_task_graph *graph = freezer->graph;
	struct weft_vertex **order = weft_task_graph_order(graph, freezer->scope);
	struct weft_task_schedule *schedule = freezer->schedule;

	schedule->units =
		weft_scope_alloc(freezer->scope, graph->nr_tasks, sizeof(struct weft_unit));
	schedule->failures = weft_scope_alloc(freezer->scope, graph->nr_tasks, sizeof(void *));
	schedule->threads =
		weft_scope_alloc(freezer->scope, graph->options.max_threads, sizeof(pthread_t));
	for (size_t i = 0; i < graph->nr_tasks; i++)
		if (!order[i]->task->unit)
			add_chain(freezer, order[i]);
}

void weft_task_schedule_free(struct weft_task_schedule *schedule)
{
	for (size_t i = 0; i < schedule->nr_units; i++) {
		free(schedule->units[i].state.own.text);
		weft_future_fini(&schedule->units[i].future);
		weft_capture_release(schedule->units[i].capture);
	}
	for (size_t i = 0; i < schedule->nr_lanes; i++)
		weft_queue_release(schedule->lanes[i].queue);
	weft_arena_free(&schedule->scope.arena);
	memset(schedule, 0, sizeof(*schedule));
}

int weft_task_graph_freeze(struct weft_task_graph *graph)
{
	struct freezer freezer = { graph, &graph->schedule, &graph->schedule.scope };
	int err = weft_task_graph_check(graph);

	if (err)
		return err;
	if (graph->frozen)
		return weft_fail(-EPERM, "the task graph is frozen already");
	err = weft_scope_run(freezer.scope, make_schedule, &freezer);

	/* With one thread for sure, a run can do without any that fail to start. */
	pthread_mutex_lock(&graph->lock);
	err = err ?: weft_task_graph_start_thread(graph);
	graph->frozen = !err;
	pthread_mutex_unlock(&graph->lock);
	if (err) {
		weft_task_schedule_free(&graph->schedule);
		for (size_t i = 0; i < graph->nr_tasks; i++)
			graph->tasks[i]->unit = NULL;
	}
	return err;
}
