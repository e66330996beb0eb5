// SPDX-License-Identifier: MIT
/*
 * weft inspect: what a model holds, what of it is unsupported, and how a device would run it.
 *
 * The report is gathered as JSON, and the text is printed from that, so the two cannot disagree.
 */
#include <stdlib.h>

#include "cli.h"

struct survey {
	json_t *opset, *inputs, *outputs, *unsupported;
	json_t *operators; /* name to count */
	bool failed; /* to allocate */
};

static void count_operator(struct survey *survey, const char *op)
{
	json_t *name = json_text(op);
	const char *key = json_string_value(name);
	json_int_t count = json_integer_value(json_object_get(survey->operators, key));

	if (json_object_set_new(survey->operators, key, json_integer(count + 1)))
		survey->failed = true;
	json_decref(name);
}

static json_t *json_refusal(const struct weft_onnx_item *item)
{
	static const char *const kinds[] = {
		[WEFT_ONNX_OPSET] = "opset",
		[WEFT_ONNX_INPUT] = "input",
		[WEFT_ONNX_NODE] = "node",
		[WEFT_ONNX_OUTPUT] = "output",
	};

	return json_pack("{s:s, s:o, s:o, s:o}", "kind",
			 item->kind < ARRAY_SIZE(kinds) ? kinds[item->kind] : "other", "name",
			 json_text(item->name), "op", item->op ? json_text(item->op) : json_null(),
			 "reason", json_text(item->unsupported));
}

static json_t *json_port(const struct weft_onnx_item *item)
{
	json_t *tensor = json_tensor(item->name, item->type), *axes = json_array();
	bool named = false;

	for (int i = 0; item->type && i < item->type->rank; i++) {
		axes = json_push(axes, item->axes[i] ? json_text(item->axes[i]) : json_null());
		named |= item->axes[i] != NULL;
	}
	if (named)
		return json_merge(tensor, json_pack("{s:o}", "axes", axes));
	json_decref(axes);
	return tensor;
}

static void visit(const struct weft_onnx_item *item, void *context)
{
	struct survey *survey = context;

	if (item->kind == WEFT_ONNX_OPSET)
		survey->opset = json_integer(strtol(item->name, NULL, 10));
	else if (item->kind == WEFT_ONNX_INPUT)
		survey->inputs = json_push(survey->inputs, json_port(item));
	else if (item->kind == WEFT_ONNX_OUTPUT)
		survey->outputs = json_push(survey->outputs, json_port(item));
	else if (item->kind == WEFT_ONNX_NODE)
		count_operator(survey, item->op);
	if (item->unsupported)
		survey->unsupported = json_push(survey->unsupported, json_refusal(item));
}

/* An unsupported model fails, and still gives a report. */
static int survey_model(struct session *session, json_t **report)
{
	struct survey survey = {
		.opset = json_null(),
		.inputs = json_array(),
		.outputs = json_array(),
		.unsupported = json_array(),
		.operators = json_object(),
	};
	const struct weft_onnx_options import = {
		.size = sizeof(import),
		.visit = visit,
		.context = &survey,
	};
	int err = session_load(session, &import);
	json_t *found = json_pack("{s:o, s:o, s:o, s:o, s:o}", "opset", survey.opset, "inputs",
				  survey.inputs, "outputs", survey.outputs, "operators",
				  survey.operators, "unsupported", survey.unsupported);

	if (!found || survey.failed)
		err = no_memory();
	if (!err || err == -ENOTSUP)
		*report = found;
	else
		json_decref(found);
	return err;
}

static int list_kernels(const struct session *session, uint64_t count, json_t **list)
{
	for (uint64_t i = 0; i < count; i++) {
		struct weft_kernel_info info = { .size = sizeof(info) };
		int err = weft_operation_get_kernel(session->operation, i, &info);

		if (err)
			return err;
		*list = json_push(*list, json_merge(json_tensor(info.node, &info.output),
						    json_pack("{s:s, s:i, s:I}", "kernel",
							      info.kernel, "stream", info.stream,
							      "flops", (json_int_t)info.flops)));
	}
	return 0;
}

