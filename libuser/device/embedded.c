// SPDX-License-Identifier: MIT
/*
 * The embedded device, whose firmware is inside this process: its buffers, programs and queues.
 *
 * A fork can catch the firmware at any point, so a child frees only what is the library's own.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device/embedded.h"

/* Only this process's own queues compete, so a slice can be long enough to cost nothing. */
#define SLICE_NS 2000000
#define BUFFER_ALIGN 64
/* From here on, fresh pages are cheaper than clearing the heap's, and go back when freed. */
#define MMAP_THRESHOLD ((size_t)128 << 10)
#define HUGE_PAGE_SIZE ((size_t)2 << 20)

static void *map_pages(size_t size)
{
	size_t slack = size < HUGE_PAGE_SIZE ? 0 : HUGE_PAGE_SIZE;
	size_t head;
	char *start;

	start = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	if (start == MAP_FAILED)
		return NULL;
	if (!slack)
		return start;

	/* Only aligned ranges get huge pages. They are a hint, so a refusal changes nothing. */
	head = -(uintptr_t)start % HUGE_PAGE_SIZE;
	if (head)
		munmap(start, head);
	munmap(start + head + size, slack - head);
	madvise(start + head, size, MADV_HUGEPAGE);
	return start + head;
}

static int alloc_data(struct weft_embedded_buffer *buffer, size_t size, bool pages)
{
	if (pages || size >= MMAP_THRESHOLD) {
		buffer->mapped = weft_align_up(size, (size_t)sysconf(_SC_PAGESIZE));
		buffer->data = map_pages(buffer->mapped);
		return buffer->data ? 0 : -ENOMEM;
	}
	if (posix_memalign(&buffer->data, BUFFER_ALIGN, size))
		return -ENOMEM;
	memset(buffer->data, 0, size);
	return 0;
}

static void free_buffer(struct weft_embedded_buffer *buffer)
{
	if (buffer->data && buffer->mapped)
		munmap(buffer->data, buffer->mapped);
	else if (!buffer->borrowed)
		free(buffer->data);
	free(buffer);
}

static int buffer_create(struct weft_device *device, uint64_t size, uint32_t flags,
			 struct weft_buffer **out)
{
	bool own = flags & WEFT_BUFFER_ENGINE && device->engine.flags & WEFT_ENGINE_OWN_MEMORY;
	struct weft_embedded_buffer *buffer = calloc(1, sizeof(*buffer));
	struct weft_embedded *embedded = weft_embedded_of(device);
	struct weft_fw *fw = embedded->fw;
	int err;

	if (!buffer)
		return -ENOMEM;
	size = size ? size : 1;
	err = own ? 0 : alloc_data(buffer, size, weft_fw_needs_pages(fw));
	if (err)
		goto fail;

	pthread_mutex_lock(&embedded->setup_lock);
	if (own)
		err = weft_fw_memory_alloc(fw, size, &buffer->memory);
	else
		err = weft_fw_memory_map(fw, buffer->data, buffer->mapped ? buffer->mapped : size,
					 &buffer->memory);
	pthread_mutex_unlock(&embedded->setup_lock);
	if (err)
		goto fail;
	*out = &buffer->base;
	return 0;

fail:
	free_buffer(buffer);
	return weft_fail(err, "the %s engine refused a buffer: %s", device->engine.name,
			 strerror(-err));
}

static int buffer_wrap(struct weft_device *device, void *data, uint64_t size, uint32_t flags,
		       struct weft_buffer **out)
{
	struct weft_embedded *embedded = weft_embedded_of(device);
	struct weft_embedded_buffer *buffer;
	int err;

	/* Rounding out would not do: a GPU cannot be given one page twice. */
	if (weft_fw_needs_pages(embedded->fw) &&
	    ((uintptr_t)data | size) % (uint64_t)sysconf(_SC_PAGESIZE))
		return weft_fail(-ENOTSUP, "the %s engine reaches only whole pages of the caller's",
				 device->engine.name);
	buffer = calloc(1, sizeof(*buffer));
	if (!buffer)
		return weft_no_memory();
	pthread_mutex_lock(&embedded->setup_lock);
	err = weft_fw_memory_map(embedded->fw, data, size, &buffer->memory);
	pthread_mutex_unlock(&embedded->setup_lock);
	if (err) {
		free(buffer);
		return weft_fail(err, "the %s engine refused the caller's memory: %s",
				 device->engine.name, strerror(-err));
	}
	buffer->data = data;
	buffer->borrowed = true;
	*out = &buffer->base;
	return 0;
}

/* No other process sees the buffer, so it is enough that jobs are refused. */
static int buffer_seal(struct weft_buffer *buffer)
{
	buffer->flags |= WEFT_BUFFER_READ_ONLY;
	return 0;
}

static int buffer_map(struct weft_buffer *buffer, void **data)
{
	*data = ((struct weft_embedded_buffer *)buffer)->data;
	return 0;
}

static void buffer_destroy(struct weft_buffer *base)
{
	struct weft_embedded_buffer *buffer = (struct weft_embedded_buffer *)base;
	struct weft_embedded *embedded = weft_embedded_of(base->device);

	if (!weft_device_inherited(base->device)) {
		pthread_mutex_lock(&embedded->setup_lock);
		weft_fw_memory_release(embedded->fw, &buffer->memory);
		pthread_mutex_unlock(&embedded->setup_lock);
	}
	free_buffer(buffer);
}

