// SPDX-License-Identifier: MIT
/* Carries out a link's requests, and keeps the objects that they make. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/link.h"

/* Makes room for an entry at @id, which must be free. */
static int table_reserve(struct weftd_table *table, uint32_t id, uint32_t limit)
{
	uint32_t size;
	void **entries;

	if (id >= limit || weftd_table_get(table, id))
		return -EINVAL;
	if (id < table->size)
		return 0;
	size = id < limit / 2 ? 2 * id + 1 : limit;
	entries = reallocarray(table->entries, size, sizeof(*entries));
	if (!entries)
		return -ENOMEM;
	memset(entries + table->size, 0, (size - table->size) * sizeof(*entries));
	*table = (struct weftd_table){ entries, size };
	return 0;
}

static bool is_pages(uint64_t value)
{
	return !(value % WEFT_LINK_PAGE_SIZE);
}

/* With @address 0, in the engine's memory. */
static int add_buffer(struct weftd_link *link, const struct weft_link_request *request,
		      uint64_t address, uint64_t size)
{
	struct weft_fw *fw = link->worker->fw;
	struct weftd_buffer *buffer;
	int err;

	if (!size || !is_pages(size))
		return -EINVAL;
	err = table_reserve(&link->buffers, request->id, WEFT_LINK_MAX_BUFFERS);
	if (!err && request->flags & WEFT_LINK_MAP_ZERO)
		err = weftd_link_discard(link, address, size);
	if (err)
		return err;
	buffer = calloc(1, sizeof(*buffer));
	if (!buffer)
		return -ENOMEM;
	buffer->address = address;
	if (address)
		err = weft_fw_memory_map(fw, (char *)link->control + address, size,
					 &buffer->memory);
	else
		err = weft_fw_memory_alloc(fw, size, &buffer->memory);
	if (err) {
		free(buffer);
		return err;
	}
	link->buffers.entries[request->id] = buffer;
	return 0;
}

static int buffer_map(struct weftd_link *link, const void *message, struct weft_fault *fault)
{
	const struct weft_link_buffer_map *map = message;
	uint64_t end = link->worker->options->memory;

	if (!is_pages(map->address) || map->address < WEFT_LINK_HEAP_OFFSET || map->address > end ||
	    map->size > end - map->address)
		return -EINVAL;
	return add_buffer(link, &map->request, map->address, map->size);
}

static int buffer_alloc(struct weftd_link *link, const void *message, struct weft_fault *fault)
{
	const struct weft_link_buffer_alloc *alloc = message;

	return add_buffer(link, &alloc->request, 0, alloc->size);
}

static void free_buffer(struct weftd_link *link, void *entry)
{
	struct weftd_buffer *buffer = entry;

	weft_fw_memory_release(link->worker->fw, &buffer->memory);
	free(buffer);
}

static int buffer_unmap(struct weftd_link *link, const void *message, struct weft_fault *fault)
{
	const struct weft_link_request *request = message;
	struct weftd_buffer *buffer = weftd_table_get(&link->buffers, request->id);
	uint64_t address, size;

	if (!buffer || buffer->users)
		return -EINVAL;
	address = buffer->address;
	size = buffer->memory.size;
	link->buffers.entries[request->id] = NULL;
	free_buffer(link, buffer);
	/* A failure costs only memory: the range's next buffer is cleared by itself. */
	if (address)
		weftd_link_discard(link, address, size);
	return 0;
}

static int program_load(struct weftd_link *link, const void *message, struct weft_fault *fault)
{
	const struct weft_link_program_load *load = message;
	const struct weftd_buffer *source = weftd_table_get(&link->buffers, load->buffer);
	struct weft_fw_refusal refusal;
	struct weftd_program *program;
	int err;

	if (!source || !source->address || load->size > source->memory.size)
		return -EINVAL;
	err = table_reserve(&link->programs, load->request.id, WEFT_LINK_MAX_PROGRAMS);
	if (err)
		return err;
	/* A driver keeps its programs in the heap, to load them again, so an honest one fits. */
	if (link->program_bytes + load->size > link->worker->options->memory)
		return -ENOMEM;
	program = calloc(1, sizeof(*program));
	if (!program)
		return -ENOMEM;
	err = weft_fw_program_create(link->worker->fw, (char *)link->control + source->address,
				     load->size, &program->fw, &refusal);
	if (err) {
		*fault = refusal.fault;
		free(program);
		return err;
	}
	program->size = load->size;
	link->program_bytes += load->size;
	link->programs.entries[load->request.id] = program;
	return 0;
}

static void free_program(struct weftd_link *link, void *entry)
{
	struct weftd_program *program = entry;

	link->program_bytes -= program->size;
	weft_fw_program_destroy(link->worker->fw, program->fw);
	free(program);
}

static int program_free(struct weftd_link *link, const void *message, struct weft_fault *fault)
{
	const struct weft_link_request *request = message;
	struct weftd_program *program = weftd_table_get(&link->programs, request->id);

	if (!program || program->users)
		return -EINVAL;
	link->programs.entries[request->id] = NULL;
	free_program(link, program);
	return 0;
}

