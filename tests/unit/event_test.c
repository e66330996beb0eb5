// SPDX-License-Identifier: MIT
/* Listeners, and each event that a graph sends. */
#include <stdatomic.h>

#include "graph_fixture.h"

#define WIDE 64
#define RUN_EVENTS (BIT(RUN_STARTING) | BIT(RUN_FINISHED) | BIT(RUN_FAILED))
#define KERNEL_EVENTS (BIT(AFTER_WAIT) | BIT(BEFORE_KERNEL) | BIT(AFTER_KERNEL))
#define NODE_EVENTS (BIT(NODE_START) | BIT(KERNEL_START) | BIT(KERNEL_END) | BIT(NODE_FINISHED))

/* abs(-x), by way of a view. Without fusion it is two kernels. */
static struct weft_graph *chain(void)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *x = NODE(graph, "Neg", "neg", add_input(graph, FLOATS(ANY, 2)));

	x = NODE(graph, "Flatten", "view", x);
	return giving(graph, VALUES(NODE(graph, "Abs", "abs", x)));
}

/* Two branches of several kernels, which meet. */
static struct weft_graph *diamond(void)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *x = add_input(graph, FLOATS(WIDE, WIDE)), *ends[2];

	for (int i = 0; i < 2; i++) {
		ends[i] = NODE(graph, i ? "Sin" : "Cos", NULL, x);
		ends[i] = NODE(graph, "MatMul", NULL, ends[i], ends[i]);
		ends[i] = NODE(graph, "ReduceSum", NULL, ends[i]);
	}
	return giving(graph, VALUES(NODE(graph, "Add", "meet", ends[0], ends[1])));
}

static struct weft_operation *unfused(struct weft_device *device, struct weft_graph *graph,
				      uint32_t streams)
{
	return operation_of(model_of(device, graph, MODEL(WEFT_MODEL_NO_FUSION, 0, streams)));
}

static void forget(struct log *log)
{
	log->count = 0;
	log->text[0] = 0;
}

static struct weft_tensor *pair(struct weft_device *device)
{
	return new_tensor(device, FLOATS(1, 2), (float[]){ 3, -4 });
}

TEST_F(on, an_insertion_is_new_or_a_duplicate_or_an_error)
{
	struct weft_graph *graph = graph_in(NULL);
	struct log *log = log_of(graph, BIT(NODE_INSERTED));
	struct weft_value *x = add_input(graph, FLOATS(2, 2)), *first, *second, *out = NULL;

	first = add_node(graph, SIZED(weft_node_desc, "ArgMax", "first", VALUES(x),
				      ATTRIBUTES(INT("axis", 1), INT("keepdims", 0))));
	second = add_node(graph, SIZED(weft_node_desc, "ArgMax", "second", VALUES(x),
				       ATTRIBUTES(INT("keepdims", 0), INT("axis", 1))));
	EXPECT_EQ(first, second);
	second = add_node(graph, SIZED(weft_node_desc, "ArgMax", "third", VALUES(x),
				       ATTRIBUTES(INT("keepdims", 0), INT("axis", 0))));
	EXPECT_NE(first, second);
	EXPECT_ERROR(
		-EINVAL, "takes at least 2",
		weft_graph_add_node(graph, SIZED(weft_node_desc, "Add", "bad", VALUES(x)), &out));

	EXPECT_STREQ("inserted:first inserted:first inserted:third inserted:bad ", log->text);
	for (size_t i = 0; i < 4; i++) {
		EXPECT_EQ(log->events[i].flags, i == 1 ? WEFT_EVENT_FLAG_DUPLICATE : 0);
		EXPECT_EQ(log->events[i].status, i == 3 ? -EINVAL : 0);
	}
	EXPECT_NE(strstr(log->message, "node \"bad\" (Add)"), NULL);
	EXPECT_EQ(weft_graph_nr_nodes(graph), 2);
	EXPECT_EQ(out, NULL);
}

static void leave(const struct weft_event *event, void *context)
{
	struct log *log = context;

	log_event(event, log);
	weft_listener_release(log->listener);
}

TEST_F(on, a_listener_may_leave_from_its_callback)
{
	struct weft_graph *graph = graph_in(NULL);
	struct log *leaver = log_of(NULL, 0), *stayer;
	struct weft_value *x = add_input(graph, FLOATS(1));

	MUST(weft_graph_listen(graph, BIT(NODE_INSERTED), leave, leaver, &leaver->listener));
	stayer = log_of(graph, BIT(NODE_INSERTED));
	NODE(graph, "Abs", "b", NODE(graph, "Neg", "a", x));
	EXPECT_STREQ("inserted:a ", leaver->text);
	EXPECT_STREQ("inserted:a inserted:b ", stayer->text);
}

