/* SPDX-License-Identifier: MIT */
/* The embedded device's objects. */
#ifndef WEFT_DEVICE_EMBEDDED_H
#define WEFT_DEVICE_EMBEDDED_H

#include <pthread.h>

#include "device/backend.h"

struct weft_embedded {
	struct weft_device base;
	struct weft_fw *fw;
	struct weft_fw_tenant *tenant;
	pthread_mutex_t setup_lock; /* the firmware's programs and memory; never held with @lock */

	pthread_mutex_t lock; /* the scheduler, the state of batches, and all below */
	pthread_cond_t progress; /* a batch has ended, or the driver's seat is free */
	pthread_cond_t work; /* for the worker */
	size_t nr_batches; /* that have not ended */
	bool driving; /* some thread is stepping the firmware and ending batches */
	bool has_worker;
	bool closing;
	bool orphaned; /* the worker dropped the last reference, so it frees the device */
	pthread_t worker;
};

struct weft_embedded_buffer {
	struct weft_buffer base;
	struct weft_fw_memory memory;
	void *data; /* NULL in the engine's own memory */
	size_t mapped; /* bytes from mmap(), or 0 if from the heap */
	bool borrowed; /* @data is the caller's */
};

struct weft_embedded_program {
	struct weft_program base;
	struct weft_fw_program *fw;
};

struct weft_embedded_queue {
	struct weft_queue base;
	struct weft_fw_queue *fw;
	struct weft_batch *_Atomic spares[16]; /* so that a steady flow allocates nothing */
};

static inline struct weft_embedded *weft_embedded_of(struct weft_device *device)
{
	return (struct weft_embedded *)device;
}

/* Stops the worker, if there is one, and has weft_embedded_free() called. */
void weft_embedded_close(struct weft_embedded *embedded);
void weft_embedded_free(struct weft_embedded *embedded);

int weft_embedded_submit(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
			 struct weft_fence **fence);
int weft_embedded_run(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		      struct weft_outcome *outcome);
int weft_embedded_wait(struct weft_fence *fence, int64_t deadline_ns, struct weft_outcome *outcome);
int weft_embedded_cancel(struct weft_fence *fence);
int weft_embedded_watch(struct weft_fence *fence, int *fd);
void weft_embedded_fence_destroy(struct weft_fence *fence);

#endif
