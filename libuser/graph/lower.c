// SPDX-License-Identifier: MIT
/* Lowering the nodes of a segment, and finding its inputs and outputs. */
#include <string.h>

#include "graph/custom.h"
#include "graph/lowering.h"
#include "graph/signature.h"

/* No operator with optional inputs takes more. */
#define MAX_OPTIONAL_INPUTS 16

struct binding {
	const struct weft_value *value;
	struct weft_prim *prim;
	/* It comes from constants alone, so a later segment lowers it again and can fold it. */
	bool repeatable;
};

static bool binds(const void *item, const void *value)
{
	return ((const struct binding *)item)->value == value;
}

static struct binding *find(const struct weft_level *level, const struct weft_value *value)
{
	return weft_set_find(&level->bindings, weft_hash(0, value->id), value, binds);
}

static struct binding *add_binding(struct weft_ir *ir, struct weft_level *level,
				   const struct binding *binding)
{
	struct binding *new = weft_scope_copy(&ir->scope, binding, 1, sizeof(*binding));

	weft_set_add(&ir->scope, &level->bindings, weft_hash(0, binding->value->id), new);
	return new;
}

bool weft_ir_takes_values(const struct weft_ir *ir, uint32_t cell)
{
	for (uint32_t i = 0; i < ir->nr_by_value; i++)
		if (ir->by_value[i] == cell)
			return true;
	return false;
}

static void check_ports(struct weft_ir *ir)
{
	if (ir->nr_inputs + ir->nr_outputs == WEFT_MAX_PORTS)
		weft_ir_fail(ir, -E2BIG, "more than %d tensors pass between two parts of the graph",
			     WEFT_MAX_PORTS);
}

/* Entries that are equally long share one sym, and so all that is computed from it. */
static void share_length(struct weft_ir *ir, uint32_t cell, struct weft_shape *shape)
{
	const struct weft_caching *caching = &ir->caching;
	struct weft_sym **length = NULL;

	for (uint32_t i = 0; i < caching->count; i++)
		if (caching->entries[i].input == cell)
			length = &shape->dims[caching->entries[i].axis];
	for (uint32_t i = 0; length && !weft_sym_is_const(*length) && i < caching->count; i++) {
		const struct weft_cached *other = &caching->entries[i];
		struct weft_sym *theirs;

		if (other->input >= cell)
			continue;
		theirs = ir->inputs[other->input]->shape.dims[other->axis];
		if (!weft_sym_is_const(theirs) && weft_sym_equal(theirs, *length)) {
			*length = theirs;
			return;
		}
	}
}

struct weft_prim *weft_lowering_input(struct weft_lowering *lowering, uint32_t cell)
{
	const struct weft_type *given = &lowering->feed->types[cell], *declared = NULL;
	struct weft_prim key = { WEFT_PRIM_INPUT, given->dtype, .shape.rank = given->rank };
	struct weft_ir *ir = lowering->ir;
	const struct weft_origin *origin = ir->origin;
	struct weft_prim *input;
	struct weft_shape shape;

	if (cell < ir->graph->inputs.count)
		declared = &ir->graph->inputs.items[cell].value->type;
	for (int i = 0; i < given->rank; i++) {
		if (!declared || declared->rank == WEFT_DYNAMIC ||
		    declared->dims[i] == WEFT_DYNAMIC)
			key.shape.dims[i] =
				weft_sym_axis(&ir->syms, cell, (uint32_t)i, given->dims[i]);
		else
			key.shape.dims[i] = weft_ir_int(ir, given->dims[i]);
	}
	share_length(ir, cell, &key.shape);
	key.p.input = cell;
	weft_ir_blame(ir, NULL);
	check_ports(ir);
	ir->inputs = weft_scope_grow(&ir->scope, ir->inputs, ir->nr_inputs, sizeof(void *));
	input = ir->inputs[ir->nr_inputs++] = weft_prim_make(ir, &key);
	if (weft_ir_takes_values(ir, cell) && weft_prim_has_type(input, WEFT_INDICES)) {
		struct weft_sym **elements = weft_lowering_elements(lowering, input, &shape);

		input = weft_prim_known(ir, input->dtype, &shape, elements);
	}
	weft_ir_blame(ir, origin);
	return input;
}

static struct weft_prim *lower_constant(struct weft_ir *ir, const struct weft_value *value)
{
	const struct weft_type *type = &value->type;
	struct weft_prim key = { WEFT_PRIM_DATA, type->dtype,
				 weft_shape_of(ir, type->dims, type->rank), .data = value->data };
	int count = weft_known_count(key.dtype, &key.shape);
	struct weft_sym *elements[WEFT_MAX_KNOWN];

