// SPDX-License-Identifier: MIT
/* Compiling a segment for symbolic shapes. */
#include <stdlib.h>
#include <string.h>

#include "compile/passes.h"
#include "run/model.h"

struct placing {
	const struct weft_model *model;
	struct weft_variant *variant;
};

static bool same_hub(const void *a, const void *b)
{
	return a == b;
}

static void list_hubs(struct weft_variant *variant)
{
	struct weft_ir *ir = &variant->ir;
	struct weft_set seen = { 0 };

	for (uint32_t i = 0; i <= ir->nr_origins; i++) {
		const struct weft_graph *graph = i ? ir->origins[i - 1]->node->graph : ir->graph;
		uint64_t hash = weft_hash(0, graph->id);

		if (weft_set_find(&seen, hash, graph->hub, same_hub))
			continue;
		weft_set_add(&ir->scope, &seen, hash, graph->hub);
		variant->hubs = weft_scope_grow(&ir->scope, variant->hubs, variant->nr_hubs,
						sizeof(void *));
		variant->hubs[variant->nr_hubs++] = graph->hub;
	}
}

static void place_ports(void *context)
{
	const struct placing *placing = context;
	struct weft_variant *variant = placing->variant;
	struct weft_ir *ir = &variant->ir;
	/* With host stages, a later segment may still read an input. */
	bool whole = ir->graph == placing->model->graph && ir->last && !ir->start.node &&
		     !ir->start.progress;
	uint32_t slot = WEFT_FIRST_PORT_SLOT;

	for (uint32_t i = 0; i < ir->nr_inputs; i++)
		ir->inputs[i]->home = (struct weft_home){
			.slot = slot++,
			.shared = true,
			.donated = whole && !ir->stores && placing->model->donated[i],
		};
	for (uint32_t i = 0; ir->stores && i < ir->caching.count; i++)
		ir->stores[i].store->home.slot =
			WEFT_FIRST_PORT_SLOT + ir->caching.entries[i].input;
	weft_ir_sort(ir, ir->outputs, ir->nr_outputs);
	variant->targets = weft_scope_alloc(&ir->scope, ir->nr_outputs, sizeof(*variant->targets));
	for (uint32_t i = 0; i < ir->nr_outputs; i++)
		variant->targets[i] =
			(struct weft_target){ ir->outputs[i], { .slot = slot++, .shared = true } };
	for (uint32_t i = 0; ir->stores && i < ir->caching.count; i++)
		variant->targets[ir->caching.entries[i].output].is_store = true;
	if (ir->stores)
		weft_stages_find(ir, &variant->stages);
	list_hubs(variant);
}

int weft_variant_create(struct weft_model *model, struct weft_graph *graph,
			struct weft_position start, const struct weft_feed *feed,
			struct weft_variant **variant)
{
	struct weft_variant *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return weft_no_memory();
	new->references = 1;
	new->graph = weft_graph_retain(graph);
	err = weft_graph_lower(graph, start, feed, &new->ir);
	new->nr_slots = WEFT_FIRST_PORT_SLOT + weft_variant_nr_ports(new);
	if (!err)
		err = weft_passes_run(&new->ir, weft_device_engine(model->device),
				      model->options.flags);
	if (!err)
		err = weft_constants_place(&model->constants, model->device, &new->ir,
					   new->nr_slots, &new->constants);
	if (!err)
		err = weft_scope_run(&new->ir.scope, place_ports, &(struct placing){ model, new });
	if (err) {
		weft_variant_release(new);
		return err;
	}
	new->nr_slots += new->constants.count;
	*variant = new;
	return 0;
}

void weft_variant_release(struct weft_variant *variant)
{
	if (!variant || --variant->references)
		return;
	weft_holding_release(&variant->constants);
	weft_arena_free(&variant->ir.scope.arena);
	weft_graph_release(variant->graph);
	free(variant);
}

bool weft_variant_serves(const struct weft_variant *variant, const struct weft_feed *feed)
{
	const struct weft_caching *ours = &variant->ir.caching, *theirs = feed->caching;

	if (!theirs)
		return !ours->count;
	return ours->count == theirs->count &&
	       !memcmp(ours->entries, theirs->entries, ours->count * sizeof(*ours->entries));
}

bool weft_variant_holds(const struct weft_variant *variant, const struct weft_feed *feed,
			int64_t *values)
{
	const struct weft_ir *ir = &variant->ir;

	for (uint32_t i = 0; i < ir->nr_inputs; i++) {
		const struct weft_prim *input = ir->inputs[i];
		const struct weft_type *given = &feed->types[input->p.input];

		if (input->dtype != given->dtype || input->shape.rank != given->rank)
			return false;
	}
	return weft_variant_serves(variant, feed) && weft_sym_evaluate(&ir->syms, feed, values);
}

bool weft_variant_wants(const struct weft_variant *variant, uint64_t kinds)
{
	for (uint32_t i = 0; i < variant->nr_hubs; i++)
		if (weft_hub_wants(variant->hubs[i], kinds))
			return true;
	return false;
}

uint64_t weft_variant_stamp(const struct weft_variant *variant)
{
	uint64_t stamp = 0;

	for (uint32_t i = 0; i < variant->nr_hubs; i++)
		if (weft_hub_wants(variant->hubs[i], WEFT_SETUP_EVENTS))
			stamp = weft_hash(stamp, variant->hubs[i]->version) | 1;
	return stamp;
}

void weft_variant_bind_constants(const struct weft_variant *variant, struct weft_region *regions)
{
	regions += WEFT_FIRST_PORT_SLOT + weft_variant_nr_ports(variant);
	for (uint32_t i = 0; i < variant->constants.count; i++) {
		struct weft_buffer *buffer = variant->constants.stores[i]->buffer;

		regions[i] = (struct weft_region){ buffer, 0, weft_buffer_size(buffer) };
	}
}
