// SPDX-License-Identifier: MIT
/* Making a first plan, then giving the methods turns of doubling length to improve on it. */
#include <inttypes.h>
#include <stdlib.h>

#include "plan/solver.h"

/* About one greedy pass. */
#define FIRST_TURN_PER_PIECE 300
#define EFFORT_PER_CLOCK_CHECK 100000
#define MAX_ROUND 28
/* The searches take quadratic time, and that of pairs quadratic memory too. */
#define MAX_VALLEY_ITEMS 8192
#define MAX_PAIR_PIECES 1024

struct job {
	struct weft_solver solver;
	struct weft_plan_options options;
	struct weft_plan_report report;
	uint64_t *offsets;
};

void *weft_solver_scratch(struct weft_solver *solver, size_t count, size_t size)
{
	void *memory = weft_arena_alloc(&solver->scratch, count, size);

	if (!memory)
		weft_scope_fail(&solver->scope, -ENOMEM, "out of memory");
	return memory;
}

void weft_solver_check_clock(struct weft_solver *solver)
{
	solver->next_clock = solver->spent + EFFORT_PER_CLOCK_CHECK;
	if (solver->deadline && (uint64_t)weft_now_ns() >= solver->deadline)
		solver->pause = solver->max_effort = 0;
}

uint64_t weft_zone_offer(struct weft_zone *zone, const uint64_t *offsets)
{
	uint64_t size = 0;

	for (uint32_t i = 0; i < zone->nr_items; i++)
		size = MAX(size, offsets[i] + zone->items[i].size);
	if (size < zone->size) {
		zone->size = size;
		for (uint32_t i = 0; i < zone->nr_items; i++)
			zone->items[i].offset = offsets[i];
	}
	return size;
}

/* The size above the base that is good enough. */
static uint64_t goal_of(const struct job *job)
{
	uint64_t bound = job->report.proven_bound_bytes, capacity = job->options.capacity;
	double margin = (double)job->report.lower_bound_bytes * job->options.tolerance;

	if (capacity)
		return capacity < bound ? UINT64_MAX : capacity - job->solver.base;
	if (margin >= (double)WEFT_PLAN_MAX_BYTES)
		return UINT64_MAX;
	return MAX(bound, job->report.lower_bound_bytes + (uint64_t)margin) - job->solver.base;
}

/* Starts a turn of @length, unless @zone is good enough or the budget is spent. */
static bool start_turn(struct job *job, const struct weft_zone *zone, uint64_t length)
{
	struct weft_solver *solver = &job->solver;

	weft_arena_free(&solver->scratch);
	solver->pause = MIN(solver->spent + length, solver->max_effort);
	return zone->size > goal_of(job) && !weft_solver_must_pause(solver);
}

/* True if it settled the question, one way or the other. */
static bool search(struct job *job, struct weft_zone *zone, uint64_t target)
{
	struct weft_solver *solver = &job->solver;
	uint64_t pause = solver->pause;
	bool impossible;

	target -= target % zone->grain;
	if (zone->plain) {
		impossible = weft_search_valleys(solver, zone, target);
	} else {
		/* The stronger search sees only outlines, so its failure proves nothing. */
		solver->pause = solver->spent + (pause - solver->spent) / 2;
		weft_search_valleys(solver, zone, target);
		solver->pause = MIN(pause, solver->max_effort);
		impossible = zone->size > target && zone->nr_pieces <= MAX_PAIR_PIECES &&
			     weft_search_pairs(solver, zone, target);
	}
	if (!impossible)
		return zone->size <= target;
	job->report.proven_bound_bytes =
		MAX(job->report.proven_bound_bytes, solver->base + target + zone->grain);
	return true;
}

static bool can_search(const struct weft_zone *zone, uint64_t length)
{
	uint64_t count = zone->nr_pieces;

	return count <= MAX_VALLEY_ITEMS && length >= 4 * count * count;
}

static void improve(struct job *job, struct weft_zone *zone, uint64_t length)
{
	struct weft_solver *solver = &job->solver;
	uint64_t low;

	if (start_turn(job, zone, length))
		weft_place_first_fit(solver, zone, goal_of(job));
	if (start_turn(job, zone, length))
		weft_place_on_skyline(solver, zone, goal_of(job));
	if (!can_search(zone, 4 * length) || !start_turn(job, zone, 4 * length))
		return;
	search(job, zone, goal_of(job));

	/* Failing the goal, bisect between the best plan and what is too hard for now. */
	low = goal_of(job);
	for (int misses = 0;
	     !job->options.capacity && misses < 3 && start_turn(job, zone, length);) {
		uint64_t target;

		low = MAX(low, goal_of(job));
		if (low >= zone->size)
			break;
		target = low + (zone->size - low) / 2;
		if (!search(job, zone, target)) {
			low = target + 1;
			misses++;
		}
	}
}

