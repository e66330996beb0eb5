// SPDX-License-Identifier: MIT
/* Copies a program, and checks its framing and the bounds of every view. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/rules.h"

#define MIN_COMMAND_SIZE (sizeof(struct weft_cmd_header) + sizeof(struct weft_cmd_view))

struct sealed_code {
	struct weft_code code;
	char *bytes;
	struct weft_slot_use *slots;
	struct weft_command commands[];
};

void weft_check_refuse(const struct weft_check *check, uint32_t code, const char *format, ...)
{
	va_list args;

	check->refusal->fault = (struct weft_fault){ .code = code, .command = check->index };
	va_start(args, format);
	vsnprintf(check->refusal->why, sizeof(check->refusal->why), format, args);
	va_end(args);
}

static int no_memory(const struct weft_check *check)
{
	weft_check_refuse(check, WEFT_FAULT_NO_MEMORY, "out of memory");
	return -ENOMEM;
}

/* Returns what is wrong with the fields of a view that is present, or NULL. */
static const char *view_flaw(const struct weft_cmd_view *view, uint32_t nr_slots)
{
	const int64_t max_stride = WEFT_CMD_MAX_ELEMENTS;
	uint32_t size = weft_cmd_type_size(view->type);
	uint64_t count = 1;

	if (!size)
		return "has an unknown type";
	if (view->pad)
		return "has non-zero padding";
	if (view->rank > WEFT_CMD_MAX_RANK)
		return "has too many axes";
	if (view->slot >= nr_slots)
		return "names a slot that the program does not have";
	if (view->offset > WEFT_CMD_MAX_ELEMENTS)
		return "has too large an offset";
	if (view->offset % size)
		return "is not aligned to its elements";

	for (uint32_t axis = 0; axis < view->rank; axis++) {
		uint32_t length = view->shape[axis];

		if (length > WEFT_CMD_MAX_DIM)
			return "has too long an axis";
		if (view->strides[axis] > max_stride || view->strides[axis] < -max_stride)
			return "has too large a stride";
		if (__builtin_mul_overflow(count, length ? length : 1, &count) ||
		    count > WEFT_CMD_MAX_ELEMENTS)
			return "has too many elements";
	}
	for (uint32_t axis = view->rank; axis < WEFT_CMD_MAX_RANK; axis++)
		if (view->shape[axis] || view->strides[axis])
			return "sets an axis beyond its rank";
	return NULL;
}

/* The one bounds check: finds the end of the bytes that a view, which is not empty, touches. */
static const char *view_extent(const struct weft_cmd_view *view, uint64_t *end)
{
	int64_t size = weft_cmd_type_size(view->type);
	int64_t low = (int64_t)view->offset;
	int64_t high = low + size;

	for (uint32_t axis = 0; axis < view->rank; axis++) {
		int64_t *edge = view->strides[axis] < 0 ? &low : &high;
		int64_t reach;

		if (__builtin_mul_overflow(view->strides[axis] * size,
					   (int64_t)view->shape[axis] - 1, &reach) ||
		    __builtin_add_overflow(*edge, reach, edge))
			return "spans more memory than there can be";
	}
	if (low < 0)
		return "reaches before the start of its slot";
	*end = (uint64_t)high;
	return NULL;
}

/* Returns what is wrong with a view, or NULL after noting what it needs of its slot. */
static const char *admit_view(struct sealed_code *sealed, struct weft_cmd_view *view, bool written)
{
	static const struct weft_cmd_view absent;
	struct weft_slot_use *use;
	const char *flaw;
	uint64_t end;

	if (view->type == WEFT_CMD_ABSENT)
		return memcmp(view, &absent, sizeof(absent)) ? "is absent but not all zero" : NULL;
	flaw = view_flaw(view, sealed->code.nr_slots);
	if (flaw)
		return flaw;
	if (!weft_check_count(view, 0, view->rank)) {
		view->offset = 0;
		memset(view->strides, 0, sizeof(view->strides));
		return NULL;
	}
	flaw = view_extent(view, &end);
	if (flaw)
		return flaw;

	use = &sealed->slots[view->slot];
	if (end > use->size)
		use->size = end;
	use->written |= written;
	return NULL;
}

static int check_header(const struct weft_check *check, const struct weft_cmd_header *header,
			size_t room)
{
	if (room < sizeof(*header) || header->size > room)
		return weft_malformed(check, "the command runs past the end of the program");
	if (header->size % 8)
		return weft_malformed(check, "the command's size is not a multiple of 8");
	if (header->pad)
		return weft_malformed(check, "the command's header has non-zero padding");
	if (header->kernel >= WEFT_NR_KERNELS)
		return weft_malformed(check, "kernel %u is unknown", header->kernel);
	if (header->stream >= WEFT_CMD_MAX_STREAMS)
		return weft_malformed(check, "stream %u is past the last", header->stream);
	if (!header->nr_views || header->nr_views > WEFT_CMD_MAX_VIEWS)
		return weft_malformed(check, "a command cannot have %u operands", header->nr_views);
	if (header->nr_waits > WEFT_CMD_MAX_WAITS)
		return weft_malformed(check, "a command cannot have %u waits", header->nr_waits);
	return 0;
}

