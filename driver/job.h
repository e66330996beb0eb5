/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A job: one run of a program, holding all that it uses and waits for. */
#ifndef WEFT_JOB_H
#define WEFT_JOB_H

#include "fence.h"
#include "object.h"

struct drm_file;
struct drm_weft_job;

/* How far the cancelling of a job that is with the firmware has come. */
enum weft_cancel {
	WEFT_CANCEL_NONE,
	WEFT_CANCEL_WANTED,
	WEFT_CANCEL_SENT,
};

/**
 * struct weft_job - a job; once it is on its queue, protected by the device's lock
 * @queue: its queue
 * @program: its program
 * @message: its request, ready to send
 * @buffers: the buffer of each region in @message
 * @waits: its dependencies
 * @nr_waits: how many there are
 * @next_wait: how many of them are known to have signalled
 * @fence: its fence, from the moment that it is on its queue
 * @first: it is the first of its batch
 * @ended: @status is final
 * @overdue: it is past its deadline
 * @cancel: see enum weft_cancel
 * @status: how it ended
 * @request: sends @message
 * @node: in one of its queue's lists
 * @garbage: for freeing
 */
struct weft_job {
	struct weft_queue *queue;
	struct weft_program *program;
	struct weft_link_job *message;
	struct weft_buffer **buffers;
	struct weft_dependency *waits;
	u32 nr_waits;
	u32 next_wait;
	struct weft_fence *fence;
	bool first;
	bool ended;
	bool overdue;
	enum weft_cancel cancel;
	struct weft_status status;
	struct weft_request request;
	struct list_head node;
	struct weft_garbage garbage;
};

struct weft_job *weft_job_create(struct weft_queue *queue, struct drm_file *file,
				 const struct drm_weft_job *args, bool first);
void weft_job_free(struct weft_job *job);

/* With the device's lock held. */
bool weft_job_lost(const struct weft_job *job);
bool weft_job_enter_buffers(struct weft_job *job);
void weft_job_leave_buffers(struct weft_job *job);

#endif