	if (weft_prim_has_type(&key, WEFT_NIBBLES)) {
		struct weft_sym *length = weft_shape_product(ir, &key.shape, 0, type->rank);
		struct weft_value bytes = *value;

		bytes.type = (struct weft_type){ WEFT_UINT8, 1, { (length->hint + 1) / 2 } };
		return weft_prim_nibbles(lower_constant(ir, &bytes), key.dtype, &key.shape);
	}
	for (int i = 0; i < count; i++)
		elements[i] =
			weft_ir_int(ir, (int64_t)weft_element_bits(key.dtype, key.data, (size_t)i));
	if (count >= 0)
		return weft_prim_known(ir, key.dtype, &key.shape, elements);
	if (weft_sym_is(weft_shape_product(ir, &key.shape, 0, type->rank), 1))
		return weft_prim_fill(ir, key.dtype, &key.shape,
				      weft_element_bits(key.dtype, key.data, 0));
	key.p.data.address = (uintptr_t)value->data;
	key.p.data.mapped = value->mapped;
	return weft_prim_make(ir, &key);
}

static bool needs_lowering(const struct weft_level *level, const struct weft_value *value)
{
	return value && value->producer && !find(level, value);
}

static void lower_node(struct weft_lowering *lowering, const struct weft_node *node);

/*
 * Lowers @value again from the constants up, also past those that have a cell, so that it folds as
 * it first did. On a stack of our own, since a chain may be far deeper than a thread's.
 */
static const struct binding *repeat(struct weft_lowering *lowering, const struct weft_value *value)
{
	struct step {
		struct step *outer;
		const struct weft_node *node;
		uint32_t next_input;
	} first = { NULL, value->producer };
	struct step *step = needs_lowering(&lowering->repeated, value) ? &first : NULL;
	struct weft_ir *ir = lowering->ir;
	const struct weft_origin *origin = ir->origin;

	lowering->level = &lowering->repeated;
	while (step) {
		const struct weft_value *input;

		if (step->next_input == step->node->nr_inputs) {
			lower_node(lowering, step->node);
			step = step->outer;
			continue;
		}
		input = step->node->inputs[step->next_input++];
		if (needs_lowering(&lowering->repeated, input))
			step = weft_scope_copy(&ir->scope, &(struct step){ step, input->producer },
					       1, sizeof(*step));
	}
	lowering->level = &lowering->top;
	weft_ir_blame(ir, origin);
	return find(&lowering->repeated, value);
}

static struct binding *binding_of(struct weft_lowering *lowering, const struct weft_value *value)
{
	struct binding *found = find(lowering->level, value);
	struct binding new = { value, .repeatable = value->constant };
	uint32_t cell = weft_value_cell(value);

	if (found)
		return found;
	if (value->constant)
		new.prim = lower_constant(lowering->ir, value);
	/* An earlier segment left it out, for being repeatable. */
	else if (value->producer && lowering->feed->types[cell].dtype == WEFT_ANY_DTYPE)
		new = *repeat(lowering, value);
	else
		new.prim = weft_lowering_input(lowering, cell);
	return add_binding(lowering->ir, lowering->level, &new);
}

static struct weft_origin *add_origin(struct weft_lowering *lowering, const struct weft_node *node)
{
	const struct weft_origin *caller = lowering->level->caller;
	struct weft_ir *ir = lowering->ir;
	struct weft_scope *scope = &ir->scope;
	struct weft_origin *origin = weft_scope_alloc(scope, 1, sizeof(*origin));

	*origin = (struct weft_origin){ node, node->name, node->label, ir->nr_origins };
	if (caller) {
		origin->id = weft_scope_print(scope, "%s/%s", caller->id, node->name);
		origin->label = weft_scope_print(scope, "node \"" WEFT_LABEL_NAME "\" (%s)",
						 origin->id, node->op->name);
	}
	origin->in = weft_scope_alloc(scope, node->nr_inputs, sizeof(void *));
	origin->out = weft_scope_alloc(scope, node->nr_outputs, sizeof(void *));
	ir->origins = weft_scope_grow(scope, ir->origins, ir->nr_origins, sizeof(void *));
	return ir->origins[ir->nr_origins++] = origin;
}

