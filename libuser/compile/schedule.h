/* SPDX-License-Identifier: MIT */
/* The state of a schedule in the making, and its phases in their order. */
#ifndef WEFT_COMPILE_SCHEDULE_H
#define WEFT_COMPILE_SCHEDULE_H

#include <sys/param.h>

#include "compile/recorder.h"

#define WEFT_NO_STEP UINT32_MAX

/* For each stream, one more than the position of a step there; or 0. */
struct weft_clock {
	uint32_t at[WEFT_CMD_MAX_STREAMS];
};

struct weft_step {
	struct weft_recorded command; /* its waits are positions */
	struct weft_cmd_view *views;
	uint16_t touched; /* a bit for each view that has elements */
	uint16_t in_place; /* a bit for each input that is the output's own memory */
	bool elided; /* a copy whose source lies in its destination already */
	uint32_t position; /* in the order */
	uint32_t *after; /* the steps that must finish first */
	uint32_t nr_after;
	uint32_t blocks[WEFT_CMD_MAX_VIEWS]; /* as emitted: the output's first, each once */
	uint32_t nr_blocks;
	struct weft_clock clock; /* what has finished when it has */
};

/* A place within @block. With a @pitch, it is rows of @row bytes that lie that far apart. */
struct weft_location {
	uint32_t block;
	uint64_t offset;
	uint64_t row, pitch;
};

/* What is known of a block. */
struct weft_usage {
	uint64_t bytes; /* that it takes in the arena */
	uint32_t *steps; /* that use it as emitted */
	uint32_t nr_steps;
	uint32_t first, last; /* positions, counting the uses of blocks that were merged into it */
	struct weft_location merged; /* within the block that it is copied to, or itself */
	uint32_t owner; /* the first block of its chain of in-place outputs */
};

struct weft_scheduler {
	struct weft_scope *scope;
	const struct weft_engine_desc *engine;
	const struct weft_limits *limits;
	struct weft_recording *recording;
	uint32_t alignment; /* of the arena's blocks, and of their sizes */
	struct weft_step *steps; /* as emitted */
	struct weft_step **order;
	uint32_t nr_steps, nr_blocks;
	struct weft_usage *usages;
	uint64_t proven_bound; /* no arena is smaller, for this order and these streams */
};

#define weft_scheduler_alloc(scheduler, count, type) \
	((type *)weft_scope_alloc((scheduler)->scope, count, sizeof(type)))

#define weft_for_each_touched(view, step)                                     \
	for (struct weft_cmd_view *view = (step)->views;                      \
	     view < (step)->views + (step)->command.header->nr_views; view++) \
		if ((step)->touched >> (view - (step)->views) & 1)

/* order.c: finds what depends on what, and an order with a low peak. */
void weft_schedule_order(struct weft_scheduler *scheduler);

/* alias_copy.c: has tensors made where they would be copied to, and rewrites the views of them. */
void weft_schedule_elide_copies(struct weft_scheduler *scheduler);

/* These three may be repeated with fewer streams. streams.c: */
void weft_schedule_streams(struct weft_scheduler *scheduler, uint32_t max_streams);

/* alias_in_place.c: gives each block its owner. */
void weft_schedule_in_place(struct weft_scheduler *scheduler);

/* schedule_memory.c: finds the owners' offsets, and the extents by position in the order. */
void weft_schedule_memory(struct weft_scheduler *scheduler);

/* Moves @view to @location, unless it runs across rows. */
bool weft_location_apply(const struct weft_location *location, struct weft_cmd_view *view);

/* The views of input block @block that @step could write its output over, as bits; or 0. */
uint16_t weft_step_can_overwrite(const struct weft_scheduler *scheduler,
				 const struct weft_step *step, uint32_t block);

/* Whether @view takes each of its block's elements once. */
bool weft_view_fills_block(const struct weft_scheduler *scheduler,
			   const struct weft_cmd_view *view);

#endif
