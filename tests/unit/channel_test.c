// SPDX-License-Identifier: MIT
/* Channels within one process, on any kind of device. */
#include <pthread.h>

#include "task_fixture.h"

static bool copies(const struct weft_endpoint *endpoint)
{
	return about(endpoint).flags & WEFT_ENDPOINT_COPY;
}

static float *map(struct weft_endpoint *endpoint)
{
	void *data;

	MUST(weft_endpoint_map(endpoint, NULL, &data));
	MUST(weft_endpoint_unmap(endpoint));
	return data;
}

static float *element(struct weft_endpoint *endpoint, int64_t row, int64_t column)
{
	void *data;

	MUST(weft_endpoint_map(endpoint, &(struct weft_channel_span){ { row, column }, { 1, 1 } },
			       &data));
	MUST(weft_endpoint_unmap(endpoint));
	return data;
}

/* A whole turn of a producer of a matrix on the host. */
static void fill(struct weft_endpoint *endpoint, float first)
{
	const struct weft_type type = about(endpoint).layout.type;

	for (int64_t i = 0; i < type.dims[0] * type.dims[1]; i++)
		*element(endpoint, i / type.dims[1], i % type.dims[1]) = first + (float)i;
	MUST(weft_endpoint_finish(endpoint, NULL));
}

/* The turns of a consumer and a producer on a device: out = in + in. */
static void double_on_device(struct weft_device *device, struct weft_endpoint *out,
			     struct weft_endpoint *in)
{
	struct weft_tensor *tensor = weft_endpoint_tensor(in);
	struct weft_operation *operation = binary("Add", weft_endpoint_tensor(out), tensor, tensor);
	struct weft_fence *fence;

	for (int i = 0; i < 2; i++) {
		MUST(weft_endpoint_acquire(i ? out : in, &fence));
		MUST(keep_fence(fence) && weft_fence_wait(fence, WEFT_FOREVER));
	}
	MUST(weft_operation_launch(operation, new_queue(device), &fence));
	MUST(weft_endpoint_finish(in, keep_fence(fence)));
	MUST(weft_endpoint_finish(out, fence));
}

TEST_F(on, nested_views_share_their_root_s_buffer)
{
	struct weft_channel *batch = new_channel(FLOATS(4, 4)), *view;
	struct weft_channel *top = view_of(batch, (struct weft_channel_span){ { 0, 0 }, { 2, 4 } });
	struct weft_channel *bottom =
		view_of(batch, (struct weft_channel_span){ { 2, 0 }, { 2, 4 } });
	struct weft_channel *left =
		view_of(bottom, (struct weft_channel_span){ { 0, 0 }, { 2, 1 } });
	struct weft_channel *right =
		view_of(bottom, (struct weft_channel_span){ { 0, 1 }, { 2, 3 } });
	const float expected[] = { 0, 1, 2, 3, 4, 5, 6, 7, 10, 20, 21, 22, 11, 23, 24, 25 };
	struct weft_endpoint *ends[5];
	float *data;

	EXPECT_ERROR(-ERANGE, "3 elements from 0 leave axis 0, which has 2",
		     weft_channel_create_view(
			     bottom, &(struct weft_channel_span){ { 0 }, { 3, 1 } }, &view));
	ASSERT_EQ(0, CONNECT(ends, ENDPOINT(top, PRODUCES), ENDPOINT(left, PRODUCES),
			     ENDPOINT(right, PRODUCES), ENDPOINT(batch, self->device),
			     ENDPOINT(bottom, self->device)));
	data = floats_of(weft_endpoint_tensor(ends[3]));
	EXPECT_FALSE(copies(ends[3]) || copies(ends[4]));
	EXPECT_EQ(data + 8, floats_of(weft_endpoint_tensor(ends[4])));
	EXPECT_EQ(data + 9, map(ends[2]));
	fill(ends[0], 0);
	fill(ends[1], 10);
	fill(ends[2], 20);
	for (int i = 0; i < 16; i++)
		EXPECT_EQ((int)expected[i], (int)data[i]);
}

struct offerer {
	struct weft_buffer *buffer;
	uint64_t offset;
	int status;
	int asked; /* as which in line */
	struct weft_endpoint_info info;
};

static int nr_asked;

