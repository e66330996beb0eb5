// SPDX-License-Identifier: MIT
/* The conformance suite of <weft/device.h>, which every kind of device must pass. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "device_fixture.h"

static int find_name(const char *name, void *wanted)
{
	return strcmp(name, wanted) ? 0 : 7;
}

TEST_F(device, describes_itself)
{
	const struct weft_engine_desc *engine = weft_device_engine(self->device);
	struct weft_device_info info = { .size = sizeof(info) };

	ASSERT_EQ(0, weft_device_get_info(self->device, &info));
	EXPECT_STREQ(chosen().name, info.name);
	EXPECT_STREQ("ready", info.state);
	EXPECT_STREQ(engine->name, info.engine);
	EXPECT_EQ(!strcmp(info.name, "embedded"), !strcmp(info.link, "embedded"));
	EXPECT_LT(0, info.nr_units);
	EXPECT_LT(0, info.job_timeout_ms);
	EXPECT_LE(WEFT_CMD_VERSION, engine->cmd_version);
	EXPECT_EQ(7, weft_device_list(find_name, info.name));
	EXPECT_EQ(0, weft_device_list(find_name, "nothing"));
	EXPECT_EQ(self->device, weft_queue_device(self->queue));
	EXPECT_EQ(self->device, weft_buffer_device(self->a.buffer));
}

TEST(a_named_device_never_falls_back)
{
	struct weft_device_options options = chosen();
	struct weft_device *device = NULL;

	options.engine = "abacus";
	EXPECT_GT(0, weft_device_open(&options, &device));
	EXPECT_NE(NULL, strstr(weft_last_error(), "\"abacus\""));
	options = (struct weft_device_options){ sizeof(options), "accel999999" };
	EXPECT_ERROR(-ENOENT, "/dev/accel/accel999999", weft_device_open(&options, &device));
	options.name = "accel0/..";
	EXPECT_ERROR(-EINVAL, "is not a device", weft_device_open(&options, &device));
	setenv("WEFT_DEVICE", "gpu", 1);
	EXPECT_ERROR(-EINVAL, "WEFT_DEVICE: \"gpu\"", weft_device_open(NULL, &device));
	EXPECT_EQ(NULL, device);
}

TEST_F(device, new_buffers_are_zero_and_aligned)
{
	static const uint64_t sizes[] = { 0, 1, 4097, 200000, (2 << 20) + 5 };

	/* The second round is likely to get the memory that the first made dirty. */
	for (int i = 0; i < 10; i++) {
		uint64_t size = sizes[i % 5];
		struct weft_buffer *buffer;
		char *data, *again;

		ASSERT_EQ(0, weft_buffer_create(self->device, size, 0, &buffer));
		ASSERT_EQ(0, weft_buffer_map(buffer, (void **)&data));
		ASSERT_EQ(0, weft_buffer_map(buffer, (void **)&again));
		EXPECT_EQ(data, again);
		EXPECT_EQ(size, weft_buffer_size(buffer));
		EXPECT_EQ(0, (uintptr_t)data & 63);
		EXPECT_TRUE(!size || (!data[0] && !memcmp(data, data + 1, size - 1)));
		memset(data, 0xa5, size);
		weft_buffer_release(buffer);
	}
}

TEST_F(device, bad_buffers_and_queues_are_refused)
{
	struct weft_queue_options options = { sizeof(options), 2 };
	struct weft_buffer *buffer;
	struct weft_queue *queue;

	EXPECT_ERROR(-EINVAL, "flags", weft_buffer_create(self->device, 1, 0x80, &buffer));
	EXPECT_ERROR(-ENOMEM, "out of memory", weft_buffer_create(self->device, -1, 0, &buffer));
	EXPECT_ERROR(-ENOMEM, "1152921504606846976 bytes",
		     weft_buffer_create(self->device, 1ull << 60, 0, &buffer));
	EXPECT_ERROR(-EINVAL, "priority", weft_queue_create(self->device, &options, &queue));
	options.priority = WEFT_PRIORITY_LOW;
	ASSERT_EQ(0, weft_queue_create(self->device, &options, &queue));
	weft_queue_release(queue);
}

