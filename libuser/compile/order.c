// SPDX-License-Identifier: MIT
/*
 * Ordering steps to lower the peak of memory. It tries the order as emitted, and Sethi and
 * Ullman's, in which the operand that needs most room to be made comes first. In both, a step that
 * frees as much as it takes runs as soon as it can.
 */
#include "compile/schedule.h"
#include "plan/sort.h"

struct lists {
	uint32_t *starts, *items;
};

struct orderer {
	struct weft_scheduler *scheduler;
	struct lists followers;
	/* By step. */
	uint32_t *nr_blocking; /* WEFT_NO_STEP once it has been taken */
	uint32_t *urgent, nr_urgent;
	/* By block: how many steps have yet to use it, and their indices XORed together. */
	uint32_t *nr_left, *left;
	uint32_t *order, count;
	uint64_t load, peak;
};

static void find_dependencies(struct weft_scheduler *scheduler, size_t nr_uses)
{
	/* A read waits for one write, and one write waits for it. */
	uint32_t *after = weft_scheduler_alloc(scheduler, 2 * nr_uses, uint32_t);
	/* Among a block's steps, one more than the place of the last to write it. */
	uint32_t *written = weft_scheduler_alloc(scheduler, scheduler->nr_blocks, uint32_t);

	for (uint32_t i = 0; i < scheduler->nr_steps; i++) {
		struct weft_step *step = &scheduler->steps[i];

		step->after = after;
		for (uint32_t j = 0; j < step->nr_blocks; j++) {
			struct weft_usage *usage = &scheduler->usages[step->blocks[j]];
			uint32_t since = written[step->blocks[j]];

			if (since)
				*after++ = usage->steps[since - 1];
			while (!j && since < usage->nr_steps)
				*after++ = usage->steps[since++];
			usage->steps[usage->nr_steps++] = i;
		}
		written[step->blocks[0]] = scheduler->usages[step->blocks[0]].nr_steps;
		step->nr_after = (uint32_t)(after - step->after);
	}
}

static size_t list_uses(struct weft_scheduler *scheduler)
{
	size_t nr_uses = 0;
	uint32_t *steps;

	for (uint32_t i = 0; i < scheduler->nr_steps; i++) {
		nr_uses += scheduler->steps[i].nr_blocks;
		for (uint32_t j = 0; j < scheduler->steps[i].nr_blocks; j++)
			scheduler->usages[scheduler->steps[i].blocks[j]].nr_steps++;
	}
	steps = weft_scheduler_alloc(scheduler, nr_uses, uint32_t);
	for (uint32_t i = 0; i < scheduler->nr_blocks; i++) {
		scheduler->usages[i].steps = steps;
		steps += scheduler->usages[i].nr_steps;
		scheduler->usages[i].nr_steps = 0;
	}
	return nr_uses;
}

static struct lists list_followers(struct weft_scheduler *scheduler, size_t nr_uses)
{
	const struct weft_step *steps = scheduler->steps;
	struct lists lists = { weft_scheduler_alloc(scheduler, scheduler->nr_steps + 1, uint32_t),
			       weft_scheduler_alloc(scheduler, 2 * nr_uses, uint32_t) };

	for (uint32_t i = 0; i < scheduler->nr_steps; i++)
		for (uint32_t j = 0; j < steps[i].nr_after; j++)
			lists.starts[steps[i].after[j]]++;
	for (uint32_t i = 0; i < scheduler->nr_steps; i++)
		lists.starts[i + 1] += lists.starts[i];
	for (uint32_t i = 0; i < scheduler->nr_steps; i++)
		for (uint32_t j = 0; j < steps[i].nr_after; j++)
			lists.items[--lists.starts[steps[i].after[j]]] = i;
	return lists;
}

/* The bytes that @step would take and free if it ran now. */
static void weigh(const struct orderer *orderer, const struct weft_step *step, uint64_t *taken,
		  uint64_t *freed)
{
	*taken = *freed = 0;
	for (uint32_t i = 0; i < step->nr_blocks; i++) {
		const struct weft_usage *usage = &orderer->scheduler->usages[step->blocks[i]];
		uint32_t nr_left = orderer->nr_left[step->blocks[i]];

		*taken += nr_left == usage->nr_steps ? usage->bytes : 0;
		*freed += nr_left == 1 ? usage->bytes : 0;
	}
}

static void consider(struct orderer *orderer, uint32_t index)
{
	uint64_t taken, freed;

	if (orderer->nr_blocking[index])
		return;
	weigh(orderer, &orderer->scheduler->steps[index], &taken, &freed);
	if (freed && freed >= taken) {
		orderer->nr_blocking[index] = WEFT_NO_STEP;
		orderer->urgent[orderer->nr_urgent++] = index;
	}
}

static void run(struct orderer *orderer, uint32_t index, bool eager)
{
	const struct weft_scheduler *scheduler = orderer->scheduler;
	const struct weft_step *step = &scheduler->steps[index];
	const struct lists *followers = &orderer->followers;
	uint64_t taken, freed, shared = 0;

	weigh(orderer, step, &taken, &freed);
	for (uint32_t i = 1; orderer->load + taken > orderer->peak && i < step->nr_blocks; i++)
		if (taken && orderer->nr_left[step->blocks[i]] == 1 &&
		    weft_step_can_overwrite(scheduler, step, step->blocks[i]))
			shared = MAX(shared, scheduler->usages[step->blocks[i]].bytes);
	orderer->peak = MAX(orderer->peak, orderer->load + taken - shared);
	orderer->load += taken - freed;
	orderer->order[orderer->count++] = index;

	for (uint32_t i = 0; i < step->nr_blocks; i++) {
		orderer->left[step->blocks[i]] ^= index;
		orderer->nr_left[step->blocks[i]]--;
	}
	for (uint32_t i = followers->starts[index]; eager && i < followers->starts[index + 1]; i++)
		if (!--orderer->nr_blocking[followers->items[i]])
			consider(orderer, followers->items[i]);
	for (uint32_t i = 0; eager && i < step->nr_blocks; i++)
		if (orderer->nr_left[step->blocks[i]] == 1)
			consider(orderer, orderer->left[step->blocks[i]]);
}

