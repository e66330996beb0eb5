/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The ioctls of a Weft device, /dev/accel/accelN.
 *
 * DRM_IOCTL_VERSION gives the name "weft". Handles and ids belong to one open file and are never 0.
 * Padding and unknown flags must be zero, or the call fails with EINVAL. Structs grow only at their
 * end, and bytes past the struct that the driver knows must be zero (E2BIG). Any call may fail with
 * ENOENT for an unknown handle or id, with ENODEV once the device is unplugged, and with EINTR,
 * after which it can be repeated as it is.
 *
 * Of the DRM core's ioctls, only VERSION, GET_CAP, GEM_CLOSE and those for PRIME and syncobjs are
 * served. The others, flink among them, fail with EOPNOTSUPP. One of this header's that an older
 * driver lacks fails with ENOTTY.
 *
 * Calls that need the firmware wait for a few seconds while the device is recovering, and fail with
 * EIO if it is offline. One that would pass a limit of struct drm_weft_limits fails with ENOSPC.
 */

/**
 * DOC: Sharing buffers
 *
 * DRM_IOCTL_PRIME_HANDLE_TO_FD exports any buffer but one of a caller's pages (EOPNOTSUPP), and
 * DRM_IOCTL_PRIME_FD_TO_HANDLE on the same device gives the same buffer back. Other dma-bufs need
 * DRM_WEFT_FEATURE_IMPORT, must be in system memory, and are read-only if their descriptor is. Only
 * a seal keeps this device's own buffers from being written by whoever has the descriptor, and a
 * sealed buffer is exported without DRM_RDWR (EACCES). Synchronisation is explicit: jobs neither
 * wait for a dma-buf's fences nor add to them.
 */

/**
 * DOC: Tenants
 *
 * A file belongs to a tenant from when it is opened: the nearest cgroup (version 2), from the
 * opener's upwards, that DRM_IOCTL_WEFT_TENANT_SET has named, and otherwise the opener's own.
 * Shares and limits are per tenant, so more files, contexts or queues buy nothing.
 */

/**
 * DOC: Usage statistics
 *
 * /proc/PID/fdinfo/FD has these keys, as in the kernel's drm-usage-stats.rst:
 *
 *   drm-driver, drm-client-id, and on the PCI link drm-pdev
 *   drm-engine-compute: engine time of the file's jobs that have ended, in ns
 *   drm-{total,shared,resident,active}-memory: DRM_WEFT_DOMAIN_SHARED buffers, on the local link
 *   drm-{total,shared,resident,active}-bar: the same on the PCI link, where they are not in RAM
 *   drm-{total,shared,resident,active}-vram: those of DRM_WEFT_DOMAIN_ENGINE, if there is any
 *   weft-tenant: the cgroup id of its tenant
 *   weft-jobs-queued, weft-jobs-done, weft-jobs-failed: counts, of which done includes failed
 *
 * A size is in bytes, or is followed by " KiB" or " MiB".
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
 *	may still write to their regions: see struct drm_weft_wait_reset.
 * @DRM_WEFT_STATE_OFFLINE: the same, but it has been gone for long. It may yet come back.
 */
enum drm_weft_state {
	DRM_WEFT_STATE_READY = 1,
	DRM_WEFT_STATE_RECOVERING,
	DRM_WEFT_STATE_OFFLINE,
};

#define DRM_WEFT_FEATURE_USERPTR (1ull << 0) /* DRM_IOCTL_WEFT_BUFFER_USERPTR */
#define DRM_WEFT_FEATURE_IMPORT (1ull << 1) /* dma-bufs of other devices */

/**
 * struct drm_weft_device_info - the device and its present state
 * @link: an enum drm_weft_link
 * @state: an enum drm_weft_state
 * @generation: the firmware generation in use; it changes with each recovery
 * @link_version: the version of the protocol between driver and firmware
 * @features: DRM_WEFT_FEATURE_*; the local link has both
 * @shared_memory: bytes for shared buffers, imported ones included, and programs
 * @shared_memory_used: of those, the bytes that all clients hold
 * @job_timeout_ms: engine time after which a job fails with WEFT_FAULT_TIMEOUT
 * @job_deadline_ms: wall-clock time, from when it may run, after which it fails in the same way
 * @firmware_version: for people; NUL-terminated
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
	__u32 job_deadline_ms;
	char firmware_version[32];
};

/**
 * struct drm_weft_limits - what the files of one tenant may hold together, or do hold
 * @buffers: buffers, including closed ones that something still uses, and one for each program
 * @programs: programs, including destroyed ones that jobs still use
 * @contexts: contexts
 * @queues: queues, including destroyed ones that still have jobs
 * @jobs: jobs that have not ended; past this, a submit waits. A larger batch gets ENOSPC.
 * @statuses: jobs that have not been acknowledged
 * @memory: bytes of shared buffers, pinned pages, imports and programs. A buffer counts for the
 *	tenant that made it while it exists, and for any other while that has a handle to it.
 * @engine_memory: bytes of buffers in the engine's memory, counted likewise
 */
