// SPDX-License-Identifier: MIT
/* One episode of the ioctl fuzzer: a process that opens the device, abuses it, and exits. */
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "fuzz.h"
#include "gate.h"
#include "random.h"
#include "system.h"

#define BELOW(bound) random_below(&self->random, bound)
#define NR_STEPS 150 /* of a thread */
/* No mutation of a pointer into one of these reaches the fuzzer's own memory. */
#define REMOTE_ADDRESS(index) ((void *)(0x1234000000 + (index)*0x1110000000))

static struct fuzz_counts *counts;

static void *map_remote(int index)
{
	void *bytes = mmap(REMOTE_ADDRESS(index), ARENA_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (bytes == MAP_FAILED)
		err(EXIT_FAILURE, "map an arena");
	return bytes;
}

static uint64_t odd_value(struct fuzzer *self, uint64_t old)
{
	const uint64_t bit = 1ull << BELOW(64);

	switch (BELOW(8)) {
	case 0:
		return old ^ bit;
	case 1:
		return old + BELOW(9) - 4;
	case 2:
		return bit - BELOW(2);
	case 3:
		return -(uint64_t)BELOW(3) * (BELOW(2) ? 1 : 4096);
	case 4:
		return BELOW(16);
	case 5:
		return (uintptr_t)self->arena + ARENA_SIZE - BELOW(64);
	case 6:
		return old << (1 + BELOW(12));
	default:
		return random_next(&self->random);
	}
}

static void mutate(struct fuzzer *self)
{
	const size_t width = BELOW(2) ? 8 : 4;
	char *place = self->arena + BELOW(self->used / width) * width;
	uint64_t value = 0;

	memcpy(&value, place, width);
	value = odd_value(self, value);
	memcpy(place, &value, width);
}

/* Sometimes fails one of the call's allocations. */
static int issue(struct fuzzer *self, unsigned long request, void *args)
{
	const int control = BELOW(8) ? -1 : open("/proc/thread-self/fail-nth", O_WRONLY);
	char nth[8];
	int result;

	if (control < 0)
		return call(self->fd, request, args);
	if (write(control, nth, sprintf(nth, "%u", 1 + BELOW(BELOW(2) ? 4 : 24))) < 0)
		err(EXIT_FAILURE, "inject a fault");
	result = call(self->fd, request, args);
	if (write(control, "0", 1) < 0)
		err(EXIT_FAILURE, "stop injecting faults");
	close(control);
	return result;
}

static void mutated_call(struct fuzzer *self)
{
	const struct fuzz_call *choice = fuzz_calls;
	unsigned int total = 0;
	void *args;
	int err;

	for (size_t i = 0; i < nr_fuzz_calls; i++) {
		total += fuzz_calls[i].weight;
		if (BELOW(total) < fuzz_calls[i].weight)
			choice = &fuzz_calls[i];
	}
	args = arena_take(self, _IOC_SIZE(choice->request));
	choice->fill(self, args);
	for (int n = BELOW(2) ? 0 : 1 + (int)BELOW(3); n; n--)
		mutate(self);
	if (choice->tame)
		choice->tame(self, args);
	err = issue(self, choice->request, args);
	counts[choice - fuzz_calls].calls++;
	if (err)
		return;
	counts[choice - fuzz_calls].successes++;
	if (choice->keep)
		choice->keep(self, args);
}

/* Any of the driver's numbers, those just past them, or the core's, with any size and bytes. */
static void random_call(struct fuzzer *self)
{
	const uint32_t number = BELOW(3) ? DRM_COMMAND_BASE + BELOW(DRM_WEFT_TENANT_SET + 4) :
					   BELOW(_IOC_NRMASK + 1);

	for (size_t i = 0; i < 64; i++)
		((uint32_t *)self->arena)[i] = BELOW(2) ? 0 : odd_value(self, 1);
	/* Its limits could be lifted that way. */
	if (number != _IOC_NR(DRM_IOCTL_WEFT_TENANT_SET))
		issue(self, _IOC(BELOW(4), DRM_IOCTL_BASE, number, BELOW(256)),
		      BELOW(16) ? self->arena : NULL);
}

/* Whatever could be mapped must be there, or the process dies of SIGBUS. */
static void map_buffer(struct fuzzer *self)
{
	struct drm_weft_buffer_mmap_offset args = { pool_pick(self, &self->file->buffers) };
	const size_t size = (1ul + BELOW(2)) * getpagesize();
	const int prot = PROT_READ | (BELOW(2) ? PROT_WRITE : 0);
	volatile char *bytes;
	int fd = self->fd;

	if (BELOW(2))
		fd = (int)pool_pick(self, &self->episode->dma_bufs);
	else if (call(fd, DRM_IOCTL_WEFT_BUFFER_MMAP_OFFSET, &args))
		return;
	bytes = mmap(NULL, size, prot, BELOW(8) ? MAP_SHARED : MAP_PRIVATE, fd, (off_t)args.offset);
	if (bytes == MAP_FAILED)
		return;
	(void)bytes[size - 1];
	if (!mprotect((void *)bytes, size, PROT_READ | PROT_WRITE))
		bytes[BELOW(size)] = (char)BELOW(256);
	if (BELOW(4))
		munmap((void *)bytes, size);
}

static void use_foreign_fence(struct fuzzer *self)
{
	struct sw_sync_create fence = { .value = BELOW(8) };

	if (BELOW(2))
		call(self->episode->timeline, SW_SYNC_ADVANCE, &(uint32_t){ 1 });
	else if (!call(self->episode->timeline, SW_SYNC_CREATE, &fence))
		pool_add(&self->episode->sync_files, fence.fence);
}

static void read_fdinfo(struct fuzzer *self)
{
	int fd;

	sprintf(self->arena, "/proc/self/fdinfo/%d", self->fd);
	fd = open(self->arena, O_RDONLY);
	if (fd < 0 || read(fd, self->arena, ARENA_SIZE) <= 0)
		err(EXIT_FAILURE, "read fdinfo");
	close(fd);
}

/* Ends whatever wait a mutated deadline, or a full tenant, leads to. */
static void interrupt_this_thread_often(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };
	const struct timespec period = { .tv_nsec = 100000000 };
	timer_t timer;

	event._sigev_un._tid = gettid();
	if (timer_create(CLOCK_MONOTONIC, &event, &timer) ||
	    timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL))
		err(EXIT_FAILURE, "start a timer");
}

