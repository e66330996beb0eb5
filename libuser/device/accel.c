// SPDX-License-Identifier: MIT
/*
 * A device behind /dev/accel: its buffers, programs and queues.
 *
 * The child of a fork shares its parent's open file, so it must destroy nothing in there.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include "device/accel.h"

static const char *cause_of(int err)
{
	switch (err) {
	case -ENODEV:
		return "it was unplugged";
	case -EIO:
		return "its firmware is down; is weftd running?";
	case -ENOSPC:
		return "this client holds as many as the driver allows";
	case -ECANCELED:
		return "a firmware restart destroyed its engine memory; open the device again";
	case -EACCES:
		return "that needs CAP_SYS_NICE";
	default:
		return strerror(-err);
	}
}

int weft_accel_call(struct weft_accel *accel, unsigned long request, void *args, const char *what)
{
	int err;

	if (!drmIoctl(accel->fd, request, args))
		return 0;
	err = -errno;
	return weft_fail(err, "device %s cannot %s: %s", accel->base.name, what, cause_of(err));
}

static int query(struct weft_accel *accel, uint32_t type, void *answer, uint32_t size)
{
	struct drm_weft_query args = { .type = type, .pointer = (uintptr_t)answer, .size = size };

	memset(answer, 0, size);
	return weft_accel_call(accel, DRM_IOCTL_WEFT_QUERY, &args, "describe itself");
}

/* This fails only on a device that is gone, and then the object goes with the file. */
static void destroy_id(struct weft_device *device, unsigned long request, uint32_t id)
{
	if (!weft_device_inherited(device))
		drmIoctl(weft_accel_of(device)->fd, request,
			 &(struct drm_weft_destroy){ .id = id });
}

