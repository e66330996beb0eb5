/* SPDX-License-Identifier: MIT */
/*
 * What a task graph is. Freezing turns its tasks into units, each one task or a chain of them, and
 * from then on only units matter.
 */
#ifndef WEFT_TASK_GRAPH_H
#define WEFT_TASK_GRAPH_H

#include <stdatomic.h>
#include <sys/queue.h>

#include <weft/capture.h>
#include <weft/task.h>

#include "base/set.h"
#include "device/thread.h"

#define weft_container_of(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Something for a thread to do. @run starts and ends with the graph's lock held. */
struct weft_work {
	STAILQ_ENTRY(weft_work) link;
	void (*run)(struct weft_work *work);
};

STAILQ_HEAD(weft_work_list, weft_work);

struct weft_failure {
	struct weft_task_error error; /* no failure while its status is 0 */
	const char *label; /* of the unit */
	char *text; /* to free; the message, unless there was no memory for it */
	uint64_t hash;
};

struct weft_callback {
	void (*call)(int status, void *context);
	void *context;
};

/* All under the graph's lock. */
struct weft_future {
	struct weft_task_graph *graph;
	enum {
		WEFT_FUTURE_PENDING,
		WEFT_FUTURE_SETTLED, /* it has its status, and callbacks are due */
		WEFT_FUTURE_COMPLETE,
	} state;
	const struct weft_failure *failure;
	uint64_t nr_resets;
	uint64_t nr_completions;
	int last_status;
	struct weft_callback *callbacks;
	size_t nr_callbacks;
	struct weft_work delivery;
	bool delivering;
	pthread_t deliverer;
	int fd; /* or -1 */
};

struct weft_task {
	struct weft_task_desc desc; /* holds its operations, tensors and endpoints */
	size_t index;
	struct weft_task **parents; /* those that the caller named */
	size_t nr_parents;
	struct weft_unit *unit;
};

struct weft_unit_port {
	struct weft_endpoint *endpoint;
	bool acquired; /* else the unit's parents are all that it need wait for */
};

struct weft_unit_edge {
	struct weft_unit *child;
	bool by_fence;
};

struct weft_unit {
	struct weft_task_graph *graph;
	const struct weft_task *task; /* the first */
	const char *label;
	struct weft_queue *queue; /* NULL for a host task */
	struct weft_capture *capture; /* NULL for that, or with host stages */
	bool on_thread;
	struct weft_unit_port *ports;
	size_t nr_ports;
	struct weft_unit_edge *children;
	size_t nr_children;
	struct weft_unit **fenced_parents;
	size_t nr_fenced_parents;
	size_t nr_parents;
	struct weft_future future;

	/* Under the graph's lock, and cleared by a reset. */
	struct weft_unit_state {
		struct weft_work work;
		size_t nr_passed; /* parents that no longer keep it from starting */
		size_t nr_ended; /* parents that have settled, and its own work */
		bool launched; /* children may wait for @fence */
		bool running; /* a host task's callback */
		bool stopped; /* we cancelled @operation */
		bool waits_outside; /* for a channel's producer that is not a task */
		struct weft_fence *fence;
		struct weft_operation *operation;
		struct weft_failure own;
		const struct weft_failure *inherited;
		struct weft_unit *next_settled;
	} state;
};

struct weft_lane {
	size_t number;
	struct weft_queue *queue;
};

/* What freezing makes. */
struct weft_task_schedule {
	struct weft_scope scope;
	struct weft_unit *units; /* parents first */
	size_t nr_units;
	struct weft_lane *lanes;
	size_t nr_lanes;
	const struct weft_failure **failures; /* the distinct ones, with room for one a unit */
	size_t nr_failures;
	pthread_t *threads;
};

struct weft_task_graph {
	struct weft_task_graph_options options;
	unsigned int forks;
	struct weft_scope scope;
	struct weft_task **tasks;
	size_t nr_tasks;
	struct weft_set by_id;
	bool frozen;
	struct weft_task_schedule schedule;

	pthread_mutex_t lock; /* all below */
	pthread_cond_t progress; /* a future has changed */
	enum {
		WEFT_GRAPH_READY,
		WEFT_GRAPH_RUNNING,
		WEFT_GRAPH_FINISHED
	} state;
	atomic_bool cancelled;
	size_t nr_holds; /* on the end of the run: futures of units, and threads at work on it */
	struct weft_work_list launches;
	size_t nr_in_flight;
	struct weft_future future;

	pthread_cond_t wake; /* for the threads */
	struct weft_work_list work;
	size_t nr_queued, nr_idle, nr_threads;
	bool released;
	bool orphaned; /* it was released while busy, so its last thread frees it */
};

/* graph.c */
int weft_task_graph_check(const struct weft_task_graph *graph);
/* -ENOENT, with its message. */
int weft_task_find(const struct weft_task_graph *graph, const char *id, struct weft_task **task);
void weft_task_graph_free(struct weft_task_graph *graph);
/* NULL for a host task. */
struct weft_device *weft_task_device(const struct weft_task_desc *desc);

/* derive.c: calls @depend for each dependency that memory implies, perhaps more than once. */
void weft_task_graph_derive(const struct weft_task_graph *graph, struct weft_scope *scope,
			    void (*depend)(void *context, size_t child, size_t parent),
			    void *context);

/* freeze.c */
void weft_task_schedule_free(struct weft_task_schedule *schedule);

/* threads.c: the first two need the lock. */
int weft_task_graph_start_thread(struct weft_task_graph *graph);
void weft_task_graph_queue(struct weft_task_graph *graph, struct weft_work *work);

/* run.c: needs the lock. The last hold ends the run, after which the graph may be freed. */
void weft_task_graph_drop_hold(struct weft_task_graph *graph);

/* unit.c: these need the lock, and drop it meanwhile. They leave a failure in the unit's state. */
void weft_unit_skip(struct weft_unit *unit);
/* Leaves the fence in the unit's state, unless nothing was submitted. */
void weft_unit_launch(struct weft_unit *unit);
void weft_unit_run(struct weft_unit *unit);
void weft_unit_stop(struct weft_unit *unit);
/* Notes @status, with the thread's message, unless it is 0 or not the first. Keeps the lock. */
void weft_unit_fail(struct weft_unit *unit, int status);

/* future.c: all but the first two need the lock. */
void weft_future_init(struct weft_future *future, struct weft_task_graph *graph);
void weft_future_fini(struct weft_future *future);
void weft_future_settle(struct weft_future *future, const struct weft_failure *failure);
void weft_future_reset(struct weft_future *future);
/* Whether it is complete, as the calling thread sees it. */
bool weft_future_has_status(const struct weft_future *future);

#endif
