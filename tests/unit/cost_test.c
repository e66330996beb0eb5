// SPDX-License-Identifier: MIT
/* Holds the compiler's facts about kernels to the table of kernel cases. */
#include <weft/device.h>

#include "compile/recorder.h"
#include "kselftest_harness.h"
#include "support/case_build.h"

#define CASE_STRIDE 5 /* of the table's cases, one in this many runs */

static struct weft_draft draft_of(const struct kernel_case *kc)
{
	struct weft_draft draft = { kc->kernel, kc->nr_views, kc->params_size };

	memcpy(draft.views, kc->views, sizeof(draft.views));
	memcpy(&draft.expr, &kc->params, kc->params_size);
	return draft;
}

/* Runs a range of @piece's output on the memory that it holds. */
static void run_range(struct __test_metadata *_metadata, struct weft_device *device,
		      struct kernel_case piece, int axis, uint32_t start, uint32_t length)
{
	struct weft_draft draft = draft_of(&piece);
	struct case_result result;

	weft_draft_cut(&draft, axis, start, length);
	memcpy(piece.views, draft.views, sizeof(piece.views));
	memcpy(&piece.params, &draft.expr, piece.params_size);
	/* The recorder does this as it gives views their memory. */
	for (uint32_t i = 0; i < piece.nr_views; i++)
		if (!view_elements(&piece.views[i]))
			piece.views[i].offset = 0;
	ASSERT_EQ(0, kernel_case_run(&piece, device, 0, &result))
	TH_LOG("%s, axis %d: %s", piece.name, axis, weft_last_error());
	memcpy(piece.slots[0].data, result.output, piece.slots[0].size);
	free(result.output);
}

static void check_halves(struct __test_metadata *_metadata, struct weft_device *device,
			 struct kernel_case *kc, int axis)
{
	uint32_t length = kc->views[0].shape[axis], half = length / 2;
	struct kernel_case piece = *kc;
	struct case_memory *memory = &piece.slots[0];

	memory->data = memcpy(case_alloc(memory->size), memory->data, memory->size);
	run_range(_metadata, device, piece, axis, half, length - half);
	run_range(_metadata, device, piece, axis, 0, half);
	EXPECT_TRUE(kernel_case_check(kc, &(struct case_result){ memory->data }))
	TH_LOG("%s, cut along axis %d", kc->complaint, axis);
	free(memory->data);
}

TEST(the_halves_of_a_command_make_the_whole)
{
	const struct weft_device_options options = { sizeof(options), "embedded", "cpu" };
	size_t cuts[WEFT_NR_KERNELS] = { 0 };
	struct weft_device *device;
	struct kernel_case kc;

	ASSERT_EQ(0, weft_device_open(&options, &device));
	for (size_t i = 0; i < kernel_case_count(); i += CASE_STRIDE) {
		struct weft_draft draft;

		ASSERT_TRUE(kernel_case_build(&kc, i, weft_device_engine(device)));
		draft = draft_of(&kc);
		for (int axis = 0; axis < kc.views[0].rank; axis++) {
			if (kc.unspecified || kc.fault.code || kc.views[0].shape[axis] < 2 ||
			    !weft_draft_can_cut(&draft, axis))
				continue;
			check_halves(_metadata, device, &kc, axis);
			cuts[kc.kernel]++;
		}
		kernel_case_free(&kc);
	}
	for (uint32_t kernel = 0; kernel < WEFT_NR_KERNELS; kernel++) {
		EXPECT_EQ(kernel != WEFT_KERNEL_PACK, cuts[kernel] > 0)
		TH_LOG("%s", weft_kernel_name(kernel));
	}
	weft_device_release(device);
}

TEST(bytes_count_a_broadcast_once_and_only_the_picked_part_of_a_table)
{
	struct weft_draft draft = { WEFT_KERNEL_MATMUL, 5,
				    .views = { DENSE(0, 0, WEFT_CMD_F32, 4, 2, 3),
					       DENSE(1, 0, WEFT_CMD_F32, 4, 2, 5),
					       DENSE(2, 0, WEFT_CMD_F32, 4, 5, 3) } };

	draft.views[2].strides[0] = 0;
	EXPECT_EQ(2 * 24 * 5, weft_draft_cost(&draft).flops);
	EXPECT_EQ(4 * (24 + 40 + 15), weft_draft_cost(&draft).bytes);

	draft = (struct weft_draft){ WEFT_KERNEL_GATHER, 3,
				     .views = { DENSE(0, 0, WEFT_CMD_F16, 3),
						DENSE(1, 0, WEFT_CMD_F16, 3, 1000),
						DENSE(2, 0, WEFT_CMD_I64, 3) } };
	EXPECT_EQ(3 * (2 + 2 + 8), weft_draft_cost(&draft).bytes);
}

TEST_HARNESS_MAIN
