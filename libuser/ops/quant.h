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

#endif
