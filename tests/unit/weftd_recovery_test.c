// SPDX-License-Identifier: MIT
/* weftd when its worker is killed, stopped or hung, when it is told to end, and when it is idle. */
#include <sys/prctl.h>
#include <sys/stat.h>

#include "weftd/fixture.h"

#define HANG "--hang-ms=500"

/* Both VMs get a new generation, but only once @worker is gone, and their memory is as it was. */
static void expect_replacement(struct __test_metadata *_metadata, rig *self, pid_t worker)
{
	struct guest *guests[] = { &self->guest, &self->bystander };

	for (int i = 0; i < 2; i++) {
		guest_wait_for_generation(guests[i]);
		EXPECT_EQ(-1, kill(worker, 0));
		guests[i]->data[MOCK_MODE] = MOCK_FINISH;
		guest_start(guests[i], 0);
		EXPECT_TRUE(guest_computes(guests[i]));
	}
	EXPECT_EQ(9, self->guest.data[9]);
}

/* Returns the job's cookie once the mock engine is in it. */
static uint64_t begin_job(struct guest *guest, enum mock_mode mode)
{
	uint64_t cookie;

	guest->data[9] = 9;
	guest->data[MOCK_SLICES] = 0;
	guest->data[MOCK_MODE] = mode;
	cookie = guest_post_job(guest, QUICK, 0, 0);
	WAIT_UNTIL(LOAD(guest->data[MOCK_SLICES]));
	return cookie;
}

TEST_F(weftd, a_killed_worker_is_replaced)
{
	pid_t worker;

	START();
	worker = worker_of(self->pid);
	self->guest.data[9] = 9;
	guest_post_job(&self->guest, ENDLESS, 0, 0);
	ASSERT_LT(0, worker);
	kill(worker, SIGKILL);
	expect_replacement(_metadata, self, worker);
}

TEST_F(weftd, a_stopped_worker_is_replaced)
{
	pid_t worker;

	START(HANG);
	worker = worker_of(self->pid);
	self->guest.data[9] = 9;
	ASSERT_LT(0, worker);
	kill(worker, SIGSTOP);
	expect_replacement(_metadata, self, worker);
	EXPECT_TRUE(LOGGED("stopped for too long"));
}

TEST_F(weftd, a_hung_worker_gives_no_heartbeat_and_is_replaced)
{
	uint32_t heartbeat;
	pid_t worker;

	START(MOCK, "--hang-ms=1000");
	worker = worker_of(self->pid);
	begin_job(&self->guest, MOCK_HANG);
	heartbeat = LOAD(self->guest.control->firmware.heartbeat);
	WAIT_UNTIL(LOGGED("the worker has hung"));
	/* One beat may be under way, and one is for the step that it hung in. Ten were due. */
	EXPECT_GE(heartbeat + 3, LOAD(self->guest.control->firmware.heartbeat));
	expect_replacement(_metadata, self, worker);
}

TEST_F(weftd, a_lost_engine_is_replaced)
{
	pid_t worker;

	START(MOCK);
	worker = worker_of(self->pid);
	EXPECT_EQ(WEFT_FAULT_ENGINE,
		  guest_answer(&self->guest, begin_job(&self->guest, MOCK_LOSE)));
	expect_replacement(_metadata, self, worker);
}

TEST_F(weftd, a_slice_that_computes_for_long_fails_nobody)
{
	uint64_t slow, waiting;

	START(MOCK, "--hang-ms=1000");
	slow = begin_job(&self->guest, MOCK_GRIND);
	waiting = guest_post_job(&self->bystander, QUICK, 0, 0);
	guest_wait_for_beats(&self->bystander, 15);
	STORE(self->guest.data[MOCK_MODE], MOCK_FINISH);
	EXPECT_EQ(0, guest_answer(&self->guest, slow));
	EXPECT_EQ(0, guest_answer(&self->bystander, waiting));
}

