// SPDX-License-Identifier: MIT
/* A graph's life, its inputs, outputs and constants, and what it takes from its parent. */
#include <stdlib.h>
#include <string.h>

#include "base/listeners.h"
#include "graph/graph.h"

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
	struct weft_value *value;
};

static void destroy(void *object)
{
	struct weft_graph *graph = object;

	for (struct weft_keeper *keeper = graph->keepers; keeper; keeper = keeper->next)
		keeper->release(keeper->object);
	weft_hub_release(graph->hub);
	weft_arena_free(&graph->scope.arena);
	free(graph);
}

int weft_graph_create(struct weft_graph **graph)
{
	static _Atomic uint64_t last_id;
	struct weft_graph *new = calloc(1, sizeof(*new));

	if (!new || weft_hub_create(&new->hub)) {
		free(new);
		return weft_no_memory();
	}
	new->root = new;
	new->references = 1;
	new->id = ++last_id;
	*graph = new;
	return 0;
}

static int check_open(const struct weft_graph *graph)
{
	for (; graph; graph = graph->parent)
		if (graph->frozen)
			return weft_fail(-EPERM, "the graph cannot change once it is part of a "
						 "model or of another graph");
	return 0;
}

int weft_graph_create_nested(struct weft_graph *parent, struct weft_graph **graph)
{
	struct weft_graph *new;
	int err;

	if (parent->depth == WEFT_MAX_NESTING)
		return weft_fail(-E2BIG, "graphs nest at most %d deep", WEFT_MAX_NESTING);
	err = weft_graph_create(&new);
	if (err)
		return err;
	err = weft_graph_keep(parent, destroy, new);
	if (err) {
		destroy(new);
		return err;
	}
	new->root = parent->root;
	new->parent = parent;
	new->depth = parent->depth + 1;
	*graph = weft_graph_retain(new);
	return 0;
}

struct weft_graph *weft_graph_retain(struct weft_graph *graph)
{
	if (graph)
		graph->root->references++;
	return graph;
}

void weft_graph_release(struct weft_graph *graph)
{
	if (graph && !--graph->root->references)
		destroy(graph->root);
}

int weft_graph_freeze(struct weft_graph *graph)
{
	if (graph->parent)
		return weft_fail(-EINVAL, "a nested graph runs only as part of its parent");
	weft_graph_retain(graph)->frozen = true;
	return 0;
}

int weft_graph_change(struct weft_graph *graph, void (*work)(void *context), void *context)
{
	int err = check_open(graph);

	return err ? err : weft_scope_run(&graph->scope, work, context);
}

/* Reserves the next port, and labels the scope with it. */
static struct weft_port *begin_port(struct change *change, struct weft_ports *ports,
				    const char *kind)
{
	struct weft_graph *graph = change->graph;
	struct weft_scope *scope = &graph->scope;
	struct weft_port *port;

	if (!change->name)
		weft_scope_fail(scope, -EINVAL, "an %s needs a name", kind);
	if (graph->inputs.count + graph->outputs.count == WEFT_MAX_PORTS)
		weft_scope_fail(scope, -E2BIG, "a graph has at most %d inputs and outputs",
				WEFT_MAX_PORTS);
	ports->items = weft_scope_grow(scope, ports->items, ports->count, sizeof(*port));
	port = &ports->items[ports->count];
	port->name = weft_scope_print(scope, "%s", change->name);
	scope->label = port->label =
		weft_scope_print(scope, "%s \"" WEFT_LABEL_NAME "\"", kind, change->name);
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
	if (smallest.dtype == WEFT_ANY_DTYPE)
		smallest.dtype = WEFT_BOOL;
	if (smallest.rank == WEFT_DYNAMIC)
		smallest.rank = 0;
	for (int i = 0; i < smallest.rank && i < WEFT_MAX_RANK; i++)
		if (smallest.dims[i] == WEFT_DYNAMIC)
			smallest.dims[i] = 1;
	weft_scope_check(scope, weft_type_bytes(&smallest, &bytes));

	change->value = port->value = weft_scope_alloc(scope, 1, sizeof(*port->value));
	*port->value = (struct weft_value){ graph, graph->nr_values++, .type = *change->type,
					    .input = ++graph->inputs.count };
}

int weft_graph_add_input(struct weft_graph *graph, const char *name, const struct weft_type *type,
			 struct weft_value **value)
{
	struct change change = { graph, name, type };
	int err = weft_graph_change(graph, add_input, &change);

	if (!err)
		*value = change.value;
	return err;
}

int weft_graph_set_axis_name(struct weft_graph *graph, size_t input, size_t axis, const char *name)
{
	const struct weft_type *type = weft_graph_input_type(graph, input);
	int err = check_open(graph);

	if (err)
		return err;
	if (!name || !type || type->rank < 0 || axis >= (size_t)type->rank)
		return weft_fail(-EINVAL, "input %zu has no axis %zu, or the name is NULL", input,
				 axis);
	name = weft_arena_copy(&graph->scope.arena, name, strlen(name) + 1, 1);
	if (!name)
		return weft_no_memory();
	graph->inputs.items[input].axis_names[axis] = name;
	return 0;
}

