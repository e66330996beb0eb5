// SPDX-License-Identifier: MIT
/* Dividing a graph into its early and late stages, and recording those. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "compile/stages.h"

/* Stands for the start of the arena while a stage is scheduled. */
#define CARRIED_SLOT WEFT_CMD_MAX_SLOTS
#define ALIGNMENT 256

struct divider {
	struct weft_ir *ir;
	struct weft_stages *stages;
	bool *steady; /* by the id of a sym's root */
	bool *late, *early, *carried; /* by index */
};

/* Calls @visit for each sym that the commands of @prim depend on, and returns whether all hold. */
static bool all_syms(struct divider *divider, const struct weft_prim *prim,
		     bool (*visit)(struct divider *divider, struct weft_sym *sym))
{
	bool all = true;

	for (uint32_t i = 0; i < prim->nr_syms; i++)
		all &= visit(divider, prim->syms[i]);
	for (uint32_t i = 0; i <= (prim->home.slot ? 0 : prim->nr_inputs); i++) {
		const struct weft_prim *each = i ? prim->inputs[i - 1] : prim;

		for (int axis = 0; each && axis < each->shape.rank; axis++)
			all &= visit(divider, each->shape.dims[axis]);
	}
	return all;
}

static bool is_steady(struct divider *divider, struct weft_sym *sym)
{
	sym = weft_sym_root(sym);
	return weft_sym_is_const(sym) || divider->steady[sym->id];
}

static bool make_steady(struct divider *divider, struct weft_sym *sym)
{
	struct weft_stages *stages = divider->stages;

	if (is_steady(divider, sym))
		return true;
	divider->steady[weft_sym_root(sym)->id] = true;
	stages->steady = weft_scope_grow(&divider->ir->scope, stages->steady, stages->nr_steady,
					 sizeof(void *));
	stages->steady[stages->nr_steady++] = sym;
	return true;
}

/* What follows from a store is certainly late, and decides which syms count as steady. */
static void find_late(struct divider *divider)
{
	for (uint32_t i = 0; i < divider->ir->nr_ordered; i++) {
		const struct weft_prim *prim = divider->ir->order[i];

		divider->late[i] = prim->kind == WEFT_PRIM_INPUT && prim->p.cell.is_store;
		for (uint32_t j = 0; !prim->home.slot && j < prim->nr_inputs; j++)
			divider->late[i] |=
				prim->inputs[j] && divider->late[prim->inputs[j]->index];
		if (divider->late[i])
			all_syms(divider, prim, make_steady);
	}
}

static void find_early(struct divider *divider)
{
	for (uint32_t i = divider->ir->nr_ordered; i--;) {
		const struct weft_prim *prim = divider->ir->order[i];
		bool *marks;

		divider->early[i] |= !all_syms(divider, prim, is_steady);
		marks = divider->early[i] ? divider->early : divider->carried;
		for (uint32_t j = 0; !prim->home.slot && j < prim->nr_inputs; j++)
			if (prim->inputs[j])
				marks[prim->inputs[j]->index] = true;
	}
}

void weft_stages_find(struct weft_ir *ir, struct weft_stages *stages)
{
	struct weft_scope *scope = &ir->scope;
	size_t count = ir->nr_ordered;
	bool *marks = weft_scope_alloc(scope, 3 * count + ir->syms.count, sizeof(bool));
	struct divider divider = {
		ir,
		stages,
		.steady = marks + 3 * count,
		.late = marks,
		.early = marks + count,
		.carried = marks + 2 * count,
	};
	struct weft_prim **roots = weft_scope_alloc(scope, count + ir->nr_outputs, sizeof(void *));

	find_late(&divider);
	find_early(&divider);
	stages->carried = weft_scope_alloc(scope, count, sizeof(void *));
	for (uint32_t i = 0; i < count; i++) {
		if (divider.early[i])
			roots[stages->nr_early++] = ir->order[i];
		if (divider.early[i] && divider.carried[i])
			stages->carried[stages->nr_carried++] = ir->order[i];
	}
	memcpy(roots + stages->nr_early, ir->outputs, ir->nr_outputs * sizeof(void *));
	weft_ir_sort(ir, roots, stages->nr_early + ir->nr_outputs);
}

bool weft_stages_agree(const struct weft_stages *stages, const int64_t *a, const int64_t *b)
{
	for (uint32_t i = 0; i < stages->nr_steady; i++)
		if (a[stages->steady[i]->id] != b[stages->steady[i]->id])
			return false;
	return true;
}

struct staging {
	struct weft_scope *scope;
	struct weft_record_options options;
	const struct weft_stages *stages;
	enum weft_stage stage;
	uint64_t carried_size;
	struct weft_recording *recording, *late;
};