static int buffer_create(struct weft_device *device, uint64_t size, uint32_t flags,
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

static int map_once(struct weft_accel *accel, struct weft_accel_buffer *buffer, uint64_t offset)
{
	void *data;
	int err;

	if (buffer->data)
		return 0;
	data = mmap(NULL, buffer->mapped, PROT_READ | PROT_WRITE, MAP_SHARED, accel->fd,
		    (off_t)offset);
	if (data == MAP_FAILED) {
		err = -errno;
		return weft_fail(err, "device %s cannot map a buffer: %s", accel->base.name,
				 cause_of(err));
	}
	buffer->data = data;
	return 0;
}

static int buffer_map(struct weft_buffer *base, void **data)
{
	struct weft_accel_buffer *buffer = (struct weft_accel_buffer *)base;
	struct drm_weft_buffer_mmap_offset args = { .handle = buffer->handle };
	struct weft_accel *accel = weft_accel_of(base->device);
	int err;

	/* Even if it is mapped: after an unplug it reads as zero, and only an ioctl can tell. */
	err = weft_accel_call(accel, DRM_IOCTL_WEFT_BUFFER_MMAP_OFFSET, &args, "map a buffer");
	if (err)
		return err;
	pthread_mutex_lock(&accel->lock);
	err = map_once(accel, buffer, args.offset);
	pthread_mutex_unlock(&accel->lock);
	if (!err)
		*data = buffer->data;
	return err;
}

static void buffer_destroy(struct weft_buffer *base)
{
	struct weft_accel_buffer *buffer = (struct weft_accel_buffer *)base;

	if (buffer->data)
		munmap(buffer->data, buffer->mapped);
	if (!weft_device_inherited(base->device))
		drmCloseBufferHandle(weft_accel_of(base->device)->fd, buffer->handle);
	free(buffer);
}

static int program_create(struct weft_device *device, const void *code, size_t size,
			  struct weft_program **out, struct weft_fw_refusal *verdict)
{
	struct drm_weft_program_create args = { .pointer = (uintptr_t)code, .size = size };
	struct weft_accel_program *program = calloc(1, sizeof(*program));
	int err;

	if (!program)
		return weft_no_memory();
	err = weft_accel_call(weft_accel_of(device), DRM_IOCTL_WEFT_PROGRAM_CREATE, &args,
			      "load a program");
	if (err) {
		/* No sentence crosses the link, but our own validator has the same rules. */
		if ((err == -EINVAL || err == -ENOTSUP) &&
		    weft_fw_program_check(&device->engine, code, size, verdict) != err)
			verdict->fault.code = WEFT_FAULT_NONE;
		free(program);
		return err;
	}
	program->id = args.id;
	*out = &program->base;
	return 0;
}

static void program_destroy(struct weft_program *program)
{
	destroy_id(program->device, DRM_IOCTL_WEFT_PROGRAM_DESTROY,
		   ((struct weft_accel_program *)program)->id);
	free(program);
}

static int queue_create(struct weft_device *device, int32_t priority, struct weft_queue **out)
{
	struct weft_accel *accel = weft_accel_of(device);
	struct drm_weft_queue_create args = { .context = accel->context, .priority = priority };
	struct weft_accel_queue *queue = calloc(1, sizeof(*queue));
	int err;

	if (!queue)
		return weft_no_memory();
	err = weft_accel_call(accel, DRM_IOCTL_WEFT_QUEUE_CREATE, &args,
			      priority == WEFT_PRIORITY_HIGH ? "make a queue of high priority" :
							       "make a queue");
	if (err) {
		free(queue);
		return err;
	}
	queue->id = args.id;
	*out = &queue->base;
	return 0;
}

static void queue_destroy(struct weft_queue *queue)
{
	destroy_id(queue->device, DRM_IOCTL_WEFT_QUEUE_DESTROY,
		   ((struct weft_accel_queue *)queue)->id);
	free(queue);
}

static const char *state_name(uint32_t state)
{
	switch (state) {
	case DRM_WEFT_STATE_READY:
		return "ready";
	case DRM_WEFT_STATE_RECOVERING:
		return "recovering";
	default:
		return "offline";
	}
}

static int get_info(struct weft_device *device, struct weft_device_info *info)
{
	struct weft_accel *accel = weft_accel_of(device);
	struct drm_weft_device_info now;
	int err = query(accel, DRM_WEFT_QUERY_DEVICE, &now, sizeof(now));

	if (err && err != -ENODEV)
		return err;
	snprintf(info->link, sizeof(info->link), "%s",
		 accel->link == DRM_WEFT_LINK_PCI ? "pci" : "local");
	snprintf(info->state, sizeof(info->state), "%s", err ? "unplugged" : state_name(now.state));
	info->shared_memory = now.shared_memory;
	return 0;
}

static void destroy(struct weft_device *device)
{
	struct weft_accel *accel = weft_accel_of(device);

	/* Closing is not enough to cancel jobs if a child still has the file open. */
	destroy_id(device, DRM_IOCTL_WEFT_CONTEXT_DESTROY, accel->context);
	close(accel->fd);
	free(accel);
}

static const struct weft_backend backend = {
	.destroy = destroy,
	.get_info = get_info,
	.buffer_create = buffer_create,
	.buffer_map = buffer_map,
	.buffer_destroy = buffer_destroy,
	.program_create = program_create,
	.program_destroy = program_destroy,
	.queue_create = queue_create,
	.queue_destroy = queue_destroy,
	.submit = weft_accel_submit,
	.run = weft_accel_run,
	.wait = weft_accel_wait,
	.cancel = weft_accel_cancel,
	.watch = weft_accel_watch,
	.fence_destroy = weft_accel_fence_destroy,
};

static int learn_device(struct weft_accel *accel)
{
	struct weft_engine_desc *engine = &accel->base.engine;
	struct drm_weft_device_info info;
	int err;

	err = query(accel, DRM_WEFT_QUERY_DEVICE, &info, sizeof(info)) ?:
		      query(accel, DRM_WEFT_QUERY_ENGINE, engine, sizeof(*engine));
	if (err)
		return err;
	info.firmware_release[sizeof(info.firmware_release) - 1] = '\0';
	engine->name[sizeof(engine->name) - 1] = '\0';
	engine->target[sizeof(engine->target) - 1] = '\0';
	if (engine->cmd_version < WEFT_CMD_VERSION)
		return weft_fail(
			-EPROTO,
			"device %s: weftd %s runs commands of version %u, and libweft %s writes %u",
			accel->base.name, info.firmware_release, engine->cmd_version, WEFT_VERSION,
			WEFT_CMD_VERSION);
	accel->link = info.link;
	accel->base.job_timeout_ms = info.job_timeout_ms;
	return 0;
}

int weft_accel_open(const char *name, struct weft_device **device)
{
	struct weft_accel *accel = calloc(1, sizeof(*accel));
	struct drm_weft_context_create context = { 0 };
	int err;

	if (!accel)
		return weft_no_memory();
	snprintf(accel->base.name, sizeof(accel->base.name), "%s", name);
	err = accel->fd = weft_accel_open_node(name);
	if (err < 0)
		goto free_accel;
	err = learn_device(accel);
	if (err)
		goto close_node;
	err = weft_accel_call(accel, DRM_IOCTL_WEFT_CONTEXT_CREATE, &context, "make a context");
	if (err)
		goto close_node;

	pthread_mutex_init(&accel->lock, NULL);
	accel->context = context.id;
	accel->base.backend = &backend;
	*device = &accel->base;
	return 0;

close_node:
	close(accel->fd);
free_accel:
	free(accel);
	return err;
}
