// SPDX-License-Identifier: MIT
/* Chooses a connected channel's memory, and finds each device a way to it, or else a copy. */
#include <inttypes.h>
#include <unistd.h>

#include "task/channel.h"
#include "weft_cmd.h"

#define HOST_ALIGN 64

static bool is_remote(const struct weft_endpoint *endpoint)
{
	return endpoint->desc.flags & WEFT_ENDPOINT_REMOTE;
}

int weft_endpoint_get_info(const struct weft_endpoint *endpoint, struct weft_endpoint_info *out)
{
	const struct weft_wire *wire = endpoint->wire;
	const struct weft_endpoint_info info = {
		.layout = endpoint->layout,
		.buffer_size = wire->size,
		.nr_writers = (uint32_t)wire->nr_writers,
		.nr_readers = (uint32_t)(wire->nr_endpoints - wire->nr_writers),
		.flags = endpoint->desc.flags | (endpoint->copies ? WEFT_ENDPOINT_COPY : 0),
	};

	return weft_struct_write(out, &info, sizeof(info), "weft_endpoint_info");
}

static const char *flaw_of(const struct weft_region *offer, uint64_t size)
{
	uint64_t available = weft_buffer_size(offer->buffer);

	if (offer->offset % WEFT_CMD_REGION_ALIGN)
		return "at an offset that is not a multiple of 16";
	if (offer->size < size || offer->offset > available || size > available - offer->offset)
		return "that is too small";
	if (weft_buffer_flags(offer->buffer) & WEFT_BUFFER_READ_ONLY)
		return "that is read-only";
	return NULL;
}

static int ask_for_offer(struct weft_endpoint *endpoint)
{
	size_t index = (size_t)(endpoint - endpoint->connection->endpoints);
	struct weft_endpoint_info info = { .size = sizeof(info) };
	struct weft_wire *wire = endpoint->wire;
	struct weft_region offer = { 0 };
	int err = weft_endpoint_get_info(endpoint, &info);
	const char *flaw;

	weft_set_error(0, "it gave no reason");
	if (!err)
		err = endpoint->desc.offer(&info, &offer, endpoint->desc.context);
	if (err < 0)
		return weft_fail(err, "the offer of endpoint %zu failed: %s", index,
				 weft_last_error());
	if (!offer.buffer)
		return 0;
	flaw = flaw_of(&offer, wire->size);
	if (flaw)
		return weft_fail(-EINVAL, "endpoint %zu offers a buffer %s", index, flaw);

	wire->buffer = weft_buffer_retain(offer.buffer);
	wire->layout.offset += offer.offset;
	for (size_t i = 0; i < wire->nr_endpoints; i++)
		wire->endpoints[i]->layout.offset += offer.offset;
	return 0;
}

static struct weft_device *home_device(const struct weft_wire *wire)
{
	struct weft_device *first = NULL;

	for (size_t i = 0; i < wire->nr_endpoints; i++) {
		if (is_remote(wire->endpoints[i]))
			return wire->endpoints[i]->desc.device;
		first = first ?: wire->endpoints[i]->desc.device;
	}
	return first;
}

static int choose_memory(struct weft_wire *wire, struct weft_arena *arena)
{
	const struct weft_channel *root = wire->root;
	struct weft_device *home = home_device(wire);
	int err = 0;

	wire->buffer = weft_buffer_retain(root->imported);
	for (size_t i = 0; i < wire->nr_endpoints && !wire->buffer && !err; i++)
		if (wire->endpoints[i]->desc.offer)
			err = ask_for_offer(wire->endpoints[i]);
	if (err || wire->buffer)
		return err;

	if (root->data && root->data_size < wire->size)
		return weft_fail(-ENOSPC,
				 "the channel needs %" PRIu64 " bytes, and its memory has %" PRIu64,
				 wire->size, root->data_size);
	wire->data = root->data;
	if (wire->data)
		return 0;
	if (home)
		return weft_buffer_create(home, wire->size, 0, &wire->buffer);
	wire->data = weft_arena_alloc(arena, 1, wire->size + HOST_ALIGN);
	if (!wire->data)
		return weft_no_memory();
	wire->data += -(uintptr_t)wire->data % HOST_ALIGN;
	return 0;
}

int weft_wire_map(const struct weft_wire *wire, char **base)
{
	*base = wire->data;
	return wire->buffer ? weft_buffer_map(wire->buffer, (void **)base) : 0;
}

static bool can_export(struct weft_buffer *buffer)
{
	int fd;

	if (weft_buffer_export(buffer, &fd))
		return false;
	close(fd);
	return true;
}

/* The wire's memory as a buffer of @device, or NULL. Why not is of no interest: a copy will do. */
static struct weft_buffer *reach(const struct weft_wire *wire, struct weft_device *device)
{
	struct weft_buffer *buffer = NULL;
	int fd;

	if (wire->buffer && weft_buffer_device(wire->buffer) == device)
		return weft_buffer_retain(wire->buffer);
	/* One buffer for each device, so that overlapping tensors are seen to overlap. */
	for (size_t i = 0; i < wire->nr_endpoints; i++) {
		const struct weft_endpoint *other = wire->endpoints[i];

		if (other->buffer && !other->copies && other->desc.device == device)
			return weft_buffer_retain(other->buffer);
	}
	if (!wire->buffer) {
		weft_buffer_wrap(device, wire->data, wire->size, 0, &buffer);
	} else if (!weft_buffer_export(wire->buffer, &fd)) {
		weft_buffer_import(device, fd, &buffer);
		close(fd);
	}
	return buffer;
}

static int equip(struct weft_endpoint *endpoint)
{
	const struct weft_channel_layout *layout = &endpoint->layout;
	struct weft_device *device = endpoint->desc.device;
	const struct weft_wire *wire = endpoint->wire;
	uint64_t bytes = 0;
	char *base;
	int err = 0;

	if (!device)
		return weft_wire_map(wire, &base);
	if (is_remote(endpoint) ?
		    wire->buffer && can_export(wire->buffer) :
		    weft_layout_is_dense(layout) && !(layout->offset % WEFT_CMD_REGION_ALIGN))
		endpoint->buffer = reach(wire, device);
	if (!endpoint->buffer) {
		endpoint->copies = true;
		err = weft_wire_map(wire, &base);
		if (!err)
			err = weft_type_bytes(&layout->type, &bytes);
		if (!err)
			err = weft_buffer_create(device, bytes, 0, &endpoint->buffer);
	}
	if (err || is_remote(endpoint))
		return err;
	return weft_tensor_wrap(endpoint->buffer, endpoint->copies ? 0 : layout->offset,
				&layout->type, &endpoint->tensor);
}

int weft_wire_place(struct weft_wire *wire, struct weft_arena *arena)
{
	int err = choose_memory(wire, arena);

	for (size_t i = 0; i < wire->nr_endpoints && !err; i++)
		err = equip(wire->endpoints[i]);
	return err;
}

struct weft_tensor *weft_endpoint_tensor(const struct weft_endpoint *endpoint)
{
	return endpoint->tensor;
}

int weft_endpoint_export(struct weft_endpoint *endpoint, struct weft_channel_layout *layout,
			 int *fd)
{
	const struct weft_type *type = &endpoint->layout.type;
	int err;

	if (!is_remote(endpoint))
		return weft_fail(-EINVAL, "only a remote endpoint can be exported");
	err = weft_buffer_export(endpoint->buffer, fd);
	if (!err)
		*layout = endpoint->copies ? weft_layout_padded(type, type) : endpoint->layout;
	return err;
}
