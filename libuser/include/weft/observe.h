/* SPDX-License-Identifier: MIT */
/*
 * Looking into runs: a profiler, a tensor dumper, and an operation as JSON. The first two are
 * plain listeners.
 *
 * Both follow a graph into those nested in it, which they learn of at set-up. So start them before
 * that, or set up again. Any thread may use a profiler or a dumper at any time.
 */
#ifndef WEFT_OBSERVE_H
#define WEFT_OBSERVE_H

#include <stdio.h>

#include <weft/event.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_profiler;

/* A trace keeps this many spans, and counts those after them. Totals are never cut short. */
#define WEFT_MAX_TRACE_SPANS (1 << 21)

int weft_profiler_create(struct weft_profiler **profiler);
void weft_profiler_release(struct weft_profiler *profiler);

/* Records the host's spans and the kernels of every operation of @graph. It may watch several. */
int weft_profiler_watch(struct weft_profiler *profiler, struct weft_graph *graph);

/* These three first wait for the events of launches, as weft_listener_flush() does. */

/* Forgets what it has recorded, such as runs that only warm the caches. */
void weft_profiler_clear(struct weft_profiler *profiler);

/* Writes Chrome's trace format, which Perfetto opens: a track per host thread and per worker. */
int weft_profiler_write(struct weft_profiler *profiler, FILE *file);

/* Sums over the kernels of one kind that one node has run. Strings last until the next clear. */
struct weft_profile_row {
	size_t size;
	const char *node; /* its whole path */
	const char *op; /* "" for kernels that only move an operation's tensors */
	const char *kernel;
	uint64_t nr_calls, time_ns, flops, bytes;
};

/* The rows in the order in which they first ran, then -ERANGE. */
int weft_profiler_get_row(struct weft_profiler *profiler, size_t index,
			  struct weft_profile_row *row);

struct weft_dumper;

#define WEFT_DUMPER_INPUTS (1u << 0) /* as well as outputs */

struct weft_dumper_options {
	size_t size;
	const char *folder; /* which exists */
	/* Nodes, by id or by whole path. With none, all but those that handle only constants. */
	const char *const *nodes;
	size_t nr_nodes;
	uint32_t flags;
	uint32_t reserved;
};

/*
 * After each run, writes the nodes' tensors as NUMBER-NODE-outN.npy, with only letters, digits, "."
 * and "_" of the node's id, and adds a line to index.jsonl that gives the whole path. A tensor that
 * is fused away cannot be dumped, so make the model with WEFT_MODEL_NO_FUSION to see them all.
 * The outputs of a node that the host runs, such as a Loop, are dumped only as others' inputs.
 */
int weft_dumper_create(struct weft_graph *graph, const struct weft_dumper_options *options,
		       struct weft_dumper **dumper);
void weft_dumper_release(struct weft_dumper *dumper);

/*
 * Waits for launches that are under way, and returns the first failure so far. -ENOENT if a chosen
 * node was never set up, and -ENODATA if none of its outputs is stored.
 */
int weft_dumper_flush(struct weft_dumper *dumper);

/* Writes a tensor as a .npy file. numpy has no bfloat16, so that becomes float32. */
int weft_npy_write(FILE *file, const struct weft_type *type, const void *data);

/*
 * Writes the current set-up as one JSON object: its id, stream and memory, and all the records of
 * <weft/record.h>, with each node's attributes. Bytes that are not UTF-8 are spelt \xNN.
 */
int weft_operation_describe(const struct weft_operation *operation, FILE *file);

#ifdef __cplusplus
}
#endif

#endif
