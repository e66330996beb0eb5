// SPDX-License-Identifier: MIT
/* Turns an ONNX model into a graph: the entry points, and the order of the steps. */
#include <stdio.h>
#include <stdlib.h>

#include "import.h"

/* Larger than the options will ever be, so that an uninitialised size is caught. */
#define MAX_OPTIONS_SIZE 4096

static int read_options(struct weft_onnx_options *to, const struct weft_onnx_options *from)
{
	if (!from)
		return 0;
	if (from->size < sizeof(from->size) || from->size > MAX_OPTIONS_SIZE)
		return fail(-EINVAL,
			    "weft_onnx_options: size is %zu; set it to the struct's sizeof",
			    from->size);
	for (size_t i = sizeof(*to); i < from->size; i++)
		if (((const char *)from)[i])
			return fail(-E2BIG,
				    "weft_onnx_options sets a member that libweft %s does not know",
				    WEFT_VERSION);
	memcpy(to, from, from->size < sizeof(*to) ? from->size : sizeof(*to));
	if (to->nr_overrides && !to->overrides)
		return fail(-EINVAL, "weft_onnx_options: overrides is NULL");
	return 0;
}

static int check_opset(struct import *import)
{
	uint32_t opset = weft_onnx_opset(import, NULL, "");
	char name[16];
	struct weft_onnx_item item = { .kind = WEFT_ONNX_OPSET, .name = name };
	int err = 0;

	if (!opset)
		return 0;
	snprintf(name, sizeof(name), "%u", opset);
	if (opset > WEFT_OPSET)
		err = fail(-ENOTSUP, "opset %u is newer than %d", opset, WEFT_OPSET);
	return weft_onnx_report(import, &item, err);
}

static bool is_overridden(const struct import *import, const char *name)
{
	for (size_t i = 0; i < import->options.nr_overrides; i++)
		if (!strcmp(name, import->options.overrides[i]))
			return true;
	return false;
}

/* Gives @item the type in @info, which is stored in @type. */
static int declare(struct weft_onnx_item *item, const Onnx__ValueInfo *info, struct weft_type *type)
{
	int err = weft_onnx_declared_type(info, type);

	if (err)
		return err;
	item->type = type;
	for (int i = 0; i < type->rank; i++) {
		const char *name = info->type->tensor_type->shape->dim[i]->dim_param;

		item->axes[i] = type->dims[i] == WEFT_DYNAMIC && *name ? name : NULL;
	}
	return 0;
}

static int add_input(struct import *import, struct frame *frame, size_t index)
{
	const Onnx__ValueInfo *info = import->model->graph->input[index];
	struct weft_onnx_item item = { .kind = WEFT_ONNX_INPUT,
				       .index = index,
				       .name = info->name };
	const struct symbol *symbol = frame->body->inputs[index];
	struct weft_value *value = NULL;
	struct weft_type type;
	int err;

	err = declare(&item, info, &type);
	/* Its declared type binds only those who override it. */
	if (symbol->initializer && !is_overridden(import, info->name)) {
		item.kind = WEFT_ONNX_OPTIONAL_INPUT;
		return weft_onnx_report(import, &item, 0);
	}
	if (err && err != -ENOTSUP)
		return fail(err, "input \"%s\": %s", info->name, weft_last_error());
	if (!err)
		err = weft_graph_add_input(import->graph, info->name, &type, &value);
	for (size_t i = 0; !err && i < WEFT_MAX_RANK; i++)
		if (item.axes[i])
			err = weft_graph_set_axis_name(import->graph,
						       weft_graph_nr_inputs(import->graph) - 1, i,
						       item.axes[i]);
	err = weft_onnx_report(import, &item, err);
	weft_onnx_set_value(frame, symbol, item.unsupported ? import->stand_in : value);
	return err;
}

static int add_output(struct import *import, const struct frame *frame, size_t index)
{
	const Onnx__ValueInfo *info = import->model->graph->output[index];
	struct weft_onnx_item item = { .kind = WEFT_ONNX_OUTPUT,
				       .index = index,
				       .name = info->name };
	struct weft_value *value;
	struct weft_type type;
	int err;

	/* Only for the visitor: an output's type is inferred, since files often have it wrong. */
	declare(&item, info, &type);
	err = weft_onnx_value(import, frame, frame->body->outputs[index], &value);
	if (!err)
		err = weft_graph_add_output(import->graph, info->name, value);
	return weft_onnx_report(import, &item, err);
}

static int build_graph(struct import *import, const struct body *body)
{
	struct frame frame = {
		.body = body,
		.values = weft_onnx_alloc(import, body->nr_symbols, sizeof(struct weft_value *)),
		.path = "",
	};
	int err = frame.values ? weft_graph_create(&import->graph) : no_memory();

	frame.graph = import->graph;
	if (!err)
		err = check_opset(import);
	for (size_t i = 0; !err && i < body->nr_inputs; i++)
		err = add_input(import, &frame, i);
	if (!err)
		err = weft_onnx_add_nodes(import, &frame);
	for (size_t i = 0; !err && i < body->nr_outputs; i++)
		err = add_output(import, &frame, i);
	return err ? err : weft_onnx_verdict(import);
}

/* Frees the model, which @import starts with. */
static int import_model(struct import *import, const struct weft_onnx_options *options,
			struct weft_graph **graph)
{
	struct body *body;
	int err = read_options(&import->options, options);

	if (!err)
		err = weft_onnx_resolve_model(import, &body);
	if (!err)
		err = weft_onnx_check_limits(import, body);
	if (!err)
		err = build_graph(import, body);

	weft_onnx_report_fini(import);
	weft_onnx_external_fini(import);
	weft_onnx_pool_fini(import);
	onnx__model__free_unpacked(import->model, NULL);
	if (err)
		weft_graph_release(import->graph);
	else
		*graph = import->graph;
	return err;
}

int weft_onnx_load(const char *path, const struct weft_onnx_options *options,
		   struct weft_graph **graph)
{
	struct import import = { .path = path };
	struct weft_onnx_file file;
	int err = weft_onnx_file_open(&file, path);

	if (!err) {
		err = weft_onnx_parse_model(file.data, file.size, &import.room, &import.model);
		weft_onnx_file_close(&file);
	}
	if (!err)
		err = import_model(&import, options, graph);
	return err ? fail(err, "%s: %s", path, weft_last_error()) : 0;
}

int weft_onnx_load_memory(const void *data, size_t size, const struct weft_onnx_options *options,
			  struct weft_graph **graph)
{
	struct import import = { 0 };
	int err = weft_onnx_parse_model(data, size, &import.room, &import.model);

	if (!err)
		err = import_model(&import, options, graph);
	return err ? fail(err, "model in memory: %s", weft_last_error()) : 0;
}
