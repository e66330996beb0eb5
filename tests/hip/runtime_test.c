// SPDX-License-Identifier: MIT
/* How the engine uses the HIP runtime, and what it does when that fails. This needs the double. */
#include <hip/hip_runtime_api.h>
#include <kselftest_harness.h>

#include "double/control.h"
#include "rig.h"

#define SECRET 0x5ec00000
#define UNTOUCHED 0x77000000
#define LARGE 33000 /* words, enough to cross the bus on a stream of their own */

TEST(no_gpu)
{
	struct weft_device *device;

	setenv("HIP_DOUBLE_GPUS", "", 1);
	EXPECT_ERROR(-ENODEV, "AMD: no GPU found. NVIDIA: not in this build",
		     rig_try_open(&device));
}

TEST(an_unsupported_gpu)
{
	struct weft_device *device;

	setenv("HIP_DOUBLE_GPUS", "gfx803", 1);
	EXPECT_ERROR(-ENOTSUP, "gfx803 is not supported; this build is for gfx90a gfx1100",
		     rig_try_open(&device));
	EXPECT_EQ(0, hip_double.nr_objects);
}

TEST(a_gpu_with_no_memory_left)
{
	struct weft_device *device;

	hip_double.memory_size = 20 << 20;
	EXPECT_ERROR(-ENOMEM, "is out of memory", rig_try_open(&device));
	EXPECT_EQ(0, hip_double.nr_objects);
}

/* Whether a job of rig_load_chain() succeeds, with the right words. */
static bool chain_works(struct rig *rig, struct weft_program *program, struct weft_region arena,
			uint32_t nr_steps)
{
	uint32_t first = (uint32_t)rig->nr_buffers << 12;
	struct weft_region out = rig_shared(rig, arena.size / 4, 0);

	return !weft_queue_run(rig->queue,
			       JOB(program, arena, rig_shared(rig, arena.size / 4, first), out),
			       1) &&
	       !rig_chain_errors(out, first, nr_steps);
}

TEST(the_first_supported_gpu_is_used_and_the_caller_keeps_its_own)
{
	struct rig rig;
	int device;

	setenv("HIP_DOUBLE_GPUS", "gfx902,gfx1100,gfx90a", 1);
	ASSERT_EQ(hipSuccess, hipSetDevice(2));
	rig_open(&rig);
	EXPECT_STREQ("Test double (gfx1100)", weft_device_engine(rig.device)->target);
	EXPECT_TRUE(chain_works(&rig, rig_load_chain(&rig, 8, 1), rig_engine(&rig, 8), 1));
	rig_close(&rig);
	EXPECT_EQ(hipSuccess, hipGetDevice(&device));
	EXPECT_EQ(2, device);
}

FIXTURE(runtime)
{
	struct rig rig;
};

FIXTURE_SETUP(runtime)
{
	rig_open(&self->rig);
}

FIXTURE_TEARDOWN(runtime)
{
	rig_close(&self->rig);
	EXPECT_EQ(0, hip_double.nr_objects);
}

TEST_F_TIMEOUT(runtime, opening_survives_the_failure_of_any_call, RIG_TIMEOUT_S)
{
	struct weft_device *device;
	long nr_failures = 0;

	rig_close(&self->rig);
	hip_double.failure = hipErrorUnknown;
	for (;; nr_failures++) {
		int err;

		hip_double.calls_to_failure = nr_failures + 1;
		err = rig_try_open(&device);
		if (hip_double.calls_to_failure)
			break;
		EXPECT_ERROR(-EIO, "(hipErrorUnknown)", err);
		ASSERT_EQ(0, hip_double.nr_objects);
	}
	EXPECT_LT(40, nr_failures);
	weft_device_release(device);
}

