// SPDX-License-Identifier: MIT
/* A runner's life, its set-ups and its runs. */
#include "runner.h"

void runner_destroy(struct runner *runner)
{
	for (size_t i = 0; runner->ports && i < runner->nr_inputs + runner->nr_outputs; i++)
		weft_staging_release(runner->ports[i].staging);
	weft_cache_release(runner->cache);
	weft_operation_release(runner->operation);
	weft_queue_release(runner->queue);
	free(runner->values);
	free(runner->types);
	free(runner->tensors);
	free(runner->ports);
	free(runner);
}

static int init(struct runner *runner, struct weft_model *model, int32_t priority,
		const Py_buffer *donated)
{
	const struct weft_queue_options options = { sizeof(options), priority };
	int err = weft_operation_create(model, &runner->operation);
	const size_t *indices = donated->buf;
	struct weft_device *device;
	size_t nr_ports;

	if (err)
		return err;
	runner->nr_inputs = weft_graph_nr_inputs(weft_operation_graph(runner->operation));
	runner->nr_outputs = weft_graph_nr_outputs(weft_operation_graph(runner->operation));
	nr_ports = runner->nr_inputs + runner->nr_outputs;
	runner->ports = calloc(nr_ports, sizeof(*runner->ports));
	runner->tensors = calloc(nr_ports, sizeof(struct weft_tensor *));
	runner->types = calloc(runner->nr_inputs + 1, sizeof(*runner->types));
	runner->values = calloc(runner->nr_inputs + 1, sizeof(*runner->values));
	if (!runner->ports || !runner->tensors || !runner->types || !runner->values)
		return weft_set_error(-ENOMEM, "out of memory");
	for (size_t i = 0; i < donated->len / sizeof(*indices); i++)
		runner->ports[indices[i]].donated = true;

	device = weft_operation_device(runner->operation);
	for (size_t i = 0; !err && i < nr_ports; i++)
		err = weft_staging_create(device, &runner->ports[i].staging);
	return err ?: weft_queue_create(device, &options, &runner->queue);
}

/* The donated inputs are those that the model was made with. */
static PyObject *runner_create(PyObject *module, PyObject *args)
{
	struct weft_model *model;
	struct runner *runner;
	PyObject *device;
	Py_buffer donated;
	int priority, err;

	if (!PyArg_ParseTuple(args, "OO&iy*", &device, to_model, &model, &priority, &donated))
		return NULL;
	runner = calloc(1, sizeof(*runner));
	err = runner ? without_gil(init(runner, model, priority, &donated)) : 0;
	PyBuffer_Release(&donated);
	if (!runner)
		return PyErr_NoMemory();
	if (err) {
		runner_destroy(runner);
		return raise_error(err);
	}
	runner->device = device;
	return handle_create(HANDLE_RUNNER, runner, device);
}

static int set_up(struct runner *runner, struct weft_operation_info *info)
{
	int err = -ENODATA;

	runner->set_up = runner->brief = false;
	if (!runner->by_value)
		err = weft_operation_setup(runner->operation, runner->types, runner->nr_inputs);
	if (err == -ENODATA) {
		runner->by_value = true;
		for (size_t i = 0; i < runner->nr_inputs; i++)
			runner->values[i] = runner_input_value(runner, i);
		err = weft_operation_setup_with_values(runner->operation, runner->types,
						       runner->values, runner->nr_inputs);
	}
	*info = (struct weft_operation_info){ .size = sizeof(*info) };
	err = err ?: weft_operation_get_info(runner->operation, info);
	runner->host_stages = info->flags & WEFT_OPERATION_HOST_STAGES;
	runner->set_up = !err && !runner->by_value;
	return err;
}

