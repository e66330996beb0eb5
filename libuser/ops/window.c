// SPDX-License-Identifier: MIT
/* Convolution and pooling, which slide a window over one to three axes. */
#include "ops/ops.h"

#define WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"

enum auto_pad {
	PAD_EXPLICIT,
	PAD_VALID,
	PAD_SAME_UPPER,
	PAD_SAME_LOWER
};

static uint32_t in_range(struct weft_call *call, const char *what, int64_t value, int lowest)
{
	if (value < lowest || value > INT32_MAX)
		weft_call_fail(call, "%s has %lld, which is not between %d and 2^31 - 1", what,
			       (long long)value, lowest);
	return (uint32_t)value;
}

/* Entry @index of an attribute that has @count of them, none below its default. */
static uint32_t entry(struct weft_call *call, const char *name, int index, int count, int fallback)
{
	const struct weft_attribute *attribute = weft_attr(call, name, WEFT_ATTRIBUTE_INTS);

	if (!attribute || !attribute->count)
		return (uint32_t)fallback;
	if (attribute->count != (uint32_t)count)
		weft_call_fail(call, "%s has %u values, but %s needs %d", name, attribute->count,
			       weft_prim_text(call->in[0]), count);
	return in_range(call, name, ((const int64_t *)attribute->data)[index], fallback);
}

/* Fills in one axis of the window and its pads, and returns the output's length. */
static struct weft_sym *slide(struct weft_call *call, int axis, struct weft_cmd_window *window,
			      struct weft_sym **pads)
{
	static const char *const modes[] = { "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL };
	enum auto_pad mode = (enum auto_pad)weft_attr_choice(call, "auto_pad", modes);
	int count = call->in[0]->shape.rank - 2, at = WEFT_WINDOW_AXES - count + axis;
	struct weft_sym *length = call->in[0]->shape.dims[2 + axis], *room, *steps;
	struct weft_sym **before = &pads[at], **after = &pads[WEFT_WINDOW_AXES + at];
	int64_t stride = window->stride[at] = entry(call, "strides", axis, count, 1);
	int64_t dilation = window->dilation[at] = entry(call, "dilations", axis, count, 1);
	int64_t span =
		in_range(call, "the dilated window", (window->size[at] - 1) * dilation + 1, 1);
	struct weft_ir *ir = call->ir;

	if (mode == PAD_SAME_UPPER || mode == PAD_SAME_LOWER) {
		steps = weft_sym_div_up(length, stride);
		room = weft_sym_sub(weft_sym_affine(steps, stride, span - stride), length);
		room = weft_sym_max(room, weft_ir_int(ir, 0));
		*before = weft_sym_div(weft_sym_affine(room, 1, mode == PAD_SAME_LOWER),
				       weft_ir_int(ir, 2));
		*after = weft_sym_sub(room, *before);
		return steps;
	}
	if (mode == PAD_EXPLICIT) {
		*before = weft_ir_int(ir, entry(call, "pads", axis, 2 * count, 0));
		*after = weft_ir_int(ir, entry(call, "pads", count + axis, 2 * count, 0));
	}

	room = weft_sym_affine(length, 1, (*before)->hint + (*after)->hint - span);
	if (weft_attr_int(call, "ceil_mode", 0)) {
		/* A last window that would start in the padding at the end is dropped. */
		steps = weft_sym_div_up(weft_sym_affine(length, 1, (*before)->hint), stride);
		room = weft_sym_min(weft_sym_affine(room, 1, stride - 1),
				    weft_sym_affine(steps, stride, -1));
	}
	if (weft_sym_below(room, 0))
		weft_call_fail(call,
			       "the window is %lld wide, more than axis %d of %s with its pads",
			       (long long)span, 2 + axis, weft_prim_text(call->in[0]));
	return weft_sym_affine(weft_sym_div(room, weft_ir_int(ir, stride)), 1, 1);
}

/* Completes @key, of which @window is a part, and makes it. @weights is NULL for pooling. */
static struct weft_prim *make_windowed(struct weft_call *call, struct weft_prim *key,
				       struct weft_cmd_window *window, struct weft_prim *weights)
{
	struct weft_sym *pads[2 * WEFT_WINDOW_AXES];
	struct weft_prim *x = call->in[0], complete;
	int count = x->shape.rank - 2;
	const struct weft_attribute *sizes = weft_attr(call, "kernel_shape", WEFT_ATTRIBUTE_INTS);

	if (count > WEFT_WINDOW_AXES)
		weft_call_refuse(call, "more than %d spatial axes are not supported",
				 WEFT_WINDOW_AXES);
	if (!weights && (!sizes || !sizes->count))
		weft_call_fail(call, "attribute \"kernel_shape\" is missing");
	for (int i = 0; i < WEFT_WINDOW_AXES; i++) {
		window->size[i] = window->stride[i] = window->dilation[i] = 1;
		pads[i] = pads[WEFT_WINDOW_AXES + i] = weft_ir_int(call->ir, 0);
	}

