// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The submit ioctl.
 *
 * It works in phases, so that a batch is taken whole or not at all: prepare checks and allocates,
 * commit hands the jobs to their queue, and publish lets others find their fences. Only the start
 * of commit can still refuse the batch.
 */

#include <linux/slab.h>

#include <drm/drm_file.h>

#include "client.h"
#include "context.h"
#include "device.h"
#include "ioctl.h"
#include "job.h"
#include "queue.h"
#include "schedule.h"
#include "status.h"
#include "sync.h"

/**
 * struct weft_batch_entry - one job on its way in
 * @job: the job, until the commit
 * @fence: bare memory until the commit, then a reference, as the job may end at any time
 * @signals: the syncobjs that get the fence
 * @nr_signals: how many there are
 */
struct weft_batch_entry {
	struct weft_job *job;
	struct weft_fence *fence;
	struct weft_signal *signals;
	u32 nr_signals;
};

/**
 * struct weft_batch - the state of one call
 * @file: the caller
 * @queue: its queue
 * @flags: DRM_WEFT_SUBMIT_*
 * @entries: the jobs
 * @count: how many there are
 * @statuses: room for theirs, if they are wanted and until they are kept
 * @few: the entries of a small batch
 */
struct weft_batch {
	struct drm_file *file;
	struct weft_queue *queue;
	u32 flags;
	struct weft_batch_entry *entries;
	u32 count;
	struct weft_statuses *statuses;
	struct weft_batch_entry few[4];
};

static int weft_batch_prepare_signals(struct weft_batch *batch, struct weft_batch_entry *entry,
				      const struct drm_weft_array *signals)
{
	if (!signals->count)
		return 0;
	if (signals->count > DRM_WEFT_MAX_SYNCS)
		return -EINVAL;
	entry->signals = kcalloc(signals->count, sizeof(*entry->signals), GFP_KERNEL_ACCOUNT);
	if (!entry->signals)
		return -ENOMEM;
	entry->nr_signals = signals->count;

	for (u32 i = 0; i < entry->nr_signals; i++) {
		struct drm_weft_sync sync;
		int err;

		err = weft_array_read_one(signals, i, &sync, sizeof(sync));
		if (!err)
			err = weft_signal_init(&entry->signals[i], batch->file, &sync);
		if (err)
			return err;
	}
	return 0;
}

static int weft_batch_prepare_job(struct weft_batch *batch, u32 index,
				  const struct drm_weft_job *args)
{
	struct weft_batch_entry *entry = &batch->entries[index];
	struct weft_job *job = weft_job_create(batch->queue, batch->file, args, index == 0);

	if (IS_ERR(job))
		return PTR_ERR(job);
	entry->job = job;
	entry->fence = kzalloc(sizeof(*entry->fence), GFP_KERNEL_ACCOUNT);
	if (!entry->fence)
		return -ENOMEM;
	return weft_batch_prepare_signals(batch, entry, &args->signals);
}

static int weft_batch_prepare(struct weft_batch *batch, const struct drm_weft_array *jobs)
{
	if (!(batch->flags & DRM_WEFT_SUBMIT_NO_STATUS)) {
		struct weft_statuses *statuses = weft_status_reserve(batch->queue, jobs->count);

		if (IS_ERR(statuses))
			return PTR_ERR(statuses);
		batch->statuses = statuses;
	}
	if (jobs->count > ARRAY_SIZE(batch->few)) {
		batch->entries = kvcalloc(jobs->count, sizeof(*batch->entries),
					  GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!batch->entries)
			return -ENOMEM;
	}
	batch->count = jobs->count;

	for (u32 i = 0; i < batch->count; i++) {
		struct drm_weft_job args;
		int err;

		err = weft_array_read_one(jobs, i, &args, sizeof(args));
		if (!err)
			err = weft_batch_prepare_job(batch, i, &args);
		if (err)
			return err;
		cond_resched();
	}
	return 0;
}

/* The checks whose answers only hold under the device's lock. */
static int weft_batch_admit(struct weft_batch *batch)
{
	struct weft_context *context = batch->queue->context;

	if (context->destroyed)
		return -ENOENT;
	if (weft_context_lost(context))
		return -ECANCELED;
	for (u32 i = 0; i < batch->count; i++)
		if (weft_job_lost(batch->entries[i].job))
			return -ECANCELED;
	return 0;
}

