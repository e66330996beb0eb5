// SPDX-License-Identifier: MIT
/* The two stages from a graph to programs: once for symbolic shapes, then once per shape. */
#include <stdlib.h>
#include <string.h>

#include "compile/passes.h"
#include "graph/op.h"
#include "run/model.h"
#include "run/tensor.h"

static void place_ports(void *context)
{
	struct weft_variant *variant = context;
	struct weft_ir *ir = &variant->ir;
	uint32_t nr_outputs = ir->graph->outputs.count, slot = WEFT_FIRST_PORT_SLOT;

	for (uint32_t i = 0; i < ir->graph->inputs.count; i++)
		ir->inputs[i]->home = (struct weft_home){ .slot = slot++, .shared = true };
	weft_ir_sort(ir, ir->outputs, nr_outputs);
	variant->targets = weft_scope_alloc(&ir->scope, nr_outputs, sizeof(*variant->targets));
	for (uint32_t i = 0; i < nr_outputs; i++)
		variant->targets[i] =
			(struct weft_target){ ir->outputs[i], { .slot = slot++, .shared = true } };
}

int weft_variant_create(struct weft_model *model, const struct weft_feed *feed,
			struct weft_variant **variant)
{
	uint32_t constants_slot = WEFT_FIRST_PORT_SLOT + weft_model_nr_ports(model);
	struct weft_variant *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return weft_no_memory();
	err = weft_graph_lower(model->graph, feed, &new->ir);
	if (!err)
		err = weft_passes_run(&new->ir, weft_device_engine(model->device),
				      !(model->options.flags & WEFT_MODEL_NO_FUSION));
	if (!err)
		err = weft_constants_place(&model->constants, model->device, &new->ir,
					   constants_slot);
	if (!err)
		err = weft_scope_run(&new->ir.scope, place_ports, new);
	if (err) {
		weft_variant_destroy(new);
		return err;
	}
	new->nr_slots = constants_slot + model->constants.nr_buffers;
	*variant = new;
	return 0;
}

void weft_variant_destroy(struct weft_variant *variant)
{
	weft_arena_free(&variant->ir.scope.arena);
	free(variant);
}

static struct weft_kernel_info describe(const struct weft_recorded *command)
{
	const struct weft_cmd_view *out = weft_recorded_views(command);
	struct weft_kernel_info info = {
		.kernel = weft_kernel_name(command->header->kernel),
		.node = command->origin ? command->origin->name : "",
		.output = { out->type, out->rank },
		.flops = (uint64_t)command->cost.flops,
	};

	for (int i = 0; i < out->rank; i++)
		info.output.dims[i] = out->shape[i];
	return info;
}

static int keep_key(struct weft_setup *setup, const struct weft_ir *ir,
		    const struct weft_feed *feed)
{
	setup->values =
		weft_arena_alloc(&setup->arena, ir->graph->inputs.count, sizeof(*setup->values));
	if (!setup->values)
		return weft_no_memory();
	for (uint32_t i = 0; i < ir->graph->inputs.count; i++) {
		struct weft_kept_values *kept = &setup->values[i];

		setup->types[i] = feed->types[i];
		if (!ir->by_value[i] || weft_type_bytes(&feed->types[i], &kept->size))
			continue;
		kept->data =
			weft_arena_copy(&setup->arena, weft_feed_values(feed, i), kept->size, 1);
		if (!kept->data)
			return weft_no_memory();
	}
	return 0;
}

bool weft_setup_is_for(const struct weft_setup *setup, const struct weft_feed *feed,
		       uint32_t nr_inputs)
{
	for (uint32_t i = 0; i < nr_inputs; i++) {
		const struct weft_kept_values *kept = &setup->values[i];
		const void *given = weft_feed_values(feed, i);

		if (!weft_type_equal(&setup->types[i], &feed->types[i]) ||
		    (kept->size && (!given || memcmp(given, kept->data, kept->size) != 0)))
			return false;
	}
	return true;
}

static int fill_setup(struct weft_setup *setup, const struct weft_model *model,
		      const struct weft_record_options *options, const struct weft_feed *feed,
		      const struct weft_recording *recording)
{
	uint32_t nr_inputs = model->graph->inputs.count;
	int err;

	setup->references = 1;
	setup->nr_slots = options->nr_slots;
	setup->types =
		weft_arena_alloc(&setup->arena, weft_model_nr_ports(model), sizeof(*setup->types));
	setup->kernels =
		weft_arena_alloc(&setup->arena, recording->nr_commands, sizeof(*setup->kernels));
	setup->constants = weft_arena_copy(&setup->arena, model->constants.buffers,
					   model->constants.nr_buffers, sizeof(void *));
	if (!setup->types || !setup->kernels || !setup->constants)
		return weft_no_memory();

	for (size_t i = 0; i < options->nr_targets; i++)
		setup->types[nr_inputs + i] =
			weft_prim_type(options->targets[i].prim, options->values);
	for (size_t i = 0; i < recording->nr_commands; i++)
		setup->kernels[i] = describe(&recording->commands[i]);
	setup->info = (struct weft_operation_info){
		.workspace_bytes = recording->plan.arena_size,
		.lower_bound_bytes = recording->plan.lower_bound,
		.unshared_bytes = recording->plan.unshared_size,
		.nr_kernels = recording->nr_commands,
		.nr_jobs = recording->nr_parts,
	};
	err = keep_key(setup, options->ir, feed);
	return err ? err : weft_replay_init(&setup->replay, model->device, recording);
}

static bool holds_for(const struct weft_ir *ir, const struct weft_feed *feed, int64_t *values)
{
	for (uint32_t i = 0; i < ir->graph->inputs.count; i++)
		if (ir->inputs[i]->shape.rank != feed->types[i].rank)
			return false;
	return weft_sym_evaluate(&ir->syms, feed, values);
}

int weft_setup_create(struct weft_model *model, const struct weft_variant *variant,
		      const struct weft_feed *feed, struct weft_setup **setup)
{
	struct weft_scope scope = { 0 };
	int64_t *values = weft_arena_alloc(&scope.arena, variant->ir.syms.count, sizeof(*values));
	const struct weft_record_options options = {
		.ir = &variant->ir,
		.values = values,
		.engine = weft_device_engine(model->device),
		.targets = variant->targets,
		.nr_targets = model->graph->outputs.count,
		.nr_slots = variant->nr_slots,
		.reuse = !(model->options.flags & WEFT_MODEL_NO_REUSE),
	};
	struct weft_recording recording;
	struct weft_setup *new;
	int err = 0;

	if (!values)
		return weft_no_memory();
	if (!holds_for(&variant->ir, feed, values))
		goto out;
	err = weft_record(&scope, &options, &recording);
	if (err)
		goto out;
	new = calloc(1, sizeof(*new));
	err = new ? fill_setup(new, model, &options, feed, &recording) : weft_no_memory();
	if (err)
		weft_setup_release(new);
	else
		*setup = new;
out:
	weft_arena_free(&scope.arena);
	return err;
}

void weft_setup_release(struct weft_setup *setup)
{
	if (!setup || --setup->references)
		return;
	weft_replay_fini(&setup->replay);
	weft_arena_free(&setup->arena);
	free(setup);
}
