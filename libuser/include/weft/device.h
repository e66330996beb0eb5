/* SPDX-License-Identifier: MIT */
/*
 * Devices, and what lives on them: buffers, programs, queues and fences.
 *
 * Any thread may call anything here at any time. A job keeps its program and buffers alive until
 * it has ended. In the child of a fork, inherited handles fail with -ECHILD and may be released.
 *
 * On an accel node a call fails with -ENOSPC if it would pass a limit of the tenant, with -EIO
 * while the firmware is down, and with -ENODEV once the device is unplugged.
 */
#ifndef WEFT_DEVICE_H
#define WEFT_DEVICE_H

#include <weft/base.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_device;
struct weft_buffer;
struct weft_program;
struct weft_queue;
struct weft_fence;
struct weft_engine_desc; /* in <weft/weft_cmd.h>, with the format of programs */

struct weft_device_options {
	size_t size;
	/*
	 * "embedded" or "accelN". NULL takes $WEFT_DEVICE or, without it, the first accel node that
	 * works and else the embedded device; asking for an engine or a thread count then means the
	 * embedded device. A device that is named never falls back to another.
	 */
	const char *name;
	const char *engine; /* NULL for any; a device that has another is refused */
	uint32_t threads; /* most threads that compute at once; an accel node's are set in weftd */
	uint32_t reserved;
};

/*
 * -EINVAL for a malformed name, -ENOTSUP for an engine that the device does not have, -EPROTO for a
 * driver or a weftd that is too old for this library, or what opening the node gave.
 */
int weft_device_open(const struct weft_device_options *options, struct weft_device **device);
struct weft_device *weft_device_retain(struct weft_device *device);
void weft_device_release(struct weft_device *device);

/*
 * Calls @visit with the name of each Weft device on this host, usable or not, "embedded" first.
 * Stops at the first non-zero result and returns it.
 */
int weft_device_list(int (*visit)(const char *name, void *context), void *context);

#define WEFT_DEVICE_WRAPS (1u << 0) /* jobs can work in the caller's memory: not over PCI */
#define WEFT_DEVICE_SHARES (1u << 1) /* it has dma-bufs and sync_files: any accel node */
#define WEFT_DEVICE_IMPORTS (1u << 2) /* it takes other devices' dma-bufs too: the local link */

struct weft_device_info {
	size_t size;
	char name[32];
	char link[16]; /* "embedded", "pci" or "local" */
	char state[16]; /* "ready", "recovering", "offline" or "unplugged" */
	char engine[16];
	char target[64]; /* the engine's instruction set or GPU */
	uint32_t nr_units; /* its threads or compute units */
	uint32_t job_timeout_ms;
	uint64_t shared_memory; /* bytes; 0 if only the host limits it */
	uint64_t engine_memory;
	uint64_t nr_submits; /* batches sent by this handle: on an accel node, one ioctl each */
	uint32_t features; /* WEFT_DEVICE_* */
	uint32_t reserved;
	char firmware_version[32]; /* on an accel node, weftd's */
};

int weft_device_get_info(struct weft_device *device, struct weft_device_info *info);

/* What a compiler may assume. Lives as long as @device. */
const struct weft_engine_desc *weft_device_engine(const struct weft_device *device);

/* Prefer the engine's own memory, if it has any. Such a buffer cannot be mapped on any device. */
#define WEFT_BUFFER_ENGINE (1u << 0)
/* No job may write to it: a submit that asks to fails with -EACCES. */
#define WEFT_BUFFER_READ_ONLY (1u << 1)
/* It is a copy of the caller's memory. As a request: it may be, if that cannot be shared. */
#define WEFT_BUFFER_COPY (1u << 2)

/* A buffer of @size bytes, which may be 0. It reads as zero. @flags: WEFT_BUFFER_ENGINE. */
int weft_buffer_create(struct weft_device *device, uint64_t size, uint32_t flags,
		       struct weft_buffer **buffer);
struct weft_buffer *weft_buffer_retain(struct weft_buffer *buffer);
void weft_buffer_release(struct weft_buffer *buffer);
uint64_t weft_buffer_size(const struct weft_buffer *buffer);
uint32_t weft_buffer_flags(const struct weft_buffer *buffer);
struct weft_device *weft_buffer_device(const struct weft_buffer *buffer);

/*
 * The buffer's bytes, for as long as it lives; aligned to 64 unless they are the caller's. Fences
 * order access. If the device is unplugged (-ENODEV) or its firmware stays down (-EIO) the bytes
 * are lost and this fails, so calling it again after reading tells whether what was read is good.
 */
int weft_buffer_map(struct weft_buffer *buffer, void **data);

/*
 * A buffer over the caller's memory, which must stay valid until the buffer has been released and
 * its jobs have ended. @flags: WEFT_BUFFER_READ_ONLY, WEFT_BUFFER_COPY.
 *
 * Sharing it needs WEFT_DEVICE_WRAPS and an address that is a multiple of 16, or whole pages for a
 * GPU inside this process (-ENOTSUP). The local link pins every page that it touches, within
 * RLIMIT_MEMLOCK (-ENOMEM). weft_buffer_flags() tells whether a copy was made instead.
 */
int weft_buffer_wrap(struct weft_device *device, void *data, uint64_t size, uint32_t flags,
		     struct weft_buffer **buffer);

/*
 * Flush what the caller has written before a job reads it, and refresh what a job has written
 * before reading it. For a buffer that is not a copy, both only check the range (-ERANGE).
 */
int weft_buffer_flush(struct weft_buffer *buffer, uint64_t offset, uint64_t size);
int weft_buffer_refresh(struct weft_buffer *buffer, uint64_t offset, uint64_t size);

