/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The protocol between the driver and the firmware.
 *
 * A link is a piece of shared memory and a doorbell in each direction. The memory starts with a
 * struct weft_link_control: the driver puts requests on one ring, and the firmware answers each of
 * them exactly once on the other. Everything is little-endian, and padding and unknown flags must
 * be zero. Neither side trusts the other: each keeps its own copy of the fields that it writes,
 * reads the other's once, and copies a message out of its ring before looking at it.
 */
#ifndef _UAPI_WEFT_LINK_H
#define _UAPI_WEFT_LINK_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "weft_cmd.h"

/**
 * DOC: Transports
 *
 * On the PCI link the memory is BAR2 of an ivshmem-doorbell device with one vector, and the
 * firmware is both the ivshmem server and a peer. The driver rings by writing peer << 16 to the
 * Doorbell register, and the firmware by signalling the eventfd of the guest's vector 0. Shared
 * buffers live in the heap, which runs from WEFT_LINK_HEAP_OFFSET to the end of the BAR. The driver
 * decides what goes where in it.
 *
 * On the local link the firmware is a process of the same kernel, and gets a link file from
 * WEFT_CONTROL_ATTACH. The driver rings through an eventfd, and the firmware with
 * WEFT_LOCAL_INTERRUPT. On both links a buffer's address is an offset in the file that the firmware
 * maps the control area from.
 */

/**
 * DOC: The link file
 *
 * It needs no privileges, and may be passed to a sandboxed process. It is mapped with MAP_SHARED,
 * in two parts, and neither mapping is inherited over fork():
 *
 * The control area, at offset 0, lasts as long as the file. The driver has written firmware.magic
 * and firmware.version.
 *
 * The heap, at WEFT_LINK_HEAP_OFFSET, is mapped anew for each generation, once driver.start has
 * been seen, and one mapping may cover all of it. It shows each buffer from before the request that
 * maps it until the reply that unmaps it. Touching any other address, or writing to a read-only
 * buffer, raises SIGBUS. The driver provides, clears and frees the pages, which cannot be pinned.
 * When a generation ends, the driver revokes its mappings: from then on they show a scratch page at
 * every address, so a firmware that was frozen can carry on and harm nothing.
 *
 * The file is readable when the driver has given up on a generation that the firmware had not ended
 * itself. read() then gives one struct weft_local_event, the latest. It never blocks, and fails
 * with EAGAIN if there is none. A supervisor should kill the worker that served that generation.
 *
 * The device is unplugged when the file's last descriptor and mapping are gone.
 */

/**
 * DOC: Generations
 *
 * Buffers, programs, queues and requests all belong to one generation, and end with it.
 *
 * The firmware announces a generation when it first comes up, when it has restarted, when it finds
 * that driver.stop equals the current one, and when the driver breaks the protocol. To do so it
 *
 *   1. makes sure that nothing of the old one, no thread, process or hardware, can touch the rings
 *      or a buffer again. Unanswered requests stay unanswered, and shared memory keeps its bytes;
 *   2. stores a new firmware.generation with release order. It is the old one plus 1, skipping 0
 *      and the values in driver.start and driver.stop;
 *   3. rings the doorbell, whatever the wake flag says.
 *
 * It then leaves both rings alone, indices and wake flags too, until driver.start (loaded with
 * acquire order) equals the generation. It looks at driver.stop and driver.start after announcing,
 * and after every doorbell.
 *
 * A driver that has just been loaded cannot know what an earlier one left running, so it always
 * begins by stopping: it stores the current generation, even 0, in driver.stop, rings, and waits
 * for another. It also stops when its watchdog fires, when the firmware breaks the protocol, and
 * when it is unbound. Only a new generation tells it that the old one's memory may be reused.
 *
 * To start a generation, the driver zeroes all four ring indices, sets both wake flags, writes
 * driver.version and driver.flags, stores the generation in driver.start with release order, and
 * rings. After a restart it then maps, loads and creates again all that it still holds.
 */

