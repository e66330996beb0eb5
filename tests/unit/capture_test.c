// SPDX-License-Identifier: MIT
/* Captured mode: one submission, moves, streams and errors. */
#include "graph_fixture.h"

#define REPLAY(...) SIZED(weft_replay_options, __VA_ARGS__)
#define MOVES(...) LIST(struct weft_move, __VA_ARGS__)

/* y = (x + x) * x, through t. */
struct steps {
	struct weft_tensor *x, *t, *y;
	struct weft_operation *add, *mul;
	struct weft_queue *queue;
};

static struct steps steps_on(struct weft_device *device)
{
	struct steps steps = { number(device, 3), number(device, 0), number(device, 0) };

	steps.add = binary("Add", steps.t, steps.x, steps.x);
	steps.mul = binary("Mul", steps.y, steps.t, steps.x);
	steps.queue = new_queue(device);
	return steps;
}

/* y = -|x|, with a tensor in its workspace. */
static struct weft_operation *with_workspace(struct weft_device *device, struct weft_tensor *x,
					     struct weft_tensor *y)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *value = NODE(graph, "Abs", NULL, add_input(graph, ANYTHING));
	struct weft_operation *operation;

	value = NODE(graph, "ReduceSum", NULL, value);
	giving(graph, VALUES(NODE(graph, "Neg", NULL, value)));
	operation = operation_of(model_of(device, graph, MODEL(WEFT_MODEL_NO_FUSION)));
	MUST(bind_all(operation, &x, 1, &y, 1));
	return operation;
}

TEST_F(on, eager_mode_submits_each_operation_and_a_capture_all_at_once_with_no_warm_up)
{
	struct steps steps = steps_on(self->device);
	uint64_t before = info_of(self->device).nr_submits;
	struct weft_capture *capture = CAPTURE(steps.add, steps.mul);
	struct weft_capture_info info = { sizeof(info) };

	MUST(weft_capture_get_info(capture, &info));
	EXPECT_TRUE(info.nr_jobs == 1 && info.nr_kernels == 2);
	EXPECT_EQ(info_of(self->device).nr_submits, before);
	EXPECT_TRUE(HOLDS(steps.t, 0));
	MUST(weft_capture_run(capture, steps.queue, NULL));
	EXPECT_EQ(info_of(self->device).nr_submits, before + 1);
	EXPECT_TRUE(HOLDS(steps.y, 18));

	floats_of(steps.x)[0] = 4;
	MUST(weft_operation_launch(steps.add, steps.queue, NULL));
	MUST(weft_operation_run(steps.mul, steps.queue));
	EXPECT_EQ(info_of(self->device).nr_submits, before + 3);
	EXPECT_TRUE(HOLDS(steps.y, 32));
}

TEST_F(on, a_capture_keeps_what_its_operations_were_bound_to)
{
	struct steps steps = steps_on(self->device);
	struct weft_capture *capture = CAPTURE(steps.add, steps.mul);
	struct weft_tensor *other = new_tensor(self->device, FLOATS(2), NULL);

	MUST(BIND(steps.add, other, other));
	MUST(weft_capture_run(capture, steps.queue, NULL));
	EXPECT_TRUE(HOLDS(steps.y, 18));
}

TEST_F(on, tensors_move_for_one_replay_and_may_swap)
{
	struct steps steps = steps_on(self->device);
	struct weft_capture *capture = CAPTURE(steps.add, steps.mul);
	struct weft_tensor *other = number(self->device, 0);

	MUST(weft_capture_run(capture, steps.queue, REPLAY(MOVES({ steps.y, other }))));
	EXPECT_TRUE(HOLDS(other, 18) && HOLDS(steps.y, 0));
	MUST(weft_capture_run(capture, steps.queue, NULL));
	MUST(weft_capture_run(capture, steps.queue,
			      REPLAY(MOVES({ steps.x, steps.y }, { steps.y, steps.x }))));
	EXPECT_TRUE(HOLDS(steps.x, 648));
}