static void use_the_model(const struct weft_event *event, void *model)
{
	MUST(weft_model_get_stats(model, SIZED(weft_model_stats, 0)));
	weft_listener_flush(listen_to(event->graph, BIT(BEFORE_DEFRAGMENT), log_event, NULL));
}

TEST_F(on, callbacks_run_outside_the_library_s_locks)
{
	struct weft_graph *graph = chain();
	struct weft_model *model = model_of(self->device, graph, NULL);
	struct weft_operation *operation = operation_of(model);

	listen_to(graph, WEFT_ALL_EVENTS, use_the_model, model);
	ASSERT_EQ(BIND(operation, pair(self->device)), 0);
	ASSERT_EQ(run_once(operation), 0);
	EXPECT_TRUE(HOLDS(output_of(operation, 0), 3, 4));
}

static void note_streams(const struct weft_event *event, void *context)
{
	uint32_t *streams = context;

	for (size_t i = 0; i < event->nr_kernels; i++) {
		MUST(event->kernels[i]->index != i);
		*streams |= 1u << event->kernels[i]->stream;
	}
}

TEST_F(on, the_order_is_announced_once_with_its_streams)
{
	struct weft_graph *graph = diamond();
	struct log *log = log_of(graph, BIT(ORDER_DETERMINED));
	struct weft_operation *operation = unfused(self->device, graph, 2);
	uint32_t streams = 0;

	listen_to(graph, BIT(ORDER_DETERMINED), note_streams, &streams);
	for (int i = 0; i < 2; i++)
		MUST(weft_operation_setup(operation, &FLOATS(WIDE, WIDE), 1));
	EXPECT_STREQ("order ", log->text);
	EXPECT_EQ(log->events[0].nr_kernels, operation_info(operation).nr_kernels);
	EXPECT_EQ(streams, 3);
}

static void ask_for_less(const struct weft_event *event, void *context)
{
	if (event->flags & WEFT_EVENT_FLAG_CLOSES_ROUND && !event->round)
		MUST(weft_event_replan(event, event->workspace_bytes - 1, 2));
}

TEST_F(on, a_listener_gets_another_round_with_a_smaller_workspace)
{
	size_t per_round = weft_device_engine(self->device)->flags & WEFT_ENGINE_OWN_MEMORY ? 3 : 2;
	struct weft_graph *graph = diamond();
	struct log *log = log_of(graph, BIT(MEMORY_PLANNED));
	struct weft_operation *operation = unfused(self->device, graph, 2);
	const struct weft_event *first = &log->events[per_round - 1], *last = first + per_round;

	listen_to(graph, BIT(MEMORY_PLANNED), ask_for_less, NULL);
	MUST(weft_operation_setup(operation, &FLOATS(WIDE, WIDE), 1));
	ASSERT_EQ(log->count, 2 * per_round);
	EXPECT_TRUE(!log->events[0].flags && log->events[0].domain == WEFT_DOMAIN_SHARED);
	EXPECT_TRUE(first->flags == WEFT_EVENT_FLAG_CLOSES_ROUND && last->round == 1);
	EXPECT_EQ(first->bytes, first->workspace_bytes + sizeof(float) * (WIDE * WIDE + 1));
	EXPECT_LT(last->workspace_bytes, first->workspace_bytes);
	EXPECT_EQ(last->workspace_bytes, operation_info(operation).workspace_bytes);
}

static void ask_for_ever(const struct weft_event *event, void *result)
{
	*(int *)result = weft_event_replan(event, 0, 0);
}

TEST_F(on, rounds_of_planning_are_capped)
{
	struct weft_graph *graph = chain();
	struct log *log = log_of(graph, BIT(ORDER_DETERMINED));
	int planned = 0, ordered = 0;

	listen_to(graph, BIT(MEMORY_PLANNED), ask_for_ever, &planned);
	listen_to(graph, BIT(ORDER_DETERMINED), ask_for_ever, &ordered);
	MUST(BIND(unfused(self->device, graph, 1), pair(self->device)));
	EXPECT_EQ(log->count, WEFT_MAX_PLAN_ROUNDS);
	EXPECT_EQ(planned, -ELOOP);
	EXPECT_EQ(ordered, -EINVAL);
}

struct dispatch {
	struct weft_device *device;
	uint64_t before, after;
};

static void count_after(void *context)
{
	struct dispatch *dispatch = context;

	dispatch->after = info_of(dispatch->device).nr_submits;
}

