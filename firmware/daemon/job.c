// SPDX-License-Identifier: MIT
/* A link's jobs, from the request to the reply. */
#include <errno.h>
#include <stdlib.h>

#include "daemon/link.h"

/* The firmware's job follows the buffers. */
struct job {
	struct weft_list node;
	struct weftd_link *link;
	struct weftd_queue *queue;
	struct weftd_program *program; /* NULL if the job was refused */
	struct weft_fw_job *fw;
	uint64_t cookie;
	uint64_t seq;
	uint64_t nr_buffers;
	struct weftd_buffer *buffers[];
};

/* Newest first, so that a chained job is cancelled before its parent's end can fail it. */
static void cancel_range(struct weftd_link *link, struct weftd_queue *queue, uint64_t first,
			 uint64_t last)
{
	for (struct weft_list *node = queue->jobs.prev; node != &queue->jobs; node = node->prev) {
		struct job *job = weft_list_entry(node, struct job, node);

		if (job->seq >= first && job->seq <= last)
			weft_fw_job_cancel(link->worker->fw, job->fw);
	}
}

int weftd_job_cancel(struct weftd_link *link, const struct weft_link_request *request)
{
	const struct weft_link_cancel *range = (const void *)request;
	struct weftd_queue *queue = weftd_table_get(&link->queues, request->id);

	if (!queue)
		return -EINVAL;
	cancel_range(link, queue, range->first, range->last);
	return 0;
}

/* Returns 0, -EINVAL if the job is malformed, or -EAGAIN if a chore has something that it uses. */
static int check_job(struct weftd_link *link, const struct weft_link_job *sent)
{
	const struct weftd_program *program;

	if (sent->request.size < sizeof(*sent) || sent->request.flags & ~WEFT_LINK_JOB_CHAINED ||
	    sent->nr_regions > WEFT_CMD_MAX_SLOTS ||
	    sent->request.size != sizeof(*sent) + sent->nr_regions * sizeof(sent->regions[0]))
		return -EINVAL;
	for (uint32_t i = 0; i < sent->nr_regions; i++) {
		const struct weftd_buffer *buffer =
			weftd_table_get(&link->buffers, sent->regions[i].buffer);

		if (!buffer || sent->regions[i].flags & ~WEFT_LINK_REGION_WRITE)
			return -EINVAL;
		if (buffer->busy)
			return -EAGAIN;
	}
	program = weftd_table_get(&link->programs, sent->program);
	return !program ? -EINVAL : program->busy ? -EAGAIN : 0;
}

static size_t job_size(uint64_t nr_regions)
{
	return sizeof(struct job) + nr_regions * sizeof(struct weftd_buffer *) +
	       weft_fw_job_size((uint32_t)nr_regions, 1);
}

/* A job with no regions is free: it may have to carry a refusal, and only so many are pending. */
static uint64_t job_cost(uint64_t nr_regions)
{
	return job_size(nr_regions) - job_size(0);
}

/* Returns the fault with which a job ends without running, or charges for it. */
static uint32_t admit_job(struct weftd_link *link, const struct weft_link_job *sent, int verdict)
{
	if (verdict)
		return WEFT_FAULT_MALFORMED;
	if (link->worker->draining)
		return WEFT_FAULT_CANCELLED;
	if (!weftd_budget_take(&link->private_memory, job_cost(sent->nr_regions)))
		return WEFT_FAULT_NO_MEMORY;
	return WEFT_FAULT_NONE;
}

static void fail_job(struct job *job, uint32_t code)
{
	weft_fw_job_fail(job->fw, &(struct weft_fault){ code, WEFT_FAULT_NO_COMMAND });
}

static void bind_job(struct job *job, const struct weft_link_job *sent)
{
	const struct weftd_queue *queue = job->queue;

	job->program->users++;
	for (uint32_t i = 0; i < job->nr_buffers; i++) {
		const struct weft_link_region *region = &sent->regions[i];
		struct weftd_buffer *buffer = job->link->buffers.entries[region->buffer];

		job->buffers[i] = buffer;
		buffer->users++;
		weft_fw_job_bind(job->fw, i, &buffer->memory, region->offset, region->size,
				 region->flags & WEFT_LINK_REGION_WRITE);
	}
	if (!(sent->request.flags & WEFT_LINK_JOB_CHAINED))
		return;
	if (!weft_list_empty(&queue->jobs))
		weft_fw_job_wait(job->fw, weft_list_entry(queue->jobs.prev, struct job, node)->fw);
	else if (queue->last_failed)
		fail_job(job, WEFT_FAULT_DEPENDENCY);
}

/* A job that is refused joins its queue all the same, to be answered in its turn. */
int weftd_job_submit(struct weftd_link *link, const struct weft_link_request *request)
{
	struct weftd_queue *queue = weftd_table_get(&link->queues, request->id);
	const struct weft_link_job *sent = (const void *)request;
	int verdict = check_job(link, sent);
	struct weftd_program *program;
	uint32_t refusal, nr_regions;
	struct job *job;

	if (!queue)
		return -EINVAL;
	if (verdict == -EAGAIN)
		return verdict;
	refusal = admit_job(link, sent, verdict);
	program = refusal ? NULL : link->programs.entries[sent->program];
	nr_regions = refusal ? 0 : sent->nr_regions;
	job = malloc(job_size(nr_regions));
	if (!job) {
		weftd_budget_give(&link->private_memory, job_cost(nr_regions));
		return -ENOMEM;
	}
	*job = (struct job){
		.link = link,
		.queue = queue,
		.program = program,
		.cookie = sent->request.cookie,
		.seq = sent->request.size < sizeof(*sent) ? 0 : sent->seq,
		.nr_buffers = nr_regions,
	};
	job->fw = weft_fw_job_init(&job->buffers[nr_regions], program ? program->fw : NULL,
				   nr_regions, job);
	if (program)
		bind_job(job, sent);
	else
		fail_job(job, refusal);
	weft_list_append(&queue->jobs, &job->node);
	link->nr_jobs++;
	link->worker->nr_jobs_taken++;
	weft_fw_job_submit(link->worker->fw, queue->fw, job->fw);
	return WEFTD_ANSWERS;
}

void weftd_job_ended(const struct weft_fw_result *result)
{
	struct job *job = result->owner;
	const struct weft_link_reply reply = {
		.cookie = job->cookie,
		.fault = result->fault,
		.start_ns = result->start_ns,
		.end_ns = result->end_ns,
		.busy_ns = result->used_ns,
	};

	weftd_link_reply(job->link, &reply);
	job->link->nr_jobs--;
	job->queue->last_failed = result->fault.code;
	if (job->program)
		job->program->users--;
	for (uint32_t i = 0; i < job->nr_buffers; i++)
		job->buffers[i]->users--;
	weft_list_remove(&job->node);
	weftd_budget_give(&job->link->private_memory, job_cost(job->nr_buffers));
	free(job);
}

void weftd_jobs_cancel(struct weftd_link *link)
{
	for (uint32_t id = 0; id < link->queues.size; id++)
		if (link->queues.entries[id])
			cancel_range(link, link->queues.entries[id], 0, UINT64_MAX);
}
