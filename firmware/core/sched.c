// SPDX-License-Identifier: MIT
/*
 * Runs slices on the engine, and ends jobs in their queue's order.
 *
 * Whatever changes a job marks its queue stale, and settle() then brings every stale queue up to
 * date. A work list, in place of recursion, lets a failure run down a chain of any length.
 */
#include <time.h>

#include "core/core.h"

#define NS_PER_MS 1000000ull
/* What a slice costs outside the engine, which is most of the cost of a tiny job. */
#define SLICE_OVERHEAD_NS 150

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 * NS_PER_MS + (uint64_t)now.tv_nsec;
}

static struct weft_fw_job *first_job(const struct weft_list *jobs)
{
	return weft_list_empty(jobs) ? NULL : weft_list_entry(jobs->next, struct weft_fw_job, link);
}

static void mark_stale(struct weft_fw *fw, struct weft_fw_queue *queue)
{
	if (weft_list_empty(&queue->stale))
		weft_list_append(&fw->stale, &queue->stale);
}

static void end_job(struct weft_fw *fw, struct weft_fw_job *job)
{
	job->ended = true;
	job->result.end_ns = now_ns();
	if (!job->result.start_ns && !job->result.fault.code)
		job->result.start_ns = job->result.end_ns;
	weft_list_remove(&job->link);
	weft_list_append(&fw->ended, &job->link);

	while (!weft_list_empty(&job->dependants)) {
		struct weft_edge *edge =
			weft_list_entry(job->dependants.next, struct weft_edge, link);

		weft_list_remove(&edge->link);
		if (job->result.fault.code)
			weft_job_fail(edge->job, WEFT_FAULT_DEPENDENCY, WEFT_FAULT_NO_COMMAND, 0);
		if (!--edge->job->nr_waiting)
			mark_stale(fw, edge->job->queue);
	}
}

static void settle_queue(struct weft_fw *fw, struct weft_fw_queue *queue)
{
	struct weft_fw_job *job;

	/* Even a job that has failed waits for all its parents, so its end implies theirs. */
	while ((job = first_job(&queue->pending)) && !job->nr_waiting) {
		if (fw->lost.code)
			weft_fw_job_fail(job, &fw->lost);
		if (!job->all_started && !job->result.fault.code)
			break;
		weft_list_remove(&job->link);
		weft_list_append(&queue->issued, &job->link);
	}
	weft_queue_set_runnable(fw, queue, job && !job->nr_waiting);

	while ((job = first_job(&queue->issued)) && !job->nr_out)
		end_job(fw, job);
}

static void settle(struct weft_fw *fw, struct weft_fw_queue *changed)
{
	mark_stale(fw, changed);
	while (!weft_list_empty(&fw->stale)) {
		struct weft_fw_queue *queue =
			weft_list_entry(fw->stale.next, struct weft_fw_queue, stale);

		weft_list_remove(&queue->stale);
		settle_queue(fw, queue);
	}
}

void weft_fw_job_submit(struct weft_fw *fw, struct weft_fw_queue *queue, struct weft_fw_job *job)
{
	job->queue = queue;
	weft_list_append(&queue->pending, &job->link);
	settle(fw, queue);
}

void weft_fw_job_cancel(struct weft_fw *fw, struct weft_fw_job *job)
{
	if (job->ended || (job->all_started && job->result.start_ns))
		return;
	weft_job_fail(job, WEFT_FAULT_CANCELLED, WEFT_FAULT_NO_COMMAND, 0);
	for (uint32_t i = 0; i < job->nr_edges; i++)
		weft_list_remove(&weft_job_edges(job)[i].link);
	job->nr_waiting = 0;
	settle(fw, job->queue);
}

static bool has_runnable(const struct weft_fw *fw)
{
	return !weft_list_empty(&fw->tenants.shares);
}

static struct weft_fw_job *slice_job(const struct weft_slice *slice)
{
	return weft_list_entry(slice->task, struct weft_fw_job, task);
}

/* Gives the next slice a place in the ring. */
static struct weft_slice *open_slice(struct weft_fw *fw)
{
	struct weft_slice *slice = &fw->slices[(fw->first_out + fw->nr_out++) % fw->engine->depth];
	struct weft_fw_queue *queue = weft_queue_pick(fw);
	struct weft_fw_job *job = first_job(&queue->pending);

