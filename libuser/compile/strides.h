/* SPDX-License-Identifier: MIT */
/* Arithmetic on concrete strided views. An axis of length 1 may have any stride. */
#ifndef WEFT_COMPILE_STRIDES_H
#define WEFT_COMPILE_STRIDES_H

#include "base/util.h"
#include "weft_cmd.h"

/* As a double, since a gather's view of its data can have more than 2^64. */
double weft_view_elements(const struct weft_cmd_view *view);

bool weft_view_is_dense(const struct weft_cmd_view *view);
bool weft_view_is_unit(const struct weft_cmd_view *view);
bool weft_view_is_broadcast(const struct weft_cmd_view *view);

/* The first @nr_axes axes from the longest stride to the shortest, then the rest as they are. */
void weft_view_order(const struct weft_cmd_view *view, int nr_axes, uint32_t *order);

/* Sets dense strides, with the axes nested in @order, or row-major if that is NULL. */
void weft_view_lay_out(struct weft_cmd_view *view, const uint32_t *order);

void weft_view_transpose(struct weft_cmd_view *view, const uint32_t *perm);
void weft_view_slice(struct weft_cmd_view *view, int axis, int64_t start, uint32_t length,
		     int64_t step);

/* Gives @view the shape of @like, unless that needs a copy. */
bool weft_view_reshape(struct weft_cmd_view *view, const struct weft_cmd_view *like);

/* Inserts a broadcast axis. The view has room for it. */
void weft_view_insert(struct weft_cmd_view *view, int axis, uint32_t length);

#endif
