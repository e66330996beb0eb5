// SPDX-License-Identifier: MIT
/* Runs the table of kernel cases through the public API, on the embedded device. */
#include <weft/device.h>

#include "kselftest_harness.h"
#include "support/kernel_case.h"

#define TIMEOUT_S 300

FIXTURE(cases)
{
	struct weft_device *device;
};

#include "each_kernel.h"

FIXTURE_SETUP(cases)
{
	const struct weft_device_options options = { sizeof(options), "embedded", "cpu" };

	ASSERT_EQ(0, weft_device_open(&options, &self->device));
}

FIXTURE_TEARDOWN(cases)
{
	weft_device_release(self->device);
}

/* The whole table, on shared and engine buffers in turn. The CPU engine lacks nothing in it. */
TEST_F_TIMEOUT(cases, run_through_the_device_api, TIMEOUT_S)
{
	struct weft_engine_desc desc, everything;
	struct weft_device *device = self->device;
	struct case_result result;
	struct kernel_case kc;

	desc = only_kernel(weft_device_engine(device), variant->kernel);
	everything = desc;
	everything.types[variant->kernel] = UINT32_MAX;
	everything.max_head_size = UINT32_MAX;
	for (size_t i = 0; i < kernel_case_count(); i++) {
		if (!kernel_case_build(&kc, i, &everything))
			continue;
		ASSERT_EQ(0, kernel_case_run(&kc, device, i % 2 ? WEFT_BUFFER_ENGINE : 0, &result))
		TH_LOG("%s: %s", kc.name, weft_last_error());
		EXPECT_TRUE(kernel_case_check(&kc, &result))
		TH_LOG("%s", kc.complaint);
		free(result.output);
		kernel_case_free(&kc);
	}
}

TEST_HARNESS_MAIN
