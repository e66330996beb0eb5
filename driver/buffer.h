/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Buffers: GEM objects in the link's heap or the engine's memory, and their mappings. */
#ifndef WEFT_BUFFER_H
#define WEFT_BUFFER_H

#include <drm/drm_gem.h>
#include <drm/drm_mm.h>

#include "object.h"
#include "weft_accel.h"

/**
 * struct weft_buffer - a buffer
 * @gem: the GEM object, whose references are the buffer's
 * @object: its twin in the firmware
 * @domain: where it lives
 * @range: its place in the heap, if it is shared
 * @dummy_page: what its mappings show once the device is unplugged
 */
struct weft_buffer {
	struct drm_gem_object gem;
	struct weft_object object;
	enum drm_weft_domain domain;
	struct drm_mm_node range;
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

struct weft_buffer *weft_buffer_create(struct weft_device *wdev, struct weft_client *client,
				       enum drm_weft_domain domain, u64 size);
int weft_buffer_copy_from_user(struct weft_buffer *buffer, const void __user *data, size_t size);

#endif
