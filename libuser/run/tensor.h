/* SPDX-License-Identifier: MIT */
/* What a tensor is. */
#ifndef WEFT_RUN_TENSOR_H
#define WEFT_RUN_TENSOR_H

#include <weft/tensor.h>

#include "base/util.h"

struct weft_tensor {
	struct weft_type type;
	struct weft_region region;
};

/* Checks that @size bytes from @offset are an aligned part of @buffer. */
int weft_region_check(const struct weft_buffer *buffer, uint64_t offset, uint64_t size,
		      const char *what);

bool weft_type_equal(const struct weft_type *a, const struct weft_type *b);

#endif
