// SPDX-License-Identifier: MIT
/*
 * The greedy method that scales: fill each valley of the skyline with the longest item that lies
 * within it, or else give the valley up. Length is weighted, and sections that end up too high
 * weigh more in the next pass, which moves the waste to where there is room for it.
 */
#include <math.h>

#include "plan/solver.h"

#define FIRST_WEIGHT 1024
#define MAX_WEIGHT (1ull << 36)

/* The unplaced items beneath a node of the tree. */
struct node {
	uint32_t rank; /* the best, or WEFT_PLAN_NONE */
	uint32_t latest_lower, earliest_upper;
};

/* A level stretch of the skyline. */
struct ledge {
	uint64_t height;
	uint32_t lower, upper;
};

struct skyline {
	struct weft_solver *solver;
	struct weft_zone *zone;
	struct weft_keyed *ranked;
	uint32_t *by_size, *leaves;
	struct node *tree;
	size_t nr_leaves;
	struct ledge *ledges;
	uint64_t *offsets, *sums;
};

static uint64_t spread_bits(uint64_t x)
{
	x = (x | x << 16) & 0x0000ffff0000ffff;
	x = (x | x << 8) & 0x00ff00ff00ff00ff;
	x = (x | x << 4) & 0x0f0f0f0f0f0f0f0f;
	x = (x | x << 2) & 0x3333333333333333;
	return (x | x << 1) & 0x5555555555555555;
}

/* Leaves are in Z-order of (lower, upper), so the items beneath a node have similar lives. */
static void arrange(struct skyline *sky)
{
	const struct weft_item *items = sky->zone->items;
	uint32_t count = sky->zone->nr_items;

	for (uint32_t i = 0; i < count; i++)
		sky->ranked[i] = (struct weft_keyed){
			spread_bits(items[i].lower) << 1 | spread_bits(items[i].upper), i
		};
	weft_sort(sky->ranked, count);
	for (uint32_t i = 0; i < count; i++)
		sky->leaves[sky->ranked[i].value] = (uint32_t)sky->nr_leaves + i;

	for (uint32_t i = 0; i < count; i++)
		sky->ranked[i] = (struct weft_keyed){ ~items[i].size, i };
	weft_sort(sky->ranked, count);
	for (uint32_t i = 0; i < count; i++)
		sky->by_size[i] = (uint32_t)sky->ranked[i].value;
}

static void summarise(struct node *tree, size_t at)
{
	const struct node *left = &tree[2 * at], *right = left + 1;

	tree[at] = (struct node){ MIN(left->rank, right->rank),
				  MAX(left->latest_lower, right->latest_lower),
				  MIN(left->earliest_upper, right->earliest_upper) };
}

static const struct node no_items = { WEFT_PLAN_NONE, 0, UINT32_MAX };

/* After the first pass, some passes also favour size, and most add noise to escape from a rut. */
static void rank_items(struct skyline *sky)
{
	static const uint32_t noises[] = { 0, 100, 500, 2000 };
	const struct weft_zone *zone = sky->zone;
	bool first = zone->size == UINT64_MAX;
	bool sized = !first && weft_solver_random(sky->solver, 2);
	uint32_t noise = first ? 0 : noises[weft_solver_random(sky->solver, ARRAY_SIZE(noises))];

	sky->sums[0] = 0;
	for (uint32_t s = 0; s < zone->nr_sections; s++)
		sky->sums[s + 1] = sky->sums[s] + zone->section_weights[s];
	for (uint32_t i = 0; i < zone->nr_items; i++) {
		const struct weft_item *item = &zone->items[sky->by_size[i]];
		double merit = (double)(sky->sums[item->upper] - sky->sums[item->lower]);

		merit *= sized ? sqrt((double)item->size) : 1;
		merit *= 1000 + weft_solver_random(sky->solver, noise);
		sky->ranked[i] = (struct weft_keyed){ weft_falling_key(merit), sky->by_size[i] };
	}
	weft_sort(sky->ranked, zone->nr_items);

	for (size_t at = sky->nr_leaves + zone->nr_items; at < 2 * sky->nr_leaves; at++)
		sky->tree[at] = no_items;
	for (uint32_t rank = 0; rank < zone->nr_items; rank++) {
		uint64_t i = sky->ranked[rank].value;

		sky->tree[sky->leaves[i]] =
			(struct node){ rank, zone->items[i].lower, zone->items[i].upper };
	}
	for (size_t at = sky->nr_leaves; --at;)
		summarise(sky->tree, at);
}

/* The best rank beneath node @at that lies within @ledge, if it beats @best. */
static uint32_t find_best(struct skyline *sky, size_t at, const struct ledge *ledge, uint32_t best)
{
	const struct node *node = &sky->tree[at];
	size_t child;

	sky->solver->spent += 2;
	if (node->rank >= best || node->latest_lower < ledge->lower ||
	    node->earliest_upper > ledge->upper)
		return best;
	if (at >= sky->nr_leaves)
		return node->rank;
	child = 2 * at + (sky->tree[2 * at].rank != node->rank);
	return find_best(sky, child ^ 1, ledge, find_best(sky, child, ledge, best));
}

