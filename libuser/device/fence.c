// SPDX-License-Identifier: MIT
/* Fences, on any device. */
#include <unistd.h>

#include "device/backend.h"
#include "device/join.h"
#include "device/thread.h"

void weft_fence_init(struct weft_fence *fence, struct weft_queue *queue,
		     const struct weft_job *jobs, size_t nr_jobs, struct weft_program **programs)
{
	*fence = (struct weft_fence){
		.refs = 1,
		.device = queue->device,
		.queue = weft_queue_retain(queue),
		.nr_jobs = nr_jobs,
		.programs = programs,
		.flag = -1,
	};
	for (size_t i = 0; i < nr_jobs; i++) {
		programs[i] = jobs[i].program;
		weft_ref_get(&programs[i]->refs);
	}
}

int weft_fence_wait(struct weft_fence *fence, int64_t timeout_ns)
{
	struct weft_device *device = fence->device;
	struct weft_outcome outcome;
	int64_t deadline;
	int err = weft_device_check(device);

	if (!err)
		err = weft_deadline(timeout_ns, &deadline);
	if (err)
		return err;
	err = device->backend->wait(fence, deadline, &outcome);
	if (err == -ETIME)
		return weft_fail(err, "the jobs have not ended yet");
	/* Whoever learns of the end first raises the flag, so that no poll lags behind a wait. */
	if (fence->flag >= 0)
		weft_flag_raise(fence->flag);
	if (!err && outcome.fault.code)
		return weft_program_report(fence->programs[outcome.job], &outcome.fault);
	return err;
}

void weft_fence_extend(struct weft_fence *fence, struct weft_fence *earlier)
{
	fence->earlier = weft_fence_retain(earlier);
}

int weft_fence_cancel(struct weft_fence *fence)
{
	int err;

	if (!fence->queue)
		return weft_fail(-ENOTSUP, "an imported fence cannot be cancelled");
	for (err = weft_device_check(fence->device); !err && fence; fence = fence->earlier)
		err = fence->device->backend->cancel(fence);
	return err;
}

int weft_fence_export(struct weft_fence *fence, int *fd)
{
	struct weft_device *device = fence->device;

	return weft_device_check_sharing(device) ?: device->backend->fence_export(fence, fd);
}

int weft_fence_import(struct weft_device *device, int fd, struct weft_fence **fence)
{
	int err = weft_device_check_sharing(device);

	if (!err)
		err = device->backend->fence_import(device, fd, fence);
	if (!err)
		**fence = (struct weft_fence){ 1, weft_device_retain(device), .flag = -1 };
	return err;
}

struct weft_device *weft_fence_device(const struct weft_fence *fence)
{
	return fence->device;
}

/* The wait that comes before any callback has raised the flag. */
static void ignore_status(int status, void *context)
{
}

int weft_fence_fd(struct weft_fence *fence, int *fd)
{
	int flag, none = -1, err = weft_device_check(fence->device);

	if (err)
		return err;
	if (fence->flag < 0) {
		err = weft_flag_create(&flag);
		if (err)
			return err;
		if (!atomic_compare_exchange_strong(&fence->flag, &none, flag))
			close(flag);
	}
	if (weft_fence_wait(fence, 0) == -ETIME)
		err = weft_fence_add_callback(fence, ignore_status, NULL);
	return err ?: weft_fd_copy(fence->flag, fd);
}

struct weft_fence *weft_fence_retain(struct weft_fence *fence)
{
	if (fence)
		weft_ref_get(&fence->refs);
	return fence;
}

void weft_fence_free(struct weft_fence *fence)
{
	struct weft_device *device = fence->device;
	struct weft_queue *queue = fence->queue;

	weft_fence_release(fence->earlier);
	if (fence->flag >= 0)
		close(fence->flag);
	for (size_t i = 0; i < fence->nr_jobs; i++)
		weft_program_release(fence->programs[i]);
	device->backend->fence_destroy(fence);
	if (queue)
		weft_queue_release(queue);
	else
		weft_device_release(device);
}

void weft_fence_release(struct weft_fence *fence)
{
	if (fence && weft_ref_put(&fence->refs))
		weft_fence_free(fence);
}