/* Places the carried primitives, which are results of one stage and sources of the other. */
static void narrow_options(void *context)
{
	struct staging *staging = context;
	struct weft_record_options *options = &staging->options;
	const struct weft_stages *stages = staging->stages;
	struct weft_target *carried = weft_scope_alloc(
		staging->scope, stages->nr_carried + options->nr_targets, sizeof(*carried));
	size_t count = 0;

	for (uint32_t i = 0; i < stages->nr_carried; i++) {
		const struct weft_prim *prim = stages->carried[i];
		struct weft_type type = weft_prim_type(prim, options->values);
		uint64_t bytes = 0;

		if (prim->home.slot && staging->stage == WEFT_LATE)
			carried[count++] = (struct weft_target){ prim, prim->home };
		if (prim->home.slot)
			continue;
		weft_scope_check(staging->scope, weft_type_bytes(&type, &bytes));
		carried[count++] =
			(struct weft_target){ prim, { staging->carried_size, CARRIED_SLOT } };
		staging->carried_size += weft_align_up(bytes, ALIGNMENT);
	}
	if (options->limits.workspace && options->limits.workspace <= staging->carried_size)
		weft_scope_fail(staging->scope, -ENOSPC,
				"the graph needs a workspace of more than %" PRIu64
				" bytes, over the limit of %" PRIu64,
				staging->carried_size, options->limits.workspace);
	if (options->limits.workspace)
		options->limits.workspace -= staging->carried_size;

	if (staging->stage == WEFT_LATE) {
		options->first = stages->nr_early;
		options->sources = carried;
		options->nr_sources = count;
		return;
	}
	for (size_t i = 0; i < options->nr_targets; i++)
		if (options->targets[i].prim->index < stages->nr_early)
			carried[count++] = options->targets[i];
	options->end = stages->nr_early;
	options->targets = carried;
	options->nr_targets = count;
}

int weft_record_stage(struct weft_scope *scope, const struct weft_record_options *options,
		      const struct weft_stages *stages, enum weft_stage stage,
		      struct weft_recording *recording)
{
	struct staging staging = { scope, *options, stages, stage };
	int err = weft_scope_run(scope, narrow_options, &staging);

	err = err ?: weft_record(scope, &staging.options, recording);
	if (err)
		return err;
	for (uint32_t i = 0; i < recording->nr_blocks; i++) {
		struct weft_block *block = &recording->blocks[i];

		if (block->home.slot == CARRIED_SLOT)
			*block = (struct weft_block){ block->size, block->home.offset };
		else
			block->offset += staging.carried_size;
	}
	for (size_t i = 0; i < recording->nr_extents; i++)
		recording->extents[i].offset += staging.carried_size;
	recording->arena_size += staging.carried_size;
	recording->lower_bound += staging.carried_size;
	recording->unshared_size += stage == WEFT_EARLY ? staging.carried_size : 0;
	return 0;
}

static void *joined(struct weft_scope *scope, const void *a, size_t nr_a, const void *b,
		    size_t nr_b, size_t size)
{
	char *both = weft_scope_alloc(scope, nr_a + nr_b, size);

	if (nr_a)
		memcpy(both, a, nr_a * size);
	if (nr_b)
		memcpy(both + nr_a * size, b, nr_b * size);
	return both;
}

/* Makes the late stage's commands and blocks follow the early one's. */
static void renumber(struct weft_recording *late, uint32_t commands, uint32_t blocks)
{
	for (size_t i = 0; i < late->nr_commands; i++) {
		struct weft_recorded *command = &late->commands[i];
		struct weft_cmd_view *views = weft_recorded_views(command);

		for (uint32_t j = 0; j < command->header->nr_views; j++)
			views[j].slot += views[j].type == WEFT_CMD_ABSENT ? 0 : blocks;
		for (uint32_t j = 0; j < command->nr_waits; j++)
			command->waits[j] += commands;
	}
	for (uint32_t i = 0; i < late->nr_blocks; i++)
		late->blocks[i].overwrites += late->blocks[i].overwrites ? blocks : 0;
	for (size_t i = 0; i < late->nr_extents; i++) {
		late->extents[i].lower += commands;
		late->extents[i].upper += commands;
		late->extents[i].block += blocks;
	}
}

static void join(void *context)
{
	const struct staging *staging = context;
	struct weft_recording *all = staging->recording, *late = staging->late;
	uint32_t nr_early = staging->stages->nr_early, count = staging->options.ir->nr_ordered;
	struct weft_scope *scope = staging->scope;
	struct weft_cmd_view *views = joined(scope, all->views, nr_early, late->views + nr_early,
					     count - nr_early, sizeof(*views));

	for (uint32_t i = nr_early; i < count; i++)
		views[i].slot += all->nr_blocks;
	renumber(late, (uint32_t)all->nr_commands, all->nr_blocks);
	*all = (struct weft_recording){
		.commands = joined(scope, all->commands, all->nr_commands, late->commands,
				   late->nr_commands, sizeof(*all->commands)),
		.nr_commands = all->nr_commands + late->nr_commands,
		.barrier = all->nr_commands,
		.blocks = joined(scope, all->blocks, all->nr_blocks, late->blocks, late->nr_blocks,
				 sizeof(*all->blocks)),
		.nr_blocks = all->nr_blocks + late->nr_blocks,
		.nr_streams = MAX(all->nr_streams, late->nr_streams),
		.views = views,
		.arena_size = MAX(all->arena_size, late->arena_size),
		.lower_bound = MAX(all->lower_bound, late->lower_bound),
		.unshared_size = all->unshared_size + late->unshared_size,
		.extents = joined(scope, all->extents, all->nr_extents, late->extents,
				  late->nr_extents, sizeof(*all->extents)),
		.nr_extents = all->nr_extents + late->nr_extents,
		.planning_ns = all->planning_ns + late->planning_ns,
	};
}

int weft_record_stages(struct weft_scope *scope, const struct weft_record_options *options,
		       const struct weft_stages *stages, struct weft_recording *recording)
{
	struct weft_recording late;
	struct staging staging = { scope, *options, stages, .recording = recording, &late };
	int err;

	if (!stages->nr_early)
		return weft_record(scope, options, recording);
	err = weft_record_stage(scope, options, stages, WEFT_EARLY, recording);
	err = err ?: weft_record_stage(scope, options, stages, WEFT_LATE, &late);
	return err ?: weft_scope_run(scope, join, &staging);
}
