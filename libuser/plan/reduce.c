// SPDX-License-Identifier: MIT
/* From a plan as stated to items in sections of time, and from those to independent zones. */
#include <string.h>

#include "plan/solver.h"

/* When a buffer and its aliases are in use, as keys that sort by time. */
struct life {
	uint64_t lower, upper; /* with the steps run in their order; zero if it is never used */
	uint64_t earliest; /* all before this has surely finished when its life begins */
	uint32_t *points; /* a piece's after, then its until */
};

static void extend(struct life *life, uint64_t lower, uint64_t upper)
{
	life->lower = life->upper ? MIN(life->lower, lower) : lower;
	life->upper = MAX(life->upper, upper);
	life->earliest = life->lower;
}

/* For each step and stream, one more than the latest step there that happens before it. */
static uint32_t *make_clocks(struct weft_solver *solver)
{
	const struct weft_plan *plan = solver->plan;
	size_t width = plan->nr_streams;
	uint32_t *clocks = weft_solver_scratch(solver, plan->nr_steps, width * sizeof(*clocks));
	uint32_t latest[WEFT_PLAN_MAX_STREAMS] = { 0 };

	for (uint32_t i = 0; i < plan->nr_steps; i++) {
		const struct weft_plan_step *step = &plan->steps[i];
		uint32_t *clock = &clocks[i * width], previous = latest[step->stream];

		if (previous)
			memcpy(clock, &clocks[(previous - 1) * width], width * sizeof(*clock));
		clock[step->stream] = previous;
		for (uint32_t j = 0; j < step->nr_waits; j++) {
			uint32_t wait = plan->waits[step->first_wait + j];
			uint32_t stream = plan->steps[wait].stream;

			for (size_t s = 0; s < width; s++)
				clock[s] = MAX(clock[s], clocks[wait * width + s]);
			clock[stream] = MAX(clock[stream], wait + 1);
		}
		latest[step->stream] = i + 1;
	}
	return clocks;
}

static void find_points(struct weft_solver *solver, struct life *lives)
{
	const struct weft_plan *plan = solver->plan;
	uint32_t *following = weft_solver_scratch(solver, plan->nr_steps, sizeof(*following));
	uint32_t first[WEFT_PLAN_MAX_STREAMS], *clocks = make_clocks(solver);
	size_t width = plan->nr_streams;

	for (uint32_t i = 0; i < plan->nr_buffers; i++)
		memset(lives[i].points, 0xff, width * sizeof(*clocks));
	for (const struct weft_plan_use *use = plan->uses; use < plan->uses + plan->nr_uses;
	     use++) {
		uint32_t *points = lives[plan->buffers[use->buffer].source].points;
		uint32_t *until = &points[width + plan->steps[use->step].stream];

		for (size_t s = 0; s < width; s++)
			points[s] = MIN(points[s], clocks[use->step * width + s]);
		*until = MAX(*until, use->step + 1);
	}

	memset(first, 0xff, sizeof(first));
	for (uint32_t i = plan->nr_steps; i--;) {
		following[i] = first[plan->steps[i].stream];
		first[plan->steps[i].stream] = i;
	}
	for (struct life *life = lives; life < lives + plan->nr_buffers; life++)
		for (size_t s = 0; life->upper && s < width; s++)
			life->earliest =
				MIN(life->earliest,
				    life->points[s] ? following[life->points[s] - 1] : first[s]);
}

/* Numbers the times of one stream by rank, so that points need only 32 bits. */
static void rank_times(struct weft_solver *solver, struct life *lives)
{
	size_t count = 2 * (size_t)solver->plan->nr_buffers;
	struct weft_keyed *times = weft_solver_scratch(solver, 2 * count, sizeof(*times));
	uint32_t rank = 0;

	for (size_t i = 0; i < count; i++)
		times[i] =
			(struct weft_keyed){ i % 2 ? lives[i / 2].upper : lives[i / 2].lower, i };
	weft_sort(times, count);
	for (size_t i = 0; i < count; i++) {
		struct life *life = &lives[times[i].value / 2];

		rank += i && times[i].key != times[i - 1].key;
		if (times[i].value % 2)
			life->upper = life->upper ? rank : 0;
		else
			life->earliest = life->lower = rank;
	}
}

