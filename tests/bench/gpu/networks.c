// SPDX-License-Identifier: MIT
/* Builds the benchmark's networks with the graph API, from the operators that exporters write. */
#include <math.h>
#include <stdlib.h>

#include "networks.h"

#define HIDDEN 384
#define HEADS 12
#define HEAD_SIZE 32
#define INNER 1536
#define LAYERS 6

#define LIST(type, ...) (type[]){ __VA_ARGS__ }, COUNT_OF(((type[]){ __VA_ARGS__ }))
#define INPUTS(...) LIST(struct weft_value *, __VA_ARGS__)
#define ATTRIBUTES(...) LIST(struct weft_attribute, __VA_ARGS__)
#define DIMS(...) LIST(int64_t, __VA_ARGS__)
#define INTS(name, ...) ints(name, DIMS(__VA_ARGS__))
#define OP(b, op, ...) node(b, op, INPUTS(__VA_ARGS__), NULL, 0)

struct builder {
	struct weft_graph *graph;
	uint64_t seed;
};

static struct weft_attribute ints(const char *name, const int64_t *values, size_t count)
{
	return (struct weft_attribute){ name, WEFT_ATTRIBUTE_INTS, count, values };
}

static struct weft_value *node(struct builder *b, const char *op, struct weft_value **inputs,
			       size_t nr_inputs, const struct weft_attribute *attributes,
			       size_t nr_attributes)
{
	const struct weft_node_desc desc = { sizeof(desc), op,	       NULL,	     inputs,
					     nr_inputs,	   attributes, nr_attributes };
	struct weft_value *value;

	MUST(weft_graph_add_node(b->graph, &desc, &value));
	return value;
}

static struct weft_value *constant(struct builder *b, const struct weft_type *type,
				   const void *data)
{
	struct weft_value *value;

	MUST(weft_graph_add_constant(b->graph, type, data, 0, &value));
	return value;
}

static struct weft_value *int64s(struct builder *b, const int64_t *values, size_t count)
{
	return constant(b, &(struct weft_type){ WEFT_INT64, 1, { (int64_t)count } }, values);
}

/* With a variance of 1 / @fan_in, which keeps the size of the activations steady. */
static struct weft_value *weights(struct builder *b, int64_t fan_in, const int64_t *dims,
				  size_t rank)
{
	struct weft_type type = { WEFT_FLOAT32, rank };
	struct weft_value *value;
	size_t count = 1;
	float *data;

	for (size_t i = 0; i < rank; i++) {
		type.dims[i] = dims[i];
		count *= dims[i];
	}
	data = random_floats(count, sqrtf(3 / (float)fan_in), ++b->seed);
	value = constant(b, &type, data);
	free(data);
	return value;
}

static struct weft_value *begin(struct builder *b, const struct weft_type *type)
{
	struct weft_value *input;

	MUST(weft_graph_create(&b->graph));
	MUST(weft_graph_add_input(b->graph, "input", type, &input));
	return input;
}

static struct weft_graph *end(struct builder *b, struct weft_value *output)
{
	MUST(weft_graph_add_output(b->graph, "output", output));
	return b->graph;
}

static struct weft_value *linear(struct builder *b, struct weft_value *x, int64_t in, int64_t out)
{
	x = OP(b, "MatMul", x, weights(b, in, DIMS(in, out)));
	return OP(b, "Add", x, weights(b, in, DIMS(out)));
}

static struct weft_value *conv(struct builder *b, struct weft_value *x, int64_t in, int64_t out,
			       int64_t size, int64_t stride)
{
	int64_t fan_in = in * size * size, pad = size / 2;
	struct weft_value *filters = weights(b, fan_in, DIMS(out, in, size, size));

	return node(b, "Conv", INPUTS(x, filters, weights(b, fan_in, DIMS(out))),
		    ATTRIBUTES(INTS("strides", stride, stride), INTS("pads", pad, pad, pad, pad)));
}

