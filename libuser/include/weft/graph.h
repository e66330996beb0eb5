/* SPDX-License-Identifier: MIT */
/*
 * Building a graph of operators, with no device.
 *
 * Operators have ONNX's names, attributes and meaning. A node can read only values that exist, so
 * a graph has no cycles. One thread builds a graph at a time. Making a model of it freezes it, and
 * from then on any thread may read it. A call that fails leaves the graph as it was, and one that
 * would change a frozen graph fails with -EPERM.
 *
 * Graphs nest. If, Loop and Scan take theirs as attributes, and the operator "weft::Call" runs its
 * attribute "body" on its inputs. Becoming an attribute freezes a graph too.
 */
#ifndef WEFT_GRAPH_H
#define WEFT_GRAPH_H

#include <weft/base.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_graph;
struct weft_value; /* a tensor in a graph, which owns it */

#define WEFT_MAX_NESTING 32 /* levels of graphs within graphs */
#define WEFT_MAX_NODES (1 << 22) /* counting those of a nested graph once for each use */

int weft_graph_create(struct weft_graph **graph);

/*
 * A graph whose nodes and outputs may also read the values of @parent and its ancestors. It can
 * only be an attribute of a node of @parent. The thread that builds @parent builds it.
 */
int weft_graph_create_nested(struct weft_graph *parent, struct weft_graph **graph);

struct weft_graph *weft_graph_retain(struct weft_graph *graph);
void weft_graph_release(struct weft_graph *graph);

/* A number that no other graph of this process has. */
uint64_t weft_graph_id(const struct weft_graph *graph);

/*
 * Adds the next input. Axes of @type, or its rank, may be WEFT_DYNAMIC, and its dtype may be
 * WEFT_ANY_DTYPE. -EEXIST if another input has the name. A graph has at most 1,000 inputs and
 * outputs together (-E2BIG).
 */
int weft_graph_add_input(struct weft_graph *graph, const char *name, const struct weft_type *type,
			 struct weft_value **value);

/* Names an axis of an input, for people. Axes of one name need not have one length. */
int weft_graph_set_axis_name(struct weft_graph *graph, size_t input, size_t axis, const char *name);

/* Do not copy: the data stays valid and unchanged while the graph lives. See weft_graph_keep(). */
#define WEFT_CONSTANT_BORROW (1u << 0)
/* With that: it lies in a read-only mapping of a file, whose pages may be dropped once read. */
#define WEFT_CONSTANT_MAPPED (1u << 1)

/* Adds a constant. @data need not be aligned. */
int weft_graph_add_constant(struct weft_graph *graph, const struct weft_type *type,
			    const void *data, uint32_t flags, struct weft_value **value);

/* Calls @release(@object) when the graph and all its models are gone; not if this call fails. */
int weft_graph_keep(struct weft_graph *graph, void (*release)(void *object), void *object);

enum weft_attribute_kind {
	WEFT_ATTRIBUTE_INTS, /* int64_t; a single integer is a list of one */
	WEFT_ATTRIBUTE_FLOATS, /* float, likewise */
	WEFT_ATTRIBUTE_STRING, /* count bytes */
	WEFT_ATTRIBUTE_TENSOR, /* data is the struct weft_value of a constant; count is 1 */
	WEFT_ATTRIBUTE_GRAPH, /* data is a struct weft_graph, which the node holds; likewise */
};

struct weft_attribute {
	const char *name;
	uint32_t kind;
	uint32_t count;
	const void *data;
};

#define WEFT_OPSET 27 /* the newest ONNX opset whose meanings the library knows */

struct weft_node_desc {
	size_t size;
	const char *op; /* such as "MatMul"; outside ONNX's default domain, "domain::Name" */
	const char *name; /* for messages and ids; NULL gives operator and index, as "Conv#12" */
	struct weft_value *const *inputs; /* NULL for an optional input that is left out */
	size_t nr_inputs;
	const struct weft_attribute *attributes;
	size_t nr_attributes;
	size_t nr_outputs; /* 0 means 1 */
	uint32_t opset; /* whose meaning of the operator is meant; 0 is 27, or 1 in com.microsoft */
	uint32_t reserved;
};

/*
 * Adds a node, copying @desc, and stores its results in @outputs. If the graph has a node that
 * differs only in name, the results are that node's. -ENOTSUP for an operator, opset, attribute or
 * optional output that is not supported. Types and shapes are checked at set-up.
 */
int weft_graph_add_node(struct weft_graph *graph, const struct weft_node_desc *desc,
			struct weft_value **outputs);

/* Makes @value the next output. */
int weft_graph_add_output(struct weft_graph *graph, const char *name, struct weft_value *value);

/*
 * Says what type an output of a body should have. It is used only for a Loop or Scan that makes no
 * turn, if the types of its empty results cannot be inferred. An axis that is WEFT_DYNAMIC then has
 * length 0, and such a rank is 0.
 */
int weft_graph_hint_output(struct weft_graph *graph, size_t output, const struct weft_type *type);

/* Names and types live as long as the graph. An axis with no name gives NULL. */
size_t weft_graph_nr_inputs(const struct weft_graph *graph);
const char *weft_graph_input_name(const struct weft_graph *graph, size_t index);
const struct weft_type *weft_graph_input_type(const struct weft_graph *graph, size_t index);
const char *weft_graph_axis_name(const struct weft_graph *graph, size_t input, size_t axis);
size_t weft_graph_nr_outputs(const struct weft_graph *graph);
const char *weft_graph_output_name(const struct weft_graph *graph, size_t index);
size_t weft_graph_nr_nodes(const struct weft_graph *graph);

/*
 * The types of all outputs, given those of all inputs. Needs no device and computes no tensor.
 * Where data or control flow decides them, they have WEFT_ANY_DTYPE and a WEFT_DYNAMIC rank.
 * -ENODATA if the values of an input decide a shape.
 */
int weft_graph_infer(const struct weft_graph *graph, const struct weft_type *inputs,
		     size_t nr_inputs, struct weft_type *outputs, size_t nr_outputs);

/* The same, with @values as for weft_operation_setup_with_values(). */
int weft_graph_infer_with_values(const struct weft_graph *graph, const struct weft_type *inputs,
				 const void *const *values, size_t nr_inputs,
				 struct weft_type *outputs, size_t nr_outputs);

#ifdef __cplusplus
}
#endif

#endif
