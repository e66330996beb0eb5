// SPDX-License-Identifier: MIT
/* Set-ups: recording a compiled segment for concrete shapes, and knowing it again by them. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "run/model.h"

struct making {
	struct weft_setup *setup;
	const struct weft_feed *feed; /* unless it is made like another */
	const struct weft_setup *like;
	const int64_t *values;
	const struct weft_setup *kin;
};

static void keep_key(void *context)
{
	const struct making *making = context;
	struct weft_setup *setup = making->setup;
	const struct weft_setup *like = making->like;
	const struct weft_ir *ir = &setup->variant->ir;
	struct weft_scope *scope = &setup->scope;

	if (like || making->feed->caching)
		setup->capacity = like ? like->capacity : making->feed->caching->capacity;
	setup->values = weft_scope_copy(scope, making->values, ir->syms.count, sizeof(int64_t));
	setup->types = weft_scope_alloc(scope, weft_variant_nr_ports(setup->variant),
					sizeof(*setup->types));
	setup->kept = weft_scope_alloc(scope, ir->nr_inputs, sizeof(*setup->kept));
	for (uint32_t i = 0; i < ir->nr_inputs; i++) {
		struct weft_kept_values *kept = &setup->kept[i];
		uint32_t cell = ir->inputs[i]->p.input;

		setup->types[i] = weft_prim_type(ir->inputs[i], setup->values);
		if (!weft_ir_takes_values(ir, cell))
			continue;
		weft_scope_check(scope, weft_type_bytes(&setup->types[i], &kept->size));
		kept->data = weft_scope_copy(
			scope, like ? like->kept[i].data : weft_feed_values(making->feed, cell),
			kept->size, 1);
	}
	for (uint32_t i = 0; i < ir->nr_outputs; i++)
		setup->types[ir->nr_inputs + i] = weft_prim_type(ir->outputs[i], setup->values);
}

bool weft_setup_is_for(const struct weft_setup *setup, const struct weft_feed *feed)
{
	const struct weft_ir *ir = &setup->variant->ir;

	for (uint32_t i = 0; i < ir->nr_inputs; i++) {
		const struct weft_kept_values *kept = &setup->kept[i];
		uint32_t cell = ir->inputs[i]->p.input;
		const void *given = weft_feed_values(feed, cell);

		if (!weft_type_equal(&setup->types[i], &feed->types[cell]) ||
		    (kept->size && (!given || memcmp(given, kept->data, kept->size) != 0)))
			return false;
	}
	return weft_variant_serves(setup->variant, feed) &&
	       (!feed->caching || feed->caching->capacity == setup->capacity) &&
	       setup->stamp == weft_variant_stamp(setup->variant);
}

static struct weft_record_options options_of(const struct weft_setup *setup)
{
	return (struct weft_record_options){
		.ir = &setup->variant->ir,
		.values = setup->values,
		.engine = weft_device_engine(setup->device),
		.targets = setup->targets,
		.nr_targets = setup->variant->ir.nr_outputs + setup->nr_taps,
		.limits = setup->limits,
	};
}

int weft_setup_record(const struct weft_setup *setup, struct weft_scope *scope,
		      struct weft_recording *recording)
{
	const struct weft_record_options options = options_of(setup);

	return weft_record_stages(scope, &options, &setup->variant->stages, recording);
}

/* Makes the programs of @recording, which @rest follows, and adds its figures to @info. */
static int load(const struct weft_setup *setup, const struct weft_recording *recording,
		struct weft_replay *rest, struct weft_operation_info *info,
		struct weft_replay **replay)
{
	const struct weft_variant *variant = setup->variant;
	const struct weft_encode_options options = {
		.sections = &(struct weft_section){ recording },
		.nr_sections = 1,
		.engine = weft_device_engine(setup->device),
		.nr_slots = variant->nr_slots + !!setup->nr_taps,
	};
	int err = weft_replay_create_before(setup->device, &options, rest, replay);