static struct weft_value *bottleneck(struct builder *b, struct weft_value *x, int64_t in,
				     int64_t width, int64_t stride)
{
	struct weft_value *y = OP(b, "Relu", conv(b, x, in, width, 1, 1));

	y = OP(b, "Relu", conv(b, y, width, width, 3, stride));
	y = conv(b, y, width, 4 * width, 1, 1);
	if (in != 4 * width)
		x = conv(b, x, in, 4 * width, 1, stride);
	return OP(b, "Relu", OP(b, "Add", y, x));
}

struct weft_graph *resnet50(const struct weft_type *input)
{
	static const int blocks[] = { 3, 4, 6, 3 };
	struct builder builder = { 0 }, *b = &builder;
	struct weft_value *x = begin(b, input);
	int64_t channels = 64;

	x = OP(b, "Relu", conv(b, x, 3, channels, 7, 2));
	x = node(b, "MaxPool", INPUTS(x),
		 ATTRIBUTES(INTS("kernel_shape", 3, 3), INTS("strides", 2, 2),
			    INTS("pads", 1, 1, 1, 1)));
	for (size_t stage = 0; stage < COUNT_OF(blocks); stage++) {
		for (int i = 0; i < blocks[stage]; i++) {
			x = bottleneck(b, x, channels, 64 << stage, stage && !i ? 2 : 1);
			channels = 256 << stage;
		}
	}
	x = OP(b, "Flatten", OP(b, "GlobalAveragePool", x));
	return end(b, linear(b, x, channels, 1000));
}

static struct weft_value *layer_norm(struct builder *b, struct weft_value *x)
{
	struct weft_value *scale = weights(b, 1, DIMS(HIDDEN));

	return OP(b, "LayerNormalization", x, scale, weights(b, HIDDEN, DIMS(HIDDEN)));
}

static struct weft_value *heads(struct builder *b, struct weft_value *x, struct weft_attribute perm)
{
	x = linear(b, x, HIDDEN, HIDDEN);
	x = OP(b, "Reshape", x, int64s(b, DIMS(0, 0, HEADS, HEAD_SIZE)));
	return node(b, "Transpose", INPUTS(x), &perm, 1);
}

static struct weft_value *attention(struct builder *b, struct weft_value *x)
{
	struct weft_value *q = heads(b, x, INTS("perm", 0, 2, 1, 3));
	struct weft_value *k = heads(b, x, INTS("perm", 0, 2, 3, 1));
	struct weft_value *v = heads(b, x, INTS("perm", 0, 2, 1, 3));
	const float scale = 1 / sqrtf(HEAD_SIZE);

	x = OP(b, "MatMul", q, k);
	x = OP(b, "Mul", x, constant(b, &(struct weft_type){ WEFT_FLOAT32 }, &scale));
	x = OP(b, "MatMul", OP(b, "Softmax", x), v);
	x = node(b, "Transpose", INPUTS(x), ATTRIBUTES(INTS("perm", 0, 2, 1, 3)));
	return linear(b, OP(b, "Reshape", x, int64s(b, DIMS(0, 0, HIDDEN))), HIDDEN, HIDDEN);
}

struct weft_graph *minilm(const struct weft_type *input)
{
	struct builder builder = { 0 }, *b = &builder;
	struct weft_value *x = begin(b, input);

	x = OP(b, "Gather", weights(b, 1, DIMS(MINILM_VOCABULARY, HIDDEN)), x);
	x = layer_norm(b, OP(b, "Add", x, weights(b, 1, DIMS(input->dims[1], HIDDEN))));
	for (int i = 0; i < LAYERS; i++) {
		struct weft_value *inner;

		x = layer_norm(b, OP(b, "Add", attention(b, x), x));
		inner = OP(b, "Gelu", linear(b, x, HIDDEN, INNER));
		x = layer_norm(b, OP(b, "Add", linear(b, inner, INNER, HIDDEN), x));
	}
	return end(b, node(b, "ReduceMean", INPUTS(x, int64s(b, DIMS(1))),
			   ATTRIBUTES(INTS("keepdims", 0))));
}
