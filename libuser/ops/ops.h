/* SPDX-License-Identifier: MIT */
/* What the operators share: their tables, readers of a node, and ways to rearrange a tensor. */
#ifndef WEFT_OPS_OPS_H
#define WEFT_OPS_OPS_H

#include "graph/lower.h"

/* One table per file, each ending with an empty entry. */
extern const struct weft_op weft_activation_ops[];
extern const struct weft_op weft_arithmetic_ops[];
extern const struct weft_op weft_attention_ops[];
extern const struct weft_op weft_conv_ops[];
extern const struct weft_op weft_einsum_ops[];
extern const struct weft_op weft_grouped_attention_ops[];
extern const struct weft_op weft_index_ops[];
extern const struct weft_op weft_loss_ops[];
extern const struct weft_op weft_matmul_ops[];
extern const struct weft_op weft_multi_head_ops[];
extern const struct weft_op weft_norm_ops[];
extern const struct weft_op weft_pool_ops[];
extern const struct weft_op weft_quant_block_ops[];
extern const struct weft_op weft_quant_ops[];
extern const struct weft_op weft_quant_product_ops[];
extern const struct weft_op weft_recurrent_ops[];
extern const struct weft_op weft_reduce_ops[];
extern const struct weft_op weft_region_ops[];
extern const struct weft_op weft_resize_ops[];
extern const struct weft_op weft_rotary_ops[];
extern const struct weft_op weft_sample_ops[];
extern const struct weft_op weft_select_ops[];
extern const struct weft_op weft_shape_ops[];
extern const struct weft_op weft_signal_ops[];
extern const struct weft_op weft_slice_ops[];

/* The row of one of ONNX Runtime's own operators, whose domain has one opset. */
#define WEFT_MICROSOFT(op, ...)                                       \
	{                                                             \
		"com.microsoft::" op, 1, __VA_ARGS__, .last_opset = 1 \
	}

#define weft_call_fail(call, ...) weft_ir_fail((call)->ir, -EINVAL, __VA_ARGS__)
#define weft_call_refuse(call, ...) weft_ir_fail((call)->ir, -ENOTSUP, __VA_ARGS__)

/* A pointer to a shape of the given syms, which lives as long as the enclosing block. */
#define WEFT_SHAPE(...)                                                                       \
	(&(struct weft_shape){ sizeof((struct weft_sym *[]){ __VA_ARGS__ }) / sizeof(void *), \
			       { __VA_ARGS__ } })

/* A list of integers or reals, from an attribute or a known tensor. */
struct weft_list {
	bool present;
	int count;
	struct weft_sym **items;
};

/* call.c */

/* These fail the call if the attribute is there but of another kind. */
const struct weft_attribute *weft_attr(struct weft_call *call, const char *name, uint32_t kind);
int64_t weft_attr_int(struct weft_call *call, const char *name, int64_t fallback);
int64_t weft_attr_required(struct weft_call *call, const char *name);
float weft_attr_float(struct weft_call *call, const char *name, float fallback);
struct weft_list weft_attr_list(struct weft_call *call, const char *name);

/* A count from 1 to 2^31 - 1, and an element type. Each is required if @fallback is 0. */
struct weft_sym *weft_attr_length(struct weft_call *call, const char *name, int64_t fallback);
uint32_t weft_attr_type(struct weft_call *call, const char *name, uint32_t fallback);

/* The position of a string attribute's value in @choices, which ends with NULL; 0 if absent. */
int weft_attr_choice(struct weft_call *call, const char *name, const char *const *choices);

/* Input @index, whose values decide a shape: as integers, as one, as a shape or as reals. */
struct weft_list weft_input_list(struct weft_call *call, int index);
struct weft_sym *weft_input_integer(struct weft_call *call, int index);
struct weft_shape weft_input_shape(struct weft_call *call, int index);
struct weft_list weft_input_reals(struct weft_call *call, int index);

/* That input, or the attribute that stood for it in older opsets. */
struct weft_list weft_call_list(struct weft_call *call, int index, const char *attribute);

