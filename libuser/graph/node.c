// SPDX-License-Identifier: MIT
/* Adding a node: copying it, finding an equal one, and attaching the graphs that it runs. */
#include <stdlib.h>
#include <string.h>

#include "base/listeners.h"
#include "graph/custom.h"
#include "graph/signature.h"

/* Bytes in each of the values of an attribute; 0 where the data is a handle. */
static const size_t value_sizes[] = {
	[WEFT_ATTRIBUTE_INTS] = sizeof(int64_t),
	[WEFT_ATTRIBUTE_FLOATS] = sizeof(float),
	[WEFT_ATTRIBUTE_STRING] = 1,
	[WEFT_ATTRIBUTE_TENSOR] = 0,
	[WEFT_ATTRIBUTE_GRAPH] = 0,
};

struct insertion {
	struct weft_graph *graph;
	const struct weft_node_desc *desc;
	struct weft_node *node;
	uint64_t hash;
	bool duplicate;
};

const struct weft_attribute *weft_node_attribute(const struct weft_node *node, const char *name)
{
	for (uint32_t i = 0; i < node->nr_attributes; i++)
		if (!strcmp(node->attributes[i].name, name))
			return &node->attributes[i];
	return NULL;
}

static bool is_valid(const struct weft_graph *graph, const struct weft_attribute *attribute)
{
	const struct weft_value *tensor = attribute->data;
	const struct weft_graph *body = attribute->data;

	switch (attribute->kind) {
	case WEFT_ATTRIBUTE_TENSOR:
		return tensor && tensor->graph->root == graph->root && tensor->constant;
	case WEFT_ATTRIBUTE_GRAPH:
		return body && (body->parent ? body->parent == graph : body != graph->root);
	default:
		return attribute->kind < ARRAY_SIZE(value_sizes) &&
		       (attribute->data || !attribute->count);
	}
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct weft_attribute *)a)->name,
		      ((const struct weft_attribute *)b)->name);
}

static void copy_attributes(struct weft_graph *graph, struct weft_node *node,
			    const struct weft_attribute *given)
{
	struct weft_scope *scope = &graph->scope;
	struct weft_attribute *all =
		weft_scope_copy(scope, given, node->nr_attributes, sizeof(*all));

	for (struct weft_attribute *each = all; each < all + node->nr_attributes; each++) {
		each->name = weft_scope_print(scope, "%s", each->name ? each->name : "");
		if (!is_valid(graph, each))
			weft_scope_fail(scope, -EINVAL, "attribute \"%s\" has no valid value",
					each->name);
		if (each->kind == WEFT_ATTRIBUTE_TENSOR &&
		    weft_dtype_is_nibble(((const struct weft_value *)each->data)->type.dtype))
			weft_scope_fail(scope, -ENOTSUP,
					"attribute \"%s\": a 4-bit type is not supported",
					each->name);
		if (value_sizes[each->kind])
			each->data = weft_scope_copy(scope, each->data, each->count,
						     value_sizes[each->kind]);
		else
			each->count = 1;
	}
	qsort(all, node->nr_attributes, sizeof(*all), by_name);
	for (struct weft_attribute *each = all; each < all + node->nr_attributes; each++) {
		if (each > all && !by_name(each - 1, each))
			weft_scope_fail(scope, -EINVAL, "attribute \"%s\" is given twice",
					each->name);
		if (each->kind != WEFT_ATTRIBUTE_GRAPH)
			continue;
		if (node->nr_bodies == ARRAY_SIZE(node->bodies) || weft_op_custom(node->op))
			weft_scope_fail(scope, -EINVAL, "attribute \"%s\" cannot be a graph",
					each->name);
		node->bodies[node->nr_bodies++] =
			(struct weft_body){ each->name, (struct weft_graph *)each->data };
	}
	node->attributes = all;
}

static void copy_inputs(struct weft_graph *graph, struct weft_node *node,
			struct weft_value *const *given)
{
	struct weft_scope *scope = &graph->scope;

	node->inputs = weft_scope_copy(scope, given, node->nr_inputs, sizeof(struct weft_value *));
	for (uint32_t i = 0; i < node->nr_inputs; i++) {
		const struct weft_graph *owner = graph;

		while (given[i] && owner && owner != given[i]->graph)
			owner = owner->parent;
		if (!owner)
			weft_scope_fail(scope, -EINVAL, "input %u is of another graph", i);
	}
}

