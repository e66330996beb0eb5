// SPDX-License-Identifier: MIT
/* Takes a run's arrays and tensors to the device and back, copying only what it must. */
#include "runner.h"

/* The enum weft_dtype of an array, or WEFT_ANY_DTYPE if it has to be converted first. */
static uint32_t dtype_of(PyObject *array)
{
	PyObject *dtype = PyObject_GetAttr(array, imports.dtype_name);
	PyObject *code = dtype ? PyObject_GetItem(imports.codes, dtype) : NULL;
	uint32_t result = code ? PyLong_AsUnsignedLong(code) : WEFT_ANY_DTYPE;

	Py_XDECREF(code);
	Py_XDECREF(dtype);
	return result;
}

/* Returns whether @value is an array that can be used as it is. An exception may be set if not. */
static bool take_array(struct port *port, PyObject *value, struct weft_type *type)
{
	if (Py_TYPE(value) != (PyTypeObject *)imports.ndarray)
		return false;
	type->dtype = dtype_of(value);
	if (type->dtype == WEFT_ANY_DTYPE || PyObject_GetBuffer(value, &port->view, PyBUF_STRIDES))
		return false;
	if (port->view.ndim > WEFT_MAX_RANK || !PyBuffer_IsContiguous(&port->view, 'C')) {
		PyBuffer_Release(&port->view);
		return false;
	}
	type->rank = port->view.ndim;
	for (int i = 0; i < type->rank; i++)
		type->dims[i] = port->view.shape[i];
	return true;
}

void runner_set_type(struct runner *runner, size_t index, const struct weft_type *type)
{
	struct weft_type *last = &runner->types[index];

	if (last->dtype != type->dtype || last->rank != type->rank ||
	    memcmp(last->dims, type->dims, type->rank * sizeof(*type->dims)) != 0)
		runner->set_up = false;
	*last = *type;
}

static int take_tensor(struct runner *runner, size_t index, PyObject *capsule)
{
	struct weft_tensor *tensor;

	if (!to_tensor(capsule, &tensor))
		return -EINVAL;
	runner->tensors[index] = weft_tensor_retain(tensor);
	return 0;
}

int runner_take_input(struct runner *runner, size_t index, PyObject *value, PyObject *convert)
{
	struct port *port = &runner->ports[index];
	struct weft_type type = { 0 };

	if (!take_array(port, value, &type)) {
		if (!PyErr_Occurred())
			port->object = PyObject_CallFunction(convert, "nO", index, value);
		if (!port->object)
			return -EINVAL;
		if (!take_array(port, port->object, &type)) {
			if (PyErr_Occurred() || take_tensor(runner, index, port->object))
				return -EINVAL;
			type = *weft_tensor_type(runner->tensors[index]);
		}
	}
	runner_set_type(runner, index, &type);
	return 0;
}

const void *runner_input_value(struct runner *runner, size_t index)
{
	void *data = NULL;

	if (runner->ports[index].view.obj)
		return runner->ports[index].view.buf;
	/* If it cannot be read, the set-up says so where that matters. */
	if (runner->tensors[index])
		weft_tensor_map(runner->tensors[index], &data);
	return data;
}

static int make_array(struct port *port, const struct weft_type *type)
{
	PyObject *code = PyLong_FromUnsignedLong(type->dtype);
	PyObject *dtype = code ? PyObject_GetItem(imports.dtypes, code) : NULL;
	PyObject *shape = dtype ? from_shape(type) : NULL;

	if (shape)
		port->object = PyObject_CallFunctionObjArgs(imports.empty, shape, dtype, NULL);
	Py_XDECREF(shape);
	Py_XDECREF(dtype);
	Py_XDECREF(code);
	if (!port->object || PyObject_GetBuffer(port->object, &port->view, PyBUF_WRITABLE))
		return -ENOMEM;
	return 0;
}

int runner_plan_output(struct runner *runner, size_t index, PyObject *wish)
{
	const struct weft_type *type = weft_operation_output_type(runner->operation, index);
	struct port *port = &runner->ports[runner->nr_inputs + index];

	if (PyCapsule_CheckExact(wish)) {
		/* The capsule itself goes back, since it keeps alive any array that it is over. */
		port->object = Py_NewRef(wish);
		return take_tensor(runner, runner->nr_inputs + index, wish);
	}
	port->wish = PyLong_AsLong(wish);
	return port->wish == WISH_ARRAY && type->rank != WEFT_DYNAMIC ? make_array(port, type) : 0;
}

static int place(struct runner *runner, size_t index, const struct weft_type *type, uint32_t flags)
{
	struct port *port = &runner->ports[index];

	return weft_staging_create_tensor(port->staging, type,
					  port->view.obj ? port->view.buf : NULL, flags,
					  &runner->tensors[index]);
}

int runner_place_inputs(struct runner *runner)
{
	int err = 0;

	for (size_t i = 0; !err && i < runner->nr_inputs; i++) {
		uint32_t spare = runner->ports[i].donated ? WEFT_STAGING_COPY : 0;

		if (runner->ports[i].view.obj)
			err = place(runner, i, &runner->types[i], WEFT_STAGING_INPUT | spare);
	}
	return err;
}

int runner_bind(struct runner *runner)
{
	const struct weft_arguments arguments = {
		.size = sizeof(arguments),
		.inputs = runner->tensors,
		.nr_inputs = runner->nr_inputs,
		.outputs = runner->tensors + runner->nr_inputs,
		.nr_outputs = runner->nr_outputs,
	};
	int err = runner_place_inputs(runner);

	for (size_t i = 0; !err && i < runner->nr_outputs; i++) {
		const struct weft_type *type = weft_operation_output_type(runner->operation, i);
		size_t index = runner->nr_inputs + i;

		if (!runner->tensors[index] && runner->ports[index].wish != WISH_TENSOR &&
		    type->rank != WEFT_DYNAMIC)
			err = place(runner, index, type, 0);
	}
	return err ?: weft_operation_prepare(runner->operation, &arguments);
}

int runner_unstage(struct runner *runner)
{
	int err = 0;

	for (size_t i = runner->nr_inputs; !err && i < runner->nr_inputs + runner->nr_outputs; i++)
		if (runner->ports[i].view.obj)
			err = weft_tensor_read(runner->tensors[i], runner->ports[i].view.buf);
	return err;
}

PyObject *runner_output(struct runner *runner, size_t index)
{
	struct port *port = &runner->ports[runner->nr_inputs + index];
	struct weft_tensor *tensor;
	int err;

	if (port->object || port->wish == WISH_NOTHING)
		return Py_NewRef(port->object ?: Py_None);
	err = weft_operation_get_output(runner->operation, index, &tensor);
	if (err)
		return raise_error(err);
	if (port->wish == WISH_TENSOR)
		return handle_create(HANDLE_TENSOR, tensor, runner->device);
	err = make_array(port, weft_tensor_type(tensor));
	err = err ?: weft_tensor_read(tensor, port->view.buf);
	weft_tensor_release(tensor);
	return err ? raise_error(err) : Py_NewRef(port->object);
}

/* The operation still names the arrays' memory, but every run binds anew before it starts. */
void runner_clear(struct runner *runner)
{
	for (size_t i = 0; i < runner->nr_inputs + runner->nr_outputs; i++) {
		struct port *port = &runner->ports[i];

		weft_tensor_release(runner->tensors[i]);
		runner->tensors[i] = NULL;
		PyBuffer_Release(&port->view);
		Py_CLEAR(port->object);
		port->wish = WISH_NOTHING;
	}
}
