/* SPDX-License-Identifier: MIT */
/* Small helpers that every part of the library uses. */
#ifndef WEFT_BASE_UTIL_H
#define WEFT_BASE_UTIL_H

#include <errno.h>
#include <stdbool.h>
#include <time.h>

#include <weft/base.h>

/* kselftest's harness has one too. */
#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

#define WEFT_MESSAGE_SIZE 2048 /* of weft_last_error(), with its NUL */

/* Expands to @code itself, so that the compiler can see that the result is an error. */
#define weft_fail(code, ...) (weft_set_error(0, __VA_ARGS__), (code))
#define weft_no_memory() weft_fail(-ENOMEM, "out of memory")

static inline uint64_t weft_align_up(uint64_t value, uint64_t alignment)
{
	return (value + alignment - 1) / alignment * alignment;
}

/* By CLOCK_MONOTONIC. */
static inline int64_t weft_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Copies the thread's message, for weft_set_error() to put back after a call into a user's code. */
void weft_save_error(char copy[WEFT_MESSAGE_SIZE]);

static inline bool weft_dtype_is_nibble(uint32_t dtype)
{
	return dtype == WEFT_UINT4 || dtype == WEFT_INT4;
}

bool weft_type_equal(const struct weft_type *a, const struct weft_type *b);

/*
 * Reads a caller's struct that starts with its size into @to, which is zeroed first. @from may be
 * NULL. A newer caller's struct is refused only if it sets a member that we do not know.
 */
int weft_struct_read(void *to, size_t size, const void *from, const char *what);

/* Fills as much of a caller's struct as it has room for, zeroing members that we do not know. */
int weft_struct_write(void *to, const void *from, size_t size, const char *what);

#endif
