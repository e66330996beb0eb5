// SPDX-License-Identifier: MIT
/* No kernel's output may depend on what another tenant's job left in the CPU engine's scratch. */
#include <kselftest_harness.h>

#include <weft/device.h>

#include "cpu/kernel.h"
#include "support/kernel_case.h"

static void *scratch;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
void *__real_aligned_alloc(size_t alignment, size_t size);

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
	void *memory = __real_aligned_alloc(alignment, size);

	if (size == CPU_SCRATCH_SIZE && !scratch)
		scratch = memory;
	return memory;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* As floats one is a NaN, which any arithmetic passes on, and the other wins any comparison. */
static const int poisons[] = { 0xff, 0x7e };

FIXTURE(engine)
{
	struct weft_device *device;
};

FIXTURE_SETUP(engine)
{
	const struct weft_device_options options = { sizeof(options), "embedded", "cpu", 1 };

	ASSERT_EQ(0, weft_device_open(&options, &self->device));
	ASSERT_NE(NULL, scratch);
}

FIXTURE_TEARDOWN(engine)
{
	weft_device_release(self->device);
}

TEST_F_TIMEOUT(engine, poisoned_scratch_changes_no_case_s_output, 600)
{
	for (size_t i = 0; i < kernel_case_count(); i++) {
		struct case_result results[ARRAY_SIZE(poisons)];
		struct kernel_case kc;

		if (!kernel_case_build(&kc, i, weft_device_engine(self->device)))
			continue;
		for (size_t p = 0; p < ARRAY_SIZE(poisons); p++) {
			memset(scratch, poisons[p], CPU_SCRATCH_SIZE);
			ASSERT_EQ(0, kernel_case_run(&kc, self->device, 0, &results[p]));
		}
		/* After a fault or an overlap, the output also depends on where slices end. */
		if (!kc.unspecified && !kc.fault.code) {
			EXPECT_EQ(0, memcmp(results[0].output, results[1].output, kc.slots[0].size))
			TH_LOG("%s", kc.name);
		}
		free(results[0].output);
		free(results[1].output);
		kernel_case_free(&kc);
	}
}

TEST_HARNESS_MAIN
