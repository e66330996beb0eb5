// SPDX-License-Identifier: MIT
/* Listening to graphs and to those nested in them, one event at a time. */
#include <stdlib.h>

#include "observe/observe.h"

/* The list only grows, at its head, so what follows an entry never changes. */
struct weft_followed {
	struct weft_followed *next;
	uint64_t id;
	struct weft_listener *listener;
};

struct delivery {
	struct weft_follower *follower;
	const struct weft_event *event;
};

static weft_listener_fn hear;

static int follow(struct weft_follower *follower, struct weft_graph *graph)
{
	struct weft_followed *new;
	int err;

	for (new = follower->graphs; new; new = new->next)
		if (new->id == weft_graph_id(graph))
			return 0;
	new = malloc(sizeof(*new));
	if (!new)
		return weft_no_memory();
	*new = (struct weft_followed){ follower->graphs, weft_graph_id(graph) };
	err = weft_graph_listen(graph, follower->kinds | WEFT_EVENT_BIT(WEFT_EVENT_SUBGRAPH), hear,
				follower, &new->listener);
	if (err)
		free(new);
	else
		follower->graphs = new;
	return err;
}

static void handle(void *context)
{
	const struct delivery *delivery = context;

	delivery->follower->handle(delivery->follower, delivery->event);
}

static void hear(const struct weft_event *event, void *context)
{
	struct weft_follower *follower = context;
	int err = 0;

	pthread_mutex_lock(&follower->lock);
	if (event->kind != WEFT_EVENT_SUBGRAPH)
		err = weft_scope_run(&follower->scope, handle,
				     &(struct delivery){ follower, event });
	else if (!follower->stopping)
		err = follow(follower, event->subgraph);
	if (err && !follower->err) {
		follower->err = err;
		weft_save_error(follower->message);
	}
	pthread_mutex_unlock(&follower->lock);
}

int weft_follower_add(struct weft_follower *follower, struct weft_graph *graph)
{
	int err;

	pthread_mutex_lock(&follower->lock);
	err = follow(follower, graph);
	pthread_mutex_unlock(&follower->lock);
	return err;
}

int weft_follower_lock(struct weft_follower *follower)
{
	const struct weft_followed *each;

	pthread_mutex_lock(&follower->lock);
	each = follower->graphs;
	pthread_mutex_unlock(&follower->lock);
	for (; each; each = each->next)
		weft_listener_flush(each->listener);
	pthread_mutex_lock(&follower->lock);
	return follower->err ? weft_fail(follower->err, "%s", follower->message) : 0;
}

void weft_follower_fini(struct weft_follower *follower)
{
	pthread_mutex_lock(&follower->lock);
	follower->stopping = true;
	pthread_mutex_unlock(&follower->lock);
	for (struct weft_followed *each; (each = follower->graphs); free(each)) {
		follower->graphs = each->next;
		weft_listener_release(each->listener);
	}
	weft_arena_free(&follower->scope.arena);
	pthread_mutex_destroy(&follower->lock);
}
