/* SPDX-License-Identifier: MIT */
/* Writing recordings, one after another, as programs that each fit a job's time limit. */
#ifndef WEFT_COMPILE_ENCODE_H
#define WEFT_COMPILE_ENCODE_H

#include "compile/record.h"

/* A recording, and how it joins the others. */
struct weft_section {
	const struct weft_recording *recording;
	const struct weft_home *slots; /* where each of its slots lies; NULL for the same slot */
	uint32_t stream; /* that its stream 0 becomes */
	/* Per stream, 1 + an earlier section's command that must finish first, or 0. */
	uint32_t after[WEFT_CMD_MAX_STREAMS];
	const char *label; /* optional, before its commands' */
};

struct weft_encode_options {
	const struct weft_section *sections;
	size_t nr_sections;
	const struct weft_engine_desc *engine;
	uint32_t nr_slots;
	struct weft_home times; /* of all the commands, if it has a slot */
};

struct weft_part {
	const void *code;
	size_t size;
	const char **labels;
	size_t nr_commands;
};

/* Gives at least one part. They live in @scope, which must not be running. */
int weft_encode(struct weft_scope *scope, const struct weft_encode_options *options,
		struct weft_part **parts, size_t *nr_parts);

#endif
