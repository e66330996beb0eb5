// SPDX-License-Identifier: MIT
/* The records of a set-up's nodes and kernels, from recording it again. */
#include <stdlib.h>

#include "run/setup.h"

struct describer {
	const struct weft_setup *setup;
	const struct weft_ir *ir;
	struct weft_description *description;
	struct weft_scope *scope;
	const struct weft_recording *recording;
	uint32_t *writers; /* per block, 1 + the latest command to write it */
	bool *is_listed; /* per block: it is a node's output, or already a workspace */
};

const struct weft_prim *weft_ir_stored(const struct weft_ir *ir, struct weft_prim *prim)
{
	prim = weft_prim_resolve(prim);
	return prim && prim->index < ir->nr_ordered && ir->order[prim->index] == prim ? prim : NULL;
}

static uint32_t place_of(const struct describer *describer, uint32_t slot)
{
	const struct weft_variant *variant = describer->setup->variant;

	if (slot == WEFT_ARENA_SLOT)
		return WEFT_PLACE_ARENA;
	if (slot < WEFT_FIRST_PORT_SLOT + variant->ir.nr_inputs)
		return WEFT_PLACE_INPUT;
	if (slot < WEFT_FIRST_PORT_SLOT + weft_variant_nr_ports(variant) ||
	    slot == variant->nr_slots)
		return WEFT_PLACE_OUTPUT;
	return WEFT_PLACE_CONSTANT;
}

static struct weft_placement place_view(const struct describer *describer,
					const struct weft_cmd_view *view)
{
	struct weft_placement placement = { { view->type, view->rank }, .alias = WEFT_NO_INDEX };
	const struct weft_block *block;

	if (view->type == WEFT_CMD_ABSENT)
		return placement;
	for (int i = 0; i < view->rank; i++) {
		placement.type.dims[i] = view->shape[i];
		placement.strides[i] = view->strides[i];
	}
	block = &describer->recording->blocks[view->slot];
	placement.place = place_of(describer, block->home.slot);
	if (placement.place == WEFT_PLACE_ARENA) {
		placement.offset = block->offset;
		placement.size = block->size;
	}
	return placement;
}

static const struct weft_cmd_view *view_of(const struct describer *describer,
					   struct weft_prim *prim)
{
	const struct weft_prim *stored = weft_ir_stored(describer->ir, prim);

	return stored ? &describer->recording->views[stored->index] : NULL;
}

static struct weft_placement *place_prims(const struct describer *describer,
					  struct weft_prim *const *prims, uint32_t count)
{
	struct weft_placement *all = weft_scope_alloc(describer->scope, count, sizeof(*all));

	for (uint32_t i = 0; i < count; i++) {
		const struct weft_cmd_view *view = view_of(describer, prims[i]);

		all[i].alias = WEFT_NO_INDEX;
		if (view) {
			all[i] = place_view(describer, view);
		} else if (prims[i]) {
			all[i].type = weft_prim_type(prims[i], describer->setup->values);
			all[i].place = WEFT_PLACE_NOWHERE;
		}
	}
	return all;
}

static uint32_t find_alias(const struct describer *describer, const struct weft_origin *origin,
			   uint32_t block)
{
	for (uint32_t i = 0; i < origin->node->nr_inputs; i++) {
		const struct weft_cmd_view *in = view_of(describer, origin->in[i]);

		if (in && (in->slot == block ||
			   in->slot + 1 == describer->recording->blocks[block].overwrites))
			return i;
	}
	return WEFT_NO_INDEX;
}

static struct weft_node_info describe_node(struct describer *describer,
					   const struct weft_origin *origin)
{
	const struct weft_node *node = origin->node;
	struct weft_placement *outputs = place_prims(describer, origin->out, node->nr_outputs);
	bool constant = node != describer->ir->host;

	for (uint32_t i = 0; i < node->nr_outputs; i++) {
		const struct weft_cmd_view *view = view_of(describer, origin->out[i]);

		constant &= origin->out[i] && origin->out[i]->constant;
		if (!view)
			continue;
		describer->is_listed[view->slot] = true;
		outputs[i].alias = find_alias(describer, origin, view->slot);
	}
	return (struct weft_node_info){
		.size = sizeof(struct weft_node_info),
		.id = origin->id,
		.op = node->op->name,
		.attributes = node->attributes,
		.nr_attributes = node->nr_attributes,
		.graph_id = node->graph->id,
		.index = origin->index,
		.flags = constant ? WEFT_NODE_CONSTANT : 0,
		.inputs = place_prims(describer, origin->in, node->nr_inputs),
		.outputs = outputs,
		.nr_inputs = node->nr_inputs,
		.nr_outputs = node->nr_outputs,
	};
}

