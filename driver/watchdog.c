// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The timer that gives up on a silent firmware, and needs nothing from it to do so. */

#include <linux/dma-fence.h>

#include "device.h"
#include "link.h"

/* Checks are counted instead of time, so that a long pause of this machine counts as one. */
#define WEFT_WATCHDOG_CHECKS (WEFT_LINK_WATCHDOG_MS / WEFT_LINK_HEARTBEAT_MS)
/* How long calls wait for a new generation before the device is called offline. */
#define WEFT_RECOVERY_CHECKS (3000 / WEFT_LINK_HEARTBEAT_MS)

/* Makes sure that a check is due, if the device is waiting for the firmware. */
void weft_watchdog_arm(struct weft_device *wdev)
{
	if (wdev->ring.nr_pending || wdev->state == WEFT_STATE_RECOVERING)
		queue_delayed_work(wdev->workqueue, &wdev->watchdog.work,
				   msecs_to_jiffies(WEFT_LINK_HEARTBEAT_MS));
}

/* Starts counting afresh, after a change of state. */
void weft_watchdog_restart(struct weft_device *wdev)
{
	wdev->watchdog.missed = 0;
	weft_watchdog_arm(wdev);
}

static bool weft_watchdog_sees_life(struct weft_device *wdev)
{
	struct weft_watchdog *watchdog = &wdev->watchdog;
	u32 heartbeat = READ_ONCE(wdev->ring.link->control->firmware.heartbeat);
	bool changed = heartbeat != watchdog->heartbeat || wdev->ring.head != watchdog->head;

	watchdog->heartbeat = heartbeat;
	watchdog->head = wdev->ring.head;
	return changed;
}

static void weft_watchdog_check(struct work_struct *work)
{
	struct weft_device *wdev = container_of(work, struct weft_device, watchdog.work.work);
	struct weft_watchdog *watchdog = &wdev->watchdog;
	bool cookie;

	/* The firmware may have died between writing something and ringing. */
	weft_device_service(wdev);

	cookie = dma_fence_begin_signalling();
	mutex_lock(&wdev->lock);
	if (wdev->state == WEFT_STATE_READY) {
		if (weft_watchdog_sees_life(wdev) || !wdev->ring.nr_pending)
			watchdog->missed = 0;
		else if (++watchdog->missed >= WEFT_WATCHDOG_CHECKS)
			weft_device_lose_firmware(wdev, "stopped answering");
	} else if (wdev->state == WEFT_STATE_RECOVERING) {
		if (++watchdog->missed >= WEFT_RECOVERY_CHECKS)
			weft_device_set_state(wdev, WEFT_STATE_OFFLINE);
	}
	weft_watchdog_arm(wdev);
	mutex_unlock(&wdev->lock);
	dma_fence_end_signalling(cookie);
}

void weft_watchdog_init(struct weft_device *wdev)
{
	INIT_DELAYED_WORK(&wdev->watchdog.work, weft_watchdog_check);
}
