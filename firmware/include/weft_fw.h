/* SPDX-License-Identifier: MIT */
/*
 * The firmware as its hosts, weftd and libweft's embedded device, see it.
 *
 * The firmware has no threads or locks of its own. The host serialises the scheduling calls with
 * one lock, calls weft_fw_step() from one thread at a time while there is work, and collects ended
 * jobs with weft_fw_reap(). A job's program, memory and queue must live until it has been reaped;
 * a job ends only once the engine has let go of all three.
 */
#ifndef WEFT_FW_H
#define WEFT_FW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "weft_cmd.h"

#define WEFT_FW_JOB_TIMEOUT_MS 10000
/* The longest slice of a tenant that has a queue of high priority, whose jobs wait for one. */
#define WEFT_FW_URGENT_SLICE_NS 400000
#define WEFT_FW_WEIGHT 100 /* of a new tenant */

struct weft_fw;
struct weft_fw_program;
struct weft_fw_tenant;
struct weft_fw_queue;
struct weft_fw_job;

/* Why a program, or an engine, could not be had. */
struct weft_fw_refusal {
	struct weft_fault fault;
	char why[320];
};

struct weft_fw_options {
	const char *engine; /* NULL: "cpu" */
	uint32_t threads; /* 0: as many as the process may use */
	uint32_t job_timeout_ms; /* 0: WEFT_FW_JOB_TIMEOUT_MS */
	uint64_t slice_ns; /* engine time between two choices of whose work is next */
	/* The host's lock, which weft_fw_step() drops while the engine works. NULL with no lock. */
	void (*lock)(void *context);
	void (*unlock)(void *context);
	void *context;
	/* The host calls weft_fw_nudge(), always steps on one thread, and gives up SIGUSR1. */
	bool nudges;
};

int weft_fw_create(const struct weft_fw_options *options, struct weft_fw **fw,
		   struct weft_fw_refusal *refusal);
/* Everything that was made from @fw must be gone. */
void weft_fw_destroy(struct weft_fw *fw);
const struct weft_engine_desc *weft_fw_engine(const struct weft_fw *fw);

/*
 * Programs and memory. These calls need not hold the lock, and may overlap, so that loading a model
 * does not hold up the scheduler.
 */

/* Reads @bytes once. -EINVAL if malformed, -ENOTSUP if beyond the engine, -ENOMEM or -EIO. */
int weft_fw_program_create(struct weft_fw *fw, const void *bytes, size_t size,
			   struct weft_fw_program **program, struct weft_fw_refusal *refusal);
void weft_fw_program_destroy(struct weft_fw *fw, struct weft_fw_program *program);
/* The most heap that a program of @size bytes can take, and the most that one does. */
uint64_t weft_fw_program_bound(const struct weft_fw *fw, uint64_t size);
uint64_t weft_fw_program_footprint(const struct weft_fw_program *program);

/* Whether a firmware with @engine would accept a program: its verdict, with no engine needed. */
int weft_fw_program_check(const struct weft_engine_desc *engine, const void *bytes, size_t size,
			  struct weft_fw_refusal *refusal);

/* Memory that jobs can bind. The members are the firmware's. */
struct weft_fw_memory {
	uintptr_t address;
	uint64_t size;
	void *mapping;
	bool in_engine;
};

/* Lends the host's memory, which must be whole pages if weft_fw_needs_pages(). */
int weft_fw_memory_map(struct weft_fw *fw, void *data, uint64_t size,
		       struct weft_fw_memory *memory);
bool weft_fw_needs_pages(const struct weft_fw *fw);
/* Zeroed memory of the engine's own. -ENOTSUP without WEFT_ENGINE_OWN_MEMORY. */
int weft_fw_memory_alloc(struct weft_fw *fw, uint64_t size, struct weft_fw_memory *memory);
/* Undoes either. */
void weft_fw_memory_release(struct weft_fw *fw, struct weft_fw_memory *memory);

/* Tenants and queues. They are private to the caller while they have no jobs. */

/* Each level has four times the weight of the one before. */
enum weft_fw_priority {
	WEFT_FW_PRIORITY_LOW,
	WEFT_FW_PRIORITY_NORMAL,
	WEFT_FW_PRIORITY_HIGH,
};

