/* SPDX-License-Identifier: MIT */
/* What an operator is: a signature, and a function that lowers a node to primitives. */
#ifndef WEFT_GRAPH_OP_H
#define WEFT_GRAPH_OP_H

#include "graph/graph.h"
#include "graph/ir.h"

/* One node being lowered. */
struct weft_call {
	struct weft_ir *ir;
	const struct weft_node *node;
	struct weft_prim **in; /* NULL where left out; reads as NULL up to the operator's maximum */
	struct weft_prim **out;
};

#define WEFT_VARIADIC UINT32_MAX

struct weft_op {
	const char *name;
	/* Checks the inputs and builds the outputs, which also infers their types and shapes. */
	void (*lower)(struct weft_call *call);
	uint32_t types; /* of the first input, as WEFT_TYPE_BITs */
	uint32_t min_inputs, max_inputs;
	const char *attributes; /* the names that it understands, separated by spaces */
	int variant; /* tells apart operators that share a function */
	uint32_t max_outputs; /* 0 means 1 */
};

/* Older opsets broadcast and pass shapes by other rules. */
#define WEFT_OLDEST_OPSET 6

const struct weft_op *weft_op_find(const char *name);

/* Lowers @graph into @ir, which is zeroed, with the checked @feed as hints. */
int weft_graph_lower(const struct weft_graph *graph, const struct weft_feed *feed,
		     struct weft_ir *ir);

/*
 * For an operator that needs the elements of @prim, which are not known. If the values of small
 * integer inputs could make them so, the lowering starts again with those. Otherwise this returns.
 */
void weft_lower_with_values(struct weft_prim *prim);

#endif
