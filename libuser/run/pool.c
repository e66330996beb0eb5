// SPDX-License-Identifier: MIT
/* Bounded pools of tensors, which move idle ones together when no gap is large enough. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/listeners.h"
#include "run/tensor.h"

struct hold {
	struct hold *next;
	struct weft_fence *fence;
};

/* A tensor's part of a pool, which outlives it while a job uses it. */
struct weft_lease {
	struct weft_lease *next;
	struct weft_pool *pool;
	struct weft_tensor *tensor; /* NULL once released */
	uint64_t offset, size;
	unsigned int nr_pins;
	bool mapped;
	struct hold *holds;
};

struct weft_pool {
	atomic_uint references; /* its owner's, and one per tensor */
	struct weft_buffer *buffer;
	char *bytes;
	struct weft_hub *hub;
	pthread_mutex_t lock; /* for the leases */
	struct weft_lease *leases; /* by offset */
};

/* Drops the holds whose fences have signalled, or @all. */
static void drop_holds(struct weft_lease *lease, bool all)
{
	for (struct hold **link = &lease->holds, *hold; (hold = *link);) {
		if (!all && weft_fence_wait(hold->fence, 0) == -ETIME) {
			link = &hold->next;
			continue;
		}
		*link = hold->next;
		weft_fence_release(hold->fence);
		free(hold);
	}
}

int weft_pool_create(struct weft_device *device, uint64_t capacity, struct weft_pool **pool)
{
	struct weft_pool *new = calloc(1, sizeof(*new));
	void *bytes;
	int err;

	if (!new)
		return weft_no_memory();
	new->references = 1;
	pthread_mutex_init(&new->lock, NULL);
	err = weft_hub_create(&new->hub);
	err = err ?: weft_buffer_create(device, capacity, 0, &new->buffer);
	err = err ?: weft_buffer_map(new->buffer, &bytes);
	if (err) {
		weft_pool_release(new);
		return err;
	}
	new->bytes = bytes;
	*pool = new;
	return 0;
}