/* Follows @base, or the order as emitted, and keeps the result if its peak is below @best. */
static void try_order(struct orderer *orderer, const uint32_t *base, bool eager, uint64_t *best)
{
	struct weft_scheduler *scheduler = orderer->scheduler;

	orderer->load = orderer->peak = orderer->count = 0;
	for (uint32_t i = 0; i < scheduler->nr_steps; i++) {
		const struct weft_step *step = &scheduler->steps[i];

		orderer->nr_blocking[i] = step->nr_after;
		for (uint32_t j = 0; j < step->nr_blocks; j++) {
			orderer->left[step->blocks[j]] ^= i;
			orderer->nr_left[step->blocks[j]]++;
		}
	}
	for (uint32_t i = 0; i < scheduler->nr_steps; i++) {
		uint32_t index = base ? base[i] : i;

		if (orderer->nr_blocking[index] == WEFT_NO_STEP)
			continue;
		orderer->nr_blocking[index] = WEFT_NO_STEP;
		run(orderer, index, eager);
		while (orderer->nr_urgent)
			run(orderer, orderer->urgent[--orderer->nr_urgent], eager);
	}
	if (orderer->peak >= *best)
		return;
	*best = orderer->peak;
	for (uint32_t i = 0; i < scheduler->nr_steps; i++)
		scheduler->order[i] = &scheduler->steps[orderer->order[i]];
}

/* Sorts what each step waits for by the room that it needs beyond its result, as if in a tree. */
static void sort_dependencies(struct weft_scheduler *scheduler)
{
	uint64_t *extra = weft_scheduler_alloc(scheduler, scheduler->nr_steps, uint64_t);
	struct weft_step *steps = scheduler->steps;
	struct weft_keyed *keys;
	uint32_t most = 0;

	for (uint32_t i = 0; i < scheduler->nr_steps; i++)
		most = MAX(most, steps[i].nr_after);
	keys = weft_scheduler_alloc(scheduler, 2 * (size_t)most, struct weft_keyed);
	for (uint32_t i = 0; i < scheduler->nr_steps; i++) {
		struct weft_step *step = &steps[i];
		uint64_t result = scheduler->usages[step->blocks[0]].bytes, held = 0, peak = 0;

		for (uint32_t j = 0; j < step->nr_after; j++)
			keys[j] = (struct weft_keyed){ ~extra[step->after[j]], step->after[j] };
		weft_sort(keys, step->nr_after);
		for (uint32_t j = 0; j < step->nr_after; j++) {
			uint32_t before = (uint32_t)keys[j].value;

			step->after[j] = before;
			held += scheduler->usages[steps[before].blocks[0]].bytes;
			peak = MAX(peak, held + extra[before]);
		}
		extra[i] = MAX(peak, held + result) - result;
	}
}

/* Depth first from each step that has no followers, on a stack of our own. */
static uint32_t *walk_dependencies(const struct orderer *orderer)
{
	const struct weft_scheduler *scheduler = orderer->scheduler;
	uint32_t *order = weft_scheduler_alloc(scheduler, scheduler->nr_steps, uint32_t);
	uint32_t *visits = weft_scheduler_alloc(scheduler, scheduler->nr_steps, uint32_t);
	uint32_t *stack = orderer->urgent, count = 0, depth = 0;

	for (uint32_t root = 0; root < scheduler->nr_steps; root++) {
		if (orderer->followers.starts[root] == orderer->followers.starts[root + 1])
			stack[depth++] = root;
		while (depth) {
			uint32_t index = stack[depth - 1], next = visits[index]++;
			const struct weft_step *step = &scheduler->steps[index];

			if (next == step->nr_after)
				order[count++] = stack[--depth];
			else if (!visits[step->after[next]])
				stack[depth++] = step->after[next];
		}
	}
	return order;
}

void weft_schedule_order(struct weft_scheduler *scheduler)
{
	size_t nr_uses = list_uses(scheduler);
	uint64_t best = UINT64_MAX;
	struct orderer orderer = {
		.scheduler = scheduler,
		.nr_blocking = weft_scheduler_alloc(scheduler, scheduler->nr_steps, uint32_t),
		.urgent = weft_scheduler_alloc(scheduler, scheduler->nr_steps, uint32_t),
		.order = weft_scheduler_alloc(scheduler, scheduler->nr_steps, uint32_t),
		.nr_left = weft_scheduler_alloc(scheduler, scheduler->nr_blocks, uint32_t),
		.left = weft_scheduler_alloc(scheduler, scheduler->nr_blocks, uint32_t),
	};

	find_dependencies(scheduler, nr_uses);
	orderer.followers = list_followers(scheduler, nr_uses);
	try_order(&orderer, NULL, false, &best);
	if (!scheduler->limits->no_reuse) {
		try_order(&orderer, NULL, true, &best);
		sort_dependencies(scheduler);
		try_order(&orderer, walk_dependencies(&orderer), true, &best);
	}

	for (uint32_t i = 0; i < scheduler->nr_steps; i++) {
		struct weft_step *step = scheduler->order[i];

		step->position = i;
		for (uint32_t j = 0; j < step->nr_blocks; j++) {
			struct weft_usage *usage = &scheduler->usages[step->blocks[j]];

			usage->first = MIN(usage->first, i);
			usage->last = i;
		}
	}
}
