/* SPDX-License-Identifier: MIT */
/*
 * Lowering a graph to primitives, a segment at a time.
 *
 * A segment runs from a position up to the first node that cannot be lowered until earlier results
 * are at hand: one whose shape depends on data, or one that the host runs. Most graphs are one
 * segment. Tensors pass from one segment to the next in cells, which index a struct weft_feed. The
 * graph's inputs have the first cells, so a feed for the first segment needs no more than those.
 */
#ifndef WEFT_GRAPH_LOWER_H
#define WEFT_GRAPH_LOWER_H

#include "graph/op.h"

static inline uint32_t weft_value_cell(const struct weft_value *value)
{
	return value->input ? value->input - 1 : value->graph->inputs.count + value->id;
}

/* Two cells for weft_call_measure() follow those of the values, and then the outputs'. */
static inline uint32_t weft_measure_cell(const struct weft_graph *graph)
{
	return graph->inputs.count + graph->nr_values;
}

static inline uint32_t weft_output_cell(const struct weft_graph *graph, uint32_t output)
{
	return weft_measure_cell(graph) + 2 + output;
}

static inline uint32_t weft_graph_nr_cells(const struct weft_graph *graph)
{
	return weft_output_cell(graph, graph->outputs.count);
}

/* lower.c */

/* Lowers into @ir, which is zeroed, with @feed as hints. An empty cell has WEFT_ANY_DTYPE. */
int weft_graph_lower(const struct weft_graph *graph, struct weft_position start,
		     const struct weft_feed *feed, struct weft_ir *ir);

bool weft_ir_takes_values(const struct weft_ir *ir, uint32_t cell);

/* Lowers @body in place, on the inputs of @call from @first on that are present. */
void weft_call_inline(struct weft_call *call, const struct weft_body *body, uint32_t first);

/* Leaves the node to the host. */
_Noreturn void weft_call_on_host(struct weft_call *call);

/*
 * demand.c: for operators whose shapes depend on data. These may end the segment and not return.
 * The node is then lowered again at the start of the next.
 */

/* An int32 or int64 input, as a KNOWN primitive. */
struct weft_prim *weft_call_known(struct weft_call *call, int index);

/* The elements of a small input of any type. Other values compile the graph again. */
const double *weft_call_numbers(struct weft_call *call, int index, int *count);

/*
 * The value of the int64 scalar @count, once per node. If *@kept is given, it is computed with
 * @count and replaced by that result, so that it is not computed twice. @kept may be NULL.
 */
struct weft_sym *weft_call_measure(struct weft_call *call, struct weft_prim *count,
				   struct weft_prim **kept);

/* infer.c */

/* Gives the segment at @start, and the types of its outputs. Both last until the next call. */
typedef int weft_segment_fn(void *context, struct weft_position start, const struct weft_feed *feed,
			    const struct weft_ir **ir, const struct weft_type **types);

/* Follows the segments for as long as types need no data, to give those of the graph's outputs. */
int weft_graph_look_ahead(const struct weft_graph *graph, const struct weft_feed *feed,
			  weft_segment_fn *next, void *context, struct weft_type *outputs);

#endif