static void count_before(const struct weft_event *event, void *context)
{
	struct dispatch *dispatch = context;

	*dispatch = (struct dispatch){ event->device, info_of(event->device).nr_submits };
	MUST(weft_event_after_dispatch(event, count_after, dispatch));
}

TEST_F(on, a_run_starts_with_its_device_a_version_and_a_callback_for_after_dispatch)
{
	struct weft_graph *graph = chain();
	struct log *log = log_of(graph, BIT(RUN_STARTING));
	struct weft_operation *operation = unfused(self->device, graph, 1);
	struct dispatch dispatch = { 0 };

	MUST(BIND(operation, pair(self->device)));
	MUST(run_once(operation) || run_once(operation));
	listen_to(graph, BIT(RUN_STARTING), count_before, &dispatch);
	MUST(run_once(operation));

	ASSERT_EQ(log->count, 3);
	EXPECT_EQ(log->events[0].device, self->device);
	EXPECT_NE(log->events[0].run, log->events[1].run);
	EXPECT_EQ(log->events[0].version, log->events[1].version);
	EXPECT_NE(log->events[1].version, log->events[2].version);
	EXPECT_EQ(dispatch.after, dispatch.before + 1);
}

TEST_F(on, each_node_brackets_its_kernels_while_they_are_recorded)
{
	struct weft_graph *graph = chain();
	struct weft_operation *operation = unfused(self->device, graph, 1);
	struct log *log;

	/* The set-up that is cached from before the listener must not hide them. */
	MUST(BIND(operation, pair(self->device)));
	log = log_of(graph, NODE_EVENTS);
	MUST(BIND(operation, pair(self->device)) || run_once(operation));
	EXPECT_STREQ("node:neg kernel:neg kernel-end:neg node-end:neg node:view node-end:view "
		     "node:abs kernel:abs kernel-end:abs node-end:abs ",
		     log->text);
}

static void tap_neg(const struct weft_event *event, void *context)
{
	float *seen = context;

	if (event->kind == WEFT_EVENT_TAPPED) {
		memcpy(seen + (event->flags & WEFT_EVENT_FLAG_OUTPUT ? 2 : 0), event->data,
		       2 * sizeof(float));
	} else if (!strcmp(event->node->id, "neg")) {
		MUST(weft_event_tap(event, 0, 0));
		MUST(weft_event_tap(event, 0, 1) != -ENODATA);
		seen[4] = (float)weft_event_tap(event, WEFT_EVENT_FLAG_OUTPUT, 0);
	}
}

TEST_F(on, a_listener_adds_commands_that_show_a_node_s_tensors)
{
	struct weft_graph *graph = chain();
	struct weft_operation *operation = unfused(self->device, graph, 1);
	struct weft_tensor *x = pair(self->device);
	float seen[5] = { 0 };

	listen_to(graph, BIT(KERNEL_END) | BIT(TAPPED), tap_neg, seen);
	MUST(BIND(operation, x) || run_once(operation));
	EXPECT_TRUE(seen[0] == 3 && seen[1] == -4 && seen[2] == -3 && seen[3] == 4 && !seen[4]);
	floats_of(x)[0] = 7;
	MUST(weft_capture_run(CAPTURE(operation, operation), new_queue(self->device), NULL));
	EXPECT_TRUE(seen[0] == 7 && seen[2] == -7);
	EXPECT_TRUE(HOLDS(output_of(operation, 0), 7, 4));

	/* Fused into the next, it is never stored. */
	graph = graph_in(NULL);
	giving(graph, VALUES(NODE(graph, "Abs", "abs",
				  NODE(graph, "Neg", "neg", add_input(graph, ANYTHING)))));
	listen_to(graph, BIT(NODE_START), tap_neg, seen);
	MUST(BIND(operation_of(model_of(self->device, graph, NULL)), x));
	EXPECT_EQ((int)seen[4], -ENODATA);
}