static bool imports(const void *item, const void *outer)
{
	return ((const struct weft_import *)item)->outer == outer;
}

static void add_import(void *context)
{
	struct change *change = context;
	struct weft_graph *graph = change->graph;
	struct weft_scope *scope = &graph->scope;
	struct weft_value *outer = change->value;
	uint64_t hash = weft_hash(0, (uintptr_t)outer);
	struct weft_import *import = weft_set_find(&graph->import_set, hash, outer, imports);

	if (!import) {
		import = weft_scope_alloc(scope, 1, sizeof(*import));
		*import = (struct weft_import){ outer, weft_scope_alloc(scope, 1, sizeof(*outer)) };
		*import->inner = (struct weft_value){ graph, graph->nr_values++, outer->constant,
						      outer->type, outer->data };
		graph->imports =
			weft_scope_grow(scope, graph->imports, graph->nr_imports, sizeof(*import));
		weft_set_add(scope, &graph->import_set, hash, import);
		if (!outer->constant)
			graph->imports[graph->nr_imports++] = *import;
	}
	change->value = import->inner;
}

int weft_graph_reach(struct weft_graph *graph, struct weft_value **value)
{
	struct change change = { graph, .value = *value };
	int err;

	if (!*value || (*value)->graph == graph || !graph->parent)
		return 0;
	err = weft_graph_reach(graph->parent, &change.value);
	if (err || change.value->graph != graph->parent)
		return err;
	err = weft_graph_change(graph, add_import, &change);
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
	port->value->needed_until = UINT32_MAX;
	graph->outputs.count++;
}

int weft_graph_add_output(struct weft_graph *graph, const char *name, struct weft_value *value)
{
	struct change change = { graph, name, .value = value };
	int err = weft_graph_reach(graph, &change.value);

	return err ?: weft_graph_change(graph, add_output, &change);
}

int weft_graph_hint_output(struct weft_graph *graph, size_t output, const struct weft_type *type)
{
	struct weft_type hint = *type;
	uint64_t bytes;
	int err;

	if (output >= graph->outputs.count)
		return weft_fail(-EINVAL, "the graph has no output %zu", output);
	if (hint.rank == WEFT_DYNAMIC)
		hint.rank = 0;
	for (int i = 0; i < hint.rank && i < WEFT_MAX_RANK; i++)
		if (hint.dims[i] == WEFT_DYNAMIC)
			hint.dims[i] = 0;
	err = check_open(graph) ?: weft_type_bytes(&hint, &bytes);
	if (!err)
		graph->outputs.items[output].hint = hint;
	return err;
}

int weft_graph_add_constant(struct weft_graph *graph, const struct weft_type *type,
			    const void *data, uint32_t flags, struct weft_value **value)
{
	struct weft_arena *arena = &graph->scope.arena;
	struct weft_value *new;
	uint64_t bytes = 0;
	int err = check_open(graph);

	if (!err)
		err = weft_constant_bytes(type, &bytes);
	if (err)
		return err;
	if (flags & ~(WEFT_CONSTANT_BORROW | WEFT_CONSTANT_MAPPED))
		return weft_fail(-EINVAL, "unknown flags %#x for a constant", flags);
	if (flags == WEFT_CONSTANT_MAPPED)
		return weft_fail(-EINVAL, "a mapped constant must also be borrowed");
	if (bytes && !data)
		return weft_fail(-EINVAL, "a constant needs data");

	if (!(flags & WEFT_CONSTANT_BORROW) || !data)
		data = weft_arena_copy(arena, data, bytes, 1);
	new = weft_arena_alloc(arena, 1, sizeof(*new));
	if (!data || !new)
		return weft_no_memory();
	*new = (struct weft_value){ graph, graph->nr_values++, true, *type, data };
	if (flags & WEFT_CONSTANT_MAPPED)
		new->mapped = true;
	*value = new;
	return 0;
}

int weft_graph_keep(struct weft_graph *graph, void (*release)(void *object), void *object)
{
	struct weft_keeper *keeper;
	int err = check_open(graph);

	if (err)
		return err;
	if (!release)
		return weft_fail(-EINVAL, "the function that releases the object is NULL");
	keeper = weft_arena_alloc(&graph->scope.arena, 1, sizeof(*keeper));
	if (!keeper)
		return weft_no_memory();
	*keeper = (struct weft_keeper){ graph->keepers, release, object };
	graph->keepers = keeper;
	return 0;
}

int weft_graph_listen(struct weft_graph *graph, uint64_t kinds, weft_listener_fn *callback,
		      void *context, struct weft_listener **listener)
{
	return weft_hub_listen(graph->hub, kinds, callback, context, listener);
}
