/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a local link's firmware can map: the control area, and the heap while it is allowed to. */
#ifndef WEFT_WINDOW_H
#define WEFT_WINDOW_H

#include <linux/rwsem.h>

struct file;
struct vm_area_struct;
struct weft_device;

/**
 * struct weft_window - the memory of a link file
 * @control: the WEFT_LINK_HEAP_OFFSET bytes before the heap
 * @heap_size: the bytes after them
 * @scratch: what a revoked mapping of the heap shows
 * @mapping: the link file's own address space
 * @lock: held for reading from a fault's checks until it has mapped its pages, so that taking it
 *	for writing waits for the faults that have not seen a change
 * @last_grant: how many grants there have been
 * @grant: the one in force, or 0. A mapping of the heap belongs to the grant that it was made in.
 * @wdev: the device whose buffers are shown; valid while there is a grant
 */
struct weft_window {
	void *control;
	u64 heap_size;
	struct page *scratch;
	struct address_space *mapping;
	struct rw_semaphore lock;
	unsigned long last_grant;
	unsigned long grant;
	struct weft_device *wdev;
};

int weft_window_init(struct weft_window *window, u64 heap_size);
void weft_window_fini(struct weft_window *window);
/* For a file whose private data is a window. */
int weft_window_mmap(struct file *file, struct vm_area_struct *vma);

void weft_window_grant(struct weft_window *window, struct weft_device *wdev);
void weft_window_revoke(struct weft_window *window);
void weft_window_invalidate(struct weft_window *window, u64 address, u64 size);

#endif
