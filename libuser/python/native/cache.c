// SPDX-License-Identifier: MIT
/* Runners that step through a cache. */
#include "runner.h"

static void note_state(struct runner *runner)
{
	runner->cache_info.size = sizeof(runner->cache_info);
	weft_cache_get_info(runner->cache, &runner->cache_info);
	runner->cache_length = weft_cache_length(runner->cache);
}

static PyObject *list_entries(const struct weft_cache *cache)
{
	PyObject *list = PyList_New(0);
	struct weft_cache_entry entry;

	for (size_t i = 0; list && !weft_cache_get_entry(cache, i, &entry); i++) {
		PyObject *pair = Py_BuildValue("(nn)", entry.input, entry.output);

		if (!pair || PyList_Append(list, pair))
			Py_CLEAR(list);
		Py_XDECREF(pair);
	}
	return list;
}

/* Gives a new runner its cache. The entries come as the bytes of their structs. */
static PyObject *cache_create(PyObject *module, PyObject *args)
{
	struct weft_cache_desc desc = { .size = sizeof(desc) };
	struct weft_model *model;
	struct runner *runner;
	Py_buffer entries;
	int err;

	if (!PyArg_ParseTuple(args, "O&O&y*II", to_runner, &runner, to_model, &model, &entries,
			      &desc.batch, &desc.capacity))
		return NULL;
	desc.nr_entries = entries.len / sizeof(*desc.entries);
	desc.entries = desc.nr_entries ? entries.buf : NULL;
	err = without_gil(weft_cache_create(model, &desc, &runner->cache));
	PyBuffer_Release(&entries);
	if (err)
		return raise_error(err);
	note_state(runner);
	return list_entries(runner->cache);
}

/* A mask that has one more position leaves a step brief, and a new prompt does not. */
static int take_input(struct runner *runner, size_t index, PyObject *value, PyObject *convert)
{
	uint64_t before = 0, now = 0;
	int err;

	weft_type_bytes(&runner->types[index], &before);
	err = runner_take_input(runner, index, value, convert);
	err = err ?: weft_type_bytes(&runner->types[index], &now);
	if (now >= 2 * before && now)
		runner->brief = false;
	return err;
}

static int step(struct runner *runner, PyObject *inputs, PyObject *convert)
{
	PyThreadState *thread;
	int err = 0;

	for (size_t i = 0; !err && i < runner->nr_inputs; i++) {
		PyObject *value = PyList_GetItem(inputs, (Py_ssize_t)i);

		if (value != Py_Ellipsis)
			err = value ? take_input(runner, i, value, convert) : -EINVAL;
	}
	if (err)
		return err;
	thread = PyEval_SaveThread();
	err = runner_place_inputs(runner) ?: runner_execute(runner, thread);
	PyEval_RestoreThread(thread);
	note_state(runner);
	runner->host_stages = !runner->cache_info.nr_kernels;
	return err;
}

/* Takes an Ellipsis for each input that is cached, and gives None for each such output. */
static PyObject *cache_run(PyObject *module, PyObject *args)
{
	PyObject *inputs, *convert, *outputs;
	struct runner *runner;
	int err;

	if (!PyArg_ParseTuple(args, "O&OO", to_runner, &runner, &inputs, &convert))
		return NULL;
	err = step(runner, inputs, convert);
	outputs = err ? raise_error(err) : PyList_New((Py_ssize_t)runner->nr_outputs);
	for (size_t i = 0; outputs && i < runner->nr_outputs; i++) {
		struct weft_tensor *tensor = runner->tensors[runner->nr_inputs + i];
		PyObject *output = tensor ? handle_create(HANDLE_TENSOR, weft_tensor_retain(tensor),
							  runner->device) :
					    Py_NewRef(Py_None);

		if (!output || PyList_SetItem(outputs, (Py_ssize_t)i, output))
			Py_CLEAR(outputs);
	}
	runner_clear(runner);
	return outputs;
}

static PyObject *cache_info(PyObject *module, PyObject *capsule)
{
	const struct weft_cache_info *info;
	struct runner *runner;

	if (!to_runner(capsule, &runner))
		return NULL;
	info = &runner->cache_info;
	return Py_BuildValue("(KKKKKKKK)", runner->cache_length, info->nr_entries, info->capacity,
			     info->bytes, info->nr_in_place, info->nr_kernels, info->setup_ns,
			     info->nr_recorded);
}

static PyObject *cache_truncate(PyObject *module, PyObject *args)
{
	unsigned long long length;
	struct runner *runner;

	if (!PyArg_ParseTuple(args, "O&K", to_runner, &runner, &length))
		return NULL;
	weft_cache_truncate(runner->cache, length);
	note_state(runner);
	Py_RETURN_NONE;
}

static PyObject *cache_read(PyObject *module, PyObject *args)
{
	struct weft_tensor *tensor;
	struct runner *runner;
	Py_ssize_t index;
	int err;

	if (!PyArg_ParseTuple(args, "O&n", to_runner, &runner, &index))
		return NULL;
	err = without_gil(weft_cache_read(runner->cache, runner->queue, index, &tensor));
	return err ? raise_error(err) : handle_create(HANDLE_TENSOR, tensor, runner->device);
}

static PyObject *cache_write(PyObject *module, PyObject *args)
{
	struct weft_tensor *tensor;
	struct runner *runner;
	Py_ssize_t index;
	int err;

	if (!PyArg_ParseTuple(args, "O&nO&", to_runner, &runner, &index, to_tensor, &tensor))
		return NULL;
	err = without_gil(weft_cache_write(runner->cache, runner->queue, index, tensor));
	note_state(runner);
	return none_or_error(err);
}

PyMethodDef cache_functions[] = {
	{ "cache_create", cache_create, METH_VARARGS },
	{ "cache_run", cache_run, METH_VARARGS },
	{ "cache_info", cache_info, METH_O },
	{ "cache_truncate", cache_truncate, METH_VARARGS },
	{ "cache_read", cache_read, METH_VARARGS },
	{ "cache_write", cache_write, METH_VARARGS },
	{ NULL },
};
