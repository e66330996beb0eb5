/* SPDX-License-Identifier: MIT */
/*
 * Running a graph on a device.
 *
 * A model is a graph bound to a device. It owns the packed weights and a cache of set-ups, and any
 * number of threads may share it. An operation is one execution of a model, with a workspace of its
 * own, for one thread at a time:
 *
 *	set up (shapes) -> prepare (tensors) -> launch or run, any number of times
 *
 * The first set-up compiles the graph for symbolic shapes and packs the weights. A later one with
 * new shapes only plans memory and records commands.
 */
#ifndef WEFT_MODEL_H
#define WEFT_MODEL_H

#include <weft/graph.h>
#include <weft/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_model;
struct weft_operation;

#define WEFT_MODEL_NO_FUSION (1u << 0) /* for debugging: no kernel does two operators' work */
#define WEFT_MODEL_NO_REUSE (1u << 1) /* for debugging: every tensor has memory of its own */

struct weft_model_options {
	size_t size;
	uint32_t flags;
	uint32_t max_setups; /* cached at once; 0 means 64 */
};

/* Freezes @graph, which must have an output. */
int weft_model_create(struct weft_device *device, struct weft_graph *graph,
		      const struct weft_model_options *options, struct weft_model **model);
void weft_model_release(struct weft_model *model);

struct weft_model_stats {
	size_t size;
	uint64_t nr_compiles; /* runs of the passes: 1, unless shapes broke an assumption */
	uint64_t nr_constants; /* tensors folded, packed or uploaded so far */
	uint64_t constant_bytes; /* device memory that they take */
	uint64_t setup_hits;
	uint64_t setup_misses;
};

int weft_model_get_stats(struct weft_model *model, struct weft_model_stats *stats);

int weft_operation_create(struct weft_model *model, struct weft_operation **operation);
void weft_operation_release(struct weft_operation *operation);

/*
 * Chooses the shapes: one type per graph input, in order. Success undoes the last prepare; failure
 * leaves the operation as it was. -EINVAL names the input or node that the shapes do not fit, and
 * -ENOTSUP the node that the device cannot run.
 */
int weft_operation_setup(struct weft_operation *operation, const struct weft_type *inputs,
			 size_t nr_inputs);

/*
 * The same for a graph in which the values of an input decide a shape, as a Reshape's may, and for
 * which the call above gives -ENODATA. @values has each input's elements, or NULL where they are
 * not at hand. Only those that decide a shape are read. They become part of the set-up, and runs
 * use them in place of the bound tensor, so set up again when they change.
 */
int weft_operation_setup_with_values(struct weft_operation *operation,
				     const struct weft_type *inputs, const void *const *values,
				     size_t nr_inputs);

/* Valid until the next set-up. NULL before the first, or for an index past the end. */
const struct weft_type *weft_operation_output_type(const struct weft_operation *operation,
						   size_t index);

struct weft_operation_info {
	size_t size;
	uint64_t workspace_bytes; /* the arena of intermediate tensors */
	uint64_t lower_bound_bytes; /* the most that is live at once, which no plan can beat */
	uint64_t unshared_bytes; /* the arena without reuse */
	uint64_t nr_kernels;
	uint64_t nr_jobs; /* a long graph is cut up, to stay within the device's time limit */
};

int weft_operation_get_info(const struct weft_operation *operation,
			    struct weft_operation_info *info);

/* One command of a set-up. Its strings are valid until the next set-up. */
struct weft_kernel_info {
	size_t size;
	const char *kernel; /* such as "matmul" */
	const char *node; /* the name of the node that it came from, or else its operator */
	struct weft_type output; /* as the kernel sees it */
	uint64_t flops;
};

int weft_operation_get_kernel(const struct weft_operation *operation, size_t index,
			      struct weft_kernel_info *info);

struct weft_arguments {
	size_t size;
	struct weft_tensor *const *inputs;
	size_t nr_inputs;
	struct weft_tensor *const *outputs; /* none may overlap an input or another output */
	size_t nr_outputs;
	struct weft_buffer *workspace; /* NULL: the operation allocates one and keeps it */
	uint64_t workspace_offset; /* a multiple of 16 */
};

/* Binds tensors of exactly the types set up. Failure leaves the previous binding. */
int weft_operation_prepare(struct weft_operation *operation,
			   const struct weft_arguments *arguments);

/*
 * Replays the recording as one submission. Inputs are read and outputs written until @fence
 * signals. Launches that share a workspace must not overlap, which one queue guarantees.
 */
int weft_operation_launch(struct weft_operation *operation, struct weft_queue *queue,
			  struct weft_fence **fence);

/* Launch and wait in one call; see weft_queue_run(). */
int weft_operation_run(struct weft_operation *operation, struct weft_queue *queue);

#ifdef __cplusplus
}
#endif

#endif
