// SPDX-License-Identifier: MIT
/* Submits batches to an accel node, one ioctl each. */
#include <stdlib.h>
#include <string.h>
#include <xf86drm.h>

#include "device/accel.h"
#include "device/thread.h"

/* Needs the lock. */
static void take_acks(struct weft_accel *accel, struct weft_acks *acks)
{
	acks->count = accel->acks.count;
	memcpy(acks->ranges, accel->acks.ranges, acks->count * sizeof(acks->ranges[0]));
	accel->acks.count = 0;
}

void weft_accel_acknowledge(struct weft_accel *accel, const struct drm_weft_ack_range *jobs)
{
	struct weft_acks full;

	full.count = 0;
	pthread_mutex_lock(&accel->lock);
	accel->acks.ranges[accel->acks.count++] = *jobs;
	if (accel->acks.count == DRM_WEFT_MAX_ACKS)
		take_acks(accel, &full);
	pthread_mutex_unlock(&accel->lock);

	/* If this fails, the statuses go with their queues. */
	if (full.count)
		drmIoctl(accel->fd, DRM_IOCTL_WEFT_ACK,
			 &(struct drm_weft_ack){ DRM_WEFT_ARRAY(full.ranges, full.count) });
}

/* Writes the job's arrays at @at, and returns where they end. */
static void *encode_job(const struct weft_job *job, struct drm_weft_job *encoded, void *at)
{
	struct drm_weft_region *regions = at;
	struct drm_weft_sync *waits = (void *)&regions[job->nr_regions];

	for (size_t i = 0; i < job->nr_regions; i++) {
		const struct weft_region *region = &job->regions[i];
		const struct weft_accel_buffer *buffer = (void *)region->buffer;

		regions[i] = (struct drm_weft_region){
			.handle = buffer->handle,
			.flags = region->flags & WEFT_REGION_WRITE ? DRM_WEFT_REGION_WRITE : 0,
			.offset = buffer->skew + region->offset,
			.size = region->size,
		};
	}
	for (size_t i = 0; i < job->nr_waits; i++) {
		const struct weft_accel_fence *fence = (void *)job->waits[i];

		if (!fence->base.queue) {
			waits[i] = (struct drm_weft_sync){ .type = DRM_WEFT_SYNC_FILE,
							   .handle = (uint32_t)fence->sync_file };
			continue;
		}
		waits[i] = (struct drm_weft_sync){
			.type = DRM_WEFT_SYNC_BATCH,
			.handle = fence->jobs.queue,
			.point = fence->jobs.first + fence->jobs.count - 1,
		};
	}
	*encoded = (struct drm_weft_job){
		.program = ((struct weft_accel_program *)job->program)->id,
		.flags = job->flags & WEFT_JOB_CHAINED ? DRM_WEFT_JOB_CHAINED : 0,
		.regions = DRM_WEFT_ARRAY(regions, (uint32_t)job->nr_regions),
		.waits = DRM_WEFT_ARRAY(waits, (uint32_t)job->nr_waits),
	};
	return &waits[job->nr_waits];
}

/* With @sent, the driver keeps the jobs' statuses until that range is acknowledged. */
static int send_batch(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		      struct drm_weft_ack_range *sent)
{
	struct weft_accel *accel = weft_accel_of(queue->device);
	size_t size = nr_jobs * sizeof(struct drm_weft_job);
	struct drm_weft_submit args;
	struct drm_weft_job *encoded;
	struct weft_acks acks;
	int err = weft_accel_check(accel);
	uint64_t small[512];
	void *at;

	if (err)
		return err;
	for (size_t i = 0; i < nr_jobs; i++)
		size += jobs[i].nr_regions * sizeof(struct drm_weft_region) +
			jobs[i].nr_waits * sizeof(struct drm_weft_sync);
	encoded = size <= sizeof(small) ? small : malloc(size);
	if (!encoded)
		return weft_no_memory();
	at = &encoded[nr_jobs];
	for (size_t i = 0; i < nr_jobs; i++)
		at = encode_job(&jobs[i], &encoded[i], at);

	pthread_mutex_lock(&accel->lock);
	take_acks(accel, &acks);
	pthread_mutex_unlock(&accel->lock);
	args = (struct drm_weft_submit){
		.queue = ((struct weft_accel_queue *)queue)->id,
		.flags = sent ? 0 : DRM_WEFT_SUBMIT_NO_STATUS,
		.jobs = DRM_WEFT_ARRAY(encoded, (uint32_t)nr_jobs),
		.acks = DRM_WEFT_ARRAY(acks.ranges, acks.count),
	};
	err = weft_accel_call(accel, DRM_IOCTL_WEFT_SUBMIT, &args, "take more jobs");
	if (size > sizeof(small))
		free(encoded);
	if (err)
		return err;
	atomic_fetch_add_explicit(&accel->base.nr_submits, 1, memory_order_relaxed);
	if (sent)
		*sent = (struct drm_weft_ack_range){ args.queue, (uint32_t)nr_jobs, args.seq };
	return 0;
}

int weft_accel_submit(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		      struct weft_fence **out)
{
	struct weft_accel_fence *fence;
	int err;

	if (!out)
		return send_batch(queue, jobs, nr_jobs, NULL);
	fence = calloc(1, sizeof(*fence) + nr_jobs * sizeof(struct weft_program *));
	if (!fence)
		return weft_no_memory();
	err = send_batch(queue, jobs, nr_jobs, &fence->jobs);
	if (err) {
		free(fence);
		return err;
	}
	weft_fence_init(&fence->base, queue, jobs, nr_jobs, fence->programs);
	for (size_t i = 1; i < nr_jobs; i++)
		fence->unchained |= !(jobs[i].flags & WEFT_JOB_CHAINED);
	*out = &fence->base;
	return 0;
}

int weft_accel_run(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		   struct weft_outcome *outcome)
{
	struct weft_accel *accel = weft_accel_of(queue->device);
	struct weft_accel_fence fence = { 0 };
	int err = send_batch(queue, jobs, nr_jobs, &fence.jobs);

	if (err)
		return err;
	err = weft_accel_wait_for_jobs(accel, &fence, WEFT_NEVER, outcome);
	weft_accel_acknowledge(accel, &fence.jobs);
	return err;
}
