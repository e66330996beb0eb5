// SPDX-License-Identifier: MIT
/* Creating and destroying programs. */
#include "fixture.h"
#include "support/encode.h"

CLIENT_FIXTURE(program)

static const struct weft_cmd_program null_program = { WEFT_CMD_MAGIC, WEFT_CMD_VERSION };

static int try_create(int fd, const struct encoder *encoder, struct weft_fault *fault)
{
	struct drm_weft_program_create args = { (uintptr_t)encoder->code, encoder->size };
	int err = call(fd, DRM_IOCTL_WEFT_PROGRAM_CREATE, &args);

	*fault = args.fault;
	return err;
}

/* Long enough to be copied in several pieces. */
TEST_F(program, is_a_sealed_copy)
{
	const uint32_t nr_commands = 1000;
	struct encoder encoder;
	uint32_t program;

	encoder_init(&encoder, 1);
	for (uint64_t i = 0; i < nr_commands; i++)
		encode_copy(&encoder, DENSE(0, 4 * i + 4, WEFT_CMD_I32, 1),
			    DENSE(0, 4 * i, WEFT_CMD_I32, 1));
	program = program_create(FD, encoder.code, encoder.size);
	memset(encoder.code, 0xff, encoder.size);

	DATA[0] = 42;
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(CLIENT, program));
	EXPECT_EQ(42, DATA[nr_commands]);
	EXPECT_EQ(0, DATA[nr_commands + 1]);
	encoder_free(&encoder);
}

TEST_F(program, may_do_nothing)
{
	struct drm_weft_job job = { program_create(FD, &null_program, sizeof(null_program)) };

	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, submit(FD, QUEUE, &job, 1)));
}

TEST_F(program, gets_the_verdict_on_a_malformed_command)
{
	struct encoder encoder;
	struct weft_fault fault;

	encoder_init(&encoder, 1);
	encode_copy(&encoder, DENSE(0, 0, WEFT_CMD_I32, 4), DENSE(0, 64, WEFT_CMD_I32, 4));
	encode_copy(&encoder, DENSE(0, 0, WEFT_CMD_I32, 4), DENSE(0, 64, WEFT_CMD_I32, 5));
	EXPECT_EQ(-EINVAL, try_create(FD, &encoder, &fault));
	EXPECT_EQ(WEFT_FAULT_MALFORMED, fault.code);
	EXPECT_EQ(1, fault.command);
	encoder_free(&encoder);
}

TEST_F(program, gets_the_verdict_on_a_newer_format)
{
	struct weft_cmd_program newer = { WEFT_CMD_MAGIC, WEFT_CMD_VERSION + 1 };
	struct weft_fault fault;

	EXPECT_EQ(-EOPNOTSUPP, try_create(FD, &(struct encoder){ &newer, sizeof(newer) }, &fault));
	EXPECT_EQ(WEFT_FAULT_UNSUPPORTED, fault.code);
}

TEST_F(program, create_refuses_bad_arguments)
{
	uintptr_t code = (uintptr_t)&null_program;
	struct weft_fault fault;

	EXPECT_EQ(-EINVAL, CALL(FD, PROGRAM_CREATE, program_create, code, 0));
	EXPECT_EQ(-EINVAL, CALL(FD, PROGRAM_CREATE, program_create, code, WEFT_CMD_MAX_SIZE + 1));
	EXPECT_EQ(-EINVAL, CALL(FD, PROGRAM_CREATE, program_create, code, 16, .flags = 1));
	EXPECT_EQ(-EFAULT, try_create(FD, &(struct encoder){ NULL, 16 }, &fault));
	EXPECT_EQ(WEFT_FAULT_NONE, fault.code);
}

TEST_F(program, destroy_refuses_bad_arguments)
{
	int other = device_open();

	EXPECT_EQ(-EINVAL, CALL(FD, PROGRAM_DESTROY, destroy, CLIENT->increment, .pad = 1));
	EXPECT_EQ(-ENOENT, CALL(FD, PROGRAM_DESTROY, destroy, 0));
	EXPECT_EQ(-ENOENT, CALL(other, PROGRAM_DESTROY, destroy, CLIENT->increment));
	close(other);
}

TEST_F(program, never_gives_its_id_to_another)
{
	struct drm_weft_job job = job_of(CLIENT, CLIENT->endless);

	ASSERT_EQ(0, CALL(FD, PROGRAM_DESTROY, destroy, CLIENT->endless));
	EXPECT_GT(program_create(FD, &null_program, sizeof(null_program)), CLIENT->endless);
	EXPECT_EQ(-ENOENT, try_submit(CLIENT, &job));
	EXPECT_EQ(-ENOENT, CALL(FD, PROGRAM_DESTROY, destroy, CLIENT->endless));
}

TEST_F(program, is_kept_by_its_jobs)
{
	struct gate gate = gate_create(FD);
	struct drm_weft_job job = job_behind(&gate, CLIENT, CLIENT->increment);
	uint64_t seq = submit(FD, QUEUE, &job, 1);

	ASSERT_EQ(0, CALL(FD, PROGRAM_DESTROY, destroy, CLIENT->increment));
	program_create(FD, &null_program, sizeof(null_program));
	gate_open(&gate);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, seq));
	EXPECT_EQ(1, DATA[0]);
}

TEST_HARNESS_MAIN
