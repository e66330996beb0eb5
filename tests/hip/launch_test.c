// SPDX-License-Identifier: MIT
/*
 * Plans commands for GPUs of several sizes and for very short launches, and runs those on the
 * double, which reaches the tilings and the cuts that small cases on one GPU never would.
 */
#include <hip/hip_runtime_api.h>
#include <kselftest_harness.h>

#include "hip/launch.h"
#include "rig.h"
#include "support/case_build.h"

#define CASE_STRIDE 7 /* of the table's cases, one in this many runs */
#define MAX_LAUNCHES 24 /* of one case, roughly */

static const struct {
	const char *family, *symbol;
} kernels[] = {
#define X(family, name) { #family, "weft_" #name },
	WEFT_HIP_KERNELS(X)
#undef X
};

FIXTURE(launch)
{
	struct weft_hip_gpu gpu;
	struct weft_engine_desc desc;
	hipModule_t modules[WEFT_HIP_NR_KERNELS];
	hipFunction_t functions[WEFT_HIP_NR_KERNELS];
	hipStream_t stream;
	void *scratch;
};

FIXTURE_SETUP(launch)
{
	hipDeviceProp_t gpu;
	char image[64];

	ASSERT_EQ(0, hipInit(0) ?: hipSetDevice(0) ?: hipGetDeviceProperties(&gpu, 0));
	self->gpu = (struct weft_hip_gpu){ 1, gpu.warpSize };
	weft_hip_describe(&self->gpu, &self->desc);
	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		snprintf(image, sizeof(image), "%d:%s.so", gpu.warpSize, kernels[i].family);
		ASSERT_EQ(0, hipModuleLoadData(&self->modules[i], image));
		ASSERT_EQ(0, hipModuleGetFunction(&self->functions[i], self->modules[i],
						  kernels[i].symbol));
	}
	ASSERT_EQ(0, hipStreamCreateWithFlags(&self->stream, hipStreamNonBlocking));
	ASSERT_EQ(0, hipMalloc(&self->scratch, WEFT_HIP_SCRATCH_SIZE));
	ASSERT_EQ(0, hipMemsetD8Async(self->scratch, 0, WEFT_HIP_SCRATCH_SIZE, self->stream));
}

FIXTURE_TEARDOWN(launch)
{
	EXPECT_EQ(0, hipStreamSynchronize(self->stream) ?: hipStreamDestroy(self->stream));
	EXPECT_EQ(0, hipFree(self->scratch));
	for (size_t i = 0; i < COUNT_OF(kernels); i++)
		EXPECT_EQ(0, hipModuleUnload(self->modules[i]));
}

static bool has_one_result(const struct kernel_case *kc)
{
	return !kc->unspecified && !kc->fault.code;
}

static uint64_t count_launches(const struct weft_hip_gpu *gpu, const struct weft_hip_call *call,
			       uint64_t limit)
{
	struct weft_hip_launch launch;
	uint64_t progress = 0, count = 0;

	while (weft_hip_plan(gpu, call, &progress, &launch) && ++count < limit && progress)
		;
	return count;
}

static hipError_t run_launch(const FIXTURE_DATA(launch) * self, struct weft_hip_launch *launch)
{
	size_t size = launch->args_size;
	void *extra[] = { HIP_LAUNCH_PARAM_BUFFER_POINTER, &launch->args,
			  HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END };

	return hipModuleLaunchKernel(self->functions[launch->kernel], launch->blocks, 1, 1,
				     launch->threads, 1, 1, 0, self->stream, NULL, extra);
}

/* Cuts @kc as finely as MAX_LAUNCHES allows, if @cut. Counts each kernel's launches in @uses. */
static void check_case(struct __test_metadata *_metadata, const FIXTURE_DATA(launch) * self,
		       struct kernel_case *kc, uint32_t units, bool cut, uint64_t *uses)
{
	const struct weft_command command = { kc->kernel, 0,	kc->nr_views, 0,
					      kc->views,  NULL, &kc->params };
	struct weft_hip_call call = { &command, .scratch = (uintptr_t)self->scratch };
	struct weft_hip_gpu gpu = { units, self->gpu.warp_size, cut };
	void *slots[WEFT_CMD_MAX_VIEWS] = { 0 }, *staging[WEFT_CMD_MAX_VIEWS] = { 0 };
	struct weft_hip_launch launch;
	uint64_t progress = 0;

	for (uint32_t i = 0; i < kc->nr_views; i++) {
		size_t size = kc->slots[i].size;

		ASSERT_EQ(0, hipMalloc(&slots[i], size ?: 1));
		ASSERT_EQ(0, hipHostMalloc(&staging[i], size ?: 1, 0));
		if (!size)
			continue;
		memcpy(staging[i], kc->slots[i].data, size);
		ASSERT_EQ(0, hipMemcpyHtoDAsync(slots[i], staging[i], size, self->stream));
	}
	for (uint32_t i = 0; i < kc->nr_views; i++)
		call.regions[i] = (uintptr_t)slots[kc->views[i].slot];
	while (cut && count_launches(&gpu, &call, MAX_LAUNCHES) == MAX_LAUNCHES)
		gpu.launch_ns *= 3;
	while (weft_hip_plan(&gpu, &call, &progress, &launch)) {
		ASSERT_EQ(0, run_launch(self, &launch));
		uses[launch.kernel]++;
		if (!progress)
			break;
	}
	if (kc->slots[0].size)
		ASSERT_EQ(0, hipMemcpyDtoHAsync(staging[0], slots[0], kc->slots[0].size,
						self->stream));
	ASSERT_EQ(0, hipStreamSynchronize(self->stream))
	TH_LOG("%s, on %u units", kc->name, units);
	EXPECT_TRUE(kernel_case_check(kc, &(struct case_result){ staging[0] }))
	TH_LOG("%s, on %u units", kc->complaint, units);
	for (uint32_t i = 0; i < kc->nr_views; i++)
		ASSERT_EQ(0, hipFree(slots[i]) ?: hipHostFree(staging[i]));
}

