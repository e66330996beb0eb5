/* SPDX-License-Identifier: MIT */
/*
 * Recording a graph with a cache in two stages. The early one has the few primitives, such as masks
 * and positions, whose shapes change at every step. The late one has the rest, and its commands
 * serve for many steps. What passes between them lies at the start of the arena.
 */
#ifndef WEFT_COMPILE_STAGES_H
#define WEFT_COMPILE_STAGES_H

#include "compile/record.h"

struct weft_stages {
	uint32_t nr_early; /* they come first in the graph's order; 0 if there is only one stage */
	struct weft_prim **carried; /* the early primitives that late ones read */
	uint32_t nr_carried;
	struct weft_sym **steady; /* all that the late stage's commands depend on */
	uint32_t nr_steady;
};

enum weft_stage {
	WEFT_EARLY,
	WEFT_LATE,
};

/* Sorts @ir, in its scope, once its sources have their homes. */
void weft_stages_find(struct weft_ir *ir, struct weft_stages *stages);

/* Whether the late stage is the same for these two sets of values of the syms. */
bool weft_stages_agree(const struct weft_stages *stages, const int64_t *a, const int64_t *b);

/* As weft_record(), for one stage, or for both as one recording. */
int weft_record_stage(struct weft_scope *scope, const struct weft_record_options *options,
		      const struct weft_stages *stages, enum weft_stage stage,
		      struct weft_recording *recording);
int weft_record_stages(struct weft_scope *scope, const struct weft_record_options *options,
		       const struct weft_stages *stages, struct weft_recording *recording);

#endif