TEST_F(device, engine_memory_works_but_cannot_be_mapped)
{
	struct weft_job jobs[] = { job_on(self->step, &self->a), job_on(self->step, &self->b) };
	struct weft_buffer *hidden;
	void *data;

	ASSERT_EQ(0, weft_buffer_create(self->device, BYTES, WEFT_BUFFER_ENGINE, &hidden));
	EXPECT_ERROR(-EINVAL, "cannot be mapped", weft_buffer_map(hidden, &data));
	self->a.regions[0].buffer = self->a.regions[1].buffer = self->b.regions[1].buffer = hidden;
	EXPECT_EQ(0, weft_queue_run(self->queue, jobs, 2));
	EXPECT_EQ(stepped(0, 2), self->b.data[COUNT - 1]);
	weft_buffer_release(hidden);
}

TEST_F(device, a_program_replays_on_any_region)
{
	struct weft_job job = job_on(self->step, &self->a);
	struct weft_buffer *large;
	uint32_t *data;

	for (uint32_t i = 0; i < COUNT; i++)
		self->a.data[i] = i;
	ASSERT_EQ(0, weft_buffer_create(self->device, 3 * BYTES, 0, &large));
	ASSERT_EQ(0, weft_buffer_map(large, (void **)&data));
	ASSERT_EQ(0, weft_queue_run(self->queue, &job, 1));
	self->a.regions[0] = (struct weft_region){ large, BYTES, BYTES, WEFT_REGION_WRITE };
	ASSERT_EQ(0, weft_queue_run(self->queue, &job, 1));
	for (uint32_t i = 0; i < 3 * COUNT; i++)
		ASSERT_EQ(i / COUNT == 1 ? stepped(i - COUNT, 2) : 0, data[i]);
	weft_buffer_release(large);
}

TEST_F(device, bad_programs_are_refused_with_the_reason)
{
	struct weft_program *program = NULL;
	struct encoder encoder;

	encoder_init(&encoder, 1);
	encode_copy(&encoder, DENSE(0, 0, I32, 4), DENSE(0, 16, I32, 4));
	encode_copy(&encoder, DENSE(0, 0, I32, 4), DENSE(0, 16, I32, 5));
	EXPECT_ERROR(-EINVAL, LABEL ": operand 1 does not have the output's shape",
		     load(self->device, &encoder, LABEL, &program));
	encoder_init(&encoder, 1);
	((struct weft_cmd_program *)encoder.code)->version = 1000;
	EXPECT_ERROR(-ENOTSUP, "version 1000", load(self->device, &encoder, NULL, &program));
	encoder_init(&encoder, 1);
	encoder.size = 0;
	EXPECT_ERROR(-EINVAL, "bytes, not 0", load(self->device, &encoder, NULL, &program));
	EXPECT_ERROR(-EINVAL, "NULL", weft_program_create(self->device, NULL, &program));
	EXPECT_EQ(NULL, program);
}

TEST_F(device, a_null_job_ends_after_those_before_it)
{
	struct weft_job slow = job_on(self->slow, &self->a), null = { sizeof(null) };
	struct weft_fence *first, *second;
	struct encoder encoder;

	encoder_init(&encoder, 0);
	ASSERT_EQ(0, load(self->device, &encoder, NULL, &null.program));
	EXPECT_EQ(0, weft_queue_run(self->queue, &null, 1));
	ASSERT_EQ(0, weft_queue_submit(self->queue, &slow, 1, &first));
	ASSERT_EQ(0, weft_queue_submit(self->queue, &null, 1, &second));
	EXPECT_EQ(0, finish(second));
	EXPECT_EQ(0, weft_fence_wait(first, 0));
	weft_fence_release(first);
	weft_program_release(null.program);
}

TEST_F(device, a_full_batch_is_one_submit)
{
	struct weft_device_info info = { .size = sizeof(info) };
	struct weft_job jobs[WEFT_MAX_BATCH + 1];
	struct weft_fence *fence;

	for (int i = 0; i <= WEFT_MAX_BATCH; i++)
		jobs[i] = job_on(self->step, &self->a);
	EXPECT_ERROR(-EINVAL, "not 257", weft_queue_run(self->queue, jobs, WEFT_MAX_BATCH + 1));
	EXPECT_ERROR(-EINVAL, "not 0", weft_queue_run(self->queue, jobs, 0));
	ASSERT_EQ(0, weft_queue_submit(self->queue, jobs, WEFT_MAX_BATCH, &fence));
	EXPECT_EQ(0, finish(fence));
	EXPECT_EQ(stepped(0, WEFT_MAX_BATCH), self->a.data[0]);
	ASSERT_EQ(0, weft_device_get_info(self->device, &info));
	EXPECT_EQ(1, info.nr_submits);
}

