/* SPDX-License-Identifier: MIT */
/* Tensors: a type and a place in a device's buffer. Both are fixed, so threads may share one. */
#ifndef WEFT_TENSOR_H
#define WEFT_TENSOR_H

#include <weft/device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_tensor;

/* A tensor in a new, mappable buffer, holding a copy of @data, or zeros if that is NULL. */
int weft_tensor_create(struct weft_device *device, const struct weft_type *type, const void *data,
		       struct weft_tensor **tensor);

/* A tensor over part of @buffer. @offset is a multiple of 16. */
int weft_tensor_wrap(struct weft_buffer *buffer, uint64_t offset, const struct weft_type *type,
		     struct weft_tensor **tensor);

void weft_tensor_release(struct weft_tensor *tensor);

const struct weft_type *weft_tensor_type(const struct weft_tensor *tensor);

/* The elements, for as long as the tensor lives. Fails as weft_buffer_map() does. */
int weft_tensor_map(struct weft_tensor *tensor, void **data);

#ifdef __cplusplus
}
#endif

#endif
