// SPDX-License-Identifier: MIT
/* Draws a plan as SVG: time to the right, offsets upwards, and a rectangle for each buffer. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "plan.h"

#define WIDTH 960
#define HEIGHT 480
#define LEFT 100
#define RIGHT 20
#define TOP 40
#define BOTTOM 40
#define NR_TICKS 4

struct frame {
	int64_t first, last;
	uint64_t bytes;
};

static double x_of(const struct frame *frame, int64_t time)
{
	uint64_t span = (uint64_t)frame->last - (uint64_t)frame->first;

	return LEFT + (WIDTH - LEFT - RIGHT) * (double)((uint64_t)time - (uint64_t)frame->first) /
			      (double)span;
}

static double y_of(const struct frame *frame, uint64_t offset)
{
	return HEIGHT - BOTTOM - (HEIGHT - BOTTOM - TOP) * (double)offset / (double)frame->bytes;
}

static bool is_drawn(const struct chart_row *row)
{
	return row->size && row->lower < row->upper;
}

/* As on a terminal, which leaves only characters that XML allows, and then as XML. */
static int write_text(const char *text, FILE *file)
{
	char *printable = printable_copy(text);

	if (!printable)
		return no_memory();
	for (const char *c = printable; *c; c++)
		fprintf(file, strchr("&<>", *c) ? "&#%d;" : "%c", *c);
	free(printable);
	return 0;
}

static int write_buffer(const struct frame *frame, const struct chart_row *row, size_t index,
			FILE *file)
{
	static const char *const colours[] = { "#4e79a7", "#f2a65a", "#76b7b2", "#d37f80",
					       "#8cbf7a", "#b39ac7", "#e6cd6a" };
	double x = x_of(frame, row->lower), y = y_of(frame, row->offset + row->size);
	int err;

	fprintf(file, "<rect x='%.6g' y='%.6g' width='%.5g' height='%.5g' fill='%s'><title>", x, y,
		x_of(frame, row->upper) - x, y_of(frame, row->offset) - y,
		colours[index % ARRAY_SIZE(colours)]);
	err = write_text(row->id, file);
	fprintf(file, ": %" PRIu64 " bytes at %" PRIu64 "</title></rect>\n", row->size,
		row->offset);
	return err;
}

static void write_axes(const struct frame *frame, const struct weft_plan_report *report, FILE *file)
{
	fprintf(file, "<path d='M%d %dV%dH%d' fill='none' stroke='black'/>\n", LEFT, TOP,
		HEIGHT - BOTTOM, WIDTH - RIGHT);
	fprintf(file, "<path d='M%d %.6gH%d' stroke='#c00' stroke-dasharray='6 4'/>\n", LEFT,
		y_of(frame, report->lower_bound_bytes), WIDTH - RIGHT);
	for (uint64_t i = 0; i <= NR_TICKS; i++) {
		uint64_t offset = frame->bytes * i / NR_TICKS;

		fprintf(file, "<text x='%d' y='%.6g' text-anchor='end'>%" PRIu64 "</text>\n",
			LEFT - 6, y_of(frame, offset) + 4, offset);
	}
	fprintf(file, "<text x='%d' y='%d'>%" PRId64 "</text>\n", LEFT, HEIGHT - BOTTOM + 18,
		frame->first);
	fprintf(file, "<text x='%d' y='%d' text-anchor='middle'>time</text>\n",
		(LEFT + WIDTH - RIGHT) / 2, HEIGHT - BOTTOM + 18);
	fprintf(file, "<text x='%d' y='%d' text-anchor='end'>%" PRId64 "</text>\n", WIDTH - RIGHT,
		HEIGHT - BOTTOM + 18, frame->last);
	fprintf(file,
		"<text x='%d' y='%d' font-size='14'>Arena %" PRIu64 " bytes, lower bound %" PRIu64
		" (dashed), %" PRIu64 " without reuse</text>\n",
		LEFT, TOP - 16, report->arena_bytes, report->lower_bound_bytes,
		report->unshared_bytes);
}

int chart_write_svg(const struct chart *chart, FILE *file)
{
	struct frame frame = { INT64_MAX, INT64_MIN, chart->report.arena_bytes };
	int err = 0;

	for (size_t i = 0; i < chart->nr_rows; i++) {
		if (is_drawn(&chart->rows[i])) {
			frame.first = MIN(frame.first, chart->rows[i].lower);
			frame.last = MAX(frame.last, chart->rows[i].upper);
		}
	}
	if (!frame.bytes)
		frame = (struct frame){ 0, 1, 1 };

	fprintf(file,
		"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' font-size='12'>\n"
		"<path d='M0 0H%dV%dH0z' fill='white'/>\n<g stroke='white' stroke-width='%g'>\n",
		WIDTH, HEIGHT, WIDTH, HEIGHT, chart->nr_rows < 1000 ? 0.5 : 0);
	for (size_t i = 0; !err && i < chart->nr_rows; i++)
		if (is_drawn(&chart->rows[i]))
			err = write_buffer(&frame, &chart->rows[i], i, file);
	fputs("</g>\n", file);
	write_axes(&frame, &chart->report, file);
	fputs("</svg>\n", file);
	return err;
}
