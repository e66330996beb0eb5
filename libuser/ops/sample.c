// SPDX-License-Identifier: MIT
/* Interpolation, and the operators that sample images at computed positions. */
#include "ops/sample.h"

#include "ops/maths.h"

/* Up to here each tap is a gather of its own, so that only a few are in memory at once. */
#define MAX_UNROLLED_TAPS 64

static struct weft_prim *cubic_weight(struct weft_prim *d, double a)
{
	struct weft_prim *near, *far;

	near = plus(multiply(multiply(plus(times(d, a + 2), -(a + 3)), d), d), 1);
	far = plus(multiply(plus(multiply(plus(times(d, a), -5 * a), d), 8 * a), d), -4 * a);
	far = choose(at_most(weft_prim_number(d, 2), d), weft_prim_number(d, 0), far);
	return choose(weft_prim_with(WEFT_EXPR_LE, d, 1), near, far);
}

struct weft_taps weft_taps_around(struct weft_prim *position, const struct weft_filter *filter)
{
	struct weft_ir *ir = position->ir;
	struct weft_sym *reach = filter->scale ? filter->reach : weft_ir_int(ir, 1 + filter->cubic);
	struct weft_prim *offset = weft_ramp(ir, weft_sym_affine(reach, 2, 0), 0, 2), *distance;
	struct weft_taps taps = { 0 };

	offset = plus(subtract(weft_prim_cast(offset, position->dtype), length_as(position, reach)),
		      1);
	taps.index = add(round_down(position), offset);
	distance = magnitude(subtract(taps.index, position));
	if (filter->scale)
		distance = multiply(distance, filter->scale);
	taps.weight = filter->cubic ? cubic_weight(distance, filter->slope) :
				      weft_prim_with(WEFT_EXPR_MAX, plus(negate(distance), 1), 0);
	return taps;
}

/* @op of each row of @outer with each of @inner, in one list. One of the two may be NULL. */
static struct weft_prim *cross(uint32_t op, struct weft_prim *outer, struct weft_prim *inner,
			       const struct weft_shape *shape)
{
	if (outer && inner)
		inner = weft_prim_binary(op, weft_insert_axis(outer, 1), inner);
	else if (outer)
		inner = weft_insert_axis(outer, 1);
	return weft_merge_axes(weft_prim_expand(inner, shape), 0, 2);
}

struct weft_taps weft_taps_nest(struct weft_taps outer, struct weft_taps inner,
				struct weft_sym *length)
{
	const struct weft_shape *shape = WEFT_SHAPE(
		outer.index->shape.dims[0], inner.index->shape.dims[0], inner.index->shape.dims[1]);
	struct weft_prim *start = multiply(outer.index, length_as(outer.index, length));
	struct weft_taps taps = { 0 };

	taps.index = cross(WEFT_EXPR_ADD, start, move_inside(as_int64(inner.index), length), shape);
	if (outer.weight || inner.weight)
		taps.weight = cross(WEFT_EXPR_MUL, outer.weight, inner.weight, shape);
	if (outer.inside || inner.inside)
		taps.inside = cross(WEFT_EXPR_AND, outer.inside, inner.inside, shape);
	return taps;
}

/* A member of the taps, or row @k of it if that is not negative, lined up with @values. */
static struct weft_prim *line_up(struct weft_prim *member, int64_t k, int trailing)
{
	if (k >= 0)
		member = weft_take(member, 0, k);
	while (trailing--)
		member = weft_insert_axis(member, member->shape.rank);
	return member;
}

static struct weft_prim *weighted(struct weft_taps taps, struct weft_prim *x, int axis, int64_t k)
{
	struct weft_prim *values = weft_prim_gather(x, line_up(taps.index, k, 0), axis);
	int trailing = x->shape.rank - 1 - axis;

	if (taps.inside)
		values = keep_if(line_up(taps.inside, k, trailing), values, 0);
	if (taps.weight)
		values = multiply(values,
				  line_up(weft_prim_cast(taps.weight, x->dtype), k, trailing));
	return values;
}

struct weft_prim *weft_taps_apply(struct weft_taps taps, struct weft_prim *x, int axis, uint32_t op)
{
	struct weft_sym *count = taps.index->shape.dims[0];
	struct weft_prim *result;

	if (!weft_sym_is_const(count) || !count->hint || count->hint > MAX_UNROLLED_TAPS)
		return weft_prim_reduce(op, weighted(taps, x, axis, -1), 1u << axis, false);
	result = weighted(taps, x, axis, 0);
	for (int64_t k = 1; k < count->hint; k++)
		result = weft_prim_binary(op == WEFT_REDUCE_SUM ? WEFT_EXPR_ADD : WEFT_EXPR_MAX,
					  result, weighted(taps, x, axis, k));
	return result;
}

struct weft_prim *weft_pixel_rows(struct weft_prim *x)
{
	int last = x->shape.rank - 1;

	return weft_merge_axes(weft_prim_move_axis(weft_as_float(x), 1, last), 0, last);
}

enum grid_padding {
	GRID_ZEROS,
	GRID_BORDER,
	GRID_REFLECTION
};

