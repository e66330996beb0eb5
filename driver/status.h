/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The statuses that a queue keeps until they are acknowledged. */
#ifndef WEFT_STATUS_H
#define WEFT_STATUS_H

#include <linux/types.h>

struct drm_weft_array;
struct weft_client;
struct weft_fence;
struct weft_queue;

int weft_status_reserve(struct weft_queue *queue, u64 first, u32 count);
void weft_status_unreserve(struct weft_queue *queue, u64 first, u32 count);
void weft_status_keep(struct weft_queue *queue, struct weft_fence *fence);
struct weft_fence *weft_status_lookup(struct weft_client *client, u32 queue_id, u64 seq);
void weft_status_forget(struct weft_queue *queue, u64 first, u64 last);
int weft_status_ack(struct weft_client *client, const struct drm_weft_array *acks);

#endif
