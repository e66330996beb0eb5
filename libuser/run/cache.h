/* SPDX-License-Identifier: MIT */
/* What a cache is. */
#ifndef WEFT_RUN_CACHE_H
#define WEFT_RUN_CACHE_H

#include <weft/cache.h>

#include "run/operation.h"

/* An entry's place in the cache's buffer. */
struct weft_shelf {
	struct weft_type type; /* of the whole store; it has no memory yet if the size is 0 */
	uint64_t offset, size;
	bool fixed; /* its input declares a length */
};

struct weft_cache {
	struct weft_operation *operation;
	struct weft_caching caching;
	struct weft_buffer *buffer;
	struct weft_shelf *shelves, *next_shelves; /* per entry */
	bool has_stages; /* the graph has host stages, so it is run on copies */
	struct weft_cache_info info;

	/* Per port, the inputs first. An entry's input holds its type between steps. */
	bool *is_cached;
	struct weft_type *types;
	const void **values;
	struct weft_tensor **tensors;

	struct weft_arena arena;
};

static inline struct weft_type *weft_cache_type(const struct weft_cache *cache, size_t entry)
{
	return &cache->types[cache->caching.entries[entry].input];
}

/* cache_store.c */

/* Makes the capacity, which is only a number, at least @length. */
int weft_cache_raise_capacity(struct weft_cache *cache, int64_t length);

/* Gives the stores the types in cache->next_shelves, and moves what they hold if they differ. */
int weft_cache_reshelve(struct weft_cache *cache, struct weft_queue *queue);

#endif
