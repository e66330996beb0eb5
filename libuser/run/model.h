/* SPDX-License-Identifier: MIT */
/* A model, the compiled graphs that it keeps, and the set-ups made from them. */
#ifndef WEFT_RUN_MODEL_H
#define WEFT_RUN_MODEL_H

#include <pthread.h>

#include <weft/model.h>

#include "run/constants.h"
#include "run/replay.h"

/* The graph after the passes, good for all shapes of these ranks that pass its guards. */
struct weft_variant {
	struct weft_variant *next;
	struct weft_ir ir;
	struct weft_target *targets;
	uint32_t nr_slots;
};

/* Everything needed to run at one set of shapes. It never changes, and outlives its variant. */
struct weft_setup {
	atomic_uint references;
	struct weft_setup *next;
	struct weft_arena arena;
	struct weft_type *types; /* the inputs, then the outputs */
	struct weft_kept_values {
		const void *data;
		uint64_t size;
	} * values; /* per input: a copy of the values, if they decided a shape */
	struct weft_replay replay;
	struct weft_buffer **constants; /* for the last slots; the model owns them */
	uint32_t nr_slots;
	struct weft_kernel_info *kernels;
	struct weft_operation_info info;
};

struct weft_model {
	atomic_uint references;
	struct weft_device *device;
	struct weft_graph *graph;
	struct weft_model_options options;

	pthread_mutex_t lock; /* for all below */
	struct weft_constants constants;
	struct weft_variant *variants; /* both lists have the latest used first */
	struct weft_setup *setups;
	struct weft_model_stats stats;
};

/* The slots of a model's programs: the arena, the inputs, the outputs, then the constants. */
#define WEFT_FIRST_PORT_SLOT (WEFT_ARENA_SLOT + 1)

static inline uint32_t weft_model_nr_ports(const struct weft_model *model)
{
	return model->graph->inputs.count + model->graph->outputs.count;
}

/* Finds or makes the set-up for checked @feed, and takes a reference to it. */
int weft_model_get_setup(struct weft_model *model, const struct weft_feed *feed,
			 struct weft_setup **setup);

/* setup.c. The model is locked for these three. */

int weft_variant_create(struct weft_model *model, const struct weft_feed *feed,
			struct weft_variant **variant);
void weft_variant_destroy(struct weft_variant *variant);

/* Leaves *@setup alone if @variant does not hold for @feed. */
int weft_setup_create(struct weft_model *model, const struct weft_variant *variant,
		      const struct weft_feed *feed, struct weft_setup **setup);

bool weft_setup_is_for(const struct weft_setup *setup, const struct weft_feed *feed,
		       uint32_t nr_inputs);
void weft_setup_release(struct weft_setup *setup);

#endif
