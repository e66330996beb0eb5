// SPDX-License-Identifier: MIT
/* Operators that read a shape, change one, or make a tensor from one. */
#include "ops/maths.h"

static void lower_identity(struct weft_call *call)
{
	call->out[0] = call->in[0];
}

static void lower_has_element(struct weft_call *call)
{
	call->out[0] =
		weft_prim_fill(call->ir, WEFT_BOOL, &(struct weft_shape){ 0 }, !!call->in[0]);
}

/* Whether input @index, a scalar, is other than zero; or @fallback if it is absent. */
static bool is_set(struct weft_call *call, int index, bool fallback)
{
	if (!weft_input_scalar(call, index))
		return fallback;
	return !weft_sym_equals(weft_input_reals(call, index).items[0], 0);
}

static void lower_dropout(struct weft_call *call)
{
	struct weft_prim *x = call->in[0];

	if ((is_set(call, 2, false) && is_set(call, 1, true)) ||
	    (call->node->opset < 7 && !weft_attr_int(call, "is_test", 0)))
		weft_call_refuse(call, "training mode is not supported");
	call->out[0] = x;
	weft_call_offer(call, 1,
			weft_prim_cast(weft_prim_fill(call->ir, WEFT_BOOL, &x->shape, true),
				       call->node->opset < 10 ? x->dtype : WEFT_BOOL));
}

static int clamp_axis(int64_t axis, int rank)
{
	if (axis < 0)
		return axis < -rank ? 0 : (int)(axis + rank);
	return axis > rank ? rank : (int)axis;
}

static void lower_shape(struct weft_call *call)
{
	struct weft_shape *of = &call->in[0]->shape;
	int start = clamp_axis(weft_attr_int(call, "start", 0), of->rank);
	int end = clamp_axis(weft_attr_int(call, "end", of->rank), of->rank);
	struct weft_shape shape = { 1, { weft_ir_int(call->ir, end > start ? end - start : 0) } };

	call->out[0] = weft_prim_known(call->ir, WEFT_INT64, &shape, of->dims + start);
}

static void lower_size(struct weft_call *call)
{
	const struct weft_shape *of = &call->in[0]->shape;
	struct weft_sym *size = weft_shape_product(call->ir, of, 0, of->rank);

	call->out[0] = weft_prim_known(call->ir, WEFT_INT64, &(struct weft_shape){ 0 }, &size);
}

/* Sets the length that was given as -1, and is 1 so far, to what the others leave of @x. */
static void infer_length(struct weft_prim *x, struct weft_shape *shape, int axis)
{
	struct weft_sym *total = weft_shape_product(x->ir, &x->shape, 0, x->shape.rank);
	struct weft_sym *rest = weft_shape_product(x->ir, shape, 0, shape->rank);
	struct weft_prim wanted = { .dtype = x->dtype, .shape = *shape, .ir = x->ir };
	bool any_fits = weft_sym_equals(rest, 0);

	shape->dims[axis] = weft_sym_div(total, rest);
	wanted.shape.dims[axis] = weft_ir_int(x->ir, WEFT_DYNAMIC);
	if (any_fits || !weft_sym_equal(weft_sym_mul(shape->dims[axis], rest), total))
		weft_ir_fail(x->ir, -EINVAL, "cannot reshape %s to %s%s", weft_prim_text(x),
			     weft_prim_text(&wanted),
			     any_fits ? ": a length of -1 cannot be inferred beside one of 0" : "");
}

static void lower_reshape(struct weft_call *call)
{
	bool zero_copies = !weft_attr_int(call, "allowzero", 0);
	struct weft_shape shape = weft_input_shape(call, 1);
	struct weft_prim *x = call->in[0];
	int inferred = -1;

	for (int i = 0; i < shape.rank; i++) {
		struct weft_sym **dim = &shape.dims[i];

		if (weft_sym_below(*dim, 0)) {
			if (inferred >= 0 || !weft_sym_equals(*dim, -1))
				weft_call_fail(call,
					       "a shape may have only one negative length, -1");
			inferred = i;
			*dim = weft_ir_int(call->ir, 1);
		} else if (i < x->shape.rank && weft_sym_same(*dim, x->shape.dims[i])) {
			continue; /* right whether it is zero or not */
		} else if (zero_copies && weft_sym_equals(*dim, 0)) {
			if (i >= x->shape.rank)
				weft_call_fail(call, "%s has no axis %d to copy", weft_prim_text(x),
					       i);
			*dim = x->shape.dims[i];
		}
	}
	if (inferred >= 0)
		infer_length(x, &shape, inferred);
	call->out[0] = weft_prim_reshape(x, &shape);
}

