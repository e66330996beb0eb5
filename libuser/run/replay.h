/* SPDX-License-Identifier: MIT */
/* A recording as programs on a device, which run as one chain of jobs. */
#ifndef WEFT_RUN_REPLAY_H
#define WEFT_RUN_REPLAY_H

#include <weft/device.h>

#include "compile/record.h"

struct weft_replay {
	struct weft_program **programs;
	size_t nr_programs;
};

/* @replay starts zeroed, and needs weft_replay_fini() whatever the result. */
int weft_replay_init(struct weft_replay *replay, struct weft_device *device,
		     const struct weft_recording *recording);
void weft_replay_fini(struct weft_replay *replay);

/* Submits and, if @wait, waits. Otherwise @fence, which may be NULL, tells of the end. */
int weft_replay_submit(const struct weft_replay *replay, struct weft_queue *queue,
		       const struct weft_region *regions, size_t nr_regions, bool wait,
		       struct weft_fence **fence);

#endif
