// SPDX-License-Identifier: MIT
/* The scheduler, on a mock engine with its own memory that holds two slices at once. */
#include <kselftest_harness.h>

#include "core/core.h"
#include "support/encode.h"

#define DEPTH 2
#define MS 1000000
#define TIMEOUT_MS 5000
#define NORMAL WEFT_FW_PRIORITY_NORMAL

/* A job that takes a given number of slices, and what became of it. */
struct work {
	uint64_t storage[64];
	struct weft_fw_job *job;
	uint32_t slices;
	uint64_t slice_ns;
	uint32_t fail_at; /* counts from 1 */
	bool fail_early; /* in start(), not finish() */
	bool lose_engine;

	uint32_t started, finished;
	uint32_t rank; /* among the jobs reaped, from 1 */
	struct weft_fw_result result;
};

struct mock {
	struct weft_engine engine;
	struct weft_slice *out[DEPTH];
	int nr_out, most_out;
	int nr_objects;
	int nr_idles;
	uint64_t budget_ns; /* of the last slice */
	int prepare_error;
};

static struct mock mock;

static struct work *work_of(struct weft_slice *slice)
{
	return weft_list_entry(slice->task, struct weft_fw_job, task)->result.owner;
}

static void mock_start(struct weft_engine *engine, struct weft_slice *slice)
{
	struct work *work = work_of(slice);

	if (mock.nr_out == DEPTH || slice->task->command || engine->lost)
		abort();
	mock.out[mock.nr_out++] = slice;
	mock.budget_ns = slice->budget_ns;
	if (mock.nr_out > mock.most_out)
		mock.most_out = mock.nr_out;
	slice->task->command = ++work->started == work->slices;
	if (work->fail_early && work->started == work->fail_at)
		slice->fault = (struct weft_fault){ WEFT_FAULT_INDEX, 0, 77 };
}

static void mock_finish(struct weft_engine *engine, struct weft_slice *slice)
{
	struct work *work = work_of(slice);

	if (!mock.nr_out-- || slice != mock.out[0] || work->rank)
		abort();
	mock.out[0] = mock.out[1];
	slice->used_ns = work->slice_ns;
	if (++work->finished != work->fail_at)
		return;
	engine->lost = work->lose_engine;
	slice->fault =
		(struct weft_fault){ engine->lost ? WEFT_FAULT_ENGINE : WEFT_FAULT_INDEX, 0, 77 };
}

static int mock_prepare(struct weft_engine *engine, const struct weft_code *code, void **prepared)
{
	mock.nr_objects += !mock.prepare_error;
	return mock.prepare_error;
}

static int mock_alloc(struct weft_engine *engine, uint64_t size, uintptr_t *address)
{
	mock.nr_objects++;
	*address = 0x1000;
	return 0;
}

static int mock_map(struct weft_engine *engine, void *memory, uint64_t size, void **mapping)
{
	mock.nr_objects++;
	*mapping = &mock;
	return 0;
}

static void mock_release(struct weft_engine *engine, void *object)
{
	mock.nr_objects--;
}

static void mock_free(struct weft_engine *engine, uintptr_t address)
{
	mock.nr_objects--;
}

static void mock_idle(struct weft_engine *engine)
{
	mock.nr_idles++;
}

static const struct weft_engine_ops mock_ops = {
	.destroy = mock_idle,
	.alloc = mock_alloc,
	.free = mock_free,
	.map = mock_map,
	.unmap = mock_release,
	.prepare = mock_prepare,
	.release = mock_release,
	.start = mock_start,
	.finish = mock_finish,
	.idle = mock_idle,
};

FIXTURE(sched)
{
	struct weft_fw *fw;
	struct encoder code;
	struct weft_fw_program *program; /* copies 16 bytes from slot 1 to slot 0 */
	struct weft_fw_memory memory;
	struct weft_fw_tenant *tenants[2]; /* the first may use a high priority */
	struct weft_fw_queue *queues[20];
	int nr_queues;
	uint32_t nr_reaped;
};

typedef FIXTURE_DATA(sched) rig;

