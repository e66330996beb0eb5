// SPDX-License-Identifier: MIT
/* A cache's life, and its entries' lengths. */
#include <stdlib.h>
#include <string.h>

#include "run/cache.h"

/* The next of @ports from *@index on whose name starts with @prefix. */
static bool find_port(const struct weft_ports *ports, const char *prefix, size_t *index)
{
	while (*index < ports->count &&
	       strncmp(ports->items[*index].name, prefix, strlen(prefix)) != 0)
		++*index;
	return *index < ports->count;
}

/* An entry starts with one batch axis, and with 1 for any further axis that is left open. */
static void start_entry(struct weft_cache *cache, const struct weft_cached *entry,
			const struct weft_type *declared, uint32_t batch)
{
	struct weft_type *type = &cache->types[entry->input];

	*type = *declared;
	cache->shelves[cache->caching.count].fixed = type->dims[entry->axis] != WEFT_DYNAMIC;
	for (int i = 0; i < type->rank; i++) {
		if (type->dims[i] != WEFT_DYNAMIC)
			continue;
		type->dims[i] = i == (int)entry->axis ? 0 : batch;
		batch = i == (int)entry->axis ? batch : 1;
	}
}

static int add_entry(struct weft_cache *cache, const struct weft_cache_entry *given, uint32_t batch)
{
	const struct weft_graph *graph = cache->operation->model->graph;
	struct weft_cached *entry = &cache->caching.entries[cache->caching.count];
	const struct weft_type *declared;
	const char *label;

	if (given->input >= graph->inputs.count || given->output >= graph->outputs.count)
		return weft_fail(-EINVAL, "the graph has no input %zu, or no output %zu",
				 given->input, given->output);
	if (given->reserved)
		return weft_fail(-EINVAL, "weft_cache_entry: a reserved field is not zero");
	label = graph->inputs.items[given->input].label;
	declared = &graph->inputs.items[given->input].value->type;
	if (cache->is_cached[given->input] || cache->is_cached[graph->inputs.count + given->output])
		return weft_fail(-EINVAL, "%s or %s is in two entries", label,
				 graph->outputs.items[given->output].label);
	if (declared->dtype == WEFT_ANY_DTYPE || declared->rank == WEFT_DYNAMIC)
		return weft_fail(-EINVAL, "%s must declare its type and rank to be cached", label);
	if (given->axis < -declared->rank || given->axis >= declared->rank)
		return weft_fail(-EINVAL, "%s has no axis %d", label, given->axis);

	entry->input = (uint32_t)given->input;
	entry->output = (uint32_t)given->output;
	entry->axis = (uint32_t)(given->axis < 0 ? given->axis + declared->rank : given->axis);
	cache->is_cached[entry->input] = true;
	cache->is_cached[graph->inputs.count + entry->output] = true;
	start_entry(cache, entry, declared, batch ?: 1);
	cache->caching.count++;
	return 0;
}

static int add_named_entries(struct weft_cache *cache, uint32_t batch)
{
	const struct weft_graph *graph = cache->operation->model->graph;
	struct weft_cache_entry entry = { .axis = -2 };

	for (;; entry.input++, entry.output++) {
		bool past = find_port(&graph->inputs, "past", &entry.input);
		int err;

		if (past != find_port(&graph->outputs, "present", &entry.output) ||
		    (!past && !cache->caching.count))
			return weft_fail(-EINVAL, "the inputs named \"past...\" do not pair with "
						  "the outputs named \"present...\"");
		if (!past)
			return 0;
		err = add_entry(cache, &entry, batch);
		if (err)
			return err;
	}
}

