// SPDX-License-Identifier: MIT
/* A user's program: runs MiniLM on the tokens that "run" gives ONNX Runtime, and prints a .npy. */
#include <weft/weft.h>

#define NR_INPUTS 3
#define NR_TOKENS 6

static const int64_t values[NR_INPUTS][NR_TOKENS] = {
	{ 101, 1037, 4937, 2003, 6680, 102 },
	{ 1, 1, 1, 1, 1, 1 },
	{ 0 },
};

int main(void)
{
	struct weft_tensor *inputs[NR_INPUTS], *output;
	const struct weft_arguments arguments = { sizeof(arguments), inputs, NR_INPUTS };
	struct weft_operation *operation;
	struct weft_type types[NR_INPUTS];
	struct weft_device *device;
	struct weft_graph *graph;
	struct weft_model *model;
	struct weft_queue *queue;
	void *data;
	int err = weft_device_open(NULL, &device);

	for (int i = 0; !err && i < NR_INPUTS; i++) {
		types[i] = (struct weft_type){ WEFT_INT64, 2, { 1, NR_TOKENS } };
		err = weft_tensor_create(device, &types[i], values[i], &inputs[i]);
	}
	err = err ?: weft_queue_create(device, NULL, &queue);
	err = err ?: weft_onnx_load("model.onnx", NULL, &graph);
	err = err ?: weft_model_create(device, graph, NULL, &model);
	err = err ?: weft_operation_create(model, &operation);
	err = err ?: weft_operation_setup(operation, types, NR_INPUTS);
	err = err ?: weft_operation_prepare(operation, &arguments);
	err = err ?: weft_operation_run(operation, queue);
	err = err ?: weft_operation_get_output(operation, 0, &output);
	err = err ?: weft_tensor_map(output, &data);
	err = err ?: weft_npy_write(stdout, weft_tensor_type(output), data);
	if (err)
		fprintf(stderr, "%s\n", weft_last_error());
	return !!err;
}
