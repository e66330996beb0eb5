// SPDX-License-Identifier: MIT
/*
 * Holds the HIP engine to the table of kernel cases, and to the CPU engine's results on it.
 *
 * $WEFT_TEST_CASE picks the cases that have it in their names.
 */
#include <kselftest_harness.h>

#include "rig.h"
#include "support/kernel_case.h"

/* Kernels are the same on shared memory, which is slow to pin, so only some cases run there too. */
#define SHARED_EVERY 8

FIXTURE(cases)
{
	struct weft_device *device;
	struct weft_device *cpu;
};

#include "each_kernel.h"

FIXTURE_SETUP(cases)
{
	const struct weft_device_options cpu = { sizeof(cpu), "embedded", "cpu" };

	MUST(rig_try_open(&self->device));
	MUST(weft_device_open(&cpu, &self->cpu));
}

FIXTURE_TEARDOWN(cases)
{
	weft_device_release(self->cpu);
	weft_device_release(self->device);
}

/* Puts what the CPU engine gave for its own build of the case in place of @kc's reference. */
static void expect_result(struct kernel_case *kc, const struct kernel_case *twin,
			  const struct case_result *result)
{
	const struct weft_cmd_view *out = twin->views;
	bool as_bits = kc->kernel == WEFT_KERNEL_COPY || kc->kernel == WEFT_KERNEL_GATHER ||
		       !element_is_float(out->type);

	kc->fault.code = result->fault.code;
	for (uint64_t i = 0; i < view_elements(out); i++) {
		union element value = { 0 };

		memcpy(&value.u, result->output + element_offset(out, i),
		       weft_cmd_type_size(out->type));
		kc->expected[i].value = as_bits ? value : element_from_bits(out->type, value.u);
		/* The engines may be on either side of the reference. */
		kc->expected[i].tolerance *= 2;
	}
}

static void compare_with_cpu(struct __test_metadata *_metadata, struct weft_device *cpu,
			     struct kernel_case *kc, size_t index, const struct case_result *result)
{
	const struct weft_engine_desc *desc = weft_device_engine(cpu);
	struct case_result theirs;
	struct kernel_case twin;

	/* PACK's output is in the engine's own layout, and the products show that it is right. */
	if (kc->unspecified || kc->kernel == WEFT_KERNEL_PACK)
		return;
	ASSERT_TRUE(kernel_case_build(&twin, index, desc))
	TH_LOG("%s is beyond the CPU engine", kc->name);
	MUST(kernel_case_run(&twin, cpu, 0, &theirs));
	expect_result(kc, &twin, &theirs);
	EXPECT_TRUE(kernel_case_check(kc, result))
	TH_LOG("%s, as on the CPU engine", kc->complaint);
	free(theirs.output);
	kernel_case_free(&twin);
}

static void check_case(struct __test_metadata *_metadata, const FIXTURE_DATA(cases) * self,
		       struct kernel_case *kc, size_t index, bool on_shared_too)
{
	struct weft_device *device = self->device;
	struct case_result results[2] = { 0 };

	for (int i = 0; i <= on_shared_too; i++) {
		ASSERT_EQ(0, kernel_case_run(kc, device, i ? 0 : WEFT_BUFFER_ENGINE, &results[i]))
		TH_LOG("%s: %s", kc->name, weft_last_error());
		EXPECT_TRUE(kernel_case_check(kc, &results[i]))
		TH_LOG("%s", kc->complaint);
	}
	if (on_shared_too && !kc->unspecified && !kc->fault.code) {
		EXPECT_EQ(0, memcmp(results[0].output, results[1].output, kc->slots[0].size))
		TH_LOG("%s differs from run to run", kc->name);
	}
	compare_with_cpu(_metadata, self->cpu, kc, index, &results[0]);
	free(results[0].output);
	free(results[1].output);
}

TEST_F_TIMEOUT(cases, match_the_reference_and_the_cpu_engine, RIG_TIMEOUT_S)
{
	const struct weft_engine_desc *whole = weft_device_engine(self->device);
	const char *wanted = getenv("WEFT_TEST_CASE") ?: "";
	struct weft_engine_desc desc = only_kernel(whole, variant->kernel);
	struct kernel_case kc;
	size_t count = 0;

	/* The one kernel that this engine leaves out, so that the compiler keeps to CONV. */
	if (variant->kernel == WEFT_KERNEL_WINOGRAD) {
		EXPECT_EQ(0, whole->types[variant->kernel]);
		return;
	}
	for (size_t i = 0; i < kernel_case_count(); i++) {
		if (!kernel_case_build(&kc, i, &desc))
			continue;
		if (strstr(kc.name, wanted))
			check_case(_metadata, self, &kc, i, !(count % SHARED_EVERY));
		kernel_case_free(&kc);
		count++;
	}
	TH_LOG("%zu cases on %s", count, whole->target);
	EXPECT_GE(count, 100);
}

TEST_HARNESS_MAIN
