// SPDX-License-Identifier: MIT
/*
 * The exact search for plain zones. It fills the lowest level first, in the section that has the
 * fewest options and has failed most often, and restarts under other rankings of the boxes.
 */
#include <string.h>

#include "plan/valleys.h"

#define FAILURES_PER_RESTART 100
/* Later failures weigh this much more than the one before. */
#define WEIGHT_GROWTH 1.005
#define MAX_BUMP 1e100

struct section {
	uint64_t load, level; /* of the unplaced boxes: their sizes, and the least low */
};

struct options {
	uint32_t count;
	struct weft_box *best;
};

struct search {
	struct weft_solver *solver;
	struct weft_zone *zone;
	uint64_t capacity;
	uint32_t nr_boxes, nr_sections;
	struct weft_trail trail;
	struct weft_box **order; /* all boxes, by low */
	/* The stretch of sections in hand, and its unplaced boxes by low. */
	uint32_t lower, upper;
	struct weft_box **open;
	uint32_t nr_open;
	/* By section. */
	struct section *sections;
	struct options *options;
	uint32_t *reach;
	double *weights;
	double bump;
	bool tightest_first;
};

/* By insertion, since little changes from one choice to the next. */
static void sort_boxes(struct search *search, struct weft_box **boxes, uint32_t count)
{
	for (uint32_t i = 1; i < count; i++) {
		struct weft_box *box = boxes[i];
		uint32_t at = i;

		for (; at && boxes[at - 1]->low > box->low; at--)
			boxes[at] = boxes[at - 1];
		boxes[at] = box;
		search->solver->spent += i - at + 1;
	}
}

/*
 * Stretches that no unplaced box joins are independent. This takes the one that has failed most, so
 * that it is settled before work goes into the others. False if all boxes are placed.
 */
static bool open_stretch(struct search *search)
{
	uint32_t *reach = search->reach, start = 0, end = 0, count = 0;
	double heaviest = 0;
	bool chosen = false;

	memset(reach, 0, search->nr_sections * sizeof(*reach));
	for (uint32_t i = 0; i < search->nr_boxes; i++) {
		const struct weft_box *box = &search->trail.boxes[i];

		reach[box->lower] = MAX(reach[box->lower], box->placed ? 0 : box->upper);
	}
	for (uint32_t s = 0; s < search->nr_sections; s++) {
		if (s >= end) {
			start = s;
			chosen = false;
		}
		end = MAX(end, reach[s]);
		if (s < end && search->weights[s] > heaviest) {
			heaviest = search->weights[s];
			search->lower = start;
			chosen = true;
		}
		if (chosen)
			search->upper = end;
	}
	if (!heaviest)
		return false;

	sort_boxes(search, search->order, search->nr_boxes);
	for (uint32_t i = 0; i < search->nr_boxes; i++) {
		struct weft_box *box = search->order[i];

		search->open[count] = box;
		count += !box->placed & (box->lower >= search->lower) &
			 (box->upper <= search->upper);
	}
	search->nr_open = count;
	search->solver->spent += 4 * ((uint64_t)search->nr_boxes + search->nr_sections);
	return true;
}

static void rescale_weights(struct search *search)
{
	for (uint32_t s = 0; s < search->nr_sections; s++)
		search->weights[s] = search->weights[s] / search->bump + 1;
	search->bump = 1;
}

static void weigh(struct search *search, uint32_t lower, uint32_t upper)
{
	for (uint32_t s = lower; s < upper; s++)
		search->weights[s] += search->bump / (upper - lower);
	search->bump *= WEIGHT_GROWTH;
	if (search->bump > MAX_BUMP)
		rescale_weights(search);
}

/*
 * A waiting box rises to the lowest top that it could land on. If nothing could reach into the
 * place that it has left, it could drop back there, so no settled plan lies ahead.
 */
