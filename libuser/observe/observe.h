/* SPDX-License-Identifier: MIT */
/* What the profiler, the dumper and the describer share. */
#ifndef WEFT_OBSERVE_OBSERVE_H
#define WEFT_OBSERVE_OBSERVE_H

#include <pthread.h>

#include <jansson.h>
#include <weft/observe.h>

#include "base/set.h"

/* follow.c: a listener on some graphs and on all that are nested in them. */
struct weft_follower {
	uint64_t kinds;
	/* Runs in the scope, with the lock held, so it fails by weft_scope_fail(). */
	void (*handle)(struct weft_follower *follower, const struct weft_event *event);

	pthread_mutex_t lock; /* for all below, and for the owner's state */
	struct weft_scope scope;
	struct weft_followed *graphs;
	bool stopping;
	int err; /* the first failure */
	char message[WEFT_MESSAGE_SIZE];
};

int weft_follower_add(struct weft_follower *follower, struct weft_graph *graph);

/* Waits for the events of launches, takes the lock, and returns the first failure. */
int weft_follower_lock(struct weft_follower *follower);

void weft_follower_fini(struct weft_follower *follower);

/* json.c. NULL stands for a failed allocation, and is passed on. */

json_t *weft_json_text(const char *text, size_t length);
json_t *weft_json_name(const char *name);
json_t *weft_json_push(json_t *array, json_t *element);

/* Writes @before and @value, which it takes. */
int weft_json_write(FILE *file, const char *before, json_t *value);

/* Writes @last, and reports whether everything has reached the file. */
int weft_file_finish(FILE *file, const char *last);

#endif
