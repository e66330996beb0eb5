// SPDX-License-Identifier: MIT
/* What the compiler does with streams and memory, as the records of the public API show it. */
#include <string.h>

#include <weft/weft.h>

#include "checks.h"

#define SIDE 32
#define SQUARE (SIDE * SIDE * sizeof(float))
#define MAX_FLOATS (16 * SIDE * SIDE)

/* A graph of one input and one output, and its latest run. */
FIXTURE(memory)
{
	struct weft_device *device;
	struct weft_graph *graph;
	struct weft_value *x;
	unsigned int nr_constants;
	struct weft_operation *operation;
	struct weft_operation_info info;
	struct weft_buffer *workspace;
	struct weft_type type; /* of the input */
	float result[MAX_FLOATS];
};

#define ARGS struct __test_metadata *_metadata, FIXTURE_DATA(memory) * self
#define TEST_STATE _metadata, self
#define OK(call) ASSERT_EQ(call, 0) TH_LOG("%s", weft_last_error())

FIXTURE_SETUP(memory)
{
	self->device = open_chosen();
	OK(weft_graph_create(&self->graph));
	OK(weft_graph_add_input(self->graph, "x", &(struct weft_type){ WEFT_FLOAT32, WEFT_DYNAMIC },
				&self->x));
	self->type = (struct weft_type){ WEFT_FLOAT32, 2, { SIDE, SIDE } };
}

FIXTURE_TEARDOWN(memory)
{
	weft_buffer_release(self->workspace);
	weft_operation_release(self->operation);
	weft_graph_release(self->graph);
	weft_device_release(self->device);
	check_leaks();
}

static void fill(float *data, size_t count, size_t seed)
{
	for (size_t i = 0; i < count; i++)
		data[i] = (float)((i + 97 * seed) * 2654435761u % 1001) / 2000 - 0.25f;
}

static struct weft_value *constant(ARGS, struct weft_type type)
{
	static float data[MAX_FLOATS];
	struct weft_value *value = NULL;

	fill(data, MAX_FLOATS, ++self->nr_constants);
	OK(weft_graph_add_constant(self->graph, &type, data, 0, &value));
	return value;
}

static struct weft_value *node(ARGS, const char *op, const char *name, struct weft_value *a,
			       struct weft_value *b, const struct weft_attribute *attribute)
{
	struct weft_value *inputs[] = { a, b }, *value = NULL;
	struct weft_node_desc desc = { sizeof(desc), op,	name,	    inputs,
				       b ? 2 : 1,    attribute, !!attribute };

	OK(weft_graph_add_node(self->graph, &desc, &value));
	return value;
}

#define NODE(op, name, a, b) node(TEST_STATE, op, name, a, b, NULL)
#define WEIGHTS(rows, columns) \
	constant(TEST_STATE, (struct weft_type){ WEFT_FLOAT32, 2, { rows, columns } })
#define LAYER(name, x) NODE("MatMul", name, x, WEIGHTS(SIDE, SIDE))
#define AXIS(axis) (&(struct weft_attribute){ "axis", WEFT_ATTRIBUTE_INTS, 1, (int64_t[]){ axis } })
#define OUTPUT(value)                                               \
	do {                                                        \
		struct weft_value *out = value;                     \
		OK(weft_graph_add_output(self->graph, "out", out)); \
	} while (0)

static int set_up(ARGS, struct weft_model_options options)
{
	struct weft_model *model = NULL;

	options.size = sizeof(options);
	weft_operation_release(self->operation);
	OK(weft_model_create(self->device, self->graph, &options, &model));
	OK(weft_operation_create(model, &self->operation));
	weft_model_release(model);
	self->info.size = sizeof(self->info);
	return weft_operation_setup(self->operation, &self->type, 1) ?:
		       weft_operation_get_info(self->operation, &self->info);
}

