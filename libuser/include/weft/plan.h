/* SPDX-License-Identifier: MIT */
/*
 * The memory planner, which places buffers in one arena and needs no graph or device.
 *
 * A plan says when its buffers are in use in one of two ways: by lifetimes on one time axis, or by
 * steps that run on streams. Two buffers may share memory only if one has ended before the other
 * begins. With streams, every use of one must happen before every use of the other.
 *
 * Buffers and steps are each numbered from 0, in the order in which they were added. A plan may be
 * used by one thread at a time.
 */
#ifndef WEFT_PLAN_H
#define WEFT_PLAN_H

#include <weft/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_PLAN_MAX_BUFFERS (1u << 24) /* also the most steps */
#define WEFT_PLAN_MAX_STREAMS 64
#define WEFT_PLAN_MAX_ALIGNMENT (1ull << 32)
#define WEFT_PLAN_MAX_BYTES (1ull << 60) /* of all sizes and alignments together */

struct weft_plan;

int weft_plan_create(struct weft_plan **plan);
void weft_plan_release(struct weft_plan *plan);

/*
 * Adds a buffer whose offset will be a multiple of @alignment; 0 means 1. One that is empty or
 * never in use takes no memory. @buffer may be NULL.
 */
int weft_plan_add_buffer(struct weft_plan *plan, uint64_t size, uint64_t alignment,
			 uint32_t *buffer);

/*
 * Adds a buffer that is @size bytes of @source, from @offset on: a view, or an output that is
 * written in place. All of @source lives for as long as any of its aliases. @buffer may be NULL.
 */
int weft_plan_add_alias(struct weft_plan *plan, uint32_t source, uint64_t offset, uint64_t size,
			uint32_t *buffer);

/*
 * Lays @buffers out like the members of a struct: the first at a multiple of all their alignments,
 * and each other as soon after the one before as its own allows. They keep their own lifetimes.
 * None may be an alias or in another group.
 */
int weft_plan_add_group(struct weft_plan *plan, const uint32_t *buffers, size_t nr_buffers);

/* Extends the life of @buffer to cover the times from @lower up to but not including @upper. */
int weft_plan_add_lifetime(struct weft_plan *plan, uint32_t buffer, int64_t lower, int64_t upper);

/*
 * Adds a step that starts once the earlier steps of @stream, and the earlier steps in @waits, have
 * finished. @step may be NULL.
 */
int weft_plan_add_step(struct weft_plan *plan, uint32_t stream, const uint32_t *waits,
		       size_t nr_waits, uint32_t *step);

/* Says that @step reads or writes @buffer. */
int weft_plan_add_use(struct weft_plan *plan, uint32_t buffer, uint32_t step);

#define WEFT_PLAN_NO_REUSE (1ull << 0) /* give every buffer memory of its own */

/*
 * The search for a smaller arena ends when either limit is reached. With neither, the effort is
 * WEFT_PLAN_DEFAULT_EFFORT. A first plan is made whatever the limits, in about n log n time.
 */
struct weft_plan_options {
	size_t size;
	uint64_t flags;
	uint64_t capacity; /* stop at an arena this small; 0 looks for the smallest */
	uint64_t effort; /* in operations of a few nanoseconds. Equal calls give equal plans. */
	uint64_t time_limit_ns;
	double tolerance; /* with no capacity, stop this close to the lower bound: 0.01 is 1% */
};

#define WEFT_PLAN_DEFAULT_EFFORT 100000000

struct weft_plan_report {
	size_t size;
	uint64_t nr_buffers;
	uint64_t arena_bytes;
	uint64_t lower_bound_bytes; /* the most alive at once, with steps taken in their order */
	uint64_t proven_bound_bytes; /* no arena is smaller; at least the lower bound */
	uint64_t unshared_bytes; /* the arena with no reuse */
	uint64_t effort; /* spent */
};

/*
 * Places the buffers. It succeeds even if the capacity is not met: arena_bytes then exceeds it, and
 * so does proven_bound_bytes if that is proven impossible. @report may be NULL.
 */
int weft_plan_solve(struct weft_plan *plan, const struct weft_plan_options *options,
		    struct weft_plan_report *report);

/* Each buffer's offset. NULL unless the plan was solved after its last change. */
const uint64_t *weft_plan_offsets(const struct weft_plan *plan);

/*
 * Checks @offsets, one for each buffer, against all that @plan requires of an arena of @arena_bytes
 * bytes. -EINVAL names the buffers at fault. It shares no logic with weft_plan_solve().
 */
int weft_plan_verify(const struct weft_plan *plan, const uint64_t *offsets, uint64_t arena_bytes);

#ifdef __cplusplus
}
#endif

#endif
