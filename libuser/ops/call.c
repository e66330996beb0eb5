// SPDX-License-Identifier: MIT
/* Reading a node's attributes and inputs. */
#include <string.h>

#include "ops/ops.h"

#define MAX_UNROLLED 65536

const struct weft_attribute *weft_attr(struct weft_call *call, const char *name, uint32_t kind)
{
	static const char *const kinds[] = { "integers", "floats", "a string", "a tensor",
					     "a graph" };
	const struct weft_attribute *attribute = weft_node_attribute(call->node, name);

	if (attribute && attribute->kind != kind)
		weft_call_fail(call, "attribute \"%s\" should hold %s, not %s", name, kinds[kind],
			       kinds[attribute->kind]);
	return attribute;
}

static const void *single(struct weft_call *call, const char *name, uint32_t kind)
{
	const struct weft_attribute *attribute = weft_attr(call, name, kind);

	if (attribute && attribute->count != 1)
		weft_call_fail(call, "attribute \"%s\" should be one value, not %u", name,
			       attribute->count);
	return attribute ? attribute->data : NULL;
}

int64_t weft_attr_int(struct weft_call *call, const char *name, int64_t fallback)
{
	const int64_t *value = single(call, name, WEFT_ATTRIBUTE_INTS);

	return value ? *value : fallback;
}

int64_t weft_attr_required(struct weft_call *call, const char *name)
{
	const int64_t *value = single(call, name, WEFT_ATTRIBUTE_INTS);

	if (!value)
		weft_call_fail(call, "attribute \"%s\" is missing", name);
	return *value;
}

float weft_attr_float(struct weft_call *call, const char *name, float fallback)
{
	const float *value = single(call, name, WEFT_ATTRIBUTE_FLOATS);

	return value ? *value : fallback;
}

struct weft_list weft_attr_list(struct weft_call *call, const char *name)
{
	const struct weft_attribute *attribute = weft_attr(call, name, WEFT_ATTRIBUTE_INTS);
	struct weft_list list = { .present = attribute };

	if (!attribute)
		return list;
	if (attribute->count > INT32_MAX)
		weft_call_refuse(call, "attribute \"%s\" has 2^31 or more values", name);
	list.items = weft_scope_alloc(&call->ir->scope, attribute->count, sizeof(void *));
	for (; list.count < (int)attribute->count; list.count++)
		list.items[list.count] =
			weft_ir_int(call->ir, ((const int64_t *)attribute->data)[list.count]);
	return list;
}

struct weft_sym *weft_attr_length(struct weft_call *call, const char *name, int64_t fallback)
{
	int64_t value =
		fallback ? weft_attr_int(call, name, fallback) : weft_attr_required(call, name);

	if (value < 1 || value > INT32_MAX)
		weft_call_fail(call, "%s is %lld, which is not between 1 and 2^31 - 1", name,
			       (long long)value);
	return weft_ir_int(call->ir, value);
}

uint32_t weft_attr_type(struct weft_call *call, const char *name, uint32_t fallback)
{
	/* Any other than ONNX's 0 for "undefined" was checked when the node was added. */
	uint32_t dtype = (uint32_t)weft_attr_int(call, name, 0);

	if (!dtype && !fallback)
		weft_call_fail(call, "attribute \"%s\" is missing", name);
	return dtype ? dtype : fallback;
}

int weft_attr_choice(struct weft_call *call, const char *name, const char *const *choices)
{
	const struct weft_attribute *attribute = weft_attr(call, name, WEFT_ATTRIBUTE_STRING);

	if (!attribute || !attribute->count)
		return 0;
	for (int i = 0; choices[i]; i++)
		if (strlen(choices[i]) == attribute->count &&
		    !memcmp(choices[i], attribute->data, attribute->count))
			return i;
	weft_call_refuse(call, "%s \"%.*s\" is not supported", name,
			 attribute->count < 64 ? (int)attribute->count : 64,
			 (const char *)attribute->data);
}

struct weft_list weft_input_list(struct weft_call *call, int index)
{
	struct weft_prim *input = call->in[index];

	if (!input)
		return (struct weft_list){ 0 };
	weft_prim_require_type(input, WEFT_INDICES);
	weft_call_require_rank(call, index, 0, 1);
	input = weft_call_known(call, index);
	return (struct weft_list){ true, (int)input->nr_syms, input->syms };
}

struct weft_sym *weft_input_integer(struct weft_call *call, int index)
{
	struct weft_prim *input = weft_input_scalar(call, index);
	struct weft_list reals;

	if (input && weft_prim_has_type(input, WEFT_INDICES))
		return weft_call_known(call, index)->syms[0];
	reals = weft_input_reals(call, index);
	if (!reals.count)
		weft_call_fail(call, "input %d is missing", index);
	return weft_sym_real(WEFT_SYM_TO_INT, reals.items[0], NULL);
}

