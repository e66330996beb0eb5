// SPDX-License-Identifier: MIT
/* Fourier transforms, window functions and mel filters. */
#include <math.h>

#include "ops/maths.h"

/* A transform up to this length is one product, and a longer one is split if it has a factor. */
#define MAX_DIRECT 32
/* One product for a longer prime would need too large a table. */
#define MAX_DIRECT_PRIME 512

struct pair {
	struct weft_prim *real;
	struct weft_prim *imaginary; /* NULL for zero */
};

static struct pair product(struct weft_prim *(*op)(struct weft_prim *, struct weft_prim *),
			   struct pair a, struct pair b)
{
	struct pair result = { op(a.real, b.real), op(a.real, b.imaginary) };

	if (a.imaginary) {
		result.real = subtract(result.real, op(a.imaginary, b.imaginary));
		result.imaginary = add(result.imaginary, op(a.imaginary, b.real));
	}
	return result;
}

/* exp(sign * 2 pi i * @steps / period), from float64 to the type of @like. */
static struct pair on_circle(const struct weft_prim *like, struct weft_prim *steps, int64_t period,
			     int sign)
{
	struct weft_prim *angle = times(steps, sign * 2 * M_PI / (double)period);

	return (struct pair){ weft_prim_cast(weft_prim_unary(WEFT_EXPR_COS, angle), like->dtype),
			      weft_prim_cast(weft_prim_unary(WEFT_EXPR_SIN, angle), like->dtype) };
}

/* exp(sign * 2 pi i * row * column / period), as [rows, columns]. */
static struct pair roots(const struct weft_prim *like, int64_t rows, int64_t columns,
			 int64_t period, int sign)
{
	struct weft_ir *ir = like->ir;
	struct weft_prim *row = weft_ramp(ir, weft_ir_int(ir, rows), 0, 2), *angle;
	struct weft_prim *column = weft_ramp(ir, weft_ir_int(ir, columns), 1, 2);

	angle = multiply(weft_prim_cast(row, WEFT_FLOAT64), weft_prim_cast(column, WEFT_FLOAT64));
	return on_circle(like, weft_prim_with(WEFT_EXPR_REM, angle, (double)period), period, sign);
}

/* @x as [n, @rows, @columns], with those two axes then swapped if @swap, and with n merged in. */
static struct pair regroup(struct pair x, struct weft_sym *n, int64_t rows, int64_t columns,
			   bool swap)
{
	struct weft_prim **parts[] = { &x.real, &x.imaginary };
	struct weft_ir *ir = x.real->ir;

	for (size_t i = 0; i < ARRAY_SIZE(parts) && *parts[i]; i++) {
		*parts[i] = weft_prim_reshape(
			*parts[i], WEFT_SHAPE(n, weft_ir_int(ir, rows), weft_ir_int(ir, columns)));
		*parts[i] = weft_prim_move_axis(*parts[i], 1, 1 + swap);
	}
	return x;
}

/* exp(sign * pi i * k * k / length), for each k of @index. */
static struct pair chirp(const struct weft_prim *like, struct weft_prim *index, int64_t length,
			 int sign)
{
	struct weft_prim *steps = multiply(index, index);

	steps = weft_prim_with(WEFT_EXPR_REM, steps, 2.0 * (double)length);
	return on_circle(like, weft_prim_cast(steps, WEFT_FLOAT64), 2 * length, sign);
}

static struct pair with_length(struct pair x, struct weft_sym *length)
{
	struct weft_sym *zero = weft_ir_int(x.real->ir, 0);

	return (struct pair){ weft_crop_or_pad(x.real, 2, zero, length, 0),
			      weft_crop_or_pad(x.imaginary, 2, zero, length, 0) };
}

static struct pair transform(struct pair x, int sign);

/* Bluestein's form: a convolution with a chirp, by transforms whose length is a power of two. */
static struct pair transform_prime(struct pair x, int sign)
{
	struct weft_ir *ir = x.real->ir;
	struct weft_sym *length = x.real->shape.dims[2], *padded;
	struct pair twist = chirp(x.real, weft_ramp(ir, length, 2, 3), length->hint, sign), filter;
	struct weft_prim *distance;
	int64_t size = 1;

	while (size < 2 * length->hint - 1)
		size *= 2;
	padded = weft_ir_int(ir, size);
	distance = weft_ramp(ir, padded, 2, 3);
	distance = minimum(distance, plus(negate(distance), (double)size));
	filter = transform(chirp(x.real, distance, length->hint, -sign), -1);
	filter = (struct pair){ over(filter.real, (double)size),
				over(filter.imaginary, (double)size) };

	x = transform(with_length(product(multiply, x, twist), padded), -1);
	x = transform(product(multiply, x, filter), 1);
	return product(multiply, with_length(x, length), twist);
}

/* The transform of the last axis of @x, which has three, by Cooley and Tukey's splitting. */
static struct pair transform(struct pair x, int sign)
{
	struct weft_ir *ir = x.real->ir;
	struct weft_shape shape = x.real->shape;
	struct weft_sym *count = weft_shape_product(ir, &shape, 0, 2);
	int64_t length = shape.dims[2]->hint, rows = (int64_t)sqrt((double)length), columns;

