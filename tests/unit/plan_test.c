// SPDX-License-Identifier: MIT
/* The memory planner and its verifier, against brute force and on plans with a known optimum. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <weft/plan.h>

#include "plan/solver.h"
#include "kselftest_harness.h"

#define MAX_BUFFERS 12
#define NR_STEPS 10
#define UNLIMITED (1ull << 40)

enum {
	ALIGNMENTS = 1,
	STREAMS = 2,
	ALIASES = 4,
	GROUPS = 8
};

/* A small plan, and the same thing in the plainest terms. */
struct sample {
	struct weft_plan *plan;
	uint32_t count;
	uint64_t sizes[MAX_BUFFERS], alignments[MAX_BUFFERS], shifts[MAX_BUFFERS];
	uint32_t sources[MAX_BUFFERS];
	bool follows[MAX_BUFFERS]; /* the buffer before it, in a group */
	uint32_t uses[MAX_BUFFERS]; /* a mask of steps, with those of its aliases */
	uint32_t before[NR_STEPS]; /* the steps that happen before each */
	bool conflicts[MAX_BUFFERS][MAX_BUFFERS];
};

static uint32_t below(unsigned int *seed, uint32_t limit)
{
	return (uint32_t)rand_r(seed) % limit;
}

static bool precedes(const struct sample *sample, uint32_t a, uint32_t b)
{
	for (uint32_t step = 0; step < NR_STEPS; step++)
		if (sample->uses[b] >> step & 1 && sample->uses[a] & ~sample->before[step])
			return false;
	return true;
}

static int add_steps(struct sample *sample, unsigned int *seed, bool streams)
{
	uint32_t nr_streams = streams ? 2 + below(seed, 3) : 1, known[4] = { 0 };
	int err = 0;

	for (uint32_t step = 0; step < NR_STEPS; step++) {
		uint32_t stream = below(seed, nr_streams), waits[2];
		uint32_t nr_waits = step ? below(seed, 3) : 0;

		for (uint32_t i = 0; i < nr_waits; i++) {
			waits[i] = step - 1 - below(seed, MIN(step, 3));
			known[stream] |= sample->before[waits[i]] | 1u << waits[i];
		}
		sample->before[step] = known[stream];
		known[stream] |= 1u << step;
		if (streams)
			err |= weft_plan_add_step(sample->plan, stream, waits, nr_waits, NULL);
	}
	return err;
}

static int add_buffer(struct sample *sample, unsigned int *seed, int features)
{
	uint32_t i = sample->count++, first = below(seed, NR_STEPS), length = below(seed, 4);
	uint32_t last = MIN(first + length, NR_STEPS - 1);
	int err;

	sample->sources[i] = i;
	sample->alignments[i] = 1;
	if (features & ALIASES && i && !below(seed, 4)) {
		uint32_t source = below(seed, i),
			 offset = below(seed, (uint32_t)sample->sizes[source]);

		sample->sources[i] = sample->sources[source];
		sample->shifts[i] = sample->shifts[source] + offset;
		sample->sizes[i] = sample->sizes[source] - offset;
		err = weft_plan_add_alias(sample->plan, source, offset, sample->sizes[i], NULL);
	} else {
		sample->sizes[i] = 1 + below(seed, 4);
		sample->alignments[i] += features & ALIGNMENTS ? below(seed, 4) : 0;
		sample->follows[i] = features & GROUPS && i && sample->sources[i - 1] == i - 1 &&
				     !below(seed, 3);
		err = weft_plan_add_buffer(sample->plan, sample->sizes[i], sample->alignments[i],
					   NULL);
	}
	sample->uses[sample->sources[i]] |= 1u << first | 1u << last;
	if (features & STREAMS)
		return err | weft_plan_add_use(sample->plan, i, first) |
		       weft_plan_add_use(sample->plan, i, last);
	return err | weft_plan_add_lifetime(sample->plan, i, 7 * (int64_t)first - 20,
					    7 * (int64_t)last - 13);
}

