// SPDX-License-Identifier: MIT
/* The memory planner. Lists of numbers come as the bytes of arrays, and are checked in Python. */
#include "native.h"

static PyObject *index_or_error(int err, const uint32_t *index)
{
	return err ? raise_error(err) : PyLong_FromUnsignedLong(*index);
}

static PyObject *plan_create(PyObject *module, PyObject *args)
{
	struct weft_plan *plan;
	int err = weft_plan_create(&plan);

	return err ? raise_error(err) : handle_create(HANDLE_PLAN, plan, NULL);
}

static PyObject *plan_add_buffer(PyObject *module, PyObject *args)
{
	unsigned long long size, alignment;
	struct weft_plan *plan;
	uint32_t buffer;

	if (!PyArg_ParseTuple(args, "O&KK", to_plan, &plan, &size, &alignment))
		return NULL;
	return index_or_error(weft_plan_add_buffer(plan, size, alignment, &buffer), &buffer);
}

static PyObject *plan_add_alias(PyObject *module, PyObject *args)
{
	unsigned long long offset, size;
	struct weft_plan *plan;
	uint32_t source, buffer;

	if (!PyArg_ParseTuple(args, "O&IKK", to_plan, &plan, &source, &offset, &size))
		return NULL;
	return index_or_error(weft_plan_add_alias(plan, source, offset, size, &buffer), &buffer);
}

static PyObject *plan_add_group(PyObject *module, PyObject *args)
{
	struct weft_plan *plan;
	Py_buffer buffers;
	int err;

	if (!PyArg_ParseTuple(args, "O&y*", to_plan, &plan, &buffers))
		return NULL;
	err = weft_plan_add_group(plan, buffers.buf, buffers.len / sizeof(uint32_t));
	PyBuffer_Release(&buffers);
	return none_or_error(err);
}

static PyObject *plan_add_lifetime(PyObject *module, PyObject *args)
{
	struct weft_plan *plan;
	long long lower, upper;
	uint32_t buffer;

	if (!PyArg_ParseTuple(args, "O&ILL", to_plan, &plan, &buffer, &lower, &upper))
		return NULL;
	return none_or_error(weft_plan_add_lifetime(plan, buffer, lower, upper));
}

static PyObject *plan_add_step(PyObject *module, PyObject *args)
{
	struct weft_plan *plan;
	uint32_t stream, step;
	Py_buffer waits;
	int err;

	if (!PyArg_ParseTuple(args, "O&Iy*", to_plan, &plan, &stream, &waits))
		return NULL;
	err = weft_plan_add_step(plan, stream, waits.buf, waits.len / sizeof(uint32_t), &step);
	PyBuffer_Release(&waits);
	return index_or_error(err, &step);
}

static PyObject *plan_add_use(PyObject *module, PyObject *args)
{
	struct weft_plan *plan;
	uint32_t buffer, step;

	if (!PyArg_ParseTuple(args, "O&II", to_plan, &plan, &buffer, &step))
		return NULL;
	return none_or_error(weft_plan_add_use(plan, buffer, step));
}

static PyObject *plan_solve(PyObject *module, PyObject *args)
{
	struct weft_plan_options options = { .size = sizeof(options) };
	struct weft_plan_report report = { .size = sizeof(report) };
	struct weft_plan *plan;
	PyObject *offsets;
	int err;

	if (!PyArg_ParseTuple(args, "O&KKKd", to_plan, &plan, &options.capacity, &options.effort,
			      &options.time_limit_ns, &options.tolerance))
		return NULL;
	err = without_gil(weft_plan_solve(plan, &options, &report));
	if (err)
		return raise_error(err);
	offsets = PyBytes_FromStringAndSize((const char *)weft_plan_offsets(plan),
					    (Py_ssize_t)(report.nr_buffers * sizeof(uint64_t)));
	return Py_BuildValue("(NKKKK)", offsets, report.arena_bytes, report.lower_bound_bytes,
			     report.proven_bound_bytes, report.unshared_bytes);
}

static PyObject *plan_verify(PyObject *module, PyObject *args)
{
	unsigned long long arena_bytes;
	struct weft_plan *plan;
	Py_buffer offsets;
	int err;

	if (!PyArg_ParseTuple(args, "O&y*K", to_plan, &plan, &offsets, &arena_bytes))
		return NULL;
	err = without_gil(weft_plan_verify(plan, offsets.buf, arena_bytes));
	PyBuffer_Release(&offsets);
	return none_or_error(err);
}

PyMethodDef plan_functions[] = {
	{ "plan_create", plan_create, METH_NOARGS },
	{ "plan_add_buffer", plan_add_buffer, METH_VARARGS },
	{ "plan_add_alias", plan_add_alias, METH_VARARGS },
	{ "plan_add_group", plan_add_group, METH_VARARGS },
	{ "plan_add_lifetime", plan_add_lifetime, METH_VARARGS },
	{ "plan_add_step", plan_add_step, METH_VARARGS },
	{ "plan_add_use", plan_add_use, METH_VARARGS },
	{ "plan_solve", plan_solve, METH_VARARGS },
	{ "plan_verify", plan_verify, METH_VARARGS },
	{ NULL },
};
