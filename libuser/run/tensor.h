/* SPDX-License-Identifier: MIT */
/* What a tensor is, and keeping one of a pool in place. */
#ifndef WEFT_RUN_TENSOR_H
#define WEFT_RUN_TENSOR_H

#include <stdatomic.h>

#include <weft/tensor.h>

#include "base/util.h"

struct weft_tensor {
	atomic_uint references;
	struct weft_type type;
	struct weft_region region; /* in a pool, its offset is steady only while it is pinned */
	struct weft_lease *lease; /* NULL outside a pool */
};

/* Checks that @size bytes from @offset are an aligned part of @buffer. */
int weft_region_check(const struct weft_buffer *buffer, uint64_t offset, uint64_t size,
		      const char *what);

static inline bool weft_regions_overlap(const struct weft_region *a, const struct weft_region *b)
{
	return a->buffer == b->buffer && a->size && b->size && a->offset < b->offset + b->size &&
	       b->offset < a->offset + a->size;
}

/* A pin is a reference that also keeps the tensor where it is. Both take NULL. */
struct weft_tensor *weft_tensor_pin(struct weft_tensor *tensor);
void weft_tensor_unpin(struct weft_tensor *tensor);

/* The elements of a pinned tensor, or NULL if the host cannot read them. */
const void *weft_tensor_peek(const struct weft_tensor *tensor);

/* pool.c */

void weft_lease_add_pins(struct weft_lease *lease, int change);
void weft_lease_set_mapped(struct weft_lease *lease, bool mapped);
void weft_lease_end(struct weft_lease *lease);

/* Keeps the space of each tensor of a pool, which is pinned, until @fence has signalled. */
void weft_tensors_hold(struct weft_tensor *const *tensors, size_t count, struct weft_fence *fence);

#endif
