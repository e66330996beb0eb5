// SPDX-License-Identifier: MIT
/*
 * Runs the embedded device's batches.
 *
 * One thread at a time drives the firmware, which keeps the engine within its count of threads and
 * ends batches in order. That is a caller who waits with no timeout where possible, and otherwise
 * the worker, which the first weft_queue_submit() starts.
 */
#include <stdlib.h>

#include "device/embedded.h"
#include "device/thread.h"

/* Past this a submit waits, so that a fast producer cannot use up all memory. */
#define MAX_BATCHES 4096

/*
 * One allocation: this, the firmware's jobs, and for a batch with a fence pointers to those and
 * to the programs and buffers that it holds. One that is run holds nothing: its caller does.
 */
struct weft_batch {
	struct weft_fence fence;
	size_t capacity; /* bytes */
	struct weft_fw_job *last; /* fails if any job of the batch does */
	size_t nr_jobs; /* the firmware's */
	size_t nr_ended;
	struct weft_outcome outcome;
	struct weft_fw_job **jobs; /* NULL if it has no fence, as is the next */
	struct weft_buffer **buffers;
	size_t nr_buffers;
	bool watched;
	bool done;
	uint64_t storage[];
};

static size_t job_size(const struct weft_job *job)
{
	return weft_fw_job_size((uint32_t)job->nr_regions, (uint32_t)job->nr_waits + 1);
}

/* Bytes up to the end of the jobs, with room for one more that joins them. */
static size_t batch_size(const struct weft_job *jobs, size_t nr_jobs)
{
	size_t size = sizeof(struct weft_batch) + weft_fw_job_size(0, (uint32_t)nr_jobs);

	for (size_t i = 0; i < nr_jobs; i++)
		size += job_size(&jobs[i]);
	return size;
}

/* A batch of at least @size bytes, whose storage is not cleared. */
static struct weft_batch *get_batch(struct weft_queue *base, size_t size)
{
	struct weft_embedded_queue *queue = (struct weft_embedded_queue *)base;
	struct weft_batch *batch = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(queue->spares) && !batch; i++)
		if (queue->spares[i])
			batch = atomic_exchange(&queue->spares[i], NULL);
	if (batch && batch->capacity >= size) {
		size = batch->capacity;
	} else {
		free(batch);
		batch = malloc(size);
	}
	if (batch)
		*batch = (struct weft_batch){ .capacity = size };
	return batch;
}

static void put_batch(struct weft_queue *base, struct weft_batch *batch)
{
	struct weft_embedded_queue *queue = (struct weft_embedded_queue *)base;

	for (size_t i = 0; i < ARRAY_SIZE(queue->spares) && batch; i++)
		if (!queue->spares[i])
			batch = atomic_exchange(&queue->spares[i], batch);
	free(batch);
}

void weft_embedded_fence_destroy(struct weft_fence *fence)
{
	put_batch(fence->queue, (struct weft_batch *)fence);
}

static struct weft_fw_job *build_job(struct weft_batch *batch, void *storage,
				     const struct weft_job *job)
{
	const struct weft_embedded_program *program = (void *)job->program;
	struct weft_fw_job *built;

	built = weft_fw_job_init(storage, program->fw, (uint32_t)job->nr_regions, batch);
	for (uint32_t i = 0; i < job->nr_regions; i++) {
		const struct weft_region *region = &job->regions[i];
		const struct weft_embedded_buffer *buffer = (void *)region->buffer;

		weft_fw_job_bind(built, i, &buffer->memory, region->offset, region->size,
				 region->flags & WEFT_REGION_WRITE);
	}
	for (size_t i = 0; i < job->nr_waits; i++)
		weft_fw_job_wait(built, ((struct weft_batch *)job->waits[i])->last);
	return built;
}

/* Needs the lock, and cannot fail. */
static void enqueue(struct weft_embedded *embedded, struct weft_queue *base,
		    struct weft_batch *batch, const struct weft_job *jobs, size_t nr_jobs)
{
	struct weft_fw_queue *queue = ((struct weft_embedded_queue *)base)->fw;
	struct weft_fw_job *join = NULL, *previous = NULL;
	char *at = (char *)batch->storage;

