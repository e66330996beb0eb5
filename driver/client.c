// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* An open file: the ids that it holds, and the limits on what it may hold. */

#include <linux/cgroup.h>
#include <linux/slab.h>

#include <drm/drm_file.h>

#include "client.h"
#include "context.h"
#include "device.h"
#include "program.h"

/* With every job as large as it can be, these keep a file's kernel memory under 64 MiB. */
const unsigned int weft_limits[WEFT_NR_RESOURCES] = {
	[WEFT_BUFFERS] = 16384, /* a large model has thousands of weights */
	[WEFT_PROGRAMS] = 4096,
	[WEFT_CONTEXTS] = 64,
	[WEFT_QUEUES] = 256,
	[WEFT_JOBS] = 2 * DRM_WEFT_MAX_BATCH, /* one batch runs while the next is prepared */
	[WEFT_STATUSES] = 16384,
};

static bool weft_client_try_charge(struct weft_client *client, enum weft_resource resource,
				   int count)
{
	int used = atomic_read(&client->used[resource]);

	do {
		if (used + count > weft_limits[resource])
			return false;
	} while (!atomic_try_cmpxchg(&client->used[resource], &used, used + count));
	return true;
}

int weft_client_charge(struct weft_client *client, enum weft_resource resource, int count)
{
	if (weft_client_try_charge(client, resource, count))
		return 0;
	weft_device_drain(client->wdev);
	return weft_client_try_charge(client, resource, count) ? 0 : -ENOSPC;
}

/* Jobs end by themselves, so a client that has too many can wait. */
int weft_client_charge_jobs(struct weft_client *client, int count, bool nonblock)
{
	if (nonblock) {
		if (weft_client_try_charge(client, WEFT_JOBS, count))
			return 0;
		return -EBUSY;
	}
	return wait_event_interruptible(client->room,
					weft_client_try_charge(client, WEFT_JOBS, count));
}

void weft_client_uncharge(struct weft_client *client, enum weft_resource resource, int count)
{
	atomic_sub(count, &client->used[resource]);
	if (resource == WEFT_JOBS && wq_has_sleeper(&client->room))
		wake_up_all(&client->room);
}

/* On success the table takes over the caller's reference, which another thread may drop at once. */
int weft_table_add(struct weft_table *table, struct kref *ref, u32 *id)
{
	u64 next = atomic64_inc_return(&table->last);
	int err;

	if (next > U32_MAX)
		return -ENOSPC;
	err = xa_insert(&table->entries, next, ref, GFP_KERNEL);
	if (!err)
		*id = next;
	return err;
}

/* Returns a new reference, or NULL. */
struct kref *weft_table_get(struct weft_table *table, u32 id)
{
	struct kref *ref;

	xa_lock(&table->entries);
	ref = xa_load(&table->entries, id);
	if (ref)
		kref_get(ref);
	xa_unlock(&table->entries);
	return ref;
}

static u64 weft_current_tenant(void)
{
#ifdef CONFIG_CGROUPS
	guard(rcu)();
	return cgroup_id(task_dfl_cgroup(current));
#else
	return 0;
#endif
}

int weft_client_open(struct drm_device *drm, struct drm_file *file)
{
	struct weft_client *client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);

	if (!client)
		return -ENOMEM;

	kref_init(&client->ref);
	client->wdev = to_weft_device(drm);
	client->tenant = weft_current_tenant();
	xa_init_flags(&client->programs.entries, XA_FLAGS_ACCOUNT);
	xa_init_flags(&client->contexts.entries, XA_FLAGS_ACCOUNT);
	xa_init_flags(&client->queues.entries, XA_FLAGS_ACCOUNT);
	mutex_init(&client->context_lock);
	init_waitqueue_head(&client->room);
	file->driver_priv = client;
	return 0;
}

/* Never waits for the firmware: jobs are cancelled, and keep what they use until they end. */
void weft_client_close(struct drm_device *drm, struct drm_file *file)
{
	struct weft_client *client = file->driver_priv;
	unsigned long id;
	void *entry;

	xa_for_each(&client->contexts.entries, id, entry)
		weft_context_destroy(client, id);
	xa_for_each(&client->programs.entries, id, entry)
		weft_program_destroy(client, id);
	weft_client_put(client);
}

struct weft_client *weft_client_get(struct weft_client *client)
{
	kref_get(&client->ref);
	return client;
}

static void weft_client_release(struct kref *ref)
{
	struct weft_client *client = container_of(ref, struct weft_client, ref);

	xa_destroy(&client->programs.entries);
	xa_destroy(&client->contexts.entries);
	xa_destroy(&client->queues.entries);
	mutex_destroy(&client->context_lock);
	kfree(client);
}

void weft_client_put(struct weft_client *client)
{
	kref_put(&client->ref, weft_client_release);
}
