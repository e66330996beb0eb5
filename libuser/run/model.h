/* SPDX-License-Identifier: MIT */
/* A model, and the compiled graphs and set-ups that it keeps. */
#ifndef WEFT_RUN_MODEL_H
#define WEFT_RUN_MODEL_H

#include "run/setup.h"

struct weft_model {
	atomic_uint references;
	struct weft_device *device;
	struct weft_graph *graph;
	struct weft_model_options options;
	bool *donated; /* per input */

	pthread_mutex_t lock; /* for all below */
	struct weft_scope scope;
	struct weft_set segment_set;
	struct weft_segment *segments;
	struct weft_constants constants;
	struct weft_model_stats stats;
};

/*
 * Finds or makes the set-up of the segment at @start of @graph, which is the model's or nested in
 * it, and takes a reference to it. The inputs in @feed have been checked.
 */
int weft_model_get_setup(struct weft_model *model, struct weft_graph *graph,
			 struct weft_position start, const struct weft_feed *feed, const char *id,
			 struct weft_setup **setup);

#endif