	/* Others may wait for a fence, which stands for all its jobs. */
	if (batch->buffers && nr_jobs > 1) {
		join = weft_fw_job_init(at, NULL, 0, batch);
		at += weft_fw_job_size(0, (uint32_t)nr_jobs);
	}
	for (size_t i = 0; i < nr_jobs; at += job_size(&jobs[i++])) {
		struct weft_fw_job *job = build_job(batch, at, &jobs[i]);

		if (previous && jobs[i].flags & WEFT_JOB_CHAINED)
			weft_fw_job_wait(job, previous);
		weft_fw_job_submit(embedded->fw, queue, job);
		if (join)
			weft_fw_job_wait(join, job);
		if (batch->jobs)
			batch->jobs[i] = job;
		previous = job;
	}
	if (join)
		weft_fw_job_submit(embedded->fw, queue, join);

	batch->last = join ? join : previous;
	batch->nr_jobs = nr_jobs + (join != NULL);
	embedded->nr_batches++;
	atomic_fetch_add_explicit(&embedded->base.nr_submits, 1, memory_order_relaxed);
}

/*
 * The batch lets go of all that it holds before anyone can see that it is done, so that a caller
 * who waits and then releases its handles has freed everything when that returns.
 */
static void end_batch(struct weft_embedded *embedded, struct weft_batch *batch)
{
	bool watched;

	if (batch->nr_buffers) {
		pthread_mutex_unlock(&embedded->lock);
		for (size_t i = 0; i < batch->nr_buffers; i++)
			weft_buffer_release(batch->buffers[i]);
		pthread_mutex_lock(&embedded->lock);
	}
	watched = batch->watched;
	batch->done = true;
	embedded->nr_batches--;
	pthread_cond_broadcast(&embedded->progress);

	if (batch->buffers && weft_ref_put(&batch->fence.refs)) {
		pthread_mutex_unlock(&embedded->lock);
		weft_fence_free(&batch->fence);
		pthread_mutex_lock(&embedded->lock);
	} else if (watched) {
		/* The notifier has a reference. */
		pthread_mutex_unlock(&embedded->lock);
		weft_notifier_post(&batch->fence);
		pthread_mutex_lock(&embedded->lock);
	}
}

static bool needs_driver(const struct weft_embedded *embedded)
{
	return !embedded->driving && weft_fw_busy(embedded->fw);
}

/* Runs a slice and ends what that completes. Needs the lock, and drops it meanwhile. */
static void drive(struct weft_embedded *embedded)
{
	const struct weft_fw_result *result;

	embedded->driving = true;
	weft_fw_step(embedded->fw);
	while ((result = weft_fw_reap(embedded->fw))) {
		struct weft_batch *batch = result->owner;

		if (result->fault.code && !batch->outcome.fault.code)
			batch->outcome = (struct weft_outcome){ result->fault, batch->nr_ended };
		if (++batch->nr_ended == batch->nr_jobs)
			end_batch(embedded, batch);
	}
	embedded->driving = false;
}

/* Needs the lock. Computing here spares the caller two hand-offs between threads. */
static void drive_until_done(struct weft_embedded *embedded, const struct weft_batch *batch)
{
	if (batch->done)
		return;
	do {
		if (needs_driver(embedded))
			drive(embedded);
		else
			pthread_cond_wait(&embedded->progress, &embedded->lock);
	} while (!batch->done);

	/* What is left belongs to another caller of this function, or to the worker. */
	if (needs_driver(embedded)) {
		pthread_cond_broadcast(&embedded->progress);
		pthread_cond_signal(&embedded->work);
	}
}

static void *work(void *context)
{
	struct weft_embedded *embedded = context;

	pthread_mutex_lock(&embedded->lock);
	while (!embedded->closing) {
		if (needs_driver(embedded))
			drive(embedded);
		else
			pthread_cond_wait(&embedded->work, &embedded->lock);
	}
	pthread_mutex_unlock(&embedded->lock);

	if (embedded->orphaned) {
		pthread_detach(pthread_self());
		weft_embedded_free(embedded);
	}
	return NULL;
}

static int start_worker(struct weft_embedded *embedded)
{
	int err = weft_thread_start(&embedded->worker, "weft-device", work, embedded);

	embedded->has_worker = !err;
	return err;
}

void weft_embedded_close(struct weft_embedded *embedded)
{
	bool orphaned = embedded->has_worker && pthread_equal(embedded->worker, pthread_self());

	pthread_mutex_lock(&embedded->lock);
	embedded->closing = true;
	embedded->orphaned = orphaned;
	pthread_cond_signal(&embedded->work);
	pthread_mutex_unlock(&embedded->lock);
	if (orphaned)
		return;
	if (embedded->has_worker)
		pthread_join(embedded->worker, NULL);
	weft_embedded_free(embedded);
}

