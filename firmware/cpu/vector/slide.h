/* SPDX-License-Identifier: MIT */
/*
 * Depthwise windows that are 5 or 7 wide, for variant.c.
 *
 * Pixels that lie far apart fight for the same few sets of L1, so a panel's worth of channels is
 * first copied out of them. Each input is then loaded once for all the neighbours that it feeds.
 */
#ifndef WEFT_CPU_SLIDE_H
#define WEFT_CPU_SLIDE_H

#include "cpu/vector/multiply.h"

#define MAX_TILE_PIXELS 8

static ALWAYS_INLINE void *advance(const void *address, int64_t floats)
{
	return (void *)((uintptr_t)address + floats * sizeof(float));
}

static ALWAYS_INLINE void copy_channels(const struct slide *given, size_t channel, size_t count)
{
	const struct slide slide = *given;

	for (size_t y = slide.top; y < slide.bottom; y++) {
		const float *in = advance(slide.in.data, y * slide.in.down + channel +
								 slide.left * slide.in.across);
		float *to = slide.copy + (y * slide.copy_width + slide.left) * PANEL;

		for (size_t x = slide.left; x < slide.right; x++, to += PANEL) {
			EACH_VEC(i, n, count, vec_store(to + i, vec_load(in + i, n), LANES));
			in = advance(in, slide.in.across);
		}
	}
}

/* @weights and @in have a panel for each tap and pixel. */
static ALWAYS_INLINE void slide_sums(vec sums[][2], const struct slide *slide, const float *in,
				     const float *weights, size_t pixels, size_t width,
				     size_t stride)
{
	for (size_t left = slide->height; left; left--, in += slide->copy_width * PANEL) {
		vec row[SLIDE_MAX_SIDE];

		EACH_OF(tap, width)
			row[tap] = vec_load(weights + tap * PANEL, LANES);
		weights += width * PANEL;
		EACH_OF(column, (pixels - 1) * stride + width) {
			vec x = vec_load(in + column * PANEL, LANES);

			PIN(x);
			EACH_OF(p, pixels) {
				if (column - p * stride < width)
					sums[p][0] =
						vec_fma(x, row[column - p * stride], sums[p][0]);
			}
		}
	}
}

/* Leaves a line's sums in @line, a panel for each pixel. The last tile may pass its end. */
static ALWAYS_INLINE void slide_line(float *line, const struct slide *slide, const float *in,
				     const float *weights, size_t pixels, size_t width,
				     size_t stride)
{
	for (size_t x = 0; x < slide->cols; x += pixels) {
		for (size_t v = 0; v < PANEL; v += LANES) {
			vec sums[MAX_TILE_PIXELS][2];

			EACH_OF(p, pixels)
				sums[p][0] = vec_load(weights + v, LANES);
			slide_sums(sums, slide, in + x * stride * PANEL + v, weights + PANEL + v,
				   pixels, width, stride);
			EACH_OF(p, pixels)
				vec_store(line + (x + p) * PANEL + v, sums[p][0], LANES);
		}
	}
}

typedef void slide_fn(float *line, const struct slide *slide, const float *in,
		      const float *weights);

#define DEFINE_SLIDE(pixels, width, stride)                                                     \
	static void slide_##pixels##_##width##_##stride(float *line, const struct slide *slide, \
							const float *in, const float *weights)  \
	{                                                                                       \
		const struct slide copy = *slide;                                               \
                                                                                                \
		slide_line(line, &copy, in, weights, pixels, width, stride);                    \
	}
#define DEFINE_SLIDES(width, stride)   \
	DEFINE_SLIDE(7, width, stride) \
	DEFINE_SLIDE(8, width, stride)

DEFINE_SLIDES(5, 1)
DEFINE_SLIDES(7, 1)
DEFINE_SLIDES(5, 2)
DEFINE_SLIDES(7, 2)

static slide_fn *const slides[2][2][2] = {
	{ { slide_7_5_1, slide_8_5_1 }, { slide_7_7_1, slide_8_7_1 } },
	{ { slide_7_5_2, slide_8_5_2 }, { slide_7_7_2, slide_8_7_2 } },
};

static ALWAYS_INLINE void store_line(const struct slide *given, float *line, size_t y,
				     size_t channel, size_t count)
{
	const struct weft_cmd_epilogue epilogue = *given->epilogue;
	const struct slide slide = *given;
	float *out = advance(slide.out.data, y * slide.out.down + channel);
	const float *addend = advance(slide.addend.data, y * slide.addend.down + channel);

	for (size_t x = 0; slide.has_addend && x < slide.cols; x++) {
		float *sums = line + x * PANEL;

		EACH_VEC(i, n, count,
			 vec_store(sums + i, vec_load(sums + i, LANES) + vec_load(addend + i, n),
				   LANES));
		addend = advance(addend, slide.addend.across);
	}
	if (activates_late(&epilogue))
		activate(line, (size_t)slide.cols * PANEL, &epilogue);
	for (size_t x = 0; x < slide.cols; x++, line += PANEL) {
		EACH_VEC(i, n, count, {
			vec sum = vec_load(line + i, LANES);

			if (epilogue.activation == WEFT_ACTIVATION_CLAMP)
				sum = vec_clamp(sum, &epilogue);
			vec_store(out + i, sum, n);
		});
		out = advance(out, slide.out.across);
	}
}

static ALWAYS_INLINE void slide_panel(const struct slide *slide, slide_fn *sum_line, size_t channel,
				      size_t count)
{
	float weights[(1 + SLIDE_MAX_SIDE * SLIDE_MAX_SIDE) * PANEL] LINE_ALIGNED;
	float line[(SLIDE_MAX_COLS + MAX_TILE_PIXELS) * PANEL] LINE_ALIGNED;

	/* The bias comes first. */
	for (size_t i = 0; i <= (size_t)slide->height * slide->width; i++) {
		const float *from =
			i ? slide->weights + (i - 1) * slide->weights_stride : slide->bias;

		EACH_OF(v, 2)
			vec_store(weights + i * PANEL + v * LANES,
				  from && v * LANES < count ?
					  vec_load(from + channel + v * LANES, count - v * LANES) :
					  vec_splat(0),
				  LANES);
	}
	copy_channels(slide, channel, count);
	for (size_t y = 0; y < slide->rows; y++) {
		sum_line(line, slide, slide->copy + y * slide->stride * slide->copy_width * PANEL,
			 weights);
		store_line(slide, line, y, channel, count);
	}
}

static void slide_window(const struct slide *slide)
{
	slide_fn *sum_line = slides[slide->stride - 1][slide->width == 7]
				   [div_up(slide->cols, 8) < div_up(slide->cols, 7)];
	size_t channel = 0;

	for (; channel + PANEL <= slide->channels; channel += PANEL)
		slide_panel(slide, sum_line, channel, PANEL);
	if (channel < slide->channels)
		slide_panel(slide, sum_line, channel, slide->channels - channel);
}

#endif
