// SPDX-License-Identifier: MIT
/* Channels between processes: they work on an accel node, and are refused on other devices. */
#include <sys/socket.h>

#include "task_fixture.h"

#define NR_FRAMES 4
#define REMOTE .flags = WEFT_ENDPOINT_REMOTE
#define REMOTE_PRODUCER .flags = WEFT_ENDPOINT_REMOTE | WEFT_ENDPOINT_PRODUCER

/* A layout and a descriptor, as sendmsg() and recvmsg() want them. */
struct parcel {
	struct msghdr message;
	struct iovec data;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *parcel_init(struct parcel *parcel, struct weft_channel_layout *layout)
{
	*parcel = (struct parcel){
		{ .msg_iov = &parcel->data, 1, parcel->control, sizeof(parcel->control) },
		{ layout, sizeof(*layout) },
	};
	return CMSG_FIRSTHDR(&parcel->message);
}

static void send_fd(int socket, struct weft_channel_layout *layout, int fd)
{
	struct parcel parcel;
	struct cmsghdr *header = parcel_init(&parcel, layout);

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	MUST(sendmsg(socket, &parcel.message, 0) < 0);
	close(fd);
}

static int receive_fd(int socket, struct weft_channel_layout *layout)
{
	struct parcel parcel;
	struct cmsghdr *header = parcel_init(&parcel, layout);
	int fd;

	MUST(recvmsg(socket, &parcel.message, 0) <= 0);
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}

static void hand_over(int socket, struct weft_endpoint *remote)
{
	struct weft_fence *fence;
	int fd;

	MUST(weft_endpoint_acquire(remote, &fence));
	MUST(weft_fence_export(keep_fence(fence), &fd));
	send_fd(socket, &(struct weft_channel_layout){ 0 }, fd);
}

static void take_back(int socket, struct weft_device *device, struct weft_endpoint *remote)
{
	int fd = receive_fd(socket, &(struct weft_channel_layout){ 0 });
	struct weft_fence *fence;

	MUST(weft_fence_import(device, fd, &fence));
	MUST(weft_endpoint_finish(remote, keep_fence(fence)));
	close(fd);
}

/* Squares each frame in a task graph. The last frame's producer fails. Returns the mistakes. */
static int consume(int socket)
{
	struct weft_device *device = keep_device(open_chosen());
	struct weft_tensor *square = new_tensor(device, FLOATS(1), NULL), *in;
	struct weft_task_graph *graph = new_task_graph(0);
	struct weft_channel *channel;
	struct weft_endpoint *ends[2];
	struct weft_channel_layout layout;
	int fd = receive_fd(socket, &layout), wrong;

	MUST(weft_channel_import(device, &layout, fd, &channel));
	close(fd);
	keep_channel(channel);
	MUST(CONNECT(ends, ENDPOINT(channel, device, REMOTE_PRODUCER), ENDPOINT(channel, device)));
	wrong = about(ends[1]).flags & WEFT_ENDPOINT_COPY;
	in = weft_endpoint_tensor(ends[1]);
	MUST(weft_task_graph_add_task(graph,
				      TASK("square", ON_DEVICE(binary("Mul", square, in, in)),
					   .endpoints = &ends[1], .nr_endpoints = 1)));
	MUST(weft_task_graph_freeze(graph));

	for (int frame = 1; frame <= NR_FRAMES; frame++) {
		take_back(socket, device, ends[0]);
		MUST(weft_task_graph_reset(graph) || weft_task_graph_execute(graph));
		/* The other process holds its device's work back until it hears from us. */
		wrong += weft_future_wait(future_of(graph, NULL), 5000000) != -ETIME;
		hand_over(socket, ends[0]);
		if (frame < NR_FRAMES)
			wrong += status_of(graph, NULL) ||
				 (int)*floats_of(square) != 4 * frame * frame;
		else
			wrong += status_of(graph, NULL) != -EPIPE;
	}
	release_all();
	return wrong;
}

static void produce(int socket, struct weft_device *device)
{
	struct weft_channel *batch = new_channel(FLOATS(8));
	struct weft_channel *part = view_of(batch, (struct weft_channel_span){ { 4 }, { 1 } });
	struct weft_endpoint *ends[2];
	struct weft_channel_layout layout;
	int fd;

	MUST(CONNECT(ends, ENDPOINT(part, device, PRODUCES), ENDPOINT(part, device, REMOTE)));
	MUST(weft_endpoint_export(ends[1], &layout, &fd));
	send_fd(socket, &layout, fd);
	for (int frame = 1; frame <= NR_FRAMES; frame++) {
		struct weft_tensor *x = number(device, (float)frame);
		struct weft_tensor *out = weft_endpoint_tensor(ends[0]);
		struct weft_operation *operation =
			frame < NR_FRAMES ? binary("Add", out, x, x) : fallible(device, out, NULL);
		struct weft_fence *fence;
		struct gate gate;

		MUST(weft_endpoint_acquire(ends[0], &fence));
		MUST(keep_fence(fence) && weft_fence_wait(fence, WEFT_FOREVER));
		gate = closed_gate(device);
		MUST(weft_operation_launch(operation, gate.queue, &fence));
		MUST(weft_endpoint_finish(ends[0], keep_fence(fence)));
		hand_over(socket, ends[1]);
		take_back(socket, device, ends[1]);
		open_gate(&gate);
	}
}

static bool refuses(struct __test_metadata *_metadata, struct weft_device *device)
{
	const struct weft_channel_layout layout = { FLOATS(1), 0, { 4 } };
	struct weft_channel *channel = new_channel(FLOATS(1));
	struct weft_endpoint *end;

	if (info_of(device).features & WEFT_DEVICE_SHARES)
		return false;
	EXPECT_ERROR(-EINVAL, "accel node",
		     CONNECT(&end, ENDPOINT(channel, device, REMOTE_PRODUCER)));
	EXPECT_ERROR(-ENOTSUP, "accel node", weft_channel_import(device, &layout, 0, &channel));
	return true;
}

TEST_F(on, between_two_processes_a_channel_is_a_dma_buf_and_a_fence)
{
	int sockets[2], status;

	if (refuses(_metadata, self->device))
		return;
	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets));
	if (!fork()) {
		close(sockets[0]);
		_exit(consume(sockets[1]));
	}
	close(sockets[1]);
	produce(sockets[0], self->device);
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
	close(sockets[0]);
}