static PyObject *runner_setup(PyObject *module, PyObject *args)
{
	struct weft_operation_info info;
	struct runner *runner;
	PyObject *types, *shapes;
	int err;

	if (!PyArg_ParseTuple(args, "O&O!", to_runner, &runner, &PyList_Type, &types))
		return NULL;
	for (size_t i = 0; i < runner->nr_inputs; i++) {
		PyObject *item = PyList_GetItem(types, (Py_ssize_t)i);
		struct weft_type type;

		if (!item || !to_type(item, &type))
			return NULL;
		runner_set_type(runner, i, &type);
	}
	err = without_gil(set_up(runner, &info));
	if (err)
		return raise_error(err);
	shapes = PyList_New((Py_ssize_t)runner->nr_outputs);
	for (size_t i = 0; shapes && i < runner->nr_outputs; i++) {
		PyObject *shape = from_shape(weft_operation_output_type(runner->operation, i));

		if (!shape || PyList_SetItem(shapes, (Py_ssize_t)i, shape))
			Py_CLEAR(shapes);
	}
	return Py_BuildValue("(NKKKK)", shapes, info.workspace_bytes, info.lower_bound_bytes,
			     info.unshared_bytes, info.nr_kernels);
}

static int run(struct runner *runner, PyObject *inputs, PyObject *wishes, PyObject *convert)
{
	struct weft_operation_info info;
	PyThreadState *thread;
	int err = 0;

	for (size_t i = 0; !err && i < runner->nr_inputs; i++) {
		PyObject *value = PyList_GetItem(inputs, (Py_ssize_t)i);

		err = value ? runner_take_input(runner, i, value, convert) : -EINVAL;
	}
	if (!err && !runner->set_up) {
		err = without_gil(set_up(runner, &info));
		/* Packing the weights can take seconds, and cannot be interrupted. */
		err = err ?: PyErr_CheckSignals();
	}
	for (size_t i = 0; !err && i < runner->nr_outputs; i++) {
		PyObject *wish = PyList_GetItem(wishes, (Py_ssize_t)i);

		err = wish ? runner_plan_output(runner, i, wish) : -EINVAL;
	}
	if (err)
		return err;
	thread = PyEval_SaveThread();
	err = runner_bind(runner) ?: runner_execute(runner, thread) ?: runner_unstage(runner);
	PyEval_RestoreThread(thread);
	return err;
}

static PyObject *runner_run(PyObject *module, PyObject *args)
{
	PyObject *inputs, *wishes, *convert, *outputs;
	struct runner *runner;
	int err;

	if (!PyArg_ParseTuple(args, "O&OOO", to_runner, &runner, &inputs, &wishes, &convert))
		return NULL;
	err = run(runner, inputs, wishes, convert);
	outputs = err ? raise_error(err) : PyList_New((Py_ssize_t)runner->nr_outputs);
	for (size_t i = 0; outputs && i < runner->nr_outputs; i++) {
		PyObject *output = runner_output(runner, i);

		if (!output || PyList_SetItem(outputs, (Py_ssize_t)i, output))
			Py_CLEAR(outputs);
	}
	runner_clear(runner);
	return outputs;
}

/* Stops the run that is under way, and fails all later ones. */
static PyObject *runner_cancel(PyObject *module, PyObject *capsule)
{
	struct runner *runner;

	if (!to_runner(capsule, &runner))
		return NULL;
	runner->cancelled = true;
	weft_operation_cancel(runner->operation);
	Py_RETURN_NONE;
}

static PyObject *runner_resume(PyObject *module, PyObject *capsule)
{
	struct runner *runner;

	if (!to_runner(capsule, &runner))
		return NULL;
	runner->cancelled = false;
	weft_operation_resume(runner->operation);
	Py_RETURN_NONE;
}

PyMethodDef runner_functions[] = {
	{ "runner_create", runner_create, METH_VARARGS },
	{ "runner_setup", runner_setup, METH_VARARGS },
	{ "runner_run", runner_run, METH_VARARGS },
	{ "runner_cancel", runner_cancel, METH_O },
	{ "runner_resume", runner_resume, METH_O },
	{ NULL },
};
