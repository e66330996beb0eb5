// SPDX-License-Identifier: MIT
/* Resize and Upsample. */
#include <math.h>

#include "ops/maths.h"
#include "ops/sample.h"

enum mode {
	NEAREST,
	LINEAR,
	CUBIC
};

enum mapping {
	HALF_PIXEL,
	HALF_PIXEL_SYMMETRIC,
	PYTORCH_HALF_PIXEL,
	HALF_PIXEL_FOR_NN,
	ALIGN_CORNERS,
	ASYMMETRIC,
	CROP
};

struct axis {
	struct weft_sym *from, *to;
	struct weft_sym *scale; /* a real; NULL if the axis stays as it is */
	struct weft_prim *start, *end; /* of a crop */
};

struct resize {
	struct weft_call *call;
	enum mode mode;
	enum mapping mapping;
	bool old; /* before opset 11 */
	bool by_scale; /* so an axis of the result may stand for a fractional length */
	uint32_t dtype; /* of positions */
	struct axis axes[WEFT_MAX_RANK];
};

static struct weft_sym *real_of(struct weft_sym *integer)
{
	return weft_sym_real(WEFT_SYM_TO_REAL, integer, NULL);
}

/* Lengths and positions are computed in float32, as by the runtimes that models are tried on. */
static struct weft_sym *in_float32(uint8_t op, struct weft_sym *a, struct weft_sym *b)
{
	return weft_sym_real(WEFT_SYM_TO_FLOAT32, weft_sym_real(op, a, b), NULL);
}

static void set_scale(struct resize *resize, struct axis *axis, struct weft_sym *scale)
{
	double value = weft_sym_real_hint(scale);

	weft_sym_fix(
		weft_sym_real(WEFT_SYM_REAL_LT, real_of(weft_ir_int(resize->call->ir, 0)), scale));
	if (!(value > 0))
		weft_call_fail(resize->call, "a scale is %g, but should be above 0", value);
	axis->scale = scale;
	if (weft_sym_is_const(scale) && value == floor(value) && value <= INT32_MAX)
		axis->to = weft_sym_affine(axis->from, (int64_t)value, 0);
	else
		axis->to = weft_sym_real(WEFT_SYM_TO_INT,
					 in_float32(WEFT_SYM_REAL_MUL, real_of(axis->from), scale),
					 NULL);
}

static void set_sizes(struct resize *resize, struct axis **named, struct weft_list sizes)
{
	static const char *const policies[] = { "stretch", "not_larger", "not_smaller", NULL };
	int policy = weft_attr_choice(resize->call, "keep_aspect_ratio_policy", policies);
	struct weft_sym *common = NULL;

	for (int i = 0; i < sizes.count; i++) {
		struct axis *axis = named[i];

		axis->to = sizes.items[i];
		axis->scale =
			weft_sym_real(WEFT_SYM_REAL_DIV, real_of(axis->to), real_of(axis->from));
		common = weft_sym_real(policy == 1 ? WEFT_SYM_REAL_MIN : WEFT_SYM_REAL_MAX,
				       common ? common : axis->scale, axis->scale);
	}
	for (int i = 0; policy && i < sizes.count; i++) {
		struct weft_sym *length =
			in_float32(WEFT_SYM_REAL_MUL, real_of(named[i]->from), common);

		length = weft_sym_real(WEFT_SYM_REAL_ADD, length,
				       weft_sym_number(length->pool, 0.5));
		named[i]->to = weft_sym_real(WEFT_SYM_TO_INT, length, NULL);
		named[i]->scale = common;
	}
	resize->by_scale = policy;
}

static struct weft_list read_scales(struct resize *resize)
{
	struct weft_call *call = resize->call;
	const struct weft_attribute *attribute = weft_attr(call, "scales", WEFT_ATTRIBUTE_FLOATS);
	struct weft_list list = { true };

