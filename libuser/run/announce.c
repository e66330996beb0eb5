// SPDX-License-Identifier: MIT
/* The events of a set-up, and what listeners may ask of it: taps, and more rounds of planning. */
#include <stdlib.h>
#include <string.h>

#include "run/setup.h"

#define NODE_EVENTS WEFT_EVENT_RANGE(WEFT_EVENT_NODE_START, WEFT_EVENT_NODE_FINISHED)
#define TAP_ALIGNMENT 64

struct announcer {
	struct weft_setup *setup;
	const struct weft_ir *ir;
	const char *id;
	uint32_t first_tap; /* of the node that is being announced */
	struct weft_tap tap; /* that is being added */
	uint32_t round;
	bool again;
};

static void tell(struct announcer *announcer, const struct weft_graph *graph,
		 struct weft_event event)
{
	event.graph = (struct weft_graph *)graph;
	event.operation = announcer->id;
	weft_hub_send(graph->hub, &event, announcer);
}

static int describe_again(struct weft_setup *setup)
{
	weft_description_destroy(atomic_exchange(&setup->description, NULL));
	return weft_setup_describe(setup);
}

/* A parent comes before what is nested in it, so a listener added here hears of the next level. */
static void announce_subgraphs(struct announcer *announcer)
{
	const struct weft_ir *ir = announcer->ir;

	for (uint32_t i = 0; i < ir->nr_origins; i++) {
		const struct weft_node *node = ir->origins[i]->node;

		for (const struct weft_body *body = node->bodies;
		     body < node->bodies + node->nr_bodies; body++)
			if (node == ir->host || body == ir->origins[i]->inlined)
				tell(announcer, node->graph,
				     (struct weft_event){
					     .kind = WEFT_EVENT_SUBGRAPH,
					     .node = &announcer->setup->description->nodes[i],
					     .subgraph = body->graph,
					     .name = body->name,
				     });
	}
}

static void announce_node(struct announcer *announcer, uint32_t index)
{
	const struct weft_description *description = announcer->setup->description;
	const struct weft_graph *graph = announcer->ir->origins[index]->node->graph;
	struct weft_event event = { .kind = WEFT_EVENT_NODE_START,
				    .node = &description->nodes[index] };

	announcer->first_tap = announcer->setup->nr_taps;
	tell(announcer, graph, event);
	for (uint32_t i = 0; i < event.node->nr_kernels; i++) {
		event.kernel = &description->kernels[event.node->kernels[i]];
		for (event.kind = WEFT_EVENT_KERNEL_START; event.kind <= WEFT_EVENT_KERNEL_END;
		     event.kind++)
			tell(announcer, graph, event);
	}
	tell(announcer, graph,
	     (struct weft_event){ .kind = WEFT_EVENT_NODE_FINISHED, .node = event.node });
}

static struct weft_prim *tapped(const struct weft_tap *tap)
{
	const struct weft_origin *origin = tap->origin;

	if (tap->flags & WEFT_EVENT_FLAG_OUTPUT)
		return tap->port < origin->node->nr_outputs ? origin->out[tap->port] : NULL;
	return tap->port < origin->node->nr_inputs ? origin->in[tap->port] : NULL;
}

static void add_tap(void *context)
{
	struct announcer *announcer = context;
	struct weft_setup *setup = announcer->setup;
	struct weft_tap *tap = &announcer->tap;
	const struct weft_prim *prim = weft_ir_stored(announcer->ir, tapped(tap));
	uint64_t bytes = 0;

	setup->scope.label = tap->origin->label;
	if (!prim)
		weft_scope_fail(&setup->scope, -ENODATA, "%s %u is absent, or is never stored",
				tap->flags ? "output" : "input", tap->port);
	for (uint32_t i = announcer->first_tap; i < setup->nr_taps; i++)
		if (setup->taps[i].flags == tap->flags && setup->taps[i].port == tap->port)
			return;
	tap->type = weft_prim_type(prim, setup->values);
	tap->offset = setup->taps_size;
	weft_scope_check(&setup->scope, weft_type_bytes(&tap->type, &bytes));
	setup->taps = weft_scope_grow(&setup->scope, setup->taps, setup->nr_taps, sizeof(*tap));
	setup->taps[setup->nr_taps++] = *tap;
	setup->taps_size += weft_align_up(bytes, TAP_ALIGNMENT);
}

int weft_event_tap(const struct weft_event *event, uint32_t flags, uint32_t port)
{
	struct announcer *announcer = weft_event_sender(event, NODE_EVENTS);

	if (!announcer)
		return -EINVAL;
	if (flags & ~WEFT_EVENT_FLAG_OUTPUT)
		return weft_fail(-EINVAL, "unknown flags %#x for a tap", flags);
	announcer->tap =
		(struct weft_tap){ announcer->ir->origins[event->node->index], flags, port };
	return weft_scope_run(&announcer->setup->scope, add_tap, announcer);
}

