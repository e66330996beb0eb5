/* SPDX-License-Identifier: MIT */
/* Tensors, each a type and a place in a device's buffer, and where to get them. */
#ifndef WEFT_TENSOR_H
#define WEFT_TENSOR_H

#include <weft/device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_tensor;

/* Threads may share a tensor, since neither its type nor its buffer ever changes. */

/* A tensor in a new, mappable buffer, holding a copy of @data, or zeros if that is NULL. */
int weft_tensor_create(struct weft_device *device, const struct weft_type *type, const void *data,
		       struct weft_tensor **tensor);

/* A tensor over part of @buffer. @offset is a multiple of 16. */
int weft_tensor_wrap(struct weft_buffer *buffer, uint64_t offset, const struct weft_type *type,
		     struct weft_tensor **tensor);

struct weft_tensor *weft_tensor_retain(struct weft_tensor *tensor);
void weft_tensor_release(struct weft_tensor *tensor);

const struct weft_type *weft_tensor_type(const struct weft_tensor *tensor);

/*
 * The elements, for as long as the tensor lives or, in a pool, until weft_tensor_unmap(). Fails as
 * weft_buffer_map() does.
 */
int weft_tensor_map(struct weft_tensor *tensor, void **data);

/* Copies the elements to @data, unless they lie there. Fails if they were lost meanwhile. */
int weft_tensor_read(struct weft_tensor *tensor, void *data);

/* Where the tensor lies. The buffer is the tensor's reference, not a new one. */
void weft_tensor_get_region(struct weft_tensor *tensor, struct weft_region *region);

/*
 * A pool hands out tensors from one mappable buffer, for callers that must bound their memory or
 * make tensors often. Any thread may use it. A tensor's space comes back once it is released and
 * the launches that use it have ended. Making one takes time in proportion to how many it holds.
 *
 * When enough is free but no gap is large enough, the pool moves idle tensors together, keeping
 * their contents, and tries once more. A tensor is idle unless an operation is prepared with it, a
 * capture or a task holds it, a launch that uses it has not ended, or its address is out: from
 * weft_tensor_map() or weft_tensor_get_region() until weft_tensor_unmap().
 */
struct weft_pool;

#define WEFT_POOL_ALIGNMENT 64 /* each tensor takes a multiple of this */

int weft_pool_create(struct weft_device *device, uint64_t capacity, struct weft_pool **pool);
void weft_pool_release(struct weft_pool *pool);

/* As weft_tensor_create(). -ENOMEM if the pool has no room. */
int weft_pool_create_tensor(struct weft_pool *pool, const struct weft_type *type, const void *data,
			    struct weft_tensor **tensor);

/* Gives up every address of @tensor that is out. It matters only to a tensor of a pool. */
void weft_tensor_unmap(struct weft_tensor *tensor);

/*
 * A staging takes the caller's arrays to a device in the cheapest way, run after run: it lends them
 * if that costs nothing, and otherwise stands in for them with one buffer that it keeps. So give
 * each input and output its own. One thread uses it at a time.
 */
struct weft_staging;

#define WEFT_STAGING_INPUT (1u << 0) /* the tensor holds the array's elements, for jobs to read */
#define WEFT_STAGING_COPY (1u << 1) /* never lend the array, so jobs may overwrite an input */

int weft_staging_create(struct weft_device *device, struct weft_staging **staging);
void weft_staging_release(struct weft_staging *staging);

/*
 * A tensor that stands for the array at @data, which must stay valid while jobs use the tensor. It
 * may share memory with the staging's earlier ones. An output reaches its array by
 * weft_tensor_read(); one that nobody wants needs no @data.
 */
int weft_staging_create_tensor(struct weft_staging *staging, const struct weft_type *type,
			       void *data, uint32_t flags, struct weft_tensor **tensor);

#ifdef __cplusplus
}
#endif

#endif
