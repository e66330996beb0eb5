// SPDX-License-Identifier: MIT
/* The graph builder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/signature.h"

/* Longer names are cut in messages, to leave room for the cause. */
#define LABEL_NAME "%.300s"
#define LABEL_SIZE 400

struct weft_keeper {
	struct weft_keeper *next;
	void (*release)(void *object);
	void *object;
};

/* A change to a graph. It runs in the graph's scope, and links nothing until it is whole. */
struct change {
	struct weft_graph *graph;
	const char *name;
	const struct weft_type *type;
	const struct weft_node_desc *desc;
	struct weft_value *value;
	struct weft_node *node;
};

int weft_graph_create(struct weft_graph **graph)
{
	struct weft_graph *new = calloc(1, sizeof(*new));

	if (!new)
		return weft_no_memory();
	new->references = 1;
	new->last_node = &new->nodes;
	*graph = new;
	return 0;
}

struct weft_graph *weft_graph_freeze(struct weft_graph *graph)
{
	graph->frozen = true;
	graph->references++;
	return graph;
}

void weft_graph_release(struct weft_graph *graph)
{
	if (!graph || --graph->references)
		return;
	for (struct weft_keeper *keeper = graph->keepers; keeper; keeper = keeper->next)
		keeper->release(keeper->object);
	weft_arena_free(&graph->scope.arena);
	free(graph);
}

static int check_open(const struct weft_graph *graph)
{
	if (graph->frozen)
		return weft_fail(-EBUSY, "the graph cannot change once a model is made of it");
	return 0;
}

static int apply(void (*work)(void *context), struct change *change)
{
	int err = check_open(change->graph);

	return err ? err : weft_scope_run(&change->graph->scope, work, change);
}

static const char *copy_text(struct weft_scope *scope, const char *text)
{
	return weft_scope_copy(scope, text, strlen(text) + 1, 1);
}

/* Reserves the next port, and labels the scope with it. */
static struct weft_port *begin_port(struct change *change, struct weft_ports *ports,
				    const char *kind)
{
	struct weft_graph *graph = change->graph;
	struct weft_scope *scope = &graph->scope;
	char label[LABEL_SIZE];
	struct weft_port *port;

	if (!change->name)
		weft_scope_fail(scope, -EINVAL, "an %s needs a name", kind);
	if (graph->inputs.count + graph->outputs.count == WEFT_MAX_PORTS)
		weft_scope_fail(scope, -E2BIG, "a graph has at most %d inputs and outputs",
				WEFT_MAX_PORTS);
	snprintf(label, sizeof(label), "%s \"" LABEL_NAME "\"", kind, change->name);
	ports->items = weft_scope_grow(scope, ports->items, ports->count, sizeof(*port));
	port = &ports->items[ports->count];
	port->name = copy_text(scope, change->name);
	scope->label = port->label = copy_text(scope, label);
	return port;
}

static void add_input(void *context)
{
	struct change *change = context;
	struct weft_graph *graph = change->graph;
	struct weft_scope *scope = &graph->scope;
	struct weft_port *port = begin_port(change, &graph->inputs, "input");
	struct weft_type smallest = *change->type;
	uint64_t bytes;

	for (uint32_t i = 0; i < graph->inputs.count; i++)
		if (!strcmp(graph->inputs.items[i].name, port->name))
			weft_scope_fail(scope, -EEXIST, "the name is already in use");
	if (smallest.rank == WEFT_DYNAMIC)
		smallest.rank = 0;
	for (int i = 0; i < smallest.rank && i < WEFT_MAX_RANK; i++)
		if (smallest.dims[i] == WEFT_DYNAMIC)
			smallest.dims[i] = 1;
	weft_scope_check(scope, weft_type_bytes(&smallest, &bytes));

	change->value = port->value = weft_scope_alloc(scope, 1, sizeof(*port->value));
	*port->value = (struct weft_value){ graph, graph->nr_values++, .type = *change->type };
	graph->inputs.count++;
}

int weft_graph_add_input(struct weft_graph *graph, const char *name, const struct weft_type *type,
			 struct weft_value **value)
{
	struct change change = { graph, name, type };
	int err = apply(add_input, &change);

	if (!err)
		*value = change.value;
	return err;
}

static void add_output(void *context)
{
	struct change *change = context;
	struct weft_graph *graph = change->graph;
	struct weft_port *port = begin_port(change, &graph->outputs, "output");

	if (!change->value || change->value->graph != graph)
		weft_scope_fail(&graph->scope, -EINVAL, "its value is not of this graph");
	port->value = change->value;
	graph->outputs.count++;
}

int weft_graph_add_output(struct weft_graph *graph, const char *name, struct weft_value *value)
{
	return apply(add_output, &(struct change){ graph, name, .value = value });
}

int weft_graph_add_constant(struct weft_graph *graph, const struct weft_type *type,
			    const void *data, uint32_t flags, struct weft_value **value)
{
	struct weft_arena *arena = &graph->scope.arena;
	struct weft_value *new;
	uint64_t bytes = 0;
	int err = check_open(graph);

	if (!err)
		err = weft_type_bytes(type, &bytes);
	if (err)
		return err;
	if (flags & ~WEFT_CONSTANT_BORROW)
		return weft_fail(-EINVAL, "unknown flags %#x for a constant", flags);
	if (bytes && !data)
		return weft_fail(-EINVAL, "a constant needs data");

	if (!(flags & WEFT_CONSTANT_BORROW) || !data)
		data = weft_arena_copy(arena, data, bytes, 1);
	new = weft_arena_alloc(arena, 1, sizeof(*new));
	if (!data || !new)
		return weft_no_memory();
	*new = (struct weft_value){ graph, graph->nr_values++, true, *type, data };
	*value = new;
	return 0;
}

