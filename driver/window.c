// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * What a local link's firmware can map: the control area, and the heap while it is allowed to.
 *
 * The firmware's page tables serve as the device's MMU. They hold bare page frames, so nothing can
 * pin a page through them, and clearing them is all that it takes to end the firmware's access. A
 * fault is on the way to signalling fences, so it takes no dma_resv lock and allocates no buffer.
 */

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "buffer.h"
#include "window.h"

static bool weft_window_granted(struct weft_window *window, struct vm_area_struct *vma)
{
	/* Pairs with the release in weft_window_grant(). */
	unsigned long grant = smp_load_acquire(&window->grant);

	return grant && grant == (unsigned long)vma->vm_private_data;
}

/*
 * Says what the faulting address shows: one writable page at @pfn, or else the buffer that is
 * returned. Returns an error if there is nothing that allows the access.
 */
static struct weft_buffer *weft_window_resolve(struct weft_window *window, struct vm_fault *vmf,
					       unsigned long *pfn)
{
	u64 address = (u64)vmf->pgoff << PAGE_SHIFT;
	struct weft_buffer *buffer;

	lockdep_assert_held(&window->lock);
	if (address < WEFT_LINK_HEAP_OFFSET) {
		*pfn = vmalloc_to_pfn(window->control + address);
		return NULL;
	}
	/* Not SIGBUS, since the same process may be serving other links. */
	if (!weft_window_granted(window, vmf->vma)) {
		*pfn = page_to_pfn(window->scratch);
		return NULL;
	}

	/* Freeing it waits for the window's lock. */
	buffer = weft_buffer_at(window->wdev, address);
	if (!buffer || (vmf->flags & FAULT_FLAG_WRITE && weft_buffer_read_only(buffer)))
		return ERR_PTR(-EFAULT);
	return buffer;
}

static vm_fault_t weft_window_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct weft_window *window = vma->vm_file->private_data;
	vm_flags_t flags = vma->vm_flags;
	struct weft_buffer *buffer;
	unsigned long pfn;

	guard(rwsem_read)(&window->lock);
	buffer = weft_window_resolve(window, vmf, &pfn);
	if (IS_ERR(buffer))
		return VM_FAULT_SIGBUS;
	/* Because of pfn_mkwrite, the mapping's own protection would make a write fault twice. */
	if (!buffer)
		return vmf_insert_pfn_prot(vma, vmf->address, pfn, vm_get_page_prot(flags));
	if (weft_buffer_read_only(buffer))
		flags &= ~VM_WRITE;
	return weft_buffer_insert(buffer, ((u64)vmf->pgoff << PAGE_SHIFT) - buffer->range.start,
				  vmf, vm_get_page_prot(flags));
}

/* Without this, a write to a read-only page of a writable mapping would just be allowed. */
static vm_fault_t weft_window_mkwrite(struct vm_fault *vmf)
{
	struct weft_window *window = vmf->vma->vm_file->private_data;
	struct weft_buffer *buffer;
	unsigned long pfn;

	guard(rwsem_read)(&window->lock);
	buffer = weft_window_resolve(window, vmf, &pfn);
	if (IS_ERR(buffer))
		return VM_FAULT_SIGBUS;
	/* A revoked mapping has a buffer's page until revoking gets to it, so try again. */
	return buffer || pfn == pte_pfn(vmf->orig_pte) ? 0 : VM_FAULT_NOPAGE;
}

static const struct vm_operations_struct weft_window_vm_ops = {
	.fault = weft_window_fault,
	.pfn_mkwrite = weft_window_mkwrite,
};

int weft_window_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct weft_window *window = file->private_data;
	unsigned long nr_pages = (WEFT_LINK_HEAP_OFFSET + window->heap_size) >> PAGE_SHIFT;

	if (!(vma->vm_flags & VM_MAYSHARE) || vma->vm_pgoff > nr_pages ||
	    vma_pages(vma) > nr_pages - vma->vm_pgoff)
		return -EINVAL;
	if (vma->vm_flags & VM_EXEC)
		return -EACCES;

	vm_flags_mod(vma, VM_IO | VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP | VM_DONTCOPY,
		     VM_MAYEXEC);
	vma->vm_ops = &weft_window_vm_ops;
	vma->vm_private_data = (void *)READ_ONCE(window->grant);
	return 0;
}

/* Calls of this and of weft_window_revoke() must alternate, but for extra ones of the latter. */
void weft_window_grant(struct weft_window *window, struct weft_device *wdev)
{
	window->wdev = wdev;
	/* A fault that sees the grant must see the device too. */
	smp_store_release(&window->grant, ++window->last_grant);
}

void weft_window_invalidate(struct weft_window *window, u64 address, u64 size)
{
	down_write(&window->lock);
	up_write(&window->lock);
	unmap_mapping_range(window->mapping, address, size, 1);
}

void weft_window_revoke(struct weft_window *window)
{
	WRITE_ONCE(window->grant, 0);
	weft_window_invalidate(window, WEFT_LINK_HEAP_OFFSET, window->heap_size);
}

/* The caller sets the address space. weft_window_fini() is needed even if this fails. */
int weft_window_init(struct weft_window *window, u64 heap_size)
{
	init_rwsem(&window->lock);
	window->heap_size = heap_size;
	window->control =
		__vmalloc(WEFT_LINK_HEAP_OFFSET, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	window->scratch = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	return window->control && window->scratch ? 0 : -ENOMEM;
}

void weft_window_fini(struct weft_window *window)
{
	if (window->scratch)
		__free_page(window->scratch);
	vfree(window->control);
}
