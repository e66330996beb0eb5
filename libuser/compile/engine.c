// SPDX-License-Identifier: MIT
/* The passes that fit primitives to what an engine describes: its types and its packing. */
#include "compile/passes.h"

static int kernel_of(const struct weft_prim *prim)
{
	switch (prim->kind) {
	case WEFT_PRIM_MATMUL:
		return WEFT_KERNEL_MATMUL;
	case WEFT_PRIM_CONV:
		return WEFT_KERNEL_CONV;
	case WEFT_PRIM_POOL:
		return WEFT_KERNEL_POOL;
	case WEFT_PRIM_SOFTMAX:
		return WEFT_KERNEL_SOFTMAX;
	case WEFT_PRIM_NORM:
		return WEFT_KERNEL_NORM;
	case WEFT_PRIM_ATTENTION:
		return WEFT_KERNEL_ATTENTION;
	default:
		return -1;
	}
}

/* Casting before broadcasting keeps a small operand small. */
static struct weft_prim *convert(struct weft_prim *x, uint32_t dtype)
{
	if (x->kind != WEFT_PRIM_EXPAND)
		return weft_prim_cast(x, dtype);
	return weft_prim_expand(weft_prim_cast(x->inputs[0], dtype), &x->shape);
}

/* The best of the @offered types to stand in for that of @prim, or 0. */
static uint32_t substitute(const struct weft_prim *prim, uint32_t offered)
{
	uint32_t wider = 0, narrower = 0, choices;

	if (prim->dtype == WEFT_FLOAT64)
		narrower = WEFT_TYPE_BIT(WEFT_FLOAT32);
	/* Pooling of integers only ever picks one, and they are bytes. */
	else if (weft_prim_has_type(prim, WEFT_FLOATS) || prim->kind == WEFT_PRIM_POOL)
		wider = WEFT_TYPE_BIT(WEFT_FLOAT32) | WEFT_TYPE_BIT(WEFT_FLOAT64);
	/* Sums of integers wrap around, so their low bits are the same whatever the sign. */
	else if (weft_dtype_size(prim->dtype) <= 4)
		wider = WEFT_INDICES;
	else
		wider = WEFT_TYPE_BIT(WEFT_INT64);

	choices = wider & offered;
	if (!choices && prim->ir->may_narrow)
		choices = narrower & offered;
	/* In both families the smaller type has the lower number. */
	return choices ? (uint32_t)__builtin_ctz(choices) : 0;
}

struct weft_prim *weft_choose_type(struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	struct weft_prim *inputs[WEFT_ATTENTION_INPUTS] = { 0 }, *result;
	int kernel = kernel_of(prim);
	uint32_t dtype;

	if (kernel < 0 || weft_prim_has_type(prim, engine->types[kernel]))
		return NULL;
	dtype = substitute(prim, engine->types[kernel]);
	if (!dtype) {
		bool too_wide = prim->dtype == WEFT_FLOAT64 && !prim->ir->may_narrow;

		weft_ir_fail(prim->ir, -ENOTSUP, "%s is not supported for it on the %s engine%s",
			     weft_dtype_name(prim->dtype), engine->name,
			     too_wide ? ", and narrowing is not allowed" : "");
	}
	for (uint32_t i = 0; i < prim->nr_inputs; i++) {
		inputs[i] = prim->inputs[i];
		if (inputs[i] && inputs[i]->dtype == prim->dtype)
			inputs[i] = convert(inputs[i], dtype);
	}
	result = weft_prim_vary(prim, inputs, &prim->p);
	/* A window of nothing but padding gives minus infinity, which a cast would wrap to 0. */
	if (kernel == WEFT_KERNEL_POOL && prim->dtype == WEFT_INT8)
		result = weft_prim_with(WEFT_EXPR_MAX, result, INT8_MIN);
	return weft_prim_cast(result, prim->dtype);
}

struct weft_prim *weft_pack_weights(struct weft_prim *weights,
				    const struct weft_engine_desc *engine)
{
	uint32_t together = weft_prim_has_type(weights, WEFT_BYTES) ? engine->byte_depth : 1;
	const struct weft_shape *from = &weights->shape;
	struct weft_shape shape = { 4, { from->dims[0] } };

	shape.dims[1] = weft_sym_div_up(from->dims[from->rank - 1], engine->panel_width);
	shape.dims[2] =
		weft_sym_div_up(weft_shape_product(weights->ir, from, 1, from->rank - 1), together);
	shape.dims[3] = weft_ir_int(weights->ir, (int64_t)engine->panel_width * together);
	return weft_prim_kernel(WEFT_PRIM_PACK, &shape, &weights, 1, NULL);
}

static struct weft_prim *pack_matrix(struct weft_prim *matrix,
				     const struct weft_engine_desc *engine)
{
	struct weft_shape shape = {
		3, { weft_ir_int(matrix->ir, 1), matrix->shape.dims[0], matrix->shape.dims[1] }
	};

	return weft_pack_weights(weft_prim_reshape(matrix, &shape), engine);
}

/* The matrix of halves that @weights is a cast of, or NULL. */
static struct weft_prim *as_stored(struct weft_prim *weights)
{
	struct weft_prim *stored = weft_match_step(weights, WEFT_EXPR_CAST, 0);

