/* SPDX-License-Identifier: MIT */
/* The objects of a device behind /dev/accel. */
#ifndef WEFT_DEVICE_ACCEL_H
#define WEFT_DEVICE_ACCEL_H

#include <pthread.h>

#include "device/backend.h"
#include "weft_accel.h"

/* Jobs whose statuses the driver may forget. */
struct weft_acks {
	uint32_t count;
	struct drm_weft_ack_range ranges[DRM_WEFT_MAX_ACKS];
};

struct weft_accel {
	struct weft_device base;
	int fd;
	uint32_t link;
	uint32_t context;
	pthread_mutex_t lock; /* @acks, and the first mapping of a buffer */
	struct weft_acks acks; /* they ride on the next submit, so a release costs no ioctl */
};

struct weft_accel_buffer {
	struct weft_buffer base;
	uint32_t handle;
	size_t mapped;
	void *data;
};

struct weft_accel_program {
	struct weft_program base;
	uint32_t id;
};

struct weft_accel_queue {
	struct weft_queue base;
	uint32_t id;
};

static inline struct weft_accel *weft_accel_of(struct weft_device *device)
{
	return (struct weft_accel *)device;
}

/* Opens /dev/accel/@name if it is Weft's and speaks our version. Returns the descriptor. */
int weft_accel_open_node(const char *name);

/* An ioctl, repeated if interrupted. A failure's message says that we could not "@what". */
int weft_accel_call(struct weft_accel *accel, unsigned long request, void *args, const char *what);

int weft_accel_submit(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		      struct weft_fence **fence);
int weft_accel_run(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		   struct weft_outcome *outcome);
int weft_accel_wait(struct weft_fence *fence, int64_t deadline_ns, struct weft_outcome *outcome);
int weft_accel_cancel(struct weft_fence *fence);
int weft_accel_watch(struct weft_fence *fence, int *fd);
void weft_accel_fence_destroy(struct weft_fence *fence);

#endif
