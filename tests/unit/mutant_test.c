// SPDX-License-Identifier: MIT
/* Commands that are changed at random: whatever the validator accepts is safe to run. */
#include <kselftest_harness.h>

#include "command_samples.h"
#include "core/validate.h"

static uint32_t below(uint32_t limit)
{
	return (uint32_t)random() % limit;
}

static uint32_t awkward(void)
{
	static const uint32_t edges[] = { 15, 16, 17, 33, 255, 1 << 30, INT32_MAX, UINT32_MAX };

	return below(4) ? below(8) : edges[below(8)];
}

/* Changes a length wherever it occurs, which keeps many commands valid. */
static void resize(struct sample *sample, uint32_t from, uint32_t to)
{
	for (struct weft_cmd_view *v = sample->v; v < sample->v + sample->command.nr_views; v++) {
		if (!v->rank || v->rank > WEFT_CMD_MAX_RANK)
			continue;
		for (int axis = 0; axis < v->rank; axis++)
			if (v->shape[axis] == from)
				v->shape[axis] = to;
		*v = dense_view(v->slot, v->offset, v->type, v->rank, v->shape);
	}
}

static void mutate(struct sample *sample)
{
	struct weft_cmd_view *view = &sample->v[below(sample->command.nr_views)];
	uint32_t axis = below(view->rank ? view->rank : 1), type = below(WEFT_CMD_BF16 + 1);
	size_t params = sample->command.params_size;
	uint32_t value = awkward();

	switch (below(8)) {
	case 0:
	case 1:
		resize(sample, view->shape[axis], value % 40);
		break;
	case 2:
		view->strides[axis] = (int64_t)value * (below(2) ? 1 : -1);
		view->offset = 8 * below(200);
		break;
	case 3:
		view->shape[axis] = value;
		break;
	case 4:
		view->slot = below(NR_SLOTS);
		break;
	case 5:
		view->type = sample->v[0].type = type;
		break;
	case 6:
		if (params)
			memcpy((char *)&sample->params + 4 * below(params / 4), &value,
			       sizeof(value));
		break;
	default:
		if (params)
			((uint8_t *)&sample->params)[below(params)] = below(WEFT_EXPR_SELECT + 1);
	}
}

/* Valid commands can ask for terabytes, or for minutes of work in one window. */
static bool is_small(const struct weft_code *code)
{
	const struct weft_command *command = code->commands;

	for (uint32_t i = 0; i < code->nr_slots; i++)
		if (code->slots[i].size > 1 << 18)
			return false;
	for (uint32_t i = 0; code->nr_commands && i < command->nr_views; i++)
		if (view_elements(&command->views[i]) > 1 << 16)
			return false;
	return true;
}

/* Each region is exactly as large as the validator said, so ASan sees any access past that. */
static uint32_t run_code(struct weft_engine *engine, const struct weft_code *code)
{
	struct weft_binding *bindings = calloc(code->nr_slots + 1, sizeof(*bindings));
	struct weft_task task = { code, NULL, bindings };
	struct weft_slice slice = { 0 };

	for (uint32_t i = 0; i < code->nr_slots; i++) {
		uint8_t *bytes = malloc(code->slots[i].size), fill = below(2) ? 0 : below(256);

		for (uint64_t j = 0; j < code->slots[i].size; j++)
			bytes[j] = fill * j;
		bindings[i].address = (uintptr_t)bytes;
	}
	if (engine->ops->prepare(engine, code, &task.prepared))
		abort();
	while (task.command < code->nr_commands && !slice.fault.code) {
		slice = (struct weft_slice){ .task = &task, .budget_ns = 1000000 };
		engine->ops->start(engine, &slice);
		engine->ops->finish(engine, &slice);
	}
	engine->ops->release(engine, task.prepared);
	for (uint32_t i = 0; i < code->nr_slots; i++)
		free((void *)bindings[i].address);
	free(bindings);
	return slice.fault.code;
}

TEST(accepted_mutants_run_safely)
{
	const char *scale = getenv("WEFT_TEST_MUTANTS");
	int rounds = scale ? atoi(scale) : 1000;
	struct weft_fw_refusal refusal;
	struct weft_engine *engine;

	ASSERT_EQ(0, weft_cpu_engine_create(&(struct weft_engine_options){ .threads = 1 }, &engine,
					    refusal.why, sizeof(refusal.why)));
	srandom(1);
	for (int which = 0; which < NR_SAMPLES; which++) {
		int ran = 0, refused = 0;

		for (int round = 0; round < rounds; round++) {
			struct sample sample = sample_of(which, engine->desc.panel_width);
			struct encoder encoder;
			struct weft_code *code;

			for (int edits = 1 + below(3); edits; edits--)
				mutate(&sample);
			encoder_init(&encoder, NR_SLOTS);
			encode_sample(&encoder, &sample);
			if (!below(4))
				((uint8_t *)encoder.code)[below(encoder.size)] ^= 1 << below(8);

			if (weft_code_create(&engine->desc, encoder.code, encoder.size, &code,
					     &refusal)) {
				refused++;
			} else {
				uint32_t fault =
					is_small(code) ? (ran++, run_code(engine, code)) : 0;

				EXPECT_TRUE(!fault || fault == WEFT_FAULT_INDEX);
				weft_code_destroy(code);
			}
			encoder_free(&encoder);
		}
		EXPECT_GT(ran, rounds / 20);
		EXPECT_GT(refused, rounds / 20);
	}
	engine->ops->destroy(engine);
}

TEST_HARNESS_MAIN
