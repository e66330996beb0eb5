// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The pages behind a buffer on the local link: the driver's, a caller's or another device's. */

#include <linux/capability.h>
#include <linux/dma-buf.h>
#include <linux/dma-direct.h>
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include <drm/drm_drv.h>
#include <drm/drm_prime.h>

#include "buffer.h"
#include "device.h"
#include "link.h"

/* A buffer that does not fit its cgroup is refused, instead of something being killed for it. */
#define WEFT_GFP (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)
/* Pages to pin between two chances to reschedule. */
#define WEFT_PIN_STEP 4096ul

/* Whatever these functions get, weft_buffer_drop_pages() gives back, even if they then fail. */

static unsigned long weft_buffer_size_in_pages(const struct weft_buffer *buffer)
{
	return buffer->gem.size >> PAGE_SHIFT;
}

static int weft_buffer_alloc_array(struct weft_buffer *buffer)
{
	buffer->pages =
		kvmalloc_array(weft_buffer_size_in_pages(buffer), sizeof(*buffer->pages), WEFT_GFP);
	return buffer->pages ? 0 : -ENOMEM;
}

static void weft_buffer_free_pages(struct weft_buffer *buffer)
{
	while (buffer->nr_pages) {
		__free_page(buffer->pages[--buffer->nr_pages]);
		cond_resched();
	}
}

/* All at once, so that the caller pays for them and no fence waits for an allocation. */
int weft_buffer_alloc_pages(struct weft_buffer *buffer)
{
	if (weft_buffer_alloc_array(buffer))
		return -ENOMEM;

	while (buffer->nr_pages < weft_buffer_size_in_pages(buffer)) {
		struct page *page;

		if (fatal_signal_pending(current))
			return -EINTR;
		page = alloc_page(WEFT_GFP | __GFP_HARDWALL | __GFP_ZERO);
		if (!page) {
			/* Now, or the caller's next page fault would find its cgroup full. */
			weft_buffer_free_pages(buffer);
			return -ENOMEM;
		}
		buffer->pages[buffer->nr_pages++] = page;
		cond_resched();
	}
	return 0;
}

static int weft_buffer_count_pins(struct weft_buffer *buffer)
{
	u64 pinned;

	buffer->mm = current->mm;
	mmgrab(buffer->mm);
	pinned = atomic64_add_return(weft_buffer_size_in_pages(buffer), &buffer->mm->pinned_vm);
	if (pinned > rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT && !capable(CAP_IPC_LOCK))
		return -ENOMEM;
	return 0;
}

int weft_buffer_pin_pages(struct weft_buffer *buffer, unsigned long address)
{
	unsigned int flags = FOLL_LONGTERM | (weft_buffer_read_only(buffer) ? 0 : FOLL_WRITE);
	unsigned long total = weft_buffer_size_in_pages(buffer);
	int ret;

	if (!access_ok((void __user *)address, buffer->gem.size))
		return -EFAULT;
	ret = weft_buffer_count_pins(buffer) ?: weft_buffer_alloc_array(buffer);
	if (ret)
		return ret;

	while (buffer->nr_pages < total) {
		ret = pin_user_pages_fast(address + (buffer->nr_pages << PAGE_SHIFT),
					  min(total - buffer->nr_pages, WEFT_PIN_STEP), flags,
					  buffer->pages + buffer->nr_pages);
		if (ret <= 0)
			return ret == -ENOMEM || ret == -EINTR ? ret : -EFAULT;
		buffer->nr_pages += ret;
		cond_resched();
	}
	return 0;
}

/*
 * Takes over the mapping of a dma-buf. An importer may only use its DMA addresses, and the local
 * link's device has no IOMMU, so those lead to the pages.
 */
int weft_buffer_borrow_pages(struct weft_buffer *buffer, struct sg_table *table)
{
	unsigned long total = weft_buffer_size_in_pages(buffer);
	struct device *parent = buffer->gem.dev->dev;
	struct scatterlist *segment;
	unsigned int i;

	buffer->table = table;
	if (weft_buffer_alloc_array(buffer))
		return -ENOMEM;

	for_each_sgtable_dma_sg(table, segment, i) {
		phys_addr_t start = dma_to_phys(parent, sg_dma_address(segment));
		unsigned long end = PHYS_PFN(start + sg_dma_len(segment));

		if (!PAGE_ALIGNED(start | sg_dma_len(segment)))
			return -EOPNOTSUPP;
		for (unsigned long pfn = PHYS_PFN(start); pfn < end; pfn++) {
			if (!pfn_valid(pfn))
				return -EOPNOTSUPP;
			if (buffer->nr_pages < total)
				buffer->pages[buffer->nr_pages++] = pfn_to_page(pfn);
		}
	}
	return buffer->nr_pages == total ? 0 : -EOPNOTSUPP;
}

void weft_buffer_drop_pages(struct weft_buffer *buffer)
{
	if (buffer->gem.import_attach) {
		drm_prime_gem_destroy(&buffer->gem, buffer->table);
	} else if (buffer->mm) {
		unpin_user_pages_dirty_lock(buffer->pages, buffer->nr_pages,
					    !weft_buffer_read_only(buffer));
		atomic64_sub(weft_buffer_size_in_pages(buffer), &buffer->mm->pinned_vm);
		mmdrop(buffer->mm);
	} else {
		weft_buffer_free_pages(buffer);
	}
	kvfree(buffer->pages);
}

static int weft_buffer_write(struct weft_buffer *buffer, u64 offset, const void *data, size_t size)
{
	struct weft_link *link = buffer->object.wdev->ring.link;
	int index;

	if (buffer->pages) {
		memcpy_to_page(buffer->pages[offset >> PAGE_SHIFT], 0, data, size);
		return 0;
	}
	if (!drm_dev_enter(buffer->gem.dev, &index))
		return -ENODEV;
	link->ops->write(link, buffer->range.start + offset, data, size);
	drm_dev_exit(index);
	return 0;
}

/*
 * Fills the start of a shared buffer, on either link. The bytes take a detour, because a fault on
 * user memory can last for ever and must not hold up an unplug.
 */
int weft_buffer_copy_from_user(struct weft_buffer *buffer, const void __user *data, size_t size)
{
	void *bounce = kmalloc(min(size, PAGE_SIZE), GFP_KERNEL_ACCOUNT);
	int err = bounce ? 0 : -ENOMEM;

	for (size_t done = 0; !err && done < size; done += PAGE_SIZE) {
		size_t length = min(size - done, PAGE_SIZE);

		if (copy_from_user(bounce, data + done, length))
			err = -EFAULT;
		else
			err = weft_buffer_write(buffer, done, bounce, length);
		cond_resched();
	}
	kfree(bounce);
	return err;
}