/* Not WEFT_OPSET, which grows: programs that leave the opset out must keep their meaning. */
static uint32_t default_opset(const struct weft_op *op)
{
	return strstr(op->name, "::") && op->last_opset ? op->first_opset : 27;
}

static void copy_node(void *context)
{
	struct insertion *insertion = context;
	const struct weft_node_desc *desc = insertion->desc;
	struct weft_graph *graph = insertion->graph;
	struct weft_scope *scope = &graph->scope;
	struct weft_node *node = insertion->node = weft_scope_alloc(scope, 1, sizeof(*node));

	node->graph = graph;
	node->index = graph->nr_nodes;
	if (desc->name && *desc->name) {
		node->name = weft_scope_print(scope, "%s", desc->name);
		node->label = weft_scope_print(scope, "node \"" WEFT_LABEL_NAME "\" (%.80s)",
					       desc->name, desc->op);
	} else {
		node->name = weft_scope_print(scope, "%.80s#%u", desc->op, node->index);
		node->label = weft_scope_print(scope, "node %u (%.80s)", node->index, desc->op);
	}
	scope->label = node->label;

	node->op = weft_custom_find(desc->op) ?: weft_op_find(desc->op);
	if (!node->op)
		weft_scope_fail(scope, -ENOTSUP, "the operator is not supported%s",
				weft_op_why_missing(desc->op));
	if ((desc->nr_inputs | desc->nr_outputs | desc->nr_attributes) > UINT32_MAX)
		weft_scope_fail(scope, -E2BIG, "it has 2^32 or more inputs, outputs or attributes");

	node->opset = desc->opset ?: default_opset(node->op);
	node->nr_inputs = (uint32_t)desc->nr_inputs;
	node->nr_outputs = desc->nr_outputs ? (uint32_t)desc->nr_outputs : 1;
	node->nr_attributes = (uint32_t)desc->nr_attributes;
	copy_attributes(graph, node, desc->attributes);
	copy_inputs(graph, node, desc->inputs);
	weft_signature_admit(scope, node);
}

static uint64_t hash_of(const struct weft_node *node)
{
	uint64_t hash = weft_hash_bytes((uintptr_t)node->op, node->inputs,
					node->nr_inputs * sizeof(struct weft_value *));

	hash = weft_hash(weft_hash(hash, node->opset), node->nr_outputs);
	for (uint32_t i = 0; i < node->nr_attributes; i++) {
		const struct weft_attribute *each = &node->attributes[i];
		size_t size = value_sizes[each->kind];

		hash = size ? weft_hash_bytes(hash, each->data, each->count * size) :
			      weft_hash(hash, (uintptr_t)each->data);
	}
	return hash;
}

static bool same_attribute(const struct weft_attribute *a, const struct weft_attribute *b)
{
	size_t size = value_sizes[a->kind];

	return !by_name(a, b) && a->kind == b->kind && a->count == b->count &&
	       (size ? !memcmp(a->data, b->data, a->count * size) : a->data == b->data);
}

static bool same_node(const void *item, const void *key)
{
	const struct weft_node *a = item, *b = key;
	bool same = a->op == b->op && a->opset == b->opset && a->nr_inputs == b->nr_inputs &&
		    a->nr_outputs == b->nr_outputs && a->nr_attributes == b->nr_attributes;

	for (uint32_t i = 0; same && i < a->nr_inputs; i++)
		same = a->inputs[i] == b->inputs[i];
	for (uint32_t i = 0; same && i < a->nr_attributes; i++)
		same = same_attribute(&a->attributes[i], &b->attributes[i]);
	return same;
}

static void release_graph(void *graph)
{
	weft_graph_release(graph);
}

static void note_reader(struct weft_value *value, const struct weft_node *node)
{
	if (value && value->needed_until <= node->index)
		value->needed_until = node->index + 1;
}

