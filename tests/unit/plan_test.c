// SPDX-License-Identifier: MIT
/* The memory planner, against a verifier that shares nothing with it. */
#include <stdlib.h>

#include "plan/plan.h"
#include "kselftest_harness.h"

#define MAX_BUFFERS 60
#define NR_STEPS 30

static bool clash(const struct weft_plan_buffer *a, const struct weft_plan_buffer *b)
{
	return a->size && b->size && a->lower < b->upper && b->lower < a->upper &&
	       a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

TEST(random_plans_are_valid)
{
	unsigned int seed = 1;

	for (int round = 0; round < 500; round++) {
		struct weft_plan_buffer buffers[MAX_BUFFERS];
		size_t count = (size_t)rand_r(&seed) % MAX_BUFFERS;
		uint64_t alive[2 * NR_STEPS] = { 0 }, peak = 0, total = 0;
		struct weft_plan_report report;
		bool reuse = round % 5;

		for (size_t i = 0; i < count; i++) {
			buffers[i].size = 64 * (uint64_t)(rand_r(&seed) % 20);
			buffers[i].lower = (uint32_t)rand_r(&seed) % NR_STEPS;
			buffers[i].upper = buffers[i].lower + 1 + (uint32_t)rand_r(&seed) % 9;
			for (uint32_t step = buffers[i].lower; step < buffers[i].upper; step++) {
				alive[step] += buffers[i].size;
				peak = alive[step] > peak ? alive[step] : peak;
			}
			total += buffers[i].size;
		}
		ASSERT_EQ(weft_plan(buffers, count, reuse, &report), 0);
		ASSERT_EQ(report.lower_bound, peak);
		ASSERT_EQ(report.unshared, total);
		ASSERT_TRUE(reuse ? report.size <= total : report.size == total);
		for (size_t i = 0; i < count; i++) {
			ASSERT_EQ(buffers[i].offset % 64, 0);
			ASSERT_LE(buffers[i].offset + buffers[i].size, report.size);
			for (size_t j = 0; j < i; j++)
				ASSERT_FALSE(clash(&buffers[i], &buffers[j]));
		}
	}
}

TEST(a_long_chain_needs_two_buffers)
{
	static struct weft_plan_buffer buffers[100000];
	struct weft_plan_report report;

	for (uint32_t i = 0; i < ARRAY_SIZE(buffers); i++)
		buffers[i] = (struct weft_plan_buffer){ 4096, i, i + 2 };
	ASSERT_EQ(weft_plan(buffers, ARRAY_SIZE(buffers), true, &report), 0);
	EXPECT_EQ(report.size, 2 * 4096);
}

TEST(crowded_plans_are_valid)
{
	static struct weft_plan_buffer buffers[3000];
	struct weft_plan_report report;
	unsigned int seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		buffers[i].size = 1 + (uint64_t)rand_r(&seed) % 20;
		buffers[i].lower = (uint32_t)rand_r(&seed) % NR_STEPS;
		buffers[i].upper = buffers[i].lower + 1 + (uint32_t)rand_r(&seed) % 9;
	}
	ASSERT_EQ(weft_plan(buffers, ARRAY_SIZE(buffers), true, &report), 0);
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		for (size_t j = 0; j < i; j++)
			ASSERT_FALSE(clash(&buffers[i], &buffers[j]));
}

TEST(one_crowd_takes_the_place_of_another)
{
	static struct weft_plan_buffer buffers[50000];
	const uint32_t crowd = ARRAY_SIZE(buffers) / 2;
	struct weft_plan_report report;

	for (uint32_t i = 0; i < ARRAY_SIZE(buffers); i++)
		buffers[i] = (struct weft_plan_buffer){ 64, i, i < crowd ? crowd : 2 * crowd };
	ASSERT_EQ(weft_plan(buffers, ARRAY_SIZE(buffers), true, &report), 0);
	EXPECT_EQ(report.size, report.lower_bound);
}

TEST(sizes_that_overflow_are_refused)
{
	struct weft_plan_buffer buffers[] = { { UINT64_MAX, 0, 1 }, { 1, 0, 1 } };
	struct weft_plan_report report;

	EXPECT_EQ(weft_plan(buffers, ARRAY_SIZE(buffers), true, &report), -E2BIG);
}

TEST_HARNESS_MAIN
