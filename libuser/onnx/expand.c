// SPDX-License-Identifier: MIT
/* Adds a body's nodes: a function's in place of its call, a subgraph's to a new graph. */
#include <stdio.h>
#include <stdlib.h>

#include "import.h"

/* A long path keeps its end, and leaves room for a name. */
#define MAX_PATH_LENGTH (NODE_NAME_SIZE / 2)

int weft_onnx_value(struct import *import, const struct frame *frame, const struct symbol *symbol,
		    struct weft_value **value)
{
	int err;

	while (frame->body != symbol->body)
		frame = frame->outer;
	*value = frame->values[symbol - frame->body->symbols];
	if (*value || !symbol->initializer)
		return 0;
	err = weft_onnx_add_constant(import, symbol->initializer);
	*value = symbol->initializer->value;
	return err ? fail(err, "initialiser \"%.300s\": %s", symbol->name, weft_last_error()) : 0;
}

void weft_onnx_set_value(struct frame *frame, const struct symbol *symbol, struct weft_value *value)
{
	if (symbol)
		frame->values[symbol - frame->body->symbols] = value;
}

/* Completes @inner, which has its body. The caller frees its values, even on failure. */
static int enter(const struct call *call, const char *attribute, struct frame *inner,
		 char path[2 * NODE_NAME_SIZE])
{
	size_t length = strlen(call->desc.name);
	int written =
		snprintf(path, 2 * NODE_NAME_SIZE, "%s/%.64s%s",
			 call->desc.name + (length > NODE_NAME_SIZE ? length - NODE_NAME_SIZE : 0),
			 attribute, *attribute ? "/" : "");

	inner->path = path + (written > MAX_PATH_LENGTH ? written - MAX_PATH_LENGTH : 0);
	/* Not in the middle of a character. */
	while ((*inner->path & 0xc0) == 0x80)
		inner->path++;
	inner->values = calloc(inner->body->nr_symbols + 1, sizeof(struct weft_value *));
	return inner->values ? 0 : no_memory();
}

static int add_call(struct import *import, struct call *call)
{
	const struct body *body = call->node->callee->body;
	struct frame inner = { body, call->frame, call->node, .graph = call->frame->graph };
	char path[2 * NODE_NAME_SIZE];
	int err = enter(call, "", &inner, path);

	for (size_t i = 0; !err && i < call->desc.nr_inputs; i++)
		weft_onnx_set_value(&inner, body->inputs[i], call->inputs[i]);
	if (!err)
		err = weft_onnx_add_nodes(import, &inner);
	for (size_t i = 0; !err && i < call->node->proto->n_output; i++)
		err = weft_onnx_value(import, &inner, body->outputs[i], &call->outputs[i]);
	free(inner.values);
	return err;
}

/*
 * Types are inferred, since those that a file declares in a loop may hold for its first turn only.
 * But a Loop makes its counter and its condition itself, as vectors if they are declared so.
 */
static struct weft_type subgraph_input_type(const struct call *call, const Onnx__Graph *graph,
					    size_t index)
{
	struct weft_type declared;

	if (index < 2 && !strcmp(call->desc.op, "Loop") &&
	    !weft_onnx_declared_type(graph->input[index], &declared) && declared.rank == 1)
		return (struct weft_type){ WEFT_ANY_DTYPE, 1, { WEFT_DYNAMIC } };
	return (struct weft_type){ WEFT_ANY_DTYPE, WEFT_DYNAMIC };
}

static int add_subgraph_inputs(const struct call *call, struct frame *frame)
{
	const struct body *body = frame->body;
	int err = 0;

	for (size_t i = 0; !err && i < body->nr_inputs; i++) {
		const struct symbol *symbol = body->inputs[i];
		struct weft_type type = subgraph_input_type(call, body->proto, i);
		struct weft_value *value = NULL;

		if (!symbol->initializer)
			err = weft_graph_add_input(frame->graph, symbol->name, &type, &value);
		weft_onnx_set_value(frame, symbol, value);
	}
	return weft_onnx_locate_error(body, err);
}

static int add_subgraph_outputs(struct import *import, struct frame *frame)
{
	const struct body *body = frame->body;
	int err = 0;

	for (size_t i = 0; !err && i < body->nr_outputs; i++) {
		const struct symbol *symbol = body->outputs[i];
		struct weft_value *value;
		struct weft_type type;

		err = weft_onnx_value(import, frame, symbol, &value);
		if (!err)
			err = weft_graph_add_output(frame->graph, symbol->name, value);
		/* A type that is missing or makes no sense is only a hint the less. */
		if (!err && !weft_onnx_declared_type(body->proto->output[i], &type))
			weft_graph_hint_output(frame->graph, i, &type);
	}
	return weft_onnx_locate_error(body, err);
}