static void link_node(void *context)
{
	struct insertion *insertion = context;
	struct weft_graph *graph = insertion->graph;
	struct weft_scope *scope = &graph->scope;
	struct weft_node *node = insertion->node;
	uint64_t weight = graph->weight + 1;
	uint32_t height = graph->height;

	scope->label = node->label;
	for (uint32_t i = 0; i < node->nr_bodies; i++) {
		const struct weft_graph *body = node->bodies[i].graph;

		weight += body->weight;
		height = height > body->height ? height : body->height + 1;
	}
	if (graph->depth + height > WEFT_MAX_NESTING)
		weft_scope_fail(scope, -E2BIG, "graphs nest at most %d deep", WEFT_MAX_NESTING);
	if (weight > WEFT_MAX_NODES || graph->nr_values > UINT32_MAX / 2)
		weft_scope_fail(scope, -E2BIG, "a graph has at most %d nodes and 2^31 values",
				WEFT_MAX_NODES);
	node->outputs = weft_scope_alloc(scope, node->nr_outputs, sizeof(*node->outputs));
	graph->nodes = weft_scope_grow(scope, graph->nodes, graph->nr_nodes, sizeof(void *));
	for (uint32_t i = 0; i < node->nr_bodies; i++) {
		struct weft_graph *body = node->bodies[i].graph;

		if (body->parent)
			continue;
		weft_scope_check(scope, weft_graph_keep(graph, release_graph, body));
		/* At once, or it could come to hold this graph in turn. */
		weft_graph_freeze(body);
	}
	weft_set_add(scope, &graph->node_set, insertion->hash, node);

	for (uint32_t i = 0; i < node->nr_bodies; i++) {
		struct weft_graph *body = node->bodies[i].graph;

		body->frozen = true;
		for (uint32_t j = 0; j < body->nr_imports; j++)
			note_reader(body->imports[j].outer, node);
	}
	for (uint32_t i = 0; i < node->nr_inputs; i++)
		note_reader(node->inputs[i], node);
	for (uint32_t i = 0; i < node->nr_outputs; i++)
		node->outputs[i] =
			(struct weft_value){ graph, graph->nr_values++, .producer = node };
	graph->nodes[graph->nr_nodes++] = node;
	graph->weight = weight;
	graph->height = height;
}

static int insert(struct insertion *insertion)
{
	struct weft_graph *graph = insertion->graph, *expansion = NULL;
	struct weft_node *node, *equal;
	int err = weft_graph_change(graph, copy_node, insertion);

	node = insertion->node;
	for (uint32_t i = 0; !err && i < node->nr_inputs; i++)
		err = weft_graph_reach(graph, &node->inputs[i]);
	if (err)
		return err;

	insertion->hash = hash_of(node);
	equal = weft_set_find(&graph->node_set, insertion->hash, node, same_node);
	if (equal) {
		insertion->node = equal;
		insertion->duplicate = true;
		return 0;
	}
	err = weft_custom_expand(node, &expansion);
	if (expansion)
		node->bodies[node->nr_bodies++] = (struct weft_body){ "lowering", expansion };
	if (!err)
		err = weft_graph_change(graph, link_node, insertion);
	weft_graph_release(expansion);
	return err;
}

static void announce(const struct insertion *insertion, int err)
{
	const struct weft_node_desc *desc = insertion->desc;
	struct weft_graph *graph = insertion->graph;
	const struct weft_node_info info = {
		.size = sizeof(info),
		.id = err ? desc->name ?: "" : insertion->node->name,
		.op = desc->op ?: "",
		.graph_id = graph->id,
		.index = err ? WEFT_NO_INDEX : insertion->node->index,
	};
	const struct weft_event event = {
		.kind = WEFT_EVENT_NODE_INSERTED,
		.flags = insertion->duplicate ? WEFT_EVENT_FLAG_DUPLICATE : 0,
		.graph = graph,
		.node = &info,
		.status = err,
	};

	weft_hub_send(graph->hub, &event, NULL);
}

int weft_graph_add_node(struct weft_graph *graph, const struct weft_node_desc *desc,
			struct weft_value **outputs)
{
	struct weft_node_desc known = { 0 };
	struct insertion insertion = { graph, &known };
	int err = weft_struct_read(&known, sizeof(known), desc, "weft_node_desc");

	if (!err && (!known.op || known.reserved || (known.nr_inputs && !known.inputs) ||
		     (known.nr_attributes && !known.attributes)))
		err = weft_fail(-EINVAL, "weft_node_desc lacks an operator or an array, or sets "
					 "a reserved member");
	if (!err)
		err = insert(&insertion);
	for (uint32_t i = 0; !err && i < insertion.node->nr_outputs; i++)
		outputs[i] = &insertion.node->outputs[i];
	if (weft_hub_wants(graph->hub, WEFT_EVENT_BIT(WEFT_EVENT_NODE_INSERTED)))
		announce(&insertion, err);
	return err;
}
