/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Queues: lines of jobs that run, and signal their fences, in order. */
#ifndef WEFT_QUEUE_H
#define WEFT_QUEUE_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>

#include "fence.h"
#include "object.h"

struct weft_client;

/**
 * struct weft_queue - a queue; from @node on, protected by the device's lock
 * @ref: held by its id and by its jobs
 * @object: its twin in the firmware
 * @context: its context
 * @timeline: the dma_fence context of its jobs
 * @submit_lock: protects @last_seq, and makes batches reach syncobjs in the order of their fences
 * @last_seq: the sequence number of its latest job
 * @status_lock: protects @statuses
 * @statuses: the struct weft_statuses of each batch that has unacknowledged jobs
 * @node: in the device's list of busy queues
 * @held: jobs that the driver is holding back
 * @started: the jobs before those. Each is with the firmware, or has ended out of turn.
 * @last_skipped: the latest job to leave @held failed without reaching the firmware
 * @blocker: the fence that the first held job is waiting for, or NULL
 * @unblock: the callback on @blocker
 * @batch: the status so far of the batch whose jobs are ending
 * @cancelling: some started job may be WEFT_CANCEL_WANTED
 * @age: checks of the watchdog since the first started job became that, or became overdue
 */
struct weft_queue {
	struct kref ref;
	struct weft_object object;
	struct weft_context *context;
	u64 timeline;
	struct mutex submit_lock; /* see above */
	u64 last_seq;
	spinlock_t status_lock; /* see above */
	struct rb_root statuses;

	struct list_head node;
	struct list_head held;
	struct list_head started;
	bool last_skipped;
	struct dma_fence *blocker;
	struct dma_fence_cb unblock;
	struct weft_status batch;
	bool cancelling;
	u32 age;
};

struct weft_queue *weft_queue_lookup(struct weft_client *client, u32 id);
struct weft_queue *weft_queue_get(struct weft_queue *queue);
void weft_queue_put(struct weft_queue *queue);
void weft_queue_destroy_all(struct weft_context *context);

#endif