TEST_F(on, every_run_and_replay_times_its_kernels_before_it_finishes)
{
	static const char each[] = "start before:neg after:neg before:abs after:abs finished ";
	struct weft_graph *graph = chain();
	struct weft_operation *operation = unfused(self->device, graph, 1);
	struct weft_queue *queue = new_queue(self->device);
	struct weft_capture *capture;
	struct log *log;

	MUST(BIND(operation, pair(self->device)));
	capture = CAPTURE(operation);
	log = log_of(graph, RUN_EVENTS | KERNEL_EVENTS);
	for (int way = 0; way < 4; way++) {
		const struct weft_event *neg = &log->events[2], *abs = &log->events[4];

		MUST(way == 0 ? weft_operation_run(operation, queue) :
		     way == 1 ? weft_operation_launch(operation, queue, NULL) :
		     way == 2 ? weft_capture_run(capture, queue, NULL) :
				weft_capture_launch(capture, queue, NULL, NULL));
		weft_listener_flush(log->listener);
		ASSERT_STREQ(each, log->text);
		EXPECT_TRUE(neg->time.start_ns && neg->time.start_ns <= neg->time.end_ns);
		EXPECT_TRUE(neg->time.end_ns <= abs->time.start_ns);
		EXPECT_EQ(log->events[5].flags,
			  WEFT_EVENT_FLAG_DEVICE_DONE | (way % 2 ? 0 : WEFT_EVENT_FLAG_WAITED));
		forget(log);
	}
}

TEST_F(on, only_a_kernel_that_waited_for_another_stream_says_so)
{
	for (uint32_t streams = 1; streams <= 2; streams++) {
		struct weft_graph *graph = diamond();
		struct log *log = log_of(graph, BIT(AFTER_WAIT));
		struct weft_operation *operation = unfused(self->device, graph, streams);

		MUST(BIND(operation, new_tensor(self->device, FLOATS(WIDE, WIDE), NULL)));
		MUST(run_once(operation));
		EXPECT_STREQ(streams == 1 ? "" : "waited:meet ", log->text);
	}
}

TEST_F(on, the_next_run_may_start_before_one_has_finished)
{
	struct weft_graph *graph = chain();
	struct log *log = log_of(graph, RUN_EVENTS);
	struct weft_operation *operation = unfused(self->device, graph, 1);
	struct gate gate;

	MUST(BIND(operation, pair(self->device)));
	gate = closed_gate(self->device);
	for (int i = 0; i < 2; i++)
		MUST(weft_operation_launch(operation, gate.queue, NULL));
	open_gate(&gate);
	weft_listener_flush(log->listener);
	EXPECT_STREQ("start start finished finished ", log->text);
	EXPECT_EQ(log->events[0].run + log->events[1].run, log->events[2].run + log->events[3].run);
}

TEST_F(on, a_failed_run_names_its_node_and_the_graph_runs_again)
{
	int64_t *index;
	struct weft_operation *operation = fallible(self->device, number(self->device, 0), &index);
	struct log *log = log_of(weft_operation_graph(operation), RUN_EVENTS | KERNEL_EVENTS);

	EXPECT_ERROR(-ERANGE, "node \"Gather\"", run_once(operation));
	MUST(weft_operation_launch(operation, new_queue(self->device), NULL));
	weft_listener_flush(log->listener);
	EXPECT_NE(strstr(log->message, "node \"Gather\" (Gather): index 7"), NULL);
	EXPECT_EQ(log->events[3].status, -ERANGE);
	*index = 0;
	EXPECT_EQ(run_once(operation), 0);
	EXPECT_STREQ("start failed start failed start before:Gather after:Gather finished ",
		     log->text);
}

/* Negates its input twice, by a loop whose body is left in *@body. */
static struct weft_graph *looping(struct weft_graph **body)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *x = add_input(graph, ANYTHING), *going, *turns;

	*body = graph_in(graph);
	add_input(*body, ANYTHING);
	going = add_input(*body, ANYTHING);
	giving(*body, VALUES(going, NODE(*body, "Neg", "inner", add_input(*body, ANYTHING))));
	turns = add_constant(graph, (struct weft_type){ WEFT_INT64 }, &(int64_t){ 2 });
	return giving(graph, VALUES(add_node(graph, SIZED(weft_node_desc, "Loop", "loop",
							  VALUES(turns, NULL, x),
							  ATTRIBUTES(BODY("body", *body))))));
}

TEST_F(on, a_loop_s_body_is_announced_and_has_listeners_and_runs_of_its_own)
{
	struct weft_graph *body, *graph = looping(&body);
	struct log *outer = log_of(graph, BIT(SUBGRAPH) | RUN_EVENTS | BIT(AFTER_KERNEL));
	struct log *inner = log_of(body, BIT(SUBGRAPH) | RUN_EVENTS);
	struct weft_operation *operation = unfused(self->device, graph, 1);

	MUST(BIND(operation, pair(self->device)) || run_once(operation));
	EXPECT_EQ(strncmp(outer->text, "subgraph:body start ", 20), 0);
	EXPECT_EQ(outer->events[0].subgraph, body);
	EXPECT_EQ(strstr(outer->text, "inner"), NULL);
	EXPECT_EQ(outer->events[outer->count - 1].flags,
		  WEFT_EVENT_FLAG_WAITED | WEFT_EVENT_FLAG_DEVICE_DONE);
	EXPECT_STREQ("start finished start finished ", inner->text);
	EXPECT_STREQ("graph/loop", inner->operation);
	EXPECT_EQ(inner->events[1].flags, 0);
}