TEST_F(runtime, a_replay_is_one_graph_wherever_its_inputs_are)
{
	struct rig *rig = &self->rig;
	struct weft_program *program = rig_load_chain(rig, 8, 5);
	struct weft_region arena = rig_engine(rig, 8);

	for (int i = 0; i < 10; i++)
		EXPECT_TRUE(chain_works(rig, program, arena, 5));
	EXPECT_EQ(2 * 5, hip_double.nr_launches);
	EXPECT_EQ(8, hip_double.nr_graph_launches);
	EXPECT_EQ(1, hip_double.nr_graphs);
	EXPECT_EQ(0, hip_double.nr_registrations);
}

TEST_F(runtime, streams_that_wait_for_each_other_become_a_graph)
{
	const struct weft_cmd_view row = WORDS(0, 0, 8);
	struct rig *rig = &self->rig;
	struct weft_region arena = rig_engine(rig, 8);
	struct weft_program *program;
	struct encoder encoder;
	uint32_t last;

	encoder_init(&encoder, 3);
	encode_copy(&encoder, row, WORDS(1, 0, 8));
	for (last = 0; last < 7; last++)
		encode_step(&encoder, row, row, row, 1 + last % 3, &last, 1);
	encode(&encoder,
	       &(struct encode_command){ WEFT_KERNEL_COPY, 0, 2, 1,
					 (struct weft_cmd_view[]){ WORDS(2, 0, 8), row }, &last });
	program = rig_load(rig, &encoder);
	for (int i = 0; i < 6; i++)
		EXPECT_TRUE(chain_works(rig, program, arena, 7));
	EXPECT_EQ(4, hip_double.nr_graph_launches);
}

TEST_F(runtime, a_stream_that_launches_nothing_is_not_captured)
{
	const struct weft_cmd_view row = WORDS(0, 0, 8), none = WORDS(0, 0, 0);
	struct rig *rig = &self->rig;
	struct weft_region arena = rig_engine(rig, 8);
	struct weft_program *program;
	struct encoder encoder;
	uint32_t last;

	encoder_init(&encoder, 3);
	encode_copy(&encoder, row, WORDS(1, 0, 8));
	for (last = 0; last < 3; last++)
		encode_step(&encoder, row, row, row, 1, &last, 1);
	encode_step(&encoder, none, none, none, 2, NULL, 0);
	encode(&encoder,
	       &(struct encode_command){ WEFT_KERNEL_COPY, 0, 2, 1,
					 (struct weft_cmd_view[]){ WORDS(2, 0, 8), row }, &last });
	program = rig_load(rig, &encoder);
	for (int i = 0; i < 4; i++)
		EXPECT_TRUE(chain_works(rig, program, arena, 3));
	EXPECT_EQ(0, hip_double.nr_graphs);
}

TEST_F(runtime, a_capture_that_cannot_end_costs_only_its_graph)
{
	struct rig *rig = &self->rig;
	struct weft_region arena = rig_engine(rig, 8);

	hip_double.failing_call = "hipStreamEndCapture";
	hip_double.failure = hipErrorStreamCaptureInvalidated;
	hip_double.calls_to_failure = 1;
	for (long nr_graphs = 0; nr_graphs < 2; nr_graphs++) {
		struct weft_program *program = rig_load_chain(rig, 8, 5);

		for (int i = 0; i < 4; i++)
			EXPECT_TRUE(chain_works(rig, program, arena, 5));
		EXPECT_EQ(nr_graphs, hip_double.nr_graphs);
	}
}

TEST_F(runtime, an_old_runtime_gets_no_graphs)
{
	struct rig *rig = &self->rig;
	struct weft_program *program;
	struct weft_region arena;

	rig_close(rig);
	hip_double.version = 50221153;
	rig_open(rig);
	program = rig_load_chain(rig, 8, 5);
	arena = rig_engine(rig, 8);
	for (int i = 0; i < 5; i++)
		EXPECT_TRUE(chain_works(rig, program, arena, 5));
	EXPECT_EQ(0, hip_double.nr_graphs);
}

