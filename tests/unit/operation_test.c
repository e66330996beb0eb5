// SPDX-License-Identifier: MIT
/* An operation's steps and records, and graphs that nest or have host stages. */
#include "graph_fixture.h"

#define INT64S(...) \
	((struct weft_type){ WEFT_INT64, ARRAY_SIZE(((int[]){ __VA_ARGS__ })), { __VA_ARGS__ } })

static struct weft_operation *single(struct weft_device *device,
				     const struct weft_single_desc *desc)
{
	struct weft_operation *operation;

	MUST(weft_operation_create_single(device, desc, &operation));
	return keep_operation(operation);
}

#define SINGLE(device, ...) single(device, SIZED(weft_single_desc, __VA_ARGS__))

static struct weft_model_stats stats_of(struct weft_model *model)
{
	struct weft_model_stats stats = { sizeof(stats) };

	MUST(weft_model_get_stats(model, &stats));
	return stats;
}

static struct weft_node_info node_of(struct weft_operation *operation, size_t index)
{
	struct weft_node_info info = { sizeof(info) };

	MUST(weft_operation_get_node(operation, index, &info));
	return info;
}

static struct weft_value *call(struct weft_graph *graph, const char *name, struct weft_graph *body,
			       struct weft_value *x)
{
	return add_node(graph, SIZED(weft_node_desc, "weft::Call", name, VALUES(x),
				     ATTRIBUTES(BODY("body", body))));
}

static struct weft_graph *unary(const char *op, const char *name)
{
	struct weft_graph *graph = graph_in(NULL);

	return giving(graph, VALUES(NODE(graph, op, name, add_input(graph, ANYTHING))));
}

TEST(infer_needs_no_device_and_takes_values_that_decide_shapes)
{
	const struct weft_type types[] = { FLOATS(2, 6), INT64S(2) };
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *x = add_input(graph, ANYTHING);
	struct weft_type out;

	giving(graph, VALUES(NODE(graph, "Reshape", NULL, x, add_input(graph, ANYTHING))));
	EXPECT_ERROR(-ENODATA, "input \"b\"", weft_graph_infer(graph, types, 2, &out, 1));
	MUST(weft_graph_infer_with_values(
		graph, types, (const void *[]){ NULL, (int64_t[]){ -1, 4 } }, 2, &out, 1));
	EXPECT_TRUE(out.dtype == WEFT_FLOAT32 && out.dims[0] == 3 && out.dims[1] == 4);
	MUST(weft_graph_infer(unary("NonZero", NULL), types, 1, &out, 1));
	EXPECT_TRUE(out.dtype == WEFT_ANY_DTYPE && out.rank == WEFT_DYNAMIC);
	release_all();
}

TEST_F(on, a_failed_setup_leaves_the_previous_one_and_its_tensors)
{
	struct weft_tensor *x = number(self->device, 2), *y = number(self->device, 0);
	struct weft_operation *add = binary("Add", y, x, x);

	EXPECT_ERROR(-EINVAL, "do not broadcast",
		     weft_operation_setup(add, LIST(struct weft_type, FLOATS(2), FLOATS(3))));
	EXPECT_EQ(weft_operation_output_type(add, 0)->dims[0], 1);
	EXPECT_EQ(run_once(add), 0);
	EXPECT_TRUE(HOLDS(y, 4));
}

struct halves {
	struct weft_operation *operation;
	struct weft_tensor *x;
};

static void *prepare_elsewhere(void *context)
{
	struct halves *halves = context;

	MUST(weft_operation_prepare(halves->operation, SIZED(weft_arguments, &halves->x, 1)));
	return NULL;
}

