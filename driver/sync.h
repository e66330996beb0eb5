/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a struct drm_weft_sync becomes: a fence to wait for, or a syncobj to signal. */
#ifndef WEFT_SYNC_H
#define WEFT_SYNC_H

#include <linux/types.h>

struct drm_file;
struct drm_weft_sync;

/**
 * struct weft_dependency - something that a job waits for
 * @fence: a reference to any driver's fence
 * @batch: it is a struct weft_fence, and a failure earlier in its batch counts too
 */
struct weft_dependency {
	struct dma_fence *fence;
	bool batch;
};

int weft_dependency_init(struct weft_dependency *dependency, struct drm_file *file,
			 const struct drm_weft_sync *sync);
bool weft_dependency_failed(const struct weft_dependency *dependency);

/**
 * struct weft_signal - a syncobj that is to get a job's fence
 * @syncobj: a reference to it
 * @point: on a timeline, the point; otherwise 0
 * @chain: on a timeline, the point's link, until it is installed
 */
struct weft_signal {
	struct drm_syncobj *syncobj;
	u64 point;
	struct dma_fence_chain *chain;
};

int weft_signal_init(struct weft_signal *signal, struct drm_file *file,
		     const struct drm_weft_sync *sync);
void weft_signal_install(struct weft_signal *signal, struct dma_fence *fence);
void weft_signal_fini(struct weft_signal *signal);

#endif
