// SPDX-License-Identifier: MIT
/* The watchdog and recovery, while the host stops, kills or impersonates the firmware. */
#include <pthread.h>
#include <stddef.h>
#include <sys/klog.h>

#include "admin.h"
#include "fixture.h"
#include "weft_link.h"

#define LINK(field) offsetof(struct weft_link_control, field)
#define KLOG_READ_CLEAR 4

CLIENT_FIXTURE(recovery)

/* Whether the kernel has logged @text since the last call. */
static bool logged(const char *text)
{
	static char log[1 << 18];
	int size = klogctl(KLOG_READ_CLEAR, log, sizeof(log));

	return size > 0 && memmem(log, size, text, strlen(text));
}

/* Checks that a client's buffer, program and queue work, and that the buffer kept its bytes. */
static void expect_to_carry_on(struct __test_metadata *_metadata, struct client *client,
			       uint32_t old_generation)
{
	int32_t *data = client->buffer.data;
	int32_t before = data[1];

	ASSERT_TRUE(EVENTUALLY(device_info(client->fd).state == DRM_WEFT_STATE_READY));
	EXPECT_NE(old_generation, device_info(client->fd).generation);
	EXPECT_EQ(WEFT_FAULT_NONE,
		  wait_fault(client->fd, client->queue,
			     submit_one(client, client->queue, client->increment)));
	EXPECT_EQ(before + 1, data[1]);
	EXPECT_EQ(1234, data[COUNT]);
}

/* The job lasts longer than the watchdog's patience, so this also tests the heartbeat. */
TEST_F(recovery, a_job_that_overruns_fails_alone)
{
	uint32_t generation = device_info(FD).generation;
	int fence = submit_exported(FD, QUEUE, job_of(CLIENT, CLIENT->endless));
	uint64_t next = submit_one(CLIENT, QUEUE, CLIENT->increment);

	ASSERT_GT(device_info(FD).job_timeout_ms, WEFT_LINK_WATCHDOG_MS);
	EXPECT_EQ(WEFT_FAULT_TIMEOUT, wait_fault(FD, QUEUE, 1));
	EXPECT_EQ(-ETIMEDOUT, sync_file_status(fence));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, next));
	EXPECT_EQ(generation, device_info(FD).generation);
}

TEST_F(recovery, a_killed_firmware_fails_every_job_and_comes_back)
{
	uint32_t generation = device_info(FD).generation;
	struct gate gate = gate_create(FD);
	uint32_t other = queue_create(FD, CLIENT->context);
	int held = submit_exported(FD, other, job_behind(&gate, CLIENT, CLIENT->increment));

	DATA[COUNT] = 1234;
	for (int i = 0; i < 8; i++)
		submit_one(CLIENT, QUEUE, CLIENT->endless);
	host("KILL", 0, 0);
	EXPECT_EQ(WEFT_FAULT_WATCHDOG, wait_fault(FD, QUEUE, 8));
	EXPECT_EQ(-EIO, sync_file_wait(held));
	gate_open(&gate);
	expect_to_carry_on(_metadata, CLIENT, generation);
	EXPECT_EQ(1, DATA[1]);
}

/* There are more objects to restore than the link can have requests pending. */
TEST_F_TIMEOUT(recovery, a_firmware_killed_while_idle_goes_unnoticed, LONG_TEST_S)
{
	uint32_t generation = device_info(FD).generation;
	struct client last;

	for (int i = 0; i < 2 * WEFT_LINK_MAX_PENDING; i++)
		buffer_create(FD, 1);
	client_open(&last);
	last.buffer.data[COUNT] = 1234;
	host("KILL", 0, 0);
	ASSERT_TRUE(EVENTUALLY(device_info(FD).generation != generation));
	expect_to_carry_on(_metadata, &last, generation);
	client_close(&last);
}

TEST_F(recovery, a_stopped_firmware_keeps_its_memory_until_it_resumes)
{
	struct drm_weft_job job = job_of(CLIENT, CLIENT->increment);
	struct drm_weft_device_info before;
	struct client victim;

	DATA[COUNT] = 1234;
	client_open(&victim);
	before = device_info(FD);
	for (int i = 0; i < 8; i++)
		submit_one(&victim, victim.queue, victim.endless);
	host("STOP", 0, 0);

	EXPECT_EQ(WEFT_FAULT_WATCHDOG, wait_fault(victim.fd, victim.queue, 8));
	EXPECT_TRUE(logged("stopped answering"));
	client_close(&victim);
	/* This waits out the recovery, if any of it is left. */
	EXPECT_EQ(-EIO, try_submit(CLIENT, &job));
	EXPECT_EQ(DRM_WEFT_STATE_OFFLINE, device_info(FD).state);
	EXPECT_EQ(before.shared_memory_used, device_info(FD).shared_memory_used);
	EXPECT_EQ(-EIO, CALL(FD, BUFFER_CREATE, buffer_create, .size = 1));
	EXPECT_EQ(-EIO, CALL(FD, QUEUE_CREATE, queue_create, CLIENT->context));

	host("CONT", 0, 0);
	expect_to_carry_on(_metadata, CLIENT, before.generation);
	EXPECT_TRUE(
		EVENTUALLY(device_info(FD).shared_memory_used == before.shared_memory_used / 2));
}

TEST_F(recovery, the_watchdog_covers_requests_other_than_jobs)
{
	uint32_t generation = device_info(FD).generation;

	DATA[COUNT] = 1234;
	host("STOP", 0, 0);
	EXPECT_EQ(-EIO, CALL(FD, BUFFER_CREATE, buffer_create, .size = 1));
	host("KILL", 0, 0);
	expect_to_carry_on(_metadata, CLIENT, generation);
}

