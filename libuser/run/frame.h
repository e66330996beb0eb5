/* SPDX-License-Identifier: MIT */
/* Running a graph that has host stages: segment by segment, with cells for what passes between. */
#ifndef WEFT_RUN_FRAME_H
#define WEFT_RUN_FRAME_H

#include "run/operation.h"

struct weft_cell {
	struct weft_region region; /* of its own buffer, or borrowed for the run */
	struct weft_buffer *own[2]; /* a loop's body reads one while it writes the other */
};

/* One graph's cells, kept from run to run. Each use of a nested graph has a frame of its own. */
struct weft_frame {
	struct weft_operation *operation;
	struct weft_graph *graph;
	const char *id;
	struct weft_arena arena;
	struct weft_type *types; /* WEFT_ANY_DTYPE while a cell is empty */
	const void **data; /* NULL where the host cannot read it */
	struct weft_cell *cells;
	uint32_t *filled, nr_filled;
	struct weft_frame **children; /* two per node */
};

/* frame.c */

int weft_operation_run_stages(struct weft_operation *operation, struct weft_run *run,
			      struct weft_dispatch *dispatch);
void weft_frame_destroy(struct weft_frame *frame);

/* The frame for a body of @node, emptied, with what it imports from @frame filled in. */
int weft_frame_enter(struct weft_frame *frame, const struct weft_node *node, uint32_t body,
		     struct weft_frame **child);

/* Runs a nested graph, whose inputs are filled in, to its end. */
int weft_frame_run(struct weft_frame *frame, struct weft_queue *queue);

/* Makes a cell refer to the tensor in a cell of @from. */
void weft_frame_borrow(struct weft_frame *frame, uint32_t cell, const struct weft_frame *from,
		       uint32_t source);

/* Fills a cell with memory of its own, whose contents are unspecified. @data may be NULL. */
int weft_frame_allocate(struct weft_frame *frame, uint32_t cell, const struct weft_type *type,
			void **data);

/* control.c */

/* Runs @node, whose inputs have been computed. */
int weft_frame_run_node(struct weft_frame *frame, const struct weft_node *node,
			struct weft_queue *queue);

#endif