	if (err)
		return err;
	*info = (struct weft_operation_info){
		.workspace_bytes = MAX(info->workspace_bytes, recording->arena_size),
		.lower_bound_bytes = MAX(info->lower_bound_bytes, recording->lower_bound),
		.unshared_bytes = info->unshared_bytes + recording->unshared_size,
		.nr_kernels = info->nr_kernels + recording->nr_commands,
		.nr_jobs = (*replay)->nr_programs,
		.nr_nodes = variant->ir.nr_origins,
		.nr_streams = MAX(info->nr_streams, recording->nr_streams),
		.nr_extents = info->nr_extents + recording->nr_extents,
		.planning_ns = info->planning_ns + recording->planning_ns,
		.flags = variant->ir.last ? 0 : WEFT_OPERATION_HOST_STAGES,
	};
	return 0;
}

static int load_whole(struct weft_setup *setup, const struct weft_recording *recording)
{
	int err = load(setup, recording, NULL, &setup->info, &setup->plain);

	if (setup->nr_taps) {
		weft_replay_release(setup->plain);
		setup->plain = NULL;
	}
	return err;
}

static int load_stages(struct weft_setup *setup, const struct weft_setup *kin,
		       struct weft_scope *scope)
{
	const struct weft_record_options options = options_of(setup);
	const struct weft_stages *stages = &setup->variant->stages;
	struct weft_recording recording;
	int err = 0;

	if (kin) {
		setup->late = weft_replay_retain(kin->late);
		setup->late_info = kin->late_info;
		setup->nr_borrowed = kin->late_info.nr_kernels;
	} else {
		err = weft_record_stage(scope, &options, stages, WEFT_LATE, &recording);
		err = err ?: load(setup, &recording, NULL, &setup->late_info, &setup->late);
	}
	setup->info = setup->late_info;
	err = err ?: weft_record_stage(scope, &options, stages, WEFT_EARLY, &recording);
	return err ?: load(setup, &recording, setup->late, &setup->info, &setup->plain);
}

static int make(const struct weft_model *model, struct weft_variant *variant, struct making *making,
		const char *id, struct weft_setup **setup)
{
	const struct weft_model_options *options = &model->options;
	struct weft_setup *new = making->setup = calloc(1, sizeof(*new));
	struct weft_recording recording;
	struct weft_scope scope = { 0 };
	int err;

	if (!new)
		return weft_no_memory();
	new->references = 1;
	new->device = weft_device_retain(model->device);
	new->variant = variant;
	variant->references++;
	new->targets = variant->targets;
	new->limits = (struct weft_limits){ options->workspace_limit, options->max_streams,
					    options->flags & WEFT_MODEL_NO_REUSE,
					    options->flags & WEFT_MODEL_POISON };
	err = weft_scope_run(&new->scope, keep_key, making);
	if (!err && weft_variant_wants(variant, WEFT_SETUP_EVENTS))
		err = weft_setup_announce(new, id) ?: load_whole(new, &new->description->recording);
	else if (!err && variant->stages.nr_early)
		err = load_stages(new, making->kin, &scope);
	else if (!err)
		err = weft_setup_record(new, &scope, &recording) ?: load_whole(new, &recording);
	weft_arena_free(&scope.arena);
	if (err)
		weft_setup_release(new);
	else
		*setup = new;
	return err;
}

int weft_setup_create(const struct weft_model *model, struct weft_variant *variant,
		      const struct weft_feed *feed, const int64_t *values,
		      const struct weft_setup *kin, const char *id, struct weft_setup **setup)
{
	struct making making = { .feed = feed, .values = values, .kin = kin };

	return make(model, variant, &making, id, setup);
}

int weft_setup_repeat(const struct weft_model *model, const struct weft_setup *setup,
		      const char *id, struct weft_setup **again)
{
	struct making making = { .like = setup, .values = setup->values };

	return make(model, setup->variant, &making, id, again);
}

struct weft_setup *weft_setup_retain(struct weft_setup *setup)
{
	setup->references++;
	return setup;
}

void weft_setup_release(struct weft_setup *setup)
{
	if (!setup || --setup->references)
		return;
	weft_replay_release(setup->plain);
	weft_replay_release(setup->late);
	weft_replay_release(setup->reporting);
	weft_description_destroy(setup->description);
	weft_arena_free(&setup->scope.arena);
	weft_variant_release(setup->variant);
	weft_device_release(setup->device);
	free(setup);
}