int weft_graph_keep(struct weft_graph *graph, void (*release)(void *object), void *object)
{
	struct weft_keeper *keeper;
	int err = check_open(graph);

	if (err)
		return err;
	keeper = weft_arena_alloc(&graph->scope.arena, 1, sizeof(*keeper));
	if (!keeper)
		return weft_no_memory();
	*keeper = (struct weft_keeper){ graph->keepers, release, object };
	graph->keepers = keeper;
	return 0;
}

static void copy_attributes(struct weft_graph *graph, struct weft_node *node,
			    const struct weft_node_desc *desc)
{
	static const size_t sizes[] = {
		[WEFT_ATTRIBUTE_INTS] = sizeof(int64_t),
		[WEFT_ATTRIBUTE_FLOATS] = sizeof(float),
		[WEFT_ATTRIBUTE_STRING] = 1,
	};
	struct weft_scope *scope = &graph->scope;

	node->attributes = weft_scope_copy(scope, desc->attributes, desc->nr_attributes,
					   sizeof(*desc->attributes));
	for (size_t i = 0; i < desc->nr_attributes; i++) {
		struct weft_attribute *attribute = &node->attributes[i];
		const char *name = attribute->name ? attribute->name : "";
		const struct weft_value *tensor = attribute->data;

		for (size_t j = 0; j < i; j++)
			if (!strcmp(node->attributes[j].name, name))
				weft_scope_fail(scope, -EINVAL, "attribute \"%s\" is given twice",
						name);

		attribute->name = copy_text(scope, name);
		if (attribute->kind < ARRAY_SIZE(sizes) && (attribute->data || !attribute->count))
			attribute->data = weft_scope_copy(scope, attribute->data, attribute->count,
							  sizes[attribute->kind]);
		else if (attribute->kind != WEFT_ATTRIBUTE_TENSOR || !tensor ||
			 tensor->graph != graph || !tensor->constant)
			weft_scope_fail(scope, -EINVAL, "attribute \"%s\" has no valid value",
					name);
		node->nr_attributes++;
	}
}

static void copy_inputs(struct weft_graph *graph, struct weft_node *node,
			const struct weft_node_desc *desc)
{
	struct weft_scope *scope = &graph->scope;
	size_t count = desc->nr_inputs;

	for (size_t i = 0; i < count; i++)
		if (desc->inputs[i] && desc->inputs[i]->graph != graph)
			weft_scope_fail(scope, -EINVAL, "input %zu is of another graph", i);
	node->inputs = weft_scope_copy(scope, desc->inputs, count, sizeof(struct weft_value *));
	node->nr_inputs = (uint32_t)count;
}

static void add_node(void *context)
{
	struct change *change = context;
	const struct weft_node_desc *desc = change->desc;
	struct weft_graph *graph = change->graph;
	struct weft_scope *scope = &graph->scope;
	struct weft_node *node = weft_scope_alloc(scope, 1, sizeof(*node));
	bool named = desc->name && *desc->name;
	char label[LABEL_SIZE];

	if (named)
		snprintf(label, sizeof(label), "node \"" LABEL_NAME "\" (%.80s)", desc->name,
			 desc->op);
	else
		snprintf(label, sizeof(label), "node %u (%.80s)", graph->nr_nodes, desc->op);
	scope->label = node->label = copy_text(scope, label);

	node->op = weft_op_find(desc->op);
	if (!node->op)
		weft_scope_fail(scope, -ENOTSUP, "the operator is not supported%s",
				weft_op_why_missing(desc->op));
	node->name = named ? copy_text(scope, desc->name) : node->op->name;
	/* A number, since programs that leave the opset out must keep their meaning. */
	node->opset = desc->opset ? desc->opset : 27;
	if (desc->nr_inputs > UINT32_MAX || desc->nr_outputs > UINT32_MAX)
		weft_scope_fail(scope, -E2BIG, "it has 2^32 or more inputs or outputs");
	copy_attributes(graph, node, desc);
	copy_inputs(graph, node, desc);

	node->nr_outputs = desc->nr_outputs ? (uint32_t)desc->nr_outputs : 1;
	weft_signature_admit(scope, node);
	node->outputs = weft_scope_alloc(scope, node->nr_outputs, sizeof(*node->outputs));
	for (uint32_t i = 0; i < node->nr_outputs; i++)
		node->outputs[i] = (struct weft_value){ graph, graph->nr_values++ };
	change->node = *graph->last_node = node;
	graph->last_node = &node->next;
	graph->nr_nodes++;
}

int weft_graph_add_node(struct weft_graph *graph, const struct weft_node_desc *desc,
			struct weft_value **outputs)
{
	struct weft_node_desc known;
	struct change change = { graph, .desc = &known };
	int err = weft_struct_read(&known, sizeof(known), desc, "weft_node_desc");

	if (err)
		return err;
	if (!known.op || known.reserved || (known.nr_inputs && !known.inputs) ||
	    (known.nr_attributes && !known.attributes))
		return weft_fail(-EINVAL, "weft_node_desc lacks an operator or an array, or sets "
					  "a reserved member");
	err = apply(add_node, &change);
	for (uint32_t i = 0; !err && i < change.node->nr_outputs; i++)
		outputs[i] = &change.node->outputs[i];
	return err;
}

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
