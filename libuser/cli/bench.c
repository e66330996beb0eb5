// SPDX-License-Identifier: MIT
/* weft bench: times whole runs, from copying the inputs in until the outputs are ready. */
#include <stdlib.h>

#include "cli.h"

/* The first runs fault memory in and start threads. A slow model gets only one. */
#define WARM_UP_RUNS 3
#define WARM_UP_MS 1000

struct result {
	struct weft_device_info device;
	double median_ms, p99_ms, min_ms;
	double submits_per_run;
	json_t *profile;
};

static int warm_up(struct session *session)
{
	double start = now_ms();
	int err = 0;

	progress_begin("warming up", 0);
	for (int i = 0; !err && i < WARM_UP_RUNS && (!i || now_ms() - start < WARM_UP_MS); i++)
		err = session_run(session);
	return err;
}

static int compare_times(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static int measure(struct session *session, double *times, struct result *result)
{
	struct weft_device_info before = { .size = sizeof(before) };
	size_t runs = session->options->runs;
	int err = warm_up(session);

	if (!err)
		err = weft_device_get_info(session->device, &before);
	progress_begin("timing runs", runs);
	for (size_t i = 0; !err && i < runs; i++) {
		double start = now_ms();

		err = session_run(session);
		times[i] = now_ms() - start;
		progress_advance();
	}
	progress_end();
	if (!err)
		err = weft_device_get_info(session->device, &result->device);
	if (err)
		return err;

	qsort(times, runs, sizeof(*times), compare_times);
	result->min_ms = times[0];
	result->median_ms = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
	result->p99_ms = times[(runs * 99 + 99) / 100 - 1]; /* by nearest rank */
	result->submits_per_run =
		(double)(result->device.nr_submits - before.nr_submits) / (double)runs;
	return 0;
}

/* In runs of their own, since timing each kernel costs a little. */
static int observe(struct session *session, struct result *result)
{
	int err = session_start_observing(session);

	progress_begin("profiling", session->options->runs);
	for (size_t i = 0; !err && i < session->options->runs; i++) {
		err = session_run(session);
		progress_advance();
	}
	progress_end();
	err = err ?: observe_finish(session);
	return err || !session->options->profile ? err : profile_rows(session, &result->profile);
}

static int print_json(const struct session *session, const struct result *result)
{
	json_t *inputs = json_array();

	for (size_t i = 0; i < session->nr_inputs; i++)
		inputs = json_push(inputs, json_tensor(weft_graph_input_name(session->graph, i),
						       &session->inputs[i].array.type));
	return json_print(json_merge(
		json_pack("{s:f, s:f, s:f, s:f, s:i, s:f}", "median_ms", result->median_ms,
			  "p99_ms", result->p99_ms, "min_ms", result->min_ms, "load_ms",
			  session->load_ms, "runs", (int)session->options->runs, "submits_per_run",
			  result->submits_per_run),
		json_pack("{s:o, s:o, s:O*}", "device", json_device(&result->device), "inputs",
			  inputs, "profile", result->profile)));
}

static int report(const struct session *session, const struct result *result)
{
	if (session->options->json)
		return print_json(session, result);
	printf("device  ");
	print_device(&result->device);
	printf("load    %.3f ms\n", session->load_ms);
	printf("runs    %u\n", session->options->runs);
	printf("median  %.3f ms\n", result->median_ms);
	printf("p99     %.3f ms\n", result->p99_ms);
	printf("min     %.3f ms\n", result->min_ms);
	if (result->profile)
		profile_print(result->profile);
	return 0;
}

static int bench(const struct options *options)
{
	struct session session = { .options = options };
	struct result result = { .device.size = sizeof(result.device) };
	double *times = calloc(options->runs, sizeof(*times));
	int status, err = times ? session_start(&session, false) : no_memory();

	if (!err)
		err = measure(&session, times, &result);
	if (!err && (options->trace || options->profile))
		err = observe(&session, &result);
	if (!err)
		err = report(&session, &result);
	status = conclude(err);
	session_fini(&session);
	json_decref(result.profile);
	free(times);
	return status;
}

const struct command bench_command = {
	.name = "bench",
	.summary = "Time whole runs of a model",
	.synopsis = "MODEL [-i NAME=FILE]... [--runs N] [OPTION...]",
	.accepts = "icrsDndetSwaTPj",
	.operand = "model",
	.run = bench,
};
