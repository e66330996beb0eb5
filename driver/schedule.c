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
#include "trace.h"

/* Jobs of one tenant that may be with the firmware: enough to stay busy, as a rule, and at most. */
#define WEFT_FEW_SENT 4
#define WEFT_MANY_SENT (WEFT_LINK_MAX_PENDING / 4)
#define WEFT_MAX_SENT (WEFT_MANY_SENT + 64)
/* Slots of the ring that each kind of request leaves to the more urgent kinds. */
#define WEFT_RESERVE (WEFT_LINK_MAX_PENDING / 8)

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

/* Everything comes before the signal, so that whoever sees the fence also sees the rest. */
static void weft_schedule_signal(struct weft_job *job)
{
	struct weft_queue *queue = job->queue;
	struct weft_usage *usage = &queue->context->client->usage;

	if (job->status.fault.code) {
		job->status.fault_seq = job->message->seq;
		usage->nr_failed++;
	}
	if (job->first)
		queue->batch = (struct weft_status){};
	weft_status_add(&queue->batch, &job->status);

	queue->context->busy_ns += job->status.busy_ns;
	usage->busy_ns += job->status.busy_ns;
	usage->nr_queued--;
	usage->nr_done++;
	weft_job_leave_buffers(job);
	weft_tenant_uncharge(queue->object.tenant, WEFT_JOBS, 1);
	trace_weft_job_done(job);
	weft_fence_signal(job->fence, &job->status, &queue->batch);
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
		weft_schedule_signal(job);
		queue->age = 0;
		list_del(&job->node);
		weft_device_discard_lazily(queue->object.wdev, &job->garbage);
	}
	if (list_empty(&queue->held))
		list_del_init(&queue->node);
}

static void weft_schedule_reply(struct weft_request *request, const struct weft_link_reply *reply)
{
	struct weft_job *job = container_of(request, struct weft_job, request);

	job->queue->object.tenant->nr_sent--;
	job->ended = true;
	if (reply->fault.code)
		job->status.fault = reply->fault;
	if (reply->fault.code == WEFT_FAULT_CANCELLED && job->overdue)
		job->status.fault.code = WEFT_FAULT_TIMEOUT;
	job->status.start_ns = reply->start_ns;
	job->status.end_ns = reply->end_ns;
	job->status.busy_ns = reply->busy_ns;
	weft_schedule_retire(job->queue);
}

