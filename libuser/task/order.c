// SPDX-License-Identifier: MIT
/* Gathers a task graph's dependencies, sorts its tasks, and covers them with paths. */
#include <stdio.h>

#include "task/channel.h"
#include "task/order.h"

struct node {
	struct weft_vertex vertex;
	enum {
		UNSEEN,
		OPEN,
		PLACED
	} state;
	size_t nr_seen; /* of its parents, while it is open */
	struct node *opener;
	size_t position;
	struct node *latest; /* of a path's first: the latest parent on it, while one is pruned */
};

struct owner {
	const struct weft_endpoint *endpoint;
	size_t task;
};

struct sorter {
	const struct weft_task_graph *graph;
	struct weft_scope *scope;
	struct node *nodes;
	struct weft_set owners;
	struct weft_vertex **order;
	size_t nr_placed;
};

static struct node *node_of(struct weft_vertex *vertex)
{
	return (struct node *)vertex;
}

static void depend(void *context, size_t child, size_t parent)
{
	struct sorter *sorter = context;
	struct weft_vertex *vertex = &sorter->nodes[child].vertex;

	vertex->parents =
		weft_scope_grow(sorter->scope, vertex->parents, vertex->nr_parents, sizeof(void *));
	vertex->parents[vertex->nr_parents++] = &sorter->nodes[parent].vertex;
}

static bool owns(const void *owner, const void *endpoint)
{
	return ((const struct owner *)owner)->endpoint == endpoint;
}

static const struct owner *owner_of(const struct sorter *sorter,
				    const struct weft_endpoint *endpoint)
{
	return weft_set_find(&sorter->owners, weft_hash(0, (uintptr_t)endpoint), endpoint, owns);
}

static void claim_endpoints(struct sorter *sorter, const struct weft_task *task)
{
	for (size_t i = 0; i < task->desc.nr_endpoints; i++) {
		const struct owner owner = { task->desc.endpoints[i], task->index };
		const struct owner *other = owner_of(sorter, owner.endpoint);

		if (other)
			weft_scope_fail(sorter->scope, -EINVAL,
					"tasks \"%s\" and \"%s\" have the same endpoint",
					sorter->graph->tasks[other->task]->desc.id, task->desc.id);
		weft_set_add(sorter->scope, &sorter->owners,
			     weft_hash(0, (uintptr_t)owner.endpoint),
			     weft_scope_copy(sorter->scope, &owner, 1, sizeof(owner)));
	}
}

static void follow_channels(struct sorter *sorter, const struct weft_task *task)
{
	bool *fed_outside = weft_scope_alloc(sorter->scope, task->desc.nr_endpoints, sizeof(bool));

	sorter->nodes[task->index].vertex.fed_outside = fed_outside;
	for (size_t i = 0; i < task->desc.nr_endpoints; i++) {
		const struct weft_endpoint *endpoint = task->desc.endpoints[i];

		for (size_t j = 0; j < endpoint->nr_peers && !weft_endpoint_produces(endpoint);
		     j++) {
			const struct owner *producer = owner_of(sorter, endpoint->peers[j]);

			if (producer)
				depend(sorter, task->index, producer->task);
			else
				fed_outside[i] = true;
		}
	}
}

/* @parent is open, so it led to @node, of which it is also a parent. */
static _Noreturn void name_cycle(const struct sorter *sorter, const struct node *node,
				 const struct node *parent)
{
	char text[800];
	size_t length = 0;

	for (; node && length < sizeof(text); node = node == parent ? NULL : node->opener)
		length += (size_t)snprintf(text + length, sizeof(text) - length, " -> \"%s\"",
					   node->vertex.task->desc.id);
	weft_scope_fail(sorter->scope, -ELOOP, "the tasks form a cycle: \"%s\"%s%s",
			parent->vertex.task->desc.id, text, length < sizeof(text) ? "" : "...");
}

/* Places @node after its ancestors: depth first, with no recursion, since chains can be long. */
static void place(struct sorter *sorter, struct node *node)
{
	node->state = OPEN;
	while (node) {
		struct node *parent;

		if (node->nr_seen == node->vertex.nr_parents) {
			node->state = PLACED;
			node->position = sorter->nr_placed;
			sorter->order[sorter->nr_placed++] = &node->vertex;
			node = node->opener;
			continue;
		}
		parent = node_of(node->vertex.parents[node->nr_seen++]);
		if (parent->state == OPEN)
			name_cycle(sorter, node, parent);
		if (parent->state == UNSEEN) {
			parent->state = OPEN;
			parent->opener = node;
			node = parent;
		}
	}
}

/* Keeps only the latest parent on each path, which implies the others. */
static void prune(struct weft_vertex *vertex)
{
	size_t kept = 0;

	for (size_t i = 0; i < vertex->nr_parents; i++) {
		struct node *parent = node_of(vertex->parents[i]);
		struct node *path = node_of(parent->vertex.path);

		if (!path->latest || path->latest->position < parent->position)
			path->latest = parent;
	}
	for (size_t i = 0; i < vertex->nr_parents; i++) {
		struct node *path = node_of(vertex->parents[i]->path);

		if (path->latest) {
			path->latest->vertex.nr_children++;
			vertex->parents[kept++] = &path->latest->vertex;
		}
		path->latest = NULL;
	}
	vertex->nr_parents = kept;
}

/* Continues the path of the latest parent that ends one. */
static void join_path(struct weft_vertex *vertex)
{
	struct weft_vertex *chosen = NULL;

	for (size_t i = 0; i < vertex->nr_parents; i++) {
		struct weft_vertex *parent = vertex->parents[i];

		if (!parent->next &&
		    (!chosen || node_of(chosen)->position < node_of(parent)->position))
			chosen = parent;
	}
	vertex->path = chosen ? chosen->path : vertex;
	if (chosen)
		chosen->next = vertex;
}

struct weft_vertex **weft_task_graph_order(const struct weft_task_graph *graph,
					   struct weft_scope *scope)
{
	struct sorter sorter = { graph, scope };

	sorter.nodes = weft_scope_alloc(scope, graph->nr_tasks, sizeof(*sorter.nodes));
	sorter.order = weft_scope_alloc(scope, graph->nr_tasks, sizeof(void *));
	for (size_t i = 0; i < graph->nr_tasks; i++) {
		sorter.nodes[i].vertex.task = graph->tasks[i];
		claim_endpoints(&sorter, graph->tasks[i]);
	}
	for (size_t i = 0; i < graph->nr_tasks; i++) {
		for (size_t j = 0; j < graph->tasks[i]->nr_parents; j++)
			depend(&sorter, i, graph->tasks[i]->parents[j]->index);
		follow_channels(&sorter, graph->tasks[i]);
	}
	if (graph->options.flags & WEFT_TASK_GRAPH_DERIVE)
		weft_task_graph_derive(graph, scope, depend, &sorter);

	for (size_t i = 0; i < graph->nr_tasks; i++)
		if (sorter.nodes[i].state == UNSEEN)
			place(&sorter, &sorter.nodes[i]);
	for (size_t i = 0; i < graph->nr_tasks; i++) {
		prune(sorter.order[i]);
		join_path(sorter.order[i]);
	}
	return sorter.order;
}
