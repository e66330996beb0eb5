/* SPDX-License-Identifier: MIT */
/* The objects of a device behind /dev/accel. */
#ifndef WEFT_DEVICE_ACCEL_H
#define WEFT_DEVICE_ACCEL_H

#include <sys/queue.h>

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
	atomic_bool abandoned; /* a stalled firmware may yet write to its buffers */
	pthread_mutex_t lock; /* all below, and the mappings of buffers */
	LIST_HEAD(, weft_accel_buffer) shared; /* those exported or imported */
	struct weft_acks acks; /* they ride on the next submit, so a release costs no ioctl */
};

struct weft_accel_buffer {
	struct weft_buffer base;
	uint32_t handle;
	bool foreign; /* the caller's pages, or another device's dma-buf */
	uint64_t skew; /* from the start of the driver's buffer, which is whole pages */
	size_t mapped; /* 0 if @data is the caller's */
	void *data;
	LIST_ENTRY(weft_accel_buffer) shared;
};

struct weft_accel_program {
	struct weft_program base;
	uint32_t id;
};

struct weft_accel_queue {
	struct weft_queue base;
	uint32_t id;
};

struct weft_accel_fence {
	struct weft_fence base;
	struct drm_weft_ack_range jobs;
	int sync_file; /* in place of @jobs, if it was imported */
	bool unchained; /* its last job may succeed though another fails */
	_Atomic int64_t held_until; /* when to stop holding back its failure */
	struct weft_program *programs[];
};

static inline struct weft_accel *weft_accel_of(struct weft_device *device)
{
	return (struct weft_accel *)device;
}

/* Opens /dev/accel/@name if it is Weft's and speaks our version. Returns the descriptor. */
int weft_accel_open_node(const char *name);

/* An ioctl, repeated if interrupted. A failure's message says that we could not "@what". */
int weft_accel_call(struct weft_accel *accel, unsigned long request, void *args, const char *what);

int weft_accel_refusal(const struct weft_device *device, int err, const char *what);
int weft_accel_query(struct weft_accel *accel, uint32_t type, uint32_t id, void *answer,
		     uint32_t size);
/* -EIO if the device was abandoned. */
int weft_accel_check(const struct weft_accel *accel);
void weft_accel_acknowledge(struct weft_accel *accel, const struct drm_weft_ack_range *jobs);
/* Uses nothing of @fence's base. */
int weft_accel_wait_for_jobs(struct weft_accel *accel, struct weft_accel_fence *fence,
			     int64_t deadline_ns, struct weft_outcome *outcome);

/* The backend's calls. */
int weft_accel_buffer_create(struct weft_device *device, uint64_t size, uint32_t flags,
			     struct weft_buffer **buffer);
int weft_accel_buffer_wrap(struct weft_device *device, void *data, uint64_t size, uint32_t flags,
			   struct weft_buffer **buffer);
int weft_accel_buffer_map(struct weft_buffer *buffer, void **data);
int weft_accel_buffer_seal(struct weft_buffer *buffer);
int weft_accel_buffer_export(struct weft_buffer *buffer, int *fd);
int weft_accel_buffer_import(struct weft_device *device, int fd, struct weft_buffer **buffer);
void weft_accel_buffer_destroy(struct weft_buffer *buffer);
int weft_accel_submit(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		      struct weft_fence **fence);
int weft_accel_run(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		   struct weft_outcome *outcome);
int weft_accel_wait(struct weft_fence *fence, int64_t deadline_ns, struct weft_outcome *outcome);
int weft_accel_cancel(struct weft_fence *fence);
int weft_accel_watch(struct weft_fence *fence, int *fd);
int weft_accel_fence_export(struct weft_fence *fence, int *fd);
int weft_accel_fence_import(struct weft_device *device, int fd, struct weft_fence **fence);
void weft_accel_fence_destroy(struct weft_fence *fence);

#endif
