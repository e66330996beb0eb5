/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Tenants: the cgroups among which the engine is shared, and the limits on what each may hold. */
#ifndef WEFT_TENANT_H
#define WEFT_TENANT_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include "ring.h"

struct drm_printer;
struct drm_weft_limits;
struct drm_weft_tenant_info;
struct weft_device;

/* See struct drm_weft_limits. */
enum weft_resource {
	WEFT_BUFFERS,
	WEFT_PROGRAMS,
	WEFT_CONTEXTS,
	WEFT_QUEUES,
	WEFT_JOBS,
	WEFT_STATUSES,
	WEFT_MEMORY,
	WEFT_ENGINE_MEMORY,
	WEFT_NR_RESOURCES
};

/* An administrator's choices, in which 0 stands for the default. They are read without a lock. */
struct weft_settings {
	u32 weight;
	u64 limits[WEFT_NR_RESOURCES];
};

/**
 * struct weft_tenants - a device's tenants
 * @lock: protects @all, and serialises changes of settings. Taken before the device's lock.
 * @all: each struct weft_tenant, by its cgroup's id
 * @defaults: the settings behind every tenant's own
 */
struct weft_tenants {
	struct mutex lock; /* see above */
	struct xarray all;
	struct weft_settings defaults;
};

/**
 * struct weft_tenant - a tenant; from @nr_sent on, protected by the device's lock
 * @ref: held by its files, by all that it is charged for, and by @configured
 * @wdev: its device
 * @cgroup: its cgroup's id
 * @configured: it has @settings, and so also takes in the cgroups below it
 * @settings: its own
 * @used: what it is charged for
 * @room: woken when it may have room for more jobs
 * @nr_sent: its jobs that are with the firmware
 * @message: tells the firmware of a new weight
 * @request: sends @message
 */
struct weft_tenant {
	struct kref ref;
	struct weft_device *wdev;
	u64 cgroup;
	bool configured;
	struct weft_settings settings;
	atomic64_t used[WEFT_NR_RESOURCES];
	wait_queue_head_t room;

	unsigned int nr_sent;
	struct weft_link_tenant_weight message;
	struct weft_request request;
};

void weft_tenants_init(struct weft_tenants *tenants);
void weft_tenants_fini(struct weft_tenants *tenants);
void weft_tenants_print(struct weft_tenants *tenants, struct drm_printer *p);

struct weft_tenant *weft_tenant_of_current(struct weft_device *wdev);
struct weft_tenant *weft_tenant_get(struct weft_tenant *tenant);
void weft_tenant_put(struct weft_tenant *tenant);

u32 weft_tenant_weight(const struct weft_tenant *tenant);
void weft_tenant_read_limits(const struct weft_tenant *tenant, struct drm_weft_limits *limits);
void weft_tenant_read_info(const struct weft_tenant *tenant, struct drm_weft_tenant_info *info);

int weft_tenant_charge(struct weft_tenant *tenant, enum weft_resource resource, u64 amount);
int weft_tenant_charge_jobs(struct weft_tenant *tenant, u32 count, bool nonblock);
void weft_tenant_uncharge(struct weft_tenant *tenant, enum weft_resource resource, u64 amount);

#endif
