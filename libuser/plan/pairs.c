// SPDX-License-Identifier: MIT
/*
 * The exact search for zones with streams or groups. Items lie as low as the choices so far allow.
 * While two conflicting pieces overlap, it chooses which of them goes above the other.
 */
#include "plan/solver.h"

#define MAX_CHANGES (1u << 20)

struct side {
	uint32_t item;
	const struct weft_piece *piece;
};

struct pair {
	struct side sides[2];
};

struct choice {
	struct side below, above;
	uint32_t next; /* the earlier choice with the same item below */
	bool last; /* the other way round has failed */
	size_t nr_changes; /* before it */
};

struct change {
	uint32_t item;
	uint64_t offset;
};

struct search {
	struct weft_solver *solver;
	const struct weft_item *items;
	uint64_t capacity;
	uint64_t period; /* a multiple of every alignment */
	struct pair *pairs;
	struct choice *choices;
	struct change *changes;
	size_t nr_pairs, nr_choices, nr_changes, max_changes;
	uint32_t *latest_choice; /* by item, in which it is below */
	uint64_t *offsets;
	bool incomplete; /* a branch was dropped for want of room */
};

/* Lists the pairs, if there is room for them, and counts them. Items are in order of time. */
static void find_pairs(struct search *search, const struct weft_zone *zone)
{
	struct side *sides = weft_solver_scratch(search->solver, zone->nr_pieces, sizeof(*sides));
	uint32_t count = 0, nr_streams = search->solver->nr_streams;

	for (uint32_t i = 0; i < zone->nr_items; i++)
		for (uint32_t j = 0; j < zone->items[i].nr_pieces; j++)
			sides[count++] = (struct side){ i, &zone->items[i].pieces[j] };
	search->nr_pairs = 0;
	for (const struct side *a = sides; a < sides + count; a++) {
		for (const struct side *b = a + 1;
		     b < sides + count && zone->items[b->item].lower < zone->items[a->item].upper;
		     b++) {
			search->solver->spent += 3;
			if (a->item == b->item ||
			    !weft_pieces_conflict(a->piece, b->piece, nr_streams))
				continue;
			if (search->pairs)
				search->pairs[search->nr_pairs] = (struct pair){ { *a, *b } };
			search->nr_pairs++;
		}
	}
}

static uint64_t bottom_of(const struct search *search, const struct side *side)
{
	return search->offsets[side->item] + side->piece->shift;
}

static uint64_t top_of(const struct search *search, const struct side *side)
{
	return bottom_of(search, side) + side->piece->size;
}

/* Where the item of @above would end, if it were just clear of @below. */
static uint64_t height_of(const struct search *search, const struct side *below,
			  const struct side *above)
{
	return top_of(search, below) + search->items[above->item].size - above->piece->shift;
}

/* Takes the overlap that will reach highest whichever way it is settled, the lower way first. */
static bool choose(struct search *search, struct choice *choice)
{
	uint64_t worst = 0;

	search->solver->spent += 3 * search->nr_pairs + 10;
	for (size_t i = 0; i < search->nr_pairs; i++) {
		const struct side *a = &search->pairs[i].sides[0], *b = a + 1;
		uint64_t up, down;

		if (top_of(search, a) <= bottom_of(search, b) ||
		    top_of(search, b) <= bottom_of(search, a))
			continue;
		up = height_of(search, a, b);
		down = height_of(search, b, a);
		if (MIN(up, down) > worst) {
			worst = MIN(up, down);
			*choice =
				up <= down ? (struct choice){ *a, *b } : (struct choice){ *b, *a };
		}
	}
	return worst;
}

static bool push(struct search *search, const struct choice *choice)
{
	const struct weft_item *item = &search->items[choice->above.item];
	uint64_t top = top_of(search, &choice->below);
	uint64_t *offset = &search->offsets[choice->above.item];

	search->solver->spent += 5;
	if (bottom_of(search, &choice->above) >= top)
		return true;
	if (search->nr_changes == search->max_changes) {
		search->incomplete = true;
		return false;
	}
	search->changes[search->nr_changes++] = (struct change){ choice->above.item, *offset };
	*offset = weft_item_align(item, top - choice->above.piece->shift);
	return *offset + item->size <= search->capacity;
}

/* Adds @choice, and raises all that it pushes on. False if something no longer fits. */
static bool apply(struct search *search, struct choice choice)
{
	uint32_t below = choice.below.item;
	/* An item that has pushed itself up by a whole period will do so for ever. */
	uint64_t runaway = search->offsets[below] + search->period;

	choice.next = search->latest_choice[below];
	choice.nr_changes = search->nr_changes;
	search->latest_choice[below] = (uint32_t)search->nr_choices;
	search->choices[search->nr_choices++] = choice;
	if (!push(search, &choice))
		return false;
	for (size_t i = choice.nr_changes; i < search->nr_changes; i++)
		for (uint32_t at = search->latest_choice[search->changes[i].item];
		     at != WEFT_PLAN_NONE; at = search->choices[at].next)
			if (!push(search, &search->choices[at]) ||
			    search->offsets[below] >= runaway)
				return false;
	return true;
}

static struct choice take_back(struct search *search)
{
	struct choice choice = search->choices[--search->nr_choices];

	search->latest_choice[choice.below.item] = choice.next;
	while (search->nr_changes > choice.nr_changes) {
		const struct change *change = &search->changes[--search->nr_changes];

		search->offsets[change->item] = change->offset;
	}
	return choice;
}

bool weft_search_pairs(struct weft_solver *solver, struct weft_zone *zone, uint64_t target)
{
	struct search search = { solver, zone->items, target, 1 };
	struct choice choice;
	bool fits = true;

	search.latest_choice = weft_solver_scratch(solver, zone->nr_items, sizeof(uint32_t));
	search.offsets = weft_solver_scratch(solver, zone->nr_items, sizeof(uint64_t));
	for (uint32_t i = 0; i < zone->nr_items; i++) {
		if (zone->items[i].size > target)
			return true;
		search.period = weft_common_alignment(search.period, zone->items[i].alignment);
		search.latest_choice[i] = WEFT_PLAN_NONE;
	}
	find_pairs(&search, zone);
	search.pairs = weft_solver_scratch(solver, search.nr_pairs, sizeof(*search.pairs));
	find_pairs(&search, zone);
	search.choices = weft_solver_scratch(solver, search.nr_pairs, sizeof(*search.choices));
	search.max_changes = MIN((search.nr_pairs + 16) * 64, MAX_CHANGES);
	search.changes = weft_solver_scratch(solver, search.max_changes, sizeof(*search.changes));

	while (!weft_solver_must_pause(solver)) {
		if (fits && !choose(&search, &choice)) {
			weft_zone_offer(zone, search.offsets);
			break;
		}
		if (!fits) {
			if (!search.nr_choices)
				return !search.incomplete;
			choice = take_back(&search);
			if (choice.last)
				continue;
			choice = (struct choice){ choice.above, choice.below, .last = true };
		}
		fits = apply(&search, choice);
	}
	return false;
}
