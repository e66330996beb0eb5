// SPDX-License-Identifier: MIT
/* Bounded pools of tensors, and their defragmentation. */
#include "graph_fixture.h"

#define UNIT (WEFT_POOL_ALIGNMENT / (int)sizeof(float))
#define NR_UNITS 4

struct filled {
	struct weft_pool *pool;
	struct weft_tensor *tensors[NR_UNITS];
	struct log *log;
};

/* A pool whose units 1 and 3 hold tensors that start with those numbers, with gaps before them. */
static struct filled fragmented(struct weft_device *device)
{
	struct filled filled = { .log = log_of(NULL, 0) };

	MUST(weft_pool_create(device, (uint64_t)NR_UNITS * WEFT_POOL_ALIGNMENT, &filled.pool));
	keep_pool(filled.pool);
	MUST(weft_pool_listen(filled.pool, BIT(BEFORE_DEFRAGMENT), log_event, filled.log,
			      &filled.log->listener));
	keep_listener(filled.log->listener);
	for (int i = 0; i < NR_UNITS; i++)
		MUST(weft_pool_create_tensor(filled.pool, &FLOATS(UNIT), (float[UNIT]){ (float)i },
					     &filled.tensors[i]));
	for (int i = 0; i < NR_UNITS; i += 2) {
		weft_tensor_release(filled.tensors[i]);
		keep_tensor(filled.tensors[i + 1]);
	}
	return filled;
}

static int take(const struct filled *filled, int64_t units)
{
	struct weft_tensor *tensor;
	int err = weft_pool_create_tensor(filled->pool, &FLOATS(units * UNIT), NULL, &tensor);

	if (!err)
		MUST(floats_of(keep_tensor(tensor))[(units - 1) * UNIT] != 0);
	return err;
}

TEST_F(on, idle_tensors_are_compacted_with_their_contents_after_an_event)
{
	struct filled filled = fragmented(self->device);

	EXPECT_ERROR(-ENOMEM, "128 bytes free, and 192 are needed", take(&filled, 3));
	EXPECT_STREQ("", filled.log->text);
	EXPECT_EQ(take(&filled, 2), 0);
	EXPECT_STREQ("defragment ", filled.log->text);
	EXPECT_EQ(filled.log->events[0].bytes, 2 * WEFT_POOL_ALIGNMENT);
	EXPECT_TRUE(floats_of(filled.tensors[1])[0] == 1 && floats_of(filled.tensors[3])[0] == 3);
}

TEST_F(on, a_gap_that_fits_needs_no_defragmentation)
{
	struct filled filled = fragmented(self->device);

	EXPECT_EQ(take(&filled, 1) ?: take(&filled, 1), 0);
	EXPECT_STREQ("", filled.log->text);
}

TEST_F(on, the_child_of_a_fork_cannot_write_to_its_parent_s_pool)
{
	struct filled filled = fragmented(self->device);
	struct weft_tensor *tensor;
	int status;

	if (!fork())
		_exit(weft_pool_create_tensor(filled.pool, &FLOATS(2 * UNIT), NULL, &tensor) !=
		      -ECHILD);
	ASSERT_LT(0, wait(&status));
	EXPECT_TRUE(floats_of(filled.tensors[1])[0] == 1 && floats_of(filled.tensors[3])[0] == 3);
	EXPECT_EQ(status, 0);
}

TEST_F(on, mapped_tensors_stay_and_the_pool_tries_only_once)
{
	struct filled filled = fragmented(self->device);
	float *first = floats_of(filled.tensors[1]), *second = floats_of(filled.tensors[3]);

	EXPECT_ERROR(-ENOMEM, "between tensors in use", take(&filled, 2));
	EXPECT_STREQ("defragment ", filled.log->text);
	weft_tensor_unmap(filled.tensors[3]);
	EXPECT_EQ(take(&filled, 2), 0);
	EXPECT_EQ(floats_of(filled.tensors[1]), first);
	EXPECT_NE(floats_of(filled.tensors[3]), second);
	EXPECT_TRUE(floats_of(filled.tensors[3])[0] == 3);
}

