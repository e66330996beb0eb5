/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The driver's end of the link protocol: requests out, replies in, and the generation handshake. */
#ifndef WEFT_RING_H
#define WEFT_RING_H

#include <linux/list.h>

#include "weft_link.h"

struct weft_link;

/**
 * struct weft_request - a message for the firmware, embedded in its owner so that sending it needs
 *	no allocation
 * @message: the bytes to send
 * @done: called with the reply, unless the generation ends first. If it is NULL, the request may be
 *	freed as soon as it has been sent.
 * @node: in the backlog
 */
struct weft_request {
	struct weft_link_request *message;
	void (*done)(struct weft_request *request, const struct weft_link_reply *reply);
	struct list_head node;
};

/**
 * struct weft_ring - both rings of a link; every call needs the device's lock
 * @link: the transport
 * @generation: the one in use, or the last one stopped
 * @broken: the firmware has broken the protocol, so the generation must be stopped
 * @tail: bytes written to the request ring
 * @published: of those, the bytes that the firmware has been told of
 * @head: bytes read from the reply ring
 * @backlog: requests that wait for room
 * @nr_pending: requests that have been sent and not answered
 * @busy: the slots that those requests hold. A slot's index is its request's cookie.
 * @jobs: of those, the ones that hold jobs
 * @ages: for the others, how often weft_ring_age() has found them pending
 * @slots: who wants each reply, if anyone does
 */
struct weft_ring {
	struct weft_link *link;
	u32 generation;
	bool broken;
	u32 tail;
	u32 published;
	u32 head;
	struct list_head backlog;
	unsigned int nr_pending;
	DECLARE_BITMAP(busy, WEFT_LINK_MAX_PENDING);
	DECLARE_BITMAP(jobs, WEFT_LINK_MAX_PENDING);
	u32 ages[WEFT_LINK_MAX_PENDING];
	struct weft_request *slots[WEFT_LINK_MAX_PENDING];
};

void weft_ring_init(struct weft_ring *ring, struct weft_link *link);
u32 weft_ring_announced(struct weft_ring *ring);
void weft_ring_start(struct weft_ring *ring, u32 generation, u32 flags);
void weft_ring_stop(struct weft_ring *ring);

void weft_ring_post(struct weft_ring *ring, struct weft_request *request);
void weft_ring_withdraw(struct weft_request *request);
void weft_ring_send_backlog(struct weft_ring *ring);
bool weft_ring_send(struct weft_ring *ring, struct weft_request *request, u32 max_pending);
void weft_ring_publish(struct weft_ring *ring);
void weft_ring_receive(struct weft_ring *ring);
u32 weft_ring_age(struct weft_ring *ring);

#endif