static int queue_create(struct weftd_link *link, const void *message, struct weft_fault *fault)
{
	const struct weft_link_queue_create *create = message;
	struct weftd_queue *queue;
	int err;

	if (create->priority < -1 || create->priority > 1 || create->weight > WEFT_LINK_WEIGHT_MAX)
		return -EINVAL;
	err = table_reserve(&link->queues, create->request.id, WEFT_LINK_MAX_QUEUES);
	if (err)
		return err;
	queue = calloc(1, sizeof(*queue));
	if (!queue)
		return -ENOMEM;
	queue->fw = weft_fw_queue_create(link->tenant, WEFT_FW_PRIORITY_NORMAL + create->priority);
	if (!queue->fw) {
		free(queue);
		return -ENOMEM;
	}
	weft_list_init(&queue->jobs);
	link->queues.entries[create->request.id] = queue;
	return 0;
}

static void free_queue(struct weftd_link *link, void *entry)
{
	struct weftd_queue *queue = entry;

	weft_fw_queue_destroy(queue->fw);
	free(queue);
}

static int queue_destroy(struct weftd_link *link, const void *message, struct weft_fault *fault)
{
	const struct weft_link_request *request = message;
	struct weftd_queue *queue = weftd_table_get(&link->queues, request->id);

	if (!queue || !weft_list_empty(&queue->jobs))
		return -EINVAL;
	link->queues.entries[request->id] = NULL;
	free_queue(link, queue);
	return 0;
}

static int cancel(struct weftd_link *link, const void *message, struct weft_fault *fault)
{
	const struct weft_link_cancel *range = message;
	struct weftd_queue *queue = weftd_table_get(&link->queues, range->request.id);

	if (!queue)
		return -EINVAL;
	weftd_queue_cancel(link, queue, range->first, range->last);
	return 0;
}

/* Requests that are answered at once. A handler may say more of its failure in @fault. */
static const struct operation {
	int (*handle)(struct weftd_link *link, const void *message, struct weft_fault *fault);
	uint32_t size;
	uint32_t flags;
} operations[] = {
	[WEFT_LINK_BUFFER_MAP] = { buffer_map, sizeof(struct weft_link_buffer_map),
				   WEFT_LINK_MAP_ZERO },
	[WEFT_LINK_BUFFER_ALLOC] = { buffer_alloc, sizeof(struct weft_link_buffer_alloc) },
	[WEFT_LINK_BUFFER_UNMAP] = { buffer_unmap, sizeof(struct weft_link_request) },
	[WEFT_LINK_PROGRAM_LOAD] = { program_load, sizeof(struct weft_link_program_load) },
	[WEFT_LINK_PROGRAM_FREE] = { program_free, sizeof(struct weft_link_request) },
	[WEFT_LINK_QUEUE_CREATE] = { queue_create, sizeof(struct weft_link_queue_create) },
	[WEFT_LINK_QUEUE_DESTROY] = { queue_destroy, sizeof(struct weft_link_request) },
	[WEFT_LINK_CANCEL] = { cancel, sizeof(struct weft_link_cancel) },
};

static struct weft_fault fault_of(int err)
{
	switch (err) {
	case -EINVAL:
		return (struct weft_fault){ WEFT_FAULT_MALFORMED, WEFT_FAULT_NO_COMMAND };
	case -ENOTSUP:
		return (struct weft_fault){ WEFT_FAULT_UNSUPPORTED, WEFT_FAULT_NO_COMMAND };
	case -ENOMEM:
		return (struct weft_fault){ WEFT_FAULT_NO_MEMORY, WEFT_FAULT_NO_COMMAND };
	default:
		return (struct weft_fault){ WEFT_FAULT_ENGINE, WEFT_FAULT_NO_COMMAND, err };
	}
}

int weftd_request_handle(struct weftd_link *link, const struct weft_link_request *request)
{
	struct weft_link_reply reply = { request->cookie, { .command = WEFT_FAULT_NO_COMMAND } };
	struct weftd_queue *queue = weftd_table_get(&link->queues, request->id);
	int err = -EINVAL;

	if (request->op == WEFT_LINK_JOB && queue)
		return weftd_job_submit(link, queue, (const struct weft_link_job *)request);
	if (request->op < sizeof(operations) / sizeof(operations[0])) {
		const struct operation *operation = &operations[request->op];

		if (request->size == operation->size && !(request->flags & ~operation->flags))
			err = operation->handle(link, request, &reply.fault);
	}
	if (err && !reply.fault.code)
		reply.fault = fault_of(err);
	weftd_link_reply(link, &reply);
	return 0;
}

static void clear_table(struct weftd_link *link, struct weftd_table *table,
			void (*free_entry)(struct weftd_link *link, void *entry))
{
	for (uint32_t id = 0; id < table->size; id++) {
		if (table->entries[id]) {
			free_entry(link, table->entries[id]);
			weftd_links_beat(link->worker);
		}
	}
	free(table->entries);
	*table = (struct weftd_table){ 0 };
}

void weftd_objects_destroy(struct weftd_link *link)
{
	clear_table(link, &link->queues, free_queue);
	clear_table(link, &link->programs, free_program);
	clear_table(link, &link->buffers, free_buffer);
}
