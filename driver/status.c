// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The statuses that a queue keeps until they are acknowledged, and waiting for one. */

#include <linux/file.h>
#include <linux/overflow.h>
#include <linux/sync_file.h>

#include <drm/drm_file.h>
#include <drm/drm_utils.h>

#include "client.h"
#include "ioctl.h"
#include "queue.h"
#include "status.h"

static_assert(sizeof(unsigned long) == sizeof(u64), "sequence numbers index an xarray");

/* Makes room, so that weft_status_keep() cannot fail. Needs the queue's submit_lock. */
int weft_status_reserve(struct weft_queue *queue, u64 first, u32 count)
{
	int err = count ? weft_tenant_charge(queue->object.tenant, WEFT_STATUSES, count) : 0;

	if (err)
		return err;
	for (u32 i = 0; !err && i < count; i++)
		err = xa_reserve(&queue->statuses, first + i, GFP_KERNEL);
	if (err)
		weft_status_unreserve(queue, first, count);
	return err;
}

void weft_status_unreserve(struct weft_queue *queue, u64 first, u32 count)
{
	for (u32 i = 0; i < count; i++)
		xa_release(&queue->statuses, first + i);
	weft_tenant_uncharge(queue->object.tenant, WEFT_STATUSES, count);
}

void weft_status_keep(struct weft_queue *queue, struct weft_fence *fence)
{
	dma_fence_get(&fence->base);
	xa_store(&queue->statuses, fence->base.seqno, fence, GFP_NOWAIT);
}

/* Returns a new reference, or NULL. */
struct weft_fence *weft_status_lookup(struct weft_client *client, u32 queue_id, u64 seq)
{
	struct weft_queue *queue = weft_queue_lookup(client, queue_id);
	struct weft_fence *fence;

	if (!queue)
		return NULL;
	xa_lock(&queue->statuses);
	fence = xa_load(&queue->statuses, seq);
	if (fence)
		dma_fence_get(&fence->base);
	xa_unlock(&queue->statuses);
	weft_queue_put(queue);
	return fence;
}

/* Its cost follows the statuses found and not the width of the range. Reservations are left. */
void weft_status_forget(struct weft_queue *queue, u64 first, u64 last)
{
	struct weft_fence *fence;
	unsigned long seq;

	xa_for_each_range(&queue->statuses, seq, fence, first, last) {
		/* Another thread may have got there first. */
		if (!xa_erase(&queue->statuses, seq))
			continue;
		dma_fence_put(&fence->base);
		weft_tenant_uncharge(queue->object.tenant, WEFT_STATUSES, 1);
	}
}

int weft_status_ack(struct weft_client *client, const struct drm_weft_array *acks)
{
	if (acks->count > DRM_WEFT_MAX_ACKS)
		return -EINVAL;

	for (u32 i = 0; i < acks->count; i++) {
		struct drm_weft_ack_range range;
		struct weft_queue *queue;
		int err;

		err = weft_array_read_one(acks, i, &range, sizeof(range));
		if (err)
			return err;
		queue = range.count ? weft_queue_lookup(client, range.queue) : NULL;
		if (!queue)
			continue;
		weft_status_forget(queue, range.first, size_add(range.first, range.count - 1));
		weft_queue_put(queue);
	}
	return 0;
}

int weft_ack_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_ack *args = data;

	return weft_status_ack(file->driver_priv, &args->acks);
}

int weft_wait_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_wait *args = data;
	struct weft_fence *fence;
	long ret;

	if (args->flags & ~DRM_WEFT_WAIT_BATCH)
		return -EINVAL;
	ret = weft_status_ack(file->driver_priv, &args->acks);
	if (ret)
		return ret;
	fence = weft_status_lookup(file->driver_priv, args->queue, args->seq);
	if (!fence)
		return -ENOENT;

	ret = dma_fence_wait_timeout(&fence->base, true,
				     drm_timeout_abs_to_jiffies(args->deadline_ns));
	if (ret > 0) {
		struct weft_status status;

		status = weft_fence_status(fence, args->flags & DRM_WEFT_WAIT_BATCH);
		args->fault = status.fault;
		args->fault_seq = status.fault_seq;
		args->start_ns = status.start_ns;
		args->end_ns = status.end_ns;
		args->busy_ns = status.busy_ns;
	}
	dma_fence_put(&fence->base);
	if (!ret)
		return -ETIME;
	return ret < 0 ? ret : 0;
}

int weft_job_export_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_job_export *args = data;
	struct sync_file *sync_file;
	struct weft_fence *fence;
	int fd;

	if (args->flags || args->pad)
		return -EINVAL;
	fence = weft_status_lookup(file->driver_priv, args->queue, args->seq);
	if (!fence)
		return -ENOENT;
	sync_file = sync_file_create(&fence->base);
	dma_fence_put(&fence->base);
	if (!sync_file)
		return -ENOMEM;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0) {
		fput(sync_file->file);
		return fd;
	}
	fd_install(fd, sync_file->file);
	args->fd = fd;
	return 0;
}
