// SPDX-License-Identifier: MIT
/* The planner: largest buffer first, each into the tightest gap among those alive with it. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/arena.h"
#include "plan/plan.h"

/* A buffer with more goes on top of them, since a search for gaps would take quadratic time. */
#define MAX_NEIGHBOURS 512

struct item {
	struct weft_plan_buffer *buffer;
	size_t leaf;
};

/* The latest end and the highest top of the placed buffers below a node of the tree. */
struct extent {
	uint32_t upper;
	uint64_t top;
};

struct planner {
	struct item *by_start, *by_size, *neighbours;
	size_t count, nr_neighbours;
	uint64_t ceiling; /* no neighbour reaches above it, listed or not */
	struct extent *tree; /* binary, over by_start */
	size_t nr_leaves;
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static const struct weft_plan_buffer *buffer_of(const void *item)
{
	return ((const struct item *)item)->buffer;
}

static int by_start(const void *a, const void *b)
{
	int order = COMPARE(buffer_of(a)->lower, buffer_of(b)->lower);

	return order ? order : COMPARE(buffer_of(a), buffer_of(b));
}

static int by_end(const void *a, const void *b)
{
	return COMPARE(buffer_of(a)->upper, buffer_of(b)->upper);
}

static int by_size(const void *a, const void *b)
{
	int order = COMPARE(buffer_of(b)->size, buffer_of(a)->size);

	return order ? order : by_start(a, b);
}

static int by_offset(const void *a, const void *b)
{
	return COMPARE(buffer_of(a)->offset, buffer_of(b)->offset);
}

static uint64_t lower_bound(struct planner *planner)
{
	struct item *ends = planner->by_size;
	uint64_t alive = 0, most = 0;

	qsort(ends, planner->count, sizeof(*ends), by_end);
	for (size_t i = 0, ended = 0; i < planner->count; i++) {
		const struct weft_plan_buffer *buffer = planner->by_start[i].buffer;

		while (ends[ended].buffer->upper <= buffer->lower)
			alive -= ends[ended++].buffer->size;
		alive += buffer->size;
		most = MAX(most, alive);
	}
	return most;
}

static void find_neighbours(struct planner *planner, const struct weft_plan_buffer *buffer,
			    size_t node, size_t first, size_t width)
{
	if (planner->tree[node].upper <= buffer->lower ||
	    planner->by_start[first].buffer->lower >= buffer->upper)
		return;
	if (width > 1 && planner->nr_neighbours <= MAX_NEIGHBOURS) {
		find_neighbours(planner, buffer, 2 * node, first, width / 2);
		find_neighbours(planner, buffer, 2 * node + 1, first + width / 2, width / 2);
		return;
	}
	planner->ceiling = MAX(planner->ceiling, planner->tree[node].top);
	if (width == 1)
		planner->neighbours[planner->nr_neighbours++] = planner->by_start[first];
}

static uint64_t find_offset(struct planner *planner, const struct weft_plan_buffer *buffer)
{
	uint64_t top = 0, tightest = UINT64_MAX, offset;

	planner->nr_neighbours = planner->ceiling = 0;
	find_neighbours(planner, buffer, 1, 0, planner->nr_leaves);
	offset = planner->ceiling;
	if (planner->nr_neighbours > MAX_NEIGHBOURS)
		return offset;

	qsort(planner->neighbours, planner->nr_neighbours, sizeof(struct item), by_offset);
	for (size_t i = 0; i < planner->nr_neighbours; i++) {
		const struct weft_plan_buffer *other = planner->neighbours[i].buffer;

		if (other->offset >= top + buffer->size && other->offset - top < tightest) {
			tightest = other->offset - top;
			offset = top;
		}
		top = MAX(top, other->offset + other->size);
	}
	return offset;
}

static void place(struct planner *planner, const struct item *item)
{
	struct weft_plan_buffer *buffer = item->buffer;

	buffer->offset = find_offset(planner, buffer);
	for (size_t node = planner->nr_leaves + item->leaf; node; node /= 2) {
		struct extent *extent = &planner->tree[node];

		extent->upper = MAX(extent->upper, buffer->upper);
		extent->top = MAX(extent->top, buffer->offset + buffer->size);
	}
}

static void plan(struct planner *planner, bool reuse, struct weft_plan_report *report)
{
	qsort(planner->by_start, planner->count, sizeof(struct item), by_start);
	for (size_t i = 0; i < planner->count; i++)
		planner->by_size[i] = (struct item){ planner->by_start[i].buffer, i };
	report->lower_bound = lower_bound(planner);

	qsort(planner->by_size, planner->count, sizeof(struct item), by_size);
	for (size_t i = 0; i < planner->count; i++) {
		struct weft_plan_buffer *buffer = planner->by_size[i].buffer;

		if (reuse)
			place(planner, &planner->by_size[i]);
		else
			buffer->offset = report->size;
		if (buffer->offset + buffer->size > report->size)
			report->size = buffer->offset + buffer->size;
	}
}

int weft_plan(struct weft_plan_buffer *buffers, size_t count, bool reuse,
	      struct weft_plan_report *report)
{
	struct planner planner = { .nr_leaves = 1 };
	struct weft_arena arena = { 0 };
	uint64_t total = 0;
	int err = 0;

	for (size_t i = 0; i < count; i++)
		if (__builtin_add_overflow(total, buffers[i].size, &total))
			return weft_fail(-E2BIG, "the buffers' sizes add up to more than 2^64");
	while (planner.nr_leaves < count)
		planner.nr_leaves *= 2;
	planner.tree = weft_arena_alloc(&arena, 2 * planner.nr_leaves, sizeof(*planner.tree));
	planner.by_start = weft_arena_alloc(&arena, count, 3 * sizeof(struct item));
	if (!planner.tree || !planner.by_start) {
		err = weft_no_memory();
		goto out;
	}
	planner.by_size = planner.by_start + count;
	planner.neighbours = planner.by_size + count;

	for (size_t i = 0; i < count; i++) {
		buffers[i].offset = 0;
		if (buffers[i].size && buffers[i].lower < buffers[i].upper)
			planner.by_start[planner.count++].buffer = &buffers[i];
	}
	*report = (struct weft_plan_report){ .unshared = total };
	plan(&planner, reuse, report);
out:
	weft_arena_free(&arena);
	return err;
}