FIXTURE_SETUP(sched)
{
	const struct weft_fw_options options = { .job_timeout_ms = TIMEOUT_MS, .slice_ns = MS };
	struct weft_fw_refusal refusal;

	mock.engine = (struct weft_engine){ &mock_ops, .depth = DEPTH };
	mock.engine.desc.cmd_version = WEFT_CMD_VERSION;
	mock.engine.desc.flags = WEFT_ENGINE_OWN_MEMORY;
	mock.engine.desc.types[WEFT_KERNEL_COPY] = 1u << WEFT_CMD_U8;
	ASSERT_EQ(0, weft_fw_adopt(&mock.engine, &options, &self->fw));
	encoder_init(&self->code, 2);
	encode_copy(&self->code, DENSE(0, 0, WEFT_CMD_U8, 16), DENSE(1, 0, WEFT_CMD_U8, 16));
	ASSERT_EQ(0, weft_fw_program_create(self->fw, self->code.code, self->code.size,
					    &self->program, &refusal));
	ASSERT_EQ(0, weft_fw_memory_alloc(self->fw, 64, &self->memory));
	self->tenants[0] = weft_fw_tenant_create(WEFT_FW_PRIORITY_HIGH);
	self->tenants[1] = weft_fw_tenant_create(NORMAL);
}

FIXTURE_TEARDOWN(sched)
{
	while (self->nr_queues)
		weft_fw_queue_destroy(self->queues[--self->nr_queues]);
	weft_fw_tenant_destroy(self->tenants[0]);
	weft_fw_tenant_destroy(self->tenants[1]);
	weft_fw_memory_release(self->fw, &self->memory);
	weft_fw_program_destroy(self->fw, self->program);
	weft_fw_destroy(self->fw);
	encoder_free(&self->code);
	EXPECT_EQ(0, mock.nr_objects);
}

static struct weft_fw_queue *new_queue(rig *self, int tenant, enum weft_fw_priority priority)
{
	return self->queues[self->nr_queues++] =
		       weft_fw_queue_create(self->tenants[tenant], priority);
}

static void build(rig *self, struct work *work)
{
	if (weft_fw_job_size(2, 2) > sizeof(work->storage))
		abort();
	work->job = weft_fw_job_init(work->storage, work->slices ? self->program : NULL,
				     work->slices ? 2 : 0, work);
	for (uint32_t slot = 0; work->slices && slot < 2; slot++)
		weft_fw_job_bind(work->job, slot, &self->memory, 16 * slot, 16, !slot);
	if (!work->slice_ns)
		work->slice_ns = MS;
}

static void submit(rig *self, struct weft_fw_queue *queue, struct work *work, struct work *parent)
{
	build(self, work);
	if (parent)
		weft_fw_job_wait(work->job, parent->job);
	weft_fw_job_submit(self->fw, queue, work->job);
}

static void step(rig *self, int times)
{
	const struct weft_fw_result *result;

	while (times-- && weft_fw_busy(self->fw)) {
		weft_fw_step(self->fw);
		while ((result = weft_fw_reap(self->fw))) {
			struct work *work = result->owner;

			/* The host may now free what the job used, so no slice may be out. */
			if (work->started != work->finished || work->rank)
				abort();
			work->result = *result;
			work->rank = ++self->nr_reaped;
		}
	}
}

static void drain(rig *self)
{
	step(self, 1000000);
}

TEST_F(sched, a_queue_runs_in_order_and_keeps_the_engine_full)
{
	struct work works[] = {
		{ .slices = 3 }, { .slices = 0 }, { .slices = 1 }, { .slices = 2 }
	};
	struct weft_fw_queue *queue = new_queue(self, 0, NORMAL);

	for (int i = 0; i < 4; i++)
		submit(self, queue, &works[i], NULL);
	step(self, 4);
	EXPECT_EQ(1, works[2].started);
	EXPECT_EQ(1, mock.nr_out);
	EXPECT_EQ(0, mock.nr_idles);
	drain(self);

	EXPECT_EQ(DEPTH, mock.most_out);
	EXPECT_EQ(1, mock.nr_idles);
	for (uint32_t i = 0; i < 4; i++) {
		EXPECT_EQ(i + 1, works[i].rank);
		EXPECT_EQ(WEFT_FAULT_NONE, works[i].result.fault.code);
		EXPECT_EQ(works[i].slices * MS, works[i].result.used_ns);
		EXPECT_LT(0, works[i].result.start_ns);
		EXPECT_LE(works[i].result.start_ns, works[i].result.end_ns);
	}
}

TEST_F(sched, a_dependant_starts_only_after_its_parent_has_finished)
{
	struct work parent = { .slices = 3 }, child = { .slices = 1 };

	submit(self, new_queue(self, 0, NORMAL), &parent, NULL);
	submit(self, new_queue(self, 1, NORMAL), &child, &parent);
	while (!parent.rank) {
		ASSERT_EQ(0, child.started);
		step(self, 1);
	}
	drain(self);
	EXPECT_EQ(2, child.rank);
	EXPECT_EQ(WEFT_FAULT_NONE, child.result.fault.code);
}