static bool lift_waiting(struct search *search)
{
	struct weft_box **open = search->open;

	for (uint32_t i = 0; i < search->nr_open; i++) {
		struct weft_box *box = open[i];
		uint64_t support = UINT64_MAX, lowest = UINT64_MAX;
		uint32_t j;

		if (box->low == box->rest)
			continue;
		for (j = 0; j < search->nr_open && support > box->low; j++) {
			if (j != i && weft_boxes_meet(box, open[j])) {
				support = MIN(support, open[j]->low + open[j]->size);
				lowest = MIN(lowest, open[j]->low);
			}
		}
		search->solver->spent += 2 * (uint64_t)j;
		if (j == search->nr_open && lowest >= box->rest + box->size) {
			weft_trail_blame_neighbours(&search->trail, box, box->rest + box->size,
						    false);
			weigh(search, box->lower, box->upper);
			return false;
		}
		if (support > box->low) {
			weft_trail_note(&search->trail, box, WEFT_LIFTED, support);
			box->low = weft_item_align(box->item, support);
		}
	}
	sort_boxes(search, open, search->nr_open);
	return true;
}

static void blame_section(struct search *search, uint32_t s, uint32_t first)
{
	for (uint32_t i = first; i < search->nr_open; i++)
		if (search->open[i]->lower <= s && s < search->open[i]->upper)
			weft_box_need(search->open[i], search->capacity + 1,
				      search->sections[s].load);
	weigh(search, s, s + 1);
}

/* In each section, the boxes that lie above a height must fit between it and the capacity. */
static bool stack_up(struct search *search)
{
	struct section *sections = search->sections;

	memset(&sections[search->lower], 0, (search->upper - search->lower) * sizeof(*sections));
	for (uint32_t i = search->nr_open; i--;) {
		const struct weft_box *box = search->open[i];
		uint64_t low = box->low, size = box->size;
		uint64_t room = search->capacity - MIN(low, search->capacity);

		search->solver->spent += box->upper - box->lower + 4;
		for (uint32_t s = box->lower, end = box->upper; s < end; s++) {
			sections[s].level = low;
			sections[s].load += size;
			if (sections[s].load > room) {
				blame_section(search, s, i);
				return false;
			}
		}
	}
	return true;
}

/* Returns NULL if every box on the lowest level is waiting, in which case they will rise. */
static struct weft_box *choose(struct search *search)
{
	struct options *options = search->options;
	uint64_t level = search->open[0]->low;
	struct weft_box *best = NULL;
	double best_score = 0;

	memset(&options[search->lower], 0, (search->upper - search->lower) * sizeof(*options));
	for (uint32_t i = 0; i < search->nr_open && search->open[i]->low == level; i++) {
		struct weft_box *box = search->open[i];

		for (uint32_t s = box->lower; box->rest == level && s < box->upper; s++)
			if (!options[s].count++ || box->rank < options[s].best->rank)
				options[s].best = box;
		search->solver->spent += box->upper - box->lower;
	}
	for (uint32_t s = search->lower; s < search->upper; s++) {
		double slack = (double)(search->capacity - level - search->sections[s].load);
		double score = options[s].count;

		if (!options[s].count)
			continue;
		/* Where there is slack, leaving a gap is one more option. */
		if (search->tightest_first)
			score *= 0.01 + slack / (double)search->capacity;
		else
			score += slack > 0;
		score /= search->weights[s];
		if (!best || score < best_score) {
			best = options[s].best;
			best_score = score;
		}
	}
	return best;
}

/* Boxes with one lifetime that touch could swap places, so only one order of them is tried. */
static bool belongs_beneath(const struct search *search, const struct weft_box *box,
			    const struct weft_box *other)
{
	return box->lower == other->lower && box->upper == other->upper &&
	       box->rank < other->rank && !search->zone->padded;
}

static void place(struct search *search, struct weft_box *box)
{
	uint64_t top = box->low + box->size, index = (uint64_t)(box - search->trail.boxes);

	weft_trail_note(&search->trail, box, WEFT_PLACED, 0);
	box->placed = true;
	for (uint32_t i = 0; i < search->nr_open; i++) {
		struct weft_box *other = search->open[i];

		if (other == box || !weft_boxes_meet(box, other) || other->rest >= top)
			continue;
		weft_trail_note(&search->trail, other, WEFT_PUSHED, index);
		other->rest = weft_item_align(other->item, top);
		other->low = MAX(other->low, other->rest + belongs_beneath(search, other, box));
	}
}