/* An optional input that is one value, as a scalar; or NULL. */
struct weft_prim *weft_input_scalar(struct weft_call *call, int index);

/* An axis of a tensor of @rank, counted from the end if negative. */
int weft_call_axis(struct weft_call *call, int64_t axis, int rank);

/* Distinct axes, as a mask. */
uint32_t weft_call_axes(struct weft_call *call, struct weft_list axes, int rank);

void weft_call_require_rank(struct weft_call *call, int index, int lowest, int highest);

/* An input that is left out passes. */
void weft_call_require_shape(struct weft_call *call, int index, const struct weft_shape *shape);

/* The number of steps of a loop that is spelt out, so that another length compiles again. */
uint32_t weft_call_unroll(struct weft_call *call, struct weft_sym *length);

/* Sets the first output, in the type of the first input. */
void weft_call_finish(struct weft_call *call, struct weft_prim *result);

/* Sets an optional output, if the node has it. */
void weft_call_offer(struct weft_call *call, int index, struct weft_prim *result);

static inline uint32_t weft_call_variant(const struct weft_call *call)
{
	return (uint32_t)call->node->op->variant;
}

/* Halves as float32, for operators of several steps that should round only once. */
struct weft_prim *weft_widen(struct weft_prim *x);

/* The same, and integers as float64. */
struct weft_prim *weft_as_float(struct weft_prim *x);

/* axes.c */

struct weft_prim *weft_scalar(struct weft_ir *ir, struct weft_sym *value);
struct weft_prim *weft_zeros(const struct weft_prim *like, const struct weft_shape *shape);

/* 0, 1, 2... in int64 along @axis of a tensor of @rank, whose other axes have length 1. */
struct weft_prim *weft_ramp(struct weft_ir *ir, struct weft_sym *length, int axis, int rank);

/* Makes one axis of those from @from up to @to, several of one, or two: [@groups, the rest]. */
struct weft_prim *weft_merge_axes(struct weft_prim *x, int from, int to);
struct weft_prim *weft_split_axis(struct weft_prim *x, int axis, const struct weft_shape *parts);
struct weft_prim *weft_group_axis(struct weft_prim *x, int axis, struct weft_sym *groups);

static inline struct weft_prim *weft_insert_axis(struct weft_prim *x, int axis)
{
	return weft_merge_axes(x, axis, axis);
}

static inline struct weft_prim *weft_flatten(struct weft_prim *x)
{
	return weft_merge_axes(x, 0, x->shape.rank);
}

/* Views, of elements that the caller knows to exist. weft_take() drops the axis. */
struct weft_prim *weft_narrow(struct weft_prim *x, int axis, int64_t start, int64_t length);
struct weft_prim *weft_take(struct weft_prim *x, int axis, int64_t index);
struct weft_prim *weft_reverse(struct weft_prim *x, int axis);

/* Joins @parts along a new axis, or two tensors, of which one may be NULL, along an old one. */
struct weft_prim *weft_stack(struct weft_prim **parts, uint32_t count, int axis);
struct weft_prim *weft_join(struct weft_prim *first, struct weft_prim *second, int axis);

/* @length elements from @start on, with @value wherever that is outside @x. */
struct weft_prim *weft_crop_or_pad(struct weft_prim *x, int axis, struct weft_sym *start,
				   struct weft_sym *length, double value);

/* Counts negative @indices from the end, and fails the run for any that is out of range. */
struct weft_prim *weft_checked_index(struct weft_prim *indices, struct weft_sym *length);

/* The position on @axis of row-major position @flat; and @outer, unless NULL, one axis further. */
struct weft_prim *weft_unravel(struct weft_prim *flat, const struct weft_shape *shape, int axis);
struct weft_prim *weft_ravel(struct weft_prim *outer, struct weft_prim *position,
			     struct weft_sym *length);

/* matmul.c: both operands have at least two axes, and the others broadcast. */
struct weft_prim *weft_matrix_product(struct weft_prim *a, struct weft_prim *b);

/* norm.c: @flags are WEFT_SOFTMAX_*. */
struct weft_prim *weft_softmax(struct weft_prim *x, int axis, uint32_t flags);

#endif
