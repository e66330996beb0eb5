// SPDX-License-Identifier: MIT
/* weftd with its usual settings: how it shares the engine, looks after its worker, and ends. */
#include "admin.h"
#include "recovery.h"

#define MANY 16

FIXTURE(daemon)
{
	struct client client;
	bool local;
	bool ended;
};

FIXTURE_SETUP(daemon)
{
	client_open(CLIENT);
	self->local = is_local(FD);
	DATA[COUNT] = KEPT;
}

FIXTURE_TEARDOWN(daemon)
{
	client_close(CLIENT);
	if (self->ended)
		host("START", 0, 0);
}

TEST_F(daemon, a_stopped_worker_is_replaced)
{
	uint32_t generation = device_info(FD).generation;
	int fence = job_export(FD, QUEUE, keep_busy(CLIENT));

	host("STOP", 0, 0);
	EXPECT_EQ(-EIO, sync_file_wait(fence));
	expect_to_carry_on(_metadata, CLIENT, generation);
}

static uint64_t cancel_and_count(int fd, uint32_t queue, uint64_t seq)
{
	must(CALL(fd, CANCEL, cancel, queue, 0, seq, seq), "cancel");
	return wait_status(fd, queue, seq, 0).busy_ns;
}

/* The first job's timeout ends the test, by the same measure as the shares are kept in. */
TEST_F_TIMEOUT(daemon, a_cgroup_with_sixteen_contexts_gets_no_more_than_one_with_one, LONG_TEST_S)
{
	uint64_t one_ns, many_ns = 0;
	uint32_t queues[MANY];
	struct client many;

	client_open_apart(&many, "many");
	for (int i = 0; i < MANY; i++)
		queues[i] = queue_create(many.fd, context_create(many.fd));
	submit_one(CLIENT, QUEUE, CLIENT->endless);
	for (int i = 0; i < MANY; i++)
		submit_one(&many, queues[i], many.endless);
	submit_one(CLIENT, QUEUE, CLIENT->endless);

	one_ns = wait_status(FD, QUEUE, 1, 0).busy_ns;
	for (int i = 0; i < MANY; i++)
		many_ns += cancel_and_count(many.fd, queues[i], 1);
	one_ns += cancel_and_count(FD, QUEUE, 2);
	EXPECT_LE(45, 100 * one_ns / (one_ns + many_ns));
	EXPECT_GT(55, 100 * one_ns / (one_ns + many_ns));
	client_close(&many);
}

/* A guest cannot tell that its host's weftd has gone, so there the watchdog has to find out. */
static void expect_errors(struct __test_metadata *_metadata, struct client *client, bool local)
{
	int error = local ? -ENODEV : -EIO;

	EXPECT_TRUE(EVENTUALLY(CALL(client->fd, BUFFER_CREATE, buffer_create, .size = 1) == error));
	EXPECT_EQ(error,
		  try_submit(client, (struct drm_weft_job[]){ job_of(client, client->increment) }));
	/* This must not raise SIGBUS. */
	EXPECT_EQ(KEPT, client->buffer.data[COUNT]);
}

/* With the worker stopped, the jobs are sure to be unfinished when the signal comes. */
TEST_F_TIMEOUT(daemon, sigterm_finishes_the_jobs_that_were_submitted, LONG_TEST_S)
{
	int fences[8];

	self->ended = true;
	host("STOP", 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(fences); i++)
		fences[i] = submit_exported(FD, QUEUE, job_of(CLIENT, CLIENT->increment));
	host("TERMD", 0, 0);
	host("CONT", 0, 0);
	EXPECT_EQ(0, host("WAITD", 0, 0));
	for (size_t i = 0; i < ARRAY_SIZE(fences); i++)
		EXPECT_EQ(1, sync_file_wait(fences[i]));
	EXPECT_EQ(ARRAY_SIZE(fences), DATA[1]);
	expect_errors(_metadata, CLIENT, self->local);
}

TEST_F_TIMEOUT(daemon, a_killed_weftd_gives_errors_and_no_hangs, LONG_TEST_S)
{
	int running = job_export(FD, QUEUE, keep_busy(CLIENT));
	int queued = submit_exported(FD, QUEUE, job_of(CLIENT, CLIENT->increment));

	self->ended = true;
	host("KILLD", 0, 0);
	EXPECT_GT(0, sync_file_wait(running));
	EXPECT_GT(0, sync_file_wait(queued));
	expect_errors(_metadata, CLIENT, self->local);
}

TEST_HARNESS_MAIN
