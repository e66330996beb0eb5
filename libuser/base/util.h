/* SPDX-License-Identifier: MIT */
/* Small helpers that every part of the library uses. */
#ifndef WEFT_BASE_UTIL_H
#define WEFT_BASE_UTIL_H

#include <errno.h>
#include <stdbool.h>

#include <weft/base.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Expands to @code itself, so that the compiler can see that the result is an error. */
#define weft_fail(code, ...) (weft_set_error(0, __VA_ARGS__), (code))
#define weft_no_memory() weft_fail(-ENOMEM, "out of memory")

static inline uint64_t weft_align_up(uint64_t value, uint64_t alignment)
{
	return (value + alignment - 1) / alignment * alignment;
}

/*
 * Reads a caller's struct that starts with its size into @to, which is zeroed first. @from may be
 * NULL. A newer caller's struct is refused only if it sets a member that we do not know.
 */
int weft_struct_read(void *to, size_t size, const void *from, const char *what);

/* Fills as much of a caller's struct as it has room for, zeroing members that we do not know. */
int weft_struct_write(void *to, const void *from, size_t size, const char *what);

#endif
