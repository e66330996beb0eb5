// SPDX-License-Identifier: MIT
/* weft top: shows what each process uses of the accel devices. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "usage.h"

#define MIB(bytes) ((double)(bytes) / (1 << 20))

static int compare_processes(const void *left, const void *right)
{
	const struct usage *a = left, *b = right;

	return ORDER(a->pid, b->pid) ?: ORDER(a->minor, b->minor);
}

static int compare_busiest_first(const void *left, const void *right)
{
	const struct usage *a = left, *b = right;

	return ORDER(b->recent_ns, a->recent_ns) ?: compare_processes(a, b);
}

/* Turns a list of files into one of processes, with a row for each device that one uses. */
static void add_up(struct usage_list *list)
{
	size_t count = 0;

	if (!list->count)
		return;
	qsort(list->items, list->count, sizeof(*list->items), compare_processes);
	for (size_t i = 1; i < list->count; i++) {
		struct usage *row = &list->items[count], *file = &list->items[i];

		if (compare_processes(row, file)) {
			list->items[++count] = *file;
			continue;
		}
		row->recent_ns += file->recent_ns;
		for (int key = 0; key < USAGE_NR_COUNTS; key++)
			row->counts[key] += file->counts[key];
	}
	list->count = count + 1;
	qsort(list->items, list->count, sizeof(*list->items), compare_busiest_first);
}

static double busy_percent(const struct usage *row, double interval_ms)
{
	return (double)row->recent_ns / 1e4 / interval_ms;
}

static int print_json(const struct usage_list *rows, double interval_ms)
{
	json_t *list = json_array();

	for (const struct usage *row = rows->items; row != rows->items + rows->count; row++) {
		const uint64_t *counts = row->counts;

		list = json_push(
			list, json_pack("{s:i, s:o, s:o, s:I, s:f, s:I, s:I, s:I, s:I, s:I, s:I}",
					"pid", row->pid, "name", json_text(row->name), "device",
					json_sprintf("accel%u", row->minor), "tenant",
					(json_int_t)row->tenant, "busy_percent",
					busy_percent(row, interval_ms), "engine_ns",
					(json_int_t)counts[USAGE_ENGINE_NS], "shared_memory_bytes",
					(json_int_t)counts[USAGE_MEMORY], "engine_memory_bytes",
					(json_int_t)counts[USAGE_VRAM], "jobs_queued",
					(json_int_t)counts[USAGE_QUEUED], "jobs_done",
					(json_int_t)counts[USAGE_DONE], "jobs_failed",
					(json_int_t)counts[USAGE_FAILED]));
	}
	return json_print(json_pack("{s:f, s:o}", "interval_ms", interval_ms, "processes", list));
}

static void print_table(const struct usage_list *rows, double interval_ms, size_t max_rows)
{
	puts("    PID DEVICE  BUSY%   TIME_S SHARED_MIB ENGINE_MIB QUEUED     DONE FAILED NAME");
	for (size_t i = 0; i < rows->count && i < max_rows; i++) {
		const struct usage *row = &rows->items[i];
		const uint64_t *counts = row->counts;

		printf("%7d accel%-2u%6.1f %8.2f %10.1f %10.1f", row->pid, row->minor,
		       busy_percent(row, interval_ms), (double)counts[USAGE_ENGINE_NS] / 1e9,
		       MIB(counts[USAGE_MEMORY]), MIB(counts[USAGE_VRAM]));
		printf(" %6" PRIu64 " %8" PRIu64 " %6" PRIu64 " ", counts[USAGE_QUEUED],
		       counts[USAGE_DONE], counts[USAGE_FAILED]);
		print_text(stdout, row->name);
		putchar('\n');
	}
}

static int redraw(const struct usage_list *rows, double interval_ms)
{
	struct winsize window = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
	/* Home, clear, and cut long lines while the table is written. */
	fputs("\033[H\033[J\033[?7l", stdout);
	print_table(rows, interval_ms, window.ws_row > 2 ? window.ws_row - 2u : SIZE_MAX);
	fputs("\033[?7h", stdout);
	return fflush(stdout) ? system_error("standard output") : 0;
}

/* Shows the second that follows the sample @last, and leaves the next sample there. */
static int show_next(struct usage_list *last, const struct options *options, bool live)
{
	struct usage_list rows;
	double interval_ms;
	int err;

	sleep(1);
	err = usage_sample(&rows, last);
	if (err)
		return err;
	interval_ms = rows.time_ms - last->time_ms;
	free(last->items);
	*last = rows;
	rows.items = calloc(rows.count + 1, sizeof(*rows.items));
	if (!rows.items)
		return no_memory();
	for (size_t i = 0; i < rows.count; i++)
		rows.items[i] = last->items[i];
	add_up(&rows);

	if (options->prometheus)
		err = prometheus_print(&rows, interval_ms);
	else if (options->json)
		err = print_json(&rows, interval_ms);
	else if (live)
		err = redraw(&rows, interval_ms);
	else
		print_table(&rows, interval_ms, SIZE_MAX);
	free(rows.items);
	return err;
}

static int top(const struct options *options)
{
	const bool live = !options->json && !options->prometheus && isatty(STDOUT_FILENO);
	struct usage_list last;
	int err = usage_sample(&last, NULL);

	if (err)
		return conclude(err);
	do
		err = show_next(&last, options, live);
	while (live && !err);
	free(last.items);
	return conclude(err);
}

const struct command top_command = {
	.name = "top",
	.summary = "Show what each process uses of the accel devices",
	.synopsis = "[--json | --prometheus]",
	.accepts = "jM",
	.run = top,
};
