// SPDX-License-Identifier: MIT
/* The futures of a task graph and its units. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "task/graph.h"

/* A status with its message, which outlives a reset. */
struct verdict {
	int status;
	char message[WEFT_MESSAGE_SIZE];
};

void weft_future_init(struct weft_future *future, struct weft_task_graph *graph)
{
	*future = (struct weft_future){ .graph = graph, .fd = -1 };
}

void weft_future_fini(struct weft_future *future)
{
	if (future->fd >= 0)
		close(future->fd);
	free(future->callbacks);
}

static int report(const struct weft_future *future)
{
	const struct weft_failure *failure = future->failure;

	if (!failure)
		return 0;
	return weft_set_error(failure->error.status, "%s: %s", failure->label,
			      failure->error.message);
}

static void read_verdict(const struct weft_future *future, struct verdict *verdict)
{
	verdict->status = report(future);
	snprintf(verdict->message, sizeof(verdict->message), "%s",
		 verdict->status ? weft_last_error() : "");
}

static void call(struct weft_callback callback, const struct verdict *verdict)
{
	callback.call(weft_set_error(verdict->status, "%s", verdict->message), callback.context);
}

static void complete(struct weft_future *future)
{
	struct weft_task_graph *graph = future->graph;

	future->state = WEFT_FUTURE_COMPLETE;
	future->nr_completions++;
	future->last_status = future->failure ? future->failure->error.status : 0;
	if (future->fd >= 0)
		eventfd_write(future->fd, 1);
	pthread_cond_broadcast(&graph->progress);
	if (future != &graph->future)
		weft_task_graph_drop_hold(graph);
	else if (graph->released)
		pthread_cond_broadcast(&graph->wake);
}

/* A callback may reset the graph, and the next run may end before the last callback returns. */
static void deliver(struct weft_work *work)
{
	struct weft_future *future = weft_container_of(work, struct weft_future, delivery);
	pthread_mutex_t *lock = &future->graph->lock;
	struct verdict verdict;

	future->delivering = true;
	future->deliverer = pthread_self();
	while (future->state == WEFT_FUTURE_SETTLED) {
		uint64_t run = future->nr_resets;
		size_t due = future->nr_callbacks;

		read_verdict(future, &verdict);
		for (size_t i = 0; i < due; i++) {
			const struct weft_callback callback = future->callbacks[i];

			pthread_mutex_unlock(lock);
			call(callback, &verdict);
			pthread_mutex_lock(lock);
			if (future->nr_resets == run)
				due = future->nr_callbacks;
		}
		if (future->nr_resets == run)
			complete(future);
	}
	future->delivering = false;
}

void weft_future_settle(struct weft_future *future, const struct weft_failure *failure)
{
	future->state = WEFT_FUTURE_SETTLED;
	future->failure = failure;
	future->delivery.run = deliver;
	if (future->delivering)
		pthread_cond_broadcast(&future->graph->progress);
	else if (future->nr_callbacks)
		weft_task_graph_queue(future->graph, &future->delivery);
	else
		complete(future);
}

void weft_future_reset(struct weft_future *future)
{
	eventfd_t count;

	if (future->fd >= 0)
		eventfd_read(future->fd, &count);
	future->state = WEFT_FUTURE_PENDING;
	future->failure = NULL;
	future->nr_resets++;
}

bool weft_future_has_status(const struct weft_future *future)
{
	if (future->state == WEFT_FUTURE_SETTLED)
		return future->delivering && pthread_equal(future->deliverer, pthread_self());
	return future->state == WEFT_FUTURE_COMPLETE;
}

int weft_future_wait(struct weft_future *future, int64_t timeout_ns)
{
	struct weft_task_graph *graph = future->graph;
	int err = weft_task_graph_check(graph);
	bool in_time = true;
	int64_t deadline;
	uint64_t seen;

	if (!err)
		err = weft_deadline(timeout_ns, &deadline);
	if (err)
		return err;
	pthread_mutex_lock(&graph->lock);
	seen = future->nr_completions;
	while (!weft_future_has_status(future) && future->nr_completions == seen && in_time)
		in_time = weft_cond_wait_until(&graph->progress, &graph->lock, deadline);

	if (weft_future_has_status(future))
		err = report(future);
	else if (future->nr_completions == seen)
		err = weft_fail(-ETIME, "the future has not completed yet");
	else if (future->last_status)
		err = weft_fail(future->last_status, "a task failed, and its graph has been reset");
	pthread_mutex_unlock(&graph->lock);
	return err;
}

int weft_future_fd(struct weft_future *future, int *fd)
{
	int err = weft_task_graph_check(future->graph);

	if (err)
		return err;
	pthread_mutex_lock(&future->graph->lock);
	if (future->fd < 0)
		future->fd =
			eventfd(future->state == WEFT_FUTURE_COMPLETE, EFD_CLOEXEC | EFD_NONBLOCK);
	err = future->fd < 0 ? weft_system_error("make a descriptor") :
			       weft_fd_copy(future->fd, fd);
	pthread_mutex_unlock(&future->graph->lock);
	return err;
}

int weft_future_add_callback(struct weft_future *future,
			     void (*callback)(int status, void *context), void *context)
{
	const struct weft_callback added = { callback, context };
	int err = weft_task_graph_check(future->graph);
	struct weft_callback *callbacks;
	struct verdict verdict;
	bool late;

	if (err)
		return err;
	if (!callback)
		return weft_fail(-EINVAL, "the future's callback is NULL");
	pthread_mutex_lock(&future->graph->lock);
	callbacks = reallocarray(future->callbacks, future->nr_callbacks + 1, sizeof(added));
	if (callbacks) {
		future->callbacks = callbacks;
		callbacks[future->nr_callbacks++] = added;
	}
	late = future->state == WEFT_FUTURE_COMPLETE;
	read_verdict(future, &verdict);
	pthread_mutex_unlock(&future->graph->lock);

	if (!callbacks)
		return weft_no_memory();
	if (late)
		call(added, &verdict);
	return 0;
}

const struct weft_task_error *weft_future_error(struct weft_future *future, size_t index)
{
	struct weft_task_graph *graph = future->graph;
	const struct weft_failure *failure = NULL;

	if (weft_task_graph_check(graph))
		return NULL;
	pthread_mutex_lock(&graph->lock);
	if (weft_future_has_status(future) && !index)
		failure = future->failure;
	else if (weft_future_has_status(future) && future == &graph->future &&
		 index < graph->schedule.nr_failures)
		failure = graph->schedule.failures[index];
	pthread_mutex_unlock(&graph->lock);
	return failure ? &failure->error : NULL;
}
