/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a transport gives the driver: memory shared with the firmware, and a doorbell. */
#ifndef WEFT_LINK_H
#define WEFT_LINK_H

#include <linux/types.h>

#include "weft_accel.h"
#include "weft_link.h"

struct weft_link;

/**
 * struct weft_link_ops - a transport's methods; none is called after weft_device_unplug()
 * @ring_doorbell: wake the firmware, which then sees all earlier writes. Must not allocate.
 * @pfn: the page frame at an address in the heap
 * @write: copy bytes to an address in the heap
 */
struct weft_link_ops {
	void (*ring_doorbell)(struct weft_link *link);
	unsigned long (*pfn)(struct weft_link *link, u64 address);
	void (*write)(struct weft_link *link, u64 address, const void *data, size_t size);
};

/**
 * struct weft_link - a transport
 * @ops: its methods
 * @type: its kind
 * @control: the rings, which the firmware may change at any moment
 * @heap_size: bytes for shared buffers, from WEFT_LINK_HEAP_OFFSET on
 */
struct weft_link {
	const struct weft_link_ops *ops;
	enum drm_weft_link type;
	struct weft_link_control *control;
	u64 heap_size;
};

int weft_pci_register(void);
void weft_pci_unregister(void);

#endif
