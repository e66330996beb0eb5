// SPDX-License-Identifier: MIT
/* weft top --prometheus: the same figures, in Prometheus's text format. */
#include <inttypes.h>
#include <string.h>

#include "usage.h"

#define NS_PER_S 1000000000
/* Not one of a row's counts, but worked out from two samples. */
#define BUSY USAGE_NR_COUNTS

static const struct metric {
	int count;
	const char *name, *type, *help;
} metrics[] = {
	{ BUSY, "busy_ratio", "gauge", "Engine time of the jobs that ended in one second." },
	{ USAGE_ENGINE_NS, "engine_seconds_total", "counter", "Engine time of ended jobs." },
	{ USAGE_MEMORY, "shared_memory_bytes", "gauge", "Size of the shared buffers." },
	{ USAGE_VRAM, "engine_memory_bytes", "gauge", "Size of the buffers in engine memory." },
	{ USAGE_QUEUED, "jobs_queued", "gauge", "Jobs that have not ended." },
	{ USAGE_DONE, "jobs_done_total", "counter", "Jobs that ended, well or not." },
	{ USAGE_FAILED, "jobs_failed_total", "counter", "Jobs that failed." },
};

/* A label must be UTF-8, which json_text() sees to, and has only three escapes. */
static int print_label(const char *text)
{
	json_t *string = json_text(text);

	if (!string)
		return no_memory();
	for (const char *at = json_string_value(string); *at; at++) {
		if (strchr("\\\"\n", *at))
			putchar('\\');
		putchar(*at == '\n' ? 'n' : *at);
	}
	json_decref(string);
	return 0;
}

static int print_sample(const struct metric *metric, const struct usage *row, double interval_ms)
{
	uint64_t value = metric->count == BUSY ? row->recent_ns : row->counts[metric->count];
	int err;

	printf("weft_process_%s{device=\"accel%u\",name=\"", metric->name, row->minor);
	err = print_label(row->name);
	printf("\",pid=\"%d\",tenant=\"%" PRIu64 "\"} ", row->pid, row->tenant);
	if (metric->count == BUSY)
		printf("%.6f\n", (double)value / 1e6 / interval_ms);
	else if (metric->count == USAGE_ENGINE_NS)
		printf("%" PRIu64 ".%09" PRIu64 "\n", value / NS_PER_S, value % NS_PER_S);
	else
		printf("%" PRIu64 "\n", value);
	return err;
}

static int print_readiness(const char *name, void *context)
{
	const struct weft_device_options options = { .size = sizeof(options), .name = name };
	struct weft_device_info info = { .size = sizeof(info) };
	struct weft_device *device = NULL;
	bool ready;

	if (!strcmp(name, "embedded"))
		return 0;
	ready = !weft_device_open(&options, &device) && !weft_device_get_info(device, &info) &&
		!strcmp(info.state, "ready");
	weft_device_release(device);
	printf("weft_device_ready{device=\"%s\"} %d\n", name, ready);
	return 0;
}

int prometheus_print(const struct usage_list *rows, double interval_ms)
{
	int err;

	puts("# HELP weft_device_ready Whether the device can be opened, and takes jobs.\n"
	     "# TYPE weft_device_ready gauge");
	err = weft_device_list(print_readiness, NULL);
	for (const struct metric *m = metrics; !err && m < metrics + ARRAY_SIZE(metrics); m++) {
		printf("# HELP weft_process_%s %s\n", m->name, m->help);
		printf("# TYPE weft_process_%s %s\n", m->name, m->type);
		for (size_t i = 0; !err && i < rows->count; i++)
			err = print_sample(m, &rows->items[i], interval_ms);
	}
	return err;
}
