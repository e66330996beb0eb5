/* SPDX-License-Identifier: MIT */
/*
 * A model's constants on its device. They are folded and packed by commands like any others, and
 * kept under a digest of how they were computed, so compiling again for new shapes repeats none,
 * and all the segments and subgraphs of a model share one copy.
 */
#ifndef WEFT_RUN_CONSTANTS_H
#define WEFT_RUN_CONSTANTS_H

#include <weft/device.h>

#include "graph/ir.h"

/* A constant that a run reads, as opposed to one that only helps to compute another. */
struct weft_constant {
	uint64_t digest[2];
	uint64_t offset, size;
	struct weft_store *store;
};

/* The constants that one compilation added. */
struct weft_store {
	atomic_uint references; /* one is the model's */
	struct weft_store *next;
	struct weft_buffer *buffer;
	size_t count;
	struct weft_constant constants[];
};

/* Starts zeroed. */
struct weft_constants {
	struct weft_store *stores;
	uint64_t nr_made, bytes;
};

/* References to the stores that a compiled graph reads. */
struct weft_holding {
	struct weft_store **stores;
	uint32_t count;
};

/*
 * Gives a home to each constant that @ir needs at run time, computing those that are new. Store i
 * of @holding, which lives in the scope of @ir, goes in slot @first_slot + i.
 */
int weft_constants_place(struct weft_constants *constants, struct weft_device *device,
			 struct weft_ir *ir, uint32_t first_slot, struct weft_holding *holding);

/* Needs no lock. */
void weft_holding_release(struct weft_holding *holding);

/* Lets go of the stores that nothing holds, or of @all. */
void weft_constants_prune(struct weft_constants *constants, bool all);

/* fold.c */

/*
 * Computes each of @prims, which come operands first, into its place in @store. The caller then
 * gives them their homes, and sorts @ir again.
 */
int weft_fold(struct weft_device *device, struct weft_ir *ir, struct weft_prim **prims,
	      const struct weft_store *store);

#endif