static void lower_flatten(struct weft_call *call)
{
	const struct weft_shape *of = &call->in[0]->shape;
	int64_t given = weft_attr_int(call, "axis", 1);
	int axis = given == of->rank ? of->rank : weft_call_axis(call, given, of->rank);
	struct weft_shape shape = { 2 };

	shape.dims[0] = weft_shape_product(call->ir, of, 0, axis);
	shape.dims[1] = weft_shape_product(call->ir, of, axis, of->rank);
	call->out[0] = weft_prim_reshape(call->in[0], &shape);
}

static void lower_squeeze(struct weft_call *call)
{
	struct weft_list list = weft_call_list(call, 1, "axes");
	struct weft_prim *x = call->in[0];
	uint32_t axes = weft_call_axes(call, list, x->shape.rank);
	struct weft_shape shape = { 0 };

	for (int i = 0; i < x->shape.rank; i++) {
		bool named = axes & 1u << i;

		if ((named || (!list.count && !call->in[1])) &&
		    weft_sym_equals(x->shape.dims[i], 1))
			continue;
		if (named)
			weft_call_fail(call, "axis %d of %s is not of length 1", i,
				       weft_prim_text(x));
		weft_shape_append(&shape, x->shape.dims[i]);
	}
	call->out[0] = weft_prim_reshape(x, &shape);
}

static void lower_unsqueeze(struct weft_call *call)
{
	struct weft_list list = weft_call_list(call, 1, "axes");
	struct weft_prim *x = call->in[0];
	struct weft_shape shape = x->shape;
	uint32_t axes;

	if (!list.present)
		weft_call_fail(call, "the axes are missing");
	for (int i = 0; i < list.count; i++)
		weft_shape_append(&shape, weft_ir_int(call->ir, 1));
	axes = weft_call_axes(call, list, shape.rank);
	for (int i = 0, from = 0; i < shape.rank; i++)
		shape.dims[i] = axes & 1u << i ? weft_ir_int(call->ir, 1) : x->shape.dims[from++];
	call->out[0] = weft_prim_reshape(x, &shape);
}

static void lower_transpose(struct weft_call *call)
{
	struct weft_list list = weft_attr_list(call, "perm");
	int rank = call->in[0]->shape.rank;
	uint32_t perm[WEFT_MAX_RANK];

	if (list.present && weft_call_axes(call, list, rank) != (1u << rank) - 1)
		weft_call_fail(call, "perm has %d axes, but the input is %s", list.count,
			       weft_prim_text(call->in[0]));
	for (int i = 0; i < rank; i++)
		perm[i] = (uint32_t)weft_call_axis(
			call, list.present ? list.items[i]->hint : -1 - i, rank);
	call->out[0] = weft_prim_transpose(call->in[0], perm);
}

static void lower_expand(struct weft_call *call)
{
	struct weft_prim wanted = { .dtype = call->in[0]->dtype, .ir = call->ir };

	wanted.shape = weft_input_shape(call, 1);
	if (!weft_shape_broadcast(&wanted.shape, &call->in[0]->shape))
		weft_call_fail(call, "cannot expand %s to %s", weft_prim_text(call->in[0]),
			       weft_prim_text(&wanted));
	call->out[0] = weft_prim_expand(call->in[0], &wanted.shape);
}

static void lower_constant_of_shape(struct weft_call *call)
{
	const struct weft_attribute *attribute = weft_attr(call, "value", WEFT_ATTRIBUTE_TENSOR);
	const struct weft_value *value = attribute ? attribute->data : NULL;
	struct weft_shape shape = weft_input_shape(call, 0);

	for (int i = 0; value && i < value->type.rank; i++)
		if (value->type.dims[i] != 1)
			weft_call_fail(call, "attribute \"value\" should have one element");
	call->out[0] =
		weft_prim_fill(call->ir, value ? value->type.dtype : WEFT_FLOAT32, &shape,
			       value ? weft_element_bits(value->type.dtype, value->data, 0) : 0);
}

static struct weft_sym *integer_range_length(struct weft_call *call)
{
	int64_t step = weft_sym_fix(weft_input_list(call, 2).items[0]);
	struct weft_sym *low = weft_input_list(call, step < 0).items[0];
	struct weft_sym *high = weft_input_list(call, step >= 0).items[0];
	struct weft_sym *span = weft_sym_sub(high, low);

	if (!step || step == INT64_MIN)
		weft_call_fail(call, "the step is %lld", (long long)step);
	if (weft_sym_below(span, 0) != weft_sym_fix(weft_sym_lt(high, low)))
		weft_call_refuse(call, "the ends of the range are 2^63 or more apart");
	span = weft_sym_max(span, weft_ir_int(call->ir, 0));
	return weft_sym_div_up(span, step < 0 ? -step : step);
}

static struct weft_sym *real_range_length(struct weft_call *call)
{
	struct weft_sym *start = weft_input_reals(call, 0).items[0];
	struct weft_sym *span =
		weft_sym_real(WEFT_SYM_REAL_SUB, weft_input_reals(call, 1).items[0], start);
	struct weft_sym *length;

