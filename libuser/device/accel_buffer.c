// SPDX-License-Identifier: MIT
/* An accel node's buffers: its own, the caller's pages and dma-bufs. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include "device/accel.h"

static struct weft_accel_buffer *buffer_of(struct weft_buffer *buffer)
{
	return (struct weft_accel_buffer *)buffer;
}

int weft_accel_buffer_create(struct weft_device *device, uint64_t size, uint32_t flags,
			     struct weft_buffer **out)
{
	struct weft_accel_buffer *buffer = calloc(1, sizeof(*buffer));
	struct drm_weft_buffer_create args = { .size = size ? size : 1 };
	int err;

	if (!buffer)
		return weft_no_memory();
	if (flags & WEFT_BUFFER_ENGINE && device->engine.flags & WEFT_ENGINE_OWN_MEMORY)
		args.domain = DRM_WEFT_DOMAIN_ENGINE;
	err = weft_accel_call(weft_accel_of(device), DRM_IOCTL_WEFT_BUFFER_CREATE, &args,
			      "make a buffer");
	if (err) {
		free(buffer);
		return err;
	}
	buffer->handle = args.handle;
	buffer->mapped = args.size;
	*out = &buffer->base;
	return 0;
}

int weft_accel_buffer_wrap(struct weft_device *device, void *data, uint64_t size, uint32_t flags,
			   struct weft_buffer **out)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), skew = (uintptr_t)data % page;
	struct drm_weft_buffer_userptr args = {
		.pointer = (uintptr_t)data - skew,
		.size = weft_align_up(skew + size, page),
		.flags = flags & WEFT_BUFFER_READ_ONLY ? DRM_WEFT_USERPTR_READ_ONLY : 0,
	};
	struct weft_accel_buffer *buffer = calloc(1, sizeof(*buffer));
	int err;

	if (!buffer)
		return weft_no_memory();
	err = weft_accel_call(weft_accel_of(device), DRM_IOCTL_WEFT_BUFFER_USERPTR, &args,
			      "pin the caller's memory");
	if (err) {
		free(buffer);
		return err;
	}
	*buffer = (struct weft_accel_buffer){
		.handle = args.handle, .skew = skew, .data = data, .foreign = true
	};
	*out = &buffer->base;
	return 0;
}

/* Needs the lock. A buffer that has an address keeps it. */
static int map(struct weft_accel_buffer *buffer, int fd, uint64_t offset)
{
	int access =
		buffer->base.flags & WEFT_BUFFER_READ_ONLY ? PROT_READ : PROT_READ | PROT_WRITE;
	void *data = mmap(buffer->data, buffer->mapped, access,
			  MAP_SHARED | (buffer->data ? MAP_FIXED : 0), fd, (off_t)offset);

	if (data == MAP_FAILED)
		return weft_accel_refusal(buffer->base.device, -errno, "map a buffer");
	buffer->data = data;
	return 0;
}

static int find_offset(struct weft_accel_buffer *buffer, uint64_t *offset)
{
	struct drm_weft_buffer_mmap_offset args = { .handle = buffer->handle };
	int err = weft_accel_call(weft_accel_of(buffer->base.device),
				  DRM_IOCTL_WEFT_BUFFER_MMAP_OFFSET, &args, "map a buffer");

	*offset = args.offset;
	return err;
}

int weft_accel_buffer_map(struct weft_buffer *base, void **data)
{
	struct weft_accel *accel = weft_accel_of(base->device);
	struct weft_accel_buffer *buffer = buffer_of(base);
	int err = weft_accel_check(accel);
	uint64_t offset = 0;

	/* Even if it is mapped: after an unplug it reads as zero, and only an ioctl can tell. */
	if (!err && !buffer->foreign)
		err = find_offset(buffer, &offset);
	if (err)
		return err;

	pthread_mutex_lock(&accel->lock);
	if (!buffer->data && buffer->foreign)
		err = weft_fail(-ENOTSUP, "the dma-buf's own device does not let it be mapped");
	else if (!buffer->data)
		err = map(buffer, accel->fd, offset);
	if (!err)
		*data = buffer->data;
	pthread_mutex_unlock(&accel->lock);
	return err;
}

int weft_accel_buffer_seal(struct weft_buffer *base)
{
	struct weft_accel *accel = weft_accel_of(base->device);
	struct weft_accel_buffer *buffer = buffer_of(base);
	struct drm_weft_buffer_seal args = { .handle = buffer->handle };
	uint64_t offset = 0;
	int err = 0;

	if (buffer->foreign)
		return weft_fail(-EINVAL, "another device's dma-buf cannot be sealed");
	pthread_mutex_lock(&accel->lock);
	if (buffer->data)
		err = find_offset(buffer, &offset);
	/* The driver seals nothing that is mapped, so a placeholder keeps the address meanwhile. */
	if (!err && buffer->data &&
	    mmap(buffer->data, buffer->mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) == MAP_FAILED)
		err = weft_accel_refusal(base->device, -errno, "seal a buffer");
	if (err)
		goto unlock;

	err = weft_accel_call(accel, DRM_IOCTL_WEFT_BUFFER_SEAL, &args, "seal a buffer");
	if (err == -EBUSY)
		weft_set_error(err, "a buffer cannot be sealed while a job writes to it, "
				    "or after it has been exported or inherited over a fork");
	if (!err)
		base->flags |= WEFT_BUFFER_READ_ONLY;
	if (buffer->data)
		err = map(buffer, accel->fd, offset) ?: err;
unlock:
	pthread_mutex_unlock(&accel->lock);
	return err;
}

