// SPDX-License-Identifier: MIT
/* A plausible argument for each ioctl, for the fuzzer to mutate. */
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "fuzz.h"
#include "random.h"
#include "support/encode.h"
#include "weft_link.h"

#define BELOW(bound) random_below(&self->random, bound)
#define PICK(pool) pool_pick(self, &self->file->pool)
#define AS(type) (*(struct type *)args)
#define MADE(type) ((const struct type *)args)

void pool_add(struct pool *pool, uint64_t item)
{
	pool->items[pool->count++ % POOL_SIZE] = item;
}

uint64_t pool_pick(struct fuzzer *self, struct pool *pool)
{
	unsigned int count = pool->count;

	return count ? pool->items[BELOW(count < POOL_SIZE ? count : POOL_SIZE)] : UNKNOWN_ID;
}

void *arena_take(struct fuzzer *self, size_t size)
{
	void *bytes = self->arena + self->used;

	self->used += (size + 7) & ~7ul;
	return memset(bytes, 0, size);
}

/* Fills @array with @count zeroed elements, and returns them. */
static void *take_array(struct fuzzer *self, struct drm_weft_array *array, uint32_t count,
			uint32_t size)
{
	void *elements = arena_take(self, (size_t)count * size);

	*array = (struct drm_weft_array){ (uintptr_t)elements, count, size };
	return elements;
}

static int64_t soon(struct fuzzer *self)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return BELOW(2) ? now.tv_sec * 1000000000 + now.tv_nsec + 20000000 : 0;
}

static void fill_query(struct fuzzer *self, void *args)
{
	struct drm_weft_query *query = args;

	query->type = BELOW(DRM_WEFT_QUERY_BUFFER + 1);
	if (query->type == DRM_WEFT_QUERY_CONTEXT)
		query->id = PICK(contexts);
	if (query->type == DRM_WEFT_QUERY_BUFFER)
		query->id = PICK(buffers);
	query->pointer = (uintptr_t)self->arena + ARENA_SIZE / 2;
	query->size = BELOW(1024);
}

static void fill_buffer(struct fuzzer *self, void *args)
{
	AS(drm_weft_buffer_create).size = 1 + BELOW(BELOW(16) ? 16384 : 1 << 20);
}

static void keep_buffer(struct fuzzer *self, const void *args)
{
	pool_add(&self->file->buffers, MADE(drm_weft_buffer_create)->handle);
}

static void fill_userptr(struct fuzzer *self, void *args)
{
	AS(drm_weft_buffer_userptr) =
		(struct drm_weft_buffer_userptr){ (uintptr_t)self->episode->pages,
						  (1ull + BELOW(4)) * getpagesize(), BELOW(2) };
}

static void keep_userptr(struct fuzzer *self, const void *args)
{
	pool_add(&self->file->buffers, MADE(drm_weft_buffer_userptr)->handle);
}

/* These four are for the arguments that start with the object, and are otherwise zero. */
static void name_buffer(struct fuzzer *self, void *args)
{
	*(uint32_t *)args = PICK(buffers);
}

static void name_program(struct fuzzer *self, void *args)
{
	*(uint32_t *)args = PICK(programs);
}

static void name_context(struct fuzzer *self, void *args)
{
	*(uint32_t *)args = PICK(contexts);
}

static void name_queue(struct fuzzer *self, void *args)
{
	*(uint32_t *)args = PICK(queues);
}

static void name_nothing(struct fuzzer *self, void *args)
{
}

static void fill_program(struct fuzzer *self, void *args)
{
	struct encoder encoder;
	void *code;

	encoder_init(&encoder, 1);
	encode_copy(&encoder, DENSE(0, 2048, WEFT_CMD_U8, 512), DENSE(0, 0, WEFT_CMD_U8, 512));
	code = memcpy(arena_take(self, encoder.size), encoder.code, encoder.size);
	AS(drm_weft_program_create) =
		(struct drm_weft_program_create){ (uintptr_t)code, encoder.size };
	encoder_free(&encoder);
}

static void keep_program(struct fuzzer *self, const void *args)
{
	pool_add(&self->file->programs, MADE(drm_weft_program_create)->id);
}

static void keep_context(struct fuzzer *self, const void *args)
{
	pool_add(&self->file->contexts, MADE(drm_weft_context_create)->id);
}

static void fill_queue(struct fuzzer *self, void *args)
{
	AS(drm_weft_queue_create) =
		(struct drm_weft_queue_create){ PICK(contexts), (int)BELOW(3) - 1 };
}

static void keep_queue(struct fuzzer *self, const void *args)
{
	pool_add(&self->file->queues, MADE(drm_weft_queue_create)->id);
}

