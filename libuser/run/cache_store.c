// SPDX-License-Identifier: MIT
/* A cache's memory: laying out the stores, and copying entries into, out of and between them. */
#include <string.h>
#include <sys/param.h>

#include "compile/strides.h"
#include "run/cache.h"

#define ALIGNMENT 256
#define MAX_CAPACITY (WEFT_CMD_MAX_DIM / WEFT_CACHE_GRAIN * WEFT_CACHE_GRAIN)

/* A dense tensor, of which an entry is the start. */
struct place {
	struct weft_region region;
	const struct weft_type *type;
};

static struct place place_of(struct weft_buffer *buffer, const struct weft_shelf *shelf)
{
	return (struct place){ { buffer, shelf->offset, shelf->size }, &shelf->type };
}

static struct weft_cmd_view view_of(uint32_t slot, const struct weft_type *whole,
				    const struct weft_type *part)
{
	struct weft_cmd_view view = { 0, slot, (uint8_t)whole->dtype, (uint8_t)whole->rank };

	for (int i = 0; i < whole->rank; i++)
		view.shape[i] = (uint32_t)whole->dims[i];
	weft_view_lay_out(&view, NULL);
	for (int i = 0; i < whole->rank; i++)
		view.shape[i] = (uint32_t)part->dims[i];
	return view;
}

/* Copies an entry of @type, and waits. */
static int copy(struct weft_queue *queue, const struct weft_type *type, struct place to,
		struct place from)
{
	struct weft_region regions[] = { to.region, from.region };
	struct weft_job job = { sizeof(job), NULL, regions, ARRAY_SIZE(regions) };
	const struct {
		struct weft_cmd_program program;
		struct weft_cmd_header header;
		struct weft_cmd_view views[2];
	} code = {
		{ WEFT_CMD_MAGIC, WEFT_CMD_VERSION, 1, ARRAY_SIZE(regions) },
		{ sizeof(code) - sizeof(code.program), WEFT_KERNEL_COPY, .nr_views = 2 },
		{ view_of(0, to.type, type), view_of(1, from.type, type) },
	};
	const struct weft_program_desc desc = { sizeof(desc), &code, sizeof(code) };
	int err;

	/* A store with no memory yet stands for zeros, as new memory does. */
	if (!weft_view_elements(code.views) || !from.region.size)
		return 0;
	regions[0].flags = WEFT_REGION_WRITE;
	err = weft_program_create(weft_queue_device(queue), &desc, &job.program);
	if (!err)
		err = weft_queue_run(queue, &job, 1);
	weft_program_release(job.program);
	return err;
}

int weft_cache_raise_capacity(struct weft_cache *cache, int64_t length)
{
	int64_t *capacity = &cache->caching.capacity;

	if (length > MAX_CAPACITY)
		return weft_fail(-E2BIG, "a cache holds at most %u positions, not %lld",
				 MAX_CAPACITY, (long long)length);
	if (length > *capacity)
		*capacity = MAX((int64_t)weft_align_up((uint64_t)length, WEFT_CACHE_GRAIN),
				MIN(2 * *capacity, MAX_CAPACITY));
	return 0;
}

static int lay_out(struct weft_shelf *shelves, size_t count, uint64_t *total)
{
	for (size_t i = 0; i < count; i++) {
		int err = weft_type_bytes(&shelves[i].type, &shelves[i].size);

		if (err)
			return weft_fail(err, "the cache: %s", weft_last_error());
		shelves[i].offset = *total;
		*total += weft_align_up(shelves[i].size, ALIGNMENT);
	}
	return 0;
}

