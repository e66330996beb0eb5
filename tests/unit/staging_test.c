// SPDX-License-Identifier: MIT
/* Stagings, which carry the caller's arrays to any device and back. */
#include "graph_fixture.h"

DEFINE_KEEP(staging)

static struct weft_tensor *staged(struct weft_staging *staging, int64_t count, float *data,
				  uint32_t flags)
{
	struct weft_tensor *tensor;

	MUST(weft_staging_create_tensor(staging, &FLOATS(count), data, flags, &tensor));
	return keep_tensor(tensor);
}

TEST_F(on, stagings_take_arrays_of_any_size_and_alignment_there_and_back)
{
	struct weft_queue *queue = new_queue(self->device);
	_Alignas(16) float x[9] = { 1, 2, 3, 4, 5, 6, 7, 8, 9 }, y[9];
	struct weft_operation *negate;
	struct weft_staging *in, *out;

	MUST(weft_staging_create(self->device, &in) ?: weft_staging_create(self->device, &out));
	keep_staging(in);
	keep_staging(out);
	MUST(weft_operation_create_single(self->device, SIZED(weft_single_desc, "Neg", 1),
					  &negate));
	keep_operation(negate);
	for (int count = 0; count < 8; count++) {
		int skew = count % 2;
		struct weft_tensor *from = staged(in, count, x + skew, WEFT_STAGING_INPUT);
		struct weft_tensor *to = staged(out, count, y + skew, 0);

		memset(y, 0, sizeof(y));
		MUST(bind_all(negate, &from, 1, &to, 1) ?: weft_operation_run(negate, queue));
		MUST(weft_tensor_read(to, y + skew));
		for (int i = 0; i < 9; i++)
			EXPECT_TRUE(y[i] == (i >= skew && i < skew + count ? -x[i] : 0));
	}
}

TEST_F(on, a_staging_lends_only_on_the_embedded_cpu_and_unless_told_to_copy)
{
	const struct weft_device_info info = info_of(self->device);
	_Alignas(16) float x[2] = { 1, 2 };
	struct weft_staging *staging;
	struct weft_tensor *tensor;
	float *copy;

	MUST(weft_staging_create(self->device, &staging));
	keep_staging(staging);
	EXPECT_EQ(floats_of(staged(staging, 2, x, WEFT_STAGING_INPUT)) == x,
		  !strcmp(info.link, "embedded") && !strcmp(info.engine, "cpu"));
	copy = floats_of(staged(staging, 2, x, WEFT_STAGING_INPUT | WEFT_STAGING_COPY));
	EXPECT_TRUE(copy != x && copy[1] == 2);
	EXPECT_TRUE(floats_of(staged(staging, 1, NULL, 0)) == copy);
	EXPECT_ERROR(
		-EINVAL, "NULL",
		weft_staging_create_tensor(staging, &FLOATS(1), NULL, WEFT_STAGING_INPUT, &tensor));
	EXPECT_ERROR(-EINVAL, "unknown",
		     weft_staging_create_tensor(staging, &FLOATS(1), x, 4, &tensor));
}

TEST_HARNESS_MAIN
