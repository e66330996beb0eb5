// SPDX-License-Identifier: MIT
/* The registry of users' operators, and the calls into their code. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/custom.h"
#include "graph/lower.h"

#define MAX_COLUMNS 64
#define MAX_ROWS 1024

struct custom {
	struct weft_op op;
	struct weft_custom_desc desc;
	struct weft_arena arena;
	struct custom *next;
};

/* It only grows, so readers need no lock. */
static struct custom *_Atomic registry;
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;

const struct weft_op *weft_custom_find(const char *name)
{
	for (const struct custom *each = registry; each; each = each->next)
		if (!strcmp(each->op.name, name))
			return &each->op;
	return NULL;
}

const struct weft_custom_desc *weft_op_custom(const struct weft_op *op)
{
	return op->table ? &((const struct custom *)op)->desc : NULL;
}

/* Also sets the thread's message, for a callback that fails without leaving one. */
static struct weft_custom_call call_of(const struct weft_node *node)
{
	weft_set_error(0, "its callback failed");
	return (struct weft_custom_call){ sizeof(struct weft_custom_call),
					  weft_op_custom(node->op)->context,
					  node->attributes,
					  node->nr_attributes,
					  node->nr_inputs,
					  node->nr_outputs };
}

/* -EAGAIN and -ENODATA have meanings of their own in a set-up. */
static int checked(int result)
{
	return result > 0 || result == -EAGAIN || result == -ENODATA ? -EINVAL : result;
}

static int blame(const struct weft_node *node, int err)
{
	return err ? weft_fail(err, "%s: %s", node->label, weft_last_error()) : 0;
}

static int build(const struct weft_node *node, struct weft_graph *body, struct weft_value **values)
{
	static const struct weft_type any = { WEFT_ANY_DTYPE, WEFT_DYNAMIC };
	struct weft_value **outputs = values + node->nr_inputs;
	struct weft_custom_call call;
	char name[16];
	int err = 0;

	for (uint32_t i = 0; !err && i < node->nr_inputs; i++) {
		snprintf(name, sizeof(name), "%u", i);
		if (node->inputs[i])
			err = weft_graph_add_input(body, name, &any, &values[i]);
	}
	if (err)
		return err;
	call = call_of(node);
	err = checked(weft_op_custom(node->op)->lower(&call, body, values, outputs));
	for (uint32_t i = 0; !err && i < node->nr_outputs; i++) {
		snprintf(name, sizeof(name), "%u", i);
		err = weft_graph_add_output(body, name, outputs[i]);
	}
	return err;
}

int weft_custom_expand(const struct weft_node *node, struct weft_graph **body)
{
	/* An operator may lower to itself, which must end. */
	static _Thread_local int depth;
	struct weft_value **values;
	int err;

	if (!weft_op_custom(node->op) || weft_node_has_callback(node))
		return 0;
	if (depth == WEFT_MAX_NESTING)
		return weft_fail(-E2BIG, "operators lower to others at most %d deep",
				 WEFT_MAX_NESTING);
	values = calloc((size_t)node->nr_inputs + node->nr_outputs, sizeof(struct weft_value *));
	err = values ? weft_graph_create(body) : weft_no_memory();
	depth++;
	if (!err)
		err = build(node, *body, values);
	depth--;
	free(values);
	return blame(node, err);
}

/* @types has the inputs', and room for the outputs'. */
static int infer(const struct weft_node *node, struct weft_type *types)
{
	struct weft_custom_call call = call_of(node);
	int err = checked(weft_op_custom(node->op)->infer(&call, types, types + node->nr_inputs));
	uint64_t bytes;

	for (uint32_t i = 0; !err && i < node->nr_outputs; i++)
		err = weft_type_bytes(&types[node->nr_inputs + i], &bytes);
	return err;
}

/* The types of the node's inputs and outputs, in a new array. */
static struct weft_type *gather_types(const struct weft_node *node, const struct weft_type *cells)
{
	struct weft_type *types =
		calloc((size_t)node->nr_inputs + node->nr_outputs, sizeof(*types));

	for (uint32_t i = 0; types && i < node->nr_inputs; i++)
		if (node->inputs[i])
			types[i] = cells[weft_value_cell(node->inputs[i])];
	for (uint32_t i = 0; types && i < node->nr_outputs; i++)
		types[node->nr_inputs + i] = cells[weft_value_cell(&node->outputs[i])];
	return types;
}

int weft_custom_infer_cells(const struct weft_node *node, struct weft_type *cells)
{
	struct weft_type *types = gather_types(node, cells);
	int err = types ? infer(node, types) : weft_no_memory();

	for (uint32_t i = 0; !err && i < node->nr_outputs; i++)
		cells[weft_value_cell(&node->outputs[i])] = types[node->nr_inputs + i];
	free(types);
	return blame(node, err);
}

