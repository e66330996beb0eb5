// SPDX-License-Identifier: MIT
/*
 * Calls back when fences signal, on one thread per device that the first request starts.
 *
 * It is not the embedded device's worker, so that a callback may wait for other jobs.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "device/backend.h"
#include "device/thread.h"

struct weft_watch {
	struct weft_watch *next;
	void (*callback)(int status, void *context);
	void *context;
};

/* Holds a reference to each fence that has watches, and so keeps the device alive. */
struct weft_notifier {
	pthread_mutex_t lock; /* all below, and the watches of fences */
	struct weft_fence *ended, **last_ended;
	struct weft_watch *spare;
	int epoll; /* @wake, and the descriptors that the backend gave */
	int wake;
	bool closing;
	bool orphaned; /* the thread dropped the device's last reference, so it frees this */
	pthread_t thread;
};

static void free_notifier(struct weft_notifier *notifier)
{
	while (notifier->spare) {
		struct weft_watch *watch = notifier->spare;

		notifier->spare = watch->next;
		free(watch);
	}
	if (notifier->wake >= 0)
		close(notifier->wake);
	if (notifier->epoll >= 0)
		close(notifier->epoll);
	free(notifier);
}

/* Needs the lock. */
static void add_ended(struct weft_notifier *notifier, struct weft_fence *fence)
{
	fence->next_ended = NULL;
	*notifier->last_ended = fence;
	notifier->last_ended = &fence->next_ended;
}

void weft_notifier_post(struct weft_fence *fence)
{
	struct weft_notifier *notifier = fence->device->notifier;

	pthread_mutex_lock(&notifier->lock);
	add_ended(notifier, fence);
	eventfd_write(notifier->wake, 1);
	pthread_mutex_unlock(&notifier->lock);
}

/* Needs the lock, and drops it meanwhile. */
static void sleep_for_events(struct weft_notifier *notifier)
{
	struct epoll_event events[32];
	eventfd_t wakes;
	int count;

	pthread_mutex_unlock(&notifier->lock);
	count = epoll_wait(notifier->epoll, events, ARRAY_SIZE(events), -1);
	pthread_mutex_lock(&notifier->lock);

	for (int i = 0; i < count; i++) {
		struct weft_fence *fence = events[i].data.ptr;

		if (!fence) {
			eventfd_read(notifier->wake, &wakes);
			continue;
		}
		/* Closing is not enough if the child of a fork has it open too. */
		epoll_ctl(notifier->epoll, EPOLL_CTL_DEL, fence->watched_fd, NULL);
		close(fence->watched_fd);
		add_ended(notifier, fence);
	}
}

/* Needs the lock, and drops it meanwhile. */
static void call_back(struct weft_notifier *notifier)
{
	struct weft_fence *fence = notifier->ended;
	struct weft_watch *watch = fence->watches;

	notifier->ended = fence->next_ended;
	if (!notifier->ended)
		notifier->last_ended = &notifier->ended;
	fence->watches = NULL;

	while (watch) {
		const struct weft_watch call = *watch;

		watch->next = notifier->spare;
		notifier->spare = watch;
		watch = call.next;
		pthread_mutex_unlock(&notifier->lock);
		/* Each time, since a callback may replace the thread's message. */
		call.callback(weft_fence_wait(fence, WEFT_FOREVER), call.context);
		if (!watch)
			weft_fence_release(fence);
		pthread_mutex_lock(&notifier->lock);
	}
}

static void *serve(void *context)
{
	struct weft_notifier *notifier = context;

	pthread_mutex_lock(&notifier->lock);
	while (!notifier->closing) {
		if (notifier->ended)
			call_back(notifier);
		else
			sleep_for_events(notifier);
	}
	pthread_mutex_unlock(&notifier->lock);

	if (notifier->orphaned) {
		pthread_detach(pthread_self());
		free_notifier(notifier);
	}
	return NULL;
}

static int listen_to(struct weft_notifier *notifier, int fd, struct weft_fence *fence)
{
	return epoll_ctl(notifier->epoll, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ EPOLLIN, { .ptr = fence } });
}

static int create_notifier(struct weft_device *device)
{
	struct weft_notifier *notifier = calloc(1, sizeof(*notifier));
	int err;

	if (!notifier)
		return weft_no_memory();
	pthread_mutex_init(&notifier->lock, NULL);
	notifier->last_ended = &notifier->ended;
	notifier->epoll = epoll_create1(EPOLL_CLOEXEC);
	notifier->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (notifier->epoll < 0 || notifier->wake < 0 || listen_to(notifier, notifier->wake, NULL))
		err = weft_system_error("watch a fence");
	else
		err = weft_thread_start(&notifier->thread, "weft-notify", serve, notifier);
	if (err)
		free_notifier(notifier);
	else
		device->notifier = notifier;
	return err;
}

static int start_notifier(struct weft_device *device)
{
	int err;

	if (device->notifier)
		return 0;
	pthread_mutex_lock(&device->notifier_lock);
	err = device->notifier ? 0 : create_notifier(device);
	pthread_mutex_unlock(&device->notifier_lock);
	return err;
}

void weft_notifier_stop(struct weft_device *device)
{
	struct weft_notifier *notifier = device->notifier;
	bool orphaned;

	/* A fork may have caught the thread halfway through any change. */
	if (!notifier || weft_device_inherited(device))
		return;
	orphaned = pthread_equal(notifier->thread, pthread_self());
	pthread_mutex_lock(&notifier->lock);
	notifier->closing = true;
	notifier->orphaned = orphaned;
	eventfd_write(notifier->wake, 1);
	pthread_mutex_unlock(&notifier->lock);
	if (orphaned)
		return;
	pthread_join(notifier->thread, NULL);
	free_notifier(notifier);
}

/* Needs the lock. */
static int watch_fence(struct weft_notifier *notifier, struct weft_fence *fence)
{
	int fd = -1, result = fence->device->backend->watch(fence, &fd);

	if (result < 0)
		return result;
	if (fd >= 0 && listen_to(notifier, fd, fence)) {
		result = weft_system_error("watch a fence");
		close(fd);
		return result;
	}
	if (result == WEFT_WATCH_ENDED) {
		add_ended(notifier, fence);
		eventfd_write(notifier->wake, 1);
	}
	fence->watched_fd = fd;
	fence->last_watch = &fence->watches;
	weft_fence_retain(fence);
	return 0;
}

int weft_fence_add_callback(struct weft_fence *fence, void (*callback)(int status, void *context),
			    void *context)
{
	int err = weft_device_check(fence->device);
	struct weft_notifier *notifier;
	struct weft_watch *watch;

	if (err)
		return err;
	if (!callback)
		return weft_fail(-EINVAL, "the fence's callback is NULL");
	err = start_notifier(fence->device);
	if (err)
		return err;

	notifier = fence->device->notifier;
	pthread_mutex_lock(&notifier->lock);
	if (!notifier->spare)
		notifier->spare = calloc(1, sizeof(*watch));
	watch = notifier->spare;
	if (!watch)
		err = weft_no_memory();
	else if (!fence->watches)
		err = watch_fence(notifier, fence);
	if (!err) {
		notifier->spare = watch->next;
		*watch = (struct weft_watch){ NULL, callback, context };
		*fence->last_watch = watch;
		fence->last_watch = &watch->next;
	}
	pthread_mutex_unlock(&notifier->lock);
	return err;
}
