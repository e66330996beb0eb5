// SPDX-License-Identifier: MIT
/* Softmax and the normalisations. */
#include "ops/ops.h"

/* @x with the axes from @axis on as one. */
static struct weft_prim *as_rows(struct weft_prim *x, int axis)
{
	struct weft_shape shape = x->shape;

	shape.dims[axis] = weft_shape_product(x->ir, &x->shape, axis, x->shape.rank);
	shape.rank = axis + 1;
	return weft_prim_reshape(x, &shape);
}

static void lower_softmax(struct weft_call *call)
{
	/* Before opset 13, softmax took in all the axes from the one that is named. */
	bool flattens = call->node->opset < 13;
	struct weft_prim *x = call->in[0], *rows;
	int axis =
		weft_call_axis(call, weft_attr_int(call, "axis", flattens ? 1 : -1), x->shape.rank);
	union weft_params params = { 0 };

	params.softmax.flags = (uint32_t)call->node->op->variant;
	rows = flattens ? as_rows(x, axis) : weft_prim_move_axis(x, axis, x->shape.rank - 1);
	rows = weft_prim_kernel(WEFT_PRIM_SOFTMAX, &rows->shape, &rows, 1, &params);
	call->out[0] = flattens ? weft_prim_reshape(rows, &x->shape) :
				  weft_prim_move_axis(rows, x->shape.rank - 1, axis);
}

/* Normalises the axes from @axis on. @scale and @bias broadcast to @x, and @bias may be NULL. */
static void normalise(struct weft_call *call, int axis, struct weft_prim *scale,
		      struct weft_prim *bias)
{
	struct weft_prim *x = call->in[0], *inputs[] = { x, scale, bias }, *rows;
	union weft_params params = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(inputs) && inputs[i]; i++) {
		weft_prim_require_same_type(x, inputs[i]);
		inputs[i] = as_rows(weft_prim_expand(inputs[i], &x->shape), axis);
	}
	params.norm.flags = (uint32_t)call->node->op->variant;
	params.norm.epsilon = weft_float_bits(weft_attr_float(call, "epsilon", 1e-5f));
	rows = weft_prim_kernel(WEFT_PRIM_NORM, &inputs[0]->shape, inputs, 3, &params);
	call->out[0] = weft_prim_reshape(rows, &x->shape);
}

static void lower_layer_norm(struct weft_call *call)
{
	int axis = weft_call_axis(call, weft_attr_int(call, "axis", -1), call->in[0]->shape.rank);

	normalise(call, axis, call->in[1], call->in[2]);
}

static struct weft_prim *by_channel(struct weft_call *call, int index)
{
	struct weft_prim *x = call->in[0], *vector = call->in[index];

	weft_prim_require_type(vector, WEFT_FLOATS);
	if (vector->shape.rank != 1 || !weft_sym_equal(vector->shape.dims[0], x->shape.dims[1]))
		weft_call_fail(call, "input %d is %s, but should have a value per channel of %s",
			       index, weft_prim_text(vector), weft_prim_text(x));
	return weft_prim_along(vector, 1, x->shape.rank);
}

static void lower_instance_norm(struct weft_call *call)
{
	weft_call_require_rank(call, 0, 3, WEFT_MAX_RANK);
	normalise(call, 2, by_channel(call, 1), by_channel(call, 2));
}

static void lower_batch_norm(struct weft_call *call)
{
	struct weft_prim *x = weft_widen(call->in[0]), *given[5], *deviation, *scale, *shift;

	if (weft_attr_int(call, "training_mode", 0) || !weft_attr_int(call, "spatial", 1) ||
	    (call->node->opset < 7 && !weft_attr_int(call, "is_test", 0)))
		weft_call_refuse(call, "training mode and spatial = 0 are not supported");
	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	for (int i = 1; i < 5; i++)
		given[i] = weft_prim_cast(by_channel(call, i), x->dtype);

	/* As x * scale + shift, whose two constants fold, into a convolution if there is one. */
	deviation =
		weft_prim_with(WEFT_EXPR_ADD, given[4], weft_attr_float(call, "epsilon", 1e-5f));
	scale = weft_prim_binary(WEFT_EXPR_DIV, given[1],
				 weft_prim_unary(WEFT_EXPR_SQRT, deviation));
	shift = weft_prim_binary(WEFT_EXPR_SUB, given[2],
				 weft_prim_binary(WEFT_EXPR_MUL, given[3], scale));
	x = weft_prim_binary(WEFT_EXPR_ADD, weft_prim_binary(WEFT_EXPR_MUL, x, scale), shift);
	call->out[0] = weft_prim_cast(x, call->in[0]->dtype);
}

const struct weft_op weft_norm_ops[] = {
	{ "Softmax", 1, lower_softmax, "float@rows -> float@rows", "axis" },
	{ "LogSoftmax", 1, lower_softmax, "float@rows -> float@rows", "axis", WEFT_SOFTMAX_LOG },
	{ "LayerNormalization", 17, lower_layer_norm, "float@rows float float? -> float@rows",
	  "axis epsilon stash_type" },
	{ "RMSNormalization", 23, lower_layer_norm, "float@rows float -> float@rows",
	  "axis epsilon stash_type", WEFT_NORM_RMS },
	{ "InstanceNormalization", 6, lower_instance_norm, "float@rows float float -> float@rows",
	  "epsilon" },
	{ "BatchNormalization", 6, lower_batch_norm, "float float' float' float'' float'' -> float",
	  "epsilon momentum training_mode spatial is_test" },
	{ 0 },
};
