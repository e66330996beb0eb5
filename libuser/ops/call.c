// SPDX-License-Identifier: MIT
/* Reading a node's attributes and inputs. */
#include <string.h>

#include "ops/ops.h"

const struct weft_attribute *weft_attr(struct weft_call *call, const char *name, uint32_t kind)
{
	static const char *const kinds[] = { "integers", "floats", "a string", "a tensor" };

	for (uint32_t i = 0; i < call->node->nr_attributes; i++) {
		const struct weft_attribute *attribute = &call->node->attributes[i];

		if (strcmp(attribute->name, name) != 0)
			continue;
		if (attribute->kind != kind)
			weft_call_fail(call, "attribute \"%s\" should hold %s, not %s", name,
				       kinds[kind], kinds[attribute->kind]);
		return attribute;
	}
	return NULL;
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
	if (attribute->count > WEFT_MAX_KNOWN)
		weft_call_refuse(call, "attribute \"%s\" has more than %d values", name,
				 WEFT_MAX_KNOWN);
	list.items = weft_scope_alloc(&call->ir->scope, attribute->count, sizeof(void *));
	for (; list.count < (int)attribute->count; list.count++)
		list.items[list.count] =
			weft_ir_int(call->ir, ((const int64_t *)attribute->data)[list.count]);
	return list;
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
	if (input->kind != WEFT_PRIM_KNOWN) {
		weft_lower_with_values(input);
		weft_call_refuse(
			call,
			"input %d decides a shape, and only integer arithmetic on shapes and "
			"on tensors of up to %d values is supported for that",
			index, WEFT_MAX_KNOWN);
	}
	return (struct weft_list){ true, (int)input->nr_syms, input->syms };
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

struct weft_prim *weft_input_scalar(struct weft_call *call, int index)
{
	if (!call->in[index])
		return NULL;
	weft_prim_require_same_type(call->in[0], call->in[index]);
	return weft_prim_reshape(call->in[index], &(struct weft_shape){ 0 });
}

struct weft_prim *weft_widen(struct weft_prim *x)
{
	return weft_prim_has_type(x, WEFT_HALVES) ? weft_prim_cast(x, WEFT_FLOAT32) : x;
}
