/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Programs: command buffers that are copied out of the client's reach and validated once. */
#ifndef WEFT_PROGRAM_H
#define WEFT_PROGRAM_H

#include <linux/kref.h>

#include "object.h"

struct weft_client;

/**
 * struct weft_program - a program
 * @ref: held by its id and by its jobs
 * @object: its twin in the firmware
 * @code: its bytes, in a buffer that has no handle. They are kept to load it again after a restart.
 */
struct weft_program {
	struct kref ref;
	struct weft_object object;
	struct weft_buffer *code;
};

struct weft_program *weft_program_lookup(struct weft_client *client, u32 id);
void weft_program_put(struct weft_program *program);
int weft_program_destroy(struct weft_client *client, u32 id);

#endif
