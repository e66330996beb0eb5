// SPDX-License-Identifier: MIT
/* Spans and strided layouts. */
#include <inttypes.h>
#include <string.h>

#include "task/channel.h"

int weft_channel_check_span(const struct weft_channel_span *span, const struct weft_type *type)
{
	for (int axis = 0; axis < type->rank; axis++) {
		int64_t start = span->start[axis], length = span->dims[axis];

		if (start < 0 || length < 0 || length > type->dims[axis] - start)
			return weft_fail(-ERANGE,
					 "%" PRId64 " elements from %" PRId64
					 " leave axis %d, which has %" PRId64,
					 length, start, axis, type->dims[axis]);
	}
	return 0;
}

uint64_t weft_layout_offset(const struct weft_channel_layout *layout, const int64_t *index)
{
	uint64_t offset = layout->offset;

	for (int axis = 0; axis < layout->type.rank; axis++)
		offset += (uint64_t)index[axis] * layout->strides[axis];
	return offset;
}

struct weft_channel_layout weft_layout_padded(const struct weft_type *type,
					      const struct weft_type *padded)
{
	uint64_t stride = weft_dtype_size(type->dtype);
	struct weft_channel_layout layout = { *type };

	for (int axis = type->rank; axis--;) {
		layout.strides[axis] = stride;
		stride *= (uint64_t)padded->dims[axis];
	}
	return layout;
}

/* How many leading axes are left once those that form one dense run of @bytes are taken off. */
static int nr_outer_axes(const struct weft_channel_layout *a, const struct weft_channel_layout *b,
			 uint64_t *bytes)
{
	int axis = a->type.rank;

	*bytes = weft_dtype_size(a->type.dtype);
	for (; axis; axis--) {
		int64_t length = a->type.dims[axis - 1];

		if (length > 1 &&
		    (a->strides[axis - 1] != *bytes || b->strides[axis - 1] != *bytes))
			break;
		*bytes *= (uint64_t)length;
	}
	return axis;
}

bool weft_layout_is_dense(const struct weft_channel_layout *layout)
{
	uint64_t bytes;

	return !nr_outer_axes(layout, layout, &bytes);
}

void weft_layout_copy(char *to, const struct weft_channel_layout *to_layout, const char *from,
		      const struct weft_channel_layout *from_layout)
{
	const int64_t *dims = to_layout->type.dims;
	int64_t index[WEFT_MAX_RANK] = { 0 };
	uint64_t bytes;
	int nr_axes = nr_outer_axes(to_layout, from_layout, &bytes), axis;

	for (axis = 0; axis < to_layout->type.rank; axis++)
		if (!dims[axis])
			return;
	do {
		memcpy(to + weft_layout_offset(to_layout, index),
		       from + weft_layout_offset(from_layout, index), bytes);
		for (axis = nr_axes - 1; axis >= 0 && ++index[axis] == dims[axis]; axis--)
			index[axis] = 0;
	} while (axis >= 0);
}
