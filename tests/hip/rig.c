// SPDX-License-Identifier: MIT
/* Opens a device with the HIP engine, and makes buffers and programs on it. */
#include <assert.h>

#include "rig.h"

#define CAPACITY(array) (sizeof(array) / sizeof(void *))

int rig_try_open(struct weft_device **device)
{
	const struct weft_device_options options = {
		.size = sizeof(options),
		.name = getenv("WEFT_DEVICE") ?: "embedded",
		.engine = "hip",
	};

	return weft_device_open(&options, device);
}

void rig_open(struct rig *rig)
{
	*rig = (struct rig){ 0 };
	MUST(rig_try_open(&rig->device));
	MUST(weft_queue_create(rig->device, NULL, &rig->queue));
}

void rig_close(struct rig *rig)
{
	while (rig->nr_buffers)
		weft_buffer_release(rig->buffers[--rig->nr_buffers]);
	while (rig->nr_programs)
		weft_program_release(rig->programs[--rig->nr_programs]);
	weft_queue_release(rig->queue);
	weft_device_release(rig->device);
	*rig = (struct rig){ 0 };
}

static struct weft_region new_region(struct rig *rig, size_t count, uint32_t flags)
{
	struct weft_region region = { .size = count * 4, .flags = WEFT_REGION_WRITE };

	assert(rig->nr_buffers < CAPACITY(rig->buffers));
	MUST(weft_buffer_create(rig->device, region.size, flags, &region.buffer));
	rig->buffers[rig->nr_buffers++] = region.buffer;
	return region;
}

struct weft_region rig_engine(struct rig *rig, size_t count)
{
	return new_region(rig, count, WEFT_BUFFER_ENGINE);
}

struct weft_region rig_shared(struct rig *rig, size_t count, uint32_t first)
{
	struct weft_region region = new_region(rig, count, 0);
	uint32_t *words = rig_words(region);

	for (size_t i = 0; i < count; i++)
		words[i] = first + (uint32_t)i;
	return region;
}

uint32_t *rig_words(struct weft_region region)
{
	void *data;

	MUST(weft_buffer_map(region.buffer, &data));
	return (uint32_t *)data + region.offset / 4;
}

struct weft_program *rig_load(struct rig *rig, struct encoder *encoder)
{
	const struct weft_program_desc desc = { sizeof(desc), encoder->code, encoder->size };
	struct weft_program *program;

	assert(rig->nr_programs < CAPACITY(rig->programs));
	MUST(weft_program_create(rig->device, &desc, &program));
	rig->programs[rig->nr_programs++] = program;
	encoder_free(encoder);
	return program;
}

void encode_step(struct encoder *encoder, struct weft_cmd_view out, struct weft_cmd_view a,
		 struct weft_cmd_view b, uint16_t stream, const uint32_t *waits, uint16_t nr_waits)
{
	static const struct weft_cmd_expr expr = {
		.nr_steps = 3,
		.steps = { { WEFT_EXPR_CONST, WEFT_CMD_U32, .imm = 3 },
			   { WEFT_EXPR_MUL, WEFT_CMD_U32, { 0, 2 } },
			   { WEFT_EXPR_ADD, WEFT_CMD_U32, { 3, 1 } } },
	};
	const struct weft_cmd_view views[] = { out, a, b };

	encode(encoder,
	       &(struct encode_command){ WEFT_KERNEL_EXPR, stream, 3, nr_waits, views, waits, &expr,
					 offsetof(struct weft_cmd_expr, steps[3]) });
}

struct weft_program *rig_load_chain(struct rig *rig, uint32_t count, uint32_t nr_steps)
{
	const struct weft_cmd_view arena = WORDS(0, 0, count);
	struct encoder encoder;

	encoder_init(&encoder, 3);
	encode_copy(&encoder, arena, WORDS(1, 0, count));
	for (uint32_t i = 0; i < nr_steps; i++)
		encode_step(&encoder, arena, arena, arena, 0, NULL, 0);
	encode_copy(&encoder, WORDS(2, 0, count), arena);
	return rig_load(rig, &encoder);
}

size_t rig_chain_errors(struct weft_region out, uint32_t first, uint32_t nr_steps)
{
	const uint32_t *words = rig_words(out);
	size_t errors = 0;

	for (size_t i = 0; i < out.size / 4; i++)
		errors += words[i] != (first + (uint32_t)i) << 2 * nr_steps;
	return errors;
}
