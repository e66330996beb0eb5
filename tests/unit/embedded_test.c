// SPDX-License-Identifier: MIT
/* What only the embedded device promises: its threads, and how it allocates. */
#include <signal.h>

#include "allocations.h"
#include "checks.h"
#include "support/encode.h"

struct client {
	struct weft_device *device;
	struct weft_queue *queue;
	struct weft_region region;
	struct weft_job job;
};

static struct encoder copy_program(uint32_t repeats)
{
	struct weft_cmd_view out = DENSE(0, 0, WEFT_CMD_U8, repeats, 16), in = out;
	struct encoder encoder;

	in.offset = 16;
	out.strides[0] = in.strides[0] = 0;
	encoder_init(&encoder, 1);
	encode_copy(&encoder, out, in);
	return encoder;
}

static int client_open(struct client *client, const struct encoder *code)
{
	const struct weft_device_options options = { sizeof(options), "embedded", .threads = 1 };
	const struct weft_program_desc desc = { sizeof(desc), code->code, code->size,
						(const char *[]){ "label" }, 1 };

	*client = (struct client){
		.region = { .size = 32, .flags = WEFT_REGION_WRITE },
		.job = { sizeof(client->job), NULL, &client->region, 1 },
	};
	return weft_device_open(&options, &client->device)				 ?:
		       weft_queue_create(client->device, NULL, &client->queue)		 ?:
		       weft_buffer_create(client->device, 32, 0, &client->region.buffer) ?:
		       weft_program_create(client->device, &desc, &client->job.program);
}

static void client_close(struct client *client)
{
	weft_program_release(client->job.program);
	weft_buffer_release(client->region.buffer);
	weft_queue_release(client->queue);
	weft_device_release(client->device);
}

static int submit_and_wait(struct client *client)
{
	struct weft_fence *fence = NULL;
	int err = weft_queue_submit(client->queue, &client->job, 1, &fence) ?:
			  weft_fence_wait(fence, WEFT_FOREVER);

	weft_fence_release(fence);
	return err;
}

/* The harness's time limit fails the test if they never end. */
static void wait_for_threads(int count)
{
	while (count_threads() != count)
		usleep(1000);
}

TEST(a_run_needs_no_thread_and_no_allocation)
{
	struct encoder code = copy_program(1);
	int threads = count_threads();
	struct client client;

	ASSERT_EQ(0, client_open(&client, &code));
	ASSERT_EQ(0, weft_queue_run(client.queue, &client.job, 1));
	nr_allocations = 0;
	for (int i = 0; i < 100; i++)
		ASSERT_EQ(0, weft_queue_run(client.queue, &client.job, 1));
	EXPECT_EQ(0, (int)nr_allocations);
	EXPECT_EQ(threads, count_threads());
	client_close(&client);
	encoder_free(&code);
}

TEST(a_steady_flow_of_submits_allocates_nothing)
{
	struct encoder code = copy_program(1);
	struct weft_fence *fences[4];
	struct client client;

	ASSERT_EQ(0, client_open(&client, &code));
	for (int round = 0; round < 100; round++) {
		if (round == 1)
			nr_allocations = 0;
		for (int i = 0; i < 4; i++)
			ASSERT_EQ(0, weft_queue_submit(client.queue, &client.job, 1, &fences[i]));
		for (int i = 0; i < 4; i++) {
			ASSERT_EQ(0, weft_fence_wait(fences[i], WEFT_FOREVER));
			weft_fence_release(fences[i]);
		}
	}
	EXPECT_EQ(0, (int)nr_allocations);
	client_close(&client);
	encoder_free(&code);
}

TEST(the_worker_takes_no_signals_and_ends_with_the_device)
{
	struct encoder code = copy_program(1);
	struct client client;
	sigset_t usr1;
	int threads;

	ASSERT_EQ(0, client_open(&client, &code));
	ASSERT_EQ(0, submit_and_wait(&client));
	threads = count_threads();

	/* A thread that did not block it would be given it, and the process would die. */
	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	sigprocmask(SIG_BLOCK, &usr1, NULL);
	kill(getpid(), SIGUSR1);
	EXPECT_EQ(SIGUSR1, sigwaitinfo(&usr1, NULL));
	client_close(&client);
	wait_for_threads(threads - 1);
	encoder_free(&code);
}

TEST(the_last_job_frees_a_device_that_was_released)
{
	struct encoder code = copy_program(1 << 20);
	struct client client;
	int threads;

	ASSERT_EQ(0, client_open(&client, &code));
	ASSERT_EQ(0, weft_queue_submit(client.queue, &client.job, 1, NULL));
	threads = count_threads();
	client_close(&client);
	wait_for_threads(threads - 1);
	encoder_free(&code);
}

TEST(any_allocation_may_fail)
{
	struct encoder code = copy_program(1);
	struct client client;
	int err;

	do {
		nr_allocations = 0;
		failing_allocation++;
		err = client_open(&client, &code)			   ?:
			      weft_queue_run(client.queue, &client.job, 1) ?:
									     submit_and_wait(&client);
		if (err) {
			ASSERT_EQ(-ENOMEM, err);
			ASSERT_NE(NULL, strstr(weft_last_error(), "memory"));
		}
		client_close(&client);
	} while (nr_allocations >= failing_allocation);
	EXPECT_EQ(0, err);
	EXPECT_LT(10, (int)failing_allocation);
	encoder_free(&code);
	check_leaks();
}

TEST(large_buffers_can_have_huge_pages)
{
	struct encoder code = copy_program(1);
	struct weft_buffer *buffer;
	struct client client;
	void *data;

	ASSERT_EQ(0, client_open(&client, &code));
	ASSERT_EQ(0, weft_buffer_create(client.device, (3 << 20) + 1, 0, &buffer));
	ASSERT_EQ(0, weft_buffer_map(buffer, &data));
	EXPECT_EQ(0, (uintptr_t)data & ((2 << 20) - 1));
	weft_buffer_release(buffer);
	client_close(&client);
	encoder_free(&code);
}

TEST_HARNESS_MAIN