TEST_F(device, a_bad_job_keeps_its_whole_batch_out)
{
	const struct weft_job good = job_on(self->step, &self->a);
	const struct weft_region region = self->b.regions[1];
	const struct weft_device_options options = chosen();
	struct weft_job jobs[2] = { good };
	struct weft_device *second;
	struct weft_fence *none = NULL;
	struct cell foreign;

	ASSERT_EQ(0, weft_device_open(&options, &second));
	foreign = new_cell(second);
#define REFUSED(text, ...)                                                                   \
	do {                                                                                 \
		jobs[1] = job_on(self->step, &self->b);                                      \
		self->b.regions[1] = region;                                                 \
		(void)(__VA_ARGS__);                                                         \
		EXPECT_ERROR(-EINVAL, text, weft_queue_submit(self->queue, jobs, 2, &none)); \
	} while (0)
	REFUSED("job 1 has another size", jobs[1].size = 0);
	REFUSED("no program", jobs[1].program = NULL);
	REFUSED("unknown flags", jobs[1].flags = 0x80);
	REFUSED("NULL", jobs[1].regions = NULL);
	REFUSED("more than", jobs[1].nr_waits = WEFT_MAX_WAITS + 1);
	REFUSED("not a fence", jobs[1].waits = &none, jobs[1].nr_waits = 1);
	REFUSED("region 1 has no buffer", self->b.regions[1].buffer = NULL);
	REFUSED("of this device", self->b.regions[1].buffer = foreign.buffer);
	REFUSED("multiple of 16", self->b.regions[1].offset = 4);
	REFUSED("past the end", self->b.regions[1].offset = 16);
	REFUSED("past the end", self->b.regions[1].offset = 16, self->b.regions[1].size = -16);
	REFUSED("unknown flags", self->b.regions[1].flags = 0x80);

	EXPECT_EQ(0, weft_queue_run(self->queue, &good, 1));
	EXPECT_EQ(stepped(0, 1), self->a.data[0]);
	weft_buffer_release(foreign.buffer);
	weft_device_release(second);
}

TEST_F(device, a_newer_caller_s_jobs_are_read_by_their_stride)
{
	struct {
		struct weft_job job;
		uint64_t later;
	} jobs[2] = { { job_on(self->step, &self->a) }, { job_on(self->step, &self->a) } };

	jobs[0].job.size = jobs[1].job.size = sizeof(jobs[0]);
	EXPECT_EQ(0, weft_queue_run(self->queue, &jobs[0].job, 2));
	EXPECT_EQ(stepped(0, 2), self->a.data[0]);
	jobs[1].later = 1;
	EXPECT_ERROR(-E2BIG, "does not know", weft_queue_run(self->queue, &jobs[0].job, 2));
}

TEST_F(device, regions_that_do_not_fit_fail_the_job)
{
	struct weft_job job = job_on(self->step, &self->a);

	self->a.regions[1].size--;
	EXPECT_ERROR(-EFAULT, "slot 1", weft_queue_run(self->queue, &job, 1));
	self->a.regions[1].size++;
	job.nr_regions = 1;
	EXPECT_ERROR(-EFAULT, "slot 1", weft_queue_run(self->queue, &job, 1));
	job.nr_regions = 2;
	self->a.regions[0].flags = 0;
	EXPECT_ERROR(-EFAULT, "slot 0", weft_queue_run(self->queue, &job, 1));
	EXPECT_EQ(0, self->a.data[0]);
}

TEST_F(device, a_failure_names_its_command)
{
	struct weft_job jobs[] = { job_on(self->step, &self->a), job_on(self->failure, &self->b) };
	struct weft_fence *fence;

	EXPECT_EQ(-ERANGE, weft_queue_run(self->queue, jobs, 2));
	EXPECT_STREQ(LABEL ": index 99999 is out of range", weft_last_error());

	jobs[1].program = load_failure(self->device, NULL);
	ASSERT_EQ(0, weft_queue_submit(self->queue, jobs, 2, &fence));
	weft_program_release(jobs[1].program);
	for (int again = 0; again < 2; again++)
		EXPECT_ERROR(-ERANGE, "command 1: index 99999",
			     weft_fence_wait(fence, WEFT_FOREVER));
	weft_fence_release(fence);
}

