// SPDX-License-Identifier: MIT
/* Sorting by insertion, or by radix over the bits in which the keys differ. */
#include <string.h>

#include "plan/sort.h"

#define MAX_INSERTED 48
#define DIGIT_BITS 8
#define NR_DIGITS (1u << DIGIT_BITS)

static void insertion_sort(struct weft_keyed *entries, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct weft_keyed entry = entries[i];
		size_t at = i;

		for (; at && entries[at - 1].key > entry.key; at--)
			entries[at] = entries[at - 1];
		entries[at] = entry;
	}
}

static void sort_by_digit(struct weft_keyed *to, const struct weft_keyed *from, size_t count,
			  int shift)
{
	uint32_t starts[NR_DIGITS] = { 0 }, total = 0;

	for (size_t i = 0; i < count; i++)
		starts[(from[i].key >> shift) % NR_DIGITS]++;
	for (size_t digit = 0; digit < NR_DIGITS; digit++) {
		total += starts[digit];
		starts[digit] = total - starts[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].key >> shift) % NR_DIGITS]++] = from[i];
}

void weft_sort(struct weft_keyed *entries, size_t count)
{
	struct weft_keyed *from = entries, *to = entries + count;
	uint64_t differing = 0;

	if (count <= MAX_INSERTED) {
		insertion_sort(entries, count);
		return;
	}
	for (size_t i = 1; i < count; i++)
		differing |= entries[i].key ^ entries[0].key;
	while (differing) {
		int shift = __builtin_ctzll(differing);
		struct weft_keyed *sorted = to;

		sort_by_digit(to, from, count, shift);
		to = from;
		from = sorted;
		differing &= ~((uint64_t)(NR_DIGITS - 1) << shift);
	}
	if (from != entries)
		memcpy(entries, from, count * sizeof(*entries));
}
