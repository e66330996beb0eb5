// SPDX-License-Identifier: MIT
/* Sizes and names of tensor types. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "weft_cmd.h"

static const char *const names[] = {
	[WEFT_FLOAT32] = "float32",   [WEFT_UINT8] = "uint8",	[WEFT_INT8] = "int8",
	[WEFT_UINT16] = "uint16",     [WEFT_INT16] = "int16",	[WEFT_INT32] = "int32",
	[WEFT_INT64] = "int64",	      [WEFT_BOOL] = "bool",	[WEFT_FLOAT16] = "float16",
	[WEFT_FLOAT64] = "float64",   [WEFT_UINT32] = "uint32", [WEFT_UINT64] = "uint64",
	[WEFT_BFLOAT16] = "bfloat16", [WEFT_UINT4] = "uint4",	[WEFT_INT4] = "int4",
};

size_t weft_dtype_size(uint32_t dtype)
{
	/* Both enums take ONNX's numbers. */
	return weft_cmd_type_size(dtype);
}

const char *weft_dtype_name(uint32_t dtype)
{
	return dtype < ARRAY_SIZE(names) && names[dtype] ? names[dtype] : "unknown";
}

int weft_type_bytes(const struct weft_type *type, uint64_t *bytes)
{
	uint64_t total = weft_dtype_size(type->dtype);
	char text[WEFT_TYPE_TEXT_SIZE];
	bool empty = false;

	if (weft_dtype_is_nibble(type->dtype))
		return weft_fail(-EINVAL, "element type %s is supported only for constants",
				 weft_dtype_name(type->dtype));
	if (!total)
		return weft_fail(-EINVAL, "element type %u is not supported", type->dtype);
	if (type->rank < 0 || type->rank > WEFT_MAX_RANK)
		return weft_fail(-EINVAL, "rank %d is not between 0 and %d", type->rank,
				 WEFT_MAX_RANK);
	for (int i = 0; i < type->rank; i++) {
		int64_t dim = type->dims[i];

		if (dim < 0)
			return weft_fail(-EINVAL, "%s has an axis with no length",
					 weft_type_format(type, text));
		empty |= !dim;
		if (dim > WEFT_CMD_MAX_DIM ||
		    __builtin_mul_overflow(total, dim ? dim : 1, &total) ||
		    total > WEFT_CMD_MAX_ELEMENTS)
			return weft_fail(
				-E2BIG,
				"%s is past the limit of 2^31 - 1 per axis and 1 TiB in all",
				weft_type_format(type, text));
	}
	*bytes = empty ? 0 : total;
	return 0;
}

int weft_constant_bytes(const struct weft_type *type, uint64_t *bytes)
{
	struct weft_type wide = *type;
	int err;

	if (!weft_dtype_is_nibble(type->dtype))
		return weft_type_bytes(type, bytes);
	wide.dtype = WEFT_UINT8;
	err = weft_type_bytes(&wide, bytes);
	if (!err)
		*bytes = (*bytes + 1) / 2;
	return err;
}

bool weft_type_equal(const struct weft_type *a, const struct weft_type *b)
{
	return a->dtype == b->dtype && a->rank == b->rank &&
	       (a->rank < 0 || !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(*a->dims)));
}

const char *weft_type_format(const struct weft_type *type, char text[WEFT_TYPE_TEXT_SIZE])
{
	/* The longest name and eight 20-character numbers fit. */
	char *at = text + sprintf(text, "%s[", type->dtype ? weft_dtype_name(type->dtype) : "any");

	if (type->rank < 0 || type->rank > WEFT_MAX_RANK) {
		sprintf(at, "...]");
		return text;
	}
	for (int i = 0; i < type->rank; i++) {
		if (type->dims[i] == WEFT_DYNAMIC)
			at += sprintf(at, "%s?", i ? "," : "");
		else
			at += sprintf(at, "%s%" PRId64, i ? "," : "", type->dims[i]);
	}
	sprintf(at, "]");
	return text;
}
