// SPDX-License-Identifier: MIT
/* Pooling, and the operators that undo a sliding window. */
#include "ops/maths.h"
#include "ops/window.h"

static struct weft_window pool_window(struct weft_call *call)
{
	struct weft_shape image = weft_spatial_shape(call->in[0]);

	weft_call_require_rank(call, 0, 3, WEFT_MAX_RANK);
	return weft_window_over(call, &image, NULL);
}

static void lower_average_pool(struct weft_call *call)
{
	struct weft_window window = pool_window(call);
	bool padded = weft_attr_int(call, "count_include_pad", 0);

	call->out[0] = weft_window_pool(&window, call->in[0],
					padded ? WEFT_POOL_MEAN_PADDED : WEFT_POOL_MEAN);
}

/* Where in @x each window's first maximum is, given the maxima @y. */
static struct weft_prim *locate_maxima(struct weft_call *call, const struct weft_window *window,
				       struct weft_prim *x, struct weft_prim *y)
{
	struct weft_prim *position[WEFT_WINDOW_AXES] = { 0 }, *offset = NULL, *inside = NULL;
	struct weft_prim *found, *plane;
	int count = window->size.rank, rank = x->shape.rank;
	struct weft_shape shape;

	for (int i = 0; i < count; i++) {
		struct weft_prim *given = weft_window_positions(window, i), *fits;

		position[i] = move_inside(given, x->shape.dims[2 + i]);
		fits = equal(position[i], given);
		inside = inside ? both(inside, fits) : fits;
		offset = weft_ravel(offset, position[i], x->shape.dims[2 + i]);
	}
	found = weft_prim_gather(weft_merge_axes(x, 2, rank), offset, 2);
	shape = found->shape;
	found = either(equal(found, weft_insert_axis(weft_merge_axes(y, 2, rank), 2)),
		       is_nan(found));
	found = weft_prim_reduce(WEFT_REDUCE_ARGMAX,
				 weft_prim_cast(both(found, inside), WEFT_UINT8), 1u << 2, true);

	if (weft_attr_int(call, "storage_order", 0)) {
		offset = NULL;
		for (int i = count - 1; i >= 0; i--)
			offset = weft_ravel(offset, position[i], x->shape.dims[2 + i]);
	}
	found = weft_prim_gather_elements(weft_prim_expand(offset, &shape), found, 2);
	plane = weft_ravel(weft_ramp(call->ir, shape.dims[0], 0, 4),
			   weft_ramp(call->ir, shape.dims[1], 1, 4), shape.dims[1]);
	found = weft_ravel(plane, found, weft_shape_product(call->ir, &x->shape, 2, rank));
	return weft_prim_reshape(found, &y->shape);
}

static void lower_max_pool(struct weft_call *call)
{
	struct weft_window window = pool_window(call);

	call->out[0] = weft_window_pool(&window, call->in[0], WEFT_POOL_MAX);
	if (call->node->nr_outputs > 1)
		call->out[1] = locate_maxima(call, &window, call->in[0], call->out[0]);
}

static struct weft_prim *raise(struct weft_prim *x, double power)
{
	if (power == 1 || power == 2)
		return power == 1 ? x : multiply(x, x);
	return power == 0.5 ? square_root(x) : weft_prim_with(WEFT_EXPR_POW, x, power);
}

static void lower_lp_pool(struct weft_call *call)
{
	double power = (double)weft_attr_length(call, "p", 2)->hint, nr_taps = 1;
	struct weft_prim *x = raise(magnitude(weft_widen(call->in[0])), power);
	struct weft_window window = pool_window(call);

	/* With pads that no window overhangs, every mean has the same divisor. */
	for (int i = 0; i < window.size.rank; i++) {
		window.axes[i].after =
			weft_sym_affine(window.axes[i].after, 1, window.axes[i].stride - 1);
		nr_taps *= (double)window.size.dims[i]->hint;
	}
	x = times(weft_window_pool(&window, x, WEFT_POOL_MEAN_PADDED), nr_taps);
	weft_call_finish(call, raise(x, 1 / power));
}

static struct weft_prim *reduce_image(struct weft_call *call, uint32_t op, struct weft_prim *x)
{
	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	return weft_prim_reduce(op, x, (1u << x->shape.rank) - 4, true);
}

static void lower_global_pool(struct weft_call *call)
{
	call->out[0] = reduce_image(call, weft_call_variant(call), call->in[0]);
}

static void lower_global_lp_pool(struct weft_call *call)
{
	double power = (double)weft_attr_length(call, "p", 2)->hint;
	struct weft_prim *x = raise(magnitude(weft_widen(call->in[0])), power);

	weft_call_finish(call, raise(reduce_image(call, WEFT_REDUCE_SUM, x), 1 / power));
}

