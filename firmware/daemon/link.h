/* SPDX-License-Identifier: MIT */
/*
 * The worker's side of the links of weft_link.h.
 *
 * All of it belongs to the loop's thread. The crew's runs only the slow half of a chore, and the
 * pulse's only writes heartbeats.
 */
#ifndef WEFTD_LINK_H
#define WEFTD_LINK_H

#include "daemon/crew.h"
#include "daemon/weftd.h"
#include "weft_link.h"

/* The longest that a job, or one link's requests, should keep the others waiting. */
#define WEFTD_SLICE_NS WEFT_FW_URGENT_SLICE_NS

struct weftd_worker {
	const struct weftd_options *options;
	struct weft_fw *fw;
	struct weftd_crew *crew;
	struct weftd_pulse pulse;
	struct weftd_link *links;
	pthread_mutex_t links_lock; /* to change the list, or to read it from another thread */
	bool draining; /* new jobs are cancelled */
	uint64_t nr_jobs_taken;
};

struct weftd_budget {
	uint64_t used;
	uint64_t limit;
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

/* A cgroup of the driver's kernel. */
struct weftd_tenant {
	uint64_t id;
	struct weft_fw_tenant *fw;
	struct weftd_budget programs; /* on the local link; a VM has one budget for everything */
	uint32_t users; /* queues and programs */
	struct weft_list idle; /* on the link's list while it has no users, but a debt */
};

struct weftd_buffer {
	struct weft_fw_memory memory;
	uint64_t address; /* in the link's memory; 0 if it is the engine's */
	uint64_t size;
	uint32_t users; /* regions of unanswered jobs */
	bool busy; /* a chore is making, reading or destroying it */
};

struct weftd_program {
	struct weft_fw_program *fw;
	struct weftd_tenant *tenant;
	uint64_t charged;
	uint32_t users;
	bool busy;
};

struct weftd_queue {
	struct weft_fw_queue *fw;
	struct weftd_tenant *tenant;
	struct weft_list jobs; /* unanswered, oldest first */
	bool last_failed; /* the job that was answered last */
};

enum weftd_link_state {
	WEFTD_LINK_DRAINING, /* a generation is over, and its jobs and chores are ending */
	WEFTD_LINK_ANNOUNCED,
	WEFTD_LINK_RUNNING,
};

struct weftd_link {
	struct weftd_link *next;
	struct weftd_worker *worker;
	const struct weftd_port *port;
	uint32_t id;
	int fds[WEFTD_NR_FDS];
	struct weft_link_control *control;
	char *heap; /* NULL until a generation starts */
	/* It pays for the time that the link's requests take, and a VM's tenants are inside it. */
	struct weft_fw_tenant *share;
	struct weftd_budget private_memory, shared_memory, engine_memory;
	enum weftd_link_state state;
	bool detached; /* to be destroyed, not announced, once it has drained */
	bool wrong_version; /* has been logged */
	uint32_t nr_complaints;

	/* Our own copies, since the guest can change what is in @control. */
	uint32_t generation;
	uint32_t heartbeat; /* the pulse's */
	uint32_t request_head;
	uint32_t reply_tail;
	bool has_replies; /* that are written but not published */

