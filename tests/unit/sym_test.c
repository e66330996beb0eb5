// SPDX-License-Identifier: MIT
/* Symbolic integers: simplification never changes a value for shapes that pass the guards. */
#include <stdlib.h>

#include "graph/sym.h"
#include "kselftest_harness.h"

#define NR_AXES 3
#define NR_SHAPES 8
#define NR_EXPRESSIONS 24

FIXTURE(sym)
{
	struct weft_scope scope;
	struct weft_sym_pool pool;
};

FIXTURE_SETUP(sym)
{
	self->pool.scope = &self->scope;
}

FIXTURE_TEARDOWN(sym)
{
	weft_arena_free(&self->scope.arena);
}

static struct weft_sym *(*const builders[])(struct weft_sym *, struct weft_sym *) = {
	weft_sym_add, weft_sym_sub, weft_sym_mul, weft_sym_div,
	weft_sym_min, weft_sym_max, weft_sym_eq,  weft_sym_lt,
};

/* Wide, so that a result wraps only when it is narrowed. */
static __int128 compute(size_t builder, __int128 a, __int128 b)
{
	const __int128 results[] = {
		a + b, a - b, a * b, b ? a / b : 0, a < b ? a : b, a > b ? a : b, a == b, a < b,
	};

	return results[builder];
}

TEST_F(sym, random_expressions_keep_their_values)
{
	unsigned int seed = 1, compared = 0;

	for (int round = 0; round < 400; round++) {
		struct weft_sym_pool pool = { &self->scope };
		struct weft_type shapes[NR_SHAPES] = { 0 };
		int64_t wanted[NR_EXPRESSIONS][NR_SHAPES], *values;
		struct weft_sym *syms[NR_EXPRESSIONS];

		for (int i = 0; i < NR_EXPRESSIONS; i++) {
			size_t builder = (size_t)rand_r(&seed) % ARRAY_SIZE(builders);
			int a = i ? rand_r(&seed) % i : 0, b = i ? rand_r(&seed) % i : 0;
			int64_t constant = rand_r(&seed) % 9 - 3;

			for (int s = 0; s < NR_SHAPES; s++) {
				if (i < NR_AXES)
					wanted[i][s] = shapes[s].dims[i] = rand_r(&seed) % 5;
				else if (i < 2 * NR_AXES)
					wanted[i][s] = constant;
				else
					wanted[i][s] = (int64_t)compute(builder, wanted[a][s],
									wanted[b][s]);
			}
			if (i < NR_AXES)
				syms[i] = weft_sym_axis(&pool, 0, (uint32_t)i, wanted[i][0]);
			else if (i < 2 * NR_AXES)
				syms[i] = weft_sym_const(&pool, constant);
			else
				syms[i] = builders[builder](syms[a], syms[b]);
			ASSERT_EQ(syms[i]->hint, wanted[i][0]);
			if (i == NR_EXPRESSIONS / 2)
				ASSERT_EQ(weft_sym_equal(syms[a], syms[b]),
					  wanted[a][0] == wanted[b][0]);
		}

		values = weft_scope_alloc(&self->scope, pool.count, sizeof(*values));
		ASSERT_TRUE(weft_sym_evaluate(&pool, &(struct weft_feed){ &shapes[0] }, values));
		for (int s = 1; s < NR_SHAPES; s++) {
			if (!weft_sym_evaluate(&pool, &(struct weft_feed){ &shapes[s] }, values))
				continue;
			compared++;
			for (int i = 0; i < NR_EXPRESSIONS; i++)
				ASSERT_EQ(values[syms[i]->id], wanted[i][s]);
		}
	}
	ASSERT_GT(compared, 1000);
}

TEST_F(sym, sums_and_products_are_canonical)
{
	struct weft_sym *n = weft_sym_axis(&self->pool, 0, 0, 4);
	struct weft_sym *m = weft_sym_axis(&self->pool, 0, 1, 4);
	struct weft_sym *total = weft_sym_mul(weft_sym_affine(n, 384, 0), m);

	EXPECT_EQ(weft_sym_mul(n, m), weft_sym_mul(m, n));
	EXPECT_EQ(weft_sym_sub(weft_sym_add(n, m), n), m);
	EXPECT_TRUE(
		weft_sym_is(weft_sym_div(total, weft_sym_mul(m, weft_sym_affine(n, 32, 0))), 12));
	EXPECT_EQ(weft_sym_min(n, weft_sym_const(&self->pool, INT64_MAX)), n);
	EXPECT_FALSE(weft_sym_same(n, m));
}

TEST_F(sym, only_unproven_facts_are_guarded)
{
	struct weft_sym *n = weft_sym_axis(&self->pool, 0, 0, 4);
	struct weft_sym *m = weft_sym_axis(&self->pool, 0, 1, 4);
	const struct weft_type unequal = { .dims = { 7, 9 } }, equal = { .dims = { 9, 9 } };
	int64_t values[16];

	EXPECT_FALSE(weft_sym_below(n, 0));
	EXPECT_TRUE(weft_sym_evaluate(&self->pool, &(struct weft_feed){ &unequal }, values));
	EXPECT_TRUE(weft_sym_equal(n, m));
	EXPECT_TRUE(weft_sym_same(n, m));
	EXPECT_FALSE(weft_sym_evaluate(&self->pool, &(struct weft_feed){ &unequal }, values));
	EXPECT_TRUE(weft_sym_evaluate(&self->pool, &(struct weft_feed){ &equal }, values));
}

TEST_HARNESS_MAIN
