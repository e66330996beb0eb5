// SPDX-License-Identifier: MIT
/* Joins fences, and moves them between devices. */
#include <unistd.h>

#include "device/join.h"
#include "weft_cmd.h"

int weft_program_create_empty(struct weft_device *device, struct weft_program **program)
{
	const struct weft_cmd_program code = { WEFT_CMD_MAGIC, WEFT_CMD_VERSION };
	const struct weft_program_desc desc = { sizeof(desc), &code, sizeof(code) };

	return weft_program_create(device, &desc, program);
}

int weft_fence_join(struct weft_queue *queue, struct weft_program *empty,
		    struct weft_fence *const *fences, size_t nr_fences, struct weft_fence **joined)
{
	struct weft_fence *previous = NULL;
	size_t done = 0;

	do {
		struct weft_fence *waits[WEFT_MAX_WAITS] = { previous }, *next;
		struct weft_job job = { sizeof(job), empty, .waits = waits,
					.nr_waits = !!previous };
		int err;

		while (job.nr_waits < WEFT_MAX_WAITS && done < nr_fences)
			waits[job.nr_waits++] = fences[done++];
		err = weft_queue_submit(queue, &job, 1, &next);
		weft_fence_release(previous);
		if (err)
			return err;
		previous = next;
	} while (done < nr_fences);
	*joined = previous;
	return 0;
}

int weft_fence_transfer(struct weft_fence *fence, struct weft_device *device,
			struct weft_fence **transferred)
{
	int fd, err;

	if (weft_fence_device(fence) == device) {
		*transferred = weft_fence_retain(fence);
		return 0;
	}
	err = weft_fence_export(fence, &fd);
	if (err)
		return err;
	err = weft_fence_import(device, fd, transferred);
	close(fd);
	return err;
}