static int offer(const struct weft_endpoint_info *info, struct weft_region *region, void *context)
{
	struct offerer *offerer = context;

	offerer->asked = ++nr_asked;
	offerer->info = *info;
	*region = (struct weft_region){ offerer->buffer, offerer->offset, info->buffer_size };
	return offerer->status;
}

#define OFFERS(offerer) .offer = offer, .context = &(offerer)

static struct weft_buffer *new_buffer(struct weft_device *device, uint64_t size, char **data)
{
	struct weft_buffer *buffer;

	MUST(weft_buffer_create(device, size, 0, &buffer));
	MUST(weft_buffer_map(buffer, (void **)data));
	return keep_buffer(buffer);
}

TEST_F(on, connecting_checks_every_endpoint_first_and_changes_nothing)
{
	struct weft_channel *first = new_channel(FLOATS(2, 4)), *second = new_channel(FLOATS(2, 4));
	struct weft_channel *top = view_of(second, (struct weft_channel_span){ { 0 }, { 1, 4 } });
	struct weft_channel *bottom =
		view_of(second, (struct weft_channel_span){ { 1 }, { 1, 4 } });
	struct offerer willing = { 0 }, failing = { .status = -EDOM }, small = { 0 };
	struct weft_endpoint *ends[4] = { NULL };
	char *data;

#define REFUSED(err, text, ...)                                                               \
	EXPECT_ERROR(err, text,                                                               \
		     CONNECT(ends,                                                            \
			     ENDPOINT(first, PRODUCES, OFFERS(willing), .alignment = { 64 }), \
			     ENDPOINT(top, PRODUCES), __VA_ARGS__))
	REFUSED(-EINVAL, "endpoint 2 has no channel", ENDPOINT(NULL));
	REFUSED(-EINVAL, "unknown flags", ENDPOINT(top, .flags = WEFT_ENDPOINT_COPY));
	REFUSED(-EINVAL, "not a power of two", ENDPOINT(top, .alignment = { 3 }));
	REFUSED(-EINVAL, "axis that its channel lacks", ENDPOINT(top, .alignment = { 0, 0, 2 }));
	REFUSED(-E2BIG, "", ENDPOINT(top, .alignment = { 1u << 30, 1u << 30 }));
	REFUSED(-EINVAL, "needs an accel node", ENDPOINT(top, .flags = WEFT_ENDPOINT_REMOTE));
	REFUSED(-EINVAL, "endpoints 1 and 2 write the same", ENDPOINT(second, PRODUCES));
	REFUSED(-EINVAL, "nothing produces what endpoint 2", ENDPOINT(bottom));
	EXPECT_ERROR(-EINVAL, "not 1025", weft_channel_connect(&ENDPOINT(top), 1025, ends));
	EXPECT_EQ(0, willing.asked);

	small.buffer = new_buffer(self->device, 31, &data);
	REFUSED(-EDOM, "offer of endpoint 2 failed", ENDPOINT(top, OFFERS(failing)));
	REFUSED(-EINVAL, "too small", ENDPOINT(top, OFFERS(small)));
	EXPECT_EQ(NULL, ends[0]);

	ASSERT_EQ(0, CONNECT(ends, ENDPOINT(first, PRODUCES)));
	EXPECT_EQ(32, about(ends[0]).buffer_size);
	EXPECT_ERROR(-EISCONN, "endpoint 1",
		     CONNECT(ends, ENDPOINT(top, PRODUCES), ENDPOINT(first, PRODUCES)));
	EXPECT_EQ(-EISCONN, CONNECT(ends, ENDPOINT(first, PRODUCES)));
	EXPECT_EQ(0, CONNECT(ends, ENDPOINT(top, PRODUCES), ENDPOINT(second)));
}

TEST_F(on, the_largest_alignment_wins_and_endpoints_learn_their_numbers)
{
	struct weft_channel *channel = new_channel(FLOATS(3, 5, 3));
	struct weft_channel *last =
		view_of(channel, (struct weft_channel_span){ { 2 }, { 1, 5, 3 } });
	struct weft_endpoint_info info;
	struct offerer asked = { 0 };
	struct weft_endpoint *ends[3];

	ASSERT_EQ(0, CONNECT(ends, ENDPOINT(channel, PRODUCES, .alignment = { 2, 2, 16 }),
			     ENDPOINT(last, .alignment = { 1, 8, 4 }, OFFERS(asked)),
			     ENDPOINT(channel)));
	info = about(ends[1]);
	EXPECT_EQ(4 * 8 * 16 * 4, info.buffer_size);
	EXPECT_TRUE(info.layout.strides[0] == 512 && info.layout.strides[1] == 64 &&
		    info.layout.strides[2] == 4);
	EXPECT_EQ(1024, info.layout.offset);
	EXPECT_EQ(0, (uintptr_t)map(ends[0]) & 63);
	EXPECT_TRUE(info.nr_writers == 1 && info.nr_readers == 2);
	EXPECT_TRUE(asked.info.nr_writers == 1 && asked.info.nr_readers == 2 &&
		    asked.info.buffer_size == info.buffer_size);
}

