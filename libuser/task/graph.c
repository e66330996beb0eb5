// SPDX-License-Identifier: MIT
/* Builds a task graph. */
#include <stdlib.h>
#include <string.h>

#include "run/tensor.h"
#include "task/channel.h"
#include "task/graph.h"

#define DEFAULT_THREADS 16
#define MAX_THREADS 1024

int weft_task_graph_create(const struct weft_task_graph_options *given,
			   struct weft_task_graph **out)
{
	struct weft_task_graph_options options;
	struct weft_task_graph *graph;
	int err = weft_struct_read(&options, sizeof(options), given, "weft_task_graph_options");

	if (!err)
		err = weft_forks_watch();
	if (err)
		return err;
	if (options.flags & ~WEFT_TASK_GRAPH_DERIVE || options.reserved)
		return weft_fail(-EINVAL, "weft_task_graph_options has unknown flags");
	if (options.max_threads > MAX_THREADS)
		return weft_fail(-EINVAL, "a task graph has at most %d threads", MAX_THREADS);
	if (options.priority < WEFT_PRIORITY_LOW || options.priority > WEFT_PRIORITY_HIGH)
		return weft_fail(-EINVAL, "priority %d is unknown", options.priority);
	graph = calloc(1, sizeof(*graph));
	if (!graph)
		return weft_no_memory();

	graph->options = options;
	graph->options.max_threads = options.max_threads ?: DEFAULT_THREADS;
	graph->forks = weft_forks();
	pthread_mutex_init(&graph->lock, NULL);
	pthread_cond_init(&graph->progress, NULL);
	pthread_cond_init(&graph->wake, NULL);
	STAILQ_INIT(&graph->launches);
	STAILQ_INIT(&graph->work);
	weft_future_init(&graph->future, graph);
	*out = graph;
	return 0;
}

static void release_task(const struct weft_task_desc *desc)
{
	for (size_t i = 0; i < desc->nr_operations; i++)
		weft_operation_release(desc->operations[i]);
	for (size_t i = 0; i < desc->nr_reads; i++)
		weft_tensor_unpin(desc->reads[i]);
	for (size_t i = 0; i < desc->nr_writes; i++)
		weft_tensor_unpin(desc->writes[i]);
	for (size_t i = 0; i < desc->nr_endpoints; i++)
		weft_endpoint_release(desc->endpoints[i]);
}

static void retain_task(const struct weft_task_desc *desc)
{
	for (size_t i = 0; i < desc->nr_operations; i++)
		weft_operation_retain(desc->operations[i]);
	for (size_t i = 0; i < desc->nr_reads; i++)
		weft_tensor_pin(desc->reads[i]);
	for (size_t i = 0; i < desc->nr_writes; i++)
		weft_tensor_pin(desc->writes[i]);
	for (size_t i = 0; i < desc->nr_endpoints; i++)
		weft_endpoint_retain(desc->endpoints[i]);
}

void weft_task_graph_free(struct weft_task_graph *graph)
{
	weft_task_schedule_free(&graph->schedule);
	for (size_t i = 0; i < graph->nr_tasks; i++)
		release_task(&graph->tasks[i]->desc);
	weft_future_fini(&graph->future);
	weft_arena_free(&graph->scope.arena);
	pthread_cond_destroy(&graph->wake);
	pthread_cond_destroy(&graph->progress);
	pthread_mutex_destroy(&graph->lock);
	free(graph);
}

int weft_task_graph_check(const struct weft_task_graph *graph)
{
	if (graph->forks != weft_forks())
		return weft_fail(-ECHILD, "the task graph was made before a fork");
	return 0;
}

static int check_open(const struct weft_task_graph *graph)
{
	if (graph->frozen)
		return weft_fail(-EPERM, "the task graph is frozen");
	return weft_task_graph_check(graph);
}

static uint64_t hash_id(const char *id)
{
	return weft_hash_bytes(0, id, strlen(id));
}

static bool has_id(const void *task, const void *id)
{
	return !strcmp(((const struct weft_task *)task)->desc.id, id);
}

int weft_task_find(const struct weft_task_graph *graph, const char *id, struct weft_task **task)
{
	*task = id ? weft_set_find(&graph->by_id, hash_id(id), id, has_id) : NULL;
	return *task ? 0 : weft_fail(-ENOENT, "there is no task \"%s\"", id ?: "");
}

struct weft_device *weft_task_device(const struct weft_task_desc *desc)
{
	return desc->nr_operations ? weft_operation_device(desc->operations[0]) : NULL;
}

/* Whether an array of handles lacks one. */
static bool has_gap(const void *array, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const void *handle = NULL;

		if (array)
			memcpy(&handle, (const char *)array + i * sizeof(handle), sizeof(handle));
		if (!handle)
			return true;
	}
	return false;
}

