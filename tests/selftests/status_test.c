// SPDX-License-Identifier: MIT
/* Waiting for jobs, and how long their statuses are kept. */
#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "fixture.h"

CLIENT_FIXTURE(status)

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ll + now.tv_nsec;
}

static int ack(int fd, uint32_t queue, uint64_t first, uint32_t count)
{
	struct drm_weft_ack_range range = { queue, count, first };

	return CALL(fd, ACK, ack, ARRAY(&range, 1));
}

TEST_F(status, has_timestamps_in_queue_order)
{
	struct drm_weft_job jobs[] = { job_of(CLIENT, CLIENT->increment),
				       job_of(CLIENT, CLIENT->increment) };
	uint64_t seq = submit(FD, QUEUE, jobs, 2);
	struct drm_weft_wait first = wait_status(FD, QUEUE, seq, 0);
	struct drm_weft_wait second = wait_status(FD, QUEUE, seq + 1, 0);
	struct drm_weft_wait both = wait_status(FD, QUEUE, seq + 1, DRM_WEFT_WAIT_BATCH);

	EXPECT_EQ(WEFT_FAULT_NONE, both.fault.code);
	EXPECT_EQ(0, both.fault_seq);
	EXPECT_NE(0, first.start_ns);
	EXPECT_LE(first.start_ns, first.end_ns);
	EXPECT_LE(first.end_ns, second.end_ns);
	EXPECT_EQ(first.start_ns, both.start_ns);
	EXPECT_EQ(second.end_ns, both.end_ns);
	EXPECT_EQ(first.busy_ns + second.busy_ns, both.busy_ns);
}

TEST_F(status, names_the_first_failure_of_a_batch)
{
	struct drm_weft_job good = job_of(CLIENT, CLIENT->increment);
	struct drm_weft_job jobs[] = {
		good, job_of(CLIENT, CLIENT->bad_index), { CLIENT->increment }, good
	};
	struct drm_weft_wait batch;

	submit(FD, QUEUE, jobs, 4);
	submit(FD, QUEUE, &good, 1);
	batch = wait_status(FD, QUEUE, 4, DRM_WEFT_WAIT_BATCH);
	EXPECT_EQ(WEFT_FAULT_INDEX, batch.fault.code);
	EXPECT_EQ(1, batch.fault.command);
	EXPECT_EQ(99, batch.fault.value);
	EXPECT_EQ(2, batch.fault_seq);

	EXPECT_EQ(WEFT_FAULT_REGION, wait_fault(FD, QUEUE, 3));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, 4));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_status(FD, QUEUE, 1, DRM_WEFT_WAIT_BATCH).fault.code);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_status(FD, QUEUE, 5, DRM_WEFT_WAIT_BATCH).fault.code);
	EXPECT_EQ(3, DATA[0]);
}

static void interrupt(int signal)
{
}

TEST_F(status, wait_ends_at_a_deadline_or_a_signal)
{
	const struct itimerval often = { { .tv_usec = 50000 }, { .tv_usec = 50000 } };
	uint64_t seq = submit_one(CLIENT, QUEUE, CLIENT->endless);

	EXPECT_EQ(-ETIME, poll_job(FD, QUEUE, seq));
	EXPECT_EQ(-ETIME, CALL(FD, WAIT, wait, QUEUE, 0, seq, INT64_MIN));
	EXPECT_EQ(-ETIME, CALL(FD, WAIT, wait, QUEUE, 0, seq, now_ns() + 20000000));
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	EXPECT_EQ(-EINTR, CALL(FD, WAIT, wait, QUEUE, 0, seq, INT64_MAX));
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
}

TEST_F(status, wait_refuses_bad_arguments)
{
	uint64_t seq = submit_one(CLIENT, QUEUE, CLIENT->increment);

	EXPECT_EQ(-EINVAL, CALL(FD, WAIT, wait, QUEUE, 1 << 1, seq));
	EXPECT_EQ(-EFAULT, CALL(FD, WAIT, wait, QUEUE, 0, seq, .acks = { 0, 1, 16 }));
	EXPECT_EQ(-ENOENT, poll_job(FD, UNKNOWN_ID, seq));
	EXPECT_EQ(-ENOENT, poll_job(FD, QUEUE, 0));
	EXPECT_EQ(-ENOENT, poll_job(FD, QUEUE, seq + 1));
}

