/* SPDX-License-Identifier: MIT */
/* From a segment of a graph to programs: once for symbolic shapes, then once per shape. */
#ifndef WEFT_RUN_SETUP_H
#define WEFT_RUN_SETUP_H

#include <weft/record.h>

#include "base/listeners.h"
#include "compile/stages.h"
#include "graph/lower.h"
#include "run/constants.h"
#include "run/replay.h"

/* The slots of a segment: the arena, the inputs, the outputs, the constants, then the report. */
#define WEFT_FIRST_PORT_SLOT (WEFT_ARENA_SLOT + 1)

/* A segment after the passes, good for all types of these ranks that pass its guards. */
struct weft_variant {
	atomic_uint references;
	struct weft_variant *next;
	struct weft_graph *graph;
	struct weft_ir ir;
	struct weft_target *targets;
	struct weft_stages stages;
	struct weft_holding constants;
	uint32_t nr_slots; /* without the report */
	struct weft_hub **hubs; /* of the graph, and of those that were lowered in place */
	uint32_t nr_hubs;
};

/* A tensor that a listener asked for, and its place in a run's report. */
struct weft_tap {
	const struct weft_origin *origin;
	uint32_t flags, port;
	struct weft_type type;
	uint64_t offset;
};

/* A recording, and its records. Most set-ups never need one after they have been encoded. */
struct weft_description {
	struct weft_scope scope;
	struct weft_recording recording;
	struct weft_node_info *nodes; /* by origin */
	struct weft_kernel_info *kernels;
};

/* Everything needed to run a segment at one set of types. Threads share it. */
struct weft_setup {
	atomic_uint references;
	struct weft_setup *next;
	struct weft_device *device;
	struct weft_variant *variant;
	struct weft_scope scope;
	uint64_t stamp; /* of the listeners that saw it made */
	struct weft_type *types; /* the inputs, then the outputs */
	struct weft_kept_values {
		const void *data;
		uint64_t size;
	} * kept; /* per input: a copy of its values, if they decide a shape */
	int64_t *values; /* of the syms */
	struct weft_limits limits;
	struct weft_target *targets; /* the variant's, then the taps' */
	struct weft_tap *taps;
	uint32_t nr_taps;
	uint64_t taps_size;
	struct weft_operation_info info;
	struct weft_replay *plain; /* NULL with taps, which need the report */
	int64_t capacity; /* of the cache that it is for */
	/* If it was loaded in stages: the late one, which ends @plain and may be shared. */
	struct weft_replay *late;
	struct weft_operation_info late_info;
	uint64_t nr_borrowed; /* kernels that it took from another */

	/* Made when first needed. */
	struct weft_description *_Atomic description;
	struct weft_replay *_Atomic reporting;
};

static inline uint32_t weft_variant_nr_ports(const struct weft_variant *variant)
{
	return variant->ir.nr_inputs + variant->ir.nr_outputs;
}

/* variant.c */

/* The model is locked. */
int weft_variant_create(struct weft_model *model, struct weft_graph *graph,
			struct weft_position start, const struct weft_feed *feed,
			struct weft_variant **variant);
void weft_variant_release(struct weft_variant *variant);

/* Whether @variant is good for @feed. If so, @values has those of its syms. */
bool weft_variant_holds(const struct weft_variant *variant, const struct weft_feed *feed,
			int64_t *values);

/* Whether @variant is for the cache of @feed, or like it for none. */
bool weft_variant_serves(const struct weft_variant *variant, const struct weft_feed *feed);

bool weft_variant_wants(const struct weft_variant *variant, uint64_t kinds);

/* 0 if nobody listens to set-ups, and else a number that changes when the listeners do. */
uint64_t weft_variant_stamp(const struct weft_variant *variant);

/* Fills in the regions of the constants. */
void weft_variant_bind_constants(const struct weft_variant *variant, struct weft_region *regions);

/* setup.c */

/*
 * @values are from weft_variant_holds(), and @id is for events. @kin is NULL, or a set-up whose
 * late stage serves. No lock is held.
 */
int weft_setup_create(const struct weft_model *model, struct weft_variant *variant,
		      const struct weft_feed *feed, const int64_t *values,
		      const struct weft_setup *kin, const char *id, struct weft_setup **setup);

/* Like @setup, made afresh. */
int weft_setup_repeat(const struct weft_model *model, const struct weft_setup *setup,
		      const char *id, struct weft_setup **again);

struct weft_setup *weft_setup_retain(struct weft_setup *setup);
void weft_setup_release(struct weft_setup *setup);
bool weft_setup_is_for(const struct weft_setup *setup, const struct weft_feed *feed);
int weft_setup_record(const struct weft_setup *setup, struct weft_scope *scope,
		      struct weft_recording *recording);

/* describe.c */

/* Makes setup->description if it is not there yet. */
int weft_setup_describe(struct weft_setup *setup);
void weft_description_destroy(struct weft_description *description);

/* The primitive that holds a value of a node, if that is stored at all. */
const struct weft_prim *weft_ir_stored(const struct weft_ir *ir, struct weft_prim *prim);

/* announce.c */

/* Records @setup with the events of that, and does what listeners ask. Leaves its description. */
int weft_setup_announce(struct weft_setup *setup, const char *id);

#endif
