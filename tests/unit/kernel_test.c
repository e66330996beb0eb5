// SPDX-License-Identifier: MIT
/* Checks each variant of the CPU engine that this processor can run against the reference. */
#include <float.h>
#include <math.h>

#include "core/validate.h"
#include "cpu/arch.h"
#include "cpu/engine.h"
#include "kselftest_harness.h"
#include "support/case_build.h"

#define TIMEOUT_S 300
/* Through the bits of a float, which visits every size and sign. 1 would visit them all. */
#define FLOAT_STRIDE 16411

/* Linked on x86-64 only. */
extern const struct cpu_variant weft_cpu_wide __attribute__((weak));

static unsigned int list_variants(const struct cpu_variant *variants[ARCH_MAX_VARIANTS + 1])
{
	unsigned int count = arch_variants(variants);

	/* It needs AVX2, as every variant but the baseline does. */
	if (&weft_cpu_wide && count > 1)
		variants[count++] = &weft_cpu_wide;
	return count;
}

static struct weft_engine *create_engine(struct __test_metadata *_metadata,
					 const struct cpu_machine *machine, uint32_t threads)
{
	const struct weft_engine_options options = { .threads = threads };
	struct weft_engine *engine;
	char why[128];

	ASSERT_EQ(0, weft_cpu_engine_create_for(machine, &options, &engine, why, sizeof(why)))
	TH_LOG("%s", why);
	return engine;
}

static struct case_result run_case(struct __test_metadata *_metadata, struct weft_engine *engine,
				   const struct kernel_case *kc, uint64_t budget_ns)
{
	struct case_result result = { case_alloc(kc->slots[0].size), .fault_has_value = true };
	struct weft_binding bindings[WEFT_CMD_MAX_VIEWS] = { { (uintptr_t)result.output } };
	struct weft_task task = { .bindings = bindings };
	struct weft_fw_refusal refusal;
	struct encoder encoder;
	struct weft_code *code;

	memcpy(result.output, kc->slots[0].data, kc->slots[0].size);
	for (uint32_t i = 1; i < kc->nr_views; i++)
		bindings[i].address = (uintptr_t)kc->slots[i].data;
	kernel_case_encode(kc, &encoder);
	ASSERT_EQ(0, weft_code_create(&engine->desc, encoder.code, encoder.size, &code, &refusal))
	TH_LOG("%s: %s", kc->name, refusal.why);
	ASSERT_EQ(0, engine->ops->prepare(engine, code, &task.prepared));

	for (task.code = code; task.command < code->nr_commands && !result.fault.code;) {
		struct weft_slice slice = { .task = &task, .budget_ns = budget_ns };

		engine->ops->start(engine, &slice);
		engine->ops->finish(engine, &slice);
		result.fault = slice.fault;
	}
	engine->ops->idle(engine);
	engine->ops->release(engine, task.prepared);
	weft_code_destroy(code);
	encoder_free(&encoder);
	return result;
}

/* The first way is checked against the reference, and the rest against the first. */
static const struct way {
	const char *name;
	uint32_t threads;
	uint64_t budget_ns;
	bool small_caches; /* changes the order of sums, so this too is held to the reference */
} ways[] = {
	{ "one thread", 1, UINT64_MAX },
	{ "three threads", 3, UINT64_MAX },
	{ "one tile a slice", 1, 0 },
	{ "two threads in short slices", 2, 5000 },
	{ "small caches", 2, UINT64_MAX, true },
};

static void check_case(struct __test_metadata *_metadata, struct weft_engine *const *engines,
		       struct kernel_case *kc)
{
	const char *target = engines[0]->desc.target;
	struct case_result results[COUNT_OF(ways)];

	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		results[i] = run_case(_metadata, engines[i], kc, ways[i].budget_ns);
		if (!i || ways[i].small_caches || kc->unspecified || kc->fault.code) {
			EXPECT_TRUE(kernel_case_check(kc, &results[i]))
			TH_LOG("%s, %s: %s", target, ways[i].name, kc->complaint);
		} else {
			EXPECT_EQ(0,
				  memcmp(results[i].output, results[0].output, kc->slots[0].size))
			TH_LOG("%s, %s: %s differs", target, ways[i].name, kc->name);
		}
	}
	for (size_t i = 0; i < COUNT_OF(ways); i++)
		free(results[i].output);
}

FIXTURE(cases)
{
	const struct cpu_variant *variants[ARCH_MAX_VARIANTS + 1];
	unsigned int nr_variants;
};

#include "each_kernel.h"

