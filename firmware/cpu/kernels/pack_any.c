// SPDX-License-Identifier: MIT
/* PACK of the types other than F32: a tile is some rows of a few neighbouring panels. */
#include "cpu/kernels/element.h"

#define TILE_DEPTH 64
#define TILE_PANELS 8

enum {
	OUT,
	IN
};

struct pack_plan {
	struct nest rows; /* the input's middle axes */
	uint32_t group; /* rows that are interleaved */
	uint64_t depth; /* rows in the output, padding included */
	uint64_t down; /* tiles */
	uint64_t across;
};

static void pack_plan(struct cpu_op *op)
{
	const struct weft_cmd_view *out = &op->views[OUT], *in = &op->views[IN];
	const struct nest_spec spec = { in, 1, .first_axis = 1, .end_axis = in->rank - 1 };
	struct pack_plan *plan = op->plan;

	weft_cpu_nest_init(&plan->rows, &spec);
	plan->group = out->shape[3] / op->machine->variant->panel;
	plan->depth = (uint64_t)out->shape[2] * plan->group;
	plan->down = div_up(plan->depth, TILE_DEPTH);
	plan->across = div_up(out->shape[1], TILE_PANELS);
	op->nr_tiles = out->shape[0] * plan->down * plan->across;
	op->tile_ns = 20 + min_u64(plan->depth, TILE_DEPTH) * min_u64(out->shape[1], TILE_PANELS) *
				   op->machine->variant->panel;
}

/* One row of one panel: @count elements, and zeros up to @width. */
static ALWAYS_INLINE void pack_row(char *out, size_t out_step, uintptr_t in, uint64_t in_step,
				   size_t count, size_t width, size_t size)
{
	for (size_t i = 0; i < count; i++, in += in_step * size)
		element_move(out + i * out_step * size, (const void *)in, size, false);
	for (size_t i = count; i < width; i++)
		element_store(out + i * out_step * size, 0, size);
}

static ALWAYS_INLINE void pack_tile(const struct cpu_call *call, uint64_t tile, size_t size)
{
	const struct weft_cmd_view *out = &call->op->views[OUT], *in = &call->op->views[IN];
	const struct pack_plan *plan = call->op->plan;
	uint64_t first_panel = tile % plan->across * TILE_PANELS;
	uint64_t end_panel = min_u64(first_panel + TILE_PANELS, out->shape[1]);
	uint64_t first = tile / plan->across % plan->down * TILE_DEPTH;
	uint64_t group = tile / plan->across / plan->down, step = view_last_stride(in);
	uint64_t width = call->op->machine->variant->panel, cols = view_last_length(in);
	struct cursor row;

	cursor_seek(&row, &plan->rows, first);
	for (uint64_t k = first; k < min_u64(first + TILE_DEPTH, plan->depth); k++) {
		uint64_t from = group * in->strides[0] + cursor_offset(&row, &plan->rows, in);
		uint64_t to = k / plan->group * out->shape[3] + k % plan->group;

		for (uint64_t panel = first_panel; panel < end_panel; panel++) {
			uint64_t start = (group * out->shape[1] + panel) * plan->depth * width;

			pack_row(call_at(call, OUT, start + to, size), plan->group,
				 (uintptr_t)call_at(call, IN, from + panel * width * step, size),
				 step,
				 k < plan->rows.count ? min_u64(width, cols - panel * width) : 0,
				 width, size);
		}
		cursor_next(&row, &plan->rows);
	}
}

static void pack_run(struct cpu_call *call)
{
	size_t size = weft_cmd_type_size(call->op->views[OUT].type);

	for (uint64_t tile = call->first; tile < call->end; tile++) {
		if (size == 1)
			pack_tile(call, tile, 1);
		else
			pack_tile(call, tile, size);
	}
}

const struct cpu_kernel weft_cpu_pack_any = {
	.plan_size = sizeof(struct pack_plan),
	.plan = pack_plan,
	.run = pack_run,
};
