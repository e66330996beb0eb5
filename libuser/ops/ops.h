/* SPDX-License-Identifier: MIT */
/* What the operators share: their tables, and readers of a node's attributes and inputs. */
#ifndef WEFT_OPS_OPS_H
#define WEFT_OPS_OPS_H

#include "graph/op.h"

/* One table per file, each ending with an empty entry. */
extern const struct weft_op weft_activation_ops[], weft_arithmetic_ops[], weft_index_ops[],
	weft_matmul_ops[], weft_norm_ops[], weft_quant_ops[], weft_quant_product_ops[],
	weft_reduce_ops[], weft_shape_ops[], weft_slice_ops[], weft_window_ops[];

#define weft_call_fail(call, ...) weft_ir_fail((call)->ir, -EINVAL, __VA_ARGS__)
#define weft_call_refuse(call, ...) weft_ir_fail((call)->ir, -ENOTSUP, __VA_ARGS__)

/* A list of integers, from an attribute or a known tensor. */
struct weft_list {
	bool present;
	int count;
	struct weft_sym **items;
};

/* These fail the call if the attribute is there but of another kind. */
const struct weft_attribute *weft_attr(struct weft_call *call, const char *name, uint32_t kind);
int64_t weft_attr_int(struct weft_call *call, const char *name, int64_t fallback);
int64_t weft_attr_required(struct weft_call *call, const char *name);
float weft_attr_float(struct weft_call *call, const char *name, float fallback);
struct weft_list weft_attr_list(struct weft_call *call, const char *name);

/* The position of a string attribute's value in @choices, which ends with NULL; 0 if absent. */
int weft_attr_choice(struct weft_call *call, const char *name, const char *const *choices);

/* Input @index, whose values decide a shape. */
struct weft_list weft_input_list(struct weft_call *call, int index);

/* That input, or the attribute that stood for it in older opsets. */
struct weft_list weft_call_list(struct weft_call *call, int index, const char *attribute);

/* An axis of a tensor of @rank, counted from the end if negative. */
int weft_call_axis(struct weft_call *call, int64_t axis, int rank);

/* Distinct axes, as a mask. */
uint32_t weft_call_axes(struct weft_call *call, struct weft_list axes, int rank);

void weft_call_require_rank(struct weft_call *call, int index, int lowest, int highest);

/* An optional input that is one value of the first input's type, as a scalar; or NULL. */
struct weft_prim *weft_input_scalar(struct weft_call *call, int index);

/* Halves as float32, for operators of several steps that should round only once. */
struct weft_prim *weft_widen(struct weft_prim *x);

#endif