/* If an injected fault hits the page for a signal's frame, the kernel kills the process. */
static __attribute__((noinline)) void populate_stack(void)
{
	char room[65536];

	explicit_bzero(room, sizeof(room));
}

static void *take_steps(void *argument)
{
	struct fuzzer *self = argument;

	populate_stack();
	interrupt_this_thread_often();
	for (int step = 0; step < NR_STEPS; step++) {
		const uint32_t choice = BELOW(100);

		self->file = &self->episode->files[!BELOW(4)];
		self->fd = self->file->client.fd;
		self->used = 0;
		if (choice < 83)
			mutated_call(self);
		else if (choice < 91)
			random_call(self);
		else if (choice < 95)
			map_buffer(self);
		else if (choice < 99)
			use_foreign_fence(self);
		else
			read_fdinfo(self);
	}
	/* The other thread is then killed, most likely inside the driver. */
	_exit(EXIT_SUCCESS);
}

static void open_file(struct fuzz_file *file)
{
	struct client *client = &file->client;

	client_open(client);
	pool_add(&file->buffers, client->buffer.handle);
	pool_add(&file->programs, client->increment);
	pool_add(&file->programs, client->bad_index);
	pool_add(&file->contexts, client->context);
	pool_add(&file->queues, client->queue);
	pool_add(&file->syncobjs, syncobj_create(client->fd));
	pool_add(&file->jobs, (uint64_t)client->queue << 32 |
				      submit_one(client, client->queue, client->increment));
}

static int create_udmabuf(void)
{
	const struct udmabuf_create args = { memfd_create("fuzz", MFD_ALLOW_SEALING),
					     .size = ARENA_SIZE };
	int fd = -1;

	if (!ftruncate((int)args.memfd, ARENA_SIZE) &&
	    !fcntl((int)args.memfd, F_ADD_SEALS, F_SEAL_SHRINK))
		fd = ioctl(open("/dev/udmabuf", O_RDWR), UDMABUF_CREATE, &args);
	if (fd < 0)
		err(EXIT_FAILURE, "create a udmabuf");
	return fd;
}

static void on_alarm(int signal)
{
}

void fuzz_episode(uint64_t seed, uint64_t cgroup, struct fuzz_counts *shared_counts)
{
	static struct episode episode;
	static struct fuzzer threads[2];
	pthread_t thread;

	counts = shared_counts;
	episode.cgroup = cgroup;
	episode.pages = map_remote(2);
	episode.timeline = open(SW_SYNC, O_RDWR);
	episode.control = open(CONTROL_NODE, O_RDWR);
	pool_add(&episode.dma_bufs, create_udmabuf());
	for (int i = 0; i < 2; i++) {
		open_file(&episode.files[i]);
		threads[i] =
			(struct fuzzer){ &episode, random_next(&seed), .arena = map_remote(i) };
	}
	if (sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL) ||
	    (random_below(&seed, 2) && (setuid(NOBODY) || prctl(PR_SET_DUMPABLE, 1))))
		err(EXIT_FAILURE, "prepare an episode");
	if (random_below(&seed, 2) && pthread_create(&thread, NULL, take_steps, &threads[1]))
		errx(EXIT_FAILURE, "cannot start a thread");
	take_steps(&threads[0]);
}