/* The driver's watchdog fires while the worker is stopped, so it asks for a new generation. */
TEST_F(weftd, a_continued_worker_lets_go_before_it_announces)
{
	struct guest *guest = &self->guest;
	pid_t worker;

	START("--hang-ms=100000");
	worker = worker_of(self->pid);
	ASSERT_LT(0, worker);
	guest->data[1] = 7;
	guest_post_job(guest, ENDLESS, 0, 0);
	WAIT_UNTIL(LOAD(guest->data[0]) == 7);
	kill(worker, SIGSTOP);
	guest_post_job(guest, QUICK, 0, 0);
	STORE(guest->control->driver.stop, guest->generation);
	kill(worker, SIGCONT);
	guest_wait_for_generation(guest);

	guest->data[0] = 0;
	for (int i = 0; i < 100; i++)
		ASSERT_TRUE(guest_computes(&self->bystander));
	EXPECT_EQ(0, LOAD(guest->data[0]));
	EXPECT_EQ(guest->head, LOAD(guest->control->replies.tail));
	EXPECT_EQ(worker, worker_of(self->pid));
}

/* A service manager signals every process of the service. */
TEST_F(weftd, sigterm_lets_jobs_finish_and_cancels_new_ones)
{
	struct guest *guest = &self->guest;
	uint64_t running, queued;
	pid_t worker;

	START(MOCK, "--drain-ms=100000");
	worker = worker_of(self->pid);
	ASSERT_LT(0, worker);
	running = begin_job(guest, MOCK_RUN);
	queued = guest_post_job(guest, QUICK, 0, 0);
	kill(worker, SIGTERM);
	kill(self->pid, SIGTERM);
	WAIT_UNTIL(access(self->socket, F_OK));
	WAIT_UNTIL(guest_answer(&self->bystander, guest_post_job(&self->bystander, QUICK, 0, 0)) ==
		   WEFT_FAULT_CANCELLED);

	guest->data[MOCK_IN] = 5;
	STORE(guest->data[MOCK_MODE], MOCK_FINISH);
	EXPECT_EQ(0, guest_answer(guest, running));
	EXPECT_EQ(0, guest_answer(guest, queued));
	EXPECT_EQ(5, guest->data[MOCK_OUT]);
	EXPECT_EQ(0, stop_weftd(self, 0));
}

TEST_F(weftd, a_drain_cancels_what_outlasts_it)
{
	uint64_t endless;

	START("--drain-ms=50");
	endless = guest_post_job(&self->guest, ENDLESS, 0, 0);
	EXPECT_EQ(0, stop_weftd(self, SIGTERM));
	EXPECT_EQ(WEFT_FAULT_CANCELLED, guest_answer(&self->guest, endless));
}

TEST_F(weftd, a_stopped_worker_cannot_hold_up_the_end)
{
	START(HANG, "--drain-ms=100000");
	ASSERT_LT(0, worker_of(self->pid));
	kill(worker_of(self->pid), SIGSTOP);
	EXPECT_EQ(0, stop_weftd(self, SIGTERM));
}

TEST_F(weftd, the_worker_dies_with_the_supervisor_whose_socket_is_then_replaced)
{
	struct stat stale, fresh;
	pid_t worker;

	START();
	worker = worker_of(self->pid);
	ASSERT_LT(0, worker);
	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	/* Stopped, it cannot notice for itself. */
	kill(worker, SIGSTOP);
	EXPECT_EQ(-SIGKILL, stop_weftd(self, SIGKILL));
	EXPECT_EQ(-SIGKILL, exit_status(worker));

	/* Held open, so that the new socket cannot have the same inode. */
	ASSERT_EQ(0, fstat(open(self->socket, O_PATH | O_CLOEXEC), &stale));
	self->pid = WEFTD(self->log, "--socket", self->socket, "--memory", "8M");
	WAIT_UNTIL(!stat(self->socket, &fresh) && fresh.st_ino != stale.st_ino);
	ASSERT_TRUE(guest_connect(&self->bystander, self->socket));
}

/* The harness's time limit fails the test if two heartbeats never pass in silence. */
TEST_F(weftd, no_thread_wakes_when_idle)
{
	long before, after = 0;
	uint32_t heartbeat;

	START("--threads=2");
	EXPECT_TRUE(guest_computes(&self->guest));
	do {
		before = after;
		heartbeat = LOAD(self->guest.control->firmware.heartbeat);
		usleep(2 * WEFT_LINK_HEARTBEAT_MS * 1000);
		after = count_switches(self->pid) + count_switches(worker_of(self->pid));
	} while (after != before || heartbeat != LOAD(self->guest.control->firmware.heartbeat));
}

TEST_HARNESS_MAIN