	while (rows > 1 && length % rows)
		rows--;
	if (length > MAX_DIRECT_PRIME && rows == 1)
		return transform_prime(x, sign);
	if (length <= MAX_DIRECT || rows == 1)
		return product(weft_matrix_product, x, roots(x.real, length, length, length, sign));

	columns = length / rows;
	x = transform(regroup(x, count, rows, columns, true), sign);
	x = product(multiply, x, roots(x.real, columns, rows, length, sign));
	x = transform(regroup(x, count, columns, rows, true), sign);
	x = regroup(x, count, rows, columns, true);
	return (struct pair){ weft_prim_reshape(x.real, &shape),
			      weft_prim_reshape(x.imaginary, &shape) };
}

/* The bins past the middle that @x[..., bins, 2] leaves out mirror those before it. */
static struct weft_prim *whole_spectrum(struct weft_prim *x, int64_t length)
{
	int axis = x->shape.rank - 2;
	struct weft_prim *mirror, *parts[2];

	x = weft_crop_or_pad(x, axis, weft_ir_int(x->ir, 0), weft_ir_int(x->ir, length / 2 + 1), 0);
	mirror = weft_reverse(weft_narrow(x, axis, 1, (length - 1) / 2), axis);
	parts[0] = weft_take(mirror, axis + 1, 0);
	parts[1] = negate(weft_take(mirror, axis + 1, 1));
	return weft_join(x, weft_stack(parts, 2, axis + 1), axis);
}

/* Transforms @x[..., n, 1 or 2], cut or padded to @length. */
static struct weft_prim *fourier(struct weft_call *call, struct weft_prim *x, int64_t length,
				 bool inverse, bool onesided)
{
	int axis = x->shape.rank - 2;
	int64_t nr_parts = weft_sym_fix(weft_prim_dim(x, -1));
	struct pair pair = { 0 };
	struct weft_prim *y;

	if (nr_parts != 1 && nr_parts != 2)
		weft_call_fail(call, "the last axis of %s should have 1 or 2 elements",
			       weft_prim_text(call->in[0]));
	if (length < 1 || length > INT32_MAX)
		weft_call_fail(call, "a transform cannot have length %lld", (long long)length);
	if (inverse && onesided && nr_parts == 1)
		weft_call_fail(call, "a one-sided inverse needs complex input");
	/* float64 keeps the bins that cancel near zero, and costs little for one short product. */
	x = length <= MAX_DIRECT ? weft_prim_cast(x, WEFT_FLOAT64) : weft_widen(x);
	if (inverse && onesided)
		x = whole_spectrum(x, length);
	x = weft_crop_or_pad(x, axis, weft_ir_int(call->ir, 0), weft_ir_int(call->ir, length), 0);

	pair.real = weft_take(x, axis + 1, 0);
	pair.imaginary = nr_parts == 2 ? weft_take(x, axis + 1, 1) : NULL;
	x = pair.real;
	pair = regroup(pair, weft_shape_product(call->ir, &x->shape, 0, axis), 1, length, false);
	pair = transform(pair, inverse ? 1 : -1);
	y = weft_insert_axis(weft_prim_reshape(pair.real, &x->shape), axis + 1);
	if (!inverse || !onesided)
		y = weft_join(y, weft_prim_reshape(pair.imaginary, &y->shape), axis + 1);
	if (inverse)
		return over(y, (double)length);
	return onesided ? weft_narrow(y, axis, 0, length / 2 + 1) : y;
}

static void lower_dft(struct weft_call *call)
{
	bool inverse = weft_attr_int(call, "inverse", 0);
	bool onesided = weft_attr_int(call, "onesided", 0);
	struct weft_prim *x = call->in[0];
	int last = x->shape.rank - 2, axis;
	int64_t length, named = call->node->opset < 20 ? weft_attr_int(call, "axis", 1) : -2;

	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	if (call->in[2])
		named = weft_sym_fix(weft_input_integer(call, 2));
	axis = weft_call_axis(call, named, x->shape.rank);
	if (axis > last)
		weft_call_fail(call, "the last axis holds the parts of complex numbers");
	length = weft_sym_fix(call->in[1] ? weft_input_integer(call, 1) : x->shape.dims[axis]);
	if (!call->in[1] && inverse && onesided)
		length = 2 * (length - 1);
	x = fourier(call, weft_prim_move_axis(x, axis, last), length, inverse, onesided);
	weft_call_finish(call, weft_prim_move_axis(x, last, axis));
}

