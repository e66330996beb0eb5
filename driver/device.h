/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A device: its state, its one lock, and the freeing of what that lock kept from being freed. */
#ifndef WEFT_DEVICE_H
#define WEFT_DEVICE_H

#include <linux/cleanup.h>
#include <linux/dma-fence.h>
#include <linux/idr.h>
#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/wait.h>

#include <drm/drm_device.h>
#include <drm/drm_mm.h>

#include "object.h"
#include "ring.h"
#include "tenant.h"
#include "watchdog.h"
#include "weft_accel.h"

enum weft_state {
	WEFT_STATE_UNPLUGGED, /* the link must not be touched; also the state before registering */
	WEFT_STATE_READY = DRM_WEFT_STATE_READY,
	WEFT_STATE_RECOVERING = DRM_WEFT_STATE_RECOVERING,
	WEFT_STATE_OFFLINE = DRM_WEFT_STATE_OFFLINE,
};

/**
 * struct weft_device - one accel node
 * @drm: the DRM device
 * @info: the parts of the description that never change
 * @engine: the firmware's engine
 * @lock: protects @state to @busy_queues, and all objects, queues and jobs. Fences are signalled
 *	under it, so its holder must not allocate, touch user memory or take a dma_resv lock.
 * @lock_cookie: ends the signalling section of the holder of @lock
 * @state: see enum drm_weft_state
 * @epoch: 1 plus the number of generations lost; unlike theirs, a value that never comes back
 * @quiet: no generation that was lost can still touch memory
 * @coredump: what the last loss looked like
 * @ring: the link protocol
 * @watchdog: its timer
 * @objects: every struct weft_object that has been sent to the firmware, oldest first
 * @busy_queues: the queues that have jobs, those served longest ago first
 * @wait: woken when @state, @quiet or @nr_freed changes
 * @nr_destroyed: objects that their owners have let go of, ever
 * @nr_freed: of those, the ones whose resources are free again
 * @tenants: who shares the device
 * @import_lock: protects @importer
 * @importer: the tenant for which a dma-buf is being imported
 * @ids: link ids, per kind of object
 * @heap_lock: protects @heap and @heap_used
 * @heap: the addresses of shared buffers
 * @heap_used: bytes taken from @heap
 * @workqueue: for the work that signals fences
 * @service_work: calls weft_device_service() for those who cannot take @lock
 * @recovery_work: the part of recovery that comes after signalling
 * @garbage: what @garbage_work has to free
 * @garbage_work: frees outside @lock, since dropping a reference may need it
 */
struct weft_device {
	struct drm_device drm;
	struct drm_weft_device_info info;
	struct weft_engine_desc engine;

	struct mutex lock; /* see above */
	bool lock_cookie;
	enum weft_state state;
	u64 epoch;
	bool quiet;
	struct weft_coredump *coredump;
	struct weft_ring ring;
	struct weft_watchdog watchdog;
	struct list_head objects;
	struct list_head busy_queues;

	wait_queue_head_t wait;
	atomic64_t nr_destroyed;
	atomic64_t nr_freed;
	struct weft_tenants tenants;
	struct mutex import_lock; /* see above */
	struct weft_tenant *importer;
	struct ida ids[WEFT_NR_OBJECT_KINDS];

	struct mutex heap_lock; /* see above */
	struct drm_mm heap;
	u64 heap_used;

	struct workqueue_struct *workqueue;
	struct work_struct service_work;
	struct work_struct recovery_work;
	struct llist_head garbage;
	struct delayed_work garbage_work;
};

static inline struct weft_device *to_weft_device(struct drm_device *drm)
{
	return container_of(drm, struct weft_device, drm);
}

static inline bool weft_device_is_local(const struct weft_device *wdev)
{
	return wdev->info.link == DRM_WEFT_LINK_LOCAL;
}

/* Any holder may signal fences, its own or other drivers', so each is a signalling section. */
static inline void weft_device_lock(struct weft_device *wdev)
{
	bool cookie = dma_fence_begin_signalling();

	mutex_lock(&wdev->lock);
	wdev->lock_cookie = cookie;
}

static inline void weft_device_unlock(struct weft_device *wdev)
{
	bool cookie = wdev->lock_cookie;

	mutex_unlock(&wdev->lock);
	dma_fence_end_signalling(cookie);
}

DEFINE_GUARD(weft_device, struct weft_device *, weft_device_lock(_T), weft_device_unlock(_T))

extern const struct drm_driver weft_drm_driver;

/* For transports. */
struct weft_device *weft_device_create(struct device *parent, struct weft_link *link);
int weft_device_register(struct weft_device *wdev);
void weft_device_unplug(struct weft_device *wdev);
void weft_device_service(struct weft_device *wdev);

int weft_device_lock_if_ready(struct weft_device *wdev);
int weft_device_wait_recovery(struct weft_device *wdev);
int weft_device_lock_ready(struct weft_device *wdev);
void weft_device_discard(struct weft_device *wdev, struct weft_garbage *garbage);
void weft_device_discard_lazily(struct weft_device *wdev, struct weft_garbage *garbage);
void weft_device_drain(struct weft_device *wdev);

/* With the lock held. */
void weft_device_dispatch(struct weft_device *wdev);
void weft_device_set_state(struct weft_device *wdev, enum weft_state state);

#endif