/* A client with as many jobs as it may have, and a thread that waits to submit more. */
struct crowd {
	struct client client;
	struct drm_weft_job jobs[DRM_WEFT_MAX_BATCH];
	_Atomic pid_t tid;
	int result;
};

static void *submit_more(void *argument)
{
	struct crowd *crowd = argument;

	crowd->tid = gettid();
	crowd->result = CALL(crowd->client.fd, SUBMIT, submit, crowd->client.queue, 0,
			     ARRAY(crowd->jobs, DRM_WEFT_MAX_BATCH));
	return NULL;
}

/* Half of the jobs go to the firmware. The rest are held on another queue, so they end at once. */
static void fill_with_jobs(struct crowd *crowd)
{
	struct client *client = &crowd->client;
	struct drm_weft_sync last = { .handle = client->queue, .point = DRM_WEFT_MAX_BATCH };

	for (int i = 0; i < DRM_WEFT_MAX_BATCH; i++)
		crowd->jobs[i] = job_of(client, client->endless);
	submit(client->fd, client->queue, crowd->jobs, DRM_WEFT_MAX_BATCH);
	crowd->jobs[0].waits = ARRAY(&last, 1);
	submit(client->fd, queue_create(client->fd, client->context), crowd->jobs,
	       DRM_WEFT_MAX_BATCH);
	crowd->jobs[0].waits.count = 0;
}

static bool is_asleep(pid_t tid)
{
	char path[64], line[256];
	bool asleep;
	FILE *stat;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	stat = fopen(path, "r");
	if (!stat)
		return false;
	asleep = fgets(line, sizeof(line), stat) && strstr(line, ") S ");
	fclose(stat);
	return asleep;
}

/* The submit takes hold of the queue while its cancel request is waiting for room in the ring. */
TEST_F_TIMEOUT(recovery, a_submit_may_race_with_a_cancel_that_finds_the_ring_full, LONG_TEST_S)
{
	uint32_t generation = device_info(FD).generation, fillers[WEFT_LINK_MAX_PENDING];
	struct crowd crowd = {};
	pthread_t thread;

	DATA[COUNT] = 1234;
	client_open(&crowd.client);
	for (size_t i = 0; i < ARRAY_SIZE(fillers); i++)
		fillers[i] = buffer_create(FD, 1);
	fill_with_jobs(&crowd);
	ASSERT_EQ(0, pthread_create(&thread, NULL, submit_more, &crowd));
	ASSERT_TRUE(EVENTUALLY(is_asleep(crowd.tid)));

	host("STOP", 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(fillers); i++)
		buffer_close(FD, fillers[i]);
	EXPECT_EQ(0, CALL(crowd.client.fd, CONTEXT_DESTROY, destroy, crowd.client.context));
	pthread_join(thread, NULL);
	/* On a slow host the watchdog comes first. */
	EXPECT_TRUE(crowd.result == -ENOENT || crowd.result == -EIO);
	ASSERT_TRUE(EVENTUALLY(device_info(FD).state != DRM_WEFT_STATE_READY));

	host("KILL", 0, 0);
	client_close(&crowd.client);
	expect_to_carry_on(_metadata, CLIENT, generation);
}

FIXTURE(bad_firmware)
{
	struct client client;
};

/* What the firmware writes while one job, whose cookie is 0, is pending. */
FIXTURE_VARIANT(bad_firmware)
{
	uint32_t reply_bytes;
	uint32_t cookie;
	uint32_t fault;
	uint32_t request_bytes;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(bad_firmware, part_of_a_reply) { 1 };
FIXTURE_VARIANT_ADD(bad_firmware, more_than_the_ring) { 2 * WEFT_LINK_REPLY_RING_SIZE };
FIXTURE_VARIANT_ADD(bad_firmware, cookie_out_of_range) { 64, .cookie = WEFT_LINK_MAX_PENDING };
FIXTURE_VARIANT_ADD(bad_firmware, cookie_not_pending) { 64, .cookie = 5 };
FIXTURE_VARIANT_ADD(bad_firmware, unknown_fault) { 64, .fault = 1000 };
FIXTURE_VARIANT_ADD(bad_firmware, head_past_the_tail) { .request_bytes = 4096 };
/* clang-format on */

FIXTURE_SETUP(bad_firmware)
{
	client_open(CLIENT);
}

FIXTURE_TEARDOWN(bad_firmware)
{
	client_close(CLIENT);
}

TEST_F(bad_firmware, loses_its_generation)
{
	uint32_t generation = device_info(FD).generation, tail;
	size_t reply;
	uint64_t seq;

	DATA[COUNT] = 1234;
	host("STOP", 0, 0);
	tail = host("peek", LINK(replies.tail), 0);
	reply = LINK(reply_ring) + tail % WEFT_LINK_REPLY_RING_SIZE;
	host("poke", reply + offsetof(struct weft_link_reply, cookie), variant->cookie);
	host("poke", reply + offsetof(struct weft_link_reply, fault.code), variant->fault);
	host("poke", LINK(requests.head),
	     host("peek", LINK(requests.head), 0) + variant->request_bytes);
	logged("");
	seq = submit_one(CLIENT, QUEUE, CLIENT->increment);

	/*
	 * No doorbell rings, so the driver finds the reply at a check of the watchdog. One may be
	 * due at any time, which is why the reply must not show before the job is pending.
	 */
	host("poke", LINK(replies.tail), tail + variant->reply_bytes);
	EXPECT_EQ(WEFT_FAULT_WATCHDOG, wait_fault(FD, QUEUE, seq));
	EXPECT_TRUE(logged("broke the link protocol"));
	host("KILL", 0, 0);
	expect_to_carry_on(_metadata, CLIENT, generation);
}

TEST_HARNESS_MAIN
