// SPDX-License-Identifier: MIT
/* weft run: runs a model once, and writes or summarises its outputs. */
#include <inttypes.h>
#include <math.h>

#include "npy.h"

#define NR_SHOWN 6

/* Of the finite elements; NaN if there are none. */
struct summary {
	double min, max, mean;
	uint64_t nr_nonfinite;
};

static struct summary summarize(const struct array *array)
{
	struct summary summary = { .min = NAN, .max = NAN };
	uint64_t count = array_count(&array->type);
	long double sum = 0;

	for (uint64_t i = 0; i < count; i++) {
		double value = (double)array_element(array, i);

		if (!isfinite(value)) {
			summary.nr_nonfinite++;
			continue;
		}
		summary.min = fmin(summary.min, value);
		summary.max = fmax(summary.max, value);
		sum += value;
	}
	count -= summary.nr_nonfinite;
	summary.mean = count ? (double)(sum / count) : NAN;
	return summary;
}

static void print_output(size_t index, const char *name, const struct array *array)
{
	struct summary summary = summarize(array);
	uint64_t count = array_count(&array->type);
	char text[WEFT_TYPE_TEXT_SIZE];

	printf("%zu  ", index);
	print_column(name, 0);
	printf("%s", weft_type_format(&array->type, text));
	if (count > summary.nr_nonfinite)
		printf("  min %g  max %g  mean %g", summary.min, summary.max, summary.mean);
	if (summary.nr_nonfinite)
		printf("  %" PRIu64 " NaN or infinite", summary.nr_nonfinite);
	printf("\n   [");
	for (uint64_t i = 0; i < count && i < NR_SHOWN; i++)
		printf("%s%Lg", i ? ", " : "", array_element(array, i));
	printf("%s]\n", count > NR_SHOWN ? ", ..." : "");
}

static json_t *json_finite(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

static json_t *json_output(const char *name, const struct array *array)
{
	struct summary summary = summarize(array);

	return json_merge(json_tensor(name, &array->type),
			  json_pack("{s:o, s:o, s:o, s:I}", "min", json_finite(summary.min), "max",
				    json_finite(summary.max), "mean", json_finite(summary.mean),
				    "nonfinite", (json_int_t)summary.nr_nonfinite));
}

static int report(const struct session *session)
{
	const struct weft_graph *graph = session->graph;
	json_t *outputs;

	if (!session->options->json) {
		for (size_t i = 0; !session->options->output && i < session->nr_outputs; i++)
			print_output(i, weft_graph_output_name(graph, i), &session->outputs[i]);
		return 0;
	}
	outputs = json_array();
	for (size_t i = 0; i < session->nr_outputs; i++)
		outputs = json_push(outputs, json_output(weft_graph_output_name(graph, i),
							 &session->outputs[i]));
	return json_print(json_pack("{s:o}", "outputs", outputs));
}

static int run(const struct options *options)
{
	struct session session = { .options = options };
	int status, err = session_start(&session, true);

	if (!err) {
		progress_begin("running", 0);
		err = session_run(&session);
		progress_end();
	}
	if (!err)
		err = session_get_outputs(&session);
	if (!err && options->output)
		err = npy_write_all(options->output, session.outputs, session.nr_outputs);
	if (!err)
		err = observe_finish(&session);
	if (!err)
		err = report(&session);
	if (!err)
		err = session_check_outputs(&session);
	status = conclude(err);
	session_fini(&session);
	return status;
}

const struct command run_command = {
	.name = "run",
	.summary = "Run a model once, and write or summarise its outputs",
	.synopsis = "MODEL [-i NAME=FILE]... [-o DIR] [OPTION...]",
	.accepts = "iocrsDdetSwaTUNj",
	.operand = "model",
	.run = run,
};
