// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* An open file: its tenant, the ids that it holds, and its statistics. */

#include <linux/slab.h>

#include <drm/drm_print.h>

#include "buffer.h"
#include "client.h"
#include "context.h"
#include "device.h"
#include "program.h"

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

int weft_client_open(struct drm_device *drm, struct drm_file *file)
{
	struct weft_client *client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	int err;

	if (!client)
		return -ENOMEM;
	client->wdev = to_weft_device(drm);
	client->tenant = weft_tenant_of_current(client->wdev);
	err = PTR_ERR_OR_ZERO(client->tenant);
	if (err) {
		kfree(client);
		return err;
	}

	kref_init(&client->ref);
	xa_init_flags(&client->programs.entries, XA_FLAGS_ACCOUNT);
	xa_init_flags(&client->contexts.entries, XA_FLAGS_ACCOUNT);
	xa_init_flags(&client->queues.entries, XA_FLAGS_ACCOUNT);
	mutex_init(&client->context_lock);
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
	weft_tenant_put(client->tenant);
	kfree(client);
}

void weft_client_put(struct weft_client *client)
{
	kref_put(&client->ref, weft_client_release);
}

static void weft_memory_stats_add(struct drm_memory_stats *stats, struct weft_buffer *buffer)
{
	struct drm_gem_object *gem = &buffer->gem;

	if (drm_gem_object_is_shared_for_memory_stats(gem))
		stats->shared += gem->size;
	else
		stats->private += gem->size;
	stats->resident += gem->size;
	/* The device's lock is not worth taking for a figure that is stale when it is read. */
	if (data_race(buffer->nr_jobs))
		stats->active += gem->size;
}

void weft_client_show_fdinfo(struct drm_printer *p, struct drm_file *file)
{
	struct drm_memory_stats memory = {}, vram = {};
	struct weft_client *client = file->driver_priv;
	struct drm_gem_object *gem;
	struct weft_usage usage;
	int handle;

	weft_device_lock(client->wdev);
	usage = client->usage;
	weft_device_unlock(client->wdev);

	spin_lock(&file->table_lock);
	idr_for_each_entry(&file->object_idr, gem, handle) {
		struct weft_buffer *buffer = to_weft_buffer(gem);

		weft_memory_stats_add(buffer->backing == WEFT_BACKING_ENGINE ? &vram : &memory,
				      buffer);
	}
	spin_unlock(&file->table_lock);

	drm_printf(p, "drm-engine-compute:\t%llu ns\n", usage.busy_ns);
	/* The name "memory" is reserved for this system's own RAM. */
	drm_print_memory_stats(p, &memory, DRM_GEM_OBJECT_RESIDENT,
			       weft_device_is_local(client->wdev) ? "memory" : "bar");
	if (client->wdev->engine.flags & WEFT_ENGINE_OWN_MEMORY)
		drm_print_memory_stats(p, &vram, DRM_GEM_OBJECT_RESIDENT, "vram");
	drm_printf(p, "weft-tenant:\t%llu\n", client->tenant->cgroup);
	drm_printf(p, "weft-jobs-queued:\t%llu\n", usage.nr_queued);
	drm_printf(p, "weft-jobs-done:\t%llu\n", usage.nr_done);
	drm_printf(p, "weft-jobs-failed:\t%llu\n", usage.nr_failed);
}
