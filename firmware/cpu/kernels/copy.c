// SPDX-License-Identifier: MIT
/* COPY: a tile is a patch, which is square when the two views run different ways. */
#include <stdlib.h>

#include "cpu/kernels/plane.h"

#define PATCH_BYTES 16384
#define TRANSPOSE_COLS 64

enum {
	OUT,
	IN
};

static void copy_plan(struct cpu_op *op)
{
	const struct weft_cmd_view *in = &op->views[IN];
	const struct nest_spec spec = {
		.views = op->views,
		.view_mask = 1u << OUT | 1u << IN,
		.end_axis = in->rank,
		.reorder = true,
	};
	uint32_t size = weft_cmd_type_size(in->type), area = PATCH_BYTES / size;
	struct grid *grid = op->plan;
	bool strided, crossed;

	weft_cpu_nest_init(&grid->outer, &spec);
	grid->col = weft_cpu_nest_pop(&grid->outer);
	strided = llabs(loop_stride(&grid->col, in)) > 1;
	if (strided)
		weft_cpu_nest_sink(&grid->outer, in);
	grid->row = weft_cpu_nest_pop(&grid->outer);
	crossed = llabs(loop_stride(&grid->row, in)) < llabs(loop_stride(&grid->col, in));
	weft_cpu_grid_cut(grid, area,
			  strided && crossed ? max_u64(TRANSPOSE_COLS, area / grid->row.length) :
					       area);

	op->nr_tiles = grid->nr_patches;
	op->tile_ns = 10 + grid->patch_rows * grid->patch_cols * size / (strided ? 6 : 20);
}

static void copy_run(struct cpu_call *call)
{
	size_t size = weft_cmd_type_size(call->op->views[IN].type);
	const struct grid *grid = call->op->plan;
	struct patch patch;

	patch_seek(&patch, grid, call->first);
	for (uint64_t tile = call->first; tile < call->end; tile++, patch_next(&patch, grid)) {
		const struct plane to = patch_plane(&patch, grid, call, OUT, size);
		const struct plane from = patch_plane(&patch, grid, call, IN, size);

		weft_cpu_plane_copy(&to, &from, patch.rows, patch.cols, size);
	}
}

const struct cpu_kernel weft_cpu_copy = {
	.plan_size = sizeof(struct grid),
	.plan = copy_plan,
	.run = copy_run,
};
