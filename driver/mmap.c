// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A client's mappings of a buffer, made through the device or through a dma-buf. */

#include <linux/mm.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>

#include "buffer.h"
#include "device.h"
#include "ioctl.h"
#include "link.h"

/* Buffers are mostly read or written whole, so one fault maps this many bytes. */
#define WEFT_FAULT_AROUND (64 * PAGE_SIZE)

static unsigned long weft_buffer_pfn(struct weft_buffer *buffer, u64 offset)
{
	struct weft_link *link = buffer->object.wdev->ring.link;

	if (buffer->pages)
		return page_to_pfn(buffer->pages[offset >> PAGE_SHIFT]);
	return link->ops->pfn(link, buffer->range.start + offset);
}

/* Maps the page at @offset, which must be in the buffer, and some that follow it. */
vm_fault_t weft_buffer_insert(struct weft_buffer *buffer, u64 offset, struct vm_fault *vmf,
			      pgprot_t prot)
{
	unsigned long size = min(vmf->vma->vm_end - vmf->address, WEFT_FAULT_AROUND);

	size = min_t(u64, size, buffer->gem.size - offset);
	for (unsigned long done = 0; done < size; done += PAGE_SIZE) {
		vm_fault_t ret = vmf_insert_pfn_prot(vmf->vma, vmf->address + done,
						     weft_buffer_pfn(buffer, offset + done), prot);

		/* Only the first page was asked for. */
		if (ret & VM_FAULT_ERROR)
			return done ? VM_FAULT_NOPAGE : ret;
	}
	return VM_FAULT_NOPAGE;
}

static vm_fault_t weft_buffer_fault_unplugged(struct weft_buffer *buffer, struct vm_fault *vmf)
{
	struct page *page = READ_ONCE(buffer->dummy_page);

	/* A page per buffer, since one for the device would be shared between clients. */
	if (!page) {
		struct page *fresh = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);

		if (!fresh)
			return VM_FAULT_OOM;
		page = cmpxchg(&buffer->dummy_page, NULL, fresh);
		if (page)
			__free_page(fresh);
		else
			page = fresh;
	}
	return vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(page));
}

static vm_fault_t weft_buffer_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct weft_buffer *buffer = to_weft_buffer(vma->vm_private_data);
	u64 offset = (u64)(vmf->pgoff - drm_vma_node_start(&buffer->gem.vma_node)) << PAGE_SHIFT;
	vm_fault_t ret;
	int index;

	if (offset >= buffer->gem.size)
		return VM_FAULT_SIGBUS;
	/* The driver's own pages outlast the device. */
	if (buffer->pages)
		return weft_buffer_insert(buffer, offset, vmf, vma->vm_page_prot);

	if (!drm_dev_enter(buffer->gem.dev, &index))
		return weft_buffer_fault_unplugged(buffer, vmf);
	ret = weft_buffer_insert(buffer, offset, vmf, vma->vm_page_prot);
	drm_dev_exit(index);
	return ret;
}

static void weft_buffer_vm_open(struct vm_area_struct *vma)
{
	/* This cannot fail, because the mapping that is being copied counts. */
	if (vma->vm_flags & VM_MAYWRITE)
		weft_buffer_add_writer(to_weft_buffer(vma->vm_private_data));
	drm_gem_vm_open(vma);
}

static void weft_buffer_vm_close(struct vm_area_struct *vma)
{
	if (vma->vm_flags & VM_MAYWRITE)
		weft_buffer_remove_writer(to_weft_buffer(vma->vm_private_data));
	drm_gem_vm_close(vma);
}

const struct vm_operations_struct weft_buffer_vm_ops = {
	.fault = weft_buffer_fault,
	.open = weft_buffer_vm_open,
	.close = weft_buffer_vm_close,
};

int weft_buffer_mmap(struct drm_gem_object *gem, struct vm_area_struct *vma)
{
	struct weft_buffer *buffer = to_weft_buffer(gem);

	/* The mapping holds bare page frames, so nothing could be copied on write. */
	if (!weft_buffer_mappable(buffer) || !(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (vma->vm_flags & VM_MAYWRITE && !weft_buffer_add_writer(buffer)) {
		if (vma->vm_flags & VM_WRITE)
			return -EACCES;
		vm_flags_clear(vma, VM_MAYWRITE);
	}
	vm_flags_set(vma, VM_IO | VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP);
	return 0;
}

int weft_buffer_mmap_offset_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_buffer_mmap_offset *args = data;
	struct weft_buffer *buffer;
	int err;

	if (args->flags)
		return -EINVAL;
	buffer = weft_buffer_lookup(file, args->handle);
	if (!buffer)
		return -ENOENT;

	err = weft_buffer_mappable(buffer) ? drm_gem_create_mmap_offset(&buffer->gem) : -EINVAL;
	if (!err)
		args->offset = drm_vma_node_offset_addr(&buffer->gem.vma_node);
	weft_buffer_put(buffer);
	return err;
}
