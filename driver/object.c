// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What buffers, programs and queues share: a twin in the firmware, made again after a restart. */

#include "device.h"
#include "fence.h"
#include "object.h"

static const struct weft_object_class {
	u32 nr_ids;
	enum weft_link_op destroy;
	enum weft_resource resource;
} weft_object_classes[WEFT_NR_OBJECT_KINDS] = {
	[WEFT_OBJECT_BUFFER] = { WEFT_LINK_MAX_BUFFERS, WEFT_LINK_BUFFER_UNMAP, WEFT_BUFFERS },
	[WEFT_OBJECT_PROGRAM] = { WEFT_LINK_MAX_PROGRAMS, WEFT_LINK_PROGRAM_FREE, WEFT_PROGRAMS },
	[WEFT_OBJECT_QUEUE] = { WEFT_LINK_MAX_QUEUES, WEFT_LINK_QUEUE_DESTROY, WEFT_QUEUES },
};

static void weft_object_free(struct weft_garbage *garbage)
{
	struct weft_object *object = container_of(garbage, struct weft_object, garbage);
	struct weft_tenant *tenant = object->tenant;
	struct weft_device *wdev = object->wdev;

	ida_free(&wdev->ids[object->kind], object->id);
	weft_tenant_uncharge(tenant, weft_object_classes[object->kind].resource, 1);
	object->release(object);
	weft_tenant_put(tenant);
	atomic64_inc(&wdev->nr_freed);
	wake_up_all(&wdev->wait);
}

static void weft_object_discard(struct weft_object *object)
{
	list_del(&object->node);
	weft_device_discard(object->wdev, &object->garbage);
}

/* Gives @object an id. After this succeeds, only weft_object_destroy() may free it. */
int weft_object_init(struct weft_object *object, struct weft_tenant *tenant,
		     enum weft_object_kind kind, void (*release)(struct weft_object *object))
{
	const struct weft_object_class *class = &weft_object_classes[kind];
	int ret;

	ret = weft_tenant_charge(tenant, class->resource, 1);
	if (ret)
		return ret;
	ret = ida_alloc_max(&tenant->wdev->ids[kind], class->nr_ids - 1, GFP_KERNEL);
	if (ret < 0) {
		weft_tenant_uncharge(tenant, class->resource, 1);
		return ret;
	}

	object->wdev = tenant->wdev;
	object->tenant = weft_tenant_get(tenant);
	object->kind = kind;
	object->id = ret;
	object->release = release;
	object->request.message = &object->message.header;
	object->garbage.free = weft_object_free;
	INIT_LIST_HEAD(&object->node);
	init_completion(&object->answered);
	return 0;
}

static void weft_object_post(struct weft_object *object,
			     void (*done)(struct weft_request *, const struct weft_link_reply *))
{
	object->message.header.id = object->id;
	/* Under the lock, so that the last weight to be sent is the latest. */
	if (object->message.header.op == WEFT_LINK_QUEUE_CREATE)
		object->message.queue.weight = weft_tenant_weight(object->tenant);
	object->busy = true;
	object->request.done = done;
	weft_ring_post(&object->wdev->ring, &object->request);
}

static void weft_object_destroyed(struct weft_request *request, const struct weft_link_reply *reply)
{
	struct weft_object *object = container_of(request, struct weft_object, request);

	object->busy = false;
	/* If the firmware will not let go, only the end of its generation frees the object. */
	if (reply->fault.code)
		object->wdev->ring.broken = true;
	else
		weft_object_discard(object);
}

/* Takes a dead object that is not busy one step towards being freed. */
static void weft_object_retire(struct weft_object *object)
{
	struct weft_device *wdev = object->wdev;

	if (object->present) {
		object->message.header = (struct weft_link_request){
			.size = sizeof(object->message.header),
			.op = weft_object_classes[object->kind].destroy,
		};
		weft_object_post(object, weft_object_destroyed);
	} else if (wdev->quiet || wdev->state == WEFT_STATE_UNPLUGGED ||
		   list_empty(&object->node)) {
		weft_object_discard(object);
	}
	/* Otherwise a lost generation may still use it, and weft_object_free_dead() comes later. */
}

