/* SPDX-License-Identifier: MIT */
/* The objects behind weft_fw.h. */
#ifndef WEFT_FW_CORE_H
#define WEFT_FW_CORE_H

#include <stdatomic.h>

#include "core/engine.h"
#include "core/share.h"
#include "weft_fw.h"

struct weft_fw_program {
	struct weft_code *code;
	void *prepared;
	uint64_t footprint;
};

struct weft_fw_tenant {
	struct weft_share share;
	struct weft_contest members; /* tenants if it is divided, else queues */
	struct weft_fw_tenant *parent;
	enum weft_fw_priority cap;
	uint32_t weight;
	bool is_divided;
	_Atomic uint32_t
		nr_urgent; /* queues of high priority, which come and go without the lock */
};

struct weft_fw_queue {
	struct weft_share share;
	struct weft_fw_tenant *tenant;
	enum weft_fw_priority priority;
	struct weft_list pending; /* jobs that have slices to start, and those behind them */
	struct weft_list issued; /* older jobs, which end once their slices have */
	struct weft_list stale; /* on the firmware's list while its jobs need another look */
};

/* That a job waits for another. */
struct weft_edge {
	struct weft_list link; /* on the parent's list until that ends */
	struct weft_fw_job *job;
};

/* Followed in its storage by the bindings, then the edges. */
struct weft_fw_job {
	struct weft_fw_result result;
	struct weft_task task;
	struct weft_list link; /* on one of its queue's lists, then on the list to reap */
	struct weft_list dependants;
	struct weft_fw_queue *queue;
	uint64_t stolen_ns; /* of result.used_ns */
	uint32_t nr_regions;
	uint32_t nr_edges;
	uint32_t nr_waiting; /* parents that have not ended */
	uint32_t nr_out; /* slices that the engine holds */
	bool all_started;
	bool ended;
	struct weft_binding bindings[];
};

struct weft_fw {
	struct weft_engine *engine;
	struct weft_fw_options options;
	struct weft_contest tenants;
	int64_t expect_ns; /* engine time for which a tenant that has just left is expected back */
	struct weft_list stale;
	struct weft_list ended;
	struct weft_fault lost; /* what every job fails with once the engine is lost */
	uint32_t first_out;
	uint32_t nr_out;
	struct weft_slice slices[]; /* a ring of engine->depth */
};

/* Opens the engine that options->engine names. */
int weft_engine_open(const struct weft_fw_options *options, struct weft_engine **engine,
		     struct weft_fw_refusal *refusal);

/* weft_fw_create() on an engine that is already open, which it takes over if it succeeds. */
int weft_fw_adopt(struct weft_engine *engine, const struct weft_fw_options *options,
		  struct weft_fw **fw);

/* Whether @queue has a slice to start. */
void weft_queue_set_runnable(struct weft_fw *fw, struct weft_fw_queue *queue, bool runnable);
/* The runnable queue whose turn it is. There must be one. */
struct weft_fw_queue *weft_queue_pick(struct weft_fw *fw);
/* How long its next slice may be. */
uint64_t weft_queue_slice_ns(struct weft_fw *fw, const struct weft_fw_queue *queue);
/* Bills @queue and its tenants for engine time, or refunds it. */
void weft_queue_charge(struct weft_fw_queue *queue, int64_t ns);

static inline struct weft_edge *weft_job_edges(struct weft_fw_job *job)
{
	return (struct weft_edge *)(void *)&job->bindings[job->nr_regions];
}

static inline void weft_job_fail(struct weft_fw_job *job, uint32_t code, uint32_t command,
				 int64_t value)
{
	weft_fw_job_fail(job, &(struct weft_fault){ code, command, value });
}

#endif
