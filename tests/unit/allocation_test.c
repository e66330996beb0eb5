// SPDX-License-Identifier: MIT
/* Any allocation from a file to a result may fail, and a steady run makes none. */
#include "allocations.h"
#include "graph_fixture.h"

/* y = Relu(MatMul(x, w)), for float32[?,2] and w = [[1, 2], [3, -4]]; and NonZero(y), if asked. */
/* clang-format off */
#define MODEL_BYTES(size, more)                                                               \
	"\x08\x0a" "\x3a" size                                                                \
		"\x0a\x11" "\x0a\x01x" "\x0a\x01w" "\x12\x01t" "\x22\x06" "MatMul"            \
		"\x0a\x0c" "\x0a\x01t" "\x12\x01y" "\x22\x04" "Relu"                          \
		"\x2a\x1b" "\x08\x02\x08\x02" "\x10\x01" "\x42\x01w"                          \
			"\x4a\x10" "\0\0\x80\x3f" "\0\0\0\x40" "\0\0\x40\x40" "\0\0\x80\xc0"  \
		"\x5a\x11" "\x0a\x01x" "\x12\x0c\x0a\x0a" "\x08\x01"                          \
			"\x12\x06\x0a\x00\x0a\x02\x08\x02"                                    \
		"\x62\x03" "\x0a\x01y" more                                                   \
	"\x42\x02" "\x10\x12"
static const char plain[] = MODEL_BYTES("\x56", "");
static const char staged[] =
	MODEL_BYTES("\x6c", "\x0a\x0f" "\x0a\x01y" "\x12\x01z" "\x22\x07" "NonZero" "\x62\x03" "\x0a\x01z");
/* clang-format on */

struct rig {
	struct weft_device *device;
	struct weft_graph *graph;
	struct weft_model *model;
	struct weft_operation *operation;
	struct weft_queue *queue;
	struct weft_pool *pool;
	struct weft_tensor *x, *y;
	struct weft_profiler *profiler;
	struct weft_listener *tapper;
	struct weft_capture *capture;
	struct weft_fence *fence;
};

static void rig_fini(struct rig *rig)
{
	if (rig->tapper)
		weft_listener_flush(rig->tapper);
	weft_fence_release(rig->fence);
	weft_capture_release(rig->capture);
	weft_listener_release(rig->tapper);
	weft_profiler_release(rig->profiler);
	weft_tensor_release(rig->y);
	weft_tensor_release(rig->x);
	weft_pool_release(rig->pool);
	weft_queue_release(rig->queue);
	weft_operation_release(rig->operation);
	weft_model_release(rig->model);
	weft_graph_release(rig->graph);
	weft_device_release(rig->device);
}

static void tap(const struct weft_event *event, void *context)
{
	weft_event_tap(event, WEFT_EVENT_FLAG_OUTPUT, 0);
}

/* With @again, a step that fails is repeated, which works only if it changed nothing. */
#define STEP(call)                                                    \
	do {                                                          \
		int err = (call);                                     \
                                                                      \
		MUST(err && (err != -ENOMEM || !*weft_last_error())); \
		if (err && !again)                                    \
			return false;                                 \
		MUST(err && (call));                                  \
	} while (0)

static bool load_and_run(struct rig *rig, bool stages, bool observed, bool again)
{
	struct weft_device_options options = chosen();

	STEP(weft_device_open(&options, &rig->device));
	STEP(weft_onnx_load_memory(stages ? staged : plain,
				   (stages ? sizeof(staged) : sizeof(plain)) - 1, NULL,
				   &rig->graph));
	if (observed) {
		STEP(weft_profiler_create(&rig->profiler));
		STEP(weft_profiler_watch(rig->profiler, rig->graph));
		STEP(weft_graph_listen(rig->graph, BIT(NODE_START), tap, NULL, &rig->tapper));
		STEP(weft_pool_create(rig->device, 4096, &rig->pool));
	}
	STEP(weft_model_create(rig->device, rig->graph, MODEL(0, 0, 2), &rig->model));
	STEP(weft_operation_create(rig->model, &rig->operation));
	STEP(weft_queue_create(rig->device, NULL, &rig->queue));
	STEP(observed ?
		     weft_pool_create_tensor(rig->pool, &FLOATS(1, 2), (float[]){ 1, 1 }, &rig->x) :
		     weft_tensor_create(rig->device, &FLOATS(1, 2), (float[]){ 1, 1 }, &rig->x));
	STEP(weft_operation_setup(rig->operation, &FLOATS(1, 2), 1));
	STEP(weft_operation_prepare(rig->operation, SIZED(weft_arguments, &rig->x, 1)));
	STEP(weft_operation_run(rig->operation, rig->queue));
	STEP(weft_operation_get_output(rig->operation, 0, &rig->y));
	if (!stages) {
		STEP(weft_capture_create(&rig->operation, 1, &rig->capture));
		STEP(weft_capture_launch(rig->capture, rig->queue, NULL, &rig->fence));
		MUST(weft_fence_wait(rig->fence, WEFT_FOREVER));
	}
	failing_allocation = 0;
	MUST(!HOLDS(rig->y, 4, 0));
	return true;
}

