// SPDX-License-Identifier: MIT
/*
 * GPU memory, and the shared memory that kernels reach directly.
 *
 * Pinning is slow, and models only ever copy to and from shared memory, which staging does without
 * it. So a buffer is pinned when a kernel first needs it, and stays so until it is unmapped.
 */
#include <errno.h>
#include <stdlib.h>

#include "hip/engine.h"

struct mapping {
	char *memory;
	uint64_t size;
	char *address; /* for the GPU; NULL until pinned */
};

hipError_t hip_alloc_zeroed(struct hip_engine *engine, uint64_t size, void **address)
{
	void *memory;
	hipError_t error = hipMalloc(&memory, size);

	if (error)
		return error;
	error = hipMemsetD8Async(memory, 0, size, engine->clearing);
	error = error ?: hipStreamSynchronize(engine->clearing);
	if (error)
		(void)hipFree(memory);
	else
		*address = memory;
	return error;
}

int hip_op_alloc(struct weft_engine *base, uint64_t size, uintptr_t *address)
{
	struct hip_engine *engine = hip_engine_of(base);
	void *memory = NULL;
	hipError_t error;
	int before;

	/* Runtimes differ on whether an absurd size is invalid or just too much. */
	if (size > base->desc.memory_size)
		return -ENOMEM;
	before = hip_enter(engine);
	pthread_mutex_lock(&engine->memory_lock);
	error = hip_alloc_zeroed(engine, size ?: 1, &memory);
	pthread_mutex_unlock(&engine->memory_lock);
	hip_leave(engine, before);
	*address = (uintptr_t)memory;
	return hip_errno(error);
}

void hip_op_free(struct weft_engine *base, uintptr_t address)
{
	struct hip_engine *engine = hip_engine_of(base);
	int before = hip_enter(engine);

	pthread_mutex_lock(&engine->memory_lock);
	(void)hipFree((void *)address);
	pthread_mutex_unlock(&engine->memory_lock);
	hip_leave(engine, before);
}

int hip_op_map(struct weft_engine *base, void *memory, uint64_t size, void **out)
{
	struct mapping *mapping = malloc(sizeof(*mapping));

	if (!mapping)
		return -ENOMEM;
	*mapping = (struct mapping){ memory, size };
	*out = mapping;
	return 0;
}

void hip_op_unmap(struct weft_engine *base, void *opaque)
{
	struct hip_engine *engine = hip_engine_of(base);
	struct mapping *mapping = opaque;

	if (mapping->address) {
		int before = hip_enter(engine);

		pthread_mutex_lock(&engine->memory_lock);
		(void)hipHostUnregister(mapping->memory);
		pthread_mutex_unlock(&engine->memory_lock);
		hip_leave(engine, before);
	}
	free(mapping);
}

static hipError_t pin(struct mapping *mapping)
{
	hipError_t error = hipHostRegister(mapping->memory, mapping->size, hipHostRegisterMapped);
	void *address;

	if (error)
		return error;
	error = hipHostGetDevicePointer(&address, mapping->memory, 0);
	if (error)
		(void)hipHostUnregister(mapping->memory);
	else
		mapping->address = address;
	return error;
}

hipError_t hip_address(const struct weft_binding *binding, uint64_t *address)
{
	struct mapping *mapping = binding->mapping;
	hipError_t error;

	*address = binding->address;
	if (binding->in_engine)
		return hipSuccess;
	error = mapping->address ? hipSuccess : pin(mapping);
	*address += (uintptr_t)mapping->address - (uintptr_t)mapping->memory;
	return error;
}
