/* SPDX-License-Identifier: MIT */
/* Placing buffers in one arena, so that those that are alive together never overlap. */
#ifndef WEFT_PLAN_PLAN_H
#define WEFT_PLAN_PLAN_H

#include "base/util.h"

/* Alive from step @lower up to but not including @upper. Offsets are sums of sizes. */
struct weft_plan_buffer {
	uint64_t size;
	uint32_t lower, upper;
	uint64_t offset;
};

struct weft_plan_report {
	uint64_t size;
	uint64_t lower_bound; /* the most bytes alive at one step */
	uint64_t unshared; /* the sum of all sizes */
};

/* Sets each buffer's offset. Without @reuse, no two share memory. Equal input gives equal plans. */
int weft_plan(struct weft_plan_buffer *buffers, size_t count, bool reuse,
	      struct weft_plan_report *report);

#endif
