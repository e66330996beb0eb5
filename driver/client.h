/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* An open file: its tenant, the ids that it holds, and its statistics. */
#ifndef WEFT_CLIENT_H
#define WEFT_CLIENT_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include <drm/drm_file.h>

#include "tenant.h"

/**
 * struct weft_table - ids that are never reused
 * @entries: for each id, the struct kref inside an object, of which the table holds one count
 * @last: the latest id
 */
struct weft_table {
	struct xarray entries;
	atomic64_t last;
};

/* See "Usage statistics" in weft_accel.h. */
struct weft_usage {
	u64 busy_ns;
	u64 nr_queued;
	u64 nr_done;
	u64 nr_failed;
};

/**
 * struct weft_client - an open file, kept alive after closing by its contexts
 * @ref: its references
 * @wdev: its device
 * @tenant: who pays for what it makes
 * @programs: its struct weft_program
 * @contexts: its struct weft_context
 * @queues: its struct weft_queue
 * @context_lock: keeps a queue from joining a context that is being destroyed
 * @usage: its jobs so far; protected by the device's lock
 */
struct weft_client {
	struct kref ref;
	struct weft_device *wdev;
	struct weft_tenant *tenant;
	struct weft_table programs;
	struct weft_table contexts;
	struct weft_table queues;
	struct mutex context_lock; /* see above */
	struct weft_usage usage;
};

static inline struct weft_tenant *weft_file_tenant(struct drm_file *file)
{
	struct weft_client *client = file->driver_priv;

	return client->tenant;
}

int weft_client_open(struct drm_device *drm, struct drm_file *file);
void weft_client_close(struct drm_device *drm, struct drm_file *file);
struct weft_client *weft_client_get(struct weft_client *client);
void weft_client_put(struct weft_client *client);
void weft_client_show_fdinfo(struct drm_printer *p, struct drm_file *file);

int weft_table_add(struct weft_table *table, struct kref *ref, u32 *id);
struct kref *weft_table_get(struct weft_table *table, u32 id);

#endif
