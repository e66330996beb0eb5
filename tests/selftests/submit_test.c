// SPDX-License-Identifier: MIT
/* Submitting jobs: results, refusals and limits. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "fixture.h"
#include "support/encode.h"

CLIENT_FIXTURE(submit)

static void fill(struct drm_weft_job *jobs, struct drm_weft_job job)
{
	for (int i = 0; i < DRM_WEFT_MAX_BATCH; i++)
		jobs[i] = job;
}

static uint32_t run(struct client *client, const struct drm_weft_job *job)
{
	return wait_fault(client->fd, client->queue, submit(client->fd, client->queue, job, 1));
}

TEST_F(submit, replays_a_program_on_other_regions)
{
	struct drm_weft_job job = job_of(CLIENT, CLIENT->increment);

	for (int i = 0; i < 1024; i++)
		DATA[i] = 10 * i;
	EXPECT_EQ(WEFT_FAULT_NONE, run(CLIENT, &job));
	CLIENT->region.offset = 400;
	CLIENT->region.size = COUNT * sizeof(*DATA);
	EXPECT_EQ(WEFT_FAULT_NONE, run(CLIENT, &job));
	for (int i = 0; i < 1024; i++)
		ASSERT_EQ(10 * i + (i < COUNT || (i >= 100 && i < 100 + COUNT)), DATA[i]);
}

TEST_F(submit, numbers_and_runs_a_whole_batch)
{
	struct drm_weft_job jobs[DRM_WEFT_MAX_BATCH];

	fill(jobs, job_of(CLIENT, CLIENT->increment));
	EXPECT_EQ(1, submit(FD, QUEUE, jobs, 3));
	EXPECT_EQ(4, submit(FD, QUEUE, jobs, DRM_WEFT_MAX_BATCH));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, 3 + DRM_WEFT_MAX_BATCH));
	EXPECT_EQ(3 + DRM_WEFT_MAX_BATCH, DATA[COUNT - 1]);
}

/* Such a batch is many times the size of the ring. */
TEST_F_TIMEOUT(submit, takes_the_largest_batch, LONG_TEST_S)
{
	static struct drm_weft_region regions[WEFT_CMD_MAX_SLOTS];
	struct drm_weft_job jobs[DRM_WEFT_MAX_BATCH];
	const uint32_t last = WEFT_CMD_MAX_SLOTS - 1;
	struct encoder encoder;

	for (int i = 0; i < WEFT_CMD_MAX_SLOTS; i++)
		regions[i] = CLIENT->region;
	regions[last].offset = 64;
	regions[last].size = 4;
	encoder_init(&encoder, WEFT_CMD_MAX_SLOTS);
	encode_copy(&encoder, DENSE(last, 0, WEFT_CMD_I32, 1), DENSE(0, 0, WEFT_CMD_I32, 1));
	fill(jobs, (struct drm_weft_job){ program_create(FD, encoder.code, encoder.size),
					  .regions = ARRAY(regions, WEFT_CMD_MAX_SLOTS) });
	encoder_free(&encoder);

	DATA[0] = 7;
	submit(FD, QUEUE, jobs, DRM_WEFT_MAX_BATCH);
	EXPECT_EQ(WEFT_FAULT_NONE,
		  wait_status(FD, QUEUE, DRM_WEFT_MAX_BATCH, DRM_WEFT_WAIT_BATCH).fault.code);
	EXPECT_EQ(7, DATA[16]);
}

