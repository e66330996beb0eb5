// SPDX-License-Identifier: MIT
/* Caches on any device: steps agree with plain runs, and share most of their set-up. */
#include <math.h>

#include "device/join.h"
#include "run/replay.h"

#include "graph_fixture.h"

#define HEADS 2
#define GROUP 2
#define SIZE 8

enum {
	QUERIES,
	NEW,
	MASK,
	PAST_KEYS,
	PAST_VALUES,
	NR_INPUTS
};

enum {
	RESULT,
	KEYS,
	VALUES,
	NR_OUTPUTS
};

DEFINE_KEEP(cache)

static const struct weft_cache_entry entries[] = { { PAST_KEYS, KEYS, 2 },
						   { PAST_VALUES, VALUES, -2 } };

/* One attention with grouped heads, whose mask has to be computed. */
static struct weft_graph *decoder(void)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *in[NR_INPUTS], *out[NR_OUTPUTS];

	in[QUERIES] = add_input(graph, FLOATS(1, HEADS * GROUP, ANY, SIZE));
	in[NEW] = add_input(graph, FLOATS(1, HEADS, ANY, SIZE));
	in[MASK] = NODE(graph, "Neg", NULL, add_input(graph, FLOATS(ANY, ANY)));
	in[PAST_KEYS] = add_input(graph, FLOATS(ANY, HEADS, ANY, SIZE));
	in[PAST_VALUES] = add_input(graph, FLOATS(ANY, HEADS, ANY, SIZE));
	MUST(weft_graph_add_node(
		graph,
		SIZED(weft_node_desc, "Attention", "attend",
		      VALUES(in[QUERIES], in[NEW], NODE(graph, "Abs", NULL, in[NEW]), in[MASK],
			     in[PAST_KEYS], in[PAST_VALUES]),
		      ATTRIBUTES(INT("is_causal", 1)), NR_OUTPUTS),
		out));
	return giving(graph, out, NR_OUTPUTS);
}

static struct weft_cache *cache_of(struct weft_model *model)
{
	struct weft_cache *cache;

	MUST(weft_cache_create(model, SIZED(weft_cache_desc, entries, ARRAY_SIZE(entries)),
			       &cache));
	return keep_cache(cache);
}

static struct weft_cache_info cache_info(const struct weft_cache *cache)
{
	struct weft_cache_info info = { .size = sizeof(info) };

	MUST(weft_cache_get_info(cache, &info));
	return info;
}

static size_t count_of(struct weft_tensor *tensor)
{
	uint64_t bytes = 0;

	MUST(weft_type_bytes(weft_tensor_type(tensor), &bytes));
	return bytes / sizeof(float);
}

static struct weft_tensor *noise(struct weft_device *device, struct weft_type type)
{
	static unsigned int seed;
	struct weft_tensor *tensor;

	MUST(weft_tensor_create(device, &type, NULL, &tensor));
	for (size_t i = 0, count = count_of(tensor); i < count; i++)
		floats_of(tensor)[i] = (float)(rand_r(&seed) % 2001 - 1000) / 1000;
	return tensor;
}

static bool is_near(struct weft_tensor *a, struct weft_tensor *b, float tolerance)
{
	const float *x = floats_of(a), *y = floats_of(b);
	bool near = count_of(a) == count_of(b);

	for (size_t i = 0, count = count_of(a); near && i < count; i++)
		near = fabsf(x[i] - y[i]) <= tolerance;
	return near;
}

static void release_tensors(struct weft_tensor **tensors, size_t count)
{
	while (count--)
		weft_tensor_release(tensors[count]);
}

/* Whether a step of @length agrees with a plain run on what the cache held, and holds after. */
static bool step_agrees(struct weft_cache *cache, struct weft_operation *plain,
			struct weft_queue *queue, int64_t length)
{
	struct weft_device *device = weft_operation_device(plain);
	struct weft_tensor *in[NR_INPUTS] = {
		noise(device, FLOATS(1, HEADS * GROUP, length, SIZE)),
		noise(device, FLOATS(1, HEADS, length, SIZE)),
		noise(device, FLOATS(length, (int64_t)weft_cache_length(cache) + length)),
	};
	struct weft_tensor *given[NR_INPUTS] = { in[QUERIES], in[NEW], in[MASK] };
	struct weft_tensor *out[NR_OUTPUTS] = { 0 }, *expected[NR_OUTPUTS];
	bool agrees = true;

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		MUST(weft_cache_read(cache, queue, i, &in[entries[i].input]));
	MUST(bind_all(plain, in, NR_INPUTS, NULL, 0) ?: weft_operation_run(plain, queue));
	MUST(weft_cache_run(cache, queue, given, NR_INPUTS, out, NR_OUTPUTS));
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		MUST(weft_cache_read(cache, queue, i, &out[entries[i].output]));
	for (size_t i = 0; i < NR_OUTPUTS; i++) {
		MUST(weft_operation_get_output(plain, i, &expected[i]));
		agrees &= is_near(out[i], expected[i], i == RESULT ? 1e-5f : 0);
	}
	release_tensors(in, NR_INPUTS);
	release_tensors(out, NR_OUTPUTS);
	release_tensors(expected, NR_OUTPUTS);
	return agrees;
}

