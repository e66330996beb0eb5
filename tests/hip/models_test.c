// SPDX-License-Identifier: MIT
/* A small transformer and a small convolutional network give the CPU engine's outputs. */
#include <kselftest_harness.h>
#include <math.h>

#include <weft/record.h>

#include "rig.h"

#define TOLERANCE 1e-4 /* relative L2 error */
#define NR_RUNS 4 /* the last two replay a graph */

#define VOCABULARY 50
#define WIDTH 32
#define HEADS 2

#define LIST(type, ...) (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }) / sizeof(type)
#define INTS(name, ...)                                                                          \
	{                                                                                        \
		name, WEFT_ATTRIBUTE_INTS, sizeof((int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t), \
			(int64_t[])                                                              \
		{                                                                                \
			__VA_ARGS__                                                              \
		}                                                                                \
	}
#define WITH(...) LIST(struct weft_attribute, __VA_ARGS__)
#define PLAIN NULL, 0
#define NODE(op, attributes, ...) add_node(op, attributes, LIST(value_t, __VA_ARGS__))
#define WEIGHTS(...) add_weights(LIST(int64_t, __VA_ARGS__))
#define SHAPE(...) add_shape(LIST(int64_t, __VA_ARGS__))

typedef struct weft_value *value_t;

static struct weft_graph *graph;
static unsigned int seed;

static float random_float(void)
{
	return (float)(rand_r(&seed) % 2001 - 1000) / 1000;
}

static size_t elements(const struct weft_type *type)
{
	uint64_t bytes;

	MUST(weft_type_bytes(type, &bytes));
	return bytes / weft_dtype_size(type->dtype);
}

static value_t add_constant(struct weft_type type, const void *data)
{
	value_t value;

	MUST(weft_graph_add_constant(graph, &type, data, 0, &value));
	return value;
}

/* Scaled so that values keep their size from layer to layer. */
static value_t add_weights(const int64_t *dims, size_t rank)
{
	static float data[1 << 13];
	struct weft_type type = { WEFT_FLOAT32, (int32_t)rank };
	float inputs;

	memcpy(type.dims, dims, rank * sizeof(*dims));
	inputs = rank == 4 ? (float)(dims[1] * dims[2] * dims[3]) : rank == 2 ? (float)dims[0] : 4;
	for (size_t i = elements(&type); i--;)
		data[i] = random_float() * sqrtf(4 / inputs);
	return add_constant(type, data);
}

static value_t add_shape(const int64_t *dims, size_t rank)
{
	return add_constant((struct weft_type){ WEFT_INT64, 1, { (int64_t)rank } }, dims);
}

static value_t add_node(const char *op, const struct weft_attribute *attributes,
			size_t nr_attributes, const value_t *inputs, size_t nr_inputs)
{
	const struct weft_node_desc desc = {
		sizeof(desc), op, NULL, inputs, nr_inputs, attributes, nr_attributes,
	};
	value_t value;

	MUST(weft_graph_add_node(graph, &desc, &value));
	return value;
}

static value_t linear(value_t x, int64_t inputs, int64_t outputs)
{
	value_t product = NODE("MatMul", PLAIN, x, WEIGHTS(inputs, outputs));

	return NODE("Add", PLAIN, product, WEIGHTS(outputs));
}

static value_t add_and_norm(value_t x, value_t y)
{
	return NODE("LayerNormalization", PLAIN, NODE("Add", PLAIN, x, y), WEIGHTS(WIDTH),
		    WEIGHTS(WIDTH));
}

static value_t heads(value_t x)
{
	return NODE("Reshape", PLAIN, linear(x, WIDTH, WIDTH), SHAPE(0, 0, HEADS, WIDTH / HEADS));
}

static value_t attention(value_t x)
{
	value_t q = NODE("Transpose", WITH(INTS("perm", 0, 2, 1, 3)), heads(x));
	value_t k = NODE("Transpose", WITH(INTS("perm", 0, 2, 3, 1)), heads(x));
	value_t v = NODE("Transpose", WITH(INTS("perm", 0, 2, 1, 3)), heads(x));
	value_t scale = add_constant((struct weft_type){ WEFT_FLOAT32 }, &(float){ 0.25f });

	x = NODE("Softmax", PLAIN, NODE("Mul", PLAIN, NODE("MatMul", PLAIN, q, k), scale));
	x = NODE("Transpose", WITH(INTS("perm", 0, 2, 1, 3)), NODE("MatMul", PLAIN, x, v));
	return linear(NODE("Reshape", PLAIN, x, SHAPE(0, 0, WIDTH)), WIDTH, WIDTH);
}

static value_t transformer(value_t ids)
{
	value_t x = NODE("Gather", PLAIN, WEIGHTS(VOCABULARY, WIDTH), ids);

	for (int layer = 0; layer < 2; layer++) {
		value_t hidden;

		x = add_and_norm(x, attention(x));
		hidden = NODE("Gelu", PLAIN, linear(x, WIDTH, 72));
		x = add_and_norm(x, linear(hidden, 72, WIDTH));
	}
	return x;
}

static value_t convnet(value_t x)
{
	value_t y;

	x = NODE("Conv", WITH(INTS("pads", 2, 2, 2, 2), INTS("strides", 2, 2)), x,
		 WEIGHTS(12, 3, 5, 5), WEIGHTS(12));
	x = NODE("MaxPool", WITH(INTS("kernel_shape", 3, 3), INTS("strides", 2, 2)),
		 NODE("Relu", PLAIN, x));
	y = NODE("Conv", PLAIN, x, WEIGHTS(20, 12, 1, 1), WEIGHTS(20));
	y = NODE("Conv", WITH(INTS("pads", 1, 1, 1, 1), INTS("group", 20)), NODE("Relu", PLAIN, y),
		 WEIGHTS(20, 1, 3, 3));
	y = NODE("Conv", WITH(INTS("pads", 1, 1, 1, 1)), y, WEIGHTS(12, 20, 3, 3), WEIGHTS(12));
	x = NODE("GlobalAveragePool", PLAIN, NODE("Relu", PLAIN, NODE("Add", PLAIN, x, y)));
	return NODE("Softmax", PLAIN, linear(NODE("Flatten", PLAIN, x), 12, 10));
}

struct runner {
	struct weft_device *device;
	struct weft_queue *queue;
	struct weft_model *model;
	struct weft_operation *operation;
};

static void runner_open(struct runner *runner, struct weft_device *device)
{
	runner->device = device;
	MUST(weft_queue_create(device, NULL, &runner->queue));
	MUST(weft_model_create(device, graph, NULL, &runner->model));
	MUST(weft_operation_create(runner->model, &runner->operation));
}

static void runner_close(struct runner *runner)
{
	weft_operation_release(runner->operation);
	weft_model_release(runner->model);
	weft_queue_release(runner->queue);
	weft_device_release(runner->device);
}

static struct weft_tensor *infer(struct runner *runner, const struct weft_type *type,
				 const void *data)
{
	struct weft_tensor *in, *out;
	const struct weft_arguments arguments = { sizeof(arguments), &in, 1, &out, 1 };

	MUST(weft_operation_setup(runner->operation, type, 1));
	MUST(weft_tensor_create(runner->device, type, data, &in));
	MUST(weft_tensor_create(runner->device, weft_operation_output_type(runner->operation, 0),
				NULL, &out));
	MUST(weft_operation_prepare(runner->operation, &arguments));
	MUST(weft_operation_run(runner->operation, runner->queue));
	weft_tensor_release(in);
	return out;
}

/* Releases both. */
static double relative_error(struct weft_tensor *actual, struct weft_tensor *expected)
{
	double error = 0, size = 0;
	float *got, *wanted;

	MUST(weft_tensor_map(actual, (void **)&got));
	MUST(weft_tensor_map(expected, (void **)&wanted));
	for (size_t i = elements(weft_tensor_type(expected)); i--;) {
		error += pow((double)got[i] - wanted[i], 2);
		size += pow(wanted[i], 2);
	}
	weft_tensor_release(actual);
	weft_tensor_release(expected);
	return sqrt(error / size);
}

static bool has_kernel(const struct runner *runner, const char *name)
{
	struct weft_kernel_info info = { .size = sizeof(info) };

	for (size_t i = 0; !weft_operation_get_kernel(runner->operation, i, &info); i++)
		if (!strcmp(info.kernel, name))
			return true;
	return false;
}

FIXTURE(network)
{
	struct runner gpu, cpu;
};

FIXTURE_VARIANT(network)
{
	value_t (*build)(value_t input);
	struct weft_type declared, shapes[2];
	const char *kernels[4];
};

FIXTURE_VARIANT_ADD(network, transformer){
	transformer,
	{ WEFT_INT64, 2, { WEFT_DYNAMIC, WEFT_DYNAMIC } },
	{ { WEFT_INT64, 2, { 2, 19 } }, { WEFT_INT64, 2, { 1, 3 } } },
	{ "gather", "matmul", "attention", "norm" },
};

FIXTURE_VARIANT_ADD(network, convnet){
	convnet,
	{ WEFT_FLOAT32, 4, { WEFT_DYNAMIC, 3, 25, 23 } },
	{ { WEFT_FLOAT32, 4, { 2, 3, 25, 23 } }, { WEFT_FLOAT32, 4, { 1, 3, 25, 23 } } },
	{ "conv", "depthwise", "pool", "softmax" },
};

FIXTURE_SETUP(network)
{
	const struct weft_device_options cpu = { sizeof(cpu), "embedded", "cpu", 1 };
	struct weft_device *device;
	value_t input;

	MUST(weft_graph_create(&graph));
	MUST(weft_graph_add_input(graph, "x", &variant->declared, &input));
	MUST(weft_graph_add_output(graph, "y", variant->build(input)));
	MUST(rig_try_open(&device));
	runner_open(&self->gpu, device);
	MUST(weft_device_open(&cpu, &device));
	runner_open(&self->cpu, device);
}

FIXTURE_TEARDOWN(network)
{
	runner_close(&self->gpu);
	runner_close(&self->cpu);
	weft_graph_release(graph);
}

TEST_F_TIMEOUT(network, agrees_with_the_cpu_engine, RIG_TIMEOUT_S)
{
	static union {
		float floats[1 << 12];
		int64_t ids[1 << 12];
	} data;

	/* The other shape comes in between, and must leave the first one's graph alone. */
	for (int run = 0; run < NR_RUNS + 1; run++) {
		const struct weft_type *type = &variant->shapes[run == NR_RUNS - 1];
		double error;

		for (size_t i = elements(type); i--;) {
			if (type->dtype == WEFT_INT64)
				data.ids[i] = rand_r(&seed) % VOCABULARY;
			else
				data.floats[i] = random_float();
		}
		error = relative_error(infer(&self->gpu, type, &data),
				       infer(&self->cpu, type, &data));
		EXPECT_TRUE(error <= TOLERANCE)
		TH_LOG("run %d has a relative error of %g", run, error);
	}
	for (int i = 0; i < 4; i++) {
		EXPECT_TRUE(has_kernel(&self->gpu, variant->kernels[i]))
		TH_LOG("it has no %s", variant->kernels[i]);
	}
}

TEST_HARNESS_MAIN
