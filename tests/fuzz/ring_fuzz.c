// SPDX-License-Identifier: MIT
/*
 * Fuzzes weftd's side of a link. An input is a script of what a guest writes, and of when the
 * worker gets to its rings, its jobs and its chores.
 *
 * Besides what the sanitizers see, no job may reach outside the link's memory, the worker's heap
 * must stay within what the link was charged, and an honest ring must get one reply for each
 * request.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/core.h"
#include "daemon/link.h"
#include "support/encode.h"

#define MEMORY (4u << 20)
#define HEAP WEFT_LINK_HEAP_OFFSET
#define PAGE WEFT_LINK_PAGE_SIZE
/* For each refused job or chore, which the protocol's limit bounds in place of the budget. */
#define UNCHARGED_BYTES 128
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define CHECK(condition)                                               \
	do {                                                           \
		if (!(condition)) {                                    \
			printf("line %d: %s\n", __LINE__, #condition); \
			fflush(stdout);                                \
			abort();                                       \
		}                                                      \
	} while (0)

/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers' own */
size_t __sanitizer_get_allocated_size(const volatile void *memory);
int __sanitizer_install_malloc_and_free_hooks(void (*allocated)(const volatile void *, size_t),
					      void (*freed)(const volatile void *));
/* NOLINTEND(bugprone-reserved-identifier) */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct weftd_options options = {
	.nr_ports = 1,
	.ports = { { "socket", 1, WEFT_FW_WEIGHT, WEFT_FW_PRIORITY_NORMAL, MEMORY,
		     .engine_memory = 8ull * PAGE, .private_memory = 512 << 10 } },
};

static struct weftd_worker worker = { &options };
static struct weft_link_control *control;
static struct encoder programs[2];
static int memory_fd, event_fd;

static struct session {
	const uint8_t *script, *end;
	struct weftd_link *link;
	struct weftd_errand *errand; /* with the crew, which a link never gives two */
	bool errand_done;
	uint32_t tail, generation;
	uint32_t nr_sent;
	bool honest; /* the guest has kept to the protocol in this generation */
} session;

/* Of this session. The process's total would not do, since libFuzzer has a thread of its own. */
static _Thread_local uint64_t heap_bytes;

static void count_allocation(const volatile void *memory, size_t size)
{
	heap_bytes += __sanitizer_get_allocated_size(memory);
}

static void count_free(const volatile void *memory)
{
	heap_bytes -= __sanitizer_get_allocated_size(memory);
}

void weftd_crew_send(struct weftd_crew *crew, struct weftd_errand *errand)
{
	CHECK(!session.errand);
	session.errand = errand;
}

struct weftd_errand *weftd_crew_collect(struct weftd_crew *crew)
{
	struct weftd_errand *errand = session.errand;

	if (!session.errand_done)
		return NULL;
	session.errand_done = false;
	session.errand = NULL;
	return errand;
}

static int engine_alloc(struct weft_engine *engine, uint64_t size, uintptr_t *address)
{
	*address = (uintptr_t)malloc(size);
	return 0;
}

static void engine_free(struct weft_engine *engine, uintptr_t address)
{
	free((void *)address);
}

static int engine_prepare(struct weft_engine *engine, const struct weft_code *code, void **prepared)
{
	*prepared = malloc((size_t)code->nr_commands * engine->command_bytes);
	return 0;
}

static void engine_release(struct weft_engine *engine, void *prepared)
{
	free(prepared);
}

/* ASan knows whether engine memory is still there, but not where a mapping ends. */
static void engine_finish(struct weft_engine *engine, struct weft_slice *slice)
{
	const struct weft_task *task = slice->task;

	for (uint32_t i = 0; i < task->code->nr_slots; i++) {
		uint64_t size = task->code->slots[i].size;
		uintptr_t at = task->bindings[i].address - (uintptr_t)session.link->heap;

		if (size && task->bindings[i].in_engine)
			((volatile char *)task->bindings[i].address)[size - 1] = 1;
		else if (size)
			CHECK(at < MEMORY - HEAP && size <= MEMORY - HEAP - at);
	}
	slice->used_ns = slice->budget_ns;
}

/* Every job takes two slices. */
static void engine_start(struct weft_engine *engine, struct weft_slice *slice)
{
	if (slice->task->progress++)
		slice->task->command = slice->task->code->nr_commands;
}

static const struct weft_engine_ops ops = {
	.alloc = engine_alloc,
	.free = engine_free,
	.prepare = engine_prepare,
	.release = engine_release,
	.start = engine_start,
	.finish = engine_finish,
};

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static struct weft_engine engine = {
		.ops = &ops,
		.desc = { .cmd_version = WEFT_CMD_VERSION,
			  .flags = WEFT_ENGINE_OWN_MEMORY,
			  .memory_size = MEMORY,
			  .types[WEFT_KERNEL_COPY] = 1u << WEFT_CMD_U8 },
		.depth = 2,
		.command_bytes = 600,
	};

	CHECK(!weft_fw_adopt(&engine, &(struct weft_fw_options){ .slice_ns = WEFTD_SLICE_NS },
			     &worker.fw));
	CHECK(__sanitizer_install_malloc_and_free_hooks(count_allocation, count_free));
	memory_fd = memfd_create("link", 0);
	event_fd = eventfd(0, EFD_NONBLOCK);
	CHECK(memory_fd >= 0 && event_fd >= 0 && !ftruncate(memory_fd, MEMORY));
	control = mmap(NULL, MEMORY, PROT_READ | PROT_WRITE, MAP_SHARED, memory_fd, 0);
	CHECK(control != MAP_FAILED);
	/* The second is large enough to be loaded by the crew. */
	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		encoder_init(&programs[i], 1);
		for (int n = i ? 80 : 1; n--;)
			encode_copy(&programs[i], DENSE(0, 0, WEFT_CMD_U8, 16),
				    DENSE(0, PAGE - 16, WEFT_CMD_U8, 16));
	}
	return 0;
}

