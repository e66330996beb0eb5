// SPDX-License-Identifier: MIT
/* Task graphs with tasks on a device, of any kind. */
#include "task_fixture.h"

static uint64_t nr_submits(struct weft_device *device)
{
	return info_of(device).nr_submits;
}

/* Adds a task @id that consumes a channel which its caller has filled, but for the gate's fence. */
static struct gate add_gated(struct weft_task_graph *graph, const char *id,
			     struct weft_device *device, struct weft_operation *operation)
{
	struct weft_channel *channel = new_channel(FLOATS(1));
	struct gate gate = closed_gate(device);
	struct weft_endpoint *ends[2];

	MUST(CONNECT(ends, ENDPOINT(channel, device, PRODUCES), ENDPOINT(channel, device)));
	MUST(weft_task_graph_add_task(
		graph, TASK(id, ON_DEVICE(operation), .endpoints = &ends[1], .nr_endpoints = 1)));
	MUST(weft_endpoint_finish(ends[0], gate.fence));
	return gate;
}

/* t[i] = t[i - 1] + 1 for each i from 1, as tasks "b", "c" and so on. */
static void add_counters(struct weft_task_graph *graph, struct weft_device *device,
			 struct weft_tensor **t, int count)
{
	struct weft_tensor *one = number(device, 1);

	t[0] = number(device, 0);
	for (int i = 1; i < count; i++) {
		t[i] = number(device, 0);
		add_operation(graph, (char[]){ (char)('a' + i), 0 },
			      binary("Add", t[i], t[i - 1], one));
	}
}

TEST_F(on, a_straight_chain_is_one_job_in_every_run)
{
	struct weft_task_graph *graph = new_task_graph(0);
	struct weft_tensor *t[5];

	add_counters(graph, self->device, t, 5);
	add_edges(graph, "bc cd de bd be");
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	EXPECT_EQ(future_of(graph, "b"), future_of(graph, "e"));
	for (int run = 0; run < 3; run++) {
		uint64_t before = nr_submits(self->device);

		*floats_of(t[0]) = (float)run;
		EXPECT_EQ(0, run_graph(graph));
		EXPECT_EQ(run + 4, (int)*floats_of(t[4]));
		EXPECT_EQ(before + 1, nr_submits(self->device));
	}
}

TEST_F(on, a_chain_with_more_tensors_than_a_job_has_slots_is_cut)
{
	struct weft_task_graph *graph = new_task_graph(WEFT_TASK_GRAPH_DERIVE);
	struct weft_tensor *last = number(self->device, 0);
	char id[16];

	for (int i = 0; i < 600; i++) {
		struct weft_tensor *next = number(self->device, 0);

		snprintf(id, sizeof(id), "%d", i);
		add_operation(graph, id, binary("Add", next, last, number(self->device, 1)));
		last = next;
	}
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	EXPECT_EQ(0, run_graph(graph));
	EXPECT_EQ(600, (int)*floats_of(last));
}

TEST_F(on, edges_between_device_tasks_are_fences_with_no_round_trip)
{
	struct weft_tensor *x = number(self->device, 0), *left = number(self->device, 0);
	struct weft_tensor *right = number(self->device, 0), *sum = number(self->device, 0);
	struct weft_task_graph *graph = new_task_graph(WEFT_TASK_GRAPH_DERIVE);
	struct weft_tensor *three = number(self->device, 3);
	struct gate gate = add_gated(graph, "a", self->device, binary("Add", x, three, three));
	uint64_t before;

	add_operation(graph, "b", binary("Add", left, x, three));
	add_operation(graph, "c", binary("Mul", right, x, three));
	add_operation(graph, "d", binary("Add", sum, left, right));
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	before = nr_submits(self->device);
	ASSERT_EQ(0, weft_task_graph_execute(graph));
	EXPECT_EQ(before + 4, nr_submits(self->device));

	/* Submitted is not finished. */
	EXPECT_EQ(-ETIME, weft_future_wait(future_of(graph, "a"), 0));
	EXPECT_EQ(-ETIME, weft_future_wait(future_of(graph, NULL), 10000000));
	open_gate(&gate);
	EXPECT_EQ(0, status_of(graph, NULL));
	EXPECT_EQ(27, (int)*floats_of(sum));
}