TEST_F(on, the_workspace_moves)
{
	struct weft_tensor *x = new_tensor(self->device, FLOATS(2), (float[]){ -2, 3 });
	struct weft_tensor *y = number(self->device, 0);
	struct weft_tensor *room = new_tensor(self->device, FLOATS(1024), NULL);
	struct weft_capture *capture = CAPTURE(with_workspace(self->device, x, y));
	struct weft_queue *queue = new_queue(self->device);
	struct weft_region region;
	bool used = false;

	weft_tensor_get_region(room, &region);
	MUST(weft_capture_run(capture, queue,
			      REPLAY(.workspace = region.buffer, .workspace_offset = 2048)));
	EXPECT_TRUE(HOLDS(y, -5));
	for (int i = 512; i < 1024; i++)
		used |= floats_of(room)[i] != 0;
	EXPECT_TRUE(used);
	EXPECT_ERROR(
		-EINVAL, "the workspace needs",
		weft_capture_run(capture, queue,
				 REPLAY(.workspace = region.buffer, .workspace_offset = 4096)));
}

TEST_F(on, a_replay_refuses_new_shapes_and_each_other_bad_move)
{
	struct steps steps = steps_on(self->device);
	struct weft_capture *capture = CAPTURE(steps.add, steps.mul);
	struct weft_tensor *fresh = number(self->device, 0);
	struct weft_device *other = keep_device(open_chosen());
	const struct {
		struct weft_move moves[2];
		int err;
		const char *text;
	} cases[] = {
		{ { { steps.x, new_tensor(self->device, FLOATS(1, 1), NULL) } },
		  -EINVAL,
		  "cannot change float32[1] to float32[1,1]" },
		{ { { fresh, fresh } }, -EINVAL, "not captured" },
		{ { { steps.x, number(other, 0) } }, -EXDEV, "another device" },
		{ { { steps.y, steps.x } }, -EINVAL, "shares written memory" },
		{ { { steps.y, fresh }, { steps.y, fresh } }, -EINVAL, "move 1: that tensor" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_ERROR(
			cases[i].err, cases[i].text,
			weft_capture_run(capture, steps.queue,
					 REPLAY(cases[i].moves, cases[i].moves[1].to ? 2 : 1)));
	EXPECT_ERROR(-EXDEV, "the queue", weft_capture_run(capture, new_queue(other), NULL));
	EXPECT_TRUE(HOLDS(steps.y, 0));
}

TEST_F(on, errors_of_capturing_and_of_replaying_name_the_operation)
{
	struct steps steps = steps_on(self->device), far = steps_on(keep_device(open_chosen()));
	struct weft_operation *operations[] = { steps.add, far.mul };
	struct weft_capture *capture;

	EXPECT_ERROR(-EXDEV, "operation 1 (Mul): it is on another device",
		     weft_capture_create(operations, 2, &capture));
	operations[1] = steps.mul;
	MUST(weft_operation_setup(steps.mul, LIST(struct weft_type, FLOATS(2), FLOATS(2))));
	EXPECT_ERROR(-EINVAL, "operation 1 (Mul): the operation has not been prepared",
		     weft_capture_create(operations, 2, &capture));
	MUST(weft_operation_create_single(self->device, SIZED(weft_single_desc, "NonZero", 1),
					  &operations[1]));
	MUST(BIND(keep_operation(operations[1]), steps.x));
	EXPECT_ERROR(-ENOTSUP, "host stages", weft_capture_create(operations, 2, &capture));

	operations[1] = fallible(self->device, steps.y, NULL);
	MUST(weft_operation_set_id(operations[1], "lookup"));
	EXPECT_ERROR(-ERANGE, "lookup: node \"Gather\"",
		     weft_capture_run(capture_of(operations, 2), steps.queue, NULL));
}

TEST_F(on, too_many_tensors_are_refused)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_operation *operations[512];
	struct weft_capture *capture;
	struct weft_buffer *buffer;
	struct weft_model *model;

	giving(graph, VALUES(NODE(graph, "Neg", NULL, add_input(graph, ANYTHING))));
	model = model_of(self->device, graph, NULL);
	MUST(weft_buffer_create(self->device, 32 * ARRAY_SIZE(operations), 0, &buffer));
	keep_buffer(buffer);
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		struct weft_tensor *pair[2];

		for (size_t j = 0; j < 2; j++) {
			MUST(weft_tensor_wrap(buffer, 32 * i + 16 * j, &FLOATS(1), &pair[j]));
			keep_tensor(pair[j]);
		}
		MUST(bind_all(operations[i] = operation_of(model), pair, 1, pair + 1, 1));
	}
	EXPECT_ERROR(-E2BIG, "at most 1022 tensors",
		     weft_capture_create(operations, 512, &capture));
	EXPECT_EQ(weft_capture_run(capture_of(operations, 511), new_queue(self->device), NULL), 0);
}