	*slice = (struct weft_slice){ &job->task, weft_queue_slice_ns(fw, queue) };
	job->nr_out++;
	if (!job->result.start_ns)
		job->result.start_ns = now_ns();
	/* In advance, so that one tenant cannot fill a deep engine before its first bill comes. */
	weft_queue_charge(queue, (int64_t)slice->budget_ns + SLICE_OVERHEAD_NS);
	return slice;
}

static void slice_started(struct weft_fw *fw, const struct weft_slice *slice)
{
	struct weft_fw_job *job = slice_job(slice);

	job->all_started = job->task.command >= job->task.code->nr_commands;
	if (slice->fault.code)
		weft_fw_job_fail(job, &slice->fault);
	mark_stale(fw, job->queue);
}

/* Others wait through stolen time too, so shares count it. But it is no fault of the job's. */
static bool is_overdue(const struct weft_fw *fw, const struct weft_fw_job *job)
{
	return job->result.used_ns - job->stolen_ns >= fw->options.job_timeout_ms * NS_PER_MS;
}

static void slice_finished(struct weft_fw *fw, const struct weft_slice *slice)
{
	struct weft_fw_job *job = slice_job(slice);

	fw->first_out = (fw->first_out + 1) % fw->engine->depth;
	fw->nr_out--;
	job->nr_out--;
	job->result.used_ns += slice->used_ns;
	job->stolen_ns += slice->stolen_ns;
	if (fw->expect_ns > 0)
		fw->expect_ns -= (int64_t)slice->used_ns;
	weft_queue_charge(job->queue, (int64_t)slice->used_ns - (int64_t)slice->budget_ns);

	if (slice->fault.code)
		weft_fw_job_fail(job, &slice->fault);
	else if (fw->lost.code)
		weft_fw_job_fail(job, &fw->lost);
	else if (!job->all_started && is_overdue(fw, job))
		weft_job_fail(job, WEFT_FAULT_TIMEOUT, job->task.command, 0);
}

/* Queues that are not runnable meet the fault when their turn comes, in settle_queue(). */
static void lose_engine(struct weft_fw *fw, const struct weft_slice *slice)
{
	fw->lost =
		(struct weft_fault){ WEFT_FAULT_ENGINE, WEFT_FAULT_NO_COMMAND, slice->fault.value };
	while (has_runnable(fw))
		settle(fw, weft_queue_pick(fw));
}

void weft_fw_step(struct weft_fw *fw)
{
	struct weft_slice *started = NULL, *finished = NULL, *slice;
	struct weft_engine *engine = fw->engine;

	if (has_runnable(fw))
		started = open_slice(fw);
	/* Waiting for a slice only pays once there is no room, or no work, for another. */
	if (fw->nr_out == engine->depth || (!started && fw->nr_out))
		finished = &fw->slices[fw->first_out];
	slice = finished ? finished : started;
	if (!slice)
		return;

	if (fw->options.unlock)
		fw->options.unlock(fw->options.context);
	if (started)
		engine->ops->start(engine, started);
	if (finished)
		engine->ops->finish(engine, finished);
	if (fw->options.lock)
		fw->options.lock(fw->options.context);

	if (started)
		slice_started(fw, started);
	if (finished)
		slice_finished(fw, finished);
	if (engine->lost && !fw->lost.code)
		lose_engine(fw, started && started->fault.code ? started : slice);
	settle(fw, slice_job(slice)->queue);

	if (!fw->nr_out && !has_runnable(fw) && engine->ops->idle)
		engine->ops->idle(engine);
}

void weft_fw_nudge(struct weft_fw *fw, uint32_t patience)
{
	if (fw->engine->ops->nudge)
		fw->engine->ops->nudge(fw->engine, patience);
}

bool weft_fw_busy(const struct weft_fw *fw)
{
	return fw->nr_out || has_runnable(fw) || !weft_list_empty(&fw->ended);
}

bool weft_fw_lost(const struct weft_fw *fw)
{
	return fw->lost.code;
}

const struct weft_fw_result *weft_fw_reap(struct weft_fw *fw)
{
	struct weft_fw_job *job = first_job(&fw->ended);

	if (!job)
		return NULL;
	weft_list_remove(&job->link);
	return &job->result;
}
