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

/* Also takes a job that is only partly built. */
void weft_job_free(struct weft_job *job)
{
	for (u32 i = 0; i < job->nr_waits; i++)
		dma_fence_put(job->waits[i].fence);
	for (u32 i = 0; job->message && i < job->message->nr_regions; i++)
		weft_buffer_put(job->buffers[i]);
	if (job->fence)
		dma_fence_put(&job->fence->base);
	if (job->program)
		weft_program_put(job->program);
	weft_queue_put(job->queue);
	kfree(job->waits);
	kvfree(job->buffers);
	kvfree(job->message);
	kfree(job);
}

static void weft_job_free_garbage(struct weft_garbage *garbage)
{
	weft_job_free(container_of(garbage, struct weft_job, garbage));
}

static int weft_job_add_region(struct weft_job *job, struct drm_file *file,
			       const struct drm_weft_region *region)
{
	struct drm_gem_object *gem;
	u32 slot;
	u64 end;

	if (region->flags & ~DRM_WEFT_REGION_WRITE || region->offset % WEFT_CMD_REGION_ALIGN)
		return -EINVAL;
	gem = drm_gem_object_lookup(file, region->handle);
	if (!gem)
		return -ENOENT;
	if (check_add_overflow(region->offset, region->size, &end) || end > gem->size) {
		drm_gem_object_put(gem);
		return -EINVAL;
	}

	slot = job->message->nr_regions++;
	job->buffers[slot] = to_weft_buffer(gem);
	job->message->regions[slot] = (struct weft_link_region){
		.buffer = job->buffers[slot]->object.id,
		.flags = region->flags & DRM_WEFT_REGION_WRITE ? WEFT_LINK_REGION_WRITE : 0,
		.offset = region->offset,
		.size = region->size,
	};
	return 0;
}

static int weft_job_build_message(struct weft_job *job, struct drm_file *file,
				  const struct drm_weft_job *args)
{
	size_t size = struct_size(job->message, regions, args->regions.count);
	bool chained = args->flags & DRM_WEFT_JOB_CHAINED && !job->first;
	struct drm_weft_region *regions;
	int err = 0;

	regions = weft_array_copy(&args->regions, sizeof(*regions), WEFT_CMD_MAX_SLOTS);
	if (IS_ERR(regions))
		return PTR_ERR(regions);
	job->buffers = kvcalloc(args->regions.count, sizeof(*job->buffers), GFP_KERNEL_ACCOUNT);
	job->message = kvzalloc(size, GFP_KERNEL_ACCOUNT);
	if (!job->buffers || !job->message) {
		err = -ENOMEM;
		goto out;
	}

	job->request.message = &job->message->request;
	job->message->request = (struct weft_link_request){
		.size = size,
		.op = WEFT_LINK_JOB,
		.id = job->queue->object.id,
		.flags = chained ? WEFT_LINK_JOB_CHAINED : 0,
	};
	job->message->program = job->program->object.id;
	for (u32 i = 0; !err && i < args->regions.count; i++)
		err = weft_job_add_region(job, file, &regions[i]);
out:
	kvfree(regions);
	return err;
}

static int weft_job_add_waits(struct weft_job *job, struct drm_file *file,
			      const struct drm_weft_array *waits)
{
	struct drm_weft_sync *syncs;
	int err = 0;

	syncs = weft_array_copy(waits, sizeof(*syncs), DRM_WEFT_MAX_SYNCS);
	if (IS_ERR(syncs))
		return PTR_ERR(syncs);
	job->waits = kcalloc(waits->count, sizeof(*job->waits), GFP_KERNEL_ACCOUNT);
	if (!job->waits)
		err = -ENOMEM;

	while (!err && job->nr_waits < waits->count) {
		err = weft_dependency_init(&job->waits[job->nr_waits], file, &syncs[job->nr_waits]);
		if (!err)
			job->nr_waits++;
	}
	kvfree(syncs);
	return err;
}

/* Checks and gathers all that a job needs but its fence. This has no visible effect. */
struct weft_job *weft_job_create(struct weft_queue *queue, struct drm_file *file,
				 const struct drm_weft_job *args, bool first)
{
	struct weft_job *job;
	int err;

	if (args->flags & ~DRM_WEFT_JOB_CHAINED)
		return ERR_PTR(-EINVAL);
	job = kzalloc(sizeof(*job), GFP_KERNEL_ACCOUNT);
	if (!job)
		return ERR_PTR(-ENOMEM);
	job->queue = weft_queue_get(queue);
	job->first = first;
	job->status.fault.command = WEFT_FAULT_NO_COMMAND;
	job->garbage.free = weft_job_free_garbage;

	job->program = weft_program_lookup(file->driver_priv, args->program);
	err = job->program ? weft_job_build_message(job, file, args) : -ENOENT;
	if (!err)
		err = weft_job_add_waits(job, file, &args->waits);
	if (err) {
		weft_job_free(job);
		return ERR_PTR(err);
	}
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

bool weft_job_uses_engine_memory(const struct weft_job *job)
{
	for (u32 i = 0; i < job->message->nr_regions; i++)
		if (job->buffers[i]->domain == DRM_WEFT_DOMAIN_ENGINE)
			return true;
	return false;
}
