// SPDX-License-Identifier: MIT
/* The geometry of a window that slides over one to three axes. */
#include "ops/window.h"

#include "ops/maths.h"

static int64_t in_range(struct weft_call *call, const char *what, int64_t value, int lowest)
{
	if (value < lowest || value > INT32_MAX)
		weft_call_fail(call, "%s has %lld, which is not between %d and 2^31 - 1", what,
			       (long long)value, lowest);
	return value;
}

struct weft_shape weft_spatial_shape(const struct weft_prim *x)
{
	struct weft_shape shape = { 0 };

	for (int i = 2; i < x->shape.rank; i++)
		weft_shape_append(&shape, x->shape.dims[i]);
	return shape;
}

int64_t weft_window_entry(struct weft_call *call, const char *name, int index, int count,
			  int fallback)
{
	const struct weft_attribute *attribute = weft_attr(call, name, WEFT_ATTRIBUTE_INTS);

	if (!attribute || !attribute->count)
		return fallback;
	if (attribute->count != (uint32_t)count)
		weft_call_fail(call, "%s has %u values, but %s needs %d", name, attribute->count,
			       weft_prim_text(call->in[0]), count);
	return in_range(call, name, ((const int64_t *)attribute->data)[index], fallback);
}

int64_t weft_window_span(const struct weft_window *window, int axis)
{
	return (window->size.dims[axis]->hint - 1) * window->axes[axis].dilation + 1;
}

