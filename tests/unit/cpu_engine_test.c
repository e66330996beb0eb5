// SPDX-License-Identifier: MIT
/* Checks how the CPU engine behaves around its kernels: threads, slices and the caller's state. */
#include <dirent.h>
#include <fenv.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "core/validate.h"
#include "cpu/engine.h"
#include "cpu/pool.h"
#include "kselftest_harness.h"
#include "support/encode.h"

#define THREADS 4
#define MANY_THREADS (POOL_MAX_RANGES + 5) /* so that some share a range */
#define LENGTH (1 << 18)
#define F32 WEFT_CMD_F32

FIXTURE(engine)
{
	struct weft_engine *engine;
	struct encoder encoder;
	struct weft_code *code;
	struct weft_binding binding;
	struct weft_task task;
	float *data; /* slot 0: LENGTH outputs, and then as many inputs */
};

FIXTURE_SETUP(engine)
{
	const struct weft_engine_options options = { .threads = THREADS };
	char why[128];

	/* Helpers would inherit this, if they did not set their own. */
	fesetround(FE_UPWARD);
	ASSERT_EQ(0, weft_cpu_engine_create(&options, &self->engine, why, sizeof(why)));
	fesetround(FE_TONEAREST);
	self->data = calloc(2 * LENGTH, sizeof(float));
	ASSERT_NE(NULL, self->data);
	self->binding.address = (uintptr_t)self->data;
	encoder_init(&self->encoder, 1);
}

FIXTURE_TEARDOWN(engine)
{
	if (self->code) {
		self->engine->ops->release(self->engine, self->task.prepared);
		weft_code_destroy(self->code);
	}
	self->engine->ops->destroy(self->engine);
	encoder_free(&self->encoder);
	free(self->data);
}

static void prepare(struct __test_metadata *_metadata, FIXTURE_DATA(engine) * self)
{
	struct weft_fw_refusal refusal;

	ASSERT_EQ(0, weft_code_create(&self->engine->desc, self->encoder.code, self->encoder.size,
				      &self->code, &refusal))
	TH_LOG("%s", refusal.why);
	self->task = (struct weft_task){ .code = self->code, .bindings = &self->binding };
	ASSERT_EQ(0, self->engine->ops->prepare(self->engine, self->code, &self->task.prepared));
}

static struct weft_slice run_slice(FIXTURE_DATA(engine) * self, uint64_t budget_ns)
{
	struct weft_slice slice = { .task = &self->task, .budget_ns = budget_ns };

	self->engine->ops->start(self->engine, &slice);
	self->engine->ops->finish(self->engine, &slice);
	return slice;
}

static void encode_product(struct encoder *encoder, uint32_t length, float factor)
{
	const struct weft_cmd_view views[] = { DENSE(0, 0, F32, length),
					       DENSE(0, LENGTH * sizeof(float), F32, length) };
	const struct weft_expr_step steps[] = {
		{ WEFT_EXPR_CONST, F32, .imm = f32_bits(factor) },
		{ WEFT_EXPR_MUL, F32, { 0, 1 } },
	};

	encode_expr(encoder, views, 2, steps, 2);
}

/* Softmax flushes denormals, which must reach neither the next command nor the caller. */
TEST_F(engine, keeps_its_floating_point_state_apart_from_the_callers)
{
	const struct weft_cmd_view rows[] = { DENSE(0, 0, F32, 512, 512),
					      DENSE(0, 0, F32, 512, 512) };
	const struct weft_cmd_softmax params = { 0 };
	const struct encode_command softmax = { WEFT_KERNEL_SOFTMAX, .nr_views = 2, .views = rows,
						.params = &params, .params_size = sizeof(params) };
	volatile float tiny = 0x1p-140f;

	for (int i = 0; i < LENGTH; i++)
		self->data[LENGTH + i] = ldexpf(1 + (float)i / 3, i % 2 ? -145 : 0);
	encode(&self->encoder, &softmax);
	encode_product(&self->encoder, LENGTH, 0.1f);
	prepare(_metadata, self);

	fesetround(FE_DOWNWARD);
	feclearexcept(FE_ALL_EXCEPT);
	feenableexcept(FE_INEXACT | FE_UNDERFLOW);
	run_slice(self, UINT64_MAX);
	fedisableexcept(FE_ALL_EXCEPT);
	EXPECT_EQ(0, fetestexcept(FE_ALL_EXCEPT));
	EXPECT_EQ(1, f32_bits(tiny * 0x1.cp-9f));

	fesetround(FE_TONEAREST);
	for (int i = 0; i < LENGTH; i++)
		ASSERT_EQ(f32_bits(self->data[LENGTH + i] * 0.1f), f32_bits(self->data[i]));
}

