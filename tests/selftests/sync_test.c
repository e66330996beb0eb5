// SPDX-License-Identifier: MIT
/* Dependencies, how failure travels along them, and fences shared through syncobjs. */
#include <fcntl.h>
#include <linux/sync_file.h>
#include <sys/eventfd.h>

#include "fixture.h"
#include "system.h"

/* libdrm's header may be older than syncobj eventfds. */
#define SYNCOBJ_EVENTFD DRM_IOWR(0xcf, struct syncobj_eventfd)

struct syncobj_eventfd {
	uint32_t handle, flags;
	uint64_t point;
	int32_t fd;
	uint32_t pad;
};

CLIENT_FIXTURE(sync)

/* Submits an increment that waits for @wait, on a queue of its own, which it returns. */
static uint32_t follow(struct client *client, struct drm_weft_sync wait)
{
	struct drm_weft_job job = job_of(client, client->increment);
	uint32_t queue = queue_create(client->fd, client->context);

	job.waits = ARRAY(&wait, 1);
	submit(client->fd, queue, &job, 1);
	return queue;
}

static struct drm_weft_sync after(uint32_t type, uint32_t handle, uint64_t point)
{
	return (struct drm_weft_sync){ .type = type, .handle = handle, .point = point };
}

static uint64_t timeline_value(int fd, uint32_t syncobj)
{
	uint64_t point = 0;
	struct drm_syncobj_timeline_array args = { (uintptr_t)&syncobj, (uintptr_t)&point, 1 };

	must(call(fd, DRM_IOCTL_SYNCOBJ_QUERY, &args), "query a timeline");
	return point;
}

TEST_F(sync, a_foreign_fence_holds_back_its_queue_alone)
{
	struct gate gate = gate_create(FD);
	uint32_t held = follow(CLIENT, gate.wait);

	submit_one(CLIENT, held, CLIENT->increment);
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(CLIENT, CLIENT->increment));
	EXPECT_EQ(-ETIME, poll_job(FD, held, 1));
	EXPECT_EQ(-ETIME, poll_job(FD, held, 2));
	EXPECT_EQ(1, DATA[0]);

	gate_open(&gate);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, held, 2));
	EXPECT_EQ(3, DATA[0]);
}

TEST_F(sync, a_job_waits_for_every_dependency_even_if_one_failed)
{
	struct gate gates[] = { gate_create(FD), gate_create(FD) };
	uint32_t failed = queue_create(FD, CLIENT->context);
	struct drm_weft_sync waits[] = {
		after(DRM_WEFT_SYNC_JOB, failed, submit_one(CLIENT, failed, CLIENT->bad_index)),
		gates[0].wait,
		gates[1].wait,
	};
	struct drm_weft_job job = job_of(CLIENT, CLIENT->increment);

	job.waits = ARRAY(waits, 3);
	submit(FD, QUEUE, &job, 1);
	gate_open(&gates[0]);
	EXPECT_EQ(WEFT_FAULT_NONE,
		  wait_fault(FD, failed, submit_one(CLIENT, failed, CLIENT->increment)));
	EXPECT_EQ(-ETIME, poll_job(FD, QUEUE, 1));
	gate_open(&gates[1]);
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, wait_fault(FD, QUEUE, 1));
	EXPECT_EQ(1, DATA[0]);
}

FIXTURE(edge)
{
	struct client client;
	struct gate gate;
	struct drm_weft_sync sync;
};

FIXTURE_VARIANT(edge)
{
	uint32_t type;
	uint64_t point;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(edge, job) { DRM_WEFT_SYNC_JOB, 1 };
FIXTURE_VARIANT_ADD(edge, batch) { DRM_WEFT_SYNC_BATCH, 1 };
FIXTURE_VARIANT_ADD(edge, binary) { DRM_WEFT_SYNC_BINARY, 0 };
FIXTURE_VARIANT_ADD(edge, timeline) { DRM_WEFT_SYNC_TIMELINE, 5ull << 32 };
/* clang-format on */

FIXTURE_SETUP(edge)
{
	client_open(CLIENT);
	self->gate = gate_create(FD);
	self->sync = after(variant->type,
			   variant->type >= DRM_WEFT_SYNC_BINARY ? syncobj_create(FD) : QUEUE,
			   variant->point);
}

FIXTURE_TEARDOWN(edge)
{
	client_close(CLIENT);
}

/* Submits the job that the fixture's edge starts from, behind the gate. */
static void start_edge(FIXTURE_DATA(edge) * self, uint32_t program)
{
	struct drm_weft_job job = job_behind(&self->gate, CLIENT, program);

	job.signals = ARRAY(&self->sync, self->sync.type >= DRM_WEFT_SYNC_BINARY);
	submit(FD, QUEUE, &job, 1);
}

TEST_F(edge, orders_two_queues)
{
	uint32_t second;

	start_edge(self, CLIENT->increment);
	second = follow(CLIENT, self->sync);
	EXPECT_EQ(-ETIME, poll_job(FD, second, 1));
	gate_open(&self->gate);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, second, 1));
	EXPECT_LE(wait_status(FD, QUEUE, 1, 0).end_ns, wait_status(FD, second, 1, 0).start_ns);

	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, follow(CLIENT, self->sync), 1));
	EXPECT_EQ(3, DATA[0]);
}