static void lower_node(struct weft_lowering *lowering, const struct weft_node *node)
{
	struct weft_origin *origin = add_origin(lowering, node);
	struct weft_prim *few[MAX_OPTIONAL_INPUTS] = { 0 };
	struct weft_ir *ir = lowering->ir;
	struct weft_call call = { ir, node, few, origin->out };
	bool repeatable = !node->nr_bodies;

	weft_ir_blame(ir, origin);
	if (node->nr_inputs > ARRAY_SIZE(few))
		call.in = weft_scope_alloc(&ir->scope, node->nr_inputs, sizeof(void *));
	for (uint32_t i = 0; i < node->nr_inputs; i++) {
		const struct binding *input =
			node->inputs[i] ? binding_of(lowering, node->inputs[i]) : NULL;

		call.in[i] = origin->in[i] = input ? input->prim : NULL;
		repeatable &= !input || input->repeatable;
	}
	weft_signature_lower(&call);
	if (weft_node_has_callback(node))
		weft_call_on_host(&call);
	for (uint32_t i = 0; i < node->nr_outputs; i++)
		repeatable &= call.out[i]->constant;
	for (uint32_t i = 0; i < node->nr_outputs; i++)
		add_binding(ir, lowering->level,
			    &(struct binding){ &node->outputs[i], call.out[i], repeatable });
}

static void pass_input(struct weft_ir *ir, struct weft_level *level, const struct weft_port *port,
		       struct weft_prim *prim)
{
	const struct weft_type *declared = &port->value->type;
	bool fits = (declared->dtype == WEFT_ANY_DTYPE || declared->dtype == prim->dtype) &&
		    (declared->rank == WEFT_DYNAMIC || declared->rank == prim->shape.rank);
	char text[WEFT_TYPE_TEXT_SIZE];

	for (int i = 0; fits && i < declared->rank; i++)
		fits = declared->dims[i] == WEFT_DYNAMIC ||
		       weft_sym_equals(prim->shape.dims[i], declared->dims[i]);
	if (!fits)
		weft_ir_fail(ir, -EINVAL, "%s: expected %s, but got %s", port->label,
			     weft_type_format(declared, text), weft_prim_text(prim));
	add_binding(ir, level, &(struct binding){ port->value, prim });
}

void weft_call_inline(struct weft_call *call, const struct weft_body *body, uint32_t first)
{
	const struct weft_graph *graph = body->graph;
	struct weft_ir *ir = call->ir;
	struct weft_lowering *lowering = ir->lowering;
	struct weft_level level = { .caller = ir->origin }, *outer = lowering->level;

	ir->origins[level.caller->index]->inlined = body;
	for (uint32_t i = first, port = 0; i < call->node->nr_inputs; i++)
		if (call->in[i])
			pass_input(ir, &level, &graph->inputs.items[port++], call->in[i]);
	for (uint32_t i = 0; i < graph->nr_imports; i++)
		add_binding(
			ir, &level,
			&(struct binding){ graph->imports[i].inner,
					   binding_of(lowering, graph->imports[i].outer)->prim });

	lowering->level = &level;
	for (uint32_t i = 0; i < graph->nr_nodes; i++)
		lower_node(lowering, graph->nodes[i]);
	weft_ir_blame(ir, level.caller);
	for (uint32_t i = 0; i < call->node->nr_outputs; i++)
		call->out[i] = binding_of(lowering, graph->outputs.items[i].value)->prim;
	lowering->level = outer;
}

bool weft_lowering_resumes(const struct weft_lowering *lowering, uint32_t progress)
{
	const struct weft_ir *ir = lowering->ir;

	return ir->origin->node == lowering->node && lowering->node->index == ir->start.node &&
	       ir->start.progress >= progress;
}

void weft_lowering_cut(struct weft_lowering *lowering, uint32_t progress)
{
	struct weft_ir *ir = lowering->ir;

	if (lowering->level == &lowering->repeated)
		weft_ir_fail(ir, -ENOTSUP, "the values that decide its shape cannot be had");
	ir->end = (struct weft_position){ lowering->node->index, progress };
	/* A nested graph that cannot be lowered whole is run by itself. */
	if (progress == WEFT_NOT_BEGUN || lowering->level != &lowering->top) {
		ir->host = lowering->node;
		ir->end = (struct weft_position){ lowering->node->index + 1 };
		while (ir->origins[ir->nr_origins - 1]->node != ir->host)
			ir->nr_origins--;
		ir->origins[ir->nr_origins - 1]->inlined = NULL;
	}
	lowering->level = &lowering->top;
	longjmp(lowering->cut, 1);
}

void weft_call_on_host(struct weft_call *call)
{
	weft_lowering_cut(call->ir->lowering, WEFT_NOT_BEGUN);
}