TEST_F(on, producers_then_consumers_offer_the_buffer_before_the_caller_s_memory_is_used)
{
	_Alignas(16) float memory[8];
	const struct weft_channel_desc desc = { sizeof(desc), FLOATS(2, 4), memory,
						sizeof(memory) };

	for (int taker = 0; taker <= 4; taker++) {
		struct offerer offerers[4] = { 0 };
		struct weft_channel *channel, *halves[2];
		struct weft_endpoint *ends[4];
		char *data[5] = { [4] = (char *)memory };

		ASSERT_EQ(0, weft_channel_create(&desc, &channel));
		keep_channel(channel);
		for (int i = 0; i < 2; i++)
			halves[i] = view_of(channel, (struct weft_channel_span){ { i }, { 1, 4 } });
		for (int i = taker; i < 4; i++) {
			offerers[i].buffer = new_buffer(self->device, 64, &data[i]);
			offerers[i].offset = 16;
			data[i] += 16;
		}
		nr_asked = 0;
		ASSERT_EQ(0, CONNECT(ends, ENDPOINT(channel, OFFERS(offerers[2])),
				     ENDPOINT(halves[0], PRODUCES, OFFERS(offerers[0])),
				     ENDPOINT(channel, OFFERS(offerers[3])),
				     ENDPOINT(halves[1], PRODUCES, OFFERS(offerers[1]))));
		for (int i = 0; i < 4; i++)
			EXPECT_EQ(i <= taker ? i + 1 : 0, offerers[i].asked);
		EXPECT_EQ(data[taker] + 16, (char *)map(ends[3]));
	}
}

TEST_F(on, the_caller_s_memory_is_shared_or_else_copied_and_the_endpoint_says_so)
{
	static _Alignas(16) float memory[2][8];
	bool wraps = info_of(self->device).features & WEFT_DEVICE_WRAPS;
	struct weft_channel *channels[2];
	struct weft_endpoint *ends[4];

	for (int i = 0; i < 2; i++) {
		const struct weft_channel_desc desc = { sizeof(desc), FLOATS(2, 4), memory[i], 32 };

		ASSERT_EQ(0, weft_channel_create(&desc, &channels[i]));
		keep_channel(channels[i]);
	}
	EXPECT_ERROR(-ENOSPC, "needs 64 bytes",
		     CONNECT(ends, ENDPOINT(channels[0], PRODUCES, .alignment = { 4 })));
	ASSERT_EQ(0, CONNECT(ends, ENDPOINT(channels[0], PRODUCES),
			     ENDPOINT(channels[0], self->device),
			     ENDPOINT(channels[1], self->device, PRODUCES), ENDPOINT(channels[1])));
	EXPECT_EQ(!wraps, copies(ends[1]));
	EXPECT_EQ(wraps, floats_of(weft_endpoint_tensor(ends[2])) == memory[1]);
	fill(ends[0], 1);
	double_on_device(self->device, ends[2], ends[1]);
	EXPECT_EQ(&memory[1][0], map(ends[3]));
	EXPECT_EQ(16, (int)memory[1][7]);
}

TEST_F(on, views_that_operations_cannot_bind_are_copied)
{
	struct weft_channel *in = new_channel(FLOATS(3, 4)), *out = new_channel(FLOATS(3, 4));
	const struct weft_channel_span spans[] = { { { 1, 1 }, { 2, 2 } }, { { 0, 2 }, { 2, 2 } } };
	struct weft_endpoint *ends[5];

	ASSERT_EQ(0,
		  CONNECT(ends, ENDPOINT(in, PRODUCES),
			  ENDPOINT(view_of(in, spans[0]), self->device),
			  ENDPOINT(view_of(out, spans[1]), self->device, PRODUCES), ENDPOINT(out),
			  ENDPOINT(view_of(in, (struct weft_channel_span){ { 0, 1 }, { 1, 2 } }),
				   self->device)));
	EXPECT_TRUE(copies(ends[1]) && copies(ends[2]) && copies(ends[4]) && !copies(ends[0]));
	fill(ends[0], 0);
	double_on_device(self->device, ends[2], ends[1]);
	for (int i = 0; i < 12; i++)
		EXPECT_EQ(i < 8 && i % 4 >= 2 ? 2 * (i + 3) : 0, (int)map(ends[3])[i]);
}

