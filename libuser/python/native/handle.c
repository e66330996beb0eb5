// SPDX-License-Identifier: MIT
/* Capsules that release libweft's handles. */
#include "runner.h"

/* A capsule's name is an element of this, which tells its kind. */
static const char names[][16] = {
	[HANDLE_DEVICE] = "weft.device", [HANDLE_GRAPH] = "weft.graph",
	[HANDLE_MODEL] = "weft.model",	 [HANDLE_RUNNER] = "weft.runner",
	[HANDLE_TENSOR] = "weft.tensor", [HANDLE_LISTENER] = "weft.listener",
	[HANDLE_PLAN] = "weft.plan",
};

static void release(enum handle_kind kind, void *pointer)
{
	PyThreadState *thread;

	/* It never waits for a listener, since its owner keeps the device open. */
	if (kind == HANDLE_TENSOR) {
		weft_tensor_release(pointer);
		return;
	}
	/* The others may wait for a thread that is in a listener, which needs the GIL. */
	thread = PyEval_SaveThread();
	if (kind == HANDLE_DEVICE)
		weft_device_release(pointer);
	else if (kind == HANDLE_GRAPH)
		weft_graph_release(pointer);
	else if (kind == HANDLE_MODEL)
		weft_model_release(pointer);
	else if (kind == HANDLE_RUNNER)
		runner_destroy(pointer);
	else if (kind == HANDLE_LISTENER)
		weft_listener_release(pointer);
	else
		weft_plan_release(pointer);
	PyEval_RestoreThread(thread);
}

static void destroy(PyObject *capsule)
{
	const char *name = PyCapsule_GetName(capsule);

	release((name - (const char *)names) / sizeof(*names), PyCapsule_GetPointer(capsule, name));
	Py_XDECREF(PyCapsule_GetContext(capsule));
}

PyObject *handle_create(enum handle_kind kind, void *pointer, PyObject *owner)
{
	PyObject *capsule = PyCapsule_New(pointer, names[kind], destroy);

	if (capsule)
		PyCapsule_SetContext(capsule, Py_XNewRef(owner));
	else
		release(kind, pointer);
	return capsule;
}

void *handle_get(PyObject *capsule, enum handle_kind kind)
{
	return PyCapsule_GetPointer(capsule, names[kind]);
}

#define DEFINE_CONVERTER(name, type, kind)            \
	int name(PyObject *capsule, void *result)     \
	{                                             \
		struct type **pointer = result;       \
                                                      \
		*pointer = handle_get(capsule, kind); \
		return *pointer != NULL;              \
	}

DEFINE_CONVERTER(to_device, weft_device, HANDLE_DEVICE)
DEFINE_CONVERTER(to_graph, weft_graph, HANDLE_GRAPH)
DEFINE_CONVERTER(to_model, weft_model, HANDLE_MODEL)
DEFINE_CONVERTER(to_runner, runner, HANDLE_RUNNER)
DEFINE_CONVERTER(to_tensor, weft_tensor, HANDLE_TENSOR)
DEFINE_CONVERTER(to_listener, weft_listener, HANDLE_LISTENER)
DEFINE_CONVERTER(to_plan, weft_plan, HANDLE_PLAN)
