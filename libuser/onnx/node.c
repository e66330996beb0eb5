// SPDX-License-Identifier: MIT
/* Adds one ONNX node to the graph. What an operator means in each opset is the graph's business. */
#include <stdio.h>
#include <stdlib.h>

#include "import.h"

/* A call of weft_graph_add_node(), with the memory that it needs. */
struct call {
	struct weft_node_desc desc;
	char *op;
	struct weft_value **inputs;
	struct weft_attribute *attributes;
	struct weft_value **outputs;
};

static bool is_op(const struct call *call, const char *op)
{
	return !strcmp(call->desc.op, op);
}

/*
 * Whether all outputs but the first are optional, and asking for them changes nothing else. Not so
 * for BatchNormalization, whose extra outputs select training.
 */
static bool has_spare_outputs(const struct call *call)
{
	static const char *const ops[] = {
		"Attention",
		"Dropout",
		"GRU",
		"LSTM",
		"LayerNormalization",
		"MaxPool",
		"RNN",
		"Unique",
		"SoftmaxCrossEntropyLoss",
	};

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		if (is_op(call, ops[i]))
			return true;
	return false;
}

static size_t count_outputs(const struct import *import, const Onnx__Node *node,
			    const struct call *call)
{
	size_t count = node->n_output;

	/* The number of Split's outputs decides their sizes. */
	for (; count > 1 && !is_op(call, "Split"); count--) {
		const char *name = node->output[count - 1];

		if (*name && (!has_spare_outputs(call) || weft_onnx_symbol(import, name)->read))
			break;
	}
	return count;
}

static int convert_attribute(struct import *import, Onnx__Attribute *from,
			     struct weft_attribute *to)
{
	struct weft_value *value = NULL;
	const char *name = from->name;
	int err = 0;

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
	case ONNX__ATTRIBUTE__KIND__TENSOR:
		err = from->t ? weft_onnx_add_tensor(import, from->t, &value) :
				fail(-EINVAL, "it has no tensor");
		*to = (struct weft_attribute){ name, WEFT_ATTRIBUTE_TENSOR, 1, value };
		break;
	case ONNX__ATTRIBUTE__KIND__GRAPH:
	case ONNX__ATTRIBUTE__KIND__GRAPHS:
		err = fail(-ENOTSUP, "a subgraph is not supported");
		break;
	case ONNX__ATTRIBUTE__KIND__STRINGS:
		err = fail(-ENOTSUP, "a list of strings is not supported");
		break;
	case ONNX__ATTRIBUTE__KIND__SPARSE_TENSOR:
		err = fail(-ENOTSUP, "a sparse tensor is not supported");
		break;
	case ONNX__ATTRIBUTE__KIND__UNDEFINED:
		err = fail(-EINVAL, "it has no type");
		break;
	default:
		err = fail(-ENOTSUP, "its type, %d, is not supported", (int)from->type);
	}
	return err ? fail(err, "attribute \"%s\": %s", name, weft_last_error()) : 0;
}

