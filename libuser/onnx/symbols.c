// SPDX-License-Identifier: MIT
/*
 * Joins each name that a body reads to its one definition, and puts the nodes in order.
 *
 * The tables are sorted, not hashed, so no choice of names makes them slow.
 */
#include <stdio.h>
#include <stdlib.h>

#include "import.h"

const char *weft_onnx_node_name(const struct body *body, const struct node *node,
				char text[NODE_NAME_SIZE])
{
	if (*node->proto->name)
		return node->proto->name;
	snprintf(text, NODE_NAME_SIZE, "%.64s#%td", node->proto->op_type, node - body->nodes);
	return text;
}

int weft_onnx_locate_error(const struct body *body, int err)
{
	return err && body->title ? fail(err, "%s: %s", body->title, weft_last_error()) : err;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return strcmp(a->name, b->name);
}

static struct symbol *find_among(struct symbol *symbols, size_t count, const char *name)
{
	const struct symbol key = { .name = name };

	return bsearch(&key, symbols, count, sizeof(key), compare_symbols);
}

/* In @body, or else in the bodies around it. */
static struct symbol *find(const struct body *body, const char *name)
{
	struct symbol *symbol = NULL;

	for (; body && !symbol; body = body->outer)
		symbol = find_among(body->symbols, body->nr_symbols, name);
	return symbol;
}

static void define(struct body *body, const char *name, struct node *writer,
		   struct constant *initializer)
{
	if (*name)
		body->symbols[body->nr_symbols++] =
			(struct symbol){ name, body, writer, initializer };
}

static int sort_symbols(struct body *body)
{
	struct symbol *symbols = body->symbols;
	char text[NODE_NAME_SIZE];

	qsort(symbols, body->nr_symbols, sizeof(*symbols), compare_symbols);
	for (size_t i = 1; i < body->nr_symbols; i++) {
		struct node *writer = symbols[i].writer ? symbols[i].writer : symbols[i - 1].writer;

		if (compare_symbols(&symbols[i - 1], &symbols[i]))
			continue;
		if (!writer)
			return fail(-EINVAL, "\"%s\" is defined twice", symbols[i].name);
		return fail(-EINVAL, "node \"%s\" writes \"%s\", which is defined twice",
			    weft_onnx_node_name(body, writer, text), symbols[i].name);
	}
	return 0;
}

static int allocate(struct import *import, struct body *body, size_t nr_initializers,
		    size_t nr_inputs, size_t nr_outputs)
{
	size_t count = nr_initializers + nr_inputs;

	for (size_t i = 0; i < body->nr_nodes; i++)
		count += body->nodes[i].proto->n_output;
	body->symbols = weft_onnx_alloc(import, count, sizeof(*body->symbols));
	body->inputs = weft_onnx_alloc(import, nr_inputs, sizeof(struct symbol *));
	body->outputs = weft_onnx_alloc(import, nr_outputs, sizeof(struct symbol *));
	body->nr_inputs = nr_inputs;
	body->nr_outputs = nr_outputs;
	return body->symbols && body->inputs && body->outputs ? 0 : no_memory();
}

static int define_results(struct body *body)
{
	for (struct node *node = body->nodes; node < body->nodes + body->nr_nodes; node++)
		for (size_t i = 0; i < node->proto->n_output; i++)
			define(body, node->proto->output[i], node, NULL);
	return sort_symbols(body);
}

int weft_onnx_define_graph(struct import *import, struct body *body)
{
	const Onnx__Graph *graph = body->proto;
	size_t count = graph->n_initializer + graph->n_sparse_initializer;
	struct constant *next = weft_onnx_alloc(import, count, sizeof(*next));
	int err;

	if (!next)
		return no_memory();
	err = allocate(import, body, count, graph->n_input, graph->n_output);
	if (err)
		return err;
	for (size_t i = 0; i < graph->n_initializer; i++, next++) {
		next->dense = graph->initializer[i];
		define(body, next->dense->name, NULL, next);
	}
	for (size_t i = 0; i < graph->n_sparse_initializer; i++, next++) {
		next->sparse = graph->sparse_initializer[i];
		if (next->sparse->values)
			define(body, next->sparse->values->name, NULL, next);
	}
	err = sort_symbols(body);
	if (err)
		return err;

	/* An input may have an initialiser, as all do in older models. */
	count = body->nr_symbols;
	for (size_t i = 0; i < graph->n_input; i++)
		if (!find_among(body->symbols, count, graph->input[i]->name))
			define(body, graph->input[i]->name, NULL, NULL);
	return define_results(body);
}