static int program_create(struct weft_device *device, const void *code, size_t size,
			  struct weft_program **out, struct weft_fw_refusal *verdict)
{
	struct weft_embedded_program *program = calloc(1, sizeof(*program));
	struct weft_embedded *embedded = weft_embedded_of(device);
	int err;

	if (!program)
		return weft_no_memory();
	pthread_mutex_lock(&embedded->setup_lock);
	err = weft_fw_program_create(embedded->fw, code, size, &program->fw, verdict);
	pthread_mutex_unlock(&embedded->setup_lock);
	if (err) {
		free(program);
		return err;
	}
	*out = &program->base;
	return 0;
}

static void program_destroy(struct weft_program *base)
{
	struct weft_embedded_program *program = (struct weft_embedded_program *)base;
	struct weft_embedded *embedded = weft_embedded_of(base->device);

	if (!weft_device_inherited(base->device)) {
		pthread_mutex_lock(&embedded->setup_lock);
		weft_fw_program_destroy(embedded->fw, program->fw);
		pthread_mutex_unlock(&embedded->setup_lock);
	}
	free(program);
}

static int queue_create(struct weft_device *device, int32_t priority, struct weft_queue **out)
{
	struct weft_embedded_queue *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return weft_no_memory();
	queue->fw = weft_fw_queue_create(weft_embedded_of(device)->tenant,
					 WEFT_FW_PRIORITY_NORMAL + priority);
	if (!queue->fw) {
		free(queue);
		return weft_no_memory();
	}
	*out = &queue->base;
	return 0;
}

static void queue_destroy(struct weft_queue *base)
{
	struct weft_embedded_queue *queue = (struct weft_embedded_queue *)base;

	weft_fw_queue_destroy(queue->fw);
	for (size_t i = 0; i < ARRAY_SIZE(queue->spares); i++)
		free(queue->spares[i]);
	free(queue);
}

static int get_info(struct weft_device *device, struct weft_device_info *info)
{
	struct weft_embedded *embedded = weft_embedded_of(device);
	bool lost;

	pthread_mutex_lock(&embedded->lock);
	lost = weft_fw_lost(embedded->fw);
	pthread_mutex_unlock(&embedded->lock);
	snprintf(info->link, sizeof(info->link), "embedded");
	snprintf(info->state, sizeof(info->state), "%s", lost ? "offline" : "ready");
	return 0;
}

void weft_embedded_free(struct weft_embedded *embedded)
{
	weft_fw_tenant_destroy(embedded->tenant);
	weft_fw_destroy(embedded->fw);
	pthread_cond_destroy(&embedded->work);
	pthread_cond_destroy(&embedded->progress);
	pthread_mutex_destroy(&embedded->lock);
	pthread_mutex_destroy(&embedded->setup_lock);
	free(embedded);
}

static void destroy(struct weft_device *device)
{
	if (weft_device_inherited(device))
		free(device);
	else
		weft_embedded_close(weft_embedded_of(device));
}

static const struct weft_backend backend = {
	.destroy = destroy,
	.get_info = get_info,
	.buffer_create = buffer_create,
	.buffer_wrap = buffer_wrap,
	.buffer_map = buffer_map,
	.buffer_seal = buffer_seal,
	.buffer_destroy = buffer_destroy,
	.program_create = program_create,
	.program_destroy = program_destroy,
	.queue_create = queue_create,
	.queue_destroy = queue_destroy,
	.submit = weft_embedded_submit,
	.run = weft_embedded_run,
	.wait = weft_embedded_wait,
	.cancel = weft_embedded_cancel,
	.watch = weft_embedded_watch,
	.fence_destroy = weft_embedded_fence_destroy,
};

static void lock(void *mutex)
{
	pthread_mutex_lock(mutex);
}

static void unlock(void *mutex)
{
	pthread_mutex_unlock(mutex);
}

int weft_embedded_open(const struct weft_device_options *options, struct weft_device **device)
{
	struct weft_embedded *embedded = calloc(1, sizeof(*embedded));
	struct weft_fw_options fw_options = {
		.engine = options->engine,
		.threads = options->threads,
		.slice_ns = SLICE_NS,
		.lock = lock,
		.unlock = unlock,
	};
	struct weft_fw_refusal refusal;
	int err;

	if (!embedded)
		return weft_no_memory();
	pthread_mutex_init(&embedded->setup_lock, NULL);
	pthread_mutex_init(&embedded->lock, NULL);
	pthread_cond_init(&embedded->progress, NULL);
	pthread_cond_init(&embedded->work, NULL);

	embedded->tenant = weft_fw_tenant_create(WEFT_FW_PRIORITY_HIGH);
	if (!embedded->tenant) {
		err = weft_no_memory();
		goto fail;
	}
	fw_options.context = &embedded->lock;
	err = weft_fw_create(&fw_options, &embedded->fw, &refusal);
	if (err) {
		weft_set_error(err, "device embedded: %s", refusal.why);
		goto fail;
	}
	embedded->base.backend = &backend;
	embedded->base.engine = *weft_fw_engine(embedded->fw);
	embedded->base.features = WEFT_DEVICE_WRAPS;
	embedded->base.job_timeout_ms = WEFT_FW_JOB_TIMEOUT_MS;
	*device = &embedded->base;
	return 0;

fail:
	weft_embedded_free(embedded);
	return err;
}