/* A plain B is packed into the scratch, and kept there from one block of rows to the next. */
TEST_F(engine, tasks_that_take_turns_never_see_each_others_scratch)
{
	const uint32_t rows = 1000, a = rows * 4, b = a + rows * 4;
	const struct weft_cmd_view views[5] = { DENSE(0, 0, F32, rows, 1),
						DENSE(0, a, F32, rows, 1), DENSE(0, b, F32, 1, 1) };
	const struct weft_cmd_matmul params = { 0 };
	struct weft_binding bindings[2];
	struct weft_task tasks[2];

	encode(&self->encoder,
	       &(struct encode_command){ WEFT_KERNEL_MATMUL, .nr_views = 5, .views = views,
					 .params = &params, .params_size = sizeof(params) });
	prepare(_metadata, self);
	for (int i = 0; i < 2 * LENGTH; i++)
		self->data[i] = i < LENGTH ? 2 : 3;
	for (size_t i = 0; i < 2; i++) {
		bindings[i] = (struct weft_binding){ (uintptr_t)(self->data + i * LENGTH) };
		tasks[i] = self->task;
		tasks[i].bindings = &bindings[i];
	}
	for (int turn = 0; !tasks[0].command || !tasks[1].command; turn++)
		self->engine->ops->start(self->engine, &(struct weft_slice){ &tasks[turn % 2] });
	for (uint32_t row = 0; row < rows; row++) {
		ASSERT_EQ(4, self->data[row]);
		ASSERT_EQ(9, self->data[LENGTH + row]);
	}
}

static void restart(struct __test_metadata *_metadata, FIXTURE_DATA(engine) * self,
		    const struct weft_engine_options *options)
{
	char why[128];

	self->engine->ops->destroy(self->engine);
	ASSERT_EQ(0, weft_cpu_engine_create(options, &self->engine, why, sizeof(why)));
}

/* Three slices must each get further in a product of @rows by @cols, and none to its end. */
static void slice_product(struct __test_metadata *_metadata, FIXTURE_DATA(engine) * self,
			  uint32_t rows, uint32_t cols)
{
	const struct weft_cmd_matmul params = { 0 };
	struct weft_cmd_view views[5] = {
		DENSE(0, 0, F32, rows, cols),
		DENSE(0, LENGTH * sizeof(float), F32, rows, 1 << 16),
		DENSE(0, LENGTH * sizeof(float), F32, 1 << 16, cols),
	};
	const struct encode_command matmul = { WEFT_KERNEL_MATMUL, .nr_views = 5, .views = views,
					       .params = &params, .params_size = sizeof(params) };

	views[1].strides[0] = views[2].strides[0] = 0;
	if (view_elements(&views[0]) > LENGTH)
		views[0].strides[0] = 0;
	encode(&self->encoder, &matmul);
	prepare(_metadata, self);

	for (int i = 0; i < 3; i++) {
		uint64_t before = self->task.progress;

		EXPECT_GT(run_slice(self, 1000000).used_ns, 0);
		EXPECT_EQ(0, self->task.command);
		EXPECT_GT(self->task.progress, before);
	}
}

/* It would take weeks. Its rows of output overlap, so several threads would race for them. */
TEST_F(engine, ends_a_slice_inside_a_huge_command)
{
	restart(_metadata, self, &(struct weft_engine_options){ .threads = 1 });
	slice_product(_metadata, self, 1 << 24, 1 << 14);
}

TEST_F(engine, ends_a_slice_on_every_thread)
{
	slice_product(_metadata, self, 512, 512);
}