TEST_F_TIMEOUT(submit, takes_all_or_none, LONG_TEST_S)
{
	struct drm_weft_sync signal = { DRM_WEFT_SYNC_BINARY, .handle = syncobj_create(FD) };
	struct drm_syncobj_wait has_fence = { (uintptr_t)&signal.handle, .count_handles = 1 };
	struct drm_weft_job jobs[] = { job_of(CLIENT, CLIENT->increment),
				       job_of(CLIENT, UNKNOWN_ID) };

	jobs[0].signals = ARRAY(&signal, 1);
	/* Often enough to reach the limit on jobs, if a refused batch stayed charged. */
	for (uint32_t i = device_limits(FD).jobs; i; i--)
		ASSERT_EQ(-ENOENT, CALL(FD, SUBMIT, submit, QUEUE, DRM_WEFT_SUBMIT_NONBLOCK,
					ARRAY(jobs, 2)));
	EXPECT_EQ(-EINVAL, call(FD, DRM_IOCTL_SYNCOBJ_WAIT, &has_fence));
	EXPECT_EQ(1, submit(FD, QUEUE, jobs, 1));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, 1));
	EXPECT_EQ(1, DATA[0]);
}

TEST_F(submit, refuses_bad_arguments)
{
	struct drm_weft_job job = job_of(CLIENT, CLIENT->increment);

	EXPECT_EQ(-ENOENT, CALL(FD, SUBMIT, submit, UNKNOWN_ID, 0, ARRAY(&job, 1)));
	EXPECT_EQ(-EINVAL, CALL(FD, SUBMIT, submit, QUEUE, 1 << 2, ARRAY(&job, 1)));
	EXPECT_EQ(-EINVAL, CALL(FD, SUBMIT, submit, QUEUE, 0, ARRAY(&job, 0)));
	EXPECT_EQ(-EINVAL, CALL(FD, SUBMIT, submit, QUEUE, 0, ARRAY(&job, DRM_WEFT_MAX_BATCH + 1)));
	EXPECT_EQ(-EFAULT, CALL(FD, SUBMIT, submit, QUEUE, 0, { 0, 1, sizeof(job) }));
	EXPECT_EQ(-EFAULT, CALL(FD, SUBMIT, submit, QUEUE, 0, ARRAY(&job, 1), { 0, 1, 16 }));
	job.flags = 1 << 1;
	EXPECT_EQ(-EINVAL, try_submit(CLIENT, &job));
}

TEST_F(submit, follows_the_stride_of_an_array)
{
	struct {
		struct drm_weft_job job;
		uint64_t newer;
	} jobs[] = { { job_of(CLIENT, CLIENT->increment) }, { job_of(CLIENT, CLIENT->increment) } };
	struct drm_weft_array array = DRM_WEFT_ARRAY(jobs, 2);

	ASSERT_EQ(0, CALL(FD, SUBMIT, submit, QUEUE, 0, array));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, 2));
	EXPECT_EQ(2, DATA[0]);

	jobs[1].newer = 1;
	EXPECT_EQ(-E2BIG, CALL(FD, SUBMIT, submit, QUEUE, 0, array));
	array.stride = sizeof(struct drm_weft_job) - 8;
	EXPECT_EQ(-EINVAL, CALL(FD, SUBMIT, submit, QUEUE, 0, array));
	array.stride = 4097;
	EXPECT_EQ(-EINVAL, CALL(FD, SUBMIT, submit, QUEUE, 0, array));
}

TEST_F(submit, refuses_bad_regions)
{
	const uint32_t handle = CLIENT->buffer.handle;
	const uint64_t size = getpagesize();
	const struct {
		struct drm_weft_region region;
		int err;
	} cases[] = {
		{ { UNKNOWN_ID }, -ENOENT },
		{ { handle, .flags = 1 << 1 }, -EINVAL },
		{ { handle, .offset = 8 }, -EINVAL },
		{ { handle, .offset = size + 16 }, -EINVAL },
		{ { handle, .size = size + 1 }, -EINVAL },
		{ { handle, .offset = 16, .size = size }, -EINVAL },
		{ { handle, .offset = 16, .size = UINT64_MAX }, -EINVAL },
		{ { handle, .offset = UINT64_MAX - 15, .size = 32 }, -EINVAL },
	};
	struct drm_weft_job job = job_of(CLIENT, CLIENT->increment);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLIENT->region = cases[i].region;
		EXPECT_EQ(cases[i].err, try_submit(CLIENT, &job))
		TH_LOG("case %zu", i);
	}
	job.regions.count = WEFT_CMD_MAX_SLOTS + 1;
	EXPECT_EQ(-EINVAL, try_submit(CLIENT, &job));
	job.regions = (struct drm_weft_array){ 0, 1, sizeof(CLIENT->region) };
	EXPECT_EQ(-EFAULT, try_submit(CLIENT, &job));
}

