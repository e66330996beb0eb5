// SPDX-License-Identifier: MIT
/* Operators that cut tensors apart and join them. */
#include "ops/maths.h"

/* Counts a negative @position from the end, then clamps it to [low, length + high]. */
static struct weft_sym *locate(struct weft_sym *position, struct weft_sym *length, int low,
			       int high)
{
	if (weft_sym_below(position, 0))
		position = weft_sym_add(position, length);
	position = weft_sym_max(position, weft_sym_const(length->pool, low));
	return weft_sym_min(position, weft_sym_affine(length, 1, high));
}

static struct weft_prim *slice_axis(struct weft_prim *x, int axis, struct weft_sym *start,
				    struct weft_sym *end, int64_t step)
{
	struct weft_sym *length = x->shape.dims[axis], *span;

	/* A step longer than any axis takes one element, however long it is. */
	step = step > INT32_MAX ? INT32_MAX : step < -INT32_MAX ? -INT32_MAX : step;
	if (step > 0) {
		start = locate(start, length, 0, 0);
		span = weft_sym_sub(locate(end, length, 0, 0), start);
	} else {
		start = locate(start, length, 0, -1);
		span = weft_sym_sub(start, locate(end, length, -1, -1));
	}
	span = weft_sym_max(span, weft_ir_int(x->ir, 0));
	return weft_prim_slice(x, axis, start, weft_sym_div_up(span, step < 0 ? -step : step),
			       step);
}

static void lower_slice(struct weft_call *call)
{
	struct weft_list starts = weft_call_list(call, 1, "starts");
	struct weft_list ends = weft_call_list(call, 2, "ends");
	struct weft_list axes = weft_call_list(call, 3, "axes"), steps = weft_input_list(call, 4);
	struct weft_prim *x = call->in[0];

	if (!starts.present || ends.count != starts.count ||
	    (axes.present && axes.count != starts.count) ||
	    (steps.present && steps.count != starts.count))
		weft_call_fail(call, "starts, ends, axes and steps should have one length");
	weft_call_axes(call, axes, x->shape.rank);
	for (int i = 0; i < starts.count; i++) {
		int axis =
			weft_call_axis(call, axes.present ? axes.items[i]->hint : i, x->shape.rank);
		int64_t step = steps.present ? weft_sym_fix(steps.items[i]) : 1;

		if (!step)
			weft_call_fail(call, "a step is 0");
		x = slice_axis(x, axis, starts.items[i], ends.items[i], step);
	}
	call->out[0] = x;
}

static void lower_split(struct weft_call *call)
{
	struct weft_list sizes = weft_call_list(call, 1, "split");
	struct weft_prim *x = call->in[0];
	int axis = weft_call_axis(call, weft_attr_int(call, "axis", 0), x->shape.rank);
	struct weft_sym *length = x->shape.dims[axis], *start = weft_ir_int(call->ir, 0);
	int count = (int)call->node->nr_outputs;
	struct weft_sym *share = weft_sym_div_up(length, count);

	if ((sizes.count && sizes.count != count) ||
	    weft_attr_int(call, "num_outputs", count) != count)
		weft_call_fail(call, "the number of parts is not the number of outputs, %d", count);
	for (int i = 0; i < count; i++) {
		struct weft_sym *left = weft_sym_sub(length, start);
		struct weft_sym *size = sizes.count ? sizes.items[i] : share;

		/* From opset 18, the last of equal parts may be short. */
		if (!sizes.count && i == count - 1 && call->node->opset >= 18)
			size = left;
		if (weft_sym_below(size, 0) || weft_sym_fix(weft_sym_lt(left, size)) ||
		    (i == count - 1 && !weft_sym_equal(left, size)))
			weft_call_fail(call, "the parts do not add up to axis %d of %s", axis,
				       weft_prim_text(x));
		call->out[i] = weft_prim_slice(x, axis, start, size, 1);
		start = weft_sym_add(start, size);
	}
}

static void lower_concat(struct weft_call *call)
{
	int axis = weft_call_axis(call, weft_attr_required(call, "axis"), call->in[0]->shape.rank);

	call->out[0] = weft_prim_concat(call->in, call->node->nr_inputs, axis);
}

enum pad_mode {
	PAD_CONSTANT,
	PAD_REFLECT,
	PAD_EDGE,
	PAD_WRAP
};

/* A border that goes more than once around the axis. It starts at position @first. */
static struct weft_prim *long_border(struct weft_prim *x, int axis, struct weft_sym *first,
				     struct weft_sym *count, enum pad_mode mode)
{
	struct weft_prim *index = add(weft_ramp(x->ir, count, 0, 1), weft_scalar(x->ir, first));
	struct weft_prim *length = length_as(index, x->shape.dims[axis]), *last = plus(length, -1);

	/* A negative remainder counts from the end, as it should. */
	if (mode == PAD_WRAP)
		return weft_prim_gather(x, modulo(index, length), axis);
	index = modulo(magnitude(index), times(last, 2));
	return weft_prim_gather(x, subtract(last, magnitude(subtract(index, last))), axis);
}

/* The @count > 0 elements that go before @x along @axis, or after it. */
static struct weft_prim *border(struct weft_call *call, struct weft_prim *x, int axis,
				struct weft_sym *count, bool after)
{
	static const char *const modes[] = { "constant", "reflect", "edge", "wrap", NULL };
	enum pad_mode mode = (enum pad_mode)weft_attr_choice(call, "mode", modes);
	struct weft_sym *length = x->shape.dims[axis], *one = weft_ir_int(call->ir, 1);
	struct weft_sym *zero = weft_ir_int(call->ir, 0), *needed, *start;
	struct weft_prim *value = weft_input_scalar(call, 2);
	struct weft_shape shape = x->shape;

