/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The statuses that a queue keeps until they are acknowledged. */
#ifndef WEFT_STATUS_H
#define WEFT_STATUS_H

#include <linux/rbtree.h>

struct drm_weft_array;
struct weft_client;
struct weft_fence;
struct weft_queue;

/**
 * struct weft_statuses - those of one batch; once kept, protected by the queue's status_lock
 * @node: in the queue's tree
 * @first: the first job's sequence number
 * @count: the jobs in the batch
 * @nr_kept: of those, the ones that have not been acknowledged
 * @fences: a reference to the fence of each of those, and NULL for the others
 */
struct weft_statuses {
	struct rb_node node;
	u64 first;
	u32 count;
	u32 nr_kept;
	struct weft_fence *fences[] __counted_by(count);
};

struct weft_statuses *weft_status_reserve(struct weft_queue *queue, u32 count);
void weft_status_unreserve(struct weft_queue *queue, struct weft_statuses *statuses);
void weft_status_keep(struct weft_queue *queue, struct weft_statuses *statuses);
struct weft_fence *weft_status_lookup(struct weft_client *client, u32 queue_id, u64 seq);
void weft_status_forget(struct weft_queue *queue, u64 first, u64 last);
int weft_status_ack(struct weft_client *client, const struct drm_weft_array *acks);

#endif
