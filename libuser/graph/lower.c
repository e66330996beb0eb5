// SPDX-License-Identifier: MIT
/* Lowering a graph to primitives, which is also how its shapes are inferred. */
#include <string.h>

#include "graph/signature.h"

/* No operator with optional inputs takes more. */
#define MAX_OPTIONAL_INPUTS 9

struct lowering {
	struct weft_ir *ir;
	const struct weft_feed *feed;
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

/* The number of elements of @input, with its axes fixed, if they could be known; or else -1. */
static int known_count(const struct weft_prim *input, struct weft_shape *shape)
{
	struct weft_type type = weft_prim_type(input, NULL);

	*shape = weft_shape_of(input->ir, type.dims, type.rank);
	return weft_prim_has_type(input, WEFT_INDICES) ? weft_known_count(type.dtype, shape) : -1;
}

static struct weft_prim *lower_by_value(struct weft_prim *input, const void *data)
{
	struct weft_sym *elements[WEFT_MAX_KNOWN];
	struct weft_ir *ir = input->ir;
	struct weft_shape shape;
	int count = known_count(input, &shape);

	if (count && !data)
		weft_ir_fail(ir, -ENODATA, "%s decides a shape, so its values are needed",
			     ir->graph->inputs.items[input->p.input].label);
	for (int i = 0; i < shape.rank; i++)
		weft_sym_fix(input->shape.dims[i]);
	for (uint32_t i = 0; (int)i < count; i++)
		elements[i] = weft_sym_element(&ir->syms, input->p.input, i,
					       (int64_t)weft_element_bits(input->dtype, data, i));
	return weft_prim_known(ir, input->dtype, &shape, elements);
}

void weft_lower_with_values(struct weft_prim *prim)
{
	struct weft_ir *ir = prim->ir;
	struct weft_shape shape;
	bool found = false;

	weft_ir_sort(ir, &prim, 1);
	for (uint32_t i = 0; i < ir->nr_ordered; i++) {
		if (ir->order[i]->kind != WEFT_PRIM_INPUT)
			continue;
		if (known_count(ir->order[i], &shape) < 0)
			return;
		found = ir->by_value[ir->order[i]->p.input] = true;
	}
	if (found)
		weft_ir_fail(ir, -EAGAIN, "lowering starts again");
}

static struct weft_prim *lower_constant(struct weft_ir *ir, const struct weft_value *value)
{
	const struct weft_type *type = &value->type;
	struct weft_prim key = { WEFT_PRIM_DATA, type->dtype,
				 weft_shape_of(ir, type->dims, type->rank), .data = value->data };
	int count = weft_known_count(key.dtype, &key.shape);
	struct weft_sym *elements[WEFT_MAX_KNOWN];

	for (int i = 0; i < count; i++)
		elements[i] =
			weft_ir_int(ir, (int64_t)weft_element_bits(key.dtype, key.data, (size_t)i));
	if (count >= 0)
		return weft_prim_known(ir, key.dtype, &key.shape, elements);
	if (weft_sym_is(weft_shape_product(ir, &key.shape, 0, type->rank), 1))
		return weft_prim_fill(ir, key.dtype, &key.shape,
				      weft_element_bits(key.dtype, key.data, 0));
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
	weft_signature_lower(&call);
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
		struct weft_prim *input = ir->inputs[i] =
			lower_input(ir, i, &lowering->feed->types[i]);

		if (ir->by_value[i])
			input = lower_by_value(input, weft_feed_values(lowering->feed, i));
		lowering->prims[graph->inputs.items[i].value->id] = input;
	}
	for (const struct weft_node *node = graph->nodes; node; node = node->next)
		lower_node(lowering, node);
	weft_ir_blame(ir, NULL);
	for (uint32_t i = 0; i < graph->outputs.count; i++)
		ir->outputs[i] = prim_of(lowering, graph->outputs.items[i].value);
}

int weft_graph_lower(const struct weft_graph *graph, const struct weft_feed *feed,
		     struct weft_ir *ir)
{
	int err;

	/* Each further round has at least one more input by value. */
	do {
		struct weft_ir fresh = { .syms.scope = &ir->scope, .graph = graph };

		memcpy(fresh.by_value, ir->by_value, sizeof(fresh.by_value));
		weft_arena_free(&ir->scope.arena);
		*ir = fresh;
		err = weft_scope_run(&ir->scope, lower_graph, &(struct lowering){ ir, feed });
	} while (err == -EAGAIN);
	return err;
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
	err = weft_graph_lower(graph, &(struct weft_feed){ inputs }, &ir);
	for (size_t i = 0; !err && i < nr_outputs; i++)
		outputs[i] = weft_prim_type(ir.outputs[i], NULL);
	weft_arena_free(&ir.scope.arena);
	return err;
}
