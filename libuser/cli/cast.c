// SPDX-License-Identifier: MIT
/* --cast: converts an array to another element type, unless that would do more than round. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds every element exactly");

/* Rounds once, to nearest and then to even, to a 16-bit float with @digits bits of fraction. */
static uint64_t to_float16(long double value, int digits)
{
	uint64_t sign = signbit(value) ? 0x8000 : 0, infinity = 0x7fffu >> digits << digits, bits;
	int lowest = 2 - (1 << (14 - digits)), exponent;

	if (!isfinite(value))
		return sign | infinity | (isnan(value) ? 1u << (digits - 1) : 0);
	exponent = value && ilogbl(value) > lowest ? ilogbl(value) : lowest;
	/* The leading one, and any carry, add to the exponent. */
	bits = ((uint64_t)(exponent - lowest) << digits) +
	       (uint64_t)rintl(ldexpl(fabsl(value), digits - exponent));
	return sign | (bits < infinity ? bits : infinity);
}

static void store(const struct array *array, uint64_t index, long double value)
{
	size_t size = weft_dtype_size(array->type.dtype);
	union element element = { 0 };

	switch (array->type.dtype) {
	case WEFT_FLOAT16:
		element.bits = to_float16(value, 10);
		break;
	case WEFT_BFLOAT16:
		element.bits = to_float16(value, 7);
		break;
	case WEFT_FLOAT32:
		element.float32 = (float)value;
		break;
	case WEFT_FLOAT64:
		element.float64 = (double)value;
		break;
	case WEFT_BOOL:
		element.bits = value != 0;
		break;
	default:
		if (value >= -0x1p63L && value < 0x1p64L)
			element.bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
	}
	memcpy((char *)array->data + index * size, &element, size);
}

int array_cast(struct array *array, uint32_t dtype)
{
	bool rounds = dtype == WEFT_FLOAT16 || dtype == WEFT_BFLOAT16 || dtype == WEFT_FLOAT32 ||
		      dtype == WEFT_FLOAT64;
	uint64_t count = array_count(&array->type);
	struct array cast = { array->type };

	cast.type.dtype = dtype;
	cast.data = malloc(array_bytes(&cast.type) + 1);
	if (!cast.data)
		return no_memory();
	for (uint64_t i = 0; i < count; i++) {
		long double value = array_element(array, i), stored;

		store(&cast, i, value);
		stored = array_element(&cast, i);
		if (rounds ? isfinite(value) && !isfinite(stored) : stored != value) {
			free(cast.data);
			return fail(-ERANGE, "element %" PRIu64 " is %.*Lg, which %s cannot hold",
				    i, value == rintl(value) ? 20 : 17, value,
				    weft_dtype_name(dtype));
		}
	}
	free(array->data);
	*array = cast;
	return 0;
}
