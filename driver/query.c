// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The query ioctl. */

#include <linux/uaccess.h>

#include <drm/drm_file.h>

#include "client.h"
#include "context.h"
#include "device.h"
#include "ioctl.h"

static int weft_query_answer(struct drm_weft_query *args, const void *answer, u32 size)
{
	if (copy_to_user(u64_to_user_ptr(args->pointer), answer, min(args->size, size)))
		return -EFAULT;
	args->size = size;
	return 0;
}

static int weft_query_device(struct weft_device *wdev, struct drm_weft_query *args)
{
	struct drm_weft_device_info info = wdev->info;

	mutex_lock(&wdev->lock);
	info.state = wdev->state;
	info.generation = wdev->ring.generation;
	mutex_unlock(&wdev->lock);
	if (info.state == WEFT_STATE_UNPLUGGED)
		return -ENODEV;

	mutex_lock(&wdev->heap_lock);
	info.shared_memory_used = wdev->heap_used;
	mutex_unlock(&wdev->heap_lock);
	return weft_query_answer(args, &info, sizeof(info));
}

static int weft_query_limits(struct drm_weft_query *args)
{
	const struct drm_weft_limits limits = {
		.max_buffers = weft_limits[WEFT_BUFFERS],
		.max_programs = weft_limits[WEFT_PROGRAMS],
		.max_contexts = weft_limits[WEFT_CONTEXTS],
		.max_queues = weft_limits[WEFT_QUEUES],
		.max_jobs = weft_limits[WEFT_JOBS],
		.max_statuses = weft_limits[WEFT_STATUSES],
	};

	return weft_query_answer(args, &limits, sizeof(limits));
}

static int weft_query_context(struct weft_client *client, struct drm_weft_query *args)
{
	struct weft_context *context = weft_context_lookup(client, args->id);
	struct drm_weft_context_info info = {};

	if (!context)
		return -ENOENT;
	mutex_lock(&client->wdev->lock);
	info.flags = weft_context_lost(context) ? DRM_WEFT_CONTEXT_LOST : 0;
	info.busy_ns = context->busy_ns;
	mutex_unlock(&client->wdev->lock);
	weft_context_put(context);
	return weft_query_answer(args, &info, sizeof(info));
}

int weft_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct weft_device *wdev = to_weft_device(drm);
	struct drm_weft_query *args = data;

	if (args->pad || (args->id && args->type != DRM_WEFT_QUERY_CONTEXT))
		return -EINVAL;

	switch (args->type) {
	case DRM_WEFT_QUERY_DEVICE:
		return weft_query_device(wdev, args);
	case DRM_WEFT_QUERY_ENGINE:
		return weft_query_answer(args, &wdev->engine, sizeof(wdev->engine));
	case DRM_WEFT_QUERY_LIMITS:
		return weft_query_limits(args);
	case DRM_WEFT_QUERY_CONTEXT:
		return weft_query_context(file->driver_priv, args);
	default:
		return -EINVAL;
	}
}
