// SPDX-License-Identifier: MIT
/* Reads the elements of an array of any type, and makes random ones. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are the low bytes of a word");

uint64_t array_count(const struct weft_type *type)
{
	uint64_t count = 1;

	for (int i = 0; i < type->rank; i++)
		count *= type->dims[i];
	return count;
}

uint64_t array_bytes(const struct weft_type *type)
{
	return array_count(type) * weft_dtype_size(type->dtype);
}

static double from_float16(unsigned int bits)
{
	int exponent = (int)(bits >> 10 & 0x1f), fraction = (int)(bits & 0x3ff);
	double value = exponent ? ldexp(fraction + 0x400, exponent - 25) : ldexp(fraction, -24);

	if (exponent == 0x1f)
		value = fraction ? NAN : INFINITY;
	return bits & 0x8000 ? -value : value;
}

long double array_element(const struct array *array, uint64_t index)
{
	size_t size = weft_dtype_size(array->type.dtype);
	union element element = { 0 };

	memcpy(&element, (const char *)array->data + index * size, size);
	switch (array->type.dtype) {
	case WEFT_INT8:
		return element.int8;
	case WEFT_INT16:
		return element.int16;
	case WEFT_INT32:
		return element.int32;
	case WEFT_INT64:
		return element.int64;
	case WEFT_FLOAT16:
		return from_float16(element.bits);
	case WEFT_BFLOAT16:
		element.bits <<= 16;
		return element.float32;
	case WEFT_FLOAT32:
		return element.float32;
	case WEFT_FLOAT64:
		return element.float64;
	default:
		return element.bits;
	}
}

/*
 * Floats lie in (0, 1], which suits a logarithm or a divisor, and integers are 0 or 1, which suits
 * a mask, a token or an index.
 */
static union element random_element(uint32_t dtype, unsigned short state[3])
{
	union element element = { 0 };
	double value = 1 - erand48(state);
	int exponent;

	switch (dtype) {
	case WEFT_FLOAT16:
		/* Raised to the smallest normal number, and rounded down. */
		value = frexp(fmax(value, 0x1p-14), &exponent);
		element.bits =
			(uint64_t)(exponent + 14) << 10 | ((uint64_t)(value * 0x800) & 0x3ff);
		break;
	case WEFT_BFLOAT16:
		element.float32 = (float)value;
		element.bits >>= 16;
		break;
	case WEFT_FLOAT32:
		element.float32 = (float)value;
		break;
	case WEFT_FLOAT64:
		element.float64 = value;
		break;
	default:
		element.bits = value > 0.5;
	}
	return element;
}

int array_randomize(struct array *array, uint64_t seed)
{
	/* POSIX fixes erand48()'s sequence, so every host gets the same data. */
	unsigned short state[3] = { 0x330e, seed, seed >> 16 };
	size_t size = weft_dtype_size(array->type.dtype);
	uint64_t bytes = array_bytes(&array->type);

	array->data = malloc(bytes + 1);
	if (!array->data)
		return no_memory();
	for (uint64_t at = 0; at < bytes; at += size) {
		union element element = random_element(array->type.dtype, state);

		memcpy((char *)array->data + at, &element, size);
	}
	return 0;
}
