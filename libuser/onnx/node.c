// SPDX-License-Identifier: MIT
/* Adds one ONNX node to the graph. What an operator means in each opset is the graph's business. */
#include <stdio.h>
#include <stdlib.h>

#include "import.h"

static bool is_op(const struct call *call, const char *op)
{
	return !strcmp(call->desc.op, op);
}

static size_t count_outputs(const struct call *call)
{
	size_t count = call->node->proto->n_output;

	/* The number of Split's outputs decides their sizes. */
	while (count > 1 && !is_op(call, "Split") && !call->node->outputs[count - 1])
		count--;
	return count;
}

/* The graph takes a list of strings as one, with commas between them. */
static int join_strings(struct import *import, const struct attribute *from,
			struct weft_attribute *to)
{
	char *text = weft_onnx_alloc(import, from->size, 1), *end = text;

	if (!text)
		return no_memory();
	for (size_t i = 0; i < from->proto->n_strings; i++) {
		const ProtobufCBinaryData *string = &from->proto->strings[i];

		if (!string->len || memchr(string->data, ',', string->len))
			return fail(-ENOTSUP, "a list of arbitrary strings is not supported");
		if (i)
			*end++ = ',';
		end = mempcpy(end, string->data, string->len);
	}
	*to = (struct weft_attribute){ to->name, WEFT_ATTRIBUTE_STRING, end - text, text };
	return 0;
}

/* @to has its name, and its data if that is a subgraph. */
static int convert_attribute(struct import *import, struct attribute *attribute,
			     struct weft_attribute *to)
{
	const Onnx__Attribute *from = attribute->proto;
	const char *name = to->name;
	int err;

	switch (from->type) {
	case ONNX__ATTRIBUTE__KIND__INT:
		*to = (struct weft_attribute){ name, WEFT_ATTRIBUTE_INTS, 1, &from->i };
		return 0;
	case ONNX__ATTRIBUTE__KIND__INTS:
		*to = (struct weft_attribute){ name, WEFT_ATTRIBUTE_INTS, from->n_ints,
					       from->ints };
		return 0;
	case ONNX__ATTRIBUTE__KIND__FLOAT:
		*to = (struct weft_attribute){ name, WEFT_ATTRIBUTE_FLOATS, 1, &from->f };
		return 0;
	case ONNX__ATTRIBUTE__KIND__FLOATS:
		*to = (struct weft_attribute){ name, WEFT_ATTRIBUTE_FLOATS, from->n_floats,
					       from->floats };
		return 0;
	case ONNX__ATTRIBUTE__KIND__STRING:
		*to = (struct weft_attribute){ name, WEFT_ATTRIBUTE_STRING, from->s.len,
					       from->s.data };
		return 0;
	case ONNX__ATTRIBUTE__KIND__STRINGS:
		return join_strings(import, attribute, to);
	case ONNX__ATTRIBUTE__KIND__TENSOR:
	case ONNX__ATTRIBUTE__KIND__SPARSE_TENSOR:
		err = weft_onnx_add_constant(import, &attribute->tensor);
		*to = (struct weft_attribute){ name, WEFT_ATTRIBUTE_TENSOR, 1,
					       attribute->tensor.value };
		return err;
	case ONNX__ATTRIBUTE__KIND__GRAPH:
		*to = (struct weft_attribute){ name, WEFT_ATTRIBUTE_GRAPH, 1, to->data };
		return 0;
	case ONNX__ATTRIBUTE__KIND__TYPE:
		return fail(-ENOTSUP, "a type as a value is not supported");
	case ONNX__ATTRIBUTE__KIND__UNDEFINED:
		return fail(-EINVAL, "it has no type");
	default:
		return fail(-ENOTSUP, "its type, %d, is not supported", (int)from->type);
	}
}

static int convert_attributes(struct import *import, struct call *call)
{
	const struct attributes *list = &call->node->attributes;

	for (size_t i = 0; i < list->count; i++) {
		struct weft_attribute *to = &call->attributes[call->desc.nr_attributes];
		const struct frame *frame = call->frame;
		struct attribute *bound = weft_onnx_bind(&list->items[i], &frame);
		int err;

		if (!bound)
			continue;
		to->name = list->items[i].proto->name;
		to->data = call->graphs[i];
		call->desc.nr_attributes++;
		err = convert_attribute(import, bound, to);
		if (err)
			return fail(err, "attribute \"%s\": %s", to->name, weft_last_error());
	}
	return 0;
}

