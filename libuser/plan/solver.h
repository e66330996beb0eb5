/* SPDX-License-Identifier: MIT */
/* A plan reduced to rectangles, and the methods that place them. */
#ifndef WEFT_PLAN_SOLVER_H
#define WEFT_PLAN_SOLVER_H

#include <sys/param.h>

#include "plan/problem.h"
#include "plan/sort.h"

/*
 * A buffer that takes memory, with the uses of its aliases. For each stream, @after is a point that
 * it has passed before the piece is first used, and @until the point past its last use there.
 */
struct weft_piece {
	uint64_t size;
	uint64_t shift; /* from the start of its item */
	uint32_t *after, *until;
};

/*
 * What moves as one: a piece, or the pieces of a group. Time is cut into sections, and two items
 * whose sections do not meet never conflict. In a plain zone, all others do.
 */
struct weft_item {
	uint64_t size, alignment;
	uint64_t offset; /* in the best plan so far, from the base of its zone */
	uint32_t lower, upper;
	struct weft_piece *pieces;
	uint32_t nr_pieces;
	uint32_t buffer; /* the first of its group */
};

/* Items that conflict with no others, but for those in the base that lies beneath every zone. */
struct weft_zone {
	struct weft_item *items;
	uint32_t nr_items, nr_pieces, nr_sections;
	bool plain; /* one stream and no groups */
	bool padded; /* alignments matter */
	uint64_t grain; /* divides every offset that is worth trying */
	uint64_t size; /* of the best plan so far */
	/* What the greedy methods have learnt. */
	uint32_t *fit_order;
	uint64_t *section_weights;
};

struct weft_solver {
	struct weft_scope scope;
	struct weft_arena scratch; /* freed after each method */
	const struct weft_plan *plan;
	struct weft_item *items;
	uint32_t nr_items, nr_streams;
	struct weft_zone *zones;
	uint32_t nr_zones;
	uint64_t base; /* the items that are alive throughout */
	uint64_t lower_bound;

	uint64_t spent, max_effort;
	uint64_t pause; /* the effort at which the running method must return */
	uint64_t deadline, next_clock; /* the time limit, and the effort at which to check it */
	uint64_t random;
};

/* reduce.c: makes the items and the lower bound, and cuts the items into zones. */
void weft_solver_reduce(struct weft_solver *solver);
void weft_solver_split(struct weft_solver *solver);

/* solve.c */
void *weft_solver_scratch(struct weft_solver *solver, size_t count, size_t size)
	__attribute__((returns_nonnull));
void weft_solver_check_clock(struct weft_solver *solver);

/* Keeps @offsets, one for each item, if they are the best so far. Returns their size. */
uint64_t weft_zone_offer(struct weft_zone *zone, const uint64_t *offsets);

/*
 * The methods. Each tries to bring @zone down to @target bytes until it has or must pause. The
 * searches return true if they have proven that impossible.
 */
void weft_place_on_skyline(struct weft_solver *solver, struct weft_zone *zone, uint64_t target);
void weft_place_first_fit(struct weft_solver *solver, struct weft_zone *zone, uint64_t target);
bool weft_search_valleys(struct weft_solver *solver, struct weft_zone *zone, uint64_t target);
bool weft_search_pairs(struct weft_solver *solver, struct weft_zone *zone, uint64_t target);

static inline bool weft_solver_must_pause(struct weft_solver *solver)
{
	if (solver->spent >= solver->next_clock)
		weft_solver_check_clock(solver);
	return solver->spent >= solver->pause;
}

/* A number below @limit, from a sequence that is the same in every call. */
static inline uint32_t weft_solver_random(struct weft_solver *solver, uint32_t limit)
{
	solver->random = solver->random * 6364136223846793005u + 1442695040888963407u;
	return (uint32_t)((solver->random >> 32) * limit >> 32);
}

static inline uint64_t weft_item_align(const struct weft_item *item, uint64_t offset)
{
	return item->alignment == 1 ? offset : weft_align_up(offset, item->alignment);
}

static inline bool weft_points_reached(const uint32_t *until, const uint32_t *after,
				       uint32_t nr_streams)
{
	for (uint32_t i = 0; i < nr_streams; i++)
		if (until[i] > after[i])
			return false;
	return true;
}

static inline bool weft_pieces_conflict(const struct weft_piece *a, const struct weft_piece *b,
					uint32_t nr_streams)
{
	return !weft_points_reached(a->until, b->after, nr_streams) &&
	       !weft_points_reached(b->until, a->after, nr_streams);
}

#endif