struct weft_window weft_window_read(struct weft_call *call, int nr_axes,
				    const struct weft_shape *size)
{
	static const char *const modes[] = { "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL };
	int mode = weft_attr_choice(call, "auto_pad", modes);
	struct weft_window window = { call->ir, (enum weft_auto_pad)mode };
	bool stated = weft_attr_list(call, "kernel_shape").count;

	if (nr_axes > WEFT_WINDOW_AXES)
		weft_call_refuse(call, "more than %d spatial axes are not supported",
				 WEFT_WINDOW_AXES);
	if (!size && !stated)
		weft_call_fail(call, "attribute \"kernel_shape\" is missing");
	for (int i = 0; i < nr_axes; i++) {
		int64_t taps = weft_window_entry(call, "kernel_shape", i, nr_axes, 1);
		int64_t pads[2] = { 0 };

		if (size && stated && taps != size->dims[i]->hint)
			weft_call_fail(call, "kernel_shape has %lld, but the weights have %lld",
				       (long long)taps, (long long)size->dims[i]->hint);
		if (size)
			taps = in_range(call, "the filter", weft_sym_fix(size->dims[i]), 1);
		for (int j = 0; j < 2 && window.auto_pad == WEFT_PAD_EXPLICIT; j++)
			pads[j] = weft_window_entry(call, "pads", j * nr_axes + i, 2 * nr_axes, 0);
		weft_shape_append(&window.size, weft_ir_int(call->ir, taps));
		window.axes[i] = (struct weft_window_axis){
			weft_window_entry(call, "strides", i, nr_axes, 1),
			weft_window_entry(call, "dilations", i, nr_axes, 1),
			weft_ir_int(call->ir, pads[0]),
			weft_ir_int(call->ir, pads[1]),
		};
		in_range(call, "the dilated window", weft_window_span(&window, i), 1);
	}
	return window;
}

/* Settles the pads of one axis, and returns its number of places. */
static struct weft_sym *slide(struct weft_call *call, struct weft_window *window, int index,
			      struct weft_sym *length)
{
	struct weft_window_axis *axis = &window->axes[index];
	int64_t span = weft_window_span(window, index), stride = axis->stride;
	struct weft_sym *room, *steps;
	struct weft_ir *ir = call->ir;

	if (window->auto_pad >= WEFT_PAD_SAME_UPPER) {
		steps = weft_sym_div_up(length, stride);
		room = weft_sym_sub(weft_sym_affine(steps, stride, span - stride), length);
		room = weft_sym_max(room, weft_ir_int(ir, 0));
		axis->before = weft_sym_div(
			weft_sym_affine(room, 1, window->auto_pad == WEFT_PAD_SAME_LOWER),
			weft_ir_int(ir, 2));
		axis->after = weft_sym_sub(room, axis->before);
		return steps;
	}

	room = weft_sym_affine(length, 1, axis->before->hint + axis->after->hint - span);
	if (weft_attr_int(call, "ceil_mode", 0)) {
		/* A last window that would start in the padding at the end is dropped. */
		steps = weft_sym_div_up(weft_sym_add(length, axis->before), stride);
		room = weft_sym_min(weft_sym_affine(room, 1, stride - 1),
				    weft_sym_affine(steps, stride, -1));
	}
	if (weft_sym_below(room, 0))
		weft_call_fail(call,
			       "the window is %lld wide, more than axis %d of %s with its pads",
			       (long long)span, 2 + index, weft_prim_text(call->in[0]));
	return weft_sym_affine(weft_sym_div(room, weft_ir_int(ir, stride)), 1, 1);
}

struct weft_window weft_window_over(struct weft_call *call, const struct weft_shape *image,
				    const struct weft_shape *size)
{
	struct weft_window window = weft_window_read(call, image->rank, size);

	for (int i = 0; i < image->rank; i++)
		weft_shape_append(&window.places, slide(call, &window, i, image->dims[i]));
	return window;
}

/* Each element's position along @axis of @shape, as axis @along of a matrix. */
static struct weft_prim *count_along(struct weft_ir *ir, const struct weft_shape *shape, int axis,
				     int along)
{
	return weft_prim_along(weft_flatten(weft_prim_index(ir, shape, axis)), along, 2);
}

struct weft_prim *weft_window_positions(const struct weft_window *window, int axis)
{
	struct weft_prim *tap = count_along(window->ir, &window->size, axis, 0);
	struct weft_prim *place = count_along(window->ir, &window->places, axis, 1);

	tap = subtract(times(tap, (double)window->axes[axis].dilation),
		       weft_scalar(window->ir, window->axes[axis].before));
	return add(tap, times(place, (double)window->axes[axis].stride));
}

/* Completes @key, of which @taps is a part, and makes it. */
static struct weft_prim *make_windowed(const struct weft_window *window, struct weft_prim *key,
				       struct weft_cmd_window *taps, struct weft_sym *channels)
{
	struct weft_sym *pads[2 * WEFT_WINDOW_AXES];
	struct weft_prim complete;

	key->shape = *WEFT_SHAPE(key->inputs[0]->shape.dims[0], channels);
	for (int at = 0; at < WEFT_WINDOW_AXES; at++) {
		int i = at - WEFT_WINDOW_AXES + window->size.rank;

		taps->size[at] = taps->stride[at] = taps->dilation[at] = 1;
		pads[at] = pads[WEFT_WINDOW_AXES + at] = weft_ir_int(window->ir, 0);
		if (i < 0)
			continue;
		taps->size[at] = (uint32_t)window->size.dims[i]->hint;
		taps->stride[at] = (uint32_t)window->axes[i].stride;
		taps->dilation[at] = (uint32_t)window->axes[i].dilation;
		pads[at] = window->axes[i].before;
		pads[WEFT_WINDOW_AXES + at] = window->axes[i].after;
		weft_shape_append(&key->shape, window->places.dims[i]);
	}
	complete = *key;
	complete.syms = pads;
	complete.nr_syms = ARRAY_SIZE(pads);
	return weft_prim_make(window->ir, &complete);
}

struct weft_prim *weft_window_pool(const struct weft_window *window, struct weft_prim *x,
				   uint32_t op)
{
	struct weft_prim key = { WEFT_PRIM_POOL, x->dtype, .nr_inputs = 1, .inputs = &x };

	key.p.pool.op = op;
	return make_windowed(window, &key, &key.p.pool.window, x->shape.dims[1]);
}

struct weft_prim *weft_window_conv(const struct weft_window *window, struct weft_prim *x,
				   struct weft_prim *weights, struct weft_prim *bias,
				   uint32_t groups)
{
	struct weft_prim *inputs[WEFT_PRODUCT_INPUTS] = { x, weights, bias };
	struct weft_prim key = { WEFT_PRIM_CONV, x->dtype, .nr_inputs = ARRAY_SIZE(inputs),
				 .inputs = inputs };

	/* Packing goes by these hints. */
	weft_sym_fix(weights->shape.dims[0]);
	weft_sym_fix(weights->shape.dims[1]);
	key.p.product.groups = groups;
	return make_windowed(window, &key, &key.p.product.command.window, weights->shape.dims[0]);
}
