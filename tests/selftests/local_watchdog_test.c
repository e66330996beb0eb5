// SPDX-License-Identifier: MIT
/* Signal, revoke and reuse, against a firmware that freezes, stalls, restarts or goes away. */
#include <fcntl.h>
#include <poll.h>
#include <time.h>

#include "admin.h"
#include "fake.h"
#include "fixture.h"
#include "system.h"

#define FAKE (&self->fake)
#define DEADLINE "/sys/module/weft/parameters/job_deadline_ms"
#define SECRET "a tenant's secret"

/* A client of a firmware that holds every job. */
FIXTURE(watchdog)
{
	struct fake fake;
	struct client client;
	uint32_t generation;
	int32_t *seen; /* the client's buffer, in the first generation's mapping */
	char dump[128];
};

FIXTURE_SETUP(watchdog)
{
	fake_start(FAKE);
	client_adopt(CLIENT, fake_open(FAKE));
	self->generation = device_info(FD).generation;
	self->seen = (int32_t *)(FAKE->heap + WEFT_LINK_HEAP_OFFSET);
	snprintf(self->dump, sizeof(self->dump), "/sys/class/accel/%s/device/devcoredump/data",
		 basename(FAKE->node));
	DATA[0] = 1234;
	ASSERT_EQ(1234, self->seen[0]);
	FAKE->hold = 1 << WEFT_LINK_JOB;
}

FIXTURE_TEARDOWN(watchdog)
{
	write_file(DEADLINE, "0");
	if (!access(self->dump, F_OK))
		write_file(self->dump, "1");
	client_close(CLIENT);
	fake_stop(FAKE);
}

static int wait_reset(int fd)
{
	return CALL(fd, WAIT_RESET, wait_reset, INT64_MAX);
}

static struct weft_local_event next_event(struct fake *fake, int timeout_ms)
{
	struct weft_local_event event = {};

	if (poll(&(struct pollfd){ .fd = fake->link, .events = POLLIN }, 1, timeout_ms) == 1)
		must(read(fake->link, &event, sizeof(event)) < 0 ? -errno : 0, "read an event");
	return event;
}

static void expect_to_carry_on(struct __test_metadata *_metadata, FIXTURE_DATA(watchdog) * self)
{
	FAKE->hold = 0;
	FAKE->frozen = false;
	ASSERT_TRUE(EVENTUALLY(device_info(FD).generation != self->generation));
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(CLIENT, CLIENT->increment));
	EXPECT_EQ(1234, *(int32_t *)(FAKE->heap + WEFT_LINK_HEAP_OFFSET));
	/* The old mapping does not come back to life. */
	self->seen[0] = -1;
	EXPECT_EQ(1234, DATA[0]);
}

TEST_F(watchdog, a_frozen_firmware_is_reported_revoked_and_its_memory_reused)
{
	struct weft_local_event event;
	struct client victim;
	uint64_t used = device_info(FD).shared_memory_used;

	client_adopt(&victim, fake_open(FAKE));
	fake_freeze(FAKE);
	EXPECT_EQ(WEFT_FAULT_WATCHDOG, run_one(&victim, victim.increment));
	event = next_event(FAKE, -1);
	EXPECT_EQ(self->generation, event.generation);
	EXPECT_EQ(WEFT_LOCAL_SILENT, event.reason);
	EXPECT_EQ(0, next_event(FAKE, 0).reason);

	ASSERT_EQ(0, wait_reset(FD));
	EXPECT_EQ(0, self->seen[0]);
	self->seen[0] = -1;
	EXPECT_EQ(1234, DATA[0]);
	client_close(&victim);
	EXPECT_TRUE(EVENTUALLY(device_info(FD).shared_memory_used == used));
	expect_to_carry_on(_metadata, self);
}