static uint8_t next_byte(void)
{
	return session.script < session.end ? *session.script++ : 0;
}

/* Mostly one of the values that mean something in a request, and sometimes any. */
static uint32_t next_word(void)
{
	const uint32_t words[] = { 0,
				   1,
				   2,
				   3,
				   UINT32_MAX,
				   16,
				   PAGE,
				   5 * PAGE,
				   HEAP,
				   HEAP - PAGE,
				   HEAP + 8 * PAGE,
				   MEMORY - PAGE,
				   MEMORY,
				   -PAGE,
				   programs[0].size,
				   programs[1].size };
	uint32_t choice = next_byte(), word = 0;

	if (choice < 0xf0)
		return words[choice % COUNT_OF(words)];
	for (int i = 0; i < 4; i++)
		word = word << 8 | next_byte();
	return word;
}

static void put(const void *bytes, uint32_t size)
{
	uint32_t at = session.tail % WEFT_LINK_REQUEST_RING_SIZE;
	uint32_t room = WEFT_LINK_REQUEST_RING_SIZE - at, first = size < room ? size : room;

	memcpy(control->request_ring + at, bytes, first);
	memcpy(control->request_ring, (const char *)bytes + first, size - first);
	session.tail += size;
	control->requests.tail = session.tail;
	session.honest &= ++session.nr_sent < WEFT_LINK_MAX_PENDING;
}

