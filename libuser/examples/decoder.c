// SPDX-License-Identifier: MIT
/*
 * A decoder step, captured once and replayed for every token. Its cache has a fixed capacity and
 * its length is data, so no shape ever changes. Each replay's outputs are the next one's inputs.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <weft/weft.h>

#define CAPACITY 8
#define NODE(op, ...) node(graph, op, (struct weft_value *[4]){ __VA_ARGS__ })

static const struct weft_type types[] = {
	{ WEFT_FLOAT32, 2, { 1, 2 } }, /* the token */
	{ WEFT_FLOAT32, 2, { CAPACITY, 2 } }, /* the cache */
	{ WEFT_INT64, 0 }, /* the position */
};

static void check(int err)
{
	if (err) {
		fprintf(stderr, "%s\n", weft_last_error());
		exit(1);
	}
}

static struct weft_value *node(struct weft_graph *graph, const char *op, struct weft_value **in)
{
	struct weft_node_desc desc = { sizeof(desc), op, .inputs = in };
	struct weft_value *out;

	while (in[desc.nr_inputs])
		desc.nr_inputs++;
	check(weft_graph_add_node(graph, &desc, &out));
	return out;
}

/* Stores the token in the cache, or else attends over the cache. */
static struct weft_operation *make(struct weft_device *device, int stores,
				   struct weft_tensor *const inputs[3], struct weft_tensor *output)
{
	const struct weft_arguments arguments = { sizeof(arguments), inputs, 3, &output, 1 };
	struct weft_value *x, *cache, *position, *rows, *never, *y;
	struct weft_operation *operation;
	struct weft_graph *graph;
	struct weft_model *model;

	check(weft_graph_create(&graph));
	check(weft_graph_add_input(graph, "x", &types[0], &x));
	check(weft_graph_add_input(graph, "cache", &types[1], &cache));
	check(weft_graph_add_input(graph, "position", &types[2], &position));
	check(weft_graph_add_constant(graph, &(struct weft_type){ WEFT_INT64, 2, { CAPACITY, 1 } },
				      (int64_t[]){ 0, 1, 2, 3, 4, 5, 6, 7 }, 0, &rows));
	check(weft_graph_add_constant(graph, &(struct weft_type){ WEFT_FLOAT32 },
				      &(float){ -INFINITY }, 0, &never));
	if (stores) {
		y = NODE("Where", NODE("Equal", rows, position), NODE("Cos", x), cache);
	} else {
		y = NODE("MatMul", cache, NODE("Transpose", x));
		y = NODE("Where", NODE("Greater", rows, position), never, y);
		y = NODE("MatMul", NODE("Softmax", NODE("Transpose", y)), cache);
	}
	check(weft_graph_add_output(graph, "y", y));
	check(weft_model_create(device, graph, NULL, &model));
	check(weft_operation_create(model, &operation));
	check(weft_operation_setup(operation, types, 3));
	check(weft_operation_prepare(operation, &arguments));
	weft_model_release(model);
	weft_graph_release(graph);
	return operation;
}

int main(void)
{
	struct weft_tensor *tokens[2], *caches[2], *position;
	struct weft_operation *steps[2];
	struct weft_capture *capture;
	struct weft_device *device;
	struct weft_queue *queue;
	int64_t *at;
	float *y;

	check(weft_device_open(NULL, &device));
	check(weft_queue_create(device, NULL, &queue));
	check(weft_tensor_create(device, &types[2], NULL, &position));
	check(weft_tensor_map(position, (void **)&at));
	for (int i = 0; i < 2; i++) {
		check(weft_tensor_create(device, &types[0], (float[]){ 0, 2 }, &tokens[i]));
		check(weft_tensor_create(device, &types[1], NULL, &caches[i]));
	}
	steps[0] = make(device, 1, (struct weft_tensor *[]){ tokens[0], caches[0], position },
			caches[1]);
	steps[1] = make(device, 0, (struct weft_tensor *[]){ tokens[0], caches[1], position },
			tokens[1]);
	check(weft_capture_create(steps, 2, &capture));

	for (int turn = 0; turn < 4; turn++) {
		const struct weft_move swaps[] = { { tokens[0], tokens[1] },
						   { tokens[1], tokens[0] },
						   { caches[0], caches[1] },
						   { caches[1], caches[0] } };
		const struct weft_replay_options options = { sizeof(options), swaps,
							     turn % 2 ? 4 : 0 };

		*at = turn;
		check(weft_capture_run(capture, queue, &options));
		check(weft_tensor_map(tokens[!(turn % 2)], (void **)&y));
		printf("%.4f %.4f\n", y[0], y[1]);
	}

	weft_capture_release(capture);
	for (int i = 0; i < 2; i++) {
		weft_operation_release(steps[i]);
		weft_tensor_release(tokens[i]);
		weft_tensor_release(caches[i]);
	}
	weft_tensor_release(position);
	weft_queue_release(queue);
	weft_device_release(device);
	return 0;
}
