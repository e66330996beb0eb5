/* SPDX-License-Identifier: MIT */
/* What an operator is: a signature, and a function that lowers a node to primitives. */
#ifndef WEFT_GRAPH_OP_H
#define WEFT_GRAPH_OP_H

#include <weft/operators.h>

#include "graph/graph.h"
#include "graph/ir.h"

/* One node being lowered. */
struct weft_call {
	struct weft_ir *ir;
	const struct weft_node *node;
	struct weft_prim **in; /* NULL where left out; reads as NULL up to the operator's maximum */
	struct weft_prim **out; /* only as many as the node has: see weft_call_offer() */
};

struct weft_op {
	const char *name;
	uint32_t first_opset; /* the oldest whose meaning of it is implemented */
	/* Checks the inputs and builds the outputs, which also infers their types and shapes. */
	void (*lower)(struct weft_call *call);
	const char *signature; /* see graph/signature.h */
	/*
	 * The names that it understands, separated by spaces. "name<9" left ONNX with opset 9,
	 * "name:type" is an element type, and "name=4|8" is supported with only those values.
	 * "name#3" is no attribute, but input 3, which is not supported.
	 */
	const char *attributes;
	int variant; /* tells apart operators that share a function */
	uint32_t last_opset; /* 0 for one of the default domain that ONNX still has */
	const struct weft_signature *table; /* a user's operator has this, and no text */
};

static inline uint32_t weft_op_last_opset(const struct weft_op *op)
{
	return op->last_opset ? op->last_opset : WEFT_OPSET;
}

/* The built-in operators. */
const struct weft_op *weft_op_find(const char *name);
const struct weft_signature *weft_op_signature(const struct weft_op *op);

/* The end of a sentence that says that operator @name is not supported; often empty. */
const char *weft_op_why_missing(const char *name);

#endif