TEST_F(submit, fails_a_job_whose_regions_do_not_fit)
{
	struct drm_weft_job job = job_of(CLIENT, CLIENT->increment);

	EXPECT_EQ(WEFT_FAULT_REGION, run(CLIENT, &(struct drm_weft_job){ CLIENT->increment }));
	CLIENT->region.flags = 0;
	EXPECT_EQ(WEFT_FAULT_REGION, run(CLIENT, &job));
	CLIENT->region.flags = DRM_WEFT_REGION_WRITE;
	CLIENT->region.size = COUNT * sizeof(*DATA) - 1;
	EXPECT_EQ(WEFT_FAULT_REGION, run(CLIENT, &job));
	EXPECT_EQ(0, DATA[0]);
}

static void interrupt(int signal)
{
}

TEST_F_TIMEOUT(submit, waits_for_room, LONG_TEST_S)
{
	const uint32_t max_jobs = device_limits(FD).jobs;
	const struct itimerval often = { { .tv_usec = 50000 }, { .tv_usec = 50000 } };
	struct drm_weft_job jobs[DRM_WEFT_MAX_BATCH];
	struct gate gate = gate_create(FD);

	fill(jobs, job_behind(&gate, CLIENT, CLIENT->increment));
	for (uint32_t count = 0; count < max_jobs; count += DRM_WEFT_MAX_BATCH)
		submit(FD, QUEUE, jobs, DRM_WEFT_MAX_BATCH);
	EXPECT_EQ(-EBUSY,
		  CALL(FD, SUBMIT, submit, QUEUE, DRM_WEFT_SUBMIT_NONBLOCK, ARRAY(jobs, 1)));

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	EXPECT_EQ(-EINTR, try_submit(CLIENT, jobs));
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);

	gate_open(&gate);
	EXPECT_EQ(max_jobs + 1, submit(FD, QUEUE, jobs, DRM_WEFT_MAX_BATCH));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, max_jobs + DRM_WEFT_MAX_BATCH));
	EXPECT_EQ(max_jobs + DRM_WEFT_MAX_BATCH, DATA[0]);
}

#define NR_CLIENTS 6
#define NR_ROUNDS 4

static void *submit_batches(void *argument)
{
	struct drm_weft_job jobs[DRM_WEFT_MAX_BATCH];
	struct client *client = argument;

	fill(jobs, job_of(client, client->increment));
	for (int round = 0; round < NR_ROUNDS; round++)
		submit(client->fd, client->queue, jobs, DRM_WEFT_MAX_BATCH);
	return NULL;
}

/* Two threads to a client, and more jobs in all than the link can have pending. */
TEST_F_TIMEOUT(submit, loses_nothing_among_many_threads_and_clients, LONG_TEST_S)
{
	const uint32_t total = 2 * NR_ROUNDS * DRM_WEFT_MAX_BATCH;
	struct client clients[NR_CLIENTS];
	pthread_t threads[2 * NR_CLIENTS];

	for (int i = 0; i < NR_CLIENTS; i++)
		client_open(&clients[i]);
	for (int i = 0; i < 2 * NR_CLIENTS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, submit_batches, &clients[i / 2]));
	for (int i = 0; i < 2 * NR_CLIENTS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < NR_CLIENTS; i++) {
		EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(clients[i].fd, clients[i].queue, total));
		EXPECT_EQ(total, clients[i].buffer.data[0]);
		client_close(&clients[i]);
	}
}

TEST_HARNESS_MAIN
