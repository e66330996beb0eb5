/* SPDX-License-Identifier: MIT */
/* Small helpers that every part of the CPU engine uses. */
#ifndef WEFT_CPU_UTIL_H
#define WEFT_CPU_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CACHE_LINE 64
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define LINE_ALIGNED __attribute__((aligned(CACHE_LINE)))

/* For data that a client can change between a check and a use. */
#define READ_ONCE(x) (*(const volatile __typeof__(x) *)&(x))

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t clamp_u64(uint64_t value, uint64_t low, uint64_t high)
{
	return min_u64(max_u64(value, low), high);
}

static inline uint64_t div_up(uint64_t value, uint64_t divisor)
{
	return (value + divisor - 1) / divisor;
}

/* The size, from 1 to @limit, that cuts @total into the fewest and most even parts. */
static inline uint64_t even_part(uint64_t total, uint64_t limit)
{
	return total <= limit ? max_u64(total, 1) : div_up(total, div_up(total, limit));
}

static inline float f32_from_bits(uint32_t bits)
{
	float value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

static inline uint32_t f32_to_bits(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

#endif