static int make_sample(struct sample *sample, unsigned int *seed, int features, uint32_t count)
{
	static const uint32_t indices[MAX_BUFFERS] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 };
	int err;

	memset(sample, 0, sizeof(*sample));
	err = weft_plan_create(&sample->plan) | add_steps(sample, seed, features & STREAMS);
	while (sample->count < count)
		err |= add_buffer(sample, seed, features);
	for (uint32_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count && sample->follows[end];)
			end++;
		if (end > first + 1)
			err |= weft_plan_add_group(sample->plan, &indices[first], end - first);
	}
	for (uint32_t a = 0; a < count; a++)
		for (uint32_t b = 0; b < count; b++)
			sample->conflicts[a][b] =
				!precedes(sample, a, b) && !precedes(sample, b, a);
	return err;
}

/* Whether buffer @i is in a right place, given those before it. */
static bool is_allowed(const struct sample *sample, const uint64_t *offsets, uint32_t i,
		       uint64_t capacity)
{
	uint64_t top = offsets[i] + sample->sizes[i];

	if (offsets[i] % sample->alignments[i] || top > capacity ||
	    offsets[i] != offsets[sample->sources[i]] + sample->shifts[i])
		return false;
	if (sample->follows[i] && offsets[i] != weft_align_up(offsets[i - 1] + sample->sizes[i - 1],
							      sample->alignments[i]))
		return false;
	for (uint32_t j = i + 1; !sample->follows[i] && j < sample->count && sample->follows[j];
	     j++)
		if (offsets[i] % sample->alignments[j])
			return false;
	for (uint32_t j = 0; j < i; j++)
		if (sample->conflicts[i][j] && offsets[j] < top &&
		    offsets[i] < offsets[j] + sample->sizes[j])
			return false;
	return true;
}

static bool fits_by_brute_force(const struct sample *sample, uint64_t *offsets, uint32_t i,
				uint64_t capacity)
{
	if (i == sample->count)
		return true;
	for (offsets[i] = 0; offsets[i] < capacity; offsets[i]++)
		if (is_allowed(sample, offsets, i, capacity) &&
		    fits_by_brute_force(sample, offsets, i + 1, capacity))
			return true;
	return false;
}

static struct weft_plan_report solve(struct __test_metadata *_metadata, struct weft_plan *plan,
				     struct weft_plan_options options)
{
	struct weft_plan_report report = { sizeof(report) };

	options.size = sizeof(options);
	ASSERT_EQ(weft_plan_solve(plan, &options, &report), 0);
	ASSERT_EQ(weft_plan_verify(plan, weft_plan_offsets(plan), report.arena_bytes), 0)
	TH_LOG("%s", weft_last_error());
	ASSERT_LE(report.lower_bound_bytes, report.proven_bound_bytes);
	ASSERT_LE(report.proven_bound_bytes, report.arena_bytes);
	return report;
}

TEST(small_plans_are_as_small_as_brute_force_finds)
{
	unsigned int seed = 1, nr_above_bound = 0;

	for (int round = 0; round < 3200; round++) {
		uint64_t offsets[MAX_BUFFERS];
		struct weft_plan_report report;
		struct sample sample;

		ASSERT_EQ(make_sample(&sample, &seed, round % 16, 1 + below(&seed, 7)), 0);
		report = solve(_metadata, sample.plan,
			       (struct weft_plan_options){ .effort = UNLIMITED });
		for (uint32_t i = 0; i < sample.count; i++)
			ASSERT_TRUE(is_allowed(&sample, weft_plan_offsets(sample.plan), i,
					       report.arena_bytes));
		ASSERT_EQ(report.proven_bound_bytes, report.arena_bytes);
		ASSERT_FALSE(fits_by_brute_force(&sample, offsets, 0, report.arena_bytes - 1))
		TH_LOG("round %d", round);
		nr_above_bound += report.arena_bytes > report.lower_bound_bytes;
		weft_plan_release(sample.plan);
	}
	EXPECT_GT(nr_above_bound, 500);
}