	/* What belongs to the generation. */
	struct weftd_table buffers, programs, queues;
	void *tenants; /* a search tree, by id */
	struct weft_list idle_tenants; /* oldest first */
	uint32_t nr_idle_tenants;
	uint32_t nr_jobs; /* unanswered */
	uint32_t nr_chores;
	struct weft_list chores; /* that wait for the link's one place with the crew */
	bool blocked; /* the next request waits for a chore */
};

static inline bool weftd_link_is_local(const struct weftd_link *link)
{
	return !link->port->socket;
}

static inline char *weftd_link_at(const struct weftd_link *link, uint64_t address)
{
	return link->heap + (address - WEFT_LINK_HEAP_OFFSET);
}

static inline bool weftd_link_is_quiet(const struct weftd_link *link)
{
	return !link->nr_jobs && !link->nr_chores;
}

/* link.c */

/* Takes @fds, whatever the result. */
int weftd_link_create(struct weftd_worker *worker, const struct weftd_order *order, const int *fds,
		      struct weftd_link **link);
/* Ends the generation for good. The link may be destroyed once it is quiet. */
void weftd_link_detach(struct weftd_link *link);
void weftd_link_destroy(struct weftd_link *link);

/* Follows the driver's generations, and takes its requests for about a slice. */
void weftd_link_serve(struct weftd_link *link);
void weftd_link_reply(struct weftd_link *link, const struct weft_link_reply *reply);
void weftd_link_publish(struct weftd_link *link);
/* Whether weftd_link_serve() has requests to take. */
bool weftd_link_has_requests(const struct weftd_link *link);
/* Asks for a doorbell, and returns whether it is safe to sleep until one comes. */
bool weftd_link_may_sleep(struct weftd_link *link);
void weftd_link_beat(struct weftd_link *link);

/* budget.c */

bool weftd_budget_take(struct weftd_budget *budget, uint64_t bytes);
void weftd_budget_give(struct weftd_budget *budget, uint64_t bytes);
/* Zeroed memory within the link's budget, or NULL. */
void *weftd_link_alloc(struct weftd_link *link, size_t size);
void weftd_link_free(struct weftd_link *link, void *memory, size_t size);
/* Makes room for an entry at @id, which must be free and below @limit. */
int weftd_table_reserve(struct weftd_link *link, struct weftd_table *table, uint32_t id,
			uint32_t limit);
void weftd_table_clear(struct weftd_link *link, struct weftd_table *table,
		       void (*free_entry)(struct weftd_link *link, void *entry));

/* chore.c: a request that may be slow, in two halves. */

struct weftd_chore {
	struct weftd_errand errand;
	struct weftd_link *link;
	/* On either thread, so it touches only the chore and objects that are busy with it. */
	int (*work)(struct weftd_chore *chore);
	/* On the loop's thread, with the result. NULL if the chore answers no request. */
	void (*finish)(struct weftd_chore *chore, int err);
	uint64_t cookie;
	uint32_t id;
	struct weftd_buffer *buffer;
	struct weftd_program *program;
	uint32_t size; /* of the program */
	bool clear; /* the buffer */
	bool on_crew;
	int err;
	struct weft_fault fault; /* work() may say more here than its result does */
};

/* Does a copy of @chore, at once unless it is @slow, and answers its request. */
void weftd_chore_start(struct weftd_link *link, const struct weftd_chore *chore, bool slow);
/* Finishes those that the crew has done. */
void weftd_chores_collect(struct weftd_worker *worker);

/*
 * Requests. A handler fails, having changed nothing, with -EAGAIN if it must wait for a chore, or
 * another errno for the answer. Otherwise it returns 0 or, if it will answer itself, WEFTD_ANSWERS.
 */
#define WEFTD_ANSWERS 1

typedef int weftd_handler_fn(struct weftd_link *link, const struct weft_link_request *request);

weftd_handler_fn weftd_buffer_map, weftd_buffer_alloc, weftd_buffer_unmap;
weftd_handler_fn weftd_program_load, weftd_program_free;
weftd_handler_fn weftd_queue_create, weftd_queue_destroy, weftd_tenant_weight;
weftd_handler_fn weftd_job_submit, weftd_job_cancel;

/*
 * Acts on a private copy of a request. Fails with -EAGAIN if it must wait for a chore, or with
 * -ENOMEM if it could never be answered in its turn.
 */
int weftd_request_handle(struct weftd_link *link, const struct weft_link_request *request);
/* @fault, unless it is NULL or empty, says more than @err. */
void weftd_request_answer(struct weftd_link *link, uint64_t cookie, int err,
			  const struct weft_fault *fault);

/* Gives the pages of a VM's heap back to the host, as a chore. */
void weftd_heap_discard(struct weftd_link *link);

/* Finds or makes a tenant, with one more user. NULL if out of memory. */
struct weftd_tenant *weftd_tenant_get(struct weftd_link *link, uint64_t id);
void weftd_tenant_put(struct weftd_link *link, struct weftd_tenant *tenant);

/* Answers the job that ended with @result. */
void weftd_job_ended(const struct weft_fw_result *result);
void weftd_jobs_cancel(struct weftd_link *link);

/* These destroy a generation's objects, in this order, once the link is quiet. */
void weftd_programs_destroy(struct weftd_link *link);
void weftd_queues_destroy(struct weftd_link *link);
void weftd_tenants_destroy(struct weftd_link *link);
void weftd_buffers_destroy(struct weftd_link *link);

#endif
