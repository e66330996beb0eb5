// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A device: its state, its one lock, and the freeing of what that lock kept from being freed. */

#include <linux/ctype.h>

#include <drm/drm_drv.h>
#include <drm/drm_managed.h>
#include <drm/drm_print.h>

#include "debug.h"
#include "device.h"
#include "link.h"
#include "recovery.h"
#include "schedule.h"

/* How long jobs that have ended are left to pile up, to be freed together. */
#define WEFT_GARBAGE_MS 10

void weft_device_set_state(struct weft_device *wdev, enum weft_state state)
{
	lockdep_assert_held(&wdev->lock);

	WRITE_ONCE(wdev->state, state);
	weft_watchdog_restart(wdev);
	wake_up_all(&wdev->wait);
}

/* Sends whatever can be sent. */
void weft_device_dispatch(struct weft_device *wdev)
{
	lockdep_assert_held(&wdev->lock);

	if (wdev->state != WEFT_STATE_READY)
		return;

	weft_ring_send_backlog(&wdev->ring);
	weft_schedule_run(wdev);
	weft_ring_publish(&wdev->ring);
	if (wdev->ring.broken)
		weft_recovery_give_up(wdev, WEFT_LOCAL_PROTOCOL);
	weft_watchdog_arm(wdev);
}

static void weft_device_follow_firmware(struct weft_device *wdev)
{
	u32 generation = weft_ring_announced(&wdev->ring);

	/* Replies from just before a restart are still good. */
	if (wdev->state == WEFT_STATE_READY)
		weft_ring_receive(&wdev->ring);
	if (generation != wdev->ring.generation)
		weft_recovery_follow(wdev, generation);
	weft_device_dispatch(wdev);
}

/* Acts on all that the firmware has written. A transport calls this when its doorbell rings. */
void weft_device_service(struct weft_device *wdev)
{
	weft_device_lock(wdev);
	if (wdev->state != WEFT_STATE_UNPLUGGED)
		weft_device_follow_firmware(wdev);
	weft_device_unlock(wdev);
}

static void weft_device_service_work(struct work_struct *work)
{
	weft_device_service(container_of(work, struct weft_device, service_work));
}

/* Takes the lock if the firmware is ready. Fails with -EBUSY while the device is recovering. */
int weft_device_lock_if_ready(struct weft_device *wdev)
{
	enum weft_state state;

	weft_device_lock(wdev);
	state = wdev->state;
	if (state == WEFT_STATE_READY)
		return 0;
	weft_device_unlock(wdev);

	if (state == WEFT_STATE_RECOVERING)
		return -EBUSY;
	return state == WEFT_STATE_OFFLINE ? -EIO : -ENODEV;
}

int weft_device_wait_recovery(struct weft_device *wdev)
{
	return wait_event_interruptible(wdev->wait,
					READ_ONCE(wdev->state) != WEFT_STATE_RECOVERING);
}

/* Takes the lock once the firmware is ready, waiting out a recovery. On failure it is not held. */
int weft_device_lock_ready(struct weft_device *wdev)
{
	int err;

	while ((err = weft_device_lock_if_ready(wdev)) == -EBUSY)
		if (weft_device_wait_recovery(wdev))
			return -ERESTARTSYS;
	return err;
}

/* Has @garbage freed outside the lock. That may happen at once, on another processor. */
void weft_device_discard(struct weft_device *wdev, struct weft_garbage *garbage)
{
	llist_add(&garbage->node, &wdev->garbage);
	mod_delayed_work(system_unbound_wq, &wdev->garbage_work, 0);
}

/* The same, for what is so frequent that waking a thread each time would cost more than it. */
void weft_device_discard_lazily(struct weft_device *wdev, struct weft_garbage *garbage)
{
	if (llist_add(&garbage->node, &wdev->garbage))
		queue_delayed_work(system_unbound_wq, &wdev->garbage_work,
				   msecs_to_jiffies(WEFT_GARBAGE_MS));
}

static void weft_device_garbage_work(struct work_struct *work)
{
	struct weft_device *wdev = container_of(work, struct weft_device, garbage_work.work);
	struct llist_node *all = llist_reverse_order(llist_del_all(&wdev->garbage));
	struct weft_garbage *garbage, *next;

	llist_for_each_entry_safe(garbage, next, all, node) {
		garbage->free(garbage);
		cond_resched();
	}
}

static bool weft_device_has_freed(struct weft_device *wdev, s64 count)
{
	return atomic64_read(&wdev->nr_freed) >= count ||
	       READ_ONCE(wdev->state) != WEFT_STATE_READY;
}

/* Waits until what has been let go of so far is free, but not for what others let go of later. */
void weft_device_drain(struct weft_device *wdev)
{
	/* Wait for whoever has signalled a job's fence to discard the job as well. */
	weft_device_lock(wdev);
	weft_device_unlock(wdev);
	flush_delayed_work(&wdev->garbage_work);

	/* Twice, because freeing a program lets go of its buffer. */
	for (int round = 0; round < 2; round++) {
		s64 count = atomic64_read(&wdev->nr_destroyed);

		wait_event_killable_timeout(wdev->wait, weft_device_has_freed(wdev, count),
					    msecs_to_jiffies(WEFT_LINK_WATCHDOG_MS));
		flush_delayed_work(&wdev->garbage_work);
	}
}

