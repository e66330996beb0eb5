// SPDX-License-Identifier: MIT
/*
 * An accel node's fences: waiting, cancelling, and turning them into sync_files and back.
 *
 * A fence is a range of a queue's sequence numbers. Unlike a syncobj that keeps a job's failure,
 * and costs no ioctl to make or to destroy.
 */
#include <linux/sync_file.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xf86drm.h>

#include "device/accel.h"
#include "device/join.h"
#include "device/thread.h"

/* Longer than weftd takes to replace a worker that hangs. */
#define MAX_HOLD_NS INT64_C(7000000000)
#define RELEASED (-1)

static struct weft_accel_fence *fence_of(struct weft_fence *fence)
{
	return (struct weft_accel_fence *)fence;
}

static uint64_t last_job(const struct drm_weft_ack_range *jobs)
{
	return jobs->first + jobs->count - 1;
}

/*
 * The watchdog gives a job up without stopping it, and a firmware that thaws would write to memory
 * that the caller has since put to another use. So a failure is held back until that cannot happen.
 * If it takes too long, the caller gets the failure but can no longer use the memory.
 */
static int hold_failure(struct weft_accel *accel, struct weft_accel_fence *fence,
			int64_t deadline_ns)
{
	int64_t limit = 0, fresh = weft_now_ns() + MAX_HOLD_NS;
	struct drm_weft_wait_reset args = { 0 };

	if (atomic_compare_exchange_strong(&fence->held_until, &limit, fresh))
		limit = fresh;
	if (limit == RELEASED || accel->abandoned)
		return 0;
	args.deadline_ns = deadline_ns < limit ? deadline_ns : limit;
	if (drmIoctl(accel->fd, DRM_IOCTL_WEFT_WAIT_RESET, &args) && errno == ETIME) {
		if (deadline_ns < limit && weft_now_ns() < limit)
			return -ETIME;
		accel->abandoned = true;
	}
	fence->held_until = RELEASED;
	return 0;
}

int weft_accel_wait_for_jobs(struct weft_accel *accel, struct weft_accel_fence *fence,
			     int64_t deadline_ns, struct weft_outcome *outcome)
{
	struct drm_weft_wait args = {
		.queue = fence->jobs.queue,
		.flags = DRM_WEFT_WAIT_BATCH,
		.seq = last_job(&fence->jobs),
		.deadline_ns = deadline_ns,
	};
	int err = weft_accel_call(accel, DRM_IOCTL_WEFT_WAIT, &args, "report on a job");
	uint64_t job;

	if (err)
		return err;
	job = args.fault_seq - fence->jobs.first;
	*outcome = (struct weft_outcome){ args.fault, job < fence->jobs.count ? job : 0 };
	/* Whatever the fault, since a batch shows only its first. */
	return args.fault.code ? hold_failure(accel, fence, deadline_ns) : 0;
}

static int poll_until(int fd, int64_t deadline_ns)
{
	int ready;

	do {
		int64_t now = weft_now_ns(), left = deadline_ns > now ? deadline_ns - now : 0;
		const struct timespec timeout = { left / 1000000000, left % 1000000000 };

		ready = ppoll(&(struct pollfd){ fd, POLLIN }, 1,
			      deadline_ns == WEFT_NEVER ? NULL : &timeout, NULL);
	} while (ready < 0 && errno == EINTR);
	if (ready < 0)
		return weft_system_error("wait for a sync_file");
	return ready ? 0 : -ETIME;
}

static int wait_for_file(struct weft_accel *accel, struct weft_accel_fence *fence,
			 int64_t deadline_ns)
{
	int err = poll_until(fence->sync_file, deadline_ns);
	struct sync_file_info info = { 0 };

	if (err)
		return err;
	if (drmIoctl(fence->sync_file, SYNC_IOC_FILE_INFO, &info))
		return weft_system_error("read a sync_file's status");
	if (info.status >= 0)
		return 0;
	err = hold_failure(accel, fence, deadline_ns);
	if (err)
		return err;
	/* Some drivers end a job with -ETIME, which here means that it has not ended. */
	return weft_fail(info.status == -ETIME ? -ETIMEDOUT : info.status,
			 "the work behind an imported fence failed: %s", strerror(-info.status));
}

