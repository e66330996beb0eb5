// SPDX-License-Identifier: MIT
/* Reads any bytes as a .npy file, and casts what it gets to another type and back. */
#include <stdlib.h>
#include <string.h>

#include "cli/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* float64 holds every element but the largest integers, so casting back must change nothing. */
static void check_round_trip(struct array *array)
{
	uint64_t bytes = array_bytes(&array->type);
	struct array copy = { array->type, malloc(bytes + 1) };
	uint32_t dtype = array->type.dtype;

	if (!copy.data)
		abort();
	memcpy(copy.data, array->data, bytes);
	if (dtype != WEFT_INT64 && dtype != WEFT_UINT64) {
		if (array_cast(&copy, WEFT_FLOAT64) || array_cast(&copy, dtype))
			abort();
		for (uint64_t i = 0; i < array_count(&array->type); i++) {
			long double before = array_element(array, i),
				    after = array_element(&copy, i);

			if (before != after && !__builtin_isnan(before))
				abort();
		}
	}
	free(copy.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *file = size > 1 ? fmemopen((void *)(data + 1), size - 1, "rb") : NULL;
	struct array array;

	if (!file)
		return 0;
	if (!npy_read_stream(file, &array)) {
		/* The first byte picks a type. */
		uint32_t dtype = data[0] % (WEFT_BFLOAT16 + 1);

		if (weft_dtype_size(dtype) && !array_cast(&array, dtype))
			check_round_trip(&array);
		free(array.data);
	}
	fclose(file);
	return 0;
}
