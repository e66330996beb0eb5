// SPDX-License-Identifier: MIT
/* Matrix products and determinants. */
#include "ops/maths.h"
#include "ops/quant.h"

static struct weft_prim *with_batch(struct weft_prim *matrix, struct weft_shape batch)
{
	weft_shape_append(&batch, weft_prim_dim(matrix, -2));
	weft_shape_append(&batch, weft_prim_dim(matrix, -1));
	return weft_prim_expand(matrix, &batch);
}

struct weft_prim *weft_matrix_product(struct weft_prim *a, struct weft_prim *b)
{
	struct weft_shape shape = a->shape, b_batch = b->shape;
	struct weft_prim *inputs[WEFT_PRODUCT_INPUTS] = { 0 }, *quantised;
	struct weft_shape plane = { 2, { weft_prim_dim(b, -2), weft_prim_dim(b, -1) } };

	shape.rank -= 2;
	b_batch.rank -= 2;
	if (!weft_sym_equal(weft_prim_dim(a, -1), plane.dims[0]) ||
	    !weft_shape_broadcast(&shape, &b_batch))
		weft_ir_fail(a->ir, -EINVAL, "cannot multiply %s by %s", weft_prim_text(a),
			     weft_prim_text(b));

	quantised = weft_quant_product(a, b);
	if (quantised)
		return quantised;
	if (a->dtype == WEFT_FLOAT32)
		b = weft_widen(b);
	inputs[0] = with_batch(a, shape);
	if (weft_sym_is(weft_shape_product(a->ir, &b_batch, 0, b_batch.rank), 1))
		inputs[WEFT_WEIGHTS] = weft_prim_reshape(b, &plane);
	else
		inputs[WEFT_WEIGHTS] = with_batch(b, shape);
	weft_shape_append(&shape, weft_prim_dim(a, -2));
	weft_shape_append(&shape, plane.dims[1]);
	return weft_prim_kernel(WEFT_PRIM_MATMUL, &shape, inputs, ARRAY_SIZE(inputs), NULL);
}

/* Input @index, with the transpositions that FusedMatMul may ask for. They spare a vector. */
static struct weft_prim *matmul_operand(struct weft_call *call, int index, const char *batch,
					const char *plane)
{
	struct weft_prim *x = call->in[index];
	int rank = x->shape.rank;

	weft_call_require_rank(call, index, 1, WEFT_MAX_RANK);
	if (rank > 1 && weft_attr_int(call, batch, 0))
		x = weft_prim_move_axis(x, 0, rank - 2);
	if (rank > 1 && weft_attr_int(call, plane, 0))
		x = weft_prim_move_axis(x, rank - 1, rank - 2);
	return x;
}

static void lower_matmul(struct weft_call *call)
{
	struct weft_prim *a = matmul_operand(call, 0, "transBatchA", "transA");
	struct weft_prim *b = matmul_operand(call, 1, "transBatchB", "transB"), *product;
	bool row = a->shape.rank == 1, column = b->shape.rank == 1;
	float alpha = weft_attr_float(call, "alpha", 1);
	struct weft_shape shape;

	a = row ? weft_prim_along(a, 1, 2) : a;
	b = column ? weft_prim_along(b, 0, 2) : b;
	/* The product of halves may be in range only once it is scaled. */
	product = alpha == 1 ? weft_matrix_product(a, b) :
			       times(weft_matrix_product(weft_widen(a), b), alpha);

	/* The axis that made a vector a matrix goes again. */
	shape = product->shape;
	if (row)
		shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
	shape.rank -= row + column;
	weft_call_finish(call, weft_prim_reshape(product, &shape));
}

static struct weft_prim *gemm_operand(struct weft_call *call, int index, const char *transposed)
{
	weft_call_require_rank(call, index, 2, 2);
	return weft_prim_move_axis(call->in[index], 0, !!weft_attr_int(call, transposed, 0));
}

static void lower_gemm(struct weft_call *call)
{
	struct weft_prim *a = gemm_operand(call, 0, "transA"), *b = gemm_operand(call, 1, "transB");
	struct weft_prim *y = times(weft_matrix_product(a, b), weft_attr_float(call, "alpha", 1));
	float beta = weft_attr_float(call, "beta", 1);

	if (call->in[2] && beta != 0)
		y = add(y, weft_prim_expand(times(call->in[2], beta), &y->shape));
	call->out[0] = y;
}

/* Gaussian elimination with partial pivoting, a row and a column at a time. */
static void lower_det(struct weft_call *call)
{
	struct weft_prim *x = weft_widen(call->in[0]), *result;
	struct weft_shape batch = x->shape;

	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	if (!weft_sym_equal(weft_prim_dim(x, -1), weft_prim_dim(x, -2)))
		weft_call_fail(call, "%s is not square", weft_prim_text(x));
	batch.rank -= 2;
	x = weft_merge_axes(x, 0, batch.rank);
	result = weft_prim_expand(weft_prim_number(x, 1), WEFT_SHAPE(x->shape.dims[0]));
	for (int64_t n = weft_call_unroll(call, x->shape.dims[1]); n > 0; n--) {
		struct weft_prim *best = weft_prim_reduce(
			WEFT_REDUCE_ARGMAX, magnitude(weft_narrow(x, 2, 0, 1)), 2, true);
		struct weft_prim *row = weft_ramp(call->ir, x->shape.dims[1], 1, 3), *pivot, *rest;

		row = choose(is_zero(row), best, keep_if(invert(equal(row, best)), row, 0));
		x = weft_prim_gather_elements(x, weft_prim_expand(row, &x->shape), 1);
		row = weft_narrow(x, 1, 0, 1);
		pivot = weft_narrow(row, 2, 0, 1);
		result =
			multiply(result, weft_flatten(choose(is_zero(best), pivot, negate(pivot))));

		rest = weft_narrow(x, 1, 1, n - 1);
		/* Under a pivot of zero there are only zeros. */
		pivot = divide(weft_narrow(rest, 2, 0, 1),
			       keep_if(invert(is_zero(pivot)), pivot, 1));
		x = subtract(weft_narrow(rest, 2, 1, n - 1),
			     multiply(pivot, weft_narrow(row, 2, 1, n - 1)));
	}
	weft_call_finish(call, weft_prim_reshape(result, &batch));
}

const struct weft_op weft_matmul_ops[] = {
	{ "MatMul", 1, lower_matmul, "number number -> number" },
	{ "Gemm", 6, lower_gemm, "number number number? -> number",
	  "alpha beta transA transB broadcast<7" },
	{ "Det", 11, lower_det, "float -> float" },
	WEFT_MICROSOFT("FusedMatMul", lower_matmul, "float float -> float",
		       "alpha transA transB transBatchA transBatchB"),
	{ 0 },
};
