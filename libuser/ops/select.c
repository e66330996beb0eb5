// SPDX-License-Identifier: MIT
/* Operators that choose elements by their values, so that data may decide a result's length. */
#include <math.h>

#include "ops/maths.h"

static struct weft_prim *head(struct weft_prim *x, int axis, struct weft_sym *length)
{
	return weft_prim_slice(x, axis, weft_ir_int(x->ir, 0), length, 1);
}

static struct weft_prim *count_marks(struct weft_prim *marks)
{
	return weft_prim_reduce(WEFT_REDUCE_SUM, as_int64(marks), 1, false);
}

/* The elements of the vector @values that are marked. */
static struct weft_prim *compact(struct weft_call *call, struct weft_prim *marks,
				 struct weft_prim *values)
{
	struct weft_sym *length = marks->shape.dims[0], *count;
	struct weft_prim *slot = weft_prim_scan(WEFT_REDUCE_SUM, as_int64(marks), 0, true, false);
	struct weft_prim *packed = weft_zeros(values, WEFT_SHAPE(weft_sym_affine(length, 1, 1)));

	/* The others go to a spare slot at the end. */
	slot = choose(marks, slot, weft_scalar(call->ir, length));
	packed = weft_prim_scatter(WEFT_SCATTER_SET, packed, slot, values, 0);
	count = weft_call_measure(call, count_marks(marks), &packed);
	return head(packed, 0, count);
}

static struct weft_prim *marked_positions(struct weft_call *call, struct weft_prim *marks)
{
	return compact(call, marks, weft_prim_index(call->ir, &marks->shape, 0));
}

/* Row-major positions in @shape as coordinates, which lie along a new @axis. */
static struct weft_prim *coordinates(struct weft_prim *flat, const struct weft_shape *shape,
				     int axis)
{
	struct weft_prim *parts[WEFT_MAX_RANK];

	if (!shape->rank)
		return weft_narrow(weft_insert_axis(flat, axis), axis, 0, 0);
	for (int i = 0; i < shape->rank; i++)
		parts[i] = weft_unravel(flat, shape, i);
	return weft_stack(parts, (uint32_t)shape->rank, axis);
}

static void lower_non_zero(struct weft_call *call)
{
	struct weft_prim *marks = weft_flatten(weft_prim_cast(call->in[0], WEFT_BOOL));

	call->out[0] = coordinates(marked_positions(call, marks), &call->in[0]->shape, 0);
}

/* The axis that the node names. If it names none, *@x is flattened. */
static int axis_or_flat(struct weft_call *call, struct weft_prim **x)
{
	if (weft_attr(call, "axis", WEFT_ATTRIBUTE_INTS))
		return weft_call_axis(call, weft_attr_required(call, "axis"), (*x)->shape.rank);
	*x = weft_flatten(*x);
	return 0;
}

static void lower_compress(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *marks = call->in[1];
	int axis = axis_or_flat(call, &x);

	weft_call_require_rank(call, 1, 1, 1);
	marks = head(marks, 0, weft_sym_min(marks->shape.dims[0], x->shape.dims[axis]));
	call->out[0] = weft_prim_gather(x, marked_positions(call, marks), axis);
}

static void lower_top_k(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *order;
	int axis = weft_call_axis(call, weft_attr_int(call, "axis", -1), x->shape.rank);
	struct weft_sym *count = call->node->opset < 10 ?
					 weft_ir_int(call->ir, weft_attr_required(call, "k")) :
					 weft_input_integer(call, 1);

	order = weft_prim_sort(x, axis, count, weft_attr_int(call, "largest", 1));
	call->out[0] = weft_prim_gather_elements(x, order, axis);
	weft_call_offer(call, 1, order);
}

/* The order of @rows as words, by a stable sort on each column from the last. */
static struct weft_prim *sort_rows(struct weft_call *call, struct weft_prim *rows)
{
	struct weft_sym *length = rows->shape.dims[0];
	struct weft_prim *order = weft_ramp(call->ir, length, 0, 1);

	for (uint32_t i = weft_call_unroll(call, rows->shape.dims[1]); i--;) {
		struct weft_prim *keys = weft_prim_gather(weft_take(rows, 1, i), order, 0);

		order = weft_prim_gather(order, weft_prim_sort(keys, 0, length, false), 0);
	}
	return order;
}

/* Which of the sorted @rows differ from the one before. NaNs count as equal. */
static struct weft_prim *find_changes(struct weft_prim *rows)
{
	struct weft_prim *position = weft_ramp(rows->ir, rows->shape.dims[0], 0, 1), *same;
	struct weft_prim *previous =
		weft_prim_gather(rows, weft_prim_with(WEFT_EXPR_MAX, plus(position, -1), 0), 0);

	same = either(equal(rows, previous), both(is_nan(rows), is_nan(previous)));
	return either(is_zero(position), invert(weft_prim_reduce(WEFT_REDUCE_MIN, same, 2, false)));
}