	if (call->in[0]->dtype == WEFT_FLOAT32)
		span = weft_sym_real(WEFT_SYM_TO_FLOAT32, span, NULL);
	length = weft_sym_real(WEFT_SYM_REAL_DIV, span, weft_input_reals(call, 2).items[0]);
	if (!weft_sym_fix(weft_sym_real(WEFT_SYM_REAL_LT, length,
					weft_sym_number(length->pool, INT32_MAX))))
		weft_call_fail(call, "the range has no end, or 2^31 - 1 elements or more");
	length = weft_sym_real(WEFT_SYM_TO_INT, weft_sym_real(WEFT_SYM_CEIL, length, NULL), NULL);
	return weft_sym_max(length, weft_ir_int(call->ir, 0));
}

static void lower_range(struct weft_call *call)
{
	struct weft_prim *scalars[3], *index;
	struct weft_sym *length;

	for (int i = 0; i < 3; i++)
		scalars[i] = weft_widen(weft_input_scalar(call, i));
	length = weft_prim_has_type(scalars[0], WEFT_INDICES) ? integer_range_length(call) :
								real_range_length(call);
	index = weft_prim_cast(weft_ramp(call->ir, length, 0, 1), scalars[0]->dtype);
	weft_call_finish(call, add(scalars[0], multiply(index, scalars[2])));
}

static void lower_depth_to_space(struct weft_call *call)
{
	static const char *const modes[] = { "DCR", "CRD", NULL };
	struct weft_sym *size = weft_attr_length(call, "blocksize", 0);
	struct weft_sym *area = weft_sym_mul(size, size);
	struct weft_prim *x = call->in[0];

	weft_call_require_rank(call, 0, 4, 4);
	x = weft_group_axis(x, 1, area);
	if (weft_attr_choice(call, "mode", modes))
		x = weft_split_axis(weft_merge_axes(x, 1, 3), 1,
				    WEFT_SHAPE(x->shape.dims[2], area));
	else
		x = weft_prim_move_axis(x, 1, 2);
	x = weft_prim_transpose(weft_group_axis(x, 2, size),
				(const uint32_t[]){ 0, 1, 4, 2, 5, 3 });
	call->out[0] = weft_prim_reshape(x, WEFT_SHAPE(x->shape.dims[0], x->shape.dims[1],
						       weft_sym_mul(x->shape.dims[2], size),
						       weft_sym_mul(x->shape.dims[4], size)));
}

static void lower_space_to_depth(struct weft_call *call)
{
	struct weft_sym *size = weft_attr_length(call, "blocksize", 0);
	struct weft_prim *x = call->in[0];

	weft_call_require_rank(call, 0, 4, 4);
	for (int axis = 3; axis > 1; axis--) {
		struct weft_sym *count = weft_group_axis(x, axis, size)->shape.dims[axis + 1];

		x = weft_split_axis(x, axis, WEFT_SHAPE(count, size));
	}
	x = weft_prim_transpose(x, (const uint32_t[]){ 0, 3, 5, 1, 2, 4 });
	call->out[0] = weft_merge_axes(x, 1, 4);
}

const struct weft_op weft_shape_ops[] = {
	{ "Identity", 1, lower_identity, "any|nibble -> any|nibble" },
	{ "Dropout", 6, lower_dropout,
	  "float float'? bool? -> float bool?; float float'? bool? -> float float?",
	  "is_test=1 ratio<12 seed" },
	{ "Shape", 1, lower_shape, "any|nibble -> i64", "start end" },
	{ "Size", 1, lower_size, "any|nibble -> i64" },
	{ "Reshape", 5, lower_reshape, "any|nibble index -> any|nibble", "allowzero" },
	{ "Flatten", 1, lower_flatten, "any|nibble -> any|nibble", "axis" },
	{ "Squeeze", 1, lower_squeeze, "any|nibble index? -> any|nibble", "axes<13" },
	{ "Unsqueeze", 1, lower_unsqueeze, "any|nibble index? -> any|nibble", "axes<13" },
	{ "Transpose", 1, lower_transpose, "any|nibble -> any|nibble", "perm" },
	{ "Expand", 8, lower_expand, "any index -> any" },
	{ "ConstantOfShape", 9, lower_constant_of_shape, "index -> any", "value" },
	{ "Range", 11, lower_range, "number number number -> number", "stash_type:type" },
	{ "DepthToSpace", 1, lower_depth_to_space, "any -> any", "blocksize mode" },
	{ "SpaceToDepth", 1, lower_space_to_depth, "any -> any", "blocksize" },
	/* From opset 18 these also take plain tensors. */
	{ "OptionalGetElement", 18, lower_identity, "any -> any" },
	{ "OptionalHasElement", 18, lower_has_element, "any? -> bool" },
	{ 0 },
};
