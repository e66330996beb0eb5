// SPDX-License-Identifier: MIT
/*
 * Joins each name that a graph reads to its one definition, and puts the nodes in order.
 *
 * The table is sorted, not hashed, so no choice of names makes it slow.
 */
#include <stdio.h>
#include <stdlib.h>

#include "import.h"

const char *weft_onnx_node_name(const struct import *import, size_t index,
				char text[NODE_NAME_SIZE])
{
	const Onnx__Node *node = import->model->graph->node[index];

	if (*node->name)
		return node->name;
	snprintf(text, NODE_NAME_SIZE, "%.64s#%zu", node->op_type, index);
	return text;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return strcmp(a->name, b->name);
}

struct symbol *weft_onnx_symbol(const struct import *import, const char *name)
{
	const struct symbol key = { .name = name };

	return bsearch(&key, import->symbols, import->nr_symbols, sizeof(key), compare_symbols);
}

static void define(struct import *import, struct symbol symbol)
{
	if (*symbol.name)
		import->symbols[import->nr_symbols++] = symbol;
}

static int sort_symbols(struct import *import)
{
	struct symbol *symbols = import->symbols;
	char text[NODE_NAME_SIZE];

	qsort(symbols, import->nr_symbols, sizeof(*symbols), compare_symbols);
	for (size_t i = 1; i < import->nr_symbols; i++) {
		size_t node = symbols[i].node != NO_NODE ? symbols[i].node : symbols[i - 1].node;

		if (compare_symbols(&symbols[i - 1], &symbols[i]))
			continue;
		if (node == NO_NODE)
			return fail(-EINVAL, "\"%s\" is defined twice", symbols[i].name);
		return fail(-EINVAL, "node \"%s\" writes \"%s\", which is defined twice",
			    weft_onnx_node_name(import, node, text), symbols[i].name);
	}
	return 0;
}

static int define_all(struct import *import)
{
	const Onnx__Graph *graph = import->model->graph;
	size_t count = graph->n_initializer + graph->n_sparse_initializer + graph->n_input;
	struct import constants;
	int err;

	for (size_t i = 0; i < graph->n_node; i++)
		count += graph->node[i]->n_output;
	import->symbols = calloc(count + 1, sizeof(*import->symbols));
	if (!import->symbols)
		return no_memory();

	for (size_t i = 0; i < graph->n_initializer; i++) {
		Onnx__Tensor *tensor = graph->initializer[i];

		define(import, (struct symbol){ tensor->name, NO_NODE, tensor });
	}
	for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
		Onnx__Tensor *tensor = graph->sparse_initializer[i]->values;

		if (tensor)
			define(import, (struct symbol){ tensor->name, NO_NODE, tensor, true });
	}
	err = sort_symbols(import);
	if (err)
		return err;

	/* Older models list their initialisers as inputs too. */
	constants = (struct import){ .symbols = import->symbols, .nr_symbols = import->nr_symbols };
	for (size_t i = 0; i < graph->n_input; i++) {
		const char *name = graph->input[i]->name;

		if (!*name)
			return fail(-EINVAL, "input %zu has no name", i);
		if (!weft_onnx_symbol(&constants, name))
			define(import, (struct symbol){ name, NO_NODE });
	}
	for (size_t i = 0; i < graph->n_node; i++)
		for (size_t j = 0; j < graph->node[i]->n_output; j++)
			define(import, (struct symbol){ graph->node[i]->output[j], i });
	return sort_symbols(import);
}

struct visit {
	enum {
		UNSEEN,
		OPEN,
		PLACED
	} state;
	size_t next_input;
	size_t reader; /* the node to go back to */
};

/* Depth first, without recursion, since a chain can be long. Sorted nodes keep their order. */
static int place(struct import *import, struct visit *visits, size_t at, size_t *nr_placed)
{
	char text[NODE_NAME_SIZE];

	visits[at] = (struct visit){ .state = OPEN, .reader = NO_NODE };
	while (at != NO_NODE) {
		const Onnx__Node *node = import->model->graph->node[at];
		struct symbol *symbol;
		const char *name;

		if (visits[at].next_input == node->n_input) {
			visits[at].state = PLACED;
			import->order[(*nr_placed)++] = at;
			at = visits[at].reader;
			continue;
		}
		name = node->input[visits[at].next_input++];
		if (!*name)
			continue;
		symbol = weft_onnx_symbol(import, name);
		if (!symbol)
			return fail(-EINVAL, "node \"%s\" reads \"%s\", which nothing defines",
				    weft_onnx_node_name(import, at, text), name);
		symbol->read = true;
		if (symbol->node == NO_NODE || visits[symbol->node].state == PLACED)
			continue;
		if (visits[symbol->node].state == OPEN)
			return fail(-EINVAL, "node \"%s\" is in a cycle, through its input \"%s\"",
				    weft_onnx_node_name(import, at, text), name);
		visits[symbol->node] = (struct visit){ .state = OPEN, .reader = at };
		at = symbol->node;
	}
	return 0;
}

static int order_nodes(struct import *import)
{
	size_t nr_nodes = import->model->graph->n_node, nr_placed = 0;
	struct visit *visits = calloc(nr_nodes + 1, sizeof(*visits));
	int err = 0;

	import->order = calloc(nr_nodes + 1, sizeof(*import->order));
	if (!visits || !import->order)
		err = no_memory();
	for (size_t i = 0; !err && i < nr_nodes; i++)
		if (visits[i].state == UNSEEN)
			err = place(import, visits, i, &nr_placed);
	free(visits);
	return err;
}

int weft_onnx_resolve(struct import *import)
{
	const Onnx__Graph *graph = import->model->graph;
	int err = define_all(import);

	if (err)
		return err;
	if (!graph->n_output)
		return fail(-EINVAL, "the graph has no outputs");
	for (size_t i = 0; i < graph->n_output; i++) {
		struct symbol *symbol = weft_onnx_symbol(import, graph->output[i]->name);

		if (!symbol)
			return fail(-EINVAL, "nothing defines output \"%s\"",
				    graph->output[i]->name);
		symbol->read = true;
	}
	return order_nodes(import);
}