static void place_zones(struct job *job)
{
	struct weft_solver *solver = &job->solver;
	struct weft_zone *zones = solver->zones, *end = zones + solver->nr_zones;
	bool done = false;

	for (struct weft_zone *zone = zones; zone < end; zone++) {
		weft_arena_free(&solver->scratch);
		weft_place_on_skyline(solver, zone, UINT64_MAX);
	}
	/* The first plan is free. */
	solver->spent = solver->next_clock = 0;
	for (int round = 0; !done && solver->spent < solver->max_effort; round++) {
		done = true;
		for (struct weft_zone *zone = zones; zone < end; zone++) {
			uint64_t length = (zone->nr_pieces + 8ull) * FIRST_TURN_PER_PIECE;

			improve(job, zone, length << MIN(round, MAX_ROUND));
			done &= zone->size <= goal_of(job);
		}
	}
	for (struct weft_zone *zone = zones; zone < end; zone++)
		for (uint32_t i = 0; i < zone->nr_items; i++)
			zone->items[i].offset += solver->base;
}

static void write_offsets(struct job *job)
{
	const struct weft_solver *solver = &job->solver;
	const struct weft_plan_buffer *buffers = solver->plan->buffers;
	uint64_t *offsets = job->offsets;

	for (uint32_t i = 0; i < solver->nr_items; i++) {
		const struct weft_item *item = &solver->items[i];

		offsets[item->buffer] = item->offset;
		job->report.arena_bytes = MAX(job->report.arena_bytes, item->offset + item->size);
	}
	for (uint32_t i = 0; i < solver->plan->nr_buffers; i++) {
		if (buffers[i].previous != WEFT_PLAN_NONE)
			continue;
		for (uint32_t at = i, next; (next = buffers[at].next) != WEFT_PLAN_NONE; at = next)
			offsets[next] = weft_align_up(offsets[at] + buffers[at].size,
						      buffers[next].alignment);
	}
	for (uint32_t i = 0; i < solver->plan->nr_buffers; i++)
		offsets[i] = offsets[buffers[i].source] + buffers[i].shift;
}

static void solve(void *context)
{
	struct job *job = context;
	struct weft_solver *solver = &job->solver;
	struct weft_plan_report *report = &job->report;

	weft_solver_reduce(solver);
	report->proven_bound_bytes = report->lower_bound_bytes = solver->lower_bound;
	for (struct weft_item *item = solver->items; item < solver->items + solver->nr_items;
	     item++) {
		item->offset = weft_item_align(item, report->unshared_bytes);
		report->unshared_bytes = item->offset + item->size;
	}
	if (!(job->options.flags & WEFT_PLAN_NO_REUSE)) {
		weft_arena_free(&solver->scratch);
		weft_solver_split(solver);
		if (solver->nr_zones)
			place_zones(job);
	}
	write_offsets(job);
	report->effort = solver->spent;
}

static int read_options(struct job *job, const struct weft_plan_options *from)
{
	struct weft_plan_options *options = &job->options;
	struct weft_solver *solver = &job->solver;
	int err = weft_struct_read(options, sizeof(*options), from, "weft_plan_options");

	if (err)
		return err;
	if (options->flags & ~WEFT_PLAN_NO_REUSE)
		return weft_fail(-EINVAL, "unknown planning flags %#" PRIx64, options->flags);
	if (!(options->tolerance >= 0 && options->tolerance <= 1e9))
		return weft_fail(-EINVAL, "a tolerance of %g is not from 0 to 1e9",
				 options->tolerance);
	solver->max_effort = options->effort;
	if (!options->effort)
		solver->max_effort = options->time_limit_ns ? UINT64_MAX : WEFT_PLAN_DEFAULT_EFFORT;
	if (options->time_limit_ns)
		solver->deadline =
			(uint64_t)weft_now_ns() + MIN(options->time_limit_ns, UINT64_MAX / 2);
	return 0;
}

int weft_plan_solve(struct weft_plan *plan, const struct weft_plan_options *options,
		    struct weft_plan_report *report)
{
	struct job job = {
		.solver = { .plan = plan, .nr_streams = MAX(plan->nr_streams, 1) },
		.report = { .size = sizeof(job.report), .nr_buffers = plan->nr_buffers },
	};
	int err = read_options(&job, options);

	if (err)
		return err;
	job.offsets = calloc(plan->nr_buffers + 1, sizeof(*job.offsets));
	if (!job.offsets)
		return weft_no_memory();
	err = weft_scope_run(&job.solver.scope, solve, &job);
	weft_arena_free(&job.solver.scratch);
	weft_arena_free(&job.solver.scope.arena);
	if (!err && report)
		err = weft_struct_write(report, &job.report, sizeof(job.report),
					"weft_plan_report");
	if (err) {
		free(job.offsets);
		return err;
	}
	free(plan->offsets);
	plan->offsets = job.offsets;
	return 0;
}
