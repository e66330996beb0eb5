/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A job's dma_fence, which also carries its status and may outlive the job, file and device. */
#ifndef WEFT_FENCE_H
#define WEFT_FENCE_H

#include <linux/dma-fence.h>

#include "weft_cmd.h"

/* How a job or a batch ended: see struct drm_weft_wait. */
struct weft_status {
	struct weft_fault fault;
	u64 fault_seq;
	u64 start_ns;
	u64 end_ns;
	u64 busy_ns;
};

/**
 * struct weft_fence - a fence. It points to nothing else of the driver's, and pins the module.
 * @base: the dma_fence, whose sequence number is the job's
 * @lock: the lock of @base, which also protects the statuses
 * @job: the job's status
 * @batch: the status of the job together with those before it in its batch
 */
struct weft_fence {
	struct dma_fence base;
	spinlock_t lock; /* see above */
	struct weft_status job;
	struct weft_status batch;
};

int weft_fault_errno(u32 code);

void weft_fence_init(struct weft_fence *fence, u64 timeline, u64 seq);
void weft_fence_signal(struct weft_fence *fence, const struct weft_status *job,
		       const struct weft_status *batch);
struct weft_status weft_fence_status(struct weft_fence *fence, bool batch);

#endif