/* Takes over a job that has its fence. The caller then dispatches. */
void weft_schedule_add(struct weft_job *job)
{
	struct weft_queue *queue = job->queue;
	struct weft_device *wdev = queue->object.wdev;

	if (weft_job_enter_buffers(job))
		queue->context->engine_epoch = wdev->epoch;
	queue->context->client->usage.nr_queued++;
	job->request.done = weft_schedule_reply;
	list_add_tail(&job->node, &queue->held);
	if (list_empty(&queue->node))
		list_add_tail(&queue->node, &wdev->busy_queues);
	trace_weft_job_submit(job);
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

/*
 * How full the ring may be for a queue's next job to be sent. The firmware can only be fair to work
 * that it has, so a tenant's first jobs, and then a queue's first, get room that others do not.
 */
static u32 weft_schedule_max_pending(const struct weft_queue *queue)
{
	unsigned int nr_sent = queue->object.tenant->nr_sent;

	if (nr_sent < WEFT_FEW_SENT)
		return WEFT_LINK_MAX_PENDING - WEFT_RESERVE;
	if (nr_sent < WEFT_MAX_SENT && list_empty(&queue->started))
		return WEFT_LINK_MAX_PENDING - 2 * WEFT_RESERVE;
	return nr_sent < WEFT_MANY_SENT ? WEFT_LINK_MAX_PENDING - 3 * WEFT_RESERVE : 0;
}

/* Sends a queue's first held job, or fails it. Returns false if it has to stay. */
static bool weft_schedule_start(struct weft_job *job)
{
	struct weft_queue *queue = job->queue;

	if (job->ended)
		weft_schedule_drop_blocker(queue);
	else if (!weft_schedule_job_ready(job))
		return false;
	/* The firmware follows a chain by itself, but only through the jobs that it has seen. */
	else if (job->message->request.flags & WEFT_LINK_JOB_CHAINED && queue->last_skipped)
		job->status.fault.code = WEFT_FAULT_DEPENDENCY;

	if (job->status.fault.code) {
		job->ended = true;
	} else {
		if (!weft_ring_send(&queue->object.wdev->ring, &job->request,
				    weft_schedule_max_pending(queue)))
			return false;
		queue->object.tenant->nr_sent++;
		trace_weft_job_start(job);
	}
	queue->last_skipped = job->ended;
	list_move_tail(&job->node, &queue->started);
	return true;
}

/* Cancels the run of started jobs from @first to @last. Returns false if the ring is full. */
static bool weft_schedule_send_cancel(struct weft_job *first, struct weft_job *last)
{
	struct weft_queue *queue = first->queue;
	struct weft_link_cancel message = {
		.request.size = sizeof(message),
		.request.op = WEFT_LINK_CANCEL,
		.request.id = queue->object.id,
		.first = first->message->seq,
		.last = last->message->seq,
	};
	struct weft_request request = { .message = &message.request };

	if (!weft_ring_send(&queue->object.wdev->ring, &request, WEFT_LINK_MAX_PENDING))
		return false;
	for (; first != last; first = list_next_entry(first, node))
		first->cancel = WEFT_CANCEL_SENT;
	last->cancel = WEFT_CANCEL_SENT;
	return true;
}

static void weft_schedule_send_cancels(struct weft_queue *queue)
{
	struct weft_job *job, *first = NULL;

	list_for_each_entry(job, &queue->started, node) {
		if (job->cancel != WEFT_CANCEL_WANTED)
			continue;
		first = first ?: job;
		if (!list_is_last(&job->node, &queue->started) &&
		    list_next_entry(job, node)->cancel == WEFT_CANCEL_WANTED)
			continue;
		if (!weft_schedule_send_cancel(first, job))
			return;
		first = NULL;
	}
	queue->cancelling = false;
}

/* Starts every job that can start. Queues take turns to be first, in case the ring is short. */
void weft_schedule_run(struct weft_device *wdev)
{
	struct weft_queue *queue, *next_queue;
	LIST_HEAD(served);

	list_for_each_entry_safe(queue, next_queue, &wdev->busy_queues, node) {
		struct weft_job *job, *next_job;

		if (queue->cancelling)
			weft_schedule_send_cancels(queue);
		list_for_each_entry_safe(job, next_job, &queue->held, node) {
			if (!weft_schedule_start(job))
				break;
			list_move_tail(&queue->node, &served);
		}
		weft_schedule_retire(queue);
	}
	list_splice_tail(&served, &wdev->busy_queues);
}

static void weft_schedule_end(struct weft_job *job, u32 code)
{
	if (!job->ended)
		job->status.fault.code = code;
	job->ended = true;
}

/*
 * Cancels a range of a queue's jobs. Those that the firmware has keep their fences and memory until
 * it answers. The caller then dispatches.
 */
void weft_schedule_cancel(struct weft_queue *queue, u64 first, u64 last)
{
	struct weft_job *job;

	list_for_each_entry(job, &queue->started, node) {
		if (job->message->seq < first || job->message->seq > last || job->cancel)
			continue;
		job->cancel = WEFT_CANCEL_WANTED;
		queue->cancelling = true;
	}
	list_for_each_entry(job, &queue->held, node)
		if (job->message->seq >= first && job->message->seq <= last)
			weft_schedule_end(job, WEFT_FAULT_CANCELLED);
}

/* The same for all jobs of a context, including those of its queues that have been destroyed. */
void weft_schedule_cancel_context(struct weft_device *wdev, struct weft_context *context)
{
	struct weft_queue *queue;

	list_for_each_entry(queue, &wdev->busy_queues, node)
		if (queue->context == context)
			weft_schedule_cancel(queue, 0, U64_MAX);
}

/*
 * Counts a check of the watchdog against the first job that the firmware has of each queue, and
 * cancels one that is past @deadline checks. Returns false if that was over @grace checks ago for
 * any. Otherwise the caller dispatches.
 */
bool weft_schedule_age(struct weft_device *wdev, u32 deadline, u32 grace)
{
	struct weft_queue *queue;

	list_for_each_entry(queue, &wdev->busy_queues, node) {
		struct weft_job *job;

		job = list_first_entry_or_null(&queue->started, struct weft_job, node);
		if (!job || ++queue->age <= (job->overdue ? grace : deadline))
			continue;
		if (job->overdue)
			return false;
		job->overdue = true;
		queue->age = 0;
		weft_schedule_cancel(queue, job->message->seq, job->message->seq);
	}
	return true;
}

/* Signals every fence of the device. The caller must stop the ring before dropping the lock. */
void weft_schedule_fail_all(struct weft_device *wdev, u32 code)
{
	struct weft_queue *queue, *next;
	struct weft_job *job;

	list_for_each_entry_safe(queue, next, &wdev->busy_queues, node) {
		queue->object.tenant->nr_sent = 0;
		weft_schedule_drop_blocker(queue);
		list_splice_tail_init(&queue->held, &queue->started);
		list_for_each_entry(job, &queue->started, node)
			weft_schedule_end(job, code);
		weft_schedule_retire(queue);
	}
}