/*
 * The teardown looks for leaks. Under ASan every object of an arena is an allocation, and the work
 * then comes close to the harness's usual 30 s.
 */
TEST_F_TIMEOUT(on, failing_each_allocation_of_load_and_run_gives_an_error_and_changes_nothing, 300)
{
	for (int way = 0; way < 8; way++) {
		int failing = 0, nr_errors = 0, made;

		do {
			struct rig rig = { 0 };

			nr_allocations = 0;
			failing_allocation = ++failing;
			nr_errors += !load_and_run(&rig, way & 1, way & 2, way & 4);
			made = nr_allocations;
			rig_fini(&rig);
		} while (made >= failing);
		EXPECT_GT(failing, 30);
		/* A listener's own failure is not the run's, and a planner may do without. */
		EXPECT_GE(nr_errors, way & 4 ? 0 : failing * 3 / 4);
	}
}

/* The steps of a cache that joins its input on, and outgrows its room. */
static bool grow(struct rig *rig, struct weft_cache **cache, bool again)
{
	STEP(weft_model_create(rig->device, rig->graph, NULL, &rig->model));
	STEP(weft_cache_create(
		rig->model, SIZED(weft_cache_desc, LIST(struct weft_cache_entry, { 0 })), cache));
	for (int step = 0; step < 3; step++)
		STEP(weft_cache_run(*cache, rig->queue, TENSORS(NULL, rig->x), TENSORS(NULL)));
	STEP(weft_cache_read(*cache, rig->queue, 0, &rig->y));
	MUST(weft_cache_length(*cache) != 300 || floats_of(rig->y)[0] != 5 ||
	     floats_of(rig->y)[200] != 5);
	return true;
}

TEST_F(on, failing_each_allocation_of_a_cache_gives_an_error_and_changes_nothing)
{
	struct rig rig = { self->device, graph_in(NULL), .queue = new_queue(self->device),
			   .x = new_tensor(self->device, FLOATS(100), (float[100]){ 5 }) };
	struct weft_value *past = add_input(rig.graph, FLOATS(ANY));
	struct weft_value *new = add_input(rig.graph, FLOATS(ANY));
	int failing = 0, made;

	giving(rig.graph,
	       VALUES(add_node(rig.graph, SIZED(weft_node_desc, "Concat", NULL, VALUES(past, new),
						ATTRIBUTES(INT("axis", 0))))));
	do {
		struct weft_cache *cache = NULL;

		rig.model = NULL;
		rig.y = NULL;
		nr_allocations = 0;
		failing_allocation = 1 + failing++ / 2;
		grow(&rig, &cache, failing % 2);
		made = nr_allocations;
		failing_allocation = 0;
		weft_tensor_release(rig.y);
		weft_cache_release(cache);
		weft_model_release(rig.model);
	} while (made > (failing - 1) / 2);
	EXPECT_GT(failing, 60);
}

TEST(a_steady_run_allocates_nothing)
{
	struct weft_arguments arguments = { sizeof(arguments) };
	struct weft_fence *warm[6];
	struct rig rig = { 0 };

	ASSERT_TRUE(load_and_run(&rig, false, false, false));
	arguments = *SIZED(weft_arguments, &rig.x, 1, &rig.y, 1);
	/* A queue keeps the batches that it has needed, and a worker may be slow to return one. */
	for (size_t i = 0; i < ARRAY_SIZE(warm); i++)
		MUST(weft_operation_launch(rig.operation, rig.queue, &warm[i]));
	MUST(weft_fence_wait(warm[ARRAY_SIZE(warm) - 1], WEFT_FOREVER));
	for (size_t i = 0; i < ARRAY_SIZE(warm); i++)
		weft_fence_release(warm[i]);

	nr_allocations = 0;
	for (int i = 0; i < 10; i++) {
		weft_fence_release(rig.fence);
		MUST(weft_operation_setup(rig.operation, &FLOATS(1, 2), 1));
		MUST(weft_operation_execute(rig.operation, &arguments, rig.queue, &rig.fence));
		MUST(weft_fence_wait(rig.fence, WEFT_FOREVER));
		MUST(weft_operation_run(rig.operation, rig.queue));
		MUST(weft_capture_run(rig.capture, rig.queue, NULL));
	}
	EXPECT_EQ((int)nr_allocations, 0);
	rig_fini(&rig);
}

TEST_HARNESS_MAIN