static void lower_unique(struct weft_call *call)
{
	enum {
		FIRST,
		INVERSE,
		COUNTS
	};
	struct weft_prim *x = call->in[0], *rows, *order, *changes, *group, *ramp, *zeros;
	int axis = axis_or_flat(call, &x);
	struct weft_sym *length = x->shape.dims[axis], *count;
	struct weft_prim *parts[3], *table;

	rows = weft_merge_axes(weft_prim_move_axis(x, axis, 0), 1, x->shape.rank);
	order = sort_rows(call, rows);
	changes = find_changes(weft_prim_gather(rows, order, 0));
	group = plus(weft_prim_scan(WEFT_REDUCE_SUM, as_int64(changes), 0, false, false), -1);
	ramp = weft_ramp(call->ir, length, 0, 1);
	zeros = weft_zeros(ramp, &ramp->shape);

	/* All three have an element per row for now, with the groups that do not exist last. */
	parts[FIRST] = weft_prim_scatter(WEFT_SCATTER_MIN, add(zeros, length_as(ramp, length)),
					 group, order, 0);
	parts[INVERSE] = weft_prim_scatter(WEFT_SCATTER_SET, zeros, order, group, 0);
	if (!weft_attr_int(call, "sorted", 1)) {
		order = weft_prim_sort(parts[FIRST], 0, length, false);
		parts[FIRST] = weft_prim_gather(parts[FIRST], order, 0);
		parts[INVERSE] =
			weft_prim_gather(weft_prim_scatter(WEFT_SCATTER_SET, zeros, order, ramp, 0),
					 parts[INVERSE], 0);
	}
	parts[COUNTS] =
		weft_prim_scatter(WEFT_SCATTER_ADD, zeros, parts[INVERSE], plus(zeros, 1), 0);
	table = weft_stack(parts, 3, 0);

	count = weft_call_measure(call, count_marks(changes), &table);
	order = head(weft_take(table, 0, FIRST), 0, count);
	call->out[0] = weft_prim_gather(x, order, axis);
	weft_call_offer(call, 1, order);
	weft_call_offer(call, 2, weft_prim_reshape(weft_take(table, 0, INVERSE), &ramp->shape));
	weft_call_offer(call, 3, head(weft_take(table, 0, COUNTS), 0, count));
}

/* @boxes[batch, n, 4] as their low corner, then their high one. */
static struct weft_prim *corners_of(struct weft_call *call, struct weft_prim *boxes)
{
	struct weft_prim *a = weft_narrow(boxes, 2, 0, 2), *b = weft_narrow(boxes, 2, 2, 2);

	if (weft_attr_int(call, "center_point_box", 0))
		return weft_join(subtract(a, times(b, 0.5)), add(a, times(b, 0.5)), 2);
	return weft_join(minimum(a, b), maximum(a, b), 2);
}

/* An optional scalar, which exporters also leave out by making it empty. */
static struct weft_prim *setting(struct weft_call *call, int index)
{
	struct weft_prim *x = call->in[index];

	return x && !weft_sym_equals(weft_flatten(x)->shape.dims[0], 0) ?
		       weft_input_scalar(call, index) :
		       NULL;
}

static void lower_suppression(struct weft_call *call)
{
	struct weft_prim *limit = setting(call, 2), *overlap = setting(call, 3);
	struct weft_prim *scores = call->in[1], *least = setting(call, 4), *order, *marks, *boxes;
	const struct weft_shape *shape = &scores->shape;
	struct weft_prim *batch, *class;
	struct weft_ir *ir = call->ir;

	weft_call_require_rank(call, 1, 3, 3);
	weft_call_require_shape(call, 0,
				WEFT_SHAPE(shape->dims[0], shape->dims[2], weft_ir_int(ir, 4)));
	batch = weft_ramp(ir, shape->dims[0], 0, 3);
	class = weft_ravel(batch, weft_ramp(ir, shape->dims[1], 1, 3), shape->dims[1]);
	/* A box with no score must not suppress one that has. */
	order = weft_prim_sort(keep_if(equal(scores, scores), scores, -INFINITY), 2, shape->dims[2],
			       true);
	boxes = weft_prim_gather(weft_merge_axes(corners_of(call, call->in[0]), 0, 2),
				 weft_ravel(batch, order, shape->dims[2]), 0);
	marks = least ? less(least, weft_prim_gather_elements(scores, order, 2)) :
			weft_prim_fill(ir, WEFT_BOOL, shape, true);
	marks = weft_prim_suppress(marks, boxes, overlap ? overlap : weft_prim_number(boxes, 0),
				   limit ? limit : weft_prim_number(order, 0));
	order = weft_flatten(weft_ravel(class, order, shape->dims[2]));
	call->out[0] = coordinates(compact(call, weft_flatten(marks), order), shape, 1);
}

const struct weft_op weft_select_ops[] = {
	{ "NonZero", 9, lower_non_zero, "any -> i64" },
	{ "Compress", 9, lower_compress, "any bool -> any", "axis" },
	{ "TopK", 1, lower_top_k, "number i64? -> number i64", "axis k<10 largest sorted" },
	{ "Unique", 11, lower_unique, "any -> any i64? i64? i64?", "axis sorted" },
	{ "NonMaxSuppression", 10, lower_suppression, "f32 f32 i64? f32? f32? -> i64",
	  "center_point_box" },
	{ 0 },
};
