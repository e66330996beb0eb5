// SPDX-License-Identifier: MIT
/*
 * A pipeline with no copies: two host tasks fill the halves of a batch, a model runs on it, and a
 * host task takes the result. Two frames are in flight, each with its own channels and task graph.
 */
#include <stdio.h>
#include <stdlib.h>

#include <weft/weft.h>

enum {
	LEFT,
	RIGHT,
	MODEL_IN,
	MODEL_OUT,
	SINK,
	NR_ENDS
};

/* What a host task works with. */
struct hand {
	struct weft_endpoint *end;
	float value;
};

struct frame {
	struct weft_task_graph *tasks;
	struct weft_future *done;
	struct hand hands[NR_ENDS];
};

static const struct weft_type batch_type = { WEFT_FLOAT32, 2, { 2, 4 } };

static void check(int err)
{
	if (err) {
		fprintf(stderr, "%s\n", weft_last_error());
		exit(1);
	}
}

static int fill(void *context)
{
	const struct hand *hand = context;
	float *row;
	int err = weft_endpoint_map(hand->end, NULL, (void **)&row);

	for (int i = 0; i < 4 && !err; i++)
		row[i] = hand->value;
	return err ? err : weft_endpoint_unmap(hand->end);
}

static int add_up(void *context)
{
	struct hand *hand = context;
	float *result;
	int err = weft_endpoint_map(hand->end, NULL, (void **)&result);

	if (err)
		return err;
	hand->value = result[0] + result[1];
	return weft_endpoint_unmap(hand->end);
}

/* y = x w, for a batch of two rows. */
static struct weft_model *make_model(struct weft_device *device)
{
	const struct weft_type w_type = { WEFT_FLOAT32, 2, { 4, 1 } };
	const float w[] = { 1, 2, 3, 4 };
	struct weft_value *operands[2], *y;
	struct weft_node_desc node = { sizeof(node), "MatMul", .inputs = operands, .nr_inputs = 2 };
	struct weft_graph *graph;
	struct weft_model *model;

	check(weft_graph_create(&graph));
	check(weft_graph_add_input(graph, "x", &batch_type, &operands[0]));
	check(weft_graph_add_constant(graph, &w_type, w, 0, &operands[1]));
	check(weft_graph_add_node(graph, &node, &y));
	check(weft_graph_add_output(graph, "y", y));
	check(weft_model_create(device, graph, NULL, &model));
	weft_graph_release(graph);
	return model;
}

static void make_ends(struct weft_operation *operation, struct weft_endpoint **ends)
{
	struct weft_channel_desc in = { sizeof(in), batch_type };
	struct weft_channel_desc out = { sizeof(out), *weft_operation_output_type(operation, 0) };
	struct weft_endpoint_desc descs[NR_ENDS];

	for (int i = 0; i < NR_ENDS; i++)
		descs[i] = (struct weft_endpoint_desc){ sizeof(descs[i]) };
	check(weft_channel_create(&in, &descs[MODEL_IN].channel));
	check(weft_channel_create(&out, &descs[MODEL_OUT].channel));
	for (int i = LEFT; i <= RIGHT; i++)
		check(weft_channel_create_view(descs[MODEL_IN].channel,
					       &(struct weft_channel_span){ { i, 0 }, { 1, 4 } },
					       &descs[i].channel));
	descs[SINK].channel = descs[MODEL_OUT].channel;
	descs[LEFT].flags = descs[RIGHT].flags = descs[MODEL_OUT].flags = WEFT_ENDPOINT_PRODUCER;
	descs[MODEL_IN].device = descs[MODEL_OUT].device = weft_operation_device(operation);
	check(weft_channel_connect(descs, NR_ENDS, ends));
	for (int i = 0; i < SINK; i++)
		weft_channel_release(descs[i].channel);
}

static void add_host_task(struct frame *frame, const char *id, int (*run)(void *), int end)
{
	struct hand *hand = &frame->hands[end];
	struct weft_task_desc task = {
		.size = sizeof(task),
		.id = id,
		.run = run,
		.context = hand,
		.endpoints = &hand->end,
		.nr_endpoints = 1,
	};

	check(weft_task_graph_add_task(frame->tasks, &task));
}

static void make_frame(struct frame *frame, struct weft_model *model)
{
	struct weft_endpoint *ends[NR_ENDS];
	struct weft_operation *operation;
	struct weft_tensor *x, *y;
	struct weft_arguments arguments = { sizeof(arguments), &x, 1, &y, 1 };
	struct weft_task_desc task = { sizeof(task), "model", &operation, 1 };

	check(weft_operation_create(model, &operation));
	check(weft_operation_setup(operation, &batch_type, 1));
	make_ends(operation, ends);
	x = weft_endpoint_tensor(ends[MODEL_IN]);
	y = weft_endpoint_tensor(ends[MODEL_OUT]);
	check(weft_operation_prepare(operation, &arguments));

	/* The channels are all the dependencies that it takes. */
	for (int i = 0; i < NR_ENDS; i++)
		frame->hands[i].end = ends[i];
	task.endpoints = &ends[MODEL_IN];
	task.nr_endpoints = 2;
	check(weft_task_graph_create(NULL, &frame->tasks));
	check(weft_task_graph_add_task(frame->tasks, &task));
	add_host_task(frame, "left", fill, LEFT);
	add_host_task(frame, "right", fill, RIGHT);
	add_host_task(frame, "sink", add_up, SINK);
	check(weft_task_graph_freeze(frame->tasks));
	check(weft_task_graph_get_future(frame->tasks, NULL, &frame->done));

	for (int i = 0; i < NR_ENDS; i++)
		weft_endpoint_release(ends[i]);
	weft_operation_release(operation);
}

int main(void)
{
	const int nr_frames = 6;
	struct weft_device *device;
	struct weft_model *model;
	struct frame frames[2];

	check(weft_device_open(NULL, &device));
	model = make_model(device);
	make_frame(&frames[0], model);
	make_frame(&frames[1], model);

	for (int number = 0; number < nr_frames + 2; number++) {
		struct frame *frame = &frames[number % 2];

		if (number >= 2) {
			check(weft_future_wait(frame->done, WEFT_FOREVER));
			printf("frame %d: %g\n", number - 2, frame->hands[SINK].value);
			check(weft_task_graph_reset(frame->tasks));
		}
		if (number < nr_frames) {
			frame->hands[LEFT].value = (float)number;
			frame->hands[RIGHT].value = 100;
			check(weft_task_graph_execute(frame->tasks));
		}
	}

	weft_task_graph_release(frames[0].tasks);
	weft_task_graph_release(frames[1].tasks);
	weft_model_release(model);
	weft_device_release(device);
	return 0;
}