struct drm_weft_limits {
	__u32 buffers;
	__u32 programs;
	__u32 contexts;
	__u32 queues;
	__u32 jobs;
	__u32 statuses;
	__u64 memory;
	__u64 engine_memory;
};

/**
 * struct drm_weft_tenant_info - the tenant of this file
 * @cgroup: its cgroup's id, which is the inode number of the cgroup's directory
 * @weight: its share of the engine, against those of other busy tenants
 * @pad: zero
 * @used: how much of each limit it holds
 */
struct drm_weft_tenant_info {
	__u64 cgroup;
	__u32 weight;
	__u32 pad;
	struct drm_weft_limits used;
};

/* The buffer is sealed, or is memory that was lent for reading only. */
#define DRM_WEFT_BUFFER_READ_ONLY (1u << 0)
/* It is a caller's pages or another device's dma-buf, so it is mapped through its owner. */
#define DRM_WEFT_BUFFER_FOREIGN (1u << 1)
/* It did not survive a firmware restart. Submits that name it fail with ECANCELED. */
#define DRM_WEFT_BUFFER_LOST (1u << 2)

/**
 * struct drm_weft_buffer_info - a buffer, such as one that has just been imported
 * @size: its bytes
 * @domain: an enum drm_weft_domain
 * @flags: DRM_WEFT_BUFFER_*
 */
struct drm_weft_buffer_info {
	__u64 size;
	__u32 domain;
	__u32 flags;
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
	DRM_WEFT_QUERY_TENANT, /* struct drm_weft_tenant_info */
	DRM_WEFT_QUERY_BUFFER, /* struct drm_weft_buffer_info */
};

/**
 * struct drm_weft_query - read a description
 * @type: an enum drm_weft_query_type
 * @id: the context or the buffer's handle, for those two types; otherwise zero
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

/* Jobs may only read the pages, which therefore need not be writable. */
#define DRM_WEFT_USERPTR_READ_ONLY (1u << 0)

/**
 * struct drm_weft_buffer_userptr - make a shared buffer of the caller's own pages
 * @pointer: the first page; a multiple of the page size
 * @size: bytes; a multiple of the page size, and not zero
 * @flags: DRM_WEFT_USERPTR_*
 * @handle: out: a GEM handle
 *
 * The pages are pinned until the buffer is freed, and stay the buffer's whatever happens to the
 * mapping. EOPNOTSUPP without DRM_WEFT_FEATURE_USERPTR; EFAULT for memory that cannot be pinned for
 * long, such as a writable mapping of a file on disk; ENOMEM past RLIMIT_MEMLOCK, unless the caller
 * has CAP_IPC_LOCK.
 */
struct drm_weft_buffer_userptr {
	__u64 pointer;
	__u64 size;
	__u32 flags;
	__u32 handle;
};

/**
 * struct drm_weft_buffer_seal - make a buffer read-only, for everyone and for ever
 * @handle: the buffer. EINVAL if it is DRM_WEFT_BUFFER_FOREIGN. Sealing twice is harmless.
 * @flags: none yet
 *
 * It fails with EBUSY while anything could write to the buffer: any mapping, a job with a writable
 * region that has not ended, an earlier export, or a firmware that was given up and is not yet
 * known to have stopped. So fill, wait, unmap, seal, and then share.
 * Afterwards mmap() and mprotect() with PROT_WRITE, and writable regions, fail with EACCES.
 */
struct drm_weft_buffer_seal {
	__u32 handle;
	__u32 flags;
};

/**
 * struct drm_weft_buffer_mmap_offset - prepare to map a shared buffer that is not foreign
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
 * @DRM_WEFT_SYNC_FILE: for waits only. The handle is a sync_file descriptor, and the point is zero.
 *
 * A batch's waits are looked up before any of its signals is installed, and a syncobj or point that
 * has no fence by then is refused with EINVAL. A timeline, and a merge of sync_files, drop the
 * fences that have signalled, and a merge keeps only a queue's last, so those are not sure to pass
 * a failure on.
 */