int weft_onnx_define_function(struct import *import, struct body *body)
{
	const Onnx__Function *function = body->function->proto;
	int err = allocate(import, body, 0, function->n_input, function->n_output);

	if (err)
		return err;
	for (size_t i = 0; i < function->n_input; i++)
		define(body, function->input[i], NULL, NULL);
	return define_results(body);
}

/* Notes that @reader, or an output if that is NULL, reads @symbol. */
static int depend(struct import *import, const struct body *body, struct node *reader,
		  struct symbol *symbol)
{
	struct dependency *dependency;
	char text[NODE_NAME_SIZE];

	for (; body != symbol->body; body = body->outer)
		reader = body->owner;
	if (!reader || !symbol->writer)
		return 0;
	/* Read in the file's order, this is the outer value; read in any order, the inner one. */
	if (symbol->writer >= reader && find(body->outer, symbol->name))
		return fail(-EINVAL, "node \"%s\" redefines \"%s\" after it has been read",
			    weft_onnx_node_name(body, symbol->writer, text), symbol->name);
	dependency = weft_onnx_alloc(import, 1, sizeof(*dependency));
	if (!dependency)
		return no_memory();
	*dependency = (struct dependency){ reader->waits_for, symbol };
	reader->waits_for = dependency;
	return 0;
}

static int link_node(struct import *import, const struct body *body, struct node *node)
{
	const Onnx__Node *proto = node->proto;
	char text[NODE_NAME_SIZE];
	int err = 0;

	node->inputs =
		weft_onnx_alloc(import, proto->n_input + proto->n_output, sizeof(struct symbol *));
	if (!node->inputs)
		return no_memory();
	node->outputs = node->inputs + proto->n_input;
	for (size_t i = 0; i < proto->n_output; i++)
		node->outputs[i] = *proto->output[i] ? find(body, proto->output[i]) : NULL;
	for (size_t i = 0; !err && i < proto->n_input; i++) {
		if (!*proto->input[i])
			continue;
		node->inputs[i] = find(body, proto->input[i]);
		if (!node->inputs[i])
			return fail(-EINVAL, "node \"%s\" reads \"%s\", which nothing defines",
				    weft_onnx_node_name(body, node, text), proto->input[i]);
		err = depend(import, body, node, node->inputs[i]);
	}
	return err;
}

int weft_onnx_link(struct import *import, struct body *body)
{
	const Onnx__Graph *graph = body->proto;
	int err = 0;

	for (size_t i = 0; i < body->nr_inputs; i++) {
		body->inputs[i] =
			find(body, graph ? graph->input[i]->name : body->function->proto->input[i]);
		if (!body->inputs[i])
			return fail(-EINVAL, "input %zu has no name", i);
	}
	if (!body->nr_outputs)
		return fail(-EINVAL, "the graph has no outputs");
	for (size_t i = 0; !err && i < body->nr_outputs; i++) {
		const char *name =
			graph ? graph->output[i]->name : body->function->proto->output[i];

		body->outputs[i] = find(body, name);
		if (!body->outputs[i])
			return fail(-EINVAL, "nothing defines output \"%s\"", name);
		err = depend(import, body, NULL, body->outputs[i]);
	}
	for (size_t i = 0; !err && i < body->nr_nodes; i++)
		err = link_node(import, body, &body->nodes[i]);
	return err;
}

/* Depth first, without recursion, since a chain can be long. Sorted nodes keep their order. */
static int place(struct body *body, struct node *node, size_t *nr_placed)
{
	char text[NODE_NAME_SIZE];

	while (node) {
		const struct symbol *symbol;

		node->state = OPEN;
		if (!node->waits_for) {
			node->state = PLACED;
			body->order[(*nr_placed)++] = node;
			node = node->reader;
			continue;
		}
		symbol = node->waits_for->symbol;
		node->waits_for = node->waits_for->next;
		if (symbol->writer->state == OPEN)
			return fail(-EINVAL, "node \"%s\" is in a cycle, through its input \"%s\"",
				    weft_onnx_node_name(body, node, text), symbol->name);
		if (symbol->writer->state == UNSEEN) {
			symbol->writer->reader = node;
			node = symbol->writer;
		}
	}
	return 0;
}

int weft_onnx_order(struct import *import, struct body *body)
{
	size_t nr_placed = 0;
	int err = 0;

	body->order = weft_onnx_alloc(import, body->nr_nodes, sizeof(struct node *));
	if (!body->order)
		return no_memory();
	for (size_t i = 0; !err && i < body->nr_nodes; i++)
		if (body->nodes[i].state == UNSEEN)
			err = place(body, &body->nodes[i], &nr_placed);
	return err;
}