TEST_F(on, one_thread_prepares_and_another_launches)
{
	struct halves halves = { SINGLE(self->device, "Neg", 1), number(self->device, 2) };
	struct weft_queue *queue = new_queue(self->device);
	struct weft_fence *fence;
	pthread_t thread;

	MUST(weft_operation_setup(halves.operation, &FLOATS(1), 1));
	EXPECT_ERROR(-EINVAL, "not been prepared",
		     weft_operation_launch(halves.operation, queue, NULL));
	MUST(pthread_create(&thread, NULL, prepare_elsewhere, &halves) ||
	     pthread_join(thread, NULL));
	MUST(weft_operation_launch(halves.operation, queue, &fence));
	EXPECT_EQ(weft_fence_wait(keep_fence(fence), WEFT_FOREVER), 0);
	EXPECT_TRUE(HOLDS(output_of(halves.operation, 0), -2));

	MUST(weft_operation_execute(halves.operation,
				    SIZED(weft_arguments, TENSORS(output_of(halves.operation, 0))),
				    queue, &fence));
	EXPECT_EQ(weft_fence_wait(keep_fence(fence), WEFT_FOREVER), 0);
	EXPECT_TRUE(HOLDS(output_of(halves.operation, 0), 2));
}

TEST_F(on, prepare_tells_a_wrong_type_from_a_wrong_shape_of_the_same_size)
{
	struct weft_operation *neg = SINGLE(self->device, "Neg", 1);
	struct weft_tensor *x =
		new_tensor(self->device, (struct weft_type){ WEFT_INT32, 1, { 2 } }, NULL);

	MUST(weft_operation_setup(neg, &FLOATS(2), 1));
	EXPECT_ERROR(-EINVAL, "with type float32[2], but the tensor is int32[2]",
		     weft_operation_prepare(neg, SIZED(weft_arguments, &x, 1)));
	x = new_tensor(self->device, FLOATS(1, 2), NULL);
	EXPECT_ERROR(-EINVAL, "with shape float32[2], but the tensor is float32[1,2]",
		     weft_operation_prepare(neg, SIZED(weft_arguments, &x, 1)));
	EXPECT_ERROR(
		-EINVAL, "the workspace is missing",
		weft_operation_prepare(neg, SIZED(weft_arguments, &x, 1, .workspace_offset = 16)));
}

TEST_F(on, absent_scalar_and_empty_tensors_differ)
{
	struct weft_tensor *x = new_tensor(self->device, FLOATS(2), (float[]){ -5, 5 });
	struct weft_tensor *one =
		new_tensor(self->device, (struct weft_type){ WEFT_FLOAT32 }, &(float){ 1 });
	struct weft_operation *at_most = SINGLE(self->device, "Clip", 2, .absent = 1 << 1);
	struct weft_operation *at_least = SINGLE(self->device, "Clip", 2);

	MUST(BIND(at_most, x, one) || run_once(at_most) || BIND(at_least, x, one) ||
	     run_once(at_least));
	EXPECT_TRUE(HOLDS(output_of(at_most, 0), -5, 1) && HOLDS(output_of(at_least, 0), 1, 5));
	EXPECT_EQ(node_of(at_most, 0).inputs[1].place, WEFT_PLACE_ABSENT);
	EXPECT_EQ(BIND(at_least, x, new_tensor(self->device, FLOATS(0), NULL)), -EINVAL);
	MUST(BIND(at_least, new_tensor(self->device, FLOATS(0), NULL), one) || run_once(at_least));
	EXPECT_EQ(weft_tensor_type(output_of(at_least, 0))->dims[0], 0);
}

TEST_F(on, a_job_in_flight_survives_the_eviction_of_its_setup_and_its_workspace)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *value = NODE(graph, "Abs", NULL, add_input(graph, ANYTHING));
	struct weft_tensor *x = new_tensor(self->device, FLOATS(2), (float[]){ -1, 2 }), *y;
	struct weft_operation *operation;
	struct weft_model *model;
	struct weft_fence *fence;
	struct gate gate;

	giving(graph, VALUES(NODE(graph, "ReduceSum", NULL, value)));
	operation = operation_of(model = model_of(self->device, graph, MODEL(0, 1)));
	MUST(BIND(operation, x));
	y = output_of(operation, 0);
	gate = closed_gate(self->device);
	MUST(weft_operation_launch(operation, gate.queue, &fence));
	MUST(BIND(operation, new_tensor(self->device, FLOATS(5000), NULL)));
	EXPECT_TRUE(stats_of(model).nr_setups == 1 && stats_of(model).setup_misses == 2);
	weft_model_trim(model);
	EXPECT_EQ(stats_of(model).nr_setups, 0);
	open_gate(&gate);
	EXPECT_EQ(weft_fence_wait(keep_fence(fence), WEFT_FOREVER), 0);
	EXPECT_TRUE(HOLDS(y, 3));
}