TEST_F(sched, a_failure_fails_dependants_and_nothing_else)
{
	struct work bad = { .slices = 9, .fail_at = 2 }, child = { .slices = 1 };
	struct work grandchild = { 0 }, next = { .slices = 2 }, late = { .slices = 1 };
	struct weft_fw_queue *first = new_queue(self, 0, NORMAL),
			     *second = new_queue(self, 0, NORMAL);

	submit(self, first, &bad, NULL);
	submit(self, second, &child, &bad);
	submit(self, first, &grandchild, &child);
	submit(self, first, &next, NULL);
	drain(self);
	submit(self, second, &late, &bad);
	drain(self);

	EXPECT_EQ(WEFT_FAULT_INDEX, bad.result.fault.code);
	EXPECT_EQ(77, bad.result.fault.value);
	EXPECT_LE(bad.started, bad.fail_at + DEPTH - 1);
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, child.result.fault.code);
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, grandchild.result.fault.code);
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, late.result.fault.code);
	EXPECT_EQ(0, child.started + late.started + child.result.start_ns);
	EXPECT_EQ(4, next.rank);
	EXPECT_EQ(WEFT_FAULT_NONE, next.result.fault.code);
}

TEST_F(sched, a_fault_at_start_stops_the_job_at_once)
{
	struct work bad = { .slices = 9, .fail_at = 1, .fail_early = true };

	submit(self, new_queue(self, 0, NORMAL), &bad, NULL);
	drain(self);
	EXPECT_EQ(1, bad.started);
	EXPECT_EQ(WEFT_FAULT_INDEX, bad.result.fault.code);
}

TEST_F(sched, a_failed_join_still_waits_for_all_its_parents)
{
	struct work bad = { .slices = 1, .fail_at = 1 }, slow = { .slices = 20 }, join = { 0 };

	submit(self, new_queue(self, 0, NORMAL), &bad, NULL);
	submit(self, new_queue(self, 0, NORMAL), &slow, NULL);
	build(self, &join);
	weft_fw_job_wait(join.job, bad.job);
	weft_fw_job_wait(join.job, slow.job);
	weft_fw_job_submit(self->fw, new_queue(self, 0, NORMAL), join.job);
	drain(self);
	EXPECT_EQ(3, join.rank);
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, join.result.fault.code);
}

TEST_F(sched, a_failure_runs_down_a_long_chain)
{
	struct weft_fw_queue *queues[] = { new_queue(self, 0, NORMAL), new_queue(self, 1, NORMAL) };
	const uint32_t length = 50000;
	struct work *chain = calloc(length, sizeof(*chain));

	chain[0].slices = chain[0].fail_at = 1;
	for (uint32_t i = 0; i < length; i++)
		submit(self, queues[i % 2], &chain[i], i ? &chain[i - 1] : NULL);
	drain(self);
	EXPECT_EQ(length, chain[length - 1].rank);
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, chain[length - 1].result.fault.code);
	free(chain);
}

TEST_F(sched, cancelling_waits_for_the_slice_in_flight)
{
	struct work running = { .slices = 99 }, queued = { .slices = 1 }, kept = { .slices = 1 };
	struct work *waiting = calloc(1, sizeof(*waiting));
	struct weft_fw_queue *queue = new_queue(self, 0, NORMAL);

	submit(self, queue, &running, NULL);
	submit(self, queue, &queued, NULL);
	submit(self, queue, &kept, NULL);
	submit(self, new_queue(self, 0, NORMAL), waiting, &running);
	weft_fw_job_cancel(self->fw, queued.job);
	weft_fw_job_cancel(self->fw, waiting->job);
	step(self, 3);
	EXPECT_EQ(0, queued.rank);
	EXPECT_EQ(WEFT_FAULT_CANCELLED, waiting->result.fault.code);
	free(waiting);

	weft_fw_job_cancel(self->fw, running.job);
	EXPECT_EQ(NULL, weft_fw_reap(self->fw));
	step(self, 1);
	weft_fw_job_cancel(self->fw, kept.job);
	drain(self);
	EXPECT_EQ(3, running.started);
	EXPECT_EQ(WEFT_FAULT_CANCELLED, running.result.fault.code);
	EXPECT_EQ(WEFT_FAULT_CANCELLED, queued.result.fault.code);
	EXPECT_EQ(0, queued.started);
	EXPECT_EQ(4, kept.rank);
	EXPECT_EQ(WEFT_FAULT_NONE, kept.result.fault.code);
}

