// SPDX-License-Identifier: MIT
/*
 * Continues a list of tokens greedily, with a language model such as GPT-2 and its key-value cache.
 *
 * The model takes input_ids, attention_mask and position_ids, then the cache; it gives logits, then
 * the longer cache. Each step's output tensors are the next step's inputs, so the cache never
 * leaves the device.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weft/weft.h>

#define MAX_INPUTS 256

enum {
	IDS,
	MASK,
	POSITIONS,
	CACHE
};

static struct weft_device *device;
static struct weft_operation *operation;
static struct weft_queue *queue;
static struct weft_tensor *inputs[MAX_INPUTS];
static size_t nr_inputs;

static void check(int err)
{
	if (err) {
		fprintf(stderr, "%s\n", weft_last_error());
		exit(1);
	}
}

static void load(const char *path)
{
	struct weft_graph *graph;
	struct weft_model *model;

	check(weft_onnx_load(path, NULL, &graph));
	nr_inputs = weft_graph_nr_inputs(graph);
	if (nr_inputs <= CACHE || nr_inputs > MAX_INPUTS ||
	    weft_graph_nr_outputs(graph) != 1 + nr_inputs - CACHE ||
	    strcmp(weft_graph_input_name(graph, MASK), "attention_mask") != 0)
		check(weft_set_error(-1, "%s: not a decoder with the expected inputs", path));
	check(weft_device_open(NULL, &device));
	check(weft_model_create(device, graph, NULL, &model));
	check(weft_operation_create(model, &operation));
	check(weft_queue_create(device, NULL, &queue));

	/* The cache starts as [1, heads, 0, width]. */
	for (size_t i = CACHE; i < nr_inputs; i++) {
		struct weft_type type = *weft_graph_input_type(graph, i);

		type.dims[0] = 1;
		type.dims[2] = 0;
		check(weft_tensor_create(device, &type, NULL, &inputs[i]));
	}
	weft_model_release(model);
	weft_graph_release(graph);
}

/* Makes an input a new row of integers, and returns them to be filled. */
static int64_t *new_row(size_t input, int64_t length)
{
	const struct weft_type type = { WEFT_INT64, 2, { 1, length } };
	void *data;

	weft_tensor_release(inputs[input]);
	check(weft_tensor_create(device, &type, NULL, &inputs[input]));
	check(weft_tensor_map(inputs[input], &data));
	return data;
}

static int64_t likeliest(struct weft_tensor *logits)
{
	const struct weft_type *type = weft_tensor_type(logits);
	int64_t best = 0;
	const float *last;
	void *data;

	if (type->dtype != WEFT_FLOAT32 || type->rank != 3)
		check(weft_set_error(-1, "the logits are not float32[batch,length,tokens]"));
	check(weft_tensor_map(logits, &data));
	last = (const float *)data + (type->dims[1] - 1) * type->dims[2];
	for (int64_t i = 1; i < type->dims[2]; i++)
		if (last[i] > last[best])
			best = i;
	return best;
}

/* Reads the @length tokens in inputs[IDS], which follow @past others, and returns the next. */
static int64_t step(int64_t past, int64_t length)
{
	const struct weft_arguments arguments = { sizeof(arguments), inputs, nr_inputs };
	int64_t *mask = new_row(MASK, past + length), *positions = new_row(POSITIONS, length), next;
	struct weft_type types[MAX_INPUTS];
	struct weft_tensor *logits;

	for (int64_t i = 0; i < past + length; i++)
		mask[i] = 1;
	for (int64_t i = 0; i < length; i++)
		positions[i] = past + i;
	for (size_t i = 0; i < nr_inputs; i++)
		types[i] = *weft_tensor_type(inputs[i]);
	check(weft_operation_setup(operation, types, nr_inputs));
	check(weft_operation_prepare(operation, &arguments));
	check(weft_operation_run(operation, queue));

	for (size_t i = CACHE; i < nr_inputs; i++) {
		weft_tensor_release(inputs[i]);
		check(weft_operation_get_output(operation, 1 + i - CACHE, &inputs[i]));
	}
	check(weft_operation_get_output(operation, 0, &logits));
	next = likeliest(logits);
	weft_tensor_release(logits);
	return next;
}

int main(int argc, char **argv)
{
	int64_t past = 0, length = argc - 3, *prompt;

	if (length < 1) {
		fprintf(stderr, "Usage: %s MODEL COUNT TOKEN...\n", argv[0]);
		return 2;
	}
	load(argv[1]);
	prompt = new_row(IDS, length);
	for (int64_t i = 0; i < length; i++)
		prompt[i] = strtoll(argv[3 + i], NULL, 10);

	for (long count = strtol(argv[2], NULL, 10); count > 0; count--) {
		int64_t next = step(past, length);

		printf("%" PRId64 "\n", next);
		fflush(stdout);
		past += length;
		length = 1;
		*new_row(IDS, length) = next;
	}

	for (size_t i = 0; i < nr_inputs; i++)
		weft_tensor_release(inputs[i]);
	weft_queue_release(queue);
	weft_operation_release(operation);
	weft_device_release(device);
	return 0;
}
