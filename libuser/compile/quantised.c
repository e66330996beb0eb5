// SPDX-License-Identifier: MIT
/*
 * The passes for quantised models. One multiplies dequantised bytes as integers and moves scales
 * into such products. The other leaves out bytes that are made only to be dequantised.
 */
#include <math.h>

#include "compile/passes.h"

/* A longer sum of products of two differences of bytes could wrap around. */
#define MAX_TERMS (INT32_MAX / (255 * 255))
/* A convolution with shorter sums spends more on readying its bytes than they save. */
#define MIN_CONV_TERMS 1024
/* Between a dequantisation and its product. */
#define MAX_VIEWS 4
#define EVERYWHERE (-1)

/* An operand that is the same everywhere, as a scalar, or varies along one axis, as a vector. */
struct factor {
	struct weft_prim *values;
	int axis;
};

/* (bytes - zero) * scale. The zero may be absent. */
struct dequantised {
	struct weft_prim *bytes;
	struct factor zero;
	struct factor scale;
};

static bool find_factor(struct weft_prim *x, struct factor *factor)
{
	struct weft_shape shape = { 0 };
	uint64_t element;

	factor->axis = EVERYWHERE;
	if (weft_prim_is_fill(x, &element)) {
		factor->values = weft_prim_fill(x->ir, x->dtype, &shape, element);
		return true;
	}
	if (x->kind == WEFT_PRIM_EXPAND)
		x = x->inputs[0];
	for (int i = 0; i < x->shape.rank; i++) {
		if (weft_sym_is(x->shape.dims[i], 1))
			continue;
		if (shape.rank)
			return false;
		weft_shape_append(&shape, x->shape.dims[i]);
		factor->axis = i;
	}
	factor->values = weft_prim_reshape(x, &shape);
	return true;
}

/* A zero point is a cast of bytes of the type that it is subtracted from. */
static bool find_zero(struct weft_prim *x, uint32_t dtype, struct factor *zero)
{
	struct weft_prim *cast, *bytes;

	if (!find_factor(x, zero))
		return false;
	cast = zero->values->kind == WEFT_PRIM_RESHAPE ? zero->values->inputs[0] : zero->values;
	bytes = weft_match_step(cast, WEFT_EXPR_CAST, 0);
	if (!bytes || bytes->dtype != dtype)
		return false;
	zero->values = weft_prim_reshape(bytes, &zero->values->shape);
	return true;
}

static bool follow_view(const struct weft_prim *view, struct factor *factor)
{
	for (int i = 0; view->kind == WEFT_PRIM_TRANSPOSE && i < view->shape.rank; i++) {
		if ((int)view->p.perm[i] == factor->axis) {
			factor->axis = i;
			return true;
		}
	}
	return factor->axis == EVERYWHERE;
}

static bool find_dequantised(struct weft_prim *x, struct dequantised *found, int views_left)
{
	struct weft_prim *centred = weft_match_step(x, WEFT_EXPR_MUL, 0);
	struct weft_prim *zero = weft_match_step(centred, WEFT_EXPR_SUB, 1);

	if (weft_prim_is_view(x)) {
		if (!views_left || !find_dequantised(x->inputs[0], found, views_left - 1) ||
		    !follow_view(x, &found->zero) || !follow_view(x, &found->scale))
			return false;
		found->bytes = weft_prim_vary(x, &found->bytes, &x->p);
		return true;
	}
	found->zero = (struct factor){ NULL, EVERYWHERE };
	found->bytes = weft_match_step(zero ? weft_match_step(centred, WEFT_EXPR_SUB, 0) : centred,
				       WEFT_EXPR_CAST, 0);
	return found->bytes && weft_prim_has_type(found->bytes, WEFT_BYTES) &&
	       (!zero || find_zero(zero, found->bytes->dtype, &found->zero)) &&
	       find_factor(weft_match_step(x, WEFT_EXPR_MUL, 1), &found->scale);
}

static bool varies_only_along(const struct dequantised *x, int axis)
{
	return (x->zero.axis == EVERYWHERE || x->zero.axis == axis) &&
	       (x->scale.axis == EVERYWHERE || x->scale.axis == axis);
}

static int channel_axis(const struct weft_prim *product)
{
	bool is_conv = product->kind == WEFT_PRIM_CONV || product->kind == WEFT_PRIM_QCONV;

	return is_conv ? 1 : product->shape.rank - 1;
}

static struct weft_prim *per_channel(const struct weft_prim *product, struct weft_prim *x)
{
	struct weft_shape shape = { 1, { product->shape.dims[channel_axis(product)] } };

	return x ? weft_prim_expand(x, &shape) : NULL;
}

/* The kernel wants its scale dense. As a primitive, the copy of a constant is made only once. */
static struct weft_prim *dense_scale(const struct weft_prim *product, struct weft_prim *scale)
{
	scale = per_channel(product, scale);
	if (scale->kind != WEFT_PRIM_EXPAND)
		return scale;
	return weft_prim_kernel(WEFT_PRIM_COPY, &scale->shape, &scale, 1, NULL);
}

/* Whether a convolution of @terms in a sum is faster on dequantised floats. */
static bool prefers_floats(const struct weft_prim *conv, const struct weft_sym *terms,
			   const struct weft_engine_desc *engine)
{
	const struct weft_prim *weights = conv->inputs[WEFT_WEIGHTS];

	/* The lowering has guarded these hints. */
	return weights->shape.dims[0]->hint == conv->p.product.groups ||
	       (weights->constant && terms->hint < MIN_CONV_TERMS) ||
	       weft_winograd_side(conv, engine);
}

