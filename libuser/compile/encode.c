// SPDX-License-Identifier: MIT
/* Binding commands' views to slots, and cutting the commands into programs. */
#include <string.h>

#include "compile/encode.h"
#include "compile/strides.h"

/* Well within the format's limit, so that validating one program is never a long wait. */
#define MAX_PART_SIZE (WEFT_CMD_MAX_SIZE / 8)

struct cursor {
	const struct weft_section *section;
	uint32_t at; /* in that section */
	uint32_t index; /* among all commands */
	uint32_t started; /* the streams that the section has used so far */
};

struct encoder {
	struct weft_scope *scope;
	const struct weft_encode_options *options;
	struct weft_part *parts;
	size_t nr_parts;
};

/* The command at @cursor, which moves past sections that have ended; NULL after the last. */
static const struct weft_recorded *peek(const struct encoder *encoder, struct cursor *cursor)
{
	const struct weft_encode_options *options = encoder->options;

	for (; cursor->section < options->sections + options->nr_sections; cursor->section++) {
		if (cursor->at < cursor->section->recording->nr_commands)
			return &cursor->section->recording->commands[cursor->at];
		cursor->at = cursor->started = 0;
	}
	return NULL;
}

static uint32_t stream_of(const struct weft_section *section, const struct weft_recorded *command)
{
	return (section->stream + command->header->stream) % WEFT_CMD_MAX_STREAMS;
}

/* Moves past @command, and lists its waits for a program that starts at @first. */
static uint32_t step(struct cursor *cursor, const struct weft_recorded *command, uint32_t first,
		     uint32_t waits[WEFT_CMD_MAX_STREAMS])
{
	const struct weft_section *section = cursor->section;
	uint32_t stream = stream_of(section, command), base = cursor->index - cursor->at;
	uint32_t after[WEFT_CMD_MAX_STREAMS] = { 0 }, count = 0;

	if (!(cursor->started & 1u << stream))
		memcpy(after, section->after, sizeof(after));
	for (uint32_t i = 0; i < command->nr_waits; i++)
		after[stream_of(section, &section->recording->commands[command->waits[i]])] =
			base + command->waits[i] + 1;
	/* Earlier programs have ended by the time that this one starts. */
	for (uint32_t i = 0; i < WEFT_CMD_MAX_STREAMS; i++)
		if (i != stream && after[i] > first)
			waits[count++] = after[i] - 1 - first;
	cursor->started |= 1u << stream;
	cursor->at++;
	cursor->index++;
	return count;
}

static uint32_t waits_size(uint32_t nr_waits)
{
	return (uint32_t)weft_align_up(nr_waits * sizeof(uint32_t), 8);
}

static void bind_view(const struct weft_section *section, struct weft_cmd_view *view)
{
	const struct weft_block *block = &section->recording->blocks[view->slot];

	view->offset += block->home.slot ? block->home.offset : block->offset;
	view->slot = block->home.slot ? block->home.slot : WEFT_ARENA_SLOT;
	if (section->slots) {
		view->offset += section->slots[view->slot].offset;
		view->slot = section->slots[view->slot].slot;
	}
	if (!weft_view_elements(view))
		view->offset = 0;
}

static char *write_command(const struct weft_section *section, const struct weft_recorded *command,
			   const uint32_t *waits, uint32_t nr_waits, char *at)
{
	size_t front =
		sizeof(*command->header) + command->header->nr_views * sizeof(struct weft_cmd_view);
	struct weft_cmd_header *header = memcpy(at, command->header, front);
	struct weft_cmd_view *views = (struct weft_cmd_view *)(header + 1);

	header->stream = (uint16_t)stream_of(section, command);
	header->nr_waits = (uint16_t)nr_waits;
	header->size += waits_size(nr_waits);
	for (uint32_t i = 0; i < header->nr_views; i++)
		if (views[i].type != WEFT_CMD_ABSENT)
			bind_view(section, &views[i]);
	memcpy(at + front, waits, nr_waits * sizeof(*waits));
	return mempcpy(at + front + waits_size(nr_waits), (const char *)command->header + front,
		       command->header->size - front);
}

static const char *label_of(struct encoder *encoder, const struct weft_section *section,
			    const struct weft_recorded *command)
{
	const char *label = command->origin ? command->origin->label : "an input or constant";

	return section->label ? weft_scope_print(encoder->scope, "%s: %s", section->label, label) :
				label;
}

/* Sets the size and the count of the longest part that can start at @cursor. */
static void measure_part(const struct encoder *encoder, struct cursor cursor,
			 struct weft_part *part)
{
	double budget = 1e6 * encoder->options->engine->job_mflop;
	uint32_t first = cursor.index, waits[WEFT_CMD_MAX_STREAMS];
	const struct weft_recorded *command;

	part->size = sizeof(struct weft_cmd_program);
	for (; (command = peek(encoder, &cursor)); part->nr_commands++) {
		budget -= command->cost.work;
		if (part->nr_commands &&
		    (budget < 0 || part->size > MAX_PART_SIZE ||
		     (cursor.at && cursor.at == cursor.section->recording->barrier)))
			break;
		part->size +=
			command->header->size + waits_size(step(&cursor, command, first, waits));
	}
}

static void write_part(struct encoder *encoder, struct cursor *cursor, struct weft_part *part)
{
	const struct weft_encode_options *options = encoder->options;
	struct weft_cmd_program *program = weft_scope_alloc(encoder->scope, part->size, 1);
	uint32_t first = cursor->index, waits[WEFT_CMD_MAX_STREAMS];
	char *at = (char *)(program + 1);

	*program = (struct weft_cmd_program){ WEFT_CMD_MAGIC, WEFT_CMD_VERSION,
					      (uint32_t)part->nr_commands, options->nr_slots,
					      options->times.slot };
	if (options->times.slot)
		program->times_offset =
			options->times.offset +
			(uint64_t)first * options->engine->nr_lanes * sizeof(struct weft_cmd_times);
	part->code = program;
	part->labels = weft_scope_alloc(encoder->scope, part->nr_commands, sizeof(*part->labels));
	for (size_t i = 0; i < part->nr_commands; i++) {
		const struct weft_recorded *command = peek(encoder, cursor);
		uint32_t nr_waits = step(cursor, command, first, waits);

		at = write_command(cursor->section, command, waits, nr_waits, at);
		part->labels[i] = label_of(encoder, cursor->section, command);
	}
}

static void encode(void *context)
{
	struct encoder *encoder = context;
	struct cursor cursor = { encoder->options->sections };

	do {
		struct weft_part *part;

		encoder->parts = weft_scope_grow(encoder->scope, encoder->parts, encoder->nr_parts,
						 sizeof(*part));
		part = &encoder->parts[encoder->nr_parts++];
		measure_part(encoder, cursor, part);
		write_part(encoder, &cursor, part);
	} while (peek(encoder, &cursor));
}

int weft_encode(struct weft_scope *scope, const struct weft_encode_options *options,
		struct weft_part **parts, size_t *nr_parts)
{
	struct encoder encoder = { scope, options };
	int err = weft_scope_run(scope, encode, &encoder);

	*parts = encoder.parts;
	*nr_parts = encoder.nr_parts;
	return err;
}
