/* SPDX-License-Identifier: MIT */
/* The state of a lowering in progress. */
#ifndef WEFT_GRAPH_LOWERING_H
#define WEFT_GRAPH_LOWERING_H

#include "graph/lower.h"

/* The graph itself, or one use of a nested graph that is lowered in place. */
struct weft_level {
	struct weft_set bindings; /* of values to primitives */
	const struct weft_origin *caller;
};

struct weft_lowering {
	struct weft_ir *ir;
	const struct weft_feed *feed;
	struct weft_level top, *level;
	struct weft_level repeated; /* nodes of earlier segments, lowered again from constants */
	const struct weft_node *node; /* of the top level, that is being lowered */
	struct weft_prim *measured[2];
	jmp_buf cut;
};

/* The tensor in @cell, as an input of the segment: KNOWN, if it is an integer taken by value. */
struct weft_prim *weft_lowering_input(struct weft_lowering *lowering, uint32_t cell);

/* Whether the node that is being lowered starts the segment, with at least this @progress. */
bool weft_lowering_resumes(const struct weft_lowering *lowering, uint32_t progress);

/* Ends the segment before that node, which the next takes up again with @progress. */
_Noreturn void weft_lowering_cut(struct weft_lowering *lowering, uint32_t progress);

/* The elements of an input that is taken by value, as symbols. This fixes its shape. */
struct weft_sym **weft_lowering_elements(struct weft_lowering *lowering, struct weft_prim *input,
					 struct weft_shape *shape);

#endif