int weft_custom_compute(const struct weft_node *node, const struct weft_type *cells,
			const void *const *data)
{
	const void **tensors = calloc((size_t)node->nr_inputs + node->nr_outputs, sizeof(*tensors));
	struct weft_type *types = gather_types(node, cells);
	struct weft_custom_call call = call_of(node);
	int err = tensors && types ? 0 : weft_no_memory();

	for (uint32_t i = 0; !err && i < node->nr_inputs; i++)
		if (node->inputs[i])
			tensors[i] = data[weft_value_cell(node->inputs[i])];
	for (uint32_t i = 0; !err && i < node->nr_outputs; i++)
		tensors[node->nr_inputs + i] = data[weft_value_cell(&node->outputs[i])];
	if (!err)
		err = checked(weft_op_custom(node->op)->compute(
			&call, types, tensors, (void *const *)tensors + node->nr_inputs));
	free(types);
	free(tensors);
	return blame(node, err);
}

static void lower_custom(struct weft_call *call)
{
	const struct weft_node *node = call->node;
	struct weft_scope *scope = &call->ir->scope;
	struct weft_type *types, *outputs;
	char text[WEFT_TYPE_TEXT_SIZE];

	if (node->nr_bodies)
		weft_call_inline(call, &node->bodies[0], 0);
	if (!weft_op_custom(node->op)->infer)
		return;
	types = weft_scope_alloc(scope, (size_t)node->nr_inputs + node->nr_outputs, sizeof(*types));
	outputs = types + node->nr_inputs;
	for (uint32_t i = 0; i < node->nr_inputs; i++)
		if (call->in[i])
			types[i] = weft_prim_type(call->in[i], NULL);
	weft_scope_check(scope, infer(node, types));

	for (uint32_t i = 0; i < node->nr_outputs; i++) {
		struct weft_shape shape = weft_shape_of(call->ir, outputs[i].dims, outputs[i].rank);
		struct weft_type built;

		/* A stand-in, for the signature to be checked against. */
		if (!node->nr_bodies)
			call->out[i] = weft_prim_fill(call->ir, outputs[i].dtype, &shape, 0);
		built = weft_prim_type(call->out[i], NULL);
		if (!weft_type_equal(&built, &outputs[i]))
			weft_scope_fail(scope, -EINVAL, "output %u was inferred as %s, but is %s",
					i, weft_type_format(&outputs[i], text),
					weft_prim_text(call->out[i]));
	}
}

static int check_desc(const struct weft_custom_desc *desc)
{
	const struct weft_signature *table = &desc->signature;
	const char *separator = desc->name ? strstr(desc->name, "::") : NULL;

	if (!separator || separator == desc->name || !separator[2])
		return weft_fail(-EINVAL, "an operator's name has the form \"domain::Name\"");
	if (!desc->lower == !desc->compute || (desc->compute && !desc->infer))
		return weft_fail(-EINVAL, "%s needs either lower(), or infer() and compute()",
				 desc->name);
	if (!table->operands || !table->nr_rows || table->nr_rows > MAX_ROWS ||
	    !table->nr_outputs || table->nr_inputs > MAX_COLUMNS ||
	    table->nr_outputs > MAX_COLUMNS || table->reserved)
		return weft_fail(-EINVAL,
				 "%s needs a signature of 1 to %d rows, 1 to %d outputs and at "
				 "most as many inputs",
				 desc->name, MAX_ROWS, MAX_COLUMNS);
	return 0;
}

static bool copy_desc(struct custom *new)
{
	struct weft_custom_desc *desc = &new->desc;
	struct weft_signature *table = &desc->signature;
	const char *attributes = desc->attributes ? desc->attributes : "";

	desc->name = weft_arena_copy(&new->arena, desc->name, strlen(desc->name) + 1, 1);
	desc->attributes = weft_arena_copy(&new->arena, attributes, strlen(attributes) + 1, 1);
	table->operands =
		weft_arena_copy(&new->arena, table->operands, table->nr_rows,
				(table->nr_inputs + table->nr_outputs) * sizeof(*table->operands));
	new->op = (struct weft_op){ .name = desc->name,
				    .first_opset = 1,
				    .lower = lower_custom,
				    .attributes = desc->attributes,
				    .table = table };
	return desc->name && desc->attributes && table->operands;
}

int weft_custom_register(const struct weft_custom_desc *desc)
{
	struct custom *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return weft_no_memory();
	err = weft_struct_read(&new->desc, sizeof(new->desc), desc, "weft_custom_desc");
	err = err ?: check_desc(&new->desc);
	if (!err && !copy_desc(new))
		err = weft_no_memory();

	pthread_mutex_lock(&registry_lock);
	if (!err && (weft_custom_find(desc->name) || weft_op_find(desc->name)))
		err = weft_fail(-EEXIST, "there is already an operator %s", desc->name);
	if (!err) {
		new->next = registry;
		registry = new;
	}
	pthread_mutex_unlock(&registry_lock);
	if (err) {
		weft_arena_free(&new->arena);
		free(new);
	}
	return err;
}
