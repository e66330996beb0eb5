/* SPDX-License-Identifier: MIT */
/* What the quantised operators share. */
#ifndef WEFT_OPS_QUANT_H
#define WEFT_OPS_QUANT_H

#include "ops/ops.h"

/* Whether @x has one element whatever the shapes, and if so @x as a scalar. NULL has none. */
struct weft_prim *weft_quant_scalar(struct weft_prim *x);

/* @x less an optional @zero, in @dtype. */
struct weft_prim *weft_quant_centre(struct weft_prim *x, struct weft_prim *zero, uint32_t dtype);

/* Rounds the float32 @x, adds an optional @zero, and saturates to the integer type @dtype. */
struct weft_prim *weft_quant_saturate(struct weft_prim *x, struct weft_prim *zero, uint32_t dtype);

/* (@codes - @zero) * @scale in float32. They broadcast, and @zero may be NULL. */
struct weft_prim *weft_quant_restore(struct weft_prim *codes, struct weft_prim *scale,
				     struct weft_prim *zero);

/* Repeats each element of @x along @axis @block times, up to @length. */
struct weft_prim *weft_quant_unblock(struct weft_prim *x, int axis, struct weft_sym *length,
				     int64_t block);

/*
 * Integers of 4 or 8 bits that stand for floats. The scale and the optional zero point are scalars,
 * or broadcast to the codes but for @axis, along which each serves @block of them.
 */
struct weft_quantised {
	struct weft_prim *codes, *scale, *zero;
	int axis;
	int64_t block;
};

/* Whether @x is the result of a DequantizeLinear, or a view of one. */
bool weft_quant_is_restored(const struct weft_prim *x);

/* Whether @x is such a result for constants of 4 or 8 bits, and if so for which. */
bool weft_quant_source(const struct weft_prim *x, struct weft_quantised *source);

/* quant_blocks.c */

/* Dequantises, to float32, only what a gather picks. */
struct weft_prim *weft_quant_gather(const struct weft_quantised *from, struct weft_prim *indices,
				    int axis);

/* @a times the matrix @b, if that has a source which a kernel can read; or else NULL. */
struct weft_prim *weft_quant_product(struct weft_prim *a, struct weft_prim *b);

#endif
