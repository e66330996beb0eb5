/* SPDX-License-Identifier: MIT */
/* Walks the axes that several views share, with as few loops as their strides allow. */
#ifndef WEFT_CPU_NEST_H
#define WEFT_CPU_NEST_H

#include "cpu/kernel.h"

/* One loop. It may span several axes, and then steps by the strides of the innermost. */
struct loop {
	uint64_t length;
	uint32_t axis;
};

/* Loops, outermost first. None has length 1. */
struct nest {
	uint32_t depth;
	uint64_t count; /* iterations in all */
	struct loop loops[WEFT_CMD_MAX_RANK];
};

struct cursor {
	uint64_t index[WEFT_CMD_MAX_RANK];
};

struct nest_spec {
	const struct weft_cmd_view *views; /* the first gives the lengths */
	uint32_t view_mask; /* those whose strides matter */
	uint32_t first_axis;
	uint32_t end_axis;
	uint32_t lone_axes; /* a mask of axes that must not be merged */
	bool reorder; /* follow the first view's memory, rather than row-major order */
};

void weft_cpu_nest_init(struct nest *nest, const struct nest_spec *spec);

/* Takes a loop out of the nest, or returns one of length 1 if it has none. */
struct loop weft_cpu_nest_pop(struct nest *nest);

/* Makes the loop in which @view has its shortest non-zero stride the innermost. */
void weft_cpu_nest_sink(struct nest *nest, const struct weft_cmd_view *view);

static inline int64_t loop_stride(const struct loop *loop, const struct weft_cmd_view *view)
{
	return view->strides[loop->axis];
}

static inline void cursor_seek(struct cursor *cursor, const struct nest *nest, uint64_t position)
{
	for (uint32_t i = nest->depth; i--;) {
		uint64_t length = nest->loops[i].length;

		cursor->index[i] = position < length ? position : position % length;
		position = position < length ? 0 : position / length;
	}
}

static inline void cursor_next(struct cursor *cursor, const struct nest *nest)
{
	for (uint32_t i = nest->depth; i-- && ++cursor->index[i] == nest->loops[i].length;)
		cursor->index[i] = 0;
}

/* In elements, for call_at(). */
static inline uint64_t cursor_offset(const struct cursor *cursor, const struct nest *nest,
				     const struct weft_cmd_view *view)
{
	uint64_t offset = 0;

	for (uint32_t i = 0; i < nest->depth; i++)
		offset += cursor->index[i] * loop_stride(&nest->loops[i], view);
	return offset;
}

/* A nest whose two inner loops are cut into rectangles, called patches. */
struct grid {
	struct loop row;
	struct loop col;
	uint32_t patch_rows;
	uint32_t patch_cols;
	uint64_t nr_patches;
	struct nest outer;
};

struct patch {
	uint64_t row;
	uint64_t col;
	uint32_t rows;
	uint32_t cols;
	struct cursor outer;
};

/* With the loops in place, picks patches of at most @area elements and @max_cols columns. */
void weft_cpu_grid_cut(struct grid *grid, uint32_t area, uint32_t max_cols);

/* A grid over the innermost loops of @spec, whose patches are whole rows or part of one. */
void weft_cpu_grid_init(struct grid *grid, const struct nest_spec *spec, uint32_t area);

static inline void patch_measure(struct patch *patch, const struct grid *grid)
{
	patch->rows = min_u64(grid->patch_rows, grid->row.length - patch->row);
	patch->cols = min_u64(grid->patch_cols, grid->col.length - patch->col);
}

static inline void patch_seek(struct patch *patch, const struct grid *grid, uint64_t position)
{
	patch->row = 0;
	patch->col = 0;
	if (position) {
		uint64_t across = div_up(grid->col.length, grid->patch_cols);
		uint64_t down = div_up(grid->row.length, grid->patch_rows);

		patch->col = position % across * grid->patch_cols;
		patch->row = position / across % down * grid->patch_rows;
		position = position / across / down;
	}
	cursor_seek(&patch->outer, &grid->outer, position);
	patch_measure(patch, grid);
}

static inline void patch_next(struct patch *patch, const struct grid *grid)
{
	patch->col += patch->cols;
	if (patch->col == grid->col.length) {
		patch->col = 0;
		patch->row += patch->rows;
		if (patch->row == grid->row.length) {
			patch->row = 0;
			cursor_next(&patch->outer, &grid->outer);
		}
	}
	patch_measure(patch, grid);
}

static inline uint64_t patch_offset(const struct patch *patch, const struct grid *grid,
				    const struct weft_cmd_view *view)
{
	return cursor_offset(&patch->outer, &grid->outer, view) +
	       patch->row * loop_stride(&grid->row, view) +
	       patch->col * loop_stride(&grid->col, view);
}

#endif