/* Many mappings make revoking slow, so that the firmware gets to run in the midst of it. */
TEST_F_TIMEOUT(watchdog, a_read_only_page_cannot_be_written_while_it_is_revoked, LONG_TEST_S)
{
	const size_t page = getpagesize();
	const int rights = PROT_READ | PROT_WRITE, zero = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	int32_t *own = mmap(NULL, page, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *fillers[1000];
	uint64_t address;

	*own = 1234;
	buffer_pin(FD, own, page, DRM_WEFT_USERPTR_READ_ONLY);
	address = fake_last(FAKE, WEFT_LINK_BUFFER_MAP).map.address;
	for (size_t i = 0; i < ARRAY_SIZE(fillers); i++)
		fillers[i] =
			mmap(NULL, page, rights, MAP_SHARED, FAKE->link, WEFT_LINK_HEAP_OFFSET);

	for (int round = 0; round < 8 && *own; round++) {
		uint32_t generation = device_info(FD).generation;
		int32_t *seen = mmap(NULL, page, rights, MAP_SHARED, FAKE->link, (off_t)address);

		ASSERT_EQ(1234, *seen);
		FAKE->restart = true;
		while (read(zero, seen, sizeof(*seen)) < 0)
			;
		munmap(seen, page);
		ASSERT_TRUE(EVENTUALLY(device_info(FD).generation != generation));
	}
	EXPECT_EQ(1234, *own);
	for (size_t i = 0; i < ARRAY_SIZE(fillers); i++)
		munmap(fillers[i], page);
}

static int submit_now(struct client *client, uint32_t count)
{
	const struct drm_weft_job job = job_of(client, client->increment), jobs[] = { job, job };

	return CALL(client->fd, SUBMIT, submit, client->queue, DRM_WEFT_SUBMIT_NONBLOCK,
		    ARRAY(jobs, count));
}

static void *submit_patiently(void *argument)
{
	struct client *client = argument;
	const struct drm_weft_job job = job_of(client, client->increment);

	try_submit(client, &job);
	return NULL;
}

/* Behind the other submit, it would only come to the device once that is offline. */
TEST_F(watchdog, a_submit_that_may_not_wait_passes_one_that_waits_for_the_firmware)
{
	pthread_t thread;

	fake_freeze(FAKE);
	ASSERT_EQ(WEFT_FAULT_WATCHDOG, run_one(CLIENT, CLIENT->increment));
	ASSERT_EQ(0, pthread_create(&thread, NULL, submit_patiently, CLIENT));
	ASSERT_TRUE(EVENTUALLY(tenant_info(FD).used.jobs));
	usleep(50000);
	EXPECT_EQ(-EBUSY, submit_now(CLIENT, 1));
	expect_to_carry_on(_metadata, self);
	pthread_join(thread, NULL);
}

TEST_F(watchdog, a_submit_past_a_limit_does_not_wait_for_the_firmware_to_free_things)
{
	struct timespec start, end;

	ASSERT_EQ(0, CALL(FD, TENANT_SET, tenant_set, .limits.statuses = 1));
	FAKE->hold = 1 << WEFT_LINK_BUFFER_UNMAP;
	ASSERT_EQ(0, buffer_close(FD, buffer_create(FD, 1)));
	clock_gettime(CLOCK_MONOTONIC, &start);
	EXPECT_EQ(-ENOSPC, submit_now(CLIENT, 2));
	clock_gettime(CLOCK_MONOTONIC, &end);
	/* Other calls wait for twice the watchdog's time. */
	EXPECT_GT(2 * WEFT_LINK_WATCHDOG_MS / 1000, end.tv_sec - start.tv_sec);
}

TEST_F(watchdog, a_restart_is_dumped_without_tenants_data_and_not_reported)
{
	const char *dump;

	memcpy(&DATA[1], SECRET, sizeof(SECRET));
	program_create(FD, SECRET, sizeof(SECRET));
	submit_one(CLIENT, QUEUE, CLIENT->increment);
	FAKE->restart = true;
	EXPECT_EQ(WEFT_FAULT_WATCHDOG, wait_fault(FD, QUEUE, 1));
	ASSERT_TRUE(EVENTUALLY(!access(self->dump, F_OK)));
	dump = read_text("%s", self->dump);
	EXPECT_NE(NULL, strstr(dump, "reason: the firmware has ended\n"));
	EXPECT_NE(NULL, strstr(dump, "started 1, held 0, first seqno 1"));
	EXPECT_EQ(self->generation, value_after(dump, "generation:"));
	EXPECT_EQ(NULL, strstr(dump, SECRET));
	EXPECT_EQ(0, next_event(FAKE, 0).reason);
	expect_to_carry_on(_metadata, self);
}

TEST_F(watchdog, a_job_past_its_deadline_fails_alone)
{
	EXPECT_EQ(120000, device_info(FD).job_deadline_ms);
	write_file(DEADLINE, "500");
	EXPECT_EQ(500, device_info(FD).job_deadline_ms);
	submit_one(CLIENT, QUEUE, CLIENT->increment);
	submit_one(CLIENT, QUEUE, CLIENT->increment);
	EXPECT_EQ(WEFT_FAULT_TIMEOUT, wait_fault(FD, QUEUE, 1));
	EXPECT_EQ(WEFT_FAULT_TIMEOUT, wait_fault(FD, QUEUE, 2));
	/* Each had a deadline of its own. */
	EXPECT_EQ(2, (uint32_t)FAKE->counts[WEFT_LINK_CANCEL]);
	EXPECT_EQ(self->generation, device_info(FD).generation);
}

TEST_F(watchdog, a_heartbeat_does_not_excuse_a_job_for_ever)
{
	write_file(DEADLINE, "250");
	FAKE->hold |= 1 << WEFT_LINK_CANCEL;
	EXPECT_EQ(WEFT_FAULT_WATCHDOG, run_one(CLIENT, CLIENT->increment));
	EXPECT_EQ(WEFT_LOCAL_STALLED, next_event(FAKE, -1).reason);
	expect_to_carry_on(_metadata, self);
}

TEST_F(watchdog, a_heartbeat_does_not_excuse_another_request_for_ever)
{
	write_file(DEADLINE, "250");
	FAKE->hold = 1 << WEFT_LINK_BUFFER_ALLOC;
	EXPECT_EQ(-EIO, CALL(FD, BUFFER_CREATE, buffer_create, 1, DRM_WEFT_DOMAIN_ENGINE));
	EXPECT_EQ(WEFT_LOCAL_STALLED, next_event(FAKE, -1).reason);
	expect_to_carry_on(_metadata, self);
}

TEST_F(watchdog, a_firmware_that_will_not_unmap_loses_its_generation)
{
	FAKE->refuse = 1 << WEFT_LINK_BUFFER_UNMAP;
	ASSERT_EQ(0, buffer_close(FD, buffer_create(FD, 1)));
	EXPECT_EQ(WEFT_LOCAL_PROTOCOL, next_event(FAKE, -1).reason);
	FAKE->refuse = 0;
	expect_to_carry_on(_metadata, self);
}

TEST_F(watchdog, a_restart_loses_engine_memory_and_the_contexts_that_used_it)
{
	struct drm_weft_buffer_create buffer = { 1, DRM_WEFT_DOMAIN_ENGINE };
	struct drm_weft_region region = {};
	struct drm_weft_job job = { CLIENT->increment, .regions = ARRAY(&region, 1) };
	uint32_t context = context_create(FD), queue = queue_create(FD, context);
	struct drm_weft_context_info info;

	ASSERT_EQ(0, call(FD, DRM_IOCTL_WEFT_BUFFER_CREATE, &buffer));
	region.handle = buffer.handle;
	submit(FD, queue, &job, 1);
	FAKE->restart = true;
	expect_to_carry_on(_metadata, self);

	EXPECT_EQ(DRM_WEFT_BUFFER_LOST, buffer_info(FD, buffer.handle).flags);
	EXPECT_EQ(-ECANCELED, try_submit(CLIENT, &job));
	ASSERT_EQ(0, CALL(FD, QUERY, query, DRM_WEFT_QUERY_CONTEXT, context, (uintptr_t)&info,
			  sizeof(info)));
	EXPECT_EQ(DRM_WEFT_CONTEXT_LOST, info.flags);
	job = job_of(CLIENT, CLIENT->increment);
	EXPECT_EQ(-ECANCELED, CALL(FD, SUBMIT, submit, queue, 0, ARRAY(&job, 1)));
}

TEST_F_TIMEOUT(watchdog, a_cancel_that_finds_the_ring_full_is_sent_later, LONG_TEST_S)
{
	uint32_t fillers[WEFT_LINK_MAX_PENDING];

	for (size_t i = 0; i < ARRAY_SIZE(fillers); i++)
		fillers[i] = buffer_create(FD, 1);
	submit_one(CLIENT, QUEUE, CLIENT->increment);
	/* It takes no request while it waits for this lock, but the heartbeat is ours to keep. */
	pthread_mutex_lock(&FAKE->lock);
	for (size_t i = 0; i < ARRAY_SIZE(fillers); i++) {
		buffer_close(FD, fillers[i]);
		FAKE->control->firmware.heartbeat++;
	}
	EXPECT_EQ(0, CALL(FD, CANCEL, cancel, QUEUE, .first = 1, .last = 1));
	pthread_mutex_unlock(&FAKE->lock);
	EXPECT_EQ(WEFT_FAULT_CANCELLED, wait_fault(FD, QUEUE, 1));
}

TEST_F(watchdog, closing_the_link_unplugs_the_device)
{
	int fence = job_export(FD, QUEUE, submit_one(CLIENT, QUEUE, CLIENT->increment));
	int dma_buf = buffer_export(FD, CLIENT->buffer.handle, 0);
	struct drm_weft_sync wait = { DRM_WEFT_SYNC_FILE, .handle = fence };
	struct drm_weft_job job;
	struct client other;
	int32_t *data;

	client_open(&other);
	job = job_of(&other, other.increment);
	job.waits = ARRAY(&wait, 1);
	submit(other.fd, other.queue, &job, 1);

	fake_stop(FAKE);
	EXPECT_EQ(-ENODEV, sync_file_status(fence));
	EXPECT_EQ(-ENODEV, wait_reset(FD));
	EXPECT_EQ(1234, DATA[0]);
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, wait_fault(other.fd, other.queue, 1));

	client_close(CLIENT);
	data = mmap(NULL, 4096, PROT_READ, MAP_SHARED, dma_buf, 0);
	ASSERT_NE(MAP_FAILED, data);
	EXPECT_EQ(1234, data[0]);
	client_close(&other);
}

TEST_HARNESS_MAIN