/* A tap is one more result, whose home is in the report. */
static void add_targets(void *context)
{
	struct weft_setup *setup = context;
	const struct weft_variant *variant = setup->variant;
	size_t count = variant->ir.nr_outputs;

	setup->targets =
		weft_scope_alloc(&setup->scope, count + setup->nr_taps, sizeof(*setup->targets));
	memcpy(setup->targets, variant->targets, count * sizeof(*setup->targets));
	for (uint32_t i = 0; i < setup->nr_taps; i++)
		setup->targets[count + i] = (struct weft_target){
			weft_prim_resolve(tapped(&setup->taps[i])),
			{ setup->taps[i].offset, variant->nr_slots, .shared = true },
		};
}

int weft_event_replan(const struct weft_event *event, uint64_t workspace_limit,
		      uint32_t max_streams)
{
	struct announcer *announcer =
		weft_event_sender(event, WEFT_EVENT_BIT(WEFT_EVENT_MEMORY_PLANNED));

	if (!announcer)
		return -EINVAL;
	if (max_streams > WEFT_MAX_STREAMS)
		return weft_fail(-EINVAL, "there are only %d streams", WEFT_MAX_STREAMS);
	if (announcer->round + 1 == WEFT_MAX_PLAN_ROUNDS)
		return weft_fail(-ELOOP, "memory is planned at most %d times",
				 WEFT_MAX_PLAN_ROUNDS);
	announcer->setup->limits.workspace = workspace_limit;
	announcer->setup->limits.max_streams = max_streams;
	announcer->again = true;
	return 0;
}

static int announce_order(struct announcer *announcer)
{
	const struct weft_description *description = announcer->setup->description;
	size_t count = description->recording.nr_commands;
	const struct weft_kernel_info **kernels = calloc(count + 1, sizeof(void *));

	if (!kernels)
		return weft_no_memory();
	for (size_t i = 0; i < count; i++)
		kernels[i] = &description->kernels[i];
	tell(announcer, announcer->ir->graph,
	     (struct weft_event){ .kind = WEFT_EVENT_ORDER_DETERMINED,
				  .kernels = kernels,
				  .nr_kernels = count,
				  .round = announcer->round });
	free(kernels);
	return 0;
}

static void announce_memory(struct announcer *announcer)
{
	const struct weft_setup *setup = announcer->setup;
	const struct weft_variant *variant = setup->variant;
	uint32_t own = weft_device_engine(setup->device)->flags & WEFT_ENGINE_OWN_MEMORY ?
			       WEFT_DOMAIN_ENGINE :
			       WEFT_DOMAIN_SHARED;
	struct weft_event event = { .kind = WEFT_EVENT_MEMORY_PLANNED, .round = announcer->round };
	uint64_t arena = setup->description->recording.arena_size, bytes[2] = { 0 };

	bytes[own] = arena;
	for (uint32_t i = 0; i < variant->constants.count; i++)
		bytes[own] += weft_buffer_size(variant->constants.stores[i]->buffer);
	for (uint32_t i = 0; i < weft_variant_nr_ports(variant); i++) {
		uint64_t size = 0;

		weft_type_bytes(&setup->types[i], &size);
		bytes[WEFT_DOMAIN_SHARED] += size;
	}
	for (; event.domain <= own; event.domain++) {
		event.bytes = bytes[event.domain];
		event.workspace_bytes = event.domain == own ? arena : 0;
		tell(announcer, variant->graph, event);
	}
	event.flags = WEFT_EVENT_FLAG_CLOSES_ROUND;
	event.domain = own;
	event.bytes = bytes[0] + bytes[1];
	tell(announcer, variant->graph, event);
}

int weft_setup_announce(struct weft_setup *setup, const char *id)
{
	struct announcer announcer = { setup, &setup->variant->ir, id };
	int err = weft_setup_describe(setup);

	if (err)
		return err;
	announce_subgraphs(&announcer);
	setup->stamp = weft_variant_stamp(setup->variant);
	for (uint32_t i = 0; i < announcer.ir->nr_origins; i++)
		announce_node(&announcer, i);
	if (setup->nr_taps)
		err = weft_scope_run(&setup->scope, add_targets, setup) ?: describe_again(setup);

	for (; !err; announcer.round++) {
		announcer.again = false;
		err = announce_order(&announcer);
		if (!err)
			announce_memory(&announcer);
		if (!announcer.again)
			break;
		err = describe_again(setup);
	}
	return err;
}
