/* SPDX-License-Identifier: MIT */
/* Reading ONNX models and tensors. Any thread may call anything here at any time. */
#ifndef WEFT_ONNX_H
#define WEFT_ONNX_H

#include <weft/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

enum weft_onnx_item_kind {
	WEFT_ONNX_OPSET, /* of the default domain; its name is the version, in decimal */
	WEFT_ONNX_INPUT,
	WEFT_ONNX_NODE,
	WEFT_ONNX_OUTPUT,
	WEFT_ONNX_OPTIONAL_INPUT, /* one that has an initialiser, and is not among the overrides */
};

/*
 * A part of a model, as the file declares it. Names are the file's bytes, and may not be UTF-8.
 * The nodes of a subgraph come before the node that has it. A call of a local function is replaced
 * by the function's nodes, which are named after the call: "layer1/Conv#0".
 */
struct weft_onnx_item {
	size_t size;
	uint32_t kind;
	uint32_t index; /* in its graph's or function's list of that kind */
	const char *name; /* a node that has none is named by operator and index: "Conv#12" */
	const char *op; /* a node's, as in struct weft_node_desc; else NULL */
	const struct weft_type *type; /* an input's or output's, if it is supported; else NULL */
	const char *unsupported; /* why it cannot be imported, or NULL if it can */
	const char *axes[WEFT_MAX_RANK]; /* the name of each dynamic axis of @type, or NULL */
};

struct weft_onnx_options {
	size_t size;
	/* Where external data lies. NULL means beside the file; in memory, that there is none. */
	const char *folder;
	/* Optional. Sees every item, also past an unsupported one. @item lasts for the call. */
	void (*visit)(const struct weft_onnx_item *item, void *context);
	void *context;
	/*
	 * Inputs that have an initialiser, and that the caller will supply all the same. A name
	 * that is not such an input has no effect.
	 */
	const char *const *overrides;
	size_t nr_overrides;
};

/* Limits, once local functions are expanded. */
#define WEFT_ONNX_MAX_NODES 1000000
#define WEFT_ONNX_MAX_DEPTH 64 /* of subgraphs and calls together; see WEFT_MAX_NESTING too */

/*
 * Imports a model into a new graph, which the caller releases and may extend. Inputs and outputs
 * keep the file's order; an input that has an initialiser is a constant unless it is overridden.
 * Files of external data are mapped, and must not change while the graph or a model of it lives.
 *
 *   -EINVAL   the file is truncated, malformed or not ONNX
 *   -ENOTSUP  the message lists each unsupported operator, with a count and its first node
 *   -EPERM    external data lies outside the model's folder
 *   -E2BIG    the model is past a limit above, protobuf's 2 GiB, or those of weft_type_bytes()
 *
 * or what reading a file gave.
 */
int weft_onnx_load(const char *path, const struct weft_onnx_options *options,
		   struct weft_graph **graph);

/* The same from memory, which is needed only during the call. */
int weft_onnx_load_memory(const void *data, size_t size, const struct weft_onnx_options *options,
			  struct weft_graph **graph);

/* Reads a file that holds one TensorProto, as ONNX's test data does. The caller free()s @data. */
int weft_onnx_read_tensor(const char *path, struct weft_type *type, void **data);

#ifdef __cplusplus
}
#endif

#endif
