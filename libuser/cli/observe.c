// SPDX-License-Identifier: MIT
/* --trace, --profile and --dump: the library's listeners, put on a session. */
#include <stdlib.h>

#include "npy.h"

static int start_profiler(struct session *session)
{
	const char *path = session->options->trace;
	int err;

	/* Before the run, which may be long. */
	if (path && !(session->trace = fopen(path, "we")))
		return system_error(path);
	err = weft_profiler_create(&session->profiler);
	return err ?: weft_profiler_watch(session->profiler, session->graph);
}

int observe_start(struct session *session)
{
	const struct options *options = session->options;
	const struct weft_dumper_options dump = {
		.size = sizeof(dump),
		.folder = options->dump,
		.nodes = options->dump_nodes,
		.nr_nodes = options->nr_dump_nodes,
		.flags = options->nr_dump_nodes ? WEFT_DUMPER_INPUTS : 0,
	};
	int err = options->trace || options->profile ? start_profiler(session) : 0;

	if (err || !options->dump)
		return err;
	err = make_folder(options->dump);
	return err ?: weft_dumper_create(session->graph, &dump, &session->dumper);
}

int observe_finish(struct session *session)
{
	int err = session->trace ? weft_profiler_write(session->profiler, session->trace) : 0;

	if (err)
		return fail(err, "%s: %s", session->options->trace, weft_last_error());
	return session->dumper ? weft_dumper_flush(session->dumper) : 0;
}

void observe_fini(struct session *session)
{
	weft_dumper_release(session->dumper);
	weft_profiler_release(session->profiler);
	if (session->trace)
		fclose(session->trace);
}

static double per_ns(uint64_t count, uint64_t time_ns)
{
	return time_ns ? (double)count / (double)time_ns : 0;
}

int profile_rows(const struct session *session, json_t **rows)
{
	struct weft_profile_row row = { .size = sizeof(row) };
	double runs = session->options->runs;
	int err;

	*rows = json_array();
	for (size_t i = 0; !(err = weft_profiler_get_row(session->profiler, i, &row)); i++)
		*rows = json_push(*rows,
				  json_pack("{s:o, s:o, s:s, s:f, s:f, s:f, s:f}", "node",
					    json_text(row.node), "op", json_text(row.op), "kernel",
					    row.kernel, "calls", (double)row.nr_calls / runs, "ms",
					    (double)row.time_ns / runs / 1e6, "gflops",
					    per_ns(row.flops, row.time_ns), "gbytes_per_s",
					    per_ns(row.bytes, row.time_ns)));
	if (err != -ERANGE)
		return err;
	return *rows ? 0 : no_memory();
}

static double number_of(const json_t *row, const char *key)
{
	return json_number_value(json_object_get(row, key));
}

void profile_print(const json_t *rows)
{
	double total = 0;

	for (size_t i = 0; i < json_array_size(rows); i++)
		total += number_of(json_array_get(rows, i), "ms");
	printf("\n%10s %6s %9s %8s  %-14s%s\n", "ms", "%", "GFLOP/s", "GB/s", "kernel", "node");
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);

		printf("%10.4f %6.1f %9.1f %8.1f  %-14s", number_of(row, "ms"),
		       total ? 100 * number_of(row, "ms") / total : 0, number_of(row, "gflops"),
		       number_of(row, "gbytes_per_s"),
		       json_string_value(json_object_get(row, "kernel")));
		print_text(stdout, json_string_value(json_object_get(row, "node")));
		putchar('\n');
	}
	printf("%10.4f %6.1f %20s%s\n", total, total ? 100.0 : 0, "", "all kernels, in one run");
}
