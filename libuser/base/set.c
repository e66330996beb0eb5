// SPDX-License-Identifier: MIT
/* The hash set, with linear probing. */
#include <string.h>

#include "base/set.h"

struct weft_set_entry {
	uint64_t hash;
	void *item;
};

void *weft_set_find(const struct weft_set *set, uint64_t hash, const void *key,
		    bool (*equal)(const void *item, const void *key))
{
	size_t mask = set->capacity - 1;

	if (!set->count)
		return NULL;
	for (size_t i = hash & mask; set->entries[i].item; i = (i + 1) & mask)
		if (set->entries[i].hash == hash && equal(set->entries[i].item, key))
			return set->entries[i].item;
	return NULL;
}

static void place(struct weft_set_entry *entries, size_t capacity, struct weft_set_entry entry)
{
	size_t i = entry.hash & (capacity - 1);

	while (entries[i].item)
		i = (i + 1) & (capacity - 1);
	entries[i] = entry;
}

void weft_set_add(struct weft_scope *scope, struct weft_set *set, uint64_t hash, void *item)
{
	if (2 * set->count >= set->capacity) {
		size_t capacity = set->capacity ? 2 * set->capacity : 64;
		struct weft_set_entry *entries =
			weft_scope_alloc(scope, capacity, sizeof(*entries));

		for (size_t i = 0; i < set->capacity; i++)
			if (set->entries[i].item)
				place(entries, capacity, set->entries[i]);
		set->entries = entries;
		set->capacity = capacity;
	}
	place(set->entries, set->capacity, (struct weft_set_entry){ hash, item });
	set->count++;
}

uint64_t weft_hash_bytes(uint64_t hash, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i += 8) {
		uint64_t word = 0;

		memcpy(&word, (const char *)data + i, size - i < 8 ? size - i : 8);
		hash = weft_hash(hash, word);
	}
	return weft_hash(hash, size);
}
