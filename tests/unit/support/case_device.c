// SPDX-License-Identifier: MIT
/* Runs a kernel case through the public device API. */
#include <errno.h>
#include <string.h>

#include <weft/device.h>

#include "case_build.h"

struct run {
	struct weft_device *device;
	struct weft_queue *queue;
	struct weft_region shared[WEFT_CMD_MAX_VIEWS];
	struct weft_region staged[WEFT_CMD_MAX_VIEWS]; /* for buffers that cannot be mapped */
	void *output;
};

/* Runs the encoder's program, and frees the encoder. */
static int run_program(const struct run *run, struct encoder *encoder,
		       const struct weft_region *regions, size_t nr_regions)
{
	const struct weft_program_desc desc = {
		.size = sizeof(desc),
		.code = encoder->code,
		.code_size = encoder->size,
	};
	struct weft_job job = { .size = sizeof(job), .regions = regions, .nr_regions = nr_regions };
	int err = weft_program_create(run->device, &desc, &job.program);

	encoder_free(encoder);
	if (err)
		return err;
	err = weft_queue_run(run->queue, &job, 1);
	weft_program_release(job.program);
	return err;
}

static int copy_region(const struct run *run, struct weft_region to, struct weft_region from)
{
	struct weft_region regions[] = { to, from };
	struct encoder encoder;

	regions[0].flags = WEFT_REGION_WRITE;
	encoder_init(&encoder, COUNT_OF(regions));
	encode_copy(&encoder, DENSE(0, 0, WEFT_CMD_U8, to.size), DENSE(1, 0, WEFT_CMD_U8, to.size));
	return run_program(run, &encoder, regions, COUNT_OF(regions));
}

static int upload(struct run *run, uint32_t slot, const struct case_memory *memory,
		  uint32_t buffer_flags)
{
	const struct weft_region blank = { .size = memory->size,
					   .flags = slot ? 0 : WEFT_REGION_WRITE };
	void *data;
	int err;

	run->shared[slot] = blank;
	run->staged[slot] = blank;
	err = weft_buffer_create(run->device, memory->size, 0, &run->shared[slot].buffer);
	err = err ?: weft_buffer_map(run->shared[slot].buffer, &data);
	if (err)
		return err;
	if (memory->size)
		memcpy(data, memory->data, memory->size);
	if (!slot)
		run->output = data;
	if (!buffer_flags)
		return 0;
	err = weft_buffer_create(run->device, memory->size, buffer_flags,
				 &run->staged[slot].buffer);
	return err ?: copy_region(run, run->staged[slot], run->shared[slot]);
}

int kernel_case_run(const struct kernel_case *kc, struct weft_device *device, uint32_t buffer_flags,
		    struct case_result *result)
{
	struct run run = { .device = device };
	struct encoder encoder;
	int err;

	*result = (struct case_result){ 0 };
	err = weft_queue_create(device, NULL, &run.queue);
	if (err)
		return err;
	for (uint32_t slot = 0; !err && slot < kc->nr_views; slot++)
		err = upload(&run, slot, &kc->slots[slot], buffer_flags);
	if (err || !run.output)
		goto out_release;

	kernel_case_encode(kc, &encoder);
	err = run_program(&run, &encoder, buffer_flags ? run.staged : run.shared, kc->nr_views);
	if (err == -ERANGE) {
		result->fault.code = WEFT_FAULT_INDEX;
		err = 0;
	}
	if (!err && buffer_flags)
		err = copy_region(&run, run.shared[0], run.staged[0]);
	if (!err)
		result->output =
			memcpy(case_alloc(kc->slots[0].size), run.output, kc->slots[0].size);

out_release:
	for (uint32_t slot = 0; slot < kc->nr_views; slot++) {
		weft_buffer_release(run.shared[slot].buffer);
		weft_buffer_release(run.staged[slot].buffer);
	}
	weft_queue_release(run.queue);
	return err;
}