TEST_F(on, a_replay_waits_for_fences)
{
	struct steps steps = steps_on(self->device);
	struct weft_capture *capture = CAPTURE(steps.add);
	struct gate gate = closed_gate(self->device);
	struct weft_fence *fence;

	MUST(weft_capture_launch(capture, steps.queue, REPLAY(.waits = &gate.fence, .nr_waits = 1),
				 &fence));
	EXPECT_EQ(weft_fence_wait(keep_fence(fence), 1000000), -ETIME);
	open_gate(&gate);
	EXPECT_EQ(weft_fence_wait(fence, WEFT_FOREVER), 0);
	EXPECT_TRUE(HOLDS(steps.t, 6));
}

struct replayer {
	struct weft_capture *capture;
	struct weft_queue *queue;
	struct weft_move moves[2];
	struct weft_buffer *workspace;
};

static void *replay_many(void *context)
{
	struct replayer *replayer = context;

	for (int i = 1; i <= 50; i++) {
		floats_of(replayer->moves[0].to)[0] = (float)i;
		if (weft_capture_run(replayer->capture, replayer->queue,
				     REPLAY(replayer->moves, 2, replayer->workspace)) ||
		    !HOLDS(replayer->moves[1].to, (float)-i))
			return context;
	}
	return NULL;
}

TEST_F(on, threads_replay_one_capture_at_once)
{
	struct weft_tensor *x = number(self->device, 0), *y = number(self->device, 0);
	struct weft_capture *capture = CAPTURE(with_workspace(self->device, x, y));
	struct replayer replayers[3];
	pthread_t threads[3];
	void *failed;

	for (size_t i = 0; i < 3; i++) {
		replayers[i] = (struct replayer){
			capture,
			new_queue(self->device),
			{ { x, number(self->device, 0) }, { y, number(self->device, 0) } },
		};
		MUST(weft_buffer_create(self->device, 4096, 0, &replayers[i].workspace));
		keep_buffer(replayers[i].workspace);
		MUST(pthread_create(&threads[i], NULL, replay_many, &replayers[i]));
	}
	for (size_t i = 0; i < 3; i++) {
		MUST(pthread_join(threads[i], &failed));
		EXPECT_EQ(failed, NULL);
	}
}

static void note_stream(const struct weft_event *event, void *text)
{
	sprintf(strchr(text, 0), "%s%u ", event->kind == WEFT_EVENT_AFTER_WAIT ? "wait-" : "",
		event->kernel->stream);
}

TEST_F(on, operations_go_on_their_chosen_streams_and_wait_only_for_conflicts)
{
	struct steps steps = steps_on(self->device);
	struct weft_operation *aside = binary("Sub", number(self->device, 0), steps.x, steps.x);
	struct weft_operation *overwrite = binary("Sub", steps.t, steps.x, steps.x);
	struct weft_operation *all[] = { steps.add, aside, steps.mul, overwrite };
	char text[64] = "";

	EXPECT_ERROR(-EINVAL, "stream 8", weft_operation_set_stream(aside, WEFT_MAX_STREAMS));
	for (uint32_t i = 0; i < ARRAY_SIZE(all); i++) {
		MUST(weft_operation_set_stream(all[i], 2 * i));
		listen_to(weft_operation_graph(all[i]), BIT(AFTER_WAIT) | BIT(AFTER_KERNEL),
			  note_stream, text);
	}
	EXPECT_EQ(operation_info(aside).stream, 2);
	MUST(weft_capture_run(capture_of(all, 4), steps.queue, NULL));
	EXPECT_STREQ("0 2 wait-4 4 wait-6 6 ", text);
	EXPECT_TRUE(HOLDS(steps.y, 18) && HOLDS(steps.t, 0));
	text[0] = '\0';
	MUST(weft_operation_run(aside, steps.queue));
	EXPECT_STREQ("2 ", text);
}

TEST_HARNESS_MAIN
