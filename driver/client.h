/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* An open file: the ids that it holds, and the limits on what it may hold. */
#ifndef WEFT_CLIENT_H
#define WEFT_CLIENT_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/xarray.h>

struct drm_device;
struct drm_file;

/* See struct drm_weft_limits. */
enum weft_resource {
	WEFT_BUFFERS,
	WEFT_PROGRAMS,
	WEFT_CONTEXTS,
	WEFT_QUEUES,
	WEFT_JOBS,
	WEFT_STATUSES,
	WEFT_NR_RESOURCES
};

extern const unsigned int weft_limits[WEFT_NR_RESOURCES];

/**
 * struct weft_table - ids that are never reused
 * @entries: for each id, the struct kref inside an object, of which the table holds one count
 * @last: the latest id
 */
struct weft_table {
	struct xarray entries;
	atomic64_t last;
};

/**
 * struct weft_client - an open file, kept alive after closing by what is still charged to it
 * @ref: its references
 * @wdev: its device
 * @tenant: the opener's cgroup
 * @programs: its struct weft_program
 * @contexts: its struct weft_context
 * @queues: its struct weft_queue
 * @context_lock: keeps a queue from joining a context that is being destroyed
 * @used: what it is charged for
 * @room: woken when its count of jobs falls
 * @nr_sent: its jobs that are with the firmware; protected by the device's lock
 */
struct weft_client {
	struct kref ref;
	struct weft_device *wdev;
	u64 tenant;
	struct weft_table programs;
	struct weft_table contexts;
	struct weft_table queues;
	struct mutex context_lock; /* see above */
	atomic_t used[WEFT_NR_RESOURCES];
	wait_queue_head_t room;
	unsigned int nr_sent;
};

int weft_client_open(struct drm_device *drm, struct drm_file *file);
void weft_client_close(struct drm_device *drm, struct drm_file *file);
struct weft_client *weft_client_get(struct weft_client *client);
void weft_client_put(struct weft_client *client);

int weft_client_charge(struct weft_client *client, enum weft_resource resource, int count);
int weft_client_charge_jobs(struct weft_client *client, int count, bool nonblock);
void weft_client_uncharge(struct weft_client *client, enum weft_resource resource, int count);

int weft_table_add(struct weft_table *table, struct kref *ref, u32 *id);
struct kref *weft_table_get(struct weft_table *table, u32 id);

#endif
