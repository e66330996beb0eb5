// SPDX-License-Identifier: MIT
/* A link's buffers: ranges of its heap, and the engine's own memory. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/link.h"

#define QUICK_DISCARD (1ull << 20) /* bytes: freeing pages is slow */
#define DISCARD_STEP (64ull << 20) /* bytes at a time, for which the guest's faults may wait */

/* Makes a range of a VM's memory read as zero, and gives its pages back to the host. */
static int discard(const struct weftd_chore *chore, uint64_t address, uint64_t size)
{
	struct weftd_link *link = chore->link;

	for (uint64_t done = 0; done < size; done += DISCARD_STEP) {
		uint64_t step = size - done < DISCARD_STEP ? size - done : DISCARD_STEP;

		if (TEMP_FAILURE_RETRY(fallocate(link->fds[WEFTD_FD_MEMORY],
						 FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
						 (off_t)(address + done), (off_t)step)))
			return -errno;
		if (chore->on_crew)
			weftd_pulse_step(&link->worker->pulse, WEFTD_THREAD_CHORES);
	}
	return 0;
}

static int discard_heap(struct weftd_chore *chore)
{
	return discard(chore, WEFT_LINK_HEAP_OFFSET,
		       chore->link->port->memory - WEFT_LINK_HEAP_OFFSET);
}

void weftd_heap_discard(struct weftd_link *link)
{
	if (!weftd_link_is_local(link))
		weftd_chore_start(link, &(struct weftd_chore){ .work = discard_heap }, true);
}

static bool is_pages(uint64_t value)
{
	return !(value % WEFT_LINK_PAGE_SIZE);
}

static struct weftd_budget *budget_of(struct weftd_link *link, uint64_t address)
{
	return address ? &link->shared_memory : &link->engine_memory;
}

static void forget(struct weftd_link *link, struct weftd_buffer *buffer)
{
	weftd_budget_give(budget_of(link, buffer->address), buffer->size);
	weftd_link_free(link, buffer, sizeof(*buffer));
}

static int make(struct weftd_chore *chore)
{
	struct weftd_buffer *buffer = chore->buffer;
	struct weft_fw *fw = chore->link->worker->fw;
	int err;

	if (!buffer->address)
		return weft_fw_memory_alloc(fw, buffer->size, &buffer->memory);
	err = chore->clear ? discard(chore, buffer->address, buffer->size) : 0;
	if (err)
		return err;
	return weft_fw_memory_map(fw, weftd_link_at(chore->link, buffer->address), buffer->size,
				  &buffer->memory);
}

static void made(struct weftd_chore *chore, int err)
{
	chore->buffer->busy = false;
	if (!err)
		return;
	chore->link->buffers.entries[chore->id] = NULL;
	forget(chore->link, chore->buffer);
}

/* With @address 0, in the engine's memory. */
static int add_buffer(struct weftd_link *link, const struct weft_link_request *request,
		      uint64_t address, uint64_t size)
{
	struct weftd_buffer *buffer = weftd_table_get(&link->buffers, request->id);
	struct weftd_chore chore = {
		.work = make,
		.finish = made,
		.cookie = request->cookie,
		.id = request->id,
		.clear = request->flags & WEFT_LINK_MAP_ZERO,
	};
	bool slow;
	int err;

	if (buffer && buffer->busy)
		return -EAGAIN;
	if (!size || !is_pages(size))
		return -EINVAL;
	err = weftd_table_reserve(link, &link->buffers, request->id, WEFT_LINK_MAX_BUFFERS);
	if (err)
		return err;
	buffer = weftd_link_alloc(link, sizeof(*buffer));
	if (!buffer || !weftd_budget_take(budget_of(link, address), size)) {
		weftd_link_free(link, buffer, sizeof(*buffer));
		return -ENOMEM;
	}
	*buffer = (struct weftd_buffer){ .address = address, .size = size, .busy = true };
	link->buffers.entries[request->id] = chore.buffer = buffer;
	/* Pinning pages for a GPU is as slow as freeing them, and follows each restart too. */
	slow = (chore.clear || weft_fw_needs_pages(link->worker->fw)) && size > QUICK_DISCARD;
	weftd_chore_start(link, &chore, slow || !address);
	return WEFTD_ANSWERS;
}

int weftd_buffer_map(struct weftd_link *link, const struct weft_link_request *request)
{
	const struct weft_link_buffer_map *map = (const void *)request;
	uint64_t end = link->port->memory;

	if (!is_pages(map->address) || map->address < WEFT_LINK_HEAP_OFFSET || map->address > end ||
	    map->size > end - map->address || (request->flags && weftd_link_is_local(link)))
		return -EINVAL;
	return add_buffer(link, request, map->address, map->size);
}

int weftd_buffer_alloc(struct weftd_link *link, const struct weft_link_request *request)
{
	const struct weft_link_buffer_alloc *alloc = (const void *)request;

	if (!(weft_fw_engine(link->worker->fw)->flags & WEFT_ENGINE_OWN_MEMORY))
		return -ENOTSUP;
	return add_buffer(link, request, 0, alloc->size);
}

static int unmake(struct weftd_chore *chore)
{
	struct weftd_buffer *buffer = chore->buffer;

	weft_fw_memory_release(chore->link->worker->fw, &buffer->memory);
	/* A failure costs only memory: the range's next buffer is cleared by itself. */
	if (chore->clear)
		discard(chore, buffer->address, buffer->size);
	return 0;
}

static void unmade(struct weftd_chore *chore, int err)
{
	chore->link->buffers.entries[chore->id] = NULL;
	forget(chore->link, chore->buffer);
}

int weftd_buffer_unmap(struct weftd_link *link, const struct weft_link_request *request)
{
	struct weftd_buffer *buffer = weftd_table_get(&link->buffers, request->id);
	struct weftd_chore chore = {
		.work = unmake,
		.finish = unmade,
		.cookie = request->cookie,
		.id = request->id,
		.buffer = buffer,
	};

	if (!buffer || buffer->users)
		return -EINVAL;
	if (buffer->busy)
		return -EAGAIN;
	buffer->busy = true;
	chore.clear = buffer->address && !weftd_link_is_local(link);
	/* A GPU's runtime waits for all its work before it frees or unpins anything. */
	weftd_chore_start(link, &chore,
			  !buffer->address || weft_fw_needs_pages(link->worker->fw) ||
				  (chore.clear && buffer->size > QUICK_DISCARD));
	return WEFTD_ANSWERS;
}

static void destroy(struct weftd_link *link, void *entry)
{
	struct weftd_buffer *buffer = entry;

	weft_fw_memory_release(link->worker->fw, &buffer->memory);
	forget(link, buffer);
	weftd_pulse_step(&link->worker->pulse, WEFTD_THREAD_LOOP);
}

void weftd_buffers_destroy(struct weftd_link *link)
{
	weftd_table_clear(link, &link->buffers, destroy);
}
