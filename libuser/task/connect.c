// SPDX-License-Identifier: MIT
/* Connects endpoints: checks them all, finds who reads whom, and agrees on each root's layout. */
#include <stdlib.h>

#include "task/channel.h"

struct request {
	struct weft_connection *connection;
	const struct weft_endpoint_desc *descs;
	size_t nr_descs;
};

static size_t index_of(const struct weft_endpoint *endpoint)
{
	return (size_t)(endpoint - endpoint->connection->endpoints);
}

static const char *flaw_of(const struct weft_endpoint_desc *desc)
{
	struct weft_device_info info = { .size = sizeof(info) };

	if (!desc->channel)
		return "has no channel";
	if (desc->flags & ~(WEFT_ENDPOINT_PRODUCER | WEFT_ENDPOINT_REMOTE) || desc->reserved)
		return "has unknown flags";
	for (int axis = 0; axis < WEFT_MAX_RANK; axis++) {
		if (desc->alignment[axis] & (desc->alignment[axis] - 1))
			return "has an alignment that is not a power of two";
		if (desc->alignment[axis] > 1 && axis >= desc->channel->type.rank)
			return "aligns an axis that its channel lacks";
	}
	if (desc->flags & WEFT_ENDPOINT_REMOTE &&
	    (!desc->device || weft_device_get_info(desc->device, &info) ||
	     !(info.features & WEFT_DEVICE_SHARES)))
		return "is remote, so it needs an accel node";
	return NULL;
}

static struct weft_wire *wire_for(struct weft_connection *connection, struct weft_channel *root)
{
	struct weft_wire *wire = connection->wires;

	while (wire->root && wire->root != root)
		wire++;
	if (!wire->root) {
		connection->nr_wires++;
		weft_ref_get(&root->refs);
		wire->root = root;
	}
	return wire;
}

static struct weft_party *party_for(struct weft_endpoint *endpoint)
{
	struct weft_connection *connection = endpoint->connection;

	for (const struct weft_endpoint *other = connection->endpoints; other < endpoint; other++)
		if (other->desc.ready == endpoint->desc.ready &&
		    other->desc.context == endpoint->desc.context &&
		    weft_endpoint_produces(other) == weft_endpoint_produces(endpoint))
			return other->party;
	return weft_scope_alloc(&connection->scope, 1, sizeof(struct weft_party));
}

static void add_endpoint(const struct request *request, size_t index)
{
	struct weft_connection *connection = request->connection;
	struct weft_endpoint *endpoint = &connection->endpoints[index];
	const void *given = (const char *)request->descs + index * request->descs->size;
	struct weft_scope *scope = &connection->scope;
	struct weft_endpoint_desc desc;
	const char *flaw;

	weft_scope_check(scope, weft_struct_read(&desc, sizeof(desc), given, "weft_endpoint_desc"));
	flaw = desc.size == request->descs->size ? flaw_of(&desc) :
						   "has another size than the first";
	if (flaw)
		weft_scope_fail(scope, -EINVAL, "endpoint %zu %s", index, flaw);

	*endpoint = (struct weft_endpoint){ connection, desc };
	weft_device_retain(desc.device);
	connection->nr_endpoints++;
	endpoint->wire = wire_for(connection, desc.channel->root);
	if (!endpoint->wire->claimed && atomic_exchange(&desc.channel->root->connected, true))
		weft_scope_fail(scope, -EISCONN, "the channel of endpoint %zu is already connected",
				index);
	endpoint->wire->claimed = true;
	if (desc.ready) {
		endpoint->party = party_for(endpoint);
		endpoint->party->nr_endpoints++;
	}
}

static void append(struct weft_scope *scope, struct weft_endpoint ***list, size_t *count,
		   struct weft_endpoint *endpoint)
{
	*list = weft_scope_grow(scope, *list, *count, sizeof(struct weft_endpoint *));
	(*list)[(*count)++] = endpoint;
}

