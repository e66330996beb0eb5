/* SPDX-License-Identifier: MIT */
/* A device with two queues, two buffers and a few programs, for the tests of <weft/device.h>. */
#ifndef WEFT_TESTS_DEVICE_FIXTURE_H
#define WEFT_TESTS_DEVICE_FIXTURE_H

#include "checks.h"
#include "support/encode.h"

#define I32 WEFT_CMD_I32
#define COUNT 1000 /* elements that the programs work on */
#define BYTES (COUNT * sizeof(int32_t))
#define LABEL "node \"x\" (Gather)"

static inline int load(struct weft_device *device, struct encoder *encoder, const char *label,
		       struct weft_program **program)
{
	const char *labels[] = { "the first", label };
	const struct weft_program_desc desc = { sizeof(desc), encoder->code, encoder->size, labels,
						label ? 2 : 0 };
	int err = weft_program_create(device, &desc, program);

	/* The device must have its own copy. */
	memset(encoder->code, 0xff, encoder->size);
	encoder_free(encoder);
	return err;
}

/* slot 0 = slot 1 * 3 + 1, which shows how often, and in what order, it ran. */
static inline struct weft_program *load_step(struct weft_device *device)
{
	const struct weft_cmd_view views[] = { DENSE(0, 0, I32, COUNT), DENSE(1, 0, I32, COUNT) };
	const struct weft_expr_step steps[] = {
		{ WEFT_EXPR_CONST, I32, .imm = 3 },
		{ WEFT_EXPR_MUL, I32, { 0, 1 } },
		{ WEFT_EXPR_CONST, I32, .imm = 1 },
		{ WEFT_EXPR_ADD, I32, { 2, 3 } },
	};
	struct weft_program *program;
	struct encoder encoder;

	encoder_init(&encoder, 2);
	encode_expr(&encoder, views, 2, steps, 4);
	MUST(load(device, &encoder, NULL, &program));
	return program;
}

static inline uint32_t stepped(uint32_t value, int times)
{
	while (times--)
		value = value * 3 + 1;
	return value;
}

/* Its second command fails, on an index of 99999 that the first writes to slot 0. */
static inline struct weft_program *load_failure(struct weft_device *device, const char *label)
{
	const struct weft_cmd_view views[] = { DENSE(0, 4, I32, 1), DENSE(1, 0, I32, 1, 8),
					       DENSE(0, 0, I32, 1) };
	const struct weft_expr_step index = { WEFT_EXPR_CONST, I32, .imm = 99999 };
	struct weft_program *program;
	struct encoder encoder;

	encoder_init(&encoder, 2);
	encode_expr(&encoder, &views[2], 1, &index, 1);
	encode(&encoder,
	       &(struct encode_command){ WEFT_KERNEL_GATHER, .nr_views = 3, .views = views });
	MUST(load(device, &encoder, label, &program));
	return program;
}

/* Works on the same elements @rows times over. */
static inline struct weft_program *load_busy(struct weft_device *device, uint32_t rows)
{
	struct weft_cmd_view views[] = { DENSE(0, 0, WEFT_CMD_F32, rows, COUNT),
					 DENSE(1, 0, WEFT_CMD_F32, rows, COUNT) };
	const struct weft_expr_step sine = { WEFT_EXPR_SIN, WEFT_CMD_F32 };
	struct weft_program *program;
	struct encoder encoder;

	views[0].strides[0] = views[1].strides[0] = 0;
	encoder_init(&encoder, 2);
	encode_expr(&encoder, views, 2, &sine, 1);
	MUST(load(device, &encoder, NULL, &program));
	return program;
}

/* A buffer, with regions that make it both slots of a program. */
struct cell {
	struct weft_buffer *buffer;
	uint32_t *data;
	struct weft_region regions[2];
};

static inline struct cell new_cell(struct weft_device *device)
{
	struct cell cell;

	MUST(weft_buffer_create(device, BYTES, 0, &cell.buffer));
	MUST(weft_buffer_map(cell.buffer, (void **)&cell.data));
	cell.regions[0] = (struct weft_region){ cell.buffer, 0, BYTES, WEFT_REGION_WRITE };
	cell.regions[1] = (struct weft_region){ cell.buffer, 0, BYTES };
	return cell;
}

static inline struct weft_job job_on(struct weft_program *program, const struct cell *cell)
{
	return (struct weft_job){ sizeof(struct weft_job), program, cell->regions, 2 };
}

static inline int finish(struct weft_fence *fence)
{
	int err = weft_fence_wait(fence, WEFT_FOREVER);

	weft_fence_release(fence);
	return err;
}

FIXTURE(device)
{
	struct weft_device *device;
	struct weft_queue *queue, *other;
	struct weft_program *step, *failure, *slow;
	struct cell a, b;
};

FIXTURE_SETUP(device)
{
	self->device = open_chosen();
	MUST(weft_queue_create(self->device, NULL, &self->queue));
	MUST(weft_queue_create(self->device, NULL, &self->other));
	self->step = load_step(self->device);
	self->failure = load_failure(self->device, LABEL);
	self->slow = load_busy(self->device, 5000);
	self->a = new_cell(self->device);
	self->b = new_cell(self->device);
}

/* The device goes first, since the others must keep it alive. */
static inline void release_handles(FIXTURE_DATA(device) * self)
{
	weft_device_release(self->device);
	weft_queue_release(self->queue);
	weft_queue_release(self->other);
	weft_program_release(self->step);
	weft_program_release(self->failure);
	weft_program_release(self->slow);
	weft_buffer_release(self->a.buffer);
	weft_buffer_release(self->b.buffer);
}

FIXTURE_TEARDOWN(device)
{
	release_handles(self);
	check_leaks();
}

#endif
