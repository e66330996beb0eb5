// SPDX-License-Identifier: MIT
/*
 * A device behind /dev/accel: opening it, and its programs and queues.
 *
 * The child of a fork shares its parent's open file, so it must destroy nothing in there.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
		return "this tenant holds as much as its limits allow";
	case -ECANCELED:
		return "a firmware restart destroyed its engine memory; open the device again";
	default:
		return strerror(-err);
	}
}

int weft_accel_refusal(const struct weft_device *device, int err, const char *what)
{
	return weft_fail(err, "device %s cannot %s: %s", device->name, what, cause_of(err));
}

int weft_accel_call(struct weft_accel *accel, unsigned long request, void *args, const char *what)
{
	return drmIoctl(accel->fd, request, args) ? weft_accel_refusal(&accel->base, -errno, what) :
						    0;
}

int weft_accel_query(struct weft_accel *accel, uint32_t type, uint32_t id, void *answer,
		     uint32_t size)
{
	struct drm_weft_query args = { type, id, (uintptr_t)answer, size };

	memset(answer, 0, size);
	return weft_accel_call(accel, DRM_IOCTL_WEFT_QUERY, &args, "answer a query");
}

int weft_accel_check(const struct weft_accel *accel)
{
	if (accel->abandoned)
		return weft_fail(-EIO,
				 "device %s lost its buffers when its firmware stayed down; "
				 "is weftd running? Open the device again",
				 accel->base.name);
	return 0;
}

/* This fails only on a device that is gone, and then the object goes with the file. */
static void destroy_id(struct weft_device *device, unsigned long request, uint32_t id)
{
	if (!weft_device_inherited(device))
		drmIoctl(weft_accel_of(device)->fd, request,
			 &(struct drm_weft_destroy){ .id = id });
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
	err = weft_accel_call(accel, DRM_IOCTL_WEFT_QUEUE_CREATE, &args, "make a queue");
	if (err == -EACCES)
		weft_set_error(err, "a queue of high priority on device %s needs CAP_SYS_NICE",
			       device->name);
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
	int err = weft_accel_query(accel, DRM_WEFT_QUERY_DEVICE, 0, &now, sizeof(now));

	if (err && err != -ENODEV)
		return err;
	if (accel->abandoned)
		now.state = DRM_WEFT_STATE_OFFLINE;
	snprintf(info->link, sizeof(info->link), "%s",
		 accel->link == DRM_WEFT_LINK_PCI ? "pci" : "local");
	snprintf(info->state, sizeof(info->state), "%s", err ? "unplugged" : state_name(now.state));
	snprintf(info->firmware_version, sizeof(info->firmware_version), "%s",
		 err ? "" : now.firmware_version);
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
	.buffer_create = weft_accel_buffer_create,
	.buffer_wrap = weft_accel_buffer_wrap,
	.buffer_map = weft_accel_buffer_map,
	.buffer_seal = weft_accel_buffer_seal,
	.buffer_export = weft_accel_buffer_export,
	.buffer_import = weft_accel_buffer_import,
	.buffer_destroy = weft_accel_buffer_destroy,
	.program_create = program_create,
	.program_destroy = program_destroy,
	.queue_create = queue_create,
	.queue_destroy = queue_destroy,
	.submit = weft_accel_submit,
	.run = weft_accel_run,
	.wait = weft_accel_wait,
	.cancel = weft_accel_cancel,
	.watch = weft_accel_watch,
	.fence_export = weft_accel_fence_export,
	.fence_import = weft_accel_fence_import,
	.fence_destroy = weft_accel_fence_destroy,
};

static int learn_device(struct weft_accel *accel)
{
	struct weft_engine_desc *engine = &accel->base.engine;
	struct drm_weft_device_info info;
	int err;

	err = weft_accel_query(accel, DRM_WEFT_QUERY_DEVICE, 0, &info, sizeof(info));
	if (!err)
		err = weft_accel_query(accel, DRM_WEFT_QUERY_ENGINE, 0, engine, sizeof(*engine));
	if (err)
		return err;
	info.firmware_version[sizeof(info.firmware_version) - 1] = '\0';
	engine->name[sizeof(engine->name) - 1] = '\0';
	engine->target[sizeof(engine->target) - 1] = '\0';
	if (engine->cmd_version < WEFT_CMD_VERSION)
		return weft_fail(
			-EPROTO,
			"device %s: weftd %s runs commands of version %u, and libweft %s writes %u",
			accel->base.name, info.firmware_version, engine->cmd_version, WEFT_VERSION,
			WEFT_CMD_VERSION);
	accel->link = info.link;
	accel->base.features = WEFT_DEVICE_SHARES;
	if (info.features & DRM_WEFT_FEATURE_USERPTR)
		accel->base.features |= WEFT_DEVICE_WRAPS;
	if (info.features & DRM_WEFT_FEATURE_IMPORT)
		accel->base.features |= WEFT_DEVICE_IMPORTS;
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
