/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The device's state as text, for debugfs and for a devcoredump. None of it is a tenant's data. */
#ifndef WEFT_DEBUG_H
#define WEFT_DEBUG_H

#include <linux/seq_buf.h>
#include <linux/sizes.h>

struct weft_device;

/**
 * struct weft_coredump - the state when a generation was last lost; protected by the device's lock
 * @text: what has been written to @bytes
 * @bytes: set aside in advance, because fences must be signalled without allocating
 */
struct weft_coredump {
	struct seq_buf text;
	char bytes[SZ_16K];
};

void weft_coredump_capture(struct weft_device *wdev, const char *reason);
void weft_coredump_publish(struct weft_device *wdev);
void weft_debugfs_register(struct weft_device *wdev);

#endif
