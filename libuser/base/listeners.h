/* SPDX-License-Identifier: MIT */
/* The listeners of one graph or pool, and delivering events to them. */
#ifndef WEFT_BASE_LISTENERS_H
#define WEFT_BASE_LISTENERS_H

#include <pthread.h>
#include <stdatomic.h>

#include <weft/event.h>

#include "base/util.h"

#define WEFT_EVENT_RANGE(first, last) (WEFT_EVENT_BIT((last) + 1) - WEFT_EVENT_BIT(first))
#define WEFT_SETUP_EVENTS WEFT_EVENT_RANGE(WEFT_EVENT_SUBGRAPH, WEFT_EVENT_MEMORY_PLANNED)
#define WEFT_KERNEL_EVENTS WEFT_EVENT_RANGE(WEFT_EVENT_AFTER_WAIT, WEFT_EVENT_AFTER_KERNEL)
#define WEFT_RUN_EVENTS WEFT_EVENT_RANGE(WEFT_EVENT_RUN_STARTING, WEFT_EVENT_RUN_FAILED)

/* Listeners may outlive what they listen to, so this is counted by itself. */
struct weft_hub {
	atomic_uint references;
	_Atomic uint64_t kinds; /* that anyone listens to */
	_Atomic uint64_t version; /* no two states of any hubs have the same */

	pthread_mutex_t lock; /* for all below, and the listeners */
	pthread_cond_t quiet;
	struct weft_listener *listeners;
	unsigned int nr_pending; /* launches that have events to come */
};

/* An event, with the state that the calls which answer it work on. */
struct weft_delivery {
	struct weft_event event;
	void *sender;
};

int weft_hub_create(struct weft_hub **hub);
void weft_hub_release(struct weft_hub *hub);
int weft_hub_listen(struct weft_hub *hub, uint64_t kinds, weft_listener_fn *callback, void *context,
		    struct weft_listener **listener);

static inline bool weft_hub_wants(const struct weft_hub *hub, uint64_t kinds)
{
	return atomic_load_explicit(&hub->kinds, memory_order_relaxed) & kinds;
}

/* Whether any hub of the process has a listener, which spares a replay a look at each graph. */
bool weft_anyone_listens(void);

/* Leaves the thread's error message as it was. */
void weft_hub_send(struct weft_hub *hub, const struct weft_event *event, void *sender);

/* Counts launches for weft_listener_flush(). */
void weft_hub_add_pending(struct weft_hub *hub, int change);

/* What was given to weft_hub_send(), or NULL, with a message, if @event is of none of @kinds. */
void *weft_event_sender(const struct weft_event *event, uint64_t kinds);

#endif
