/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Contexts: groups of queues that are cancelled, or lost, together. */
#ifndef WEFT_CONTEXT_H
#define WEFT_CONTEXT_H

#include <linux/kref.h>

/**
 * struct weft_context - a context; protected by the device's lock
 * @ref: held by its id and by its queues
 * @client: its owner
 * @destroyed: it takes no new queue or job. Set with the client's context_lock held as well.
 * @engine_epoch: the device's epoch when its jobs used engine memory, or 0 if they never did
 * @busy_ns: engine time that its jobs have used
 */
struct weft_context {
	struct kref ref;
	struct weft_client *client;
	bool destroyed;
	u64 engine_epoch;
	u64 busy_ns;
};

struct weft_context *weft_context_lookup(struct weft_client *client, u32 id);
struct weft_context *weft_context_get(struct weft_context *context);
void weft_context_put(struct weft_context *context);
bool weft_context_lost(const struct weft_context *context);
int weft_context_destroy(struct weft_client *client, u32 id);

#endif