static int add_constant(struct import *import, const Onnx__Node *node, struct call *call)
{
	static const struct {
		const char *name;
		Onnx__Attribute__Kind kind;
		uint32_t dtype;
		int32_t rank;
	} forms[] = {
		{ "value", ONNX__ATTRIBUTE__KIND__TENSOR },
		{ "value_int", ONNX__ATTRIBUTE__KIND__INT, WEFT_INT64, 0 },
		{ "value_ints", ONNX__ATTRIBUTE__KIND__INTS, WEFT_INT64, 1 },
		{ "value_float", ONNX__ATTRIBUTE__KIND__FLOAT, WEFT_FLOAT32, 0 },
		{ "value_floats", ONNX__ATTRIBUTE__KIND__FLOATS, WEFT_FLOAT32, 1 },
	};
	const struct weft_attribute *value = call->attributes;

	if (node->n_attribute != 1 || call->desc.nr_inputs || call->desc.nr_outputs != 1)
		return fail(-EINVAL, "a Constant has one attribute, no input and one output");
	if (!strcmp(value->name, "value_string"))
		return fail(-ENOTSUP, "element type string is not supported");

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct weft_type type = { forms[i].dtype, forms[i].rank };

		if (strcmp(value->name, forms[i].name) != 0 ||
		    node->attribute[0]->type != forms[i].kind)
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

static int allocate_call(const Onnx__Node *node, struct call *call)
{
	const char *domain = weft_onnx_domain(node->domain);

	call->op = malloc(strlen(domain) + sizeof("::") + strlen(node->op_type));
	if (!call->op)
		return no_memory();
	sprintf(call->op, "%s%s%s", domain, *domain ? "::" : "", node->op_type);
	call->desc.op = call->op;
	call->inputs = calloc(node->n_input + 1, sizeof(struct weft_value *));
	call->attributes = calloc(node->n_attribute + 1, sizeof(*call->attributes));
	call->outputs = calloc(node->n_output + 1, sizeof(struct weft_value *));
	call->desc.inputs = call->inputs;
	call->desc.attributes = call->attributes;
	return call->inputs && call->attributes && call->outputs ? 0 : no_memory();
}

static int fill_call(struct import *import, const Onnx__Node *node, struct call *call)
{
	bool foreign = *weft_onnx_domain(node->domain);
	struct weft_node_desc *desc = &call->desc;
	int err = 0;

	if (!*node->op_type || !node->n_output)
		return fail(-EINVAL, "it has no %s", node->n_output ? "operator" : "output");
	if (weft_onnx_is_function(import->model, node))
		return fail(-ENOTSUP, "a local function is not supported");

	desc->opset = weft_onnx_opset(import->model, node->domain);
	if (!desc->opset && foreign)
		return fail(-ENOTSUP, "the model imports no opset of its domain");
	if (!desc->opset)
		return fail(-EINVAL, "the model is truncated or names no opset of ONNX's domain");
	/* A newer opset has been refused, once. This still finds the operators that we lack. */
	if (!foreign && desc->opset > WEFT_OPSET)
		desc->opset = WEFT_OPSET;

	desc->nr_outputs = count_outputs(import, node, call);
	desc->nr_attributes = node->n_attribute;
	for (size_t i = 0; !err && i < node->n_attribute; i++)
		err = convert_attribute(import, node->attribute[i], &call->attributes[i]);
	for (size_t i = 0; !err && i < node->n_input; i++) {
		if (!*node->input[i])
			continue;
		err = weft_onnx_value(import, node->input[i], &call->inputs[i]);
		desc->nr_inputs = i + 1;
	}
	return err;
}

/* The graph's messages name the node, which a list of refusals does for itself. */
static void drop_label(const struct weft_node_desc *desc)
{
	const char *message = weft_last_error();
	char label[512];

	snprintf(label, sizeof(label), "node \"%s\" (%s): ", desc->name, desc->op);
	if (!strncmp(message, label, strlen(label)))
		weft_set_error(0, "%s", message + strlen(label));
}

static int make_call(struct import *import, const Onnx__Node *node, struct call *call)
{
	int err = fill_call(import, node, call);

	if (!err && !is_op(call, "Constant")) {
		err = weft_graph_add_node(import->graph, &call->desc, call->outputs);
		if (err == -ENOTSUP)
			drop_label(&call->desc);
		return err;
	}
	if (!err)
		err = add_constant(import, node, call);
	if (err && err != -ENOTSUP)
		return fail(err, "node \"%s\" (%s): %s", call->desc.name, call->desc.op,
			    weft_last_error());
	return err;
}

int weft_onnx_add_node(struct import *import, size_t index)
{
	const Onnx__Node *node = import->model->graph->node[index];
	struct weft_onnx_item item = { .kind = WEFT_ONNX_NODE, .index = index };
	struct call call = { .desc.size = sizeof(call.desc) };
	char text[NODE_NAME_SIZE];
	int err = allocate_call(node, &call);

	if (err)
		goto out;
	item.name = call.desc.name = weft_onnx_node_name(import, index, text);
	item.op = call.desc.op;
	err = weft_onnx_report(import, &item, make_call(import, node, &call));
	for (size_t i = 0; !err && i < node->n_output; i++)
		if (*node->output[i])
			weft_onnx_symbol(import, node->output[i])->value =
				item.unsupported ? import->stand_in : call.outputs[i];
out:
	free(call.outputs);
	free(call.attributes);
	free(call.inputs);
	free(call.op);
	return err;
}