static void weft_object_answer(struct weft_object *object, const struct weft_fault *fault)
{
	if (completion_done(&object->answered))
		return;
	object->fault = *fault;
	object->lost = fault->code != WEFT_FAULT_NONE;
	complete_all(&object->answered);
}

static void weft_object_created(struct weft_request *request, const struct weft_link_reply *reply)
{
	struct weft_object *object = container_of(request, struct weft_object, request);

	object->busy = false;
	object->present = reply->fault.code == WEFT_FAULT_NONE;
	object->lost = !object->present;
	weft_object_answer(object, &reply->fault);
	if (object->dead)
		weft_object_retire(object);
}

/*
 * Sends the object's message, which the caller has written but for the id, and waits for the
 * answer. If there is one and @fault is not NULL, it is stored there.
 */
int weft_object_create(struct weft_object *object, struct weft_fault *fault)
{
	struct weft_device *wdev = object->wdev;
	int err;

	err = weft_device_lock_ready(wdev);
	if (err)
		return err;
	list_add_tail(&object->node, &wdev->objects);
	weft_object_post(object, weft_object_created);
	weft_device_dispatch(wdev);
	weft_device_unlock(wdev);

	/* Not interruptible: a frequent signal would keep a large program from ever loading. */
	err = wait_for_completion_killable(&object->answered);
	if (err)
		return err;
	if (fault)
		*fault = object->fault;
	return weft_fault_errno(object->fault.code);
}

/* The same with no waiting, as if after a restart. If the firmware refuses, the object is lost. */
int weft_object_create_async(struct weft_object *object)
{
	struct weft_device *wdev = object->wdev;

	guard(weft_device)(wdev);
	if (wdev->state == WEFT_STATE_UNPLUGGED)
		return -ENODEV;
	complete_all(&object->answered);
	list_add_tail(&object->node, &wdev->objects);
	if (wdev->state == WEFT_STATE_READY)
		weft_object_post(object, weft_object_created);
	weft_device_dispatch(wdev);
	return 0;
}

/* Lets go of an object that no job uses. It never waits for the firmware, and cannot fail. */
void weft_object_destroy(struct weft_object *object)
{
	struct weft_device *wdev = object->wdev;

	atomic64_inc(&wdev->nr_destroyed);
	weft_device_lock(wdev);
	object->dead = true;
	if (!object->busy)
		weft_object_retire(object);
	weft_device_dispatch(wdev);
	weft_device_unlock(wdev);
}

/* The generation has ended, and no request will be answered. */
void weft_object_lose_all(struct weft_device *wdev, u32 code)
{
	const struct weft_fault fault = { .code = code, .command = WEFT_FAULT_NO_COMMAND };
	struct weft_object *object;

	list_for_each_entry(object, &wdev->objects, node) {
		object->busy = false;
		object->present = false;
		weft_object_answer(object, &fault);
		if (object->message.header.op == WEFT_LINK_BUFFER_ALLOC)
			object->lost = true;
	}
}

/* The old generation can no longer touch anything that this driver will use again. */
void weft_object_free_dead(struct weft_device *wdev)
{
	struct weft_object *object, *next;

	list_for_each_entry_safe(object, next, &wdev->objects, node)
		if (object->dead)
			weft_object_discard(object);
}

/* Oldest first, so that a program's buffer comes before the program. */
void weft_object_restore_all(struct weft_device *wdev)
{
	struct weft_object *object;

	list_for_each_entry(object, &wdev->objects, node) {
		if (object->lost)
			continue;
		if (object->kind == WEFT_OBJECT_BUFFER)
			object->message.header.flags &= ~WEFT_LINK_MAP_ZERO;
		weft_object_post(object, weft_object_created);
	}
}
