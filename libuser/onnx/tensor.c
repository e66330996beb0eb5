// SPDX-License-Identifier: MIT
/* Converts ONNX's types and tensors, and makes constants of them without a copy. */
#include <inttypes.h>
#include <stdlib.h>

#include "import.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX's data is used as it is stored");

static int start_type(int32_t dtype, size_t rank, struct weft_type *type)
{
	static const char *const refused[] = {
		[8] = "string",		 [14] = "complex64",	  [15] = "complex128",
		[17] = "float8e4m3fn",	 [18] = "float8e4m3fnuz", [19] = "float8e5m2",
		[20] = "float8e5m2fnuz", [23] = "float4e2m1",	  [24] = "float8e8m0",
		[25] = "uint2",		 [26] = "int2",
	};

	if (dtype <= 0)
		return fail(-EINVAL, "it has no element type");
	if ((size_t)dtype < ARRAY_SIZE(refused) && refused[dtype])
		return fail(-ENOTSUP, "element type %s is not supported", refused[dtype]);
	if (!weft_dtype_size(dtype) && dtype != WEFT_UINT4 && dtype != WEFT_INT4)
		return fail(-ENOTSUP, "element type %d is not supported", dtype);
	if (rank > WEFT_MAX_RANK)
		return fail(-ENOTSUP, "rank %zu is past the limit of %d", rank, WEFT_MAX_RANK);
	*type = (struct weft_type){ .dtype = dtype, .rank = (int32_t)rank };
	return 0;
}

int weft_onnx_require_bytes(const struct weft_type *type)
{
	if (!weft_dtype_size(type->dtype))
		return fail(-ENOTSUP,
			    "element type %s is not supported, except in a dense constant",
			    weft_dtype_name(type->dtype));
	return 0;
}

int weft_onnx_declared_type(const Onnx__ValueInfo *info, struct weft_type *type)
{
	const Onnx__Type__Shape *shape;
	int err;

	if (!info->type)
		return fail(-EINVAL, "it has no type");
	if (!info->type->tensor_type)
		return fail(-ENOTSUP, "%s is not supported",
			    info->type->has_sequence_type      ? "a sequence" :
			    info->type->has_map_type	       ? "a map" :
			    info->type->has_optional_type      ? "an optional value" :
			    info->type->has_sparse_tensor_type ? "a sparse tensor" :
								 "a type other than a tensor");
	shape = info->type->tensor_type->shape;
	err = start_type(info->type->tensor_type->elem_type, shape ? shape->n_dim : 0, type);
	if (!err)
		err = weft_onnx_require_bytes(type);
	if (err)
		return err;
	if (!shape) {
		type->rank = WEFT_DYNAMIC;
		return 0;
	}
	for (size_t i = 0; i < shape->n_dim; i++) {
		const Onnx__Type__Dim *dim = shape->dim[i];

		/* Some exporters write -1 in place of a name. */
		type->dims[i] =
			dim->has_dim_value && dim->dim_value >= 0 ? dim->dim_value : WEFT_DYNAMIC;
	}
	return 0;
}

int weft_onnx_make_type(int32_t dtype, const int64_t *dims, size_t rank, struct weft_type *type,
			uint64_t *bytes)
{
	int err = start_type(dtype, rank, type);

	if (err)
		return err;
	for (size_t i = 0; i < rank; i++) {
		if (dims[i] < 0)
			return fail(-EINVAL, "axis %zu has the length %" PRId64, i, dims[i]);
		type->dims[i] = dims[i];
	}
	return weft_constant_bytes(type, bytes);
}

static int tensor_type(const Onnx__Tensor *tensor, struct weft_type *type, uint64_t *bytes)
{
	if (tensor->has_segment)
		return fail(-ENOTSUP, "a tensor in segments is not supported");
	return weft_onnx_make_type(tensor->data_type, tensor->dims, tensor->n_dims, type, bytes);
}

/* An array that was taken out of a message, and is the taker's to free. */
struct field {
	void *data;
	size_t count;
	size_t width;
};

#define take(array, count)                                               \
	({                                                               \
		struct field taken = { array, count, sizeof(*(array)) }; \
		(array) = NULL;                                          \
		(count) = 0;                                             \
		taken;                                                   \
	})

static struct field take_typed_field(Onnx__Tensor *tensor)
{
	switch (tensor->data_type) {
	case WEFT_FLOAT32:
		return take(tensor->float_data, tensor->n_float_data);
	case WEFT_FLOAT64:
		return take(tensor->double_data, tensor->n_double_data);
	case WEFT_INT64:
		return take(tensor->int64_data, tensor->n_int64_data);
	case WEFT_UINT32:
	case WEFT_UINT64:
		return take(tensor->uint64_data, tensor->n_uint64_data);
	default:
		return take(tensor->int32_data, tensor->n_int32_data);
	}
}