	key->dtype = x->dtype;
	key->shape = x->shape;
	if (weights)
		key->shape.dims[1] = weights->shape.dims[0];
	for (int i = 0; i < count; i++) {
		uint32_t size = entry(call, "kernel_shape", i, count, 1);

		if (weights && sizes && sizes->count && size != weights->shape.dims[2 + i]->hint)
			weft_call_fail(call, "kernel_shape differs from the weights, %s",
				       weft_prim_text(weights));
		if (weights)
			size = in_range(call, "the filter",
					weft_sym_fix(weights->shape.dims[2 + i]), 1);
		window->size[WEFT_WINDOW_AXES - count + i] = size;
		key->shape.dims[2 + i] = slide(call, i, window, pads);
	}
	complete = *key;
	complete.syms = pads;
	complete.nr_syms = ARRAY_SIZE(pads);
	return weft_prim_make(call->ir, &complete);
}

static void lower_conv(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *weights = call->in[1], *bias = call->in[2];
	struct weft_prim *inputs[WEFT_PRODUCT_INPUTS] = { x, weights, bias };
	struct weft_prim key = { WEFT_PRIM_CONV, .nr_inputs = ARRAY_SIZE(inputs),
				 .inputs = inputs };
	uint32_t groups = in_range(call, "group", weft_attr_int(call, "group", 1), 1);
	int64_t filters;

	weft_call_require_rank(call, 0, 3, WEFT_MAX_RANK);
	weft_call_require_rank(call, 1, x->shape.rank, x->shape.rank);
	weft_prim_require_same_type(x, weights);
	filters = weft_sym_fix(weights->shape.dims[0]);
	if (filters % groups ||
	    !weft_sym_equals(x->shape.dims[1], weft_sym_fix(weights->shape.dims[1]) * groups))
		weft_call_fail(call, "the channels of %s do not fit weights %s in %u group%s",
			       weft_prim_text(x), weft_prim_text(weights), groups,
			       groups == 1 ? "" : "s");
	if (bias && (bias->dtype != x->dtype || bias->shape.rank != 1 ||
		     !weft_sym_equals(bias->shape.dims[0], filters)))
		weft_call_fail(call, "bias %s does not fit weights %s", weft_prim_text(bias),
			       weft_prim_text(weights));
	key.p.product.groups = groups;
	call->out[0] = make_windowed(call, &key, &key.p.product.command.window, weights);
}

static void lower_pool(struct weft_call *call)
{
	struct weft_prim key = { WEFT_PRIM_POOL, .nr_inputs = 1, .inputs = call->in };

	weft_call_require_rank(call, 0, 3, WEFT_MAX_RANK);
	key.p.pool.op = weft_attr_int(call, "count_include_pad", 0) ?
				WEFT_POOL_MEAN_PADDED :
				(uint32_t)call->node->op->variant;
	call->out[0] = make_windowed(call, &key, &key.p.pool.window, NULL);
}

/* The mean of @size channels of @x around each one: a pool in which they are the spatial axis. */
static struct weft_prim *mean_across_channels(struct weft_prim *x, uint32_t size)
{
	struct weft_sym *zero = weft_ir_int(x->ir, 0);
	struct weft_sym *pads[] = { zero, zero, weft_ir_int(x->ir, (size - 1) / 2),
				    zero, zero, weft_ir_int(x->ir, size / 2) };
	struct weft_shape flat = { 3, { x->shape.dims[0], x->shape.dims[1] } };
	struct weft_prim key = { WEFT_PRIM_POOL, x->dtype, .syms = pads }, *turned;

	flat.dims[2] = weft_shape_product(x->ir, &x->shape, 2, x->shape.rank);
	turned = weft_prim_move_axis(weft_prim_reshape(x, &flat), 1, 2);
	key.shape = turned->shape;
	key.inputs = &turned;
	key.nr_inputs = 1;
	key.nr_syms = ARRAY_SIZE(pads);
	key.p.pool = (struct weft_cmd_pool){ { { 1, 1, size }, { 1, 1, 1 }, { 1, 1, 1 } },
					     .op = WEFT_POOL_MEAN_PADDED };
	return weft_prim_reshape(weft_prim_move_axis(weft_prim_make(x->ir, &key), 2, 1), &x->shape);
}

static void lower_lrn(struct weft_call *call)
{
	uint32_t size = in_range(call, "size", weft_attr_required(call, "size"), 1);
	struct weft_prim *x = weft_widen(call->in[0]), *y;

	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	y = mean_across_channels(weft_prim_binary(WEFT_EXPR_MUL, x, x), size);
	y = weft_prim_with(WEFT_EXPR_MUL, y, weft_attr_float(call, "alpha", 1e-4f));
	y = weft_prim_with(WEFT_EXPR_ADD, y, weft_attr_float(call, "bias", 1));
	y = weft_prim_with(WEFT_EXPR_POW, y, weft_attr_float(call, "beta", 0.75f));
	call->out[0] = weft_prim_cast(weft_prim_binary(WEFT_EXPR_DIV, x, y), call->in[0]->dtype);
}

const struct weft_op weft_window_ops[] = {
	{ "Conv", 1, lower_conv, "float@channels float float? -> float@channels",
	  WINDOW_ATTRIBUTES " group" },
	{ "MaxPool", 1, lower_pool, "number@channels -> number@channels",
	  WINDOW_ATTRIBUTES " ceil_mode storage_order", WEFT_POOL_MAX },
	{ "AveragePool", 1, lower_pool, "float@channels -> float@channels",
	  WINDOW_ATTRIBUTES " ceil_mode count_include_pad", WEFT_POOL_MEAN },
	{ "LRN", 1, lower_lrn, "float -> float", "alpha beta bias size" },
	{ 0 },
};
