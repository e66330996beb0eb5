// SPDX-License-Identifier: MIT
/* Matrix products. */
#include "ops/ops.h"

static struct weft_prim *with_batch(struct weft_prim *matrix, struct weft_shape batch)
{
	weft_shape_append(&batch, weft_prim_dim(matrix, -2));
	weft_shape_append(&batch, weft_prim_dim(matrix, -1));
	return weft_prim_expand(matrix, &batch);
}

/* Both have at least two axes. */
static struct weft_prim *multiply(struct weft_call *call, struct weft_prim *a, struct weft_prim *b)
{
	struct weft_shape shape = a->shape, b_batch = b->shape;
	struct weft_prim *inputs[WEFT_PRODUCT_INPUTS] = { 0 };
	struct weft_shape plane = { 2, { weft_prim_dim(b, -2), weft_prim_dim(b, -1) } };

	weft_prim_require_same_type(a, b);
	shape.rank -= 2;
	b_batch.rank -= 2;
	if (!weft_sym_equal(weft_prim_dim(a, -1), plane.dims[0]) ||
	    !weft_shape_broadcast(&shape, &b_batch))
		weft_call_fail(call, "cannot multiply %s by %s", weft_prim_text(a),
			       weft_prim_text(b));

	inputs[0] = with_batch(a, shape);
	if (weft_sym_is(weft_shape_product(call->ir, &b_batch, 0, b_batch.rank), 1))
		inputs[WEFT_WEIGHTS] = weft_prim_reshape(b, &plane);
	else
		inputs[WEFT_WEIGHTS] = with_batch(b, shape);
	weft_shape_append(&shape, weft_prim_dim(a, -2));
	weft_shape_append(&shape, plane.dims[1]);
	return weft_prim_kernel(WEFT_PRIM_MATMUL, &shape, inputs, ARRAY_SIZE(inputs), NULL);
}

static void lower_matmul(struct weft_call *call)
{
	struct weft_prim *a = call->in[0], *b = call->in[1], *product;
	bool row = a->shape.rank == 1, column = b->shape.rank == 1;
	struct weft_shape shape;

	weft_call_require_rank(call, 0, 1, WEFT_MAX_RANK);
	weft_call_require_rank(call, 1, 1, WEFT_MAX_RANK);
	product = multiply(call, row ? weft_prim_along(a, 1, 2) : a,
			   column ? weft_prim_along(b, 0, 2) : b);

	/* The axis that made a vector a matrix goes again. */
	shape = product->shape;
	if (row)
		shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
	shape.rank -= row + column;
	call->out[0] = weft_prim_reshape(product, &shape);
}

static struct weft_prim *gemm_operand(struct weft_call *call, int index, const char *transposed)
{
	weft_call_require_rank(call, index, 2, 2);
	return weft_prim_move_axis(call->in[index], 0, !!weft_attr_int(call, transposed, 0));
}

static struct weft_prim *scaled(struct weft_prim *x, float factor)
{
	return factor == 1 ? x : weft_prim_with(WEFT_EXPR_MUL, x, factor);
}

static void lower_gemm(struct weft_call *call)
{
	struct weft_prim *a = gemm_operand(call, 0, "transA"), *b = gemm_operand(call, 1, "transB");
	struct weft_prim *y = scaled(multiply(call, a, b), weft_attr_float(call, "alpha", 1));
	float beta = weft_attr_float(call, "beta", 1);

	if (call->in[2] && beta != 0)
		y = weft_prim_binary(WEFT_EXPR_ADD, y,
				     weft_prim_expand(scaled(call->in[2], beta), &y->shape));
	call->out[0] = y;
}

const struct weft_op weft_matmul_ops[] = {
	{ "MatMul", 1, lower_matmul, "number number -> number" },
	{ "Gemm", 6, lower_gemm, "number number number? -> number",
	  "alpha beta transA transB broadcast" },
	{ 0 },
};
