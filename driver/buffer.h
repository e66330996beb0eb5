/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Buffers: GEM objects in the link's heap or the engine's memory. */
#ifndef WEFT_BUFFER_H
#define WEFT_BUFFER_H

#include <drm/drm_gem.h>
#include <drm/drm_mm.h>

#include "object.h"
#include "weft_accel.h"

/* Where a buffer's bytes are. */
enum weft_backing {
	WEFT_BACKING_ENGINE,
	WEFT_BACKING_LINK, /* the link's own memory */
	WEFT_BACKING_PAGES, /* pages that the driver allocated */
	WEFT_BACKING_USER, /* a caller's pages */
	WEFT_BACKING_DMA_BUF, /* another device's */
};

/* The value of weft_buffer.writers that allows no more. */
#define WEFT_SEALED (-1)

/**
 * struct weft_buffer - a buffer
 * @gem: the GEM object, whose references are the buffer's
 * @object: its twin in the firmware
 * @backing: where its bytes are
 * @range: its place in the heap, unless it is in the engine
 * @visible: the firmware may map it; protected by the device's heap_lock
 * @writers: the mappings, regions of jobs and exports that could write to it, or WEFT_SEALED
 * @nr_jobs: the regions of queued jobs that are in it; protected by the device's lock
 * @pages: its pages, on the local link
 * @nr_pages: how many of those it has so far
 * @mm: whose count of pinned pages includes them, for WEFT_BACKING_USER
 * @table: its attachment's mapping, for WEFT_BACKING_DMA_BUF
 * @dummy_page: what its mappings show once the link's own memory is unplugged
 */
struct weft_buffer {
	struct drm_gem_object gem;
	struct weft_object object;
	enum weft_backing backing;
	struct drm_mm_node range;
	bool visible;
	atomic_t writers;
	unsigned int nr_jobs;
	struct page **pages;
	unsigned long nr_pages;
	struct mm_struct *mm;
	struct sg_table *table;
	struct page *dummy_page;
};

static inline struct weft_buffer *to_weft_buffer(struct drm_gem_object *gem)
{
	return container_of(gem, struct weft_buffer, gem);
}

static inline void weft_buffer_put(struct weft_buffer *buffer)
{
	drm_gem_object_put(&buffer->gem);
}

static inline bool weft_buffer_foreign(const struct weft_buffer *buffer)
{
	return buffer->backing == WEFT_BACKING_USER || buffer->backing == WEFT_BACKING_DMA_BUF;
}

static inline bool weft_buffer_mappable(const struct weft_buffer *buffer)
{
	return buffer->backing == WEFT_BACKING_LINK || buffer->backing == WEFT_BACKING_PAGES;
}

static inline bool weft_buffer_read_only(const struct weft_buffer *buffer)
{
	return atomic_read(&buffer->writers) == WEFT_SEALED;
}

/* Keeps the buffer from being sealed, unless it is too late. */
static inline bool weft_buffer_add_writer(struct weft_buffer *buffer)
{
	return atomic_inc_unless_negative(&buffer->writers);
}

static inline void weft_buffer_remove_writer(struct weft_buffer *buffer)
{
	atomic_dec(&buffer->writers);
}

/* buffer.c */
struct weft_buffer *weft_buffer_lookup(struct drm_file *file, u32 handle);
struct weft_buffer *weft_buffer_alloc(struct weft_tenant *tenant, enum weft_backing backing,
				      u64 size);
int weft_buffer_place(struct weft_buffer *buffer);
struct weft_buffer *weft_buffer_create(struct weft_tenant *tenant, enum drm_weft_domain domain,
				       u64 size);
struct weft_buffer *weft_buffer_at(struct weft_device *wdev, u64 address);

/* pages.c */
int weft_buffer_alloc_pages(struct weft_buffer *buffer);
int weft_buffer_pin_pages(struct weft_buffer *buffer, unsigned long address);
int weft_buffer_borrow_pages(struct weft_buffer *buffer, struct sg_table *table);
void weft_buffer_drop_pages(struct weft_buffer *buffer);
int weft_buffer_copy_from_user(struct weft_buffer *buffer, const void __user *data, size_t size);

/* mmap.c */
extern const struct vm_operations_struct weft_buffer_vm_ops;
int weft_buffer_mmap(struct drm_gem_object *gem, struct vm_area_struct *vma);
vm_fault_t weft_buffer_insert(struct weft_buffer *buffer, u64 offset, struct vm_fault *vmf,
			      pgprot_t prot);

/* prime.c */
struct dma_buf *weft_prime_export(struct drm_gem_object *gem, int flags);
int weft_prime_pin(struct drm_gem_object *gem);
struct sg_table *weft_prime_get_sg_table(struct drm_gem_object *gem);
int weft_prime_handle_to_fd(struct drm_device *drm, struct drm_file *file, u32 handle, u32 flags,
			    int *fd);
int weft_prime_fd_to_handle(struct drm_device *drm, struct drm_file *file, int fd, u32 *handle);
struct drm_gem_object *weft_prime_import(struct drm_device *drm, struct dma_buf *dma_buf);

#endif
