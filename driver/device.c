// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A device: its state, its one lock, and the way from one firmware generation to the next. */

#include <linux/ctype.h>
#include <linux/dma-fence.h>

#include <drm/drm_drv.h>
#include <drm/drm_managed.h>
#include <drm/drm_print.h>

#include "device.h"
#include "link.h"
#include "schedule.h"

void weft_device_set_state(struct weft_device *wdev, enum weft_state state)
{
	lockdep_assert_held(&wdev->lock);

	WRITE_ONCE(wdev->state, state);
	weft_watchdog_restart(wdev);
	wake_up_all(&wdev->wait);
}

/*
 * Signals every fence, and then asks the firmware to stop. It may be frozen and carry on later, so
 * the memory of this generation is not reused until it announces another.
 */
static void weft_device_end_generation(struct weft_device *wdev, enum weft_state state, u32 code)
{
	wdev->epoch++;
	weft_schedule_fail_all(wdev, code);
	weft_ring_stop(&wdev->ring);
	weft_object_lose_all(wdev, code);
	weft_device_set_state(wdev, state);
}

void weft_device_lose_firmware(struct weft_device *wdev, const char *reason)
{
	drm_err_ratelimited(&wdev->drm, "firmware generation %u %s\n", wdev->ring.generation,
			    reason);
	weft_device_end_generation(wdev, WEFT_STATE_RECOVERING, WEFT_FAULT_WATCHDOG);
}

static void weft_device_begin_generation(struct weft_device *wdev, u32 generation)
{
	weft_object_free_dead(wdev);
	weft_ring_start(&wdev->ring, generation,
			list_empty(&wdev->objects) ? WEFT_LINK_START_FRESH : 0);
	weft_object_restore_all(wdev);
	weft_device_set_state(wdev, WEFT_STATE_READY);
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
		weft_device_lose_firmware(wdev, "broke the link protocol");
	weft_watchdog_arm(wdev);
}

static void weft_device_follow_firmware(struct weft_device *wdev)
{
	u32 generation = weft_ring_announced(&wdev->ring);
	bool changed = generation != wdev->ring.generation;

	if (wdev->state == WEFT_STATE_READY) {
		/* Replies from just before a restart are still good. */
		weft_ring_receive(&wdev->ring);
		if (changed)
			weft_device_lose_firmware(wdev, "has ended");
	}
	if (changed && generation)
		weft_device_begin_generation(wdev, generation);
	weft_device_dispatch(wdev);
}

/* Acts on all that the firmware has written. A transport calls this when its doorbell rings. */
void weft_device_service(struct weft_device *wdev)
{
	bool cookie = dma_fence_begin_signalling();

	mutex_lock(&wdev->lock);
	if (wdev->state != WEFT_STATE_UNPLUGGED)
		weft_device_follow_firmware(wdev);
	mutex_unlock(&wdev->lock);
	dma_fence_end_signalling(cookie);
}

static void weft_device_service_work(struct work_struct *work)
{
	weft_device_service(container_of(work, struct weft_device, service_work));
}

/* Takes the lock once the firmware is ready, waiting out a recovery. On failure it is not held. */
int weft_device_lock_ready(struct weft_device *wdev, bool nonblock)
{
	for (;;) {
		enum weft_state state;

		mutex_lock(&wdev->lock);
		state = wdev->state;
		if (state == WEFT_STATE_READY)
			return 0;
		mutex_unlock(&wdev->lock);

		if (state != WEFT_STATE_RECOVERING)
			return state == WEFT_STATE_OFFLINE ? -EIO : -ENODEV;
		if (nonblock)
			return -EBUSY;
		if (wait_event_interruptible(wdev->wait, READ_ONCE(wdev->state) != state))
			return -ERESTARTSYS;
	}
}

/* Has @garbage freed outside the lock. That may happen at once, on another processor. */
void weft_device_discard(struct weft_device *wdev, struct weft_garbage *garbage)
{
	if (llist_add(&garbage->node, &wdev->garbage))
		queue_work(system_unbound_wq, &wdev->garbage_work);
}

static void weft_device_garbage_work(struct work_struct *work)
{
	struct weft_device *wdev = container_of(work, struct weft_device, garbage_work);
	struct llist_node *all = llist_del_all(&wdev->garbage);
	struct weft_garbage *garbage, *next;

	llist_for_each_entry_safe(garbage, next, all, node) {
		garbage->free(garbage);
		cond_resched();
	}
}

static bool weft_device_drained(struct weft_device *wdev)
{
	return !atomic_read(&wdev->nr_dying) || READ_ONCE(wdev->state) != WEFT_STATE_READY;
}