/* Bytes in each value of a typed field. Two 4-bit elements share one. */
static size_t unit_size(uint32_t dtype)
{
	return weft_dtype_size(dtype) ?: 1;
}

/* Small types, and the bits of 16-bit floats, are stored in the low bytes of wider integers. */
static void narrow(struct field *field, uint32_t dtype)
{
	size_t width = unit_size(dtype);
	char *data = field->data;

	for (size_t i = 0; i < field->count && width < field->width; i++) {
		uint64_t element = 0;

		memcpy(&element, data + i * field->width, field->width);
		if (dtype == WEFT_BOOL)
			element = element != 0;
		memcpy(data + i * width, &element, width);
	}
}

/* Kernels take a bool to be 0 or 1. */
static void copy_bools(uint8_t *to, const uint8_t *from, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		to[i] = from[i] != 0;
}

/* Takes the elements out of @tensor. The caller frees @data, which is never NULL. */
static int take_data(Onnx__Tensor *tensor, const struct weft_type *type, uint64_t bytes,
		     void **data)
{
	bool raw = tensor->raw_data.len;
	struct field field =
		raw ? take(tensor->raw_data.data, tensor->raw_data.len) : take_typed_field(tensor);
	uint64_t wanted = raw ? bytes : bytes / unit_size(type->dtype);
	char text[WEFT_TYPE_TEXT_SIZE];

	if (field.count != wanted) {
		free(field.data);
		return fail(-EINVAL, "%s %zu %s, but %s needs %" PRIu64,
			    field.count < wanted ? "its data is truncated: it has" : "it has",
			    field.count, raw ? "bytes" : "elements", weft_type_format(type, text),
			    wanted);
	}
	if (!raw)
		narrow(&field, type->dtype);
	else if (type->dtype == WEFT_BOOL)
		copy_bools(field.data, field.data, bytes);
	*data = field.data ? field.data : malloc(1);
	return *data ? 0 : no_memory();
}

int weft_onnx_keep(struct import *import, void *data)
{
	int err = data ? weft_graph_keep(import->graph, free, data) : no_memory();

	if (err)
		free(data);
	return err;
}

static bool is_external(const Onnx__Tensor *tensor)
{
	return tensor->data_location == ONNX__TENSOR__LOCATION__EXTERNAL;
}

/* Bools are copied, to make them 0 or 1. */
static bool stays_in_file(const Onnx__Tensor *tensor)
{
	return is_external(tensor) && tensor->data_type != WEFT_BOOL;
}

int weft_onnx_tensor_data(struct import *import, Onnx__Tensor *tensor, struct weft_type *type,
			  const void **data)
{
	void *owned = NULL;
	uint64_t bytes;
	int err = tensor_type(tensor, type, &bytes);

	if (err)
		return err;
	if (is_external(tensor)) {
		err = weft_onnx_external_data(import, tensor, bytes, data);
		if (err || stays_in_file(tensor))
			return err;
		owned = malloc(bytes + 1);
		if (owned)
			copy_bools(owned, *data, bytes);
	} else {
		err = take_data(tensor, type, bytes, &owned);
	}
	*data = owned;
	return err ? err : weft_onnx_keep(import, owned);
}

int weft_onnx_add_constant(struct import *import, struct constant *constant)
{
	uint32_t flags = WEFT_CONSTANT_BORROW;
	struct weft_type type;
	const void *data;
	int err;

	if (constant->value)
		return 0;
	if (constant->sparse)
		err = weft_onnx_sparse_data(import, constant->sparse, &type, &data);
	else if (constant->dense)
		err = weft_onnx_tensor_data(import, constant->dense, &type, &data);
	else
		err = fail(-EINVAL, "it has no tensor");
	if (err)
		return err;
	if (!constant->sparse && stays_in_file(constant->dense))
		flags |= WEFT_CONSTANT_MAPPED;
	return weft_graph_add_constant(import->graph, &type, data, flags, &constant->value);
}

static int read_tensor(const char *path, struct weft_type *type, void **data)
{
	struct weft_onnx_file file;
	Onnx__Tensor *tensor;
	uint64_t bytes;
	int err = weft_onnx_file_open(&file, path);

	if (err)
		return err;
	err = weft_onnx_parse_tensor(file.data, file.size, &tensor);
	weft_onnx_file_close(&file);
	if (err)
		return err;
	err = tensor_type(tensor, type, &bytes) ?: weft_onnx_require_bytes(type);
	if (!err && is_external(tensor))
		err = fail(-ENOTSUP, "external data is supported only in a model");
	if (!err)
		err = take_data(tensor, type, bytes, data);
	onnx__tensor__free_unpacked(tensor, NULL);
	return err;
}

int weft_onnx_read_tensor(const char *path, struct weft_type *type, void **data)
{
	struct weft_type found;
	void *elements;
	int err = read_tensor(path, &found, &elements);

	if (err)
		return fail(err, "%s: %s", path, weft_last_error());
	*type = found;
	*data = elements;
	return 0;
}
