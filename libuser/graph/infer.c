// SPDX-License-Identifier: MIT
/* The types of a graph's outputs, found by lowering it. */
#include <stdlib.h>
#include <string.h>

#include "graph/custom.h"
#include "graph/lower.h"

/* Fills cells until the outputs' are, or until it would take data. */
static int follow(const struct weft_feed *feed, struct weft_type *cells, const struct weft_ir *ir,
		  const struct weft_type *types, weft_segment_fn *next, void *context)
{
	for (;;) {
		int err;

		for (uint32_t i = 0; i < ir->nr_outputs; i++)
			cells[ir->output_cells[i]] = types[i];
		if (!ir->host || !weft_node_has_callback(ir->host))
			return 0;
		err = weft_custom_infer_cells(ir->host, cells);
		if (!err)
			err = next(context, ir->end, feed, &ir, &types);
		if (err)
			return err == -ENODATA ? 0 : err;
	}
}

int weft_graph_look_ahead(const struct weft_graph *graph, const struct weft_feed *feed,
			  weft_segment_fn *next, void *context, struct weft_type *outputs)
{
	const struct weft_type *types;
	const struct weft_ir *ir;
	struct weft_type *cells;
	const void **values;
	int err = next(context, (struct weft_position){ 0 }, feed, &ir, &types);

	if (err)
		return err;
	for (uint32_t i = 0; ir->last && i < graph->outputs.count; i++)
		outputs[i] = types[i];
	if (ir->last)
		return 0;

	cells = calloc(weft_graph_nr_cells(graph), sizeof(*cells));
	values = calloc(weft_graph_nr_cells(graph), sizeof(*values));
	err = cells && values ? 0 : weft_no_memory();
	for (uint32_t i = 0; !err && i < graph->inputs.count; i++) {
		cells[i] = feed->types[i];
		values[i] = weft_feed_values(feed, i);
	}
	if (!err)
		err = follow(&(struct weft_feed){ cells, values }, cells, ir, types, next, context);
	for (uint32_t i = 0; !err && i < graph->outputs.count; i++) {
		outputs[i] = cells[weft_output_cell(graph, i)];
		if (outputs[i].dtype == WEFT_ANY_DTYPE)
			outputs[i].rank = WEFT_DYNAMIC;
	}
	free(values);
	free(cells);
	return err;
}

struct inference {
	const struct weft_graph *graph;
	struct weft_ir ir;
};

static int lower_next(void *context, struct weft_position start, const struct weft_feed *feed,
		      const struct weft_ir **result, const struct weft_type **result_types)
{
	struct inference *inference = context;
	struct weft_ir *ir = &inference->ir;
	struct weft_type *types;
	int err;

	ir->nr_by_value = 0;
	err = weft_graph_lower(inference->graph, start, feed, ir);
	if (err)
		return err;
	types = weft_arena_alloc(&ir->scope.arena, ir->nr_outputs, sizeof(*types));
	if (!types)
		return weft_no_memory();
	for (uint32_t i = 0; i < ir->nr_outputs; i++)
		types[i] = weft_prim_type(ir->outputs[i], NULL);
	*result = ir;
	*result_types = types;
	return 0;
}

int weft_graph_infer_with_values(const struct weft_graph *graph, const struct weft_type *inputs,
				 const void *const *values, size_t nr_inputs,
				 struct weft_type *outputs, size_t nr_outputs)
{
	struct inference inference = { graph };
	int err = weft_graph_check_inputs(graph, inputs, nr_inputs);

	if (err)
		return err;
	if (graph->parent)
		return weft_fail(-EINVAL, "a nested graph has types only as part of its parent");
	if (nr_outputs != graph->outputs.count)
		return weft_fail(-EINVAL, "the graph has %u outputs, not %zu", graph->outputs.count,
				 nr_outputs);
	err = weft_graph_look_ahead(graph, &(struct weft_feed){ inputs, values }, lower_next,
				    &inference, outputs);
	weft_arena_free(&inference.ir.scope.arena);
	return err;
}

int weft_graph_infer(const struct weft_graph *graph, const struct weft_type *inputs,
		     size_t nr_inputs, struct weft_type *outputs, size_t nr_outputs)
{
	return weft_graph_infer_with_values(graph, inputs, NULL, nr_inputs, outputs, nr_outputs);
}
