// SPDX-License-Identifier: MIT
/* weft plan: places the buffers of a CSV file or a model, and reports, saves or draws the plan. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plan.h"

/* With no --time-limit: an effort, so that plans repeat, or a longer time to meet a capacity. */
#define DEFAULT_EFFORT 400000000
#define DEFAULT_MS 5000
#define DEFAULT_CAPACITY_MS 10000

struct chart_row *chart_add_row(struct chart *chart)
{
	if (chart->nr_rows == chart->max_rows) {
		size_t larger = 2 * chart->max_rows + 64;
		struct chart_row *rows = reallocarray(chart->rows, larger, sizeof(*rows));

		if (!rows)
			return NULL;
		chart->rows = rows;
		chart->max_rows = larger;
	}
	return memset(&chart->rows[chart->nr_rows++], 0, sizeof(*chart->rows));
}

static int add_rows(struct weft_plan *plan, const struct chart *chart, const char *path)
{
	for (size_t i = 0; i < chart->nr_rows; i++) {
		const struct chart_row *row = &chart->rows[i];
		int err = weft_plan_add_buffer(plan, row->size, row->alignment, NULL);

		if (!err)
			err = weft_plan_add_lifetime(plan, (uint32_t)i, row->lower, row->upper);
		if (err)
			return fail(err, "%s: line %zu: %s", path, row->line, weft_last_error());
	}
	return 0;
}

static struct weft_plan_options budget_of(const struct options *options, double reading_ms)
{
	struct weft_plan_options budget = { sizeof(budget), .capacity = options->capacity };
	double limit_ms = options->capacity ? DEFAULT_CAPACITY_MS : DEFAULT_MS;

	if (options->has_time_limit)
		limit_ms = 1e3 * options->time_limit;
	else if (!options->capacity)
		budget.effort = DEFAULT_EFFORT;
	/* The limit is the whole command's. Verifying and writing take a few times the reading. */
	budget.time_limit_ns = (uint64_t)MAX(1e6 * (0.99 * limit_ms - 6 * reading_ms), 1);
	return budget;
}

static int chart_from_csv(struct chart *chart, const struct options *options)
{
	struct weft_plan_options budget;
	struct weft_plan *plan = NULL;
	double start = now_ms();
	int err = chart_read_csv(chart, options->operand);

	if (!err)
		err = weft_plan_create(&plan);
	if (!err)
		err = add_rows(plan, chart, options->operand);
	budget = budget_of(options, now_ms() - start);
	start = now_ms();
	if (!err)
		err = weft_plan_solve(plan, &budget, &chart->report);
	chart->plan_ms = now_ms() - start;
	if (!err)
		err = weft_plan_verify(plan, weft_plan_offsets(plan), chart->report.arena_bytes);
	for (size_t i = 0; !err && i < chart->nr_rows; i++)
		chart->rows[i].offset = weft_plan_offsets(plan)[i];
	weft_plan_release(plan);
	return err;
}

typedef int writer_t(const struct chart *chart, FILE *file);

static int write_and_close(const struct chart *chart, writer_t *writer, FILE *file,
			   const char *path)
{
	int err;

	if (!file)
		return system_error(path);
	err = writer(chart, file);
	if (!err && ferror(file))
		err = system_error(path);
	if (fclose(file) && !err)
		err = system_error(path);
	return err;
}

/* A file is replaced only once the new one is whole, since it may be the input. */
static int save(const struct chart *chart, writer_t *writer, const char *path)
{
	char *temporary;
	struct stat old;
	bool exists = !lstat(path, &old);
	FILE *file;
	int err;

	if (exists && !S_ISREG(old.st_mode))
		return write_and_close(chart, writer, fopen(path, "we"), path);
	if (asprintf(&temporary, "%s.%d.tmp", path, getpid()) < 0)
		return no_memory();
	file = fopen(temporary, "wxe");
	/* A file system that has no modes may refuse, which does no harm. */
	if (file && exists)
		fchmod(fileno(file), old.st_mode & 0777);
	err = write_and_close(chart, writer, file, path);
	if (!err && rename(temporary, path))
		err = system_error(path);
	if (err && file)
		unlink(temporary);
	free(temporary);
	return err;
}

static void print_bytes(const char *title, uint64_t bytes)
{
	printf("%-15s%15" PRIu64 " bytes", title, bytes);
}

