// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Tenants: the cgroups among which the engine is shared, and the limits on what each may hold. */

#include <linux/capability.h>
#include <linux/cgroup.h>
#include <linux/slab.h>

#include <drm/drm_print.h>

#include "device.h"
#include "ioctl.h"
#include "tenant.h"

static_assert(DRM_WEFT_WEIGHT_MAX == WEFT_LINK_WEIGHT_MAX);

static const struct {
	const char *name;
	u64 limit;
} weft_resources[WEFT_NR_RESOURCES] = {
	/* A tenant gets a thirty-second of the link's ids, so that a few cannot take them all. */
	[WEFT_BUFFERS] = { "buffers", WEFT_LINK_MAX_BUFFERS / 32 },
	[WEFT_PROGRAMS] = { "programs", WEFT_LINK_MAX_PROGRAMS / 32 },
	[WEFT_CONTEXTS] = { "contexts", 256 },
	[WEFT_QUEUES] = { "queues", WEFT_LINK_MAX_QUEUES / 32 },
	[WEFT_JOBS] = { "jobs", 8 * DRM_WEFT_MAX_BATCH },
	[WEFT_STATUSES] = { "statuses", 65536 },
	[WEFT_MEMORY] = { "memory" },
	[WEFT_ENGINE_MEMORY] = { "engine-memory" },
};

static u64 weft_builtin_limit(const struct weft_device *wdev, enum weft_resource resource)
{
	/* A host is there to be shared, whereas a VM has already been given its part. */
	unsigned int parts = weft_device_is_local(wdev) ? 2 : 1;

	switch (resource) {
	case WEFT_MEMORY:
		return wdev->info.shared_memory / parts;
	case WEFT_ENGINE_MEMORY:
		return wdev->engine.memory_size / parts;
	default:
		return weft_resources[resource].limit;
	}
}

static u64 weft_tenant_limit(const struct weft_tenant *tenant, enum weft_resource resource)
{
	u64 limit = READ_ONCE(tenant->settings.limits[resource]);

	if (!limit)
		limit = READ_ONCE(tenant->wdev->tenants.defaults.limits[resource]);
	return limit ?: weft_builtin_limit(tenant->wdev, resource);
}

u32 weft_tenant_weight(const struct weft_tenant *tenant)
{
	u32 weight = READ_ONCE(tenant->settings.weight);

	if (!weight)
		weight = READ_ONCE(tenant->wdev->tenants.defaults.weight);
	return weight ?: DRM_WEFT_WEIGHT_DEFAULT;
}

int weft_tenant_charge(struct weft_tenant *tenant, enum weft_resource resource, u64 amount)
{
	u64 limit = weft_tenant_limit(tenant, resource);
	s64 used = atomic64_read(&tenant->used[resource]);

	do {
		if (amount > limit || (u64)used > limit - amount)
			return -ENOSPC;
	} while (!atomic64_try_cmpxchg(&tenant->used[resource], &used, used + amount));
	return 0;
}

/* Stores the outcome in @err, and returns false if waiting could change it. */
static bool weft_tenant_try_charge_jobs(struct weft_tenant *tenant, u32 count, int *err)
{
	*err = weft_tenant_charge(tenant, WEFT_JOBS, count);
	return !*err || count > weft_tenant_limit(tenant, WEFT_JOBS);
}

/* Jobs end by themselves, so a tenant that has too many can wait. */
int weft_tenant_charge_jobs(struct weft_tenant *tenant, u32 count, bool nonblock)
{
	int err;

	if (weft_tenant_try_charge_jobs(tenant, count, &err))
		return err;
	if (nonblock)
		return -EBUSY;
	if (wait_event_interruptible(tenant->room,
				     weft_tenant_try_charge_jobs(tenant, count, &err)))
		return -ERESTARTSYS;
	return err;
}

void weft_tenant_uncharge(struct weft_tenant *tenant, enum weft_resource resource, u64 amount)
{
	atomic64_sub(amount, &tenant->used[resource]);
	if (resource == WEFT_JOBS && wq_has_sleeper(&tenant->room))
		wake_up_all(&tenant->room);
}

static void weft_limits_pack(struct drm_weft_limits *limits, const u64 *values)
{
	*limits = (struct drm_weft_limits){
		.buffers = values[WEFT_BUFFERS],
		.programs = values[WEFT_PROGRAMS],
		.contexts = values[WEFT_CONTEXTS],
		.queues = values[WEFT_QUEUES],
		.jobs = values[WEFT_JOBS],
		.statuses = values[WEFT_STATUSES],
		.memory = values[WEFT_MEMORY],
		.engine_memory = values[WEFT_ENGINE_MEMORY],
	};
}

