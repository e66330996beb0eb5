// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The way from one firmware generation to the next.
 *
 * A firmware that has stopped answering may only be frozen, and carry on later. So the driver
 *
 *   1. signals every fence, which must depend on nothing else;
 *   2. revokes the firmware's access, which can wait for fences and so cannot come first. The PCI
 *      link cannot revoke, and relies on the firmware's word: a new generation;
 *   3. and only then, when the device is quiet, frees memory and starts jobs again.
 */

#include <drm/drm_drv.h>
#include <drm/drm_print.h>

#include "debug.h"
#include "device.h"
#include "ioctl.h"
#include "link.h"
#include "recovery.h"
#include "schedule.h"

static void weft_recovery_signal(struct weft_device *wdev, enum weft_state state, u32 code)
{
	/* First, for those who have seen a fence and then ask. */
	WRITE_ONCE(wdev->quiet, false);
	weft_schedule_fail_all(wdev, code);
	weft_ring_stop(&wdev->ring);
	weft_object_lose_all(wdev, code);
	/* The owners of requests that were never answered may free them once they see this. */
	smp_store_release(&wdev->epoch, wdev->epoch + 1);
	weft_device_set_state(wdev, state);
}

static void weft_recovery_reuse(struct weft_device *wdev)
{
	WRITE_ONCE(wdev->quiet, true);
	weft_object_free_dead(wdev);
	wake_up_all(&wdev->wait);
}

static void weft_recovery_revoke(struct weft_device *wdev)
{
	struct weft_link *link = wdev->ring.link;

	if (!link->ops->revoke)
		return;
	link->ops->revoke(link);
	guard(weft_device)(wdev);
	weft_recovery_reuse(wdev);
}

static void weft_recovery_work(struct work_struct *work)
{
	struct weft_device *wdev = container_of(work, struct weft_device, recovery_work);

	weft_recovery_revoke(wdev);
	/* A new generation may have been waiting for that. */
	weft_device_service(wdev);
	weft_coredump_publish(wdev);
}

/* A PCI device that has been pulled out reads as ones or zeros, before the driver is told. */
static bool weft_recovery_link_vanished(struct weft_device *wdev)
{
	return !weft_device_is_local(wdev) &&
	       READ_ONCE(wdev->ring.link->control->firmware.magic) != WEFT_LINK_MAGIC;
}

static void weft_recovery_begin(struct weft_device *wdev, const char *reason)
{
	u32 code = weft_recovery_link_vanished(wdev) ? WEFT_FAULT_UNPLUGGED : WEFT_FAULT_WATCHDOG;

	/* First, so that whoever sees a fence fail finds the reason in the log. */
	drm_err_ratelimited(&wdev->drm, "firmware generation %u %s\n", wdev->ring.generation,
			    reason);
	weft_coredump_capture(wdev, reason);
	weft_recovery_signal(wdev, WEFT_STATE_RECOVERING, code);
	queue_work(system_unbound_wq, &wdev->recovery_work);
}

/* Ends the generation of a device that is ready. */
void weft_recovery_give_up(struct weft_device *wdev, enum weft_local_reason reason)
{
	static const char *const reasons[] = {
		[WEFT_LOCAL_SILENT] = "stopped answering",
		[WEFT_LOCAL_STALLED] = "left a request unanswered",
		[WEFT_LOCAL_PROTOCOL] = "broke the link protocol",
	};
	struct weft_link *link = wdev->ring.link;

	weft_recovery_begin(wdev, reasons[reason]);
	if (link->ops->report)
		link->ops->report(link, wdev->ring.generation, reason);
}

/* Moves on to the generation that the firmware has announced in place of the driver's. */
void weft_recovery_follow(struct weft_device *wdev, u32 generation)
{
	struct weft_link *link = wdev->ring.link;

	if (wdev->state == WEFT_STATE_READY)
		weft_recovery_begin(wdev, "has ended");
	if (!generation || weft_recovery_link_vanished(wdev) || (link->ops->revoke && !wdev->quiet))
		return;

	weft_recovery_reuse(wdev);
	if (link->ops->grant)
		link->ops->grant(link);
	weft_ring_start(&wdev->ring, generation,
			list_empty(&wdev->objects) ? WEFT_LINK_START_FRESH : 0);
	weft_object_restore_all(wdev);
	weft_device_set_state(wdev, WEFT_STATE_READY);
}

/* Ends the last generation. After this, nothing but drm_dev_enter() sections touches the link. */
void weft_recovery_disconnect(struct weft_device *wdev)
{
	weft_device_lock(wdev);
	weft_recovery_signal(wdev, WEFT_STATE_UNPLUGGED, WEFT_FAULT_UNPLUGGED);
	weft_device_unlock(wdev);

	cancel_delayed_work_sync(&wdev->watchdog.work);
	cancel_work_sync(&wdev->service_work);
	flush_work(&wdev->recovery_work);
	weft_recovery_revoke(wdev);

	/* On the PCI link, the next driver to use this memory begins by stopping the firmware. */
	guard(weft_device)(wdev);
	weft_object_free_dead(wdev);
}

void weft_recovery_init(struct weft_device *wdev)
{
	wdev->epoch = 1;
	wdev->quiet = true;
	INIT_WORK(&wdev->recovery_work, weft_recovery_work);
}

static bool weft_recovery_settled(struct weft_device *wdev)
{
	return READ_ONCE(wdev->quiet) || drm_dev_is_unplugged(&wdev->drm);
}

int weft_wait_reset_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct weft_device *wdev = to_weft_device(drm);
	struct drm_weft_wait_reset *args = data;
	long ret;

	if (args->flags || args->pad)
		return -EINVAL;
	ret = wait_event_interruptible_timeout(wdev->wait, weft_recovery_settled(wdev),
					       weft_deadline_jiffies(args->deadline_ns));
	if (ret <= 0)
		return ret ?: -ETIME;
	return READ_ONCE(wdev->state) == WEFT_STATE_UNPLUGGED ? -ENODEV : 0;
}