static void fill_to(struct weft_cache *cache, struct weft_queue *queue, int64_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		MUST(weft_cache_write(cache, queue, i,
				      keep_tensor(noise(weft_queue_device(queue),
							FLOATS(1, HEADS, length, SIZE)))));
}

TEST_F(on, steps_agree_with_plain_runs_while_the_cache_grows)
{
	static const uint32_t flags[] = { 0, WEFT_MODEL_POISON, WEFT_MODEL_NO_FUSION };
	struct weft_queue *queue = new_queue(self->device);

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		struct weft_model *model = model_of(self->device, decoder(), MODEL(flags[i], 0, 2));
		struct weft_operation *plain = operation_of(model);
		struct weft_cache *cache = cache_of(model);

		EXPECT_TRUE(step_agrees(cache, plain, queue, 7));
		EXPECT_TRUE(step_agrees(cache, plain, queue, 1));
		fill_to(cache, queue, 254);
		for (int step = 0; step < 4; step++) {
			EXPECT_TRUE(step_agrees(cache, plain, queue, 1));
			EXPECT_EQ(2, cache_info(cache).nr_in_place);
			EXPECT_EQ(step < 2 ? 256 : 512, cache_info(cache).capacity);
		}
		weft_cache_truncate(cache, 3);
		EXPECT_TRUE(step_agrees(cache, plain, queue, 2));
		EXPECT_EQ(5, weft_cache_length(cache));
	}
}

TEST_F(on, a_step_records_only_what_depends_on_its_length)
{
	struct weft_model *model = model_of(self->device, decoder(), MODEL(0, 2));
	struct weft_queue *queue = new_queue(self->device);
	struct weft_operation *plain = operation_of(model);
	struct weft_cache *cache = cache_of(model);
	struct weft_cache_info info;

	fill_to(cache, queue, 300);
	weft_cache_truncate(cache, 253);
	for (int step = 0; step < 5; step++) {
		EXPECT_TRUE(step_agrees(cache, plain, queue, 1));
		info = cache_info(cache);
		/* Two scatters and the attention, at least, serve until the keys pass 256. */
		EXPECT_EQ(step % 3 != 0, info.nr_recorded + 3 <= info.nr_kernels);
	}
}

static void count_kernel(const struct weft_event *event, void *context)
{
	*(size_t *)context += event->kind == WEFT_EVENT_KERNEL_START;
}

TEST_F(on, listeners_see_both_stages_of_a_step)
{
	struct weft_graph *graph = decoder();
	struct weft_model *model = model_of(self->device, graph, MODEL(0, 0, 2));
	struct weft_queue *queue = new_queue(self->device);
	struct weft_operation *plain = operation_of(model_of(self->device, decoder(), NULL));
	struct weft_cache *cache = cache_of(model);
	struct weft_profiler *profiler;
	static size_t nr_kernels;

	EXPECT_TRUE(step_agrees(cache, plain, queue, 3));
	MUST(weft_profiler_create(&profiler) ?: weft_profiler_watch(profiler, graph));
	EXPECT_TRUE(step_agrees(cache, plain, queue, 1));
	weft_profiler_release(profiler);
	listen_to(graph, BIT(KERNEL_START), count_kernel, &nr_kernels);
	EXPECT_TRUE(step_agrees(cache, plain, queue, 1));
	EXPECT_GE(nr_kernels, 5);
	EXPECT_LE(nr_kernels, cache_info(cache).nr_kernels);
}

