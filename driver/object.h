/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What buffers, programs and queues share: a twin in the firmware, made again after a restart. */
#ifndef WEFT_OBJECT_H
#define WEFT_OBJECT_H

#include <linux/completion.h>
#include <linux/llist.h>

#include "ring.h"

struct weft_device;
struct weft_tenant;

/* See weft_device_discard(). */
struct weft_garbage {
	struct llist_node node;
	void (*free)(struct weft_garbage *garbage);
};

enum weft_object_kind {
	WEFT_OBJECT_BUFFER,
	WEFT_OBJECT_PROGRAM,
	WEFT_OBJECT_QUEUE,
	WEFT_NR_OBJECT_KINDS
};

/**
 * struct weft_object - the firmware's side of something; protected by the device's lock
 * @wdev: its device
 * @tenant: who is charged for it
 * @kind: what it is
 * @id: its name on the link
 * @release: frees its container, once the firmware can no longer touch it
 * @message: the request that creates it, until that gives way to the one that destroys it
 * @request: sends @message
 * @node: in the device's list
 * @garbage: for freeing
 * @answered: completed when @fault is first known
 * @fault: the firmware's first answer
 * @busy: @request awaits its reply
 * @present: the current generation has it
 * @lost: it could not be made, or made again, so no job may use it
 * @dead: its owner has let go
 */
struct weft_object {
	struct weft_device *wdev;
	struct weft_tenant *tenant;
	enum weft_object_kind kind;
	u32 id;
	void (*release)(struct weft_object *object);
	union {
		struct weft_link_request header;
		struct weft_link_buffer_map map;
		struct weft_link_buffer_alloc alloc;
		struct weft_link_program_load load;
		struct weft_link_queue_create queue;
	} message;
	struct weft_request request;
	struct list_head node;
	struct weft_garbage garbage;
	struct completion answered;
	struct weft_fault fault;
	bool busy;
	bool present;
	bool lost;
	bool dead;
};

int weft_object_init(struct weft_object *object, struct weft_tenant *tenant,
		     enum weft_object_kind kind, void (*release)(struct weft_object *object));
int weft_object_create(struct weft_object *object, struct weft_fault *fault);
int weft_object_create_async(struct weft_object *object);
void weft_object_destroy(struct weft_object *object);

/* For a change of generation, with the device's lock held. */
void weft_object_lose_all(struct weft_device *wdev, u32 code);
void weft_object_free_dead(struct weft_device *wdev);
void weft_object_restore_all(struct weft_device *wdev);

#endif
