// SPDX-License-Identifier: MIT
/* An operator of our own, x * sigmoid(x), and a listener that shows what became of it. */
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

static int lower(const struct weft_custom_call *call, struct weft_graph *graph,
		 struct weft_value *const *inputs, struct weft_value **outputs)
{
	struct weft_value *pair[2] = { inputs[0] };
	const struct weft_node_desc gate = { sizeof(gate), "Sigmoid", "gate", inputs, 1 };
	const struct weft_node_desc product = { sizeof(product), "Mul", "product", pair, 2 };
	int err = weft_graph_add_node(graph, &gate, &pair[1]);

	return err ? err : weft_graph_add_node(graph, &product, outputs);
}

#define KINDS (WEFT_EVENT_BIT(WEFT_EVENT_SUBGRAPH) | WEFT_EVENT_BIT(WEFT_EVENT_AFTER_KERNEL))

/* The operator's nodes are in a graph of their own, which has to be listened to as well. */
static void report(const struct weft_event *event, void *inner)
{
	if (event->kind == WEFT_EVENT_SUBGRAPH)
		check(weft_graph_listen(event->subgraph, KINDS, report, NULL, inner));
	else if (event->node)
		printf("%s/%s ran as %s\n", event->operation, event->node->id,
		       event->kernel->kernel);
}

int main(void)
{
	static const struct weft_operand floats[] = { { 1u << WEFT_FLOAT32 },
						      { 1u << WEFT_FLOAT32 } };
	const struct weft_custom_desc swish = { sizeof(swish), "example::Swish",
						.signature = { floats, 1, 1, 1 }, .lower = lower };
	const struct weft_single_desc single = { sizeof(single), swish.name, 1 };
	const struct weft_type type = { WEFT_FLOAT32, 1, { 2 } };
	struct weft_listener *outer, *inner = NULL;
	struct weft_operation *operation;
	struct weft_device *device;
	struct weft_tensor *x, *y;
	struct weft_queue *queue;
	float *result;

	check(weft_custom_register(&swish));
	check(weft_device_open(NULL, &device));
	check(weft_queue_create(device, NULL, &queue));
	check(weft_tensor_create(device, &type, (float[]){ -1, 2 }, &x));
	check(weft_operation_create_single(device, &single, &operation));
	check(weft_operation_set_id(operation, "demo"));
	check(weft_graph_listen(weft_operation_graph(operation), KINDS, report, &inner, &outer));

	check(weft_operation_setup(operation, &type, 1));
	check(weft_operation_prepare(
		operation, &(struct weft_arguments){ sizeof(struct weft_arguments), &x, 1 }));
	check(weft_operation_run(operation, queue));
	check(weft_operation_get_output(operation, 0, &y));
	check(weft_tensor_map(y, (void **)&result));
	printf("y = [%.4f, %.4f]\n", result[0], result[1]);

	weft_listener_release(inner);
	weft_listener_release(outer);
	weft_operation_release(operation);
	weft_tensor_release(x);
	weft_tensor_release(y);
	weft_queue_release(queue);
	weft_device_release(device);
	return 0;
}