TEST_F(on, wrong_entries_are_refused)
{
	struct weft_model *model = model_of(self->device, decoder(), NULL);
	struct weft_graph *untyped = graph_in(NULL);
	struct weft_cache *cache;

#define CREATE(model, ...) \
	weft_cache_create( \
		model, SIZED(weft_cache_desc, LIST(struct weft_cache_entry, __VA_ARGS__)), &cache)
	EXPECT_ERROR(-EINVAL, "named \"past", weft_cache_create(model, NULL, &cache));
	EXPECT_ERROR(-EINVAL, "no input 5", CREATE(model, { NR_INPUTS, KEYS }));
	EXPECT_ERROR(-EINVAL, "no output 3", CREATE(model, { PAST_KEYS, NR_OUTPUTS }));
	EXPECT_ERROR(-EINVAL, "no axis -5", CREATE(model, { PAST_KEYS, KEYS, -5 }));
	EXPECT_ERROR(-EINVAL, "reserved", CREATE(model, { PAST_KEYS, KEYS, 2, 1 }));
	EXPECT_ERROR(-EINVAL, "two entries", CREATE(model, entries[0], { PAST_VALUES, KEYS, 2 }));
	EXPECT_ERROR(-EINVAL, "array",
		     weft_cache_create(model, SIZED(weft_cache_desc, NULL, 1), &cache));
	EXPECT_ERROR(-E2BIG, "at most",
		     weft_cache_create(model, SIZED(weft_cache_desc, entries, 2, 1, UINT32_MAX),
				       &cache));
	giving(untyped, VALUES(NODE(untyped, "Abs", NULL, add_input(untyped, ANYTHING))));
	EXPECT_ERROR(-EINVAL, "must declare", CREATE(model_of(self->device, untyped, NULL), { 0 }));
}

TEST_F(on, a_wrong_call_changes_nothing)
{
	struct weft_model *model = model_of(self->device, decoder(), NULL);
	struct weft_queue *queue = new_queue(self->device);
	struct weft_tensor *q = new_tensor(self->device, FLOATS(1, HEADS * GROUP, 1, SIZE), NULL);
	struct weft_tensor *new = new_tensor(self->device, FLOATS(1, HEADS, 1, SIZE), NULL);
	struct weft_tensor *mask = new_tensor(self->device, FLOATS(1, 5), NULL), *read;
	struct weft_cache *cache = cache_of(model);

#define RUN(result, ...)                                                                          \
	weft_cache_run(cache, queue, (struct weft_tensor *[NR_INPUTS]){ __VA_ARGS__ }, NR_INPUTS, \
		       (struct weft_tensor *[NR_OUTPUTS]){ result }, NR_OUTPUTS)
	fill_to(cache, queue, 4);
	EXPECT_ERROR(-EINVAL, "has no tensor", RUN(NULL, q, new));
	EXPECT_ERROR(-EINVAL, "takes no tensor", RUN(NULL, q, new, mask, new));
	EXPECT_ERROR(-EINVAL, "expected shape", RUN(NULL, new, new, mask));
	EXPECT_ERROR(-EINVAL, "overlaps", RUN(q, q, new, mask));
	EXPECT_ERROR(-EINVAL, "comes out as", RUN(number(self->device, 0), q, new, mask));
	EXPECT_ERROR(-EINVAL, "5 inputs", weft_cache_run(cache, queue, &q, 1, &new, 1));
	EXPECT_ERROR(-EINVAL, "cannot become", weft_cache_write(cache, queue, 0, q));
	EXPECT_ERROR(-ERANGE, "no entry 2", weft_cache_read(cache, queue, 2, &read));
	weft_cache_cancel(cache);
	EXPECT_ERROR(-ECANCELED, "cancelled", RUN(NULL, q, new, mask));
	weft_cache_resume(cache);
	EXPECT_EQ(4, weft_cache_length(cache));
	EXPECT_TRUE(step_agrees(cache, operation_of(model), queue, 1));
}

/* A step is launched, not run, while anyone listens. The jobs fail, for a region too many. */
TEST_F(on, a_launch_that_can_be_cancelled_waits_for_each_batch_but_the_last)
{
	struct weft_replay *replay = calloc(1, sizeof(*replay) + 5 * sizeof(void *));
	struct weft_device_info before = { sizeof(before) }, after = { sizeof(after) };
	struct weft_region region;
	atomic_bool cancelled = false;
	const struct weft_dispatch dispatch = { new_queue(self->device), &region, 1,
						.cancelled = &cancelled };

	ASSERT_TRUE(replay);
	weft_tensor_get_region(number(self->device, 0), &region);
	for (replay->references = 1; replay->nr_programs < 5; replay->nr_programs++)
		MUST(weft_program_create_empty(self->device,
					       &replay->programs[replay->nr_programs]));
	MUST(weft_device_get_info(self->device, &before));
	EXPECT_ERROR(-EFAULT, "extra", weft_replay_submit(replay, &dispatch));
	MUST(weft_device_get_info(self->device, &after));
	EXPECT_EQ(before.nr_submits + 1, after.nr_submits);
	weft_replay_release(replay);
}

TEST_HARNESS_MAIN
