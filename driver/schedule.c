// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A job's way from its queue to the firmware and back.
 *
 * The firmware decides whose work runs. The driver only holds a job back until its dependencies
 * have signalled and the ring has room, and signals each queue's fences in order.
 */

#include "client.h"
#include "context.h"
#include "device.h"
#include "job.h"
#include "queue.h"
#include "schedule.h"
#include "sync.h"

/* Jobs of one client that may be with the firmware, so that it cannot fill the ring alone. */
#define WEFT_MAX_SENT (WEFT_LINK_MAX_PENDING / 4)

static void weft_status_add(struct weft_status *batch, const struct weft_status *job)
{
	if (!batch->fault.code) {
		batch->fault = job->fault;
		batch->fault_seq = job->fault_seq;
	}
	batch->start_ns = batch->start_ns ?: job->start_ns;
	batch->end_ns = job->end_ns ?: batch->end_ns;
	batch->busy_ns += job->busy_ns;
}

/*
 * Signals the jobs that have ended and have none before them. The queue may lose its last job here,
 * but stays in memory until the lock is dropped, because destroying it takes the lock.
 */
static void weft_schedule_retire(struct weft_queue *queue)
{
	struct weft_job *job, *next;

	list_for_each_entry_safe(job, next, &queue->started, node) {
		if (!job->ended)
			return;

		if (job->status.fault.code)
			job->status.fault_seq = job->message->seq;
		if (job->first)
			queue->batch = (struct weft_status){};
		weft_status_add(&queue->batch, &job->status);
		queue->context->busy_ns += job->status.busy_ns;

		/* First, so that whoever sees the fence also finds room for another job. */
		weft_client_uncharge(queue->object.client, WEFT_JOBS, 1);
		weft_fence_signal(job->fence, &job->status, &queue->batch);
		list_del(&job->node);
		weft_device_discard(queue->object.wdev, &job->garbage);
	}
	if (list_empty(&queue->held)) {
		list_del_init(&queue->node);
		weft_ring_withdraw(&queue->cancel);
	}
}

static void weft_schedule_reply(struct weft_request *request, const struct weft_link_reply *reply)
{
	struct weft_job *job = container_of(request, struct weft_job, request);

	job->queue->object.client->nr_sent--;
	job->ended = true;
	if (reply->fault.code)
		job->status.fault = reply->fault;
	job->status.start_ns = reply->start_ns;
	job->status.end_ns = reply->end_ns;
	job->status.busy_ns = reply->busy_ns;
	weft_schedule_retire(job->queue);
}

/* Takes over a job that has its fence. The caller then dispatches. */
void weft_schedule_add(struct weft_job *job)
{
	struct weft_queue *queue = job->queue;

	job->request.done = weft_schedule_reply;
	list_add_tail(&job->node, &queue->held);
	if (list_empty(&queue->node))
		list_add_tail(&queue->node, &queue->object.wdev->busy_queues);
}

/* Runs under the blocker's lock, in any context. */
static void weft_schedule_unblock(struct dma_fence *fence, struct dma_fence_cb *callback)
{
	struct weft_device *wdev = container_of(callback, struct weft_queue, unblock)->object.wdev;

	queue_work(wdev->workqueue, &wdev->service_work);
}

static void weft_schedule_drop_blocker(struct weft_queue *queue)
{
	/* Even on a signalled fence, this waits for the callback to finish. */
	if (queue->blocker)
		dma_fence_remove_callback(queue->blocker, &queue->unblock);
	queue->blocker = NULL;
}

/*
 * Whether all dependencies of a queue's first held job have signalled. A failed one does not cut
 * the wait short, since those who wait for this job count on the others having ended too.
 */
