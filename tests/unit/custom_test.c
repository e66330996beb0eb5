// SPDX-License-Identifier: MIT
/* Operators that a user registers. */
#include "graph_fixture.h"

#define F32 (1u << WEFT_FLOAT32)
#define CUSTOM(...) SIZED(weft_custom_desc, __VA_ARGS__)

/* x, an optional second tensor, and the result. */
static const struct weft_operand row[] = { { F32 }, { F32, 0, 0, WEFT_OPERAND_OPTIONAL }, { F32 } };
static const struct weft_signature signature = { row, 1, 2, 1 };

static int64_t times_of(const struct weft_custom_call *call)
{
	return call->nr_attributes ? *(const int64_t *)call->attributes[0].data : 1;
}

static int infer_repeat(const struct weft_custom_call *call, const struct weft_type *inputs,
			struct weft_type *outputs)
{
	if (inputs[0].rank != 1)
		return weft_set_error(-EINVAL, "it takes a vector");
	outputs[0] = FLOATS(inputs[0].dims[0] * times_of(call));
	return 0;
}

static int compute_repeat(const struct weft_custom_call *call, const struct weft_type *types,
			  const void *const *inputs, void *const *outputs)
{
	const float *x = inputs[0], *plus = call->nr_inputs > 1 ? inputs[1] : NULL;

	if (x[0] == 13)
		return weft_set_error(-EDOM, "an unlucky number");
	for (int64_t i = 0; i < types[call->nr_inputs].dims[0]; i++)
		((float *)outputs[0])[i] = x[i / times_of(call)] + (plus ? *plus : 0);
	return 0;
}

static int lower_twice(const struct weft_custom_call *call, struct weft_graph *graph,
		       struct weft_value *const *inputs, struct weft_value **outputs)
{
	return weft_graph_add_node(
		graph,
		SIZED(weft_node_desc, call->context, "joined", VALUES(inputs[0], inputs[0]),
		      strcmp(call->context, "Concat") ? NULL :
							&(struct weft_attribute)INT("axis", 0),
		      !strcmp(call->context, "Concat")),
		outputs);
}

/* -repeat(-x), with @op between kernels of the device. */
static struct weft_graph *around(const char *op, int64_t times)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *x = NODE(graph, "Neg", NULL, add_input(graph, ANYTHING));

	x = add_node(graph,
		     SIZED(weft_node_desc, op, "mine", VALUES(x), ATTRIBUTES(INT("times", times))));
	return giving(graph, VALUES(NODE(graph, "Neg", NULL, x)));
}

static void register_repeat(void)
{
	MUST(weft_custom_register(CUSTOM("test::Repeat", "times", signature, .infer = infer_repeat,
					 .compute = compute_repeat)));
}

TEST_F(on, a_host_callback_runs_between_kernels_with_types_known_at_setup)
{
	struct weft_tensor *x = new_tensor(self->device, FLOATS(2), (float[]){ 1, 2 });
	struct weft_operation *operation;
	struct weft_graph *graph;
	struct weft_type type;

	register_repeat();
	graph = around("test::Repeat", 2);
	MUST(weft_graph_infer(graph, &FLOATS(5), 1, &type, 1));
	EXPECT_EQ(type.dims[0], 10);
	operation = operation_of(model_of(self->device, graph, NULL));
	MUST(BIND(operation, x));
	EXPECT_EQ(weft_operation_output_type(operation, 0)->dims[0], 4);
	MUST(run_once(operation));
	EXPECT_TRUE(HOLDS(output_of(operation, 0), 1, 1, 2, 2));

	floats_of(x)[0] = -13;
	EXPECT_ERROR(-EDOM, "node \"mine\" (test::Repeat): an unlucky number", run_once(operation));
	MUST(BIND(operation, number(self->device, 7)) || run_once(operation));
	EXPECT_TRUE(HOLDS(output_of(operation, 0), 7, 7));
}

TEST_F(on, its_table_its_attributes_and_its_shape_function_refuse_mistakes)
{
	struct weft_operation *operation;

	register_repeat();
	EXPECT_ERROR(-ENOTSUP, "attribute \"axis\"",
		     weft_operation_create_single(self->device,
						  SIZED(weft_single_desc, "test::Repeat", 1, 0,
							ATTRIBUTES(INT("axis", 0))),
						  &operation));
	MUST(weft_operation_create_single(self->device, SIZED(weft_single_desc, "test::Repeat", 2),
					  &operation));
	keep_operation(operation);
	EXPECT_ERROR(
		-EINVAL, "input 1 is int8[], but should be float32",
		weft_operation_setup(operation, LIST(struct weft_type, FLOATS(1), { WEFT_INT8 })));
	EXPECT_ERROR(
		-EINVAL, "(test::Repeat): it takes a vector",
		weft_operation_setup(operation, LIST(struct weft_type, FLOATS(1, 1), FLOATS(1))));
	MUST(BIND(operation, number(self->device, 1), number(self->device, 4)) ||
	     run_once(operation));
	EXPECT_TRUE(HOLDS(output_of(operation, 0), 5));
}

TEST_F(on, a_lowering_becomes_kernels_and_is_checked_against_the_shape_function)
{
	struct weft_tensor *x = new_tensor(self->device, FLOATS(2), (float[]){ 1, 2 });
	struct weft_operation *operation;

	MUST(weft_custom_register(
		CUSTOM("test::Twice", "times", signature, "Concat", infer_repeat, lower_twice)));
	operation = operation_of(model_of(self->device, around("test::Twice", 2), NULL));
	MUST(BIND(operation, x));
	MUST(weft_capture_run(CAPTURE(operation), new_queue(self->device), NULL));
	EXPECT_TRUE(HOLDS(output_of(operation, 0), 1, 2, 1, 2));

	operation = operation_of(model_of(self->device, around("test::Twice", 3), NULL));
	EXPECT_ERROR(-EINVAL, "inferred as float32[6], but is float32[4]", BIND(operation, x));
}

TEST_F(on, an_operator_that_lowers_to_itself_is_refused)
{
	struct weft_operation *operation;

	MUST(weft_custom_register(
		CUSTOM("test::Endless", NULL, signature, "test::Endless", .lower = lower_twice)));
	EXPECT_ERROR(-E2BIG, "at most 32 deep",
		     weft_operation_create_single(self->device,
						  SIZED(weft_single_desc, "test::Endless", 1),
						  &operation));
}

TEST(registration_refuses_each_mistake)
{
	register_repeat();
	EXPECT_ERROR(-EEXIST, "test::Repeat",
		     weft_custom_register(
			     CUSTOM("test::Repeat", NULL, signature, .lower = lower_twice)));
	EXPECT_ERROR(-EINVAL, "domain::Name",
		     weft_custom_register(CUSTOM("Add", NULL, signature, .lower = lower_twice)));
	EXPECT_ERROR(
		-EINVAL, "infer() and compute()",
		weft_custom_register(CUSTOM("a::B", NULL, signature, .compute = compute_repeat)));
	EXPECT_ERROR(-EINVAL, "signature",
		     weft_custom_register(CUSTOM("a::B", .lower = lower_twice)));
}

TEST_HARNESS_MAIN