TEST_F(runtime, a_graph_that_is_refused_is_not_asked_for_again)
{
	struct rig *rig = &self->rig;
	struct weft_program *program = rig_load_chain(rig, 8, 5);
	struct weft_region arena = rig_engine(rig, 8);

	hip_double.failing_call = "hipGraphInstantiateWithFlags";
	hip_double.failure = hipErrorOutOfMemory;
	hip_double.calls_to_failure = 1;
	for (int i = 0; i < 6; i++)
		EXPECT_TRUE(chain_works(rig, program, arena, 5));
	EXPECT_EQ(0, hip_double.calls_to_failure);
	EXPECT_EQ(0, hip_double.nr_graphs);
}

TEST_F_TIMEOUT(runtime, graphs_are_bounded, RIG_TIMEOUT_S)
{
	struct rig *rig = &self->rig;
	struct weft_program *program = rig_load_chain(rig, 4, 3);
	struct weft_region arenas = rig_engine(rig, 4 * 300UL), arena = arenas;
	struct weft_region in = rig_shared(rig, 4, 1), out = rig_shared(rig, 4, 0);

	arena.size = in.size;
	for (int i = 0; i < 3 * 300; i++) {
		arena.offset = i / 3 * arena.size;
		ASSERT_EQ(0, weft_queue_run(rig->queue, JOB(program, arena, in, out), 1));
	}
	EXPECT_EQ(0, rig_chain_errors(out, 1, 3));
	EXPECT_EQ(300, hip_double.nr_graph_launches);
	EXPECT_EQ(256, hip_double.nr_graphs);
}

TEST_F(runtime, large_copies_leave_the_kernels_stream)
{
	struct rig *rig = &self->rig;
	struct weft_program *program = rig_load_chain(rig, LARGE, 1);
	struct weft_region arena = rig_engine(rig, LARGE), out = rig_shared(rig, LARGE, 0);
	struct weft_region in = rig_shared(rig, LARGE, 1);
	const struct weft_job jobs[] = { *JOB(program, arena, in, out),
					 *JOB(program, arena, in, out) };

	ASSERT_EQ(0, weft_queue_run(rig->queue, jobs, 1));
	hip_double.nr_side_copies = 0;
	ASSERT_EQ(0, weft_queue_run(rig->queue, jobs, 2));
	/* The first upload has nothing to overlap. */
	EXPECT_EQ(3, hip_double.nr_side_copies);
}

/* Uploads a row, steps it on three streams, gathers by the index in slot 3 and downloads it. */
static struct weft_program *load_fan(struct rig *rig)
{
	const struct weft_cmd_view head = WORDS(0, 0, 8);
	const struct weft_cmd_view gather[] = { WORDS(0, LARGE, 1), DENSE(0, 0, WEFT_CMD_U32, 1, 8),
						DENSE(3, 0, WEFT_CMD_I32, 1) };
	struct encoder encoder;

	encoder_init(&encoder, 4);
	encode_copy(&encoder, WORDS(0, 0, LARGE), WORDS(1, 0, LARGE));
	for (uint32_t i = 0; i < 3; i++)
		encode_step(&encoder, head, head, head, (i + 1) % 3, &i, 1);
	encode(&encoder,
	       &(struct encode_command){ WEFT_KERNEL_GATHER, .nr_views = 3, .views = gather });
	encode_copy(&encoder, WORDS(2, 0, LARGE), WORDS(0, 0, LARGE));
	return rig_load(rig, &encoder);
}

struct fan {
	struct weft_program *program;
	struct weft_region arena, in, secret, out, good_index, bad_index;
};

static struct fan new_fan(struct rig *rig)
{
	return (struct fan){
		.program = load_fan(rig),
		.arena = rig_engine(rig, LARGE + 8),
		.in = rig_shared(rig, LARGE, 0),
		.secret = rig_shared(rig, LARGE, SECRET),
		.out = rig_shared(rig, LARGE, UNTOUCHED),
		.good_index = rig_shared(rig, 1, 0),
		.bad_index = rig_shared(rig, 1, 99),
	};
}

static int run_fan(struct rig *rig, const struct fan *fan, struct weft_region in,
		   struct weft_region index)
{
	memset(rig_words(fan->out), UNTOUCHED >> 24, fan->out.size);
	return weft_queue_run(rig->queue, JOB(fan->program, fan->arena, in, fan->out, index), 1);
}

