// SPDX-License-Identifier: MIT
/* The pass that moves scales, biases, residuals and activations into matmuls and convolutions. */
#include <math.h>
#include <string.h>

#include "compile/passes.h"

/* A factor up to this makes no weight overflow that a product could have used. */
#define MAX_FOLDED_SCALE 0x1p32
/* Primitives looked at to bound one factor. */
#define MAX_VISITS 32

/* A product that is about to take in the step after it. */
struct product {
	struct weft_prim *prim;
	struct weft_prim *inputs[WEFT_QUANTISED_INPUTS];
	union weft_params params;
	int channel_axis;
};

/* @x as a vector, if it varies only along the product's channels. */
static struct weft_prim *by_channel(const struct product *product, struct weft_prim *x)
{
	struct weft_shape vector = { 1, { product->prim->shape.dims[product->channel_axis] } };
	struct weft_shape source;
	uint64_t element;

	if (weft_prim_is_fill(x, &element))
		return weft_prim_fill(x->ir, x->dtype, &vector, element);
	if (x->kind == WEFT_PRIM_EXPAND)
		x = x->inputs[0];
	for (int i = 0; i < x->shape.rank; i++)
		if (i != product->channel_axis && !weft_sym_is(x->shape.dims[i], 1))
			return NULL;
	source = (struct weft_shape){ 1, { x->shape.dims[product->channel_axis] } };
	return weft_prim_expand(weft_prim_reshape(x, &source), &vector);
}

/* Bounds on a tensor's elements. */
struct range {
	double low, high;
};

static bool widen(struct range *range, double value)
{
	*range = (struct range){ fmin(range->low, value), fmax(range->high, value) };
	return fabs(value) <= MAX_FOLDED_SCALE;
}

/* Bounds a constant that has not been computed yet. False unless every step of it stays small. */
static bool bound(const struct weft_prim *prim, struct range *range, int *visits)
{
	struct range a, b;
	bool small = true;
	double value;

	*range = (struct range){ INFINITY, -INFINITY };
	if (++*visits > MAX_VISITS)
		return false;
	if (weft_prim_is_number(prim, &value))
		return widen(range, value);
	if (prim->kind == WEFT_PRIM_DATA && prim->dtype == WEFT_FLOAT32) {
		int64_t i = weft_shape_product(prim->ir, &prim->shape, 0, prim->shape.rank)->hint;

		while (small && i--) {
			float element;

			memcpy(&element, (const char *)prim->data + (size_t)i * sizeof(element),
			       sizeof(element));
			small = widen(range, element);
		}
		return small;
	}
	if (weft_prim_is_view(prim))
		return bound(prim->inputs[0], range, visits);
	if (prim->kind != WEFT_PRIM_EXPR || !prim->nr_inputs || !bound(prim->inputs[0], &a, visits))
		return false;
	if (weft_match_step(prim, WEFT_EXPR_SQRT, 0))
		return widen(range, sqrt(a.low)) && widen(range, sqrt(a.high));
	if (prim->nr_inputs != 2 || !bound(prim->inputs[1], &b, visits))
		return false;
	for (int corner = 0; small && corner < 4; corner++) {
		double x = corner & 1 ? a.high : a.low, y = corner & 2 ? b.high : b.low;

		if (weft_match_step(prim, WEFT_EXPR_ADD, 0))
			small = widen(range, (float)(x + y));
		else if (weft_match_step(prim, WEFT_EXPR_MUL, 0))
			small = widen(range, (float)(x * y));
		else
			small = weft_match_step(prim, WEFT_EXPR_DIV, 0) &&
				(b.low > 0 || b.high < 0) && widen(range, (float)(x / y));
	}
	return small;
}

/*
 * Takes in a factor or a divisor, as of a batch norm or a quantisation. Not into a matmul's
 * weights, which are often shared with an embedding.
 */
static bool absorb_scale(struct product *product, uint32_t op, struct weft_prim *factor)
{
	uint32_t kind = product->prim->kind;
	bool of_bytes = kind == WEFT_PRIM_QCONV || kind == WEFT_PRIM_QMATMUL;
	struct weft_prim **scaled = &product->inputs[of_bytes ? WEFT_SCALE : WEFT_WEIGHTS];
	struct weft_prim **bias = &product->inputs[WEFT_BIAS];

	if ((!of_bytes && kind != WEFT_PRIM_CONV) || product->inputs[WEFT_ADDEND] || !*scaled ||
	    !(*scaled)->constant)
		return false;
	factor = by_channel(product, factor);
	if (factor && op == WEFT_EXPR_DIV)
		factor = weft_prim_binary(op, weft_prim_number(factor, 1), factor);
	/* Infinite weights of both signs would sum to NaN. */
	if (!factor || !factor->constant || !bound(factor, &(struct range){ 0 }, &(int){ 0 }))
		return false;
	*scaled = weft_prim_binary(WEFT_EXPR_MUL, *scaled,
				   weft_prim_along(factor, 0, (*scaled)->shape.rank));
	if (*bias)
		*bias = weft_prim_binary(WEFT_EXPR_MUL, *bias, factor);
	return true;
}

