// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The driver's end of the link protocol: requests out, replies in, and the generation handshake. */

#include <linux/bitmap.h>
#include <linux/minmax.h>
#include <linux/nospec.h>
#include <linux/string.h>

#include "link.h"
#include "ring.h"

static_assert(!IS_ENABLED(CONFIG_CPU_BIG_ENDIAN), "the link is little-endian");
static_assert(sizeof(struct weft_link_control) <= WEFT_LINK_HEAP_OFFSET);
static_assert(WEFT_LINK_MAX_PENDING * sizeof(struct weft_link_reply) == WEFT_LINK_REPLY_RING_SIZE);

/*
 * The firmware runs on other processors even if this kernel has only one, so all barriers here are
 * the virt_ kind.
 */

/* The generation that the firmware announced last. */
u32 weft_ring_announced(struct weft_ring *ring)
{
	/* Orders the firmware's description, and its last use of the old generation, before us. */
	return virt_load_acquire(&ring->link->control->firmware.generation);
}

void weft_ring_init(struct weft_ring *ring, struct weft_link *link)
{
	ring->link = link;
	ring->generation = weft_ring_announced(ring);
	INIT_LIST_HEAD(&ring->backlog);
}

void weft_ring_start(struct weft_ring *ring, u32 generation, u32 flags)
{
	struct weft_link_control *control = ring->link->control;

	ring->generation = generation;
	ring->broken = false;
	ring->tail = 0;
	ring->published = 0;
	ring->head = 0;

	control->requests = (struct weft_link_ring){ .wake = 1 };
	control->replies = (struct weft_link_ring){ .wake = 1 };
	control->driver.version = WEFT_LINK_VERSION;
	control->driver.flags = flags;
	/* The firmware reads all of the above once it sees this. */
	virt_store_release(&control->driver.start, generation);
	ring->link->ops->ring_doorbell(ring->link);
}

/* Asks the firmware to end the generation, and forgets all requests. No owner is called. */
void weft_ring_stop(struct weft_ring *ring)
{
	struct weft_request *request, *next;

	WRITE_ONCE(ring->link->control->driver.stop, ring->generation);
	ring->link->ops->ring_doorbell(ring->link);

	list_for_each_entry_safe(request, next, &ring->backlog, node)
		weft_ring_withdraw(request);
	bitmap_zero(ring->busy, WEFT_LINK_MAX_PENDING);
	ring->nr_pending = 0;
}

static bool weft_ring_has_room(struct weft_ring *ring, u32 size)
{
	/* The firmware has finished reading the bytes before the head, which we may overwrite. */
	u32 used = ring->tail - virt_load_acquire(&ring->link->control->requests.head);

	/* It consumes a request before it answers, so with none pending the ring is empty. */
	if (used > WEFT_LINK_REQUEST_RING_SIZE || (used && !ring->nr_pending))
		ring->broken = true;
	return !ring->broken && size <= WEFT_LINK_REQUEST_RING_SIZE - used;
}

static bool weft_ring_write(struct weft_ring *ring, struct weft_request *request, u32 max_pending)
{
	u8 *bytes = ring->link->control->request_ring;
	u32 offset = ring->tail % WEFT_LINK_REQUEST_RING_SIZE;
	u32 size = request->message->size;
	u32 first = min(size, WEFT_LINK_REQUEST_RING_SIZE - offset);
	unsigned int slot;

	if (ring->nr_pending >= max_pending || !weft_ring_has_room(ring, size))
		return false;

	slot = find_first_zero_bit(ring->busy, WEFT_LINK_MAX_PENDING);
	__set_bit(slot, ring->busy);
	__assign_bit(slot, ring->jobs, request->message->op == WEFT_LINK_JOB);
	ring->ages[slot] = 0;
	ring->slots[slot] = request->done ? request : NULL;
	ring->nr_pending++;

	request->message->cookie = slot;
	memcpy(bytes + offset, request->message, first);
	memcpy(bytes, (u8 *)request->message + first, size - first);
	ring->tail += size;
	return true;
}

