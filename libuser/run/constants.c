// SPDX-License-Identifier: MIT
/* Finding the constants that a compiled graph reads, and keeping them. */
#include <string.h>

#include "run/constants.h"

#define ALIGNMENT 256

struct placing {
	struct weft_constants *constants;
	struct weft_ir *ir;
	/* All that a run reads, the new ones first. */
	struct weft_prim **prims;
	struct weft_constant **places;
	size_t count, nr_new;
	uint64_t new_bytes;
};

/* Pointers differ from one compilation to the next, so only values go in. */
static uint64_t digest_of(const struct weft_prim *prim, const struct weft_constant *all, int half)
{
	struct weft_type type = weft_prim_type(prim, NULL);
	uint64_t hash = weft_hash_bytes(weft_hash((uint64_t)half, prim->kind), &type, sizeof(type));

	for (uint32_t i = 0; i < prim->nr_inputs; i++)
		hash = weft_hash(hash,
				 prim->inputs[i] ? all[prim->inputs[i]->index].digest[half] : 0);
	for (uint32_t i = 0; i < prim->nr_syms; i++)
		hash = weft_hash(hash, (uint64_t)prim->syms[i]->hint);
	hash = weft_hash_bytes(hash, prim->steps, prim->nr_steps * sizeof(*prim->steps));
	return weft_hash_bytes(hash, &prim->p, sizeof(prim->p));
}

static bool same_digest(const void *item, const void *key)
{
	const struct weft_constant *a = item, *b = key;

	return a->digest[0] == b->digest[0] && a->digest[1] == b->digest[1];
}

/* Views stay views at run time, so that a broadcast or a second use of a weight takes no memory. */
static bool is_stored(const struct weft_prim *prim)
{
	return prim->constant && !weft_prim_is_view(prim);
}

static bool *find_read(struct weft_ir *ir)
{
	bool *read = weft_scope_alloc(&ir->scope, ir->nr_ordered, sizeof(*read));

	for (uint32_t i = 0; i < ir->graph->outputs.count; i++)
		read[ir->outputs[i]->index] = true;
	for (uint32_t i = ir->nr_ordered; i--;) {
		const struct weft_prim *prim = ir->order[i];

		for (uint32_t j = 0; read[i] && !is_stored(prim) && j < prim->nr_inputs; j++)
			if (prim->inputs[j])
				read[prim->inputs[j]->index] = true;
	}
	return read;
}

static void add(struct placing *placing, struct weft_prim *prim, struct weft_constant *place)
{
	placing->prims[placing->count] = prim;
	placing->places[placing->count++] = place;
}

static void survey(void *context)
{
	struct placing *placing = context;
	const struct weft_constants *constants = placing->constants;
	struct weft_ir *ir = placing->ir;
	struct weft_constant *all, **kept;
	bool *read;

	weft_ir_sort(ir, ir->outputs, ir->graph->outputs.count);
	read = find_read(ir);
	all = weft_scope_alloc(&ir->scope, ir->nr_ordered, sizeof(*all));
	kept = weft_scope_alloc(&ir->scope, ir->nr_ordered, sizeof(void *));
	placing->prims = weft_scope_alloc(&ir->scope, ir->nr_ordered, sizeof(void *));
	placing->places = weft_scope_alloc(&ir->scope, ir->nr_ordered, sizeof(void *));

	for (uint32_t i = 0; i < ir->nr_ordered; i++) {
		struct weft_prim *prim = ir->order[i];
		struct weft_type type = weft_prim_type(prim, NULL);

		for (int half = 0; prim->constant && half < 2; half++)
			all[i].digest[half] = digest_of(prim, all, half);
		if (!read[i] || !is_stored(prim))
			continue;
		kept[i] = weft_set_find(&constants->set, all[i].digest[0], &all[i], same_digest);
		if (kept[i])
			continue;
		weft_scope_check(&ir->scope, weft_type_bytes(&type, &all[i].size));
		all[i].buffer = constants->nr_buffers;
		all[i].offset = placing->new_bytes;
		placing->new_bytes += weft_align_up(all[i].size, ALIGNMENT);
		add(placing, prim, &all[i]);
	}
	placing->nr_new = placing->count;
	for (uint32_t i = 0; i < ir->nr_ordered; i++)
		if (kept[i])
			add(placing, ir->order[i], kept[i]);
}

static void make_room(void *context)
{
	struct weft_constants *constants = context;

	constants->buffers = weft_scope_grow(&constants->scope, constants->buffers,
					     constants->nr_buffers, sizeof(struct weft_buffer *));
}

static void remember(void *context)
{
	struct placing *placing = context;
	struct weft_constants *constants = placing->constants;

	for (size_t i = 0; i < placing->nr_new; i++) {
		struct weft_constant *constant = weft_scope_copy(
			&constants->scope, placing->places[i], 1, sizeof(*constant));

		weft_set_add(&constants->scope, &constants->set, constant->digest[0], constant);
	}
}

static int compute_new(struct placing *placing, struct weft_device *device, uint32_t first_slot)
{
	struct weft_constants *constants = placing->constants;
	struct weft_buffer *buffer = NULL;
	int err;

	if (first_slot + constants->nr_buffers >= WEFT_CMD_MAX_SLOTS)
		return weft_fail(-E2BIG,
				 "the shapes so far have needed too many sets of constants");
	err = weft_scope_run(&constants->scope, make_room, constants);
	if (!err)
		err = weft_buffer_create(device, placing->new_bytes, WEFT_BUFFER_ENGINE, &buffer);
	if (!err)
		err = weft_fold(device, placing->ir, placing->prims, placing->places,
				placing->nr_new, buffer);
	if (err) {
		weft_buffer_release(buffer);
		return err;
	}
	constants->buffers[constants->nr_buffers++] = buffer;
	constants->count += placing->nr_new;
	constants->bytes += placing->new_bytes;
	return weft_scope_run(&constants->scope, remember, placing);
}

int weft_constants_place(struct weft_constants *constants, struct weft_device *device,
			 struct weft_ir *ir, uint32_t first_slot)
{
	struct placing placing = { constants, ir };
	int err = weft_scope_run(&ir->scope, survey, &placing);

	if (!err && placing.nr_new)
		err = compute_new(&placing, device, first_slot);
	for (size_t i = 0; !err && i < placing.count; i++)
		placing.prims[i]->home =
			(struct weft_home){ placing.places[i]->offset,
					    first_slot + placing.places[i]->buffer };
	return err;
}

void weft_constants_fini(struct weft_constants *constants)
{
	for (uint32_t i = 0; i < constants->nr_buffers; i++)
		weft_buffer_release(constants->buffers[i]);
	weft_arena_free(&constants->scope.arena);
}
