// SPDX-License-Identifier: MIT
/* Counts the memory that a link's requests make the worker take. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/link.h"

/*
 * Each object also pays for the allocator's header and for the small parts that the firmware, the
 * engine and the search tree allocate along with it.
 */
#define OBJECT_OVERHEAD 192

bool weftd_budget_take(struct weftd_budget *budget, uint64_t bytes)
{
	if (bytes > budget->limit - budget->used)
		return false;
	budget->used += bytes;
	return true;
}

void weftd_budget_give(struct weftd_budget *budget, uint64_t bytes)
{
	budget->used -= bytes;
}

void *weftd_link_alloc(struct weftd_link *link, size_t size)
{
	void *memory;

	if (!weftd_budget_take(&link->private_memory, size + OBJECT_OVERHEAD))
		return NULL;
	memory = calloc(1, size);
	if (!memory)
		weftd_budget_give(&link->private_memory, size + OBJECT_OVERHEAD);
	return memory;
}

void weftd_link_free(struct weftd_link *link, void *memory, size_t size)
{
	if (memory)
		weftd_budget_give(&link->private_memory, size + OBJECT_OVERHEAD);
	free(memory);
}

int weftd_table_reserve(struct weftd_link *link, struct weftd_table *table, uint32_t id,
			uint32_t limit)
{
	uint32_t size;
	void **entries;

	if (id >= limit || weftd_table_get(table, id))
		return -EINVAL;
	if (id < table->size)
		return 0;
	size = id < limit / 2 ? 2 * id + 1 : limit;
	entries = weftd_link_alloc(link, size * sizeof(*entries));
	if (!entries)
		return -ENOMEM;
	if (table->size)
		memcpy(entries, table->entries, table->size * sizeof(*entries));
	weftd_link_free(link, table->entries, table->size * sizeof(*entries));
	*table = (struct weftd_table){ entries, size };
	return 0;
}

void weftd_table_clear(struct weftd_link *link, struct weftd_table *table,
		       void (*free_entry)(struct weftd_link *link, void *entry))
{
	for (uint32_t id = 0; id < table->size; id++)
		if (table->entries[id])
			free_entry(link, table->entries[id]);
	weftd_link_free(link, table->entries, table->size * sizeof(*table->entries));
	*table = (struct weftd_table){ 0 };
}