TEST_F(device, only_chained_jobs_share_a_failure)
{
	const struct weft_job step = job_on(self->step, &self->a);
	struct weft_job jobs[] = { job_on(self->failure, &self->b), step, step, step, step };

	jobs[1].flags = jobs[2].flags = jobs[4].flags = WEFT_JOB_CHAINED;
	EXPECT_ERROR(-ERANGE, LABEL, weft_queue_run(self->queue, jobs, 5));
	EXPECT_EQ(stepped(0, 2), self->a.data[0]);

	/* A chain does not reach into the batch before. */
	EXPECT_EQ(-ERANGE, weft_queue_run(self->queue, jobs, 1));
	EXPECT_EQ(0, weft_queue_run(self->queue, &jobs[1], 1));
}

TEST_F(device, a_wait_orders_two_queues)
{
	struct weft_job first[] = { job_on(self->slow, &self->b), job_on(self->step, &self->a) };
	struct cell result = new_cell(self->device);
	struct weft_job second = job_on(self->step, &result);
	struct weft_fence *waits[WEFT_MAX_WAITS], *fence;

	ASSERT_EQ(0, weft_queue_submit(self->queue, first, 2, &waits[0]));
	for (int i = 1; i < WEFT_MAX_WAITS; i++)
		waits[i] = waits[0];
	result.regions[1].buffer = self->a.buffer;
	second.waits = waits;
	second.nr_waits = WEFT_MAX_WAITS;
	ASSERT_EQ(0, weft_queue_submit(self->other, &second, 1, &fence));
	weft_fence_release(waits[0]);
	EXPECT_EQ(0, finish(fence));
	EXPECT_EQ(stepped(0, 2), result.data[0]);
	weft_buffer_release(result.buffer);
}

TEST_F(device, a_failure_anywhere_in_a_batch_fails_what_waits_for_it)
{
	struct weft_job batch[] = { job_on(self->slow, &self->b), job_on(self->failure, &self->b),
				    job_on(self->step, &self->b) };
	struct weft_job dependant = job_on(self->step, &self->a);
	struct weft_fence *failed;

	ASSERT_EQ(0, weft_queue_submit(self->queue, batch, 3, &failed));
	dependant.waits = &failed;
	dependant.nr_waits = 1;
	/* The second time, the batch has long ended. */
	for (int again = 0; again < 2; again++)
		EXPECT_ERROR(-ECANCELED, "waited for", weft_queue_run(self->other, &dependant, 1));
	EXPECT_EQ(-ERANGE, finish(failed));
	dependant.nr_waits = 0;
	EXPECT_EQ(0, weft_queue_run(self->other, &dependant, 1));
	EXPECT_EQ(stepped(0, 1), self->a.data[0]);
}

TEST_F(device, a_job_keeps_what_it_uses)
{
	struct cell input = new_cell(self->device);
	struct weft_job jobs[] = { job_on(self->slow, &self->b),
				   job_on(load_step(self->device), &self->a) };
	struct weft_fence *fence;

	input.data[5] = 5;
	self->a.regions[1].buffer = input.buffer;
	ASSERT_EQ(0, weft_queue_submit(self->other, jobs, 2, &fence));
	weft_program_release(jobs[1].program);
	weft_buffer_release(input.buffer);
	weft_queue_release(self->other);
	self->other = NULL;
	EXPECT_EQ(0, finish(fence));
	EXPECT_EQ(stepped(5, 1), self->a.data[5]);
}

/* The long job is left running; it ends with the test's process. */
TEST_F(device, a_long_job_holds_up_only_its_own_queue)
{
	struct weft_job endless = job_on(load_busy(self->device, 1 << 30), &self->b);
	struct weft_job job = job_on(self->step, &self->a);
	struct weft_fence *fence;

	ASSERT_EQ(0, weft_queue_submit(self->queue, &endless, 1, &fence));
	EXPECT_EQ(0, weft_queue_run(self->other, &job, 1));
	EXPECT_EQ(-ETIME, weft_fence_wait(fence, 0));
	EXPECT_ERROR(-ETIME, "not ended", weft_fence_wait(fence, 1000000));
	EXPECT_EQ(-EINVAL, weft_fence_wait(fence, -2));
	weft_fence_release(fence);
	weft_program_release(endless.program);
}