static void lower_lrn(struct weft_call *call)
{
	struct weft_sym *size = weft_attr_length(call, "size", 0);
	struct weft_prim *x = weft_widen(call->in[0]), *y;
	struct weft_window window = { call->ir, .size = { 1, { size } } };

	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	/* A pool in which the channels are the spatial axis. */
	window.places = *WEFT_SHAPE(x->shape.dims[1]);
	window.axes[0] =
		(struct weft_window_axis){ 1, 1, weft_ir_int(call->ir, (size->hint - 1) / 2),
					   weft_ir_int(call->ir, size->hint / 2) };
	y = weft_prim_move_axis(weft_merge_axes(multiply(x, x), 2, x->shape.rank), 1, 2);
	y = weft_window_pool(&window, y, WEFT_POOL_MEAN_PADDED);
	y = weft_prim_reshape(weft_prim_move_axis(y, 2, 1), &x->shape);
	y = plus(times(y, weft_attr_float(call, "alpha", 1e-4f)), weft_attr_float(call, "bias", 1));
	weft_call_finish(call, divide(x, raise(y, weft_attr_float(call, "beta", 0.75f))));
}

static void lower_max_unpool(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *y;
	struct weft_list wanted = weft_input_list(call, 2);
	struct weft_shape shape = x->shape;
	struct weft_window window;

	weft_call_require_rank(call, 0, 3, WEFT_MAX_RANK);
	weft_call_require_shape(call, 1, &x->shape);
	window = weft_window_read(call, shape.rank - 2, NULL);
	for (int i = 0; i < window.size.rank; i++) {
		struct weft_window_axis *axis = &window.axes[i];

		shape.dims[2 + i] = weft_sym_affine(shape.dims[2 + i], axis->stride,
						    weft_window_span(&window, i) - axis->stride -
							    axis->before->hint - axis->after->hint);
	}
	y = weft_prim_scatter(WEFT_SCATTER_SET, weft_flatten(weft_zeros(x, &shape)),
			      weft_flatten(call->in[1]), weft_flatten(x), 0);
	y = weft_prim_reshape(y, &shape);
	if (wanted.present && wanted.count != shape.rank)
		weft_call_fail(call, "the output's shape should have %d values", shape.rank);
	for (int i = 0; i < wanted.count; i++) {
		if (weft_sym_fix(weft_sym_lt(wanted.items[i], shape.dims[i])))
			weft_call_fail(call, "the output's shape is smaller than %s",
				       weft_prim_text(y));
		y = weft_crop_or_pad(y, i, weft_ir_int(call->ir, 0), wanted.items[i], 0);
	}
	call->out[0] = y;
}

static void lower_col2im(struct weft_call *call)
{
	struct weft_shape image = weft_input_shape(call, 1), size = weft_input_shape(call, 2);
	struct weft_prim *x = weft_widen(call->in[0]), *offset = NULL, *inside = NULL, *y;
	struct weft_sym *area = weft_shape_product(call->ir, &image, 0, image.rank);
	struct weft_window window;

	weft_call_require_rank(call, 0, 3, 3);
	if (image.rank < 1 || size.rank != image.rank)
		weft_call_fail(call, "the image has %d axes, and the block %d", image.rank,
			       size.rank);
	window = weft_window_over(call, &image, &size);
	for (int i = 0; i < image.rank; i++) {
		struct weft_prim *position = weft_window_positions(&window, i);
		struct weft_prim *fits = is_inside(position, image.dims[i]);

		inside = inside ? both(inside, fits) : fits;
		offset = weft_ravel(offset, position, image.dims[i]);
	}
	weft_call_require_shape(
		call, 0, WEFT_SHAPE(x->shape.dims[0], x->shape.dims[1], offset->shape.dims[1]));
	x = weft_group_axis(x, 1, weft_sym_div(x->shape.dims[1], offset->shape.dims[0]));
	x = weft_merge_axes(x, 2, 4);

	/* What falls in the padding goes to one spare element. */
	offset = weft_flatten(choose(inside, offset, weft_scalar(call->ir, area)));
	y = weft_zeros(x,
		       WEFT_SHAPE(x->shape.dims[0], x->shape.dims[1], weft_sym_affine(area, 1, 1)));
	y = weft_prim_scatter(WEFT_SCATTER_ADD, y, weft_prim_expand(offset, &x->shape), x, 2);
	y = weft_prim_slice(y, 2, weft_ir_int(call->ir, 0), area, 1);
	weft_call_finish(call, weft_split_axis(y, 2, &image));
}

const struct weft_op weft_pool_ops[] = {
	{ "MaxPool", 1, lower_max_pool, "float|byte@channels -> float|byte@channels i64?",
	  WEFT_WINDOW_ATTRIBUTES " ceil_mode storage_order" },
	{ "AveragePool", 1, lower_average_pool, "float@channels -> float@channels",
	  WEFT_WINDOW_ATTRIBUTES " ceil_mode count_include_pad" },
	{ "LpPool", 2, lower_lp_pool, "float@channels -> float@channels",
	  WEFT_WINDOW_ATTRIBUTES " ceil_mode p" },
	{ "GlobalAveragePool", 1, lower_global_pool, "float -> float", NULL, WEFT_REDUCE_MEAN },
	{ "GlobalMaxPool", 1, lower_global_pool, "float -> float", NULL, WEFT_REDUCE_MAX },
	{ "GlobalLpPool", 2, lower_global_lp_pool, "float -> float", "p" },
	{ "LRN", 1, lower_lrn, "float -> float", "alpha beta bias size" },
	{ "MaxUnpool", 9, lower_max_unpool, "float i64 i64? -> float",
	  "kernel_shape pads strides" },
	{ "Col2Im", 18, lower_col2im, "any i64 i64 -> any", "dilations pads strides" },
	{ 0 },
};
