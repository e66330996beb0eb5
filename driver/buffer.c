// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Buffers: GEM objects in the link's heap or the engine's memory, and their mappings. */

#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>

#include "buffer.h"
#include "device.h"
#include "ioctl.h"
#include "link.h"

/* Buffers are mostly read or written whole, so one fault maps this many pages. */
#define WEFT_FAULT_AROUND 64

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
	struct weft_link *link = buffer->object.wdev->ring.link;
	u64 offset = (u64)(vmf->pgoff - drm_vma_node_start(&buffer->gem.vma_node)) << PAGE_SHIFT;
	unsigned long size = min(vma->vm_end - vmf->address, WEFT_FAULT_AROUND * PAGE_SIZE);
	vm_fault_t ret = VM_FAULT_NOPAGE;
	int index;

	if (offset > buffer->gem.size || size > buffer->gem.size - offset)
		return VM_FAULT_SIGBUS;
	if (!drm_dev_enter(buffer->gem.dev, &index))
		return weft_buffer_fault_unplugged(buffer, vmf);

	for (unsigned long done = 0; done < size; done += PAGE_SIZE) {
		unsigned long pfn = link->ops->pfn(link, buffer->range.start + offset + done);
		vm_fault_t inserted = vmf_insert_pfn(vma, vmf->address + done, pfn);

		if (inserted & VM_FAULT_ERROR) {
			/* Only the first page was asked for. */
			if (!done)
				ret = inserted;
			break;
		}
	}
	drm_dev_exit(index);
	return ret;
}

static const struct vm_operations_struct weft_buffer_vm_ops = {
	.fault = weft_buffer_fault,
	.open = drm_gem_vm_open,
	.close = drm_gem_vm_close,
};

static int weft_buffer_mmap(struct drm_gem_object *gem, struct vm_area_struct *vma)
{
	/* There are no struct pages behind the mapping, so nothing could be copied on write. */
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	vm_flags_set(vma, VM_IO | VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP);
	return 0;
}

static struct dma_buf *weft_buffer_export(struct drm_gem_object *gem, int flags)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static void weft_buffer_free(struct drm_gem_object *gem)
{
	drm_gem_object_release(gem);
	weft_object_destroy(&to_weft_buffer(gem)->object);
}

static const struct drm_gem_object_funcs weft_buffer_funcs = {
	.free = weft_buffer_free,
	.export = weft_buffer_export,
	.mmap = weft_buffer_mmap,
	.vm_ops = &weft_buffer_vm_ops,
};

static void weft_buffer_release(struct weft_object *object)
{
	struct weft_buffer *buffer = container_of(object, struct weft_buffer, object);
	struct weft_device *wdev = object->wdev;

	if (drm_mm_node_allocated(&buffer->range)) {
		guard(mutex)(&wdev->heap_lock);
		wdev->heap_used -= buffer->range.size;
		drm_mm_remove_node(&buffer->range);
	}
	if (buffer->dummy_page)
		__free_page(buffer->dummy_page);
	kfree(buffer);
}

static bool weft_buffer_place(struct weft_buffer *buffer)
{
	struct weft_device *wdev = buffer->object.wdev;

	guard(mutex)(&wdev->heap_lock);
	if (drm_mm_insert_node(&wdev->heap, &buffer->range, buffer->gem.size))
		return false;
	wdev->heap_used += buffer->gem.size;
	return true;
}

static int weft_buffer_create_shared(struct weft_buffer *buffer)
{
	struct weft_link_buffer_map *map = &buffer->object.message.map;

	if (!weft_buffer_place(buffer)) {
		weft_device_drain(buffer->object.wdev);
		if (!weft_buffer_place(buffer))
			return -ENOMEM;
	}
	map->request.flags = WEFT_LINK_MAP_ZERO;
	map->address = buffer->range.start;
	map->size = buffer->range.size;
	return weft_object_create(&buffer->object, WEFT_LINK_BUFFER_MAP, sizeof(*map), NULL);
}

