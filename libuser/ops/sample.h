/* SPDX-License-Identifier: MIT */
/* Reading a tensor between its elements, as weighted sums of the nearest ones. */
#ifndef WEFT_OPS_SAMPLE_H
#define WEFT_OPS_SAMPLE_H

#include "ops/ops.h"

/* From this many channels on, gathering whole pixels pays, and convolutions keep their layout. */
#define WEFT_MANY_CHANNELS 8

/* The K elements that each of P results is made from. Members broadcast to [K, P]. */
struct weft_taps {
	struct weft_prim *index;
	struct weft_prim *weight; /* NULL for 1 */
	struct weft_prim *inside; /* where this is false the tap reads zero; may be NULL */
};

struct weft_filter {
	bool cubic;
	double slope; /* the cubic's, at a distance of 1 */
	struct weft_prim *scale; /* below 1 widens the filter; NULL for 1 */
	struct weft_sym *reach; /* with a scale, the taps on each side */
};

/* The taps around @position[P], whose indices are whole floats that may lie outside any axis. */
struct weft_taps weft_taps_around(struct weft_prim *position, const struct weft_filter *filter);

/* Each of @outer's taps with each of @inner's, which are on a further axis of @length. */
struct weft_taps weft_taps_nest(struct weft_taps outer, struct weft_taps inner,
				struct weft_sym *length);

/* Replaces @axis of @x by the P results, each a WEFT_REDUCE_SUM or _MAX of its weighted taps. */
struct weft_prim *weft_taps_apply(struct weft_taps taps, struct weft_prim *x, int axis,
				  uint32_t op);

/* Images [N, C, ...] as a row of channels per pixel, in float32 or float64. */
struct weft_prim *weft_pixel_rows(struct weft_prim *x);

#endif
