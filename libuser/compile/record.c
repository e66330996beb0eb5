// SPDX-License-Identifier: MIT
/* Walking the primitives in order, and finding memory for each. */
#include <string.h>

#include "compile/recorder.h"

static bool has_own_memory(const struct weft_recorder *recorder)
{
	return recorder->options->engine->flags & WEFT_ENGINE_OWN_MEMORY;
}

/* Such memory is across a bus, so it is touched only by one dense copy. */
static bool is_remote(const struct weft_recorder *recorder, const struct weft_home *home)
{
	return home->shared && has_own_memory(recorder);
}

static uint64_t bytes_of(const struct weft_cmd_view *view)
{
	return (uint64_t)weft_view_elements(view) * weft_cmd_type_size(view->type);
}

void weft_recorder_allocate(struct weft_recorder *recorder, struct weft_cmd_view *view,
			    const uint32_t *order)
{
	struct weft_recording *recording = recorder->recording;
	uint32_t block = recording->nr_blocks++;

	recording->blocks = weft_scope_grow(recorder->scope, recording->blocks, block,
					    sizeof(*recording->blocks));
	recording->blocks[block].size = bytes_of(view);
	view->slot = block;
	view->offset = 0;
	weft_view_lay_out(view, order);
}

static void settle(struct weft_recorder *recorder, struct weft_cmd_view *view,
		   const struct weft_home *home)
{
	weft_recorder_allocate(recorder, view, NULL);
	recorder->recording->blocks[view->slot].home = *home;
}

void weft_recorder_copy(struct weft_recorder *recorder, const struct weft_cmd_view *to,
			const struct weft_cmd_view *from)
{
	struct weft_draft draft = { WEFT_KERNEL_COPY, 2, .views = { *to, *from } };
	uint32_t order[WEFT_MAX_RANK];

	weft_view_order(to, to->rank, order);
	weft_view_transpose(&draft.views[0], order);
	weft_view_transpose(&draft.views[1], order);
	weft_recorder_add(recorder, &draft);
}

static bool same_view(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct weft_cmd_view));
}

void weft_recorder_densify(struct weft_recorder *recorder, struct weft_cmd_view *view)
{
	uint64_t hash = weft_hash_bytes(0, view, sizeof(*view));
	/* The source, then its copy. */
	struct weft_cmd_view *pair = weft_set_find(&recorder->copies, hash, view, same_view);

	if (!pair) {
		pair = weft_scope_alloc(recorder->scope, 2, sizeof(*pair));
		pair[0] = pair[1] = *view;
		weft_recorder_allocate(recorder, &pair[1], NULL);
		weft_recorder_copy(recorder, &pair[1], &pair[0]);
		weft_set_add(recorder->scope, &recorder->copies, hash, pair);
	}
	*view = pair[1];
}

static void blame(struct weft_recorder *recorder, const struct weft_prim *prim)
{
	recorder->origin = prim->origin;
	recorder->scope->label = prim->origin ? prim->origin->label : NULL;
}

static void visit(struct weft_recorder *recorder, const struct weft_prim *prim,
		  const struct weft_home *home)
{
	struct weft_type type = weft_prim_type(prim, recorder->options->values);
	struct weft_cmd_view *view = &recorder->views[prim->index];
	uint64_t bytes;

	blame(recorder, prim);
	weft_scope_check(recorder->scope, weft_type_bytes(&type, &bytes));
	view->type = (uint8_t)type.dtype;
	view->rank = (uint8_t)type.rank;
	for (int i = 0; i < type.rank; i++)
		view->shape[i] = (uint32_t)type.dims[i];

	if (home->slot) {
		settle(recorder, view, home);
		if (is_remote(recorder, home))
			weft_recorder_densify(recorder, view);
	} else if (bytes) {
		weft_emit(recorder, prim, view);
	} else {
		weft_recorder_allocate(recorder, view, NULL);
	}
}

static void deliver(struct weft_recorder *recorder, const struct weft_target *target)
{
	struct weft_cmd_view view = recorder->views[target->prim->index], home = view;
	bool dense = weft_view_is_dense(&view), remote = is_remote(recorder, &target->home);
	struct weft_block *block = &recorder->recording->blocks[view.slot];

	blame(recorder, target->prim);
	if (target->is_store)
		return;
	/* A block that is exactly the result simply moves, and its kernel writes straight there. */
	if (dense && !remote && !block->home.slot && block->size == bytes_of(&view)) {
		block->home = target->home;
		return;
	}
	if (remote && !dense)
		weft_recorder_densify(recorder, &view);
	settle(recorder, &home, &target->home);
	weft_recorder_copy(recorder, &home, &view);
}

static void record(void *context)
{
	struct weft_recorder *recorder = context;
	const struct weft_record_options *options = recorder->options;
	const struct weft_ir *ir = options->ir;

	recorder->nr_views = options->end ?: ir->nr_ordered;
	recorder->views =
		weft_scope_alloc(recorder->scope, recorder->nr_views, sizeof(*recorder->views));
	recorder->is_target = weft_scope_alloc(recorder->scope, recorder->nr_views, sizeof(bool));
	for (size_t i = 0; i < options->nr_targets; i++)
		recorder->is_target[options->targets[i].prim->index] = true;
	for (size_t i = 0; i < options->nr_sources; i++)
		visit(recorder, options->sources[i].prim, &options->sources[i].home);

	/* Each target goes out as soon as it is made, so that its block can be used again. */
	for (uint32_t i = options->first; i < recorder->nr_views; i++) {
		visit(recorder, ir->order[i], &ir->order[i]->home);
		for (size_t j = 0; recorder->is_target[i] && j < options->nr_targets; j++)
			if (options->targets[j].prim == ir->order[i])
				deliver(recorder, &options->targets[j]);
	}

	recorder->scope->label = NULL;
	recorder->recording->views = recorder->views;
	weft_schedule(recorder);
	if (recorder->recording->arena_size > WEFT_CMD_MAX_ELEMENTS)
		weft_scope_fail(recorder->scope, -E2BIG, "the graph needs more than 1 TiB at once");
}

int weft_record(struct weft_scope *scope, const struct weft_record_options *options,
		struct weft_recording *recording)
{
	*recording = (struct weft_recording){ 0 };
	return weft_scope_run(scope, record, &(struct weft_recorder){ scope, options, recording });
}