/* A batch that holds its queue, programs and buffers, with one reference. */
static struct weft_batch *create_held_batch(struct weft_queue *queue, const struct weft_job *jobs,
					    size_t nr_jobs)
{
	size_t size = batch_size(jobs, nr_jobs), nr_held = 2 * nr_jobs;
	struct weft_program **programs;
	struct weft_batch *batch;

	for (size_t i = 0; i < nr_jobs; i++)
		nr_held += jobs[i].nr_regions;
	batch = get_batch(queue, size + nr_held * sizeof(void *));
	if (!batch)
		return NULL;
	programs = (void *)((char *)batch + size);
	batch->jobs = (void *)&programs[nr_jobs];
	batch->buffers = (void *)&batch->jobs[nr_jobs];
	weft_fence_init(&batch->fence, queue, jobs, nr_jobs, programs);
	for (size_t i = 0; i < nr_jobs; i++)
		for (size_t j = 0; j < jobs[i].nr_regions; j++)
			batch->buffers[batch->nr_buffers++] =
				weft_buffer_retain(jobs[i].regions[j].buffer);
	return batch;
}

int weft_embedded_submit(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
			 struct weft_fence **fence)
{
	struct weft_embedded *embedded = weft_embedded_of(queue->device);
	struct weft_batch *batch;
	int err;

	pthread_mutex_lock(&embedded->lock);
	err = embedded->has_worker ? 0 : start_worker(embedded);
	if (err)
		goto unlock;
	while (embedded->nr_batches >= MAX_BATCHES)
		pthread_cond_wait(&embedded->progress, &embedded->lock);
	batch = create_held_batch(queue, jobs, nr_jobs);
	if (!batch) {
		err = weft_no_memory();
		goto unlock;
	}
	if (fence) {
		weft_ref_get(&batch->fence.refs);
		*fence = &batch->fence;
	}
	enqueue(embedded, queue, batch, jobs, nr_jobs);
unlock:
	pthread_mutex_unlock(&embedded->lock);
	/* After unlocking, or the worker would wake only to wait for the lock. */
	if (!err)
		pthread_cond_signal(&embedded->work);
	return err;
}

int weft_embedded_run(struct weft_queue *queue, const struct weft_job *jobs, size_t nr_jobs,
		      struct weft_outcome *outcome)
{
	struct weft_batch *batch = get_batch(queue, batch_size(jobs, nr_jobs));
	struct weft_embedded *embedded = weft_embedded_of(queue->device);

	if (!batch)
		return weft_no_memory();
	pthread_mutex_lock(&embedded->lock);
	enqueue(embedded, queue, batch, jobs, nr_jobs);
	drive_until_done(embedded, batch);
	pthread_mutex_unlock(&embedded->lock);

	*outcome = batch->outcome;
	put_batch(queue, batch);
	return 0;
}

int weft_embedded_wait(struct weft_fence *fence, int64_t deadline_ns, struct weft_outcome *outcome)
{
	struct weft_embedded *embedded = weft_embedded_of(fence->device);
	struct weft_batch *batch = (struct weft_batch *)fence;
	bool in_time = true, done;

	pthread_mutex_lock(&embedded->lock);
	if (deadline_ns == WEFT_NEVER)
		drive_until_done(embedded, batch);
	while (!batch->done && in_time)
		in_time = weft_cond_wait_until(&embedded->progress, &embedded->lock, deadline_ns);
	done = batch->done;
	*outcome = batch->outcome;
	pthread_mutex_unlock(&embedded->lock);
	return done ? 0 : -ETIME;
}

int weft_embedded_cancel(struct weft_fence *fence)
{
	struct weft_embedded *embedded = weft_embedded_of(fence->device);
	struct weft_batch *batch = (struct weft_batch *)fence;

	pthread_mutex_lock(&embedded->lock);
	for (size_t i = batch->done ? 0 : fence->nr_jobs; i--;)
		weft_fw_job_cancel(embedded->fw, batch->jobs[i]);
	if (needs_driver(embedded))
		pthread_cond_signal(&embedded->work);
	pthread_mutex_unlock(&embedded->lock);
	return 0;
}

int weft_embedded_watch(struct weft_fence *fence, int *fd)
{
	struct weft_embedded *embedded = weft_embedded_of(fence->device);
	struct weft_batch *batch = (struct weft_batch *)fence;
	bool done;

	pthread_mutex_lock(&embedded->lock);
	done = batch->done;
	batch->watched = true;
	pthread_mutex_unlock(&embedded->lock);
	return done ? WEFT_WATCH_ENDED : 0;
}
