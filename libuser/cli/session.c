// SPDX-License-Identifier: MIT
/* Takes a model through libweft: import, set-up on a device, binding of tensors, and runs. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli.h"

double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int name_model(const struct session *session, int err)
{
	return err ? fail(err, "%s: %s", session->options->operand, weft_last_error()) : 0;
}

static int import_model(struct session *session, const struct weft_onnx_options *given)
{
	struct weft_onnx_options import = { .size = sizeof(import) };
	const char **names;
	int err;

	if (given)
		import = *given;
	import.overrides = names = inputs_list_names(session->options, &import.nr_overrides);
	if (!names)
		return no_memory();
	progress_begin("reading the model", 0);
	err = weft_onnx_load(session->options->operand, &import, &session->graph);
	progress_end();
	free(names);
	return err;
}

int session_load(struct session *session, const struct weft_onnx_options *import)
{
	int err = import_model(session, import);
	size_t nr_inputs, nr_outputs;

	if (err)
		return err;
	nr_inputs = weft_graph_nr_inputs(session->graph);
	nr_outputs = weft_graph_nr_outputs(session->graph);
	session->inputs = calloc(nr_inputs + 1, sizeof(*session->inputs));
	session->outputs = calloc(nr_outputs, sizeof(*session->outputs));
	session->tensors = calloc(nr_inputs + nr_outputs, sizeof(struct weft_tensor *));
	if (!session->inputs || !session->outputs || !session->tensors)
		return no_memory();
	session->nr_inputs = nr_inputs;
	session->nr_outputs = nr_outputs;
	return inputs_match(session);
}

int session_open_device(struct session *session)
{
	const struct weft_model_options options = {
		.size = sizeof(options),
		.flags = session->options->model_flags,
		.max_streams = session->options->streams,
		.workspace_limit = session->options->capacity,
	};
	int err = weft_device_open(&session->options->device, &session->device);

	if (err)
		return err;
	err = weft_model_create(session->device, session->graph, &options, &session->model);
	if (!err)
		err = weft_operation_create(session->model, &session->operation);
	return name_model(session, err);
}

/* A node that shapes do not fit may lie far from the input that has the wrong one. */
static int name_shapes(const struct session *session, int err)
{
	char list[512], text[WEFT_TYPE_TEXT_SIZE];
	size_t used = 0;

	for (size_t i = 0; err == -EINVAL && i < session->nr_inputs && used < sizeof(list); i++)
		used += snprintf(list + used, sizeof(list) - used, "%s\"%s\" %s", i ? ", " : "",
				 weft_graph_input_name(session->graph, i),
				 weft_type_format(&session->inputs[i].array.type, text));
	if (!used)
		return err;
	return fail(err, "%s; given input%s %s%s", weft_last_error(),
		    session->nr_inputs > 1 ? "s" : "", list, used < sizeof(list) ? "" : "...");
}

int session_setup(struct session *session)
{
	struct weft_operation_info info = { .size = sizeof(info) };
	struct weft_type *types = calloc(session->nr_inputs + 1, sizeof(*types));
	const void **values = calloc(session->nr_inputs + 1, sizeof(*values));
	int err = types && values ? 0 : no_memory();

	for (size_t i = 0; !err && i < session->nr_inputs; i++) {
		types[i] = session->inputs[i].array.type;
		values[i] = session->inputs[i].array.data;
	}
	progress_begin("compiling, and packing weights", 0);
	if (!err)
		err = weft_operation_setup_with_values(session->operation, types, values,
						       session->nr_inputs);
	progress_end();
	if (!err)
		err = weft_operation_get_info(session->operation, &info);
	session->host_stages = info.flags & WEFT_OPERATION_HOST_STAGES;
	free(values);
	free(types);
	for (size_t i = 0; !err && i < session->nr_outputs; i++)
		session->outputs[i].type = *weft_operation_output_type(session->operation, i);
	return name_model(session, name_shapes(session, err));
}

static int prepare(struct session *session)
{
	const struct weft_arguments arguments = {
		.size = sizeof(arguments),
		.inputs = session->tensors,
		.nr_inputs = session->nr_inputs,
	};

	return weft_operation_prepare(session->operation, &arguments);
}

static int bind_tensors(struct session *session)
{
	struct weft_tensor **inputs = session->tensors;
	int err = weft_queue_create(session->device, NULL, &session->queue);

	for (size_t i = 0; !err && i < session->nr_inputs; i++) {
		struct input *input = &session->inputs[i];

		err = weft_tensor_create(session->device, &input->array.type, NULL, &inputs[i]);
		if (!err)
			err = weft_tensor_map(inputs[i], &input->mapped);
	}
	return name_model(session, err ?: prepare(session));
}

void session_print_assumptions(const struct session *session)
{
	char text[WEFT_TYPE_TEXT_SIZE];

	for (size_t i = 0; i < session->nr_inputs; i++)
		if (session->inputs[i].assumed)
			print_message("note: taking input \"%s\" as %s; see --shape and --dim",
				      weft_graph_input_name(session->graph, i),
				      weft_type_format(&session->inputs[i].array.type, text));
}

int session_start(struct session *session, bool observed)
{
	double start = now_ms();
	int err = session_load(session, NULL);

	session->load_ms = now_ms() - start;
	if (!err)
		err = inputs_read(session);
	if (!err && observed)
		err = observe_start(session);
	if (err)
		return err;
	session_print_assumptions(session);

	start = now_ms();
	err = session_open_device(session);
	if (!err)
		err = session_setup(session);
	if (!err)
		err = bind_tensors(session);
	session->load_ms += now_ms() - start;
	return err;
}

int session_start_observing(struct session *session)
{
	return observe_start(session) ?: session_setup(session) ?: prepare(session);
}

int session_run(struct session *session)
{
	for (size_t i = 0; i < session->nr_inputs; i++) {
		const struct input *input = &session->inputs[i];

		memcpy(input->mapped, input->array.data, array_bytes(&input->array.type));
	}
	/* Only a loop on the host can go on for ever. Other work stops soonest with the process. */
	if (session->host_stages)
		return name_model(session, interruptible_run(session->operation, session->queue));
	return name_model(session, weft_operation_run(session->operation, session->queue));
}

int session_get_outputs(struct session *session)
{
	struct weft_tensor **outputs = session->tensors + session->nr_inputs;
	int err = 0;

	for (size_t i = 0; !err && i < session->nr_outputs; i++) {
		err = weft_operation_get_output(session->operation, i, &outputs[i]);
		if (!err)
			session->outputs[i].type = *weft_tensor_type(outputs[i]);
	}
	return name_model(session, err ? err : session_check_outputs(session));
}

int session_check_outputs(struct session *session)
{
	struct weft_tensor **outputs = session->tensors + session->nr_inputs;
	int err = 0;

	for (size_t i = 0; !err && i < session->nr_outputs; i++)
		err = weft_tensor_map(outputs[i], &session->outputs[i].data);
	return err;
}

void session_fini(struct session *session)
{
	observe_fini(session);
	for (size_t i = 0; i < session->nr_inputs + session->nr_outputs; i++)
		weft_tensor_release(session->tensors[i]);
	for (size_t i = 0; i < session->nr_inputs; i++)
		free(session->inputs[i].array.data);
	free(session->tensors);
	free(session->outputs);
	free(session->inputs);
	weft_queue_release(session->queue);
	weft_operation_release(session->operation);
	weft_model_release(session->model);
	weft_device_release(session->device);
	weft_graph_release(session->graph);
}