int weft_accel_wait(struct weft_fence *fence, int64_t deadline_ns, struct weft_outcome *outcome)
{
	struct weft_accel *accel = weft_accel_of(fence->device);

	*outcome = (struct weft_outcome){ 0 };
	return fence->queue ?
		       weft_accel_wait_for_jobs(accel, fence_of(fence), deadline_ns, outcome) :
		       wait_for_file(accel, fence_of(fence), deadline_ns);
}

int weft_accel_cancel(struct weft_fence *fence)
{
	const struct drm_weft_ack_range *jobs = &fence_of(fence)->jobs;
	struct drm_weft_cancel args = { jobs->queue, 0, jobs->first, last_job(jobs) };
	int err = weft_accel_call(weft_accel_of(fence->device), DRM_IOCTL_WEFT_CANCEL, &args,
				  "cancel a job");

	return err == -ENODEV ? 0 : err;
}

/* A sync_file that signals with @fence, but has only its last job's error. */
static int export_last_job(struct weft_fence *fence, int *fd)
{
	const struct drm_weft_ack_range *jobs = &fence_of(fence)->jobs;
	struct drm_weft_job_export args = { .queue = jobs->queue, .seq = last_job(jobs) };
	int err;

	if (!fence->queue)
		return weft_fd_copy(fence_of(fence)->sync_file, fd);
	err = weft_accel_call(weft_accel_of(fence->device), DRM_IOCTL_WEFT_JOB_EXPORT, &args,
			      "make a sync_file");
	if (!err)
		*fd = args.fd;
	return err;
}

int weft_accel_watch(struct weft_fence *fence, int *fd)
{
	int err = export_last_job(fence, fd);

	return err == -ENODEV ? WEFT_WATCH_ENDED : err;
}

/* An empty job that waits for @fence fails if any of its jobs does. */
static int export_through_join(struct weft_fence *fence, int *fd)
{
	struct weft_program *empty = NULL;
	struct weft_queue *queue = NULL;
	struct weft_fence *join = NULL;
	int err = weft_program_create_empty(fence->device, &empty);

	if (!err)
		err = weft_queue_create(fence->device, NULL, &queue);
	if (!err)
		err = weft_fence_join(queue, empty, &fence, 1, &join);
	if (!err)
		err = export_last_job(join, fd);
	weft_fence_release(join);
	weft_queue_release(queue);
	weft_program_release(empty);
	return err;
}

int weft_accel_fence_export(struct weft_fence *fence, int *fd)
{
	return fence_of(fence)->unchained ? export_through_join(fence, fd) :
					    export_last_job(fence, fd);
}

int weft_accel_fence_import(struct weft_device *device, int fd, struct weft_fence **out)
{
	struct weft_accel_fence *fence;
	int err;

	if (drmIoctl(fd, SYNC_IOC_FILE_INFO, &(struct sync_file_info){ 0 }))
		return weft_fail(-EINVAL, "descriptor %d is not a sync_file", fd);
	fence = calloc(1, sizeof(*fence));
	if (!fence)
		return weft_no_memory();
	err = weft_fd_copy(fd, &fence->sync_file);
	if (err) {
		free(fence);
		return err;
	}
	*out = &fence->base;
	return 0;
}

void weft_accel_fence_destroy(struct weft_fence *fence)
{
	if (!fence->queue)
		close(fence_of(fence)->sync_file);
	else if (!weft_device_inherited(fence->device))
		weft_accel_acknowledge(weft_accel_of(fence->device), &fence_of(fence)->jobs);
	free(fence);
}
