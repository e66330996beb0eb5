// SPDX-License-Identifier: MIT
/*
 * The double's GPU memory and pinned memory.
 *
 * An allocation has a guard page on each side, and no access at all between operations. Under
 * AddressSanitizer the rest of its last page is poisoned too, so the check is exact to the byte.
 */
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "double.h"

#define GARBAGE 0xff /* NaN in every float type */

enum kind {
	GPU,
	HOST,
	REGISTERED
};

struct range {
	struct range *next;
	enum kind kind;
	char *start;
	size_t size;
	bool exposed;
};

static struct range *ranges;
static size_t gpu_bytes;

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t in_pages(size_t size)
{
	return (size + page_size() - 1) / page_size() * page_size();
}

static struct range *find(const void *address, size_t size)
{
	for (struct range *range = ranges; range; range = range->next) {
		size_t offset = (uintptr_t)address - (uintptr_t)range->start;

		if (offset <= range->size && size <= range->size - offset)
			return range;
	}
	return NULL;
}

static void set_exposed(struct range *range, bool exposed)
{
	if (range->kind != GPU || range->exposed == exposed)
		return;
	if (mprotect(range->start, in_pages(range->size), exposed ? PROT_READ | PROT_WRITE : 0))
		double_abort("cannot protect memory");
	range->exposed = exposed;
}

bool double_expose(const void *address, size_t size)
{
	struct range *range = find(address, size);

	if (!range || range->kind != GPU)
		return false;
	set_exposed(range, true);
	return true;
}

/* The arguments' layout is unknown, so any word that is a mapped address counts as a pointer. */
bool double_expose_args(const void *args, size_t size)
{
	for (size_t at = 0; at + sizeof(char *) <= size; at += sizeof(char *)) {
		struct range *range;
		unsigned char resident;
		char *word;

		memcpy(&word, (const char *)args + at, sizeof(word));
		if ((uintptr_t)word <= UINT32_MAX)
			continue;
		range = find(word, 0);
		if (range)
			set_exposed(range, true);
		/* Lower down lies AddressSanitizer's shadow, which pairs of numbers often hit. */
		else if ((uintptr_t)word > (uintptr_t)&ranges / 2 &&
			 !mincore(word - (uintptr_t)word % page_size(), 1, &resident))
			return false;
	}
	return true;
}

void double_hide(void)
{
	for (struct range *range = ranges; range; range = range->next)
		set_exposed(range, false);
}

bool double_is_pinned(const void *memory, size_t size)
{
	const struct range *range = find(memory, size);

	return range && range->kind != GPU;
}

static void add_range(enum kind kind, void *start, size_t size)
{
	struct range *range = double_new(sizeof(*range));

	if (double_is_capturing())
		double_abort("memory is added during a capture");
	*range = (struct range){ ranges, kind, start, size, true };
	ranges = range;
	set_exposed(range, false);
	hip_double.nr_objects++;
}

/* Like the real calls that do this, it waits for the GPU. Returns the range's size. */
static size_t remove_range(enum kind kind, const void *start)
{
	struct range **place = &ranges, *range;
	size_t size;

	double_synchronize();
	while (*place && ((*place)->start != start || (*place)->kind != kind))
		place = &(*place)->next;
	range = *place;
	if (!range)
		double_abort("%p is not memory of the kind that is being freed", start);
	*place = range->next;
	size = range->size;
	free(range);
	hip_double.nr_objects--;
	return size;
}

static void *allocate(enum kind kind, size_t size)
{
	char *start = mmap(NULL, in_pages(size) + 2 * page_size(), PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED || mprotect(start + page_size(), size, PROT_READ | PROT_WRITE))
		double_abort("cannot map %zu bytes", size);
	start += page_size();
	/* Only a hint, which makes filling and protecting quicker. */
	madvise(start, size, MADV_HUGEPAGE);
	memset(start, GARBAGE, size);
	ASAN_POISON_MEMORY_REGION(start + size, in_pages(size) - size);
	add_range(kind, start, size);
	return start;
}

static size_t deallocate(enum kind kind, char *start)
{
	size_t size = remove_range(kind, start);

	ASAN_UNPOISON_MEMORY_REGION(start + size, in_pages(size) - size);
	/* The addresses stay taken, so that a later use of them faults. */
	if (mmap(start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != start)
		double_abort("cannot free memory");
	return size;
}

hipError_t hipMalloc(void **address, size_t size)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	if (!size)
		return hipErrorInvalidValue;
	if (size > hip_double.memory_size - gpu_bytes)
		return hipErrorOutOfMemory;
	gpu_bytes += size;
	*address = allocate(GPU, size);
	return hipSuccess;
}

hipError_t hipFree(void *address)
{
	DOUBLE_CALL(DOUBLE_FREES);
	gpu_bytes -= deallocate(GPU, address);
	return hipSuccess;
}

hipError_t hipHostMalloc(void **memory, size_t size, unsigned int flags)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	*memory = allocate(HOST, size);
	return hipSuccess;
}

hipError_t hipHostFree(void *memory)
{
	DOUBLE_CALL(DOUBLE_FREES);
	deallocate(HOST, memory);
	return hipSuccess;
}

hipError_t hipHostRegister(void *memory, size_t size, unsigned int flags)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	if (find(memory, 1) || find((char *)memory + size - 1, 1))
		return hipErrorHostMemoryAlreadyRegistered;
	add_range(REGISTERED, memory, size);
	hip_double.nr_registrations++;
	return hipSuccess;
}

hipError_t hipHostUnregister(void *memory)
{
	DOUBLE_CALL(DOUBLE_FREES);
	remove_range(REGISTERED, memory);
	return hipSuccess;
}

hipError_t hipHostGetDevicePointer(void **address, void *memory, unsigned int flags)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	*address = memory;
	return double_is_pinned(memory, 1) ? hipSuccess : hipErrorInvalidValue;
}