static void run_once(ARGS, struct weft_model_options options)
{
	struct weft_arguments arguments = { sizeof(arguments), .nr_inputs = 1 };
	struct weft_tensor *input = NULL, *output = NULL;
	struct weft_queue *queue = NULL;
	uint64_t bytes = 0;
	void *data = NULL;

	OK(set_up(TEST_STATE, options));
	weft_buffer_release(self->workspace);
	OK(weft_buffer_create(self->device, self->info.workspace_bytes + 1, 0, &self->workspace));
	OK(weft_tensor_create(self->device, &self->type, NULL, &input));
	OK(weft_tensor_map(input, &data) ?: weft_type_bytes(&self->type, &bytes));
	fill(data, bytes / sizeof(float), 0);
	arguments.inputs = &input;
	arguments.workspace = self->workspace;
	OK(weft_queue_create(self->device, NULL, &queue));
	OK(weft_operation_prepare(self->operation, &arguments));
	OK(weft_operation_run(self->operation, queue));
	OK(weft_operation_get_output(self->operation, 0, &output));
	OK(weft_tensor_map(output, &data) ?: weft_type_bytes(weft_tensor_type(output), &bytes));
	ASSERT_LE(bytes, sizeof(self->result));
	memcpy(self->result, data, bytes);
	weft_queue_release(queue);
	weft_tensor_release(input);
	weft_tensor_release(output);
}

/* Every run must give the very result of one in which no memory is shared. */
static void run(ARGS, struct weft_model_options options)
{
	static float expected[MAX_FLOATS];

	run_once(TEST_STATE, (struct weft_model_options){ .flags = WEFT_MODEL_NO_REUSE });
	memcpy(expected, self->result, sizeof(expected));
	run_once(TEST_STATE, options);
	for (size_t i = 0; i < MAX_FLOATS; i++)
		ASSERT_TRUE(self->result[i] == expected[i]);
}

#define RUN(...) run(TEST_STATE, (struct weft_model_options){ __VA_ARGS__ })

static struct weft_node_info record(ARGS, const char *name)
{
	struct weft_node_info info = { sizeof(info) };
	size_t index = 0;

	do {
		OK(weft_operation_get_node(self->operation, index++, &info));
	} while (strcmp(info.id, name) != 0);
	return info;
}

#define RECORD(name) record(TEST_STATE, name)

static uint32_t count_waits(ARGS)
{
	struct weft_kernel_info info = { sizeof(info) };
	uint32_t count = 0;

	for (size_t i = 0; i < self->info.nr_kernels; i++) {
		OK(weft_operation_get_kernel(self->operation, i, &info));
		count += info.nr_waits;
	}
	return count;
}

