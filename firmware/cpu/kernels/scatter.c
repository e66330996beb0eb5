// SPDX-License-Identifier: MIT
/* SCATTER: a tile is some neighbouring rows, which take their updates in step. */
#include <stdlib.h>

#include "cpu/kernels/arith.h"
#include "cpu/kernels/element.h"

#define TILE_UPDATES (1u << 19)
/* Rows that lie apart are as many streams for the processor to follow. */
#define MAX_DISTANT_ROWS 16

enum {
	OUT,
	UPDATES,
	INDICES
};

struct scatter_scratch {
	void *targets[BLOCK_ELEMENTS];
	struct element_block old;
	struct element_block updates;
	struct element_block spare[ARITH_SPARE_BLOCKS];
};

static void scatter_plan(struct cpu_op *op)
{
	const struct weft_cmd_view *updates = &op->views[UPDATES];
	uint64_t count = view_last_length(updates);
	uint64_t width = min_u64(TILE_UPDATES / (count + 1), BLOCK_ELEMENTS);
	struct grid *grid = op->plan;

	rows_init(&grid->outer, op);
	grid->col = weft_cpu_nest_pop(&grid->outer);
	grid->row = (struct loop){ .length = 1 };
	if (llabs(loop_stride(&grid->col, updates)) > llabs(view_last_stride(updates)))
		width = min_u64(width, MAX_DISTANT_ROWS);
	weft_cpu_grid_cut(grid, width, width);
	op->nr_tiles = count ? grid->nr_patches : 0;
	op->tile_ns = 20 + count * (10 + 3 * grid->patch_cols);
}

/* Combines the scratch's updates with what its targets hold, and leaves that as the updates. */
static void combine(const struct cpu_call *call, uint32_t op, size_t count, size_t size)
{
	static const uint8_t steps[][2] = {
		[WEFT_SCATTER_ADD] = { WEFT_EXPR_ADD, WEFT_EXPR_OR },
		[WEFT_SCATTER_MUL] = { WEFT_EXPR_MUL, WEFT_EXPR_AND },
		[WEFT_SCATTER_MIN] = { WEFT_EXPR_MIN, WEFT_EXPR_AND },
		[WEFT_SCATTER_MAX] = { WEFT_EXPR_MAX, WEFT_EXPR_OR },
	};
	uint8_t type = call->op->views[OUT].type;
	const struct weft_expr_step step = { steps[op][type == WEFT_CMD_BOOL], type };
	struct scatter_scratch *scratch = call->scratch;
	const void *args[] = { scratch->old.data, scratch->updates.data, scratch->old.data };

	for (size_t i = 0; i < count; i++)
		element_move((char *)scratch->old.data + i * size, scratch->targets[i], size,
			     false);
	weft_cpu_arith(call->op->machine->variant, &step, type, scratch->updates.data, args, count,
		       scratch->spare);
}

/* For rows that lie side by side and share their indices, so that each update is one run. */
static bool move_runs(struct cpu_call *call, uint64_t *at, size_t count, size_t size)
{
	const struct weft_cmd_view *views = call->op->views;
	uint64_t picked;

	for (uint32_t left = view_last_length(&views[UPDATES]); left; left--) {
		if (!index_resolve(call, OUT, INDICES, at[INDICES], &picked))
			return false;
		memmove(call_at(call, OUT, at[OUT] + picked, size),
			call_at(call, UPDATES, at[UPDATES], size), count * size);
		at[UPDATES] += view_last_stride(&views[UPDATES]);
		at[INDICES] += view_last_stride(&views[INDICES]);
	}
	return true;
}

static bool scatter_patch(struct cpu_call *call, const struct patch *patch)
{
	const struct weft_cmd_scatter *params = call->op->params;
	const struct weft_cmd_view *views = call->op->views;
	size_t size = weft_cmd_type_size(views[OUT].type);
	struct scatter_scratch *scratch = call->scratch;
	char *updates = (char *)scratch->updates.data;
	const struct grid *grid = call->op->plan;
	uint64_t at[INDICES + 1], picked;
	int64_t step[INDICES + 1];

	for (uint32_t i = OUT; i <= INDICES; i++) {
		at[i] = patch_offset(patch, grid, &views[i]);
		step[i] = loop_stride(&grid->col, &views[i]);
	}
	/* As when keys join a cache. */
	if (params->op == WEFT_SCATTER_SET && views[OUT].type != WEFT_CMD_BOOL && !step[INDICES] &&
	    step[OUT] == 1 && step[UPDATES] == 1)
		return move_runs(call, at, patch->cols, size);
	for (uint32_t left = view_last_length(&views[UPDATES]); left; left--) {
		for (uint64_t i = 0; i < patch->cols; i++) {
			if (!index_resolve(call, OUT, INDICES, at[INDICES] + i * step[INDICES],
					   &picked))
				return false;
			scratch->targets[i] =
				call_at(call, OUT, at[OUT] + i * step[OUT] + picked, size);
			element_move(updates + i * size,
				     call_at(call, UPDATES, at[UPDATES] + i * step[UPDATES], size),
				     size, views[OUT].type == WEFT_CMD_BOOL);
		}
		if (params->op != WEFT_SCATTER_SET)
			combine(call, params->op, patch->cols, size);
		for (size_t i = 0; i < patch->cols; i++)
			element_move(scratch->targets[i], updates + i * size, size, false);
		at[UPDATES] += view_last_stride(&views[UPDATES]);
		at[INDICES] += view_last_stride(&views[INDICES]);
	}
	return true;
}

static void scatter_run(struct cpu_call *call)
{
	const struct grid *grid = call->op->plan;
	struct patch patch;

	patch_seek(&patch, grid, call->first);
	for (uint64_t tile = call->first; tile < call->end && scatter_patch(call, &patch); tile++)
		patch_next(&patch, grid);
}

const struct cpu_kernel weft_cpu_scatter = {
	.plan_size = sizeof(struct grid),
	.plan = scatter_plan,
	.run = scatter_run,
	.can_fault = true,
};