TEST_F(on, a_nested_graph_that_is_compiled_in_place_inherits_no_listener)
{
	struct weft_graph *body = chain(), *graph = graph_in(NULL);
	uint64_t kinds = BIT(SUBGRAPH) | BIT(NODE_START) | BIT(AFTER_KERNEL);
	struct log *outer = log_of(graph, kinds), *inner = log_of(body, kinds);
	struct weft_value *x = add_input(graph, ANYTHING);
	struct weft_operation *operation;

	x = add_node(graph, SIZED(weft_node_desc, "weft::Call", "f", VALUES(x),
				  ATTRIBUTES(BODY("body", body))));
	operation = unfused(self->device, giving(graph, VALUES(x)), 1);
	MUST(BIND(operation, pair(self->device)) || run_once(operation));
	EXPECT_STREQ("subgraph:body node:f ", outer->text);
	EXPECT_STREQ("node:f/neg node:f/view node:f/abs after:f/neg after:f/abs ", inner->text);
}

TEST_F(on, a_dry_run_plans_and_records_but_runs_nothing)
{
	struct weft_graph *graph = chain();
	struct weft_operation *operation = unfused(self->device, graph, 1);
	struct log *log = log_of(graph, BIT(KERNEL_START) | BIT(MEMORY_PLANNED) | RUN_EVENTS);
	uint64_t submits;

	EXPECT_ERROR(-EINVAL, "not been set up", weft_operation_dry_run(operation));
	MUST(BIND(operation, pair(self->device)));
	forget(log);
	submits = info_of(self->device).nr_submits;
	ASSERT_EQ(weft_operation_dry_run(operation), 0);
	EXPECT_EQ(strncmp(log->text, "kernel:neg kernel:abs memory memory ", 36), 0);
	EXPECT_STREQ("start ", strstr(log->text, "start"));
	EXPECT_EQ(log->events[log->count - 1].flags, WEFT_EVENT_FLAG_DRY_RUN);
	EXPECT_EQ(info_of(self->device).nr_submits, submits);
	EXPECT_TRUE(HOLDS(output_of(operation, 0), 0, 0));
}

TEST_F(on, the_host_s_calls_are_spans)
{
	struct weft_graph *graph = chain();
	struct log *log = log_of(graph, BIT(HOST_SPAN));
	struct weft_operation *operation = unfused(self->device, graph, 1);

	MUST(weft_operation_setup(operation, &FLOATS(1, 2), 1));
	MUST(weft_operation_execute(operation, SIZED(weft_arguments, TENSORS(pair(self->device))),
				    new_queue(self->device), NULL));
	EXPECT_STREQ("span:setup span:prepare span:launch span:execute ", log->text);
	EXPECT_LE(log->events[3].time.start_ns, log->events[1].time.start_ns);
	EXPECT_GE(log->events[3].time.end_ns, log->events[2].time.end_ns);
}

struct churn {
	struct weft_graph *graph;
	atomic_bool stop;
};

static void touch(const struct weft_event *event, void *count)
{
	++*(atomic_int *)count;
}

/* The counter dies with each listener, so a late callback is a fault that the sanitisers see. */
static void *come_and_go(void *context)
{
	struct churn *churn = context;

	while (!churn->stop) {
		atomic_int *count = calloc(1, sizeof(*count));
		struct weft_listener *listener;

		MUST(weft_graph_listen(churn->graph, WEFT_ALL_EVENTS, touch, count, &listener));
		sched_yield();
		weft_listener_release(listener);
		free(count);
	}
	return NULL;
}

TEST_F(on, listeners_come_and_go_while_another_thread_runs)
{
	struct churn churn = { chain() };
	struct weft_operation *operation = unfused(self->device, churn.graph, 1);
	struct weft_tensor *x = pair(self->device), *y = pair(self->device);
	struct weft_queue *queue = new_queue(self->device);
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, come_and_go, &churn));
	for (int i = 0; i < 100; i++) {
		MUST(bind_all(operation, &x, 1, &y, 1));
		MUST(weft_operation_launch(operation, queue, NULL));
		MUST(weft_operation_run(operation, queue));
	}
	churn.stop = true;
	MUST(pthread_join(thread, NULL));
	EXPECT_TRUE(HOLDS(y, 3, 4));
}

TEST_HARNESS_MAIN