TEST_F(on, constants_that_only_old_shapes_needed_are_given_back)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *limit = add_input(graph, (struct weft_type){ WEFT_FLOAT32 });
	struct weft_value *one =
		add_constant(graph, (struct weft_type){ WEFT_FLOAT32 }, &(float){ 1 });
	struct weft_operation *operation;
	struct weft_model *model;
	uint64_t first = 0;

	/* Each limit is a guard, so each compiles again, with a constant of its own. */
	giving(graph, VALUES(NODE(graph, "Range", NULL, one, limit, one)));
	operation = operation_of(model = model_of(self->device, graph, MODEL(0, 2)));
	for (int i = 0; i < 40; i++) {
		MUST(weft_operation_setup_with_values(
			operation, &(struct weft_type){ WEFT_FLOAT32 },
			(const void *[]){ &(float){ 300 - (float)i / 64 } }, 1));
		first = first ?: stats_of(model).constant_bytes;
	}
	EXPECT_EQ(stats_of(model).nr_compiles, 40);
	EXPECT_LE(stats_of(model).constant_bytes, 10 * first);
	weft_model_trim(model);
	EXPECT_LE(stats_of(model).constant_bytes, first);
}

TEST_F(on, records_give_each_node_s_kernels_layouts_and_places)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *w = add_constant(graph, FLOATS(2, 3), (float[]){ 1, 2, 3, 4, 5, 6 });
	struct weft_value *x = NODE(graph, "Sin", "sin", add_input(graph, FLOATS(3, 2)));
	struct weft_kernel_info kernel = { sizeof(kernel) };
	struct weft_node_info sin, turn, soft;
	struct weft_operation *operation;

	x = NODE(graph, "Softmax", "soft", NODE(graph, "Transpose", "turn", x));
	x = NODE(graph, "Add", "add", x, NODE(graph, "Neg", "fold", w));
	operation = operation_of(model_of(self->device, giving(graph, VALUES(x)), NULL));
	MUST(weft_operation_setup(operation, &FLOATS(3, 2), 1));
	ASSERT_EQ(operation_info(operation).nr_nodes, 5);
	sin = node_of(operation, 0);
	turn = node_of(operation, 1);
	soft = node_of(operation, 2);

	EXPECT_TRUE(!strcmp(sin.id, "sin") && !strcmp(sin.op, "Sin") && !sin.flags);
	EXPECT_EQ(sin.graph_id, weft_graph_id(graph));
	EXPECT_TRUE(sin.outputs->place == WEFT_PLACE_ARENA && sin.outputs->size >= 64);
	EXPECT_EQ(sin.outputs->size % 64 + sin.outputs->offset % 64, 0);
	EXPECT_TRUE(!turn.nr_kernels && turn.outputs->alias == 0);
	EXPECT_TRUE(turn.outputs->strides[0] == 1 && turn.outputs->strides[1] == 2);
	EXPECT_EQ(turn.outputs->offset, sin.outputs->offset);
	/* Its rows must be contiguous, so it first copies them. */
	ASSERT_EQ(soft.nr_kernels, 2);
	MUST(weft_operation_get_kernel(operation, soft.kernels[1], &kernel));
	EXPECT_TRUE(!strcmp(kernel.kernel, "softmax") && kernel.node_index == 2);
	EXPECT_EQ(kernel.sources[1], soft.kernels[0]);
	ASSERT_EQ(soft.nr_workspaces, 1);
	EXPECT_EQ(soft.workspaces->offset, kernel.operands[1].offset);
	EXPECT_EQ(node_of(operation, 3).flags, WEFT_NODE_CONSTANT);
	EXPECT_EQ(node_of(operation, 3).outputs->place, WEFT_PLACE_CONSTANT);
	EXPECT_EQ(node_of(operation, 3).outputs->size, 0);
	EXPECT_ERROR(-ERANGE, "no node 5", weft_operation_get_node(operation, 5, &sin));
}

