// SPDX-License-Identifier: MIT
/* Imports any bytes as a model, and sets up on the embedded device whatever that accepts. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <weft/weft.h>

#define MAX_INPUTS 16
#define MAX_ELEMENTS 4096
#define MAX_BUFFER_SIZE (1 << 20)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
const char *__asan_default_options(void);
typeof(weft_buffer_create) __wrap_weft_buffer_create, __real_weft_buffer_create;

/* Folding constants is real work, and an honest model may ask for gigabytes of it. */
const char *__asan_default_options(void)
{
	return "allocator_may_return_null=1:max_allocation_size_mb=32";
}

int __wrap_weft_buffer_create(struct weft_device *device, uint64_t size, uint32_t flags,
			      struct weft_buffer **buffer)
{
	if (size > MAX_BUFFER_SIZE)
		return weft_set_error(-ENOMEM, "out of memory");
	return __real_weft_buffer_create(device, size, flags, buffer);
}

/* A visitor reads all that it is shown, so that the sanitiser sees any that is stale. */
static void visit(const struct weft_onnx_item *item, void *context)
{
	size_t *length = context;

	*length += strlen(item->name) + (item->op ? strlen(item->op) : 0) +
		   (item->unsupported ? strlen(item->unsupported) : 0);
}

/* Every dynamic axis gets @length, and every input that decides a shape holds zeros. */
static void set_up(const struct weft_graph *graph, struct weft_operation *operation, int64_t length)
{
	static const uint64_t zeros[MAX_ELEMENTS];
	size_t count = weft_graph_nr_inputs(graph);
	struct weft_type types[MAX_INPUTS];
	const void *values[MAX_INPUTS];

	for (size_t i = 0; i < count; i++) {
		struct weft_type *type = &types[i];
		uint64_t bytes;

		*type = *weft_graph_input_type(graph, i);
		if (type->rank == WEFT_DYNAMIC)
			*type = (struct weft_type){ type->dtype, 1, { length } };
		for (int axis = 0; axis < type->rank; axis++)
			if (type->dims[axis] == WEFT_DYNAMIC)
				type->dims[axis] = length;
		values[i] = !weft_type_bytes(type, &bytes) && bytes <= sizeof(zeros) ? zeros : NULL;
	}
	if (weft_operation_setup_with_values(operation, types, values, count) &&
	    !*weft_last_error())
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct weft_device_options where = { sizeof(where), "embedded", .threads = 1 };
	static struct weft_device *device;
	size_t length = 0;
	const struct weft_onnx_options options = { sizeof(options), .visit = visit, &length };
	struct weft_operation *operation = NULL;
	struct weft_model *model = NULL;
	struct weft_graph *graph;

	if (!device && weft_device_open(&where, &device))
		abort();
	if (weft_onnx_load_memory(data, size, &options, &graph))
		return 0;
	if (weft_graph_nr_inputs(graph) <= MAX_INPUTS &&
	    !weft_model_create(device, graph, NULL, &model) &&
	    !weft_operation_create(model, &operation)) {
		set_up(graph, operation, 3);
		set_up(graph, operation, (int64_t)(size % 3));
	}
	weft_operation_release(operation);
	weft_model_release(model);
	weft_graph_release(graph);
	return 0;
}