TEST_F(sched, the_timeout_counts_a_job_s_own_engine_time)
{
	struct work endless = { .slices = UINT32_MAX }, honest = { .slices = TIMEOUT_MS - 10 };

	submit(self, new_queue(self, 0, NORMAL), &endless, NULL);
	submit(self, new_queue(self, 1, WEFT_FW_PRIORITY_LOW), &honest, NULL);
	drain(self);
	EXPECT_EQ(WEFT_FAULT_TIMEOUT, endless.result.fault.code);
	EXPECT_GE(endless.started, TIMEOUT_MS);
	EXPECT_LE(endless.started, TIMEOUT_MS + DEPTH);
	EXPECT_EQ(2, honest.rank);
	EXPECT_EQ(WEFT_FAULT_NONE, honest.result.fault.code);
}

static uint64_t time_used(const struct work *work)
{
	return work->finished * work->slice_ns;
}

#define EXPECT_RATIO(percent, a, b)                              \
	do {                                                     \
		EXPECT_GE(100 * (a) / (b), (percent)*97 / 100);  \
		EXPECT_LE(100 * (a) / (b), (percent)*103 / 100); \
	} while (0)

TEST_F(sched, more_queues_and_longer_slices_buy_nothing)
{
	struct work one = { .slices = UINT32_MAX, .slice_ns = MS / 4 }, many[16];
	uint64_t total = 0;

	submit(self, new_queue(self, 0, NORMAL), &one, NULL);
	for (int i = 0; i < 16; i++) {
		many[i] = (struct work){ .slices = UINT32_MAX, .slice_ns = 3 * MS };
		submit(self, new_queue(self, 1, NORMAL), &many[i], NULL);
	}
	step(self, 10000);
	for (int i = 0; i < 16; i++)
		total += time_used(&many[i]);
	EXPECT_RATIO(100, time_used(&one), total);
	EXPECT_RATIO(100, time_used(&many[0]), time_used(&many[15]));
}

TEST_F(sched, priorities_are_weights)
{
	struct work high = { .slices = UINT32_MAX }, low = high;

	submit(self, new_queue(self, 0, WEFT_FW_PRIORITY_HIGH), &high, NULL);
	submit(self, new_queue(self, 1, WEFT_FW_PRIORITY_LOW), &low, NULL);
	step(self, 4000);
	EXPECT_RATIO(1600, time_used(&high), time_used(&low));
}

TEST_F(sched, a_cap_holds_only_between_tenants)
{
	struct work other = { .slices = UINT32_MAX }, high = other, normal = other;

	submit(self, new_queue(self, 0, NORMAL), &other, NULL);
	submit(self, new_queue(self, 1, WEFT_FW_PRIORITY_HIGH), &high, NULL);
	submit(self, new_queue(self, 1, NORMAL), &normal, NULL);
	step(self, 4000);
	EXPECT_RATIO(100, time_used(&other), time_used(&high) + time_used(&normal));
	EXPECT_RATIO(400, time_used(&high), time_used(&normal));
}

TEST_F(sched, a_newcomer_goes_first_with_eight_slices_saved_up)
{
	struct work hog = { .slices = UINT32_MAX }, newcomer = hog;

	submit(self, new_queue(self, 0, NORMAL), &hog, NULL);
	step(self, 1000);
	submit(self, new_queue(self, 1, NORMAL), &newcomer, NULL);
	step(self, 8);
	EXPECT_EQ(8, newcomer.started);
	step(self, 92);
	EXPECT_LE(newcomer.started, 8 + 92 / 2 + 1);
}

TEST_F(sched, tenants_share_by_weight)
{
	struct work heavy = { .slices = UINT32_MAX, .slice_ns = MS / 4 },
		    light = { .slices = UINT32_MAX };

	weft_fw_tenant_set_weight(self->tenants[0], 3 * WEFT_FW_WEIGHT);
	submit(self, new_queue(self, 0, NORMAL), &heavy, NULL);
	submit(self, new_queue(self, 1, NORMAL), &light, NULL);
	step(self, 10000);
	EXPECT_RATIO(300, time_used(&heavy), time_used(&light));
}

