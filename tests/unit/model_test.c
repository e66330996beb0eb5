// SPDX-License-Identifier: MIT
/* Graphs, models and operations through the public API. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <weft/weft.h>

#include "base/util.h"
#include "checks.h"
#include "weft_cmd.h"

#define WIDTH 24
#define ANY WEFT_DYNAMIC
#define FLOATS(...)           \
	(&(struct weft_type){ \
		WEFT_FLOAT32, sizeof((int[]){ __VA_ARGS__ }) / sizeof(int), { __VA_ARGS__ } })

static float noise(size_t i)
{
	return (float)(i * 2654435761u % 1001) / 500 - 1;
}

/* A graph under construction, which keeps its first error. */
struct builder {
	struct weft_graph *graph;
	int err;
};

static struct weft_value *input(struct builder *b, const char *name, const struct weft_type *type)
{
	struct weft_value *value = NULL;

	b->err = b->err ?: weft_graph_add_input(b->graph, name, type, &value);
	return value;
}

static struct weft_value *weights(struct builder *b, const struct weft_type *type)
{
	static float data[WIDTH * WIDTH * 9];
	struct weft_value *value = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(data); i++)
		data[i] = noise(i) / 4;
	b->err = b->err ?: weft_graph_add_constant(b->graph, type, data, 0, &value);
	return value;
}

static struct weft_value *node_with(struct builder *b, const char *op, struct weft_value *x,
				    struct weft_value *y, const struct weft_attribute *attribute)
{
	struct weft_value *inputs[] = { x, y }, *value = NULL;
	struct weft_node_desc desc = { sizeof(desc), op,	op,	    inputs,
				       y ? 2 : 1,    attribute, !!attribute };

	b->err = b->err ?: weft_graph_add_node(b->graph, &desc, &value);
	return value;
}

static struct weft_value *node(struct builder *b, const char *op, struct weft_value *x,
			       struct weft_value *y)
{
	return node_with(b, op, x, y, NULL);
}

static int finish(struct builder *b, struct weft_value *result, struct weft_device *device,
		  const struct weft_model_options *options, struct weft_model **model)
{
	b->err = b->err ?: weft_graph_add_output(b->graph, "out", result);
	b->err = b->err ?: weft_model_create(device, b->graph, options, model);
	weft_graph_release(b->graph);
	return b->err;
}

/* tanh(relu(x w) + y) */
static int make_layer(struct weft_device *device, const struct weft_model_options *options,
		      struct weft_model **model)
{
	struct builder b = { 0 };
	struct weft_value *x, *y;

	b.err = weft_graph_create(&b.graph);
	x = input(&b, "x", FLOATS(ANY, WIDTH));
	y = input(&b, "y", FLOATS(ANY, WIDTH));
	x = node(&b, "Relu", node(&b, "MatMul", x, weights(&b, FLOATS(WIDTH, WIDTH))), NULL);
	return finish(&b, node(&b, "Tanh", node(&b, "Add", x, y), NULL), device, options, model);
}

/* Convolutions, a pool and attention over an image, to give every kernel that can be cut work. */
static int make_network(struct weft_device *device, const struct weft_model_options *options,
			struct weft_model **model)
{
	const struct weft_attribute pads = { "pads", WEFT_ATTRIBUTE_INTS, 4,
					     (int64_t[]){ 2, 1, 0, 2 } };
	const struct weft_attribute strides = { "strides", WEFT_ATTRIBUTE_INTS, 2,
						(int64_t[]){ 2, 1 } };
	const struct weft_attribute group = { "group", WEFT_ATTRIBUTE_INTS, 1,
					      (int64_t[]){ WIDTH } };
	const struct weft_attribute window = { "kernel_shape", WEFT_ATTRIBUTE_INTS, 2,
					       (int64_t[]){ 2, 2 } };
	const struct weft_attribute swap = { "perm", WEFT_ATTRIBUTE_INTS, 4,
					     (int64_t[]){ 0, 1, 3, 2 } };
	struct weft_value *x, *filter, *scores;
	struct builder b = { 0 };