/*
 * Tenants share the engine by time used, however many queues each has. Against other tenants a
 * queue counts for at most @cap; against its tenant's other queues it keeps its own priority.
 * The calls that create return NULL if out of memory.
 */
struct weft_fw_tenant *weft_fw_tenant_create(enum weft_fw_priority cap);
/* A tenant that shares @parent's time with others like it. @parent must never have a queue. */
struct weft_fw_tenant *weft_fw_tenant_create_in(struct weft_fw_tenant *parent);
void weft_fw_tenant_destroy(struct weft_fw_tenant *tenant);
struct weft_fw_queue *weft_fw_queue_create(struct weft_fw_tenant *tenant,
					   enum weft_fw_priority priority);
void weft_fw_queue_destroy(struct weft_fw_queue *queue);

/* Building a job, in the host's storage so that submitting cannot fail. This needs no lock. */

/* Bytes of storage, a multiple of 8, which must be aligned likewise. */
size_t weft_fw_job_size(uint32_t nr_regions, uint32_t max_waits);
/* A NULL @program makes a job that only waits. @owner is the host's. */
struct weft_fw_job *weft_fw_job_init(void *storage, const struct weft_fw_program *program,
				     uint32_t nr_regions, void *owner);
/*
 * Fills a slot, once for each below nr_regions. A region that lies outside @memory, which may be
 * NULL for none, or that is less than the program needs, fails the job with WEFT_FAULT_REGION.
 */
void weft_fw_job_bind(struct weft_fw_job *job, uint32_t slot, const struct weft_fw_memory *memory,
		      uint64_t offset, uint64_t size, bool writable);
/* Makes a job that is not yet submitted end with @fault in its turn, unless it has one already. */
void weft_fw_job_fail(struct weft_fw_job *job, const struct weft_fault *fault);

/* Scheduling. These calls need the lock. */

/*
 * Before it is submitted, makes @job wait for @parent, which has been, and fail if that fails.
 * @parent may have ended, and is not touched after it has.
 */
void weft_fw_job_wait(struct weft_fw_job *job, struct weft_fw_job *parent);
/* A queue's jobs start and end in the order submitted. */
void weft_fw_job_submit(struct weft_fw *fw, struct weft_fw_queue *queue, struct weft_fw_job *job);
/* Starts no more of @job. Too late once its last slice has started. */
void weft_fw_job_cancel(struct weft_fw *fw, struct weft_fw_job *job);

/* A tenant's share is in proportion to @weight, which is at least 1. */
void weft_fw_tenant_set_weight(struct weft_fw_tenant *tenant, uint32_t weight);
/* Bills a tenant that has no parent for time in which the host kept the engine waiting for it. */
void weft_fw_tenant_charge(struct weft_fw *fw, struct weft_fw_tenant *tenant, uint64_t ns);
/* Whether @tenant has had well over its share, and others have yet to catch up. */
bool weft_fw_tenant_in_debt(struct weft_fw *fw, const struct weft_fw_tenant *tenant);

/* Whether weft_fw_step() or weft_fw_reap() has something to do. */
bool weft_fw_busy(const struct weft_fw *fw);
/* Starts or finishes a slice, or both, if there is one. Takes about slice_ns, unlocked. */
void weft_fw_step(struct weft_fw *fw);
/*
 * For another thread to call, without the lock, while a step takes too long. If the engine can, it
 * abandons a piece of work that more than @patience calls have found running, and fails that job
 * with WEFT_FAULT_TIMEOUT.
 */
void weft_fw_nudge(struct weft_fw *fw, uint32_t patience);
/* The engine is beyond use in this process, and every job now fails. */
bool weft_fw_lost(const struct weft_fw *fw);

struct weft_fw_result {
	void *owner;
	struct weft_fault fault;
	uint64_t start_ns; /* CLOCK_MONOTONIC; 0 if the job failed before it ran */
	uint64_t end_ns;
	uint64_t used_ns; /* engine time */
};

/*
 * The oldest job that has ended and was not returned before, or NULL. Submitting, cancelling and
 * stepping may each end jobs. The result lies in the job's storage, which is the host's again.
 */
const struct weft_fw_result *weft_fw_reap(struct weft_fw *fw);

#endif