	if (weights->kind == WEFT_PRIM_TRANSPOSE) {
		stored = as_stored(weights->inputs[0]);
		return stored ? weft_prim_transpose(stored, weights->p.perm) : NULL;
	}
	return stored && weft_prim_has_type(stored, WEFT_HALVES) ? stored : NULL;
}

struct weft_prim *weft_keep_weights_narrow(struct weft_prim *prim,
					   const struct weft_engine_desc *engine)
{
	struct weft_prim *inputs[WEFT_MIXED_INPUTS] = { 0 }, *weights;
	union weft_params params = prim->p;

	if (prim->kind != WEFT_PRIM_MIXED_MATMUL &&
	    (prim->kind != WEFT_PRIM_MATMUL || prim->dtype != WEFT_FLOAT32))
		return NULL;
	for (uint32_t i = 0; i < prim->nr_inputs; i++)
		inputs[i] = prim->inputs[i];
	weights = prim->inputs[WEFT_WEIGHTS];
	if (prim->kind == WEFT_PRIM_MATMUL) {
		weights = weights->constant && weights->shape.rank == 2 ? as_stored(weights) : NULL;
		if (!weights ||
		    !weft_prim_has_type(weights, engine->types[WEFT_KERNEL_MIXED_MATMUL]))
			return NULL;
		params = (union weft_params){ 0 };
		params.mixed.epilogue = prim->p.product.command.epilogue;
	}
	params.product.weights = WEFT_WEIGHTS_PACKED;
	inputs[WEFT_WEIGHTS] = pack_matrix(weights, engine);
	for (uint32_t i = WEFT_BLOCK_SCALES; i <= WEFT_BLOCK_ZEROS; i++)
		inputs[i] = inputs[i] ? pack_matrix(inputs[i], engine) : NULL;
	return weft_prim_kernel(WEFT_PRIM_MIXED_MATMUL, &prim->shape, inputs, ARRAY_SIZE(inputs),
				&params);
}

/* From ONNX's [Co, Ci / G, k...] to [G, Kd, Kh, Kw, Ci / G, Co / G]. */
static struct weft_prim *split_filters(const struct weft_prim *conv)
{
	const struct weft_shape *given = &conv->inputs[WEFT_WEIGHTS]->shape;
	const uint32_t *size = conv->p.product.command.window.size;
	int64_t groups = conv->p.product.groups;
	/* The lowering has guarded these hints. */
	int64_t dims[] = {
		groups, given->dims[0]->hint / groups, given->dims[1]->hint, size[0], size[1],
		size[2]
	};
	struct weft_shape shape = weft_shape_of(conv->ir, dims, ARRAY_SIZE(dims));

	return weft_prim_transpose(weft_prim_reshape(conv->inputs[WEFT_WEIGHTS], &shape),
				   (const uint32_t[]){ 0, 3, 4, 5, 2, 1 });
}

static struct weft_prim *depthwise_filters(struct weft_prim *filters)
{
	struct weft_shape shape = filters->shape;

	shape.rank = 4;
	filters = weft_prim_move_axis(weft_prim_reshape(filters, &shape), 0, 3);
	return weft_prim_kernel(WEFT_PRIM_COPY, &filters->shape, &filters, 1, NULL);
}

struct weft_prim *weft_arrange_weights(struct weft_prim *prim,
				       const struct weft_engine_desc *engine)
{
	bool is_matmul = prim->kind == WEFT_PRIM_MATMUL || prim->kind == WEFT_PRIM_QMATMUL;
	struct weft_prim *inputs[WEFT_QUANTISED_INPUTS] = { 0 }, *weights;
	union weft_params params = prim->p;

	if ((!is_matmul && prim->kind != WEFT_PRIM_CONV && prim->kind != WEFT_PRIM_QCONV) ||
	    prim->p.product.weights != WEFT_WEIGHTS_PLAIN)
		return NULL;
	for (uint32_t i = 0; i < prim->nr_inputs; i++)
		inputs[i] = prim->inputs[i];
	weights = prim->inputs[WEFT_WEIGHTS];
	params.product.weights = WEFT_WEIGHTS_PACKED;

	if (is_matmul) {
		/* Packing at every run gains nothing over the engine's own way. */
		if (!weights->constant || weights->shape.rank != 2)
			return NULL;
		inputs[WEFT_WEIGHTS] = pack_matrix(weights, engine);
		return weft_prim_vary(prim, inputs, &params);
	}
	weights = split_filters(prim);
	if (prim->kind == WEFT_PRIM_CONV && weft_sym_is(weights->shape.dims[4], 1) &&
	    weft_sym_is(weights->shape.dims[5], 1) &&
	    weft_prim_has_type(prim, engine->types[WEFT_KERNEL_DEPTHWISE])) {
		params.product.weights = WEFT_WEIGHTS_DEPTHWISE;
		inputs[WEFT_WEIGHTS] = depthwise_filters(weights);
	} else {
		inputs[WEFT_WEIGHTS] = weft_pack_weights(weights, engine);
	}
	return weft_prim_vary(prim, inputs, &params);
}
