/* SPDX-License-Identifier: MIT */
/* Copies rectangles of elements between any two strided layouts. */
#ifndef WEFT_CPU_PLANE_H
#define WEFT_CPU_PLANE_H

#include "cpu/kernels/nest.h"

/* Strides are in elements. */
struct plane {
	void *data;
	int64_t row_stride;
	int64_t col_stride;
};

/* Elements have @size bytes: 1, 2, 4 or 8. */
void weft_cpu_plane_copy(const struct plane *to, const struct plane *from, size_t rows, size_t cols,
			 size_t size);

/* Copies F32 into a panel of @width columns, with zeros after the first @cols. */
void weft_cpu_plane_pack(float *panel, size_t width, const struct plane *from, size_t rows,
			 size_t cols);

static inline struct plane plane_dense(void *data, size_t cols)
{
	return (struct plane){ data, (int64_t)cols, 1 };
}

static inline bool plane_is_dense(const struct plane *plane, size_t rows, size_t cols)
{
	return (cols == 1 || plane->col_stride == 1) &&
	       (rows == 1 || plane->row_stride == (int64_t)cols);
}

/* The plane itself if it is dense, or else a dense copy of it in @buffer. */
static inline const void *plane_read(const struct plane *plane, size_t rows, size_t cols,
				     size_t size, void *buffer)
{
	const struct plane copy = plane_dense(buffer, cols);

	if (plane_is_dense(plane, rows, cols))
		return plane->data;
	weft_cpu_plane_copy(&copy, plane, rows, cols, size);
	return buffer;
}

/* Where a patch lies in the call's view @index. */
static inline struct plane patch_plane(const struct patch *patch, const struct grid *grid,
				       const struct cpu_call *call, uint32_t index, size_t size)
{
	const struct weft_cmd_view *view = &call->op->views[index];

	return (struct plane){
		.data = call_at(call, index, patch_offset(patch, grid, view), size),
		.row_stride = loop_stride(&grid->row, view),
		.col_stride = loop_stride(&grid->col, view),
	};
}

#endif
