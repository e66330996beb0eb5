// SPDX-License-Identifier: MIT
/* Finding the constants that a compiled graph reads, and keeping them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "run/constants.h"

#define ALIGNMENT 256
/* Folding may make this much, and so many times the graph's own data, which widening can need. */
#define FOLD_ALLOWANCE (UINT64_C(4) << 30)
#define FOLD_GROWTH 16

struct placing {
	struct weft_constants *constants;
	struct weft_ir *ir;
	/* All that a run reads, the new ones first. */
	struct weft_prim **prims;
	struct weft_constant **places;
	size_t count, nr_new;
	uint64_t new_bytes;
	struct weft_holding *holding;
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

	for (uint32_t i = 0; i < ir->nr_outputs; i++)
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

static uint64_t size_of(const struct weft_prim *prim)
{
	struct weft_type type = weft_prim_type(prim, NULL);
	uint64_t size = 0;

	weft_scope_check(&prim->ir->scope, weft_type_bytes(&type, &size));
	return size;
}

static uint64_t fold_limit(const struct weft_ir *ir)
{
	uint64_t data = 0;

	for (uint32_t i = 0; i < ir->nr_ordered; i++)
		if (ir->order[i]->kind == WEFT_PRIM_DATA)
			data += size_of(ir->order[i]);
	return FOLD_ALLOWANCE + FOLD_GROWTH * data;
}

/* Operands count too, since reducing a vast broadcast makes little but takes for ever. */
static void check_size(const struct weft_prim *prim, uint64_t size, uint64_t limit)
{
	for (uint32_t i = 0; i < prim->nr_inputs; i++)
		if (prim->inputs[i] && size < size_of(prim->inputs[i]))
			size = size_of(prim->inputs[i]);
	if (size <= limit)
		return;
	weft_ir_blame(prim->ir, prim->origin);
	weft_ir_fail(prim->ir, -E2BIG,
		     "constants would fold to %" PRIu64
		     " bytes, over this graph's limit of %" PRIu64,
		     size, limit);
}

static void survey(void *context)
{
	struct placing *placing = context;
	struct weft_ir *ir = placing->ir;
	struct weft_constant *all, **kept;
	struct weft_set known = { 0 };
	uint64_t limit;
	bool *read;

	weft_ir_sort(ir, ir->outputs, ir->nr_outputs);
	read = find_read(ir);
	limit = fold_limit(ir);
	all = weft_scope_alloc(&ir->scope, ir->nr_ordered, sizeof(*all));
	kept = weft_scope_alloc(&ir->scope, ir->nr_ordered, sizeof(void *));
	placing->prims = weft_scope_alloc(&ir->scope, ir->nr_ordered, sizeof(void *));
	placing->places = weft_scope_alloc(&ir->scope, ir->nr_ordered, sizeof(void *));
	placing->holding->stores = weft_scope_alloc(&ir->scope, ir->nr_ordered, sizeof(void *));
	for (struct weft_store *store = placing->constants->stores; store; store = store->next)
		for (size_t i = 0; i < store->count; i++)
			weft_set_add(&ir->scope, &known, store->constants[i].digest[0],
				     &store->constants[i]);

	for (uint32_t i = 0; i < ir->nr_ordered; i++) {
		struct weft_prim *prim = ir->order[i];

		for (int half = 0; prim->constant && half < 2; half++)
			all[i].digest[half] = digest_of(prim, all, half);
		if (!is_stored(prim))
			continue;
		all[i].size = size_of(prim);
		check_size(prim, all[i].size + (read[i] ? placing->new_bytes : 0), limit);
		if (!read[i])
			continue;
		kept[i] = weft_set_find(&known, all[i].digest[0], &all[i], same_digest);
		if (kept[i])
			continue;
		all[i].offset = placing->new_bytes;
		placing->new_bytes += weft_align_up(all[i].size, ALIGNMENT);
		add(placing, prim, &all[i]);
	}
	placing->nr_new = placing->count;
	for (uint32_t i = 0; i < ir->nr_ordered; i++)
		if (kept[i])
			add(placing, ir->order[i], kept[i]);
}

static void release_store(struct weft_store *store)
{
	if (--store->references)
		return;
	weft_buffer_release(store->buffer);
	free(store);
}

static int compute_new(struct placing *placing, struct weft_device *device)
{
	bool own_memory = weft_device_engine(device)->flags & WEFT_ENGINE_OWN_MEMORY;
	struct weft_constants *constants = placing->constants;
	struct weft_store *store =
		calloc(1, sizeof(*store) + placing->nr_new * sizeof(*store->constants));
	int err;

	if (!store)
		return weft_no_memory();
	store->references = 1;
	store->count = placing->nr_new;
	for (size_t i = 0; i < store->count; i++) {
		placing->places[i]->store = store;
		store->constants[i] = *placing->places[i];
	}
	err = weft_buffer_create(device, placing->new_bytes, own_memory ? WEFT_BUFFER_ENGINE : 0,
				 &store->buffer);
	if (!err)
		err = weft_fold(device, placing->ir, placing->prims, store);
	if (err) {
		release_store(store);
		return err;
	}
	store->next = constants->stores;
	constants->stores = store;
	constants->nr_made += store->count;
	constants->bytes += placing->new_bytes;
	return 0;
}

/* The position of @store in @holding, which takes it if need be. */
static uint32_t hold(struct weft_holding *holding, struct weft_store *store)
{
	for (uint32_t i = 0; i < holding->count; i++)
		if (holding->stores[i] == store)
			return i;
	store->references++;
	holding->stores[holding->count] = store;
	return holding->count++;
}

int weft_constants_place(struct weft_constants *constants, struct weft_device *device,
			 struct weft_ir *ir, uint32_t first_slot, struct weft_holding *holding)
{
	struct placing placing = { constants, ir, .holding = holding };
	int err = weft_scope_run(&ir->scope, survey, &placing);

	if (!err && placing.nr_new)
		err = compute_new(&placing, device);
	for (size_t i = 0; !err && i < placing.count; i++)
		placing.prims[i]->home =
			(struct weft_home){ placing.places[i]->offset,
					    first_slot + hold(holding, placing.places[i]->store) };
	/* The last slot is kept for what listeners ask of a run. */
	if (!err && first_slot + holding->count >= WEFT_CMD_MAX_SLOTS)
		return weft_fail(-E2BIG,
				 "the graph has too many inputs, outputs and sets of constants");
	return err;
}

void weft_holding_release(struct weft_holding *holding)
{
	for (uint32_t i = 0; i < holding->count; i++)
		release_store(holding->stores[i]);
}

void weft_constants_prune(struct weft_constants *constants, bool all)
{
	for (struct weft_store **link = &constants->stores, *store; (store = *link);) {
		if (!all && store->references > 1) {
			link = &store->next;
			continue;
		}
		*link = store->next;
		constants->bytes -= weft_buffer_size(store->buffer);
		release_store(store);
	}
}
