// SPDX-License-Identifier: MIT
/*
 * Hands libweft's events to Python.
 *
 * A callback's context is only a number, since one may still be waiting for the GIL when its
 * listener has gone.
 */
#include "native.h"

#define EVENT_CAPSULE "weft.event"

static PyObject *from_node(const struct weft_node_info *node)
{
	if (!node)
		Py_RETURN_NONE;
	return Py_BuildValue("(NNI)", from_text(node->id), from_text(node->op), node->index);
}

static PyObject *from_kernel(const struct weft_kernel_info *kernel)
{
	if (!kernel)
		Py_RETURN_NONE;
	return Py_BuildValue("(NNIIKK)", from_text(kernel->kernel), from_text(kernel->node),
			     kernel->index, kernel->stream, kernel->flops, kernel->bytes);
}

static PyObject *from_kernels(const struct weft_event *event)
{
	PyObject *kernels = PyTuple_New((Py_ssize_t)event->nr_kernels);

	for (size_t i = 0; kernels && i < event->nr_kernels; i++) {
		PyObject *kernel = from_kernel(event->kernels[i]);

		if (!kernel || PyTuple_SetItem(kernels, (Py_ssize_t)i, kernel))
			Py_CLEAR(kernels);
	}
	return kernels;
}

static PyObject *from_tapped(const struct weft_event *event)
{
	uint64_t bytes;

	if (event->kind != WEFT_EVENT_TAPPED || weft_type_bytes(event->type, &bytes))
		Py_RETURN_NONE;
	return Py_BuildValue("(INN)", event->type->dtype, from_shape(event->type),
			     PyByteArray_FromStringAndSize(event->data, (Py_ssize_t)bytes));
}

static PyObject *from_event(const struct weft_event *event)
{
	return Py_BuildValue(
		"(INNNN{sNsNsKsKsKsKsKsIsNsisN})", event->kind, from_node(event->node),
		from_kernel(event->kernel), from_kernels(event), from_tapped(event), "operation",
		from_text(event->operation), "name", from_text(event->name), "run", event->run,
		"start_ns", event->time.start_ns, "end_ns", event->time.end_ns, "bytes",
		event->bytes, "workspace_bytes", event->workspace_bytes, "port", event->port,
		"is_output", PyBool_FromLong(event->flags & WEFT_EVENT_FLAG_OUTPUT), "errno",
		-event->status, "message", from_text(event->message));
}

static void deliver(const struct weft_event *event, void *context)
{
	PyGILState_STATE state = PyGILState_Ensure();
	PyObject *type, *value, *traceback, *result;

	/* A run that a signal handler has stopped still has events to tell. */
	PyErr_Fetch(&type, &value, &traceback);
	result = PyObject_CallFunction(imports.dispatch, "NNN", PyLong_FromVoidPtr(context),
				       PyCapsule_New((void *)event, EVENT_CAPSULE, NULL),
				       from_event(event));
	/* Ctrl-C was meant for the run, not for the listener that it caught. */
	if (!result && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt))
		PyErr_SetInterrupt();
	else if (!result)
		PyErr_WriteUnraisable(imports.dispatch);
	Py_XDECREF(result);
	PyErr_Restore(type, value, traceback);
	PyGILState_Release(state);
}

static PyObject *graph_listen(PyObject *module, PyObject *args)
{
	struct weft_listener *listener;
	unsigned long long kinds;
	struct weft_graph *graph;
	PyObject *number;
	int err;

	if (!PyArg_ParseTuple(args, "O&KO!", to_graph, &graph, &kinds, &PyLong_Type, &number))
		return NULL;
	err = weft_graph_listen(graph, kinds, deliver, PyLong_AsVoidPtr(number), &listener);
	return err ? raise_error(err) : handle_create(HANDLE_LISTENER, listener, NULL);
}

static PyObject *listener_flush(PyObject *module, PyObject *capsule)
{
	struct weft_listener *listener;
	PyThreadState *thread;

	if (!to_listener(capsule, &listener))
		return NULL;
	thread = PyEval_SaveThread();
	weft_listener_flush(listener);
	PyEval_RestoreThread(thread);
	Py_RETURN_NONE;
}

static PyObject *event_tap(PyObject *module, PyObject *args)
{
	const struct weft_event *event;
	PyObject *capsule;
	int port, output;

	if (!PyArg_ParseTuple(args, "Oip", &capsule, &port, &output))
		return NULL;
	event = PyCapsule_GetPointer(capsule, EVENT_CAPSULE);
	if (!event)
		return NULL;
	return none_or_error(weft_event_tap(event, output ? WEFT_EVENT_FLAG_OUTPUT : 0, port));
}

PyMethodDef listen_functions[] = {
	{ "graph_listen", graph_listen, METH_VARARGS },
	{ "listener_flush", listener_flush, METH_O },
	{ "event_tap", event_tap, METH_VARARGS },
	{ NULL },
};
