/* SPDX-License-Identifier: MIT */
/*
 * The state of one import, and the steps that work on it.
 *
 * A body is a graph, a subgraph or a function, with its names resolved and its nodes in order. It
 * is made once. A frame is one use of a body, and holds the values that its names have there.
 */
#ifndef WEFT_ONNX_IMPORT_H
#define WEFT_ONNX_IMPORT_H

#include <string.h>

#include <weft/onnx.h>

#include "file.h"

/* A tensor in the file. It joins the outermost graph when first read, and all frames share it. */
struct constant {
	Onnx__Tensor *dense;
	Onnx__SparseTensor *sparse;
	struct weft_value *value;
};

/* A name that an input, an initialiser or a node's output defines. */
struct symbol {
	const char *name;
	struct body *body;
	struct node *writer;
	struct constant *initializer;
};

struct attribute {
	Onnx__Attribute *proto;
	struct body *graph;
	struct constant tensor;
	size_t size; /* about what a node that has it costs */
};

/* Sorted by name. */
struct attributes {
	struct attribute *items;
	size_t count;
};

/* A node that must come before another. */
struct dependency {
	struct dependency *next;
	struct symbol *symbol;
};

struct node {
	const Onnx__Node *proto;
	struct symbol **inputs, **outputs; /* NULL where left out */
	struct attributes attributes;
	struct function *callee;

	/* While the nodes are put in order. */
	struct dependency *waits_for; /* what its subgraphs read too */
	struct node *reader; /* the node to go back to */
	enum {
		UNSEEN,
		OPEN,
		PLACED
	} state;
};

/* Sorted by domain. */
struct opsets {
	Onnx__Opset **items;
	size_t count;
};

struct body {
	const char *title; /* for messages; NULL for the model's own graph */
	struct body *outer; /* whose names a subgraph sees */
	struct node *owner; /* the node of @outer that has it */
	const struct function *function; /* that it is or lies in */
	Onnx__Graph *proto; /* NULL for a function */

	struct symbol *symbols; /* sorted by name */
	struct symbol **inputs, **outputs;
	size_t nr_symbols, nr_inputs, nr_outputs;
	struct node *nodes, **order;
	size_t nr_nodes;
};

struct function {
	Onnx__Function *proto;
	struct opsets opsets;
	struct attributes defaults;
	struct body *body; /* once it has been called */
};

struct frame {
	const struct body *body;
	/* Where the subgraph or the call was written. */
	const struct frame *outer;
	const struct node *call; /* if the body is a function */
	unsigned int depth;

	struct weft_graph *graph;
	struct weft_value **values; /* by symbol */
	const char *path; /* what its nodes' names start with */
};

struct refusal;

struct import {
	struct weft_onnx_options options;
	const char *path; /* NULL for a model in memory */
	Onnx__Model *model;
	struct weft_graph *graph;

	struct opsets opsets;
	struct function *functions; /* sorted */
	struct pool_chunk *pool;
	struct subgraph *subgraphs; /* parsed so far */
	size_t room; /* bytes, for parsing the rest */
	size_t nr_nodes; /* resolved so far */
	uint64_t dense_size; /* of the sparse tensors so far */

	struct {
		char *folder; /* with symlinks resolved, as is the next */
		char *model_folder; /* of the file that @path leads to */
		void *files; /* a tsearch() tree */
	} external;

	struct refusal *refusals;
	size_t nr_refusals;
	size_t max_refusals;
	struct weft_value *stand_in; /* for whatever was refused, so that the rest can be checked */
};

/* ONNX's default domain has two names. */
static inline const char *weft_onnx_domain(const char *domain)
{
	return strcmp(domain, "ai.onnx") ? domain : "";
}

