// SPDX-License-Identifier: MIT
/* Loading and submitting recordings. */
#include <stdlib.h>

#include "device/join.h"
#include "run/replay.h"

/* Both stages of a short step go together. */
#define CANCELLABLE_BATCH 2

int weft_replay_create_before(struct weft_device *device, const struct weft_encode_options *options,
			      struct weft_replay *rest, struct weft_replay **replay)
{
	size_t nr_parts, nr_borrowed = rest ? rest->nr_programs : 0;
	struct weft_scope scope = { 0 };
	struct weft_replay *new = NULL;
	struct weft_part *parts;
	int err = weft_encode(&scope, options, &parts, &nr_parts);

	if (!err) {
		new = calloc(1, sizeof(*new) + (nr_parts + nr_borrowed) * sizeof(void *));
		err = new ? 0 : weft_no_memory();
	}
	if (new)
		new->references = 1;
	for (size_t i = 0; !err && i < nr_parts; i++) {
		struct weft_program_desc desc = { sizeof(desc), parts[i].code, parts[i].size,
						  parts[i].labels, parts[i].nr_commands };

		err = weft_program_create(device, &desc, &new->programs[new->nr_programs++]);
	}
	weft_arena_free(&scope.arena);
	if (err) {
		weft_replay_release(new);
		return err;
	}
	for (size_t i = 0; i < nr_borrowed; i++)
		new->programs[new->nr_programs++] = rest->programs[i];
	new->rest = rest ? weft_replay_retain(rest) : NULL;
	*replay = new;
	return 0;
}

int weft_replay_create(struct weft_device *device, const struct weft_encode_options *options,
		       struct weft_replay **replay)
{
	return weft_replay_create_before(device, options, NULL, replay);
}

struct weft_replay *weft_replay_retain(struct weft_replay *replay)
{
	replay->references++;
	return replay;
}

void weft_replay_release(struct weft_replay *replay)
{
	if (!replay || --replay->references)
		return;
	for (size_t i = replay->rest ? replay->rest->nr_programs : 0; i < replay->nr_programs; i++)
		weft_program_release(replay->programs[replay->nr_programs - 1 - i]);
	weft_replay_release(replay->rest);
	free(replay);
}

int weft_replay_submit(const struct weft_replay *replay, const struct weft_dispatch *dispatch)
{
	struct weft_fence *previous = NULL;
	size_t done = 0, batch = dispatch->cancelled ? CANCELLABLE_BATCH : WEFT_MAX_BATCH;
	int err = 0;

	/* One batch, unless the graph is minutes of work. */
	while (!err && done < replay->nr_programs) {
		struct weft_job jobs[WEFT_MAX_BATCH];
		struct weft_fence *next = NULL, **fence;
		size_t count = 0;
		bool wait;

		if (dispatch->cancelled && *dispatch->cancelled)
			return weft_fail(-ECANCELED, "the run was cancelled");
		for (; count < batch && done < replay->nr_programs; count++, done++)
			jobs[count] = (struct weft_job){
				.size = sizeof(*jobs),
				.program = replay->programs[done],
				.regions = dispatch->regions,
				.nr_regions = dispatch->nr_regions,
				.waits = done ? &previous : dispatch->waits,
				.nr_waits = done ? previous && !count : dispatch->nr_waits,
				.flags = count ? WEFT_JOB_CHAINED : 0,
			};
		fence = done < replay->nr_programs ? &next : dispatch->fence;
		/* A cancel cannot stop a batch that is out, so the next must not be. */
		wait = dispatch->wait || (dispatch->cancelled && fence == &next);
		err = wait ? weft_queue_run(dispatch->queue, jobs, count) :
			     weft_queue_submit(dispatch->queue, jobs, count, fence);
		if (!err && !wait && fence)
			weft_fence_extend(*fence, previous);
		weft_fence_release(previous);
		previous = next;
	}
	return err;
}
