/* SPDX-License-Identifier: MIT */
/* Counts the library's allocations, and fails a chosen one. Link with WRAP_ALLOCATIONS. */
#ifndef WEFT_TESTS_ALLOCATIONS_H
#define WEFT_TESTS_ALLOCATIONS_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

/* They are numbered from 1. */
static atomic_int nr_allocations, failing_allocation;

static bool allocation_fails(void)
{
	if (++nr_allocations != failing_allocation)
		return false;
	errno = ENOMEM;
	return true;
}

#define WRAP(type, function, failure, parameters, arguments)                         \
	type __real_##function parameters;                                           \
	type __wrap_##function parameters;                                           \
	type __wrap_##function parameters                                            \
	{                                                                            \
		return allocation_fails() ? (failure) : __real_##function arguments; \
	}

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(int, posix_memalign, ENOMEM, (void **to, size_t alignment, size_t size), (to, alignment, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int rights, int flags, int fd, off_t offset),
     (at, size, rights, flags, fd, offset))

#endif