/* With @touching, a view without elements overlaps those that it lies in or beside. */
static bool overlap(const struct weft_channel *a, const struct weft_channel *b, bool touching)
{
	for (int axis = 0; axis < a->type.rank; axis++) {
		int64_t a_length = a->type.dims[axis], b_length = b->type.dims[axis];
		int64_t gap = a->start[axis] - b->start[axis];

		if (a_length && b_length ? gap >= b_length || -gap >= a_length :
					   !touching || gap > b_length || -gap > a_length)
			return false;
	}
	return true;
}

static void join_wire(struct weft_scope *scope, struct weft_endpoint *endpoint)
{
	bool produces = weft_endpoint_produces(endpoint);
	struct weft_wire *wire = endpoint->wire;

	for (size_t i = 0; i < wire->nr_writers; i++) {
		struct weft_endpoint *producer = wire->endpoints[i];

		if (!overlap(producer->desc.channel, endpoint->desc.channel, !produces))
			continue;
		if (produces)
			weft_scope_fail(scope, -EINVAL,
					"endpoints %zu and %zu write the same elements",
					index_of(producer), index_of(endpoint));
		append(scope, &producer->peers, &producer->nr_peers, endpoint);
		append(scope, &endpoint->peers, &endpoint->nr_peers, producer);
	}
	if (!produces && !endpoint->nr_peers)
		weft_scope_fail(scope, -EINVAL, "nothing produces what endpoint %zu reads",
				index_of(endpoint));
	if (produces && wire->root->imported && !(endpoint->desc.flags & WEFT_ENDPOINT_REMOTE) &&
	    weft_buffer_flags(wire->root->imported) & WEFT_BUFFER_READ_ONLY)
		weft_scope_fail(scope, -EACCES, "endpoint %zu writes to a read-only dma-buf",
				index_of(endpoint));
	append(scope, &wire->endpoints, &wire->nr_endpoints, endpoint);
	wire->nr_writers += produces;
	endpoint->nr_awaited = endpoint->nr_peers;
}

/* Another process has chosen the layout, so we can only check that it has room for @padded. */
static void accept_layout(struct weft_scope *scope, struct weft_wire *wire,
			  const struct weft_type *padded, const uint32_t *alignment)
{
	const struct weft_channel_layout *layout = &wire->root->imported_layout;
	uint64_t room;

	wire->layout = *layout;
	wire->size = weft_buffer_size(wire->root->imported);
	for (int axis = 0; axis < padded->rank; axis++) {
		uint64_t stride = layout->strides[axis];

		room = axis ? layout->strides[axis - 1] : wire->size - layout->offset;
		if (alignment[axis] > 1 && stride &&
		    (room / stride < (uint64_t)padded->dims[axis] ||
		     (axis && (room % stride || room / stride % alignment[axis]))))
			weft_scope_fail(scope, -EINVAL,
					"axis %d of the imported channel is not aligned to %u",
					axis, alignment[axis]);
	}
}

static void agree_on_layout(struct weft_scope *scope, struct weft_wire *wire)
{
	struct weft_type padded = wire->root->type;
	uint32_t alignment[WEFT_MAX_RANK] = { 0 };

	for (int axis = 0; axis < padded.rank; axis++) {
		alignment[axis] = 1;
		for (size_t i = 0; i < wire->nr_endpoints; i++)
			if (wire->endpoints[i]->desc.alignment[axis] > alignment[axis])
				alignment[axis] = wire->endpoints[i]->desc.alignment[axis];
		padded.dims[axis] =
			(int64_t)weft_align_up((uint64_t)padded.dims[axis], alignment[axis]);
	}
	weft_scope_check(scope, weft_type_bytes(&padded, &wire->size));
	wire->layout = weft_layout_padded(&wire->root->type, &padded);
	if (wire->root->imported)
		accept_layout(scope, wire, &padded, alignment);

	for (size_t i = 0; i < wire->nr_endpoints; i++) {
		struct weft_endpoint *endpoint = wire->endpoints[i];
		const struct weft_channel *view = endpoint->desc.channel;
		uint64_t bytes = 0;

		weft_scope_check(scope, weft_type_bytes(&view->type, &bytes));
		endpoint->layout = wire->layout;
		endpoint->layout.type = view->type;
		if (bytes)
			endpoint->layout.offset = weft_layout_offset(&wire->layout, view->start);
		endpoint->waits =
			weft_scope_alloc(scope, endpoint->nr_peers, sizeof(struct weft_fence *));
	}
}