static void add_to_node(struct describer *describer, const struct weft_kernel_info *kernel,
			uint32_t block)
{
	struct weft_node_info *node = &describer->description->nodes[kernel->node_index];
	uint32_t *kernels = weft_scope_grow(describer->scope, (void *)node->kernels,
					    node->nr_kernels, sizeof(*kernels));
	struct weft_placement *workspaces;

	kernels[node->nr_kernels++] = kernel->index;
	node->kernels = kernels;
	node->stream = kernel->stream;
	if (describer->is_listed[block] || kernel->operands->place != WEFT_PLACE_ARENA)
		return;
	describer->is_listed[block] = true;
	workspaces = weft_scope_grow(describer->scope, (void *)node->workspaces,
				     node->nr_workspaces, sizeof(*workspaces));
	workspaces[node->nr_workspaces++] = *kernel->operands;
	node->workspaces = workspaces;
}

static void describe_kernel(struct describer *describer, uint32_t index)
{
	const struct weft_recorded *command = &describer->recording->commands[index];
	struct weft_kernel_info *info = &describer->description->kernels[index];
	const struct weft_cmd_view *views = weft_recorded_views(command);
	const struct weft_origin *origin = command->origin;
	uint32_t count = command->header->nr_views;
	struct weft_placement *operands =
		weft_scope_alloc(describer->scope, count, sizeof(*operands));
	uint32_t *sources = weft_scope_alloc(describer->scope, count, sizeof(*sources));

	for (uint32_t i = 0; i < count; i++) {
		operands[i] = place_view(describer, &views[i]);
		sources[i] = (views[i].type ? describer->writers[views[i].slot] : 0) - 1;
	}
	describer->writers[views->slot] = index + 1;
	/* A cut drops the origins within a nested graph that it leaves to the host. */
	if (origin && (origin->index >= describer->ir->nr_origins ||
		       describer->ir->origins[origin->index] != origin))
		origin = NULL;
	*info = (struct weft_kernel_info){
		.size = sizeof(*info),
		.kernel = weft_kernel_name(command->header->kernel),
		.node = origin ? origin->id : "",
		.output = operands->type,
		.flops = (uint64_t)command->cost.flops,
		.bytes = (uint64_t)command->cost.bytes,
		.index = index,
		.node_index = origin ? origin->index : WEFT_NO_INDEX,
		.stream = command->header->stream,
		.nr_waits = command->nr_waits,
		.waits = command->waits,
		.operands = operands,
		.nr_operands = count,
		.sources = sources,
	};
	if (origin)
		add_to_node(describer, info, views->slot);
}

static void describe(void *context)
{
	struct describer *describer = context;
	struct weft_description *description = describer->description;
	const struct weft_recording *recording = describer->recording;
	struct weft_scope *scope = describer->scope;
	const struct weft_ir *ir = describer->ir;

	describer->writers = weft_scope_alloc(scope, recording->nr_blocks, sizeof(uint32_t));
	describer->is_listed = weft_scope_alloc(scope, recording->nr_blocks, sizeof(bool));
	description->nodes = weft_scope_alloc(scope, ir->nr_origins, sizeof(*description->nodes));
	description->kernels =
		weft_scope_alloc(scope, recording->nr_commands, sizeof(*description->kernels));
	for (uint32_t i = 0; i < ir->nr_origins; i++)
		description->nodes[i] = describe_node(describer, ir->origins[i]);
	for (uint32_t i = 0; i < recording->nr_commands; i++)
		describe_kernel(describer, i);
}

int weft_setup_describe(struct weft_setup *setup)
{
	struct weft_description *new, *none = NULL;
	struct describer describer;
	int err;

	if (setup->description)
		return 0;
	new = calloc(1, sizeof(*new));
	if (!new)
		return weft_no_memory();
	describer =
		(struct describer){ setup, &setup->variant->ir, new, &new->scope, &new->recording };
	err = weft_setup_record(setup, &new->scope, &new->recording);
	if (!err)
		err = weft_scope_run(&new->scope, describe, &describer);
	if (err || !atomic_compare_exchange_strong(&setup->description, &none, new))
		weft_description_destroy(new);
	return err;
}

void weft_description_destroy(struct weft_description *description)
{
	if (description)
		weft_arena_free(&description->scope.arena);
	free(description);
}