int weft_cache_reshelve(struct weft_cache *cache, struct weft_queue *queue)
{
	struct weft_shelf *old = cache->shelves, *new = cache->next_shelves;
	size_t count = cache->caching.count;
	struct weft_buffer *buffer = NULL;
	bool same = cache->buffer;
	uint64_t total = 0;
	int err;

	for (size_t i = 0; i < count; i++) {
		same &= weft_type_equal(&old[i].type, &new[i].type);
		new[i].fixed = old[i].fixed;
	}
	if (same)
		return 0;
	err = lay_out(new, count, &total);
	if (!err)
		err = weft_buffer_create(cache->operation->model->device, total, WEFT_BUFFER_ENGINE,
					 &buffer);
	for (size_t i = 0; !err && cache->buffer && i < count; i++)
		err = copy(queue, weft_cache_type(cache, i), place_of(buffer, &new[i]),
			   place_of(cache->buffer, &old[i]));
	weft_buffer_release(err ? buffer : cache->buffer);
	if (err)
		return err;
	cache->buffer = buffer;
	cache->shelves = new;
	cache->next_shelves = old;
	return 0;
}

static int check_access(const struct weft_cache *cache, struct weft_queue *queue, size_t index)
{
	if (index >= cache->caching.count)
		return weft_fail(-ERANGE, "the cache has no entry %zu", index);
	if (weft_queue_device(queue) != cache->operation->model->device)
		return weft_fail(-EXDEV, "the queue is on another device");
	return 0;
}

int weft_cache_read(struct weft_cache *cache, struct weft_queue *queue, size_t index,
		    struct weft_tensor **tensor)
{
	struct weft_tensor *new = NULL;
	int err = check_access(cache, queue, index);

	if (!err)
		err = weft_tensor_create(weft_queue_device(queue), weft_cache_type(cache, index),
					 NULL, &new);
	if (!err && cache->buffer)
		err = copy(queue, &new->type, (struct place){ new->region, &new->type },
			   place_of(cache->buffer, &cache->shelves[index]));
	if (err)
		weft_tensor_release(new);
	else
		*tensor = new;
	return err;
}

/* Whether @type may replace that of an entry. An empty one takes whatever its input allows. */
static int check_type(const struct weft_cache *cache, size_t index, const struct weft_type *type)
{
	const struct weft_cached *entry = &cache->caching.entries[index];
	const struct weft_port *port = &cache->operation->model->graph->inputs.items[entry->input];
	const struct weft_type *now = weft_cache_type(cache, index), *declared = &port->value->type;
	bool fits = type->dtype == now->dtype && type->rank == now->rank;
	char wanted[WEFT_TYPE_TEXT_SIZE], given[WEFT_TYPE_TEXT_SIZE];

	for (int i = 0; fits && i < now->rank; i++)
		fits = type->dims[i] == now->dims[i] ||
		       (declared->dims[i] == WEFT_DYNAMIC &&
			(i == (int)entry->axis || !now->dims[entry->axis]));
	if (!fits)
		return weft_fail(-EINVAL, "%s is cached as %s, so it cannot become %s", port->label,
				 weft_type_format(now, wanted), weft_type_format(type, given));
	return 0;
}

static int make_room(struct weft_cache *cache, struct weft_queue *queue, size_t index,
		     const struct weft_type *type)
{
	const struct weft_cached *entries = cache->caching.entries;
	int err = 0;

	if (!cache->shelves[index].fixed)
		err = weft_cache_raise_capacity(cache, type->dims[entries[index].axis]);
	for (size_t i = 0; i < cache->caching.count; i++) {
		struct weft_type *store = &cache->next_shelves[i].type;

		*store = i == index ? *type : *weft_cache_type(cache, i);
		if (!cache->shelves[i].fixed)
			store->dims[entries[i].axis] = cache->caching.capacity;
	}
	return err ?: weft_cache_reshelve(cache, queue);
}

int weft_cache_write(struct weft_cache *cache, struct weft_queue *queue, size_t index,
		     struct weft_tensor *tensor)
{
	const struct weft_type *type = &tensor->type;
	int err = check_access(cache, queue, index) ?: check_type(cache, index, type);

	if (!err && weft_buffer_device(tensor->region.buffer) != weft_queue_device(queue))
		err = weft_fail(-EXDEV, "the tensor is on another device");
	err = err ?: make_room(cache, queue, index, type);
	if (err)
		return err;
	weft_tensor_pin(tensor);
	err = copy(queue, type, place_of(cache->buffer, &cache->shelves[index]),
		   (struct place){ tensor->region, type });
	if (!err)
		*weft_cache_type(cache, index) = *type;
	weft_tensor_unpin(tensor);
	return err;
}