static json_t *json_shapes(const struct session *session)
{
	const struct weft_graph *graph = session->graph;
	json_t *inputs = json_array(), *outputs = json_array();

	for (size_t i = 0; i < session->nr_inputs; i++) {
		const struct input *input = &session->inputs[i];
		json_t *tensor = json_tensor(weft_graph_input_name(graph, i), &input->array.type);

		inputs = json_push(inputs, json_merge(tensor, json_pack("{s:b}", "assumed",
									!!input->assumed)));
	}
	for (size_t i = 0; i < session->nr_outputs; i++)
		outputs = json_push(outputs, json_tensor(weft_graph_output_name(graph, i),
							 &session->outputs[i].type));
	return json_pack("{s:o, s:o}", "inputs", inputs, "outputs", outputs);
}

static json_t *json_memory(const struct weft_model_stats *stats,
			   const struct weft_operation_info *info)
{
	return json_pack("{s:I, s:I, s:I, s:I}", "constant_bytes",
			 (json_int_t)stats->constant_bytes, "workspace_bytes",
			 (json_int_t)info->workspace_bytes, "lower_bound_bytes",
			 (json_int_t)info->lower_bound_bytes, "unshared_bytes",
			 (json_int_t)info->unshared_bytes);
}

static int add_member(json_t *report, const char *key, json_t *value)
{
	return json_object_set_new(report, key, value) ? no_memory() : 0;
}

static int describe_setup(const struct session *session, json_t *report)
{
	struct weft_operation_info info = { .size = sizeof(info) };
	struct weft_device_info device = { .size = sizeof(device) };
	struct weft_model_stats stats = { .size = sizeof(stats) };
	json_t *kernels = json_array();
	int err = weft_operation_get_info(session->operation, &info);

	if (!err)
		err = weft_model_get_stats(session->model, &stats);
	if (!err)
		err = weft_device_get_info(session->device, &device);
	if (!err)
		err = list_kernels(session, info.nr_kernels, &kernels);
	if (!err)
		err = add_member(report, "setup",
				 json_merge(json_shapes(session),
					    json_pack("{s:o, s:O, s:o}", "device",
						      json_device(&device), "kernels", kernels,
						      "memory", json_memory(&stats, &info))));
	json_decref(kernels);
	return err;
}

static int try_setup(struct session *session, json_t *report)
{
	bool assumed = false;
	int err = session_open_device(session);

	if (err)
		return err;
	err = inputs_choose_types(session);
	if (!err)
		err = session_setup(session);
	if (!err)
		return describe_setup(session, report);

	/* Lengths that we made up and values that we lack are no fault of the model or caller. */
	for (size_t i = 0; i < session->nr_inputs; i++)
		assumed |= session->inputs[i].assumed != 0;
	if (session->options->nr_shapes || session->options->nr_dims)
		assumed = false;
	if (err == -ENODATA || (assumed && (err == -EINVAL || err == -E2BIG)))
		return add_member(report, "setup_error", json_text(weft_last_error()));
	return err;
}

