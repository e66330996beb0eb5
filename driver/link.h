/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a transport gives the driver: memory shared with the firmware, and a doorbell. */
#ifndef WEFT_LINK_H
#define WEFT_LINK_H

#include <linux/types.h>

#include "weft_accel.h"
#include "weft_link.h"

#define WEFT_VERSION_MISMATCH "the firmware speaks link version %u, and this driver version %u\n"

struct weft_link;

/**
 * struct weft_link_ops - a transport's methods; none is called after weft_device_unplug()
 * @ring_doorbell: wake the firmware, which then sees all earlier writes
 * @pfn: the page frame at an address in the heap
 * @write: copy bytes to an address in the heap
 * @grant: let the generation that is starting reach the heap
 * @revoke: take that away again. On return the firmware can touch no buffer.
 * @invalidate: make the firmware look a range of the heap up again before it next touches it
 * @report: tell the firmware's supervisor that the driver has given up on a generation
 *
 * A transport either has memory of its own, and the first three methods, or shows the firmware the
 * driver's pages, and has all but @pfn and @write. @ring_doorbell, @grant and @report are called
 * with the device's lock held. @revoke and @invalidate may wait for fences.
 */
struct weft_link_ops {
	void (*ring_doorbell)(struct weft_link *link);
	unsigned long (*pfn)(struct weft_link *link, u64 address);
	void (*write)(struct weft_link *link, u64 address, const void *data, size_t size);
	void (*grant)(struct weft_link *link);
	void (*revoke)(struct weft_link *link);
	void (*invalidate)(struct weft_link *link, u64 address, u64 size);
	void (*report)(struct weft_link *link, u32 generation, enum weft_local_reason reason);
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
int weft_local_register(void);
void weft_local_unregister(void);

#endif
