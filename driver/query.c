// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The query ioctl. */

#include <linux/uaccess.h>

#include <drm/drm_file.h>

#include "buffer.h"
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

	weft_device_lock(wdev);
	info.job_deadline_ms = weft_watchdog_deadline_ms(wdev);
	info.state = wdev->state;
	info.generation = wdev->ring.generation;
	weft_device_unlock(wdev);
	if (info.state == WEFT_STATE_UNPLUGGED)
		return -ENODEV;

	mutex_lock(&wdev->heap_lock);
	info.shared_memory_used = wdev->heap_used;
	mutex_unlock(&wdev->heap_lock);
	return weft_query_answer(args, &info, sizeof(info));
}

static int weft_query_limits(struct weft_tenant *tenant, struct drm_weft_query *args)
{
	struct drm_weft_limits limits;

	weft_tenant_read_limits(tenant, &limits);
	return weft_query_answer(args, &limits, sizeof(limits));
}

static int weft_query_tenant(struct weft_tenant *tenant, struct drm_weft_query *args)
{
	struct drm_weft_tenant_info info = {};

	weft_tenant_read_info(tenant, &info);
	return weft_query_answer(args, &info, sizeof(info));
}

static int weft_query_buffer(struct drm_file *file, struct drm_weft_query *args)
{
	struct weft_buffer *buffer = weft_buffer_lookup(file, args->id);
	struct drm_weft_buffer_info info = {};

	if (!buffer)
		return -ENOENT;
	info.size = buffer->gem.size;
	if (buffer->backing == WEFT_BACKING_ENGINE)
		info.domain = DRM_WEFT_DOMAIN_ENGINE;
	if (weft_buffer_read_only(buffer))
		info.flags |= DRM_WEFT_BUFFER_READ_ONLY;
	if (weft_buffer_foreign(buffer))
		info.flags |= DRM_WEFT_BUFFER_FOREIGN;
	weft_device_lock(buffer->object.wdev);
	if (buffer->object.lost)
		info.flags |= DRM_WEFT_BUFFER_LOST;
	weft_device_unlock(buffer->object.wdev);
	weft_buffer_put(buffer);
	return weft_query_answer(args, &info, sizeof(info));
}

static int weft_query_context(struct weft_client *client, struct drm_weft_query *args)
{
	struct weft_context *context = weft_context_lookup(client, args->id);
	struct drm_weft_context_info info = {};

	if (!context)
		return -ENOENT;
	weft_device_lock(client->wdev);
	info.flags = weft_context_lost(context) ? DRM_WEFT_CONTEXT_LOST : 0;
	info.busy_ns = context->busy_ns;
	weft_device_unlock(client->wdev);
	weft_context_put(context);
	return weft_query_answer(args, &info, sizeof(info));
}

int weft_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct weft_device *wdev = to_weft_device(drm);
	struct drm_weft_query *args = data;
	bool has_id = args->type == DRM_WEFT_QUERY_CONTEXT || args->type == DRM_WEFT_QUERY_BUFFER;

	if (args->pad || (args->id && !has_id))
		return -EINVAL;

	switch (args->type) {
	case DRM_WEFT_QUERY_DEVICE:
		return weft_query_device(wdev, args);
	case DRM_WEFT_QUERY_ENGINE:
		return weft_query_answer(args, &wdev->engine, sizeof(wdev->engine));
	case DRM_WEFT_QUERY_LIMITS:
		return weft_query_limits(weft_file_tenant(file), args);
	case DRM_WEFT_QUERY_CONTEXT:
		return weft_query_context(file->driver_priv, args);
	case DRM_WEFT_QUERY_TENANT:
		return weft_query_tenant(weft_file_tenant(file), args);
	case DRM_WEFT_QUERY_BUFFER:
		return weft_query_buffer(file, args);
	default:
		return -EINVAL;
	}
}