static bool absorb_sum(struct product *product, struct weft_prim *term)
{
	struct weft_prim *vector = by_channel(product, term), **bias = &product->inputs[WEFT_BIAS];

	if (vector && (!*bias || (vector->constant && (*bias)->constant))) {
		*bias = *bias ? weft_prim_binary(WEFT_EXPR_ADD, *bias, vector) : vector;
		return true;
	}
	/* An addend that is broadcast might have to be copied out first. */
	if (product->inputs[WEFT_ADDEND] || term->kind == WEFT_PRIM_EXPAND)
		return false;
	product->inputs[WEFT_ADDEND] = term;
	return true;
}

static bool absorb_limit(struct weft_cmd_epilogue *epilogue, uint32_t op, struct weft_prim *limit)
{
	const uint32_t no_high = weft_float_bits(INFINITY);
	double value;

	if (!weft_prim_is_number(limit, &value) || isnan(value))
		return false;
	if (epilogue->activation == WEFT_ACTIVATION_NONE)
		*epilogue = (struct weft_cmd_epilogue){ WEFT_ACTIVATION_CLAMP,
							weft_float_bits(-INFINITY), no_high };
	else if (epilogue->activation != WEFT_ACTIVATION_CLAMP || op != WEFT_EXPR_MIN ||
		 epilogue->beta != no_high)
		return false;
	*(op == WEFT_EXPR_MIN ? &epilogue->beta : &epilogue->alpha) = weft_float_bits((float)value);
	return true;
}

static bool absorb(struct product *product, uint32_t op, struct weft_prim *other)
{
	struct weft_cmd_epilogue *epilogue = &product->params.product.command.epilogue;

	if (op == WEFT_EXPR_MIN || op == WEFT_EXPR_MAX)
		return absorb_limit(epilogue, op, other);
	if (epilogue->activation != WEFT_ACTIVATION_NONE)
		return false;
	if (op == WEFT_EXPR_GELU)
		epilogue->activation = WEFT_ACTIVATION_GELU;
	if (op == WEFT_EXPR_MUL || op == WEFT_EXPR_DIV)
		return absorb_scale(product, op, other);
	return op == WEFT_EXPR_GELU || (op == WEFT_EXPR_ADD && absorb_sum(product, other));
}

/* Starts on @x, if it is a product that can take in its user @prim. */
static bool open_product(struct product *product, struct weft_prim *x, const struct weft_prim *prim)
{
	bool is_conv = x->kind == WEFT_PRIM_CONV || x->kind == WEFT_PRIM_QCONV;

	if ((!is_conv && x->kind != WEFT_PRIM_MATMUL && x->kind != WEFT_PRIM_QMATMUL &&
	     x->kind != WEFT_PRIM_MIXED_MATMUL) ||
	    x->dtype != prim->dtype || x->constant != prim->constant)
		return false;
	*product = (struct product){ x, .params = x->p,
				     .channel_axis = is_conv ? 1 : x->shape.rank - 1 };
	memcpy(product->inputs, x->inputs, x->nr_inputs * sizeof(void *));
	return true;
}

struct weft_prim *weft_fuse_epilogue(struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	struct weft_cmd_epilogue activation;
	struct product product;
	struct weft_prim *x;

	if (prim->kind != WEFT_PRIM_EXPR || prim->dtype != WEFT_FLOAT32)
		return NULL;
	x = weft_match_activation(prim, &activation);
	if (x && open_product(&product, x, prim) && !x->p.product.command.epilogue.activation) {
		product.params.product.command.epilogue = activation;
		return weft_prim_vary(x, product.inputs, &product.params);
	}
	for (uint32_t i = 0; prim->nr_inputs <= 2 && i < prim->nr_inputs; i++) {
		x = prim->inputs[i];
		if (x == weft_match_step(prim, WEFT_EXPR_DIV, 1))
			break;
		if (x->nr_users == 1 && open_product(&product, x, prim) &&
		    absorb(&product, prim->steps[0].op, prim->inputs[prim->nr_inputs - 1 - i]))
			return weft_prim_vary(x, product.inputs, &product.params);
	}
	return NULL;
}
