// SPDX-License-Identifier: MIT
/*
 * Fills the tables of pointers through which convolutions read and write blocks of pixels.
 *
 * Along a line of the output pointers are evenly spaced, and only its two ends can meet padding.
 */
#include "cpu/kernels/pointers.h"

enum {
	OUT,
	IN
};

const float weft_cpu_zeros[NR_ZEROS] LINE_ALIGNED = { 0 };

/* The pixels of a block that lie in one line of the output. */
struct line {
	struct pixel pixel;
	uint32_t row; /* in the tables */
	uint32_t count;
};

/* Starts from a line with only its pixel set. */
static inline bool next_line(struct line *line, const struct pixel_block *block,
			     const struct weft_cmd_view *out)
{
	if (line->count) {
		line->row += line->count;
		line->pixel.at[3] += line->count - 1;
		pixel_next(&line->pixel, out);
	}
	line->count = min_u64(block->count - line->row, out->shape[3] - line->pixel.at[3]);
	return line->count;
}

static inline void point_evenly(const float **table, const float *first, uint64_t step,
				uint64_t count)
{
	typedef uintptr_t pair __attribute__((vector_size(2 * sizeof(uintptr_t)), aligned(1)));
	pair at = { (uintptr_t)first, (uintptr_t)first + step * sizeof(float) };

	for (; count >= 2; count -= 2, table += 2, at += (uintptr_t)(2 * step * sizeof(float)))
		*(pair *)table = at;
	if (count)
		*table = (const float *)at[0];
}

/* The run at @run, whose first tap is at @x along the input's width and may be padding. */
static const float *clip_run(const struct weft_cmd_view *in, struct tap_runs *runs,
			     const float *run, int64_t x)
{
	int64_t channels = in->strides[3], width = in->shape[3], start, first, end;
	float *copy = runs->copies;

	if (runs->run_taps == 1 || x >= width)
		return weft_cpu_zeros;
	start = x * channels + runs->start;
	first = start < 0 ? -start : 0;
	end = width * channels - start;
	end = end < runs->length ? end : runs->length;
	if (first >= end)
		return weft_cpu_zeros;
	memset(copy, 0, runs->length * sizeof(float));
	memcpy(copy + first, (const void *)((uintptr_t)run + first * sizeof(float)),
	       (end - first) * sizeof(float));
	runs->copies += runs->length;
	return copy;
}

static void point_line(const float *(*table)[STRIP_MAX_ROWS], const struct cpu_call *call,
		       const struct line *line, struct tap_runs *runs, struct tap tap)
{
	const struct weft_cmd_window window =
		((const struct weft_cmd_conv *)call->op->params)->window;
	const struct weft_cmd_view *in = &call->op->views[IN];
	int64_t stride = window.stride[2], last_x = (int64_t)in->shape[3] - runs->run_taps;
	uint64_t step = (uint64_t)stride * in->strides[3];
	struct footprint print;

	footprint_find(&print, &line->pixel, &window, in);
	print.offset += runs->channel + runs->start;
	for (uint32_t i = 0, count = runs->count; i < count; i++) {
		int64_t x = print.origin[2] + (int64_t)tap.at[2] * window.dilation[2];
		const float **row = &table[i][line->row];
		int64_t low = 0, high = line->count - 1;

		if (tap_is_inside(&tap, &print, &window, in, SPATIAL - 1)) {
			point_evenly(
				row,
				call_f32(call, IN, print.offset + tap_offset(&tap, &window, in)),
				step, line->count);
			for (; low <= high && x + low * stride < 0; low++)
				row[low] = clip_run(in, runs, row[low], x + low * stride);
			for (; low <= high && x + high * stride > last_x; high--)
				row[high] = clip_run(in, runs, row[high], x + high * stride);
		} else {
			point_evenly(row, weft_cpu_zeros, 0, line->count);
		}
		tap.at[2] += runs->run_taps - 1;
		tap_next(&tap, &window);
	}
}

void weft_cpu_point_taps(const float *(*table)[STRIP_MAX_ROWS], const struct cpu_call *call,
			 const struct pixel_block *block, const struct tap_runs *runs)
{
	const struct weft_cmd_conv *params = call->op->params;
	struct tap tap = tap_seek(&params->window, runs->first * runs->run_taps);
	struct tap_runs left = *runs;

	for (struct line line = { block->first }; next_line(&line, block, &call->op->views[OUT]);)
		point_line(table, call, &line, &left, tap);
}

void weft_cpu_point_pixels(const float **table, const struct cpu_call *call, uint32_t index,
			   const struct pixel_block *block)
{
	const struct weft_cmd_view *view = &call->op->views[index];

	if (!view_is_present(view))
		return;
	for (struct line line = { block->first }; next_line(&line, block, view);)
		point_evenly(table + line.row,
			     call_f32(call, index, pixel_offset(&line.pixel, view)),
			     view->strides[3], line.count);
}