TEST_F(on, another_device_shares_the_buffer_if_it_can)
{
	struct weft_channel *in = new_channel(FLOATS(2, 4)), *middle = new_channel(FLOATS(2, 4));
	struct weft_device *second = keep_device(open_chosen());
	struct weft_channel *out = new_channel(FLOATS(2, 4));
	struct weft_endpoint *ends[6];

	ASSERT_EQ(0, CONNECT(ends, ENDPOINT(in, PRODUCES), ENDPOINT(in, self->device),
			     ENDPOINT(middle, self->device, PRODUCES), ENDPOINT(middle, second),
			     ENDPOINT(out, second, PRODUCES), ENDPOINT(out)));
	EXPECT_EQ(!(info_of(second).features & WEFT_DEVICE_SHARES), copies(ends[3]));
	fill(ends[0], 1);
	double_on_device(self->device, ends[2], ends[1]);
	double_on_device(second, ends[4], ends[3]);
	EXPECT_EQ(32, (int)map(ends[5])[7]);
}

TEST_F(on, scalars_and_empty_tensors_pass_too)
{
	struct weft_channel *scalar = new_channel((struct weft_type){ WEFT_FLOAT32 });
	struct weft_channel *empty = new_channel(FLOATS(0, 3));
	struct weft_endpoint *ends[4];
	struct weft_fence *fence;

	ASSERT_EQ(0, CONNECT(ends, ENDPOINT(scalar, PRODUCES), ENDPOINT(scalar, self->device),
			     ENDPOINT(empty, PRODUCES, .alignment = { 2, 4 }),
			     ENDPOINT(empty, self->device)));
	*map(ends[0]) = 5;
	EXPECT_EQ(5, (int)*floats_of(weft_endpoint_tensor(ends[1])));
	EXPECT_EQ(-EAGAIN, weft_endpoint_acquire(ends[3], &fence));
	fill(ends[2], 0);
	EXPECT_EQ(0, weft_endpoint_acquire(ends[3], &fence));
}

TEST_F(on, spans_are_bounds_checked_and_unbalanced_maps_reported)
{
	struct weft_channel *channel = new_channel(FLOATS(4, 4));
	struct weft_channel *view =
		view_of(channel, (struct weft_channel_span){ { 1, 1 }, { 2, 2 } });
	const struct weft_channel_span bad[] = { { { 0, 1 }, { 1, 2 } },
						 { { -1, 0 }, { 1, 1 } },
						 { { 0, 0 }, { 1, -1 } },
						 { { INT64_MAX, 0 }, { INT64_MAX, 1 } } };
	struct weft_endpoint *ends[2];
	struct weft_fence *fence;
	void *data;

	ASSERT_EQ(0, CONNECT(ends, ENDPOINT(view, PRODUCES), ENDPOINT(channel, self->device)));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_ERROR(-ERANGE, "leave axis", weft_endpoint_map(ends[0], &bad[i], &data));
	EXPECT_ERROR(-EINVAL, "more often", weft_endpoint_unmap(ends[0]));
	ASSERT_EQ(0, weft_endpoint_map(ends[0], NULL, &data));
	ASSERT_EQ(0, weft_endpoint_map(ends[0], NULL, &data));
	EXPECT_EQ(0, weft_endpoint_unmap(ends[0]));
	EXPECT_ERROR(-EINVAL, "1 of its maps still open", weft_endpoint_finish(ends[0], NULL));
	EXPECT_EQ(0, weft_endpoint_unmap(ends[0]));
	EXPECT_ERROR(-EINVAL, "mapped, not acquired", weft_endpoint_acquire(ends[0], &fence));
	EXPECT_EQ(0, weft_endpoint_finish(ends[0], NULL));
	EXPECT_ERROR(-EINVAL, "acquired, not mapped", weft_endpoint_map(ends[1], NULL, &data));
}