#define PUT(type, operation, id, ...)                                                          \
	put(&(struct weft_link_##type){ { sizeof(struct weft_link_##type), operation, 0, id }, \
					__VA_ARGS__ },                                         \
	    sizeof(struct weft_link_##type))

static void send_any(void)
{
	static const uint32_t sizes[] = { 24, 32, 40, 64, 88 };
	uint32_t words[22] = { sizes[next_byte() % COUNT_OF(sizes)], next_byte() % 13 };

	for (uint32_t i = 4; i < words[0] / sizeof(words[0]); i++)
		words[i] = next_word();
	put(words, words[0]);
}

/* A well-formed request about one of a few objects, so that requests meet each other. */
static void send_likely(void)
{
	uint32_t choice = next_byte(), id = next_byte() % 4, other = next_byte() % 4;
	struct weft_link_request bare = { sizeof(bare), WEFT_LINK_QUEUE_DESTROY, 0, id };
	const struct weft_link_region region = { other, WEFT_LINK_REGION_WRITE, 0, PAGE };
	const struct weft_link_job job = { { sizeof(job) + sizeof(region), WEFT_LINK_JOB, 0, id / 2,
					     id % 2 },
					   choice / 64,
					   choice / 16 % 4,
					   1 };
	char bytes[sizeof(job) + sizeof(region)];

	switch (choice % 16) {
	case 0:
		PUT(buffer_map, WEFT_LINK_BUFFER_MAP, id, HEAP + other % 2 * 8 * PAGE,
		    other / 2 ? MEMORY - HEAP - 8 * PAGE : 8 * PAGE);
		break;
	case 1:
		PUT(buffer_alloc, WEFT_LINK_BUFFER_ALLOC, id, (other + 1ull) * PAGE);
		break;
	case 2:
		PUT(program_load, WEFT_LINK_PROGRAM_LOAD, id, other, programs[other % 2].size,
		    choice / 16);
		break;
	case 3:
		PUT(queue_create, WEFT_LINK_QUEUE_CREATE, id, choice / 16, (int32_t)other - 1);
		break;
	case 4:
		PUT(cancel, WEFT_LINK_CANCEL, id, other, choice / 64);
		break;
	case 5 ... 7:
		bare.op = (uint32_t[]){ WEFT_LINK_BUFFER_UNMAP, WEFT_LINK_PROGRAM_FREE,
					WEFT_LINK_QUEUE_DESTROY }[choice % 16 - 5];
		put(&bare, sizeof(bare));
		break;
	default:
		memcpy(mempcpy(bytes, &job, sizeof(job)), &region, sizeof(region));
		put(bytes, sizeof(bytes));
	}
}

static void scribble(void)
{
	uint32_t *const words[] = {
		&control->requests.tail,
		&control->requests.head,
		&control->replies.head,
		&control->replies.tail,
		&control->driver.stop,
		&control->driver.start,
		&control->driver.version,
		&control->driver.flags,
		&control->firmware.generation,
		(uint32_t *)control->request_ring +
			(session.tail / 4 - next_byte()) % (WEFT_LINK_REQUEST_RING_SIZE / 4),
	};
	uint32_t *word = words[next_byte() % COUNT_OF(words)];

	*word += next_word();
	session.honest = false;
}

static void write_programs(void)
{
	for (size_t i = 0; i < COUNT_OF(programs); i++)
		memcpy((char *)control + HEAP + i * 8 * PAGE, programs[i].code, programs[i].size);
}

static void check_budgets(void)
{
	const struct weftd_link *link = session.link;

	CHECK(link->private_memory.used <= options.ports[0].private_memory);
	CHECK(link->engine_memory.used <= options.ports[0].engine_memory);
	CHECK(link->nr_jobs + link->nr_chores <= WEFT_LINK_MAX_PENDING + 1);
}

static void serve(void)
{
	weftd_link_serve(session.link);
	weftd_link_publish(session.link);
	weftd_link_may_sleep(session.link);
	check_budgets();
	CHECK(heap_bytes <=
	      session.link->private_memory.used + session.link->engine_memory.used +
		      (size_t)UNCHARGED_BYTES * (session.link->nr_jobs + session.link->nr_chores));
}

static void step(void)
{
	const struct weft_fw_result *result;

	weft_fw_step(worker.fw);
	while ((result = weft_fw_reap(worker.fw)))
		weftd_job_ended(result);
}

static void do_chore(void)
{
	if (session.errand_done) {
		weftd_chores_collect(&worker);
	} else if (session.errand) {
		session.errand->run(session.errand);
		session.errand_done = true;
	}
}

/* Whatever the guest did, the worker comes to rest. */
static void settle(void)
{
	for (int rounds = 0;; rounds++) {
		CHECK(rounds < 100000);
		serve();
		if (!session.errand && !weft_fw_busy(worker.fw) &&
		    weftd_link_may_sleep(session.link))
			break;
		step();
		do_chore();
	}
	if (session.honest)
		CHECK(control->replies.tail == session.nr_sent * sizeof(struct weft_link_reply) &&
		      control->firmware.generation == session.generation);
}

/* As a driver does. The indices then start just short of wrapping, as after long use. */
static void restart(uint32_t flags)
{
	struct weftd_link *link = session.link;

	session.honest = false;
	control->driver.stop = link->generation;
	settle();
	control->requests = control->replies = (struct weft_link_ring){ .wake = 1 };
	control->driver =
		(struct weft_link_driver){ 0, link->generation, WEFT_LINK_VERSION, flags };
	serve();
	CHECK(link->state == WEFTD_LINK_RUNNING);
	session.tail = control->requests.tail = link->request_head = -8u * next_byte();
	session.generation = control->firmware.generation = link->generation;
	session.nr_sent = 0;
	session.honest = true;
}

static void act(void)
{
	switch (next_byte() % 16) {
	case 0:
		restart(next_byte() % 2);
		break;
	case 1:
		scribble();
		break;
	case 2:
		write_programs();
		break;
	case 3:
		step();
		break;
	case 4:
		do_chore();
		break;
	case 5:
		settle();
		break;
	case 6 ... 7:
		serve();
		break;
	case 8 ... 9:
		send_any();
		break;
	default:
		send_likely();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const int fds[] = { dup(memory_fd), dup(event_fd), dup(event_fd) };

	session = (struct session){ data, data + size };
	CHECK(!fallocate(memory_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, MEMORY));
	CHECK(!weftd_link_create(&worker, &(struct weftd_order){ .link = 1 }, fds, &session.link));
	/* The log is not under test. */
	session.link->nr_complaints = UINT32_MAX;
	session.link->wrong_version = true;
	heap_bytes = 0;
	restart(0);
	write_programs();
	while (session.script < session.end)
		act();

	session.honest = false;
	weftd_link_detach(session.link);
	while (!weftd_link_is_quiet(session.link)) {
		step();
		do_chore();
	}
	weftd_programs_destroy(session.link);
	weftd_queues_destroy(session.link);
	weftd_tenants_destroy(session.link);
	weftd_buffers_destroy(session.link);
	CHECK(!session.link->private_memory.used && !session.link->engine_memory.used);
	CHECK(!session.link->shared_memory.used && !heap_bytes);
	weftd_link_destroy(session.link);
	return 0;
}
