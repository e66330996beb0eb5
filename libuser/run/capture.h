/* SPDX-License-Identifier: MIT */
/* What a capture is. */
#ifndef WEFT_RUN_CAPTURE_H
#define WEFT_RUN_CAPTURE_H

#include <weft/capture.h>

#include "run/operation.h"

struct weft_capture {
	struct weft_scope scope;
	struct weft_device *device;
	struct weft_piece *pieces; /* per operation */
	struct weft_section *sections;
	size_t nr_pieces;
	uint64_t taps_size;

	/* Per slot: the workspace, then each different region of the operations. */
	struct weft_region *regions;
	struct weft_tensor **tensors; /* pinned; NULL for the workspace and for constants */
	uint32_t nr_slots;
	struct weft_set slot_set; /* of the regions */
	bool pooled;

	struct weft_capture_info info;
	struct weft_replay *plain; /* NULL with taps */
	struct weft_replay *_Atomic reporting;
};

/* The slot that has exactly this memory, or 0. */
uint32_t weft_capture_find(const struct weft_capture *capture, const struct weft_region *region);

#endif
