// SPDX-License-Identifier: MIT
/* Orders and merges the axes that several views share. */
#include <stdlib.h>

#include "cpu/kernels/nest.h"

static int64_t span(const struct loop *loop, const struct weft_cmd_view *view)
{
	return llabs(loop_stride(loop, view));
}

static bool can_merge(const struct nest_spec *spec, const struct loop *outer,
		      const struct loop *inner)
{
	if (spec->lone_axes & (1u << outer->axis | 1u << inner->axis))
		return false;
	for (uint32_t mask = spec->view_mask; mask; mask &= mask - 1) {
		const struct weft_cmd_view *view = &spec->views[__builtin_ctz(mask)];

		if ((uint64_t)loop_stride(outer, view) != loop_stride(inner, view) * inner->length)
			return false;
	}
	return true;
}

void weft_cpu_nest_init(struct nest *nest, const struct nest_spec *spec)
{
	const struct weft_cmd_view *lead = spec->views;
	struct loop loops[WEFT_CMD_MAX_RANK];
	uint32_t depth = 0;

	nest->count = 1;
	for (uint32_t axis = spec->first_axis; axis < spec->end_axis; axis++) {
		const struct loop loop = { .length = lead->shape[axis], .axis = axis };
		uint32_t at = depth;

		if (loop.length == 1)
			continue;
		for (; spec->reorder && at && span(&loops[at - 1], lead) < span(&loop, lead); at--)
			loops[at] = loops[at - 1];
		loops[at] = loop;
		depth++;
		nest->count *= loop.length;
	}

	nest->depth = 0;
	for (uint32_t i = 0; i < depth; i++) {
		if (nest->depth && can_merge(spec, &nest->loops[nest->depth - 1], &loops[i]))
			loops[i].length *= nest->loops[--nest->depth].length;
		nest->loops[nest->depth++] = loops[i];
	}
}

struct loop weft_cpu_nest_pop(struct nest *nest)
{
	if (!nest->depth)
		return (struct loop){ .length = 1 };
	nest->depth--;
	nest->count = 1;
	for (uint32_t i = 0; i < nest->depth; i++)
		nest->count *= nest->loops[i].length;
	return nest->loops[nest->depth];
}

void weft_cpu_nest_sink(struct nest *nest, const struct weft_cmd_view *view)
{
	for (uint32_t i = 1; i < nest->depth; i++) {
		struct loop outer = nest->loops[i - 1], inner = nest->loops[i];

		if (span(&outer, view) && span(&outer, view) < span(&inner, view)) {
			nest->loops[i - 1] = inner;
			nest->loops[i] = outer;
		}
	}
}

void weft_cpu_grid_cut(struct grid *grid, uint32_t area, uint32_t max_cols)
{
	grid->patch_cols = clamp_u64(grid->col.length, 1, max_cols);
	grid->patch_rows = clamp_u64(grid->row.length, 1, area / grid->patch_cols);
	grid->nr_patches = grid->outer.count * div_up(grid->row.length, grid->patch_rows) *
			   div_up(grid->col.length, grid->patch_cols);
}

void weft_cpu_grid_init(struct grid *grid, const struct nest_spec *spec, uint32_t area)
{
	weft_cpu_nest_init(&grid->outer, spec);
	grid->col = weft_cpu_nest_pop(&grid->outer);
	grid->row = weft_cpu_nest_pop(&grid->outer);
	weft_cpu_grid_cut(grid, area, area);
}