/*
 * Makes a buffer read-only for ever, so that processes which distrust each other can share it. Its
 * address stays, but nothing may touch it during the call, or write to it afterwards. An accel node
 * enforces that, and fails with -EBUSY while a job writes to the buffer or once it was exported.
 * -EINVAL for the caller's memory, or another device's dma-buf.
 */
int weft_buffer_seal(struct weft_buffer *buffer);

/*
 * To and from a dma-buf; -ENOTSUP without WEFT_DEVICE_SHARES. The descriptor is the caller's to
 * close. Whoever gets it can write to a buffer that is not sealed, and only fences order access. An
 * imported buffer is whole pages; one that @device already has is returned again, retained.
 */
int weft_buffer_export(struct weft_buffer *buffer, int *fd);
int weft_buffer_import(struct weft_device *device, int fd, struct weft_buffer **buffer);

struct weft_program_desc {
	size_t size;
	const void *code; /* a command buffer, as in <weft/weft_cmd.h> */
	size_t code_size;
	const char *const *labels; /* optional: one per command, which error messages quote */
	size_t nr_labels;
};

/* Copies and validates a command buffer. -EINVAL if malformed, -ENOTSUP if beyond the engine. */
int weft_program_create(struct weft_device *device, const struct weft_program_desc *desc,
			struct weft_program **program);
void weft_program_release(struct weft_program *program);

enum weft_priority {
	WEFT_PRIORITY_LOW = -1,
	WEFT_PRIORITY_NORMAL = 0,
	WEFT_PRIORITY_HIGH = 1, /* needs CAP_SYS_NICE on an accel node */
};

struct weft_queue_options {
	size_t size;
	int32_t priority;
	uint32_t reserved;
};

/* A queue runs its jobs, and signals their fences, in order. Releasing it cancels nothing. */
int weft_queue_create(struct weft_device *device, const struct weft_queue_options *options,
		      struct weft_queue **queue);
struct weft_queue *weft_queue_retain(struct weft_queue *queue);
void weft_queue_release(struct weft_queue *queue);
struct weft_device *weft_queue_device(const struct weft_queue *queue);

#define WEFT_REGION_WRITE (1u << 0)

/* The memory for one slot of a program. */
struct weft_region {
	struct weft_buffer *buffer;
	uint64_t offset; /* a multiple of 16 */
	uint64_t size;
	uint32_t flags;
	uint32_t reserved;
};

/* Fail without running if the job before it in the same batch fails. */
#define WEFT_JOB_CHAINED (1u << 0)

struct weft_job {
	size_t size; /* also the stride of an array of jobs */
	struct weft_program *program;
	const struct weft_region *regions; /* one per slot */
	size_t nr_regions;
	struct weft_fence *const *waits; /* of the same device; if one fails, so does this job */
	size_t nr_waits;
	uint32_t flags;
	uint32_t reserved;
};

#define WEFT_MAX_BATCH 256 /* jobs */
#define WEFT_MAX_WAITS 64 /* per job */

/*
 * Submits a batch of jobs, all or none, and waits only if the device's queue is full. The fence
 * signals when all have ended, and carries the first failure among them. @fence may be NULL.
 */
int weft_queue_submit(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		      struct weft_fence **fence);

/* Submit and wait in one call. On the embedded device, the caller's thread does the computing. */
int weft_queue_run(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs);

#define WEFT_FOREVER (-1)

/*
 * Waits for at most @timeout_ns; 0 polls. Returns -ETIME if the jobs have not ended, and otherwise
 * their status, as often as it is asked:
 *   0           they succeeded, and what they wrote is visible
 *   -EFAULT     a region was too small, or not writable
 *   -ERANGE     an index in the data was out of range
 *   -ETIMEDOUT  a job used more engine time than the device allows
 *   -ECANCELED  a job was cancelled, or what it waited for failed
 *   -ENOMEM     the firmware ran out of memory
 *   -EIO        the engine or the firmware failed
 *   -ENODEV     the device is gone
 * Once there is a status, the jobs touch their regions no more. So that of jobs whose firmware hung
 * comes when it has been cut off or replaced. After 7 s without either, the handle's buffers are
 * lost, and the device must be opened again.
 */
int weft_fence_wait(struct weft_fence *fence, int64_t timeout_ns);
struct weft_fence *weft_fence_retain(struct weft_fence *fence);
void weft_fence_release(struct weft_fence *fence);
struct weft_device *weft_fence_device(const struct weft_fence *fence);

/*
 * Stops the fence's jobs, queued or running, without waiting. The fence still signals in its
 * queue's order: with -ECANCELED, unless the jobs were about to end anyway.
 */
int weft_fence_cancel(struct weft_fence *fence);

/*
 * A new descriptor, which the caller closes, that polls as readable from the moment when
 * weft_fence_wait() has a status to give. It may outlive the fence.
 */
int weft_fence_fd(struct weft_fence *fence, int *fd);

/*
 * Has @callback called once, when the fence has signalled, with the status and weft_last_error()
 * that a wait would give. The caller need not keep the fence. A device has one thread for this,
 * which the first call starts. It holds no lock, so a callback may call anything, but the device's
 * other callbacks and descriptors wait their turn. Those of one fence run in the order given.
 */
int weft_fence_add_callback(struct weft_fence *fence, void (*callback)(int status, void *context),
			    void *context);

/*
 * To and from a sync_file, for other processes and drivers; -ENOTSUP without WEFT_DEVICE_SHARES.
 * The descriptor is the caller's to close. A failure passes through it, though perhaps as
 * -ECANCELED, and without its message. Jobs can wait for an imported fence; none can cancel it.
 */
int weft_fence_export(struct weft_fence *fence, int *fd);
int weft_fence_import(struct weft_device *device, int fd, struct weft_fence **fence);

#ifdef __cplusplus
}
#endif

#endif