TEST(the_verifier_agrees_with_the_definition)
{
	unsigned int seed = 2, verdicts[2] = { 0 };

	for (int round = 0; round < 3200; round++) {
		uint64_t offsets[MAX_BUFFERS], size;
		struct sample sample;

		ASSERT_EQ(make_sample(&sample, &seed, round % 16, 1 + below(&seed, MAX_BUFFERS)),
			  0);
		size = solve(_metadata, sample.plan, (struct weft_plan_options){ .effort = 20000 })
			       .arena_bytes;
		for (int change = 0; change < 8; change++) {
			bool right = true;

			memcpy(offsets, weft_plan_offsets(sample.plan),
			       sample.count * sizeof(*offsets));
			offsets[below(&seed, sample.count)] = below(&seed, (uint32_t)size);
			for (uint32_t i = 0; i < sample.count; i++)
				right &= is_allowed(&sample, offsets, i, size);
			ASSERT_EQ(weft_plan_verify(sample.plan, offsets, size),
				  right ? 0 : -EINVAL);
			verdicts[right]++;
		}
		weft_plan_release(sample.plan);
	}
	EXPECT_GT(MIN(verdicts[0], verdicts[1]), 2000);
}

/* A plan of @count buffers that fill @capacity bytes at all times. */
static struct weft_plan *make_perfect(unsigned int *seed, uint32_t count, uint32_t capacity)
{
	struct {
		uint32_t size, lower;
	} alive[32] = { { capacity } };
	uint32_t nr_alive = 1, buffer = 0;
	struct weft_plan *plan = NULL;
	int err = weft_plan_create(&plan);

	/* At each time a few neighbours end, and their memory is dealt out again. */
	for (uint32_t time = 0; nr_alive && !err; time++) {
		bool last = buffer + nr_alive >= count;
		uint32_t first = last ? 0 : below(seed, nr_alive), some = 1 + below(seed, 3);
		uint32_t ended = last ? nr_alive : MIN(some, nr_alive - first), room = 0;
		uint32_t begun = last ? 0 : 1 + below(seed, nr_alive < 14 ? 4 : 2);

		for (uint32_t i = first; i < first + ended; i++) {
			err |= weft_plan_add_buffer(plan, alive[i].size, 1, &buffer);
			err |= weft_plan_add_lifetime(plan, buffer, alive[i].lower, time);
			room += alive[i].size;
		}
		begun = MIN(MIN(begun, room), ARRAY_SIZE(alive) - nr_alive + ended);
		memmove(&alive[first + begun], &alive[first + ended],
			(nr_alive - first - ended) * sizeof(*alive));
		nr_alive += begun - ended;
		for (uint32_t i = first; begun--; room -= alive[i++].size) {
			alive[i].size = begun ? 1 + below(seed, room - begun) : room;
			alive[i].lower = time;
		}
	}
	return err ? NULL : plan;
}

TEST(perfect_packings_are_found_again)
{
	unsigned int seed = 3, nr_hard = 0;

	for (int round = 0; round < 60; round++) {
		struct weft_plan *plan = make_perfect(&seed, 120, 1024);
		struct weft_plan_options options = { .effort = 1,
						     .capacity = round % 2 ? 1024 : 0 };

		ASSERT_NE(plan, NULL);
		nr_hard += solve(_metadata, plan, options).arena_bytes > 1024;
		options.effort = 2000000000;
		ASSERT_EQ(solve(_metadata, plan, options).arena_bytes, 1024);
		weft_plan_release(plan);
	}
	EXPECT_GT(nr_hard, 30);
}

/* The smallest size that @method accepts for a zone, with no help from the greedy methods. */
static uint64_t least_by(bool (*method)(struct weft_solver *, struct weft_zone *, uint64_t),
			 struct weft_solver *solver, struct weft_zone zone)
{
	uint64_t target = solver->lower_bound - solver->base;

	while (method(solver, &zone, target))
		target++;
	return zone.size <= target ? target : 0;
}

TEST(the_two_searches_agree)
{
	unsigned int seed = 4;

	for (int round = 0; round < 3000; round++) {
		struct weft_solver solver = { .nr_streams = 1, .pause = UNLIMITED, .random = seed };
		struct sample sample;

		ASSERT_EQ(make_sample(&sample, &seed, round % 2, round % 2 ? 8 : MAX_BUFFERS), 0);
		solver.plan = sample.plan;
		weft_solver_reduce(&solver);
		weft_solver_split(&solver);
		for (uint32_t i = 0; i < solver.nr_zones; i++)
			ASSERT_EQ(least_by(weft_search_valleys, &solver, solver.zones[i]),
				  least_by(weft_search_pairs, &solver, solver.zones[i]));
		weft_arena_free(&solver.scratch);
		weft_arena_free(&solver.scope.arena);
		weft_plan_release(sample.plan);
	}
}

