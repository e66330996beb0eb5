// SPDX-License-Identifier: MIT
/*
 * Retreating from a dead end of the search. A dead end is a set of facts that cannot all hold. Each
 * change that is undone replaces the fact that it made with its own reasons, so choices that had no
 * part in the failure are passed over without trying their alternatives.
 */
#include <string.h>

#include "plan/valleys.h"

static void *enlarge(struct weft_trail *trail, void *array, size_t count, size_t *room, size_t size)
{
	size_t needed = count + 2 * (size_t)trail->nr_boxes + 2;
	void *larger;

	if (needed <= *room)
		return array;
	*room = 2 * needed;
	larger = weft_solver_scratch(trail->solver, *room, size);
	return count ? memcpy(larger, array, count * size) : larger;
}

void weft_trail_reserve(struct weft_trail *trail)
{
	trail->changes = enlarge(trail, trail->changes, trail->nr_changes, &trail->max_changes,
				 sizeof(*trail->changes));
	trail->facts = enlarge(trail, trail->facts, trail->nr_facts, &trail->max_facts,
			       sizeof(*trail->facts));
}

void weft_trail_clear(struct weft_trail *trail)
{
	for (struct weft_box *box = trail->boxes; box < trail->boxes + trail->nr_boxes; box++) {
		box->rest = box->low = 0;
		box->placed = false;
	}
	trail->nr_changes = trail->nr_facts = 0;
	weft_trail_reserve(trail);
}

void weft_trail_blame_neighbours(struct weft_trail *trail, struct weft_box *box, uint64_t height,
				 bool tops)
{
	weft_box_need(box, box->rest + 1, 0);
	for (struct weft_box *other = trail->boxes; other < trail->boxes + trail->nr_boxes;
	     other++) {
		if (other == box || !weft_boxes_meet(box, other))
			continue;
		if (other->placed)
			other->pinned = true;
		else
			weft_box_need(other, height, tops ? other->size : 0);
	}
	trail->solver->spent += 2 * (uint64_t)trail->nr_boxes;
}

/* @change made @box lie no lower than @height. */
static void blame_cause(struct weft_trail *trail, const struct weft_change *change,
			struct weft_box *box, uint64_t height)
{
	struct weft_box *other;

	switch (change->cause) {
	case WEFT_PUSHED:
		other = &trail->boxes[change->detail];
		other->pinned = true;
		weft_box_need(other, MIN(height, other->low + other->size), other->size);
		weft_box_need(box, other->low + 1, box->size);
		break;
	case WEFT_LIFTED:
		weft_trail_blame_neighbours(trail, box, MIN(height, change->detail), true);
		break;
	case WEFT_BANNED:
		for (size_t i = change->detail; i < trail->nr_facts; i++) {
			other = &trail->boxes[trail->facts[i].box];
			other->pinned |= trail->facts[i].pinned;
			weft_box_need(other, trail->facts[i].need, 0);
		}
		break;
	}
}

static void ban(struct weft_trail *trail, struct weft_box *banned)
{
	weft_trail_note(trail, banned, WEFT_BANNED, trail->nr_facts);
	banned->low++;
	banned->pinned = false;
	for (uint32_t i = 0; i < trail->nr_boxes; i++) {
		struct weft_box *box = &trail->boxes[i];

		if (box->need || box->pinned)
			trail->facts[trail->nr_facts++] =
				(struct weft_fact){ i, box->pinned, box->need };
		box->need = 0;
		box->pinned = false;
	}
	trail->solver->spent += 2 * (uint64_t)trail->nr_boxes;
}

bool weft_trail_retreat(struct weft_trail *trail)
{
	while (trail->nr_changes) {
		const struct weft_change *change = &trail->changes[--trail->nr_changes];
		struct weft_box *box = &trail->boxes[change->box];
		uint64_t height = box->need;

		box->rest = change->rest;
		box->low = change->low;
		box->placed = false;
		trail->solver->spent += 4;
		if (change->cause == WEFT_PLACED && box->pinned) {
			ban(trail, box);
			return true;
		}
		if (height > box->low) {
			box->need = 0;
			blame_cause(trail, change, box, height);
		}
		if (change->cause == WEFT_BANNED)
			trail->nr_facts = change->detail;
	}
	return false;
}