static int add_subgraph(struct import *import, struct call *call, size_t index)
{
	struct attribute *given = &call->node->attributes.items[index];
	struct frame inner = { .outer = call->frame };
	const struct attribute *bound = weft_onnx_bind(given, &inner.outer);
	char path[2 * NODE_NAME_SIZE];
	int err;

	if (!bound || !bound->graph)
		return 0;
	inner.body = bound->graph;
	err = enter(call, given->proto->name, &inner, path);
	if (!err)
		err = weft_graph_create_nested(call->frame->graph, &call->graphs[index]);
	inner.graph = call->graphs[index];
	if (!err)
		err = add_subgraph_inputs(call, &inner);
	if (!err)
		err = weft_onnx_add_nodes(import, &inner);
	if (!err)
		err = add_subgraph_outputs(import, &inner);
	free(inner.values);
	return err;
}

static int get_inputs(struct import *import, struct call *call)
{
	const struct node *node = call->node;
	int err = 0;

	for (size_t i = 0; !err && i < node->proto->n_input; i++) {
		if (node->inputs[i])
			err = weft_onnx_value(import, call->frame, node->inputs[i],
					      &call->inputs[i]);
		if (call->inputs[i])
			call->desc.nr_inputs = i + 1;
	}
	return weft_onnx_blame(call, err);
}

static int make_call(struct import *import, struct call *call)
{
	int err = 0;

	/* First, so that what is unsupported in them is found whatever else is. */
	for (size_t i = 0; !err && !call->node->callee && i < call->node->attributes.count; i++)
		err = add_subgraph(import, call, i);
	if (!err)
		err = get_inputs(import, call);
	if (err)
		return err;
	return call->node->callee ? add_call(import, call) : weft_onnx_add_node(import, call);
}

/* A function's nodes have the same names in every call, and unnamed nodes in every body. */
static const char *name_call(struct call *call)
{
	const struct frame *frame = call->frame;
	char own[NODE_NAME_SIZE];

	if (!*frame->path || (*call->node->proto->name && !frame->body->function))
		return weft_onnx_node_name(frame->body, call->node, call->text);
	snprintf(call->text, sizeof(call->text), "%s%s", frame->path,
		 weft_onnx_node_name(frame->body, call->node, own));
	return call->text;
}

/* One block holds all of the call's arrays. */
static void *allocate_call(struct call *call)
{
	const Onnx__Node *proto = call->node->proto;
	const char *domain = weft_onnx_domain(proto->domain);
	size_t nr_pointers = proto->n_input + proto->n_output + proto->n_attribute;
	char *op;

	call->attributes = calloc(1, proto->n_attribute * sizeof(*call->attributes) +
					     nr_pointers * sizeof(void *) + strlen(domain) +
					     sizeof("::") + strlen(proto->op_type));
	if (!call->attributes)
		return NULL;
	call->inputs = (struct weft_value **)(call->attributes + proto->n_attribute);
	call->outputs = call->inputs + proto->n_input;
	call->graphs = (struct weft_graph **)(call->outputs + proto->n_output);
	op = (char *)(call->graphs + proto->n_attribute);
	stpcpy(stpcpy(stpcpy(op, domain), *domain ? "::" : ""), proto->op_type);
	call->desc = (struct weft_node_desc){
		.size = sizeof(call->desc),
		.op = op,
		.name = name_call(call),
		.inputs = call->inputs,
		.attributes = call->attributes,
	};
	return call->attributes;
}

static int add_node(struct import *import, struct frame *frame, const struct node *node)
{
	struct weft_onnx_item item = { .kind = WEFT_ONNX_NODE, .index = node - frame->body->nodes };
	struct call call = { frame, node };
	void *block = allocate_call(&call);
	int err;

	if (!block)
		return no_memory();
	item.name = call.desc.name;
	item.op = call.desc.op;
	err = make_call(import, &call);
	if (err || !node->callee)
		err = weft_onnx_report(import, &item, err);
	for (size_t i = 0; !err && i < node->proto->n_output; i++)
		weft_onnx_set_value(frame, node->outputs[i],
				    item.unsupported ? import->stand_in : call.outputs[i]);
	for (size_t i = 0; i < node->attributes.count; i++)
		weft_graph_release(call.graphs[i]);
	free(block);
	return err;
}

int weft_onnx_add_nodes(struct import *import, struct frame *frame)
{
	int err = 0;

	for (size_t i = 0; !err && i < frame->body->nr_nodes; i++)
		err = add_node(import, frame, frame->body->order[i]);
	return err;
}