static void plan(void *context)
{
	const struct request *request = context;
	struct weft_connection *connection = request->connection;
	struct weft_scope *scope = &connection->scope;

	connection->endpoints =
		weft_scope_alloc(scope, request->nr_descs, sizeof(*connection->endpoints));
	connection->wires = weft_scope_alloc(scope, request->nr_descs, sizeof(*connection->wires));
	for (size_t i = 0; i < request->nr_descs; i++)
		add_endpoint(request, i);
	for (int produces = 1; produces >= 0; produces--)
		for (size_t i = 0; i < request->nr_descs; i++)
			if (weft_endpoint_produces(&connection->endpoints[i]) == produces)
				join_wire(scope, &connection->endpoints[i]);
	for (size_t i = 0; i < connection->nr_wires; i++)
		agree_on_layout(scope, &connection->wires[i]);
}

static void free_connection(struct weft_connection *connection)
{
	for (size_t i = 0; i < connection->nr_endpoints; i++) {
		struct weft_endpoint *endpoint = &connection->endpoints[i];

		weft_fence_release(endpoint->fence);
		weft_program_release(endpoint->empty);
		weft_queue_release(endpoint->queue);
		weft_tensor_release(endpoint->tensor);
		weft_buffer_release(endpoint->buffer);
		weft_device_release(endpoint->desc.device);
	}
	for (size_t i = 0; i < connection->nr_wires; i++) {
		weft_buffer_release(connection->wires[i].buffer);
		weft_channel_release(connection->wires[i].root);
	}
	weft_arena_free(&connection->scope.arena);
	free(connection);
}

int weft_channel_connect(const struct weft_endpoint_desc *descs, size_t nr_descs,
			 struct weft_endpoint **endpoints)
{
	struct weft_connection *connection;
	int err = weft_forks_watch();

	if (err)
		return err;
	if (!descs || !nr_descs || nr_descs > WEFT_MAX_ENDPOINTS)
		return weft_fail(-EINVAL, "a connection has 1 to %d endpoints, not %zu",
				 WEFT_MAX_ENDPOINTS, descs ? nr_descs : 0);
	connection = calloc(1, sizeof(*connection));
	if (!connection)
		return weft_no_memory();

	err = weft_scope_run(&connection->scope, plan,
			     &(struct request){ connection, descs, nr_descs });
	for (size_t i = 0; i < connection->nr_wires && !err; i++)
		err = weft_wire_place(&connection->wires[i], &connection->scope.arena);
	if (err) {
		for (size_t i = 0; i < connection->nr_wires; i++)
			if (connection->wires[i].claimed)
				connection->wires[i].root->connected = false;
		free_connection(connection);
		return err;
	}

	connection->refs = nr_descs;
	connection->forks = weft_forks();
	pthread_mutex_init(&connection->lock, NULL);
	for (size_t i = 0; i < nr_descs; i++) {
		endpoints[i] = &connection->endpoints[i];
		endpoints[i]->desc.channel = NULL;
	}
	return 0;
}

struct weft_endpoint *weft_endpoint_retain(struct weft_endpoint *endpoint)
{
	if (endpoint)
		weft_ref_get(&endpoint->connection->refs);
	return endpoint;
}

void weft_endpoint_release(struct weft_endpoint *endpoint)
{
	if (endpoint && weft_ref_put(&endpoint->connection->refs))
		free_connection(endpoint->connection);
}