/* Returns each buffer's life, in times below *@nr_times. */
static struct life *find_lives(struct weft_solver *solver, size_t *nr_times)
{
	const struct weft_plan *plan = solver->plan;
	struct life *lives = weft_solver_scratch(solver, plan->nr_buffers, sizeof(*lives));
	size_t width = 2 * (size_t)solver->nr_streams;
	uint32_t *points =
		weft_scope_alloc(&solver->scope, plan->nr_buffers, width * sizeof(*points));

	for (uint32_t i = 0; i < plan->nr_buffers; i++) {
		const struct weft_plan_buffer *buffer = &plan->buffers[i];

		lives[i].points = &points[i * width];
		if (buffer->lower < buffer->upper)
			extend(&lives[buffer->source], weft_signed_key(buffer->lower),
			       weft_signed_key(buffer->upper));
	}
	for (uint32_t i = 0; i < plan->nr_uses; i++)
		extend(&lives[plan->buffers[plan->uses[i].buffer].source], plan->uses[i].step,
		       plan->uses[i].step + 1);

	*nr_times = plan->has_lifetimes ? 2 * (size_t)plan->nr_buffers : plan->nr_steps + 1;
	if (plan->has_lifetimes)
		rank_times(solver, lives);
	if (solver->nr_streams > 1) {
		find_points(solver, lives);
		return lives;
	}
	for (uint32_t i = 0; i < plan->nr_buffers; i++) {
		lives[i].points[0] = (uint32_t)lives[i].lower;
		lives[i].points[1] = (uint32_t)lives[i].upper;
	}
	return lives;
}

/* Fills in @item, which starts with buffer @first, and adds its pieces to @changes of the load. */
static void make_item(struct weft_solver *solver, struct weft_item *item, uint32_t first,
		      const struct life *lives, uint64_t *changes)
{
	const struct weft_plan_buffer *buffers = solver->plan->buffers;
	uint64_t end = 0;

	for (uint32_t i = first; i != WEFT_PLAN_NONE; i = buffers[i].next) {
		const struct life *life = &lives[i];
		uint64_t size = buffers[i].size;
		uint64_t shift = weft_align_up(end, buffers[i].alignment);

		item->alignment = weft_common_alignment(item->alignment, buffers[i].alignment);
		end = shift + size;
		if (!size || !life->upper)
			continue;
		item->size = end;
		item->pieces[item->nr_pieces++] =
			(struct weft_piece){ size, shift, life->points,
					     life->points + solver->nr_streams };
		item->lower = MIN(item->lower, (uint32_t)life->earliest);
		item->upper = MAX(item->upper, (uint32_t)life->upper);
		changes[life->lower] += size;
		changes[life->upper] -= size;
	}
}

/* A section ends wherever an item ends and another has begun since the section did. */
static void cut_sections(struct weft_solver *solver, size_t nr_times)
{
	struct weft_item *items = solver->items, *end = items + solver->nr_items;
	uint32_t *sections = weft_solver_scratch(solver, nr_times, sizeof(*sections));
	enum {
		BEGINS = 1,
		ENDS = 2
	};
	uint32_t section = 0;
	bool begun = false;

	for (struct weft_item *item = items; item < end; item++) {
		sections[item->lower] |= BEGINS;
		sections[item->upper] |= ENDS;
	}
	for (size_t time = 0; time < nr_times; time++) {
		if (begun && sections[time] & ENDS) {
			section++;
			begun = false;
		}
		begun |= sections[time] & BEGINS;
		sections[time] = section;
	}
	for (struct weft_item *item = items; item < end; item++) {
		item->lower = sections[item->lower];
		item->upper = sections[item->upper];
	}
}

void weft_solver_reduce(struct weft_solver *solver)
{
	const struct weft_plan *plan = solver->plan;
	struct weft_piece *pieces =
		weft_scope_alloc(&solver->scope, plan->nr_buffers, sizeof(*pieces));
	size_t nr_times;
	struct life *lives = find_lives(solver, &nr_times);
	uint64_t *changes = weft_solver_scratch(solver, nr_times, sizeof(*changes)), load = 0;

	solver->items = weft_scope_alloc(&solver->scope, plan->nr_buffers, sizeof(*solver->items));
	for (uint32_t i = 0; i < plan->nr_buffers; i++) {
		struct weft_item item = { 0, 1, .lower = UINT32_MAX, .pieces = pieces,
					  .buffer = i };

		if (plan->buffers[i].source != i || plan->buffers[i].previous != WEFT_PLAN_NONE)
			continue;
		make_item(solver, &item, i, lives, changes);
		pieces += item.nr_pieces;
		if (item.nr_pieces)
			solver->items[solver->nr_items++] = item;
	}
	for (size_t time = 0; time < nr_times; time++) {
		load += changes[time];
		solver->lower_bound = MAX(solver->lower_bound, load);
	}
	cut_sections(solver, nr_times);
}

