// SPDX-License-Identifier: MIT
/* Convolutions: plain, transposed, deformable and causal. */
#include "ops/maths.h"
#include "ops/sample.h"
#include "ops/window.h"

/* Returns the number of groups. If @transposed, the weights have the input channels first. */
static struct weft_sym *check_operands(struct weft_call *call, struct weft_prim *x,
				       struct weft_prim *weights, struct weft_prim *bias,
				       bool transposed)
{
	struct weft_sym *groups = weft_attr_length(call, "group", 1);
	int64_t counts[2];

	if (x->shape.rank < 3 || weights->shape.rank != x->shape.rank)
		weft_call_fail(call, "%s and weights %s should have one rank, of at least 3",
			       weft_prim_text(x), weft_prim_text(weights));
	counts[0] = weft_sym_fix(weights->shape.dims[0]);
	counts[1] = weft_sym_fix(weights->shape.dims[1]) * groups->hint;
	if (counts[0] % groups->hint || !weft_sym_equals(x->shape.dims[1], counts[!transposed]))
		weft_call_fail(call, "the channels of %s do not fit weights %s in %lld group%s",
			       weft_prim_text(x), weft_prim_text(weights), (long long)groups->hint,
			       groups->hint == 1 ? "" : "s");
	if (bias &&
	    (bias->shape.rank != 1 || !weft_sym_equals(bias->shape.dims[0], counts[transposed])))
		weft_call_fail(call, "bias %s does not fit weights %s", weft_prim_text(bias),
			       weft_prim_text(weights));
	return groups;
}

static void lower_conv(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *weights = call->in[1], *bias = call->in[2];
	struct weft_sym *groups = check_operands(call, x, weights, bias, false);
	struct weft_shape image = weft_spatial_shape(x), size = weft_spatial_shape(weights);
	struct weft_window window = weft_window_over(call, &image, &size);

	call->out[0] = weft_window_conv(&window, x, weights, bias, (uint32_t)groups->hint);
}

/*
 * With a stride of s, the outputs that are r modulo s take only the taps that are r modulo s. So a
 * transposed convolution is a plain one with s times the filters, and then a shuffle.
 */
struct transposed {
	struct weft_prim *x;
	struct weft_window given;
	struct weft_window plain; /* its places are blocks of s outputs */
};

static struct weft_prim *convolve_phases(struct transposed *conv, struct weft_prim *weights,
					 int axis);

/* The @count phases from @first on, which have @nr_taps each. */
static struct weft_prim *convolve_alike(struct transposed *conv, struct weft_prim *weights,
					int axis, int64_t first, int64_t count, int64_t nr_taps)
{
	struct weft_ir *ir = weights->ir;
	int64_t stride = conv->given.axes[axis].stride;
	struct weft_sym *filters = weights->shape.dims[1];
	int at = 3 + axis, last = conv->plain.places.rank + 2;
	struct weft_prim *y;

	weights = weft_crop_or_pad(weights, at, weft_ir_int(ir, 0),
				   weft_ir_int(ir, nr_taps * stride), 0);
	weights = weft_group_axis(weights, at, weft_ir_int(ir, nr_taps));
	weights = weft_narrow(weft_reverse(weights, at), at + 1, first, count);
	weights = weft_merge_axes(weft_prim_move_axis(weights, at + 1, 1), 1, 3);
	conv->plain.size.dims[axis] = weft_ir_int(ir, nr_taps);
	conv->plain.axes[axis].before = weft_ir_int(ir, weft_window_span(&conv->plain, axis) - 1);

	y = convolve_phases(conv, weights, axis + 1);
	y = weft_split_axis(y, last, WEFT_SHAPE(weft_ir_int(ir, count), filters));
	return weft_prim_move_axis(y, last, 2 + axis);
}

/* From @weights[G, F, C / G, k...] to [N, outputs..., G, F], for the axes from @axis on. */
static struct weft_prim *convolve_phases(struct transposed *conv, struct weft_prim *weights,
					 int axis)
{
	struct weft_sym *groups = weights->shape.dims[0];
	int count = conv->given.size.rank;
	struct weft_prim *y = NULL;
	int64_t stride, size;

	if (axis == count) {
		y = weft_window_conv(&conv->plain, conv->x, weft_merge_axes(weights, 0, 2), NULL,
				     (uint32_t)groups->hint);
		return weft_group_axis(weft_prim_move_axis(y, 1, count + 1), count + 1, groups);
	}
	stride = conv->given.axes[axis].stride;
	size = conv->given.size.dims[axis]->hint;
	/* The first phases may have one tap more than the rest, which may have none. */
	if (size % stride)
		y = convolve_alike(conv, weights, axis, 0, size % stride, size / stride + 1);
	if (y && size < stride)
		y = weft_crop_or_pad(y, 2 + axis, weft_ir_int(y->ir, 0), weft_ir_int(y->ir, stride),
				     0);
	else
		y = weft_join(y,
			      convolve_alike(conv, weights, axis, size % stride,
					     stride - size % stride, size / stride),
			      2 + axis);
	return weft_merge_axes(y, 1 + axis, 3 + axis);
}