TEST_F(on, graphs_nest_and_their_nodes_have_paths)
{
	struct weft_graph *inner = unary("Neg", "neg"), *middle = graph_in(NULL),
			  *outer = graph_in(NULL);
	struct weft_operation *operation;
	struct weft_value *x;

	giving(middle, VALUES(call(middle, "b", inner, add_input(middle, FLOATS(ANY)))));
	x = call(outer, "a", middle, add_input(outer, ANYTHING));
	operation = operation_of(model_of(self->device, giving(outer, VALUES(x)), NULL));
	MUST(BIND(operation, number(self->device, 2)) || run_once(operation));
	EXPECT_TRUE(HOLDS(output_of(operation, 0), -2) && !operation_info(operation).flags);
	EXPECT_STREQ("a/b/neg", node_of(operation, 2).id);
	EXPECT_EQ(node_of(operation, 2).graph_id, weft_graph_id(inner));
	EXPECT_ERROR(-EINVAL, "node \"a\" (weft::Call): input \"a\": expected float32[?]",
		     weft_operation_setup(operation, &FLOATS(1, 1), 1));
	EXPECT_ERROR(-EPERM, "cannot change", weft_graph_add_output(inner, "late", x));
}

TEST(nesting_refuses_cycles_strangers_depth_and_exponential_growth)
{
	struct weft_graph *root = graph_in(NULL), *child = graph_in(root), *graph;
	struct weft_value *x = add_input(root, ANYTHING), *out;
	int err = 0, levels = 0;

	EXPECT_ERROR(-EINVAL, "no valid value",
		     weft_graph_add_node(child,
					 SIZED(weft_node_desc, "weft::Call", NULL, VALUES(x),
					       ATTRIBUTES(BODY("body", root))),
					 &out));
	EXPECT_ERROR(-EINVAL, "another graph",
		     weft_graph_add_node(
			     root,
			     SIZED(weft_node_desc, "Neg", NULL, VALUES(add_input(child, ANYTHING))),
			     &out));
	for (graph = root; levels < WEFT_MAX_NESTING; levels++)
		graph = graph_in(graph);
	EXPECT_ERROR(-E2BIG, "at most 32 deep", weft_graph_create_nested(graph, &child));

	for (graph = unary("Neg", NULL), levels = 0; !err; levels++) {
		struct weft_graph *twice = graph_in(NULL);

		x = call(twice, NULL, graph, add_input(twice, ANYTHING));
		err = weft_graph_add_node(twice,
					  SIZED(weft_node_desc, "weft::Call", NULL, VALUES(x),
						ATTRIBUTES(BODY("body", graph))),
					  &x);
		graph = giving(twice, VALUES(x));
	}
	EXPECT_TRUE(err == -E2BIG && levels == 21);
	release_all();
}

TEST_F(on, a_shape_that_depends_on_data_is_known_after_the_run)
{
	struct weft_tensor *x = new_tensor(self->device, FLOATS(4), (float[]){ 0, 7, 0, 9 }), *y,
			   *earlier;
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *in = add_input(graph, ANYTHING);
	struct weft_value *at = call(graph, "find", unary("NonZero", NULL), in);
	struct weft_operation *operation;
	struct weft_model *model;

	giving(graph, VALUES(NODE(graph, "Gather", NULL, NODE(graph, "Neg", NULL, in), at)));
	operation = operation_of(model = model_of(self->device, graph, NULL));
	MUST(BIND(operation, x));
	EXPECT_EQ(operation_info(operation).flags, WEFT_OPERATION_HOST_STAGES);
	EXPECT_EQ(weft_operation_output_type(operation, 0)->rank, WEFT_DYNAMIC);
	EXPECT_ERROR(-ENODATA, "made by a run", weft_operation_get_output(operation, 0, &y));
	MUST(run_once(operation));
	earlier = output_of(operation, 0);
	floats_of(x)[0] = 1;
	MUST(run_once(operation));
	EXPECT_TRUE(HOLDS(earlier, -7, -9) && HOLDS(output_of(operation, 0), -1, -7, -9));
	EXPECT_EQ(stats_of(model).nr_compiles, 4);

	MUST(bind_all(operation, &x, 1, &earlier, 1));
	EXPECT_ERROR(-EINVAL, "came out as float32[1,3], but its tensor is float32[1,2]",
		     run_once(operation));
}

