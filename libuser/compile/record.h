/* SPDX-License-Identifier: MIT */
/* Turning primitives and concrete shapes into command buffers: layouts, memory plan and bytes. */
#ifndef WEFT_COMPILE_RECORD_H
#define WEFT_COMPILE_RECORD_H

#include "compile/cost.h"
#include <weft/plan.h>

#include "graph/ir.h"

#define WEFT_ARENA_SLOT 0

/* A result, and where it must end up. */
struct weft_target {
	const struct weft_prim *prim;
	struct weft_home home;
};

struct weft_record_options {
	const struct weft_ir *ir; /* sorted from the targets; every source in it has a home */
	const int64_t *values; /* of its syms, or NULL for the hints */
	const struct weft_engine_desc *engine;
	const struct weft_target *targets;
	size_t nr_targets;
	uint32_t nr_slots;
	bool reuse;
};

struct weft_recorded {
	struct weft_cmd_header *header; /* followed by the rest of the command */
	const struct weft_node *origin;
	struct weft_cost cost;
};

/* One program, short enough for one job. */
struct weft_part {
	const void *code;
	size_t size;
	const char **labels;
	size_t nr_commands;
};

struct weft_recording {
	struct weft_recorded *commands;
	size_t nr_commands;
	struct weft_part *parts; /* at least one */
	size_t nr_parts;
	struct weft_plan_report plan;
};

/* The recording lives in @scope, which must not be running. */
int weft_record(struct weft_scope *scope, const struct weft_record_options *options,
		struct weft_recording *recording);

static inline struct weft_cmd_view *weft_recorded_views(const struct weft_recorded *command)
{
	return (struct weft_cmd_view *)(command->header + 1);
}

#endif
