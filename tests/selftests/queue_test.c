// SPDX-License-Identifier: MIT
/* Contexts and queues, and what becomes of jobs when those, or the whole file, go away. */
#include <signal.h>
#include <sys/wait.h>

#include "fixture.h"

CLIENT_FIXTURE(queue)

TEST_F(queue, counts_its_own_jobs_at_each_priority)
{
	for (int priority = DRM_WEFT_PRIORITY_LOW; priority < DRM_WEFT_PRIORITY_HIGH; priority++) {
		struct drm_weft_queue_create args = { CLIENT->context, priority };

		ASSERT_EQ(0, call(FD, DRM_IOCTL_WEFT_QUEUE_CREATE, &args));
		EXPECT_EQ(1, submit_one(CLIENT, args.id, CLIENT->increment));
		EXPECT_EQ(2, submit_one(CLIENT, args.id, CLIENT->increment));
		EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, args.id, 2));
	}
	EXPECT_EQ(4, DATA[0]);
}

TEST_F(queue, create_refuses_bad_arguments)
{
	uint32_t context = CLIENT->context;

	EXPECT_EQ(-EINVAL, CALL(FD, CONTEXT_CREATE, context_create, .flags = 1));
	EXPECT_EQ(-ENOENT, CALL(FD, QUEUE_CREATE, queue_create, UNKNOWN_ID));
	EXPECT_EQ(-EINVAL, CALL(FD, QUEUE_CREATE, queue_create, context, .flags = 1));
	EXPECT_EQ(-EINVAL, CALL(FD, QUEUE_CREATE, queue_create, context, .priority = -2));
	EXPECT_EQ(-EINVAL, CALL(FD, QUEUE_CREATE, queue_create, context, .priority = 2));
	EXPECT_EQ(-EACCES, CALL(FD, QUEUE_CREATE, queue_create, context, DRM_WEFT_PRIORITY_HIGH));
}

TEST_F(queue, destroy_refuses_bad_arguments)
{
	EXPECT_EQ(-EINVAL, CALL(FD, QUEUE_DESTROY, destroy, QUEUE, .pad = 1));
	EXPECT_EQ(-EINVAL, CALL(FD, CONTEXT_DESTROY, destroy, CLIENT->context, .pad = 1));
	EXPECT_EQ(-ENOENT, CALL(FD, QUEUE_DESTROY, destroy, UNKNOWN_ID));
	EXPECT_EQ(-ENOENT, CALL(FD, CONTEXT_DESTROY, destroy, UNKNOWN_ID));
}

TEST_F(queue, runs_its_jobs_after_it_is_destroyed)
{
	struct gate gate = gate_create(FD);
	int fence = submit_exported(FD, QUEUE, job_behind(&gate, CLIENT, CLIENT->increment));

	ASSERT_EQ(0, CALL(FD, QUEUE_DESTROY, destroy, QUEUE));
	EXPECT_EQ(-ENOENT, poll_job(FD, QUEUE, 1));
	EXPECT_GT(queue_create(FD, CLIENT->context), QUEUE);
	gate_open(&gate);
	EXPECT_EQ(1, sync_file_wait(fence));
	EXPECT_EQ(1, DATA[0]);
}

TEST_F(queue, is_not_held_up_by_anothers_long_job)
{
	struct client other;

	client_open(&other);
	submit_one(&other, other.queue, other.endless);
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(CLIENT, CLIENT->increment));
	EXPECT_EQ(-ETIME, poll_job(other.fd, other.queue, 1));
	client_close(&other);
}

TEST_F(queue, is_cancelled_with_its_context_and_no_other)
{
	uint32_t context = context_create(FD);
	uint32_t queue = queue_create(FD, context), destroyed = queue_create(FD, context);
	struct gate gate = gate_create(FD);
	struct drm_weft_job held = job_behind(&gate, CLIENT, CLIENT->increment);
	const int fences[] = {
		submit_exported(FD, queue, job_of(CLIENT, CLIENT->endless)),
		submit_exported(FD, queue, job_of(CLIENT, CLIENT->increment)),
		submit_exported(FD, queue, held),
		submit_exported(FD, destroyed, held),
	};
	uint64_t bystander = submit(FD, QUEUE, &held, 1);

	ASSERT_EQ(0, CALL(FD, QUEUE_DESTROY, destroy, destroyed));
	ASSERT_EQ(0, CALL(FD, CONTEXT_DESTROY, destroy, context));
	for (size_t i = 0; i < ARRAY_SIZE(fences); i++)
		EXPECT_EQ(-ECANCELED, sync_file_wait(fences[i]));
	EXPECT_EQ(-ENOENT, CALL(FD, QUEUE_DESTROY, destroy, queue));
	EXPECT_EQ(-ENOENT, CALL(FD, QUEUE_CREATE, queue_create, context));

	gate_open(&gate);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, bystander));
	EXPECT_EQ(1, DATA[1]);
}

TEST_F(queue, is_cancelled_when_the_file_closes)
{
	struct gate gate = gate_create(FD);
	int running = submit_exported(FD, QUEUE, job_of(CLIENT, CLIENT->endless));
	int held = submit_exported(FD, QUEUE, job_behind(&gate, CLIENT, CLIENT->increment));

	ASSERT_TRUE(EVENTUALLY(*(volatile int32_t *)DATA));
	EXPECT_EQ(0, sync_file_status(running));
	client_close(CLIENT);
	EXPECT_EQ(-ECANCELED, sync_file_wait(running));
	EXPECT_EQ(-ECANCELED, sync_file_wait(held));
	gate_open(&gate);
}

static void churn(int ready)
{
	for (;;) {
		struct client client;

		client_open(&client);
		run_one(&client, client.increment);
		submit_one(&client, client.queue, client.endless);
		if (write(ready, "", 1) != 1)
			_exit(EXIT_FAILURE);
		client_close(&client);
	}
}

/* The fixture checks that all memory comes back. */
TEST_F_TIMEOUT(queue, leaks_nothing_when_its_process_is_killed, LONG_TEST_S)
{
	for (int round = 0; round < 20; round++) {
		int ready[2], status;
		pid_t child;
		char byte;

		ASSERT_EQ(0, pipe(ready));
		child = fork();
		ASSERT_GE(child, 0);
		if (!child)
			churn(ready[1]);
		close(ready[1]);
		ASSERT_EQ(1, read(ready[0], &byte, 1));
		usleep(500 * round);
		kill(child, SIGKILL);
		ASSERT_EQ(child, waitpid(child, &status, 0));
		EXPECT_TRUE(WIFSIGNALED(status));
		close(ready[0]);
	}
}

TEST_HARNESS_MAIN