static bool weft_schedule_job_ready(struct weft_job *job)
{
	struct weft_queue *queue = job->queue;

	for (; job->next_wait < job->nr_waits; job->next_wait++) {
		struct weft_dependency *wait = &job->waits[job->next_wait];

		if (!dma_fence_is_signaled(wait->fence)) {
			if (queue->blocker)
				return false;
			if (!dma_fence_add_callback(wait->fence, &queue->unblock,
						    weft_schedule_unblock)) {
				queue->blocker = wait->fence;
				return false;
			}
		}
		weft_schedule_drop_blocker(queue);
		if (weft_dependency_failed(wait))
			job->status.fault.code = WEFT_FAULT_DEPENDENCY;
	}
	return true;
}

/* Sends a queue's first held job, or fails it. Returns false if it has to stay. */
static bool weft_schedule_start(struct weft_job *job)
{
	struct weft_queue *queue = job->queue;
	struct weft_client *client = queue->object.client;

	if (!weft_schedule_job_ready(job))
		return false;

	/* The firmware follows a chain by itself, but only through the jobs that it has seen. */
	if (job->message->request.flags & WEFT_LINK_JOB_CHAINED && queue->last_skipped)
		job->status.fault.code = WEFT_FAULT_DEPENDENCY;

	if (job->status.fault.code)
		job->ended = true;
	else if (client->nr_sent < WEFT_MAX_SENT &&
		 weft_ring_send_job(&client->wdev->ring, &job->request))
		client->nr_sent++;
	else
		return false;

	queue->last_skipped = job->ended;
	list_move_tail(&job->node, &queue->started);
	return true;
}

/* Starts every job that can start. Queues take turns to be first, in case the ring is short. */
void weft_schedule_run(struct weft_device *wdev)
{
	struct weft_queue *queue, *next_queue;
	LIST_HEAD(served);

	list_for_each_entry_safe(queue, next_queue, &wdev->busy_queues, node) {
		struct weft_job *job, *next_job;

		list_for_each_entry_safe(job, next_job, &queue->held, node) {
			if (!weft_schedule_start(job))
				break;
			list_move_tail(&queue->node, &served);
		}
		weft_schedule_retire(queue);
	}
	list_splice_tail(&served, &wdev->busy_queues);
}

static void weft_schedule_fail_held(struct weft_queue *queue, u32 code)
{
	struct weft_job *job;

	weft_schedule_drop_blocker(queue);
	list_for_each_entry(job, &queue->held, node) {
		job->status.fault.code = code;
		job->ended = true;
	}
	list_splice_tail_init(&queue->held, &queue->started);
}

/*
 * Cancels the jobs of a context that takes no more. Those that the firmware has keep their fences
 * and memory until it answers. The caller then dispatches.
 */
void weft_schedule_cancel(struct weft_device *wdev, struct weft_context *context)
{
	struct weft_queue *queue, *next;

	list_for_each_entry_safe(queue, next, &wdev->busy_queues, node) {
		if (queue->context != context)
			continue;
		weft_schedule_fail_held(queue, WEFT_FAULT_CANCELLED);
		weft_schedule_retire(queue);
		if (list_empty(&queue->started))
			continue;

		queue->cancel_message = (struct weft_link_cancel){
			.request.size = sizeof(queue->cancel_message),
			.request.op = WEFT_LINK_CANCEL,
			.request.id = queue->object.id,
			.last = U64_MAX,
		};
		queue->cancel.message = &queue->cancel_message.request;
		weft_ring_post(&wdev->ring, &queue->cancel);
	}
}

/* Signals every fence of the device. The caller must stop the ring before dropping the lock. */
void weft_schedule_fail_all(struct weft_device *wdev, u32 code)
{
	struct weft_queue *queue, *next;
	struct weft_job *job;

	list_for_each_entry_safe(queue, next, &wdev->busy_queues, node) {
		queue->object.client->nr_sent = 0;
		list_for_each_entry(job, &queue->started, node) {
			if (!job->ended)
				job->status.fault.code = code;
			job->ended = true;
		}
		weft_schedule_fail_held(queue, code);
		weft_schedule_retire(queue);
	}
}