/*
 * Freeing lags behind the call that asks for it. A caller that has run out of something waits here
 * and tries once more, so that it can reuse what it has just given up.
 */
void weft_device_drain(struct weft_device *wdev)
{
	/* Wait for whoever has signalled a job's fence to discard the job as well. */
	mutex_lock(&wdev->lock);
	mutex_unlock(&wdev->lock);

	flush_work(&wdev->garbage_work);
	wait_event_killable_timeout(wdev->wait, weft_device_drained(wdev),
				    msecs_to_jiffies(WEFT_LINK_WATCHDOG_MS));
}

static void weft_device_release(struct drm_device *drm, void *unused)
{
	struct weft_device *wdev = to_weft_device(drm);

	/* Freeing one thing can discard another. */
	while (flush_work(&wdev->garbage_work))
		;
	destroy_workqueue(wdev->workqueue);
	drm_mm_takedown(&wdev->heap);
	for (int kind = 0; kind < WEFT_NR_OBJECT_KINDS; kind++)
		ida_destroy(&wdev->ids[kind]);
	mutex_destroy(&wdev->heap_lock);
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
	wdev->workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_MEM_RECLAIM | WQ_HIGHPRI, 0);
	if (!wdev->workqueue)
		return ERR_PTR(-ENOMEM);

	wdev->info.link = link->type;
	wdev->info.link_version = WEFT_LINK_VERSION;
	wdev->info.shared_memory = link->heap_size;

	mutex_init(&wdev->lock);
	wdev->epoch = 1;
	weft_ring_init(&wdev->ring, link);
	weft_watchdog_init(wdev);
	INIT_LIST_HEAD(&wdev->objects);
	INIT_LIST_HEAD(&wdev->busy_queues);
	init_waitqueue_head(&wdev->wait);
	for (int kind = 0; kind < WEFT_NR_OBJECT_KINDS; kind++)
		ida_init(&wdev->ids[kind]);
	mutex_init(&wdev->heap_lock);
	drm_mm_init(&wdev->heap, WEFT_LINK_HEAP_OFFSET, link->heap_size);
	INIT_WORK(&wdev->service_work, weft_device_service_work);
	init_llist_head(&wdev->garbage);
	INIT_WORK(&wdev->garbage_work, weft_device_garbage_work);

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
	memcpy(info->firmware_release, firmware->release, sizeof(info->firmware_release));
	memcpy(&wdev->engine, &firmware->engine, sizeof(wdev->engine));
	weft_tidy_string(info->firmware_release, sizeof(info->firmware_release));
	weft_tidy_string(wdev->engine.name, sizeof(wdev->engine.name));
	weft_tidy_string(wdev->engine.target, sizeof(wdev->engine.target));
}

/* After this, nothing but drm_dev_enter() sections touches the link. */
static void weft_device_disconnect(struct weft_device *wdev)
{
	bool cookie = dma_fence_begin_signalling();

	mutex_lock(&wdev->lock);
	weft_device_end_generation(wdev, WEFT_STATE_UNPLUGGED, WEFT_FAULT_UNPLUGGED);
	weft_object_free_dead(wdev);
	mutex_unlock(&wdev->lock);
	dma_fence_end_signalling(cookie);

	cancel_delayed_work_sync(&wdev->watchdog.work);
	cancel_work_sync(&wdev->service_work);
}

/* Shakes hands with the firmware and makes the node. The doorbell must already be served. */
int weft_device_register(struct weft_device *wdev)
{
	int err;

	/* An earlier driver, or an earlier boot of this machine, may have left work running. */
	mutex_lock(&wdev->lock);
	weft_ring_stop(&wdev->ring);
	weft_device_set_state(wdev, WEFT_STATE_RECOVERING);
	mutex_unlock(&wdev->lock);

	wait_event(wdev->wait, READ_ONCE(wdev->state) != WEFT_STATE_RECOVERING);
	if (READ_ONCE(wdev->state) != WEFT_STATE_READY) {
		drm_err(&wdev->drm, "the firmware does not answer\n");
		err = -ETIMEDOUT;
		goto err_disconnect;
	}

	weft_device_read_description(wdev);
	err = drm_dev_register(&wdev->drm, 0);
	if (err)
		goto err_disconnect;

	drm_info(&wdev->drm, "firmware %s, engine %s (%s), %llu MiB shared\n",
		 wdev->info.firmware_release, wdev->engine.name, wdev->engine.target,
		 wdev->info.shared_memory >> 20);
	return 0;

err_disconnect:
	weft_device_disconnect(wdev);
	return err;
}

void weft_device_unplug(struct weft_device *wdev)
{
	/* Fences come first, because taking mappings away can wait for them. */
	weft_device_disconnect(wdev);
	drm_dev_unplug(&wdev->drm);
}
