// SPDX-License-Identifier: MIT
/* What <weft/base.h> promises of every kind of handle. */
#include <weft/weft.h>

#include "checks.h"

TEST(null_may_be_retained_and_released)
{
	weft_buffer_release(weft_buffer_retain(NULL));
	weft_device_release(weft_device_retain(NULL));
	weft_endpoint_release(weft_endpoint_retain(NULL));
	weft_fence_release(weft_fence_retain(NULL));
	weft_graph_release(weft_graph_retain(NULL));
	weft_operation_release(weft_operation_retain(NULL));
	weft_queue_release(weft_queue_retain(NULL));
	weft_tensor_release(weft_tensor_retain(NULL));

	weft_cache_release(NULL);
	weft_capture_release(NULL);
	weft_channel_release(NULL);
	weft_dumper_release(NULL);
	weft_listener_release(NULL);
	weft_model_release(NULL);
	weft_plan_release(NULL);
	weft_pool_release(NULL);
	weft_profiler_release(NULL);
	weft_program_release(NULL);
	weft_staging_release(NULL);
	weft_task_graph_release(NULL);
}

static void count(void *calls)
{
	++*(int *)calls;
}

TEST(a_graph_keeps_an_object_until_its_last_reference_goes)
{
	struct weft_graph *graph;
	int calls = 0;

	MUST(weft_graph_create(&graph));
	EXPECT_EQ(weft_graph_keep(graph, NULL, &calls), -EINVAL);
	MUST(weft_graph_keep(graph, count, &calls));
	weft_graph_release(weft_graph_retain(graph));
	EXPECT_EQ(calls, 0);
	weft_graph_release(graph);
	EXPECT_EQ(calls, 1);
}

TEST_HARNESS_MAIN
