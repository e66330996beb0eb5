// SPDX-License-Identifier: MIT
/* A link's generations and rings, of which a guest can change any byte at any time. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/link.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define FULL_BARRIER() __atomic_thread_fence(__ATOMIC_SEQ_CST)

#define JOBS_PER_CLOCK 16
#define MAX_LOCAL_CHARGE_NS (16 * WEFTD_SLICE_NS)
#define MAX_COMPLAINTS 8 /* per VM, so that a guest cannot fill the host's log */

static void ring_driver(struct weftd_link *link)
{
	/* An eventfd fails only if its count is full, and then an interrupt is pending anyway. */
	if (weftd_link_is_local(link))
		ioctl(link->fds[WEFTD_FD_INTERRUPT], WEFT_LOCAL_INTERRUPT, 0);
	else
		eventfd_write(link->fds[WEFTD_FD_INTERRUPT], 1);
}

void weftd_link_beat(struct weftd_link *link)
{
	STORE(link->control->firmware.heartbeat, ++link->heartbeat);
}

static const char *name_of(const struct weftd_link *link, char name[static 16])
{
	snprintf(name, 16, "VM %u", link->id);
	return weftd_link_is_local(link) ? "this host" : name;
}

static void unmap_heap(struct weftd_link *link)
{
	if (link->heap)
		munmap(link->heap, link->port->memory - WEFT_LINK_HEAP_OFFSET);
	link->heap = NULL;
}

/* The local link's mapping is good for one generation, and a VM's for ever. */
static bool map_heap(struct weftd_link *link)
{
	void *heap;

	if (link->heap && !weftd_link_is_local(link))
		return true;
	unmap_heap(link);
	heap = mmap(NULL, link->port->memory - WEFT_LINK_HEAP_OFFSET, PROT_READ | PROT_WRITE,
		    MAP_SHARED, link->fds[WEFTD_FD_MEMORY], WEFT_LINK_HEAP_OFFSET);
	link->heap = heap == MAP_FAILED ? NULL : heap;
	return link->heap;
}

static void destroy_objects(struct weftd_link *link)
{
	weftd_programs_destroy(link);
	weftd_queues_destroy(link);
	weftd_tenants_destroy(link);
	weftd_buffers_destroy(link);
}

static void end_generation(struct weftd_link *link)
{
	link->state = WEFTD_LINK_DRAINING;
	link->has_replies = false;
	weftd_jobs_cancel(link);
}

static void reset(struct weftd_link *link, const char *why)
{
	char name[16];

	if (link->nr_complaints < MAX_COMPLAINTS)
		warnx("%s: %s, so its link is reset%s", name_of(link, name), why,
		      ++link->nr_complaints == MAX_COMPLAINTS ? "; no more will be logged" : "");
	end_generation(link);
}

static void announce(struct weftd_link *link)
{
	struct weft_link_control *control = link->control;
	uint32_t start = LOAD(control->driver.start), stop = LOAD(control->driver.stop);

	destroy_objects(link);
	do
		link->generation++;
	while (!link->generation || link->generation == start || link->generation == stop);
	link->state = WEFTD_LINK_ANNOUNCED;
	STORE(control->firmware.generation, link->generation);
	ring_driver(link);
}

static bool stop_asked(const struct weftd_link *link)
{
	return LOAD(link->control->driver.stop) == link->generation;
}