static void fill_acks(struct fuzzer *self, void *args)
{
	const uint32_t count = BELOW(4) ? 0 : 1 + BELOW(2);
	struct drm_weft_ack_range *acks = take_array(self, args, count, sizeof(*acks));

	for (uint32_t i = 0; i < count; i++) {
		uint64_t job = PICK(jobs);

		acks[i] = (struct drm_weft_ack_range){ job >> 32, BELOW(4), (uint32_t)job };
	}
}

static struct drm_weft_sync any_sync(struct fuzzer *self, uint32_t type)
{
	const uint64_t job = PICK(jobs);

	switch (type) {
	case DRM_WEFT_SYNC_BINARY:
		return (struct drm_weft_sync){ type, 0, PICK(syncobjs) };
	case DRM_WEFT_SYNC_TIMELINE:
		return (struct drm_weft_sync){ type, 0, PICK(syncobjs), 0, 1 + BELOW(4) };
	case DRM_WEFT_SYNC_FILE:
		return (struct drm_weft_sync){ type, 0,
					       pool_pick(self, &self->episode->sync_files) };
	default:
		return (struct drm_weft_sync){ type, 0, job >> 32, 0, (uint32_t)job };
	}
}

static void fill_job(struct fuzzer *self, struct drm_weft_job *job)
{
	struct drm_weft_region *region = take_array(self, &job->regions, 1, sizeof(*region));
	struct drm_weft_sync *sync;

	job->program = BELOW(64) ? PICK(programs) : self->file->client.endless;
	job->flags = BELOW(2);
	*region = (struct drm_weft_region){ PICK(buffers), BELOW(8) ? DRM_WEFT_REGION_WRITE : 0, 0,
					    4096 };
	sync = take_array(self, &job->waits, BELOW(3) ? 0 : 1 + BELOW(2), sizeof(*sync));
	for (uint32_t i = 0; i < job->waits.count; i++)
		sync[i] = any_sync(self, BELOW(DRM_WEFT_SYNC_FILE + 1));
	sync = take_array(self, &job->signals, BELOW(3), sizeof(*sync));
	for (uint32_t i = 0; i < job->signals.count; i++)
		sync[i] = any_sync(self, DRM_WEFT_SYNC_BINARY + BELOW(2));
}

static void fill_submit(struct fuzzer *self, void *args)
{
	struct drm_weft_submit *submit = args;
	const uint32_t count = 1 + BELOW(BELOW(8) ? 2 : 8);
	struct drm_weft_job *jobs = take_array(self, &submit->jobs, count, sizeof(*jobs));

	submit->queue = PICK(queues);
	submit->flags = BELOW(4) ? 0 : BELOW(4);
	for (uint32_t i = 0; i < count; i++)
		fill_job(self, &jobs[i]);
	fill_acks(self, &submit->acks);
}

static void keep_submit(struct fuzzer *self, const void *args)
{
	const struct drm_weft_submit *submit = args;

	pool_add(&self->file->jobs,
		 (uint64_t)submit->queue << 32 | (submit->seq + BELOW(submit->jobs.count)));
}

static void fill_wait(struct fuzzer *self, void *args)
{
	const uint64_t job = PICK(jobs);

	AS(drm_weft_wait) =
		(struct drm_weft_wait){ job >> 32, BELOW(2), (uint32_t)job, soon(self) };
	fill_acks(self, &AS(drm_weft_wait).acks);
}

static void fill_cancel(struct fuzzer *self, void *args)
{
	const uint64_t job = PICK(jobs);

	AS(drm_weft_cancel) =
		(struct drm_weft_cancel){ job >> 32, 0, (uint32_t)job, (uint32_t)job + BELOW(4) };
}

static void fill_export(struct fuzzer *self, void *args)
{
	const uint64_t job = PICK(jobs);

	AS(drm_weft_job_export) = (struct drm_weft_job_export){ job >> 32, 0, (uint32_t)job };
}

static void keep_export(struct fuzzer *self, const void *args)
{
	pool_add(&self->episode->sync_files, MADE(drm_weft_job_export)->fd);
}

static void fill_wait_reset(struct fuzzer *self, void *args)
{
	AS(drm_weft_wait_reset).deadline_ns = soon(self);
}

static void fill_tenant(struct fuzzer *self, void *args)
{
	AS(drm_weft_tenant_set) = (struct drm_weft_tenant_set){
		.weight = BELOW(DRM_WEFT_WEIGHT_MAX),
		.limits = { BELOW(64), BELOW(32), BELOW(16), BELOW(16), BELOW(16), BELOW(64) },
	};
}

static void tame_tenant(struct fuzzer *self, void *args)
{
	struct drm_weft_tenant_set *set = args;

	set->cgroup = self->episode->cgroup;
	set->limits.memory = FUZZ_MAX_MEMORY >> BELOW(8);
}

static void fill_prime_export(struct fuzzer *self, void *args)
{
	AS(drm_prime_handle) = (struct drm_prime_handle){ PICK(buffers), BELOW(2) ? DRM_RDWR : 0 };
}