/**
 * DOC: Rings
 *
 * Indices count bytes and wrap at 2^32. Byte i of the stream is at i modulo the ring's size, so a
 * request may straddle the end. The producer writes whole messages and then stores the tail with
 * release order; the consumer loads the tail with acquire order, copies messages out, and then
 * stores the head with release order. It must do that before it publishes the reply to any of them,
 * since a driver that is short of room tries again when a reply comes.
 *
 * The driver has at most WEFT_LINK_MAX_PENDING requests whose replies it has not consumed, so the
 * reply ring always has room. The firmware takes every request off its ring promptly, keeping jobs
 * in queues of its own, so a long job never holds up another request.
 *
 * A consumer may clear its wake flag while it is busy or polling. Before sleeping it sets the flag,
 * issues a full barrier, and looks at the tail once more. A producer that has stored the tail
 * issues a full barrier, and rings if the flag is set. A needless doorbell is harmless.
 *
 * Requests take effect in ring order, so one may use an object whose creation is not yet answered.
 * Replies come in any order, except that the jobs of one queue are answered in the order sent.
 *
 * These break the protocol: indices further apart than the ring's size, too many pending requests,
 * and a request whose size is misaligned, out of bounds or past the tail. Any other bad request
 * (unknown operation, wrong size for it, bad flags, an id that is out of range, unknown or already
 * in use) changes nothing and is answered with WEFT_FAULT_MALFORMED.
 */

/**
 * DOC: Heartbeat
 *
 * While any request is unanswered, the firmware changes firmware.heartbeat at least once every
 * WEFT_LINK_HEARTBEAT_MS, for as long as it is making progress. When idle it need not. The driver
 * gives up on a generation after WEFT_LINK_WATCHDOG_MS with neither a heartbeat nor a reply.
 *
 * A heartbeat does not buy unlimited time. The driver cancels a job that has been first in its
 * queue for many times @job_timeout_ms. It gives up on the generation if that job is still not
 * answered some seconds later, or if any other request takes as long.
 */

#define WEFT_LINK_MAGIC 0x4b4e494c54464557ull /* "WEFTLINK" */
#define WEFT_LINK_VERSION 2

#define WEFT_LINK_HEARTBEAT_MS 250
#define WEFT_LINK_WATCHDOG_MS 2000

#define WEFT_LINK_MAX_PENDING 1024
#define WEFT_LINK_MAX_REQUEST (32u << 10) /* bytes */
#define WEFT_LINK_REQUEST_RING_SIZE (512u << 10)
#define WEFT_LINK_REPLY_RING_SIZE (64u << 10)
#define WEFT_LINK_HEAP_OFFSET (2u << 20)
#define WEFT_LINK_PAGE_SIZE 4096 /* addresses and sizes of buffers are multiples of this */

/* The driver chooses ids, from 0 up to these limits. An id is free again once it is destroyed. */
#define WEFT_LINK_MAX_BUFFERS (1u << 20)
#define WEFT_LINK_MAX_PROGRAMS (1u << 18)
#define WEFT_LINK_MAX_QUEUES (1u << 15)

/**
 * struct weft_link_firmware - what the firmware says of itself
 * @magic: WEFT_LINK_MAGIC. It and @version are written before the driver can see the memory, and
 *	keep their places in every version.
 * @version: WEFT_LINK_VERSION. A driver declines any other than its own.
 * @peer: PCI link: the firmware's ivshmem peer id. Written together with @magic.
 * @generation: 0 until the first is announced
 * @heartbeat: any value; only a change matters
 * @features: compatible additions to this version; none yet. A driver ignores unknown bits.
 * @job_timeout_ms: engine time after which a job fails with WEFT_FAULT_TIMEOUT
 * @release: the firmware's release, such as "1.2.0", for people; NUL-terminated
 * @engine: the engine
 * @reserved: zero
 *
 * @features to @engine are written before the first generation, and are the same in all later ones.
 */
struct weft_link_firmware {
	__u64 magic;
	__u32 version;
	__u32 peer;
	__u32 generation;
	__u32 heartbeat;
	__u32 features;
	__u32 job_timeout_ms;
	char release[32];
	struct weft_engine_desc engine;
	__u32 reserved[112];
};

/* The driver holds no buffers from earlier generations: the firmware may discard the whole heap. */
#define WEFT_LINK_START_FRESH (1u << 0)

