/* SPDX-License-Identifier: MIT */
/* Seeing through a chain of reshapes, transposes and broadcasts, for any shapes. */
#ifndef WEFT_COMPILE_TRACE_H
#define WEFT_COMPILE_TRACE_H

#include "graph/ir.h"

#define WEFT_BROADCAST (-1)

/* A tensor as a view of @base. Each of its axes is the product of a run of one or more factors. */
struct weft_trace {
	struct weft_prim *base;
	struct weft_factor {
		struct weft_sym *length;
		int axis; /* of the base, or WEFT_BROADCAST */
	} factors[WEFT_MAX_RANK];
	int nr_factors;
	int starts[WEFT_MAX_RANK + 1]; /* of each axis's run, and then the end of the last */
};

/* Goes back as far as it can, which may be nowhere. */
struct weft_trace weft_trace(struct weft_prim *x);

/* The one factor of @axis, or NULL if it has several. */
struct weft_factor *weft_trace_factor(struct weft_trace *trace, int axis);

/* The tensor with an axis for each factor. The caller may have changed the base and the lengths. */
struct weft_prim *weft_trace_build(const struct weft_trace *trace);

#endif
