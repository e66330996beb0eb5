/* SPDX-License-Identifier: MIT */
/* The geometry of a window that slides over one to three axes. */
#ifndef WEFT_OPS_WINDOW_H
#define WEFT_OPS_WINDOW_H

#include "ops/ops.h"

#define WEFT_WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"

enum weft_auto_pad {
	WEFT_PAD_EXPLICIT,
	WEFT_PAD_VALID,
	WEFT_PAD_SAME_UPPER,
	WEFT_PAD_SAME_LOWER
};

struct weft_window {
	struct weft_ir *ir;
	enum weft_auto_pad auto_pad;
	struct weft_shape size; /* taps per axis, which are constants */
	struct weft_shape places; /* that it stops at */
	struct weft_window_axis {
		int64_t stride, dilation;
		struct weft_sym *before, *after;
	} axes[WEFT_WINDOW_AXES];
};

/* The axes of @x from the third on. */
struct weft_shape weft_spatial_shape(const struct weft_prim *x);

/* Entry @index of an attribute that has @count of them, none below its default. */
int64_t weft_window_entry(struct weft_call *call, const char *name, int index, int count,
			  int fallback);

/* Reads all but the places from the attributes. With no @size, that is an attribute too. */
struct weft_window weft_window_read(struct weft_call *call, int nr_axes,
				    const struct weft_shape *size);

/* The same, and then slides it over @image. */
struct weft_window weft_window_over(struct weft_call *call, const struct weft_shape *image,
				    const struct weft_shape *size);

/* From its first tap to its last. */
int64_t weft_window_span(const struct weft_window *window, int axis);

/* Where on @axis of the image each tap is at each place, as int64 [taps, places]. */
struct weft_prim *weft_window_positions(const struct weft_window *window, int axis);

/* The kernels' primitives, on @x[N, C, ...]. @bias may be NULL. */
struct weft_prim *weft_window_pool(const struct weft_window *window, struct weft_prim *x,
				   uint32_t op);
struct weft_prim *weft_window_conv(const struct weft_window *window, struct weft_prim *x,
				   struct weft_prim *weights, struct weft_prim *bias,
				   uint32_t groups);

#endif
