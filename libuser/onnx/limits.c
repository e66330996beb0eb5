// SPDX-License-Identifier: MIT
/*
 * Walks a model as its expansion will, but only counts. A file of a few hundred bytes can stand for
 * any number of nodes, and this refuses it before anything is built.
 */
#include "import.h"

/* Of edges, attributes and names. Tensors are shared, and do not count. */
#define MAX_EXPANDED_SIZE ((size_t)256 << 20)
/* About what a graph keeps for an input or output, besides its name. */
#define PORT_SIZE 256

struct tally {
	struct import *import;
	size_t nr_nodes;
	size_t size;
};

int weft_onnx_too_deep(void)
{
	return fail(-E2BIG, "subgraphs and function calls are nested past the limit of %d",
		    WEFT_ONNX_MAX_DEPTH);
}

int weft_onnx_too_many_nodes(void)
{
	return fail(-E2BIG, "the number of nodes, with functions expanded, is past the limit of %d",
		    WEFT_ONNX_MAX_NODES);
}

static int add_size(struct tally *tally, size_t size)
{
	tally->size += size;
	if (tally->size > MAX_EXPANDED_SIZE)
		return fail(-E2BIG, "with functions expanded, the nodes' names, edges and "
				    "attributes are past the limit of 256 MiB");
	return 0;
}

static int count_frame(struct tally *tally, const struct frame *frame);

static int count_call(struct tally *tally, const struct frame *frame, const struct node *node)
{
	struct function *callee = node->callee;
	struct frame inner = { .outer = frame, .call = node, .depth = frame->depth + 1 };
	int err = callee->body ? 0 : weft_onnx_resolve_function(tally->import, callee, inner.depth);

	if (err)
		return err;
	for (const struct frame *caller = frame; caller; caller = caller->outer)
		if (caller->body == callee->body)
			return fail(-EINVAL, "%s is recursive", callee->body->title);
	inner.body = callee->body;
	return count_frame(tally, &inner);
}

static int count_attribute(struct tally *tally, const struct frame *frame, struct attribute *given)
{
	struct frame inner = { .outer = frame, .depth = frame->depth + 1 };
	const struct attribute *bound = weft_onnx_bind(given, &inner.outer);
	/* Following a reference takes a step for each frame, at worst. */
	int err = add_size(tally, given->size * (bound == given ? 1 : inner.depth) +
					  (bound && bound != given ? bound->size : 0));

	inner.body = bound ? bound->graph : NULL;
	return err || !inner.body ? err : count_frame(tally, &inner);
}

static int count_node(struct tally *tally, const struct frame *frame, const struct node *node)
{
	const Onnx__Node *proto = node->proto;
	size_t nr_parts = proto->n_input + proto->n_output + proto->n_attribute;
	int err = add_size(tally, nr_parts * sizeof(void *) + strlen(proto->name) +
					  strlen(proto->domain) + strlen(proto->op_type));

	if (++tally->nr_nodes > WEFT_ONNX_MAX_NODES)
		return weft_onnx_too_many_nodes();
	if (!err && node->callee)
		return count_call(tally, frame, node);
	for (size_t i = 0; !err && i < node->attributes.count; i++)
		err = count_attribute(tally, frame, &node->attributes.items[i]);
	return err;
}

static int count_ports(struct tally *tally, const struct body *body, struct symbol **ports,
		       size_t count)
{
	int err = 0;

	for (size_t i = 0; !err && i < count; i++)
		err = add_size(tally,
			       body->proto ? PORT_SIZE + strlen(ports[i]->name) : sizeof(void *));
	return err;
}

static int count_frame(struct tally *tally, const struct frame *frame)
{
	const struct body *body = frame->body;
	int err = add_size(tally, body->nr_symbols * sizeof(void *));

	if (frame->depth > WEFT_ONNX_MAX_DEPTH)
		return weft_onnx_too_deep();
	if (!err)
		err = count_ports(tally, body, body->inputs, body->nr_inputs);
	if (!err)
		err = count_ports(tally, body, body->outputs, body->nr_outputs);
	for (size_t i = 0; !err && i < body->nr_nodes; i++)
		err = count_node(tally, frame, &body->nodes[i]);
	return err;
}

int weft_onnx_check_limits(struct import *import, const struct body *body)
{
	return count_frame(&(struct tally){ import }, &(struct frame){ body });
}