/* These need the lock. */
static void remember(struct weft_accel *accel, struct weft_accel_buffer *buffer)
{
	if (!buffer->shared.le_prev)
		LIST_INSERT_HEAD(&accel->shared, buffer, shared);
}

static void forget(struct weft_accel_buffer *buffer)
{
	if (buffer->shared.le_prev)
		LIST_REMOVE(buffer, shared);
	buffer->shared.le_prev = NULL;
}

int weft_accel_buffer_export(struct weft_buffer *base, int *fd)
{
	struct weft_accel *accel = weft_accel_of(base->device);
	struct drm_prime_handle args = {
		.handle = buffer_of(base)->handle,
		.flags = DRM_CLOEXEC | (base->flags & WEFT_BUFFER_READ_ONLY ? 0 : DRM_RDWR),
	};
	int err;

	pthread_mutex_lock(&accel->lock);
	err = weft_accel_call(accel, DRM_IOCTL_PRIME_HANDLE_TO_FD, &args, "export a buffer");
	if (!err) {
		remember(accel, buffer_of(base));
		*fd = args.fd;
	}
	pthread_mutex_unlock(&accel->lock);
	return err;
}

/*
 * A file has one handle to a dma-buf, however often it is imported. Needs the lock. Returns the
 * buffer that has @handle, retained, unless that is being destroyed: then it loses the handle.
 */
static struct weft_accel_buffer *claim_handle(struct weft_accel *accel, uint32_t handle)
{
	struct weft_accel_buffer *buffer;

	LIST_FOREACH(buffer, &accel->shared, shared)
	{
		if (buffer->handle != handle)
			continue;
		if (weft_ref_try_get(&buffer->base.refs))
			return buffer;
		forget(buffer);
		buffer->handle = 0;
		break;
	}
	return NULL;
}

/* Needs the lock. Takes over @handle, even if it fails. */
static int adopt_handle(struct weft_accel *accel, uint32_t handle, int fd,
			struct weft_accel_buffer **out)
{
	struct weft_accel_buffer *buffer = calloc(1, sizeof(*buffer));
	struct drm_weft_buffer_info info;
	int err;

	err = buffer ? weft_accel_query(accel, DRM_WEFT_QUERY_BUFFER, handle, &info, sizeof(info)) :
		       weft_no_memory();
	if (err) {
		drmCloseBufferHandle(accel->fd, handle);
		free(buffer);
		return err;
	}
	weft_buffer_init(
		&buffer->base, &accel->base, info.size,
		(info.domain == DRM_WEFT_DOMAIN_ENGINE ? WEFT_BUFFER_ENGINE : 0) |
			(info.flags & DRM_WEFT_BUFFER_READ_ONLY ? WEFT_BUFFER_READ_ONLY : 0));
	buffer->handle = handle;
	buffer->mapped = info.size;
	buffer->foreign = info.flags & DRM_WEFT_BUFFER_FOREIGN;
	/* Now, so that the descriptor need not be kept. Jobs can use one that cannot be mapped. */
	if (buffer->foreign)
		map(buffer, fd, 0);
	remember(accel, buffer);
	*out = buffer;
	return 0;
}

int weft_accel_buffer_import(struct weft_device *device, int fd, struct weft_buffer **out)
{
	struct weft_accel *accel = weft_accel_of(device);
	struct drm_prime_handle args = { .fd = fd };
	struct weft_accel_buffer *buffer = NULL;
	int err;

	pthread_mutex_lock(&accel->lock);
	err = weft_accel_call(accel, DRM_IOCTL_PRIME_FD_TO_HANDLE, &args, "import a dma-buf");
	if (err == -EINVAL || err == -EBADF)
		weft_set_error(err, "descriptor %d is not a dma-buf that device %s can use", fd,
			       device->name);
	if (!err)
		buffer = claim_handle(accel, args.handle);
	if (!err && !buffer)
		err = adopt_handle(accel, args.handle, fd, &buffer);
	pthread_mutex_unlock(&accel->lock);
	if (!err)
		*out = &buffer->base;
	return err;
}

void weft_accel_buffer_destroy(struct weft_buffer *base)
{
	struct weft_accel *accel = weft_accel_of(base->device);
	struct weft_accel_buffer *buffer = buffer_of(base);

	if (buffer->data && buffer->mapped)
		munmap(buffer->data, buffer->mapped);
	if (!weft_device_inherited(base->device)) {
		/* Under the lock, or an import could be given the handle just before it closes. */
		pthread_mutex_lock(&accel->lock);
		forget(buffer);
		if (buffer->handle)
			drmCloseBufferHandle(accel->fd, buffer->handle);
		pthread_mutex_unlock(&accel->lock);
	}
	free(buffer);
}