TEST_F(on, a_device_task_is_submitted_only_after_its_host_parent)
{
	struct weft_task_graph *graph = new_task_graph(0);
	struct probe parent = { .blocks = true };
	struct weft_tensor *t[2];
	uint64_t before;

	add_probe(graph, "a", &parent);
	add_counters(graph, self->device, t, 2);
	add_edges(graph, "ab");
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	before = nr_submits(self->device);
	ASSERT_EQ(0, weft_task_graph_execute(graph));
	sem_wait(&parent.started);
	EXPECT_EQ(before, nr_submits(self->device));
	*floats_of(t[0]) = 41;
	sem_post(&parent.go);
	EXPECT_EQ(0, status_of(graph, NULL));
	EXPECT_EQ(42, (int)*floats_of(t[1]));
}

TEST_F(on, a_host_task_starts_only_when_the_device_has_finished)
{
	struct weft_tensor *x = number(self->device, 0), *one = number(self->device, 1);
	struct weft_task_graph *graph = new_task_graph(0);
	struct gate gate = add_gated(graph, "a", self->device, binary("Add", x, one, one));
	struct probe child = { 0 };

	add_probe(graph, "b", &child);
	add_edges(graph, "ab");
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	ASSERT_EQ(0, weft_task_graph_execute(graph));
	EXPECT_EQ(-ETIME, weft_future_wait(future_of(graph, "b"), 10000000));
	EXPECT_EQ(0, (int)child.nr_runs);
	open_gate(&gate);
	EXPECT_EQ(0, status_of(graph, NULL));
	EXPECT_EQ(1, (int)child.nr_runs);
}

TEST_F(on, a_join_may_have_more_parents_than_a_job_has_waits)
{
	struct weft_tensor *one = number(self->device, 1), *all, *doubled, *part;
	struct weft_task_graph *graph = new_task_graph(WEFT_TASK_GRAPH_DERIVE);
	const int count = 150;
	struct weft_region region;
	char id[16];

	all = new_tensor(self->device, FLOATS(4 * count), NULL);
	doubled = new_tensor(self->device, FLOATS(4 * count), NULL);
	weft_tensor_get_region(all, &region);
	for (int i = 0; i < count; i++) {
		ASSERT_EQ(0, weft_tensor_wrap(region.buffer, 16 * i, &FLOATS(1), &part));
		snprintf(id, sizeof(id), "%d", i);
		add_operation(graph, id, binary("Add", keep_tensor(part), one, one));
	}
	add_operation(graph, "join", binary("Add", doubled, all, all));
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	EXPECT_EQ(0, run_graph(graph));
	for (int i = 0; i < 4 * count; i++)
		ASSERT_EQ(i % 4 ? 0 : 4, (int)floats_of(doubled)[i]);
}

TEST_F(on, tasks_on_two_devices_keep_their_order)
{
	struct weft_tensor *x = number(self->device, 0), *one = number(self->device, 1), *t[2];
	struct weft_device *second = keep_device(open_chosen());
	struct weft_task_graph *graph = new_task_graph(0);
	struct gate gate = add_gated(graph, "a", self->device, binary("Add", x, one, one));
	struct weft_operation *mixed[2];
	uint64_t before;

	add_counters(graph, second, t, 2);
	add_edges(graph, "ab");
	mixed[0] = binary("Add", x, one, one);
	mixed[1] = binary("Add", t[1], t[0], t[0]);
	EXPECT_ERROR(-EXDEV, "operation 1", weft_task_graph_add_task(graph, TASK("c", mixed, 2)));
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	before = nr_submits(second);
	ASSERT_EQ(0, weft_task_graph_execute(graph));
	EXPECT_EQ(before + !!(info_of(second).features & WEFT_DEVICE_SHARES), nr_submits(second));
	EXPECT_EQ(-ETIME, weft_future_wait(future_of(graph, "b"), 10000000));
	EXPECT_EQ(0, (int)*floats_of(t[1]));
	open_gate(&gate);
	EXPECT_EQ(0, status_of(graph, NULL));
	EXPECT_EQ(1, (int)*floats_of(t[1]));
}

