// SPDX-License-Identifier: MIT
/* Symbolic shapes. */
#include "graph/ir.h"

void weft_shape_append(struct weft_shape *shape, struct weft_sym *dim)
{
	if (shape->rank == WEFT_MAX_RANK)
		weft_scope_fail(dim->pool->scope, -E2BIG, "a tensor would have more than %d axes",
				WEFT_MAX_RANK);
	shape->dims[shape->rank++] = dim;
}

struct weft_shape weft_shape_of(struct weft_ir *ir, const int64_t *dims, int rank)
{
	struct weft_shape shape = { 0 };

	for (int i = 0; i < rank; i++)
		weft_shape_append(&shape, weft_ir_int(ir, dims[i]));
	return shape;
}

struct weft_sym *weft_shape_product(struct weft_ir *ir, const struct weft_shape *shape, int from,
				    int to)
{
	struct weft_sym *product = weft_ir_int(ir, 1);

	for (int i = from; i < to; i++)
		product = weft_sym_mul(product, shape->dims[i]);
	return product;
}

bool weft_shape_same(const struct weft_shape *a, const struct weft_shape *b)
{
	if (a->rank != b->rank)
		return false;
	for (int i = 0; i < a->rank; i++)
		if (!weft_sym_same(a->dims[i], b->dims[i]))
			return false;
	return true;
}

static struct weft_sym *broadcast_dim(struct weft_sym *a, struct weft_sym *b)
{
	if (!a || weft_sym_is(a, 1))
		return b ? b : a;
	if (!b || weft_sym_is(b, 1))
		return a;
	/* Equality comes first, since lengths that are both 1 now will likely grow together. */
	if (a->hint == b->hint && weft_sym_equal(a, b))
		return weft_sym_is_const(b) ? b : a;
	if (a->hint == 1 && weft_sym_equals(a, 1))
		return b;
	return weft_sym_equals(b, 1) ? a : NULL;
}

bool weft_shape_broadcast(struct weft_shape *shape, const struct weft_shape *other)
{
	struct weft_shape result = { shape->rank > other->rank ? shape->rank : other->rank };

	for (int i = 1; i <= result.rank; i++) {
		struct weft_sym *a = i <= shape->rank ? shape->dims[shape->rank - i] : NULL;
		struct weft_sym *b = i <= other->rank ? other->dims[other->rank - i] : NULL;

		result.dims[result.rank - i] = broadcast_dim(a, b);
		if (!result.dims[result.rank - i])
			return false;
	}
	*shape = result;
	return true;
}
