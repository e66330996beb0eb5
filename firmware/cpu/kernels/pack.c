// SPDX-License-Identifier: MIT
/*
 * PACK: a tile is some rows of a few neighbouring panels.
 *
 * It follows the input's memory, since weights usually come from a file that is not yet in cache.
 */
#include <stdlib.h>

#include "cpu/kernels/plane.h"

/* As many rows of the input as the processor can prefetch side by side. */
#define STREAMS 16
/* Elements of a row or a column. Columns are read more than once, and must stay in L1. */
#define ROW_PIECE 1024
#define COLUMN_PIECE 256

enum {
	OUT,
	IN
};

struct pack_plan {
	struct weft_cmd_view rows; /* the output's strides along the input's middle axes */
	struct grid grid; /* of those axes */
	uint32_t tile_panels;
	uint32_t bands; /* tiles across N */
};

static void pack_plan(struct cpu_op *op)
{
	const struct weft_cmd_view *out = &op->views[OUT], *in = &op->views[IN];
	uint32_t last = in->rank - 1, width = out->shape[3];
	struct pack_plan *plan = op->plan;
	struct grid *grid = &plan->grid;
	struct weft_cmd_view views[2];
	const struct nest_spec spec = {
		.views = views,
		.view_mask = 3,
		.first_axis = 1,
		.end_axis = last,
		.reorder = true,
	};
	bool by_rows = llabs(in->strides[last]) == 1;
	int64_t stride = width;

	for (uint32_t axis = last - 1; axis > 0; axis--) {
		plan->rows.strides[axis] = stride;
		stride *= in->shape[axis];
	}
	views[0] = *in;
	views[1] = plan->rows;
	weft_cpu_grid_init(grid, &spec, by_rows ? STREAMS : COLUMN_PIECE);
	plan->tile_panels = by_rows ? min_u64(ROW_PIECE / width, out->shape[1]) : 1;
	plan->bands = div_up(out->shape[1], plan->tile_panels);
	op->nr_tiles = out->shape[0] * grid->nr_patches * plan->bands;
	op->tile_ns = 20 + grid->patch_rows * grid->patch_cols * plan->tile_panels * width / 2;
}

static void pack_panel(struct cpu_call *call, const struct patch *patch, uint64_t group,
		       uint64_t panel)
{
	const struct weft_cmd_view *out = &call->op->views[OUT], *in = &call->op->views[IN];
	const struct pack_plan *plan = call->op->plan;
	const struct grid *grid = &plan->grid;
	uint64_t last = in->rank - 1, width = out->shape[3];
	uint64_t cols = min_u64(width, in->shape[last] - panel * width);
	uint64_t out_at = (group * out->shape[1] + panel) * out->shape[2] * width +
			  patch_offset(patch, grid, &plan->rows);
	uint64_t in_at = group * in->strides[0] + panel * width * in->strides[last] +
			 patch_offset(patch, grid, in);
	/* A filter's taps are few, and far apart in the output, so its channels go inside. */
	bool swap = patch->cols < patch->rows;
	const struct loop *outer = swap ? &grid->col : &grid->row;
	const struct loop *inner = swap ? &grid->row : &grid->col;
	struct plane to = { NULL, loop_stride(inner, &plan->rows), 1 };
	struct plane from = { NULL, loop_stride(inner, in), in->strides[last] };
	uint32_t length = max_u64(patch->rows, patch->cols);
	float zero = 0;
	const struct plane zeros = { &zero };

	for (uint32_t left = min_u64(patch->rows, patch->cols); left; left--) {
		to.data = call_f32(call, OUT, out_at);
		from.data = call_f32(call, IN, in_at);
		weft_cpu_plane_copy(&to, &from, length, cols, sizeof(float));
		to.data = call_f32(call, OUT, out_at + cols);
		weft_cpu_plane_copy(&to, &zeros, length, width - cols, sizeof(float));
		out_at += loop_stride(outer, &plan->rows);
		in_at += loop_stride(outer, in);
	}
}

static void pack_run(struct cpu_call *call)
{
	const struct pack_plan *plan = call->op->plan;
	uint32_t nr_panels = call->op->views[OUT].shape[1];

	for (uint64_t tile = call->first; tile < call->end; tile++) {
		uint64_t band = tile / plan->grid.nr_patches;
		uint64_t first = band % plan->bands * plan->tile_panels;
		uint64_t end = min_u64(first + plan->tile_panels, nr_panels);
		struct patch patch;

		patch_seek(&patch, &plan->grid, tile % plan->grid.nr_patches);
		for (uint64_t panel = first; panel < end; panel++)
			pack_panel(call, &patch, band / plan->bands, panel);
	}
}

const struct cpu_kernel weft_cpu_pack = {
	.plan_size = sizeof(struct pack_plan),
	.plan = pack_plan,
	.run = pack_run,
};