/* pool.c: zeroed memory, text and subgraphs that last as long as the import, or else NULL. */
void *weft_onnx_alloc(struct import *import, size_t count, size_t size);
const char *weft_onnx_format(struct import *import, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
int weft_onnx_parse_subgraph(struct import *import, Onnx__Attribute *attribute,
			     Onnx__Graph **graph);
void weft_onnx_pool_fini(struct import *import);

/* body.c: makes the body of the model's graph, or of a function, with all their subgraphs. */
int weft_onnx_resolve_model(struct import *import, struct body **body);
int weft_onnx_resolve_function(struct import *import, struct function *function,
			       unsigned int depth);

/* symbols.c: the steps of that. Each message says which body it is about. */
int weft_onnx_define_graph(struct import *import, struct body *body);
int weft_onnx_define_function(struct import *import, struct body *body);
int weft_onnx_link(struct import *import, struct body *body);
int weft_onnx_order(struct import *import, struct body *body);
int weft_onnx_locate_error(const struct body *body, int err);

/* A node's name, which may be written to @text. */
#define NODE_NAME_SIZE 256
const char *weft_onnx_node_name(const struct body *body, const struct node *node,
				char text[NODE_NAME_SIZE]);

/* function.c: the lookups need the sorts. A version of 0 means that the domain is not imported. */
int weft_onnx_sort_opsets(struct opsets *opsets);
uint32_t weft_onnx_opset(const struct import *import, const struct function *function,
			 const char *domain);
int weft_onnx_sort_functions(struct import *import);
struct function *weft_onnx_find_function(const struct import *import, const Onnx__Node *node);

/*
 * What @attribute of a node in @frame stands for, which differs if it refers to one of the call.
 * @frame becomes the one in which that was written. NULL if the call has none, nor a default.
 */
struct attribute *weft_onnx_bind(struct attribute *attribute, const struct frame **frame);

/* limits.c: resolves the functions that are called, and checks what expanding them would give. */
int weft_onnx_check_limits(struct import *import, const struct body *body);
int weft_onnx_too_deep(void);
int weft_onnx_too_many_nodes(void);

/* expand.c: adding a frame's nodes needs its inputs' values, and gives the rest. */
int weft_onnx_add_nodes(struct import *import, struct frame *frame);
int weft_onnx_value(struct import *import, const struct frame *frame, const struct symbol *symbol,
		    struct weft_value **value);
void weft_onnx_set_value(struct frame *frame, const struct symbol *symbol,
			 struct weft_value *value);

/* A call of weft_graph_add_node() or of a function, with the memory that it needs. */
struct call {
	struct frame *frame;
	const struct node *node;
	struct weft_node_desc desc;
	struct weft_value **inputs, **outputs;
	struct weft_attribute *attributes;
	struct weft_graph **graphs; /* by attribute of the node */
	char text[NODE_NAME_SIZE];
};

/* node.c: adds a node that is not a call, given its inputs and subgraphs. */
int weft_onnx_add_node(struct import *import, struct call *call);
int weft_onnx_blame(const struct call *call, int err);

/* tensor.c: getting a tensor's data moves it out of the message and into the graph. */
int weft_onnx_make_type(int32_t dtype, const int64_t *dims, size_t rank, struct weft_type *type,
			uint64_t *bytes);
int weft_onnx_require_bytes(const struct weft_type *type);
int weft_onnx_declared_type(const Onnx__ValueInfo *info, struct weft_type *type);
int weft_onnx_tensor_data(struct import *import, Onnx__Tensor *tensor, struct weft_type *type,
			  const void **data);
int weft_onnx_add_constant(struct import *import, struct constant *constant);
/* Gives the graph what malloc() returned, or frees it. */
int weft_onnx_keep(struct import *import, void *data);

/* sparse.c */
int weft_onnx_sparse_data(struct import *import, Onnx__SparseTensor *sparse, struct weft_type *type,
			  const void **data);

/* external.c: @data lives as long as the graph. */
int weft_onnx_external_data(struct import *import, const Onnx__Tensor *tensor, uint64_t bytes,
			    const void **data);
void weft_onnx_external_fini(struct import *import);

/*
 * report.c: takes the @status of importing @item. -ENOTSUP is noted and becomes 0, so that the
 * import goes on; at its end the verdict lists all that was noted.
 */
int weft_onnx_report(struct import *import, struct weft_onnx_item *item, int status);
int weft_onnx_verdict(struct import *import);
void weft_onnx_report_fini(struct import *import);

#endif