static int weft_buffer_create_engine(struct weft_buffer *buffer)
{
	struct weft_link_buffer_alloc *alloc = &buffer->object.message.alloc;

	alloc->size = buffer->gem.size;
	return weft_object_create(&buffer->object, WEFT_LINK_BUFFER_ALLOC, sizeof(*alloc), NULL);
}

/* A zeroed buffer. @client is NULL for one that belongs to something already charged for. */
struct weft_buffer *weft_buffer_create(struct weft_device *wdev, struct weft_client *client,
				       enum drm_weft_domain domain, u64 size)
{
	bool shared = domain == DRM_WEFT_DOMAIN_SHARED;
	struct weft_buffer *buffer;
	int err;

	if (!shared && !(wdev->engine.flags & WEFT_ENGINE_OWN_MEMORY))
		return ERR_PTR(-EOPNOTSUPP);
	if (size > SSIZE_MAX ||
	    size > (shared ? wdev->info.shared_memory : wdev->engine.memory_size))
		return ERR_PTR(-ENOMEM);

	buffer = kzalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);
	if (!buffer)
		return ERR_PTR(-ENOMEM);
	err = weft_object_init(&buffer->object, wdev, client, WEFT_OBJECT_BUFFER,
			       weft_buffer_release);
	if (err) {
		kfree(buffer);
		return ERR_PTR(err);
	}
	buffer->domain = domain;
	buffer->gem.funcs = &weft_buffer_funcs;
	drm_gem_private_object_init(&wdev->drm, &buffer->gem, PAGE_ALIGN(size));

	err = shared ? weft_buffer_create_shared(buffer) : weft_buffer_create_engine(buffer);
	if (err) {
		weft_buffer_put(buffer);
		return ERR_PTR(err);
	}
	return buffer;
}

static int weft_buffer_write(struct weft_buffer *buffer, u64 offset, const void *data, size_t size)
{
	struct weft_link *link = buffer->object.wdev->ring.link;
	int index;

	if (!drm_dev_enter(buffer->gem.dev, &index))
		return -ENODEV;
	link->ops->write(link, buffer->range.start + offset, data, size);
	drm_dev_exit(index);
	return 0;
}

/*
 * Fills the start of a shared buffer. The bytes take a detour, because a fault on user memory can
 * last for ever and must not hold up an unplug.
 */
int weft_buffer_copy_from_user(struct weft_buffer *buffer, const void __user *data, size_t size)
{
	size_t step = min_t(size_t, size, SZ_32K);
	void *bounce = kvmalloc(step, GFP_KERNEL_ACCOUNT);
	int err = bounce ? 0 : -ENOMEM;

	for (size_t done = 0; !err && done < size; done += step) {
		size_t length = min(step, size - done);

		if (copy_from_user(bounce, data + done, length))
			err = -EFAULT;
		else
			err = weft_buffer_write(buffer, done, bounce, length);
		cond_resched();
	}
	kvfree(bounce);
	return err;
}

int weft_buffer_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_buffer_create *args = data;
	struct weft_buffer *buffer;
	int err;

	if (!args->size || args->domain > DRM_WEFT_DOMAIN_ENGINE || args->flags || args->pad)
		return -EINVAL;

	buffer = weft_buffer_create(to_weft_device(drm), file->driver_priv, args->domain,
				    args->size);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	err = drm_gem_handle_create(file, &buffer->gem, &args->handle);
	if (!err)
		args->size = buffer->gem.size;
	weft_buffer_put(buffer);
	return err;
}

int weft_buffer_mmap_offset_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_buffer_mmap_offset *args = data;
	struct drm_gem_object *gem;
	int err = -EINVAL;

	if (args->flags)
		return -EINVAL;
	gem = drm_gem_object_lookup(file, args->handle);
	if (!gem)
		return -ENOENT;

	if (to_weft_buffer(gem)->domain == DRM_WEFT_DOMAIN_SHARED)
		err = drm_gem_create_mmap_offset(gem);
	if (!err)
		args->offset = drm_vma_node_offset_addr(&gem->vma_node);
	drm_gem_object_put(gem);
	return err;
}
