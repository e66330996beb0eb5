// SPDX-License-Identifier: MIT
/* Reading what a graph declares. */
#include "graph/graph.h"

size_t weft_graph_nr_inputs(const struct weft_graph *graph)
{
	return graph->inputs.count;
}

const char *weft_graph_input_name(const struct weft_graph *graph, size_t index)
{
	return index < graph->inputs.count ? graph->inputs.items[index].name : NULL;
}

const struct weft_type *weft_graph_input_type(const struct weft_graph *graph, size_t index)
{
	return index < graph->inputs.count ? &graph->inputs.items[index].value->type : NULL;
}

size_t weft_graph_nr_outputs(const struct weft_graph *graph)
{
	return graph->outputs.count;
}

const char *weft_graph_output_name(const struct weft_graph *graph, size_t index)
{
	return index < graph->outputs.count ? graph->outputs.items[index].name : NULL;
}

size_t weft_graph_nr_nodes(const struct weft_graph *graph)
{
	return graph->nr_nodes;
}

const char *weft_graph_axis_name(const struct weft_graph *graph, size_t input, size_t axis)
{
	if (input >= graph->inputs.count || axis >= WEFT_MAX_RANK)
		return NULL;
	return graph->inputs.items[input].axis_names[axis];
}

uint64_t weft_graph_id(const struct weft_graph *graph)
{
	return graph->id;
}

static bool type_fits(const struct weft_type *declared, const struct weft_type *given)
{
	if (declared->dtype != WEFT_ANY_DTYPE && declared->dtype != given->dtype)
		return false;
	if (declared->rank != WEFT_DYNAMIC && declared->rank != given->rank)
		return false;
	for (int i = 0; i < declared->rank; i++)
		if (declared->dims[i] != WEFT_DYNAMIC && declared->dims[i] != given->dims[i])
			return false;
	return true;
}

int weft_graph_check_inputs(const struct weft_graph *graph, const struct weft_type *inputs,
			    size_t nr_inputs)
{
	char declared[WEFT_TYPE_TEXT_SIZE], given[WEFT_TYPE_TEXT_SIZE];

	if (nr_inputs != graph->inputs.count)
		return weft_fail(-EINVAL, "the graph has %u inputs, not %zu", graph->inputs.count,
				 nr_inputs);
	for (size_t i = 0; i < nr_inputs; i++) {
		const struct weft_port *port = &graph->inputs.items[i];
		const char *what = port->value->type.dtype == inputs[i].dtype ? "shape" : "type";
		uint64_t bytes;
		int err = weft_type_bytes(&inputs[i], &bytes);

		if (err)
			return weft_fail(err, "%s: %s", port->label, weft_last_error());
		if (!type_fits(&port->value->type, &inputs[i]))
			return weft_fail(-EINVAL, "%s: expected %s %s, but got %s", port->label,
					 what, weft_type_format(&port->value->type, declared),
					 weft_type_format(&inputs[i], given));
	}
	return 0;
}
