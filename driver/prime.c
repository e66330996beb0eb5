// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Buffers as dma-bufs, and other devices' dma-bufs as buffers. */

#include <linux/dma-buf.h>
#include <linux/module.h>

#include <drm/drm_file.h>
#include <drm/drm_prime.h>

#include "buffer.h"
#include "client.h"
#include "device.h"

struct dma_buf *weft_prime_export(struct drm_gem_object *gem, int flags)
{
	struct weft_buffer *buffer = to_weft_buffer(gem);
	struct dma_buf *dma_buf;
	bool writer;
	int err;

	if (weft_buffer_foreign(buffer))
		return ERR_PTR(-EOPNOTSUPP);
	/* Mappings are found by this offset when the device is unplugged. */
	err = weft_buffer_mappable(buffer) ? drm_gem_create_mmap_offset(gem) : 0;
	if (err)
		return ERR_PTR(err);

	/* There is no telling who will write through a dma-buf, so it counts for good. */
	writer = weft_buffer_add_writer(buffer);
	if (!writer && flags & DRM_RDWR)
		return ERR_PTR(-EACCES);
	dma_buf = drm_gem_prime_export(gem, flags);
	if (IS_ERR(dma_buf) && writer)
		weft_buffer_remove_writer(buffer);
	return dma_buf;
}

/* The DRM core exports a buffer once, and after that ignores the flags. */
int weft_prime_handle_to_fd(struct drm_device *drm, struct drm_file *file, u32 handle, u32 flags,
			    int *fd)
{
	struct weft_buffer *buffer = weft_buffer_lookup(file, handle);
	bool refused;

	if (!buffer)
		return -ENOENT;
	refused = flags & DRM_RDWR && weft_buffer_read_only(buffer);
	weft_buffer_put(buffer);
	return refused ? -EACCES : drm_gem_prime_handle_to_fd(drm, file, handle, flags, fd);
}

/*
 * Decides whether another device may attach. The link's own memory can be unplugged at any moment,
 * and nothing would make an importer honour a seal.
 */
int weft_prime_pin(struct drm_gem_object *gem)
{
	struct weft_buffer *buffer = to_weft_buffer(gem);

	if (buffer->backing != WEFT_BACKING_PAGES)
		return -EOPNOTSUPP;
	return weft_buffer_read_only(buffer) ? -EACCES : 0;
}

struct sg_table *weft_prime_get_sg_table(struct drm_gem_object *gem)
{
	struct weft_buffer *buffer = to_weft_buffer(gem);

	/* The importer's device is the one that has limits, and ours may be gone. */
	return drm_prime_pages_to_sg(NULL, buffer->pages, buffer->nr_pages);
}

static int weft_prime_attach(struct weft_buffer *buffer, struct dma_buf *dma_buf)
{
	struct dma_buf_attachment *attachment = dma_buf_attach(dma_buf, buffer->gem.dev->dev);
	struct sg_table *table;

	if (IS_ERR(attachment))
		return PTR_ERR(attachment);
	get_dma_buf(dma_buf);
	buffer->gem.import_attach = attachment;
	buffer->gem.resv = dma_buf->resv;

	table = dma_buf_map_attachment_unlocked(attachment, DMA_BIDIRECTIONAL);
	return IS_ERR(table) ? PTR_ERR(table) : weft_buffer_borrow_pages(buffer, table);
}

static struct drm_gem_object *weft_prime_import_foreign(struct weft_tenant *tenant,
							struct dma_buf *dma_buf)
{
	struct weft_device *wdev = tenant->wdev;
	struct weft_buffer *buffer;
	int err;

	/* A limit means that mappings are bounced, and the firmware would work on a copy. */
	if (!(wdev->info.features & DRM_WEFT_FEATURE_IMPORT) ||
	    dma_max_mapping_size(wdev->drm.dev) != SIZE_MAX)
		return ERR_PTR(-EOPNOTSUPP);
	if (!dma_buf->size || !PAGE_ALIGNED(dma_buf->size))
		return ERR_PTR(-EINVAL);

	buffer = weft_buffer_alloc(tenant, WEFT_BACKING_DMA_BUF, dma_buf->size);
	if (IS_ERR(buffer))
		return ERR_CAST(buffer);
	if (!(dma_buf->file->f_mode & FMODE_WRITE))
		atomic_set(&buffer->writers, WEFT_SEALED);

	err = weft_prime_attach(buffer, dma_buf);
	if (!err)
		err = weft_buffer_place(buffer);
	/* The DRM core holds a lock that every client needs, so do not wait for the firmware. */
	if (!err)
		err = weft_object_create_async(&buffer->object);
	if (err) {
		weft_buffer_put(buffer);
		return ERR_PTR(err);
	}
	return &buffer->gem;
}

struct drm_gem_object *weft_prime_import(struct drm_device *drm, struct dma_buf *dma_buf)
{
	struct weft_device *wdev = to_weft_device(drm);
	struct drm_gem_object *gem = dma_buf->priv;

	if (dma_buf->ops->release == drm_gem_dmabuf_release && gem->dev == drm) {
		drm_gem_object_get(gem);
		return gem;
	}
	lockdep_assert_held(&wdev->import_lock);
	return weft_prime_import_foreign(wdev->importer, dma_buf);
}

/* The DRM core does not tell weft_prime_import() who is asking, and so who must pay. */
int weft_prime_fd_to_handle(struct drm_device *drm, struct drm_file *file, int fd, u32 *handle)
{
	struct weft_device *wdev = to_weft_device(drm);

	guard(mutex)(&wdev->import_lock);
	wdev->importer = weft_file_tenant(file);
	return drm_gem_prime_fd_to_handle(drm, file, fd, handle);
}

/* MODULE_IMPORT_NS(), whose argument is a string in some kernels and not in others. */
MODULE_INFO(import_ns, "DMA_BUF");
