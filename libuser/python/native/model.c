// SPDX-License-Identifier: MIT
/* Importing a graph, and binding it to a device. */
#include "native.h"

struct survey {
	PyThreadState *thread;
	PyObject *ports; /* NULL once an exception is set */
};

static PyObject *from_port(const struct weft_onnx_item *item)
{
	static const struct weft_type unknown = { WEFT_ANY_DTYPE, WEFT_DYNAMIC };
	const struct weft_type *type = item->type ?: &unknown;
	PyObject *axes = PyTuple_New(WEFT_MAX_RANK);

	for (int i = 0; axes && i < WEFT_MAX_RANK; i++) {
		PyObject *name = from_text(item->axes[i]);

		if (!name || PyTuple_SetItem(axes, i, name))
			Py_CLEAR(axes);
	}
	return Py_BuildValue("(ININN)", item->kind, from_text(item->name), type->dtype,
			     from_shape(type), axes);
}

static void visit(const struct weft_onnx_item *item, void *context)
{
	struct survey *survey = context;
	PyObject *port;

	if (!survey->ports || (item->kind != WEFT_ONNX_INPUT && item->kind != WEFT_ONNX_OUTPUT &&
			       item->kind != WEFT_ONNX_OPTIONAL_INPUT))
		return;
	PyEval_RestoreThread(survey->thread);
	port = from_port(item);
	if (!port || PyList_Append(survey->ports, port))
		Py_CLEAR(survey->ports);
	Py_XDECREF(port);
	PyEval_SaveThread();
}

/* The strings of a tuple of bytes, which keeps them. The caller frees the array. */
static const char **to_strings(PyObject *tuple, size_t *count)
{
	const char **strings;

	*count = PyTuple_Size(tuple);
	strings = calloc(*count + 1, sizeof(*strings));
	if (!strings)
		return (void *)PyErr_NoMemory();
	for (size_t i = 0; i < *count; i++) {
		strings[i] = PyBytes_AsString(PyTuple_GetItem(tuple, (Py_ssize_t)i));
		if (!strings[i]) {
			free(strings);
			return NULL;
		}
	}
	return strings;
}

/* From the bytes of a model, or if those are None from a path. */
static PyObject *graph_load(PyObject *module, PyObject *args)
{
	struct survey survey = { 0 };
	struct weft_onnx_options options = { sizeof(options), .visit = visit, .context = &survey };
	struct weft_graph *graph = NULL;
	const char *path, *data, **names;
	PyObject *overrides;
	Py_ssize_t size;
	int err;

	if (!PyArg_ParseTuple(args, "z#yO!", &data, &size, &path, &PyTuple_Type, &overrides))
		return NULL;
	options.overrides = names = to_strings(overrides, &options.nr_overrides);
	if (!names)
		return NULL;
	survey.ports = PyList_New(0);
	survey.thread = PyEval_SaveThread();
	err = data ? weft_onnx_load_memory(data, size, &options, &graph) :
		     weft_onnx_load(path, &options, &graph);
	PyEval_RestoreThread(survey.thread);
	free(names);
	if (!err)
		return Py_BuildValue("(NN)", handle_create(HANDLE_GRAPH, graph, NULL),
				     survey.ports);
	Py_XDECREF(survey.ports);
	return raise_error(err);
}

/* The donated inputs come as the bytes of an array of size_t. */
static PyObject *model_create(PyObject *module, PyObject *args)
{
	struct weft_model_options options = { .size = sizeof(options) };
	struct weft_device *device;
	struct weft_graph *graph;
	struct weft_model *model;
	Py_buffer donated;
	int err;

	if (!PyArg_ParseTuple(args, "O&O&IIIKy*", to_device, &device, to_graph, &graph,
			      &options.flags, &options.max_setups, &options.max_streams,
			      &options.workspace_limit, &donated))
		return NULL;
	options.donated = donated.buf;
	options.nr_donated = donated.len / sizeof(size_t);
	err = without_gil(weft_model_create(device, graph, &options, &model));
	PyBuffer_Release(&donated);
	return err ? raise_error(err) : handle_create(HANDLE_MODEL, model, NULL);
}

static PyObject *model_stats(PyObject *module, PyObject *capsule)
{
	struct weft_model_stats stats = { .size = sizeof(stats) };
	struct weft_model *model;
	int err;

	if (!to_model(capsule, &model))
		return NULL;
	err = without_gil(weft_model_get_stats(model, &stats));
	if (err)
		return raise_error(err);
	return Py_BuildValue("(KKKKKK)", stats.nr_compiles, stats.nr_constants,
			     stats.constant_bytes, stats.setup_hits, stats.setup_misses,
			     stats.nr_setups);
}

PyMethodDef model_functions[] = {
	{ "graph_load", graph_load, METH_VARARGS },
	{ "model_create", model_create, METH_VARARGS },
	{ "model_stats", model_stats, METH_O },
	{ NULL },
};
