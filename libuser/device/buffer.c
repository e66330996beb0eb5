// SPDX-License-Identifier: MIT
/* Buffers, on any device. */
#include <inttypes.h>
#include <string.h>

#include "device/backend.h"

/* Beyond any address space, and far enough from 2^64 that rounding up cannot wrap. */
#define MAX_BUFFER_SIZE (SIZE_MAX / 4)

void weft_buffer_init(struct weft_buffer *buffer, struct weft_device *device, uint64_t size,
		      uint32_t flags)
{
	*buffer = (struct weft_buffer){ 1, weft_device_retain(device), size, flags };
}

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

	weft_buffer_init(buffer, device, size, flags);
	*out = buffer;
	return 0;
}

static int share_memory(struct weft_device *device, void *data, uint64_t size, uint32_t flags,
			struct weft_buffer **buffer)
{
	int err;

	if (!size)
		return weft_buffer_create(device, 0, 0, buffer);
	if (!(device->features & WEFT_DEVICE_WRAPS))
		return weft_fail(-ENOTSUP, "device %s cannot reach the caller's memory",
				 device->name);
	if ((uintptr_t)data % WEFT_CMD_REGION_ALIGN)
		return weft_fail(-ENOTSUP, "the caller's memory is not aligned to %d bytes",
				 WEFT_CMD_REGION_ALIGN);
	err = device->backend->buffer_wrap(device, data, size, flags, buffer);
	if (!err)
		weft_buffer_init(*buffer, device, size, 0);
	return err;
}

static int copy_memory(struct weft_device *device, const void *data, uint64_t size,
		       struct weft_buffer **buffer)
{
	int err = weft_buffer_create(device, size, 0, buffer);
	void *copy;

	if (err)
		return err;
	err = weft_buffer_map(*buffer, &copy);
	if (err) {
		weft_buffer_release(*buffer);
		return err;
	}
	memcpy(copy, data, size);
	(*buffer)->flags = WEFT_BUFFER_COPY;
	return 0;
}

int weft_buffer_wrap(struct weft_device *device, void *data, uint64_t size, uint32_t flags,
		     struct weft_buffer **out)
{
	int err = weft_device_check(device);
	struct weft_buffer *buffer;

	if (err)
		return err;
	if (flags & ~(WEFT_BUFFER_READ_ONLY | WEFT_BUFFER_COPY))
		return weft_fail(-EINVAL, "buffer flags %#x do not apply to a caller's memory",
				 flags);
	if (!data || size > MAX_BUFFER_SIZE || size > UINTPTR_MAX - (uintptr_t)data)
		return weft_fail(-EINVAL, "there are no %" PRIu64 " bytes at %p", size, data);

	err = share_memory(device, data, size, flags, &buffer);
	if (err && size && flags & WEFT_BUFFER_COPY)
		err = copy_memory(device, data, size, &buffer);
	if (err)
		return err;
	buffer->flags |= flags & WEFT_BUFFER_READ_ONLY;
	buffer->wrapped = data;
	*out = buffer;
	return 0;
}

/* Gives the device's copy of a range in @copy, or NULL if there is nothing to keep in step. */
static int find_copy(struct weft_buffer *buffer, uint64_t offset, uint64_t size, void **copy)
{
	*copy = NULL;
	if (offset > buffer->size || size > buffer->size - offset)
		return weft_fail(-ERANGE,
				 "%" PRIu64 " bytes from %" PRIu64 " leave a buffer of %" PRIu64,
				 size, offset, buffer->size);
	return buffer->flags & WEFT_BUFFER_COPY ? weft_buffer_map(buffer, copy) : 0;
}

int weft_buffer_flush(struct weft_buffer *buffer, uint64_t offset, uint64_t size)
{
	void *copy;
	int err = find_copy(buffer, offset, size, &copy);

	if (copy)
		memcpy((char *)copy + offset, (char *)buffer->wrapped + offset, size);
	return err;
}

int weft_buffer_refresh(struct weft_buffer *buffer, uint64_t offset, uint64_t size)
{
	void *copy;
	int err = find_copy(buffer, offset, size, &copy);

	if (copy && !(buffer->flags & WEFT_BUFFER_READ_ONLY))
		memcpy((char *)buffer->wrapped + offset, (char *)copy + offset, size);
	return err;
}

int weft_buffer_seal(struct weft_buffer *buffer)
{
	int err = weft_device_check(buffer->device);

	if (err)
		return err;
	if (buffer->wrapped)
		return weft_fail(-EINVAL, "a buffer over the caller's memory cannot be sealed");
	if (buffer->flags & WEFT_BUFFER_READ_ONLY)
		return 0;
	return buffer->device->backend->buffer_seal(buffer);
}

int weft_buffer_export(struct weft_buffer *buffer, int *fd)
{
	int err = weft_device_check_sharing(buffer->device);

	if (err)
		return err;
	if (buffer->wrapped)
		return weft_fail(-ENOTSUP, "a buffer over the caller's memory cannot be exported");
	return buffer->device->backend->buffer_export(buffer, fd);
}

int weft_buffer_import(struct weft_device *device, int fd, struct weft_buffer **buffer)
{
	int err = weft_device_check_sharing(device);

	return err ?: device->backend->buffer_import(device, fd, buffer);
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

uint32_t weft_buffer_flags(const struct weft_buffer *buffer)
{
	return buffer->flags;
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
