// SPDX-License-Identifier: MIT
/* Queues and batches of jobs, on any device. */
#include <stdlib.h>

#include "device/backend.h"

int weft_queue_create(struct weft_device *device, const struct weft_queue_options *given,
		      struct weft_queue **out)
{
	struct weft_queue_options options;
	struct weft_queue *queue;
	int err;

	err = weft_device_check(device);
	if (!err)
		err = weft_struct_read(&options, sizeof(options), given, "weft_queue_options");
	if (err)
		return err;
	if (options.reserved)
		return weft_fail(-EINVAL, "weft_queue_options: reserved is not zero");
	if (options.priority < WEFT_PRIORITY_LOW || options.priority > WEFT_PRIORITY_HIGH)
		return weft_fail(-EINVAL, "priority %d is unknown", options.priority);
	err = device->backend->queue_create(device, options.priority, &queue);
	if (err)
		return err;

	atomic_init(&queue->refs, 1);
	queue->device = weft_device_retain(device);
	*out = queue;
	return 0;
}

struct weft_queue *weft_queue_retain(struct weft_queue *queue)
{
	if (queue)
		weft_ref_get(&queue->refs);
	return queue;
}

void weft_queue_release(struct weft_queue *queue)
{
	struct weft_device *device;

	if (!queue || !weft_ref_put(&queue->refs))
		return;
	device = queue->device;
	device->backend->queue_destroy(queue);
	weft_device_release(device);
}

struct weft_device *weft_queue_device(const struct weft_queue *queue)
{
	return queue->device;
}

static const char *region_flaw(const struct weft_device *device, const struct weft_region *region)
{
	if (!region->buffer || region->buffer->device != device)
		return "has no buffer of this device";
	if (region->flags & ~WEFT_REGION_WRITE || region->reserved)
		return "has unknown flags";
	if (region->offset % WEFT_CMD_REGION_ALIGN)
		return "has an offset that is not a multiple of 16";
	if (region->offset > region->buffer->size ||
	    region->size > region->buffer->size - region->offset)
		return "runs past the end of its buffer";
	return NULL;
}

static int check_job(const struct weft_device *device, const struct weft_job *job, size_t index)
{
	if (!job->program || job->program->device != device)
		return weft_fail(-EINVAL, "job %zu has no program of this device", index);
	if (job->flags & ~WEFT_JOB_CHAINED || job->reserved)
		return weft_fail(-EINVAL, "job %zu has unknown flags", index);
	if (job->nr_regions > WEFT_CMD_MAX_SLOTS || job->nr_waits > WEFT_MAX_WAITS)
		return weft_fail(-EINVAL, "job %zu has more than %u regions or %u waits", index,
				 WEFT_CMD_MAX_SLOTS, WEFT_MAX_WAITS);
	if ((job->nr_regions && !job->regions) || (job->nr_waits && !job->waits))
		return weft_fail(-EINVAL, "job %zu: regions or waits is NULL", index);

	for (size_t i = 0; i < job->nr_regions; i++) {
		const char *flaw = region_flaw(device, &job->regions[i]);

		if (flaw)
			return weft_fail(-EINVAL, "job %zu: region %zu %s", index, i, flaw);
		if (job->regions[i].flags & WEFT_REGION_WRITE &&
		    job->regions[i].buffer->flags & WEFT_BUFFER_READ_ONLY)
			return weft_fail(-EACCES,
					 "job %zu: region %zu writes to a read-only buffer", index,
					 i);
	}
	for (size_t i = 0; i < job->nr_waits; i++)
		if (!job->waits[i] || job->waits[i]->device != device)
			return weft_fail(-EINVAL, "job %zu: wait %zu is not a fence of this device",
					 index, i);
	return 0;
}

/*
 * Checks a batch. If the caller's struct weft_job is not ours, *@jobs becomes a copy, which is
 * also left in *@copy for the caller to free whatever the result.
 */
static int read_batch(const struct weft_device *device, const struct weft_job **jobs,
		      size_t nr_jobs, struct weft_job **copy)
{
	int err = weft_device_check(device);
	size_t stride;

	if (err)
		return err;
	if (!*jobs || !nr_jobs || nr_jobs > WEFT_MAX_BATCH)
		return weft_fail(-EINVAL, "a batch has 1 to %u jobs, not %zu", WEFT_MAX_BATCH,
				 *jobs ? nr_jobs : 0);

	stride = (*jobs)->size;
	if (stride != sizeof(**jobs)) {
		*copy = malloc(nr_jobs * sizeof(**copy));
		if (!*copy)
			return weft_no_memory();
		for (size_t i = 0; i < nr_jobs && !err; i++)
			err = weft_struct_read(&(*copy)[i], sizeof(**copy),
					       (const char *)*jobs + i * stride, "weft_job");
		*jobs = *copy;
	}
	for (size_t i = 0; i < nr_jobs && !err; i++) {
		if ((*jobs)[i].size != stride)
			return weft_fail(-EINVAL, "job %zu has another size than job 0", i);
		err = check_job(device, &(*jobs)[i], i);
	}
	return err;
}

int weft_queue_submit(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		      struct weft_fence **fence)
{
	struct weft_job *copy = NULL;
	int err = read_batch(queue->device, &jobs, nr_jobs, &copy);

	if (!err)
		err = queue->device->backend->submit(queue, jobs, nr_jobs, fence);
	free(copy);
	return err;
}

int weft_queue_run(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs)
{
	struct weft_outcome outcome;
	struct weft_job *copy = NULL;
	int err = read_batch(queue->device, &jobs, nr_jobs, &copy);

	if (!err)
		err = queue->device->backend->run(queue, jobs, nr_jobs, &outcome);
	if (!err && outcome.fault.code)
		err = weft_program_report(jobs[outcome.job].program, &outcome.fault);
	free(copy);
	return err;
}
