/* SPDX-License-Identifier: MIT */
/*
 * An operation is one execution of a model, or of a single operator, with a workspace of its own:
 *
 *	set up (types) -> prepare (tensors) -> launch or run, any number of times
 *
 * One thread uses it at a time, and each step may come from another. Calling these one operation
 * after another is eager mode; <weft/capture.h> turns a sequence of them into one submission.
 *
 * Most graphs are one recording, which a launch replays. Control flow that depends on data, shapes
 * that do, and host callbacks cut a graph into segments, between which the caller's thread does
 * some work. Such an operation has host stages.
 */
#ifndef WEFT_OPERATION_H
#define WEFT_OPERATION_H

#include <weft/model.h>
#include <weft/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_operation;

int weft_operation_create(struct weft_model *model, struct weft_operation **operation);

/* One operator, as in struct weft_node_desc, on tensors of whatever types it is set up with. */
struct weft_single_desc {
	size_t size;
	const char *op;
	size_t nr_inputs; /* the tensors that it will be given */
	uint64_t absent; /* bit i: the operator's optional input i is left out, and not counted */
	const struct weft_attribute *attributes;
	size_t nr_attributes;
	size_t nr_outputs; /* 0 means 1 */
	uint32_t opset;
	uint32_t reserved;
};

int weft_operation_create_single(struct weft_device *device, const struct weft_single_desc *desc,
				 struct weft_operation **operation);

struct weft_operation *weft_operation_retain(struct weft_operation *operation);
void weft_operation_release(struct weft_operation *operation);

/* The operation's graph, to infer types with or to listen to. It lives as long as @operation. */
struct weft_graph *weft_operation_graph(const struct weft_operation *operation);
struct weft_device *weft_operation_device(const struct weft_operation *operation);

/*
 * Events, traces and dumps speak of a node by a path: this id, then the nodes that it is nested in,
 * then its own name, joined by "/". The id starts as "graph", or as a single operator's name.
 */
int weft_operation_set_id(struct weft_operation *operation, const char *id);
const char *weft_operation_id(const struct weft_operation *operation);

/*
 * Puts the operation on @stream, which is below WEFT_MAX_STREAMS and starts as 0; its own further
 * streams follow on from there. In a capture, operations on different streams may run side by side.
 */
int weft_operation_set_stream(struct weft_operation *operation, uint32_t stream);

/*
 * Chooses the types: one per graph input, in order. Success undoes the last prepare; failure leaves
 * the operation as it was. -EINVAL names the input or node that the types do not fit, -ENOTSUP the
 * node that the device cannot run, and -ENOSPC the workspace limit that cannot be met.
 */
int weft_operation_setup(struct weft_operation *operation, const struct weft_type *inputs,
			 size_t nr_inputs);

/*
 * The same for a graph in which the values of an input decide a shape, as a Reshape's may, and for
 * which the call above gives -ENODATA. @values has each input's elements, or NULL where they are
 * not at hand. Only those that decide a shape are read. They become part of the set-up, and the
 * tensor that is bound must hold the same, so set up again when they change.
 */
int weft_operation_setup_with_values(struct weft_operation *operation,
				     const struct weft_type *inputs, const void *const *values,
				     size_t nr_inputs);

/*
 * Valid until the next set-up. NULL before the first, or for an index past the end. A type that
 * only a run can tell has a WEFT_DYNAMIC rank.
 */
const struct weft_type *weft_operation_output_type(const struct weft_operation *operation,
						   size_t index);

#define WEFT_OPERATION_HOST_STAGES (1u << 0)

/* With host stages, the figures are those of the first segment. */
struct weft_operation_info {
	size_t size;
	uint64_t workspace_bytes; /* the arena of intermediate tensors */
	uint64_t lower_bound_bytes; /* the most that is live at once, which no plan can beat */
	uint64_t unshared_bytes; /* the arena without reuse */
	uint64_t nr_kernels;
	uint64_t nr_jobs; /* a long graph is cut up, to stay within the device's time limit */
	uint64_t nr_nodes; /* with those of nested graphs that were compiled in place */
	uint32_t nr_streams;
	uint32_t stream;
	uint64_t flags;
	uint64_t nr_extents; /* see <weft/record.h> */
	uint64_t planning_ns; /* that the order, the streams and the arena took to choose */
};

int weft_operation_get_info(const struct weft_operation *operation,
			    struct weft_operation_info *info);

struct weft_arguments {
	size_t size;
	struct weft_tensor *const *inputs;
	size_t nr_inputs;
	/*
	 * None may overlap an input or another output. For an entry that is NULL, or for all if
	 * nr_outputs is 0, the operation makes a new tensor: at prepare if the type is known, and
	 * else at each run.
	 */
	struct weft_tensor *const *outputs;
	size_t nr_outputs;
	struct weft_buffer *workspace; /* NULL: the operation allocates one and keeps it */
	uint64_t workspace_offset; /* a multiple of 16 */
};

/*
 * Binds tensors of exactly the types set up, and holds them and the workspace until the next
 * prepare or set-up. -EXDEV for one on another device. Failure leaves the previous binding.
 */
int weft_operation_prepare(struct weft_operation *operation,
			   const struct weft_arguments *arguments);

/* A new reference to an output's tensor. -ENODATA if it takes a run, and none has succeeded. */
int weft_operation_get_output(struct weft_operation *operation, size_t index,
			      struct weft_tensor **tensor);

/*
 * Calls @visit with the memory that a launch reads and, with WEFT_REGION_WRITE, writes, apart from
 * weights and a workspace of the operation's own. Stops at the first non-zero result, and returns
 * it.
 */
int weft_operation_list_regions(const struct weft_operation *operation,
				int (*visit)(const struct weft_region *region, void *context),
				void *context);

/*
 * Replays the recording as one submission. Inputs are read and outputs written until @fence, which
 * may be NULL, signals. Launches that share a workspace must not overlap, which one queue
 * guarantees. With host stages it returns only when it has submitted the last segment, and no two
 * launches of the operation may overlap, since what passes between segments is its own.
 */
int weft_operation_launch(struct weft_operation *operation, struct weft_queue *queue,
			  struct weft_fence **fence);

/* Prepare, then launch. */
int weft_operation_execute(struct weft_operation *operation, const struct weft_arguments *arguments,
			   struct weft_queue *queue, struct weft_fence **fence);

/*
 * Launch and wait in one call; see weft_queue_run(). Without listeners or host stages it allocates
 * nothing.
 */
int weft_operation_run(struct weft_operation *operation, struct weft_queue *queue);

/*
 * Plans and records the current set-up afresh, allocates the workspace and announces a run, with
 * all their events, but submits nothing. It needs no prepare, and undoes none.
 */
int weft_operation_dry_run(struct weft_operation *operation);

/*
 * Makes launches fail with -ECANCELED until weft_operation_resume(), and stops one that is under
 * way at its next host stage, such as a loop's next turn. Any thread may call it at any time, and
 * so may a signal handler. What is already submitted is stopped by weft_fence_cancel().
 */
void weft_operation_cancel(struct weft_operation *operation);
void weft_operation_resume(struct weft_operation *operation);

#ifdef __cplusplus
}
#endif

#endif