TEST_F(on, access_out_of_turn_is_refused)
{
	struct weft_channel *channel = new_channel(FLOATS(1, 1));
	struct weft_endpoint *ends[3];
	void *data;

	ASSERT_EQ(0,
		  CONNECT(ends, ENDPOINT(channel, PRODUCES), ENDPOINT(channel), ENDPOINT(channel)));
	EXPECT_ERROR(-EAGAIN, "1 of the endpoint's 1", weft_endpoint_map(ends[1], NULL, &data));
	EXPECT_EQ(-EAGAIN, weft_endpoint_finish(ends[1], NULL));
	fill(ends[0], 0);
	EXPECT_EQ(0, weft_endpoint_finish(ends[1], NULL));
	EXPECT_ERROR(-EBUSY, "has finished this run", weft_endpoint_map(ends[0], NULL, &data));
	EXPECT_EQ(-EBUSY, weft_endpoint_finish(ends[0], NULL));
	EXPECT_EQ(-EBUSY, weft_endpoint_finish(ends[1], NULL));
	EXPECT_EQ(0, weft_endpoint_finish(ends[2], NULL));

	weft_endpoint_abort(ends[1]);
	weft_endpoint_abort(ends[0]);
	EXPECT_ERROR(-EPIPE, "gave up", weft_endpoint_map(ends[2], NULL, &data));
	EXPECT_EQ(0, weft_endpoint_finish(ends[2], NULL));
	fill(ends[0], 3);
	EXPECT_EQ(3, (int)*map(ends[1]));
}

static void count(void *counter)
{
	++*(int *)counter;
}

#define COUNTS(counter) .ready = count, .context = &(counter)

TEST_F(on, each_consumer_is_called_once_in_every_run_when_its_last_producer_finishes)
{
	struct weft_channel *batch = new_channel(FLOATS(2, 4)), *mask = new_channel(FLOATS(1, 1));
	struct weft_channel *top = view_of(batch, (struct weft_channel_span){ { 0 }, { 1, 4 } });
	struct weft_channel *bottom = view_of(batch, (struct weft_channel_span){ { 1 }, { 1, 4 } });
	int of_top = 0, of_batch = 0, of_both = 0, feeder = 0;
	struct weft_endpoint *ends[7];

	ASSERT_EQ(0,
		  CONNECT(ends, ENDPOINT(top, PRODUCES), ENDPOINT(bottom, PRODUCES, COUNTS(feeder)),
			  ENDPOINT(mask, PRODUCES, COUNTS(feeder)), ENDPOINT(top, COUNTS(of_top)),
			  ENDPOINT(batch, COUNTS(of_batch)), ENDPOINT(batch, COUNTS(of_both)),
			  ENDPOINT(mask, COUNTS(of_both))));
	for (int run = 0; run < 3; run++) {
		fill(ends[0], 0);
		EXPECT_TRUE(of_top == run + 1 && of_batch == run && of_both == run);
		fill(ends[1], 0);
		EXPECT_TRUE(of_top == run + 1 && of_batch == run + 1 && of_both == run);
		fill(ends[2], 0);
		EXPECT_TRUE(of_top == run + 1 && of_batch == run + 1 && of_both == run + 1);
		for (int i = 3; i < 7; i++) {
			EXPECT_EQ(run, feeder);
			EXPECT_EQ(0, weft_endpoint_finish(ends[i], NULL));
		}
		EXPECT_EQ(run + 1, feeder);
	}
}

struct player {
	struct weft_endpoint *endpoint;
	int left;
	sem_t turn;
};

static void play(void *context)
{
	struct player *player = context;

	if (player->left-- > 0)
		MUST(weft_endpoint_finish(player->endpoint, NULL));
}

TEST_F(on, callbacks_may_take_their_turns_without_growing_the_stack)
{
	struct player players[2] = { { .left = 200000 }, { .left = 200000 } };
	struct weft_channel *channel = new_channel(FLOATS(1));
	struct weft_endpoint *ends[2];

	ASSERT_EQ(0,
		  CONNECT(ends, ENDPOINT(channel, PRODUCES, .ready = play, .context = &players[0]),
			  ENDPOINT(channel, .ready = play, .context = &players[1])));
	players[0].endpoint = ends[0];
	players[1].endpoint = ends[1];
	play(&players[0]);
	EXPECT_EQ(0, players[1].left);
}

#define NR_FRAMES 300

