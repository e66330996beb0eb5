/* SPDX-License-Identifier: MIT */
/*
 * Listening to what happens to a graph: as it is built, as any model of it is set up, and as it
 * runs.
 *
 * A callback is called on the thread that caused the event, which waits for it, and with no lock of
 * the library held, so it may call the library. The events that follow a launch come from a thread
 * of the library. A callback can therefore run on several threads at once. With no listener,
 * nothing is paid.
 *
 * Listeners are not inherited: the events of a nested graph and its nodes go to its own listeners,
 * which WEFT_EVENT_SUBGRAPH is the time to add.
 */
#ifndef WEFT_EVENT_H
#define WEFT_EVENT_H

#include <weft/record.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Each line names the members of struct weft_event that are set, beyond the first four, and in
 * capitals the WEFT_EVENT_FLAG_* that may be.
 */
enum weft_event_kind {
	/* node, with only its id, op, graph_id and index; status and message; DUPLICATE */
	WEFT_EVENT_NODE_INSERTED,

	/*
	 * A set-up is recorded, which a hit in the cache skips. A new listener to any of these
	 * makes the next set-up miss. All have operation.
	 */
	WEFT_EVENT_SUBGRAPH, /* node, subgraph, and name, which is its attribute's */
	WEFT_EVENT_NODE_START, /* node. These four may call weft_event_tap(). */
	WEFT_EVENT_KERNEL_START, /* node, kernel */
	WEFT_EVENT_KERNEL_END, /* node, kernel */
	WEFT_EVENT_NODE_FINISHED, /* node */
	WEFT_EVENT_ORDER_DETERMINED, /* kernels, in their order and on their streams; round */
	/* domain, bytes, workspace_bytes and round, per domain; then again with CLOSES_ROUND */
	WEFT_EVENT_MEMORY_PLANNED,

	/* A run, or a replay in a capture. All have operation, run and device. */
	WEFT_EVENT_RUN_STARTING, /* version; DRY_RUN */
	/* These four come when the kernels have ended, and before the run's last event. */
	WEFT_EVENT_AFTER_WAIT, /* as the next, for a kernel that waited for another stream */
	WEFT_EVENT_BEFORE_KERNEL, /* node (or NULL), kernel, time, lanes, clock_offset_ns */
	WEFT_EVENT_AFTER_KERNEL, /* the same */
	WEFT_EVENT_TAPPED, /* node, port, type, data; OUTPUT */
	WEFT_EVENT_RUN_FINISHED, /* WAITED, DEVICE_DONE */
	WEFT_EVENT_RUN_FAILED, /* status, and message, which names the node. It can run again. */

	/* operation, time, and name: "setup", "prepare", "launch", "execute", "run" or "replay" */
	WEFT_EVENT_HOST_SPAN,

	/* On a pool: bytes, which are wanted. Tensors that the callback releases count as free. */
	WEFT_EVENT_BEFORE_DEFRAGMENT,
};

#define WEFT_EVENT_BIT(kind) (UINT64_C(1) << (kind))
#define WEFT_ALL_EVENTS (WEFT_EVENT_BIT(WEFT_EVENT_BEFORE_DEFRAGMENT + 1) - 1)

#define WEFT_EVENT_FLAG_DUPLICATE (1u << 0) /* the graph had this node already */
#define WEFT_EVENT_FLAG_CLOSES_ROUND (1u << 1)
#define WEFT_EVENT_FLAG_DRY_RUN (1u << 2)
#define WEFT_EVENT_FLAG_OUTPUT (1u << 3) /* the port is an output, not an input */
#define WEFT_EVENT_FLAG_WAITED (1u << 4) /* the caller waited for this run */
#define WEFT_EVENT_FLAG_DEVICE_DONE (1u << 5) /* not for a subgraph: its parent runs on */

enum weft_domain {
	WEFT_DOMAIN_SHARED, /* memory that the host can map */
	WEFT_DOMAIN_ENGINE, /* the engine's own, if it has any */
};

/* By CLOCK_MONOTONIC. */
struct weft_span {
	uint64_t start_ns, end_ns;
};

/* It lasts for the callback, as does all that it points to. */
struct weft_event {
	size_t size;
	uint32_t kind;
	uint32_t flags;
	struct weft_graph *graph; /* NULL for a pool's event */

	const char *operation; /* its id; for a subgraph that runs by itself, the path to that */
	const struct weft_node_info *node;
	const struct weft_kernel_info *kernel;
	const struct weft_kernel_info *const *kernels;
	size_t nr_kernels;
	struct weft_graph *subgraph;
	const char *name;

	struct weft_device *device;
	uint64_t run; /* the same for the events of one run, which others may interleave with */
	uint64_t version; /* changes whenever the graph's listeners do */
	struct weft_span time; /* of a kernel, by the firmware's clock */
	const struct weft_span *lanes; /* per worker of the engine; zero if it took no part */
	size_t nr_lanes;
	int64_t clock_offset_ns; /* from the firmware's clock to ours: in a guest, an estimate */

	uint32_t domain;
	uint32_t round; /* from 0 */
	uint64_t bytes; /* all that the set-up needs there, with weights, inputs and outputs */
	uint64_t workspace_bytes;

	const struct weft_type *type;
	const void *data; /* dense and row-major */
	uint32_t port;
	int32_t status;
	const char *message;
};

struct weft_listener;

typedef void weft_listener_fn(const struct weft_event *event, void *context);

/* Subscribes to @kinds, a set of WEFT_EVENT_BITs. Any thread may, also on a frozen graph. */
int weft_graph_listen(struct weft_graph *graph, uint64_t kinds, weft_listener_fn *callback,
		      void *context, struct weft_listener **listener);
int weft_pool_listen(struct weft_pool *pool, uint64_t kinds, weft_listener_fn *callback,
		     void *context, struct weft_listener **listener);

/*
 * Unsubscribes, and waits for calls of the callback that are under way. From inside any callback it
 * does not wait, and only starts no new call.
 */
void weft_listener_release(struct weft_listener *listener);

/*
 * Waits until no launch has events left to deliver to this graph. Not from inside a callback, a
 * listener's or a fence's, since the thread that delivers them may be the caller's.
 */
void weft_listener_flush(struct weft_listener *listener);

/* What a callback may ask of the event that it has been given; -EINVAL for another kind. */

/*
 * Adds a command that copies an input of the node or, with WEFT_EVENT_FLAG_OUTPUT, an output. Each
 * run of this set-up then sends WEFT_EVENT_TAPPED. -ENODATA for a tensor that is absent or never
 * stored.
 */
int weft_event_tap(const struct weft_event *event, uint32_t flags, uint32_t port);

#define WEFT_MAX_PLAN_ROUNDS 8

/* Asks for another round, with limits as in struct weft_model_options. -ELOOP in the last. */
int weft_event_replan(const struct weft_event *event, uint64_t workspace_limit,
		      uint32_t max_streams);

/* At the start of a run: calls back once it has been submitted, or has failed to be. */
int weft_event_after_dispatch(const struct weft_event *event, void (*callback)(void *context),
			      void *context);

#ifdef __cplusplus
}
#endif

#endif
