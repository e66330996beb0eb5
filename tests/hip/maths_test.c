// SPDX-License-Identifier: MIT
/* Holds the kernels' own functions to the C library's in long double, over every magnitude. */
#include <kselftest_harness.h>
#include <math.h>

#include "rig.h"
#include "support/element.h"

#define COUNT 16384u
#define MAX_ULPS 4

static long double sigmoid(long double x)
{
	return 1 / (1 + expl(-x));
}

static long double gelu(long double x)
{
	return erfcl(-x / sqrtl(2)) / 2 * x;
}

static const struct function {
	uint8_t op;
	const char *name;
	long double (*unary)(long double x);
	long double (*binary)(long double x, long double y);
} functions[] = {
	{ WEFT_EXPR_EXP, "exp", expl },
	{ WEFT_EXPR_LOG, "log", logl },
	{ WEFT_EXPR_SIN, "sin", sinl },
	{ WEFT_EXPR_COS, "cos", cosl },
	{ WEFT_EXPR_TANH, "tanh", tanhl },
	{ WEFT_EXPR_ERF, "erf", erfl },
	{ WEFT_EXPR_SIGMOID, "sigmoid", sigmoid },
	{ WEFT_EXPR_GELU, "gelu", gelu },
	{ WEFT_EXPR_TAN, "tan", tanl },
	{ WEFT_EXPR_ASIN, "asin", asinl },
	{ WEFT_EXPR_ACOS, "acos", acosl },
	{ WEFT_EXPR_ATAN, "atan", atanl },
	{ WEFT_EXPR_SINH, "sinh", sinhl },
	{ WEFT_EXPR_COSH, "cosh", coshl },
	{ WEFT_EXPR_ASINH, "asinh", asinhl },
	{ WEFT_EXPR_ACOSH, "acosh", acoshl },
	{ WEFT_EXPR_ATANH, "atanh", atanhl },
	{ WEFT_EXPR_EXPM1, "expm1", expm1l },
	{ WEFT_EXPR_LOG1P, "log1p", log1pl },
	{ WEFT_EXPR_POW, "pow", .binary = powl },
	{ WEFT_EXPR_REM, "rem", .binary = fmodl },
};

static uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return *state ^ *state >> 29;
}

/* In turn: any bits, a moderate size, close to 1, and close to a multiple of pi / 2. */
static double draw(uint32_t type, uint32_t i, uint64_t *state)
{
	double unit = (double)(int64_t)next_random(state) * 0x1p-63;
	uint64_t bits = next_random(state);

	switch (i % 4) {
	case 0:
		return element_from_bits(type, bits & element_mask(type)).f;
	case 1:
		return ldexp(unit, (int)(bits % 14) - 3);
	case 2:
		return 1 + ldexp(unit, -(int)(bits % 24));
	default:
		return (double)(acosl(0) * (long double)(bits >> (20 + bits % 40)));
	}
}

static double get(uint32_t type, struct weft_region region, uint32_t i)
{
	const void *data = rig_words(region);

	return type == WEFT_CMD_F64 ? ((const double *)data)[i] : ((const float *)data)[i];
}

static void put(uint32_t type, struct weft_region region, uint32_t i, double x)
{
	void *data = rig_words(region);

	if (type == WEFT_CMD_F64)
		((double *)data)[i] = x;
	else
		((float *)data)[i] = (float)x;
}

static double ulps_off(const struct function *f, uint32_t type, double x, double y, double actual)
{
	long double exact = f->unary ? f->unary(x) : f->binary(x, y);
	double rounded = type == WEFT_CMD_F64 ? (double)exact : (float)exact;

	if (!isfinite(rounded) || !isfinite(actual))
		return actual == rounded || (isnan(actual) && isnan(rounded)) ? 0 : INFINITY;
	/* GELU's formula cancels for negative arguments. */
	return (double)(fabsl(actual - exact) /
			element_ulp(type, f->op == WEFT_EXPR_GELU ? x : rounded));
}

static void check_function(struct __test_metadata *_metadata, struct rig *rig,
			   const struct function *f, uint8_t type)
{
	const struct weft_cmd_view views[] = { DENSE(0, 0, type, COUNT), DENSE(1, 0, type, COUNT),
					       DENSE(2, 0, type, COUNT) };
	const struct weft_expr_step step = { f->op, type, { 0, !f->unary } };
	double range = type == WEFT_CMD_F64 ? 750 : 105, worst = 0;
	struct weft_region out = rig_shared(rig, 2 * COUNT, 0);
	struct weft_region x = rig_shared(rig, 2 * COUNT, 0), y = rig_shared(rig, 2 * COUNT, 0);
	struct encoder encoder;
	uint64_t state = f->op;
	uint32_t at = 0;

	for (uint32_t i = 0; i < COUNT; i++) {
		double other = draw(type, i / 4, &state);

		put(type, x, i, draw(type, i, &state));
		/* Powers are hardest where they come near the ends of the type's range. */
		if (f->op == WEFT_EXPR_POW && i / 16 % 2)
			other = round(range * sin(i) / log(fabs(get(type, x, i))) * 4) / 4;
		put(type, y, i, other);
	}
	encoder_init(&encoder, 3);
	encode_expr(&encoder, views, 3, &step, 1);
	MUST(weft_queue_run(rig->queue, JOB(rig_load(rig, &encoder), out, x, y), 1));

	for (uint32_t i = 0; i < COUNT; i++) {
		double ulps =
			ulps_off(f, type, get(type, x, i), get(type, y, i), get(type, out, i));

		if (ulps > worst) {
			worst = ulps;
			at = i;
		}
	}
	TH_LOG("%s of %u bytes: %.2f ulp at %a, %a", f->name, weft_cmd_type_size(type), worst,
	       get(type, x, at), get(type, y, at));
	EXPECT_TRUE(worst <= (f->op == WEFT_EXPR_REM ? 0 : MAX_ULPS));
}

TEST(functions_are_accurate)
{
	struct rig rig;

	rig_open(&rig);
	for (size_t i = 0; i < sizeof(functions) / sizeof(functions[0]); i++) {
		check_function(_metadata, &rig, &functions[i], WEFT_CMD_F32);
		check_function(_metadata, &rig, &functions[i], WEFT_CMD_F64);
	}
	rig_close(&rig);
}

TEST_HARNESS_MAIN
