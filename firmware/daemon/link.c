// SPDX-License-Identifier: MIT
/* A link's generations and rings, of which the guest can change any byte at any time. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/link.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define FULL_BARRIER() __atomic_thread_fence(__ATOMIC_SEQ_CST)

#define MAX_COMPLAINTS 8 /* per VM, so that a guest cannot fill the host's log */
#define DISCARD_STEP (64ull << 20) /* bytes between heartbeats: freeing pages is slow */

static void ring_guest(struct weftd_link *link)
{
	/* It fails only if the count is full, and then an interrupt is pending anyway. */
	eventfd_write(link->fds[WEFTD_FD_INTERRUPT], 1);
}

void weftd_links_beat(struct weftd_worker *worker)
{
	uint64_t now = weftd_now_ns();

	if (now - worker->beat_ns < WEFT_LINK_HEARTBEAT_MS * NS_PER_MS / 10)
		return;
	worker->beat_ns = now;
	for (struct weftd_link *link = worker->links; link; link = link->next)
		STORE(link->control->firmware.heartbeat, ++link->heartbeat);
}

int weftd_link_discard(struct weftd_link *link, uint64_t address, uint64_t size)
{
	for (uint64_t done = 0; done < size; done += DISCARD_STEP) {
		uint64_t step = size - done < DISCARD_STEP ? size - done : DISCARD_STEP;

		if (TEMP_FAILURE_RETRY(fallocate(link->fds[WEFTD_FD_MEMORY],
						 FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
						 (off_t)(address + done), (off_t)step)))
			return -errno;
		weftd_links_beat(link->worker);
	}
	return 0;
}

/* Only to save memory: each new buffer is cleared by itself. */
static void discard_heap(struct weftd_link *link)
{
	weftd_link_discard(link, WEFT_LINK_HEAP_OFFSET,
			   link->worker->options->memory - WEFT_LINK_HEAP_OFFSET);
}

static void end_generation(struct weftd_link *link)
{
	link->state = WEFTD_LINK_DRAINING;
	link->has_replies = false;
	weftd_jobs_cancel(link);
}

static void reset(struct weftd_link *link, const char *why)
{
	if (link->nr_complaints < MAX_COMPLAINTS)
		warnx("VM %u: %s, so its link is reset%s", link->vm, why,
		      ++link->nr_complaints == MAX_COMPLAINTS ? "; no more will be logged" : "");
	end_generation(link);
}

static void announce(struct weftd_link *link)
{
	struct weft_link_control *control = link->control;
	uint32_t start = LOAD(control->driver.start), stop = LOAD(control->driver.stop);

	weftd_objects_destroy(link);
	do
		link->generation++;
	while (!link->generation || link->generation == start || link->generation == stop);
	link->state = WEFTD_LINK_ANNOUNCED;
	STORE(control->firmware.generation, link->generation);
	ring_guest(link);
}

static bool stop_asked(const struct weftd_link *link)
{
	return LOAD(link->control->driver.stop) == link->generation;
}

static void try_start(struct weftd_link *link)
{
	struct weft_link_driver *driver = &link->control->driver;
	uint32_t version;

	if (LOAD(driver->start) != link->generation)
		return;
	version = LOAD(driver->version);
	if (version != WEFT_LINK_VERSION) {
		if (!link->wrong_version)
			warnx("VM %u: its driver speaks link version %u, and weftd %s speaks %u",
			      link->vm, version, WEFTD_RELEASE, WEFT_LINK_VERSION);
		link->wrong_version = true;
		return;
	}
	if (LOAD(driver->flags) & WEFT_LINK_START_FRESH)
		discard_heap(link);
	link->request_head = 0;
	link->reply_tail = 0;
	link->state = WEFTD_LINK_RUNNING;
}

static void copy_from_ring(const struct weftd_link *link, void *to, uint32_t size)
{
	uint32_t at = link->request_head % WEFT_LINK_REQUEST_RING_SIZE;
	uint32_t room = WEFT_LINK_REQUEST_RING_SIZE - at, first = size < room ? size : room;

	memcpy(to, link->control->request_ring + at, first);
	memcpy((char *)to + first, link->control->request_ring, size - first);
	/* The compiler must not read the ring again in place of the copy. */
	__asm__ volatile("" : : "r"(to) : "memory");
}

/* Handles the first request in @available bytes. Returns why the link must be reset, or NULL. */
static const char *take_request(struct weftd_link *link, uint32_t available)
{
	uint32_t unread = link->reply_tail - LOAD(link->control->replies.head);
	union {
		struct weft_link_request header;
		char bytes[WEFT_LINK_MAX_REQUEST];
	} request;
	uint32_t size;

	if (available > WEFT_LINK_REQUEST_RING_SIZE || unread > WEFT_LINK_REPLY_RING_SIZE)
		return "a ring's indices are too far apart";
	if (link->nr_jobs + unread / sizeof(struct weft_link_reply) >= WEFT_LINK_MAX_PENDING)
		return "too many requests are pending";
	copy_from_ring(link, &size, sizeof(size));
	if (size % 8 || size < sizeof(request.header) || size > sizeof(request) || size > available)
		return "a request has an impossible size";
	copy_from_ring(link, &request, size);
	request.header.size = size;

	link->request_head += size;
	STORE(link->control->requests.head, link->request_head);
	return weftd_request_handle(link, &request.header) ? "the worker is out of memory" : NULL;
}