struct weft_shape weft_input_shape(struct weft_call *call, int index)
{
	struct weft_list list = weft_input_list(call, index);
	struct weft_shape shape = { 0 };

	for (int i = 0; i < list.count; i++)
		weft_shape_append(&shape, list.items[i]);
	return shape;
}

struct weft_list weft_input_reals(struct weft_call *call, int index)
{
	struct weft_prim *input = call->in[index];
	struct weft_list list = { input };
	const double *numbers;
	bool symbolic;

	if (!input)
		return list;
	list.count = weft_known_count(WEFT_INT64, &input->shape);
	symbolic = list.count >= 0;
	if (symbolic)
		list.items = weft_scope_alloc(&call->ir->scope, (size_t)list.count, sizeof(void *));
	for (int i = 0; symbolic && i < list.count; i++)
		symbolic = (list.items[i] = weft_known_real(input, i));
	if (symbolic)
		return list;

	numbers = weft_call_numbers(call, index, &list.count);
	list.items = weft_scope_alloc(&call->ir->scope, (size_t)list.count, sizeof(void *));
	for (int i = 0; i < list.count; i++)
		list.items[i] = weft_sym_number(&call->ir->syms, numbers[i]);
	return list;
}

struct weft_list weft_call_list(struct weft_call *call, int index, const char *attribute)
{
	return call->in[index] ? weft_input_list(call, index) : weft_attr_list(call, attribute);
}

int weft_call_axis(struct weft_call *call, int64_t axis, int rank)
{
	if (axis < -rank || axis >= rank)
		weft_call_fail(call, "axis %lld is out of range for rank %d", (long long)axis,
			       rank);
	return (int)(axis < 0 ? axis + rank : axis);
}

uint32_t weft_call_axes(struct weft_call *call, struct weft_list axes, int rank)
{
	uint32_t mask = 0;

	for (int i = 0; i < axes.count; i++) {
		int axis = weft_call_axis(call, weft_sym_fix(axes.items[i]), rank);

		if (mask & 1u << axis)
			weft_call_fail(call, "axis %d is named twice", axis);
		mask |= 1u << axis;
	}
	return mask;
}

void weft_call_require_rank(struct weft_call *call, int index, int lowest, int highest)
{
	int rank = call->in[index]->shape.rank;

	if (rank < lowest || rank > highest)
		weft_call_fail(call, "input %d is %s, but should have at %s %d axes", index,
			       weft_prim_text(call->in[index]), rank < lowest ? "least" : "most",
			       rank < lowest ? lowest : highest);
}

void weft_call_require_shape(struct weft_call *call, int index, const struct weft_shape *shape)
{
	struct weft_prim *input = call->in[index], wanted = { .shape = *shape, .ir = call->ir };
	bool fits;

	if (!input)
		return;
	fits = input->shape.rank == shape->rank;
	for (int i = 0; fits && i < shape->rank; i++)
		fits = weft_sym_equal(input->shape.dims[i], shape->dims[i]);
	wanted.dtype = input->dtype;
	if (!fits)
		weft_call_fail(call, "input %d is %s, but should be %s", index,
			       weft_prim_text(input), weft_prim_text(&wanted));
}

struct weft_prim *weft_input_scalar(struct weft_call *call, int index)
{
	struct weft_prim *input = call->in[index];

	if (input && !weft_sym_equals(weft_flatten(input)->shape.dims[0], 1))
		weft_call_fail(call, "input %d is %s, but should be one value", index,
			       weft_prim_text(input));
	return input ? weft_prim_reshape(input, &(struct weft_shape){ 0 }) : NULL;
}

uint32_t weft_call_unroll(struct weft_call *call, struct weft_sym *length)
{
	if (weft_sym_fix(length) > MAX_UNROLLED)
		weft_call_refuse(call, "%lld steps are more than the %d that are supported",
				 (long long)length->hint, MAX_UNROLLED);
	return (uint32_t)length->hint;
}

void weft_call_finish(struct weft_call *call, struct weft_prim *result)
{
	call->out[0] = weft_prim_cast(result, call->in[0]->dtype);
}

void weft_call_offer(struct weft_call *call, int index, struct weft_prim *result)
{
	if ((uint32_t)index < call->node->nr_outputs)
		call->out[index] = result;
}

struct weft_prim *weft_as_float(struct weft_prim *x)
{
	return weft_prim_has_type(x, WEFT_FLOATS) ? weft_widen(x) : weft_prim_cast(x, WEFT_FLOAT64);
}

struct weft_prim *weft_widen(struct weft_prim *x)
{
	return weft_prim_has_type(x, WEFT_HALVES) ? weft_prim_cast(x, WEFT_FLOAT32) : x;
}
