// SPDX-License-Identifier: MIT
/* Builds the graph y = x w, submits it to a device, waits on the fence and prints y. */
#include <stdio.h>
#include <stdlib.h>

#include <weft/weft.h>

static void check(int err)
{
	if (err) {
		fprintf(stderr, "%s\n", weft_last_error());
		exit(1);
	}
}

int main(void)
{
	const struct weft_type row = { WEFT_FLOAT32, 2, { 1, 2 } };
	const struct weft_type square = { WEFT_FLOAT32, 2, { 2, 2 } };
	const float x_data[] = { 1, 2 }, w_data[] = { 10, 20, 30, 40 };
	struct weft_value *operands[2], *product;
	struct weft_node_desc node = { sizeof(node), "MatMul", .inputs = operands, .nr_inputs = 2 };
	struct weft_tensor *x, *y;
	struct weft_arguments arguments = { sizeof(arguments), &x, 1, &y, 1 };
	struct weft_graph *graph;
	struct weft_device *device;
	struct weft_model *model;
	struct weft_operation *operation;
	struct weft_queue *queue;
	struct weft_fence *fence;
	void *result;

	check(weft_graph_create(&graph));
	check(weft_graph_add_input(graph, "x", &row, &operands[0]));
	check(weft_graph_add_constant(graph, &square, w_data, 0, &operands[1]));
	check(weft_graph_add_node(graph, &node, &product));
	check(weft_graph_add_output(graph, "y", product));

	check(weft_device_open(NULL, &device));
	check(weft_model_create(device, graph, NULL, &model));
	check(weft_operation_create(model, &operation));
	check(weft_operation_setup(operation, &row, 1));
	check(weft_tensor_create(device, &row, x_data, &x));
	check(weft_tensor_create(device, weft_operation_output_type(operation, 0), NULL, &y));
	check(weft_operation_prepare(operation, &arguments));

	check(weft_queue_create(device, NULL, &queue));
	check(weft_operation_launch(operation, queue, &fence));
	check(weft_fence_wait(fence, WEFT_FOREVER));
	check(weft_tensor_map(y, &result));
	printf("y = [%g, %g]\n", ((float *)result)[0], ((float *)result)[1]);

	weft_fence_release(fence);
	weft_queue_release(queue);
	weft_tensor_release(y);
	weft_tensor_release(x);
	weft_operation_release(operation);
	weft_model_release(model);
	weft_device_release(device);
	weft_graph_release(graph);
	return 0;
}