static uint32_t request_bytes(const struct weftd_link *link)
{
	return LOAD(link->control->requests.tail) - link->request_head;
}

static void take_requests(struct weftd_link *link)
{
	uint32_t available = request_bytes(link);
	uint64_t start;

	if (!available)
		return;
	STORE(link->control->requests.wake, 0);
	start = weftd_now_ns();
	do {
		const char *flaw = take_request(link, available);

		if (flaw) {
			reset(link, flaw);
			return;
		}
		available = request_bytes(link);
	} while (available && weftd_now_ns() - start < WEFTD_SLICE_NS);
}

void weftd_link_serve(struct weftd_link *link)
{
	if (link->state != WEFTD_LINK_DRAINING && stop_asked(link))
		end_generation(link);
	if (link->state == WEFTD_LINK_DRAINING && !link->nr_jobs && !link->detached)
		announce(link);
	if (link->state == WEFTD_LINK_ANNOUNCED)
		try_start(link);
	if (link->state == WEFTD_LINK_RUNNING)
		take_requests(link);
}

void weftd_link_reply(struct weftd_link *link, const struct weft_link_reply *reply)
{
	_Static_assert(WEFT_LINK_REPLY_RING_SIZE % sizeof(*reply) == 0,
		       "no reply straddles the end");

	if (link->state != WEFTD_LINK_RUNNING)
		return;
	memcpy(link->control->reply_ring + link->reply_tail % WEFT_LINK_REPLY_RING_SIZE, reply,
	       sizeof(*reply));
	link->reply_tail += sizeof(*reply);
	link->has_replies = true;
}

void weftd_link_publish(struct weftd_link *link)
{
	if (!link->has_replies)
		return;
	link->has_replies = false;
	STORE(link->control->replies.tail, link->reply_tail);
	/* Either the driver sees the tail after setting its flag, or we see the flag. */
	FULL_BARRIER();
	if (LOAD(link->control->replies.wake))
		ring_guest(link);
}

bool weftd_link_may_sleep(struct weftd_link *link)
{
	if (link->state == WEFTD_LINK_DRAINING || stop_asked(link))
		return false;
	if (link->state == WEFTD_LINK_ANNOUNCED)
		return true;
	STORE(link->control->requests.wake, 1);
	/* Either the driver sees the flag after storing its tail, or we see the tail. */
	FULL_BARRIER();
	return !request_bytes(link);
}

static void free_link(struct weftd_link *link)
{
	if (link->control != MAP_FAILED)
		munmap(link->control, link->worker->options->memory);
	weft_fw_tenant_destroy(link->tenant);
	free(link);
}

static void close_all(const int *fds)
{
	for (int i = 0; i < WEFTD_NR_FDS; i++)
		close(fds[i]);
}

int weftd_link_create(struct weftd_worker *worker, uint32_t vm, const int *fds,
		      struct weftd_link **out)
{
	struct weftd_link *link = malloc(sizeof(*link));
	struct weft_link_firmware *firmware;

	if (!link)
		goto close_fds;
	*link = (struct weftd_link){ .worker = worker, .vm = vm, .state = WEFTD_LINK_DRAINING };
	memcpy(link->fds, fds, sizeof(link->fds));
	/* The host cannot tell who in a guest may have a high priority. */
	link->tenant = weft_fw_tenant_create(WEFT_FW_PRIORITY_NORMAL);
	link->control = mmap(NULL, worker->options->memory, PROT_READ | PROT_WRITE, MAP_SHARED,
			     fds[WEFTD_FD_MEMORY], 0);
	if (!link->tenant || link->control == MAP_FAILED)
		goto free_link;
	/* A tenant's data does not belong in a core file. */
	madvise(link->control, worker->options->memory, MADV_DONTDUMP);

	firmware = &link->control->firmware;
	firmware->job_timeout_ms = worker->options->job_timeout_ms;
	snprintf(firmware->release, sizeof(firmware->release), "%s", WEFTD_RELEASE);
	firmware->engine = *weft_fw_engine(worker->fw);
	/* These outlive a worker only here. A guest that forges them confuses nobody but itself. */
	link->generation = LOAD(firmware->generation);
	link->heartbeat = LOAD(firmware->heartbeat);
	*out = link;
	return 0;

free_link:
	free_link(link);
close_fds:
	close_all(fds);
	return -ENOMEM;
}

void weftd_link_detach(struct weftd_link *link)
{
	link->detached = true;
	end_generation(link);
}

void weftd_link_destroy(struct weftd_link *link, bool vm_is_gone)
{
	weftd_objects_destroy(link);
	/* The last close would free the pages in one go, with no heartbeat for the other VMs. */
	if (vm_is_gone)
		discard_heap(link);
	close_all(link->fds);
	free_link(link);
}