/* Adds a request other than a job to the backlog, which is sent in order and ahead of any job. */
void weft_ring_post(struct weft_ring *ring, struct weft_request *request)
{
	list_add_tail(&request->node, &ring->backlog);
}

/* Takes a request out of the backlog, if it is there. Its node must have been initialised. */
void weft_ring_withdraw(struct weft_request *request)
{
	list_del_init(&request->node);
}

void weft_ring_send_backlog(struct weft_ring *ring)
{
	struct weft_request *request, *next;

	list_for_each_entry_safe(request, next, &ring->backlog, node) {
		if (!weft_ring_write(ring, request, WEFT_LINK_MAX_PENDING))
			break;
		list_del_init(&request->node);
	}
}

/*
 * Sends a request now, if fewer than @max_pending are pending and none is in the backlog. Otherwise
 * it returns false, and there will be a reply after which to try again.
 */
bool weft_ring_send(struct weft_ring *ring, struct weft_request *request, u32 max_pending)
{
	return list_empty(&ring->backlog) && weft_ring_write(ring, request, max_pending);
}

/* Makes each pending request that is not a job one older, and returns the highest age. */
u32 weft_ring_age(struct weft_ring *ring)
{
	unsigned int slot;
	u32 oldest = 0;

	for_each_andnot_bit(slot, ring->busy, ring->jobs, WEFT_LINK_MAX_PENDING) {
		ring->ages[slot]++;
		oldest = max(oldest, ring->ages[slot]);
	}
	return oldest;
}

/* Shows the firmware all that has been sent, with at most one doorbell. */
void weft_ring_publish(struct weft_ring *ring)
{
	struct weft_link_ring *requests = &ring->link->control->requests;

	if (ring->published == ring->tail)
		return;
	ring->published = ring->tail;

	/* The messages must be visible before the tail that covers them. */
	virt_store_release(&requests->tail, ring->tail);
	/* Either the firmware sees the new tail before it sleeps, or we see its wake flag. */
	virt_mb();
	if (READ_ONCE(requests->wake))
		ring->link->ops->ring_doorbell(ring->link);
}

static void weft_ring_receive_one(struct weft_ring *ring)
{
	u8 *bytes = ring->link->control->reply_ring;
	struct weft_link_reply reply;
	struct weft_request *request;
	unsigned int slot;

	memcpy(&reply, bytes + ring->head % WEFT_LINK_REPLY_RING_SIZE, sizeof(reply));
	/* From here on the compiler must use the copy, which the firmware cannot change. */
	barrier();
	ring->head += sizeof(reply);

	/* The last two fault codes are the driver's own verdicts. */
	if (reply.cookie >= WEFT_LINK_MAX_PENDING || reply.fault.code >= WEFT_FAULT_WATCHDOG) {
		ring->broken = true;
		return;
	}
	slot = array_index_nospec(reply.cookie, WEFT_LINK_MAX_PENDING);
	if (!__test_and_clear_bit(slot, ring->busy)) {
		ring->broken = true;
		return;
	}

	ring->nr_pending--;
	request = ring->slots[slot];
	if (request)
		request->done(request, &reply);
}

/* Hands each reply to its owner. Each one ends a pending request, which bounds the loop. */
void weft_ring_receive(struct weft_ring *ring)
{
	struct weft_link_ring *replies = &ring->link->control->replies;

	while (!ring->broken) {
		/* The replies, and all that their jobs wrote, are visible once the tail is. */
		u32 ready = virt_load_acquire(&replies->tail) - ring->head;

		if (!ready)
			return;
		if (ready > WEFT_LINK_REPLY_RING_SIZE || ready % sizeof(struct weft_link_reply)) {
			ring->broken = true;
			return;
		}

		WRITE_ONCE(replies->wake, 0);
		for (; ready && !ring->broken; ready -= sizeof(struct weft_link_reply))
			weft_ring_receive_one(ring);
		/* We have finished reading the bytes that the firmware may now overwrite. */
		virt_store_release(&replies->head, ring->head);

		WRITE_ONCE(replies->wake, 1);
		/* Either the next turn sees a new tail, or the firmware sees the wake flag. */
		virt_mb();
	}
}
