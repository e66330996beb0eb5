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
	return 0;
}

static int check_opset(struct import *import)
{
	uint32_t opset = weft_onnx_opset(import->model, "");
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

static int add_input(struct import *import, size_t index)
{
	const Onnx__ValueInfo *info = import->model->graph->input[index];
	struct weft_onnx_item item = { .kind = WEFT_ONNX_INPUT,
				       .index = index,
				       .name = info->name };
	struct symbol *symbol = weft_onnx_symbol(import, info->name);
	struct weft_type type;
	int err;

	if (symbol->initializer)
		return 0;
	err = weft_onnx_declared_type(info, &type);
	if (err && err != -ENOTSUP)
		return fail(err, "input \"%s\": %s", info->name, weft_last_error());
	if (!err) {
		item.type = &type;
		err = weft_graph_add_input(import->graph, info->name, &type, &symbol->value);
	}
	err = weft_onnx_report(import, &item, err);
	if (item.unsupported)
		symbol->value = import->stand_in;
	return err;
}

static int add_output(struct import *import, size_t index)
{
	const Onnx__ValueInfo *info = import->model->graph->output[index];
	struct weft_onnx_item item = { .kind = WEFT_ONNX_OUTPUT,
				       .index = index,
				       .name = info->name };
	struct weft_value *value;
	struct weft_type type;
	int err;

	/* Only for the visitor: an output's type is inferred, since files often have it wrong. */
	if (!weft_onnx_declared_type(info, &type))
		item.type = &type;
	err = weft_onnx_value(import, info->name, &value);
	if (!err)
		err = weft_graph_add_output(import->graph, info->name, value);
	return weft_onnx_report(import, &item, err);
}

static int build_graph(struct import *import)
{
	const Onnx__Graph *graph = import->model->graph;
	int err = weft_onnx_sort_domains(import->model);

	if (!err)
		err = weft_onnx_resolve(import);
	if (!err)
		err = weft_graph_create(&import->graph);
	if (!err)
		err = check_opset(import);
	for (size_t i = 0; !err && i < graph->n_input; i++)
		err = add_input(import, i);
	for (size_t i = 0; !err && i < graph->n_node; i++)
		err = weft_onnx_add_node(import, import->order[i]);
	for (size_t i = 0; !err && i < graph->n_output; i++)
		err = add_output(import, i);
	return err ? err : weft_onnx_verdict(import);
}

/* Frees @model. */
static int import_model(Onnx__Model *model, const char *path,
			const struct weft_onnx_options *options, struct weft_graph **graph)
{
	struct import import = { .model = model, .path = path };
	int err = read_options(&import.options, options);

	if (!err)
		err = build_graph(&import);

	weft_onnx_report_fini(&import);
	weft_onnx_external_fini(&import);
	free(import.order);
	free(import.symbols);
	onnx__model__free_unpacked(model, NULL);
	if (err)
		weft_graph_release(import.graph);
	else
		*graph = import.graph;
	return err;
}

int weft_onnx_load(const char *path, const struct weft_onnx_options *options,
		   struct weft_graph **graph)
{
	struct weft_onnx_file file;
	Onnx__Model *model;
	int err = weft_onnx_file_open(&file, path);

	if (!err) {
		err = weft_onnx_parse_model(file.data, file.size, &model);
		weft_onnx_file_close(&file);
	}
	if (!err)
		err = import_model(model, path, options, graph);
	return err ? fail(err, "%s: %s", path, weft_last_error()) : 0;
}

int weft_onnx_load_memory(const void *data, size_t size, const struct weft_onnx_options *options,
			  struct weft_graph **graph)
{
	Onnx__Model *model;
	int err = weft_onnx_parse_model(data, size, &model);

	if (!err)
		err = import_model(model, NULL, options, graph);
	return err ? fail(err, "model in memory: %s", weft_last_error()) : 0;
}