static void weft_settings_store(struct weft_settings *settings,
				const struct drm_weft_tenant_set *args)
{
	WRITE_ONCE(settings->weight, args->weight);
	WRITE_ONCE(settings->limits[WEFT_BUFFERS], args->limits.buffers);
	WRITE_ONCE(settings->limits[WEFT_PROGRAMS], args->limits.programs);
	WRITE_ONCE(settings->limits[WEFT_CONTEXTS], args->limits.contexts);
	WRITE_ONCE(settings->limits[WEFT_QUEUES], args->limits.queues);
	WRITE_ONCE(settings->limits[WEFT_JOBS], args->limits.jobs);
	WRITE_ONCE(settings->limits[WEFT_STATUSES], args->limits.statuses);
	WRITE_ONCE(settings->limits[WEFT_MEMORY], args->limits.memory);
	WRITE_ONCE(settings->limits[WEFT_ENGINE_MEMORY], args->limits.engine_memory);
}

void weft_tenant_read_limits(const struct weft_tenant *tenant, struct drm_weft_limits *limits)
{
	u64 values[WEFT_NR_RESOURCES];

	for (int resource = 0; resource < WEFT_NR_RESOURCES; resource++)
		values[resource] = weft_tenant_limit(tenant, resource);
	weft_limits_pack(limits, values);
}

void weft_tenant_read_info(const struct weft_tenant *tenant, struct drm_weft_tenant_info *info)
{
	u64 values[WEFT_NR_RESOURCES];

	for (int resource = 0; resource < WEFT_NR_RESOURCES; resource++)
		values[resource] = atomic64_read(&tenant->used[resource]);
	info->cgroup = tenant->cgroup;
	info->weight = weft_tenant_weight(tenant);
	weft_limits_pack(&info->used, values);
}

struct weft_tenant *weft_tenant_get(struct weft_tenant *tenant)
{
	kref_get(&tenant->ref);
	return tenant;
}

/* Drops the lock of the device's tenants. */
static void weft_tenant_release(struct kref *ref)
{
	struct weft_tenant *tenant = container_of(ref, struct weft_tenant, ref);
	struct weft_device *wdev = tenant->wdev;

	xa_erase(&wdev->tenants.all, tenant->cgroup);
	weft_device_lock(wdev);
	weft_ring_withdraw(&tenant->request);
	weft_device_unlock(wdev);
	mutex_unlock(&wdev->tenants.lock);

	for (int resource = 0; resource < WEFT_NR_RESOURCES; resource++)
		drm_WARN_ON(&wdev->drm, atomic64_read(&tenant->used[resource]));
	kfree(tenant);
}

void weft_tenant_put(struct weft_tenant *tenant)
{
	kref_put_mutex(&tenant->ref, weft_tenant_release, &tenant->wdev->tenants.lock);
}

/* Returns a new reference to the tenant of exactly this cgroup, which it makes if need be. */
static struct weft_tenant *weft_tenant_obtain(struct weft_device *wdev, u64 cgroup)
{
	struct weft_tenant *tenant = xa_load(&wdev->tenants.all, cgroup);
	int err;

	lockdep_assert_held(&wdev->tenants.lock);
	if (tenant)
		return weft_tenant_get(tenant);

	tenant = kzalloc(sizeof(*tenant), GFP_KERNEL);
	if (!tenant)
		return ERR_PTR(-ENOMEM);
	kref_init(&tenant->ref);
	tenant->wdev = wdev;
	tenant->cgroup = cgroup;
	init_waitqueue_head(&tenant->room);
	tenant->request.message = &tenant->message.request;
	INIT_LIST_HEAD(&tenant->request.node);

	err = xa_insert(&wdev->tenants.all, cgroup, tenant, GFP_KERNEL);
	if (err) {
		kfree(tenant);
		return ERR_PTR(err);
	}
	return tenant;
}

#ifdef CONFIG_CGROUPS
static u64 weft_cgroup_of_current(struct weft_tenants *tenants)
{
	struct cgroup *own;

	guard(rcu)();
	own = task_dfl_cgroup(current);
	for (struct cgroup *cgroup = own; cgroup; cgroup = cgroup_parent(cgroup)) {
		struct weft_tenant *tenant = xa_load(&tenants->all, cgroup_id(cgroup));

		if (tenant && tenant->configured)
			return tenant->cgroup;
	}
	return cgroup_id(own);
}

static int weft_cgroup_check(u64 id)
{
	struct cgroup *cgroup = cgroup_get_from_id(id);

	if (IS_ERR(cgroup))
		return PTR_ERR(cgroup);
	cgroup_put(cgroup);
	return 0;
}
#else
/* Everyone is in the root, which has this id when there are cgroups. */
#define WEFT_ROOT_CGROUP 1

