/* SPDX-License-Identifier: MIT */
/* Single elements of any type, read and written the slow and obvious way. */
#ifndef WEFT_TEST_ELEMENT_H
#define WEFT_TEST_ELEMENT_H

#include <stdbool.h>
#include <stdint.h>

#include "weft_cmd.h"

#define NR_ELEMENT_TYPES 13
extern const uint8_t element_types[NR_ELEMENT_TYPES];

/* A float is in @f. An integer or a BOOL is extended to 64 bits. */
union element {
	double f;
	int64_t i;
	uint64_t u;
};

bool element_is_float(uint32_t type);
bool element_is_signed(uint32_t type);
/* As many low bits as @type has. */
uint64_t element_mask(uint32_t type);

union element element_from_bits(uint32_t type, uint64_t bits);
/* Rounds a float, by way of F32 if it is shorter, or wraps an integer. */
uint64_t element_to_bits(uint32_t type, union element value);
/* The nearest that @type can hold. */
union element element_fit(uint32_t type, union element value);
/* The distance between neighbouring floats of @type around @value. */
double element_ulp(uint32_t type, double value);

/* Bytes from the start of the slot to the element at row-major @position in @view. */
uint64_t element_offset(const struct weft_cmd_view *view, uint64_t position);

#endif
