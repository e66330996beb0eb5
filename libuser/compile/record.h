/* SPDX-License-Identifier: MIT */
/* Turning primitives and concrete shapes into commands: layouts, order and memory plan. */
#ifndef WEFT_COMPILE_RECORD_H
#define WEFT_COMPILE_RECORD_H

#include "compile/cost.h"
#include "graph/ir.h"

#define WEFT_ARENA_SLOT 0

/* A result, and where it must end up. */
struct weft_target {
	const struct weft_prim *prim;
	struct weft_home home;
	bool is_store; /* of a cache, which is updated where it lies */
};

/* What the order, the streams and the memory plan must respect. */
struct weft_limits {
	uint64_t workspace; /* bytes, or 0 */
	uint32_t max_streams; /* 0 suits the engine */
	bool no_reuse;
	bool poison;
};

struct weft_record_options {
	const struct weft_ir *ir; /* sorted from the targets; every source in it has a home */
	const int64_t *values; /* of its syms, or NULL for the hints */
	const struct weft_engine_desc *engine;
	const struct weft_target *targets;
	size_t nr_targets;
	struct weft_limits limits;

	/* For a part of the order, which reads only these of the earlier primitives. */
	uint32_t first, end; /* an end of 0 is that of the order */
	const struct weft_target *sources;
	size_t nr_sources;
};

/* The memory of one result, and of all views of it. */
struct weft_block {
	uint64_t size;
	uint64_t offset; /* in the arena */
	struct weft_home home; /* if it has one, it stays out of the arena */
	uint32_t overwrites; /* 1 + the block whose memory it takes over in place, or 0 */
};

struct weft_recorded {
	/* Followed by the views and the parameters. Its stream is set, but it has no waits. */
	struct weft_cmd_header *header;
	const struct weft_origin *origin;
	struct weft_cost cost;
	uint32_t nr_waits;
	uint32_t waits[WEFT_CMD_MAX_WAITS]; /* earlier commands, at most one of each other stream */
};

/* All or part of @block, in use from command @lower up to but not including @upper. */
struct weft_extent {
	uint64_t offset, size; /* in the arena */
	uint32_t lower, upper;
	uint32_t block;
};

/* A view's slot names a block, until the commands are encoded. */
struct weft_recording {
	struct weft_recorded *commands;
	size_t nr_commands;
	size_t barrier; /* the commands from this one on wait for all before it */
	struct weft_block *blocks;
	uint32_t nr_blocks;
	uint32_t nr_streams;
	const struct weft_cmd_view *views; /* of each primitive, by its index */
	uint64_t arena_size, lower_bound, unshared_size;
	struct weft_extent *extents;
	size_t nr_extents;
	uint64_t planning_ns;
};

/* The recording lives in @scope, which must not be running. Equal options give equal recordings. */
int weft_record(struct weft_scope *scope, const struct weft_record_options *options,
		struct weft_recording *recording);

static inline struct weft_cmd_view *weft_recorded_views(const struct weft_recorded *command)
{
	return (struct weft_cmd_view *)(command->header + 1);
}

#endif
