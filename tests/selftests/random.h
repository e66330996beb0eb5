/* SPDX-License-Identifier: MIT */
/* Seeded random numbers, and the numeric options, of the soak and the fuzzer. */
#ifndef WEFT_SELFTEST_RANDOM_H
#define WEFT_SELFTEST_RANDOM_H

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

/* SplitMix64, so that neighbouring seeds give unrelated streams. */
static inline uint64_t random_next(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

static inline uint32_t random_below(uint64_t *state, uint32_t bound)
{
	return random_next(state) % bound;
}

static inline uint64_t option_number(const char *text)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno)
		errx(2, "\"%s\" is not a whole number", text);
	return value;
}

#endif