TEST_F(edge, fails_descendants_and_nothing_else)
{
	uint32_t child, grandchild;

	start_edge(self, CLIENT->bad_index);
	child = follow(CLIENT, self->sync);
	grandchild = follow(CLIENT, after(DRM_WEFT_SYNC_JOB, child, 1));
	submit_one(CLIENT, child, CLIENT->increment);
	gate_open(&self->gate);

	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, wait_fault(FD, grandchild, 1));
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, wait_fault(FD, child, 1));
	EXPECT_EQ(0, wait_status(FD, child, 1, 0).start_ns);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, child, 2));
	EXPECT_EQ(1, DATA[0]);
}

TEST_F(sync, a_failure_long_past_counts_for_its_job_and_its_batch)
{
	struct drm_weft_job jobs[] = { job_of(CLIENT, CLIENT->bad_index),
				       job_of(CLIENT, CLIENT->increment) };

	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, submit(FD, QUEUE, jobs, 2) + 1));
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY,
		  wait_fault(FD, follow(CLIENT, after(DRM_WEFT_SYNC_JOB, QUEUE, 1)), 1));
	EXPECT_EQ(WEFT_FAULT_NONE,
		  wait_fault(FD, follow(CLIENT, after(DRM_WEFT_SYNC_JOB, QUEUE, 2)), 1));
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY,
		  wait_fault(FD, follow(CLIENT, after(DRM_WEFT_SYNC_BATCH, QUEUE, 2)), 1));
}

/* Job 1 fails in the firmware, and job 6, which waits for it, fails in the driver. */
TEST_F(sync, a_chain_passes_failure_on_within_its_batch)
{
	const uint32_t expected[] = {
		WEFT_FAULT_INDEX,      WEFT_FAULT_DEPENDENCY, WEFT_FAULT_DEPENDENCY,
		WEFT_FAULT_NONE,       WEFT_FAULT_NONE,	      WEFT_FAULT_DEPENDENCY,
		WEFT_FAULT_DEPENDENCY, WEFT_FAULT_DEPENDENCY, WEFT_FAULT_NONE,
	};
	struct drm_weft_sync failed = after(DRM_WEFT_SYNC_JOB, QUEUE, 1);
	struct drm_weft_job jobs[ARRAY_SIZE(expected)];

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		jobs[i] = job_of(CLIENT, i ? CLIENT->increment : CLIENT->bad_index);
		jobs[i].flags = i == 8 ? 0 : DRM_WEFT_JOB_CHAINED;
	}
	jobs[5].waits = ARRAY(&failed, 1);
	submit(FD, QUEUE, jobs, 3);
	submit(FD, QUEUE, jobs + 3, 6);

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		EXPECT_EQ(expected[i], wait_fault(FD, QUEUE, i + 1));
	EXPECT_EQ(3, DATA[0]);
}

TEST_F(sync, a_job_that_fails_early_still_signals_in_its_turn)
{
	uint32_t other = queue_create(FD, CLIENT->context);
	struct drm_weft_sync failed = after(DRM_WEFT_SYNC_JOB, other, 1);
	struct drm_weft_job job = job_of(CLIENT, CLIENT->increment);

	EXPECT_EQ(WEFT_FAULT_INDEX,
		  wait_fault(FD, other, submit_one(CLIENT, other, CLIENT->bad_index)));
	submit_one(CLIENT, QUEUE, CLIENT->endless);
	job.waits = ARRAY(&failed, 1);
	EXPECT_EQ(-ETIME, poll_job(FD, QUEUE, submit(FD, QUEUE, &job, 1)));
}

