// SPDX-License-Identifier: MIT
/* Loading and submitting a recording. */
#include <stdlib.h>

#include "run/replay.h"

int weft_replay_init(struct weft_replay *replay, struct weft_device *device,
		     const struct weft_recording *recording)
{
	replay->programs = calloc(recording->nr_parts, sizeof(struct weft_program *));
	if (!replay->programs)
		return weft_no_memory();
	for (; replay->nr_programs < recording->nr_parts; replay->nr_programs++) {
		const struct weft_part *part = &recording->parts[replay->nr_programs];
		struct weft_program_desc desc = { sizeof(desc), part->code, part->size,
						  part->labels, part->nr_commands };
		int err =
			weft_program_create(device, &desc, &replay->programs[replay->nr_programs]);

		if (err)
			return err;
	}
	return 0;
}

void weft_replay_fini(struct weft_replay *replay)
{
	for (size_t i = 0; i < replay->nr_programs; i++)
		weft_program_release(replay->programs[i]);
	free(replay->programs);
}

int weft_replay_submit(const struct weft_replay *replay, struct weft_queue *queue,
		       const struct weft_region *regions, size_t nr_regions, bool wait,
		       struct weft_fence **fence)
{
	struct weft_fence *previous = NULL;
	size_t done = 0;
	int err = 0;

	/* One batch, unless the graph is minutes of work. */
	while (!err && done < replay->nr_programs) {
		struct weft_job jobs[WEFT_MAX_BATCH];
		struct weft_fence *next = NULL;
		size_t count = 0;

		for (; count < WEFT_MAX_BATCH && done < replay->nr_programs; count++)
			jobs[count] = (struct weft_job){
				.size = sizeof(*jobs),
				.program = replay->programs[done++],
				.regions = regions,
				.nr_regions = nr_regions,
				.waits = &previous,
				.nr_waits = previous && !count,
				.flags = count ? WEFT_JOB_CHAINED : 0,
			};
		if (wait)
			err = weft_queue_run(queue, jobs, count);
		else
			err = weft_queue_submit(queue, jobs, count,
						done < replay->nr_programs ? &next : fence);
		weft_fence_release(previous);
		previous = next;
	}
	return err;
}