	b.err = weft_graph_create(&b.graph);
	x = input(&b, "x", FLOATS(ANY, WIDTH, ANY, ANY));
	filter = weights(&b, FLOATS(WIDTH, WIDTH, 3, 3));
	x = node(&b, "Add", node_with(&b, "Conv", x, filter, &pads),
		 weights(&b, FLOATS(WIDTH, 1, 1)));
	x = node_with(&b, "Conv", node(&b, "Tanh", x, NULL), filter, &strides);
	x = node_with(&b, "Conv", x, weights(&b, FLOATS(WIDTH, 1, 3, 3)), &group);
	x = node(&b, "Tanh", node_with(&b, "MaxPool", x, NULL, &window), NULL);
	scores = node(&b, "MatMul", x, node_with(&b, "Transpose", x, NULL, &swap));
	x = node(&b, "MatMul", node(&b, "Softmax", scores, NULL), x);
	x = node(&b, "MatMul", node_with(&b, "Transpose", x, NULL, &swap), x);
	return finish(&b, node(&b, "Softmax", x, NULL), device, options, model);
}

/* One execution, on inputs of noise. */
struct run {
	struct weft_operation *operation;
	struct weft_queue *queue;
	struct weft_tensor *inputs[2], *output;
	struct weft_arguments arguments;
	float *result;
	size_t count;
};

static int map_floats(struct weft_tensor *tensor, float **data, size_t *count)
{
	uint64_t bytes = 0;
	int err = weft_type_bytes(weft_tensor_type(tensor), &bytes);

	*count = bytes / sizeof(float);
	return err ?: weft_tensor_map(tensor, (void **)data);
}

static int run_start(struct run *run, struct weft_device *device, struct weft_model *model,
		     const struct weft_type *types, size_t nr_inputs)
{
	int err;

	*run = (struct run){ .arguments = { sizeof(run->arguments), run->inputs, nr_inputs,
					    &run->output, 1 } };
	err = weft_operation_create(model, &run->operation);
	err = err ?: weft_queue_create(device, NULL, &run->queue);
	err = err ?: weft_operation_setup(run->operation, types, nr_inputs);
	for (size_t i = 0; i < nr_inputs; i++) {
		err = err ?: weft_tensor_create(device, &types[i], NULL, &run->inputs[i]);
		err = err ?: map_floats(run->inputs[i], &run->result, &run->count);
		for (size_t j = 0; !err && j < run->count; j++)
			run->result[j] = noise(j + i);
	}
	err = err   ?:
		      weft_tensor_create(device, weft_operation_output_type(run->operation, 0),
					 NULL, &run->output);
	err = err ?: map_floats(run->output, &run->result, &run->count);
	err = err ?: weft_operation_prepare(run->operation, &run->arguments);
	return err ?: weft_operation_run(run->operation, run->queue);
}

static void run_end(struct run *run)
{
	weft_operation_release(run->operation);
	weft_queue_release(run->queue);
	weft_tensor_release(run->inputs[0]);
	weft_tensor_release(run->inputs[1]);
	weft_tensor_release(run->output);
}

static bool layer_is_right(const struct run *run, int y_rows)
{
	for (size_t i = 0; i < run->count; i++) {
		size_t row = i / WIDTH, column = i % WIDTH;
		double sum = 0;

		for (size_t k = 0; k < WIDTH; k++)
			sum += (double)noise(row * WIDTH + k) * noise(k * WIDTH + column) / 4;
		sum = tanh(fmax(sum, 0) + noise((y_rows == 1 ? column : i) + 1));
		if (!(fabs(run->result[i] - sum) < 1e-5))
			return false;
	}
	return true;
}

/* Returns 1 for a wrong result. */
static int run_layer(struct weft_device *device, struct weft_model *model, int rows, int y_rows)
{
	const struct weft_type types[] = { *FLOATS(rows, WIDTH), *FLOATS(y_rows, WIDTH) };
	struct run run;
	int err = run_start(&run, device, model, types, 2);

	err = err ?: run.count != (size_t)rows * WIDTH || !layer_is_right(&run, y_rows);
	run_end(&run);
	return err;
}