TEST_F(sync, a_timeline_advances_with_its_jobs)
{
	uint32_t timeline = syncobj_create(FD);
	struct gate gate = gate_create(FD);
	struct drm_weft_sync signals[] = { after(DRM_WEFT_SYNC_TIMELINE, timeline, 3),
					   after(DRM_WEFT_SYNC_TIMELINE, timeline, 7) };
	struct drm_weft_job jobs[] = { job_of(CLIENT, CLIENT->increment),
				       job_behind(&gate, CLIENT, CLIENT->increment) };
	uint64_t point = 5;
	struct drm_syncobj_timeline_wait wait = { (uintptr_t)&timeline, (uintptr_t)&point,
						  INT64_MAX, 1 };

	jobs[0].signals = ARRAY(&signals[0], 1);
	jobs[1].signals = ARRAY(&signals[1], 1);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, submit(FD, QUEUE, jobs, 2)));
	EXPECT_EQ(3, timeline_value(FD, timeline));
	gate_open(&gate);
	ASSERT_EQ(0, call(FD, DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT, &wait));
	EXPECT_EQ(7, timeline_value(FD, timeline));
	EXPECT_EQ(2, DATA[0]);
}

TEST_F(sync, a_sync_file_carries_the_outcome_to_another_file)
{
	int good = submit_exported(FD, QUEUE, job_of(CLIENT, CLIENT->increment));
	int bad = submit_exported(FD, QUEUE, job_of(CLIENT, CLIENT->bad_index));
	int unfit = submit_exported(FD, QUEUE, (struct drm_weft_job){ CLIENT->increment });
	struct client other;
	uint32_t queue;

	EXPECT_EQ(1, sync_file_wait(good));
	EXPECT_EQ(-ERANGE, sync_file_wait(bad));
	EXPECT_EQ(-EFAULT, sync_file_wait(unfit));

	client_open(&other);
	queue = follow(&other, after(DRM_WEFT_SYNC_BINARY, syncobj_import(other.fd, good), 0));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(other.fd, queue, 1));
	queue = follow(&other, after(DRM_WEFT_SYNC_BINARY, syncobj_import(other.fd, bad), 0));
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, wait_fault(other.fd, queue, 1));
	EXPECT_EQ(WEFT_FAULT_NONE,
		  wait_fault(other.fd, follow(&other, after(DRM_WEFT_SYNC_FILE, good, 0)), 1));
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY,
		  wait_fault(other.fd, follow(&other, after(DRM_WEFT_SYNC_FILE, bad, 0)), 1));
	client_close(&other);
}

TEST_F(sync, a_timeline_point_signals_an_eventfd)
{
	struct drm_weft_sync signal = after(DRM_WEFT_SYNC_TIMELINE, syncobj_create(FD), 2);
	struct syncobj_eventfd args = { signal.handle, 0, signal.point, eventfd(0, EFD_NONBLOCK) };
	struct gate gate = gate_create(FD);
	struct drm_weft_job job = job_behind(&gate, CLIENT, CLIENT->increment);
	eventfd_t count = 0;

	ASSERT_EQ(0, call(FD, SYNCOBJ_EVENTFD, &args));
	job.signals = ARRAY(&signal, 1);
	submit(FD, QUEUE, &job, 1);
	EXPECT_EQ(-1, eventfd_read(args.fd, &count));
	gate_open(&gate);
	ASSERT_EQ(0, fcntl(args.fd, F_SETFL, 0));
	ASSERT_EQ(0, eventfd_read(args.fd, &count));
	EXPECT_EQ(1, DATA[0]);
}

/* A merged fence learns of its parts' errors only if something waits for it before they signal. */
TEST_F(sync, a_merged_fence_passes_on_a_failure_that_nobody_watched)
{
	const uint32_t programs[] = { CLIENT->increment, CLIENT->bad_index };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		struct gate gate = gate_create(FD);
		struct drm_weft_job job = job_behind(&gate, CLIENT, programs[i]);
		uint32_t sibling = follow(CLIENT, gate.wait);
		uint64_t seq = submit(FD, QUEUE, &job, 1);
		struct sync_merge_data merge = { .fd2 = job_export(FD, sibling, 1) };

		ASSERT_EQ(0, call(job_export(FD, QUEUE, seq), SYNC_IOC_MERGE, &merge));
		gate_open(&gate);
		wait_fault(FD, QUEUE, seq);
		wait_fault(FD, sibling, 1);
		EXPECT_EQ(i ? WEFT_FAULT_DEPENDENCY : WEFT_FAULT_NONE,
			  wait_fault(FD, follow(CLIENT, after(DRM_WEFT_SYNC_FILE, merge.fence, 0)),
				     1));
	}
}

