// SPDX-License-Identifier: MIT
/* Cancelling jobs that are running, waiting in the firmware or held in the driver. */
#include "fixture.h"

CLIENT_FIXTURE(cancel)

static int cancel(int fd, uint32_t queue, uint64_t first, uint64_t last)
{
	return CALL(fd, CANCEL, cancel, queue, .first = first, .last = last);
}

TEST_F(cancel, stops_a_running_job_and_lets_the_next_run)
{
	int32_t stopped_at;

	submit_one(CLIENT, QUEUE, CLIENT->endless);
	submit_one(CLIENT, QUEUE, CLIENT->increment);
	ASSERT_TRUE(EVENTUALLY(*(volatile int32_t *)DATA));
	ASSERT_EQ(0, cancel(FD, QUEUE, 1, 1));
	EXPECT_EQ(WEFT_FAULT_CANCELLED, wait_fault(FD, QUEUE, 1));
	EXPECT_NE(0, wait_status(FD, QUEUE, 1, 0).start_ns);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, 2));

	stopped_at = DATA[0];
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(CLIENT, CLIENT->increment));
	EXPECT_EQ(stopped_at + 1, DATA[0]);
}

/* Jobs 1 to 5 are with the firmware, and 6 to 9 are held. */
TEST_F(cancel, takes_exactly_its_ranges)
{
	const bool cancelled[] = { true, false, true, false, true, true, false, true, false };
	struct gate gate = gate_create(FD);
	struct drm_weft_job held = job_behind(&gate, CLIENT, CLIENT->increment);

	submit_one(CLIENT, QUEUE, CLIENT->endless);
	for (int i = 2; i <= 9; i++) {
		if (i == 6)
			submit(FD, QUEUE, &held, 1);
		else
			submit_one(CLIENT, QUEUE, CLIENT->increment);
	}
	ASSERT_EQ(0, cancel(FD, QUEUE, 8, 8));
	ASSERT_EQ(0, cancel(FD, QUEUE, 3, 3));
	ASSERT_EQ(0, cancel(FD, QUEUE, 5, 6));
	EXPECT_EQ(-ETIME, poll_job(FD, QUEUE, 6));
	ASSERT_EQ(0, cancel(FD, QUEUE, 0, 1));

	for (size_t i = 0; i < ARRAY_SIZE(cancelled); i++)
		EXPECT_EQ(cancelled[i] ? WEFT_FAULT_CANCELLED : WEFT_FAULT_NONE,
			  wait_fault(FD, QUEUE, i + 1));
	EXPECT_EQ(4, DATA[1]);
	gate_open(&gate);
}

TEST_F(cancel, fails_dependants_and_chained_jobs)
{
	struct gate gate = gate_create(FD);
	struct drm_weft_job jobs[] = { job_behind(&gate, CLIENT, CLIENT->increment),
				       job_of(CLIENT, CLIENT->increment) };
	struct drm_weft_sync first = { DRM_WEFT_SYNC_JOB, .handle = QUEUE, .point = 1 };
	uint32_t other = queue_create(FD, CLIENT->context);

	jobs[1].flags = DRM_WEFT_JOB_CHAINED;
	submit(FD, QUEUE, jobs, 2);
	jobs[0].waits = ARRAY(&first, 1);
	submit(FD, other, jobs, 1);
	ASSERT_EQ(0, cancel(FD, QUEUE, 1, 1));
	EXPECT_EQ(WEFT_FAULT_CANCELLED, wait_fault(FD, QUEUE, 1));
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, wait_fault(FD, QUEUE, 2));
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, wait_fault(FD, other, 1));
	EXPECT_EQ(0, DATA[0]);
	gate_open(&gate);
}

TEST_F(cancel, ends_more_jobs_than_the_firmware_is_given)
{
	struct drm_weft_job jobs[DRM_WEFT_MAX_BATCH];

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		jobs[i] = job_of(CLIENT, CLIENT->endless);
	submit(FD, QUEUE, jobs, DRM_WEFT_MAX_BATCH);
	submit(FD, QUEUE, jobs, 8);
	ASSERT_EQ(0, cancel(FD, QUEUE, 0, UINT64_MAX));
	EXPECT_EQ(WEFT_FAULT_CANCELLED, wait_fault(FD, QUEUE, DRM_WEFT_MAX_BATCH + 8));
	EXPECT_EQ(WEFT_FAULT_CANCELLED, wait_fault(FD, QUEUE, DRM_WEFT_MAX_BATCH));
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(CLIENT, CLIENT->increment));
}

TEST_F(cancel, leaves_past_and_future_jobs_alone)
{
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(CLIENT, CLIENT->increment));
	ASSERT_EQ(0, cancel(FD, QUEUE, 0, UINT64_MAX));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, 1));
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(CLIENT, CLIENT->increment));
}

TEST_F(cancel, refuses_bad_arguments)
{
	int other = device_open();

	EXPECT_EQ(-EINVAL, CALL(FD, CANCEL, cancel, QUEUE, .flags = 1));
	EXPECT_EQ(-EINVAL, cancel(FD, QUEUE, 2, 1));
	EXPECT_EQ(-ENOENT, cancel(FD, UNKNOWN_ID, 1, 1));
	EXPECT_EQ(-ENOENT, cancel(other, QUEUE, 1, 1));
	close(other);
}

TEST_HARNESS_MAIN
