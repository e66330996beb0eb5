// SPDX-License-Identifier: MIT
/* Rebuilds ONNX Runtime's nodes and graphs with libweft's builder. */
#include <stdio.h>
#include <string.h>

#include "provider.h"

static int add_tensor(const OrtValue *tensor, struct weft_graph *graph, uint32_t flags,
		      struct weft_value **result)
{
	const void *data = NULL;
	struct weft_type type;
	int err = type_of_value(tensor, &type) ?: ORT(GetTensorData, tensor, &data);

	return err ?: weft_graph_add_constant(graph, &type, data ?: "", flags, result);
}

int convert_constant(const OrtValueInfo *value, struct weft_graph *graph, uint32_t flags,
		     struct weft_value **result)
{
	const OrtValue *tensor = NULL;
	bool constant = false;
	int err = ORT(ValueInfo_IsConstantInitializer, value, &constant);

	if (!err && constant)
		err = ORT(ValueInfo_GetInitializerValue, value, &tensor);
	if (!err && !tensor)
		return weft_set_error(-ENOENT, "a value is neither an input nor a constant");
	return err ?: add_tensor(tensor, graph, flags, result);
}

/* A first call that has no room fails, and says how much it needs. */
static int read_bytes(struct reader *reader, const OrtOpAttr *from, OrtOpAttrType type, char **data,
		      size_t *size)
{
	int err;

	*size = 0;
	ort->ReleaseStatus(ort->ReadOpAttr(from, type, NULL, 0, size));
	err = reader_alloc(reader, *size + 1, 1, data);
	return err ?: ORT(ReadOpAttr, from, type, *data, *size, size);
}

/* ONNX Runtime ends each string of a list with a NUL, and Weft puts commas between them. */
static int join_strings(char *text, size_t *size)
{
	if (memchr(text, ',', *size))
		return weft_set_error(-ENOTSUP, "a list of arbitrary strings is not supported");
	*size -= *size != 0;
	for (size_t i = 0; i < *size; i++)
		text[i] = text[i] ?: ',';
	return 0;
}

static int convert_tensor_attribute(const OrtOpAttr *from, struct weft_graph *graph,
				    struct weft_attribute *to)
{
	struct weft_value *value = NULL;
	OrtValue *tensor = NULL;
	int err = ORT(OpAttr_GetTensorAttributeAsOrtValue, from, &tensor);

	err = err ?: add_tensor(tensor, graph, 0, &value);
	ort->ReleaseValue(tensor);
	*to = (struct weft_attribute){ to->name, WEFT_ATTRIBUTE_TENSOR, 1, value };
	return err;
}

static int convert_attribute(struct reader *reader, const OrtOpAttr *from, struct weft_graph *graph,
			     struct weft_attribute *to)
{
	OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
	size_t size = 0, unit = 1;
	char *data = NULL;
	int err = ORT(OpAttr_GetName, from, &to->name) ?: ORT(OpAttr_GetType, from, &type);

	if (err)
		return err;
	switch (type) {
	case ORT_OP_ATTR_INT:
	case ORT_OP_ATTR_INTS:
		to->kind = WEFT_ATTRIBUTE_INTS;
		unit = sizeof(int64_t);
		break;
	case ORT_OP_ATTR_FLOAT:
	case ORT_OP_ATTR_FLOATS:
		to->kind = WEFT_ATTRIBUTE_FLOATS;
		unit = sizeof(float);
		break;
	case ORT_OP_ATTR_STRING:
	case ORT_OP_ATTR_STRINGS:
		to->kind = WEFT_ATTRIBUTE_STRING;
		break;
	case ORT_OP_ATTR_TENSOR:
		return convert_tensor_attribute(from, graph, to);
	default:
		/* ONNX Runtime offers each nested graph by itself, and takes the turns. */
		return weft_set_error(-ENOTSUP, "attribute \"%s\" is a graph or a type", to->name);
	}
	err = read_bytes(reader, from, type, &data, &size);
	if (!err && type == ORT_OP_ATTR_STRINGS)
		err = join_strings(data, &size);
	to->count = (uint32_t)(size / unit);
	to->data = data;
	return err;
}

static int name_operator(struct reader *reader, const OrtNode *node, struct weft_node_desc *desc)
{
	const char *op = "", *domain = "";
	char *whole;
	size_t size;
	int err = ORT(Node_GetOperatorType, node, &op);

	err = err ?: ORT(Node_GetDomain, node, &domain);
	err = err ?: ORT(Node_GetName, node, &desc->name);
	size = strlen(domain) + sizeof("::") + strlen(op);
	err = err ?: reader_alloc(reader, size, 1, &whole);
	if (err)
		return err;
	snprintf(whole, size, "%s%s%s", domain, *domain ? "::" : "", op);
	desc->op = whole;
	desc->name = *desc->name ? desc->name : NULL;
	for (size_t i = 0; i < reader->nr_opsets; i++)
		if (!strcmp(reader->domains[i], domain))
			desc->opset = (uint32_t)reader->opsets[i];
	return 0;
}