/* Folds @index back and forth between the ends of an axis. */
static struct weft_prim *reflect(struct weft_prim *index, struct weft_sym *length, bool aligned)
{
	struct weft_prim *span = length_as(index, weft_sym_affine(length, 1, -aligned)), *phase;
	double low = aligned ? 0 : -0.5;

	phase = modulo(magnitude(plus(index, -low)), times(span, 2));
	return plus(subtract(span, magnitude(subtract(phase, span))), low);
}

/* @unit goes from -1 to 1 across an axis of @length. */
static struct weft_taps grid_taps(struct weft_call *call, struct weft_prim *unit,
				  struct weft_sym *length)
{
	static const char *const paddings[] = { "zeros", "border", "reflection", NULL };
	static const char *const modes[] = { "linear", "nearest", "cubic", "bilinear",
					     "",       "bicubic", NULL };
	int padding = weft_attr_choice(call, "padding_mode", paddings);
	int mode = weft_attr_choice(call, "mode", modes) % 3;
	bool aligned = weft_attr_int(call, "align_corners", 0);
	struct weft_prim *size = length_as(unit, length), *position;
	struct weft_taps taps = { 0 };

	if (aligned)
		position = multiply(times(plus(unit, 1), 0.5), plus(size, -1));
	else
		position = times(plus(multiply(plus(unit, 1), size), -1), 0.5);
	if (mode == 1)
		taps.index = weft_insert_axis(weft_prim_unary(WEFT_EXPR_ROUND, position), 0);
	else
		taps = weft_taps_around(position, &(struct weft_filter){ mode == 2, -0.75 });
	if (padding == GRID_ZEROS)
		taps.inside = is_inside(taps.index, length);
	else if (padding == GRID_REFLECTION)
		taps.index = reflect(taps.index, length, aligned);
	return taps;
}

static void lower_grid_sample(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *grid = weft_widen(call->in[1]), *y;
	int rank = x->shape.rank, count = rank - 2;
	struct weft_shape points = grid->shape;
	struct weft_taps taps = { 0 };

	weft_call_require_rank(call, 0, 3, WEFT_MAX_RANK);
	weft_call_require_rank(call, 1, rank, rank);
	points.dims[0] = x->shape.dims[0];
	points.dims[rank - 1] = weft_ir_int(call->ir, count);
	weft_call_require_shape(call, 1, &points);
	points.rank--;

	grid = weft_merge_axes(grid, 0, rank - 1);
	taps.index = weft_merge_axes(weft_prim_index(call->ir, &points, 0), 0, points.rank);
	taps.index = weft_insert_axis(taps.index, 0);
	for (int i = 0; i < count; i++) {
		struct weft_prim *unit = weft_take(grid, 1, count - 1 - i);
		struct weft_sym *length = x->shape.dims[2 + i];

		taps = weft_taps_nest(taps, grid_taps(call, unit, length), length);
	}
	if (x->shape.dims[1]->hint >= WEFT_MANY_CHANNELS) {
		y = weft_taps_apply(taps, weft_pixel_rows(x), 0, WEFT_REDUCE_SUM);
		y = weft_prim_move_axis(weft_split_axis(y, 0, &points), rank - 1, 1);
	} else {
		x = weft_merge_axes(weft_prim_move_axis(weft_as_float(x), 1, 0), 1, rank);
		y = weft_taps_apply(taps, x, 1, WEFT_REDUCE_SUM);
		y = weft_prim_move_axis(weft_split_axis(y, 1, &points), 0, 1);
	}
	weft_call_finish(call, y);
}

static void lower_affine_grid(struct weft_call *call)
{
	struct weft_prim *theta = weft_widen(call->in[0]), *grid;
	bool aligned = weft_attr_int(call, "align_corners", 0);
	struct weft_list size = weft_input_list(call, 1);
	int count = size.count - 2;

	if (count != 2 && count != 3)
		weft_call_fail(call, "the size should have 4 or 5 values, not %d", size.count);
	weft_call_require_shape(call, 0,
				WEFT_SHAPE(size.items[0], weft_ir_int(call->ir, count),
					   weft_ir_int(call->ir, count + 1)));
	for (int i = 0; i < count; i++)
		theta = weft_insert_axis(theta, 1);
	grid = weft_take(theta, count + 2, count);
	for (int i = 0; i < count; i++) {
		struct weft_sym *length = size.items[2 + i];
		struct weft_sym *steps = weft_sym_max(weft_sym_affine(length, 1, -aligned),
						      weft_ir_int(call->ir, 1));
		struct weft_prim *unit = weft_ramp(call->ir, length, 1 + i, count + 2);

		unit = plus(times(weft_prim_cast(unit, theta->dtype), 2), !aligned);
		unit = plus(divide(unit, length_as(unit, steps)), -1);
		grid = add(grid, multiply(unit, weft_take(theta, count + 2, count - 1 - i)));
	}
	weft_call_finish(call, grid);
}

const struct weft_op weft_sample_ops[] = {
	{ "GridSample", 16, lower_grid_sample, "any@channels float -> any@channels",
	  "align_corners mode padding_mode" },
	{ "AffineGrid", 20, lower_affine_grid, "float i64 -> float", "align_corners" },
	{ 0 },
};