/**
 * struct weft_link_driver - what the driver asks of the firmware
 * @stop: the generation to end
 * @start: the generation whose rings are ready
 * @version: the driver's WEFT_LINK_VERSION. The firmware serves no other than its own.
 * @flags: WEFT_LINK_START_*, acted on before the generation's first request
 * @reserved: zero
 */
struct weft_link_driver {
	__u32 stop;
	__u32 start;
	__u32 version;
	__u32 flags;
	__u32 reserved[28];
};

/**
 * struct weft_link_ring - the state of a ring, with each side's part in its own cache lines
 * @tail: bytes produced
 * @producer_pad: zero
 * @head: bytes consumed
 * @wake: non-zero if the consumer wants a doorbell for new messages
 * @consumer_pad: zero
 */
struct weft_link_ring {
	__u32 tail;
	__u32 producer_pad[31];
	__u32 head;
	__u32 wake;
	__u32 consumer_pad[30];
};

/**
 * struct weft_link_control - the start of a link's memory, all zero when new
 * @firmware: written by the firmware
 * @driver: written by the driver
 * @requests: the state of @request_ring
 * @replies: the state of @reply_ring
 * @reserved: zero
 * @reply_ring: a stream of struct weft_link_reply
 * @request_ring: a stream of requests, each starting with a struct weft_link_request
 */
struct weft_link_control {
	struct weft_link_firmware firmware;
	struct weft_link_driver driver;
	struct weft_link_ring requests;
	struct weft_link_ring replies;
	__u8 reserved[2432];
	__u8 reply_ring[WEFT_LINK_REPLY_RING_SIZE];
	__u8 request_ring[WEFT_LINK_REQUEST_RING_SIZE];
};

/**
 * enum weft_link_op - what a request asks for
 * @WEFT_LINK_BUFFER_MAP: struct weft_link_buffer_map
 * @WEFT_LINK_BUFFER_ALLOC: struct weft_link_buffer_alloc
 * @WEFT_LINK_BUFFER_UNMAP: a bare header. Destroys a buffer of either kind. The reply promises that
 *	the firmware will not touch it again. Its bytes are no longer wanted, so on the PCI link the
 *	firmware gives the pages back to the host before it replies.
 * @WEFT_LINK_PROGRAM_LOAD: struct weft_link_program_load
 * @WEFT_LINK_PROGRAM_FREE: a bare header
 * @WEFT_LINK_QUEUE_CREATE: struct weft_link_queue_create
 * @WEFT_LINK_QUEUE_DESTROY: a bare header
 * @WEFT_LINK_JOB: struct weft_link_job
 * @WEFT_LINK_CANCEL: struct weft_link_cancel
 * @WEFT_LINK_TENANT_WEIGHT: struct weft_link_tenant_weight
 * @WEFT_LINK_PING: a bare header, with id 0. It does nothing, and is answered at once.
 *
 * The driver destroys nothing that an unanswered job uses. If one does so anyway, the firmware may
 * refuse or keep the object until the job ends, and must come to no harm. A request that creates
 * something may fail with WEFT_FAULT_NO_MEMORY; a valid one that destroys something never fails.
 */
enum weft_link_op {
	WEFT_LINK_BUFFER_MAP = 1,
	WEFT_LINK_BUFFER_ALLOC,
	WEFT_LINK_BUFFER_UNMAP,
	WEFT_LINK_PROGRAM_LOAD,
	WEFT_LINK_PROGRAM_FREE,
	WEFT_LINK_QUEUE_CREATE,
	WEFT_LINK_QUEUE_DESTROY,
	WEFT_LINK_JOB,
	WEFT_LINK_CANCEL,
	WEFT_LINK_TENANT_WEIGHT,
	WEFT_LINK_PING,
};

/**
 * struct weft_link_request - the start of every request
 * @size: bytes in the whole request: a multiple of 8, from this header's size up to
 *	WEFT_LINK_MAX_REQUEST
 * @op: an enum weft_link_op
 * @cookie: the driver's own, returned in the reply
 * @id: the buffer, program or queue that the request is about; the queue, for JOB and CANCEL
 * @flags: see the operation; otherwise zero
 */
struct weft_link_request {
	__u32 size;
	__u32 op;
	__u64 cookie;
	__u32 id;
	__u32 flags;
};

