/* SPDX-License-Identifier: MIT */
/*
 * What the parts of the extension module weft._native share.
 *
 * Each handle of libweft is a capsule, and the classes that users see are written in Python.
 */
#ifndef WEFT_PYTHON_NATIVE_H
#define WEFT_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weft/weft.h>

/* Evaluates a call of libweft while other threads run. It must not touch a Python object. */
#define without_gil(call)                                    \
	({                                                   \
		PyThreadState *saved_ = PyEval_SaveThread(); \
		int result_ = (call);                        \
                                                             \
		PyEval_RestoreThread(saved_);                \
		result_;                                     \
	})

/* Objects of Python's that the module uses; all but the last are given to init(). */
struct imports {
	PyObject *make_error; /* (errno, message) -> exception */
	PyObject *dispatch; /* (listener's number, event, members) */
	PyObject *ndarray, *empty; /* numpy's */
	PyObject *dtypes, *codes; /* from enum weft_dtype to numpy's dtype, and back */
	PyObject *dtype_name;
};

extern struct imports imports;

/* Raises weft_last_error(), unless an exception is already set, and returns NULL. */
PyObject *raise_error(int err);
PyObject *none_or_error(int err);

/* A name, which may be any bytes. NULL gives None. */
PyObject *from_text(const char *text);
PyObject *from_shape(const struct weft_type *type);

/* A converter for "O&", from (enum weft_dtype, shape). */
int to_type(PyObject *object, void *type);

enum handle_kind {
	HANDLE_DEVICE,
	HANDLE_GRAPH,
	HANDLE_MODEL,
	HANDLE_RUNNER,
	HANDLE_TENSOR,
	HANDLE_LISTENER,
	HANDLE_PLAN,
};

/* Takes @pointer, also on failure. The capsule keeps @owner, which may be NULL, alive. */
PyObject *handle_create(enum handle_kind kind, void *pointer, PyObject *owner);
void *handle_get(PyObject *capsule, enum handle_kind kind);

/* Converters for "O&". */
int to_device(PyObject *capsule, void *device);
int to_graph(PyObject *capsule, void *graph);
int to_model(PyObject *capsule, void *model);
int to_runner(PyObject *capsule, void *runner);
int to_tensor(PyObject *capsule, void *tensor);
int to_listener(PyObject *capsule, void *listener);
int to_plan(PyObject *capsule, void *plan);

extern PyMethodDef device_functions[], model_functions[], runner_functions[], listen_functions[];
extern PyMethodDef cache_functions[], plan_functions[];

#endif
