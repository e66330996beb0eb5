/* SPDX-License-Identifier: MIT */
/* Fences that stand for other fences. */
#ifndef WEFT_DEVICE_JOIN_H
#define WEFT_DEVICE_JOIN_H

#include <weft/device.h>

/* A program with no commands, for jobs that only wait. */
int weft_program_create_empty(struct weft_device *device, struct weft_program **program);

/* A fence that signals after any number of @fences, and fails if one of them does. */
int weft_fence_join(struct weft_queue *queue, struct weft_program *empty,
		    struct weft_fence *const *fences, size_t nr_fences, struct weft_fence **joined);

/* Has cancelling @fence, which no other thread knows yet, cancel @earlier too. That may be NULL. */
void weft_fence_extend(struct weft_fence *fence, struct weft_fence *earlier);

/* A new reference to @fence as one of @device. It fails unless the two devices can share it. */
int weft_fence_transfer(struct weft_fence *fence, struct weft_device *device,
			struct weft_fence **transferred);

#endif