TEST_F(on, a_layout_from_another_process_is_checked)
{
	struct weft_channel *channel = new_channel(FLOATS(3, 6)), *imported;
	struct weft_channel_layout layout, bad[5];
	struct weft_endpoint *ends[2];
	int fd;

	if (refuses(_metadata, self->device))
		return;
	ASSERT_EQ(0, CONNECT(ends, ENDPOINT(channel, PRODUCES, .alignment = { 0, 8 }),
			     ENDPOINT(channel, self->device, REMOTE)));
	EXPECT_ERROR(-EINVAL, "only a remote", weft_endpoint_export(ends[0], &layout, &fd));
	ASSERT_EQ(0, weft_endpoint_export(ends[1], &layout, &fd));
	EXPECT_EQ(32, layout.strides[0]);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = layout;
	bad[0].offset = -4;
	bad[1].offset = 2;
	bad[2].strides[0] = 20;
	bad[3].strides[0] = 1ull << 63;
	bad[4].type.dims[0] = 1 << 20;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_ERROR(-EINVAL, "layout",
			     weft_channel_import(self->device, &bad[i], fd, &imported));

	ASSERT_EQ(0, weft_channel_import(self->device, &layout, fd, &imported));
	keep_channel(imported);
	close(fd);
	EXPECT_ERROR(-EINVAL, "axis 1 of the imported channel is not aligned to 16",
		     CONNECT(ends, ENDPOINT(imported, PRODUCES, .alignment = { 0, 16 })));
	EXPECT_ERROR(-EINVAL, "axis 0",
		     CONNECT(ends, ENDPOINT(imported, PRODUCES, .alignment = { 1024, 8 })));
	EXPECT_EQ(0, CONNECT(ends, ENDPOINT(imported, PRODUCES, .alignment = { 1, 8 })));
}

TEST_HARNESS_MAIN
