// SPDX-License-Identifier: MIT
/*
 * An endpoint's turn in a run.
 *
 * Turns pass at once, whatever the devices have yet to do: an endpoint leaves a fence, and those
 * whose turn is next wait for it, on their device where they can.
 */
#include "device/join.h"
#include "task/channel.h"

static int lock(const struct weft_endpoint *endpoint)
{
	if (endpoint->connection->forks != weft_forks())
		return weft_fail(-ECHILD, "the channel was connected before a fork");
	pthread_mutex_lock(&endpoint->connection->lock);
	return 0;
}

static void unlock(const struct weft_endpoint *endpoint)
{
	pthread_mutex_unlock(&endpoint->connection->lock);
}

/* Needs the lock. */
static int check_turn(const struct weft_endpoint *endpoint)
{
	if (endpoint->finished)
		return weft_fail(-EBUSY, "the endpoint has finished this run, and others have not");
	if (!weft_endpoint_produces(endpoint) && endpoint->nr_awaited)
		return weft_fail(-EAGAIN, "%zu of the endpoint's %zu producers have not finished",
				 endpoint->nr_awaited, endpoint->nr_peers);
	return 0;
}

static int check_access(const struct weft_endpoint *endpoint)
{
	int err = lock(endpoint);

	if (err)
		return err;
	err = check_turn(endpoint);
	for (size_t i = 0; i < endpoint->nr_peers && !err; i++)
		if (weft_endpoint_produces(endpoint->peers[i]) && endpoint->peers[i]->aborted)
			err = weft_fail(-EPIPE, "a producer of the channel gave up");
	unlock(endpoint);
	return err;
}

/* A new reference, or NULL. */
static struct weft_fence *last_fence(const struct weft_endpoint *endpoint)
{
	struct weft_fence *fence;

	pthread_mutex_lock(&endpoint->connection->lock);
	fence = weft_fence_retain(endpoint->fence);
	unlock(endpoint);
	return fence;
}

/* Waits for the work that @endpoint last finished with. Only a producer's failure matters. */
static int wait_for(const struct weft_endpoint *endpoint)
{
	struct weft_fence *fence = last_fence(endpoint);
	int err = fence ? weft_fence_wait(fence, WEFT_FOREVER) : 0;

	weft_fence_release(fence);
	if (err && weft_endpoint_produces(endpoint))
		return weft_fail(-EPIPE, "a producer of the channel failed: %s", weft_last_error());
	return 0;
}

static int wait_for_peers(const struct weft_endpoint *endpoint)
{
	int err = 0;

	for (size_t i = 0; i < endpoint->nr_peers && !err; i++)
		err = wait_for(endpoint->peers[i]);
	return err;
}

int weft_endpoint_map(struct weft_endpoint *endpoint, const struct weft_channel_span *span,
		      void **data)
{
	const struct weft_channel_layout *layout = &endpoint->layout;
	char *base = NULL;
	int err;

	if (endpoint->desc.device)
		return weft_fail(-EINVAL, "an endpoint on a device is acquired, not mapped");
	err = span ? weft_channel_check_span(span, &layout->type) : 0;
	if (!err)
		err = check_access(endpoint);
	if (!err)
		err = wait_for_peers(endpoint);
	if (!err)
		err = weft_wire_map(endpoint->wire, &base);
	if (!err)
		err = lock(endpoint);
	if (err)
		return err;
	endpoint->nr_maps++;
	unlock(endpoint);
	*data = base + (span ? weft_layout_offset(layout, span->start) : layout->offset);
	return 0;
}

int weft_endpoint_unmap(struct weft_endpoint *endpoint)
{
	int err = lock(endpoint);

	if (err)
		return err;
	if (endpoint->nr_maps)
		endpoint->nr_maps--;
	else
		err = weft_fail(-EINVAL, "the endpoint is unmapped more often than it was mapped");
	unlock(endpoint);
	return err;
}

/* Copies a producer's own tensor to the wire, or the wire to a consumer's. */
static int copy(const struct weft_endpoint *endpoint)
{
	const struct weft_type *type = &endpoint->layout.type;
	const struct weft_channel_layout dense = weft_layout_padded(type, type);
	int err = wait_for_peers(endpoint);
	char *shared = NULL, *own = NULL;

	if (!err)
		err = weft_wire_map(endpoint->wire, &shared);
	if (!err)
		err = weft_buffer_map(endpoint->buffer, (void **)&own);
	if (err)
		return err;
	if (weft_endpoint_produces(endpoint)) {
		weft_layout_copy(shared, &endpoint->layout, own, &dense);
		return 0;
	}
	/* Its job of the last run may still be reading the copy. */
	wait_for(endpoint);
	weft_layout_copy(own, &dense, shared, &endpoint->layout);
	return 0;
}

/* Adds @peer's fence to the endpoint's waits, unless it has no more to say. */
static int collect(struct weft_endpoint *endpoint, const struct weft_endpoint *peer, size_t *count)
{
	struct weft_fence *fence = last_fence(peer);
	int status = fence ? weft_fence_wait(fence, 0) : 0, err = 0;

	if (status == -ETIME || (status && weft_endpoint_produces(peer))) {
		if (weft_fence_transfer(fence, endpoint->desc.device, &endpoint->waits[*count]))
			err = wait_for(peer);
		else
			++*count;
	}
	weft_fence_release(fence);
	return err;
}