static void add_output(struct weft_ir *ir, struct weft_prim *prim, uint32_t cell)
{
	for (uint32_t i = 0; i < ir->nr_outputs; i++)
		if (ir->output_cells[i] == cell)
			return;
	if (prim->kind == WEFT_PRIM_NIBBLES)
		weft_ir_fail(ir, -ENOTSUP, "%s is not supported as a result", weft_prim_text(prim));
	check_ports(ir);
	ir->outputs = weft_scope_grow(&ir->scope, ir->outputs, ir->nr_outputs, sizeof(void *));
	ir->output_cells =
		weft_scope_grow(&ir->scope, ir->output_cells, ir->nr_outputs, sizeof(cell));
	ir->outputs[ir->nr_outputs] = prim;
	ir->output_cells[ir->nr_outputs++] = cell;
}

/* Makes sure that the cell of @value is filled once the segment has run. */
static void hand_over(struct weft_lowering *lowering, const struct weft_value *value)
{
	const struct weft_node *producer = value->producer;
	uint32_t cell = weft_value_cell(value);
	struct weft_prim *prim;

	if (!value->constant && !producer)
		return;
	/* A filled cell becomes an input, since a run that comes another way may leave it empty. */
	prim = binding_of(lowering, value)->prim;
	if (!producer || producer->index >= lowering->ir->start.node ||
	    lowering->feed->types[cell].dtype == WEFT_ANY_DTYPE)
		add_output(lowering->ir, prim, cell);
}

static void end_early(struct weft_lowering *lowering)
{
	const struct weft_node *next = lowering->node;
	struct weft_ir *ir = lowering->ir;

	weft_ir_blame(ir, NULL);
	for (uint32_t i = 0; i < next->nr_inputs; i++)
		if (next->inputs[i] && (ir->host || !next->inputs[i]->constant))
			hand_over(lowering, next->inputs[i]);
	for (uint32_t i = 0; i < next->nr_bodies; i++)
		for (uint32_t j = 0; j < next->bodies[i].graph->nr_imports; j++)
			hand_over(lowering, next->bodies[i].graph->imports[j].outer);
	for (uint32_t i = ir->start.node; i < next->index; i++) {
		const struct weft_node *node = ir->graph->nodes[i];

		for (uint32_t j = 0; j < node->nr_outputs; j++)
			if (node->outputs[j].needed_until > next->index &&
			    !find(&lowering->top, &node->outputs[j])->repeatable)
				hand_over(lowering, &node->outputs[j]);
	}
	for (uint32_t i = 0; ir->end.progress == WEFT_MEASURED && i < 2; i++)
		if (lowering->measured[i])
			add_output(ir, lowering->measured[i], weft_measure_cell(ir->graph) + i);
}

static void lower_segment(void *context)
{
	struct weft_lowering *lowering = context;
	struct weft_ir *ir = lowering->ir;
	const struct weft_graph *graph = ir->graph;

	ir->lowering = lowering;
	lowering->level = &lowering->top;
	if (lowering->feed->caching) {
		ir->caching = *lowering->feed->caching;
		ir->caching.entries =
			weft_scope_copy(&ir->scope, ir->caching.entries, ir->caching.count,
					sizeof(struct weft_cached));
	}
	for (uint32_t i = 0; !ir->start.node && !ir->start.progress && i < graph->inputs.count; i++)
		binding_of(lowering, graph->inputs.items[i].value);
	if (setjmp(lowering->cut)) {
		end_early(lowering);
		return;
	}
	for (uint32_t i = ir->start.node; i < graph->nr_nodes; i++) {
		lowering->node = graph->nodes[i];
		lower_node(lowering, lowering->node);
	}
	weft_ir_blame(ir, NULL);
	ir->last = true;
	for (uint32_t i = 0; i < graph->outputs.count; i++)
		add_output(ir, binding_of(lowering, graph->outputs.items[i].value)->prim,
			   weft_output_cell(graph, i));
}

int weft_graph_lower(const struct weft_graph *graph, struct weft_position start,
		     const struct weft_feed *feed, struct weft_ir *ir)
{
	int err;

	/* Each further round has at least one more input by value. */
	do {
		struct weft_ir fresh = { .syms.scope = &ir->scope, .graph = graph, .start = start };

		memcpy(fresh.by_value, ir->by_value, sizeof(fresh.by_value));
		fresh.nr_by_value = ir->nr_by_value;
		weft_arena_free(&ir->scope.arena);
		*ir = fresh;
		err = weft_scope_run(&ir->scope, lower_segment,
				     &(struct weft_lowering){ ir, feed });
	} while (err == -EAGAIN);
	ir->lowering = NULL;
	return err;
}
