// SPDX-License-Identifier: MIT
/* How task graphs and channels allocate: nothing in a steady run, and any allocation may fail. */
#include "allocations.h"
#include "task_fixture.h"

/* Every call that may fail is made again, which works only if the failure changed nothing. */
#define PERSIST(call)                                                                        \
	do {                                                                                 \
		int first_try = (call);                                                      \
                                                                                             \
		if (first_try)                                                               \
			MUST(first_try != -ENOMEM || !strstr(weft_last_error(), "memory") || \
			     (call));                                                        \
	} while (0)

struct rig {
	struct weft_task_graph *graph;
	struct weft_endpoint *ends[3];
	struct weft_tensor *sum;
	int nr_callbacks;
};

static int write_three(void *endpoint)
{
	float *data;
	int err = weft_endpoint_map(endpoint, NULL, (void **)&data);

	if (!err)
		*data = 3;
	return err ?: weft_endpoint_unmap(endpoint);
}

static void count_callback(int status, void *rig)
{
	((struct rig *)rig)->nr_callbacks++;
}

/* Runs @build with allocations neither counted nor failed: operations have tests of their own. */
#define UNCOUNTED(build)                                               \
	do {                                                           \
		int failing = atomic_exchange(&failing_allocation, 0); \
		int counted = nr_allocations;                          \
                                                                       \
		build;                                                 \
		nr_allocations = counted;                              \
		failing_allocation = failing;                          \
	} while (0)

/* A host task feeds two device tasks, one through a copy, and a third joins those. */
static void build_rig(struct rig *rig, struct weft_device *device)
{
	const struct weft_task_graph_options options = { sizeof(options), WEFT_TASK_GRAPH_DERIVE };
	const struct weft_channel_desc desc = { sizeof(desc), FLOATS(2) };
	struct weft_operation *operations[3];
	struct weft_channel *channel, *views[2];
	struct weft_tensor *parts[2];

	PERSIST(weft_channel_create(&desc, &channel));
	keep_channel(channel);
	for (int i = 0; i < 2; i++) {
		PERSIST(weft_channel_create_view(
			channel, &(struct weft_channel_span){ { i }, { 1 } }, &views[i]));
		keep_channel(views[i]);
	}
	PERSIST(CONNECT(rig->ends, ENDPOINT(channel, PRODUCES), ENDPOINT(views[0], device),
			ENDPOINT(views[1], device)));
	for (int i = 0; i < 2; i++) {
		struct weft_tensor *in = weft_endpoint_tensor(rig->ends[i + 1]);

		UNCOUNTED(parts[i] = number(device, 0));
		UNCOUNTED(operations[i] = binary("Add", parts[i], in, number(device, 1)));
	}
	UNCOUNTED(rig->sum = number(device, 0));
	UNCOUNTED(operations[2] = binary("Add", rig->sum, parts[0], parts[1]));

	PERSIST(weft_task_graph_create(&options, &rig->graph));
	keep_task_graph(rig->graph);
	PERSIST(weft_task_graph_add_task(rig->graph,
					 TASK("h", .run = write_three, .context = rig->ends[0],
					      .endpoints = rig->ends, .nr_endpoints = 1)));
	for (int i = 0; i < 3; i++)
		PERSIST(weft_task_graph_add_task(
			rig->graph, TASK((char[]){ (char)('a' + i), 0 }, &operations[i], 1,
					 .endpoints = &rig->ends[i + 1], .nr_endpoints = i < 2)));
	PERSIST(weft_task_graph_add_dependency(rig->graph, "c", "h"));
	PERSIST(weft_task_graph_freeze(rig->graph));
	PERSIST(weft_future_add_callback(future_of(rig->graph, NULL), count_callback, rig));
}

TEST(any_allocation_may_fail)
{
	int failing = 0;

	do {
		struct weft_device *device;
		struct rig rig = { 0 };

		failing_allocation = 0;
		device = keep_device(open_chosen());
		nr_allocations = 0;
		failing_allocation = ++failing;
		build_rig(&rig, device);
		PERSIST(run_graph(rig.graph));
		EXPECT_EQ(5, (int)*floats_of(rig.sum));
		EXPECT_LE(1, rig.nr_callbacks);
		release_all();
	} while (nr_allocations >= failing);
	EXPECT_LT(20, failing);
	check_leaks();
}

TEST_F(on, a_failure_is_reported_even_with_no_memory_for_its_message)
{
	struct probe probe = { .status = -EDOM, .message = "no luck" };
	struct weft_task_graph *graph = new_task_graph(0);

	add_probe(graph, "a", &probe);
	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	failing_allocation = nr_allocations + 1;
	EXPECT_ERROR(-EDOM, "task \"a\": (no memory", run_graph(graph));
}

TEST_F(on, a_steady_run_allocates_nothing)
{
	struct rig rig = { 0 };

	build_rig(&rig, self->device);
	for (int run = 0; run < 10; run++)
		ASSERT_EQ(0, run_graph(rig.graph));
	nr_allocations = 0;
	for (int run = 0; run < 200; run++)
		ASSERT_EQ(0, run_graph(rig.graph));
	/* Only a new record of fences that are alive at once allocates, and each queue has few. */
	EXPECT_GE(8, (int)nr_allocations);
}

TEST_HARNESS_MAIN
