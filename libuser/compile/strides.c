// SPDX-License-Identifier: MIT
/* Arithmetic on concrete strided views. */
#include <stdlib.h>
#include <string.h>

#include "compile/strides.h"

double weft_view_elements(const struct weft_cmd_view *view)
{
	double count = 1;

	for (int i = 0; i < view->rank; i++)
		count *= view->shape[i];
	return count;
}

bool weft_view_is_dense(const struct weft_cmd_view *view)
{
	int64_t expected = 1;

	for (int i = view->rank - 1; i >= 0; i--) {
		if (view->shape[i] != 1 && view->strides[i] != expected)
			return !weft_view_elements(view);
		expected *= view->shape[i];
	}
	return true;
}

bool weft_view_is_unit(const struct weft_cmd_view *view)
{
	int last = view->rank - 1;

	return last < 0 || view->shape[last] == 1 || view->strides[last] == 1 ||
	       !weft_view_elements(view);
}

bool weft_view_is_broadcast(const struct weft_cmd_view *view)
{
	for (int i = 0; i < view->rank; i++)
		if (view->shape[i] > 1 && !view->strides[i])
			return true;
	return false;
}

/* Axes with no meaningful stride go outermost, where they get in no kernel's way. */
static int64_t reach(const struct weft_cmd_view *view, uint32_t axis)
{
	return view->shape[axis] > 1 && view->strides[axis] ? llabs(view->strides[axis]) :
							      INT64_MAX;
}

void weft_view_order(const struct weft_cmd_view *view, int nr_axes, uint32_t *order)
{
	for (uint32_t axis = 0; axis < view->rank; axis++) {
		uint32_t at = axis;

		for (; (int)axis < nr_axes && at && reach(view, order[at - 1]) < reach(view, axis);
		     at--)
			order[at] = order[at - 1];
		order[at] = axis;
	}
}

void weft_view_lay_out(struct weft_cmd_view *view, const uint32_t *order)
{
	int64_t stride = 1;

	for (int i = view->rank - 1; i >= 0; i--) {
		uint32_t axis = order ? order[i] : (uint32_t)i;

		view->strides[axis] = stride;
		stride *= view->shape[axis];
	}
}

void weft_view_transpose(struct weft_cmd_view *view, const uint32_t *perm)
{
	const struct weft_cmd_view old = *view;

	for (int i = 0; i < view->rank; i++) {
		view->shape[i] = old.shape[perm[i]];
		view->strides[i] = old.strides[perm[i]];
	}
}

void weft_view_slice(struct weft_cmd_view *view, int axis, int64_t start, uint32_t length,
		     int64_t step)
{
	if (length)
		view->offset +=
			(uint64_t)(start * view->strides[axis]) * weft_cmd_type_size(view->type);
	view->shape[axis] = length;
	view->strides[axis] = length > 1 ? view->strides[axis] * step : 0;
}

bool weft_view_reshape(struct weft_cmd_view *view, const struct weft_cmd_view *like)
{
	struct weft_cmd_view new = { view->offset, view->slot, view->type, like->rank };
	bool empty = !weft_view_elements(view);
	int64_t stride = 0, left = 1;
	int from = view->rank - 1;

	/* From the innermost axis out, new axes are cut from runs of evenly spaced elements. */
	memcpy(new.shape, like->shape, like->rank * sizeof(*new.shape));
	for (int i = new.rank - 1; i >= 0 && !empty; i--) {
		for (; left % new.shape[i]; from--) {
			if (view->shape[from] == 1)
				continue;
			if (left == 1)
				stride = view->strides[from];
			else if (view->strides[from] != stride * left)
				return false;
			left *= view->shape[from];
		}
		new.strides[i] = new.shape[i] > 1 ? stride : 0;
		stride *= new.shape[i];
		left /= new.shape[i];
	}
	*view = new;
	return true;
}

void weft_view_insert(struct weft_cmd_view *view, int axis, uint32_t length)
{
	for (int i = view->rank++; i > axis; i--) {
		view->shape[i] = view->shape[i - 1];
		view->strides[i] = view->strides[i - 1];
	}
	view->shape[axis] = length;
	view->strides[axis] = 0;
}
