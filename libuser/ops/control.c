// SPDX-License-Identifier: MIT
/* Operators that run other graphs. What cannot be lowered in place is left to run/control.c. */
#include <sys/param.h>

#include "ops/control.h"
#include "ops/ops.h"

static const struct weft_body *require_body(struct weft_call *call, const char *name,
					    uint32_t nr_inputs, uint32_t least_outputs)
{
	const struct weft_attribute *attribute = weft_attr(call, name, WEFT_ATTRIBUTE_GRAPH);
	const struct weft_body *body = call->node->bodies;

	if (!attribute)
		weft_call_fail(call, "attribute \"%s\" is missing", name);
	while (body->name != attribute->name)
		body++;
	if (body->graph->inputs.count != nr_inputs || body->graph->outputs.count < least_outputs)
		weft_call_fail(call, "its %s has %u inputs and %u outputs, but needs %u and %u",
			       name, body->graph->inputs.count, body->graph->outputs.count,
			       nr_inputs, least_outputs);
	return body;
}

static void lower_call(struct weft_call *call)
{
	const struct weft_node *node = call->node;

	weft_call_inline(call, require_body(call, "body", node->nr_inputs, node->nr_outputs), 0);
}

static void lower_if(struct weft_call *call)
{
	const struct weft_body *branches[] = {
		require_body(call, "else_branch", 0, call->node->nr_outputs),
		require_body(call, "then_branch", 0, call->node->nr_outputs),
	};

	weft_input_scalar(call, 0);
	/* A merged decoder picks its pass by an input, and a cache needs the graph in one piece. */
	if (call->in[0]->kind != WEFT_PRIM_KNOWN &&
	    (call->in[0]->kind != WEFT_PRIM_INPUT || !call->ir->caching.count))
		weft_call_on_host(call);
	weft_call_inline(call, branches[*weft_call_numbers(call, 0, &(int){ 0 }) != 0], 1);
}

static void lower_loop(struct weft_call *call)
{
	const struct weft_node *node = call->node;
	uint32_t nr_inputs = MAX(node->nr_inputs, 2);

	require_body(call, "body", nr_inputs, 1 + MAX(nr_inputs - 2, node->nr_outputs));
	weft_input_scalar(call, 0);
	weft_input_scalar(call, 1);
	weft_call_on_host(call);
}

static void require_list(struct weft_call *call, const char *name, int64_t count)
{
	const struct weft_attribute *list = weft_attr(call, name, WEFT_ATTRIBUTE_INTS);

	if (list && list->count != count)
		weft_call_fail(call, "attribute \"%s\" should have %lld values, not %u", name,
			       (long long)count, list->count);
}

static void lower_scan(struct weft_call *call)
{
	int64_t nr_scanned = weft_attr_required(call, "num_scan_inputs");
	const struct weft_node *node = call->node;
	const struct weft_body *body;
	uint32_t nr_states;

	if (nr_scanned < 1 || nr_scanned > node->nr_inputs)
		weft_call_fail(call, "num_scan_inputs is %lld, but there are %u inputs",
			       (long long)nr_scanned, node->nr_inputs);
	nr_states = node->nr_inputs - (uint32_t)nr_scanned;
	body = require_body(call, "body", node->nr_inputs, MAX(nr_states, node->nr_outputs));
	require_list(call, "scan_input_axes", nr_scanned);
	require_list(call, "scan_input_directions", nr_scanned);
	require_list(call, "scan_output_axes", body->graph->outputs.count - nr_states);
	require_list(call, "scan_output_directions", body->graph->outputs.count - nr_states);
	weft_call_on_host(call);
}

const struct weft_op weft_control_ops[] = {
	{ "If", 1, lower_if, "bool -> any~*", "then_branch else_branch", WEFT_CONTROL_IF },
	{ "Loop", 1, lower_loop, "i64? bool? any~?* -> any~*", "body", WEFT_CONTROL_LOOP },
	{ "Scan", 9, lower_scan, "any~* -> any~*",
	  "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
	  "scan_output_directions",
	  WEFT_CONTROL_SCAN },
	{ "weft::Call", 1, lower_call, "any~?* -> any~*", "body", WEFT_CONTROL_CALL },
	{ 0 },
};
