// SPDX-License-Identifier: MIT
/* GATHER: a tile is a patch of the output, and a row that shares one index is a plain copy. */
#include "cpu/kernels/element.h"
#include "cpu/kernels/plane.h"

#define PATCH_AREA 2048

enum {
	OUT,
	DATA,
	INDICES
};

static void gather_plan(struct cpu_op *op)
{
	const struct nest_spec spec = {
		.views = op->views,
		.view_mask = 1u << OUT | 1u << DATA | 1u << INDICES,
		.end_axis = op->views[OUT].rank,
	};
	struct grid *grid = op->plan;
	uint32_t area;

	weft_cpu_grid_init(grid, &spec, PATCH_AREA);
	area = grid->patch_rows * grid->patch_cols;
	op->nr_tiles = grid->nr_patches;
	op->tile_ns = 20 * grid->patch_rows +
		      (loop_stride(&grid->col, &op->views[INDICES]) ? 2 * area : area / 4);
}

/* The usual types, with all that the loop needs in registers. */
static bool gather_words(struct cpu_call *call, const uint64_t *at, const int64_t *step,
			 size_t count)
{
	int64_t length = view_last_length(&call->op->views[DATA]);
	int64_t stride = view_last_stride(&call->op->views[DATA]);
	const int64_t *indices = call_at(call, INDICES, at[INDICES], sizeof(*indices));
	uintptr_t data = (uintptr_t)call_at(call, DATA, at[DATA], sizeof(uint32_t));
	uint32_t *out = call_at(call, OUT, at[OUT], sizeof(*out));
	int64_t out_step = step[OUT], data_step = step[DATA], index_step = step[INDICES];

	for (int64_t col = 0; col < (int64_t)count; col++) {
		int64_t index = READ_ONCE(indices[col * index_step]);

		if (!index_check(call, &index, length))
			return false;
		out[col * out_step] = ((const uint32_t *)data)[col * data_step + index * stride];
	}
	return true;
}

static bool gather_row(struct cpu_call *call, const struct patch *patch, uint32_t row)
{
	const struct weft_cmd_view *views = call->op->views;
	const struct grid *grid = call->op->plan;
	size_t size = weft_cmd_type_size(views[OUT].type);
	bool is_bool = views[OUT].type == WEFT_CMD_BOOL;
	uint64_t at[INDICES + 1], picked;
	int64_t step[INDICES + 1];

	for (uint32_t i = OUT; i <= INDICES; i++) {
		at[i] = patch_offset(patch, grid, &views[i]) +
			(uint64_t)row * loop_stride(&grid->row, &views[i]);
		step[i] = loop_stride(&grid->col, &views[i]);
	}

	if (!step[INDICES] && !is_bool) {
		struct plane to = { call_at(call, OUT, at[OUT], size), 0, step[OUT] };
		struct plane from = { .col_stride = step[DATA] };

		if (!index_resolve(call, DATA, INDICES, at[INDICES], &picked))
			return false;
		from.data = call_at(call, DATA, at[DATA] + picked, size);
		weft_cpu_plane_copy(&to, &from, 1, patch->cols, size);
		return true;
	}
	if (size == sizeof(uint32_t) && views[INDICES].type == WEFT_CMD_I64)
		return gather_words(call, at, step, patch->cols);
	for (uint64_t col = 0; col < patch->cols; col++) {
		if (!index_resolve(call, DATA, INDICES, at[INDICES] + col * step[INDICES], &picked))
			return false;
		element_move(call_at(call, OUT, at[OUT] + col * step[OUT], size),
			     call_at(call, DATA, at[DATA] + col * step[DATA] + picked, size), size,
			     is_bool);
	}
	return true;
}

static void gather_run(struct cpu_call *call)
{
	const struct grid *grid = call->op->plan;
	struct patch patch;

	patch_seek(&patch, grid, call->first);
	for (uint64_t tile = call->first; tile < call->end; tile++, patch_next(&patch, grid)) {
		for (uint32_t row = 0; row < patch.rows; row++) {
			if (!gather_row(call, &patch, row))
				return;
		}
	}
}

const struct cpu_kernel weft_cpu_gather = {
	.plan_size = sizeof(struct grid),
	.plan = gather_plan,
	.run = gather_run,
	.can_fault = true,
};
