/* SPDX-License-Identifier: MIT */
/*
 * The state of the exact search for plain zones. It builds a plan from the bottom up, and considers
 * only settled plans, in which no box could move to a lower place. If any plan fits, a settled one
 * does.
 */
#ifndef WEFT_PLAN_VALLEYS_H
#define WEFT_PLAN_VALLEYS_H

#include "plan/solver.h"

struct weft_box {
	uint64_t rest; /* where it would land on the placed boxes */
	uint64_t low; /* it lies no lower. If that is above rest, it waits for a box to land on. */
	uint64_t size;
	uint32_t lower, upper;
	uint32_t rank;
	bool placed;
	/* Its part in the dead end being traced: that it lies no lower than @need, or no higher. */
	bool pinned;
	uint64_t need;
	const struct weft_item *item;
};

enum weft_cause {
	WEFT_PLACED, /* by choice */
	WEFT_PUSHED, /* up, by placing box @detail */
	WEFT_LIFTED, /* to @detail, the lowest top that it could still land on */
	WEFT_BANNED, /* from its place, for the facts from @detail on */
};

/* A change to a box, with the values that it replaced. */
struct weft_change {
	uint32_t box, cause;
	uint64_t rest, low, detail;
};

struct weft_fact {
	uint32_t box;
	bool pinned;
	uint64_t need;
};

struct weft_trail {
	struct weft_solver *solver;
	struct weft_box *boxes;
	uint32_t nr_boxes;
	struct weft_change *changes;
	struct weft_fact *facts;
	size_t nr_changes, nr_facts, max_changes, max_facts;
};

static inline bool weft_boxes_meet(const struct weft_box *a, const struct weft_box *b)
{
	return a->lower < b->upper && b->lower < a->upper;
}

/* Adds to the dead end that @box lies no lower than @height less @less. */
static inline void weft_box_need(struct weft_box *box, uint64_t height, uint64_t less)
{
	if (height > less)
		box->need = MAX(box->need, height - less);
}

/* Call before changing @box. */
static inline void weft_trail_note(struct weft_trail *trail, const struct weft_box *box,
				   enum weft_cause cause, uint64_t detail)
{
	trail->changes[trail->nr_changes++] =
		(struct weft_change){ (uint32_t)(box - trail->boxes), cause, box->rest, box->low,
				      detail };
}

/* Undoes everything, and makes room for a round of changes to every box. */
void weft_trail_clear(struct weft_trail *trail);
void weft_trail_reserve(struct weft_trail *trail);

/*
 * Adds to the dead end that @box waits, and that no unplaced box beside it starts lower than
 * @height, or with @tops, ends lower.
 */
void weft_trail_blame_neighbours(struct weft_trail *trail, struct weft_box *box, uint64_t height,
				 bool tops);

/* Goes back to the latest choice that led to the dead end, and bans it. False if there is none. */
bool weft_trail_retreat(struct weft_trail *trail);

#endif