TEST_F(status, ack_refuses_bad_arrays)
{
	static struct drm_weft_ack_range ranges[DRM_WEFT_MAX_ACKS + 1];

	EXPECT_EQ(0, CALL(FD, ACK, ack, ARRAY(ranges, DRM_WEFT_MAX_ACKS)));
	EXPECT_EQ(-EINVAL, CALL(FD, ACK, ack, ARRAY(ranges, DRM_WEFT_MAX_ACKS + 1)));
	EXPECT_EQ(-EINVAL, CALL(FD, ACK, ack, { (uintptr_t)ranges, 1, 8 }));
	EXPECT_EQ(-EFAULT, CALL(FD, ACK, ack, { 0, 1, sizeof(*ranges) }));
}

TEST_F(status, is_kept_until_acknowledged)
{
	for (int i = 0; i < 4; i++)
		submit_one(CLIENT, QUEUE, CLIENT->bad_index);
	EXPECT_EQ(WEFT_FAULT_INDEX, wait_fault(FD, QUEUE, 4));

	EXPECT_EQ(0, ack(FD, QUEUE, 0, 0));
	EXPECT_EQ(0, ack(FD, QUEUE, UINT64_MAX, UINT32_MAX));
	EXPECT_EQ(0, ack(FD, UNKNOWN_ID, 1, 4));
	EXPECT_EQ(0, ack(FD, QUEUE, 2, 2));
	EXPECT_EQ(0, ack(FD, QUEUE, 2, 2));
	EXPECT_EQ(-ENOENT, poll_job(FD, QUEUE, 2));
	EXPECT_EQ(-ENOENT, poll_job(FD, QUEUE, 3));
	EXPECT_EQ(WEFT_FAULT_INDEX, wait_fault(FD, QUEUE, 1));
	EXPECT_EQ(WEFT_FAULT_INDEX, wait_fault(FD, QUEUE, 4));
}

TEST_F(status, is_acknowledged_by_a_submit_or_a_wait)
{
	struct drm_weft_job job = job_of(CLIENT, CLIENT->increment);
	struct drm_weft_ack_range range = { QUEUE, 1, submit(FD, QUEUE, &job, 1) };

	ASSERT_EQ(0, CALL(FD, SUBMIT, submit, QUEUE, 0, ARRAY(&job, 1), ARRAY(&range, 1)));
	EXPECT_EQ(-ENOENT, poll_job(FD, QUEUE, 1));

	range.first = 2;
	submit(FD, QUEUE, &job, 1);
	ASSERT_EQ(0, CALL(FD, WAIT, wait, QUEUE, 0, 3, INT64_MAX, ARRAY(&range, 1)));
	EXPECT_EQ(-ENOENT, poll_job(FD, QUEUE, 2));
	EXPECT_EQ(3, DATA[0]);
}

TEST_F(status, can_be_declined_without_stopping_the_job)
{
	struct gate gate = gate_create(FD);
	struct drm_weft_job job = job_behind(&gate, CLIENT, CLIENT->increment);

	ASSERT_EQ(0, CALL(FD, SUBMIT, submit, QUEUE, DRM_WEFT_SUBMIT_NO_STATUS, ARRAY(&job, 1)));
	EXPECT_EQ(0, ack(FD, QUEUE, submit(FD, QUEUE, &job, 1), 1));
	gate_open(&gate);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, submit(FD, QUEUE, &job, 1)));
	EXPECT_EQ(-ENOENT, poll_job(FD, QUEUE, 1));
	EXPECT_EQ(-ENOENT, poll_job(FD, QUEUE, 2));
	EXPECT_EQ(3, DATA[0]);
}

TEST_F_TIMEOUT(status, is_limited_per_file, LONG_TEST_S)
{
	const uint32_t limit = device_limits(FD).max_statuses;
	uint32_t full = queue_create(FD, CLIENT->context);
	struct drm_weft_job jobs[DRM_WEFT_MAX_BATCH];

	for (int i = 0; i < DRM_WEFT_MAX_BATCH; i++)
		jobs[i] = job_of(CLIENT, CLIENT->increment);
	for (uint32_t count = 0; count < limit; count += DRM_WEFT_MAX_BATCH)
		submit(FD, full, jobs, DRM_WEFT_MAX_BATCH);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, full, limit));
	EXPECT_EQ(limit, DATA[0]);

	EXPECT_EQ(-ENOSPC, try_submit(CLIENT, jobs));
	EXPECT_EQ(0, CALL(FD, SUBMIT, submit, QUEUE, DRM_WEFT_SUBMIT_NO_STATUS, ARRAY(jobs, 1)));
	EXPECT_EQ(0, ack(FD, full, 1, 1));
	EXPECT_EQ(0, try_submit(CLIENT, jobs));
	EXPECT_EQ(-ENOSPC, try_submit(CLIENT, jobs));
	EXPECT_EQ(0, CALL(FD, QUEUE_DESTROY, destroy, full));
	EXPECT_EQ(0, try_submit(CLIENT, jobs));
}

TEST_HARNESS_MAIN
