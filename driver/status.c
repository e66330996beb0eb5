// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The statuses that a queue keeps until they are acknowledged, and waiting for one. */

#include <linux/overflow.h>
#include <linux/slab.h>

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
	int err = weft_client_charge(queue->object.client, WEFT_STATUSES, count);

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
	weft_client_uncharge(queue->object.client, WEFT_STATUSES, count);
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
		weft_client_uncharge(queue->object.client, WEFT_STATUSES, 1);
	}
}

int weft_status_ack(struct weft_client *client, const struct drm_weft_array *acks)
{
	struct drm_weft_ack_range *ranges;

	ranges = weft_array_copy(acks, sizeof(*ranges), DRM_WEFT_MAX_ACKS);
	if (IS_ERR(ranges))
		return PTR_ERR(ranges);

	for (u32 i = 0; i < acks->count; i++) {
		struct weft_queue *queue = weft_queue_lookup(client, ranges[i].queue);
		u64 end = size_add(ranges[i].first, ranges[i].count);

		if (!queue)
			continue;
		if (ranges[i].count)
			weft_status_forget(queue, ranges[i].first, end - 1);
		weft_queue_put(queue);
	}
	kvfree(ranges);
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