static int check_task(const struct weft_task_desc *desc)
{
	const char *id = desc->id;

	if (!desc->run == !desc->nr_operations || (desc->stop && !desc->run))
		return weft_fail(-EINVAL, "task \"%s\" needs either operations or callbacks", id);
	if (has_gap(desc->operations, desc->nr_operations) ||
	    has_gap(desc->reads, desc->nr_reads) || has_gap(desc->writes, desc->nr_writes) ||
	    has_gap(desc->endpoints, desc->nr_endpoints))
		return weft_fail(-EINVAL, "task \"%s\" has a NULL operation, tensor or endpoint",
				 id);
	for (size_t i = 1; i < desc->nr_operations; i++)
		if (weft_operation_device(desc->operations[i]) != weft_task_device(desc))
			return weft_fail(-EXDEV, "task \"%s\": operation %zu is on another device",
					 id, i);
	for (size_t i = 0; i < desc->nr_endpoints; i++)
		if (desc->endpoints[i]->desc.device != weft_task_device(desc) ||
		    desc->endpoints[i]->desc.flags & WEFT_ENDPOINT_REMOTE)
			return weft_fail(-EXDEV,
					 "task \"%s\": endpoint %zu is not where the task runs", id,
					 i);
	return 0;
}

struct addition {
	struct weft_task_graph *graph;
	const struct weft_task_desc *desc;
	struct weft_task *child, *parent;
};

static void add_task(void *context)
{
	const struct addition *addition = context;
	const struct weft_task_desc *desc = addition->desc;
	struct weft_task_graph *graph = addition->graph;
	struct weft_scope *scope = &graph->scope;
	struct weft_task *task = weft_scope_alloc(scope, 1, sizeof(*task));

	*task = (struct weft_task){ *desc, graph->nr_tasks };
	task->desc.id = weft_scope_copy(scope, desc->id, strlen(desc->id) + 1, 1);
	task->desc.operations =
		weft_scope_copy(scope, desc->operations, desc->nr_operations, sizeof(void *));
	task->desc.reads = weft_scope_copy(scope, desc->reads, desc->nr_reads, sizeof(void *));
	task->desc.writes = weft_scope_copy(scope, desc->writes, desc->nr_writes, sizeof(void *));
	task->desc.endpoints =
		weft_scope_copy(scope, desc->endpoints, desc->nr_endpoints, sizeof(void *));
	graph->tasks = weft_scope_grow(scope, graph->tasks, graph->nr_tasks, sizeof(void *));
	weft_set_add(scope, &graph->by_id, hash_id(desc->id), task);
	graph->tasks[graph->nr_tasks++] = task;
}

int weft_task_graph_add_task(struct weft_task_graph *graph, const struct weft_task_desc *given)
{
	struct weft_task_desc desc;
	int err = check_open(graph);

	if (!err)
		err = weft_struct_read(&desc, sizeof(desc), given, "weft_task_desc");
	if (err)
		return err;
	if (!desc.id || !*desc.id)
		return weft_fail(-EINVAL, "a task needs an id");
	if (weft_set_find(&graph->by_id, hash_id(desc.id), desc.id, has_id))
		return weft_fail(-EEXIST, "there is already a task \"%s\"", desc.id);
	err = check_task(&desc);
	if (!err)
		err = weft_scope_run(&graph->scope, add_task, &(struct addition){ graph, &desc });
	if (!err)
		retain_task(&desc);
	return err;
}

static void add_parent(void *context)
{
	const struct addition *addition = context;
	struct weft_task *child = addition->child;

	child->parents = weft_scope_grow(&addition->graph->scope, child->parents, child->nr_parents,
					 sizeof(void *));
	child->parents[child->nr_parents++] = addition->parent;
}

int weft_task_graph_add_dependency(struct weft_task_graph *graph, const char *child,
				   const char *parent)
{
	struct addition addition = { graph };
	int err = check_open(graph);

	if (!err)
		err = weft_task_find(graph, child, &addition.child);
	if (!err)
		err = weft_task_find(graph, parent, &addition.parent);
	return err ?: weft_scope_run(&graph->scope, add_parent, &addition);
}

int weft_task_graph_get_future(struct weft_task_graph *graph, const char *id,
			       struct weft_future **future)
{
	struct weft_task *task = NULL;
	int err = id ? weft_task_find(graph, id, &task) : 0;

	if (err)
		return err;
	if (task && !graph->frozen)
		return weft_fail(-EINVAL, "task \"%s\" has no future until its graph is frozen",
				 id);
	*future = task ? &task->unit->future : &graph->future;
	return 0;
}