static const struct weft_item *take(struct skyline *sky, uint32_t rank, uint64_t height)
{
	uint64_t i = sky->ranked[rank].value;

	sky->offsets[i] = weft_item_align(&sky->zone->items[i], height);
	sky->tree[sky->leaves[i]] = no_items;
	for (size_t at = sky->leaves[i] / 2; at; at /= 2)
		summarise(sky->tree, at);
	sky->solver->spent += 100;
	return &sky->zone->items[i];
}

/*
 * The ledges are two stacks that meet at the one in hand: those to its left, which only descend
 * towards it, and those to its right. A wall stands at either end.
 */
static bool fill(struct skyline *sky)
{
	struct ledge *left = sky->ledges, *right = left + sky->zone->nr_sections + 1;
	struct ledge here = { 0, 0, sky->zone->nr_sections };

	*left = *right = (struct ledge){ UINT64_MAX };
	while (sky->tree[1].rank != WEFT_PLAN_NONE) {
		const struct weft_item *item;
		uint32_t rank;

		if (here.height == left->height) {
			here.lower = left--->lower;
		} else if (here.height == right->height) {
			here.upper = right++->upper;
		} else if (here.height > left->height) {
			*--right = here;
			here = *left--;
		} else if (here.height > right->height) {
			*++left = here;
			here = *right++;
		} else {
			rank = find_best(sky, 1, &here, WEFT_PLAN_NONE);
			if (rank == WEFT_PLAN_NONE) {
				here.height = MIN(left->height, right->height);
				continue;
			}
			item = take(sky, rank, here.height);
			if (item->upper < here.upper)
				*--right = (struct ledge){ here.height, item->upper, here.upper };
			if (item->lower > here.lower)
				*++left = (struct ledge){ here.height, here.lower, item->lower };
			here = (struct ledge){ sky->offsets[item - sky->zone->items] + item->size,
					       item->lower, item->upper };
			/* There must be a first plan, whatever it costs. */
			if (sky->zone->size != UINT64_MAX && weft_solver_must_pause(sky->solver))
				return false;
		}
	}
	return true;
}

static void reweigh(struct skyline *sky, uint64_t target, uint64_t size)
{
	const struct weft_zone *zone = sky->zone;
	uint64_t *weights = zone->section_weights, *changes = sky->sums, depth = 0, heaviest = 0;
	uint64_t line = target + (size - target) / 16 * weft_solver_random(sky->solver, 16);

	for (uint32_t s = 0; s <= zone->nr_sections; s++)
		changes[s] = 0;
	for (uint32_t i = 0; i < zone->nr_items; i++) {
		if (sky->offsets[i] + zone->items[i].size > line) {
			changes[zone->items[i].lower]++;
			changes[zone->items[i].upper]--;
		}
	}
	for (uint32_t s = 0; s < zone->nr_sections; s++) {
		depth += changes[s];
		if (depth)
			weights[s] += weights[s] * (4 + weft_solver_random(sky->solver, 16)) / 16;
		heaviest = MAX(heaviest, weights[s]);
	}
	for (uint32_t s = 0; heaviest > MAX_WEIGHT && s < zone->nr_sections; s++)
		weights[s] = weights[s] / 4 + FIRST_WEIGHT;
}

void weft_place_on_skyline(struct weft_solver *solver, struct weft_zone *zone, uint64_t target)
{
	struct skyline sky = { solver, zone, .nr_leaves = 1 };
	size_t count = zone->nr_items;

	while (sky.nr_leaves < count)
		sky.nr_leaves *= 2;
	sky.ranked = weft_solver_scratch(solver, 2 * count, sizeof(*sky.ranked));
	sky.by_size = weft_solver_scratch(solver, count, sizeof(*sky.by_size));
	sky.leaves = weft_solver_scratch(solver, count, sizeof(*sky.leaves));
	sky.tree = weft_solver_scratch(solver, 2 * sky.nr_leaves, sizeof(*sky.tree));
	sky.ledges = weft_solver_scratch(solver, zone->nr_sections + 2, sizeof(*sky.ledges));
	sky.offsets = weft_solver_scratch(solver, count, sizeof(*sky.offsets));
	sky.sums = weft_solver_scratch(solver, zone->nr_sections + 1, sizeof(*sky.sums));
	if (!zone->section_weights) {
		zone->section_weights =
			weft_scope_alloc(&solver->scope, zone->nr_sections, sizeof(uint64_t));
		for (uint32_t s = 0; s < zone->nr_sections; s++)
			zone->section_weights[s] = FIRST_WEIGHT;
	}
	arrange(&sky);

	do {
		uint64_t size;

		rank_items(&sky);
		if (!fill(&sky))
			return;
		size = weft_zone_offer(zone, sky.offsets);
		if (size <= target)
			return;
		reweigh(&sky, target, size);
	} while (!weft_solver_must_pause(solver));
}
