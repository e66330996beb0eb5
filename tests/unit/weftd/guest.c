// SPDX-License-Identifier: MIT
/* Speaks ivshmem and the link protocol to a weftd. */
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "guest.h"

/* One ivshmem message. Returns its number, and its descriptor if it must have one. */
static int64_t receive(int socket, int *fd)
{
	_Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof(int))];
	int64_t number;
	struct iovec part = { &number, sizeof(number) };
	struct msghdr message = {
		.msg_iov = &part,
		.msg_iovlen = 1,
		.msg_control = space,
		.msg_controllen = sizeof(space),
	};

	REQUIRE(recvmsg(socket, &message, MSG_CMSG_CLOEXEC) == sizeof(number));
	REQUIRE(!fd == !CMSG_FIRSTHDR(&message));
	if (fd)
		memcpy(fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(*fd));
	return number;
}

static void wait_for_interrupt(struct guest *guest)
{
	eventfd_t count;

	REQUIRE(poll(&(struct pollfd){ guest->interrupt, POLLIN }, 1, -1) == 1);
	eventfd_read(guest->interrupt, &count);
}

void guest_wait_for_generation(struct guest *guest)
{
	while (LOAD(guest->control->firmware.generation) == guest->generation)
		wait_for_interrupt(guest);
	guest->generation = LOAD(guest->control->firmware.generation);
}

void guest_wait_for_beats(struct guest *guest, int count)
{
	while (count--) {
		uint32_t before = LOAD(guest->control->firmware.heartbeat);

		WAIT_UNTIL(LOAD(guest->control->firmware.heartbeat) != before);
	}
}

void guest_put(struct guest *guest, const void *bytes, uint32_t size)
{
	uint32_t at = guest->tail % WEFT_LINK_REQUEST_RING_SIZE;
	uint32_t room = WEFT_LINK_REQUEST_RING_SIZE - at, first = size < room ? size : room;

	memcpy(guest->control->request_ring + at, bytes, first);
	memcpy(guest->control->request_ring, (const char *)bytes + first, size - first);
	guest->tail += size;
}

void guest_publish(struct guest *guest)
{
	STORE(guest->control->requests.tail, guest->tail);
	if (LOAD(guest->control->requests.wake))
		eventfd_write(guest->doorbell, 1);
}

uint64_t guest_post(struct guest *guest, uint32_t op, void *message, uint32_t size)
{
	struct weft_link_request *request = message;

	request->size = size;
	request->op = op;
	request->cookie = ++guest->cookie;
	guest_put(guest, message, size);
	guest_publish(guest);
	return request->cookie;
}

struct weft_link_reply guest_reply(struct guest *guest)
{
	struct weft_link_reply reply;

	while (LOAD(guest->control->replies.tail) == guest->head)
		wait_for_interrupt(guest);
	memcpy(&reply, guest->control->reply_ring + guest->head % WEFT_LINK_REPLY_RING_SIZE,
	       sizeof(reply));
	STORE(guest->control->replies.head, guest->head += sizeof(reply));
	return reply;
}

uint32_t guest_answer(struct guest *guest, uint64_t cookie)
{
	struct weft_link_reply reply = guest_reply(guest);

	REQUIRE(reply.cookie == cookie);
	return reply.fault.code;
}

uint64_t guest_post_job_on(struct guest *guest, uint32_t queue, uint32_t program, uint32_t flags,
			   struct weft_link_region region)
{
	const struct weft_link_job job = {
		{ .id = queue, .flags = flags }, guest->cookie + 1, program, 1
	};
	union {
		struct weft_link_request header;
		char bytes[sizeof(job) + sizeof(region)];
	} message;

	memcpy(mempcpy(&message, &job, sizeof(job)), &region, sizeof(region));
	return guest_post(guest, WEFT_LINK_JOB, &message, sizeof(message));
}

