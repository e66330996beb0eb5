// SPDX-License-Identifier: MIT
/* A single operator as an operation: a graph of one node. */
#include <stdio.h>

#include <weft/operation.h>

#include "base/util.h"

#define MAX_TENSORS 256

static int build(struct weft_graph *graph, const struct weft_single_desc *desc)
{
	static const struct weft_type any = { WEFT_ANY_DTYPE, WEFT_DYNAMIC };
	struct weft_value *inputs[MAX_TENSORS + 64] = { 0 }, *outputs[MAX_TENSORS];
	struct weft_node_desc node = {
		.size = sizeof(node),
		.op = desc->op,
		.name = desc->op,
		.inputs = inputs,
		.attributes = desc->attributes,
		.nr_attributes = desc->nr_attributes,
		.nr_outputs = desc->nr_outputs ? desc->nr_outputs : 1,
		.opset = desc->opset,
	};
	char name[24];
	int err = 0;

	for (size_t given = 0; !err && given < desc->nr_inputs; node.nr_inputs++) {
		if (node.nr_inputs < 64 && desc->absent >> node.nr_inputs & 1)
			continue;
		snprintf(name, sizeof(name), "%zu", given++);
		err = weft_graph_add_input(graph, name, &any, &inputs[node.nr_inputs]);
	}
	err = err ?: weft_graph_add_node(graph, &node, outputs);
	for (size_t i = 0; !err && i < node.nr_outputs; i++) {
		snprintf(name, sizeof(name), "%zu", i);
		err = weft_graph_add_output(graph, name, outputs[i]);
	}
	return err;
}

int weft_operation_create_single(struct weft_device *device, const struct weft_single_desc *desc,
				 struct weft_operation **operation)
{
	struct weft_operation *new = NULL;
	struct weft_model *model = NULL;
	struct weft_graph *graph = NULL;
	struct weft_single_desc known;
	int err = weft_struct_read(&known, sizeof(known), desc, "weft_single_desc");

	if (err)
		return err;
	if (known.reserved || known.nr_inputs > MAX_TENSORS || known.nr_outputs > MAX_TENSORS)
		return weft_fail(-EINVAL,
				 "weft_single_desc has over %d inputs or outputs, or sets reserved",
				 MAX_TENSORS);
	err = weft_graph_create(&graph);
	err = err ?: build(graph, &known);
	err = err ?: weft_model_create(device, graph, NULL, &model);
	err = err ?: weft_operation_create(model, &new);
	err = err ?: weft_operation_set_id(new, known.op);
	weft_model_release(model);
	weft_graph_release(graph);
	if (err)
		weft_operation_release(new);
	else
		*operation = new;
	return err;
}
