// SPDX-License-Identifier: MIT
/* Rearranging and counting along axes, which many operators build on. */
#include "ops/maths.h"

struct weft_prim *weft_scalar(struct weft_ir *ir, struct weft_sym *value)
{
	return weft_prim_known(ir, WEFT_INT64, &(struct weft_shape){ 0 }, &value);
}

struct weft_prim *weft_ramp(struct weft_ir *ir, struct weft_sym *length, int axis, int rank)
{
	return weft_prim_along(weft_prim_index(ir, WEFT_SHAPE(length), 0), axis, rank);
}

struct weft_prim *weft_zeros(const struct weft_prim *like, const struct weft_shape *shape)
{
	return weft_prim_fill(like->ir, like->dtype, shape, 0);
}

/* @x with the axes from @from up to @to replaced by @middle. */
static struct weft_prim *replace_axes(struct weft_prim *x, int from, int to,
				      const struct weft_shape *middle)
{
	struct weft_shape shape = x->shape;

	shape.rank = from;
	for (int i = 0; i < middle->rank; i++)
		weft_shape_append(&shape, middle->dims[i]);
	for (int i = to; i < x->shape.rank; i++)
		weft_shape_append(&shape, x->shape.dims[i]);
	return weft_prim_reshape(x, &shape);
}

struct weft_prim *weft_merge_axes(struct weft_prim *x, int from, int to)
{
	return replace_axes(x, from, to,
			    WEFT_SHAPE(weft_shape_product(x->ir, &x->shape, from, to)));
}

struct weft_prim *weft_split_axis(struct weft_prim *x, int axis, const struct weft_shape *parts)
{
	return replace_axes(x, axis, axis + 1, parts);
}

struct weft_prim *weft_group_axis(struct weft_prim *x, int axis, struct weft_sym *groups)
{
	struct weft_sym *length = x->shape.dims[axis], *size = weft_sym_div(length, groups);

	if (weft_sym_below(groups, 1) || !weft_sym_equal(weft_sym_mul(size, groups), length))
		weft_ir_fail(x->ir, -EINVAL, "axis %d of %s does not divide into %lld parts", axis,
			     weft_prim_text(x), (long long)groups->hint);
	return weft_split_axis(x, axis, WEFT_SHAPE(groups, size));
}

struct weft_prim *weft_narrow(struct weft_prim *x, int axis, int64_t start, int64_t length)
{
	return weft_prim_slice(x, axis, weft_ir_int(x->ir, start), weft_ir_int(x->ir, length), 1);
}

struct weft_prim *weft_take(struct weft_prim *x, int axis, int64_t index)
{
	return weft_split_axis(weft_narrow(x, axis, index, 1), axis, &(struct weft_shape){ 0 });
}

struct weft_prim *weft_reverse(struct weft_prim *x, int axis)
{
	struct weft_sym *length = x->shape.dims[axis];

	return weft_prim_slice(x, axis, weft_sym_affine(length, 1, -1), length, -1);
}

struct weft_prim *weft_stack(struct weft_prim **parts, uint32_t count, int axis)
{
	struct weft_prim **wider = weft_scope_alloc(&parts[0]->ir->scope, count, sizeof(void *));

	for (uint32_t i = 0; i < count; i++)
		wider[i] = weft_insert_axis(parts[i], axis);
	return weft_prim_concat(wider, count, axis);
}

struct weft_prim *weft_join(struct weft_prim *first, struct weft_prim *second, int axis)
{
	if (!first || !second)
		return first ? first : second;
	return weft_prim_concat((struct weft_prim *[]){ first, second }, 2, axis);
}

struct weft_prim *weft_crop_or_pad(struct weft_prim *x, int axis, struct weft_sym *start,
				   struct weft_sym *length, double value)
{
	struct weft_sym *zero = weft_ir_int(x->ir, 0), *first, *kept, *gaps[2];
	struct weft_shape shape = x->shape;
	struct weft_prim *parts[3];
	uint32_t count = 0;

	gaps[0] = weft_sym_min(weft_sym_max(weft_sym_sub(zero, start), zero), length);
	first = weft_sym_min(weft_sym_max(start, zero), shape.dims[axis]);
	kept = weft_sym_min(weft_sym_sub(shape.dims[axis], first), weft_sym_sub(length, gaps[0]));
	gaps[1] = weft_sym_sub(weft_sym_sub(length, gaps[0]), kept);
	for (int i = 0; i < 2; i++) {
		shape.dims[axis] = gaps[i];
		if (!weft_sym_equals(gaps[i], 0))
			parts[count++] = weft_prim_expand(weft_prim_number(x, value), &shape);
		if (!i)
			parts[count++] = weft_prim_slice(x, axis, first, kept, 1);
	}
	/* The sum of the parts is the same length, but in a form that may not simplify to it. */
	shape.dims[axis] = length;
	x = weft_prim_concat(parts, count, axis);
	weft_sym_equal(x->shape.dims[axis], length);
	return weft_prim_reshape(x, &shape);
}

/* Looking each index up in 0, 1, 2... does both. */
struct weft_prim *weft_checked_index(struct weft_prim *indices, struct weft_sym *length)
{
	return weft_prim_gather(weft_ramp(indices->ir, length, 0, 1), indices, 0);
}

struct weft_prim *weft_unravel(struct weft_prim *flat, const struct weft_shape *shape, int axis)
{
	struct weft_sym *stride = weft_shape_product(flat->ir, shape, axis + 1, shape->rank);

	if (axis + 1 < shape->rank)
		flat = divide(flat, weft_scalar(flat->ir, stride));
	return axis ? modulo(flat, weft_scalar(flat->ir, shape->dims[axis])) : flat;
}

struct weft_prim *weft_ravel(struct weft_prim *outer, struct weft_prim *position,
			     struct weft_sym *length)
{
	return outer ? add(multiply(outer, length_as(outer, length)), position) : position;
}