enum drm_weft_sync_type {
	DRM_WEFT_SYNC_JOB,
	DRM_WEFT_SYNC_BATCH,
	DRM_WEFT_SYNC_BINARY,
	DRM_WEFT_SYNC_TIMELINE,
	DRM_WEFT_SYNC_FILE,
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

/* Fail with EBUSY instead of waiting, with too many jobs or while the device is recovering. */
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
 * @deadline_ns: when to fail with ETIME, by the caller's CLOCK_MONOTONIC. 0 only polls.
 * @acks: struct drm_weft_ack_range
 * @fault: out: the outcome; for a batch, its first failure. The call itself succeeds either way.
 * @fault_seq: out: the job that @fault is about, or 0 if none failed
 * @start_ns: out: when the job or batch first ran; 0 if it never did. It is by the firmware's
 *	CLOCK_MONOTONIC, which on the PCI link is the host's and not the guest's.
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
 * @flags: none yet
 * @pad: zero
 */
struct drm_weft_ack {
	struct drm_weft_array acks;
	__u32 flags;
	__u32 pad;
};

/**
 * struct drm_weft_cancel - end jobs early, whether they are waiting or running
 * @queue: their queue
 * @flags: none yet
 * @first: the lowest sequence number
 * @last: the highest; not below @first. Jobs that have ended or are not yet submitted are skipped.
 *
 * The call does not wait. Each job still ends in its turn, with WEFT_FAULT_CANCELLED unless it
 * ended first, and without waiting any longer for its dependencies. Its dependants fail.
 */
struct drm_weft_cancel {
	__u32 queue;
	__u32 flags;
	__u64 first;
	__u64 last;
};

/**
 * struct drm_weft_job_export - get a job's fence as a sync_file, to poll or to pass on
 * @queue: the queue
 * @flags: none yet
 * @seq: the job; ENOENT if it has been acknowledged or was never submitted
 * @fd: out: the sync_file, with O_CLOEXEC. It is readable once the job, and so all before it on the
 *	queue, have ended, and carries that one job's error.
 * @pad: zero
 */
struct drm_weft_job_export {
	__u32 queue;
	__u32 flags;
	__u64 seq;
	__s32 fd;
	__u32 pad;
};

/**
 * struct drm_weft_wait_reset - wait until no job that has failed so far can still touch its memory
 * @deadline_ns: when to fail with ETIME, by the caller's CLOCK_MONOTONIC. 0 only polls.
 * @flags: none yet
 * @pad: zero
 *
 * A job that ended with WEFT_FAULT_WATCHDOG or WEFT_FAULT_UNPLUGGED was given up, not stopped, and
 * a frozen firmware may resume it. Do not put the bytes of its regions to another use until this
 * call has succeeded or failed with ENODEV. Closing the buffer, or submitting again, is always
 * safe. The local link takes moments; the PCI link takes until the firmware is back.
 */
struct drm_weft_wait_reset {
	__s64 deadline_ns;
	__u32 flags;
	__u32 pad;
};

/* Forget the cgroup's settings instead, or restore the driver's defaults. The rest must be zero. */
#define DRM_WEFT_TENANT_CLEAR (1u << 0)

#define DRM_WEFT_WEIGHT_DEFAULT 100
#define DRM_WEFT_WEIGHT_MAX 10000

/**
 * struct drm_weft_tenant_set - make a cgroup and those below it one tenant, with settings
 * @cgroup: its id, or 0 for the defaults of all tenants
 * @flags: DRM_WEFT_TENANT_*
 * @weight: up to DRM_WEFT_WEIGHT_MAX. 0, here and in each limit, stands for the default.
 * @limits: a tenant that already holds more keeps it, and gets nothing new
 *
 * It needs CAP_SYS_ADMIN (EACCES), replaces earlier settings, and lasts as long as the device.
 * Files that are open stay with their tenant.
 */
struct drm_weft_tenant_set {
	__u64 cgroup;
	__u32 flags;
	__u32 weight;
	struct drm_weft_limits limits;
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
	DRM_WEFT_CANCEL,
	DRM_WEFT_JOB_EXPORT,
	DRM_WEFT_WAIT_RESET,
	DRM_WEFT_BUFFER_USERPTR,
	DRM_WEFT_BUFFER_SEAL,
	DRM_WEFT_TENANT_SET,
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
#define DRM_IOCTL_WEFT_CANCEL DRM_WEFT_IOW(CANCEL, cancel)
#define DRM_IOCTL_WEFT_JOB_EXPORT DRM_WEFT_IOWR(JOB_EXPORT, job_export)
#define DRM_IOCTL_WEFT_WAIT_RESET DRM_WEFT_IOW(WAIT_RESET, wait_reset)
#define DRM_IOCTL_WEFT_BUFFER_USERPTR DRM_WEFT_IOWR(BUFFER_USERPTR, buffer_userptr)
#define DRM_IOCTL_WEFT_BUFFER_SEAL DRM_WEFT_IOW(BUFFER_SEAL, buffer_seal)
#define DRM_IOCTL_WEFT_TENANT_SET DRM_WEFT_IOW(TENANT_SET, tenant_set)

#ifdef __cplusplus
}
#endif

#endif
