// SPDX-License-Identifier: MIT
/* Devices, and tensors on them. */
#include "native.h"

static PyObject *device_open(PyObject *module, PyObject *args)
{
	struct weft_device_options options = { .size = sizeof(options) };
	struct weft_device *device;
	int err;

	if (!PyArg_ParseTuple(args, "zzI", &options.name, &options.engine, &options.threads))
		return NULL;
	err = without_gil(weft_device_open(&options, &device));
	return err ? raise_error(err) : handle_create(HANDLE_DEVICE, device, NULL);
}

static int append_name(const char *name, void *list)
{
	PyObject *text = from_text(name);
	int err = !text || PyList_Append(list, text) ? -ENOMEM : 0;

	Py_XDECREF(text);
	return err;
}

static PyObject *device_list(PyObject *module, PyObject *args)
{
	PyObject *list = PyList_New(0);
	int err = list ? weft_device_list(append_name, list) : -ENOMEM;

	if (!err)
		return list;
	Py_XDECREF(list);
	return raise_error(err);
}

static PyObject *device_info(PyObject *module, PyObject *capsule)
{
	struct weft_device_info info = { .size = sizeof(info) };
	struct weft_device *device;
	int err;

	if (!to_device(capsule, &device))
		return NULL;
	err = weft_device_get_info(device, &info);
	if (err)
		return raise_error(err);
	return Py_BuildValue("(sssNNIIKK)", info.name, info.link, info.state,
			     from_text(info.engine), from_text(info.target), info.nr_units,
			     info.job_timeout_ms, info.shared_memory, info.engine_memory);
}

static PyObject *tensor_create(PyObject *module, PyObject *args)
{
	struct weft_device *device;
	struct weft_tensor *tensor;
	struct weft_type type;
	int err;

	if (!PyArg_ParseTuple(args, "O&O&", to_device, &device, to_type, &type))
		return NULL;
	err = weft_tensor_create(device, &type, NULL, &tensor);
	if (err)
		return raise_error(err);
	return handle_create(HANDLE_TENSOR, tensor, PyTuple_GetItem(args, 0));
}

/* The arguments are the owner, so that the array lives as long as the tensor. */
static PyObject *tensor_wrap(PyObject *module, PyObject *args)
{
	struct weft_buffer *buffer = NULL;
	struct weft_tensor *tensor = NULL;
	struct weft_device *device;
	struct weft_type type;
	PyObject *array;
	Py_buffer view;
	int err;

	if (!PyArg_ParseTuple(args, "O&O&O", to_device, &device, to_type, &type, &array) ||
	    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS))
		return NULL;
	err = weft_buffer_wrap(device, view.buf, view.len,
			       view.readonly ? WEFT_BUFFER_READ_ONLY : 0, &buffer);
	err = err ?: weft_tensor_wrap(buffer, 0, &type, &tensor);
	weft_buffer_release(buffer);
	PyBuffer_Release(&view);
	return err ? raise_error(err) : handle_create(HANDLE_TENSOR, tensor, args);
}

static PyObject *tensor_type(PyObject *module, PyObject *capsule)
{
	struct weft_tensor *tensor;

	if (!to_tensor(capsule, &tensor))
		return NULL;
	return Py_BuildValue("(IN)", weft_tensor_type(tensor)->dtype,
			     from_shape(weft_tensor_type(tensor)));
}

static PyObject *tensor_map(PyObject *module, PyObject *capsule)
{
	struct weft_tensor *tensor;
	struct weft_region region;
	void *data;
	int err;

	if (!to_tensor(capsule, &tensor))
		return NULL;
	err = weft_tensor_map(tensor, &data);
	if (err)
		return raise_error(err);
	weft_tensor_get_region(tensor, &region);
	return Py_BuildValue(
		"(NN)", PyLong_FromVoidPtr(data),
		PyBool_FromLong(weft_buffer_flags(region.buffer) & WEFT_BUFFER_READ_ONLY));
}

PyMethodDef device_functions[] = {
	{ "device_open", device_open, METH_VARARGS },
	{ "device_list", device_list, METH_NOARGS },
	{ "device_info", device_info, METH_O },
	{ "tensor_create", tensor_create, METH_VARARGS },
	{ "tensor_wrap", tensor_wrap, METH_VARARGS },
	{ "tensor_type", tensor_type, METH_O },
	{ "tensor_map", tensor_map, METH_O },
	{ NULL },
};