TEST_F(device, more_jobs_than_the_device_holds)
{
	const struct weft_job slow = job_on(self->slow, &self->b),
			      job = job_on(self->step, &self->a);
	struct weft_fence *fences[600];
	const int unfenced = 5000;

	ASSERT_EQ(0, weft_queue_submit(self->queue, &slow, 1, NULL));
	for (int i = 0; i < unfenced; i++)
		ASSERT_EQ(0, weft_queue_submit(self->queue, &job, 1, NULL));
	for (int i = 0; i < 600; i++)
		ASSERT_EQ(0, weft_queue_submit(self->queue, &job, 1, &fences[i]));
	for (int i = 599; i >= 0; i--)
		ASSERT_EQ(0, finish(fences[i]));
	EXPECT_EQ(stepped(0, unfenced + 600), self->a.data[0]);
}

#define ROUNDS 150

/* Returns NULL if all went well. */
static void *client(void *context)
{
	struct weft_queue *shared = context, *own;
	struct weft_device *device = weft_queue_device(shared);
	struct cell cell = new_cell(device);
	bool wrong = false;

	MUST(weft_queue_create(device, NULL, &own));
	for (int i = 1; i <= ROUNDS && !wrong; i++) {
		struct weft_job job = job_on(load_step(device), &cell);
		struct weft_queue *queue = i % 2 ? own : shared;
		struct weft_fence *fence;

		if (i % 3)
			MUST(weft_queue_run(queue, &job, 1));
		else
			MUST(weft_queue_submit(queue, &job, 1, &fence) || finish(fence));
		wrong = cell.data[COUNT - 1] != stepped(0, i);
		weft_program_release(job.program);
	}
	weft_queue_release(own);
	weft_buffer_release(cell.buffer);
	return wrong ? context : NULL;
}

TEST_F(device, threads_share_a_device_and_a_queue)
{
	pthread_t threads[4];
	void *result;

	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, client, self->queue));
	for (int i = 0; i < 4; i++) {
		ASSERT_EQ(0, pthread_join(threads[i], &result));
		EXPECT_EQ(NULL, result);
	}
}

static volatile sig_atomic_t nr_signals;

static void count_signal(int number)
{
	nr_signals++;
}

TEST_F(device, signals_interrupt_nothing)
{
	const struct itimerval often = { { .tv_usec = 2000 }, { .tv_usec = 2000 } };
	struct weft_job jobs[] = { job_on(self->slow, &self->b), job_on(self->step, &self->a) };
	struct weft_fence *fence;
	int rounds;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = count_signal }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	for (rounds = 0; nr_signals < 50; rounds++) {
		weft_program_release(load_step(self->device));
		weft_buffer_release(new_cell(self->device).buffer);
		ASSERT_EQ(0, weft_queue_submit(self->queue, jobs, 2, &fence));
		ASSERT_EQ(0, finish(fence));
	}
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	EXPECT_EQ(stepped(0, rounds), self->a.data[0]);
}

/* Returns the number of calls that did not fail as they should. */
static int use_inherited(FIXTURE_DATA(device) * self, struct weft_fence *fence)
{
	struct weft_device_info info = { .size = sizeof(info) };
	struct weft_job job = job_on(self->step, &self->a);
	struct weft_program *program;
	struct weft_buffer *buffer;
	struct weft_queue *queue;
	void *data;

	return (weft_device_get_info(self->device, &info) != -ECHILD) +
	       (weft_buffer_create(self->device, 1, 0, &buffer) != -ECHILD) +
	       (weft_buffer_map(self->a.buffer, &data) != -ECHILD) +
	       (weft_program_create(self->device, NULL, &program) != -ECHILD) +
	       (weft_queue_create(self->device, NULL, &queue) != -ECHILD) +
	       (weft_queue_submit(self->queue, &job, 1, NULL) != -ECHILD) +
	       (weft_queue_run(self->queue, &job, 1) != -ECHILD) + (finish(fence) != -ECHILD) +
	       !strstr(weft_last_error(), "fork");
}

TEST_F(device, a_child_can_only_release_inherited_handles)
{
	struct weft_job job = job_on(self->step, &self->a);
	struct weft_fence *fence;
	int status;

	ASSERT_EQ(0, weft_queue_submit(self->queue, &job, 1, &fence));
	ASSERT_EQ(0, weft_fence_wait(fence, WEFT_FOREVER));
	if (!fork()) {
		int wrong = use_inherited(self, fence);

		release_handles(self);
		_exit(wrong);
	}
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
	EXPECT_EQ(0, finish(fence));
	EXPECT_EQ(0, weft_queue_run(self->queue, &job, 1));
	EXPECT_EQ(stepped(0, 2), self->a.data[0]);
}

TEST_HARNESS_MAIN
