// SPDX-License-Identifier: MIT
/*
 * Stating the arena to the planner. A block whose parts are used at different times, as after a
 * Split or before a Concat, becomes a group of pieces where that lowers the peak.
 */
#include <weft/plan.h>

#include "compile/schedule.h"

#define MAX_PIECES 16
#define TOLERANCE 0.005
/* The search may take this much, and a small share of the time that one run will. */
#define EFFORT_PER_PIECE 1000
#define FLOPS_PER_EFFORT 10000
#define MAX_EFFORT_FOR_FLOPS 2e7
#define EFFORT_FOR_LIMIT 100000000

struct use {
	uint32_t position;
	uint64_t start, end;
};

/* An owning block in the arena. Its pieces are the extents from @first_piece on. */
struct tenant {
	struct use *uses;
	uint32_t nr_uses;
	uint32_t first_piece, nr_pieces;
};

struct placer {
	struct weft_scheduler *scheduler;
	struct tenant *tenants; /* by block */
	struct weft_extent *pieces; /* until they are placed, offsets are within their block */
	uint32_t nr_pieces;
	double flops;
};

static struct use use_of(const struct weft_cmd_view *view, uint32_t position)
{
	uint64_t size = weft_cmd_type_size(view->type);
	struct use use = { position, view->offset, view->offset + size };

	for (int i = 0; i < view->rank; i++)
		*(view->strides[i] < 0 ? &use.start : &use.end) +=
			(uint64_t)view->strides[i] * size * (view->shape[i] - 1);
	return use;
}

/* Counts the uses of each tenant, or lists them if there is room. */
static size_t list_uses(struct placer *placer)
{
	const struct weft_scheduler *scheduler = placer->scheduler;
	size_t count = 0;

	for (uint32_t i = 0; i < scheduler->nr_steps; i++) {
		weft_for_each_touched(view, scheduler->order[i]) {
			uint32_t owner = scheduler->usages[view->slot].owner;
			struct tenant *tenant = &placer->tenants[owner];

			if (scheduler->order[i]->elided || !scheduler->usages[owner].bytes)
				continue;
			if (tenant->uses)
				tenant->uses[tenant->nr_uses] = use_of(view, i);
			tenant->nr_uses++;
			count++;
		}
	}
	return count;
}

static bool touches(const struct use *use, const struct weft_extent *piece)
{
	return use->start < piece->offset + piece->size && piece->offset < use->end;
}

static void add_piece(struct placer *placer, struct tenant *tenant, uint64_t start, uint64_t end)
{
	struct weft_extent piece = { start, end - start, UINT32_MAX, 0,
				     (uint32_t)(tenant - placer->tenants) };

	for (uint32_t i = 0; i < tenant->nr_uses; i++) {
		if (touches(&tenant->uses[i], &piece)) {
			piece.lower = MIN(piece.lower, tenant->uses[i].position);
			piece.upper = tenant->uses[i].position + 1;
		}
	}
	piece.lower = MIN(piece.lower, piece.upper);
	placer->pieces = weft_scope_grow(placer->scheduler->scope, placer->pieces,
					 placer->nr_pieces, sizeof(piece));
	placer->pieces[placer->nr_pieces++] = piece;
	tenant->nr_pieces++;
}

/* Cuts where uses start and end, at most once near each sixteenth of the block. */
static void cut(struct placer *placer, struct tenant *tenant, uint64_t bytes)
{
	uint64_t cuts[MAX_PIECES + 1] = { 0 }, start = 0;
	uint32_t alignment = placer->scheduler->alignment;

	for (uint32_t i = 0; i < 2 * tenant->nr_uses; i++) {
		const struct use *use = &tenant->uses[i / 2];
		uint64_t at = i % 2 ? use->end : use->start;

		if (at && at + alignment <= bytes)
			cuts[(at * MAX_PIECES + bytes / 2) / bytes] = at - at % alignment;
	}
	cuts[MAX_PIECES] = bytes;
	tenant->first_piece = placer->nr_pieces;
	for (int i = 1; i <= MAX_PIECES; i++) {
		if (cuts[i] > start) {
			add_piece(placer, tenant, start, cuts[i]);
			start = cuts[i];
		}
	}
}

