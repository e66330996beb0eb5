// SPDX-License-Identifier: MIT
/* Waiting for jobs, and how long their statuses are kept. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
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

TEST_F(status, ack_refuses_bad_arguments)
{
	static struct drm_weft_ack_range ranges[DRM_WEFT_MAX_ACKS + 1];

	EXPECT_EQ(0, CALL(FD, ACK, ack, ARRAY(ranges, DRM_WEFT_MAX_ACKS)));
	EXPECT_EQ(-EINVAL, CALL(FD, ACK, ack, ARRAY(ranges, DRM_WEFT_MAX_ACKS + 1)));
	EXPECT_EQ(-EINVAL, CALL(FD, ACK, ack, { (uintptr_t)ranges, 1, 8 }));
	EXPECT_EQ(-EFAULT, CALL(FD, ACK, ack, { 0, 1, sizeof(*ranges) }));
	EXPECT_EQ(-EINVAL, CALL(FD, ACK, ack, .flags = 1));
	EXPECT_EQ(-EINVAL, CALL(FD, ACK, ack, .pad = 1));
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

TEST_F(status, is_exported_as_a_sync_file)
{
	struct gate gate = gate_create(FD);
	struct drm_weft_job job = job_behind(&gate, CLIENT, CLIENT->increment);
	int good = job_export(FD, QUEUE, submit(FD, QUEUE, &job, 1));
	int bad = job_export(FD, QUEUE, submit_one(CLIENT, QUEUE, CLIENT->bad_index));

	EXPECT_EQ(FD_CLOEXEC, fcntl(good, F_GETFD));
	EXPECT_EQ(0, ack(FD, QUEUE, 1, 2));
	EXPECT_EQ(0, sync_file_status(good));
	gate_open(&gate);
	EXPECT_EQ(-ERANGE, sync_file_wait(bad));
	EXPECT_EQ(1, sync_file_status(good));
}

TEST_F(status, export_refuses_bad_arguments)
{
	uint64_t seq = submit_one(CLIENT, QUEUE, CLIENT->increment);
	struct rlimit files;

	EXPECT_EQ(-EINVAL, CALL(FD, JOB_EXPORT, job_export, QUEUE, 1, seq));
	EXPECT_EQ(-EINVAL, CALL(FD, JOB_EXPORT, job_export, QUEUE, 0, seq, .pad = 1));
	EXPECT_EQ(-ENOENT, CALL(FD, JOB_EXPORT, job_export, UNKNOWN_ID, 0, seq));
	EXPECT_EQ(-ENOENT, CALL(FD, JOB_EXPORT, job_export, QUEUE, 0, seq + 1));

	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &files));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, files.rlim_max }));
	EXPECT_EQ(-EMFILE, CALL(FD, JOB_EXPORT, job_export, QUEUE, 0, seq));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &files));
	EXPECT_EQ(0, ack(FD, QUEUE, seq, 1));
	EXPECT_EQ(-ENOENT, CALL(FD, JOB_EXPORT, job_export, QUEUE, 0, seq));
}

TEST_F(status, wait_reset_returns_at_once_on_a_healthy_device)
{
	submit_one(CLIENT, QUEUE, CLIENT->endless);
	EXPECT_EQ(0, CALL(FD, WAIT_RESET, wait_reset, 0));
	EXPECT_EQ(0, CALL(FD, WAIT_RESET, wait_reset, INT64_MAX));
	EXPECT_EQ(-EINVAL, CALL(FD, WAIT_RESET, wait_reset, .flags = 1));
	EXPECT_EQ(-EINVAL, CALL(FD, WAIT_RESET, wait_reset, .pad = 1));
}

TEST_HARNESS_MAIN