	if (call->node->opset >= 9)
		return weft_input_reals(call, resize->old ? 1 : 2);
	if (!attribute || attribute->count > WEFT_MAX_RANK)
		weft_call_fail(call, "attribute \"scales\" should have a value per axis");
	list.items = weft_scope_alloc(&call->ir->scope, attribute->count, sizeof(void *));
	for (; list.count < (int)attribute->count; list.count++)
		list.items[list.count] = weft_sym_number(
			&call->ir->syms, ((const float *)attribute->data)[list.count]);
	return list;
}

static void read_crop(struct resize *resize, struct axis **named, int count)
{
	struct weft_call *call = resize->call;
	struct weft_prim *roi;

	if (!call->in[1])
		weft_call_fail(call, "tf_crop_and_resize needs a region");
	weft_call_require_shape(call, 1, WEFT_SHAPE(weft_ir_int(call->ir, 2LL * count)));
	roi = weft_prim_cast(call->in[1], resize->dtype);
	for (int i = 0; i < count; i++) {
		named[i]->start = weft_take(roi, 0, i);
		named[i]->end = weft_take(roi, 0, count + i);
	}
}

static bool is_unchanged(const struct resize *resize, const struct axis *axis)
{
	if (resize->mapping == CROP || !weft_sym_equal(axis->from, axis->to))
		return false;
	return !resize->by_scale || weft_sym_equal(axis->scale, weft_sym_number(axis->to->pool, 1));
}

static void read_axes(struct resize *resize)
{
	struct weft_call *call = resize->call;
	const struct weft_shape *shape = &call->in[0]->shape;
	struct weft_list axes = weft_attr_list(call, "axes"), scales = read_scales(resize);
	struct weft_list sizes = weft_input_list(call, 3);
	int count = axes.count ? axes.count : shape->rank;
	struct axis *named[WEFT_MAX_RANK];

	weft_call_axes(call, axes, shape->rank);
	if (scales.count + sizes.count != count || (scales.count && sizes.count))
		weft_call_fail(call, "there should be either %d scales or %d sizes", count, count);
	for (int i = 0; i < shape->rank; i++)
		resize->axes[i] = (struct axis){ shape->dims[i], shape->dims[i] };
	for (int i = 0; i < count; i++)
		named[i] = &resize->axes[weft_call_axis(call, axes.count ? axes.items[i]->hint : i,
							shape->rank)];
	resize->by_scale = true;
	for (int i = 0; i < scales.count; i++)
		set_scale(resize, named[i], scales.items[i]);
	if (sizes.count)
		set_sizes(resize, named, sizes);
	if (resize->mapping == CROP)
		read_crop(resize, named, count);
	for (int i = 0; i < count; i++)
		if (is_unchanged(resize, named[i]))
			named[i]->scale = NULL;
}

static struct weft_prim *crop_position(const struct axis *axis, struct weft_prim *i)
{
	struct weft_prim *last = plus(length_as(i, axis->from), -1);
	struct weft_prim *steps = plus(length_as(i, axis->to), -1);
	struct weft_prim *moved = multiply(multiply(i, subtract(axis->end, axis->start)), last);

	return choose(is_zero(steps), multiply(times(add(axis->start, axis->end), 0.5), last),
		      add(multiply(axis->start, last), divide(moved, steps)));
}

/* Where each element of the result lies on the input's axis. */
static struct weft_prim *position_on(const struct resize *resize, const struct axis *axis)
{
	struct weft_ir *ir = resize->call->ir;
	struct weft_prim *i = weft_prim_cast(weft_ramp(ir, axis->to, 0, 1), resize->dtype);
	struct weft_prim *scale = weft_prim_real(ir, axis->scale, resize->dtype);
	struct weft_prim *from = length_as(i, axis->from), *to = length_as(i, axis->to);
	struct weft_prim *exact = resize->by_scale ? multiply(from, scale) : to;
	struct weft_prim *centre = divide(plus(i, 0.5), scale), *offset;
	struct weft_prim *several = less(weft_prim_number(i, 1), to);

