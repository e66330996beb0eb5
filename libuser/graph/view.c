// SPDX-License-Identifier: MIT
/* Builders of the primitives that only look at a tensor in another way. */
#include "graph/ir.h"

static struct weft_prim *make_view(struct weft_prim *x, struct weft_prim key)
{
	uint64_t element;

	if (x->kind == WEFT_PRIM_NIBBLES && key.kind == WEFT_PRIM_RESHAPE)
		return weft_prim_nibbles(x->inputs[0], x->dtype, &key.shape);
	if (x->kind == WEFT_PRIM_NIBBLES)
		return weft_prim_pack_nibbles(make_view(weft_prim_unpack_nibbles(x), key),
					      x->dtype);
	/* A fill stays a fill, so that expressions can take it as an immediate. */
	if (weft_prim_is_fill(x, &element))
		return weft_prim_fill(x->ir, x->dtype, &key.shape, element);
	key.dtype = x->dtype;
	key.inputs = &x;
	key.nr_inputs = 1;
	return weft_prim_make(x->ir, &key);
}

struct weft_prim *weft_prim_reshape(struct weft_prim *x, const struct weft_shape *shape)
{
	struct weft_prim key = { WEFT_PRIM_RESHAPE, x->dtype, *shape, .ir = x->ir };

	if (!weft_sym_equal(weft_shape_product(x->ir, &x->shape, 0, x->shape.rank),
			    weft_shape_product(x->ir, shape, 0, shape->rank)))
		weft_ir_fail(x->ir, -EINVAL, "cannot reshape %s to %s", weft_prim_text(x),
			     weft_prim_text(&key));
	if (x->kind == WEFT_PRIM_RESHAPE)
		x = x->inputs[0];
	return weft_shape_same(&x->shape, shape) ? x : make_view(x, key);
}

struct weft_prim *weft_prim_transpose(struct weft_prim *x, const uint32_t *perm)
{
	struct weft_prim key = { WEFT_PRIM_TRANSPOSE, .shape.rank = x->shape.rank };
	bool twice = x->kind == WEFT_PRIM_TRANSPOSE, moves = false;

	for (int i = 0; i < x->shape.rank; i++) {
		key.shape.dims[i] = x->shape.dims[perm[i]];
		key.p.perm[i] = twice ? x->p.perm[perm[i]] : perm[i];
		moves |= key.p.perm[i] != (uint32_t)i;
	}
	if (twice)
		x = x->inputs[0];
	return moves ? make_view(x, key) : x;
}

struct weft_prim *weft_prim_move_axis(struct weft_prim *x, int from, int to)
{
	uint32_t perm[WEFT_MAX_RANK] = { 0 };

	for (int i = 0, other = 0; i < x->shape.rank; i++) {
		other += other == from;
		perm[i] = (uint32_t)(i == to ? from : other++);
	}
	return weft_prim_transpose(x, perm);
}

struct weft_prim *weft_prim_slice(struct weft_prim *x, int axis, struct weft_sym *start,
				  struct weft_sym *length, int64_t step)
{
	struct weft_prim key = { WEFT_PRIM_SLICE, .shape = x->shape, .nr_syms = 1, .syms = &start };

	if (step > 0 && weft_sym_same(length, x->shape.dims[axis]))
		return x;
	key.shape.dims[axis] = length;
	key.p.slice.axis = (uint64_t)axis;
	key.p.slice.step = step;
	return make_view(x, key);
}

struct weft_prim *weft_prim_expand(struct weft_prim *x, const struct weft_shape *shape)
{
	struct weft_prim key = { WEFT_PRIM_EXPAND, x->dtype, *shape, .ir = x->ir };
	int added = shape->rank - x->shape.rank;
	struct weft_shape aligned = { shape->rank };
	bool fits = added >= 0;

	for (int i = 0; fits && i < shape->rank; i++) {
		struct weft_sym *from =
			i < added ? weft_ir_int(x->ir, 1) : x->shape.dims[i - added];

		aligned.dims[i] = from;
		if (from->hint == shape->dims[i]->hint && !weft_sym_is(from, 1))
			fits = weft_sym_equal(from, shape->dims[i]);
		else
			fits = weft_sym_equals(from, 1);
	}
	if (!fits)
		weft_ir_fail(x->ir, -EINVAL, "cannot broadcast %s to %s", weft_prim_text(x),
			     weft_prim_text(&key));

	x = weft_prim_reshape(x, &aligned);
	if (weft_shape_same(&aligned, shape))
		return x;
	return make_view(x->kind == WEFT_PRIM_EXPAND ? x->inputs[0] : x, key);
}

struct weft_prim *weft_prim_along(struct weft_prim *vector, int axis, int rank)
{
	struct weft_shape shape = { rank };

	if (vector->shape.rank != 1)
		weft_ir_fail(vector->ir, -EINVAL, "%s should have one axis",
			     weft_prim_text(vector));
	for (int i = 0; i < rank; i++)
		shape.dims[i] = i == axis ? vector->shape.dims[0] : weft_ir_int(vector->ir, 1);
	return weft_prim_reshape(vector, &shape);
}