int convert_node(struct reader *reader, const OrtNode *node, struct weft_graph *graph,
		 struct weft_value *const *inputs, size_t nr_inputs, const struct values *wanted,
		 struct weft_value **outputs)
{
	struct weft_node_desc desc = { sizeof(desc), .inputs = inputs, .nr_inputs = nr_inputs,
				       .nr_outputs = wanted->count };
	struct weft_attribute *attributes = NULL;
	const OrtOpAttr **from = NULL;
	int err = name_operator(reader, node, &desc);

	err = err ?: READ_LIST(reader, Node, Attributes, node, &from, &desc.nr_attributes);
	err = err ?: reader_alloc(reader, desc.nr_attributes, sizeof(*attributes), &attributes);
	for (size_t i = 0; !err && i < desc.nr_attributes; i++)
		err = convert_attribute(reader, from[i], graph, &attributes[i]);
	if (err)
		return err;
	desc.attributes = attributes;
	/* The number of Split's outputs decides their sizes. */
	while (desc.nr_outputs > 1 && !wanted->items[desc.nr_outputs - 1] &&
	       strcmp(desc.op, "Split") != 0)
		desc.nr_outputs--;
	return weft_graph_add_node(graph, &desc, outputs);
}

/* ONNX Runtime frees its constants once they are compiled, so they are copied. */
static int look_up(struct reader *reader, const OrtValueInfo *value, struct weft_graph *graph,
		   struct weft_value **result)
{
	void **entry;
	int err = reader_find(reader, value, &entry);

	if (err)
		return err;
	*result = *entry;
	if (!*result)
		err = convert_constant(value, graph, 0, result);
	*entry = *result;
	return err;
}

static int define(struct reader *reader, const OrtValueInfo *value, struct weft_value *result)
{
	void **entry;
	int err = reader_find(reader, value, &entry);

	if (!err)
		*entry = result;
	return err;
}

static int add_node(struct reader *reader, const OrtNode *node, struct weft_graph *graph)
{
	struct weft_value **inputs = NULL, **outputs = NULL;
	struct values in = { 0 }, out = { 0 };
	int err = READ_VALUES(reader, Inputs, node, &in);

	err = err ?: READ_VALUES(reader, Outputs, node, &out);
	err = err ?: reader_alloc(reader, in.count, sizeof(void *), &inputs);
	err = err ?: reader_alloc(reader, out.count, sizeof(void *), &outputs);
	for (size_t i = 0; !err && i < in.count; i++)
		err = in.items[i] ? look_up(reader, in.items[i], graph, &inputs[i]) : 0;
	err = err ?: convert_node(reader, node, graph, inputs, in.count, &out, outputs);
	for (size_t i = 0; !err && i < out.count; i++)
		err = out.items[i] ? define(reader, out.items[i], outputs[i]) : 0;
	return err;
}

/* Inferred shapes are often stale, and ONNX Runtime runs regardless, so each input takes any. */
static int add_input(struct reader *reader, const OrtValueInfo *value, struct weft_graph *graph)
{
	struct weft_value *result = NULL;
	const char *name = NULL;
	struct weft_type type;
	int err = ORT(GetValueInfoName, value, &name) ?: type_of_info(value, &type);

	if (err)
		return err;
	type = (struct weft_type){ type.dtype, WEFT_DYNAMIC };
	err = weft_graph_add_input(graph, name, &type, &result);
	return err ?: define(reader, value, result);
}

static int add_output(struct reader *reader, const OrtValueInfo *value, struct weft_graph *graph)
{
	struct weft_value *result = NULL;
	const char *name = NULL;
	int err = ORT(GetValueInfoName, value, &name) ?: look_up(reader, value, graph, &result);

	return err ?: weft_graph_add_output(graph, name, result);
}

int convert_graph(const OrtGraph *from, const OrtNode *fused, struct weft_graph **graph)
{
	struct values in = { 0 }, out = { 0 };
	struct weft_graph *new = NULL;
	struct reader reader;
	int err = reader_open(&reader, from) ?: weft_graph_create(&new);

	err = err ?: READ_VALUES(&reader, Inputs, fused, &in);
	err = err ?: READ_VALUES(&reader, Outputs, fused, &out);
	for (size_t i = 0; !err && i < in.count; i++)
		err = add_input(&reader, in.items[i], new);
	for (size_t i = 0; !err && i < reader.nr_nodes; i++)
		err = add_node(&reader, reader.nodes[i], new);
	for (size_t i = 0; !err && i < out.count; i++)
		err = add_output(&reader, out.items[i], new);
	reader_close(&reader);
	if (err)
		weft_graph_release(new);
	else
		*graph = new;
	return err;
}
