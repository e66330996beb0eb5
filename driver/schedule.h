/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A job's way from its queue to the firmware and back. Every call needs the device's lock. */
#ifndef WEFT_SCHEDULE_H
#define WEFT_SCHEDULE_H

#include <linux/types.h>

struct weft_context;
struct weft_device;
struct weft_job;
struct weft_queue;

void weft_schedule_add(struct weft_job *job);
void weft_schedule_run(struct weft_device *wdev);
void weft_schedule_cancel(struct weft_queue *queue, u64 first, u64 last);
void weft_schedule_cancel_context(struct weft_device *wdev, struct weft_context *context);
bool weft_schedule_age(struct weft_device *wdev, u32 deadline, u32 grace);
void weft_schedule_fail_all(struct weft_device *wdev, u32 code);

#endif