static void lower_stft(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *window = call->in[2], *index;
	struct weft_sym *step = weft_input_integer(call, 1), *length, *room;

	weft_call_require_rank(call, 0, 2, 3);
	/* PyTorch leaves out the last axis of a real signal. */
	if (x->shape.rank == 2)
		x = weft_insert_axis(x, 2);
	if (window)
		weft_call_require_rank(call, 2, 1, 1);
	length = call->in[3] ? weft_input_integer(call, 3) :
		 window	     ? window->shape.dims[0] :
			       x->shape.dims[1];
	weft_call_require_shape(call, 2, WEFT_SHAPE(length));
	room = weft_sym_sub(x->shape.dims[1], length);
	if (weft_sym_below(step, 1) || weft_sym_below(room, 0))
		weft_call_fail(call, "%s has no frames of %lld with a step of %lld",
			       weft_prim_text(x), (long long)length->hint, (long long)step->hint);

	index = weft_ramp(call->ir, weft_sym_affine(weft_sym_div(room, step), 1, 1), 0, 2);
	x = weft_prim_gather(x, weft_ravel(index, weft_ramp(call->ir, length, 1, 2), step), 1);
	if (window)
		x = multiply(weft_widen(x), weft_prim_along(weft_widen(window), 0, 2));
	weft_call_finish(call, fourier(call, x, weft_sym_fix(length), false,
				       weft_attr_int(call, "onesided", 1)));
}

static struct weft_prim *as_double(struct weft_prim *x)
{
	return weft_prim_cast(x, WEFT_FLOAT64);
}

static void finish_as_asked(struct weft_call *call, struct weft_prim *y)
{
	call->out[0] = weft_prim_cast(y, weft_attr_type(call, "output_datatype", WEFT_FLOAT32));
}

static void lower_window(struct weft_call *call)
{
	static const double terms[][3] = {
		{ 0.5, -0.5, 0 },
		{ 25.0 / 46, -21.0 / 46, 0 },
		{ 0.42, -0.5, 0.08 },
	};
	const double *term = terms[call->node->op->variant];
	struct weft_sym *size = weft_input_integer(call, 0);
	struct weft_sym *period = weft_sym_affine(size, 1, -!weft_attr_int(call, "periodic", 1));
	struct weft_prim *angle = as_double(weft_ramp(call->ir, size, 0, 1)), *y;

	angle = divide(times(angle, 2 * M_PI), length_as(angle, period));
	y = add(times(weft_prim_unary(WEFT_EXPR_COS, angle), term[1]),
		times(weft_prim_unary(WEFT_EXPR_COS, times(angle, 2)), term[2]));
	finish_as_asked(call, plus(y, term[0]));
}

/* The mel scale, but for its constant factor, which cancels. */
static struct weft_prim *pitch_of(struct weft_call *call, int index)
{
	return weft_prim_unary(WEFT_EXPR_LOG1P,
			       over(as_double(weft_input_scalar(call, index)), 700));
}

static void lower_mel(struct weft_call *call)
{
	struct weft_ir *ir = call->ir;
	struct weft_sym *count = weft_input_integer(call, 0), *length = weft_input_integer(call, 1);
	struct weft_sym *nr_edges = weft_sym_affine(count, 1, 2);
	struct weft_sym *nr_bins = weft_sym_affine(weft_sym_div(length, weft_ir_int(ir, 2)), 1, 1);
	struct weft_prim *edges = as_double(weft_ramp(ir, nr_edges, 1, 2)), *edge[3], *rise, *fall;
	struct weft_prim *bin = as_double(weft_ramp(ir, nr_bins, 0, 2)), *low = pitch_of(call, 3);

	edges = multiply(edges, divide(subtract(pitch_of(call, 4), low), length_as(low, nr_edges)));
	edges = times(weft_prim_unary(WEFT_EXPR_EXPM1, add(edges, low)), 700);
	edges = multiply(edges, length_as(low, weft_sym_affine(length, 1, 1)));
	edges = round_down(divide(edges, as_double(weft_input_scalar(call, 2))));
	for (int i = 0; i < 3; i++)
		edge[i] = weft_prim_slice(edges, 1, weft_ir_int(ir, i), count, 1);

	/* A side of no width divides by zero, and its minus infinity is then raised to 0. */
	rise = divide(subtract(bin, edge[0]), subtract(edge[1], edge[0]));
	fall = divide(subtract(edge[2], bin), subtract(edge[2], edge[1]));
	rise = weft_prim_with(WEFT_EXPR_MAX, choose(less(bin, edge[1]), rise, fall), 0);
	finish_as_asked(call, keep_if(invert(equal(bin, edge[1])), rise, 1));
}

const struct weft_op weft_signal_ops[] = {
	{ "DFT", 17, lower_dft, "float index? i64? -> float", "axis<20 inverse onesided" },
	{ "STFT", 17, lower_stft, "float index float? index? -> float", "onesided" },
	{ "HannWindow", 17, lower_window, "index -> number", "output_datatype:type periodic", 0 },
	{ "HammingWindow", 17, lower_window, "index -> number", "output_datatype:type periodic",
	  1 },
	{ "BlackmanWindow", 17, lower_window, "index -> number", "output_datatype:type periodic",
	  2 },
	{ "MelWeightMatrix", 17, lower_mel, "index index index float float -> number",
	  "output_datatype:type" },
	{ 0 },
};
