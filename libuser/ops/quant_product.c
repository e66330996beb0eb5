// SPDX-License-Identifier: MIT
/* Matrix products and convolutions of quantised bytes. */
#include "ops/quant.h"
#include "ops/window.h"

#define CONV_ATTRIBUTES WEFT_WINDOW_ATTRIBUTES " group"

/* Float32 holds a sum of this many products of two differences of bytes exactly. */
#define EXACT_TERMS ((1 << 24) / (255 * 255))

/* The two sides of a product. A zero point or a scale broadcasts over its side, or is NULL. */
struct factors {
	struct weft_prim *values[2];
	struct weft_prim *zeros[2];
	struct weft_prim *scales[2];
};

/* The operator @name on the factors less their zero points, with this node's attributes. */
static struct weft_prim *lower_as(struct weft_call *call, const char *name,
				  const struct factors *factors, uint32_t dtype)
{
	struct weft_prim *in[WEFT_PRODUCT_INPUTS] = { 0 }, *out;
	struct weft_call inner = *call;

	for (int side = 0; side < 2; side++)
		in[side] = weft_quant_centre(factors->values[side], factors->zeros[side], dtype);
	inner.in = in;
	inner.out = &out;
	weft_op_find(name)->lower(&inner);
	return out;
}

/* Like the product @model, on the bytes themselves. */
static struct weft_prim *make_quantised(const struct weft_prim *model,
					const struct factors *factors)
{
	struct weft_prim *inputs[WEFT_QUANTISED_INPUTS] = {
		factors->values[0],
		factors->values[1],
		[WEFT_INPUT_ZERO] = factors->zeros[0],
		[WEFT_WEIGHTS_ZERO] = factors->zeros[1],
	};

	return weft_prim_quantised(model, inputs);
}

/* From the sums, as float32, to the bytes of QLinearMatMul and QLinearConv. */
static struct weft_prim *requantise(struct weft_call *call, struct weft_prim *sums,
				    const struct factors *factors)
{
	struct weft_prim *zero = weft_input_scalar(call, 7), *scale;

	scale = weft_prim_binary(WEFT_EXPR_MUL, weft_widen(factors->scales[0]),
				 weft_widen(factors->scales[1]));
	scale = weft_prim_binary(WEFT_EXPR_DIV, scale, weft_widen(weft_input_scalar(call, 6)));
	return weft_quant_saturate(weft_prim_binary(WEFT_EXPR_MUL, sums, scale), zero, zero->dtype);
}

/* One value for all of @matrices, or one for each row of side 0 or each column of side 1. */
static struct weft_prim *per_line(struct weft_prim *given, const struct weft_prim *matrices,
				  int side)
{
	struct weft_shape lines = matrices->shape;

	if (!given || weft_quant_scalar(given))
		return weft_quant_scalar(given);
	if (given->shape.rank == 1)
		given = weft_prim_along(given, side, 2);
	lines.dims[lines.rank - 1 - side] = weft_ir_int(given->ir, 1);
	return weft_prim_expand(given, &lines);
}

/* Takes out the axis, of length 1, that is @back from the end. */
static struct weft_prim *drop_axis(struct weft_prim *x, int back)
{
	struct weft_shape shape;

	if (!x || !x->shape.rank)
		return x;
	shape = x->shape;
	shape.dims[shape.rank - back] = shape.dims[shape.rank - 1];
	shape.dims[--shape.rank] = NULL;
	return weft_prim_reshape(x, &shape);
}

static struct weft_prim *multiply_bytes(struct weft_call *call, struct factors factors)
{
	struct weft_prim *model = lower_as(call, "MatMul", &factors, WEFT_INT32);

	if (model->kind != WEFT_PRIM_MATMUL)
		return model;
	for (int side = 0; side < 2; side++) {
		struct weft_prim *bytes = factors.values[side];
		const struct weft_shape *shape = &model->inputs[side]->shape;

		factors.values[side] = shape->rank < bytes->shape.rank ?
					       weft_prim_reshape(bytes, shape) :
					       weft_prim_expand(bytes, shape);
		factors.zeros[side] = drop_axis(factors.zeros[side], 1 + side);
	}
	return make_quantised(model, &factors);
}