static void try_start(struct weftd_link *link)
{
	struct weft_link_driver *driver = &link->control->driver;
	uint32_t version;
	char name[16];

	if (LOAD(driver->start) != link->generation)
		return;
	version = LOAD(driver->version);
	if (version != WEFT_LINK_VERSION) {
		if (!link->wrong_version)
			warnx("%s: its driver speaks link version %u, and weftd %s speaks %u",
			      name_of(link, name), version, WEFTD_RELEASE, WEFT_LINK_VERSION);
		link->wrong_version = true;
		return;
	}
	if (!map_heap(link)) {
		reset(link, "its memory cannot be mapped");
		return;
	}
	/* This only saves memory, but it must be over before any new buffer is made. */
	if (LOAD(driver->flags) & WEFT_LINK_START_FRESH)
		weftd_heap_discard(link);
	link->blocked = link->nr_chores;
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
	int err;

	if (available > WEFT_LINK_REQUEST_RING_SIZE || unread > WEFT_LINK_REPLY_RING_SIZE)
		return "a ring's indices are too far apart";
	if (link->nr_jobs + link->nr_chores + unread / sizeof(struct weft_link_reply) >=
	    WEFT_LINK_MAX_PENDING)
		return "too many requests are pending";
	copy_from_ring(link, &size, sizeof(size));
	if (size % 8 || size < sizeof(request.header) || size > sizeof(request) || size > available)
		return "a request has an impossible size";
	copy_from_ring(link, &request, size);
	request.header.size = size;

	err = weftd_request_handle(link, &request.header);
	link->blocked = err == -EAGAIN;
	if (link->blocked)
		return NULL;
	link->request_head += size;
	STORE(link->control->requests.head, link->request_head);
	return err ? "the worker is out of memory" : NULL;
}

static uint32_t request_bytes(const struct weftd_link *link)
{
	return LOAD(link->control->requests.tail) - link->request_head;
}

bool weftd_link_has_requests(const struct weftd_link *link)
{
	return link->state == WEFTD_LINK_RUNNING && !link->blocked && request_bytes(link);
}

/* Cheap requests go in runs, since reading the clock would be much of their cost. */
static void take_requests(struct weftd_link *link, uint64_t start)
{
	STORE(link->control->requests.wake, 0);
	for (;;) {
		uint64_t jobs = link->worker->nr_jobs_taken;
		uint32_t available = request_bytes(link);
		const char *flaw;

		if (!available || link->blocked)
			return;
		flaw = take_request(link, available);
		if (flaw) {
			reset(link, flaw);
			return;
		}
		if ((link->worker->nr_jobs_taken == jobs || jobs % JOBS_PER_CLOCK == 0) &&
		    weftd_now_ns() - start >= WEFTD_SLICE_NS)
			return;
	}
}

static bool needs_service(const struct weftd_link *link)
{
	switch (link->state) {
	case WEFTD_LINK_DRAINING:
		return weftd_link_is_quiet(link) && !link->detached;
	case WEFTD_LINK_ANNOUNCED:
		return stop_asked(link) || LOAD(link->control->driver.start) == link->generation;
	default:
		return stop_asked(link) || weftd_link_has_requests(link);
	}
}

/*
 * The engine waits while the loop serves a link, so the link pays as if for a slice. One that has
 * had far more than its share, through a flood of requests or resets, waits for the others' jobs.
 */
void weftd_link_serve(struct weftd_link *link)
{
	struct weft_fw *fw = link->worker->fw;
	uint64_t start, spent;

	if (!needs_service(link) || (weft_fw_busy(fw) && weft_fw_tenant_in_debt(fw, link->share) &&
				     !link->worker->draining))
		return;
	start = weftd_now_ns();
	if (link->state != WEFTD_LINK_DRAINING && stop_asked(link))
		end_generation(link);
	if (link->state == WEFTD_LINK_DRAINING && weftd_link_is_quiet(link))
		announce(link);
	if (link->state == WEFTD_LINK_ANNOUNCED)
		try_start(link);
	if (weftd_link_has_requests(link))
		take_requests(link, start);
	/*
	 * The host's own driver asks for nothing slow, so a long turn means that the worker was
	 * stopped or starved. Paying for that would hold up all local requests as long again.
	 */
	spent = weftd_now_ns() - start;
	if (weftd_link_is_local(link) && spent > MAX_LOCAL_CHARGE_NS)
		spent = MAX_LOCAL_CHARGE_NS;
	weft_fw_tenant_charge(fw, link->share, spent);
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
		ring_driver(link);
}

bool weftd_link_may_sleep(struct weftd_link *link)
{
	/* The end of a chore wakes the loop too. */
	if (link->state == WEFTD_LINK_DRAINING)
		return link->nr_chores;
	if (stop_asked(link))
		return false;
	if (link->state == WEFTD_LINK_ANNOUNCED)
		return link->wrong_version || !needs_service(link);
	STORE(link->control->requests.wake, 1);
	/* Either the driver sees the flag after storing its tail, or we see the tail. */
	FULL_BARRIER();
	return !weftd_link_has_requests(link);
}