void weft_pool_release(struct weft_pool *pool)
{
	if (!pool || --pool->references)
		return;
	for (struct weft_lease *lease; (lease = pool->leases); free(lease)) {
		pool->leases = lease->next;
		drop_holds(lease, true);
	}
	weft_buffer_release(pool->buffer);
	weft_hub_release(pool->hub);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

int weft_pool_listen(struct weft_pool *pool, uint64_t kinds, weft_listener_fn *callback,
		     void *context, struct weft_listener **listener)
{
	return weft_hub_listen(pool->hub, kinds, callback, context, listener);
}

/* Frees the leases that are over, and returns the bytes that no other has. */
static uint64_t sweep(struct weft_pool *pool)
{
	uint64_t free_bytes = weft_buffer_size(pool->buffer);

	for (struct weft_lease **link = &pool->leases, *lease; (lease = *link);) {
		drop_holds(lease, false);
		if (lease->tensor || lease->holds) {
			free_bytes -= lease->size;
			link = &lease->next;
		} else {
			*link = lease->next;
			free(lease);
		}
	}
	return free_bytes;
}

/* Puts @new in the first gap that fits it. */
static bool insert(struct weft_pool *pool, struct weft_lease *new)
{
	uint64_t start = 0;

	for (struct weft_lease **link = &pool->leases;; link = &(*link)->next) {
		if ((*link ? (*link)->offset : weft_buffer_size(pool->buffer)) - start >=
		    new->size) {
			new->offset = new->tensor->region.offset = start;
			new->next = *link;
			*link = new;
			return true;
		}
		if (!*link)
			return false;
		start = (*link)->offset + (*link)->size;
	}
}

/* Moves each idle tensor, from the lowest up, to the first gap that fits it. */
static void compact(struct weft_pool *pool)
{
	for (struct weft_lease **link = &pool->leases, *lease; (lease = *link);) {
		struct weft_lease *next = lease->next;
		uint64_t offset = lease->offset;

		if (lease->tensor && !lease->nr_pins && !lease->mapped && !lease->holds) {
			*link = next;
			insert(pool, lease);
			memmove(pool->bytes + lease->offset, pool->bytes + offset, lease->size);
		}
		while (*link != next)
			link = &(*link)->next;
	}
}

static int lease_out(struct weft_pool *pool, struct weft_lease *lease)
{
	const struct weft_event event = { .kind = WEFT_EVENT_BEFORE_DEFRAGMENT,
					  .bytes = lease->size };
	uint64_t free_bytes;
	bool placed;

	pthread_mutex_lock(&pool->lock);
	free_bytes = sweep(pool);
	placed = insert(pool, lease);
	pthread_mutex_unlock(&pool->lock);
	if (!placed && free_bytes >= lease->size) {
		weft_hub_send(pool->hub, &event, NULL);
		pthread_mutex_lock(&pool->lock);
		free_bytes = sweep(pool);
		compact(pool);
		placed = insert(pool, lease);
		pthread_mutex_unlock(&pool->lock);
	}
	if (placed)
		return 0;
	return weft_fail(
		-ENOMEM, "the pool has %" PRIu64 " bytes free%s, and %" PRIu64 " are needed",
		free_bytes, free_bytes < lease->size ? "" : " between tensors in use", lease->size);
}

int weft_pool_create_tensor(struct weft_pool *pool, const struct weft_type *type, const void *data,
			    struct weft_tensor **tensor)
{
	struct weft_lease *lease = calloc(1, sizeof(*lease));
	struct weft_tensor *new = calloc(1, sizeof(*new));
	uint64_t bytes = 0;
	int err = lease && new ? weft_type_bytes(type, &bytes) : weft_no_memory();

	/* The bytes may have been lost or, in the child of a fork, be the parent's. */
	err = err ?: weft_buffer_map(pool->buffer, &(void *){ NULL });
	if (!err) {
		*new = (struct weft_tensor){ 1, *type, { pool->buffer, 0, bytes }, lease };
		*lease = (struct weft_lease){ .pool = pool, .tensor = new, .nr_pins = 1 };
		lease->size = weft_align_up(bytes, WEFT_POOL_ALIGNMENT);
		err = lease_out(pool, lease);
	}
	if (err) {
		free(new);
		free(lease);
		return err;
	}
	weft_buffer_retain(pool->buffer);
	pool->references++;
	if (data)
		memcpy(pool->bytes + lease->offset, data, bytes);
	else
		memset(pool->bytes + lease->offset, 0, bytes);
	weft_lease_add_pins(lease, -1);
	*tensor = new;
	return 0;
}

void weft_lease_add_pins(struct weft_lease *lease, int change)
{
	pthread_mutex_lock(&lease->pool->lock);
	lease->nr_pins += (unsigned int)change;
	pthread_mutex_unlock(&lease->pool->lock);
}

void weft_lease_set_mapped(struct weft_lease *lease, bool mapped)
{
	pthread_mutex_lock(&lease->pool->lock);
	lease->mapped = mapped;
	pthread_mutex_unlock(&lease->pool->lock);
}

void weft_lease_end(struct weft_lease *lease)
{
	struct weft_pool *pool = lease->pool;

	pthread_mutex_lock(&pool->lock);
	lease->tensor = NULL;
	pthread_mutex_unlock(&pool->lock);
	weft_pool_release(pool);
}

void weft_tensors_hold(struct weft_tensor *const *tensors, size_t count, struct weft_fence *fence)
{
	for (size_t i = 0; i < count; i++) {
		struct weft_lease *lease = tensors[i] ? tensors[i]->lease : NULL;
		struct hold *hold = lease ? malloc(sizeof(*hold)) : NULL;

		if (!lease)
			continue;
		/* The job is out, so without memory the only safe thing is to see it end. */
		if (!hold) {
			weft_fence_wait(fence, WEFT_FOREVER);
			return;
		}
		pthread_mutex_lock(&lease->pool->lock);
		drop_holds(lease, false);
		*hold = (struct hold){ lease->holds, weft_fence_retain(fence) };
		lease->holds = hold;
		pthread_mutex_unlock(&lease->pool->lock);
	}
}
