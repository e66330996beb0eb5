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
	struct weftd_program *program;
	struct weft_fw_job *fw; /* NULL if the job was refused */
	uint64_t cookie;
	uint64_t seq;
	uint32_t refusal; /* an enum weft_fault_code */
	uint32_t nr_buffers;
	struct weftd_buffer *buffers[];
};

/* Newest first, so that a chained job is cancelled before its parent's end can fail it. */
static void cancel_range(struct weftd_link *link, struct weftd_queue *queue, uint64_t first,
			 uint64_t last)
{
	for (struct weft_list *node = queue->jobs.prev; node != &queue->jobs; node = node->prev) {
		struct job *job = weft_list_entry(node, struct job, node);

		if (job->fw && job->seq >= first && job->seq <= last)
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

static size_t job_size(uint32_t nr_regions)
{
	return sizeof(struct job) + nr_regions * sizeof(struct weftd_buffer *) +
	       weft_fw_job_size(nr_regions, 1);
}

/* Returns the fault with which a job ends without running, or charges for it. */
static uint32_t admit_job(struct weftd_link *link, const struct weft_link_job *sent, int verdict)
{
	if (verdict)
		return WEFT_FAULT_MALFORMED;
	if (link->worker->draining)
		return WEFT_FAULT_CANCELLED;
	if (!weftd_budget_take(&link->private_memory, job_size(sent->nr_regions)))
		return WEFT_FAULT_NO_MEMORY;
	return WEFT_FAULT_NONE;
}

static void chain_job(struct job *job)
{
	const struct weftd_queue *queue = job->queue;
	const struct job *last = weft_list_empty(&queue->jobs) ?
					 NULL :
					 weft_list_entry(queue->jobs.prev, struct job, node);

	if (last && last->fw)
		weft_fw_job_wait(job->fw, last->fw);
	else if (last || queue->last_failed)
		weft_fw_job_fail(job->fw, &(struct weft_fault){ WEFT_FAULT_DEPENDENCY,
								WEFT_FAULT_NO_COMMAND });
}

static void start_job(struct job *job, const struct weft_link_job *sent)
{
	struct weftd_link *link = job->link;

	job->seq = sent->seq;
	job->nr_buffers = sent->nr_regions;
	job->program = link->programs.entries[sent->program];
	job->program->users++;
	job->fw = weft_fw_job_init(&job->buffers[job->nr_buffers], job->program->fw,
				   job->nr_buffers, job);
	for (uint32_t i = 0; i < job->nr_buffers; i++) {
		const struct weft_link_region *region = &sent->regions[i];
		struct weftd_buffer *buffer = link->buffers.entries[region->buffer];

		job->buffers[i] = buffer;
		buffer->users++;
		weft_fw_job_bind(job->fw, i, &buffer->memory, region->offset, region->size,
				 region->flags & WEFT_LINK_REGION_WRITE);
	}
	if (sent->request.flags & WEFT_LINK_JOB_CHAINED)
		chain_job(job);
	weft_fw_job_submit(link->worker->fw, job->queue->fw, job->fw);
}

static void answer(struct job *job, const struct weft_link_reply *reply)
{
	weftd_link_reply(job->link, reply);
	job->link->nr_jobs--;
	job->queue->last_failed = reply->fault.code;
	weft_list_remove(&job->node);
	free(job);
}

/* Answers the refused jobs whose turn has come. */
static void answer_refused(struct weftd_queue *queue)
{
	for (struct weft_list *node = queue->jobs.next; node != &queue->jobs;) {
		struct job *job = weft_list_entry(node, struct job, node);

		if (job->fw)
			return;
		node = node->next;
		answer(job, &(struct weft_link_reply){ job->cookie,
						       { job->refusal, WEFT_FAULT_NO_COMMAND },
						       .end_ns = weftd_now_ns() });
	}
}

/*
 * A job that is refused joins its queue all the same, to be answered in its turn. There may be no
 * budget left for it, so it is small, and only the limit on pending requests bounds such jobs.
 */
int weftd_job_submit(struct weftd_link *link, const struct weft_link_request *request)
{
	struct weftd_queue *queue = weftd_table_get(&link->queues, request->id);
	const struct weft_link_job *sent = (const void *)request;
	int verdict = check_job(link, sent);
	uint32_t refusal;
	struct job *job;

	if (!queue)
		return -EINVAL;
	if (verdict == -EAGAIN)
		return verdict;
	refusal = admit_job(link, sent, verdict);
	job = malloc(refusal ? sizeof(*job) : job_size(sent->nr_regions));
	if (!job) {
		if (!refusal)
			weftd_budget_give(&link->private_memory, job_size(sent->nr_regions));
		return -ENOMEM;
	}
	*job = (struct job){
		.link = link,
		.queue = queue,
		.cookie = request->cookie,
		.refusal = refusal,
	};
	if (!refusal)
		start_job(job, sent);
	weft_list_append(&queue->jobs, &job->node);
	link->nr_jobs++;
	link->worker->nr_jobs_taken++;
	answer_refused(queue);
	return WEFTD_ANSWERS;
}

void weftd_job_ended(const struct weft_fw_result *result)
{
	struct job *job = result->owner;
	struct weftd_queue *queue = job->queue;
	const struct weft_link_reply reply = {
		.cookie = job->cookie,
		.fault = result->fault,
		.start_ns = result->start_ns,
		.end_ns = result->end_ns,
		.busy_ns = result->used_ns,
	};

	job->program->users--;
	for (uint32_t i = 0; i < job->nr_buffers; i++)
		job->buffers[i]->users--;
	weftd_budget_give(&job->link->private_memory, job_size(job->nr_buffers));
	answer(job, &reply);
	answer_refused(queue);
}

void weftd_jobs_cancel(struct weftd_link *link)
{
	for (uint32_t id = 0; id < link->queues.size; id++)
		if (link->queues.entries[id])
			cancel_range(link, link->queues.entries[id], 0, UINT64_MAX);
}
