// SPDX-License-Identifier: MIT
/* Lowering a graph to primitives, which is also how its shapes are inferred. */
#include <string.h>

#include "graph/op.h"

/* No operator with optional inputs takes more. */
#define MAX_OPTIONAL_INPUTS 8

struct lowering {
	struct weft_ir *ir;
	const struct weft_type *inputs;
	struct weft_prim **prims; /* by value id */
};

static bool type_fits(const struct weft_type *declared, const struct weft_type *given)
{
	if (declared->dtype != given->dtype)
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
		uint64_t bytes;
		int err = weft_type_bytes(&inputs[i], &bytes);

		if (err)
			return weft_fail(err, "%s: %s", port->label, weft_last_error());
		if (!type_fits(&port->value->type, &inputs[i]))
			return weft_fail(-EINVAL, "%s: expected %s %s, but got %s", port->label,
					 port->value->type.dtype == inputs[i].dtype ? "shape" :
										      "type",
					 weft_type_format(&port->value->type, declared),
					 weft_type_format(&inputs[i], given));
	}
	return 0;
}

static struct weft_prim *lower_input(struct weft_ir *ir, uint32_t index,
				     const struct weft_type *given)
{
	const struct weft_type *declared = &ir->graph->inputs.items[index].value->type;
	struct weft_prim key = { WEFT_PRIM_INPUT, given->dtype, .shape.rank = given->rank };

	for (int i = 0; i < given->rank; i++) {
		if (declared->rank == WEFT_DYNAMIC || declared->dims[i] == WEFT_DYNAMIC)
			key.shape.dims[i] =
				weft_sym_axis(&ir->syms, index, (uint32_t)i, given->dims[i]);
		else
			key.shape.dims[i] = weft_ir_int(ir, given->dims[i]);
	}
	key.p.input = index;
	return weft_prim_make(ir, &key);
}

uint64_t weft_value_element(const struct weft_value *constant, size_t index)
{
	size_t size = weft_dtype_size(constant->type.dtype);
	uint64_t element = 0;

	memcpy(&element, (const char *)constant->data + index * size, size);
	if (constant->type.dtype == WEFT_INT32)
		return (uint64_t)(int64_t)(int32_t)element;
	return constant->type.dtype == WEFT_BOOL ? !!element : element;
}

static struct weft_prim *lower_constant(struct weft_ir *ir, const struct weft_value *value)
{
	const struct weft_type *type = &value->type;
	struct weft_prim key = { WEFT_PRIM_DATA, type->dtype,
				 weft_shape_of(ir, type->dims, type->rank), .data = value->data };
	int count = weft_known_count(key.dtype, &key.shape);
	struct weft_sym *elements[WEFT_MAX_KNOWN];

	for (int i = 0; i < count; i++)
		elements[i] = weft_ir_int(ir, (int64_t)weft_value_element(value, (size_t)i));
	if (count >= 0)
		return weft_prim_known(ir, key.dtype, &key.shape, elements);
	if (weft_sym_is(weft_shape_product(ir, &key.shape, 0, type->rank), 1))
		return weft_prim_fill(ir, key.dtype, &key.shape, weft_value_element(value, 0));
	key.p.value = value->id;
	return weft_prim_make(ir, &key);
}

static struct weft_prim *prim_of(struct lowering *lowering, const struct weft_value *value)
{
	if (!lowering->prims[value->id])
		lowering->prims[value->id] = lower_constant(lowering->ir, value);
	return lowering->prims[value->id];
}

static void lower_node(struct lowering *lowering, const struct weft_node *node)
{
	struct weft_prim *few[MAX_OPTIONAL_INPUTS] = { 0 };
	struct weft_ir *ir = lowering->ir;
	/* The outputs of a node have consecutive ids. */
	struct weft_call call = { ir, node, few, &lowering->prims[node->outputs[0].id] };

	weft_ir_blame(ir, node);
	if (node->nr_inputs > ARRAY_SIZE(few))
		call.in = weft_scope_alloc(&ir->scope, node->nr_inputs, sizeof(void *));
	for (uint32_t i = 0; i < node->nr_inputs; i++)
		if (node->inputs[i])
			call.in[i] = prim_of(lowering, node->inputs[i]);
	weft_prim_require_type(call.in[0], node->op->types);
	node->op->lower(&call);
}

static void lower_graph(void *context)
{
	struct lowering *lowering = context;
	struct weft_ir *ir = lowering->ir;
	const struct weft_graph *graph = ir->graph;

	lowering->prims = weft_scope_alloc(&ir->scope, graph->nr_values, sizeof(void *));
	ir->inputs = weft_scope_alloc(&ir->scope, graph->inputs.count, sizeof(void *));
	ir->outputs = weft_scope_alloc(&ir->scope, graph->outputs.count, sizeof(void *));

	for (uint32_t i = 0; i < graph->inputs.count; i++) {
		ir->inputs[i] = lower_input(ir, i, &lowering->inputs[i]);
		lowering->prims[graph->inputs.items[i].value->id] = ir->inputs[i];
	}
	for (const struct weft_node *node = graph->nodes; node; node = node->next)
		lower_node(lowering, node);
	weft_ir_blame(ir, NULL);
	for (uint32_t i = 0; i < graph->outputs.count; i++)
		ir->outputs[i] = prim_of(lowering, graph->outputs.items[i].value);
}

int weft_graph_lower(const struct weft_graph *graph, const struct weft_type *inputs,
		     struct weft_ir *ir)
{
	ir->graph = graph;
	ir->syms.scope = &ir->scope;
	return weft_scope_run(&ir->scope, lower_graph, &(struct lowering){ ir, inputs });
}

int weft_graph_infer(const struct weft_graph *graph, const struct weft_type *inputs,
		     size_t nr_inputs, struct weft_type *outputs, size_t nr_outputs)
{
	struct weft_ir ir = { 0 };
	int err = weft_graph_check_inputs(graph, inputs, nr_inputs);

	if (err)
		return err;
	if (nr_outputs != graph->outputs.count)
		return weft_fail(-EINVAL, "the graph has %u outputs, not %zu", graph->outputs.count,
				 nr_outputs);
	err = weft_graph_lower(graph, inputs, &ir);
	for (size_t i = 0; !err && i < nr_outputs; i++)
		outputs[i] = weft_prim_type(ir.outputs[i], NULL);
	weft_arena_free(&ir.scope.arena);
	return err;
}