TEST_F(on, both_branches_share_one_packed_copy_of_a_weight)
{
	static float weights[64 * 64] = { 2 };
	struct weft_graph *graph = graph_in(NULL),
			  *branches[] = { graph_in(graph), graph_in(graph) };
	struct weft_value *which = add_input(graph, ANYTHING), *x = add_input(graph, FLOATS(1, 64));
	struct weft_value *w =
		NODE(graph, "Transpose", NULL, add_constant(graph, FLOATS(64, 64), weights));
	struct weft_tensor *flag = new_tensor(self->device, (struct weft_type){ WEFT_BOOL }, NULL);
	struct weft_operation *operation;
	struct weft_model *model;

	for (int i = 0; i < 2; i++) {
		struct weft_value *y = NODE(branches[i], "MatMul", NULL, x, w);

		giving(branches[i], VALUES(i ? NODE(branches[i], "Neg", NULL, y) : y));
	}
	x = add_node(graph, SIZED(weft_node_desc, "If", NULL, VALUES(which),
				  ATTRIBUTES(BODY("then_branch", branches[1]),
					     BODY("else_branch", branches[0]))));
	giving(graph, VALUES(NODE(graph, "MatMul", NULL, x, w)));
	operation = operation_of(model = model_of(self->device, graph, NULL));
	MUST(BIND(operation, flag, new_tensor(self->device, FLOATS(1, 64), (float[64]){ 3 })));
	for (int i = 0; i < 2; i++) {
		*(bool *)floats_of(flag) = i;
		MUST(run_once(operation));
		EXPECT_TRUE(floats_of(output_of(operation, 0))[0] == (i ? -12 : 12));
	}
	EXPECT_EQ(stats_of(model).constant_bytes, sizeof(weights));
}

static void cancel_on_the_tenth(const struct weft_event *event, void *operation)
{
	static int count;

	if (++count == 10)
		weft_operation_cancel(operation);
}

TEST_F(on, a_loop_that_never_ends_is_cancelled_until_it_is_resumed)
{
	struct weft_graph *graph = graph_in(NULL), *body = graph_in(graph);
	struct weft_value *going = add_input(graph, ANYTHING), *x = add_input(graph, ANYTHING),
			  *inner;
	struct weft_tensor *flag =
		new_tensor(self->device, (struct weft_type){ WEFT_BOOL }, &(bool){ 1 });
	struct weft_operation *operation;

	add_input(body, ANYTHING);
	inner = add_input(body, ANYTHING);
	giving(body, VALUES(inner, NODE(body, "Neg", NULL, add_input(body, ANYTHING))));
	x = add_node(graph, SIZED(weft_node_desc, "Loop", NULL, VALUES(NULL, going, x),
				  ATTRIBUTES(BODY("body", body))));
	operation = operation_of(model_of(self->device, giving(graph, VALUES(x)), NULL));
	listen_to(body, BIT(RUN_FINISHED), cancel_on_the_tenth, operation);
	MUST(BIND(operation, flag, number(self->device, 2)));
	EXPECT_ERROR(-ECANCELED, "cancelled", run_once(operation));
	*(bool *)floats_of(flag) = false;
	EXPECT_EQ(run_once(operation), -ECANCELED);
	weft_operation_resume(operation);
	EXPECT_EQ(run_once(operation), 0);
	EXPECT_TRUE(HOLDS(output_of(operation, 0), 2));
}

TEST_HARNESS_MAIN