TEST_F(on, tensors_stay_while_they_are_prepared_captured_or_in_flight)
{
	struct filled filled = fragmented(self->device);
	struct weft_tensor *sum = new_tensor(self->device, FLOATS(UNIT), NULL);
	struct weft_operation *add = binary("Add", sum, filled.tensors[1], filled.tensors[3]);
	struct gate gate = closed_gate(self->device);
	struct weft_capture *capture;
	struct weft_fence *fence;

	EXPECT_EQ(take(&filled, 2), -ENOMEM);
	MUST(weft_capture_create(&add, 1, &capture));
	MUST(BIND(add, sum, sum));
	EXPECT_EQ(take(&filled, 2), -ENOMEM);
	MUST(weft_capture_launch(capture, gate.queue, NULL, &fence));
	weft_capture_release(capture);
	EXPECT_EQ(take(&filled, 2), -ENOMEM);
	open_gate(&gate);
	MUST(weft_fence_wait(keep_fence(fence), WEFT_FOREVER));
	EXPECT_EQ(take(&filled, 2), 0);
	EXPECT_TRUE(floats_of(sum)[0] == 4);
}

static int do_nothing(void *context)
{
	return 0;
}

TEST_F(on, a_tensor_that_a_task_names_stays_only_while_the_task_graph_lives)
{
	const struct weft_task_graph_options options = { sizeof(options), WEFT_TASK_GRAPH_DERIVE };
	struct filled filled = fragmented(self->device);
	struct weft_tensor *named[] = { filled.tensors[1], filled.tensors[3] };
	const struct weft_task_desc task = { sizeof(task), "reader", .run = do_nothing,
					     .reads = named, .nr_reads = 2 };
	struct weft_task_graph *graph;

	MUST(weft_task_graph_create(&options, &graph));
	MUST(weft_task_graph_add_task(graph, &task));
	MUST(weft_task_graph_freeze(graph));
	EXPECT_EQ(take(&filled, 2), -ENOMEM);
	weft_task_graph_release(graph);
	EXPECT_EQ(take(&filled, 2), 0);
}

TEST_F(on, a_released_tensor_s_space_is_not_recycled_before_its_fence)
{
	struct filled filled = fragmented(self->device);
	struct weft_tensor *sum = new_tensor(self->device, FLOATS(UNIT), NULL), *term;
	struct weft_operation *add;
	struct gate gate;

	MUST(take(&filled, 1));
	MUST(weft_pool_create_tensor(filled.pool, &FLOATS(UNIT), (float[UNIT]){ 5 }, &term));
	add = binary("Add", sum, term, term);
	gate = closed_gate(self->device);
	MUST(weft_operation_launch(add, gate.queue, NULL));
	weft_tensor_release(term);
	MUST(BIND(add, sum, sum));
	EXPECT_ERROR(-ENOMEM, "0 bytes free", take(&filled, 1));
	open_gate(&gate);
	MUST(weft_operation_run(add, gate.queue));
	EXPECT_EQ(take(&filled, 1), 0);
	EXPECT_TRUE(floats_of(sum)[0] == 10);
}

static void *churn(void *pool)
{
	struct weft_tensor *tensors[2] = { 0 };

	for (int i = 0; i < 300; i++) {
		struct weft_tensor **tensor = &tensors[i % 2];
		float data[3 * UNIT] = { (float)i };

		if (*tensor && floats_of(*tensor)[0] != (float)(i - 2))
			return pool;
		weft_tensor_release(*tensor);
		if (weft_pool_create_tensor(pool, &FLOATS((int64_t)(1 + i % 3) * UNIT), data,
					    tensor))
			*tensor = NULL;
	}
	weft_tensor_release(tensors[0]);
	weft_tensor_release(tensors[1]);
	return NULL;
}

TEST_F(on, threads_share_a_pool)
{
	struct weft_pool *pool;
	pthread_t threads[3];
	void *failed;

	MUST(weft_pool_create(self->device, (uint64_t)10 * WEFT_POOL_ALIGNMENT, &pool));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		MUST(pthread_create(&threads[i], NULL, churn, pool));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		MUST(pthread_join(threads[i], &failed));
		EXPECT_EQ(failed, NULL);
	}
	EXPECT_EQ(take(&(struct filled){ keep_pool(pool) }, 10), 0);
}

TEST_HARNESS_MAIN