static struct weft_model_stats stats_of(struct weft_model *model)
{
	struct weft_model_stats stats = { sizeof(stats) };

	weft_model_get_stats(model, &stats);
	return stats;
}

static int open_embedded(struct weft_device **device)
{
	return weft_device_open(
		&(struct weft_device_options){ sizeof(struct weft_device_options), "embedded" },
		device);
}

FIXTURE(layer)
{
	struct weft_device *device;
	struct weft_model *model;
	struct run run;
};

FIXTURE_SETUP(layer)
{
	const struct weft_model_options options = { sizeof(options), .max_setups = 3 };
	const struct weft_type types[] = { *FLOATS(1, WIDTH), *FLOATS(1, WIDTH) };

	ASSERT_EQ(open_embedded(&self->device), 0);
	ASSERT_EQ(make_layer(self->device, &options, &self->model), 0);
	ASSERT_EQ(run_start(&self->run, self->device, self->model, types, 2), 0);
}

FIXTURE_TEARDOWN(layer)
{
	/* Owners first, which any order allows. */
	weft_device_release(self->device);
	weft_model_release(self->model);
	run_end(&self->run);
	check_leaks();
}

TEST_F(layer, new_shapes_need_no_new_compilation)
{
	for (int rows = 0; rows < 40; rows += 3)
		EXPECT_EQ(run_layer(self->device, self->model, rows, rows), 0);
	EXPECT_EQ(stats_of(self->model).nr_compiles, 1);
	EXPECT_EQ(stats_of(self->model).nr_constants, 1);
}

TEST_F(layer, a_broken_guard_compiles_again_and_packs_nothing)
{
	EXPECT_EQ(run_layer(self->device, self->model, 5, 1), 0);
	EXPECT_EQ(run_layer(self->device, self->model, 6, 6), 0);
	EXPECT_EQ(run_layer(self->device, self->model, 7, 1), 0);
	EXPECT_EQ(stats_of(self->model).nr_compiles, 2);
	EXPECT_EQ(stats_of(self->model).nr_constants, 1);
}

TEST_F(layer, the_cache_drops_the_least_recent_setup)
{
	static const int rows[] = { 2, 3, 1, 4, 5, 6, 4, 1 };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		EXPECT_EQ(run_layer(self->device, self->model, rows[i], rows[i]), 0);
		/* The fixture's set-up leaves the cache meanwhile. */
		EXPECT_EQ(weft_operation_run(self->run.operation, self->run.queue), 0);
	}
	EXPECT_EQ(stats_of(self->model).setup_hits, 2);
	EXPECT_EQ(stats_of(self->model).setup_misses, 7);
}

TEST_F(layer, a_failed_setup_names_the_cause_and_changes_nothing)
{
	struct weft_type types[] = { *FLOATS(2, WIDTH), *FLOATS(3, WIDTH) };
	struct weft_operation *operation = self->run.operation;

	EXPECT_ERROR(-EINVAL,
		     "node \"Add\" (Add): shapes float32[2,24] and float32[3,24] do not broadcast",
		     weft_operation_setup(operation, types, 2));
	EXPECT_ERROR(-EINVAL, "has 2 inputs, not 1", weft_operation_setup(operation, types, 1));
	types[1].dims[1] = 7;
	EXPECT_ERROR(-EINVAL, "input \"y\": expected shape float32[?,24], but got float32[3,7]",
		     weft_operation_setup(operation, types, 2));
	types[0].dtype = WEFT_INT8;
	EXPECT_ERROR(-EINVAL, "\"x\": expected type", weft_operation_setup(operation, types, 2));
	types[0].dims[0] = INT64_MAX;
	EXPECT_ERROR(-E2BIG, "past the limit", weft_operation_setup(operation, types, 2));

	self->run.result[0] = 99;
	EXPECT_EQ(weft_operation_run(operation, self->run.queue), 0);
	EXPECT_TRUE(layer_is_right(&self->run, 1));
}

