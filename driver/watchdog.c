// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The timer that bounds every wait for the firmware, and needs nothing from it to do so. */

#include <linux/moduleparam.h>

#include "device.h"
#include "link.h"
#include "recovery.h"
#include "schedule.h"

/* Checks are counted instead of time, so that a long pause of this machine counts as one. */
#define WEFT_CHECKS(ms) DIV_ROUND_UP_ULL(ms, WEFT_LINK_HEARTBEAT_MS)
/* How long calls wait for a new generation before the device is called offline. */
#define WEFT_RECOVERY_MS 3000
/* The most that the firmware gets for ending a job that is past its deadline. */
#define WEFT_GRACE_MS 10000u

static unsigned int weft_job_deadline_ms;
module_param_named(job_deadline_ms, weft_job_deadline_ms, uint, 0644);
MODULE_PARM_DESC(job_deadline_ms,
		 "Wall-clock time that a job may take (default: 12 times the firmware's timeout)");

u32 weft_watchdog_deadline_ms(const struct weft_device *wdev)
{
	/* Room for a job to use all its time on a shared engine. The firmware has no last word. */
	u32 automatic = clamp(12ull * wdev->info.job_timeout_ms, 30000ull, 3600000ull);

	return READ_ONCE(weft_job_deadline_ms) ?: automatic;
}

/* Makes sure that a check is due, if the device is waiting for the firmware. */
void weft_watchdog_arm(struct weft_device *wdev)
{
	if (delayed_work_pending(&wdev->watchdog.work))
		return;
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

static void weft_watchdog_check_ready(struct weft_device *wdev)
{
	u32 deadline_ms = weft_watchdog_deadline_ms(wdev);
	u32 grace = WEFT_CHECKS(clamp(deadline_ms, WEFT_LINK_WATCHDOG_MS, WEFT_GRACE_MS));
	u32 deadline = WEFT_CHECKS(deadline_ms);
	struct weft_watchdog *watchdog = &wdev->watchdog;

	if (weft_watchdog_sees_life(wdev) || !wdev->ring.nr_pending)
		watchdog->missed = 0;
	else
		watchdog->missed++;

	if (watchdog->missed >= WEFT_CHECKS(WEFT_LINK_WATCHDOG_MS))
		weft_recovery_give_up(wdev, WEFT_LOCAL_SILENT);
	else if (weft_ring_age(&wdev->ring) > deadline + grace ||
		 !weft_schedule_age(wdev, deadline, grace))
		weft_recovery_give_up(wdev, WEFT_LOCAL_STALLED);
	else
		weft_device_dispatch(wdev);
}

static void weft_watchdog_check(struct work_struct *work)
{
	struct weft_device *wdev = container_of(work, struct weft_device, watchdog.work.work);
	struct weft_watchdog *watchdog = &wdev->watchdog;

	/* The firmware may have died between writing something and ringing. */
	weft_device_service(wdev);

	weft_device_lock(wdev);
	watchdog->checks++;
	if (wdev->state == WEFT_STATE_READY)
		weft_watchdog_check_ready(wdev);
	else if (wdev->state == WEFT_STATE_RECOVERING &&
		 ++watchdog->missed >= WEFT_CHECKS(WEFT_RECOVERY_MS))
		weft_device_set_state(wdev, WEFT_STATE_OFFLINE);
	weft_watchdog_arm(wdev);
	weft_device_unlock(wdev);
}

void weft_watchdog_init(struct weft_device *wdev)
{
	INIT_DELAYED_WORK(&wdev->watchdog.work, weft_watchdog_check);
}
