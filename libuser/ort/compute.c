// SPDX-License-Identifier: MIT
/* Runs a partition on ONNX Runtime's tensors. Runs that overlap each have a runner. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "provider.h"

struct port {
	void *data; /* ONNX Runtime's */
	struct weft_staging *staging;
};

/* Its arrays have the inputs, and then the outputs. */
struct runner {
	struct runner *next;
	struct weft_operation *operation;
	struct weft_queue *queue;
	struct port *ports;
	struct weft_tensor **tensors;
	struct weft_type *types;
	const void **values;
};

struct partition {
	OrtNodeComputeInfo info;
	const struct provider *provider;
	struct weft_model *model;
	size_t nr_inputs, nr_ports;
	pthread_mutex_t lock;
	struct runner *idle;
};

static void runner_destroy(const struct partition *partition, struct runner *runner)
{
	for (size_t i = 0; runner->ports && i < partition->nr_ports; i++)
		weft_staging_release(runner->ports[i].staging);
	weft_operation_release(runner->operation);
	weft_queue_release(runner->queue);
	free(runner->values);
	free(runner->types);
	free(runner->tensors);
	free(runner->ports);
	free(runner);
}

static int runner_create(const struct partition *partition, struct runner **result)
{
	const struct provider *provider = partition->provider;
	struct runner *runner = calloc(1, sizeof(*runner));
	int err;

	if (!runner)
		return no_memory();
	runner->ports = calloc(partition->nr_ports, sizeof(*runner->ports));
	runner->tensors = calloc(partition->nr_ports, sizeof(struct weft_tensor *));
	runner->types = calloc(partition->nr_ports, sizeof(*runner->types));
	runner->values = calloc(partition->nr_ports, sizeof(*runner->values));
	err = runner->ports && runner->tensors && runner->types && runner->values ? 0 : no_memory();
	for (size_t i = 0; !err && i < partition->nr_ports; i++)
		err = weft_staging_create(provider->device, &runner->ports[i].staging);
	err = err ?: weft_operation_create(partition->model, &runner->operation);
	err = err ?: weft_queue_create(provider->device, &provider->queue_options, &runner->queue);
	if (err)
		runner_destroy(partition, runner);
	else
		*result = runner;
	return err;
}

/* Makes the tensor of a port whose data and type are known. */
static int place(struct runner *runner, size_t index, uint32_t flags)
{
	const struct port *port = &runner->ports[index];

	return weft_staging_create_tensor(port->staging, &runner->types[index], port->data, flags,
					  &runner->tensors[index]);
}

static int take_input(struct runner *runner, OrtKernelContext *context, size_t index)
{
	const OrtValue *value = NULL;
	int err = ORT(KernelContext_GetInput, context, index, &value);

	err = err ?: type_of_value(value, &runner->types[index]);
	err = err ?: ORT(GetTensorData, value, &runner->values[index]);
	runner->ports[index].data = (void *)runner->values[index];
	return err;
}

/* Has ONNX Runtime allocate an output. */
static int make_output(OrtKernelContext *context, size_t index, const struct weft_type *type,
		       void **data)
{
	OrtValue *value = NULL;
	int err = ORT(KernelContext_GetOutput, context, index, type->dims, type->rank, &value);

	return err ?: ORT(GetTensorMutableData, value, data);
}

static int bind_ports(const struct partition *partition, struct runner *runner,
		      OrtKernelContext *context)
{
	size_t nr_inputs = partition->nr_inputs;
	const struct weft_arguments arguments = { sizeof(arguments), runner->tensors, nr_inputs,
						  runner->tensors + nr_inputs,
						  partition->nr_ports - nr_inputs };
	int err = 0;

	for (size_t i = 0; !err && i < nr_inputs; i++)
		err = take_input(runner, context, i) ?: place(runner, i, WEFT_STAGING_INPUT);
	if (!err)
		err = weft_operation_setup_with_values(runner->operation, runner->types,
						       runner->values, nr_inputs);
	for (size_t i = nr_inputs; !err && i < partition->nr_ports; i++) {
		runner->types[i] = *weft_operation_output_type(runner->operation, i - nr_inputs);
		if (runner->types[i].rank == WEFT_DYNAMIC)
			continue;
		err = make_output(context, i - nr_inputs, &runner->types[i],
				  &runner->ports[i].data);
		err = err ?: place(runner, i, 0);
	}
	return err ?: weft_operation_prepare(runner->operation, &arguments);
}

/* An output whose shape only the run has told gets its memory now. */
static int deliver(const struct partition *partition, struct runner *runner,
		   OrtKernelContext *context, size_t index)
{
	struct weft_tensor **tensor = &runner->tensors[index];
	size_t output = index - partition->nr_inputs;
	struct port *port = &runner->ports[index];
	int err = 0;

	if (!*tensor) {
		err = weft_operation_get_output(runner->operation, output, tensor);
		err = err ?: make_output(context, output, weft_tensor_type(*tensor), &port->data);
	}
	return err ?: weft_tensor_read(*tensor, port->data);
}

static OrtStatus *compute(OrtNodeComputeInfo *info, void *state, OrtKernelContext *context)
{
	struct partition *partition = (struct partition *)info;
	struct runner *runner;
	int err;

	pthread_mutex_lock(&partition->lock);
	runner = partition->idle;
	if (runner)
		partition->idle = runner->next;
	pthread_mutex_unlock(&partition->lock);
	err = runner ? 0 : runner_create(partition, &runner);
	if (err)
		return to_status(err);

	err = bind_ports(partition, runner, context);
	err = err ?: weft_operation_run(runner->operation, runner->queue);
	for (size_t i = partition->nr_inputs; !err && i < partition->nr_ports; i++)
		err = deliver(partition, runner, context, i);
	/* The operation still names this run's memory, but the next binds anew before it starts. */
	for (size_t i = 0; i < partition->nr_ports; i++) {
		weft_tensor_release(runner->tensors[i]);
		runner->tensors[i] = NULL;
	}

	pthread_mutex_lock(&partition->lock);
	runner->next = partition->idle;
	partition->idle = runner;
	pthread_mutex_unlock(&partition->lock);
	return to_status(err);
}

/* The partition is all the state that there is. */
static OrtStatus *create_state(OrtNodeComputeInfo *info, OrtNodeComputeContext *context,
			       void **state)
{
	*state = info;
	return NULL;
}

static void release_state(OrtNodeComputeInfo *info, void *state)
{
}

int partition_create(const struct provider *provider, struct weft_graph *graph,
		     OrtNodeComputeInfo **info)
{
	struct partition *partition = malloc(sizeof(*partition));
	int err;

	if (!partition)
		return no_memory();
	*partition = (struct partition){
		.info = { ORT_API_VERSION, create_state, compute, release_state },
		.provider = provider,
		.nr_inputs = weft_graph_nr_inputs(graph),
		.nr_ports = weft_graph_nr_inputs(graph) + weft_graph_nr_outputs(graph),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	err = weft_model_create(provider->device, graph, &provider->model_options,
				&partition->model);
	if (err) {
		free(partition);
		return err;
	}
	*info = &partition->info;
	return 0;
}

void partition_destroy(OrtNodeComputeInfo *info)
{
	struct partition *partition = (struct partition *)info;

	for (struct runner *runner = partition->idle, *next; runner; runner = next) {
		next = runner->next;
		runner_destroy(partition, runner);
	}
	weft_model_release(partition->model);
	free(partition);
}
