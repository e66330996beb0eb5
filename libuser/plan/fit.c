// SPDX-License-Identifier: MIT
/*
 * The greedy method that knows of streams and groups: each item in turn takes the lowest gap among
 * those that it conflicts with. The largest go first, and those that end up too high go earlier in
 * the next pass.
 */
#include <string.h>

#include "plan/solver.h"

#define LEAF_PIECES 8

struct placed {
	const struct weft_piece *piece; /* NULL until it is placed */
	uint64_t bottom, top;
};

struct fitter {
	struct weft_solver *solver;
	struct weft_zone *zone;
	size_t nr_streams, nr_leaves;
	struct placed *pieces; /* in the items' order, which is by time */
	uint32_t *first_piece;
	/* For each node of a tree over them: the least after, then the greatest until. */
	uint32_t *tree;
	/* Offsets that the item in hand cannot take: from each key up to its value. */
	struct weft_keyed *taken;
	size_t nr_taken;
	uint64_t *offsets;
};

static uint32_t *node_at(const struct fitter *fitter, size_t at)
{
	return &fitter->tree[at * 2 * fitter->nr_streams];
}

static void clear(struct fitter *fitter)
{
	memset(fitter->pieces, 0, fitter->zone->nr_pieces * sizeof(*fitter->pieces));
	for (size_t at = 1; at < 2 * fitter->nr_leaves; at++) {
		for (size_t s = 0; s < fitter->nr_streams; s++) {
			node_at(fitter, at)[s] = UINT32_MAX;
			node_at(fitter, at)[fitter->nr_streams + s] = 0;
		}
	}
}

static void find_conflicts(struct fitter *fitter, const struct weft_piece *piece, size_t at)
{
	uint32_t nr_streams = (uint32_t)fitter->nr_streams;
	uint32_t *node = node_at(fitter, at);
	struct weft_piece all = { .after = node, .until = node + nr_streams };
	const struct placed *other;

	fitter->solver->spent += 2;
	if (!weft_pieces_conflict(piece, &all, nr_streams))
		return;
	if (at < fitter->nr_leaves) {
		find_conflicts(fitter, piece, 2 * at);
		find_conflicts(fitter, piece, 2 * at + 1);
		return;
	}
	other = &fitter->pieces[(at - fitter->nr_leaves) * LEAF_PIECES];
	for (int i = 0; i < LEAF_PIECES; i++, other++) {
		uint64_t reach = piece->shift + piece->size;

		if (other->piece && other->top > piece->shift &&
		    weft_pieces_conflict(piece, other->piece, nr_streams))
			fitter->taken[fitter->nr_taken++] = (struct weft_keyed){
				other->bottom < reach ? 0 : other->bottom - reach + 1,
				other->top - piece->shift
			};
	}
	fitter->solver->spent += LEAF_PIECES;
}

/* The lowest offset from @offset on at which @piece of @item is free. */
static uint64_t lowest_gap(struct fitter *fitter, const struct weft_item *item,
			   const struct weft_piece *piece, uint64_t offset)
{
	fitter->nr_taken = 0;
	find_conflicts(fitter, piece, 1);
	weft_sort(fitter->taken, fitter->nr_taken);
	fitter->solver->spent += 10 * fitter->nr_taken + 20;
	for (size_t i = 0; i < fitter->nr_taken && fitter->taken[i].key <= offset; i++)
		if (fitter->taken[i].value > offset)
			offset = weft_item_align(item, fitter->taken[i].value);
	return offset;
}

static void insert(struct fitter *fitter, size_t index, const struct weft_piece *piece,
		   uint64_t offset)
{
	size_t nr_streams = fitter->nr_streams;

	offset += piece->shift;
	fitter->pieces[index] = (struct placed){ piece, offset, offset + piece->size };
	for (size_t at = fitter->nr_leaves + index / LEAF_PIECES; at; at /= 2) {
		uint32_t *after = node_at(fitter, at), *until = after + nr_streams;

		for (size_t s = 0; s < nr_streams; s++) {
			after[s] = MIN(after[s], piece->after[s]);
			until[s] = MAX(until[s], piece->until[s]);
		}
	}
}

static bool place(struct fitter *fitter, uint32_t index)
{
	const struct weft_item *item = &fitter->zone->items[index];
	uint64_t offset = 0;

	/* Go round the pieces until all agree. */
	for (uint32_t i = 0, agreed = 0; agreed < item->nr_pieces; i = (i + 1) % item->nr_pieces) {
		uint64_t gap = lowest_gap(fitter, item, &item->pieces[i], offset);

		agreed = gap == offset ? agreed + 1 : 1;
		offset = gap;
		if (weft_solver_must_pause(fitter->solver))
			return false;
	}
	for (uint32_t i = 0; i < item->nr_pieces; i++)
		insert(fitter, fitter->first_piece[index] + i, &item->pieces[i], offset);
	fitter->offsets[index] = offset;
	return true;
}

static void take_order(struct fitter *fitter)
{
	weft_sort(fitter->taken, fitter->zone->nr_items);
	for (uint32_t i = 0; i < fitter->zone->nr_items; i++)
		fitter->zone->fit_order[i] = (uint32_t)fitter->taken[i].value;
}

static void promote(struct fitter *fitter, uint64_t target)
{
	const struct weft_zone *zone = fitter->zone;

	for (uint32_t place = 0; place < zone->nr_items; place++) {
		uint32_t i = zone->fit_order[place];

		fitter->taken[place] = (struct weft_keyed){ 2 * place + 1, i };
		if (fitter->offsets[i] + zone->items[i].size > target)
			fitter->taken[place].key = 2 * weft_solver_random(fitter->solver, place);
	}
	take_order(fitter);
}

void weft_place_first_fit(struct weft_solver *solver, struct weft_zone *zone, uint64_t target)
{
	struct fitter fitter = { solver, zone, solver->nr_streams, .nr_leaves = 1 };
	uint32_t count = zone->nr_items;

	while (fitter.nr_leaves * LEAF_PIECES < zone->nr_pieces)
		fitter.nr_leaves *= 2;
	fitter.pieces =
		weft_solver_scratch(solver, fitter.nr_leaves, LEAF_PIECES * sizeof(*fitter.pieces));
	fitter.first_piece = weft_solver_scratch(solver, count, sizeof(*fitter.first_piece));
	fitter.tree = weft_solver_scratch(solver, 2 * fitter.nr_leaves,
					  2 * fitter.nr_streams * sizeof(*fitter.tree));
	fitter.taken = weft_solver_scratch(solver, zone->nr_pieces, 2 * sizeof(*fitter.taken));
	fitter.offsets = weft_solver_scratch(solver, count, sizeof(*fitter.offsets));
	for (uint32_t i = 1; i < count; i++)
		fitter.first_piece[i] = fitter.first_piece[i - 1] + zone->items[i - 1].nr_pieces;
	if (!zone->fit_order) {
		zone->fit_order = weft_scope_alloc(&solver->scope, count, sizeof(uint32_t));
		for (uint32_t i = 0; i < count; i++)
			fitter.taken[i] = (struct weft_keyed){ ~zone->items[i].size, i };
		take_order(&fitter);
	}

	for (;;) {
		clear(&fitter);
		for (uint32_t i = 0; i < count; i++)
			if (!place(&fitter, zone->fit_order[i]))
				return;
		if (weft_zone_offer(zone, fitter.offsets) <= target)
			return;
		promote(&fitter, target);
	}
}
