// SPDX-License-Identifier: MIT
/* Builders of the primitives that language models need: caches, attention and narrow weights. */
#include "graph/ir.h"

bool weft_prim_is_cached(const struct weft_prim *prim)
{
	const struct weft_caching *caching = &prim->ir->caching;

	for (uint32_t i = 0; prim->kind == WEFT_PRIM_INPUT && i < caching->count; i++)
		if (caching->entries[i].input == prim->p.input)
			return true;
	return false;
}

struct weft_prim *weft_prim_lengthen(struct weft_prim *x, int axis, struct weft_sym *count)
{
	struct weft_prim *parts[] = { x, NULL };
	struct weft_shape shape = x->shape;
	union weft_params params = { 0 };

	shape.dims[axis] = count;
	parts[1] = weft_prim_fill(x->ir, x->dtype, &shape, 0);
	shape.dims[axis] = weft_sym_add(x->shape.dims[axis], count);
	params.join.axis = (uint32_t)axis;
	params.join.only_lengthens = true;
	return weft_prim_kernel(WEFT_PRIM_CONCAT, &shape, parts, ARRAY_SIZE(parts), &params);
}

static struct weft_prim *span_of(struct weft_prim *bound, const struct weft_shape *queries)
{
	if (!bound)
		return NULL;
	weft_prim_require_type(bound, WEFT_INDICES);
	return weft_prim_expand(weft_prim_cast(bound, WEFT_INT32), queries);
}

/* Repeats @x[..., length, size] over the heads of @q. */
static struct weft_prim *for_heads(struct weft_prim *x, const struct weft_prim *q)
{
	struct weft_shape shape = q->shape;

	weft_prim_require_same_type(q, x);
	shape.dims[shape.rank - 2] = weft_prim_dim(x, -2);
	shape.dims[shape.rank - 1] = weft_prim_dim(x, -1);
	return weft_prim_expand(x, &shape);
}

struct weft_prim *weft_prim_attention(const struct weft_attention *attention)
{
	struct weft_prim *q = attention->q, *k = attention->k, *v = attention->v;
	struct weft_prim *inputs[WEFT_ATTENTION_INPUTS] = { q };
	struct weft_shape shape = q->shape;
	union weft_params params = { 0 };
	int last = shape.rank - 1;

	weft_prim_require_type(q, WEFT_FLOATS);
	if (last < 1 || k->shape.rank < 2 || v->shape.rank < 2 ||
	    !weft_sym_equal(weft_prim_dim(q, -1), weft_prim_dim(k, -1)) ||
	    !weft_sym_equal(weft_prim_dim(k, -2), weft_prim_dim(v, -2)))
		weft_ir_fail(q->ir, -EINVAL, "queries %s, keys %s and values %s do not fit",
			     weft_prim_text(q), weft_prim_text(k), weft_prim_text(v));
	inputs[WEFT_KEYS] = for_heads(k, q);
	inputs[WEFT_VALUES] = for_heads(v, q);

	shape.dims[last] = weft_prim_dim(k, -2);
	if (attention->mask) {
		weft_prim_require_same_type(q, attention->mask);
		inputs[WEFT_MASK] = weft_prim_expand(attention->mask, &shape);
	}
	shape.dims[--shape.rank] = NULL;
	inputs[WEFT_FIRST_KEY] = span_of(attention->first, &shape);
	inputs[WEFT_END_KEY] = span_of(attention->end, &shape);

	weft_shape_append(&shape, weft_prim_dim(v, -1));
	params.attention.flags = attention->flags;
	params.attention.scale = weft_float_bits(attention->scale);
	return weft_prim_kernel(WEFT_PRIM_ATTENTION, &shape, inputs, ARRAY_SIZE(inputs), &params);
}

/* The first @length of each of the @columns rows of @x, as [length, columns]. */
static struct weft_prim *by_column(struct weft_prim *x, const char *what, struct weft_sym *columns,
				   struct weft_sym *length)
{
	if (x->shape.rank != 2 || !weft_sym_equal(x->shape.dims[0], columns) ||
	    weft_sym_fix(weft_sym_lt(x->shape.dims[1], length)))
		weft_ir_fail(x->ir, -EINVAL, "the %s are %s, but should have %lld rows of %lld",
			     what, weft_prim_text(x), (long long)columns->hint,
			     (long long)length->hint);
	return weft_prim_move_axis(weft_prim_slice(x, 1, weft_ir_int(x->ir, 0), length, 1), 0, 1);
}

struct weft_prim *weft_prim_block_matmul(struct weft_prim *a, const struct weft_blocks *b)
{
	struct weft_prim *inputs[WEFT_MIXED_INPUTS] = { 0 };
	struct weft_sym *columns, *depth, *blocks;
	struct weft_shape shape = a->shape;
	union weft_params params = { 0 };

	weft_prim_require_type(a, WEFT_HALVES | WEFT_TYPE_BIT(WEFT_FLOAT32));
	weft_prim_require_type(b->codes, WEFT_TYPE_BIT(WEFT_UINT8));
	weft_prim_require_type(b->scales, WEFT_FLOATS);
	if (!weft_mixed_takes(b->bits, b->block))
		weft_ir_fail(a->ir, -ENOTSUP, "blocks of %u weights of %u bits are not supported",
			     b->block, b->bits);
	if (!a->shape.rank || !b->codes->shape.rank)
		weft_ir_fail(a->ir, -EINVAL, "cannot multiply %s by %s", weft_prim_text(a),
			     weft_prim_text(b->codes));
	columns = b->codes->shape.dims[0];
	depth = weft_prim_dim(a, -1);
	/* Cut to a length that is only guarded, constants would be packed at every run. */
	if (b->codes->constant)
		depth = weft_ir_int(a->ir, weft_sym_fix(depth));
	blocks = weft_sym_div_up(depth, b->block);

	inputs[0] = weft_prim_cast(a, WEFT_FLOAT32);
	if (a->shape.rank == 1)
		inputs[0] = weft_prim_along(inputs[0], 1, 2);
	inputs[WEFT_WEIGHTS] =
		by_column(b->codes, "weights", columns, weft_sym_div_up(depth, 8 / b->bits));
	inputs[WEFT_BLOCK_SCALES] =
		by_column(weft_prim_cast(b->scales, WEFT_FLOAT32), "scales", columns, blocks);
	if (b->zeros && b->zeros->dtype == WEFT_UINT8)
		inputs[WEFT_BLOCK_ZEROS] = by_column(b->zeros, "zero points", columns,
						     weft_sym_div_up(blocks, 8 / b->bits));
	else if (b->zeros)
		inputs[WEFT_BLOCK_ZEROS] = by_column(weft_prim_cast(b->zeros, WEFT_FLOAT32),
						     "zero points", columns, blocks);
	if (b->bias)
		inputs[WEFT_BIAS] = weft_prim_expand(weft_prim_cast(b->bias, WEFT_FLOAT32),
						     &(struct weft_shape){ 1, { columns } });
	params.mixed = (struct weft_cmd_mixed){ .flags = b->flags, b->bits, b->block };

	shape = inputs[0]->shape;
	shape.dims[shape.rank - 1] = columns;
	inputs[0] = weft_prim_kernel(WEFT_PRIM_MIXED_MATMUL, &shape, inputs, ARRAY_SIZE(inputs),
				     &params);
	if (a->shape.rank == 1)
		inputs[0] = weft_prim_reshape(inputs[0], &(struct weft_shape){ 1, { columns } });
	return weft_prim_cast(inputs[0], a->dtype);
}