	switch (resize->mapping) {
	case HALF_PIXEL:
		return plus(centre, -0.5);
	case HALF_PIXEL_SYMMETRIC:
		/* Unlike ONNX's form of it, this is exact wherever the scale is. */
		offset = times(subtract(from, divide(to, scale)), 0.5);
		return plus(add(offset, centre), -0.5);
	case PYTORCH_HALF_PIXEL:
		return keep_if(several, plus(centre, -0.5), 0);
	case HALF_PIXEL_FOR_NN:
		return centre;
	case ALIGN_CORNERS:
		return keep_if(several, divide(multiply(i, plus(from, -1)), plus(exact, -1)), 0);
	case ASYMMETRIC:
		return divide(i, scale);
	default:
		return crop_position(axis, i);
	}
}

static struct weft_prim *nearest_index(const struct resize *resize, const struct axis *axis)
{
	static const char *const roundings[] = { "round_prefer_floor", "round_prefer_ceil", "floor",
						 "ceil", NULL };
	int rounding = weft_attr_choice(resize->call, "nearest_mode", roundings);
	struct weft_prim *position = position_on(resize, axis), *low = round_down(position), *up;
	struct weft_prim *fraction = subtract(position, low), *half = weft_prim_number(low, 0.5);

	if (resize->old)
		up = weft_prim_with(WEFT_EXPR_LT, weft_prim_real(low->ir, axis->scale, low->dtype),
				    1);
	else if (rounding < 2)
		up = rounding ? at_most(half, fraction) : less(half, fraction);
	else
		up = weft_prim_fill(low->ir, WEFT_BOOL, &low->shape, rounding == 3);
	return move_inside(as_int64(choose(up, round_up(position), low)), axis->from);
}

/* One gather serves each run of axes that change. */
static struct weft_prim *pick_nearest(const struct resize *resize, struct weft_prim *x)
{
	for (int first = 0, end; first < x->shape.rank; first = end + 1) {
		struct weft_prim *index = NULL;

		for (end = first; end < x->shape.rank && resize->axes[end].scale; end++)
			index = weft_ravel(index ? weft_insert_axis(index, end - first) : NULL,
					   nearest_index(resize, &resize->axes[end]),
					   resize->axes[end].from);
		if (index)
			x = weft_prim_gather(weft_merge_axes(x, first, end), index, first);
	}
	return x;
}

static struct weft_prim *interpolate(const struct resize *resize, struct weft_prim *x, int at)
{
	struct weft_call *call = resize->call;
	const struct axis *axis = &resize->axes[at];
	struct weft_filter filter = { resize->mode == CUBIC,
				      weft_attr_float(call, "cubic_coeff_a", -0.75f) };
	bool excludes = weft_attr_int(call, "exclude_outside", 0);
	struct weft_sym_pool *pool = &call->ir->syms;
	struct weft_taps taps;

	if (weft_attr_int(call, "antialias", 0) && !weft_sym_equals(axis->to, 0)) {
		struct weft_sym *scale =
			weft_sym_real(WEFT_SYM_REAL_MIN, axis->scale, weft_sym_number(pool, 1));
		struct weft_sym *reach = weft_sym_real(
			WEFT_SYM_REAL_DIV, weft_sym_number(pool, 1 + filter.cubic), scale);

		filter.scale = weft_prim_real(call->ir, scale, resize->dtype);
		filter.reach = weft_sym_real(WEFT_SYM_TO_INT,
					     weft_sym_real(WEFT_SYM_CEIL, reach, NULL), NULL);
	}
	taps = weft_taps_around(position_on(resize, axis), &filter);
	if (excludes)
		taps.weight = keep_if(is_inside(taps.index, axis->from), taps.weight, 0);
	if (excludes || filter.scale)
		taps.weight = divide(taps.weight,
				     weft_prim_reduce(WEFT_REDUCE_SUM, taps.weight, 1, true));
	taps.index = move_inside(as_int64(taps.index), axis->from);
	return weft_taps_apply(taps, x, at, WEFT_REDUCE_SUM);
}

