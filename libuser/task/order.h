/* SPDX-License-Identifier: MIT */
/* A task graph's dependencies, complete and in order, while it is being frozen. */
#ifndef WEFT_TASK_ORDER_H
#define WEFT_TASK_ORDER_H

#include "task/graph.h"

struct weft_vertex {
	struct weft_task *task;
	struct weft_vertex **parents; /* without repeats, or those that one path makes needless */
	size_t nr_parents;
	size_t nr_children;
	struct weft_vertex *next; /* on its path, along which each task depends on the one before */
	struct weft_vertex *path; /* the first of that */
	bool *fed_outside; /* for each endpoint: it has a producer that is not a task */

	size_t lane; /* of a path, once it has one: from 1 */
};

/* The graph's tasks, parents first. It fails for a cycle. */
struct weft_vertex **weft_task_graph_order(const struct weft_task_graph *graph,
					   struct weft_scope *scope);

#endif