TEST_F(on, derived_dependencies_follow_only_the_bytes_that_overlap)
{
	struct weft_tensor *whole = new_tensor(self->device, FLOATS(8), NULL), *halves[2];
	struct probe writer = { .blocks = true }, reader = { 0 }, other = { 0 }, later = { 0 };
	struct weft_task_graph *graph = new_task_graph(WEFT_TASK_GRAPH_DERIVE);
	struct weft_region region;

	weft_tensor_get_region(whole, &region);
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, weft_tensor_wrap(region.buffer, 16 * i, &FLOATS(4), &halves[i]));
		keep_tensor(halves[i]);
	}
	sem_init(&writer.started, 0, 0);
	sem_init(&writer.go, 0, 0);
#define USES(id, probe, ...)            \
	weft_task_graph_add_task(graph, \
				 TASK(id, .run = run_probe, .context = &(probe), __VA_ARGS__))
	ASSERT_EQ(0, USES("writer", writer, .writes = &halves[0], .nr_writes = 1));
	ASSERT_EQ(0, USES("other", other, .reads = &halves[1], .nr_reads = 1));
	ASSERT_EQ(0, USES("reader", reader, .reads = &whole, .nr_reads = 1));
	ASSERT_EQ(0, USES("later", later, .writes = &halves[1], .nr_writes = 1));
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	ASSERT_EQ(0, weft_task_graph_execute(graph));
	EXPECT_EQ(0, status_of(graph, "other"));
	EXPECT_EQ(-ETIME, weft_future_wait(future_of(graph, "later"), 5000000));
	sem_post(&writer.go);
	EXPECT_EQ(0, status_of(graph, NULL));
	EXPECT_TRUE(writer.tick < reader.tick && reader.tick < later.tick);
}

struct difference {
	float *out, *a, *b;
};

static int subtract(void *context)
{
	const struct difference *difference = context;

	*difference->out = *difference->a - *difference->b;
	return 0;
}

TEST_F(on, random_derived_graphs_give_the_results_of_running_in_order)
{
	enum {
		NR_TENSORS = 9,
		NR_TASKS = 24
	};
	struct weft_tensor *t[NR_TENSORS];
	float expected[NR_TENSORS];

	for (int i = 0; i < NR_TENSORS; i++)
		t[i] = number(self->device, 0);
	for (unsigned int seed = 1; seed <= 8; seed++) {
		struct weft_task_graph *graph = new_task_graph(WEFT_TASK_GRAPH_DERIVE);
		struct difference differences[NR_TASKS];
		unsigned int state = seed;

		for (int i = 0; i < NR_TENSORS; i++)
			*floats_of(t[i]) = expected[i] = (float)(rand_r(&state) % 100);
		for (int i = 0; i < NR_TASKS; i++) {
			int out = rand_r(&state) % NR_TENSORS;
			int a = (out + 1 + rand_r(&state) % (NR_TENSORS - 1)) % NR_TENSORS;
			int b = (out + 1 + rand_r(&state) % (NR_TENSORS - 1)) % NR_TENSORS;
			struct weft_tensor *reads[] = { t[a], t[b] };
			const char id[] = { (char)('a' + i), 0 };

			expected[out] = expected[a] - expected[b];
			differences[i] = (struct difference){ floats_of(t[out]), floats_of(t[a]),
							      floats_of(t[b]) };
			if (rand_r(&state) % 4)
				add_operation(graph, id, binary("Sub", t[out], t[a], t[b]));
			else
				MUST(weft_task_graph_add_task(
					graph, TASK(id, .run = subtract, .context = &differences[i],
						    reads, 2, &t[out], 1)));
		}
		ASSERT_EQ(0, weft_task_graph_freeze(graph));
		ASSERT_EQ(0, run_graph(graph));
		for (int i = 0; i < NR_TENSORS; i++)
			EXPECT_EQ((int)expected[i], (int)*floats_of(t[i]))
		TH_LOG("seed %u", seed);
	}
}