static int allocate(struct weft_cache *cache)
{
	size_t nr_inputs = cache->operation->nr_inputs;
	size_t nr_ports = nr_inputs + cache->operation->nr_outputs;
	struct weft_arena *arena = &cache->arena;

	cache->caching.entries = weft_arena_alloc(arena, nr_inputs + 1, sizeof(struct weft_cached));
	cache->shelves = weft_arena_alloc(arena, 2 * nr_inputs, sizeof(*cache->shelves));
	cache->is_cached = weft_arena_alloc(arena, nr_ports, sizeof(*cache->is_cached));
	cache->types = weft_arena_alloc(arena, nr_inputs, sizeof(*cache->types));
	cache->values = weft_arena_alloc(arena, nr_inputs, sizeof(*cache->values));
	cache->tensors = weft_arena_alloc(arena, nr_ports, sizeof(void *));
	if (!cache->caching.entries || !cache->shelves || !cache->is_cached || !cache->types ||
	    !cache->values || !cache->tensors)
		return weft_no_memory();
	cache->next_shelves = cache->shelves + nr_inputs;
	return 0;
}

int weft_cache_create(struct weft_model *model, const struct weft_cache_desc *given,
		      struct weft_cache **cache)
{
	struct weft_cache_desc desc;
	struct weft_cache *new;
	int err = weft_struct_read(&desc, sizeof(desc), given, "weft_cache_desc");

	if (err)
		return err;
	if (desc.nr_entries && !desc.entries)
		return weft_fail(-EINVAL, "weft_cache_desc lacks its array of entries");
	new = calloc(1, sizeof(*new));
	if (!new)
		return weft_no_memory();
	err = weft_operation_create(model, &new->operation) ?: allocate(new);
	for (size_t i = 0; !err && i < desc.nr_entries; i++)
		err = add_entry(new, &desc.entries[i], desc.batch);
	if (!err && !desc.nr_entries)
		err = add_named_entries(new, desc.batch);
	err = err ?: weft_cache_raise_capacity(new, desc.capacity ?: 1);
	if (err)
		weft_cache_release(new);
	else
		*cache = new;
	return err;
}

void weft_cache_release(struct weft_cache *cache)
{
	if (!cache)
		return;
	weft_buffer_release(cache->buffer);
	weft_operation_release(cache->operation);
	weft_arena_free(&cache->arena);
	free(cache);
}

int weft_cache_get_entry(const struct weft_cache *cache, size_t index,
			 struct weft_cache_entry *entry)
{
	const struct weft_cached *entries = cache->caching.entries;

	if (index >= cache->caching.count)
		return weft_fail(-ERANGE, "the cache has no entry %zu", index);
	*entry = (struct weft_cache_entry){ entries[index].input, entries[index].output,
					    (int32_t)entries[index].axis };
	return 0;
}

int weft_cache_get_info(const struct weft_cache *cache, struct weft_cache_info *info)
{
	struct weft_cache_info now = cache->info;

	now.nr_entries = cache->caching.count;
	now.capacity = (uint64_t)cache->caching.capacity;
	now.bytes = cache->buffer ? weft_buffer_size(cache->buffer) : 0;
	return weft_struct_write(info, &now, sizeof(now), "weft_cache_info");
}

static int64_t *length_of(const struct weft_cache *cache, size_t entry)
{
	return &weft_cache_type(cache, entry)->dims[cache->caching.entries[entry].axis];
}

uint64_t weft_cache_length(const struct weft_cache *cache)
{
	int64_t longest = 0;

	for (size_t i = 0; i < cache->caching.count; i++)
		if (!cache->shelves[i].fixed && *length_of(cache, i) > longest)
			longest = *length_of(cache, i);
	return (uint64_t)longest;
}

void weft_cache_truncate(struct weft_cache *cache, uint64_t length)
{
	for (size_t i = 0; i < cache->caching.count; i++)
		if (!cache->shelves[i].fixed && (uint64_t)*length_of(cache, i) > length)
			*length_of(cache, i) = (int64_t)length;
}

void weft_cache_cancel(struct weft_cache *cache)
{
	weft_operation_cancel(cache->operation);
}

void weft_cache_resume(struct weft_cache *cache)
{
	weft_operation_resume(cache->operation);
}