static void keep_prime_export(struct fuzzer *self, const void *args)
{
	pool_add(&self->episode->dma_bufs, MADE(drm_prime_handle)->fd);
}

static void fill_prime_import(struct fuzzer *self, void *args)
{
	AS(drm_prime_handle).fd = (int)pool_pick(self, &self->episode->dma_bufs);
}

static void keep_prime_import(struct fuzzer *self, const void *args)
{
	pool_add(&self->file->buffers, MADE(drm_prime_handle)->handle);
}

static void fill_syncobj(struct fuzzer *self, void *args)
{
	AS(drm_syncobj_create).flags = BELOW(2) ? DRM_SYNCOBJ_CREATE_SIGNALED : 0;
}

static void keep_syncobj(struct fuzzer *self, const void *args)
{
	pool_add(&self->file->syncobjs, MADE(drm_syncobj_create)->handle);
}

static void fill_syncobj_export(struct fuzzer *self, void *args)
{
	AS(drm_syncobj_handle) =
		(struct drm_syncobj_handle){ PICK(syncobjs),
					     DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE };
}

static void keep_syncobj_export(struct fuzzer *self, const void *args)
{
	pool_add(&self->episode->sync_files, MADE(drm_syncobj_handle)->fd);
}

static void fill_syncobj_import(struct fuzzer *self, void *args)
{
	AS(drm_syncobj_handle) =
		(struct drm_syncobj_handle){ PICK(syncobjs),
					     DRM_SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE,
					     (int)pool_pick(self, &self->episode->sync_files) };
}

static void fill_attach(struct fuzzer *self, void *args)
{
	self->fd = self->episode->control;
	AS(weft_control_attach) = (struct weft_control_attach){ WEFT_LINK_VERSION, 0, 1 << 20,
								eventfd(0, EFD_CLOEXEC) };
}

static void keep_attach(struct fuzzer *self, const void *args)
{
	pool_add(&self->episode->links, MADE(weft_control_attach)->fd);
}

/* No firmware serves these links, so none can be registered. */
static void fill_link(struct fuzzer *self, void *args)
{
	self->fd = (int)pool_pick(self, &self->episode->links);
}

/* clang-format off */
#define WEFT(name, ...) { #name, DRM_IOCTL_WEFT_##name, __VA_ARGS__ }
#define CORE(name, ...) { #name, DRM_IOCTL_##name, __VA_ARGS__ }
/* clang-format on */

const struct fuzz_call fuzz_calls[] = {
	WEFT(QUERY, 4, fill_query),
	WEFT(BUFFER_CREATE, 6, fill_buffer, keep_buffer),
	WEFT(BUFFER_USERPTR, 3, fill_userptr, keep_userptr, CALL_LOCAL_ONLY),
	WEFT(BUFFER_SEAL, 2, name_buffer),
	WEFT(BUFFER_MMAP_OFFSET, 1, name_buffer),
	WEFT(PROGRAM_CREATE, 4, fill_program, keep_program),
	WEFT(PROGRAM_DESTROY, 1, name_program),
	WEFT(CONTEXT_CREATE, 2, name_nothing, keep_context),
	WEFT(CONTEXT_DESTROY, 1, name_context),
	WEFT(QUEUE_CREATE, 5, fill_queue, keep_queue),
	WEFT(QUEUE_DESTROY, 1, name_queue),
	WEFT(SUBMIT, 30, fill_submit, keep_submit),
	WEFT(WAIT, 6, fill_wait),
	WEFT(ACK, 2, fill_acks),
	WEFT(CANCEL, 4, fill_cancel),
	WEFT(JOB_EXPORT, 4, fill_export, keep_export),
	WEFT(WAIT_RESET, 1, fill_wait_reset),
	WEFT(TENANT_SET, 1, fill_tenant, .tame = tame_tenant),
	CORE(GEM_CLOSE, 2, name_buffer),
	CORE(PRIME_HANDLE_TO_FD, 3, fill_prime_export, keep_prime_export),
	CORE(PRIME_FD_TO_HANDLE, 4, fill_prime_import, keep_prime_import),
	CORE(SYNCOBJ_CREATE, 1, fill_syncobj, keep_syncobj),
	CORE(SYNCOBJ_HANDLE_TO_FD, 2, fill_syncobj_export, keep_syncobj_export),
	CORE(SYNCOBJ_FD_TO_HANDLE, 2, fill_syncobj_import),
	{ "CONTROL_ATTACH", WEFT_CONTROL_ATTACH, 1, fill_attach, keep_attach },
	{ "LOCAL_REGISTER", WEFT_LOCAL_REGISTER, 1, fill_link, .flags = CALL_NEVER_SUCCEEDS },
};

const size_t nr_fuzz_calls = sizeof(fuzz_calls) / sizeof(*fuzz_calls);
