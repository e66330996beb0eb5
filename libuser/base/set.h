/* SPDX-License-Identifier: MIT */
/* A hash set of pointers, in a scope's memory. */
#ifndef WEFT_BASE_SET_H
#define WEFT_BASE_SET_H

#include "base/arena.h"

/* Starts zeroed. */
struct weft_set {
	struct weft_set_entry *entries;
	size_t capacity;
	size_t count;
};

/* The item that was added with @hash and is equal to @key, or NULL. */
void *weft_set_find(const struct weft_set *set, uint64_t hash, const void *key,
		    bool (*equal)(const void *item, const void *key));
/* @item is not NULL. This does not look for an equal one. */
void weft_set_add(struct weft_scope *scope, struct weft_set *set, uint64_t hash, void *item);

static inline uint64_t weft_hash(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return (hash ^ hash >> 29) + 1;
}

uint64_t weft_hash_bytes(uint64_t hash, const void *data, size_t size);

#endif