/*
 * The memory must read as zero before the reply. On the PCI link this is set for every new buffer,
 * because the host can punch a hole far faster than a guest can write one. It is clear when a
 * buffer is mapped again after a restart, and always on the local link.
 */
#define WEFT_LINK_MAP_ZERO (1u << 0)

/**
 * struct weft_link_buffer_map - make a range of shared memory a buffer
 * @request: with WEFT_LINK_MAP_* flags
 * @address: where it starts in the link's memory. All of it is inside the heap.
 * @size: bytes; not zero
 *
 * The firmware need not notice that two buffers overlap, but may answer WEFT_FAULT_NO_MEMORY if all
 * of them add up to more than the heap.
 */
struct weft_link_buffer_map {
	struct weft_link_request request;
	__u64 address;
	__u64 size;
};

/**
 * struct weft_link_buffer_alloc - make a zeroed buffer in the engine's own memory
 * @request: the header
 * @size: bytes; not zero
 *
 * Without WEFT_ENGINE_OWN_MEMORY, the answer is WEFT_FAULT_UNSUPPORTED.
 */
struct weft_link_buffer_alloc {
	struct weft_link_request request;
	__u64 size;
};

/**
 * struct weft_link_program_load - copy and validate a program, and reply with the verdict
 * @request: the header
 * @buffer: a shared buffer that starts with the program; the firmware keeps no hold on it
 * @size: bytes in the program, at most WEFT_CMD_MAX_SIZE
 * @tenant: whose it is, as in struct weft_link_queue_create. The firmware's copy is larger than the
 *	program, so on the local link it keeps a budget for each tenant's.
 */
struct weft_link_program_load {
	struct weft_link_request request;
	__u32 buffer;
	__u32 size;
	__u64 tenant;
};

#define WEFT_LINK_WEIGHT_DEFAULT 100
#define WEFT_LINK_WEIGHT_MAX 10000

/**
 * struct weft_link_queue_create - make a queue, which runs its jobs one by one, in order
 * @request: the header
 * @tenant: queues with the same value share one tenant's time, and a tenant exists while it has a
 *	queue. On the local link each is a tenant of the host, like a VM. On the PCI link the whole
 *	VM is one, and the firmware may divide its time by this or ignore it.
 * @priority: -1 (low), 0 (normal) or 1 (high). The firmware may lower it without saying so.
 * @weight: the tenant's share from now on, up to WEFT_LINK_WEIGHT_MAX; 0 means the default
 */
struct weft_link_queue_create {
	struct weft_link_request request;
	__u64 tenant;
	__s32 priority;
	__u32 weight;
};

/**
 * struct weft_link_tenant_weight - change a tenant's share; for one with no queue, do nothing
 * @request: the header, with id 0
 * @tenant: as in struct weft_link_queue_create
 * @weight: likewise
 * @pad: zero
 */
struct weft_link_tenant_weight {
	struct weft_link_request request;
	__u64 tenant;
	__u32 weight;
	__u32 pad;
};

#define WEFT_LINK_REGION_WRITE (1u << 0)

/**
 * struct weft_link_region - the memory for one slot of a program
 * @buffer: its id
 * @flags: WEFT_LINK_REGION_*
 * @offset: bytes from the start of the buffer; a multiple of WEFT_CMD_REGION_ALIGN
 * @size: bytes, all inside the buffer; may be zero
 */
struct weft_link_region {
	__u32 buffer;
	__u32 flags;
	__u64 offset;
	__u64 size;
};

/* Fail with WEFT_FAULT_DEPENDENCY, without running, if the queue's previous job failed. */
#define WEFT_LINK_JOB_CHAINED (1u << 0)

/**
 * struct weft_link_job - run a program, and reply when it has ended and its writes are visible
 * @request: with WEFT_LINK_JOB_* flags
 * @seq: names the job to WEFT_LINK_CANCEL. It rises within a queue, perhaps with gaps.
 * @program: its id
 * @nr_regions: at most WEFT_CMD_MAX_SLOTS
 * @regions: one per slot. Regions that do not fit the program give WEFT_FAULT_REGION.
 *
 * The driver holds a job back until all else that it waits for is done. The queue's previous job is
 * the last one sent to it in this generation, even if that was answered long ago. A job that is
 * refused counts as failed, and is still answered in its turn.
 */
