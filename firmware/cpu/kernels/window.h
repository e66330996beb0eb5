/* SPDX-License-Identifier: MIT */
/* The geometry of a window that slides over [N, D, H, W, C]. */
#ifndef WEFT_CPU_WINDOW_H
#define WEFT_CPU_WINDOW_H

#include "cpu/kernel.h"

#define SPATIAL 3 /* axes, which follow the batch */
#define CHANNEL_AXIS 4

/* An output position: N, D, H and W. */
struct pixel {
	uint32_t at[1 + SPATIAL];
};

/* Where a pixel's window lies in the input. */
struct footprint {
	int64_t origin[SPATIAL];
	uint64_t offset; /* of its first tap, which may be padding */
	bool inside; /* no tap is padding */
};

/* A position in the window. */
struct tap {
	uint32_t at[SPATIAL];
};

static inline uint64_t pixel_count(const struct weft_cmd_view *out)
{
	return (uint64_t)out->shape[0] * out->shape[1] * out->shape[2] * out->shape[3];
}

static inline struct pixel pixel_seek(const struct weft_cmd_view *out, uint64_t position)
{
	struct pixel pixel;

	for (int axis = SPATIAL; axis >= 0; axis--) {
		pixel.at[axis] = position % out->shape[axis];
		position /= out->shape[axis];
	}
	return pixel;
}

static inline void pixel_next(struct pixel *pixel, const struct weft_cmd_view *out)
{
	for (int axis = SPATIAL; axis >= 0 && ++pixel->at[axis] == out->shape[axis]; axis--)
		pixel->at[axis] = 0;
}

static inline uint64_t pixel_offset(const struct pixel *pixel, const struct weft_cmd_view *view)
{
	uint64_t offset = 0;

#pragma GCC unroll 4
	for (int axis = 0; axis <= SPATIAL; axis++)
		offset += (uint64_t)pixel->at[axis] * view->strides[axis];
	return offset;
}

/* No field exceeds 2^31, so positions fit in 63 bits. Offsets need not, and wrap. */
static inline void footprint_find(struct footprint *print, const struct pixel *pixel,
				  const struct weft_cmd_window *window,
				  const struct weft_cmd_view *in)
{
	uint64_t offset = (uint64_t)pixel->at[0] * in->strides[0];
	bool inside = true;

#pragma GCC unroll 3
	for (int i = 0; i < SPATIAL; i++) {
		int64_t origin =
			(int64_t)pixel->at[1 + i] * window->stride[i] - window->pad_before[i];
		int64_t reach = (int64_t)(window->size[i] - 1) * window->dilation[i];

		print->origin[i] = origin;
		offset += (uint64_t)origin * in->strides[1 + i];
		inside &= origin >= 0 && origin + reach < in->shape[1 + i];
	}
	print->offset = offset;
	print->inside = inside;
}

static inline uint64_t tap_count(const struct weft_cmd_window *window)
{
	return (uint64_t)window->size[0] * window->size[1] * window->size[2];
}

static inline struct tap tap_seek(const struct weft_cmd_window *window, uint32_t position)
{
	return (struct tap){ {
		position / window->size[2] / window->size[1],
		position / window->size[2] % window->size[1],
		position % window->size[2],
	} };
}

static inline void tap_next(struct tap *tap, const struct weft_cmd_window *window)
{
	for (int i = SPATIAL - 1; i >= 0 && ++tap->at[i] == window->size[i]; i--)
		tap->at[i] = 0;
}

/* From the window's first tap. */
static inline uint64_t tap_offset(const struct tap *tap, const struct weft_cmd_window *window,
				  const struct weft_cmd_view *in)
{
	uint64_t offset = 0;

#pragma GCC unroll 3
	for (int i = 0; i < SPATIAL; i++)
		offset += (uint64_t)tap->at[i] * window->dilation[i] * in->strides[1 + i];
	return offset;
}

/* Whether a tap is within the input along its first @axes spatial axes. */
static inline bool tap_is_inside(const struct tap *tap, const struct footprint *print,
				 const struct weft_cmd_window *window,
				 const struct weft_cmd_view *in, int axes)
{
	for (int i = 0; i < axes; i++) {
		if (print->origin[i] + (uint64_t)tap->at[i] * window->dilation[i] >=
		    in->shape[1 + i])
			return false;
	}
	return true;
}

/* Along spatial axis @i, how many taps come before position @limit. */
static inline uint32_t taps_before(const struct footprint *print,
				   const struct weft_cmd_window *window, int i, int64_t limit)
{
	if (print->origin[i] >= limit)
		return 0;
	return min_u64(div_up(limit - print->origin[i], window->dilation[i]), window->size[i]);
}

#endif
