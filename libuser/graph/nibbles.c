// SPDX-License-Identifier: MIT
/* Tensors of 4-bit integers, which no kernel takes: they are only ever read as their bytes. */
#include "graph/ir.h"

static struct weft_sym *count_of(struct weft_ir *ir, const struct weft_shape *shape)
{
	return weft_shape_product(ir, shape, 0, shape->rank);
}

struct weft_prim *weft_prim_split_bytes(struct weft_prim *bytes, struct weft_sym *length,
					bool is_signed)
{
	struct weft_shape shape = bytes->shape;
	struct weft_prim *x, *halves[2];
	int last = shape.rank - 1;

	weft_shape_append(&shape, weft_ir_int(bytes->ir, 1));
	x = weft_prim_reshape(is_signed ? weft_prim_bitcast(bytes, WEFT_INT8) : bytes, &shape);
	halves[0] = weft_prim_with(WEFT_EXPR_SHR, weft_prim_with(WEFT_EXPR_SHL, x, 4), 4);
	halves[1] = weft_prim_with(WEFT_EXPR_SHR, x, 4);
	shape = bytes->shape;
	shape.dims[last] = weft_sym_affine(shape.dims[last], 2, 0);
	x = weft_prim_reshape(weft_prim_concat(halves, 2, last + 1), &shape);
	return weft_prim_slice(x, last, weft_ir_int(x->ir, 0), length, 1);
}

struct weft_prim *weft_prim_join_nibbles(struct weft_prim *x)
{
	struct weft_sym *count = weft_sym_div_up(weft_prim_dim(x, -1), 2);
	struct weft_prim *parts[2] = { weft_prim_bitcast(x, WEFT_UINT8) }, *low, *high;
	struct weft_shape shape = x->shape;
	int last = shape.rank - 1;

	shape.dims[last] = weft_sym_sub(weft_sym_affine(count, 2, 0), shape.dims[last]);
	parts[1] = weft_prim_fill(x->ir, WEFT_UINT8, &shape, 0);
	x = weft_prim_concat(parts, weft_sym_is(shape.dims[last], 0) ? 1 : 2, last);
	low = weft_prim_slice(x, last, weft_ir_int(x->ir, 0), count, 2);
	high = weft_prim_slice(x, last, weft_ir_int(x->ir, 1), count, 2);
	return weft_prim_binary(WEFT_EXPR_OR, weft_prim_with(WEFT_EXPR_AND, low, 15),
				weft_prim_with(WEFT_EXPR_SHL, high, 4));
}

struct weft_prim *weft_prim_nibbles(struct weft_prim *bytes, uint32_t dtype,
				    const struct weft_shape *shape)
{
	struct weft_prim key = { WEFT_PRIM_NIBBLES, dtype, *shape, 1, .inputs = &bytes };

	return weft_prim_make(bytes->ir, &key);
}

struct weft_prim *weft_prim_pack_nibbles(struct weft_prim *x, uint32_t dtype)
{
	const struct weft_shape flat = { 1, { count_of(x->ir, &x->shape) } };

	return weft_prim_nibbles(weft_prim_join_nibbles(weft_prim_reshape(x, &flat)), dtype,
				 &x->shape);
}

struct weft_prim *weft_prim_unpack_nibbles(struct weft_prim *x)
{
	if (!x || x->kind != WEFT_PRIM_NIBBLES)
		return x;
	return weft_prim_reshape(weft_prim_split_bytes(x->inputs[0], count_of(x->ir, &x->shape),
						       x->dtype == WEFT_INT4),
				 &x->shape);
}
