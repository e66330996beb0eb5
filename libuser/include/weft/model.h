/* SPDX-License-Identifier: MIT */
/*
 * A model is a graph bound to a device. It owns the packed weights and a bounded cache of set-ups,
 * and any number of threads may share it. <weft/operation.h> runs it.
 *
 * The first set-up compiles the graph for symbolic shapes and packs the weights. A later one with
 * new shapes only plans memory and records commands.
 */
#ifndef WEFT_MODEL_H
#define WEFT_MODEL_H

#include <weft/device.h>
#include <weft/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_model;

#define WEFT_MODEL_NO_FUSION (1u << 0) /* for debugging: no kernel does two operators' work */
#define WEFT_MODEL_NO_REUSE (1u << 1) /* for debugging: every tensor has memory of its own */
#define WEFT_MODEL_POISON (1u << 2) /* for debugging: a dead tensor's memory is overwritten */
#define WEFT_MODEL_ALLOW_NARROWING (1u << 3) /* a kernel that lacks float64 may use float32 */
/*
 * Convolutions sum their own taps only. Otherwise a 3 x 3 one may share work among 4 x 4 outputs,
 * which is faster, but takes larger weights and lets an infinite or huge input spoil all of those.
 */
#define WEFT_MODEL_NO_WINOGRAD (1u << 4)

#define WEFT_MAX_STREAMS 8

struct weft_model_options {
	size_t size;
	uint32_t flags;
	uint32_t max_setups; /* cached at once, for each segment of the graph; 0 means 64 */
	/* Independent branches run side by side on at most this many. 0 suits the engine. */
	uint32_t max_streams;
	uint32_t reserved;
	/* Bytes of workspace; 0 for no limit. Streams are given up to meet it, or set-up fails. */
	uint64_t workspace_limit;
	/* The indices of inputs whose tensors a run may overwrite, to save workspace. */
	const size_t *donated;
	size_t nr_donated;
};

/* Freezes @graph, which must have an output. */
int weft_model_create(struct weft_device *device, struct weft_graph *graph,
		      const struct weft_model_options *options, struct weft_model **model);
void weft_model_release(struct weft_model *model);

/*
 * Gives memory back: the cached set-ups, and all compiled forms but the latest, with the constants
 * that only they need. What an operation or a job uses stays until that lets go of it.
 */
void weft_model_trim(struct weft_model *model);

struct weft_model_stats {
	size_t size;
	uint64_t nr_compiles; /* runs of the passes: 1 a segment, unless shapes broke a guard */
	uint64_t nr_constants; /* tensors folded, packed or uploaded so far */
	uint64_t constant_bytes; /* device memory that those still kept take */
	uint64_t setup_hits;
	uint64_t setup_misses;
	uint64_t nr_setups; /* in the cache now */
};

int weft_model_get_stats(struct weft_model *model, struct weft_model_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
