// SPDX-License-Identifier: MIT
/* The watchdog and recovery, while weftd's worker is stopped or killed. */
#include <pthread.h>

#include "admin.h"
#include "recovery.h"
#include "weft_link.h"

#define REUSED 0x5eed

CLIENT_FIXTURE(recovery)

/* The job lasts longer than the watchdog's patience, so this also tests the heartbeat. */
TEST_F_TIMEOUT(recovery, a_job_that_overruns_fails_alone, LONG_TEST_S)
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
	uint64_t last;

	DATA[COUNT] = KEPT;
	last = keep_busy(CLIENT);
	host("KILL", 0, 0);
	EXPECT_EQ(WEFT_FAULT_WATCHDOG, wait_fault(FD, QUEUE, last));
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
	last.buffer.data[COUNT] = KEPT;
	host("KILL", 0, 0);
	ASSERT_TRUE(EVENTUALLY(device_info(FD).generation != generation));
	expect_to_carry_on(_metadata, &last, generation);
	client_close(&last);
}

/* The worker stops in the middle of a job that writes all the time, and resumes it. */
TEST_F(recovery, a_worker_that_is_stopped_timed_out_and_continued_corrupts_nothing)
{
	uint32_t generation = device_info(FD).generation;
	struct client victim;
	struct buffer fresh;
	uint64_t last;

	DATA[0] = REUSED;
	DATA[COUNT] = KEPT;
	client_open(&victim);
	victim.buffer.data[0] = REUSED;
	last = keep_busy(CLIENT);
	keep_busy(&victim);
	ASSERT_TRUE(EVENTUALLY(DATA[0] != REUSED && victim.buffer.data[0] != REUSED));
	host("STOP", 0, 0);
	EXPECT_EQ(WEFT_FAULT_WATCHDOG, wait_fault(FD, QUEUE, last));
	EXPECT_EQ(WEFT_FAULT_WATCHDOG, wait_fault(victim.fd, victim.queue, last));
	client_close(&victim);

	/* Only the local link can take memory away from a firmware that does not answer. */
	if (!is_local(FD)) {
		EXPECT_EQ(-ETIME, CALL(FD, WAIT_RESET, wait_reset, 0));
		host("CONT", 0, 0);
	}
	ASSERT_EQ(0, CALL(FD, WAIT_RESET, wait_reset, INT64_MAX));
	DATA[0] = REUSED;
	host("CONT", 0, 0);

	ASSERT_TRUE(EVENTUALLY(device_info(FD).state == DRM_WEFT_STATE_READY));
	fresh = buffer_create_mapped(FD, CLIENT->buffer.size);
	EXPECT_EQ(0, fresh.data[0]);
	fresh.data[0] = REUSED;
	expect_to_carry_on(_metadata, CLIENT, generation);
	EXPECT_EQ(REUSED + 1, DATA[0]);
	EXPECT_EQ(REUSED, fresh.data[0]);
	buffer_free(FD, &fresh);
}

TEST_F(recovery, the_watchdog_covers_requests_other_than_jobs)
{
	uint32_t generation = device_info(FD).generation;

	DATA[COUNT] = KEPT;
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

	DATA[COUNT] = KEPT;
	client_open_apart(&crowd.client, "crowd");
	ASSERT_EQ(0, CALL(FD, TENANT_SET, tenant_set, cgroup_create("crowd"),
			  .limits.jobs = 2 * DRM_WEFT_MAX_BATCH));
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

TEST_HARNESS_MAIN
