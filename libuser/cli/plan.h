/* SPDX-License-Identifier: MIT */
/* What the parts of weft plan share. */
#ifndef WEFT_CLI_PLAN_H
#define WEFT_CLI_PLAN_H

#include "cli.h"

struct chart_row {
	char *id; /* from malloc() */
	int64_t lower, upper;
	uint64_t size, alignment, offset;
	size_t line; /* in the file that it came from */
};

/* Buffers and their places, from a CSV file or a model. */
struct chart {
	struct chart_row *rows;
	size_t nr_rows, max_rows;
	bool has_alignment;
	struct weft_plan_report report;
	double plan_ms;
	double load_ms; /* of a model, with its planning; else 0 */
};

/* plan.c: appends a zeroed row, or returns NULL. */
struct chart_row *chart_add_row(struct chart *chart);

/* plan_model.c */
int chart_from_model(struct chart *chart, const struct options *options);

/* plan_csv.c and plan_svg.c. Errors in writing are left in @file. */
int chart_read_csv(struct chart *chart, const char *path);
int chart_write_csv(const struct chart *chart, FILE *file);
int chart_write_svg(const struct chart *chart, FILE *file);

#endif
