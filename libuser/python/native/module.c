// SPDX-License-Identifier: MIT
/* The module itself, and the conversion of errors, names and types. */
#include "native.h"

struct imports imports;

PyObject *from_text(const char *text)
{
	if (!text)
		Py_RETURN_NONE;
	return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

PyObject *raise_error(int err)
{
	PyObject *error;

	if (PyErr_Occurred())
		return NULL;
	error = PyObject_CallFunction(imports.make_error, "iy", -err, weft_last_error());
	if (error)
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
	Py_XDECREF(error);
	return NULL;
}

PyObject *none_or_error(int err)
{
	return err ? raise_error(err) : Py_NewRef(Py_None);
}

PyObject *from_shape(const struct weft_type *type)
{
	PyObject *shape;

	if (type->rank == WEFT_DYNAMIC)
		Py_RETURN_NONE;
	shape = PyTuple_New(type->rank);
	for (int i = 0; shape && i < type->rank; i++) {
		PyObject *length = PyLong_FromLongLong(type->dims[i]);

		if (!length || PyTuple_SetItem(shape, i, length))
			Py_CLEAR(shape);
	}
	return shape;
}

int to_type(PyObject *object, void *result)
{
	struct weft_type *type = result;
	PyObject *shape;
	Py_ssize_t rank;

	*type = (struct weft_type){ 0 };
	if (!PyArg_ParseTuple(object, "IO!", &type->dtype, &PyTuple_Type, &shape))
		return 0;
	rank = PyTuple_Size(shape);
	if (rank > WEFT_MAX_RANK) {
		raise_error(weft_set_error(-EINVAL, "a tensor has at most %d axes, not %zd",
					   WEFT_MAX_RANK, rank));
		return 0;
	}
	for (; type->rank < rank && !PyErr_Occurred(); type->rank++)
		type->dims[type->rank] = PyLong_AsLongLong(PyTuple_GetItem(shape, type->rank));
	return !PyErr_Occurred();
}

static PyObject *init(PyObject *module, PyObject *args)
{
	if (!PyArg_ParseTuple(args, "OOOOOO", &imports.make_error, &imports.dispatch,
			      &imports.ndarray, &imports.empty, &imports.dtypes, &imports.codes))
		return NULL;
	/* For ever, as the library is never unloaded. */
	Py_INCREF(args);
	imports.dtype_name = PyUnicode_InternFromString("dtype");
	return imports.dtype_name ? from_text(weft_version()) : NULL;
}

static PyMethodDef module_functions[] = {
	{ "init", init, METH_VARARGS },
	{ NULL },
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
	static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "weft._native",
					  .m_size = -1, .m_methods = module_functions };
	PyMethodDef *const parts[] = { device_functions,
				       model_functions,
				       runner_functions,
				       listen_functions,
				       cache_functions,
				       plan_functions,
				       NULL };
	PyObject *module = PyModule_Create(&definition);

	for (size_t i = 0; module && parts[i]; i++)
		if (PyModule_AddFunctions(module, parts[i]))
			Py_CLEAR(module);
	/* For annotations. */
	if (module && PyModule_AddObjectRef(module, "Handle", (PyObject *)&PyCapsule_Type))
		Py_CLEAR(module);
	return module;
}