TEST_F(sched, shares_hold_when_the_charges_wrap)
{
	struct work first = { .slices = UINT32_MAX }, second = first;

	self->fw->tenants.clock = self->tenants[0]->share.charged = INT64_MAX - 100 * MS;
	self->tenants[0]->members.clock = UINT64_MAX - 100 * MS;
	submit(self, new_queue(self, 0, NORMAL), &first, NULL);
	step(self, 100);
	submit(self, new_queue(self, 1, NORMAL), &second, NULL);
	step(self, 4000);
	EXPECT_RATIO(100, time_used(&first) - 100 * MS, time_used(&second));
}

TEST_F(sched, a_client_that_waits_for_each_job_makes_up_for_its_round_trips)
{
	struct weft_fw_queue *queue = new_queue(self, 1, NORMAL);
	struct work hog = { .slices = UINT32_MAX }, job;
	uint64_t total = 0;

	submit(self, new_queue(self, 0, NORMAL), &hog, NULL);
	for (int i = 0; i < 400; i++) {
		job = (struct work){ .slices = 8 };
		submit(self, queue, &job, NULL);
		while (!job.rank)
			step(self, 1);
		total += time_used(&job);
		step(self, 4);
	}
	EXPECT_RATIO(100, total, time_used(&hog));
}

TEST_F(sched, a_high_priority_goes_before_others_that_have_waited)
{
	struct work hog = { .slices = UINT32_MAX }, waited = hog, urgent = { .slices = 1 };
	struct weft_fw_queue *queue = new_queue(self, 0, WEFT_FW_PRIORITY_HIGH);

	submit(self, new_queue(self, 1, NORMAL), &hog, NULL);
	step(self, 100);
	submit(self, new_queue(self, 0, NORMAL), &waited, NULL);
	submit(self, queue, &urgent, NULL);
	step(self, 1);
	EXPECT_EQ(1, urgent.started);
}

TEST_F(sched, a_high_priority_that_has_run_alone_still_goes_first)
{
	struct work alone = { .slices = 1000 }, hog = { .slices = UINT32_MAX },
		    urgent = { .slices = 1 };
	struct weft_fw_queue *queue = new_queue(self, 0, WEFT_FW_PRIORITY_HIGH);

	submit(self, queue, &alone, NULL);
	drain(self);
	submit(self, new_queue(self, 1, NORMAL), &hog, NULL);
	submit(self, queue, &urgent, NULL);
	step(self, 1);
	EXPECT_EQ(1, urgent.started);
}

TEST_F(sched, a_queue_of_high_priority_shortens_its_tenant_s_slices)
{
	struct work hog = { .slices = UINT32_MAX };
	struct weft_fw_queue *urgent =
		weft_fw_queue_create(self->tenants[0], WEFT_FW_PRIORITY_HIGH);

	submit(self, new_queue(self, 0, NORMAL), &hog, NULL);
	step(self, 1);
	EXPECT_EQ(WEFT_FW_URGENT_SLICE_NS, mock.budget_ns);
	weft_fw_queue_destroy(urgent);
	step(self, 1);
	EXPECT_EQ(MS, mock.budget_ns);
}

TEST_F(sched, slices_are_short_while_a_tenant_that_is_owed_time_is_expected_back)
{
	struct work hog = { .slices = UINT32_MAX, .slice_ns = MS / 4 };
	struct work brief = { .slices = 1, .slice_ns = MS / 100 };

	mock.engine.depth = 1;
	submit(self, new_queue(self, 0, NORMAL), &hog, NULL);
	step(self, 10);
	submit(self, new_queue(self, 1, NORMAL), &brief, NULL);
	step(self, 2);
	EXPECT_EQ(1, brief.rank);
	EXPECT_GT(MS / 10, mock.budget_ns);
	step(self, 4);
	EXPECT_EQ(MS, mock.budget_ns);
}

TEST_F(sched, the_host_s_time_counts_only_while_others_wait)
{
	struct work hog = { .slices = UINT32_MAX }, debtor = hog;
	struct weft_fw_tenant *tenant = self->tenants[1];

	for (int i = 0; i < 1000; i++)
		weft_fw_tenant_charge(self->fw, tenant, MS);
	EXPECT_FALSE(weft_fw_tenant_in_debt(self->fw, tenant));

	submit(self, new_queue(self, 0, NORMAL), &hog, NULL);
	weft_fw_tenant_charge(self->fw, tenant, 100 * MS);
	submit(self, new_queue(self, 1, NORMAL), &debtor, NULL);
	step(self, 90);
	EXPECT_TRUE(weft_fw_tenant_in_debt(self->fw, tenant));
	EXPECT_EQ(0, debtor.started);
	step(self, 30);
	EXPECT_FALSE(weft_fw_tenant_in_debt(self->fw, tenant));
	EXPECT_LT(0, debtor.started);
}