static u64 weft_cgroup_of_current(struct weft_tenants *tenants)
{
	return WEFT_ROOT_CGROUP;
}

static int weft_cgroup_check(u64 id)
{
	return id == WEFT_ROOT_CGROUP ? 0 : -ENOENT;
}
#endif

/* Returns a new reference. */
struct weft_tenant *weft_tenant_of_current(struct weft_device *wdev)
{
	guard(mutex)(&wdev->tenants.lock);
	return weft_tenant_obtain(wdev, weft_cgroup_of_current(&wdev->tenants));
}

/* Acts on a change of the settings that apply to @tenant. */
static void weft_tenant_update(struct weft_tenant *tenant)
{
	struct weft_device *wdev = tenant->wdev;

	wake_up_all(&tenant->room);

	guard(weft_device)(wdev);
	/* A new generation learns the weight together with the queues. */
	if (wdev->state != WEFT_STATE_READY)
		return;
	tenant->message = (struct weft_link_tenant_weight){
		.request.size = sizeof(tenant->message),
		.request.op = WEFT_LINK_TENANT_WEIGHT,
		.tenant = tenant->cgroup,
		.weight = weft_tenant_weight(tenant),
	};
	weft_ring_withdraw(&tenant->request);
	weft_ring_post(&wdev->ring, &tenant->request);
	weft_device_dispatch(wdev);
}

static void weft_tenants_set_defaults(struct weft_tenants *tenants,
				      const struct drm_weft_tenant_set *args)
{
	struct weft_tenant *tenant;
	unsigned long cgroup;

	guard(mutex)(&tenants->lock);
	weft_settings_store(&tenants->defaults, args);
	xa_for_each(&tenants->all, cgroup, tenant)
		weft_tenant_update(tenant);
}

static int weft_tenant_configure(struct weft_device *wdev, const struct drm_weft_tenant_set *args)
{
	bool configured = !(args->flags & DRM_WEFT_TENANT_CLEAR);
	struct weft_tenant *tenant;
	bool was_configured;

	scoped_guard(mutex, &wdev->tenants.lock) {
		tenant = weft_tenant_obtain(wdev, args->cgroup);
		if (IS_ERR(tenant))
			return PTR_ERR(tenant);
		was_configured = tenant->configured;
		tenant->configured = configured;
		weft_settings_store(&tenant->settings, args);
		weft_tenant_update(tenant);
	}
	/* New settings keep this call's reference, and old ones give up theirs. */
	if (was_configured)
		weft_tenant_put(tenant);
	if (!configured)
		weft_tenant_put(tenant);
	return 0;
}

int weft_tenant_set_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct weft_device *wdev = to_weft_device(drm);
	struct drm_weft_tenant_set *args = data;
	bool clear = args->flags & DRM_WEFT_TENANT_CLEAR;
	int err;

	if (!capable(CAP_SYS_ADMIN))
		return -EACCES;
	if (args->flags & ~DRM_WEFT_TENANT_CLEAR || args->weight > DRM_WEFT_WEIGHT_MAX)
		return -EINVAL;
	if (clear && (args->weight || memchr_inv(&args->limits, 0, sizeof(args->limits))))
		return -EINVAL;

	if (!args->cgroup) {
		weft_tenants_set_defaults(&wdev->tenants, args);
		return 0;
	}
	/* Settings can be cleared after their cgroup has been removed. */
	err = clear ? 0 : weft_cgroup_check(args->cgroup);
	return err ?: weft_tenant_configure(wdev, args);
}

void weft_tenants_print(struct weft_tenants *tenants, struct drm_printer *p)
{
	struct weft_tenant *tenant;
	unsigned long cgroup;

	guard(mutex)(&tenants->lock);
	xa_for_each(&tenants->all, cgroup, tenant) {
		drm_printf(p, "tenant %lu: weight %u", cgroup, weft_tenant_weight(tenant));
		for (int resource = 0; resource < WEFT_NR_RESOURCES; resource++)
			drm_printf(p, ", %s %lld/%llu", weft_resources[resource].name,
				   atomic64_read(&tenant->used[resource]),
				   weft_tenant_limit(tenant, resource));
		drm_printf(p, "%s\n", tenant->configured ? ", configured" : "");
	}
}

void weft_tenants_init(struct weft_tenants *tenants)
{
	mutex_init(&tenants->lock);
	xa_init(&tenants->all);
}

/* Only settings can still hold a tenant. */
void weft_tenants_fini(struct weft_tenants *tenants)
{
	struct weft_tenant *tenant;
	unsigned long cgroup;

	xa_for_each(&tenants->all, cgroup, tenant)
		weft_tenant_put(tenant);
	xa_destroy(&tenants->all);
	mutex_destroy(&tenants->lock);
}
