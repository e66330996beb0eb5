// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The statuses that a queue keeps until they are acknowledged, and waiting for one. */

#include <linux/file.h>
#include <linux/nospec.h>
#include <linux/overflow.h>
#include <linux/slab.h>
#include <linux/sync_file.h>

#include <drm/drm_file.h>

#include "client.h"
#include "ioctl.h"
#include "queue.h"
#include "status.h"

/* Makes room for a batch, so that weft_status_keep() cannot fail. */
struct weft_statuses *weft_status_reserve(struct weft_queue *queue, u32 count)
{
	int err = weft_tenant_charge(queue->object.tenant, WEFT_STATUSES, count);
	struct weft_statuses *statuses;

	if (err)
		return ERR_PTR(err);
	statuses = kmalloc(struct_size(statuses, fences, count), GFP_KERNEL_ACCOUNT);
	if (!statuses) {
		weft_tenant_uncharge(queue->object.tenant, WEFT_STATUSES, count);
		return ERR_PTR(-ENOMEM);
	}
	statuses->count = count;
	return statuses;
}

void weft_status_unreserve(struct weft_queue *queue, struct weft_statuses *statuses)
{
	weft_tenant_uncharge(queue->object.tenant, WEFT_STATUSES, statuses->count);
	kfree(statuses);
}

static bool weft_statuses_before(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct weft_statuses, node)->first <
	       rb_entry(b, struct weft_statuses, node)->first;
}

/* Takes over @statuses, in which the caller has put a reference to each job's fence. */
void weft_status_keep(struct weft_queue *queue, struct weft_statuses *statuses)
{
	statuses->first = statuses->fences[0]->base.seqno;
	statuses->nr_kept = statuses->count;
	spin_lock(&queue->status_lock);
	rb_add(&statuses->node, &queue->statuses, weft_statuses_before);
	spin_unlock(&queue->status_lock);
}

/* The batch that has the job @seq, or else the next one, or else NULL. */
static struct weft_statuses *weft_statuses_from(struct weft_queue *queue, u64 seq)
{
	struct rb_node *node = queue->statuses.rb_node;
	struct weft_statuses *found = NULL;

	while (node) {
		struct weft_statuses *statuses = rb_entry(node, struct weft_statuses, node);

		if (statuses->first + statuses->count > seq) {
			found = statuses;
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	return found;
}

/* Returns a new reference, or NULL. */
struct weft_fence *weft_status_lookup(struct weft_client *client, u32 queue_id, u64 seq)
{
	struct weft_queue *queue = weft_queue_lookup(client, queue_id);
	struct weft_statuses *statuses;
	struct weft_fence *fence = NULL;

	if (!queue)
		return NULL;
	spin_lock(&queue->status_lock);
	statuses = weft_statuses_from(queue, seq);
	if (statuses && seq >= statuses->first)
		fence = statuses->fences[array_index_nospec(seq - statuses->first,
							    statuses->count)];
	if (fence)
		dma_fence_get(&fence->base);
	spin_unlock(&queue->status_lock);
	weft_queue_put(queue);
	return fence;
}

static void weft_statuses_forget(struct weft_queue *queue, struct weft_statuses *statuses,
				 u64 first, u64 last)
{
	u32 nr_kept = statuses->nr_kept;

	for (u32 i = 0; i < statuses->count; i++) {
		u64 seq = statuses->first + i;

		if (seq < first || seq > last || !statuses->fences[i])
			continue;
		dma_fence_put(&statuses->fences[i]->base);
		statuses->fences[i] = NULL;
		statuses->nr_kept--;
	}
	weft_tenant_uncharge(queue->object.tenant, WEFT_STATUSES, nr_kept - statuses->nr_kept);
	if (!statuses->nr_kept) {
		rb_erase(&statuses->node, &queue->statuses);
		kfree(statuses);
	}
}

/* Its cost follows the batches found, and not the width of the range. */
void weft_status_forget(struct weft_queue *queue, u64 first, u64 last)
{
	spin_lock(&queue->status_lock);
	for (;;) {
		struct weft_statuses *statuses = weft_statuses_from(queue, first);
		u64 next;

		if (!statuses || statuses->first > last)
			break;
		next = statuses->first + statuses->count;
		weft_statuses_forget(queue, statuses, first, last);
		if (next > last)
			break;
		first = next;
		cond_resched_lock(&queue->status_lock);
	}
	spin_unlock(&queue->status_lock);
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

	if (args->flags || args->pad)
		return -EINVAL;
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

	ret = dma_fence_wait_timeout(&fence->base, true, weft_deadline_jiffies(args->deadline_ns));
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