	shape.dims[axis] = count;
	if (mode == PAD_CONSTANT)
		return weft_prim_expand(
			value ? value : weft_prim_number(x, weft_attr_float(call, "value", 0)),
			&shape);

	needed = mode == PAD_EDGE ? one : weft_sym_affine(count, 1, mode == PAD_REFLECT);
	if (weft_sym_equals(length, 0))
		weft_call_fail(call, "axis %d of %s has nothing for %s padding to repeat", axis,
			       weft_prim_text(x), modes[mode]);
	if (weft_sym_fix(weft_sym_lt(length, needed)))
		return long_border(x, axis, after ? length : weft_sym_sub(zero, count), count,
				   mode);
	if (mode == PAD_REFLECT)
		return weft_prim_slice(x, axis, after ? weft_sym_affine(length, 1, -2) : count,
				       count, -1);
	start = after == (mode == PAD_EDGE) ? weft_sym_sub(length, needed) : zero;
	return weft_prim_expand(weft_prim_slice(x, axis, start, needed, 1), &shape);
}

static struct weft_prim *pad_axis(struct weft_call *call, struct weft_prim *x, int axis,
				  struct weft_sym *before, struct weft_sym *after)
{
	struct weft_sym *zero = weft_ir_int(call->ir, 0), *start, *length;
	struct weft_prim *parts[3];
	uint32_t count = 0;

	/* Negative pads crop. */
	start = weft_sym_sub(zero, weft_sym_min(before, zero));
	length = weft_sym_add(weft_sym_sub(x->shape.dims[axis], start), weft_sym_min(after, zero));
	if (weft_sym_below(before, -INT32_MAX) || weft_sym_below(after, -INT32_MAX) ||
	    weft_sym_below(length, 0))
		weft_call_fail(call, "the pads crop more than axis %d of %s has", axis,
			       weft_prim_text(x));
	x = weft_prim_slice(x, axis, start, length, 1);

	if (!weft_sym_below(before, 1))
		parts[count++] = border(call, x, axis, before, false);
	parts[count++] = x;
	if (!weft_sym_below(after, 1))
		parts[count++] = border(call, x, axis, after, true);
	return weft_prim_concat(parts, count, axis);
}

static void lower_pad(struct weft_call *call)
{
	struct weft_list pads = weft_call_list(call, 1, "pads"), axes = weft_input_list(call, 3);
	struct weft_prim *x = call->in[0];
	int count = axes.present ? axes.count : x->shape.rank;

	if (pads.count != 2 * count)
		weft_call_fail(call, "there should be %d pads, not %d", 2 * count, pads.count);
	weft_call_axes(call, axes, x->shape.rank);
	for (int i = 0; i < count; i++) {
		int axis =
			weft_call_axis(call, axes.present ? axes.items[i]->hint : i, x->shape.rank);

		x = pad_axis(call, x, axis, pads.items[i], pads.items[count + i]);
	}
	call->out[0] = x;
}

static void lower_center_crop_pad(struct weft_call *call)
{
	struct weft_list lengths = weft_input_list(call, 1), axes = weft_attr_list(call, "axes");
	struct weft_prim *x = call->in[0];

	if (lengths.count != (axes.count ? axes.count : x->shape.rank))
		weft_call_fail(call, "there should be a length per axis, not %d", lengths.count);
	weft_call_axes(call, axes, x->shape.rank);
	for (int i = 0; i < lengths.count; i++) {
		int axis =
			weft_call_axis(call, axes.count ? axes.items[i]->hint : i, x->shape.rank);
		struct weft_sym *spare = weft_sym_sub(x->shape.dims[axis], lengths.items[i]);

		x = weft_crop_or_pad(x, axis, weft_sym_div(spare, weft_ir_int(call->ir, 2)),
				     lengths.items[i], 0);
	}
	call->out[0] = x;
}

static void lower_tile(struct weft_call *call)
{
	struct weft_list repeats = weft_input_list(call, 1);
	struct weft_prim *x = call->in[0];
	struct weft_shape shape = x->shape;

	if (repeats.count != shape.rank)
		weft_call_fail(call, "%d repeats do not fit %s", repeats.count, weft_prim_text(x));
	for (int i = 0; i < shape.rank; i++) {
		struct weft_shape folded = { 3 };

		if (weft_sym_is(repeats.items[i], 1))
			continue;
		folded.dims[0] = weft_shape_product(call->ir, &shape, 0, i);
		folded.dims[1] = weft_ir_int(call->ir, 1);
		folded.dims[2] = weft_shape_product(call->ir, &shape, i, shape.rank);
		x = weft_prim_reshape(x, &folded);
		folded.dims[1] = repeats.items[i];
		shape.dims[i] = weft_sym_mul(shape.dims[i], repeats.items[i]);
		x = weft_prim_reshape(weft_prim_expand(x, &folded), &shape);
	}
	call->out[0] = x;
}

const struct weft_op weft_slice_ops[] = {
	{ "Slice", 1, lower_slice, "any index~? index~? index~? index~? -> any",
	  "starts<10 ends<10 axes<10" },
	{ "Split", 2, lower_split, "any index? -> any*", "axis split<13 num_outputs" },
	{ "Concat", 4, lower_concat, "any* -> any", "axis" },
	{ "Pad", 2, lower_pad, "any index? any? index'? -> any", "mode pads<11 value<11" },
	{ "CenterCropPad", 18, lower_center_crop_pad, "any index -> any", "axes" },
	{ "Tile", 6, lower_tile, "any index -> any" },
	{ 0 },
};
