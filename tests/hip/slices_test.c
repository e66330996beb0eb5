// SPDX-License-Identifier: MIT
/* Drives the firmware a step at a time, to see what it can do between the HIP engine's slices. */
#include <kselftest_harness.h>

#include "core/core.h"
#include "rig.h"

#define MEMORY_SIZE (32u << 20)
#define SLICE_NS 20000

FIXTURE(fw)
{
	struct weft_fw *fw;
	struct weft_fw_tenant *tenant;
	struct weft_fw_queue *queues[2];
	struct weft_fw_program *brief, *endless;
	struct weft_fw_memory memory;
	uint64_t storage[2][64];
};

/* Copies a row to another place, @rows times over. */
static struct weft_fw_program *load(struct weft_fw *fw, uint32_t rows)
{
	struct weft_cmd_view to = DENSE(0, 0, WEFT_CMD_U32, rows, 1024), from = to;
	struct weft_fw_program *program;
	struct weft_fw_refusal refusal;
	struct encoder encoder;

	from.offset = 4096;
	to.strides[0] = from.strides[0] = 0;
	encoder_init(&encoder, 1);
	encode_copy(&encoder, to, from);
	MUST(weft_fw_program_create(fw, encoder.code, encoder.size, &program, &refusal));
	encoder_free(&encoder);
	return program;
}

FIXTURE_SETUP(fw)
{
	const struct weft_fw_options options = { .engine = "hip", .slice_ns = SLICE_NS };
	struct weft_fw_refusal refusal;

	ASSERT_EQ(0, weft_fw_create(&options, &self->fw, &refusal))
	TH_LOG("%s", refusal.why);
	self->tenant = weft_fw_tenant_create(WEFT_FW_PRIORITY_HIGH);
	self->queues[0] = weft_fw_queue_create(self->tenant, WEFT_FW_PRIORITY_LOW);
	self->queues[1] = weft_fw_queue_create(self->tenant, WEFT_FW_PRIORITY_HIGH);
	self->brief = load(self->fw, 1);
	self->endless = load(self->fw, 1 << 30);
	ASSERT_EQ(0, weft_fw_memory_alloc(self->fw, MEMORY_SIZE, &self->memory));
	ASSERT_LE(weft_fw_job_size(1, 0), sizeof(self->storage[0]));
}

FIXTURE_TEARDOWN(fw)
{
	weft_fw_memory_release(self->fw, &self->memory);
	weft_fw_program_destroy(self->fw, self->brief);
	weft_fw_program_destroy(self->fw, self->endless);
	weft_fw_queue_destroy(self->queues[0]);
	weft_fw_queue_destroy(self->queues[1]);
	weft_fw_tenant_destroy(self->tenant);
	weft_fw_destroy(self->fw);
}

static struct weft_fw_job *submit(FIXTURE_DATA(fw) * self, int queue,
				  const struct weft_fw_program *program,
				  const struct weft_fw_memory *memory)
{
	struct weft_fw_job *job = weft_fw_job_init(self->storage[queue], program, 1, NULL);

	weft_fw_job_bind(job, 0, memory, 0, memory->size, true);
	weft_fw_job_submit(self->fw, self->queues[queue], job);
	return job;
}

/* Whether @job is the next to end, and does so once the slices that are out have. */
static bool ends_soon(struct weft_fw *fw, const struct weft_fw_job *job)
{
	const struct weft_fw_result *result = weft_fw_reap(fw);

	for (uint32_t i = 0; !result && i <= fw->engine->depth; i++) {
		weft_fw_step(fw);
		result = weft_fw_reap(fw);
	}
	return result && result == &job->result;
}

TEST_F_TIMEOUT(fw, priority_and_cancellation_act_within_the_depth, RIG_TIMEOUT_S)
{
	struct weft_fw_job *endless = submit(self, 0, self->endless, &self->memory), *brief;

	weft_fw_step(self->fw);
	weft_fw_step(self->fw);
	EXPECT_EQ(2, self->fw->nr_out);

	brief = submit(self, 1, self->brief, &self->memory);
	ASSERT_TRUE(ends_soon(self->fw, brief));
	EXPECT_EQ(WEFT_FAULT_NONE, brief->result.fault.code);

	weft_fw_job_cancel(self->fw, endless);
	ASSERT_TRUE(ends_soon(self->fw, endless));
	EXPECT_EQ(WEFT_FAULT_CANCELLED, endless->result.fault.code);
	EXPECT_LT(0, endless->result.used_ns);
	EXPECT_FALSE(weft_fw_busy(self->fw));
}

/* No program can fault the GPU, so the test binds memory that it has freed. */
TEST_F_TIMEOUT(fw, a_gpu_fault_loses_the_engine, RIG_TIMEOUT_S)
{
	const char *target = weft_fw_engine(self->fw)->target;
	struct weft_fw_memory freed;
	struct weft_fw_job *job;

	if (strstr(target, "(gfx") && !strstr(target, "Test double"))
		SKIP(return, "ROCm aborts the process on a fault");
	ASSERT_EQ(0, weft_fw_memory_alloc(self->fw, MEMORY_SIZE, &freed));
	weft_fw_memory_release(self->fw, &freed);

	job = submit(self, 0, self->brief, &freed);
	ASSERT_TRUE(ends_soon(self->fw, job));
	EXPECT_EQ(WEFT_FAULT_ENGINE, job->result.fault.code);
	EXPECT_EQ(RIG_ILLEGAL_ADDRESS, job->result.fault.value);
	EXPECT_TRUE(weft_fw_lost(self->fw));

	job = submit(self, 1, self->brief, &self->memory);
	ASSERT_TRUE(ends_soon(self->fw, job));
	EXPECT_EQ(WEFT_FAULT_ENGINE, job->result.fault.code);
}

TEST_HARNESS_MAIN