/* The integer sums are exact, so this differs from the float product only in rounding. */
static struct weft_prim *multiply_bytes(struct weft_prim *prim,
					const struct weft_engine_desc *engine)
{
	struct weft_prim *inputs[WEFT_QUANTISED_INPUTS] = { 0 };
	const struct weft_shape *weights = &prim->inputs[WEFT_WEIGHTS]->shape;
	bool is_conv = prim->kind == WEFT_PRIM_CONV;
	struct dequantised x, w;
	struct weft_sym *terms;

	if (!find_dequantised(prim->inputs[0], &x, MAX_VIEWS) ||
	    !varies_only_along(&x, EVERYWHERE) ||
	    !find_dequantised(prim->inputs[WEFT_WEIGHTS], &w, MAX_VIEWS) ||
	    !varies_only_along(&w, is_conv ? 0 : weights->rank - 1))
		return NULL;
	terms = is_conv ? weft_shape_product(prim->ir, weights, 1, weights->rank) :
			  weft_prim_dim(prim->inputs[0], -1);
	if ((is_conv && prefers_floats(prim, terms, engine)) ||
	    !weft_sym_below(terms, MAX_TERMS + 1))
		return NULL;

	inputs[0] = x.bytes;
	inputs[WEFT_WEIGHTS] = w.bytes;
	inputs[WEFT_BIAS] = prim->inputs[WEFT_BIAS];
	inputs[WEFT_ADDEND] = prim->inputs[WEFT_ADDEND];
	inputs[WEFT_INPUT_ZERO] = x.zero.values;
	inputs[WEFT_WEIGHTS_ZERO] = per_channel(prim, w.zero.values);
	inputs[WEFT_SCALE] =
		dense_scale(prim, weft_prim_binary(WEFT_EXPR_MUL, x.scale.values, w.scale.values));
	return weft_prim_quantised(prim, inputs);
}

/* cast(sums) * @factor, as one primitive. */
static struct weft_prim *scale_sums(struct weft_prim *cast, struct weft_prim *factor)
{
	struct weft_prim *sums =
		weft_match_step(weft_match_sole(cast, WEFT_PRIM_EXPR), WEFT_EXPR_CAST, 0);
	struct weft_prim *inputs[WEFT_QUANTISED_INPUTS];
	struct factor scale;

	if ((!weft_match_sole(sums, WEFT_PRIM_QMATMUL) &&
	     !weft_match_sole(sums, WEFT_PRIM_QCONV)) ||
	    (sums->constant && !factor->constant) || !find_factor(factor, &scale) ||
	    (scale.axis != EVERYWHERE && scale.axis != channel_axis(sums)))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++)
		inputs[i] = sums->inputs[i];
	inputs[WEFT_SCALE] = dense_scale(sums, scale.values);
	return weft_prim_vary(sums, inputs, &sums->p);
}

struct weft_prim *weft_find_quantised(struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	struct weft_prim *a = weft_match_step(prim, WEFT_EXPR_MUL, 0);
	struct weft_prim *b = weft_match_step(prim, WEFT_EXPR_MUL, 1);

	if (prim->dtype != WEFT_FLOAT32)
		return NULL;
	if (prim->kind == WEFT_PRIM_MATMUL || prim->kind == WEFT_PRIM_CONV)
		return engine->flags & WEFT_ENGINE_FAST_BYTES ? multiply_bytes(prim, engine) : NULL;
	return a ? scale_sums(a, b) ?: scale_sums(b, a) : NULL;
}

/* The value of a byte that is the same everywhere. */
static bool find_byte(const struct weft_prim *byte, double *value)
{
	uint64_t bits;

	if (!weft_prim_is_fill(byte, &bits))
		return false;
	*value = byte->dtype == WEFT_INT8 ? (int8_t)bits : (int)bits;
	return true;
}

/* The whole floats that @bytes is an exact cast of, once *@shift has been added to them. */
static struct weft_prim *find_rounded(struct weft_prim *bytes, double *shift)
{
	struct weft_prim *sum = weft_match_step(bytes, WEFT_EXPR_CAST, 0);
	struct weft_prim *rounded = weft_match_constant(sum, WEFT_EXPR_ADD, shift) ?: sum;
	struct weft_prim *limited = weft_match_step(rounded, WEFT_EXPR_ROUND, 0);
	double lowest = bytes->dtype == WEFT_INT8 ? INT8_MIN : 0, low, high;

	if (!weft_match_constant(weft_match_constant(limited, WEFT_EXPR_MIN, &high), WEFT_EXPR_MAX,
				 &low))
		return NULL;
	if (rounded->dtype != WEFT_FLOAT32 || *shift != trunc(*shift) || fabs(*shift) > UINT8_MAX)
		return NULL;
	return low <= high && low + *shift >= lowest && high + *shift <= lowest + UINT8_MAX ?
		       rounded :
		       NULL;
}

/* A NaN has no code, and stays NaN here. */
struct weft_prim *weft_skip_bytes(struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	double shift = 0, zero = 0;
	struct dequantised found;
	struct weft_prim *x;

	if (prim->dtype != WEFT_FLOAT32 || !find_dequantised(prim, &found, 0) ||
	    (found.zero.values && !find_byte(found.zero.values, &zero)))
		return NULL;
	x = find_rounded(found.bytes, &shift);
	if (!x)
		return NULL;
	if (shift != zero)
		x = weft_prim_with(WEFT_EXPR_ADD, x, shift - zero);
	return weft_prim_binary(WEFT_EXPR_MUL, x, weft_match_step(prim, WEFT_EXPR_MUL, 1));
}