static struct weft_prim *extrapolate(const struct resize *resize, struct weft_prim *y)
{
	float value = weft_attr_float(resize->call, "extrapolation_value", 0);
	struct weft_prim *outside = weft_prim_fill(y->ir, WEFT_FLOAT32, &(struct weft_shape){ 0 },
						   weft_float_bits(value));

	for (int i = 0; i < y->shape.rank; i++) {
		const struct axis *axis = &resize->axes[i];
		struct weft_prim *position;

		if (!axis->scale)
			continue;
		position = weft_prim_along(position_on(resize, axis), i, y->shape.rank);
		y = choose(equal(position, move_inside(position, axis->from)), y,
			   weft_prim_cast(outside, y->dtype));
	}
	return y;
}

/* Rounds @x to the nearest value of an integer type. */
static struct weft_prim *saturate(struct weft_prim *x, uint32_t dtype)
{
	int bits = 8 * (int)weft_dtype_size(dtype) - !!(WEFT_TYPE_BIT(dtype) & WEFT_SIGNED);

	return clamp(weft_prim_unary(WEFT_EXPR_ROUND, x),
		     WEFT_TYPE_BIT(dtype) & WEFT_SIGNED ? -ldexp(1, bits) : 0, ldexp(1, bits) - 1);
}

static struct weft_prim *resample(const struct resize *resize, struct weft_prim *x)
{
	uint32_t dtype = x->dtype;

	if (resize->mode == NEAREST)
		return pick_nearest(resize, x);
	weft_prim_require_type(x, WEFT_NUMBERS);
	x = weft_as_float(x);
	/* Inner axes first, whose gathers are the slowest, while there are fewer rows. */
	for (int i = x->shape.rank - 1; i >= 0; i--)
		if (resize->axes[i].scale)
			x = interpolate(resize, x, i);
	return WEFT_TYPE_BIT(dtype) & WEFT_FLOATS ? x : saturate(x, dtype);
}

static void lower_resize(struct weft_call *call)
{
	static const char *const modes[] = { "nearest", "linear", "cubic", NULL };
	static const char *const mappings[] = {
		"half_pixel",	      "half_pixel_symmetric",
		"pytorch_half_pixel", "tf_half_pixel_for_nn",
		"align_corners",      "asymmetric",
		"tf_crop_and_resize", NULL,
	};
	struct resize resize = { call, (enum mode)weft_attr_choice(call, "mode", modes), ASYMMETRIC,
				 call->node->opset < 11, .dtype = WEFT_FLOAT32 };
	struct weft_prim *x = call->in[0];
	int last = x->shape.rank - 1, channels = last;

	weft_call_require_rank(call, 0, 1, WEFT_MAX_RANK);
	if (!resize.old)
		resize.mapping = (enum mapping)weft_attr_choice(
			call, "coordinate_transformation_mode", mappings);
	if (x->dtype == WEFT_FLOAT64 && resize.mode != NEAREST)
		resize.dtype = WEFT_FLOAT64;
	read_axes(&resize);

	if (last > 1 && !resize.axes[1].scale && x->shape.dims[1]->hint >= WEFT_MANY_CHANNELS) {
		channels = 1;
		for (int i = 1; i < last; i++)
			resize.axes[i] = resize.axes[i + 1];
		resize.axes[last].scale = NULL;
	}
	x = resample(&resize, weft_prim_move_axis(x, channels, last));
	if (resize.mapping == CROP)
		x = extrapolate(&resize, x);
	weft_call_finish(call, weft_prim_move_axis(x, last, channels));
}

const struct weft_op weft_resize_ops[] = {
	{ "Resize", 10, lower_resize, "any float? f32? i64? -> any",
	  "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
	  "extrapolation_value keep_aspect_ratio_policy mode nearest_mode" },
	{ "Upsample", 7, lower_resize, "any f32? -> any", "mode scales<9", .last_opset = 9 },
	{ 0 },
};