TEST_F(layer, prepare_refuses_each_mistake)
{
	struct weft_operation *operation = self->run.operation, *fresh;
	struct weft_tensor *inputs[] = { self->run.inputs[0], NULL }, *turned, *foreign;
	struct weft_arguments arguments = self->run.arguments;
	struct weft_device *other;

	ASSERT_EQ(open_embedded(&other), 0);
	ASSERT_EQ(weft_operation_create(self->model, &fresh), 0);
	ASSERT_EQ(weft_tensor_create(self->device, FLOATS(WIDTH, 1), NULL, &turned), 0);
	ASSERT_EQ(weft_tensor_create(other, FLOATS(1, WIDTH), NULL, &foreign), 0);
	ASSERT_EQ(weft_buffer_create(self->device, 16, 0, &arguments.workspace), 0);

	EXPECT_ERROR(-EINVAL, "not been set up", weft_operation_prepare(fresh, &arguments));
	EXPECT_ERROR(-EINVAL, "not been prepared", weft_operation_run(fresh, self->run.queue));
	EXPECT_ERROR(-EINVAL, "the workspace needs", weft_operation_prepare(operation, &arguments));
	weft_buffer_release(arguments.workspace);
	arguments.workspace = NULL;
	arguments.inputs = inputs;
	EXPECT_ERROR(-EINVAL, "\"y\" has no tensor", weft_operation_prepare(operation, &arguments));
	inputs[1] = turned;
	EXPECT_ERROR(-EINVAL, "is float32[24,1]", weft_operation_prepare(operation, &arguments));
	inputs[1] = foreign;
	EXPECT_ERROR(-EXDEV, "another device", weft_operation_prepare(operation, &arguments));
	inputs[1] = self->run.output;
	EXPECT_ERROR(-EINVAL, "overlaps input \"y\"",
		     weft_operation_prepare(operation, &arguments));
	arguments.nr_inputs = 1;
	EXPECT_ERROR(-EINVAL, "not 1 and 1", weft_operation_prepare(operation, &arguments));
	EXPECT_EQ(weft_operation_run(operation, self->run.queue), 0);

	weft_tensor_release(foreign);
	weft_tensor_release(turned);
	weft_operation_release(fresh);
	weft_device_release(other);
}

TEST_F(layer, a_launch_outlives_its_operation_and_inputs)
{
	struct weft_fence *fence;

	self->run.result[0] = 99;
	ASSERT_EQ(weft_operation_launch(self->run.operation, self->run.queue, &fence), 0);
	weft_operation_release(self->run.operation);
	weft_model_release(self->model);
	weft_tensor_release(self->run.inputs[0]);
	self->run.operation = NULL;
	self->run.inputs[0] = NULL;
	self->model = NULL;
	EXPECT_EQ(weft_fence_wait(fence, WEFT_FOREVER), 0);
	EXPECT_TRUE(layer_is_right(&self->run, 1));
	weft_fence_release(fence);
}

static void *run_many(void *context)
{
	FIXTURE_DATA(layer) *self = context;

	for (int i = 0; i < 50; i++)
		if (run_layer(self->device, self->model, 2 + i % 7, i % 2 ? 1 : 2 + i % 7))
			return context;
	return NULL;
}

TEST_F(layer, threads_share_a_model)
{
	pthread_t threads[4];
	void *failed;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(pthread_create(&threads[i], NULL, run_many, self), 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		ASSERT_EQ(pthread_join(threads[i], &failed), 0);
		EXPECT_EQ(failed, NULL);
	}
	EXPECT_EQ(stats_of(self->model).nr_constants, 1);
}

