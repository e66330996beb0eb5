// SPDX-License-Identifier: MIT
/* An operation's records as JSON. */
#include <math.h>

#include "observe/observe.h"

static json_t *json_index(uint32_t index)
{
	return index == WEFT_NO_INDEX ? json_null() : json_integer(index);
}

static json_t *json_indices(const uint32_t *indices, size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		list = weft_json_push(list, json_index(indices[i]));
	return list;
}

static json_t *json_integers(const int64_t *values, int64_t count)
{
	json_t *list = json_array();

	for (int64_t i = 0; i < count; i++)
		list = weft_json_push(list, json_integer(values[i]));
	return list;
}

static json_t *json_placement(const struct weft_placement *placement)
{
	static const char *const places[] = {
		[WEFT_PLACE_NOWHERE] = "nowhere",   [WEFT_PLACE_ARENA] = "arena",
		[WEFT_PLACE_INPUT] = "input",	    [WEFT_PLACE_OUTPUT] = "output",
		[WEFT_PLACE_CONSTANT] = "constant",
	};
	const struct weft_type *type = &placement->type;

	if (placement->place == WEFT_PLACE_ABSENT)
		return json_null();
	return json_pack("{s:s, s:o, s:o, s:s, s:I, s:I, s:o}", "dtype",
			 weft_dtype_name(type->dtype), "shape",
			 json_integers(type->dims, type->rank), "strides",
			 json_integers(placement->strides, type->rank), "place",
			 places[placement->place], "offset", (json_int_t)placement->offset, "size",
			 (json_int_t)placement->size, "alias", json_index(placement->alias));
}

static json_t *json_placements(const struct weft_placement *placements, size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		list = weft_json_push(list, json_placement(&placements[i]));
	return list;
}

/* JSON has no infinities and no NaN, so they are strings. */
static json_t *json_floats(const float *values, size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		list = weft_json_push(list, isfinite(values[i]) ? json_real(values[i]) :
								  json_sprintf("%f", values[i]));
	return list;
}

static json_t *json_attribute(const struct weft_attribute *attribute)
{
	switch (attribute->kind) {
	case WEFT_ATTRIBUTE_INTS:
		return json_integers(attribute->data, attribute->count);
	case WEFT_ATTRIBUTE_FLOATS:
		return json_floats(attribute->data, attribute->count);
	case WEFT_ATTRIBUTE_STRING:
		return weft_json_text(attribute->data, attribute->count);
	case WEFT_ATTRIBUTE_GRAPH:
		return json_pack("{s:I}", "graph", (json_int_t)weft_graph_id(attribute->data));
	default:
		return json_pack("{s:b}", "tensor", true);
	}
}

static json_t *json_node(const struct weft_node_info *node)
{
	json_t *attributes = json_object();

	for (size_t i = 0; attributes && i < node->nr_attributes; i++) {
		json_t *name = weft_json_name(node->attributes[i].name);

		if (json_object_set_new(attributes, json_string_value(name),
					json_attribute(&node->attributes[i]))) {
			json_decref(attributes);
			attributes = NULL;
		}
		json_decref(name);
	}
	return json_pack("{s:o, s:o, s:o, s:I, s:b, s:i, s:o, s:o, s:o, s:o}", "id",
			 weft_json_name(node->id), "op", weft_json_name(node->op), "attributes",
			 attributes, "graph", (json_int_t)node->graph_id, "constant",
			 node->flags & WEFT_NODE_CONSTANT, "stream", node->stream, "kernels",
			 json_indices(node->kernels, node->nr_kernels), "inputs",
			 json_placements(node->inputs, node->nr_inputs), "outputs",
			 json_placements(node->outputs, node->nr_outputs), "workspaces",
			 json_placements(node->workspaces, node->nr_workspaces));
}

static json_t *json_kernel(const struct weft_kernel_info *kernel)
{
	return json_pack("{s:s, s:o, s:i, s:o, s:I, s:I, s:o, s:o}", "kernel", kernel->kernel,
			 "node", json_index(kernel->node_index), "stream", kernel->stream, "waits",
			 json_indices(kernel->waits, kernel->nr_waits), "flops",
			 (json_int_t)kernel->flops, "bytes", (json_int_t)kernel->bytes, "operands",
			 json_placements(kernel->operands, kernel->nr_operands), "sources",
			 json_indices(kernel->sources, kernel->nr_operands));
}

static json_t *json_summary(const struct weft_operation *operation,
			    const struct weft_operation_info *info)
{
	return json_pack("{s:o, s:I, s:i, s:i, s:b, s:I, s:I, s:I, s:I}", "id",
			 weft_json_name(weft_operation_id(operation)), "graph",
			 (json_int_t)weft_graph_id(weft_operation_graph(operation)), "stream",
			 info->stream, "streams", info->nr_streams, "host_stages",
			 !!(info->flags & WEFT_OPERATION_HOST_STAGES), "jobs",
			 (json_int_t)info->nr_jobs, "workspace_bytes",
			 (json_int_t)info->workspace_bytes, "lower_bound_bytes",
			 (json_int_t)info->lower_bound_bytes, "unshared_bytes",
			 (json_int_t)info->unshared_bytes);
}

int weft_operation_describe(const struct weft_operation *operation, FILE *file)
{
	struct weft_operation_info info = { sizeof(info) };
	int err = weft_operation_get_info(operation, &info);

	/* A record at a time, since a graph may have millions. */
	err = err ?: weft_json_write(file, "{\"operation\": ", json_summary(operation, &info));
	err = err ?: weft_file_finish(file, ",\n\"nodes\": [");
	for (size_t i = 0; !err && i < info.nr_nodes; i++) {
		struct weft_node_info node = { sizeof(node) };

		err = weft_operation_get_node(operation, i, &node);
		err = err ?: weft_json_write(file, i ? ",\n" : "\n", json_node(&node));
	}
	err = err ?: weft_file_finish(file, "],\n\"kernels\": [");
	for (size_t i = 0; !err && i < info.nr_kernels; i++) {
		struct weft_kernel_info kernel = { sizeof(kernel) };

		err = weft_operation_get_kernel(operation, i, &kernel);
		err = err ?: weft_json_write(file, i ? ",\n" : "\n", json_kernel(&kernel));
	}
	return err ?: weft_file_finish(file, "]}\n");
}
