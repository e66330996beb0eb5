// SPDX-License-Identifier: MIT
/* Launching an operation. */
#include "run/frame.h"

void weft_operation_cancel(struct weft_operation *operation)
{
	operation->cancelled = true;
}

void weft_operation_resume(struct weft_operation *operation)
{
	operation->cancelled = false;
}

int weft_operation_check_cancelled(const struct weft_operation *operation)
{
	return operation->cancelled ? weft_fail(-ECANCELED, "the operation was cancelled") : 0;
}

static struct weft_run run_of(const struct weft_operation *operation, bool wait)
{
	return (struct weft_run){ operation->model->graph, operation->model->device, operation->id,
				  .stream = operation->stream,
				  .flags = WEFT_EVENT_FLAG_DEVICE_DONE |
					   (wait ? WEFT_EVENT_FLAG_WAITED : 0) };
}

static int submit(struct weft_operation *operation, struct weft_queue *queue, bool wait,
		  struct weft_fence **fence)
{
	struct weft_dispatch dispatch = { queue, .wait = wait, .fence = fence };
	struct weft_run run = run_of(operation, wait);
	struct weft_fence *own = NULL;
	int err = weft_operation_check_prepared(operation);

	if (!err)
		err = weft_operation_check_cancelled(operation);
	if (err)
		return err;
	if (weft_queue_device(queue) != operation->model->device)
		return weft_fail(-EXDEV, "the queue is on another device");
	if (operation->pooled && !fence)
		dispatch.fence = &own;

	weft_run_begin(&run, 0);
	if (weft_operation_has_stages(operation)) {
		err = weft_operation_run_stages(operation, &run, &dispatch);
	} else {
		dispatch.regions = operation->regions;
		dispatch.nr_regions = operation->setup->variant->nr_slots;
		err = weft_submit_setup(operation->setup, &run, true, &dispatch);
	}
	if (!err && !wait && operation->pooled)
		weft_tensors_hold(operation->tensors, operation->nr_inputs + operation->nr_outputs,
				  *dispatch.fence);
	weft_fence_release(own);
	return err;
}

int weft_operation_launch(struct weft_operation *operation, struct weft_queue *queue,
			  struct weft_fence **fence)
{
	uint64_t start_ns = weft_span_begin(operation->model->graph);
	int err = submit(operation, queue, false, fence);

	return weft_span_end(operation->model->graph, operation->id, "launch", start_ns, err);
}

int weft_operation_run(struct weft_operation *operation, struct weft_queue *queue)
{
	uint64_t start_ns = weft_span_begin(operation->model->graph);
	int err = submit(operation, queue, true, NULL);

	return weft_span_end(operation->model->graph, operation->id, "run", start_ns, err);
}

int weft_operation_execute(struct weft_operation *operation, const struct weft_arguments *arguments,
			   struct weft_queue *queue, struct weft_fence **fence)
{
	uint64_t start_ns = weft_span_begin(operation->model->graph);
	int err = weft_operation_prepare(operation, arguments);

	if (!err)
		err = weft_operation_launch(operation, queue, fence);
	return weft_span_end(operation->model->graph, operation->id, "execute", start_ns, err);
}

int weft_operation_dry_run(struct weft_operation *operation)
{
	struct weft_run run = run_of(operation, false);
	struct weft_buffer *workspace = NULL;
	struct weft_setup *setup = NULL;
	int err = weft_operation_check_set_up(operation);

	err = err ?: weft_setup_repeat(operation->model, operation->setup, operation->id, &setup);
	if (!err)
		err = weft_buffer_create(operation->model->device, setup->info.workspace_bytes,
					 WEFT_BUFFER_ENGINE, &workspace);
	if (!err) {
		weft_run_begin(&run, WEFT_EVENT_FLAG_DRY_RUN);
		weft_run_dispatched(&run);
	}
	weft_buffer_release(workspace);
	weft_setup_release(setup);
	return err;
}