TEST_F(layer, options_and_job_limits_do_not_change_results)
{
	static const uint32_t flags[] = { 0, WEFT_MODEL_NO_REUSE, WEFT_MODEL_NO_FUSION, 0 };
	struct weft_operation_info info[ARRAY_SIZE(flags)];
	struct run runs[ARRAY_SIZE(flags)];
	struct weft_fence *fence;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		const struct weft_model_options options = { sizeof(options), flags[i] };
		struct weft_model *model = NULL;

		/* The last sees an engine so slow that it takes more jobs than one batch holds. */
		if (i == 3)
			((struct weft_engine_desc *)weft_device_engine(self->device))->job_mflop =
				1;
		ASSERT_EQ(make_network(self->device, &options, &model), 0);
		ASSERT_EQ(run_start(&runs[i], self->device, model, FLOATS(2, WIDTH, 61, 130), 1), 0)
		TH_LOG("%s", weft_last_error());
		weft_model_release(model);
		info[i].size = sizeof(info[i]);
		ASSERT_EQ(weft_operation_get_info(runs[i].operation, &info[i]), 0);
	}
	EXPECT_LT(info[0].workspace_bytes, info[1].workspace_bytes);
	EXPECT_EQ(info[1].workspace_bytes, info[1].unshared_bytes);
	EXPECT_GT(info[2].nr_kernels, info[0].nr_kernels);
	EXPECT_EQ(info[0].nr_jobs, 1);
	EXPECT_GT(info[3].nr_jobs, WEFT_MAX_BATCH);

	memset(runs[3].result, 0, runs[3].count * sizeof(float));
	ASSERT_EQ(weft_operation_launch(runs[3].operation, runs[3].queue, &fence), 0);
	EXPECT_EQ(weft_fence_wait(fence, WEFT_FOREVER), 0);
	weft_fence_release(fence);
	for (size_t i = ARRAY_SIZE(runs); i--; run_end(&runs[i]))
		for (size_t j = 0; j < runs[0].count; j++)
			ASSERT_LT(fabsf(runs[i].result[j] - runs[0].result[j]) * 1e4, 1);
}

TEST_F(layer, a_bad_index_fails_the_run_and_names_the_node)
{
	const struct weft_type indices = { WEFT_INT32, 1, { 3 } };
	struct weft_model *model = NULL;
	struct builder b = { 0 };
	struct weft_value *x;
	struct run run;
	void *data;

	b.err = weft_graph_create(&b.graph);
	x = node(&b, "Gather", weights(&b, FLOATS(5, 2)), input(&b, "i", &indices));
	ASSERT_EQ(finish(&b, x, self->device, NULL, &model), 0);
	EXPECT_ERROR(-ERANGE, "node \"Gather\"", run_start(&run, self->device, model, &indices, 1));

	ASSERT_EQ(weft_tensor_map(run.inputs[0], &data), 0);
	memcpy(data, (int32_t[]){ 0, -1, 2 }, 3 * sizeof(int32_t));
	EXPECT_EQ(weft_operation_run(run.operation, run.queue), 0);
	EXPECT_TRUE(run.result[2] == noise(8) / 4);
	run_end(&run);
	weft_model_release(model);
}