TEST_F(on, descendants_inherit_a_device_s_error_and_other_branches_run_on)
{
	struct weft_tensor *t[3], *side = number(self->device, 0), *one = number(self->device, 1);
	struct weft_task_graph *graph = new_task_graph(0);
	struct probe child = { 0 };
	int64_t *index;

	add_counters(graph, self->device, t, 3);
	add_operation(graph, "a", fallible(self->device, t[0], &index));
	add_probe(graph, "h", &child);
	add_operation(graph, "s", binary("Add", side, one, one));
	add_edges(graph, "ab bc ah");
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	EXPECT_ERROR(-ERANGE, "task \"a\": ", run_graph(graph));
	EXPECT_ERROR(-ERANGE, "index 7 is out of range", status_of(graph, "c"));
	EXPECT_EQ(-ERANGE, status_of(graph, "h"));
	EXPECT_EQ(NULL, weft_future_error(future_of(graph, NULL), 1));
	EXPECT_EQ(0, (int)*floats_of(t[2]) + child.nr_runs);
	EXPECT_EQ(0, status_of(graph, "s"));
	EXPECT_EQ(2, (int)*floats_of(side));

	*index = 0;
	EXPECT_EQ(0, run_graph(graph));
	EXPECT_EQ(3, (int)*floats_of(t[2]));
}

TEST_F(on, a_failed_freeze_names_the_task_and_can_be_tried_again)
{
	struct weft_tensor *x = number(self->device, 0), *one = number(self->device, 1);
	struct weft_tensor *inputs[] = { one, one };
	const struct weft_arguments arguments = { sizeof(arguments), inputs, 2, &x, 1 };
	const struct weft_type types[] = { FLOATS(1), FLOATS(1) };
	struct weft_operation *operation = binary("Add", x, one, one);
	struct weft_task_graph *graph = new_task_graph(0);

	add_operation(graph, "a", binary("Add", number(self->device, 0), one, one));
	add_operation(graph, "b", operation);
	ASSERT_EQ(0, weft_operation_setup(operation, types, 2));
	EXPECT_ERROR(-EINVAL, "task \"b\": ", weft_task_graph_freeze(graph));
	ASSERT_EQ(0, weft_operation_prepare(operation, &arguments));
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	EXPECT_EQ(0, run_graph(graph));
	EXPECT_EQ(2, (int)*floats_of(x));
}

TEST_F(on, cancelling_stops_a_running_job_and_those_that_wait)
{
	struct weft_tensor *square = new_tensor(self->device, FLOATS(1024, 1024), NULL), *t[2];
	struct weft_tensor *product = new_tensor(self->device, FLOATS(1024, 1024), NULL);
	struct weft_task_graph *graph = new_task_graph(0);
	struct weft_operation *products[400];
	struct probe child = { 0 };

	products[0] = binary("MatMul", product, square, square);
	for (size_t i = 1; i < ARRAY_SIZE(products); i++)
		products[i] = products[0];
	ASSERT_EQ(0, weft_task_graph_add_task(graph, TASK("a", products, ARRAY_SIZE(products))));
	add_counters(graph, self->device, t, 2);
	add_probe(graph, "h", &child);
	add_edges(graph, "ab ah");
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	ASSERT_EQ(0, weft_task_graph_execute(graph));
	EXPECT_EQ(-ETIME, weft_future_wait(future_of(graph, "a"), 1000000));
	EXPECT_EQ(0, weft_task_graph_cancel(graph));
	EXPECT_ERROR(-ECANCELED, "task graph was cancelled", status_of(graph, NULL));
	EXPECT_EQ(-ECANCELED, status_of(graph, "a"));
	EXPECT_EQ(-ECANCELED, status_of(graph, "b"));
	EXPECT_EQ(0, (int)*floats_of(t[1]) + child.nr_runs);
}

static struct probe stage;

static int infer_sum(const struct weft_custom_call *call, const struct weft_type *inputs,
		     struct weft_type *outputs)
{
	outputs[0] = inputs[0];
	return 0;
}

