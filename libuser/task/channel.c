// SPDX-License-Identifier: MIT
/* Channels and their views, before they are connected. */
#include <stdlib.h>

#include "task/channel.h"

static int create_root(const struct weft_type *type, struct weft_channel **out)
{
	struct weft_channel *channel;
	uint64_t bytes;
	int err = weft_type_bytes(type, &bytes);

	if (err)
		return err;
	channel = calloc(1, sizeof(*channel));
	if (!channel)
		return weft_no_memory();
	channel->refs = 1;
	channel->root = channel;
	channel->type = *type;
	*out = channel;
	return 0;
}

int weft_channel_create(const struct weft_channel_desc *given, struct weft_channel **channel)
{
	struct weft_channel_desc desc;
	int err = weft_struct_read(&desc, sizeof(desc), given, "weft_channel_desc");

	if (!err)
		err = create_root(&desc.type, channel);
	if (err)
		return err;
	(*channel)->data = desc.data;
	(*channel)->data_size = desc.data_size;
	return 0;
}

/* Whether a layout that another process sent is row-major, without overlaps, within @size bytes. */
static bool fits(const struct weft_channel_layout *layout, uint64_t size)
{
	uint64_t element = weft_dtype_size(layout->type.dtype), extent = element, reach;

	if (layout->offset > size || layout->offset % element)
		return false;
	for (int axis = layout->type.rank; axis--;) {
		uint64_t stride = layout->strides[axis];
		int64_t length = layout->type.dims[axis];

		if (stride % element || stride > size || stride < extent)
			return false;
		if (!length || !extent)
			extent = 0;
		else if (__builtin_mul_overflow(stride, length - 1, &reach) ||
			 __builtin_add_overflow(extent, reach, &extent))
			return false;
	}
	return extent <= size - layout->offset;
}

int weft_channel_import(struct weft_device *device, const struct weft_channel_layout *layout,
			int fd, struct weft_channel **out)
{
	struct weft_channel *channel;
	int err = create_root(&layout->type, &channel);

	if (err)
		return err;
	channel->imported_layout = *layout;
	err = weft_buffer_import(device, fd, &channel->imported);
	if (!err && !fits(layout, weft_buffer_size(channel->imported)))
		err = weft_fail(-EINVAL, "the layout overlaps itself or leaves the dma-buf");
	if (err) {
		weft_channel_release(channel);
		return err;
	}
	*out = channel;
	return 0;
}

int weft_channel_create_view(struct weft_channel *channel, const struct weft_channel_span *span,
			     struct weft_channel **out)
{
	int err = weft_channel_check_span(span, &channel->type);
	struct weft_channel *view;

	if (err)
		return err;
	view = calloc(1, sizeof(*view));
	if (!view)
		return weft_no_memory();
	view->refs = 1;
	view->root = channel->root;
	view->type = channel->type;
	for (int axis = 0; axis < view->type.rank; axis++) {
		view->start[axis] = channel->start[axis] + span->start[axis];
		view->type.dims[axis] = span->dims[axis];
	}
	weft_ref_get(&view->root->refs);
	*out = view;
	return 0;
}

void weft_channel_release(struct weft_channel *channel)
{
	while (channel && weft_ref_put(&channel->refs)) {
		struct weft_channel *root = channel->root == channel ? NULL : channel->root;

		weft_buffer_release(channel->imported);
		free(channel);
		channel = root;
	}
}