static bool is_plain(const struct weft_solver *solver, const struct weft_item *item)
{
	return solver->nr_streams == 1 && item->pieces[0].size == item->size;
}

static void finish_zone(struct weft_solver *solver, struct weft_zone *zone)
{
	struct weft_item *items = zone->items, *end = items + zone->nr_items;
	uint32_t start = items->lower;
	bool aligned = true;

	zone->plain = true;
	zone->size = UINT64_MAX;
	for (struct weft_item *item = items; item < end; item++) {
		item->lower -= start;
		item->upper -= start;
		zone->nr_sections = MAX(zone->nr_sections, item->upper);
		zone->nr_pieces += item->nr_pieces;
		zone->plain &= is_plain(solver, item);
		zone->grain = weft_gcd(item->size, zone->grain);
		for (uint32_t i = 0; !is_plain(solver, item) && i < item->nr_pieces; i++)
			zone->grain = weft_gcd(weft_gcd(item->pieces[i].size, zone->grain),
					       item->pieces[i].shift);
	}
	/* Where every sum of sizes is aligned, alignments can be forgotten. */
	for (struct weft_item *item = items; item < end; item++)
		aligned &= zone->grain % item->alignment == 0;
	for (struct weft_item *item = items; aligned && item < end; item++)
		item->alignment = 1;
	zone->padded = !aligned;
	if (zone->padded)
		zone->grain = 1;
}

/*
 * An item that conflicts with all others can go beneath them in any plan, if moving them by its
 * size keeps them aligned, and if it is too large to lie in a hole that a group's unused members
 * leave. Without such items, the rest often falls apart.
 */
static uint32_t lay_base(struct weft_solver *solver, struct weft_keyed *order)
{
	uint32_t last_start = 0, first_end = UINT32_MAX, count = 0;
	uint64_t alignment = 1, hole = 0;

	for (uint32_t i = 0; i < solver->nr_items; i++) {
		const struct weft_item *item = &solver->items[i];
		uint64_t top = 0;

		alignment = weft_common_alignment(alignment, item->alignment);
		for (uint32_t j = 0; j < item->nr_pieces; j++) {
			last_start = MAX(last_start, *item->pieces[j].after);
			first_end = MIN(first_end, *item->pieces[j].until);
			hole = MAX(hole, item->pieces[j].shift - top);
			top = item->pieces[j].shift + item->pieces[j].size;
		}
	}
	for (uint32_t i = 0; i < solver->nr_items; i++) {
		struct weft_item *item = &solver->items[i];

		order[i] = (struct weft_keyed){ item->lower + 1, i };
		if (!is_plain(solver, item) || *item->pieces->after >= first_end ||
		    *item->pieces->until <= last_start || item->size % alignment ||
		    item->size <= hole)
			continue;
		order[i].key = 0;
		item->offset = solver->base;
		solver->base += item->size;
		count++;
	}
	return count;
}

void weft_solver_split(struct weft_solver *solver)
{
	uint32_t count = solver->nr_items, end = 0;
	struct weft_keyed *order = weft_solver_scratch(solver, 2 * (size_t)count, sizeof(*order));
	struct weft_item *items = weft_scope_alloc(&solver->scope, count, sizeof(*items));
	uint32_t nr_beneath = lay_base(solver, order);

	weft_sort(order, count);
	for (uint32_t i = 0; i < count; i++)
		items[i] = solver->items[order[i].value];
	solver->items = items;

	for (uint32_t i = nr_beneath; i < count; i++) {
		if (items[i].lower >= end) {
			solver->zones = weft_scope_grow(&solver->scope, solver->zones,
							solver->nr_zones, sizeof(*solver->zones));
			solver->zones[solver->nr_zones++] = (struct weft_zone){ &items[i] };
		}
		solver->zones[solver->nr_zones - 1].nr_items++;
		end = MAX(end, items[i].upper);
	}
	for (uint32_t i = 0; i < solver->nr_zones; i++)
		finish_zone(solver, &solver->zones[i]);
}
