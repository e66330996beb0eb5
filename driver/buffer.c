// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Buffers: GEM objects in the link's heap or the engine's memory. */

#include <linux/slab.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>

#include "buffer.h"
#include "client.h"
#include "device.h"
#include "ioctl.h"
#include "link.h"

static enum weft_resource weft_backing_resource(enum weft_backing backing)
{
	return backing == WEFT_BACKING_ENGINE ? WEFT_ENGINE_MEMORY : WEFT_MEMORY;
}

/* Returns a new reference, or NULL. */
struct weft_buffer *weft_buffer_lookup(struct drm_file *file, u32 handle)
{
	struct drm_gem_object *gem = drm_gem_object_lookup(file, handle);

	return gem ? to_weft_buffer(gem) : NULL;
}

/* A tenant pays for its handles to the buffers of others. */
static int weft_buffer_open(struct drm_gem_object *gem, struct drm_file *file)
{
	struct weft_tenant *tenant = weft_file_tenant(file);
	struct weft_buffer *buffer = to_weft_buffer(gem);
	int err;

	if (tenant == buffer->object.tenant)
		return 0;
	err = weft_tenant_charge(tenant, WEFT_BUFFERS, 1);
	if (err)
		return err;
	err = weft_tenant_charge(tenant, weft_backing_resource(buffer->backing), gem->size);
	if (err)
		weft_tenant_uncharge(tenant, WEFT_BUFFERS, 1);
	return err;
}

static void weft_buffer_close(struct drm_gem_object *gem, struct drm_file *file)
{
	struct weft_tenant *tenant = weft_file_tenant(file);
	struct weft_buffer *buffer = to_weft_buffer(gem);

	if (tenant == buffer->object.tenant)
		return;
	weft_tenant_uncharge(tenant, weft_backing_resource(buffer->backing), gem->size);
	weft_tenant_uncharge(tenant, WEFT_BUFFERS, 1);
}

static void weft_buffer_free(struct drm_gem_object *gem)
{
	drm_gem_object_release(gem);
	weft_object_destroy(&to_weft_buffer(gem)->object);
}

static const struct drm_gem_object_funcs weft_buffer_funcs = {
	.free = weft_buffer_free,
	.open = weft_buffer_open,
	.close = weft_buffer_close,
	.export = weft_prime_export,
	.pin = weft_prime_pin,
	.get_sg_table = weft_prime_get_sg_table,
	.mmap = weft_buffer_mmap,
	.vm_ops = &weft_buffer_vm_ops,
};

/* Takes the buffer out of the firmware's page tables. Unplugging has done so for all buffers. */
static void weft_buffer_invalidate(struct weft_buffer *buffer)
{
	struct weft_link *link = buffer->object.wdev->ring.link;
	int index;

	if (!buffer->pages || !drm_dev_enter(buffer->gem.dev, &index))
		return;
	link->ops->invalidate(link, buffer->range.start, buffer->range.size);
	drm_dev_exit(index);
}

static void weft_buffer_unplace(struct weft_buffer *buffer)
{
	struct weft_device *wdev = buffer->object.wdev;

	scoped_guard(mutex, &wdev->heap_lock)
		buffer->visible = false;
	weft_buffer_invalidate(buffer);

	guard(mutex)(&wdev->heap_lock);
	wdev->heap_used -= buffer->range.size;
	drm_mm_remove_node(&buffer->range);
}

static void weft_buffer_release(struct weft_object *object)
{
	struct weft_buffer *buffer = container_of(object, struct weft_buffer, object);

	if (drm_mm_node_allocated(&buffer->range))
		weft_buffer_unplace(buffer);
	weft_buffer_drop_pages(buffer);
	if (buffer->dummy_page)
		__free_page(buffer->dummy_page);
	weft_tenant_uncharge(object->tenant, weft_backing_resource(buffer->backing),
			     buffer->gem.size);
	kfree(buffer);
}

/* A buffer that is charged for, but has no memory yet and is unknown to the firmware. */
struct weft_buffer *weft_buffer_alloc(struct weft_tenant *tenant, enum weft_backing backing,
				      u64 size)
{
	enum weft_resource resource = weft_backing_resource(backing);
	struct weft_device *wdev = tenant->wdev;
	struct weft_buffer *buffer;
	int err;

	if (size > SSIZE_MAX ||
	    size > (resource == WEFT_MEMORY ? wdev->info.shared_memory : wdev->engine.memory_size))
		return ERR_PTR(-ENOMEM);
	size = PAGE_ALIGN(size);
	err = weft_tenant_charge(tenant, resource, size);
	if (err)
		return ERR_PTR(err);

	buffer = kzalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);
	if (!buffer) {
		err = -ENOMEM;
		goto err_uncharge;
	}
	err = weft_object_init(&buffer->object, tenant, WEFT_OBJECT_BUFFER, weft_buffer_release);
	if (err)
		goto err_free;
	buffer->backing = backing;
	buffer->gem.funcs = &weft_buffer_funcs;
	drm_gem_private_object_init(&wdev->drm, &buffer->gem, size);
	return buffer;

err_free:
	kfree(buffer);
err_uncharge:
	weft_tenant_uncharge(tenant, resource, size);
	return ERR_PTR(err);
}

