// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Queues: lines of jobs that run, and signal their fences, in order. */

#include <linux/capability.h>
#include <linux/slab.h>

#include <drm/drm_file.h>

#include "client.h"
#include "context.h"
#include "device.h"
#include "ioctl.h"
#include "queue.h"
#include "schedule.h"
#include "status.h"

static void weft_queue_release(struct weft_object *object)
{
	struct weft_queue *queue = container_of(object, struct weft_queue, object);

	mutex_destroy(&queue->submit_lock);
	weft_context_put(queue->context);
	kfree(queue);
}

static void weft_queue_last_put(struct kref *ref)
{
	struct weft_queue *queue = container_of(ref, struct weft_queue, ref);

	weft_status_forget(queue, 0, U64_MAX);
	weft_object_destroy(&queue->object);
}

struct weft_queue *weft_queue_get(struct weft_queue *queue)
{
	kref_get(&queue->ref);
	return queue;
}

void weft_queue_put(struct weft_queue *queue)
{
	kref_put(&queue->ref, weft_queue_last_put);
}

/* Returns a new reference, or NULL. */
struct weft_queue *weft_queue_lookup(struct weft_client *client, u32 id)
{
	struct kref *ref = weft_table_get(&client->queues, id);

	return ref ? container_of(ref, struct weft_queue, ref) : NULL;
}

static int weft_queue_destroy(struct weft_client *client, u32 id)
{
	struct kref *ref = xa_erase(&client->queues.entries, id);

	if (!ref)
		return -ENOENT;
	/* Nobody can ask for them now, though its jobs may keep the queue for long. */
	weft_status_forget(container_of(ref, struct weft_queue, ref), 0, U64_MAX);
	kref_put(ref, weft_queue_last_put);
	return 0;
}

void weft_queue_destroy_all(struct weft_context *context)
{
	struct weft_client *client = context->client;
	unsigned long id;
	void *entry;

	xa_for_each(&client->queues.entries, id, entry) {
		/* Another thread may be destroying it too. */
		struct weft_queue *queue = weft_queue_lookup(client, id);

		if (!queue)
			continue;
		if (queue->context == context)
			weft_queue_destroy(client, id);
		weft_queue_put(queue);
	}
}

static struct weft_queue *weft_queue_alloc(struct weft_context *context)
{
	struct weft_queue *queue = kzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT);
	struct weft_client *client = context->client;
	int err;

	if (!queue)
		return ERR_PTR(-ENOMEM);
	err = weft_object_init(&queue->object, client->tenant, WEFT_OBJECT_QUEUE,
			       weft_queue_release);
	if (err) {
		kfree(queue);
		return ERR_PTR(err);
	}

	kref_init(&queue->ref);
	queue->context = weft_context_get(context);
	queue->timeline = dma_fence_context_alloc(1);
	mutex_init(&queue->submit_lock);
	spin_lock_init(&queue->status_lock);
	INIT_LIST_HEAD(&queue->node);
	INIT_LIST_HEAD(&queue->held);
	INIT_LIST_HEAD(&queue->started);
	return queue;
}

static int weft_queue_create(struct weft_context *context, s32 priority, u32 *id)
{
	struct weft_queue *queue = weft_queue_alloc(context);
	struct weft_client *client = context->client;
	int err;

	if (IS_ERR(queue))
		return PTR_ERR(queue);

	queue->object.message.queue = (struct weft_link_queue_create){
		.request.size = sizeof(struct weft_link_queue_create),
		.request.op = WEFT_LINK_QUEUE_CREATE,
		.tenant = client->tenant->cgroup,
		.priority = priority,
	};
	err = weft_object_create(&queue->object, NULL);
	if (!err) {
		guard(mutex)(&client->context_lock);
		err = context->destroyed ? -ENOENT :
					   weft_table_add(&client->queues, &queue->ref, id);
	}
	if (err)
		weft_queue_put(queue);
	return err;
}

int weft_queue_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_queue_create *args = data;
	struct weft_context *context;
	int err;

	if (args->priority < DRM_WEFT_PRIORITY_LOW || args->priority > DRM_WEFT_PRIORITY_HIGH ||
	    args->flags)
		return -EINVAL;
	if (args->priority == DRM_WEFT_PRIORITY_HIGH && !capable(CAP_SYS_NICE))
		return -EACCES;

	context = weft_context_lookup(file->driver_priv, args->context);
	if (!context)
		return -ENOENT;
	err = weft_queue_create(context, args->priority, &args->id);
	weft_context_put(context);
	return err;
}

int weft_queue_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_destroy *args = data;

	return args->pad ? -EINVAL : weft_queue_destroy(file->driver_priv, args->id);
}

int weft_cancel_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct weft_device *wdev = to_weft_device(drm);
	struct drm_weft_cancel *args = data;
	struct weft_queue *queue;

	if (args->flags || args->first > args->last)
		return -EINVAL;
	queue = weft_queue_lookup(file->driver_priv, args->queue);
	if (!queue)
		return -ENOENT;

	weft_device_lock(wdev);
	weft_schedule_cancel(queue, args->first, args->last);
	weft_device_dispatch(wdev);
	weft_device_unlock(wdev);
	weft_queue_put(queue);
	return 0;
}