/* Closing a timeline of sw_sync fails the fences that it has not reached. */
TEST_F(sync, a_foreign_fence_passes_its_outcome_on)
{
	int timeline = open(SW_SYNC, O_RDWR | O_CLOEXEC);
	struct sw_sync_create fences[] = { { 1 }, { 2 } };
	uint32_t queues[2];

	if (timeline < 0 && !on_debug_kernel())
		SKIP(return, "only the debug kernel has sw_sync");
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, call(timeline, SW_SYNC_CREATE, &fences[i]));
		queues[i] = follow(CLIENT, after(DRM_WEFT_SYNC_FILE, fences[i].fence, 0));
		EXPECT_EQ(-ETIME, poll_job(FD, queues[i], 1));
	}
	ASSERT_EQ(0, call(timeline, SW_SYNC_ADVANCE, &(uint32_t){ 1 }));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, queues[0], 1));
	EXPECT_EQ(-ETIME, poll_job(FD, queues[1], 1));
	close(timeline);
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, wait_fault(FD, queues[1], 1));
	EXPECT_EQ(1, DATA[0]);
}

TEST_F(sync, refuses_bad_waits_and_signals)
{
	const uint32_t empty = syncobj_create(FD), timeline = syncobj_create(FD);
	const int file = job_export(FD, QUEUE, submit_one(CLIENT, QUEUE, CLIENT->increment));
	const struct {
		struct drm_weft_sync sync;
		int as_wait, as_signal;
	} cases[] = {
		{ after(DRM_WEFT_SYNC_TIMELINE, timeline, 1), -EINVAL, 0 },
		{ after(DRM_WEFT_SYNC_TIMELINE, timeline, 2), -EINVAL, 0 },
		{ after(DRM_WEFT_SYNC_TIMELINE, timeline, 0), -EINVAL, -EINVAL },
		{ after(DRM_WEFT_SYNC_TIMELINE, UNKNOWN_ID, 1), -ENOENT, -ENOENT },
		{ after(DRM_WEFT_SYNC_BINARY, empty, 0), -EINVAL, 0 },
		{ after(DRM_WEFT_SYNC_BINARY, empty, 1), -EINVAL, -EINVAL },
		{ after(DRM_WEFT_SYNC_BINARY, UNKNOWN_ID, 0), -ENOENT, -ENOENT },
		{ { DRM_WEFT_SYNC_BINARY, .handle = empty, .flags = 1 }, -EINVAL, -EINVAL },
		{ { DRM_WEFT_SYNC_BINARY, .handle = empty, .pad = 1 }, -EINVAL, -EINVAL },
		{ after(DRM_WEFT_SYNC_FILE + 1, empty, 0), -EINVAL, -EINVAL },
		{ after(DRM_WEFT_SYNC_FILE, file, 0), 0, -EINVAL },
		{ after(DRM_WEFT_SYNC_FILE, file, 1), -EINVAL, -EINVAL },
		{ after(DRM_WEFT_SYNC_FILE, FD, 0), -EINVAL, -EINVAL },
		{ after(DRM_WEFT_SYNC_FILE, -1, 0), -EINVAL, -EINVAL },
		{ after(DRM_WEFT_SYNC_JOB, QUEUE, 1), 0, -EINVAL },
		{ after(DRM_WEFT_SYNC_BATCH, QUEUE, 1), 0, -EINVAL },
		{ after(DRM_WEFT_SYNC_JOB, QUEUE, 100), -ENOENT, -EINVAL },
		{ after(DRM_WEFT_SYNC_JOB, UNKNOWN_ID, 1), -ENOENT, -EINVAL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct drm_weft_job waiter = job_of(CLIENT, CLIENT->increment), signaller = waiter;

		waiter.waits = ARRAY(&cases[i].sync, 1);
		signaller.signals = waiter.waits;
		EXPECT_EQ(cases[i].as_wait, try_submit(CLIENT, &waiter))
		TH_LOG("case %zu", i);
		EXPECT_EQ(cases[i].as_signal, try_submit(CLIENT, &signaller))
		TH_LOG("case %zu", i);
	}
}

TEST_F(sync, limits_waits_and_signals)
{
	struct drm_weft_job job = job_of(CLIENT, CLIENT->increment);
	struct drm_weft_sync syncs[DRM_WEFT_MAX_SYNCS + 1];

	for (size_t i = 0; i < ARRAY_SIZE(syncs); i++)
		syncs[i] = after(DRM_WEFT_SYNC_BINARY, syncobj_create(FD), 0);
	job.signals = ARRAY(syncs, DRM_WEFT_MAX_SYNCS + 1);
	EXPECT_EQ(-EINVAL, try_submit(CLIENT, &job));
	job.signals.count--;
	EXPECT_EQ(0, try_submit(CLIENT, &job));

	syncs[DRM_WEFT_MAX_SYNCS] = syncs[0];
	job.waits = ARRAY(syncs, DRM_WEFT_MAX_SYNCS + 1);
	EXPECT_EQ(-EINVAL, try_submit(CLIENT, &job));
	job.waits.count--;
	EXPECT_EQ(0, try_submit(CLIENT, &job));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, 2));
}

TEST_HARNESS_MAIN
