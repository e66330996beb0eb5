/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The ioctl handlers, each of which lives with its object, and the readers of their arguments. */
#ifndef WEFT_IOCTL_H
#define WEFT_IOCTL_H

#include <drm/drm_ioctl.h>

#include "weft_accel.h"

drm_ioctl_t weft_query_ioctl;
drm_ioctl_t weft_buffer_create_ioctl;
drm_ioctl_t weft_buffer_mmap_offset_ioctl;
drm_ioctl_t weft_program_create_ioctl;
drm_ioctl_t weft_program_destroy_ioctl;
drm_ioctl_t weft_context_create_ioctl;
drm_ioctl_t weft_context_destroy_ioctl;
drm_ioctl_t weft_queue_create_ioctl;
drm_ioctl_t weft_queue_destroy_ioctl;
drm_ioctl_t weft_submit_ioctl;
drm_ioctl_t weft_wait_ioctl;
drm_ioctl_t weft_ack_ioctl;
drm_ioctl_t weft_cancel_ioctl;
drm_ioctl_t weft_job_export_ioctl;
drm_ioctl_t weft_wait_reset_ioctl;
drm_ioctl_t weft_buffer_userptr_ioctl;
drm_ioctl_t weft_buffer_seal_ioctl;
drm_ioctl_t weft_tenant_set_ioctl;

int weft_array_read(const struct drm_weft_array *array, void *elements, size_t size);
int weft_array_read_one(const struct drm_weft_array *array, u32 index, void *element, size_t size);
long weft_deadline_jiffies(s64 deadline_ns);

#endif