FIXTURE_SETUP(cases)
{
	self->nr_variants = list_variants(self->variants);
}

FIXTURE_TEARDOWN(cases)
{
}

TEST_F_TIMEOUT(cases, match_the_reference_however_they_are_cut, TIMEOUT_S)
{
	/* These have no vector code of their own. */
	bool same_everywhere =
		variant->kernel == WEFT_KERNEL_COPY || variant->kernel == WEFT_KERNEL_GATHER ||
		(variant->kernel >= WEFT_KERNEL_SCATTER && variant->kernel <= WEFT_KERNEL_SUPPRESS);

	for (unsigned int v = 0; v < (same_everywhere ? 1 : self->nr_variants); v++) {
		struct weft_engine *engines[COUNT_OF(ways)];
		struct weft_engine_desc desc;
		struct kernel_case kc;
		size_t ran = 0;

		for (size_t i = 0; i < COUNT_OF(ways); i++) {
			struct cpu_machine machine = { self->variants[v], { 1 << 10, 4 << 10 } };

			if (!ways[i].small_caches)
				machine.caches = weft_cpu_caches();
			engines[i] = create_engine(_metadata, &machine, ways[i].threads);
		}
		desc = only_kernel(&engines[0]->desc, variant->kernel);
		for (size_t i = 0; i < kernel_case_count(); i++) {
			if (!kernel_case_build(&kc, i, &desc))
				continue;
			check_case(_metadata, engines, &kc);
			kernel_case_free(&kc);
			ran++;
		}
		EXPECT_GE(ran, 100);
		for (size_t i = 0; i < COUNT_OF(ways); i++)
			engines[i]->ops->destroy(engines[i]);
	}
}

static double sigmoid(double x)
{
	return 1 / (1 + exp(-x));
}

static double gelu(double x)
{
	return x * erfc(-x / sqrt(2)) / 2;
}

/* The bounds that docs/cpu-engine.md states. GELU's is in ulps of its argument. */
static const struct function {
	const char *name;
	uint32_t op;
	double (*exact)(double x);
	double ulps;
} functions[] = {
	{ "exp", WEFT_EXPR_EXP, exp, 1.5 },	  { "tanh", WEFT_EXPR_TANH, tanh, 2 },
	{ "erf", WEFT_EXPR_ERF, erf, 2.5 },	  { "sigmoid", WEFT_EXPR_SIGMOID, sigmoid, 3 },
	{ "gelu", WEFT_EXPR_GELU, gelu, 3 },	  { "log", WEFT_EXPR_LOG, log, 1.5 },
	{ "log1p", WEFT_EXPR_LOG1P, log1p, 1.5 }, { "expm1", WEFT_EXPR_EXPM1, expm1, 2 },
	{ "sin", WEFT_EXPR_SIN, sin, 2 },	  { "cos", WEFT_EXPR_COS, cos, 2 },
};

static double worst_error(const struct cpu_variant *variant, const struct function *function,
			  float *where)
{
	float in[1021], out[COUNT_OF(in)];
	double worst = 0;

	for (uint64_t bits = 0; bits <= UINT32_MAX;) {
		for (size_t i = 0; i < COUNT_OF(in); i++, bits += FLOAT_STRIDE)
			in[i] = f32_from_bits(bits);
		variant->steps[function->op](out, in, NULL, COUNT_OF(in));
		for (size_t i = 0; i < COUNT_OF(in); i++) {
			double exact = function->exact(in[i]), error = fabs(out[i] - exact);

			if (!isfinite((float)exact))
				error = (isnan(exact) ? isnan(out[i]) : out[i] == (float)exact) ?
						0 :
						INFINITY;
			error /= element_ulp(WEFT_CMD_F32,
					     function->op == WEFT_EXPR_GELU ? in[i] : exact);
			if (isnan(error) || error > worst) {
				worst = isnan(error) ? INFINITY : error;
				*where = in[i];
			}
		}
	}
	return worst;
}

TEST(functions_are_as_accurate_as_stated)
{
	const struct cpu_variant *variants[ARCH_MAX_VARIANTS + 1];

	for (unsigned int v = list_variants(variants); v--;) {
		for (size_t i = 0; i < COUNT_OF(functions); i++) {
			float where = 0;
			double error = worst_error(variants[v], &functions[i], &where);

			EXPECT_TRUE(error <= functions[i].ulps)
			TH_LOG("%s: %s(%.9g) is off by %.2f ulps", variants[v]->name,
			       functions[i].name, where, error);
		}
	}
}

TEST_HARNESS_MAIN
