// SPDX-License-Identifier: MIT
/* Makes a sparse tensor dense. */
#include <inttypes.h>
#include <stdlib.h>

#include "import.h"

/* As much as the file could have held, had it been dense. */
#define MAX_DENSE_SIZE ((uint64_t)1 << 31)

struct entries {
	struct weft_type type;
	const void *data;
};

/* External data may be unaligned. */
static int64_t index_at(const struct entries *indices, uint64_t at)
{
	size_t size = weft_dtype_size(indices->type.dtype), spare = 64 - 8 * size;
	uint64_t bits = 0;

	memcpy(&bits, (const char *)indices->data + at * size, size);
	return (int64_t)(bits << spare) >> spare;
}

/* @space is the shape that the indices address: the tensor's own, or all of it as one axis. */
static int scatter(const struct entries *values, const struct entries *indices,
		   const int64_t *space, int rank, char *dense)
{
	size_t size = weft_dtype_size(values->type.dtype);

	for (int64_t i = 0; i < values->type.dims[0]; i++) {
		uint64_t offset = 0;

		for (int axis = 0; axis < rank; axis++) {
			int64_t index = index_at(indices, i * rank + axis);

			if (index < 0 || index >= space[axis])
				return fail(-EINVAL, "its index %" PRId64 " is out of range",
					    index);
			offset = offset * space[axis] + index;
		}
		memcpy(dense + offset * size, (const char *)values->data + i * size, size);
	}
	return 0;
}

static int check_entries(const struct weft_type *values, const struct weft_type *indices, int rank)
{
	char values_text[WEFT_TYPE_TEXT_SIZE], indices_text[WEFT_TYPE_TEXT_SIZE];
	uint32_t dtype = indices->dtype;

	if ((dtype == WEFT_INT64 || dtype == WEFT_INT32 || dtype == WEFT_INT16 ||
	     dtype == WEFT_INT8) &&
	    (indices->rank == 1 || (indices->rank == 2 && indices->dims[1] == rank)) &&
	    values->rank == 1 && values->dims[0] == indices->dims[0])
		return 0;
	return fail(-EINVAL, "values %s and indices %s do not make a sparse tensor of rank %d",
		    weft_type_format(values, values_text), weft_type_format(indices, indices_text),
		    rank);
}

int weft_onnx_sparse_data(struct import *import, Onnx__SparseTensor *sparse, struct weft_type *type,
			  const void **data)
{
	struct entries values, indices = { .type = { WEFT_INT64, 1 } };
	uint64_t bytes;
	int64_t count;
	char *dense;
	int err;

	if (!sparse->values)
		return fail(-EINVAL, "it has no values");
	err = weft_onnx_make_type(sparse->values->data_type, sparse->dims, sparse->n_dims, type,
				  &bytes);
	if (!err)
		err = weft_onnx_require_bytes(type);
	if (err)
		return err;
	if (bytes > MAX_DENSE_SIZE - import->dense_size)
		return fail(-E2BIG, "made dense, the sparse tensors are past the limit of 2 GiB");

	if (sparse->indices)
		err = weft_onnx_tensor_data(import, sparse->indices, &indices.type, &indices.data);
	/* The indices are gone by now, so a refusal must not let another reader try again. */
	if (!err)
		err = weft_onnx_tensor_data(import, sparse->values, &values.type, &values.data);
	if (!err)
		err = check_entries(&values.type, &indices.type, type->rank);
	if (err)
		return err == -ENOTSUP ? -EINVAL : err;

	import->dense_size += bytes;
	*data = dense = calloc(bytes + 1, 1);
	err = weft_onnx_keep(import, dense);
	if (err)
		return err;
	count = (int64_t)(bytes / weft_dtype_size(type->dtype));
	return indices.type.rank == 1 ? scatter(&values, &indices, &count, 1, dense) :
					scatter(&values, &indices, type->dims, type->rank, dense);
}