static int add_constant(struct import *import, struct call *call)
{
	static const struct {
		const char *name;
		uint32_t kind;
		uint32_t dtype;
		int32_t rank;
	} forms[] = {
		{ "value", WEFT_ATTRIBUTE_TENSOR },
		{ "sparse_value", WEFT_ATTRIBUTE_TENSOR },
		{ "value_int", WEFT_ATTRIBUTE_INTS, WEFT_INT64, 0 },
		{ "value_ints", WEFT_ATTRIBUTE_INTS, WEFT_INT64, 1 },
		{ "value_float", WEFT_ATTRIBUTE_FLOATS, WEFT_FLOAT32, 0 },
		{ "value_floats", WEFT_ATTRIBUTE_FLOATS, WEFT_FLOAT32, 1 },
	};
	const struct weft_attribute *value = call->attributes;

	if (call->desc.nr_attributes != 1 || call->desc.nr_inputs || call->desc.nr_outputs != 1)
		return fail(-EINVAL, "a Constant has one attribute, no input and one output");
	if (!strcmp(value->name, "value_string") || !strcmp(value->name, "value_strings"))
		return fail(-ENOTSUP, "element type string is not supported");

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct weft_type type = { forms[i].dtype, forms[i].rank };

		if (strcmp(value->name, forms[i].name) != 0 || value->kind != forms[i].kind ||
		    (!type.rank && value->count != 1))
			continue;
		if (value->kind == WEFT_ATTRIBUTE_TENSOR) {
			call->outputs[0] = (struct weft_value *)value->data;
			return 0;
		}
		if (type.rank)
			type.dims[0] = value->count;
		return weft_graph_add_constant(import->graph, &type,
					       value->count ? value->data : "", 0, call->outputs);
	}
	return fail(-EINVAL, "a Constant has no attribute \"%s\" of that type", value->name);
}

static int find_opset(const struct import *import, struct call *call)
{
	const char *domain = weft_onnx_domain(call->node->proto->domain);
	uint32_t opset = weft_onnx_opset(import, call->frame->body->function, domain);

	/* ONNX Runtime needs no import of its own domain, so its tools may write none. */
	if (!opset && !strcmp(domain, "com.microsoft"))
		opset = 1;
	if (!opset && *domain)
		return fail(-ENOTSUP, "the model imports no opset of its domain");
	if (!opset)
		return fail(-EINVAL, "the model is truncated or names no opset of ONNX's domain");
	/* A newer opset has been refused, once. This still finds the operators that we lack. */
	if (!*domain && opset > WEFT_OPSET && weft_onnx_opset(import, NULL, "") > WEFT_OPSET)
		opset = WEFT_OPSET;
	call->desc.opset = opset;
	return 0;
}

/* The graph's messages name the node, which a list of refusals does for itself. */
static void drop_label(const struct weft_node_desc *desc)
{
	const char *message = weft_last_error();
	char label[512];

	snprintf(label, sizeof(label), "node \"%.300s\" (%.80s): ", desc->name, desc->op);
	if (!strncmp(message, label, strlen(label)))
		weft_set_error(0, "%s", message + strlen(label));
}

int weft_onnx_blame(const struct call *call, int err)
{
	if (!err || err == -ENOTSUP)
		return err;
	return fail(err, "node \"%.300s\" (%.80s): %s", call->desc.name, call->desc.op,
		    weft_last_error());
}

int weft_onnx_add_node(struct import *import, struct call *call)
{
	int err = find_opset(import, call);

	call->desc.nr_outputs = count_outputs(call);
	if (!err)
		err = convert_attributes(import, call);
	if (err || is_op(call, "Constant"))
		return weft_onnx_blame(call, err ? err : add_constant(import, call));
	err = weft_graph_add_node(call->frame->graph, &call->desc, call->outputs);
	if (err == -ENOTSUP)
		drop_label(&call->desc);
	return err;
}
