/* SPDX-License-Identifier: MIT */
/*
 * What a set-up made of each node: its kernels, their streams, and where its tensors lie.
 *
 * All pointers are valid until the operation's next set-up. Records are made when they are first
 * asked for, so a set-up that nobody looks at pays nothing for them. These calls count as a
 * use of the operation, which one thread makes at a time.
 */
#ifndef WEFT_RECORD_H
#define WEFT_RECORD_H

#include <weft/operation.h>

#ifdef __cplusplus
extern "C" {
#endif

enum weft_place {
	WEFT_PLACE_ABSENT, /* an optional tensor that is left out */
	WEFT_PLACE_NOWHERE, /* never stored: it is fused or folded into another, or unused */
	WEFT_PLACE_ARENA,
	WEFT_PLACE_INPUT,
	WEFT_PLACE_OUTPUT,
	WEFT_PLACE_CONSTANT,
};

#define WEFT_NO_INDEX UINT32_MAX

struct weft_placement {
	struct weft_type type;
	int64_t strides[WEFT_MAX_RANK]; /* the layout, in elements */
	uint64_t offset, size; /* of its block in the arena, aligned; size 0 if it lies outside */
	uint32_t place; /* an enum weft_place */
	uint32_t alias; /* the input whose memory a node's output shares, or WEFT_NO_INDEX */
	uint64_t reserved[2];
};

/* One command. Kernels are numbered in the order in which they are submitted. */
struct weft_kernel_info {
	size_t size;
	const char *kernel; /* such as "matmul" */
	const char *node; /* the id of the node that it came from; "" if it only moves a tensor */
	struct weft_type output; /* as the kernel sees it */
	uint64_t flops;
	uint64_t bytes; /* read and written */
	uint32_t index;
	uint32_t node_index; /* or WEFT_NO_INDEX */
	uint32_t stream; /* counted from the operation's, except in the events of a run */
	uint32_t nr_waits;
	const uint32_t *waits; /* kernels of other streams that must finish first */
	const struct weft_placement *operands; /* the output, then the inputs */
	size_t nr_operands;
	/* Per operand, the last kernel before this one to write it, or WEFT_NO_INDEX. */
	const uint32_t *sources;
};

/* It handles only constants, and ran when they were loaded. */
#define WEFT_NODE_CONSTANT (1u << 0)

/* Nodes are numbered in the graph's order, each followed by those nested in it. */
struct weft_node_info {
	size_t size;
	const char *id; /* its path, after the operation's id */
	const char *op;
	const struct weft_attribute *attributes; /* sorted by name */
	size_t nr_attributes;
	uint64_t graph_id; /* of the graph that it was added to */
	uint32_t index;
	uint32_t flags;
	uint32_t stream; /* of its last kernel */
	uint32_t nr_kernels; /* 0 for a view, or a node that is fused into another */
	const uint32_t *kernels;
	const struct weft_placement *inputs, *outputs;
	size_t nr_inputs, nr_outputs;
	/* What else its kernels write to the arena: converted operands and partial results. */
	const struct weft_placement *workspaces;
	size_t nr_workspaces;
};

/* A stretch of the arena that is planned as one: a tensor and its aliases, or a part of those. */
struct weft_extent_info {
	size_t size;
	uint64_t offset, bytes;
	uint32_t first_kernel, last_kernel; /* that use it */
};

/* -ERANGE for an index past the counts in struct weft_operation_info. */
int weft_operation_get_kernel(const struct weft_operation *operation, size_t index,
			      struct weft_kernel_info *info);
int weft_operation_get_node(const struct weft_operation *operation, size_t index,
			    struct weft_node_info *info);
int weft_operation_get_extent(const struct weft_operation *operation, size_t index,
			      struct weft_extent_info *info);

#ifdef __cplusplus
}
#endif

#endif