static int compute_sum(const struct weft_custom_call *call, const struct weft_type *types,
		       const void *const *inputs, void *const *outputs)
{
	*(float *)outputs[0] = *(const float *)inputs[0] + *(const float *)inputs[1];
	return run_probe(&stage);
}

static void register_sum(void)
{
	const struct weft_operand cell = { 1u << WEFT_FLOAT32 }, row[] = { cell, cell, cell };
	const struct weft_custom_desc desc = { sizeof(desc), "test::Sum",
					       .signature = { row, 1, 2, 1 }, .infer = infer_sum,
					       .compute = compute_sum };

	MUST(weft_custom_register(&desc));
}

/* @out = @x + @x + @x, in two host stages. */
static struct weft_operation *triple(struct weft_device *device, struct weft_tensor *out,
				     struct weft_tensor *x)
{
	const struct weft_arguments arguments = { sizeof(arguments), &x, 1, &out, 1 };
	struct weft_value *operands[2], *sum;
	const struct weft_node_desc node = { sizeof(node), "test::Sum", NULL, operands, 2 };
	struct weft_operation *operation;
	struct weft_graph *graph;
	struct weft_model *model;

	MUST(weft_graph_create(&graph));
	MUST(weft_graph_add_input(graph, "x", &FLOATS(1), &operands[0]));
	sum = operands[0];
	for (int i = 0; i < 2; i++) {
		operands[1] = sum;
		MUST(weft_graph_add_node(graph, &node, &sum));
	}
	MUST(weft_graph_add_output(graph, "y", sum));
	MUST(weft_model_create(device, graph, NULL, &model));
	MUST(weft_operation_create(model, &operation));
	MUST(weft_operation_setup(operation, &FLOATS(1), 1));
	MUST(weft_operation_prepare(operation, &arguments));
	weft_model_release(model);
	weft_graph_release(graph);
	return keep_operation(operation);
}

TEST_F(on, a_task_with_host_stages_runs_on_a_thread_and_can_be_cancelled)
{
	struct weft_tensor *one = number(self->device, 1), *three = number(self->device, 0), *t[2];
	struct weft_task_graph *graph = new_task_graph(0);
	struct weft_operation *operations[2];

	register_sum();
	sem_init(&stage.started, 0, 0);
	sem_init(&stage.go, 0, 0);
	stage.blocks = true;
	add_counters(graph, self->device, t, 2);
	operations[0] = triple(self->device, three, one);
	operations[1] = binary("Add", t[0], three, three);
	ASSERT_EQ(0, weft_task_graph_add_task(graph, TASK("a", operations, 2)));
	add_edges(graph, "ab");
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	ASSERT_EQ(0, weft_task_graph_execute(graph));
	sem_wait(&stage.started);
	EXPECT_EQ(0, weft_task_graph_cancel(graph));
	sem_post(&stage.go);
	EXPECT_EQ(-ECANCELED, status_of(graph, NULL));
	EXPECT_EQ(0, (int)*floats_of(t[0]));
	EXPECT_EQ(1, (int)stage.nr_runs);

	stage.blocks = false;
	EXPECT_EQ(0, run_graph(graph));
	EXPECT_EQ(7, (int)*floats_of(t[1]));
}

/* A host task that writes its count of runs to, or reads, the first element of an endpoint. */
struct hand {
	struct weft_endpoint *endpoint;
	float value;
	bool forgets;
};

static int use_endpoint(void *context)
{
	struct hand *hand = context;
	float *data;
	int err = weft_endpoint_map(hand->endpoint, NULL, (void **)&data);

	if (err)
		return err;
	if (about(hand->endpoint).flags & WEFT_ENDPOINT_PRODUCER)
		*data = ++hand->value;
	else
		hand->value = *data;
	return hand->forgets ? 0 : weft_endpoint_unmap(hand->endpoint);
}