static void print_report(const struct chart *chart)
{
	const struct weft_plan_report *report = &chart->report;
	double excess = (double)(report->arena_bytes - report->lower_bound_bytes);

	printf("%-15s%15zu\n", "buffers", chart->nr_rows);
	print_bytes("arena", report->arena_bytes);
	if (excess > 0)
		printf("  %.3f%% over the lower bound",
		       100 * excess / (double)report->lower_bound_bytes);
	puts(report->arena_bytes == report->proven_bound_bytes ? "  (optimal)" : "");
	print_bytes("lower bound", report->lower_bound_bytes);
	putchar('\n');
	print_bytes("without reuse", report->unshared_bytes);
	printf("\n%-15s%15.3f ms", "planning", chart->plan_ms);
	if (chart->load_ms)
		printf("     %.2f%% of the load", 100 * chart->plan_ms / chart->load_ms);
	putchar('\n');
}

static json_t *json_report(const struct chart *chart, uint64_t capacity)
{
	const struct weft_plan_report *report = &chart->report;
	json_t *json = json_pack(
		"{s:I, s:I, s:I, s:I, s:I, s:b, s:f}", "buffers", (json_int_t)chart->nr_rows,
		"arena_bytes", (json_int_t)report->arena_bytes, "lower_bound_bytes",
		(json_int_t)report->lower_bound_bytes, "proven_bound_bytes",
		(json_int_t)report->proven_bound_bytes, "unshared_bytes",
		(json_int_t)report->unshared_bytes, "optimal",
		report->arena_bytes == report->proven_bound_bytes, "plan_ms", chart->plan_ms);

	if (chart->load_ms)
		json = json_merge(json, json_pack("{s:f}", "load_ms", chart->load_ms));
	if (!capacity)
		return json;
	return json_merge(json, json_pack("{s:I, s:b}", "capacity_bytes", (json_int_t)capacity,
					  "fits", report->arena_bytes <= capacity));
}

static int check_capacity(const struct weft_plan_report *report, uint64_t capacity)
{
	if (!capacity || report->arena_bytes <= capacity)
		return 0;
	if (report->proven_bound_bytes > capacity)
		return fail(-ENOSPC,
			    "no plan fits %" PRIu64 " bytes: it is proven that at least %" PRIu64
			    " are needed",
			    capacity, report->proven_bound_bytes);
	return fail(-ETIME,
		    "time ran out before a plan fitted %" PRIu64 " bytes; the best takes %" PRIu64
		    ", and a longer --time-limit may do better",
		    capacity, report->arena_bytes);
}

static bool is_csv(const char *path)
{
	const char *suffix = strrchr(path, '.');

	return suffix && !strcasecmp(suffix, ".csv");
}

static int plan(const struct options *options)
{
	struct chart chart = { .report.size = sizeof(chart.report) };
	int err;

	if (is_csv(options->operand) &&
	    (options->nr_shapes || options->nr_dims || options->streams || options->model_flags)) {
		print_message(
			"shapes, streams and kernels' options are for a model, not a CSV file");
		return EXIT_USAGE;
	}
	if (!is_csv(options->operand) && options->has_time_limit) {
		print_message("--time-limit is for a CSV file, such as the one that -o writes; "
			      "a model gets the plan that a run uses");
		return EXIT_USAGE;
	}
	err = (is_csv(options->operand) ? chart_from_csv : chart_from_model)(&chart, options);
	if (!err && options->json)
		err = json_print(json_report(&chart, options->capacity));
	else if (!err)
		print_report(&chart);
	fflush(stdout);
	if (!err)
		err = check_capacity(&chart.report, options->capacity);
	if (!err && options->output)
		err = save(&chart, chart_write_csv, options->output);
	if (!err && options->svg)
		err = save(&chart, chart_write_svg, options->svg);
	for (size_t i = 0; i < chart.nr_rows; i++)
		free(chart.rows[i].id);
	free(chart.rows);
	return conclude(err);
}

const struct command plan_command = {
	.name = "plan",
	.summary = "Plan the memory of a model, or of the buffers in a CSV file",
	.synopsis =
		"MODEL|FILE.csv [--capacity N] [--time-limit S] [-o OUT.csv] [--svg F] [OPTION...]",
	.accepts = "OCLVSwasDdetj",
	.operand = "model or CSV file",
	.run = plan,
};