static void weft_device_release(struct drm_device *drm, void *unused)
{
	struct weft_device *wdev = to_weft_device(drm);

	/* Freeing one thing can discard another. */
	while (flush_delayed_work(&wdev->garbage_work))
		;
	weft_tenants_fini(&wdev->tenants);
	destroy_workqueue(wdev->workqueue);
	drm_mm_takedown(&wdev->heap);
	for (int kind = 0; kind < WEFT_NR_OBJECT_KINDS; kind++)
		ida_destroy(&wdev->ids[kind]);
	mutex_destroy(&wdev->heap_lock);
	mutex_destroy(&wdev->import_lock);
	mutex_destroy(&wdev->lock);
}

/* The device lives until @parent is unbound and the last file is closed. */
struct weft_device *weft_device_create(struct device *parent, struct weft_link *link)
{
	struct weft_device *wdev;
	int err;

	wdev = devm_drm_dev_alloc(parent, &weft_drm_driver, struct weft_device, drm);
	if (IS_ERR(wdev))
		return wdev;
	wdev->coredump = drmm_kzalloc(&wdev->drm, sizeof(*wdev->coredump), GFP_KERNEL);
	if (!wdev->coredump)
		return ERR_PTR(-ENOMEM);
	wdev->workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_MEM_RECLAIM | WQ_HIGHPRI, 0);
	if (!wdev->workqueue)
		return ERR_PTR(-ENOMEM);

	wdev->info.link = link->type;
	wdev->info.link_version = WEFT_LINK_VERSION;
	wdev->info.shared_memory = link->heap_size;
	if (weft_device_is_local(wdev))
		wdev->info.features = DRM_WEFT_FEATURE_USERPTR | DRM_WEFT_FEATURE_IMPORT;

	mutex_init(&wdev->lock);
	weft_recovery_init(wdev);
	weft_ring_init(&wdev->ring, link);
	weft_watchdog_init(wdev);
	INIT_LIST_HEAD(&wdev->objects);
	INIT_LIST_HEAD(&wdev->busy_queues);
	init_waitqueue_head(&wdev->wait);
	weft_tenants_init(&wdev->tenants);
	mutex_init(&wdev->import_lock);
	for (int kind = 0; kind < WEFT_NR_OBJECT_KINDS; kind++)
		ida_init(&wdev->ids[kind]);
	mutex_init(&wdev->heap_lock);
	drm_mm_init(&wdev->heap, WEFT_LINK_HEAP_OFFSET, link->heap_size);
	INIT_WORK(&wdev->service_work, weft_device_service_work);
	init_llist_head(&wdev->garbage);
	INIT_DELAYED_WORK(&wdev->garbage_work, weft_device_garbage_work);

	err = drmm_add_action_or_reset(&wdev->drm, weft_device_release, NULL);
	return err ? ERR_PTR(err) : wdev;
}

/* Makes a string of the firmware's safe to print. */
static void weft_tidy_string(char *string, size_t size)
{
	string[size - 1] = '\0';
	for (; *string; string++)
		if (!isascii(*string) || !isprint(*string))
			*string = '?';
}

static void weft_device_read_description(struct weft_device *wdev)
{
	struct weft_link_firmware *firmware = &wdev->ring.link->control->firmware;
	struct drm_weft_device_info *info = &wdev->info;

	info->job_timeout_ms = READ_ONCE(firmware->job_timeout_ms);
	memcpy(info->firmware_version, firmware->release, sizeof(info->firmware_version));
	memcpy(&wdev->engine, &firmware->engine, sizeof(wdev->engine));
	weft_tidy_string(info->firmware_version, sizeof(info->firmware_version));
	weft_tidy_string(wdev->engine.name, sizeof(wdev->engine.name));
	weft_tidy_string(wdev->engine.target, sizeof(wdev->engine.target));
}

/* Shakes hands with the firmware and makes the node. The doorbell must already be served. */
int weft_device_register(struct weft_device *wdev)
{
	int err;

	/* An earlier driver, or an earlier boot of this machine, may have left work running. */
	weft_device_lock(wdev);
	weft_ring_stop(&wdev->ring);
	weft_device_set_state(wdev, WEFT_STATE_RECOVERING);
	weft_device_unlock(wdev);

	wait_event(wdev->wait, READ_ONCE(wdev->state) != WEFT_STATE_RECOVERING);
	if (READ_ONCE(wdev->state) != WEFT_STATE_READY) {
		drm_err(&wdev->drm, "the firmware does not answer\n");
		err = -ETIMEDOUT;
		goto err_disconnect;
	}

	scoped_guard(weft_device, wdev)
		weft_device_read_description(wdev);
	err = drm_dev_register(&wdev->drm, 0);
	if (err)
		goto err_disconnect;
	weft_debugfs_register(wdev);

	drm_info(&wdev->drm, "firmware %s, engine %s (%s), %llu MiB shared\n",
		 wdev->info.firmware_version, wdev->engine.name, wdev->engine.target,
		 wdev->info.shared_memory >> 20);
	return 0;

err_disconnect:
	weft_recovery_disconnect(wdev);
	return err;
}

void weft_device_unplug(struct weft_device *wdev)
{
	/* Fences come first, because taking mappings away can wait for them. */
	weft_recovery_disconnect(wdev);
	drm_dev_unplug(&wdev->drm);
	wake_up_all(&wdev->wait);
}
