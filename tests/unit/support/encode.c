// SPDX-License-Identifier: MIT
/* Writes command buffers for tests. */
#include <stdlib.h>
#include <string.h>

#include "encode.h"

/* Appends @size bytes, and zeros up to the next multiple of 8. */
static void append(struct encoder *encoder, const void *data, size_t size)
{
	size_t padded = (size + 7) / 8 * 8;
	char *code;

	if (!size)
		return;
	code = realloc(encoder->code, encoder->size + padded);
	if (!code)
		abort();
	memcpy(code + encoder->size, data, size);
	memset(code + encoder->size + size, 0, padded - size);
	encoder->code = code;
	encoder->size += padded;
}

void encoder_init(struct encoder *encoder, uint32_t nr_slots)
{
	const struct weft_cmd_program program = {
		.magic = WEFT_CMD_MAGIC,
		.version = WEFT_CMD_VERSION,
		.nr_slots = nr_slots,
	};

	*encoder = (struct encoder){ 0 };
	append(encoder, &program, sizeof(program));
}

void encoder_free(struct encoder *encoder)
{
	free(encoder->code);
	*encoder = (struct encoder){ 0 };
}

struct weft_cmd_header *encode(struct encoder *encoder, const struct encode_command *command)
{
	const struct weft_cmd_header blank = {
		.kernel = command->kernel,
		.stream = command->stream,
		.nr_views = command->nr_views,
		.nr_waits = command->nr_waits,
	};
	size_t start = encoder->size;
	struct weft_cmd_header *header;

	append(encoder, &blank, sizeof(blank));
	append(encoder, command->views, command->nr_views * sizeof(*command->views));
	append(encoder, command->waits, command->nr_waits * sizeof(*command->waits));
	append(encoder, command->params, command->params_size);

	((struct weft_cmd_program *)encoder->code)->nr_commands++;
	header = (struct weft_cmd_header *)((char *)encoder->code + start);
	header->size = encoder->size - start;
	return header;
}

struct weft_cmd_header *encode_copy(struct encoder *encoder, struct weft_cmd_view out,
				    struct weft_cmd_view in)
{
	const struct weft_cmd_view views[] = { out, in };
	const struct encode_command command = {
		.kernel = WEFT_KERNEL_COPY,
		.views = views,
		.nr_views = 2,
	};

	return encode(encoder, &command);
}

struct weft_cmd_header *encode_expr(struct encoder *encoder, const struct weft_cmd_view *views,
				    uint16_t nr_views, const struct weft_expr_step *steps,
				    uint32_t nr_steps)
{
	struct weft_cmd_expr expr = { .nr_steps = nr_steps };
	const struct encode_command command = {
		.kernel = WEFT_KERNEL_EXPR,
		.views = views,
		.nr_views = nr_views,
		.params = &expr,
		.params_size = offsetof(struct weft_cmd_expr, steps) + nr_steps * sizeof(*steps),
	};

	if (nr_steps > WEFT_EXPR_MAX_STEPS)
		abort();
	memcpy(expr.steps, steps, nr_steps * sizeof(*steps));
	return encode(encoder, &command);
}

struct weft_cmd_view dense_view(uint32_t slot, uint64_t offset, uint8_t type, uint8_t rank,
				const uint32_t *shape)
{
	struct weft_cmd_view view = { .offset = offset, .slot = slot, .type = type, .rank = rank };
	uint64_t stride = 1;

	for (int axis = rank - 1; axis >= 0; axis--) {
		view.shape[axis] = shape[axis];
		view.strides[axis] = (int64_t)stride;
		stride *= shape[axis] ? shape[axis] : 1;
	}
	return view;
}

uint64_t view_elements(const struct weft_cmd_view *view)
{
	uint64_t count = 1;

	for (int axis = 0; axis < view->rank; axis++)
		count *= view->shape[axis];
	return count;
}

uint32_t f32_bits(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}