/* Turns changes of the load into loads, and returns the highest. */
static uint64_t accumulate(uint64_t *loads, uint32_t count)
{
	uint64_t peak = 0;

	for (uint32_t i = 0; i < count; i++) {
		peak = MAX(peak, loads[i]);
		loads[i + 1] += loads[i];
	}
	return peak;
}

static struct weft_extent whole_of(const struct placer *placer, uint32_t block)
{
	const struct tenant *tenant = &placer->tenants[block];

	return (struct weft_extent){ 0, placer->scheduler->usages[block].bytes,
				     tenant->uses[0].position,
				     tenant->uses[tenant->nr_uses - 1].position + 1, block };
}

/* Groups are harder to place, so a block stays whole unless that adds to the peak. */
static void rejoin(struct placer *placer)
{
	const struct weft_scheduler *scheduler = placer->scheduler;
	uint32_t nr_steps = scheduler->nr_steps, count = 0;
	uint64_t *whole = weft_scheduler_alloc(scheduler, nr_steps + 1, uint64_t), peak;
	uint64_t *crowded = weft_scheduler_alloc(scheduler, nr_steps + 1, uint64_t);

	for (uint32_t i = 0; i < placer->nr_pieces; i++) {
		crowded[placer->pieces[i].lower] += placer->pieces[i].size;
		crowded[placer->pieces[i].upper] -= placer->pieces[i].size;
	}
	peak = accumulate(crowded, nr_steps);
	for (uint32_t i = 0; i < scheduler->nr_blocks; i++) {
		if (placer->tenants[i].nr_uses) {
			struct weft_extent extent = whole_of(placer, i);

			whole[extent.lower] += extent.size;
			whole[extent.upper] -= extent.size;
		}
	}
	accumulate(whole, nr_steps);
	crowded[0] = 0;
	for (uint32_t i = 0; i < nr_steps; i++)
		crowded[i + 1] = crowded[i] + (whole[i] > peak);

	for (uint32_t i = 0; i < scheduler->nr_blocks; i++) {
		struct tenant *tenant = &placer->tenants[i];
		struct weft_extent extent, *pieces;

		if (!tenant->nr_uses)
			continue;
		pieces = &placer->pieces[tenant->first_piece];
		extent = whole_of(placer, i);
		if (crowded[extent.lower] == crowded[extent.upper] || scheduler->limits->no_reuse) {
			pieces[0] = extent;
			tenant->nr_pieces = 1;
		}
		tenant->first_piece = count;
		for (uint32_t j = 0; j < tenant->nr_pieces; j++)
			placer->pieces[count++] = pieces[j];
	}
	placer->nr_pieces = count;
}

static int state_tenant(const struct placer *placer, const struct tenant *tenant,
			struct weft_plan *plan)
{
	bool streams = placer->scheduler->recording->nr_streams > 1;
	uint32_t group[MAX_PIECES];
	int err = 0;

	for (uint32_t i = 0; !err && i < tenant->nr_pieces; i++) {
		const struct weft_extent *piece = &placer->pieces[tenant->first_piece + i];

		/* Every size is aligned, and so every offset is. */
		err = weft_plan_add_buffer(plan, piece->size, 1, &group[i]);
		if (!err && !streams)
			err = weft_plan_add_lifetime(plan, group[i], piece->lower, piece->upper);
		for (uint32_t j = 0; !err && streams && j < tenant->nr_uses; j++)
			if (touches(&tenant->uses[j], piece))
				err = weft_plan_add_use(plan, group[i], tenant->uses[j].position);
	}
	if (!err && tenant->nr_pieces > 1)
		err = weft_plan_add_group(plan, group, tenant->nr_pieces);
	return err;
}