/* The variant says whether there are scales, and so where the inputs are. */
static void lower_matmul(struct weft_call *call)
{
	bool linear = call->node->op->variant, is_vector[2];
	struct factors factors = { 0 };
	struct weft_prim *y;

	for (int side = 0; side < 2; side++) {
		int at = linear ? 3 * side : side;
		struct weft_prim *x = call->in[at];

		weft_call_require_rank(call, at, 1, WEFT_MAX_RANK);
		is_vector[side] = x->shape.rank == 1;
		x = factors.values[side] = is_vector[side] ? weft_prim_along(x, !side, 2) : x;
		factors.zeros[side] = per_line(call->in[at + 2], x, side);
		if (linear)
			factors.scales[side] = per_line(call->in[at + 1], x, side);
	}
	y = multiply_bytes(call, factors);
	if (linear)
		y = requantise(call, weft_prim_cast(y, WEFT_FLOAT32), &factors);
	if (is_vector[0])
		y = drop_axis(y, 2);
	call->out[0] = is_vector[1] ? drop_axis(y, 1) : y;
}

/* Input @index, which has one value for each filter or one for all, as a vector; or NULL. */
static struct weft_prim *per_filter(struct weft_call *call, int index,
				    const struct weft_prim *weights)
{
	struct weft_prim *given = call->in[index];

	if (!given)
		return NULL;
	return weft_prim_expand(weft_quant_scalar(given) ?: given,
				&(struct weft_shape){ 1, { weights->shape.dims[0] } });
}

/* The sums, in @dtype. The zero point of the weights is a vector. */
static struct weft_prim *convolve_bytes(struct weft_call *call, const struct factors *factors,
					uint32_t dtype)
{
	const struct weft_shape *filters = &factors->values[1]->shape;
	struct weft_sym *terms = weft_shape_product(call->ir, filters, 1, filters->rank);
	struct factors spread = *factors;
	struct weft_prim *model;

	if (spread.zeros[1])
		spread.zeros[1] = weft_prim_along(spread.zeros[1], 0, filters->rank);
	/* A panel of bytes would have one column in use, where floats have a depthwise kernel. */
	if (weft_sym_equals(filters->dims[0], weft_attr_int(call, "group", 1)) &&
	    weft_sym_equals(filters->dims[1], 1) && weft_sym_below(terms, EXACT_TERMS + 1))
		return weft_prim_cast(lower_as(call, "Conv", &spread, WEFT_FLOAT32), dtype);
	model = lower_as(call, "Conv", &spread, WEFT_FLOAT64);
	return weft_prim_cast(
		model->kind == WEFT_PRIM_CONV ? make_quantised(model, factors) : model, dtype);
}

static void lower_conv(struct weft_call *call)
{
	bool linear = call->node->op->variant;
	int at = linear ? 3 : 1, rank = call->in[0]->shape.rank;
	struct weft_prim *weights = call->in[at], *y;
	struct factors factors = { { call->in[0], weights }, { weft_input_scalar(call, 2) } };

	weft_call_require_rank(call, 0, 3, WEFT_MAX_RANK);
	weft_call_require_rank(call, at, rank, rank);
	factors.zeros[1] = per_filter(call, at + 2, weights);
	y = convolve_bytes(call, &factors, linear ? WEFT_FLOAT32 : WEFT_INT32);
	if (linear) {
		struct weft_prim *bias = per_filter(call, 8, weights);

		factors.scales[0] = weft_input_scalar(call, 1);
		factors.scales[1] = weft_prim_along(per_filter(call, 4, weights), 1, rank);
		if (bias)
			y = weft_prim_binary(
				WEFT_EXPR_ADD, y,
				weft_prim_along(weft_prim_cast(bias, WEFT_FLOAT32), 1, rank));
		y = requantise(call, y, &factors);
	}
	call->out[0] = y;
}

const struct weft_op weft_quant_product_ops[] = {
	{ "MatMulInteger", 10, lower_matmul, "byte byte' byte? byte'? -> i32" },
	{ "QLinearMatMul", 10, lower_matmul,
	  "byte float byte byte' float byte' float byte'' -> byte''", NULL, true },
	{ "ConvInteger", 10, lower_conv, "byte@channels byte' byte? byte'? -> i32@channels",
	  CONV_ATTRIBUTES },
	{ "QLinearConv", 10, lower_conv,
	  "byte@channels f32 byte byte' f32 byte' f32 byte'' i32? -> byte''@channels",
	  CONV_ATTRIBUTES, true },
	{ 0 },
};