static int weft_batch_commit(struct weft_batch *batch)
{
	struct weft_queue *queue = batch->queue;
	struct weft_device *wdev = queue->object.wdev;
	int err;

	err = weft_device_lock_if_ready(wdev);
	if (err)
		return err;
	err = weft_batch_admit(batch);
	if (err)
		goto out;

	for (u32 i = 0; i < batch->count; i++) {
		struct weft_batch_entry *entry = &batch->entries[i];
		struct weft_job *job = entry->job;

		job->message->seq = ++queue->last_seq;
		job->fence = entry->fence;
		weft_fence_init(job->fence, queue->timeline, job->message->seq);
		dma_fence_get(&entry->fence->base);
		entry->job = NULL;
		weft_schedule_add(job);
	}
	weft_device_dispatch(wdev);
out:
	weft_device_unlock(wdev);
	return err;
}

static void weft_batch_publish(struct weft_batch *batch)
{
	for (u32 i = 0; i < batch->count; i++) {
		struct weft_batch_entry *entry = &batch->entries[i];

		for (u32 j = 0; j < entry->nr_signals; j++) {
			weft_signal_install(&entry->signals[j], &entry->fence->base);
			cond_resched();
		}
		if (batch->statuses)
			batch->statuses->fences[i] = entry->fence;
		else
			dma_fence_put(&entry->fence->base);
		entry->fence = NULL;
	}
	if (batch->statuses)
		weft_status_keep(batch->queue, batch->statuses);
	batch->statuses = NULL;
}

static int weft_batch_try_enqueue(struct weft_batch *batch, u64 *seq)
{
	struct weft_queue *queue = batch->queue;
	int err;

	if (mutex_lock_interruptible(&queue->submit_lock))
		return -ERESTARTSYS;
	err = weft_batch_commit(batch);
	if (!err) {
		weft_batch_publish(batch);
		*seq = queue->last_seq - batch->count + 1;
	}
	mutex_unlock(&queue->submit_lock);
	return err;
}

/* Waits out a recovery with no lock, so that a submit that may not wait is not stuck behind it. */
static int weft_batch_enqueue(struct weft_batch *batch, u64 *seq)
{
	for (;;) {
		int err = weft_batch_try_enqueue(batch, seq);

		if (err != -EBUSY || batch->flags & DRM_WEFT_SUBMIT_NONBLOCK)
			return err;
		if (weft_device_wait_recovery(batch->queue->object.wdev))
			return -ERESTARTSYS;
	}
}

static void weft_batch_fini(struct weft_batch *batch)
{
	for (u32 i = 0; i < batch->count; i++) {
		struct weft_batch_entry *entry = &batch->entries[i];

		for (u32 j = 0; j < entry->nr_signals; j++)
			weft_signal_fini(&entry->signals[j]);
		kfree(entry->signals);
		if (entry->job) {
			weft_job_free(entry->job);
			kfree(entry->fence);
		}
	}
	if (batch->entries != batch->few)
		kvfree(batch->entries);
	if (batch->statuses)
		weft_status_unreserve(batch->queue, batch->statuses);
	weft_queue_put(batch->queue);
}

int weft_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_submit *args = data;
	struct weft_client *client = file->driver_priv;
	struct weft_batch batch = { .file = file, .flags = args->flags, .entries = batch.few };
	int err;

	if (args->flags & ~(DRM_WEFT_SUBMIT_NONBLOCK | DRM_WEFT_SUBMIT_NO_STATUS) ||
	    !args->jobs.count || args->jobs.count > DRM_WEFT_MAX_BATCH)
		return -EINVAL;
	err = weft_status_ack(client, &args->acks);
	if (err)
		return err;
	batch.queue = weft_queue_lookup(client, args->queue);
	if (!batch.queue)
		return -ENOENT;

	/* Charging comes first, so that many threads cannot each hold a prepared batch. */
	err = weft_tenant_charge_jobs(client->tenant, args->jobs.count,
				      args->flags & DRM_WEFT_SUBMIT_NONBLOCK);
	if (err)
		goto out;
	err = weft_batch_prepare(&batch, &args->jobs);
	if (!err)
		err = weft_batch_enqueue(&batch, &args->seq);
	if (err)
		weft_tenant_uncharge(client->tenant, WEFT_JOBS, args->jobs.count);
out:
	weft_batch_fini(&batch);
	return err;
}