static int state(const struct placer *placer, struct weft_plan *plan)
{
	const struct weft_scheduler *scheduler = placer->scheduler;
	int err = 0;

	/* An elided step uses nothing and waits for nothing, so it may stand on any stream. */
	for (uint32_t i = 0;
	     !err && scheduler->recording->nr_streams > 1 && i < scheduler->nr_steps; i++) {
		const struct weft_recorded *out = &scheduler->order[i]->command;

		err = weft_plan_add_step(plan, out->header->stream, out->waits, out->nr_waits,
					 NULL);
	}
	for (uint32_t i = 0; !err && placer->pieces && i < scheduler->nr_blocks; i++)
		err = state_tenant(placer, &placer->tenants[i], plan);
	return err;
}

static int solve(const struct placer *placer, struct weft_plan *plan,
		 struct weft_plan_report *report)
{
	const struct weft_limits *limits = placer->scheduler->limits;
	struct weft_plan_options options = {
		.size = sizeof(options),
		.flags = limits->no_reuse ? WEFT_PLAN_NO_REUSE : 0,
		.effort = EFFORT_PER_PIECE * (placer->nr_pieces + 32ull) +
			  (uint64_t)MIN(placer->flops / FLOPS_PER_EFFORT, MAX_EFFORT_FOR_FLOPS),
		.tolerance = TOLERANCE,
	};
	int err = weft_plan_solve(plan, &options, report);

	if (err || !limits->workspace || report->arena_bytes <= limits->workspace ||
	    placer->scheduler->recording->nr_streams > 1)
		return err;
	/* The set-up would fail, so a longer search is worth its time. */
	options.capacity = limits->workspace;
	options.effort += EFFORT_FOR_LIMIT;
	return weft_plan_solve(plan, &options, report);
}

static void take_offsets(struct placer *placer, const uint64_t *offsets)
{
	struct weft_recording *recording = placer->scheduler->recording;

	for (uint32_t i = 0; i < placer->scheduler->nr_blocks; i++)
		if (placer->tenants[i].nr_pieces)
			recording->blocks[i].offset = offsets[placer->tenants[i].first_piece];
	recording->extents = placer->pieces;
	recording->nr_extents = 0;
	for (uint32_t i = 0; i < placer->nr_pieces; i++) {
		placer->pieces[i].offset = offsets[i];
		if (placer->pieces[i].upper)
			recording->extents[recording->nr_extents++] = placer->pieces[i];
	}
}

void weft_schedule_memory(struct weft_scheduler *scheduler)
{
	struct placer placer = {
		.scheduler = scheduler,
		.tenants = weft_scheduler_alloc(scheduler, scheduler->nr_blocks, struct tenant),
	};
	struct use *uses = weft_scheduler_alloc(scheduler, list_uses(&placer), struct use);
	struct weft_recording *recording = scheduler->recording;
	struct weft_plan_report report = { sizeof(report) };
	struct weft_plan *plan = NULL;
	int err;

	for (struct tenant *tenant = placer.tenants; tenant < placer.tenants + scheduler->nr_blocks;
	     tenant++) {
		tenant->uses = uses;
		uses += tenant->nr_uses;
		tenant->nr_uses = 0;
	}
	list_uses(&placer);
	for (uint32_t i = 0; i < scheduler->nr_blocks; i++)
		if (placer.tenants[i].nr_uses)
			cut(&placer, &placer.tenants[i], scheduler->usages[i].bytes);
	rejoin(&placer);
	for (uint32_t i = 0; i < scheduler->nr_steps; i++)
		placer.flops += scheduler->steps[i].command.cost.flops;

	/* The plan is not the scope's memory, so nothing may fail out of here while it exists. */
	err = weft_plan_create(&plan);
	if (!err)
		err = state(&placer, plan);
	if (!err)
		err = solve(&placer, plan, &report);
	if (!err)
		take_offsets(&placer, weft_plan_offsets(plan));
	weft_plan_release(plan);
	weft_scope_check(scheduler->scope, err);
	recording->arena_size = report.arena_bytes;
	recording->lower_bound = report.lower_bound_bytes;
	scheduler->proven_bound = report.proven_bound_bytes;
}