TEST_F(layer, the_builder_refuses_mistakes_and_stays_usable)
{
	const struct weft_attribute unknown = { "colour", WEFT_ATTRIBUTE_STRING, 3, "red" };
	struct weft_node_desc desc = { sizeof(desc), "Relu", "a\033[2J", .nr_inputs = 1 };
	struct weft_value *x, *y = NULL;
	struct builder b = { 0 };
	struct weft_model *model;
	struct weft_type type;

	ASSERT_EQ(weft_graph_create(&b.graph), 0);
	x = input(&b, "x", &(struct weft_type){ WEFT_FLOAT32, ANY });
	EXPECT_ERROR(-EEXIST, "in use", weft_graph_add_input(b.graph, "x", FLOATS(1), &y));
	EXPECT_ERROR(-EINVAL, "input \"z\"", weft_graph_add_input(b.graph, "z", FLOATS(-2), &y));
	EXPECT_ERROR(-EINVAL, "no outputs", weft_model_create(self->device, b.graph, NULL, &model));
	desc.inputs = &y;
	EXPECT_ERROR(-EINVAL, "node \"a?[2J\" (Relu): input 0 is missing",
		     weft_graph_add_node(b.graph, &desc, &y));
	desc.inputs = &x;
	desc.opset = WEFT_OPSET + 1;
	EXPECT_ERROR(-ENOTSUP, "opset", weft_graph_add_node(b.graph, &desc, &y));
	desc = (struct weft_node_desc){ sizeof(desc), "Add", NULL, &x, 1, &unknown, 1 };
	EXPECT_ERROR(-ENOTSUP, "attribute \"colour\"", weft_graph_add_node(b.graph, &desc, &y));
	desc.nr_attributes = 0;
	EXPECT_ERROR(-EINVAL, "takes at least 2", weft_graph_add_node(b.graph, &desc, &y));
	desc.op = "Teleport";
	EXPECT_ERROR(-ENOTSUP, "node 0 (Teleport)", weft_graph_add_node(b.graph, &desc, &y));
	EXPECT_EQ(weft_graph_nr_nodes(b.graph), 0);
	EXPECT_EQ(weft_graph_nr_inputs(b.graph), 1);

	ASSERT_EQ(weft_graph_add_output(b.graph, "y", node(&b, "Flatten", x, NULL)), 0);
	ASSERT_EQ(weft_graph_infer(b.graph, FLOATS(2, 3, 4), 1, &type, 1), 0);
	EXPECT_TRUE(type.rank == 2 && type.dims[0] == 2 && type.dims[1] == 12);
	ASSERT_EQ(weft_model_create(self->device, b.graph, NULL, &model), 0);
	EXPECT_ERROR(-EPERM, "cannot change", weft_graph_add_output(b.graph, "z", x));
	weft_graph_release(b.graph);
	weft_model_release(model);
}

TEST_F(layer, values_that_decide_a_shape_are_part_of_the_setup)
{
	static const int64_t shapes[][2] = { { 3, -1 }, { 4, -1 }, { 3, -1 }, { 5, -1 } };
	const struct weft_type types[] = { *FLOATS(12), { WEFT_INT64, 1, { 2 } } };
	struct weft_operation *operation;
	struct weft_model *model = NULL;
	struct builder b = { 0 };
	struct weft_value *x;

	b.err = weft_graph_create(&b.graph);
	x = input(&b, "x", FLOATS(ANY));
	x = node(&b, "Reshape", x, input(&b, "to", &types[1]));
	ASSERT_EQ(finish(&b, x, self->device, NULL, &model), 0);
	ASSERT_EQ(weft_operation_create(model, &operation), 0);
	for (size_t i = 0; i < 3; i++) {
		const void *values[] = { NULL, shapes[i] };

		EXPECT_ERROR(-ENODATA, "input \"to\"", weft_operation_setup(operation, types, 2));
		ASSERT_EQ(weft_operation_setup_with_values(operation, types, values, 2), 0);
		EXPECT_EQ(weft_operation_output_type(operation, 0)->dims[1], 12 / shapes[i][0]);
	}
	EXPECT_EQ(stats_of(model).nr_compiles, 1);
	EXPECT_EQ(stats_of(model).setup_hits, 1);
	EXPECT_ERROR(-EINVAL, "cannot reshape",
		     weft_operation_setup_with_values(operation, types,
						      (const void *[]){ NULL, shapes[3] }, 2));
	weft_operation_release(operation);
	weft_model_release(model);
}

TEST_F(layer, a_very_deep_graph_runs)
{
	struct weft_model *model = NULL;
	struct builder b = { 0 };
	struct weft_value *x;
	struct run run;

	b.err = weft_graph_create(&b.graph);
	x = input(&b, "x", FLOATS(ANY));
	for (int i = 0; i < 30001; i++)
		x = node(&b, "Neg", x, NULL);
	ASSERT_EQ(finish(&b, x, self->device, NULL, &model), 0);
	ASSERT_EQ(run_start(&run, self->device, model, FLOATS(3), 1), 0);
	EXPECT_TRUE(run.result[2] == -noise(2));
	run_end(&run);
	weft_model_release(model);
}

TEST_HARNESS_MAIN