static void post_turn(void *context)
{
	sem_post(&((struct player *)context)->turn);
}

static void *produce_frames(void *context)
{
	struct player *player = context;

	for (int frame = 0; frame < NR_FRAMES; frame++) {
		fill(player->endpoint, (float)frame);
		sem_wait(&player->turn);
	}
	return NULL;
}

TEST_F(on, threads_hand_frames_over_in_turn)
{
	struct weft_channel *batch = new_channel(FLOATS(2, 1));
	struct weft_endpoint_desc descs[3];
	struct weft_endpoint *ends[3];
	struct player players[3];
	pthread_t threads[2];

	for (int i = 0; i < 3; i++) {
		sem_init(&players[i].turn, 0, 0);
		descs[i] = ENDPOINT(
			i < 2 ? view_of(batch, (struct weft_channel_span){ { i }, { 1, 1 } }) :
				batch,
			.flags = i < 2 ? WEFT_ENDPOINT_PRODUCER : 0, .ready = post_turn,
			.context = &players[i]);
	}
	ASSERT_EQ(0, connect_all(descs, 3, ends));
	for (int i = 0; i < 2; i++) {
		players[i].endpoint = ends[i];
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, produce_frames, &players[i]));
	}
	for (int frame = 0; frame < NR_FRAMES; frame++) {
		sem_wait(&players[2].turn);
		EXPECT_EQ(2 * frame, (int)(map(ends[2])[0] + map(ends[2])[1]));
		EXPECT_EQ(0, weft_endpoint_finish(ends[2], NULL));
	}
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(0, pthread_join(threads[i], NULL));
}

TEST_F(on, a_consumer_waits_for_the_fences_of_all_its_producers)
{
	enum {
		COUNT = WEFT_MAX_WAITS + 6
	};
	struct weft_channel *batch = new_channel(FLOATS(COUNT, 4));
	struct gate gates[] = { closed_gate(self->device), closed_gate(self->device) };
	struct weft_endpoint_desc descs[COUNT + 2];
	struct weft_endpoint *ends[COUNT + 2];
	struct weft_fence *fence;
	void *data;

	for (int i = 0; i < COUNT; i++)
		descs[i] = ENDPOINT(view_of(batch, (struct weft_channel_span){ { i }, { 1, 4 } }),
				    self->device, PRODUCES);
	descs[COUNT] = ENDPOINT(batch, self->device);
	descs[COUNT + 1] = ENDPOINT(batch);
	ASSERT_EQ(0, connect_all(descs, COUNT + 2, ends));
	for (int i = 0; i < COUNT; i++)
		ASSERT_EQ(0, weft_endpoint_finish(ends[i], gates[i > 0].fence));
	ASSERT_EQ(0, weft_endpoint_acquire(ends[COUNT], &fence));
	open_gate(&gates[1]);
	EXPECT_EQ(-ETIME, weft_fence_wait(keep_fence(fence), 20000000));

	EXPECT_EQ(0, weft_fence_cancel(gates[0].fence));
	open_gate(&gates[0]);
	EXPECT_EQ(-ECANCELED, weft_fence_wait(fence, WEFT_FOREVER));
	EXPECT_ERROR(-EPIPE, "was cancelled", weft_endpoint_map(ends[COUNT + 1], NULL, &data));
}

TEST_F(on, a_producer_waits_for_the_last_run_s_readers_but_does_not_fail_with_them)
{
	struct weft_channel *channel = new_channel(FLOATS(1));
	struct gate gate = closed_gate(self->device);
	struct weft_endpoint *ends[2];
	struct weft_fence *fence;

	ASSERT_EQ(0, CONNECT(ends, ENDPOINT(channel, self->device, PRODUCES),
			     ENDPOINT(channel, self->device)));
	ASSERT_EQ(0, weft_endpoint_acquire(ends[0], &fence));
	EXPECT_EQ(NULL, fence);
	ASSERT_EQ(0, weft_endpoint_finish(ends[0], NULL));
	ASSERT_EQ(0, weft_endpoint_finish(ends[1], gate.endless));
	ASSERT_EQ(0, weft_endpoint_acquire(ends[0], &fence));
	EXPECT_EQ(-ETIME, weft_fence_wait(keep_fence(fence), 10000000));
	open_gate(&gate);
	EXPECT_EQ(0, weft_fence_wait(fence, WEFT_FOREVER));
}

TEST_HARNESS_MAIN