TEST_F(engine, ends_a_slice_between_small_and_empty_commands)
{
	for (int i = 0; i < 100; i++)
		encode_product(&self->encoder, i % 2, 2);
	prepare(_metadata, self);

	for (uint32_t i = 1; i <= 10; i++) {
		run_slice(self, 0);
		EXPECT_EQ(i, self->task.command);
	}
	run_slice(self, UINT64_MAX);
	EXPECT_EQ(100, self->task.command);
}

TEST_F(engine, reports_the_first_bad_index_and_runs_nothing_after_it)
{
	struct weft_cmd_view views[] = {
		DENSE(0, 0, F32, LENGTH),
		DENSE(0, 0, F32, LENGTH, 1),
		DENSE(0, LENGTH * sizeof(float), WEFT_CMD_I32, LENGTH),
	};
	const struct encode_command gather = { WEFT_KERNEL_GATHER, .nr_views = 3, .views = views };
	int32_t *indices = (int32_t *)self->data + LENGTH;

	for (int i = LENGTH / 3; i < LENGTH; i++)
		indices[i] = i;
	encode_product(&self->encoder, 1, 2);
	encode(&self->encoder, &gather);
	encode_product(&self->encoder, 1, NAN);
	prepare(_metadata, self);

	for (int i = 0; i < 50; i++) {
		struct weft_fault fault = run_slice(self, UINT64_MAX).fault;

		ASSERT_EQ(WEFT_FAULT_INDEX, fault.code);
		ASSERT_EQ(1, fault.command);
		ASSERT_EQ(LENGTH / 3, fault.value);
		ASSERT_EQ(0, f32_bits(self->data[0]));
		self->task.command = 0;
		self->task.progress = 0;
	}
}

/* The first command takes many slices, the second is empty, and the third stays on one thread. */
TEST_F(engine, records_when_each_thread_ran_each_command)
{
	struct weft_cmd_times times[1 + 3][THREADS];
	const struct weft_binding bindings[] = { self->binding, { (uintptr_t)times } };
	uint64_t before, between, after, last = 0;
	struct weft_cmd_program *start;

	ASSERT_EQ(THREADS, self->engine->desc.nr_lanes);
	encode_product(&self->encoder, LENGTH, 2);
	encode_product(&self->encoder, 0, 2);
	encode_product(&self->encoder, 1, 2);
	start = self->encoder.code;
	start->nr_slots = 2;
	start->times_slot = 1;
	start->times_offset = sizeof(times[0]);
	prepare(_metadata, self);
	self->task.bindings = bindings;
	memset(times, 0xff, sizeof(times));

	before = host_now_ns();
	run_slice(self, 0);
	between = host_now_ns();
	ASSERT_EQ(0, self->task.command);
	run_slice(self, UINT64_MAX);
	after = host_now_ns();

	for (int lane = 0; lane < THREADS; lane++) {
		const struct weft_cmd_times *first = &times[1][lane];

		EXPECT_EQ(UINT64_MAX, times[0][lane].end_ns);
		EXPECT_TRUE(first->start_ns ?
				    before <= first->start_ns && first->start_ns <= first->end_ns :
				    !first->end_ns);
		if (first->start_ns && first->start_ns <= between)
			between = 0;
		last = max_u64(last, first->end_ns);
		EXPECT_EQ(0, times[2][lane].start_ns | times[2][lane].end_ns);
		EXPECT_EQ(!lane, times[3][lane].start_ns || times[3][lane].end_ns);
	}
	EXPECT_EQ(0, between);
	EXPECT_LE(last, times[3][0].start_ns);
	EXPECT_LE(times[3][0].end_ns, after);
}

static int count_sleeping_helpers(void)
{
	DIR *tasks = opendir("/proc/self/task");
	int count = 0;

	for (struct dirent *task; tasks && (task = readdir(tasks));) {
		char path[300], line[128];
		FILE *file;

		snprintf(path, sizeof(path), "/proc/self/task/%s/stat", task->d_name);
		file = fopen(path, "re");
		if (!file)
			continue;
		count += fgets(line, sizeof(line), file) && strstr(line, "(weft-cpu) S");
		fclose(file);
	}
	if (tasks)
		closedir(tasks);
	return count;
}