/* host -> double -> double -> host, added backwards and joined only by channels. */
static struct weft_task_graph *relay(struct weft_device *device, struct hand *hands,
				     uint32_t row_alignment)
{
	struct weft_task_graph *graph = new_task_graph(0);
	struct weft_endpoint *ends[6];

	for (int i = 0; i < 3; i++) {
		struct weft_channel *channel = new_channel(FLOATS(2, 3));

		MUST(CONNECT(&ends[2 * i],
			     ENDPOINT(channel, i > 0 ? device : NULL, PRODUCES,
				      .alignment = { 0, row_alignment }),
			     ENDPOINT(channel, i < 2 ? device : NULL)));
	}
	for (int i = 1; i >= 0; i--) {
		struct weft_tensor *in = weft_endpoint_tensor(ends[2 * i + 1]);
		struct weft_tensor *out = weft_endpoint_tensor(ends[2 * i + 2]);

		hands[i].endpoint = ends[5 * i];
		MUST(weft_task_graph_add_task(graph,
					      TASK(i ? "sink" : "source", .run = use_endpoint,
						   .context = &hands[i], .endpoints = &ends[5 * i],
						   .nr_endpoints = 1)));
		MUST(weft_task_graph_add_task(
			graph, TASK(i ? "second" : "first", ON_DEVICE(binary("Add", out, in, in)),
				    .endpoints = &ends[2 * i + 1], .nr_endpoints = 2)));
	}
	MUST(weft_task_graph_freeze(graph));
	return graph;
}

TEST_F(on, channels_join_tasks_with_or_without_copies)
{
	for (uint32_t padded = 0; padded < 2; padded++) {
		struct hand hands[2] = { 0 };
		struct weft_task_graph *graph = relay(self->device, hands, 4 * padded);

		EXPECT_EQ(!padded, future_of(graph, "first") == future_of(graph, "second"));
		for (int run = 1; run <= 3; run++) {
			ASSERT_EQ(0, run_graph(graph));
			EXPECT_EQ(4 * run, (int)hands[1].value);
		}
	}
}

TEST_F(on, a_task_that_leaves_a_map_open_fails_and_its_channels_recover)
{
	struct hand hands[2] = { { .forgets = true } };
	struct weft_task_graph *graph = relay(self->device, hands, 0);

	EXPECT_ERROR(-EINVAL,
		     "task \"source\": the endpoint finishes with 1 of its maps still open",
		     run_graph(graph));
	EXPECT_EQ(0, (int)hands[1].value);
	hands[0].forgets = false;
	EXPECT_EQ(0, run_graph(graph));
	EXPECT_EQ(8, (int)hands[1].value);
}

TEST_F(on, a_producer_outside_the_graph_passes_on_its_failure)
{
	struct weft_tensor *x = number(self->device, 0), *one = number(self->device, 1);
	struct weft_task_graph *graph = new_task_graph(0);
	struct gate gate = add_gated(graph, "a", self->device, binary("Add", x, one, one));

	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	ASSERT_EQ(0, weft_task_graph_execute(graph));
	EXPECT_EQ(0, weft_fence_cancel(gate.fence));
	open_gate(&gate);
	EXPECT_ERROR(-EPIPE, "producer", status_of(graph, NULL));
	EXPECT_ERROR(-EAGAIN, "have not finished", run_graph(graph));
	EXPECT_EQ(0, (int)*floats_of(x));
}

TEST_F(on, an_endpoint_belongs_to_one_task_where_it_is)
{
	struct weft_channel *channel = new_channel(FLOATS(1));
	struct weft_task_graph *graph = new_task_graph(0);
	struct weft_endpoint *ends[2];

	ASSERT_EQ(0, CONNECT(ends, ENDPOINT(channel, PRODUCES), ENDPOINT(channel, self->device)));
#define WITH(id, end) TASK(id, .run = run_probe, .endpoints = &(end), .nr_endpoints = 1)
	EXPECT_ERROR(-EXDEV, "endpoint 0", weft_task_graph_add_task(graph, WITH("a", ends[1])));
	ASSERT_EQ(0, weft_task_graph_add_task(graph, WITH("a", ends[0])));
	ASSERT_EQ(0, weft_task_graph_add_task(graph, WITH("b", ends[0])));
	EXPECT_ERROR(-EINVAL, "the same endpoint", weft_task_graph_freeze(graph));
}

TEST_HARNESS_MAIN
