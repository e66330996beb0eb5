/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The timer that bounds every wait for the firmware, and needs nothing from it to do so. */
#ifndef WEFT_WATCHDOG_H
#define WEFT_WATCHDOG_H

#include <linux/workqueue.h>

struct weft_device;

/**
 * struct weft_watchdog - protected by the device's lock
 * @work: the next check. None is due while the device is idle or offline.
 * @heartbeat: the firmware's heartbeat at the last check
 * @head: the reply ring's head at the last check
 * @checks: how many there have been
 * @missed: checks in a row that found no sign of life
 */
struct weft_watchdog {
	struct delayed_work work;
	u32 heartbeat;
	u32 head;
	unsigned int checks;
	unsigned int missed;
};

void weft_watchdog_init(struct weft_device *wdev);
u32 weft_watchdog_deadline_ms(const struct weft_device *wdev);
void weft_watchdog_arm(struct weft_device *wdev);
void weft_watchdog_restart(struct weft_device *wdev);

#endif