/* Settles the pads of one axis, and returns the output's length. */
static struct weft_sym *transposed_length(struct weft_call *call, struct weft_window *window, int i)
{
	struct weft_list shape = weft_attr_list(call, "output_shape");
	struct weft_sym *length = call->in[0]->shape.dims[2 + i], *full, *wanted, *cut;
	struct weft_window_axis *axis = &window->axes[i];
	int count = window->size.rank;

	full = weft_sym_affine(length, axis->stride,
			       weft_window_entry(call, "output_padding", i, count, 0) +
				       weft_window_span(window, i) - axis->stride);
	if (shape.count && shape.count != count && shape.count != count + 2)
		weft_call_fail(call, "output_shape has %d values, not %d", shape.count, count);
	if (!shape.count && window->auto_pad < WEFT_PAD_SAME_UPPER)
		return weft_sym_sub(weft_sym_sub(full, axis->before), axis->after);

	wanted = shape.count ? shape.items[shape.count - count + i] :
			       weft_sym_affine(length, axis->stride, 0);
	/* What is wanted beyond the full length is added at the end. */
	cut = weft_sym_max(weft_sym_sub(full, wanted), weft_ir_int(call->ir, 0));
	axis->before =
		weft_sym_div(weft_sym_affine(cut, 1, window->auto_pad != WEFT_PAD_SAME_UPPER),
			     weft_ir_int(call->ir, 2));
	return wanted;
}

static void lower_conv_transpose(struct weft_call *call)
{
	struct weft_prim *weights = call->in[1], *bias = call->in[2], *y;
	struct weft_sym *groups = check_operands(call, call->in[0], weights, bias, true);
	struct weft_shape size = weft_spatial_shape(weights), lengths = { size.rank };
	struct transposed conv = { call->in[0], weft_window_read(call, size.rank, &size) };
	struct weft_sym *zero = weft_ir_int(call->ir, 0);

	conv.plain = conv.given;
	for (int i = 0; i < size.rank; i++) {
		struct weft_window_axis *axis = &conv.given.axes[i];

		lengths.dims[i] = transposed_length(call, &conv.given, i);
		if (weft_sym_below(lengths.dims[i], 0) ||
		    !weft_sym_below(lengths.dims[i], INT32_MAX))
			weft_call_fail(call, "axis %d of the result would have length %lld", 2 + i,
				       (long long)lengths.dims[i]->hint);
		/* Dilation would give each phase another offset, so zeros go between the inputs. */
		if (axis->dilation > 1 && axis->stride > 1) {
			conv.x = weft_crop_or_pad(weft_insert_axis(conv.x, 3 + i), 3 + i, zero,
						  weft_ir_int(call->ir, axis->stride), 0);
			conv.x = weft_merge_axes(conv.x, 2 + i, 4 + i);
			axis->stride = 1;
		}
		conv.plain.axes[i] = (struct weft_window_axis){ 1, axis->dilation, zero, zero };
		weft_shape_append(
			&conv.plain.places,
			weft_sym_div_up(weft_sym_add(axis->before, lengths.dims[i]), axis->stride));
	}

	y = convolve_phases(&conv, weft_prim_move_axis(weft_group_axis(weights, 0, groups), 1, 2),
			    0);
	y = weft_merge_axes(y, size.rank + 1, size.rank + 3);
	for (int i = 0; i < size.rank; i++)
		y = weft_prim_slice(y, 1 + i, conv.given.axes[i].before, lengths.dims[i], 1);
	y = weft_prim_move_axis(y, size.rank + 1, 1);
	call->out[0] = bias ? add(y, weft_prim_along(bias, 1, y->shape.rank)) : y;
}

/* Input @index, which has @depth values for each of @points[N, groups, taps, places]. */
static struct weft_prim *per_tap(struct weft_call *call, int index,
				 const struct weft_window *window, const struct weft_shape *points,
				 int depth)
{
	struct weft_sym *const *dims = points->dims, *each = weft_ir_int(call->ir, depth);
	struct weft_shape shape = {
		2, { dims[0], weft_sym_mul(weft_sym_mul(dims[1], dims[2]), each) }
	};

	for (int i = 0; i < window->places.rank; i++)
		weft_shape_append(&shape, window->places.dims[i]);
	weft_call_require_shape(call, index, &shape);
	return weft_prim_reshape(weft_widen(call->in[index]),
				 WEFT_SHAPE(dims[0], dims[1], dims[2], each, dims[3]));
}