FIXTURE(plan)
{
	struct weft_plan *plan;
};

FIXTURE_SETUP(plan)
{
	ASSERT_EQ(weft_plan_create(&self->plan), 0);
}

FIXTURE_TEARDOWN(plan)
{
	weft_plan_release(self->plan);
}

static uint32_t add(struct __test_metadata *_metadata, struct weft_plan *plan, uint64_t size,
		    int64_t lower, int64_t upper)
{
	uint32_t buffer = 0;

	ASSERT_EQ(weft_plan_add_buffer(plan, size, 1, &buffer), 0);
	ASSERT_EQ(weft_plan_add_lifetime(plan, buffer, lower, upper), 0);
	return buffer;
}

#define ADD(...) add(_metadata, self->plan, __VA_ARGS__)
#define SOLVE(...) solve(_metadata, self->plan, (struct weft_plan_options){ __VA_ARGS__ })

TEST_F(plan, the_report_has_the_size_the_bound_and_the_size_without_reuse)
{
	struct weft_plan_report report;

	EXPECT_EQ(SOLVE(0).arena_bytes, 0);
	ADD(10, INT64_MIN, 2);
	ADD(20, 1, 3);
	ADD(5, 2, INT64_MAX);
	ADD(1000, 2, 2);
	ADD(0, 0, 9);
	EXPECT_EQ(weft_plan_offsets(self->plan), NULL);
	report = SOLVE(0);
	EXPECT_EQ(report.nr_buffers, 5);
	EXPECT_EQ(report.arena_bytes, 30);
	EXPECT_EQ(report.lower_bound_bytes, 30);
	EXPECT_EQ(report.unshared_bytes, 35);
	EXPECT_EQ(SOLVE(.flags = WEFT_PLAN_NO_REUSE).arena_bytes, 35);
}

TEST_F(plan, only_a_wait_lets_two_streams_share_memory)
{
	uint32_t first = 0;

	for (uint32_t i = 0; i < 3; i++) {
		ASSERT_EQ(weft_plan_add_buffer(self->plan, 100, 1, NULL), 0);
		ASSERT_EQ(weft_plan_add_step(self->plan, i, &first, i == 2, NULL), 0);
		ASSERT_EQ(weft_plan_add_use(self->plan, i, i), 0);
	}
	EXPECT_EQ(SOLVE(0).arena_bytes, 200);
	EXPECT_EQ(weft_plan_offsets(self->plan)[0], weft_plan_offsets(self->plan)[2]);
	EXPECT_EQ(weft_plan_verify(self->plan, (uint64_t[]){ 0, 0, 100 }, 200), -EINVAL);
	EXPECT_NE(strstr(weft_last_error(), "buffers 0 and 1"), NULL);
}

TEST_F(plan, members_of_a_group_keep_their_own_lifetimes)
{
	uint32_t members[] = { ADD(100, 0, 4), ADD(100, 3, 4) }, early = ADD(100, 0, 3);

	ASSERT_EQ(weft_plan_add_group(self->plan, members, 2), 0);
	EXPECT_EQ(SOLVE(0).arena_bytes, 200);
	EXPECT_EQ(weft_plan_offsets(self->plan)[early], 100);
}

TEST_F(plan, the_place_of_an_unused_member_is_free)
{
	uint32_t members[] = { ADD(5, 0, 4), ADD(10, 0, 0), ADD(5, 0, 4) }, other = ADD(10, 0, 4);

	ASSERT_EQ(weft_plan_add_group(self->plan, members, 3), 0);
	EXPECT_EQ(SOLVE(.capacity = 20).proven_bound_bytes, 20);
	EXPECT_EQ(SOLVE(0).arena_bytes, 20);
	EXPECT_EQ(weft_plan_offsets(self->plan)[other], 5);
}

