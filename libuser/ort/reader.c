// SPDX-License-Identifier: MIT
/* Reads the lists, names and types of a graph of ONNX Runtime's. */
#include <stdlib.h>
#include <string.h>

#include "provider.h"

struct block {
	struct block *next;
	max_align_t data[];
};

int reader_alloc(struct reader *reader, size_t count, size_t size, void *pointer)
{
	/* The counts are of things that ONNX Runtime holds, so this cannot overflow. */
	struct block *block = calloc(1, sizeof(*block) + count * size);
	void *data;

	if (!block)
		return no_memory();
	block->next = reader->blocks;
	reader->blocks = block;
	data = block->data;
	memcpy(pointer, &data, sizeof(data));
	return 0;
}

static int read_opsets(struct reader *reader)
{
	const OrtGraph *graph = reader->graph;
	size_t count = 0;
	int err = ORT(Graph_GetNumOperatorSets, graph, &count);

	reader->nr_opsets = count;
	err = err ?: reader_alloc(reader, count, sizeof(char *), &reader->domains);
	err = err ?: reader_alloc(reader, count, sizeof(int64_t), &reader->opsets);
	return err ?: ORT(Graph_GetOperatorSets, graph, reader->domains, reader->opsets, count);
}

int reader_open(struct reader *reader, const OrtGraph *graph)
{
	size_t total = 0;
	int err;

	*reader = (struct reader){ graph };
	err = read_opsets(reader);
	if (!err)
		err = READ_LIST(reader, Graph, Nodes, graph, &reader->nodes, &reader->nr_nodes);
	for (size_t i = 0; !err && i < reader->nr_nodes; i++) {
		size_t inputs = 0, implicit = 0, outputs = 0;

		err = ORT(Node_GetNumInputs, reader->nodes[i], &inputs);
		err = err ?: ORT(Node_GetNumImplicitInputs, reader->nodes[i], &implicit);
		err = err ?: ORT(Node_GetNumOutputs, reader->nodes[i], &outputs);
		total += inputs + implicit + outputs;
	}
	if (!err && !hcreate_r(2 * total + 1, &reader->names))
		err = no_memory();
	return err;
}

void reader_close(struct reader *reader)
{
	hdestroy_r(&reader->names);
	for (struct block *block = reader->blocks, *next; block; block = next) {
		next = block->next;
		free(block);
	}
}

int reader_find(struct reader *reader, const OrtValueInfo *value, void ***entry)
{
	const char *name;
	ENTRY *found;
	int err = ORT(GetValueInfoName, value, &name);

	if (err)
		return err;
	if (!hsearch_r((ENTRY){ (char *)name }, ENTER, &found, &reader->names))
		return no_memory();
	*entry = &found->data;
	return 0;
}

/* Weft's element types have ONNX's numbers, as ONNX Runtime's have. */
static int start_type(struct weft_type *type, ONNXTensorElementDataType dtype, size_t rank)
{
	*type = (struct weft_type){ dtype, (int32_t)rank };
	if (rank > WEFT_MAX_RANK)
		return weft_set_error(-ENOTSUP, "a tensor has over %d axes", WEFT_MAX_RANK);
	if (!weft_dtype_size(dtype) && type->dtype != WEFT_INT4 && type->dtype != WEFT_UINT4)
		return weft_set_error(-ENOTSUP, "element type %d is not supported", dtype);
	return 0;
}

int type_of_info(const OrtValueInfo *value, struct weft_type *type)
{
	const OrtTensorTypeAndShapeInfo *tensor = NULL;
	ONNXTensorElementDataType dtype = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
	const OrtTypeInfo *info = NULL;
	enum ONNXType kind = ONNX_TYPE_UNKNOWN;
	size_t rank = 0;
	int err = ORT(GetValueInfoTypeInfo, value, &info);

	if (!err && info)
		err = ORT(GetOnnxTypeFromTypeInfo, info, &kind);
	if (err || kind != ONNX_TYPE_TENSOR)
		return err ?: weft_set_error(-ENOTSUP, "a value is not known to be a tensor");
	err = ORT(CastTypeInfoToTensorInfo, info, &tensor);
	err = err ?: ORT(GetTensorElementType, tensor, &dtype);
	err = err ?: ORT(GetDimensionsCount, tensor, &rank);
	err = err ?: start_type(type, dtype, rank) ?: ORT(GetDimensions, tensor, type->dims, rank);
	if (!err && !ort->TensorTypeAndShape_HasShape(tensor))
		type->rank = WEFT_DYNAMIC;
	return err;
}

int type_of_value(const OrtValue *value, struct weft_type *type)
{
	ONNXTensorElementDataType dtype = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
	const int64_t *dims = NULL;
	size_t rank = 0;
	int err = ORT(GetTensorElementTypeAndShapeDataReference, value, &dtype, &dims, &rank);

	err = err ?: start_type(type, dtype, rank);
	for (size_t i = 0; !err && i < rank; i++)
		type->dims[i] = dims[i];
	return err;
}
