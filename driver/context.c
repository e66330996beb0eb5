// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Contexts: groups of queues that are cancelled, or lost, together. */

#include <linux/slab.h>

#include <drm/drm_file.h>

#include "client.h"
#include "context.h"
#include "device.h"
#include "ioctl.h"
#include "queue.h"
#include "schedule.h"

static void weft_context_release(struct kref *ref)
{
	struct weft_context *context = container_of(ref, struct weft_context, ref);

	weft_tenant_uncharge(context->client->tenant, WEFT_CONTEXTS, 1);
	weft_client_put(context->client);
	kfree(context);
}

struct weft_context *weft_context_get(struct weft_context *context)
{
	kref_get(&context->ref);
	return context;
}

void weft_context_put(struct weft_context *context)
{
	kref_put(&context->ref, weft_context_release);
}

/* Returns a new reference, or NULL. */
struct weft_context *weft_context_lookup(struct weft_client *client, u32 id)
{
	struct kref *ref = weft_table_get(&client->contexts, id);

	return ref ? container_of(ref, struct weft_context, ref) : NULL;
}

bool weft_context_lost(const struct weft_context *context)
{
	struct weft_device *wdev = context->client->wdev;

	lockdep_assert_held(&wdev->lock);
	return context->engine_epoch && context->engine_epoch != wdev->epoch;
}

int weft_context_destroy(struct weft_client *client, u32 id)
{
	struct kref *ref = xa_erase(&client->contexts.entries, id);
	struct weft_device *wdev = client->wdev;
	struct weft_context *context;

	if (!ref)
		return -ENOENT;
	context = container_of(ref, struct weft_context, ref);

	mutex_lock(&client->context_lock);
	weft_device_lock(wdev);
	context->destroyed = true;
	weft_schedule_cancel_context(wdev, context);
	weft_device_dispatch(wdev);
	weft_device_unlock(wdev);
	mutex_unlock(&client->context_lock);

	weft_queue_destroy_all(context);
	weft_context_put(context);
	return 0;
}

int weft_context_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_context_create *args = data;
	struct weft_client *client = file->driver_priv;
	struct weft_context *context;
	int err;

	if (args->flags)
		return -EINVAL;

	context = kzalloc(sizeof(*context), GFP_KERNEL_ACCOUNT);
	if (!context)
		return -ENOMEM;
	err = weft_tenant_charge(client->tenant, WEFT_CONTEXTS, 1);
	if (err) {
		kfree(context);
		return err;
	}
	kref_init(&context->ref);
	context->client = weft_client_get(client);

	err = weft_table_add(&client->contexts, &context->ref, &args->id);
	if (err)
		weft_context_put(context);
	return err;
}

int weft_context_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_destroy *args = data;

	return args->pad ? -EINVAL : weft_context_destroy(file->driver_priv, args->id);
}
