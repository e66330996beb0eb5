// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What a struct drm_weft_sync becomes: a fence to wait for, or a syncobj to signal. */

#include <linux/dma-fence-array.h>
#include <linux/dma-fence-chain.h>
#include <linux/sync_file.h>

#include <drm/drm_file.h>
#include <drm/drm_syncobj.h>

#include "fence.h"
#include "status.h"
#include "sync.h"
#include "weft_accel.h"

static bool weft_sync_is_syncobj(const struct drm_weft_sync *sync)
{
	return sync->type == (sync->point ? DRM_WEFT_SYNC_TIMELINE : DRM_WEFT_SYNC_BINARY);
}

int weft_dependency_init(struct weft_dependency *dependency, struct drm_file *file,
			 const struct drm_weft_sync *sync)
{
	struct weft_fence *fence;

	if (sync->flags || sync->pad)
		return -EINVAL;
	/* This refuses a point that has no fence yet, which nothing promises to signal. */
	if (weft_sync_is_syncobj(sync))
		return drm_syncobj_find_fence(file, sync->handle, sync->point, 0,
					      &dependency->fence);
	if (sync->type == DRM_WEFT_SYNC_FILE && !sync->point) {
		dependency->fence = sync_file_get_fence(sync->handle);
		return dependency->fence ? 0 : -EINVAL;
	}
	if (sync->type != DRM_WEFT_SYNC_JOB && sync->type != DRM_WEFT_SYNC_BATCH)
		return -EINVAL;

	fence = weft_status_lookup(file->driver_priv, sync->handle, sync->point);
	if (!fence)
		return -ENOENT;
	dependency->fence = &fence->base;
	dependency->batch = sync->type == DRM_WEFT_SYNC_BATCH;
	return 0;
}

/* For a dependency that has signalled. */
bool weft_dependency_failed(const struct weft_dependency *dependency)
{
	struct dma_fence *fence = dependency->fence, *part;
	unsigned int index;

	if (dependency->batch) {
		struct weft_fence *own = container_of(fence, struct weft_fence, base);

		return weft_fence_status(own, true).fault.code != WEFT_FAULT_NONE;
	}
	/* A timeline point does not take on the error of the fence inside it. */
	fence = dma_fence_chain_contained(fence);
	/* Nor does a merged fence, unless something waited for it before its parts signalled. */
	dma_fence_array_for_each(part, index, fence)
		if (dma_fence_get_status(part) < 0)
			return true;
	return false;
}

/* @signal must be zeroed, and needs weft_signal_fini() even if this fails. */
int weft_signal_init(struct weft_signal *signal, struct drm_file *file,
		     const struct drm_weft_sync *sync)
{
	if (sync->flags || sync->pad || !weft_sync_is_syncobj(sync))
		return -EINVAL;
	signal->syncobj = drm_syncobj_find(file, sync->handle);
	if (!signal->syncobj)
		return -ENOENT;

	signal->point = sync->point;
	if (!signal->point)
		return 0;
	signal->chain = dma_fence_chain_alloc();
	return signal->chain ? 0 : -ENOMEM;
}

void weft_signal_install(struct weft_signal *signal, struct dma_fence *fence)
{
	if (signal->chain)
		drm_syncobj_add_point(signal->syncobj, signal->chain, fence, signal->point);
	else
		drm_syncobj_replace_fence(signal->syncobj, fence);
	signal->chain = NULL;
}

void weft_signal_fini(struct weft_signal *signal)
{
	dma_fence_chain_free(signal->chain);
	if (signal->syncobj)
		drm_syncobj_put(signal->syncobj);
}
