/* SPDX-License-Identifier: MIT */
/* Short names for element-wise steps, so that an operator's formula reads as one. */
#ifndef WEFT_OPS_MATHS_H
#define WEFT_OPS_MATHS_H

#include "ops/ops.h"

#define BINARY(name, op)                                                               \
	static inline struct weft_prim *name(struct weft_prim *a, struct weft_prim *b) \
	{                                                                              \
		return weft_prim_binary(op, a, b);                                     \
	}
#define UNARY(name, op)                                           \
	static inline struct weft_prim *name(struct weft_prim *a) \
	{                                                         \
		return weft_prim_unary(op, a);                    \
	}

BINARY(add, WEFT_EXPR_ADD)
BINARY(subtract, WEFT_EXPR_SUB)
BINARY(multiply, WEFT_EXPR_MUL)
BINARY(divide, WEFT_EXPR_DIV)
BINARY(modulo, WEFT_EXPR_REM)
BINARY(minimum, WEFT_EXPR_MIN)
BINARY(maximum, WEFT_EXPR_MAX)
BINARY(both, WEFT_EXPR_AND)
BINARY(either, WEFT_EXPR_OR)
BINARY(equal, WEFT_EXPR_EQ)
BINARY(less, WEFT_EXPR_LT)
BINARY(at_most, WEFT_EXPR_LE)
UNARY(invert, WEFT_EXPR_NOT)
UNARY(negate, WEFT_EXPR_NEG)
UNARY(magnitude, WEFT_EXPR_ABS)
UNARY(round_down, WEFT_EXPR_FLOOR)
UNARY(round_up, WEFT_EXPR_CEIL)
UNARY(square_root, WEFT_EXPR_SQRT)

#undef UNARY
#undef BINARY

static inline struct weft_prim *choose(struct weft_prim *condition, struct weft_prim *then,
				       struct weft_prim *otherwise)
{
	return weft_prim_ternary(WEFT_EXPR_SELECT, condition, then, otherwise);
}

/* @x where @condition holds, and @value elsewhere. */
static inline struct weft_prim *keep_if(struct weft_prim *condition, struct weft_prim *x,
					double value)
{
	return choose(condition, x, weft_prim_number(x, value));
}

static inline struct weft_prim *plus(struct weft_prim *x, double value)
{
	return value == 0 ? x : weft_prim_with(WEFT_EXPR_ADD, x, value);
}

static inline struct weft_prim *times(struct weft_prim *x, double value)
{
	return value == 1 ? x : weft_prim_with(WEFT_EXPR_MUL, x, value);
}

static inline struct weft_prim *over(struct weft_prim *x, double value)
{
	return value == 1 ? x : weft_prim_with(WEFT_EXPR_DIV, x, value);
}

static inline struct weft_prim *is_negative(struct weft_prim *x)
{
	return weft_prim_with(WEFT_EXPR_LT, x, 0);
}

static inline struct weft_prim *is_zero(struct weft_prim *x)
{
	return weft_prim_with(WEFT_EXPR_EQ, x, 0);
}

static inline struct weft_prim *is_nan(struct weft_prim *x)
{
	return invert(equal(x, x));
}

static inline struct weft_prim *clamp(struct weft_prim *x, double low, double high)
{
	return weft_prim_with(WEFT_EXPR_MIN, weft_prim_with(WEFT_EXPR_MAX, x, low), high);
}

static inline struct weft_prim *as_int64(struct weft_prim *x)
{
	return weft_prim_cast(x, WEFT_INT64);
}

/* A length as a scalar of the type of @like. */
static inline struct weft_prim *length_as(const struct weft_prim *like, struct weft_sym *length)
{
	return weft_prim_cast(weft_scalar(like->ir, length), like->dtype);
}

/* Whether @position is on an axis of @length, and the nearest position that is. */
static inline struct weft_prim *is_inside(struct weft_prim *position, struct weft_sym *length)
{
	return both(at_most(weft_prim_number(position, 0), position),
		    less(position, length_as(position, length)));
}

static inline struct weft_prim *move_inside(struct weft_prim *position, struct weft_sym *length)
{
	position = minimum(position, length_as(position, weft_sym_affine(length, 1, -1)));
	return weft_prim_with(WEFT_EXPR_MAX, position, 0);
}

#endif