static bool overlap(const struct weft_placement *a, const struct weft_placement *b)
{
	return a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

/* Two branches of three layers each, between a fork and a join. */
static void make_diamond(ARGS)
{
	struct weft_value *fork = LAYER("fork", self->x);
	struct weft_value *a = LAYER("a3", LAYER("a2", LAYER("a1", fork)));
	struct weft_value *b = LAYER("b3", LAYER("b2", LAYER("b1", fork)));

	OUTPUT(LAYER("end", LAYER("after", NODE("MatMul", "join", a, b))));
}

TEST_F(memory, independent_branches_take_different_streams_with_the_fewest_waits)
{
	make_diamond(TEST_STATE);
	RUN(.max_streams = 4);
	EXPECT_EQ(self->info.nr_streams, 2);
	EXPECT_NE(RECORD("a1").stream, RECORD("b1").stream);
	EXPECT_EQ(RECORD("a1").stream, RECORD("a3").stream);
	EXPECT_EQ(RECORD("b1").stream, RECORD("b3").stream);
	EXPECT_EQ(count_waits(TEST_STATE), 2);

	/* The CPU engine would only run them one after another. */
	RUN(0);
	EXPECT_EQ(self->info.nr_streams, 1);
	EXPECT_EQ(count_waits(TEST_STATE), 0);
}

TEST_F(memory, tensors_overlap_only_if_every_reader_happens_before_the_writer)
{
	static const char *const left[] = { "a1", "a2", "a3" }, *const right[] = { "b1", "b2",
										   "b3" };

	make_diamond(TEST_STATE);
	for (uint32_t nr_streams = 1; nr_streams <= 2; nr_streams++) {
		bool shared = false;

		RUN(.max_streams = nr_streams);
		for (int i = 0; i < 9; i++)
			shared |=
				overlap(RECORD(left[i / 3]).outputs, RECORD(right[i % 3]).outputs);
		EXPECT_EQ(shared, nr_streams == 1);
		EXPECT_EQ(self->info.workspace_bytes, (nr_streams == 1 ? 3 : 5) * SQUARE);
	}
}

TEST_F(memory, streams_are_given_up_to_meet_a_limit)
{
	make_diamond(TEST_STATE);
	RUN(.max_streams = 2, .workspace_limit = 5 * SQUARE);
	EXPECT_EQ(self->info.nr_streams, 2);
	RUN(.max_streams = 2, .workspace_limit = 5 * SQUARE - 1);
	EXPECT_EQ(self->info.nr_streams, 1);
	EXPECT_EQ(set_up(TEST_STATE, (struct weft_model_options){ .workspace_limit = 2 * SQUARE }),
		  -ENOSPC);
	EXPECT_NE(strstr(weft_last_error(), "proven"), NULL);
}

TEST_F(memory, the_branch_that_needs_most_room_runs_first)
{
	struct weft_value *small = LAYER("small", self->x);
	struct weft_value *wide = NODE("MatMul", "wide", self->x, WEIGHTS(SIDE, 8 * SIDE));
	struct weft_value *narrow = NODE("MatMul", "narrow", wide, WEIGHTS(8 * SIDE, SIDE));

	OUTPUT(NODE("MatMul", "join", small, narrow));
	RUN(0);
	EXPECT_GT(RECORD("small").kernels[0], RECORD("narrow").kernels[0]);
	EXPECT_EQ(self->info.workspace_bytes, 9 * SQUARE);
}

TEST_F(memory, views_and_in_place_outputs_share_their_source_and_extend_its_life)
{
	struct weft_value *source = LAYER("source", self->x);
	struct weft_value *view =
		NODE("Transpose", "view", NODE("Softmax", "over", source, NULL), NULL);

	OUTPUT(NODE("MatMul", "end", LAYER("later", view), view));
	RUN(0);
	EXPECT_EQ(RECORD("over").outputs->alias, 0);
	EXPECT_EQ(RECORD("view").outputs->alias, 0);
	EXPECT_EQ(RECORD("view").outputs->offset, RECORD("source").outputs->offset);
	EXPECT_FALSE(overlap(RECORD("later").outputs, RECORD("source").outputs));
}

TEST_F(memory, nothing_overwrites_a_constant_a_needed_tensor_or_an_undonated_input)
{
	struct weft_value *input = NODE("Add", "input", WEIGHTS(SIDE, SIDE), self->x);
	struct weft_value *needed = NODE("Softmax", "needed", input, NULL);

	OUTPUT(NODE("MatMul", "end", needed, input));
	RUN(0);
	EXPECT_EQ(RECORD("input").outputs->place, WEFT_PLACE_ARENA);
	EXPECT_EQ(RECORD("input").outputs->alias, WEFT_NO_INDEX);
	EXPECT_EQ(RECORD("needed").outputs->alias, WEFT_NO_INDEX);
	EXPECT_EQ(self->info.workspace_bytes, 2 * SQUARE);

	RUN(.donated = (size_t[]){ 0 }, .nr_donated = 1);
	EXPECT_EQ(RECORD("input").outputs->place, WEFT_PLACE_INPUT);
	EXPECT_EQ(RECORD("input").outputs->alias, 1);
	EXPECT_EQ(self->info.workspace_bytes, SQUARE);
}

TEST_F(memory, a_concat_is_free_and_its_members_keep_their_lifetimes)
{
	struct weft_value *first = LAYER("first", LAYER("early", self->x));
	struct weft_value *both =
		node(TEST_STATE, "Concat", "both", first, LAYER("second", first), AXIS(0));

	OUTPUT(LAYER("end", both));
	RUN(0);
	EXPECT_EQ(self->info.nr_kernels, 4);
	EXPECT_EQ(RECORD("first").outputs->offset, RECORD("both").outputs->offset);
	EXPECT_EQ(RECORD("second").outputs->offset, RECORD("both").outputs->offset + SQUARE);
	EXPECT_TRUE(overlap(RECORD("early").outputs, RECORD("second").outputs));
	EXPECT_EQ(self->info.workspace_bytes, 2 * SQUARE);
}

TEST_F(memory, a_concat_of_channels_is_free)
{
	const struct weft_type filter = { WEFT_FLOAT32, 4, { 16, 16, 3, 3 } };
	struct weft_value *a = NODE("Conv", "a", self->x, constant(TEST_STATE, filter));
	struct weft_value *b = NODE("Conv", "b", self->x, constant(TEST_STATE, filter));

	self->type = (struct weft_type){ WEFT_FLOAT32, 4, { 2, 16, 7, 9 } };
	OUTPUT(NODE("Conv", "end", node(TEST_STATE, "Concat", "both", a, b, AXIS(1)),
		    constant(TEST_STATE, (struct weft_type){ WEFT_FLOAT32, 4, { 8, 32, 1, 1 } })));
	RUN(0);
	EXPECT_EQ(RECORD("both").nr_kernels, 0);
	EXPECT_EQ(RECORD("b").outputs->offset, RECORD("both").outputs->offset);
	EXPECT_EQ(RECORD("b").outputs->strides[3], 32);
}

TEST_F(memory, a_split_is_free_and_its_parts_die_apart)
{
	struct weft_value *whole = LAYER("whole", self->x), *parts[2] = { 0 };
	const struct weft_attribute two = { "num_outputs", WEFT_ATTRIBUTE_INTS, 1,
					    (int64_t[]){ 2 } };
	const struct weft_node_desc split = { sizeof(split), "Split", "split",	      &whole, 1,
					      &two,	     1,	      .nr_outputs = 2 };

	self->type.dims[0] = 2 * SIDE;
	OK(weft_graph_add_node(self->graph, &split, parts));
	OUTPUT(NODE("MatMul", "end", LAYER("b", LAYER("a", parts[0])), parts[1]));
	RUN(0);
	EXPECT_EQ(RECORD("split").nr_kernels, 0);
	EXPECT_EQ(self->info.workspace_bytes, 3 * SQUARE);
}

TEST_F(memory, workspaces_are_planned_with_the_tensors_and_again_for_each_shape)
{
	const struct weft_type filter = { WEFT_FLOAT32, 4, { 16, 16, 1, 1 } };

	/* The first copies its input to channels-last, and the second reuses that memory. */
	OUTPUT(NODE("Conv", "b", NODE("Conv", "a", self->x, constant(TEST_STATE, filter)),
		    constant(TEST_STATE, filter)));
	self->type = (struct weft_type){ WEFT_FLOAT32, 4, { 1, 16, 4, 4 } };
	RUN(0);
	for (uint64_t side = 4; side <= 12; side += 4) {
		self->type.dims[2] = self->type.dims[3] = (int64_t)side;
		OK(weft_operation_setup(self->operation, &self->type, 1));
		OK(weft_operation_get_info(self->operation, &self->info));
		ASSERT_EQ(RECORD("a").nr_workspaces, 1);
		EXPECT_EQ(RECORD("a").workspaces->size, 16 * side * side * sizeof(float));
		EXPECT_FALSE(overlap(RECORD("a").workspaces, RECORD("a").outputs));
		EXPECT_TRUE(overlap(RECORD("a").workspaces, RECORD("b").outputs));
		EXPECT_EQ(self->info.workspace_bytes, 2 * RECORD("a").workspaces->size);
	}
}

TEST_F(memory, a_plan_reports_its_sizes_and_reuse_can_be_switched_off)
{
	struct weft_extent_info extent = { sizeof(extent) };

	make_diamond(TEST_STATE);
	RUN(0);
	EXPECT_EQ(self->info.lower_bound_bytes, 3 * SQUARE);
	EXPECT_EQ(self->info.unshared_bytes, 9 * SQUARE);
	EXPECT_EQ(self->info.nr_extents, 9);
	OK(weft_operation_get_extent(self->operation, 0, &extent));
	EXPECT_EQ(extent.offset, RECORD("fork").outputs->offset);
	EXPECT_EQ(extent.bytes, SQUARE);
	EXPECT_EQ(extent.last_kernel, RECORD("b1").kernels[0]);
	EXPECT_EQ(weft_operation_get_extent(self->operation, 9, &extent), -ERANGE);
	RUN(.flags = WEFT_MODEL_NO_REUSE);
	EXPECT_EQ(self->info.workspace_bytes, 9 * SQUARE);
}

TEST_F(memory, freed_memory_can_be_poisoned)
{
	make_diamond(TEST_STATE);
	for (int poison = 0; poison < 2; poison++) {
		const uint32_t *words = NULL;
		size_t count = 0;

		RUN(.flags = poison ? WEFT_MODEL_POISON : 0);
		OK(weft_buffer_map(self->workspace, (void **)&words));
		for (size_t i = 0; i < self->info.workspace_bytes / sizeof(*words); i++)
			count += words[i] == UINT32_MAX;
		EXPECT_EQ(count * sizeof(*words), poison ? 3 * SQUARE : 0);
	}
}

TEST_HARNESS_MAIN