/* Whether each word of the output is right or, after a failure, as it was. */
static bool is_sound(const struct fan *fan, bool failed)
{
	const uint32_t *words = rig_words(fan->out);

	for (uint32_t i = 0; i < LARGE; i++)
		if (words[i] != (i < 8 ? i * 64 : i) &&
		    !(failed && words[i] >> 24 == UNTOUCHED >> 24))
			return false;
	return true;
}

/* Leaves another tenant's bytes in the staging of every slice. */
static void stage_secrets(struct rig *rig, const struct fan *fan)
{
	struct fan other = *fan;

	other.arena.offset += 16;
	other.arena.size -= 16;
	for (int i = 0; i < 3; i++)
		MUST(run_fan(rig, &other, fan->secret, fan->good_index));
}

TEST_F(runtime, a_program_s_streams_are_the_runtime_s)
{
	struct fan fan = new_fan(&self->rig);

	EXPECT_EQ(0, run_fan(&self->rig, &fan, fan.in, fan.good_index));
	EXPECT_TRUE(is_sound(&fan, false));
	EXPECT_EQ(3, hip_double.nr_kernel_streams);
}

/* With a new program and buffers each time, and as it is launched, captured and replayed. */
TEST_F_TIMEOUT(runtime, a_refused_call_fails_at_most_its_job, RIG_TIMEOUT_S)
{
	struct rig *rig = &self->rig;
	struct fan fan = new_fan(rig);
	long nr_failures = 0;

	hip_double.failure = hipErrorOutOfMemory;
	for (int nr_earlier = 0; nr_earlier < 4; nr_earlier += 1 + !nr_earlier) {
		for (long call = 1, left = 0; !left; call++) {
			int err;

			fan.program = load_fan(rig);
			fan.bad_index = rig_shared(rig, 1, 99);
			for (int i = 0; i < nr_earlier; i++)
				MUST(run_fan(rig, &fan, fan.in, fan.good_index));
			stage_secrets(rig, &fan);

			hip_double.calls_to_failure = call;
			err = run_fan(rig, &fan, fan.in, fan.bad_index);
			left = hip_double.calls_to_failure;
			hip_double.calls_to_failure = 0;
			nr_failures += err == -ENOMEM;
			ASSERT_TRUE(err == -ERANGE || (err == -ENOMEM && !left))
			TH_LOG("call %ld: %s", call, weft_last_error());
			ASSERT_TRUE(is_sound(&fan, true))
			TH_LOG("call %ld", call);
			ASSERT_EQ(0, run_fan(rig, &fan, fan.in, fan.good_index))
			TH_LOG("call %ld: %s", call, weft_last_error());
			ASSERT_TRUE(is_sound(&fan, false));
		}
	}
	EXPECT_LT(50, nr_failures);
}

TEST_F_TIMEOUT(runtime, a_fault_anywhere_loses_the_engine_and_shows_no_staging, RIG_TIMEOUT_S)
{
	struct weft_device_info info = { .size = sizeof(info) };
	struct rig *rig = &self->rig;
	long nr_faults = 0;

	for (;; nr_faults++) {
		struct fan fan = new_fan(rig);
		int err;

		stage_secrets(rig, &fan);
		hip_double.operations_to_fault = nr_faults + 1;
		err = run_fan(rig, &fan, fan.in, fan.good_index);
		if (hip_double.operations_to_fault)
			break;
		EXPECT_ERROR(-EIO, "the GPU of device embedded failed with HIP error 700", err);
		EXPECT_TRUE(is_sound(&fan, true));
		EXPECT_ERROR(-EIO, "HIP error 700", run_fan(rig, &fan, fan.in, fan.good_index));
		MUST(weft_device_get_info(rig->device, &info));
		EXPECT_STREQ("offline", info.state);
		rig_close(rig);
		hip_double.fault = hipSuccess;
		rig_open(rig);
	}
	EXPECT_LE(9, nr_faults);
}

TEST_HARNESS_MAIN