uint64_t guest_post_job(struct guest *guest, uint32_t program, uint32_t flags, uint64_t offset)
{
	const struct weft_link_region region = { DATA_BUFFER, WEFT_LINK_REGION_WRITE, offset,
						 PAGE };

	return guest_post_job_on(guest, 0, program, flags, region);
}

void guest_load(struct guest *guest, uint32_t id, struct encoder *encoder)
{
	REQUIRE(encoder->size <= PAGE);
	memcpy((char *)guest->control + WEFT_LINK_HEAP_OFFSET, encoder->code, encoder->size);
	REQUIRE(!ASK(guest, WEFT_LINK_PROGRAM_LOAD, program_load, { .id = id }, CODE_BUFFER,
		     encoder->size));
	encoder_free(encoder);
}

/* Copies word 1 of the data to word 0, @times squared times over. */
static void load_copy(struct guest *guest, uint32_t id, uint32_t times)
{
	struct weft_cmd_view out = DENSE(0, 0, WEFT_CMD_U32, times, times), in;
	struct encoder encoder;

	out.strides[0] = out.strides[1] = 0;
	in = out;
	in.offset = 4;
	encoder_init(&encoder, 1);
	encode_copy(&encoder, out, in);
	guest_load(guest, id, &encoder);
}

void guest_start_bare(struct guest *guest, uint32_t version, uint32_t flags)
{
	struct weft_link_control *control = guest->control;

	guest->tail = guest->head = 0;
	control->requests = control->replies = (struct weft_link_ring){ .wake = 1 };
	control->driver.version = version;
	control->driver.flags = flags;
	STORE(control->driver.start, guest->generation);
	eventfd_write(guest->doorbell, 1);
}

void guest_start(struct guest *guest, uint32_t flags)
{
	guest_start_bare(guest, WEFT_LINK_VERSION, flags);
	REQUIRE(!MAP(guest, CODE_BUFFER, 0, WEFT_LINK_HEAP_OFFSET, PAGE));
	REQUIRE(!MAP(guest, DATA_BUFFER, 0, DATA_ADDRESS, PAGE));
	REQUIRE(!ASK(guest, WEFT_LINK_QUEUE_CREATE, queue_create, { .id = 0 }));
	load_copy(guest, QUICK, 1);
	load_copy(guest, ENDLESS, 1 << 20);
}

void guest_stop(struct guest *guest)
{
	STORE(guest->control->driver.stop, guest->generation);
	eventfd_write(guest->doorbell, 1);
	guest_wait_for_generation(guest);
}

bool guest_connect(struct guest *guest, const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	*guest = (struct guest){ .socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) };
	REQUIRE(!connect(guest->socket, (const struct sockaddr *)&address, sizeof(address)));
	if (receive(guest->socket, NULL)) {
		close(guest->socket);
		return false;
	}
	REQUIRE(receive(guest->socket, NULL) == 1 && receive(guest->socket, &guest->memory) == -1);
	guest->size = lseek(guest->memory, 0, SEEK_END);
	guest->control =
		mmap(NULL, guest->size, PROT_READ | PROT_WRITE, MAP_SHARED, guest->memory, 0);
	REQUIRE(guest->control != MAP_FAILED && guest->control->firmware.magic == WEFT_LINK_MAGIC);
	REQUIRE(receive(guest->socket, &guest->doorbell) == guest->control->firmware.peer);
	REQUIRE(receive(guest->socket, &guest->interrupt) == 1);
	guest->data = (uint32_t *)((char *)guest->control + DATA_ADDRESS);
	guest_wait_for_generation(guest);
	guest_stop(guest);
	guest_start(guest, WEFT_LINK_START_FRESH);
	return true;
}

void guest_disconnect(struct guest *guest)
{
	munmap(guest->control, guest->size);
	close(guest->memory);
	close(guest->doorbell);
	close(guest->interrupt);
	close(guest->socket);
}

bool guest_computes(struct guest *guest)
{
	uint32_t value = guest->data[1] = guest->data[0] + 1;

	return !guest_answer(guest, guest_post_job(guest, QUICK, 0, 0)) && guest->data[0] == value;
}