struct weft_link_job {
	struct weft_link_request request;
	__u64 seq;
	__u32 program;
	__u32 nr_regions;
	struct weft_link_region regions[];
};

/**
 * struct weft_link_cancel - end some of the jobs already sent to a queue
 * @request: the header
 * @first: the lowest sequence number to cancel
 * @last: the highest
 *
 * The reply need not wait for the jobs. Each still gets its own reply, in its turn, which says
 * WEFT_FAULT_CANCELLED unless the job ended first.
 */
struct weft_link_cancel {
	struct weft_link_request request;
	__u64 first;
	__u64 last;
};

/**
 * struct weft_link_reply - the answer to one request
 * @cookie: the request's
 * @fault: the outcome; WEFT_FAULT_NONE is success
 * @start_ns: when a job first ran, by the firmware's monotonic clock; 0 if it never did
 * @end_ns: when a job ended, by the same clock
 * @busy_ns: the engine time that a job used
 * @reserved: zero
 */
struct weft_link_reply {
	__u64 cookie;
	struct weft_fault fault;
	__u64 start_ns;
	__u64 end_ns;
	__u64 busy_ns;
	__u64 reserved[2];
};

#define WEFT_CONTROL_NAME "weft-control" /* under /dev */
#define WEFT_LOCAL_MAX_HEAP (1ull << 44)

/**
 * struct weft_control_attach - make a local link; the control node's only ioctl
 * @version: in, the caller's WEFT_LINK_VERSION; out, also on failure, the driver's. If they differ,
 *	the call fails with EPROTO. It keeps its place, and the ioctl its number, in every version.
 * @flags: none yet
 * @heap_size: bytes of addresses, and so the most that all tenants' buffers and programs can take.
 *	A multiple of the page size, not zero, and at most WEFT_LOCAL_MAX_HEAP.
 * @doorbell: an eventfd, which the driver signals to wake the firmware
 * @fd: out: the link file, with O_CLOEXEC. The control node may then be closed.
 * @reserved: zero
 *
 * It needs CAP_SYS_ADMIN (EPERM), since the firmware sees every tenant's data and signals fences.
 */
struct weft_control_attach {
	__u32 version;
	__u32 flags;
	__u64 heap_size;
	__s32 doorbell;
	__s32 fd;
	__u64 reserved[5];
};

/**
 * struct weft_local_register - make a link's accel device appear
 * @flags: none yet
 * @minor: out: the N of /dev/accel/accelN
 *
 * The firmware must already be serving the link, on another thread or process, because the call
 * stops one generation and waits for the next. It fails with ETIMEDOUT after 3 s without one, and
 * can then be repeated. After it has succeeded it fails with EBUSY.
 */
struct weft_local_register {
	__u32 flags;
	__u32 minor;
};

/**
 * enum weft_local_reason - why the driver gave up on a generation
 * @WEFT_LOCAL_SILENT: neither a heartbeat nor a reply
 * @WEFT_LOCAL_STALLED: a heartbeat, but some request was never answered
 * @WEFT_LOCAL_PROTOCOL: the firmware broke the protocol
 */
enum weft_local_reason {
	WEFT_LOCAL_SILENT = 1,
	WEFT_LOCAL_STALLED,
	WEFT_LOCAL_PROTOCOL,
};

/**
 * struct weft_local_event - what read() gives on the link file
 * @generation: the one that the driver gave up on
 * @reason: an enum weft_local_reason
 */
struct weft_local_event {
	__u32 generation;
	__u32 reason;
};

#define WEFT_IOCTL_TYPE 0xbf

#define WEFT_CONTROL_ATTACH _IOWR(WEFT_IOCTL_TYPE, 0x00, struct weft_control_attach)
/* These two are for the link file. */
#define WEFT_LOCAL_REGISTER _IOWR(WEFT_IOCTL_TYPE, 0x01, struct weft_local_register)
/* The firmware's doorbell, with the argument 0. Replies are acted on before it returns. */
#define WEFT_LOCAL_INTERRUPT _IO(WEFT_IOCTL_TYPE, 0x02)

#endif
