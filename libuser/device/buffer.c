// SPDX-License-Identifier: MIT
/* Buffers, on any device. */
#include <inttypes.h>

#include "device/backend.h"

/* Beyond any address space, and far enough from 2^64 that rounding up cannot wrap. */
#define MAX_BUFFER_SIZE (SIZE_MAX / 4)

int weft_buffer_create(struct weft_device *device, uint64_t size, uint32_t flags,
		       struct weft_buffer **out)
{
	struct weft_buffer *buffer;
	int err = weft_device_check(device);
	bool on_gpu;

	if (err)
		return err;
	if (flags & ~WEFT_BUFFER_ENGINE)
		return weft_fail(-EINVAL, "buffer flags %#x are unknown", flags);
	on_gpu = flags & WEFT_BUFFER_ENGINE && device->engine.flags & WEFT_ENGINE_OWN_MEMORY;
	if (size > MAX_BUFFER_SIZE)
		err = -ENOMEM;
	else
		err = device->backend->buffer_create(device, size, flags, &buffer);
	if (err == -ENOMEM)
		return weft_fail(err,
				 "device %s is out of %smemory for a buffer of %" PRIu64 " bytes",
				 device->name, on_gpu ? "GPU " : "", size);
	if (err)
		return err;

	atomic_init(&buffer->refs, 1);
	buffer->device = weft_device_retain(device);
	buffer->size = size;
	buffer->flags = flags;
	*out = buffer;
	return 0;
}

struct weft_buffer *weft_buffer_retain(struct weft_buffer *buffer)
{
	if (buffer)
		weft_ref_get(&buffer->refs);
	return buffer;
}

void weft_buffer_release(struct weft_buffer *buffer)
{
	struct weft_device *device;

	if (!buffer || !weft_ref_put(&buffer->refs))
		return;
	device = buffer->device;
	device->backend->buffer_destroy(buffer);
	weft_device_release(device);
}

uint64_t weft_buffer_size(const struct weft_buffer *buffer)
{
	return buffer->size;
}

struct weft_device *weft_buffer_device(const struct weft_buffer *buffer)
{
	return buffer->device;
}

int weft_buffer_map(struct weft_buffer *buffer, void **data)
{
	int err = weft_device_check(buffer->device);

	if (err)
		return err;
	if (buffer->flags & WEFT_BUFFER_ENGINE)
		return weft_fail(-EINVAL, "a buffer made with WEFT_BUFFER_ENGINE cannot be mapped");
	return buffer->device->backend->buffer_map(buffer, data);
}