TEST_F(plan, a_capacity_above_the_lower_bound_can_be_proven_too_small)
{
	/* No more than 4 bytes are ever alive, but no arrangement of them fits in 4. */
	static const int buffers[][3] = { { 2, 0, 1 }, { 2, 0, 2 }, { 1, 1, 3 }, { 1, 1, 4 },
					  { 1, 2, 4 }, { 2, 3, 5 }, { 2, 4, 5 } };
	struct weft_plan_report report;

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		ADD((uint64_t)buffers[i][0], buffers[i][1], buffers[i][2]);
	ADD(1, 2, 3);
	report = SOLVE(.capacity = 4);
	EXPECT_EQ(report.lower_bound_bytes, 4);
	EXPECT_EQ(report.proven_bound_bytes, 5);
	EXPECT_EQ(SOLVE(.capacity = 5).arena_bytes, 5);
}

TEST_F(plan, an_effort_is_kept_to_and_gives_the_same_plan_again)
{
	static uint64_t offsets[2000];
	struct weft_plan_report report;
	unsigned int seed = 5;

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		uint32_t size = 1 + below(&seed, 999), lower = below(&seed, 40);

		ASSERT_EQ(weft_plan_add_buffer(self->plan, size, 1u << i % 8, NULL), 0);
		ASSERT_EQ(weft_plan_add_lifetime(self->plan, (uint32_t)i, lower, lower + 9), 0);
	}
	report = SOLVE(.effort = 20000000);
	EXPECT_GE(report.effort, 20000000);
	EXPECT_LE(report.effort, 22000000);
	memcpy(offsets, weft_plan_offsets(self->plan), sizeof(offsets));
	SOLVE(.effort = 20000000);
	EXPECT_EQ(memcmp(offsets, weft_plan_offsets(self->plan), sizeof(offsets)), 0);
	EXPECT_EQ(SOLVE(.tolerance = 1).effort, 0);
	EXPECT_LT(SOLVE(.time_limit_ns = 1).effort, 1000000);
}

TEST_F(plan, long_chains_and_crowds_need_no_search)
{
	struct weft_plan_report report;

	for (int i = 0; i < 50000; i++) {
		ADD(4096, i, i + 2);
		ADD(64, i, i < 25000 ? 25000 : 50001);
	}
	report = SOLVE(0);
	EXPECT_EQ(report.arena_bytes, 2 * 4096 + 25000 * 64);
	EXPECT_EQ(report.effort, 0);
}

TEST_F(plan, wrong_calls_are_refused_and_change_nothing)
{
	struct weft_plan_options options = { sizeof(options), .flags = 2 };
	struct weft_plan *plan = self->plan;
	uint32_t a = ADD(8, 0, 1), b = ADD(8, 0, 1), alias = 0;

	EXPECT_EQ(weft_plan_add_buffer(plan, UINT64_MAX, 1, NULL), -E2BIG);
	EXPECT_EQ(weft_plan_add_buffer(plan, WEFT_PLAN_MAX_BYTES, 1, NULL), -E2BIG);
	EXPECT_EQ(weft_plan_add_buffer(plan, 1, WEFT_PLAN_MAX_ALIGNMENT + 1, NULL), -E2BIG);
	EXPECT_EQ(weft_plan_add_lifetime(plan, a, 2, 1), -EINVAL);
	EXPECT_EQ(weft_plan_add_lifetime(plan, 9, 0, 1), -EINVAL);
	EXPECT_EQ(weft_plan_add_step(plan, 0, NULL, 0, NULL), -EINVAL);
	EXPECT_EQ(weft_plan_add_use(plan, a, 0), -EINVAL);
	EXPECT_EQ(weft_plan_add_alias(plan, a, 4, 5, NULL), -EINVAL);
	ASSERT_EQ(weft_plan_add_alias(plan, a, 4, 4, &alias), 0);
	EXPECT_EQ(weft_plan_add_group(plan, (uint32_t[]){ b, alias }, 2), -EINVAL);
	EXPECT_EQ(weft_plan_add_group(plan, (uint32_t[]){ a, b, a }, 3), -EINVAL);
	EXPECT_EQ(weft_plan_solve(plan, &options, NULL), -EINVAL);
	EXPECT_EQ(weft_plan_add_group(plan, (uint32_t[]){ b, a }, 2), 0);
	EXPECT_EQ(SOLVE(0).arena_bytes, 16);
	EXPECT_EQ(weft_plan_offsets(plan)[alias], 12);
}

TEST_HARNESS_MAIN
