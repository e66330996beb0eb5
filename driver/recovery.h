/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The way from one firmware generation to the next: signal, revoke, and only then reuse. */
#ifndef WEFT_RECOVERY_H
#define WEFT_RECOVERY_H

#include "weft_link.h"

struct weft_device;

void weft_recovery_init(struct weft_device *wdev);
void weft_recovery_disconnect(struct weft_device *wdev);

/* With the device's lock held. */
void weft_recovery_give_up(struct weft_device *wdev, enum weft_local_reason reason);
void weft_recovery_follow(struct weft_device *wdev, u32 generation);

#endif
