// SPDX-License-Identifier: MIT
/* Writing a tensor in version 1.0 of numpy's .npy format. */
#include <inttypes.h>
#include <string.h>

#include "observe/observe.h"

#define MAGIC "\x93NUMPY"
#define PREAMBLE_SIZE 10
#define DATA_ALIGNMENT 64

static void write_header(FILE *file, uint32_t dtype, const struct weft_type *type)
{
	/* Eight axes of ten digits each fit. numpy's letter for a type starts its name. */
	char text[256];
	size_t size = weft_dtype_size(dtype);
	int length = sprintf(text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
			     size == 1 ? '|' : '<', *weft_dtype_name(dtype), size);
	int padded;

	for (int i = 0; i < type->rank; i++)
		length += sprintf(text + length, "%s%" PRId64, i ? ", " : "", type->dims[i]);
	length += sprintf(text + length, "%s), }", type->rank == 1 ? "," : "");
	padded = ((PREAMBLE_SIZE + length) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT - PREAMBLE_SIZE;
	/* The version, then the header's size in 16 bits. */
	fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 0xff, padded >> 8, padded - 1, text);
}

int weft_npy_write(FILE *file, const struct weft_type *type, const void *data)
{
	bool widen = type->dtype == WEFT_BFLOAT16;
	uint64_t bytes = 0;
	int err = weft_type_bytes(type, &bytes);

	if (err)
		return err;
	write_header(file, widen ? WEFT_FLOAT32 : type->dtype, type);
	if (!widen && bytes)
		fwrite(data, 1, bytes, file);
	for (uint64_t at = 0; widen && at < bytes; at += 2) {
		char element[4] = { 0 };

		memcpy(element + 2, (const char *)data + at, 2);
		fwrite(element, sizeof(element), 1, file);
	}
	return weft_file_finish(file, "");
}
