/* SPDX-License-Identifier: MIT */
/* What an operation is. */
#ifndef WEFT_RUN_OPERATION_H
#define WEFT_RUN_OPERATION_H

#include "run/model.h"
#include "run/tensor.h"
#include "run/watch.h"

struct weft_operation {
	atomic_uint references;
	atomic_bool cancelled;
	struct weft_model *model;
	char *own_id;
	const char *id;
	uint32_t stream;
	uint32_t nr_inputs, nr_outputs;

	struct weft_setup *setup; /* of the first segment */
	struct weft_type *output_types;

	bool prepared;
	bool pooled; /* some tensor is of a pool */
	struct weft_tensor **tensors; /* pinned: the inputs, then the outputs */
	bool *made; /* per output: a run makes its tensor */
	struct weft_region arena; /* the caller's workspace, with a reference, if it gave one */
	struct weft_buffer *workspace; /* our own */
	struct weft_region *regions; /* of the segment that runs next */
	uint32_t capacity;
	struct weft_frame *frame; /* with host stages */

	/* Room for a set-up and a prepare to work in, so that a failure changes nothing. */
	struct weft_type *next_types;
	struct weft_tensor **next_tensors;
};

static inline bool weft_operation_has_stages(const struct weft_operation *operation)
{
	return operation->setup->info.flags & WEFT_OPERATION_HOST_STAGES;
}

/* operation.c */

/* Makes room for the regions of @setup, and its report. */
int weft_operation_reserve(struct weft_operation *operation, const struct weft_setup *setup);

/* Gives @size bytes of the operation's own workspace, which grows if need be. */
int weft_operation_own_arena(struct weft_operation *operation, uint64_t size,
			     struct weft_region *arena);

int weft_operation_check_set_up(const struct weft_operation *operation);

/* prepare.c */

/* For messages. Ports are numbered with the inputs first. */
const char *weft_operation_port_label(const struct weft_operation *operation, uint32_t port);

void weft_operation_unprepare(struct weft_operation *operation);
int weft_operation_check_prepared(const struct weft_operation *operation);

/* launch.c */

int weft_operation_check_cancelled(const struct weft_operation *operation);

#endif