static int join(struct weft_endpoint *endpoint, size_t nr_waits, struct weft_fence **fence)
{
	struct weft_device *device = endpoint->desc.device;
	struct weft_job job = { sizeof(job) };
	int err = endpoint->queue ? 0 : weft_queue_create(device, NULL, &endpoint->queue);
	struct weft_fence *joined = NULL;

	if (!err && !endpoint->empty)
		err = weft_program_create_empty(device, &endpoint->empty);
	if (!err)
		err = weft_fence_join(endpoint->queue, endpoint->empty, endpoint->waits, nr_waits,
				      &joined);
	if (err)
		return err;
	if (!weft_endpoint_produces(endpoint)) {
		*fence = joined;
		return 0;
	}
	/* A reader's failure is not the next writer's, and a queue passes on only the order. */
	weft_fence_release(joined);
	job.program = endpoint->empty;
	return weft_queue_submit(endpoint->queue, &job, 1, fence);
}

int weft_endpoint_acquire(struct weft_endpoint *endpoint, struct weft_fence **fence)
{
	bool remote = endpoint->desc.flags & WEFT_ENDPOINT_REMOTE;
	bool produces = weft_endpoint_produces(endpoint);
	size_t count = 0;
	int err;

	if (!endpoint->desc.device)
		return weft_fail(-EINVAL, "an endpoint on the host is mapped, not acquired");
	err = check_access(endpoint);
	if (!err && endpoint->copies && !produces)
		err = copy(endpoint);
	for (size_t i = 0; i < endpoint->nr_peers && !endpoint->copies && !err; i++)
		err = collect(endpoint, endpoint->peers[i], &count);

	if (!err && (remote || count > (produces ? 0 : 1)))
		err = join(endpoint, count, fence);
	else if (!err)
		*fence = count ? weft_fence_retain(endpoint->waits[0]) : NULL;
	while (count)
		weft_fence_release(endpoint->waits[--count]);
	return err;
}

/* From here on, static functions need the lock. */

static void mark_ready(struct weft_endpoint *endpoint)
{
	struct weft_party *party = endpoint->party;
	struct weft_connection *connection = endpoint->connection;

	if (!party || endpoint->ready)
		return;
	endpoint->ready = true;
	if (++party->nr_ready < party->nr_endpoints)
		return;
	party->nr_ready = 0;
	party->nr_due++;
	for (size_t i = 0; i < connection->nr_endpoints; i++)
		if (connection->endpoints[i].party == party)
			connection->endpoints[i].ready = false;
}

/* A call that comes due inside the party's callback waits for that, so the stack stays bounded. */
static void call_parties(struct weft_endpoint *const *endpoints, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct weft_endpoint *endpoint = endpoints[i];
		struct weft_party *party = endpoint->party;

		while (party && party->nr_due && !party->calling) {
			party->nr_due--;
			party->calling = true;
			unlock(endpoint);
			endpoint->desc.ready(endpoint->desc.context);
			pthread_mutex_lock(&endpoint->connection->lock);
			party->calling = false;
		}
	}
}

static void start_next_run(struct weft_wire *wire)
{
	wire->nr_finished = 0;
	for (size_t i = 0; i < wire->nr_endpoints; i++) {
		struct weft_endpoint *endpoint = wire->endpoints[i];

		endpoint->finished = false;
		endpoint->nr_awaited = endpoint->nr_peers;
		if (weft_endpoint_produces(endpoint))
			mark_ready(endpoint);
	}
	call_parties(wire->endpoints, wire->nr_writers);
}

/* Drops the lock for good. */
static void end_turn(struct weft_endpoint *endpoint, bool aborted)
{
	bool produces = weft_endpoint_produces(endpoint);
	struct weft_wire *wire = endpoint->wire;

	/* A callback may release the caller's reference. */
	weft_endpoint_retain(endpoint);
	endpoint->finished = true;
	endpoint->aborted = aborted;
	endpoint->nr_maps = 0;
	for (size_t i = 0; produces && i < endpoint->nr_peers; i++)
		if (!--endpoint->peers[i]->nr_awaited && !endpoint->peers[i]->finished)
			mark_ready(endpoint->peers[i]);
	if (++wire->nr_finished == wire->nr_endpoints)
		start_next_run(wire);
	else if (produces)
		call_parties(endpoint->peers, endpoint->nr_peers);
	unlock(endpoint);
	weft_endpoint_release(endpoint);
}

static int check_maps(const struct weft_endpoint *endpoint)
{
	if (endpoint->nr_maps)
		return weft_fail(-EINVAL, "the endpoint finishes with %zu of its maps still open",
				 endpoint->nr_maps);
	return 0;
}

int weft_endpoint_check_unmapped(const struct weft_endpoint *endpoint)
{
	int err = lock(endpoint);

	if (err)
		return err;
	err = check_maps(endpoint);
	unlock(endpoint);
	return err;
}

int weft_endpoint_finish(struct weft_endpoint *endpoint, struct weft_fence *fence)
{
	struct weft_fence *previous;
	int err = lock(endpoint);

	if (err)
		return err;
	err = check_maps(endpoint) ?: check_turn(endpoint);
	if (!err && endpoint->copies && weft_endpoint_produces(endpoint)) {
		unlock(endpoint);
		/* If the fence fails, it tells the consumers itself. */
		if (!fence || !weft_fence_wait(fence, WEFT_FOREVER))
			err = copy(endpoint);
		pthread_mutex_lock(&endpoint->connection->lock);
		err = err ?: check_turn(endpoint);
	}
	if (err) {
		unlock(endpoint);
		return err;
	}
	previous = endpoint->fence;
	endpoint->fence = weft_fence_retain(fence);
	end_turn(endpoint, false);
	weft_fence_release(previous);
	return 0;
}

void weft_endpoint_abort(struct weft_endpoint *endpoint)
{
	if (lock(endpoint))
		return;
	if (endpoint->finished)
		unlock(endpoint);
	else
		end_turn(endpoint, true);
}
