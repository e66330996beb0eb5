/* SPDX-License-Identifier: MIT */
/*
 * A model's constants on its device. They are folded and packed by commands like any others, and
 * kept under a digest of how they were computed, so compiling again for new shapes repeats none.
 */
#ifndef WEFT_RUN_CONSTANTS_H
#define WEFT_RUN_CONSTANTS_H

#include <weft/device.h>

#include "graph/ir.h"

/* Starts zeroed. */
struct weft_constants {
	struct weft_scope scope;
	struct weft_set set;
	struct weft_buffer **buffers;
	uint32_t nr_buffers;
	uint64_t count, bytes;
};

/*
 * Gives a home to each constant that @ir needs at run time, computing those that are new. Buffer i
 * goes in slot @first_slot + i.
 */
int weft_constants_place(struct weft_constants *constants, struct weft_device *device,
			 struct weft_ir *ir, uint32_t first_slot);

void weft_constants_fini(struct weft_constants *constants);

/* fold.c */

/* A constant that a run reads, as opposed to one that only helps to compute another. */
struct weft_constant {
	uint64_t digest[2];
	uint32_t buffer;
	uint64_t offset, size;
};

/*
 * Computes each of @prims, which come operands first, into its place in @buffer. The caller then
 * gives them their homes, and sorts @ir again.
 */
int weft_fold(struct weft_device *device, struct weft_ir *ir, struct weft_prim **prims,
	      struct weft_constant *const *places, size_t count, struct weft_buffer *buffer);

#endif
