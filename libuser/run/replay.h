/* SPDX-License-Identifier: MIT */
/* Recordings as programs on a device, which run as one chain of jobs. */
#ifndef WEFT_RUN_REPLAY_H
#define WEFT_RUN_REPLAY_H

#include <stdatomic.h>

#include <weft/device.h>

#include "compile/encode.h"

struct weft_replay {
	atomic_uint references;
	struct weft_replay *rest; /* NULL, or the owner of the last programs */
	size_t nr_programs;
	struct weft_program *programs[];
};

/* How a replay is sent. */
struct weft_dispatch {
	struct weft_queue *queue;
	struct weft_region *regions; /* with room for one more */
	size_t nr_regions;
	struct weft_fence *const *waits;
	size_t nr_waits;
	bool wait; /* for the end */
	struct weft_fence **fence; /* otherwise; may be NULL */
	const atomic_bool
		*cancelled; /* optional; looked at between long jobs, which it waits for */
};

int weft_replay_create(struct weft_device *device, const struct weft_encode_options *options,
		       struct weft_replay **replay);
/* The same, followed by the programs of @rest if that is given. */
int weft_replay_create_before(struct weft_device *device, const struct weft_encode_options *options,
			      struct weft_replay *rest, struct weft_replay **replay);
struct weft_replay *weft_replay_retain(struct weft_replay *replay);
void weft_replay_release(struct weft_replay *replay);
int weft_replay_submit(const struct weft_replay *replay, const struct weft_dispatch *dispatch);

#endif