enum outcome {
	FOUND,
	IMPOSSIBLE,
	GAVE_UP
};

static enum outcome explore(struct search *search, uint64_t failures)
{
	while (open_stretch(search)) {
		struct weft_box *box;

		if (!failures || weft_solver_must_pause(search->solver))
			return GAVE_UP;
		weft_trail_reserve(&search->trail);
		if (lift_waiting(search) && stack_up(search)) {
			box = choose(search);
			if (box)
				place(search, box);
		} else if (weft_trail_retreat(&search->trail)) {
			failures--;
		} else {
			return IMPOSSIBLE;
		}
	}
	return FOUND;
}

/* By length or by area, with or without the weights, and with some noise. */
static void rank_boxes(struct search *search, struct weft_keyed *keys)
{
	bool weighted = weft_solver_random(search->solver, 2);
	bool by_area = weft_solver_random(search->solver, 2);

	for (uint32_t i = 0; i < search->nr_boxes; i++) {
		const struct weft_box *box = &search->trail.boxes[i];
		double merit = 0;

		for (uint32_t s = box->lower; s < box->upper; s++)
			merit += weighted ? search->weights[s] : 1;
		merit *= by_area ? (double)box->size : 1;
		merit *= 1000 + weft_solver_random(search->solver, 400);
		keys[i] = (struct weft_keyed){ weft_falling_key(merit), i };
	}
	weft_sort(keys, search->nr_boxes);
	for (uint32_t i = 0; i < search->nr_boxes; i++)
		search->trail.boxes[keys[i].value].rank = i;
}

/* Term @i of 1, 1, 2, 1, 1, 2, 4...: mostly short runs, yet in the end one of any length. */
static uint64_t luby(uint64_t i)
{
	while (i & (i + 1))
		i -= (1ull << (63 - __builtin_clzll(i))) - 1;
	return (i + 1) / 2;
}

static void prepare(struct search *search)
{
	uint32_t count = search->nr_boxes, nr_sections = search->nr_sections;
	struct weft_solver *solver = search->solver;
	struct weft_box *boxes = weft_solver_scratch(solver, count, sizeof(*boxes));

	search->trail = (struct weft_trail){ solver, boxes, count };
	search->order = weft_solver_scratch(solver, count, sizeof(struct weft_box *));
	search->open = weft_solver_scratch(solver, count, sizeof(struct weft_box *));
	search->sections = weft_solver_scratch(solver, nr_sections, sizeof(*search->sections));
	search->options = weft_solver_scratch(solver, nr_sections, sizeof(*search->options));
	search->reach = weft_solver_scratch(solver, nr_sections, sizeof(*search->reach));
	search->weights = weft_solver_scratch(solver, nr_sections, sizeof(*search->weights));
	search->bump = 1;
	for (uint32_t i = 0; i < count; i++) {
		const struct weft_item *item = &search->zone->items[i];

		boxes[i] = (struct weft_box){
			.size = item->size,
			.lower = item->lower,
			.upper = item->upper,
			.item = item,
		};
		search->order[i] = &boxes[i];
	}
}

bool weft_search_valleys(struct weft_solver *solver, struct weft_zone *zone, uint64_t target)
{
	struct search search = { solver, zone, target, zone->nr_items, zone->nr_sections };
	struct weft_keyed *keys = weft_solver_scratch(solver, zone->nr_items, 2 * sizeof(*keys));
	uint64_t *offsets = weft_solver_scratch(solver, zone->nr_items, sizeof(*offsets));
	enum outcome outcome = GAVE_UP;

	prepare(&search);
	for (uint64_t run = 1; outcome == GAVE_UP && !weft_solver_must_pause(solver); run++) {
		weft_trail_clear(&search.trail);
		rescale_weights(&search);
		rank_boxes(&search, keys);
		search.tightest_first = weft_solver_random(solver, 2);
		outcome = explore(&search, FAILURES_PER_RESTART * luby(run));
	}
	if (outcome == FOUND) {
		for (uint32_t i = 0; i < zone->nr_items; i++)
			offsets[i] = search.trail.boxes[i].low;
		weft_zone_offer(zone, offsets);
	}
	return outcome == IMPOSSIBLE;
}