TEST_F_TIMEOUT(launch, cut_commands_give_the_same_results, RIG_TIMEOUT_S)
{
	uint64_t uses[WEFT_HIP_NR_KERNELS] = { 0 }, cases = 0, launches = 0;
	struct kernel_case kc;

	for (size_t i = 0; i < kernel_case_count(); i += CASE_STRIDE) {
		if (!kernel_case_build(&kc, i, &self->desc))
			continue;
		if (has_one_result(&kc)) {
			check_case(_metadata, self, &kc, 1 + i % 2, true, uses);
			cases++;
		}
		kernel_case_free(&kc);
	}
	for (size_t i = 0; i < COUNT_OF(uses); i++)
		launches += uses[i];
	EXPECT_GT(launches, 3 * cases);
}

/* Runs each case only on the sizes of GPU that bring a kernel which has seldom run so far. */
TEST_F_TIMEOUT(launch, every_kernel_gives_right_results, RIG_TIMEOUT_S)
{
	uint64_t uses[WEFT_HIP_NR_KERNELS] = { 0 };
	struct kernel_case kc;

	for (size_t i = 0; i < kernel_case_count(); i++) {
		if (!kernel_case_build(&kc, i, &self->desc))
			continue;
		for (uint32_t units = 1; has_one_result(&kc) && units <= 256; units *= 2) {
			const struct weft_command command = { kc.kernel, 0,    kc.nr_views, 0,
							      kc.views,	 NULL, &kc.params };
			const struct weft_hip_gpu gpu = { units, self->gpu.warp_size };
			struct weft_hip_launch launch;
			uint64_t progress = 0;

			if (weft_hip_plan(&gpu, &(struct weft_hip_call){ &command }, &progress,
					  &launch) &&
			    uses[launch.kernel] < 8)
				check_case(_metadata, self, &kc, units, false, uses);
		}
		kernel_case_free(&kc);
	}
	for (size_t i = 0; i < COUNT_OF(uses); i++) {
		EXPECT_GT(uses[i], 0)
		TH_LOG("no case runs %s", kernels[i].symbol);
	}
}

/* The largest commands of the format, on operands that are one element broadcast. */
TEST(huge_commands_become_bounded_launches)
{
#define HUGE(...)                                                                                 \
	{                                                                                         \
		.type = WEFT_CMD_F32, .rank = COUNT_OF(((uint32_t[]){ __VA_ARGS__ })), .shape = { \
			__VA_ARGS__                                                               \
		}                                                                                 \
	}
	const uint32_t m = 1u << 20, deep = WEFT_CMD_MAX_DEPTH, few = 1u << 14;
	static const union {
		uint64_t zeros[16];
		struct weft_cmd_pool pool;
	} none, window = { .pool.window = { { 1, 1 << 13, 1 << 13 }, { 1, 1, 1 }, { 1, 1, 1 } } };
	const struct weft_cmd_view rows = {
		.type = WEFT_CMD_F32, .rank = 2, .shape = { 514, 177700 }, .strides = { 1 }
	};
	const struct {
		uint16_t kernel, nr_views;
		struct weft_cmd_view views[7];
	} commands[] = {
		{ WEFT_KERNEL_COPY, 2, { HUGE(m, m), HUGE(m, m) } },
		{ WEFT_KERNEL_REDUCE, 2, { HUGE(few), HUGE(few, deep) } },
		{ WEFT_KERNEL_REDUCE, 2, { HUGE(m, m), HUGE(m, m) } },
		/* A warp for each output, and a cut that is rounded up by half. */
		{ WEFT_KERNEL_REDUCE, 2, { rows, HUGE(514, 177700, 129) } },
		{ WEFT_KERNEL_MATMUL, 5, { HUGE(m, m), HUGE(m, m), HUGE(m, m) } },
		{ WEFT_KERNEL_MATMUL, 5, { HUGE(few, few), HUGE(few, deep), HUGE(deep, few) } },
		{ WEFT_KERNEL_MATMUL, 5, { HUGE(m, m, 1, 1), HUGE(m, m, 1, 1), HUGE(m, m, 1, 1) } },
		{ WEFT_KERNEL_POOL, 2, { HUGE(m, 1, 1, m, 1), HUGE(m, 1, 1, m, 1) } },
		{ WEFT_KERNEL_SOFTMAX, 2, { HUGE(few, deep), HUGE(few, deep) } },
		{ WEFT_KERNEL_ATTENTION,
		  7,
		  { HUGE(m, 64), HUGE(m, 64), HUGE(m, 64), HUGE(m, 64) } },
	};
	const struct weft_hip_gpu gpu = { 304, 64 };

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		const struct weft_command command = {
			commands[i].kernel, .nr_views = commands[i].nr_views,
			.views = commands[i].views,
			.params = commands[i].kernel == WEFT_KERNEL_POOL ? &window : &none
		};
		struct weft_hip_launch launch;
		uint64_t progress = 0;

		ASSERT_TRUE(weft_hip_plan(&gpu, &(struct weft_hip_call){ &command }, &progress,
					  &launch));
		EXPECT_EQ(1, progress);
		EXPECT_GT(launch.blocks, 0);
		EXPECT_LE((uint64_t)launch.blocks * launch.threads, UINT32_MAX);
		/* One block's work cannot be cut, and here it is a million keys. */
		EXPECT_LE(launch.cost_ns, 100000000)
		TH_LOG("command %zu", i);
	}
}

TEST_HARNESS_MAIN
