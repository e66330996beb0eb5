// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A job: one run of a program, holding all that it uses and waits for. */

#include <linux/overflow.h>
#include <linux/slab.h>

#include <drm/drm_file.h>

#include "buffer.h"
#include "ioctl.h"
#include "job.h"
#include "program.h"
#include "queue.h"
#include "sync.h"

static_assert(struct_size_t(struct weft_link_job, regions, WEFT_CMD_MAX_SLOTS) <=
	      WEFT_LINK_MAX_REQUEST);
/* A caller's regions are read straight into the message, and translated there. */
static_assert(sizeof(struct drm_weft_region) == sizeof(struct weft_link_region));
static_assert(DRM_WEFT_REGION_WRITE == WEFT_LINK_REGION_WRITE);

static void weft_job_remove_writers(struct weft_job *job)
{
	for (u32 i = 0; i < job->message->nr_regions; i++)
		if (job->message->regions[i].flags & WEFT_LINK_REGION_WRITE)
			weft_buffer_remove_writer(job->buffers[i]);
}

/* Takes a job that has ended, or one that never joined its queue and may be only partly built. */
void weft_job_free(struct weft_job *job)
{
	if (job->fence)
		dma_fence_put(&job->fence->base);
	else
		weft_job_remove_writers(job);
	for (u32 i = 0; i < job->nr_waits; i++)
		dma_fence_put(job->waits[i].fence);
	for (u32 i = 0; i < job->message->nr_regions; i++)
		weft_buffer_put(job->buffers[i]);
	if (job->program)
		weft_program_put(job->program);
	weft_queue_put(job->queue);
	kvfree(job);
}

static void weft_job_free_garbage(struct weft_garbage *garbage)
{
	weft_job_free(container_of(garbage, struct weft_job, garbage));
}

static int weft_job_add_region(struct weft_job *job, struct drm_file *file)
{
	struct weft_link_region *region = &job->message->regions[job->message->nr_regions];
	struct weft_buffer *buffer;
	int err = 0;
	u64 end;

	if (region->flags & ~DRM_WEFT_REGION_WRITE || region->offset % WEFT_CMD_REGION_ALIGN)
		return -EINVAL;
	buffer = weft_buffer_lookup(file, region->buffer);
	if (!buffer)
		return -ENOENT;
	if (check_add_overflow(region->offset, region->size, &end) || end > buffer->gem.size)
		err = -EINVAL;
	else if (region->flags & DRM_WEFT_REGION_WRITE && !weft_buffer_add_writer(buffer))
		err = -EACCES;
	if (err) {
		weft_buffer_put(buffer);
		return err;
	}

	region->buffer = buffer->object.id;
	job->buffers[job->message->nr_regions++] = buffer;
	return 0;
}

static int weft_job_add_regions(struct weft_job *job, struct drm_file *file,
				const struct drm_weft_array *regions)
{
	int err = weft_array_read(regions, job->message->regions, sizeof(struct drm_weft_region));

	for (u32 i = 0; !err && i < regions->count; i++)
		err = weft_job_add_region(job, file);
	return err;
}

static int weft_job_add_waits(struct weft_job *job, struct drm_file *file,
			      const struct drm_weft_array *waits)
{
	for (; job->nr_waits < waits->count; job->nr_waits++) {
		struct drm_weft_sync sync;
		int err;

		err = weft_array_read_one(waits, job->nr_waits, &sync, sizeof(sync));
		if (!err)
			err = weft_dependency_init(&job->waits[job->nr_waits], file, &sync);
		if (err)
			return err;
	}
	return 0;
}

/* One allocation holds a job, its message, its buffers and its dependencies, in that order. */
static struct weft_job *weft_job_alloc(u32 nr_regions, u32 nr_waits)
{
	size_t message_size = struct_size_t(struct weft_link_job, regions, nr_regions);
	struct weft_job *job;

	job = kvzalloc(sizeof(*job) + message_size + nr_regions * sizeof(*job->buffers) +
			       nr_waits * sizeof(*job->waits),
		       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!job)
		return NULL;
	job->message = (void *)(job + 1);
	job->buffers = (void *)job->message + message_size;
	job->waits = (void *)(job->buffers + nr_regions);

	job->message->request.size = message_size;
	job->message->request.op = WEFT_LINK_JOB;
	job->request.message = &job->message->request;
	job->status.fault.command = WEFT_FAULT_NO_COMMAND;
	job->garbage.free = weft_job_free_garbage;
	return job;
}

/* Checks and gathers all that a job needs but its fence. */
struct weft_job *weft_job_create(struct weft_queue *queue, struct drm_file *file,
				 const struct drm_weft_job *args, bool first)
{
	struct weft_job *job;
	int err;

	if (args->flags & ~DRM_WEFT_JOB_CHAINED || args->regions.count > WEFT_CMD_MAX_SLOTS ||
	    args->waits.count > DRM_WEFT_MAX_SYNCS)
		return ERR_PTR(-EINVAL);
	job = weft_job_alloc(args->regions.count, args->waits.count);
	if (!job)
		return ERR_PTR(-ENOMEM);
	job->queue = weft_queue_get(queue);
	job->first = first;
	job->message->request.id = queue->object.id;
	if (args->flags & DRM_WEFT_JOB_CHAINED && !first)
		job->message->request.flags = WEFT_LINK_JOB_CHAINED;

	job->program = weft_program_lookup(file->driver_priv, args->program);
	err = job->program ? weft_job_add_regions(job, file, &args->regions) : -ENOENT;
	if (!err)
		err = weft_job_add_waits(job, file, &args->waits);
	if (err) {
		weft_job_free(job);
		return ERR_PTR(err);
	}
	job->message->program = job->program->object.id;
	return job;
}

/* Whether it needs something that did not survive a firmware restart. */
bool weft_job_lost(const struct weft_job *job)
{
	for (u32 i = 0; i < job->message->nr_regions; i++)
		if (job->buffers[i]->object.lost)
			return true;
	return job->program->object.lost || job->queue->object.lost;
}

/* Marks its buffers as in use. Returns whether any is in the engine's memory. */
bool weft_job_enter_buffers(struct weft_job *job)
{
	bool in_engine = false;

	for (u32 i = 0; i < job->message->nr_regions; i++) {
		job->buffers[i]->nr_jobs++;
		in_engine |= job->buffers[i]->backing == WEFT_BACKING_ENGINE;
	}
	return in_engine;
}

void weft_job_leave_buffers(struct weft_job *job)
{
	for (u32 i = 0; i < job->message->nr_regions; i++)
		job->buffers[i]->nr_jobs--;
	weft_job_remove_writers(job);
}
