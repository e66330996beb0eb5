// SPDX-License-Identifier: MIT
/* Makes the bodies of a model's graph, its functions and the subgraphs in both. */
#include <stdlib.h>

#include "import.h"

static int resolve_graph(struct import *import, struct body *body, unsigned int depth);

static int compare_attributes(const void *left, const void *right)
{
	const struct attribute *a = left, *b = right;

	return strcmp(a->proto->name, b->proto->name);
}

static size_t attribute_size(const Onnx__Attribute *proto)
{
	size_t size = sizeof(struct weft_attribute) + strlen(proto->name) +
		      strlen(proto->ref_attr_name) + proto->s.len +
		      proto->n_ints * sizeof(int64_t) + proto->n_floats * sizeof(float);

	for (size_t i = 0; i < proto->n_strings; i++)
		size += proto->strings[i].len + 1;
	return size;
}

static int list_attributes(struct import *import, Onnx__Attribute **protos, size_t count,
			   bool may_refer, struct attributes *list)
{
	struct attribute *items = weft_onnx_alloc(import, count, sizeof(*items));

	if (!items)
		return no_memory();
	for (size_t i = 0; i < count; i++) {
		Onnx__Attribute *proto = protos[i];

		if (*proto->ref_attr_name && !may_refer)
			return fail(-EINVAL,
				    "attribute \"%s\" refers to \"%s\" outside a function's nodes",
				    proto->name, proto->ref_attr_name);
		items[i] = (struct attribute){ proto, .size = attribute_size(proto) };
		if (proto->type == ONNX__ATTRIBUTE__KIND__SPARSE_TENSOR)
			items[i].tensor.sparse = proto->sparse_tensor;
		else
			items[i].tensor.dense = proto->t;
	}
	qsort(items, count, sizeof(*items), compare_attributes);
	for (size_t i = 1; i < count; i++)
		if (!compare_attributes(&items[i - 1], &items[i]))
			return fail(-EINVAL, "attribute \"%s\" is given twice",
				    items[i].proto->name);
	*list = (struct attributes){ items, count };
	return 0;
}

/* Each subgraph starts as a copy of @model, and is called after the @kind of thing with @name. */
static int resolve_subgraphs(struct import *import, const struct attributes *list,
			     const struct body *model, const char *kind, const char *name,
			     unsigned int depth)
{
	for (size_t i = 0; i < list->count; i++) {
		Onnx__Attribute *proto = list->items[i].proto;
		struct body *body;
		int err;

		if (proto->type != ONNX__ATTRIBUTE__KIND__GRAPH || *proto->ref_attr_name)
			continue;
		if (depth >= WEFT_ONNX_MAX_DEPTH)
			return weft_onnx_too_deep();
		body = list->items[i].graph = weft_onnx_alloc(import, 1, sizeof(*body));
		if (!body)
			return no_memory();
		*body = *model;
		body->title = weft_onnx_format(import, "subgraph \"%.100s\" of %s \"%.300s\"",
					       proto->name, kind, name);
		if (!body->title)
			return no_memory();
		err = weft_onnx_parse_subgraph(import, proto, &body->proto);
		err = err ? weft_onnx_locate_error(body, err) :
			    resolve_graph(import, body, depth + 1);
		if (err)
			return err;
	}
	return 0;
}

static int check_node(struct import *import, const struct body *body, struct node *node)
{
	const Onnx__Node *proto = node->proto;
	const Onnx__Function *callee;

	if (!*proto->op_type || !proto->n_output)
		return fail(-EINVAL, "it has no %s", proto->n_output ? "operator" : "output");
	node->callee = weft_onnx_find_function(import, proto);
	callee = node->callee ? node->callee->proto : NULL;
	if (!callee && *proto->overload)
		return fail(-EINVAL, "the model has no function \"%s\" with the overload \"%s\"",
			    proto->op_type, proto->overload);
	if (callee && (proto->n_input > callee->n_input || proto->n_output > callee->n_output))
		return fail(
			-EINVAL,
			"it has %zu inputs and %zu outputs, but function \"%s\" has %zu and %zu",
			proto->n_input, proto->n_output, callee->name, callee->n_input,
			callee->n_output);
	return list_attributes(import, proto->attribute, proto->n_attribute, body->function,
			       &node->attributes);
}

static int resolve_node(struct import *import, struct body *body, struct node *node,
			unsigned int depth)
{
	const struct body model = { .outer = body, .owner = node, .function = body->function };
	char text[NODE_NAME_SIZE];
	int err = check_node(import, body, node);

	if (err)
		return weft_onnx_locate_error(body, fail(err, "node \"%s\": %s",
							 weft_onnx_node_name(body, node, text),
							 weft_last_error()));
	if (!node->attributes.count)
		return 0;
	return resolve_subgraphs(import, &node->attributes, &model, "node",
				 weft_onnx_node_name(body, node, text), depth);
}

static int resolve_body(struct import *import, struct body *body, Onnx__Node **nodes, size_t count,
			unsigned int depth)
{
	int err;

	import->nr_nodes += count;
	if (import->nr_nodes > WEFT_ONNX_MAX_NODES)
		return weft_onnx_too_many_nodes();
	body->nodes = weft_onnx_alloc(import, count, sizeof(*body->nodes));
	if (!body->nodes)
		return no_memory();
	body->nr_nodes = count;
	for (size_t i = 0; i < count; i++)
		body->nodes[i].proto = nodes[i];

	err = body->proto ? weft_onnx_define_graph(import, body) :
			    weft_onnx_define_function(import, body);
	if (!err)
		err = weft_onnx_link(import, body);
	if (err)
		return weft_onnx_locate_error(body, err);
	for (size_t i = 0; !err && i < count; i++)
		err = resolve_node(import, body, &body->nodes[i], depth);
	return err ? err : weft_onnx_locate_error(body, weft_onnx_order(import, body));
}

static int resolve_graph(struct import *import, struct body *body, unsigned int depth)
{
	return resolve_body(import, body, body->proto->node, body->proto->n_node, depth);
}

int weft_onnx_resolve_model(struct import *import, struct body **body)
{
	int err;

	import->opsets =
		(struct opsets){ import->model->opset_import, import->model->n_opset_import };
	err = weft_onnx_sort_opsets(&import->opsets);
	if (!err)
		err = weft_onnx_sort_functions(import);
	if (err)
		return err;
	*body = weft_onnx_alloc(import, 1, sizeof(**body));
	if (!*body)
		return no_memory();
	(*body)->proto = import->model->graph;
	return resolve_graph(import, *body, 0);
}

int weft_onnx_resolve_function(struct import *import, struct function *function, unsigned int depth)
{
	Onnx__Function *proto = function->proto;
	struct body *body = weft_onnx_alloc(import, 1, sizeof(*body));
	const struct body model = { .function = function };
	int err;

	if (!body)
		return no_memory();
	*body = model;
	body->title = weft_onnx_format(import, "function \"%.300s\"", proto->name);
	if (!body->title)
		return no_memory();
	function->body = body;
	function->opsets = (struct opsets){ proto->opset_import, proto->n_opset_import };
	err = weft_onnx_sort_opsets(&function->opsets);
	if (!err)
		err = list_attributes(import, proto->attribute_proto, proto->n_attribute_proto,
				      false, &function->defaults);
	if (err)
		return weft_onnx_locate_error(body, err);
	err = resolve_subgraphs(import, &function->defaults, &model, "function", proto->name,
				depth);
	return err ? err : resolve_body(import, body, proto->node, proto->n_node, depth);
}
