// SPDX-License-Identifier: MIT
/* Takes the caller's arrays to a device: lent where that is free, and otherwise copied. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <weft/tensor.h>

#include "base/util.h"

struct weft_staging {
	struct weft_device *device;
	bool lends;
	struct weft_buffer *buffer; /* for what is not lent */
};

int weft_staging_create(struct weft_device *device, struct weft_staging **staging)
{
	struct weft_device_info info = { .size = sizeof(info) };
	int err = weft_device_get_info(device, &info);
	struct weft_staging *new;

	if (err)
		return err;
	new = calloc(1, sizeof(*new));
	if (!new)
		return weft_no_memory();
	new->device = weft_device_retain(device);
	/* An accel node or a GPU would have to pin and map the pages, at every run. */
	new->lends = !strcmp(info.link, "embedded") && !strcmp(info.engine, "cpu");
	*staging = new;
	return 0;
}

void weft_staging_release(struct weft_staging *staging)
{
	if (!staging)
		return;
	weft_buffer_release(staging->buffer);
	weft_device_release(staging->device);
	free(staging);
}

static int reserve(struct weft_staging *staging, uint64_t bytes)
{
	uint64_t held = staging->buffer ? weft_buffer_size(staging->buffer) : 0;

	if (staging->buffer && held >= bytes)
		return 0;
	weft_buffer_release(staging->buffer);
	staging->buffer = NULL;
	/* With room to spare, for a cache or a mask that grows at every run. */
	return weft_buffer_create(staging->device, MAX(bytes, held + held / 4), 0,
				  &staging->buffer);
}

int weft_staging_create_tensor(struct weft_staging *staging, const struct weft_type *type,
			       void *data, uint32_t flags, struct weft_tensor **tensor)
{
	bool is_input = flags & WEFT_STAGING_INPUT;
	struct weft_buffer *lent;
	uint64_t bytes = 0;
	void *memory;
	int err = weft_type_bytes(type, &bytes);

	if (err)
		return err;
	if (flags & ~(WEFT_STAGING_INPUT | WEFT_STAGING_COPY))
		return weft_fail(-EINVAL, "staging flags %#x are unknown", flags);
	if (is_input && bytes && !data)
		return weft_fail(-EINVAL, "an input's data is NULL");
	if (staging->lends && data && bytes && !(flags & WEFT_STAGING_COPY) &&
	    !weft_buffer_wrap(staging->device, data, bytes, is_input ? WEFT_BUFFER_READ_ONLY : 0,
			      &lent)) {
		err = weft_tensor_wrap(lent, 0, type, tensor);
		weft_buffer_release(lent);
		return err;
	}
	err = reserve(staging, bytes);
	if (!err && is_input && bytes) {
		err = weft_buffer_map(staging->buffer, &memory);
		if (!err)
			memcpy(memory, data, bytes);
	}
	return err ?: weft_tensor_wrap(staging->buffer, 0, type, tensor);
}
