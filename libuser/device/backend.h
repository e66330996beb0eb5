/* SPDX-License-Identifier: MIT */
/*
 * What the public calls need of a kind of device.
 *
 * The common code checks arguments, counts references and words the failures of jobs. A backend
 * allocates each object, with the common part first, and frees it when told.
 */
#ifndef WEFT_DEVICE_BACKEND_H
#define WEFT_DEVICE_BACKEND_H

#include <pthread.h>

#include <weft/device.h>

#include "base/util.h"
#include "device/ref.h"
#include "weft_fw.h"

struct weft_device {
	atomic_size_t refs;
	const struct weft_backend *backend;
	unsigned int forks; /* between the first process and the one that opened it */
	char name[32];
	uint32_t job_timeout_ms;
	uint32_t features;
	_Atomic uint64_t nr_submits;
	struct weft_engine_desc engine;
	struct weft_notifier *_Atomic notifier;
	pthread_mutex_t notifier_lock; /* for starting it */
};

struct weft_buffer {
	atomic_size_t refs;
	struct weft_device *device;
	uint64_t size;
	_Atomic uint32_t flags;
	void *wrapped; /* the caller's memory, whether shared or copied */
};

struct weft_program {
	atomic_size_t refs;
	struct weft_device *device;
	char *labels; /* back to back, each with its NUL: only failures read them */
	size_t nr_labels;
};

struct weft_queue {
	atomic_size_t refs;
	struct weft_device *device;
};

struct weft_fence {
	atomic_size_t refs;
	struct weft_device *device;
	struct weft_queue *queue; /* NULL if it was imported */
	size_t nr_jobs;
	struct weft_program **programs; /* of each job, for their labels */
	struct weft_fence *earlier; /* the batch before, if both are parts of one launch */
	atomic_int flag; /* behind weft_fence_fd(), or -1 */

	/* The notifier's. */
	int watched_fd;
	struct weft_watch *watches, **last_watch;
	struct weft_fence *next_ended;
};

/* How a batch ended: its first failure, if any. */
struct weft_outcome {
	struct weft_fault fault;
	size_t job;
};

#define WEFT_WATCH_ENDED 1

/*
 * Calls that fail leave a message, except that program_create() may leave @verdict in its place.
 * In the child of a fork, only the destroy calls are made, and they must not reach the device.
 */
struct weft_backend {
	void (*destroy)(struct weft_device *device);
	/* Fills in the link, the state and the shared memory. */
	int (*get_info)(struct weft_device *device, struct weft_device_info *info);

	int (*buffer_create)(struct weft_device *device, uint64_t size, uint32_t flags,
			     struct weft_buffer **buffer);
	int (*buffer_wrap)(struct weft_device *device, void *data, uint64_t size, uint32_t flags,
			   struct weft_buffer **buffer);
	int (*buffer_map)(struct weft_buffer *buffer, void **data);
	int (*buffer_seal)(struct weft_buffer *buffer);
	void (*buffer_destroy)(struct weft_buffer *buffer);

	int (*program_create)(struct weft_device *device, const void *code, size_t size,
			      struct weft_program **program, struct weft_fw_refusal *verdict);
	void (*program_destroy)(struct weft_program *program);

	int (*queue_create)(struct weft_device *device, int32_t priority,
			    struct weft_queue **queue);
	void (*queue_destroy)(struct weft_queue *queue);

	int (*submit)(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		      struct weft_fence **fence);
	int (*run)(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		   struct weft_outcome *outcome);
	/* The deadline is by CLOCK_MONOTONIC, and INT64_MAX is never. -ETIME needs no message. */
	int (*wait)(struct weft_fence *fence, int64_t deadline_ns, struct weft_outcome *outcome);
	int (*cancel)(struct weft_fence *fence);
	/*
	 * Returns WEFT_WATCH_ENDED, or else 0 and then tells of the fence's end in one of two ways:
	 * through a new descriptor in @fd, or by calling weft_notifier_post().
	 */
	int (*watch)(struct weft_fence *fence, int *fd);
	void (*fence_destroy)(struct weft_fence *fence);

	/* Only with WEFT_DEVICE_SHARES. An imported buffer comes with its common part set. */
	int (*buffer_export)(struct weft_buffer *buffer, int *fd);
	int (*buffer_import)(struct weft_device *device, int fd, struct weft_buffer **buffer);
	int (*fence_export)(struct weft_fence *fence, int *fd);
	int (*fence_import)(struct weft_device *device, int fd, struct weft_fence **fence);
};

/* Each gives a device with its backend, engine, features and job timeout set. */
int weft_embedded_open(const struct weft_device_options *options, struct weft_device **device);
int weft_accel_open(const char *name, struct weft_device **device);

/* Visits the accel nodes that are Weft's, in order, as weft_device_list() does. */
int weft_accel_list(int (*visit)(const char *name, void *context), void *context);

/* Whether this process is the child of a fork since @device was opened. */
bool weft_device_inherited(const struct weft_device *device);
/* 0, or -ECHILD with its message. */
int weft_device_check(const struct weft_device *device);
/* The same, and -ENOTSUP without WEFT_DEVICE_SHARES. */
int weft_device_check_sharing(const struct weft_device *device);

/* Starts a buffer with one reference, holding @device. */
void weft_buffer_init(struct weft_buffer *buffer, struct weft_device *device, uint64_t size,
		      uint32_t flags);

/* Starts a fence with one reference, holding @queue and the jobs' programs in @programs. */
void weft_fence_init(struct weft_fence *fence, struct weft_queue *queue,
		     const struct weft_job *jobs, size_t nr_jobs, struct weft_program **programs);
/* Frees a fence whose last reference is gone. */
void weft_fence_free(struct weft_fence *fence);

/* Has the callbacks of a watched fence called. No lock of the backend may be held. */
void weft_notifier_post(struct weft_fence *fence);
/* For a device whose last reference is gone. */
void weft_notifier_stop(struct weft_device *device);

/* Leaves the message for a job of @program that ended with @fault, and returns its status. */
int weft_program_report(const struct weft_program *program, const struct weft_fault *fault);

#endif