/* The harness's own time limit fails this if they never do. */
TEST_F(engine, lets_its_helpers_sleep)
{
	encode_product(&self->encoder, LENGTH, 2);
	prepare(_metadata, self);
	run_slice(self, UINT64_MAX);
	while (count_sleeping_helpers() < THREADS - 1)
		usleep(1000);
	EXPECT_EQ(THREADS - 1, count_sleeping_helpers());
}

/* A helper that did not block the signal would take it, and that would end the process. */
TEST_F(engine, takes_no_signals_on_its_helpers)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR2);
	ASSERT_EQ(0, pthread_sigmask(SIG_BLOCK, &set, NULL));
	ASSERT_EQ(0, kill(getpid(), SIGUSR2));
	usleep(10000);
	EXPECT_EQ(SIGUSR2, sigwaitinfo(&set, NULL));
}

TEST_F(engine, can_be_destroyed_after_a_fork)
{
	pid_t child = fork();
	int status;

	ASSERT_GE(child, 0);
	if (!child) {
		self->engine->ops->destroy(self->engine);
		_exit(0);
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
}

static void *guarded;

static void nudge_on_first_read(int signal)
{
	mprotect(guarded, LENGTH, PROT_READ);
	raise(SIGUSR1);
}

/* The first of two tiles is abandoned while it fills the tables that the second would reuse. */
TEST_F(engine, keeps_nothing_of_a_tile_that_was_abandoned)
{
	const struct weft_engine_options options = { .threads = 1, .nudges = true };
	const struct sigaction once = { .sa_handler = nudge_on_first_read,
					.sa_flags = SA_NODEFER | SA_RESETHAND };
	const uint32_t channels = WEFT_WINOGRAD_MAX_CHANNELS,
		       panel = self->engine->desc.panel_width;
	const struct weft_cmd_winograd params = {
		.conv.window = { { 1, 3, 3 }, { 1, 1, 1 }, { 1, 1, 1 } }, .side = 2
	};
	const struct weft_cmd_view views[5] = {
		DENSE(0, 0, F32, 2, 1, 1, 1, 2 * panel),
		DENSE(1, 0, F32, 2, 1, 1, 1, channels),
		DENSE(1, LENGTH, F32, 1, 2, 16 * channels, panel),
	};
	const struct encode_command winograd = { WEFT_KERNEL_WINOGRAD, .nr_views = 5,
						 .views = views, .params = &params,
						 .params_size = sizeof(params) };
	size_t size = LENGTH + view_elements(&views[2]) * sizeof(float);
	struct weft_binding bindings[2] = { self->binding };

#ifdef __SANITIZE_THREAD__
	SKIP(return, "ThreadSanitizer holds the signal back until the tile has ended");
#endif
	restart(_metadata, self, &options);
	guarded = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_EQ(0, mprotect(guarded, LENGTH, PROT_NONE));
	ASSERT_EQ(0, sigaction(SIGSEGV, &once, NULL));
	encode(&self->encoder, &winograd);
	((struct weft_cmd_program *)self->encoder.code)->nr_slots = 2;
	prepare(_metadata, self);
	bindings[1].address = (uintptr_t)guarded;
	self->task.bindings = bindings;
	for (uint32_t i = 0; i < 4 * panel; i++)
		self->data[i] = 1;

	EXPECT_EQ(WEFT_FAULT_TIMEOUT, run_slice(self, UINT64_MAX).fault.code);
	for (uint32_t i = 0; i < 4 * panel; i++)
		ASSERT_EQ(i / panel % 2 == 0, self->data[i] != 0);
	munmap(guarded, size);
}

TEST(refuses_too_many_threads)
{
	const struct weft_engine_options options = { .threads = POOL_MAX_THREADS + 1 };
	struct weft_engine *engine;
	char why[128];

	EXPECT_EQ(-EINVAL, weft_cpu_engine_create(&options, &engine, why, sizeof(why)));
	EXPECT_NE(NULL, strstr(why, "at most 1024 threads"));
}

TEST(default_threads_follow_the_affinity_mask)
{
	const struct weft_engine_options options = { 0 };
	struct weft_engine *engine;
	char why[128];
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(one), &one));
	ASSERT_EQ(0, weft_cpu_engine_create(&options, &engine, why, sizeof(why)));
	EXPECT_EQ(1, engine->desc.nr_units);
	engine->ops->destroy(engine);
}