/* Gives an address to a shared buffer that has its pages, and writes the request that maps it. */
int weft_buffer_place(struct weft_buffer *buffer)
{
	struct weft_device *wdev = buffer->object.wdev;

	guard(mutex)(&wdev->heap_lock);
	if (drm_mm_insert_node(&wdev->heap, &buffer->range, buffer->gem.size))
		return -ENOMEM;
	wdev->heap_used += buffer->gem.size;
	buffer->visible = true;

	buffer->object.message.map = (struct weft_link_buffer_map){
		.request.size = sizeof(struct weft_link_buffer_map),
		.request.op = WEFT_LINK_BUFFER_MAP,
		.request.flags = buffer->backing == WEFT_BACKING_LINK ? WEFT_LINK_MAP_ZERO : 0,
		.address = buffer->range.start,
		.size = buffer->range.size,
	};
	return 0;
}

/* The buffer at an address in the heap, or NULL. It lasts while the link's invalidate must wait. */
struct weft_buffer *weft_buffer_at(struct weft_device *wdev, u64 address)
{
	struct drm_mm_node *node;

	guard(mutex)(&wdev->heap_lock);
	drm_mm_for_each_node_in_range(node, &wdev->heap, address, address + 1) {
		struct weft_buffer *buffer = container_of(node, struct weft_buffer, range);

		return buffer->visible ? buffer : NULL;
	}
	return NULL;
}

static int weft_buffer_provide(struct weft_buffer *buffer)
{
	switch (buffer->backing) {
	case WEFT_BACKING_ENGINE:
		buffer->object.message.alloc = (struct weft_link_buffer_alloc){
			.request.size = sizeof(struct weft_link_buffer_alloc),
			.request.op = WEFT_LINK_BUFFER_ALLOC,
			.size = buffer->gem.size,
		};
		return 0;
	case WEFT_BACKING_PAGES:
		return weft_buffer_alloc_pages(buffer) ?: weft_buffer_place(buffer);
	default:
		return weft_buffer_place(buffer);
	}
}

/* A zeroed buffer. */
struct weft_buffer *weft_buffer_create(struct weft_tenant *tenant, enum drm_weft_domain domain,
				       u64 size)
{
	struct weft_device *wdev = tenant->wdev;
	enum weft_backing backing = WEFT_BACKING_ENGINE;
	struct weft_buffer *buffer;
	int err;

	if (domain == DRM_WEFT_DOMAIN_SHARED)
		backing = weft_device_is_local(wdev) ? WEFT_BACKING_PAGES : WEFT_BACKING_LINK;
	else if (!(wdev->engine.flags & WEFT_ENGINE_OWN_MEMORY))
		return ERR_PTR(-EOPNOTSUPP);

	buffer = weft_buffer_alloc(tenant, backing, size);
	if (IS_ERR(buffer))
		return buffer;
	err = weft_buffer_provide(buffer) ?: weft_object_create(&buffer->object, NULL);
	if (err) {
		weft_buffer_put(buffer);
		return ERR_PTR(err);
	}
	return buffer;
}

int weft_buffer_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_buffer_create *args = data;
	struct weft_buffer *buffer;
	int err;

	if (!args->size || args->domain > DRM_WEFT_DOMAIN_ENGINE || args->flags || args->pad)
		return -EINVAL;

	buffer = weft_buffer_create(weft_file_tenant(file), args->domain, args->size);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	err = drm_gem_handle_create(file, &buffer->gem, &args->handle);
	if (!err)
		args->size = buffer->gem.size;
	weft_buffer_put(buffer);
	return err;
}

int weft_buffer_userptr_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_buffer_userptr *args = data;
	struct weft_buffer *buffer;
	int err;

	if (!(to_weft_device(drm)->info.features & DRM_WEFT_FEATURE_USERPTR))
		return -EOPNOTSUPP;
	if (!args->size || !PAGE_ALIGNED(args->pointer | args->size) ||
	    args->flags & ~DRM_WEFT_USERPTR_READ_ONLY)
		return -EINVAL;

	buffer = weft_buffer_alloc(weft_file_tenant(file), WEFT_BACKING_USER, args->size);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	if (args->flags & DRM_WEFT_USERPTR_READ_ONLY)
		atomic_set(&buffer->writers, WEFT_SEALED);

	err = weft_buffer_pin_pages(buffer, args->pointer);
	if (!err)
		err = weft_buffer_place(buffer);
	if (!err)
		err = weft_object_create(&buffer->object, NULL);
	if (!err)
		err = drm_gem_handle_create(file, &buffer->gem, &args->handle);
	weft_buffer_put(buffer);
	return err;
}

static int weft_buffer_seal(struct weft_buffer *buffer)
{
	struct weft_device *wdev = buffer->object.wdev;

	if (weft_buffer_foreign(buffer))
		return -EINVAL;
	scoped_guard(weft_device, wdev) {
		if (weft_buffer_read_only(buffer))
			return 0;
		/* A job that was given up has left the count, but may still be running. */
		if (!wdev->quiet || atomic_cmpxchg(&buffer->writers, 0, WEFT_SEALED))
			return -EBUSY;
	}
	weft_buffer_invalidate(buffer);
	return 0;
}

int weft_buffer_seal_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_buffer_seal *args = data;
	struct weft_buffer *buffer;
	int err;

	if (args->flags)
		return -EINVAL;
	buffer = weft_buffer_lookup(file, args->handle);
	if (!buffer)
		return -ENOENT;
	err = weft_buffer_seal(buffer);
	weft_buffer_put(buffer);
	return err;
}