/* What each tap of a deformable convolution reads, as [N, places, C, taps]. */
static struct weft_prim *deformed_patches(struct weft_call *call, const struct weft_window *window)
{
	struct weft_ir *ir = call->ir;
	struct weft_sym *groups = weft_attr_length(call, "offset_group", 1);
	struct weft_prim *x = weft_group_axis(call->in[0], 1, groups), *offsets, *y;
	int count = window->size.rank;
	struct weft_shape *points = WEFT_SHAPE(x->shape.dims[0], groups,
					       weft_shape_product(ir, &window->size, 0, count),
					       weft_shape_product(ir, &window->places, 0, count));
	struct weft_taps taps = { 0 };

	offsets = per_tap(call, 2, window, points, count);
	taps.index =
		weft_ravel(weft_prim_index(ir, points, 0), weft_prim_index(ir, points, 1), groups);
	taps.index = weft_insert_axis(weft_flatten(taps.index), 0);
	if (call->in[4])
		taps.weight =
			weft_insert_axis(weft_flatten(per_tap(call, 4, window, points, 1)), 0);
	for (int i = 0; i < count; i++) {
		struct weft_prim *position =
			add(weft_take(offsets, 3, i),
			    weft_prim_cast(weft_window_positions(window, i), offsets->dtype));
		struct weft_taps around =
			weft_taps_around(weft_flatten(position), &(struct weft_filter){ 0 });

		around.inside = is_inside(around.index, x->shape.dims[3 + i]);
		taps = weft_taps_nest(taps, around, x->shape.dims[3 + i]);
	}
	y = weft_taps_apply(taps, weft_pixel_rows(weft_merge_axes(x, 0, 2)), 0, WEFT_REDUCE_SUM);
	y = weft_prim_transpose(weft_split_axis(y, 0, points), (const uint32_t[]){ 0, 3, 1, 4, 2 });
	return weft_merge_axes(y, 2, 4);
}

static void lower_deform_conv(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *weights = call->in[1], *bias = call->in[3], *y;
	struct weft_sym *groups = check_operands(call, x, weights, bias, false);
	struct weft_shape image = weft_spatial_shape(x), size = weft_spatial_shape(weights);
	struct weft_window window = weft_window_over(call, &image, &size);

	y = weft_merge_axes(weft_group_axis(deformed_patches(call, &window), 2, groups), 3, 5);
	weights = weft_merge_axes(weft_widen(weights), 1, weights->shape.rank);
	y = weft_matrix_product(weft_group_axis(weights, 0, groups), weft_prim_move_axis(y, 1, 3));
	y = weft_split_axis(weft_merge_axes(y, 1, 3), 2, &window.places);
	weft_call_finish(call,
			 bias ? add(y, weft_prim_along(weft_widen(bias), 1, x->shape.rank)) : y);
}

static void lower_causal_conv(struct weft_call *call)
{
	static const char *const activations[] = { "none", "silu", "swish", NULL };
	struct weft_prim *x = call->in[0], *weights = call->in[1], *y;
	struct weft_sym *one = weft_ir_int(call->ir, 1), *channels, *kept;
	struct weft_shape size = weft_spatial_shape(weights), state;
	struct weft_window window;

	weft_call_require_rank(call, 0, 3, 3);
	weft_call_require_rank(call, 1, 3, 3);
	channels = x->shape.dims[1];
	window = weft_window_read(call, 1, &size);
	window.places = weft_spatial_shape(x);
	kept = weft_sym_sub(window.size.dims[0], one);
	state = *WEFT_SHAPE(x->shape.dims[0], channels, kept);
	weft_call_require_shape(call, 1, WEFT_SHAPE(channels, one, size.dims[0]));
	weft_call_require_shape(call, 2, WEFT_SHAPE(channels));
	weft_call_require_shape(call, 3, &state);

	x = weft_join(call->in[3] ? call->in[3] : weft_zeros(x, &state), x, 2);
	weft_call_offer(call, 1, weft_prim_slice(x, 2, window.places.dims[0], kept, 1));
	y = weft_window_conv(&window, x, weights, call->in[2],
			     weft_sym_equals(channels, 0) ? 1 : (uint32_t)channels->hint);
	if (weft_attr_choice(call, "activation", activations))
		y = multiply(weft_widen(y), weft_prim_unary(WEFT_EXPR_SIGMOID, weft_widen(y)));
	weft_call_finish(call, y);
}

const struct weft_op weft_conv_ops[] = {
	{ "Conv", 1, lower_conv, "float@channels float float? -> float@channels",
	  WEFT_WINDOW_ATTRIBUTES " group" },
	{ "ConvTranspose", 1, lower_conv_transpose, "float@channels float float? -> float@channels",
	  WEFT_WINDOW_ATTRIBUTES " group output_padding output_shape" },
	{ "DeformConv", 19, lower_deform_conv, "float@channels float float float? float? -> float",
	  "dilations group kernel_shape offset_group pads strides" },
	{ "CausalConvWithState", 27, lower_causal_conv,
	  "float@channels float float? float? -> float@channels float", "activation" },
	{ 0 },
};
