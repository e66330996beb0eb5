/* SPDX-License-Identifier: MIT */
/*
 * Task graphs, and the futures that tell when they have finished.
 *
 *	add tasks and dependencies -> freeze -> execute -> wait -> reset -> execute ...
 *
 * A task is a list of prepared operations on one device, or a callback on the host. It starts once
 * all its parents have succeeded. If one fails, the task is skipped and inherits that error, and
 * the rest of the graph runs on.
 *
 * A device task is submitted as soon as its parents on the device are, and waits for their fences
 * there. A straight chain of them is one job, whose tasks share a future. Host tasks, and tasks
 * with an operation that has host stages or an endpoint that copies, run on the graph's threads.
 *
 * One thread builds a graph at a time. Once it is frozen, any thread or callback may call anything.
 */
#ifndef WEFT_TASK_H
#define WEFT_TASK_H

#include <weft/channel.h>
#include <weft/operation.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_task_graph;
struct weft_future;

/*
 * Also make each task depend on those added before it that write memory it uses, or use memory it
 * writes. The results are then those of running the tasks one by one, in the order added.
 */
#define WEFT_TASK_GRAPH_DERIVE (1u << 0)

struct weft_task_graph_options {
	size_t size;
	uint32_t flags;
	uint32_t max_threads; /* started as needed; 0 means 16, and the most is 1024 */
	int32_t priority; /* of the graph's queues: an enum weft_priority */
	uint32_t reserved;
};

int weft_task_graph_create(const struct weft_task_graph_options *options,
			   struct weft_task_graph **graph);
/* It cancels nothing: a graph that is running is freed when it has finished. */
void weft_task_graph_release(struct weft_task_graph *graph);

struct weft_task_desc {
	size_t size;
	const char *id;

	/* A device task. */
	struct weft_operation *const *operations;
	size_t nr_operations;

	/* Or a host task, which returns 0, or a negative errno as from weft_set_error(). */
	int (*run)(void *context);
	/* Optional: called by weft_task_graph_cancel() to end a run, which may just have ended. */
	void (*stop)(void *context);
	void *context;

	/* What the task uses beside its operations' tensors, for WEFT_TASK_GRAPH_DERIVE. */
	struct weft_tensor *const *reads;
	size_t nr_reads;
	struct weft_tensor *const *writes;
	size_t nr_writes;

	/*
	 * Its ends of channels: on the host for a host task, and else on its device. The task
	 * depends on the tasks that produce what it consumes; any other producer must finish before
	 * it starts. The graph acquires and finishes them, so a host task only maps and unmaps.
	 */
	struct weft_endpoint *const *endpoints;
	size_t nr_endpoints;
};

/*
 * Each copies what it is given, and changes nothing if it fails: -EEXIST for an id that is in use,
 * -ENOENT for one that is not, -EPERM once the graph is frozen.
 */
int weft_task_graph_add_task(struct weft_task_graph *graph, const struct weft_task_desc *desc);
int weft_task_graph_add_dependency(struct weft_task_graph *graph, const char *child,
				   const char *parent);

/*
 * Fixes the graph and captures its operations, with the bindings that they now have. Those of a
 * task with host stages are not captured, so leave them alone while the graph runs. -ELOOP names
 * the tasks of a cycle. Failure leaves the graph as it was.
 */
int weft_task_graph_freeze(struct weft_task_graph *graph);

/*
 * Starts the graph, and leaves the outcome to its future. -EINVAL if it is not frozen, -EBUSY
 * while it runs, and -EALREADY if it has run since the last reset.
 */
int weft_task_graph_execute(struct weft_task_graph *graph);

/* Readies the graph and its futures for another run. -EBUSY until its future has completed. */
int weft_task_graph_reset(struct weft_task_graph *graph);

/*
 * Skips the tasks that have not started and stops those that have, without waiting. Their status
 * is -ECANCELED, unless they end first. It does nothing to a graph that is not running.
 */
int weft_task_graph_cancel(struct weft_task_graph *graph);
/* Non-zero from then until the reset, for host tasks to ask now and then. */
int weft_task_graph_cancelled(struct weft_task_graph *graph);

/*
 * The future of a task of a frozen graph, or with a NULL @id the graph's own, which completes once
 * all the others have, with the first error. It lives as long as @graph.
 */
int weft_task_graph_get_future(struct weft_task_graph *graph, const char *id,
			       struct weft_future **future);

/*
 * Waits for at most @timeout_ns; 0 polls. Returns -ETIME if the future has not completed, and
 * otherwise its status, whose message names the task that failed. A future completes once in each
 * run, when the device has finished and its callbacks have returned.
 */
int weft_future_wait(struct weft_future *future, int64_t timeout_ns);

/*
 * A new descriptor, which the caller closes, that polls as readable from each completion until the
 * next reset. Do not read it.
 */
int weft_future_fd(struct weft_future *future, int *fd);

/*
 * Has @callback called at each completion, after those added before it, with the status and
 * weft_last_error() that a wait would give. It runs on one of the graph's threads, outside locks,
 * and inside it the future counts as complete: one of the graph's own may reset and execute. If the
 * future is complete already, it is also called at once, by this call.
 */
int weft_future_add_callback(struct weft_future *future,
			     void (*callback)(int status, void *context), void *context);

/* Valid until the next reset. */
struct weft_task_error {
	size_t size;
	int32_t status;
	uint32_t reserved;
	const char *task; /* the first that failed in this way; of a chain, its first */
	const char *message;
};

/*
 * The errors of a complete future in turn, then NULL: a task's own or inherited one, or for the
 * graph each distinct status and message once, in the order in which they arose.
 */
const struct weft_task_error *weft_future_error(struct weft_future *future, size_t index);

#ifdef __cplusplus
}
#endif

#endif
