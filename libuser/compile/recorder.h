/* SPDX-License-Identifier: MIT */
/* The state of a recording in progress. */
#ifndef WEFT_COMPILE_RECORDER_H
#define WEFT_COMPILE_RECORDER_H

#include "compile/record.h"
#include "compile/strides.h"

struct weft_recorder {
	struct weft_scope *scope;
	const struct weft_record_options *options;
	struct weft_recording *recording;
	const struct weft_origin *origin;
	struct weft_cmd_view *views; /* by the primitive's index */
	uint32_t nr_views;
	bool *is_target;
	struct weft_set copies; /* made by weft_recorder_densify() */
};

/* A command before it is encoded. */
struct weft_draft {
	uint16_t kernel;
	uint16_t nr_views;
	uint32_t params_size;
	struct weft_cmd_view views[WEFT_CMD_MAX_VIEWS];
	union {
		struct weft_cmd_expr expr;
		struct weft_cmd_matmul matmul;
		struct weft_cmd_conv conv;
		struct weft_cmd_winograd winograd;
		struct weft_cmd_pool pool;
		struct weft_cmd_sort sort;
		struct weft_cmd_suppress suppress;
		union weft_params other;
	};
};

static inline int64_t weft_recorder_value(const struct weft_recorder *recorder,
					  const struct weft_sym *sym)
{
	return recorder->options->values ? recorder->options->values[sym->id] : sym->hint;
}

/* record.c */

/* Gives @view a new block, with the axes nested in @order, or row-major if that is NULL. */
void weft_recorder_allocate(struct weft_recorder *recorder, struct weft_cmd_view *view,
			    const uint32_t *order);
void weft_recorder_copy(struct weft_recorder *recorder, const struct weft_cmd_view *to,
			const struct weft_cmd_view *from);

/* Points @view at a row-major copy of itself, which is made only once. */
void weft_recorder_densify(struct weft_recorder *recorder, struct weft_cmd_view *view);

/* emit.c */

/* Records the commands of @prim, given its type and shape in @out, and completes @out. */
void weft_emit(struct weft_recorder *recorder, const struct weft_prim *prim,
	       struct weft_cmd_view *out);

/* command.c */

/* Appends @draft, in several pieces if it is too much for one job. */
void weft_recorder_add(struct weft_recorder *recorder, struct weft_draft *draft);

/* schedule.c */

/* Orders the commands, gives them streams and waits, and places the blocks that have no home. */
void weft_schedule(struct weft_recorder *recorder);

#endif
