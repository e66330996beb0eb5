/* SPDX-License-Identifier: MIT */
/* The use that open files make of the accel devices, as /proc tells it. */
#ifndef WEFT_CLI_USAGE_H
#define WEFT_CLI_USAGE_H

#include "cli.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

enum usage_count {
	USAGE_ENGINE_NS,
	USAGE_MEMORY,
	USAGE_VRAM,
	USAGE_QUEUED,
	USAGE_DONE,
	USAGE_FAILED,
	USAGE_NR_COUNTS,
};

struct usage {
	uint64_t client; /* drm-client-id */
	uint64_t tenant;
	uint64_t counts[USAGE_NR_COUNTS];
	uint64_t recent_ns; /* engine time since the sample before */
	unsigned int minor;
	int pid;
	char name[64]; /* the process's; any bytes */
};

struct usage_list {
	struct usage *items; /* from malloc() */
	size_t count;
	double time_ms;
};

/*
 * Lists the open files that the caller may see, in the order of their clients. One that several
 * processes hold belongs to the lowest process id. @before is the previous sample, or NULL.
 */
int usage_sample(struct usage_list *list, const struct usage_list *before);

/* prometheus.c: @rows has one for each process and device. */
int prometheus_print(const struct usage_list *rows, double interval_ms);

#endif
