// SPDX-License-Identifier: MIT
/* Subscribing to events, and delivering them outside the lock. */
#include <stdlib.h>

#include "base/listeners.h"

struct weft_listener {
	struct weft_listener *next;
	struct weft_hub *hub;
	uint64_t kinds; /* 0 once released */
	weft_listener_fn *callback;
	void *context;
	unsigned int nr_calls; /* under way; it stays on the list until they return */
	bool abandoned; /* by its owner, so the last call frees it */
};

static atomic_uint nr_listeners;
static _Atomic uint64_t last_version;
static _Thread_local unsigned int callback_depth;

int weft_hub_create(struct weft_hub **hub)
{
	struct weft_hub *new = calloc(1, sizeof(*new));

	if (!new)
		return weft_no_memory();
	new->references = 1;
	pthread_mutex_init(&new->lock, NULL);
	pthread_cond_init(&new->quiet, NULL);
	*hub = new;
	return 0;
}

void weft_hub_release(struct weft_hub *hub)
{
	if (!hub || --hub->references)
		return;
	pthread_cond_destroy(&hub->quiet);
	pthread_mutex_destroy(&hub->lock);
	free(hub);
}

static void note_change(struct weft_hub *hub)
{
	uint64_t kinds = 0;

	for (const struct weft_listener *each = hub->listeners; each; each = each->next)
		kinds |= each->kinds;
	hub->version = ++last_version;
	hub->kinds = kinds;
}

/* The link that points to @listener; for NULL, the end of the list. */
static struct weft_listener **link_to(struct weft_hub *hub, const struct weft_listener *listener)
{
	struct weft_listener **link = &hub->listeners;

	while (*link != listener)
		link = &(*link)->next;
	return link;
}

int weft_hub_listen(struct weft_hub *hub, uint64_t kinds, weft_listener_fn *callback, void *context,
		    struct weft_listener **listener)
{
	struct weft_listener *new;

	if (!callback || !kinds || kinds & ~WEFT_ALL_EVENTS)
		return weft_fail(-EINVAL, "a listener needs a callback, and known kinds of event");
	new = malloc(sizeof(*new));
	if (!new)
		return weft_no_memory();
	*new = (struct weft_listener){ NULL, hub, kinds, callback, context };
	hub->references++;
	nr_listeners++;

	pthread_mutex_lock(&hub->lock);
	/* Before any callback can run, since it may use the handle. */
	*listener = new;
	*link_to(hub, NULL) = new;
	note_change(hub);
	pthread_mutex_unlock(&hub->lock);
	return 0;
}

static void discard(struct weft_listener *listener)
{
	*link_to(listener->hub, listener) = listener->next;
	free(listener);
}

void weft_listener_release(struct weft_listener *listener)
{
	struct weft_hub *hub;

	if (!listener)
		return;
	hub = listener->hub;
	pthread_mutex_lock(&hub->lock);
	listener->kinds = 0;
	note_change(hub);
	while (listener->nr_calls && !callback_depth)
		pthread_cond_wait(&hub->quiet, &hub->lock);
	if (listener->nr_calls)
		listener->abandoned = true;
	else
		discard(listener);
	pthread_mutex_unlock(&hub->lock);
	nr_listeners--;
	weft_hub_release(hub);
}

bool weft_anyone_listens(void)
{
	return atomic_load_explicit(&nr_listeners, memory_order_relaxed);
}

static void call_all(struct weft_hub *hub, const struct weft_event *event)
{
	struct weft_listener *listener, *next;

	pthread_mutex_lock(&hub->lock);
	for (listener = hub->listeners; listener; listener = next) {
		if (listener->kinds & WEFT_EVENT_BIT(event->kind)) {
			listener->nr_calls++;
			pthread_mutex_unlock(&hub->lock);
			listener->callback(event, listener->context);
			pthread_mutex_lock(&hub->lock);
			if (!--listener->nr_calls && !listener->kinds)
				pthread_cond_broadcast(&hub->quiet);
		}
		next = listener->next;
		if (listener->abandoned && !listener->nr_calls)
			discard(listener);
	}
	pthread_mutex_unlock(&hub->lock);
}

void weft_hub_send(struct weft_hub *hub, const struct weft_event *event, void *sender)
{
	struct weft_delivery delivery;
	char message[WEFT_MESSAGE_SIZE];

	if (!weft_hub_wants(hub, WEFT_EVENT_BIT(event->kind)))
		return;
	delivery = (struct weft_delivery){ *event, sender };
	delivery.event.size = sizeof(*event);
	/* A callback's own calls overwrite the thread's message. */
	weft_save_error(message);
	if (event->status && !event->message)
		delivery.event.message = message;
	callback_depth++;
	call_all(hub, &delivery.event);
	callback_depth--;
	weft_set_error(0, "%s", message);
}

void *weft_event_sender(const struct weft_event *event, uint64_t kinds)
{
	if (WEFT_EVENT_BIT(event->kind) & kinds)
		return ((const struct weft_delivery *)event)->sender;
	weft_set_error(0, "an event of kind %u cannot be asked that", event->kind);
	return NULL;
}

void weft_hub_add_pending(struct weft_hub *hub, int change)
{
	pthread_mutex_lock(&hub->lock);
	hub->nr_pending += (unsigned int)change;
	if (!hub->nr_pending)
		pthread_cond_broadcast(&hub->quiet);
	pthread_mutex_unlock(&hub->lock);
}

void weft_listener_flush(struct weft_listener *listener)
{
	struct weft_hub *hub = listener->hub;

	pthread_mutex_lock(&hub->lock);
	while (hub->nr_pending && !callback_depth)
		pthread_cond_wait(&hub->quiet, &hub->lock);
	pthread_mutex_unlock(&hub->lock);
}