/* Checks the command that starts at @at, with @room bytes left, and returns its size. */
static int admit_command(struct sealed_code *sealed, struct weft_check *check, char *at,
			 size_t room)
{
	struct weft_command *command = &sealed->commands[check->index];
	struct weft_cmd_header *header = (void *)at;
	struct weft_cmd_view *views;
	size_t waits_at, params_at;
	int err;

	err = check_header(check, header, room);
	if (err)
		return err;
	waits_at = sizeof(*header) + header->nr_views * sizeof(*views);
	params_at = waits_at + (header->nr_waits + 1u) / 2 * sizeof(uint64_t);
	if (params_at > header->size)
		return weft_malformed(check, "the command is too short for its operands and waits");

	views = (void *)(header + 1);
	*command = (struct weft_command){
		.kernel = header->kernel,
		.stream = header->stream,
		.nr_views = header->nr_views,
		.nr_waits = header->nr_waits,
		.views = views,
		.waits = (void *)(at + waits_at),
		.params = at + params_at,
	};
	for (uint32_t i = 0; i < command->nr_waits; i++)
		if (command->waits[i] >= check->index)
			return weft_malformed(check,
					      "a wait names command %u, which is not earlier",
					      command->waits[i]);
	if (command->nr_waits % 2 && command->waits[command->nr_waits])
		return weft_malformed(check, "the waits have non-zero padding");
	for (uint32_t i = 0; i < command->nr_views; i++) {
		const char *flaw = admit_view(sealed, &views[i], i == 0);

		if (flaw)
			return weft_malformed(check, "operand %u %s", i, flaw);
	}
	if (command->stream >= sealed->code.nr_streams)
		sealed->code.nr_streams = command->stream + 1u;

	check->command = command;
	check->params_size = header->size - (uint32_t)params_at;
	err = weft_check_kernel(check);
	return err ? err : (int)header->size;
}

static int admit_commands(struct sealed_code *sealed, struct weft_check *check, size_t size)
{
	size_t at = sizeof(struct weft_cmd_program);

	for (check->index = 0; check->index < sealed->code.nr_commands; check->index++) {
		int taken = admit_command(sealed, check, sealed->bytes + at, size - at);

		if (taken < 0)
			return taken;
		at += (size_t)taken;
	}
	check->index = WEFT_FAULT_NO_COMMAND;
	if (at != size)
		return weft_malformed(check, "%zu bytes follow the last command", size - at);
	return 0;
}

static int check_start(const struct weft_check *check, const struct weft_cmd_program *start,
		       size_t size)
{
	uint32_t newest = check->engine->cmd_version;

	if (newest > WEFT_CMD_VERSION)
		newest = WEFT_CMD_VERSION;
	if (start->magic != WEFT_CMD_MAGIC || !start->version)
		return weft_malformed(check,
				      "the program does not start with a magic and a version");
	if (start->version > newest)
		return weft_unsupported(check, "the program has version %u, and the engine runs %u",
					start->version, newest);
	if (start->nr_slots > WEFT_CMD_MAX_SLOTS)
		return weft_malformed(check, "the program has %u slots, and the limit is %u",
				      start->nr_slots, WEFT_CMD_MAX_SLOTS);
	if (start->nr_commands > size / MIN_COMMAND_SIZE)
		return weft_malformed(check, "%u commands do not fit in %zu bytes",
				      start->nr_commands, size);
	if (start->pad)
		return weft_malformed(check, "the program's start has non-zero padding");
	if (start->times_slot && start->times_slot >= start->nr_slots)
		return weft_malformed(check,
				      "the times name a slot that the program does not have");
	if (start->times_offset % 8 ||
	    start->times_offset > (start->times_slot ? WEFT_CMD_MAX_ELEMENTS : 0))
		return weft_malformed(check,
				      "the times' offset is misaligned, too large or unused");
	if (start->times_slot && !check->engine->nr_lanes)
		return weft_unsupported(check, "the engine does not record times");
	return 0;
}

static void admit_times(struct sealed_code *sealed, const struct weft_engine_desc *engine)
{
	const struct weft_code *code = &sealed->code;
	uint64_t size = sizeof(struct weft_cmd_times) * code->nr_commands * engine->nr_lanes;

	if (code->times_slot && size)
		sealed->slots[code->times_slot] =
			(struct weft_slot_use){ code->times_offset + size, true };
}

int weft_code_create(const struct weft_engine_desc *engine, const void *bytes, size_t size,
		     struct weft_code **code, struct weft_fw_refusal *refusal)
{
	struct weft_check check = { engine, refusal, WEFT_FAULT_NO_COMMAND };
	struct weft_cmd_program start;
	struct sealed_code *sealed;
	int err;

	if (size < sizeof(start) || size > WEFT_CMD_MAX_SIZE)
		return weft_malformed(&check, "a program has %zu to %u bytes, not %zu",
				      sizeof(start), WEFT_CMD_MAX_SIZE, size);
	/* Only this copy of the start is ever believed. */
	memcpy(&start, bytes, sizeof(start));
	__asm__ volatile("" : "+m"(start));
	err = check_start(&check, &start, size);
	if (err)
		return err;

	sealed = calloc(1, sizeof(*sealed) + start.nr_commands * sizeof(*sealed->commands) +
				   start.nr_slots * sizeof(*sealed->slots));
	if (!sealed)
		return no_memory(&check);
	sealed->slots = (void *)&sealed->commands[start.nr_commands];
	sealed->code = (struct weft_code){
		.nr_commands = start.nr_commands,
		.nr_slots = start.nr_slots,
		.commands = sealed->commands,
		.slots = sealed->slots,
		.times_slot = start.times_slot,
		.times_offset = start.times_offset,
	};
	admit_times(sealed, engine);
	sealed->bytes = malloc(size);
	if (sealed->bytes) {
		memcpy(sealed->bytes, bytes, size);
		err = admit_commands(sealed, &check, size);
	} else {
		err = no_memory(&check);
	}
	if (err) {
		weft_code_destroy(&sealed->code);
		return err;
	}
	*code = &sealed->code;
	return 0;
}

void weft_code_destroy(struct weft_code *code)
{
	struct sealed_code *sealed = (struct sealed_code *)code;

	if (!sealed)
		return;
	free(sealed->bytes);
	free(sealed);
}
