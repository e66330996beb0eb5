/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The ioctls of a Weft device, /dev/accel/accelN.
 *
 * DRM_IOCTL_VERSION gives the name "weft". Handles and ids belong to one open file and are never 0.
 * Padding and unknown flags must be zero, or the call fails with EINVAL. Structs grow only at their
 * end. Any call may fail with ENOENT for an unknown handle or id, with ENODEV once the device is
 * unplugged, and with EINTR, after which it can be repeated as it is.
 *
 * Calls that need the firmware wait for a few seconds while the device is recovering, and fail with
 * EIO if it is offline. One that would pass a limit of struct drm_weft_limits fails with ENOSPC.
 */
#ifndef _UAPI_WEFT_ACCEL_H
#define _UAPI_WEFT_ACCEL_H

#ifdef __KERNEL__
#include <uapi/drm/drm.h>
#else
#include <drm.h> /* from libdrm: pkg-config --cflags libdrm */
#endif

#include "weft_cmd.h"

#ifdef __cplusplus
extern "C" {
#endif

#define DRM_WEFT_NAME "weft"
/* As DRM_IOCTL_VERSION reports them. The minor version rises with each compatible addition. */
#define DRM_WEFT_VERSION_MAJOR 1
#define DRM_WEFT_VERSION_MINOR 0

/**
 * struct drm_weft_array - an array of structs that may grow
 * @pointer: the first element
 * @count: elements. If it is zero, the other fields are ignored.
 * @stride: bytes from one element to the next: the caller's sizeof, and at most 4096. Bytes past
 *	the struct that the driver knows must be zero, or the call fails with E2BIG.
 */
struct drm_weft_array {
	__u64 pointer;
	__u32 count;
	__u32 stride;
};

#define DRM_WEFT_ARRAY(elements, n)                                    \
	{                                                              \
		.pointer = (__u64)(uintptr_t)(elements), .count = (n), \
		.stride = sizeof(*(elements))                          \
	}

enum drm_weft_link {
	DRM_WEFT_LINK_PCI = 1,
	DRM_WEFT_LINK_LOCAL,
};

/**
 * enum drm_weft_state - whether the firmware is there
 * @DRM_WEFT_STATE_READY: it is
 * @DRM_WEFT_STATE_RECOVERING: it was lost a moment ago. Jobs that failed with WEFT_FAULT_WATCHDOG
 *	may still write to their regions, so that memory must not be put to another use yet.
 * @DRM_WEFT_STATE_OFFLINE: the same, but it has been gone for long. It may yet come back.
 */
enum drm_weft_state {
	DRM_WEFT_STATE_READY = 1,
	DRM_WEFT_STATE_RECOVERING,
	DRM_WEFT_STATE_OFFLINE,
};

/**
 * struct drm_weft_device_info - the device and its present state
 * @link: an enum drm_weft_link
 * @state: an enum drm_weft_state
 * @generation: the firmware generation in use; it changes with each recovery
 * @link_version: the version of the protocol between driver and firmware
 * @features: optional abilities of this device; none yet
 * @shared_memory: bytes for shared buffers and programs; 0 if only the host limits them
 * @shared_memory_used: of those, the bytes that all clients hold
 * @job_timeout_ms: engine time after which a job fails with WEFT_FAULT_TIMEOUT
 * @pad: zero
 * @firmware_release: for people; NUL-terminated
 */
struct drm_weft_device_info {
	__u32 link;
	__u32 state;
	__u32 generation;
	__u32 link_version;
	__u64 features;
	__u64 shared_memory;
	__u64 shared_memory_used;
	__u32 job_timeout_ms;
	__u32 pad;
	char firmware_release[32];
};

/**
 * struct drm_weft_limits - what one open file may hold
 * @max_buffers: buffers, including closed ones that jobs still use
 * @max_programs: programs, likewise
 * @max_contexts: contexts
 * @max_queues: queues, including destroyed ones that still have jobs
 * @max_jobs: jobs that have not ended; past this, a submit waits
 * @max_statuses: jobs that have not been acknowledged
 */
struct drm_weft_limits {
	__u32 max_buffers;
	__u32 max_programs;
	__u32 max_contexts;
	__u32 max_queues;
	__u32 max_jobs;
	__u32 max_statuses;
};

/* Its jobs used engine memory that a firmware restart destroyed. Submits fail with ECANCELED. */
#define DRM_WEFT_CONTEXT_LOST (1u << 0)

/**
 * struct drm_weft_context_info - the state of a context
 * @flags: DRM_WEFT_CONTEXT_*
 * @pad: zero
 * @busy_ns: engine time that its jobs have used
 */
struct drm_weft_context_info {
	__u32 flags;
	__u32 pad;
	__u64 busy_ns;
};

enum drm_weft_query_type {
	DRM_WEFT_QUERY_DEVICE, /* struct drm_weft_device_info */
	DRM_WEFT_QUERY_ENGINE, /* struct weft_engine_desc */
	DRM_WEFT_QUERY_LIMITS, /* struct drm_weft_limits */
	DRM_WEFT_QUERY_CONTEXT, /* struct drm_weft_context_info */
};

/**
 * struct drm_weft_query - read a description
 * @type: an enum drm_weft_query_type
 * @id: the context, for DRM_WEFT_QUERY_CONTEXT; otherwise zero
 * @pointer: where to write it
 * @size: in, the bytes at @pointer, which may be 0; out, the size of the driver's struct. The
 *	smaller of the two is written.
 * @pad: zero
 */
struct drm_weft_query {
	__u32 type;
	__u32 id;
	__u64 pointer;
	__u32 size;
	__u32 pad;
};

/**
 * enum drm_weft_domain - where a buffer lives
 * @DRM_WEFT_DOMAIN_SHARED: memory that can be mapped, is coherent, and outlives a firmware restart
 * @DRM_WEFT_DOMAIN_ENGINE: the engine's own memory: EOPNOTSUPP without WEFT_ENGINE_OWN_MEMORY. It
 *	cannot be mapped, and after a firmware restart a submit that names it fails with ECANCELED.
 */
enum drm_weft_domain {
	DRM_WEFT_DOMAIN_SHARED,
	DRM_WEFT_DOMAIN_ENGINE,
};

/**
 * struct drm_weft_buffer_create - make a buffer that reads as zero
 * @size: in, bytes, not zero; out, that rounded up to whole pages. ENOMEM if there is no room.
 * @domain: an enum drm_weft_domain
 * @flags: none yet
 * @handle: out: a GEM handle, for DRM_IOCTL_GEM_CLOSE. Jobs and mappings keep the buffer alive.
 * @pad: zero
 */
struct drm_weft_buffer_create {
	__u64 size;
	__u32 domain;
	__u32 flags;
	__u32 handle;
	__u32 pad;
};

/**
 * struct drm_weft_buffer_mmap_offset - prepare to map a shared buffer
 * @handle: the buffer
 * @flags: none yet
 * @offset: out: the offset to give mmap() on this file, with MAP_SHARED
 */
struct drm_weft_buffer_mmap_offset {
	__u32 handle;
	__u32 flags;
	__u64 offset;
};

/**
 * struct drm_weft_program_create - copy a command buffer, and have the firmware validate it
 * @pointer: the command buffer, as in weft_cmd.h
 * @size: its bytes, from 1 to WEFT_CMD_MAX_SIZE
 * @flags: none yet
 * @id: out: the program. No other program of this file will ever have the same id.
 * @fault: out, also on failure: the firmware's verdict. The call fails with EINVAL for
 *	WEFT_FAULT_MALFORMED and EOPNOTSUPP for WEFT_FAULT_UNSUPPORTED.
 */
struct drm_weft_program_create {
	__u64 pointer;
	__u64 size;
	__u32 flags;
	__u32 id;
	struct weft_fault fault;
};

/**
 * struct drm_weft_context_create - make a context: a group of queues that end, or are lost, as one
 * @flags: none yet
 * @id: out: the context
 */
struct drm_weft_context_create {
	__u32 flags;
	__u32 id;
};

/* Priorities are weights, so no queue starves. HIGH fails with EACCES without CAP_SYS_NICE. */
enum drm_weft_priority {
	DRM_WEFT_PRIORITY_LOW = -1,
	DRM_WEFT_PRIORITY_NORMAL = 0,
	DRM_WEFT_PRIORITY_HIGH = 1,
};

/**
 * struct drm_weft_queue_create - make a queue, which runs and ends its jobs in order
 * @context: the context that it belongs to
 * @priority: an enum drm_weft_priority
 * @flags: none yet
 * @id: out: the queue. No other queue of this file will ever have the same id.
 */
struct drm_weft_queue_create {
	__u32 context;
	__s32 priority;
	__u32 flags;
	__u32 id;
};

/**
 * struct drm_weft_destroy - give up a program, a queue or a context, without waiting
 * @id: the object
 * @pad: zero
 *
 * Jobs keep their program. A queue's jobs run on, but their statuses go with it. Destroying a
 * context, as closing the file does, cancels the jobs of all its queues and destroys those.
 */
struct drm_weft_destroy {
	__u32 id;
	__u32 pad;
};

#define DRM_WEFT_REGION_WRITE (1u << 0)

/**
 * struct drm_weft_region - the memory for one slot of a program
 * @handle: the buffer
 * @flags: DRM_WEFT_REGION_*
 * @offset: bytes from its start; a multiple of WEFT_CMD_REGION_ALIGN
 * @size: bytes, all inside the buffer; may be zero
 */
struct drm_weft_region {
	__u32 handle;
	__u32 flags;
	__u64 offset;
	__u64 size;
};

/**
 * enum drm_weft_sync_type - what a struct drm_weft_sync names
 * @DRM_WEFT_SYNC_JOB: for waits only. The handle is a queue, and the point is the sequence number
 *	of a job from an earlier submit that has not been acknowledged.
 * @DRM_WEFT_SYNC_BATCH: the same, together with the jobs before it in its batch
 * @DRM_WEFT_SYNC_BINARY: the handle is a syncobj, and the point is zero
 * @DRM_WEFT_SYNC_TIMELINE: the handle is a syncobj, and the point is not zero
 *
 * A batch's waits are looked up before any of its signals is installed, and a syncobj or point that
 * has no fence by then is refused with EINVAL. A timeline forgets the errors of points that have
 * signalled, so only the first three types are sure to pass a failure on.
 */
enum drm_weft_sync_type {
	DRM_WEFT_SYNC_JOB,
	DRM_WEFT_SYNC_BATCH,
	DRM_WEFT_SYNC_BINARY,
	DRM_WEFT_SYNC_TIMELINE,
};

/**
 * struct drm_weft_sync - something that a job waits for or signals
 * @type: an enum drm_weft_sync_type
 * @flags: none yet
 * @handle: see the type
 * @pad: zero
 * @point: see the type
 */
struct drm_weft_sync {
	__u32 type;
	__u32 flags;
	__u32 handle;
	__u32 pad;
	__u64 point;
};

#define DRM_WEFT_MAX_BATCH 256 /* jobs in a submit */
#define DRM_WEFT_MAX_SYNCS 64 /* waits of a job, and also its signals */
#define DRM_WEFT_MAX_ACKS 256 /* ranges in a call */

/* Fail without running if the job before it in the batch fails. No effect on the first job. */
#define DRM_WEFT_JOB_CHAINED (1u << 0)

/**
 * struct drm_weft_job - one run of a program
 * @program: its id
 * @flags: DRM_WEFT_JOB_*
 * @regions: struct drm_weft_region, one per slot and at most WEFT_CMD_MAX_SLOTS. If they do not fit
 *	the program, the job fails with WEFT_FAULT_REGION.
 * @waits: struct drm_weft_sync. If one fails, the job fails with WEFT_FAULT_DEPENDENCY.
 * @signals: struct drm_weft_sync: syncobjs that get the job's fence. Its error is EFAULT for
 *	WEFT_FAULT_REGION, ERANGE for INDEX, ETIMEDOUT for TIMEOUT, ECANCELED for CANCELLED and
 *	DEPENDENCY, ENOMEM for NO_MEMORY, ENODEV for UNPLUGGED, and EIO for ENGINE and WATCHDOG.
 */
struct drm_weft_job {
	__u32 program;
	__u32 flags;
	struct drm_weft_array regions;
	struct drm_weft_array waits;
	struct drm_weft_array signals;
};

/**
 * struct drm_weft_ack_range - jobs whose statuses are no longer wanted
 * @queue: their queue
 * @count: how many
 * @first: the first one's sequence number
 *
 * The driver keeps each job's status until it is acknowledged, which may be before the job ends.
 * Unknown queues and jobs are skipped, so acknowledging twice is harmless. A call deals with its
 * acknowledgements before its other work, and they stand even if that then fails.
 */
struct drm_weft_ack_range {
	__u32 queue;
	__u32 count;
	__u64 first;
};

/* Fail with EBUSY instead of waiting, if the file has too many jobs or the device is recovering. */
#define DRM_WEFT_SUBMIT_NONBLOCK (1u << 0)
/* Keep no status for these jobs, as if they were acknowledged at once. */
#define DRM_WEFT_SUBMIT_NO_STATUS (1u << 1)

/**
 * struct drm_weft_submit - add a batch of jobs to a queue, all or none
 * @queue: the queue
 * @flags: DRM_WEFT_SUBMIT_*
 * @jobs: struct drm_weft_job, from 1 to DRM_WEFT_MAX_BATCH
 * @acks: struct drm_weft_ack_range
 * @seq: out: the first job's sequence number; the others follow it. A queue counts from 1.
 */
struct drm_weft_submit {
	__u32 queue;
	__u32 flags;
	struct drm_weft_array jobs;
	struct drm_weft_array acks;
	__u64 seq;
};

/* Report on the job together with those before it in its batch. */
#define DRM_WEFT_WAIT_BATCH (1u << 0)

/**
 * struct drm_weft_wait - wait for a job to end, and read its status
 * @queue: the queue
 * @flags: DRM_WEFT_WAIT_*
 * @seq: the job; ENOENT if it has been acknowledged or was never submitted
 * @deadline_ns: when to fail with ETIME, by CLOCK_MONOTONIC. 0 polls; INT64_MAX is never.
 * @acks: struct drm_weft_ack_range
 * @fault: out: the outcome; for a batch, its first failure. The call itself succeeds either way.
 * @fault_seq: out: the job that @fault is about, or 0 if none failed
 * @start_ns: out: when the job or batch first ran, by the firmware's clock; 0 if it never did
 * @end_ns: out: when it ended, by the same clock; 0 if the firmware did not end it
 * @busy_ns: out: the engine time that it used
 */
struct drm_weft_wait {
	__u32 queue;
	__u32 flags;
	__u64 seq;
	__s64 deadline_ns;
	struct drm_weft_array acks;
	struct weft_fault fault;
	__u64 fault_seq;
	__u64 start_ns;
	__u64 end_ns;
	__u64 busy_ns;
};

/**
 * struct drm_weft_ack - acknowledge jobs when there is no submit or wait to do it with
 * @acks: struct drm_weft_ack_range
 */
struct drm_weft_ack {
	struct drm_weft_array acks;
};

enum drm_weft_ioctl {
	DRM_WEFT_QUERY,
	DRM_WEFT_BUFFER_CREATE,
	DRM_WEFT_BUFFER_MMAP_OFFSET,
	DRM_WEFT_PROGRAM_CREATE,
	DRM_WEFT_PROGRAM_DESTROY,
	DRM_WEFT_CONTEXT_CREATE,
	DRM_WEFT_CONTEXT_DESTROY,
	DRM_WEFT_QUEUE_CREATE,
	DRM_WEFT_QUEUE_DESTROY,
	DRM_WEFT_SUBMIT,
	DRM_WEFT_WAIT,
	DRM_WEFT_ACK,
};

#define DRM_WEFT_IOW(nr, type) DRM_IOW(DRM_COMMAND_BASE + DRM_WEFT_##nr, struct drm_weft_##type)
#define DRM_WEFT_IOWR(nr, type) DRM_IOWR(DRM_COMMAND_BASE + DRM_WEFT_##nr, struct drm_weft_##type)

#define DRM_IOCTL_WEFT_QUERY DRM_WEFT_IOWR(QUERY, query)
#define DRM_IOCTL_WEFT_BUFFER_CREATE DRM_WEFT_IOWR(BUFFER_CREATE, buffer_create)
#define DRM_IOCTL_WEFT_BUFFER_MMAP_OFFSET DRM_WEFT_IOWR(BUFFER_MMAP_OFFSET, buffer_mmap_offset)
#define DRM_IOCTL_WEFT_PROGRAM_CREATE DRM_WEFT_IOWR(PROGRAM_CREATE, program_create)
#define DRM_IOCTL_WEFT_PROGRAM_DESTROY DRM_WEFT_IOW(PROGRAM_DESTROY, destroy)
#define DRM_IOCTL_WEFT_CONTEXT_CREATE DRM_WEFT_IOWR(CONTEXT_CREATE, context_create)
#define DRM_IOCTL_WEFT_CONTEXT_DESTROY DRM_WEFT_IOW(CONTEXT_DESTROY, destroy)
#define DRM_IOCTL_WEFT_QUEUE_CREATE DRM_WEFT_IOWR(QUEUE_CREATE, queue_create)
#define DRM_IOCTL_WEFT_QUEUE_DESTROY DRM_WEFT_IOW(QUEUE_DESTROY, destroy)
#define DRM_IOCTL_WEFT_SUBMIT DRM_WEFT_IOWR(SUBMIT, submit)
#define DRM_IOCTL_WEFT_WAIT DRM_WEFT_IOWR(WAIT, wait)
#define DRM_IOCTL_WEFT_ACK DRM_WEFT_IOW(ACK, ack)

#ifdef __cplusplus
}
#endif

#endif
