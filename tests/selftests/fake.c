// SPDX-License-Identifier: MIT
/* A firmware on a local link of its own, which computes nothing and misbehaves on request. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fake.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define WHOLE_SIZE (WEFT_LINK_HEAP_OFFSET + FAKE_HEAP_SIZE)
#define BEAT_MS 20

static void *map(struct fake *fake, size_t size)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fake->link, 0);

	if (data == MAP_FAILED)
		err(EXIT_FAILURE, "map a link file");
	return data;
}

static void answer(struct fake *fake, uint64_t cookie, uint32_t code)
{
	struct weft_link_reply reply = { cookie, { code, WEFT_FAULT_NO_COMMAND } };

	memcpy(fake->control->reply_ring + fake->tail % WEFT_LINK_REPLY_RING_SIZE, &reply,
	       sizeof(reply));
	fake->tail += sizeof(reply);
}

static void cancel(struct fake *fake, const struct weft_link_cancel *range)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < fake->nr_jobs; i++) {
		if (fake->jobs[i].queue == range->request.id && fake->jobs[i].seq >= range->first &&
		    fake->jobs[i].seq <= range->last)
			answer(fake, fake->jobs[i].cookie, WEFT_FAULT_CANCELLED);
		else
			fake->jobs[kept++] = fake->jobs[i];
	}
	fake->nr_jobs = kept;
}

static void hold_job(struct fake *fake, const union fake_request *request)
{
	struct weft_link_job job;

	memcpy(&job, request->job, sizeof(job));
	fake->jobs[fake->nr_jobs].cookie = job.request.cookie;
	fake->jobs[fake->nr_jobs].queue = job.request.id;
	fake->jobs[fake->nr_jobs++].seq = job.seq;
}

static void take_request(struct fake *fake)
{
	const uint8_t *ring = fake->control->request_ring;
	union fake_request request;
	uint32_t op;

	for (size_t i = 0; i < sizeof(request); i++)
		((uint8_t *)&request)[i] = ring[(fake->head + i) % WEFT_LINK_REQUEST_RING_SIZE];
	fake->head += request.header.size;
	STORE(fake->control->requests.head, fake->head);
	op = request.header.op;
	if (op >= FAKE_NR_OPS)
		errx(EXIT_FAILURE, "the driver sent operation %u", op);
	fake->last[op] = request;
	fake->counts[op]++;

	if (fake->hold & 1u << op) {
		if (op == WEFT_LINK_JOB)
			hold_job(fake, &request);
		return;
	}
	if (op == WEFT_LINK_CANCEL)
		cancel(fake, &request.cancel);
	answer(fake, request.header.cookie, fake->refuse & 1u << op ? WEFT_FAULT_NO_MEMORY : 0);
}

/* Old mappings are kept, for tests to look through. */
static void start_generation(struct fake *fake)
{
	if (fake->nr_heaps == sizeof(fake->heaps) / sizeof(fake->heaps[0]))
		errx(EXIT_FAILURE, "too many generations");
	fake->heap = fake->heaps[fake->nr_heaps++] = map(fake, WHOLE_SIZE);
	fake->head = fake->tail = fake->nr_jobs = 0;
	fake->running = true;
}

static void step(struct fake *fake)
{
	struct weft_link_control *control = fake->control;
	uint32_t tail = fake->tail;
	bool announce = fake->restart || LOAD(control->driver.stop) == fake->generation;

	control->firmware.heartbeat++;
	if (announce) {
		fake->restart = fake->running = false;
		STORE(control->firmware.generation, ++fake->generation);
	} else if (!fake->running && LOAD(control->driver.start) == fake->generation) {
		start_generation(fake);
		tail = 0;
	}
	if (fake->running) {
		while (LOAD(control->requests.tail) != fake->head)
			take_request(fake);
		STORE(control->replies.tail, fake->tail);
	}
	if (announce || tail != fake->tail)
		must(call(fake->link, WEFT_LOCAL_INTERRUPT, NULL), "interrupt the driver");
}

static void *serve(void *argument)
{
	struct fake *fake = argument;
	eventfd_t count;

	while (!fake->quit) {
		pthread_mutex_lock(&fake->lock);
		if (!fake->frozen)
			step(fake);
		pthread_mutex_unlock(&fake->lock);
		if (poll(&(struct pollfd){ .fd = fake->doorbell, .events = POLLIN }, 1, BEAT_MS) >
		    0)
			eventfd_read(fake->doorbell, &count);
	}
	return NULL;
}

void fake_attach(struct fake *fake)
{
	int control = open(CONTROL_NODE, O_RDWR | O_CLOEXEC);
	struct weft_control_attach attach = { WEFT_LINK_VERSION, .heap_size = FAKE_HEAP_SIZE,
					      .doorbell = eventfd(0, EFD_CLOEXEC) };

	if (control < 0)
		err(EXIT_FAILURE, CONTROL_NODE);
	must(call(control, WEFT_CONTROL_ATTACH, &attach), "attach");
	close(control);

	*fake = (struct fake){ attach.fd, attach.doorbell, .lock = PTHREAD_MUTEX_INITIALIZER };
	fake->control = map(fake, WEFT_LINK_HEAP_OFFSET);
	fake->control->firmware.job_timeout_ms = 10000;
	strcpy(fake->control->firmware.release, "fake");
	fake->control->firmware.engine = (struct weft_engine_desc){
		"fake",
		.cmd_version = WEFT_CMD_VERSION,
		.flags = WEFT_ENGINE_OWN_MEMORY,
		.memory_size = FAKE_ENGINE_MEMORY,
	};
}

void fake_serve(struct fake *fake)
{
	must(-pthread_create(&fake->thread, NULL, serve, fake), "start a thread");
	fake->serving = true;
}

void fake_start(struct fake *fake)
{
	struct weft_local_register args = {};

	fake_attach(fake);
	fake_serve(fake);
	must(call(fake->link, WEFT_LOCAL_REGISTER, &args), "register");
	snprintf(fake->node, sizeof(fake->node), "/dev/accel/accel%u", args.minor);
}

void fake_stop(struct fake *fake)
{
	if (!fake->control)
		return;
	fake->quit = true;
	if (fake->serving)
		pthread_join(fake->thread, NULL);
	for (uint32_t i = 0; i < fake->nr_heaps; i++)
		munmap(fake->heaps[i], WHOLE_SIZE);
	munmap(fake->control, WEFT_LINK_HEAP_OFFSET);
	fake->control = NULL;
	close(fake->doorbell);
	close(fake->link);
}

int fake_open(struct fake *fake)
{
	int fd = open(fake->node, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		err(EXIT_FAILURE, "%s", fake->node);
	return fd;
}

void fake_freeze(struct fake *fake)
{
	pthread_mutex_lock(&fake->lock);
	fake->frozen = true;
	pthread_mutex_unlock(&fake->lock);
}

union fake_request fake_last(struct fake *fake, enum weft_link_op op)
{
	union fake_request request;

	pthread_mutex_lock(&fake->lock);
	request = fake->last[op];
	pthread_mutex_unlock(&fake->lock);
	return request;
}
