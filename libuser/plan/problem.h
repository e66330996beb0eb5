/* SPDX-License-Identifier: MIT */
/* A plan as its caller stated it, which is all that the solver and the verifier have in common. */
#ifndef WEFT_PLAN_PROBLEM_H
#define WEFT_PLAN_PROBLEM_H

#include <weft/plan.h>

#include "base/arena.h"

#define WEFT_PLAN_NONE UINT32_MAX

struct weft_plan_buffer {
	uint64_t size, alignment;
	int64_t lower, upper; /* equal if it has no lifetime */
	uint32_t source; /* the buffer that owns its memory: itself, unless it is an alias */
	uint32_t previous, next; /* in its group */
	bool grouped;
	uint64_t shift; /* from the start of the source */
};

struct weft_plan_step {
	uint32_t stream;
	uint32_t first_wait, nr_waits;
};

struct weft_plan_use {
	uint32_t buffer, step;
};

struct weft_plan {
	struct weft_plan_buffer *buffers;
	struct weft_plan_step *steps;
	struct weft_plan_use *uses;
	uint32_t *waits;
	uint32_t nr_buffers, nr_steps, nr_uses, nr_waits, nr_streams;
	size_t room_buffers, room_steps, room_uses, room_waits;
	uint64_t bytes;
	bool has_lifetimes;
	uint64_t *offsets;
};

static inline uint64_t weft_gcd(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

/* The least common multiple of two alignments, or more than the largest if it is. */
static inline uint64_t weft_common_alignment(uint64_t a, uint64_t b)
{
	if (a == b)
		return a;
	if (__builtin_mul_overflow(a / weft_gcd(a, b), b, &a) || a > WEFT_PLAN_MAX_ALIGNMENT)
		return WEFT_PLAN_MAX_BYTES + 1;
	return a;
}

#endif