/* With no budget given, no link can take another's part, however many there come to be. */
static uint64_t engine_budget(const struct weftd_link *link)
{
	const struct weftd_options *options = link->worker->options;
	uint64_t all = weft_fw_engine(link->worker->fw)->memory_size;
	uint64_t budget = link->port->engine_memory, nr_links = 0;

	if (budget)
		return budget < all ? budget : all;
	for (uint32_t i = 0; i < options->nr_ports; i++) {
		const struct weftd_port *port = &options->ports[i];
		uint64_t promised = port->engine_memory * port->max_links;

		all -= promised < all ? promised : all;
		nr_links += port->engine_memory ? 0 : port->max_links;
	}
	return all / (nr_links ?: 1) / WEFT_LINK_PAGE_SIZE * WEFT_LINK_PAGE_SIZE;
}

static void describe(struct weftd_link *link)
{
	struct weft_link_firmware *firmware = &link->control->firmware;
	struct weft_engine_desc engine = *weft_fw_engine(link->worker->fw);

	engine.memory_size = link->engine_memory.limit;
	firmware->engine = engine;
	firmware->job_timeout_ms = link->worker->options->job_timeout_ms;
	snprintf(firmware->release, sizeof(firmware->release), "%s", WEFTD_RELEASE);
}

static void close_all(const int *fds)
{
	for (int i = 0; i < WEFTD_NR_FDS; i++)
		close(fds[i]);
}

int weftd_link_create(struct weftd_worker *worker, const struct weftd_order *order, const int *fds,
		      struct weftd_link **out)
{
	const struct weftd_port *port = &worker->options->ports[order->port];
	struct weftd_link *link = malloc(sizeof(*link));

	if (!link)
		goto close_fds;
	*link = (struct weftd_link){
		.worker = worker,
		.port = port,
		.id = order->link,
		.state = WEFTD_LINK_DRAINING,
		/* The host's own driver limits how many objects each of its tenants has. */
		.private_memory.limit = port->socket ? port->private_memory : UINT64_MAX,
	};
	memcpy(link->fds, fds, sizeof(link->fds));
	weft_list_init(&link->idle_tenants);
	weft_list_init(&link->chores);
	link->engine_memory.limit = engine_budget(link);
	/* Clearing a range leaves its pinned pages behind, so buffers that overlap add up. */
	link->shared_memory.limit =
		weft_fw_needs_pages(worker->fw) ? port->memory - WEFT_LINK_HEAP_OFFSET : UINT64_MAX;

	/* The host cannot tell who in a guest may have a high priority, so a VM has a cap. */
	link->share =
		weft_fw_tenant_create(port->socket ? port->max_priority : WEFT_FW_PRIORITY_HIGH);
	if (!link->share)
		goto free_link;
	weft_fw_tenant_set_weight(link->share, port->weight);
	link->control = mmap(NULL, WEFT_LINK_HEAP_OFFSET, PROT_READ | PROT_WRITE, MAP_SHARED,
			     fds[WEFTD_FD_MEMORY], 0);
	if (link->control == MAP_FAILED)
		goto destroy_share;

	describe(link);
	/* These outlive a worker only here. A guest that forges them confuses nobody but itself. */
	link->generation = LOAD(link->control->firmware.generation);
	link->heartbeat = LOAD(link->control->firmware.heartbeat);
	*out = link;
	return 0;

destroy_share:
	weft_fw_tenant_destroy(link->share);
free_link:
	free(link);
close_fds:
	close_all(fds);
	return -ENOMEM;
}

void weftd_link_detach(struct weftd_link *link)
{
	link->detached = true;
	end_generation(link);
}

void weftd_link_destroy(struct weftd_link *link)
{
	destroy_objects(link);
	unmap_heap(link);
	munmap(link->control, WEFT_LINK_HEAP_OFFSET);
	close_all(link->fds);
	weft_fw_tenant_destroy(link->share);
	free(link);
}
