/* SPDX-License-Identifier: MIT */
/* A stable sort by integer keys, several times faster than qsort() and the same on every libc. */
#ifndef WEFT_PLAN_SORT_H
#define WEFT_PLAN_SORT_H

#include <stddef.h>
#include <stdint.h>

struct weft_keyed {
	uint64_t key, value;
};

/* Sorts @count entries by rising key. @entries has room for as many again, as scratch. */
void weft_sort(struct weft_keyed *entries, size_t count);

/* Keys that sort as the signed numbers do. */
static inline uint64_t weft_signed_key(int64_t value)
{
	return (uint64_t)value ^ 1ull << 63;
}

/* Keys that put the larger of two positive numbers first, to about eight digits. */
static inline uint64_t weft_falling_key(double value)
{
	union {
		double value;
		uint64_t bits;
	} number = { value };

	return ~number.bits >> 26;
}

#endif