TEST(quota_is_the_tightest_of_a_cgroup_and_its_ancestors)
{
	static const char *const groups[][2] = {
		{ ".", "max 100000\n" },     { "a", "250000 100000\n" },
		{ "a/b", "max 100000\n" },   { "a/b/c", "1000 100000\n" },
		{ "ab", "800000 100000\n" },
	};
	const int count = ARRAY_SIZE(groups);
	char root[] = "/tmp/weft-cgroup-XXXXXX", path[64];

	ASSERT_NE(NULL, mkdtemp(root));
	ASSERT_EQ(0, chdir(root));
	for (int i = 0; i < count; i++) {
		FILE *file;

		mkdir(groups[i][0], 0700);
		snprintf(path, sizeof(path), "%s/cpu.max", groups[i][0]);
		file = fopen(path, "we");
		ASSERT_NE(NULL, file);
		fputs(groups[i][1], file);
		fclose(file);
	}

	EXPECT_EQ(UINT32_MAX, weft_cpu_quota(root, "/"));
	EXPECT_EQ(UINT32_MAX, weft_cpu_quota(root, "/missing"));
	EXPECT_EQ(3, weft_cpu_quota(root, "/a/b"));
	EXPECT_EQ(1, weft_cpu_quota(root, "/a/b/c"));
	EXPECT_EQ(8, weft_cpu_quota(root, "/ab"));

	for (int i = count; i--;) {
		snprintf(path, sizeof(path), "%s/cpu.max", groups[i][0]);
		unlink(path);
		rmdir(i ? groups[i][0] : root);
	}
}

struct tally {
	atomic_int runs[200];
	atomic_int busy[MANY_THREADS];
	atomic_int clashes;
};

static void count_tiles(void *context, uint32_t worker, uint32_t first, uint32_t count)
{
	struct tally *tally = context;

	tally->clashes += tally->busy[worker]++;
	for (uint32_t tile = first; tile < first + count; tile++) {
		tally->runs[tile]++;
		/* Now and then, long enough for whoever waits to fall asleep. */
		if (tile == 190)
			usleep(500);
	}
	tally->busy[worker]--;
}

static void check_pool(struct __test_metadata *_metadata, uint32_t threads, uint32_t rounds)
{
	struct cpu_pool *pool;

	ASSERT_EQ(0, weft_cpu_pool_create(threads, &pool));
	for (uint32_t round = 0; round < rounds; round++) {
		struct tally tally = { 0 };
		uint32_t cursors[POOL_MAX_RANGES], done = 0;
		struct pool_work work = {
			.run = count_tiles,
			.context = &tally,
			.nr_tiles = 1 + round * 7 % 200,
			.min_grain = 1 + round % 2,
			.max_grain = 1 + round % 5,
			.deadline_ns = round % 3 ? UINT64_MAX : 0,
			.in_order = round % 7 == 0,
			.cursors = cursors,
		};

		for (; done < work.nr_tiles; work.resume = true) {
			uint32_t count = weft_cpu_pool_run(pool, &work), ran = 0;

			ASSERT_GE(count, work.deadline_ns ? work.nr_tiles : 1);
			done += count;
			for (uint32_t tile = 0; tile < 200; tile++)
				ran += tally.runs[tile] && (!work.in_order || tile < done);
			ASSERT_EQ(done, ran);
		}
		for (uint32_t tile = 0; tile < 200; tile++)
			ASSERT_EQ(tile < work.nr_tiles, (int)tally.runs[tile]);
		ASSERT_EQ(0, (int)tally.clashes);
		if (round % 11 == 0)
			weft_cpu_pool_rest(pool);
	}
	weft_cpu_pool_destroy(pool);
}

TEST(pool_runs_each_tile_once_however_often_it_is_stopped)
{
	check_pool(_metadata, THREADS, 5000);
	check_pool(_metadata, MANY_THREADS, 200);
}

TEST_HARNESS_MAIN