/* Otherwise its link is never served, not even to cancel the job. */
TEST_F(sched, slices_that_overrun_leave_no_tenant_in_debt_when_its_turn_comes)
{
	struct work first = { .slices = UINT32_MAX, .slice_ns = 50 * MS }, second = first;
	int served[2] = { 0 };

	mock.engine.depth = 1;
	submit(self, new_queue(self, 0, NORMAL), &first, NULL);
	step(self, 3);
	EXPECT_FALSE(weft_fw_tenant_in_debt(self->fw, self->tenants[0]));

	submit(self, new_queue(self, 1, NORMAL), &second, NULL);
	for (int i = 0; i < 20; i++) {
		served[0] += !weft_fw_tenant_in_debt(self->fw, self->tenants[0]);
		served[1] += !weft_fw_tenant_in_debt(self->fw, self->tenants[1]);
		step(self, 1);
	}
	EXPECT_LE(9, served[0]);
	EXPECT_LE(9, served[1]);
}

TEST_F(sched, a_lost_engine_fails_every_job)
{
	struct work works[] = { { .slices = 9, .fail_at = 2, .lose_engine = true },
				{ .slices = 9 },
				{ .slices = 9 },
				{ .slices = 9 } };
	struct weft_fw_queue *queue = new_queue(self, 1, NORMAL);

	submit(self, new_queue(self, 0, NORMAL), &works[0], NULL);
	submit(self, queue, &works[1], NULL);
	submit(self, queue, &works[2], NULL);
	drain(self);
	EXPECT_TRUE(weft_fw_lost(self->fw));
	submit(self, queue, &works[3], NULL);
	drain(self);
	for (int i = 0; i < 4; i++) {
		EXPECT_EQ(WEFT_FAULT_ENGINE, works[i].result.fault.code);
		EXPECT_EQ(77, works[i].result.fault.value);
	}
}

TEST_F(sched, regions_must_fit_the_program)
{
	static const struct {
		uint64_t offset, size;
		bool writable;
	} bad[] = { { 0, 15, true },  { 0, 16, false },		{ 8, 16, true },
		    { 48, 32, true }, { 16, UINT64_MAX, true }, { -16ull, 32, true } };
	struct work work;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		work.job = weft_fw_job_init(work.storage, self->program, 2, &work);
		weft_fw_job_bind(work.job, 0, &self->memory, bad[i].offset, bad[i].size,
				 bad[i].writable);
		EXPECT_EQ(WEFT_FAULT_REGION, work.job->result.fault.code);
	}
	for (uint32_t count = 0; count < 4; count++) {
		work.job = weft_fw_job_init(work.storage, self->program, count, &work);
		for (uint32_t slot = 0; slot < count; slot++)
			weft_fw_job_bind(work.job, slot, &self->memory, 48, 16, true);
		EXPECT_EQ(count == 2 ? 0 : WEFT_FAULT_REGION, work.job->result.fault.code);
	}
}

TEST_F(sched, bindings_say_where_memory_is)
{
	_Alignas(16) char host[64];
	struct weft_fw_memory mapped;
	struct work work;

	ASSERT_EQ(0, weft_fw_memory_map(self->fw, host, sizeof(host), &mapped));
	work.job = weft_fw_job_init(work.storage, self->program, 2, &work);
	weft_fw_job_bind(work.job, 0, &self->memory, 16, 16, true);
	weft_fw_job_bind(work.job, 1, &mapped, 32, 16, false);
	EXPECT_EQ(0x1010, work.job->task.bindings[0].address);
	EXPECT_TRUE(work.job->task.bindings[0].in_engine);
	EXPECT_EQ((uintptr_t)host + 32, work.job->task.bindings[1].address);
	EXPECT_EQ(&mock, work.job->task.bindings[1].mapping);
	EXPECT_FALSE(work.job->task.bindings[1].in_engine);
	weft_fw_memory_release(self->fw, &mapped);
}

TEST_F(sched, an_engine_may_refuse_a_program)
{
	struct weft_fw_program *program;
	struct weft_fw_refusal refusal;

	mock.prepare_error = -ENOMEM;
	EXPECT_EQ(-ENOMEM, weft_fw_program_create(self->fw, self->code.code, self->code.size,
						  &program, &refusal));
	EXPECT_EQ(WEFT_FAULT_NO_MEMORY, refusal.fault.code);
}

TEST_HARNESS_MAIN
