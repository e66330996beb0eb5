/* SPDX-License-Identifier: MIT */
/* The worker's side of the links of weft_link.h. It has one thread, so nothing is locked. */
#ifndef WEFTD_LINK_H
#define WEFTD_LINK_H

#include "core/list.h"
#include "daemon/weftd.h"
#include "weft_fw.h"
#include "weft_link.h"

/* The longest that a job, or one link's requests, should keep the others waiting. */
#define WEFTD_SLICE_NS 500000

struct weftd_worker {
	const struct weftd_options *options;
	struct weft_fw *fw;
	struct weftd_link *links;
	uint64_t beat_ns; /* when the last heartbeat was */
};

struct weftd_buffer {
	struct weft_fw_memory memory;
	uint64_t address; /* in the link's memory, unless it is the engine's */
	uint32_t users; /* regions of unanswered jobs */
};

struct weftd_program {
	struct weft_fw_program *fw;
	uint32_t size;
	uint32_t users;
};

struct weftd_queue {
	struct weft_fw_queue *fw;
	struct weft_list jobs; /* unanswered, oldest first */
	bool last_failed; /* the job that was answered last */
};

/* Objects by the id that the driver chose. */
struct weftd_table {
	void **entries;
	uint32_t size;
};

static inline void *weftd_table_get(const struct weftd_table *table, uint32_t id)
{
	return id < table->size ? table->entries[id] : NULL;
}

enum weftd_link_state {
	WEFTD_LINK_DRAINING, /* a generation is over, and its jobs are leaving the engine */
	WEFTD_LINK_ANNOUNCED,
	WEFTD_LINK_RUNNING,
};

struct weftd_link {
	struct weftd_link *next;
	struct weftd_worker *worker;
	uint32_t vm;
	int fds[WEFTD_NR_FDS];
	struct weft_link_control *control; /* the start of all the link's memory */
	struct weft_fw_tenant *tenant;
	enum weftd_link_state state;
	bool detached; /* to be destroyed, not announced, once it has drained */
	bool wrong_version; /* has been logged */
	uint32_t nr_complaints;

	/* Our own copies, since the guest can change what is in @control. */
	uint32_t generation;
	uint32_t heartbeat;
	uint32_t request_head;
	uint32_t reply_tail;
	bool has_replies; /* that are written but not published */

	/* What belongs to the generation. */
	struct weftd_table buffers, programs, queues;
	uint64_t program_bytes;
	uint32_t nr_jobs; /* unanswered */
};

/* Takes @fds, whatever the result. */
int weftd_link_create(struct weftd_worker *worker, uint32_t vm, const int *fds,
		      struct weftd_link **link);
/* Ends the generation for good. The link may be destroyed once it has no jobs. */
void weftd_link_detach(struct weftd_link *link);
void weftd_link_destroy(struct weftd_link *link, bool vm_is_gone);

/* Follows the driver's generations, and takes its requests for about a slice. */
void weftd_link_serve(struct weftd_link *link);
void weftd_link_reply(struct weftd_link *link, const struct weft_link_reply *reply);
void weftd_link_publish(struct weftd_link *link);
/* Asks for a doorbell, and returns whether it is safe to sleep until one comes. */
bool weftd_link_may_sleep(struct weftd_link *link);
/* Makes a range of the link's memory read as zero, and gives its pages back to the host. */
int weftd_link_discard(struct weftd_link *link, uint64_t address, uint64_t size);

/* Shows every driver that the worker is making progress. Cheap enough to call at any time. */
void weftd_links_beat(struct weftd_worker *worker);

/* Acts on a private copy of a request. Fails only if it could never be answered in its turn. */
int weftd_request_handle(struct weftd_link *link, const struct weft_link_request *request);
int weftd_job_submit(struct weftd_link *link, struct weftd_queue *queue,
		     const struct weft_link_job *sent);
void weftd_queue_cancel(struct weftd_link *link, struct weftd_queue *queue, uint64_t first,
			uint64_t last);
/* Answers the job that ended with @result. */
void weftd_job_ended(const struct weft_fw_result *result);
void weftd_jobs_cancel(struct weftd_link *link);
/* Destroys the generation's objects, once it has no jobs. */
void weftd_objects_destroy(struct weftd_link *link);

#endif