static const char *text_of(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

static json_int_t integer_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static void print_tensor(const json_t *tensor)
{
	const json_t *shape = json_object_get(tensor, "shape");
	int width = printf("%s[%s", text_of(tensor, "dtype"), json_is_array(shape) ? "" : "...");

	for (size_t i = 0; i < json_array_size(shape); i++) {
		const json_t *dim = json_array_get(shape, i);
		const char *axis =
			json_string_value(json_array_get(json_object_get(tensor, "axes"), i));

		width += printf("%s", i ? "," : "");
		width += json_is_null(dim) ?
				 print_text(stdout, axis ? axis : "?") :
				 printf("%" JSON_INTEGER_FORMAT, json_integer_value(dim));
	}
	printf("]%*s", width < 25 ? 27 - width : 2, "");
	print_text(stdout, text_of(tensor, "name"));
	puts(json_is_true(json_object_get(tensor, "assumed")) ? "  (assumed; see --shape)" : "");
}

/* For a list of inputs, outputs or kernels. */
static void print_tensors(const char *title, const json_t *tensors)
{
	printf("\n%s (%zu)\n", title, json_array_size(tensors));
	for (size_t i = 0; i < json_array_size(tensors); i++) {
		const json_t *tensor = json_array_get(tensors, i);
		const char *kernel = text_of(tensor, "kernel");

		printf("  %-*s", *kernel ? 14 : 0, kernel);
		print_tensor(tensor);
	}
}

static void print_operators(json_t *operators)
{
	const char *op;
	json_t *count;

	printf("\nOperators (%zu)\n", json_object_size(operators));
	json_object_foreach(operators, op, count) {
		printf("  %6" JSON_INTEGER_FORMAT "  ", json_integer_value(count));
		print_text(stdout, op);
		putchar('\n');
	}
}

static void print_unsupported(const json_t *items)
{
	if (json_array_size(items))
		printf("\nUnsupported (%zu)\n", json_array_size(items));
	for (size_t i = 0; i < json_array_size(items); i++) {
		const json_t *item = json_array_get(items, i);

		printf("  ");
		print_column(text_of(item, *text_of(item, "op") ? "op" : "kind"), 20);
		print_column(text_of(item, "name"), 28);
		print_text(stdout, text_of(item, "reason"));
		putchar('\n');
	}
}

static void print_bytes(const char *title, json_int_t bytes)
{
	printf("  %-26s%13" JSON_INTEGER_FORMAT " bytes  %9.1f MiB\n", title, bytes,
	       (double)bytes / (1 << 20));
}

static void print_setup(const json_t *setup)
{
	const json_t *memory = json_object_get(setup, "memory");

	printf("\nSet up on %s\n", text_of(json_object_get(setup, "device"), "name"));
	print_tensors("With inputs", json_object_get(setup, "inputs"));
	print_tensors("Gives outputs", json_object_get(setup, "outputs"));
	print_tensors("Kernels", json_object_get(setup, "kernels"));
	printf("\nMemory\n");
	print_bytes("constants", integer_of(memory, "constant_bytes"));
	print_bytes("workspace", integer_of(memory, "workspace_bytes"));
	print_bytes("workspace, lower bound", integer_of(memory, "lower_bound_bytes"));
	print_bytes("workspace, without reuse", integer_of(memory, "unshared_bytes"));
}

static void print_report(const char *path, const json_t *report)
{
	print_text(stdout, path);
	if (integer_of(report, "opset"))
		printf(", opset %" JSON_INTEGER_FORMAT, integer_of(report, "opset"));
	putchar('\n');
	print_tensors("Inputs", json_object_get(report, "inputs"));
	print_tensors("Outputs", json_object_get(report, "outputs"));
	print_operators(json_object_get(report, "operators"));
	print_unsupported(json_object_get(report, "unsupported"));
	if (json_object_get(report, "setup"))
		print_setup(json_object_get(report, "setup"));
	if (json_object_get(report, "setup_error")) {
		printf("\nNot set up. Without --shape, a dynamic first axis is taken as %d, and others as %d.\n  ",
		       ASSUMED_FIRST_AXIS, ASSUMED_OTHER_AXES);
		print_text(stdout, text_of(report, "setup_error"));
		putchar('\n');
	}
}

static int draw(const struct options *options)
{
	struct session session = { .options = options };
	int status, err = session_load(&session, NULL);

	err = err ?: session_open_device(&session);
	err = err ?: inputs_choose_types(&session);
	err = err ?: session_setup(&session);
	status = conclude(err ?: dot_print(session.operation));
	session_fini(&session);
	return status;
}

static int describe(const struct options *options)
{
	struct session session = { .options = options };
	json_t *report = NULL;
	int status, err = survey_model(&session, &report);

	if (!err)
		err = try_setup(&session, report);
	if (report && !options->json)
		print_report(options->operand, report);
	else if (report && json_print(json_incref(report)))
		err = -EIO;
	status = conclude(err);
	json_decref(report);
	session_fini(&session);
	return status;
}

static int inspect(const struct options *options)
{
	return options->dot ? draw(options) : describe(options);
}

const struct command inspect_command = {
	.name = "inspect",
	.summary =
		"Show a model's inputs, outputs, kernels and memory, and all that is unsupported",
	.synopsis = "MODEL [--shape NAME=1x128]... [OPTION...]",
	.accepts = "sDdetSwaGj",
	.operand = "model",
	.run = inspect,
};
