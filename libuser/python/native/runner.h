/* SPDX-License-Identifier: MIT */
/* A runner is an operation with its queue. One thread has it at a time, but any may cancel it. */
#ifndef WEFT_PYTHON_RUNNER_H
#define WEFT_PYTHON_RUNNER_H

#include "native.h"

/* How an output is to be returned. */
enum wish {
	WISH_NOTHING,
	WISH_ARRAY,
	WISH_TENSOR,
};

/* An input or an output. All but the first two members last for one run. */
struct port {
	struct weft_staging *staging;
	bool donated;

	enum wish wish;
	PyObject *object; /* an array, a tensor's capsule, or NULL */
	Py_buffer view; /* of the array */
};

struct runner {
	struct weft_operation *operation;
	struct weft_queue *queue;
	struct weft_cache *cache; /* if there is one, it runs in place of the operation */
	/* Copies that are made under the GIL, which other threads may read during a step. */
	struct weft_cache_info cache_info;
	uint64_t cache_length;
	PyObject *device; /* the capsule, which the runner's own keeps alive */

	size_t nr_inputs, nr_outputs;
	struct port *ports; /* inputs, then outputs, as in the next */
	struct weft_tensor **tensors;
	struct weft_type *types; /* of the inputs, as are the values */
	const void **values;

	bool set_up; /* for these types */
	bool by_value; /* the values of an input decide a shape */
	bool host_stages;
	bool brief; /* the last run with this set-up ended too soon to be worth interrupting */
	bool cancelled; /* under the GIL */
};

void runner_destroy(struct runner *runner);

/*
 * ports.c: the steps of a run, in order, and runner_clear() after any of them. Those that take or
 * give Python's objects need the GIL, and may fail with an exception set.
 */
int runner_take_input(struct runner *runner, size_t index, PyObject *value, PyObject *convert);
void runner_set_type(struct runner *runner, size_t index, const struct weft_type *type);
const void *runner_input_value(struct runner *runner, size_t index);
/* @wish is an enum wish, or the capsule of a tensor to write to. */
int runner_plan_output(struct runner *runner, size_t index, PyObject *wish);
int runner_place_inputs(struct runner *runner);
int runner_bind(struct runner *runner);
int runner_unstage(struct runner *runner);
PyObject *runner_output(struct runner *runner, size_t index);
void runner_clear(struct runner *runner);

/*
 * wait.c: runs the prepared operation, or a step of the cache. It is called without the GIL, and
 * takes that with @thread to run signal handlers. If one raises, the job is cancelled and the
 * exception is left set.
 */
int runner_execute(struct runner *runner, PyThreadState *thread);

#endif
