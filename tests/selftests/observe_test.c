// SPDX-License-Identifier: MIT
/* What an administrator can see: tracepoints, debugfs, and that an idle device does nothing. */
#include "admin.h"
#include "fixture.h"
#include "system.h"
#include "weft_link.h"

#define TRACING "/sys/kernel/tracing/"
#define DEBUGFS "/sys/kernel/debug/accel/"

CLIENT_FIXTURE(observe)

TEST_F(observe, traces_each_stage_that_a_job_reaches)
{
	struct drm_weft_job jobs[] = { job_of(CLIENT, CLIENT->bad_index),
				       job_of(CLIENT, CLIENT->increment) };
	struct drm_weft_sync failed = { DRM_WEFT_SYNC_JOB, .handle = QUEUE, .point = 1 };
	const struct {
		const char *event;
		int seqno, fault;
	} expected[] = {
		{ "weft_job_submit:", 1 },
		{ "weft_job_start:", 1 },
		{ "weft_job_done:", 1, WEFT_FAULT_INDEX },
		{ "weft_job_submit:", 2 },
		{ "weft_job_done:", 2, WEFT_FAULT_DEPENDENCY },
	};
	const char *at;

	write_file(TRACING "events/weft/enable", "1");
	wait_fault(FD, QUEUE, submit(FD, QUEUE, &jobs[0], 1));
	jobs[1].waits = ARRAY(&failed, 1);
	wait_fault(FD, QUEUE, submit(FD, QUEUE, &jobs[1], 1));
	write_file(TRACING "events/weft/enable", "0");

	at = read_text(TRACING "trace");
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++, at++) {
		at = strstr(at, "weft_job_");
		ASSERT_NE(NULL, at);
		EXPECT_EQ(0, strncmp(at, expected[i].event, strlen(expected[i].event)));
		EXPECT_EQ(tenant_info(FD).cgroup, value_after(at, "tenant="));
		EXPECT_EQ(expected[i].seqno, value_after(at, "seqno="));
		if (expected[i].fault)
			EXPECT_EQ(expected[i].fault, value_after(at, "fault="));
	}
	EXPECT_EQ(NULL, strstr(at, "weft_job_"));
}

TEST_F(observe, debugfs_shows_queues_and_tenants)
{
	struct gate gate = gate_create(FD);
	struct drm_weft_job held = job_behind(&gate, CLIENT, CLIENT->increment);
	const char *text;

	submit_one(CLIENT, QUEUE, CLIENT->endless);
	submit(FD, QUEUE, &held, 1);
	text = read_text(DEBUGFS "*/state");
	EXPECT_NE(NULL, strstr(text, "state: ready\n"));
	EXPECT_EQ(device_info(FD).generation, value_after(text, "generation:"));
	EXPECT_NE(NULL, strstr(text, "started 1, held 1, first seqno 1"));
	EXPECT_NE(NULL, strstr(text, "waits for"));

	text = read_text(DEBUGFS "*/tenants");
	EXPECT_EQ(tenant_info(FD).cgroup, value_after(text, "tenant"));
	EXPECT_EQ(2, value_after(text, "jobs"));
	gate_open(&gate);
}

static int64_t state(const char *key)
{
	return value_after(read_text(DEBUGFS "*/state"), key);
}

TEST_F(observe, a_ping_is_one_round_trip)
{
	char name[64], driver[64], path[128];
	int64_t before;

	device_parent(DEVICE_NODE, name, driver);
	snprintf(path, sizeof(path), DEBUGFS "%s/ping", name);
	before = state("replies: head");
	write_file(path, "1");
	EXPECT_EQ(before + sizeof(struct weft_link_reply), state("replies: head"));
}

static bool watchdog_rests(void)
{
	int64_t checks = state("checks");

	usleep(3 * WEFT_LINK_HEARTBEAT_MS * 1000);
	return state("checks") == checks;
}

/* A job that waits for a fence needs no timer either. */
TEST_F(observe, the_watchdog_runs_only_while_the_firmware_owes_an_answer)
{
	struct gate gate = gate_create(FD);
	struct drm_weft_job held = job_behind(&gate, CLIENT, CLIENT->increment);
	int64_t checks = state("checks");

	submit_one(CLIENT, QUEUE, CLIENT->endless);
	submit(FD, QUEUE, &held, 1);
	EXPECT_TRUE(EVENTUALLY(state("checks") > checks + 1));
	ASSERT_EQ(0, CALL(FD, CANCEL, cancel, QUEUE, .first = 1, .last = 1));
	wait_fault(FD, QUEUE, 1);
	/* The check that was due still comes. */
	EXPECT_TRUE(watchdog_rests() || watchdog_rests());
	EXPECT_EQ(-ETIME, poll_job(FD, QUEUE, 2));
	gate_open(&gate);
}

TEST_HARNESS_MAIN
