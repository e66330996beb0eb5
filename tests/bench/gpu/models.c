// SPDX-License-Identifier: MIT
/* Times whole models on both engines, from inputs in host memory to outputs ready there. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "networks.h"

#define TOLERANCE 1e-4

static const struct network {
	const char *name;
	struct weft_graph *(*build)(const struct weft_type *input);
	struct weft_type input;
} networks[] = {
	{ "ResNet-50, batch 1", resnet50, { WEFT_FLOAT32, 4, { 1, 3, 224, 224 } } },
	{ "ResNet-50, batch 32", resnet50, { WEFT_FLOAT32, 4, { 32, 3, 224, 224 } } },
	{ "MiniLM-L6, batch 1, 16 tokens", minilm, { WEFT_INT64, 2, { 1, 16 } } },
	{ "MiniLM-L6, batch 1, 128 tokens", minilm, { WEFT_INT64, 2, { 1, 128 } } },
	{ "MiniLM-L6, batch 32, 128 tokens", minilm, { WEFT_INT64, 2, { 32, 128 } } },
};

struct session {
	struct weft_queue *queue;
	struct weft_model *model;
	struct weft_operation *operation;
	struct weft_tensor *input;
	struct weft_tensor *output;
	void *results;
};

static size_t count_of(const struct weft_type *type)
{
	size_t count = 1;

	for (int32_t i = 0; i < type->rank; i++)
		count *= type->dims[i];
	return count;
}

static void fill_input(struct weft_tensor *tensor)
{
	const struct weft_type *type = weft_tensor_type(tensor);
	float *values = random_floats(count_of(type), 1, 0);
	void *data;

	MUST(weft_tensor_map(tensor, &data));
	for (size_t i = 0; i < count_of(type); i++) {
		if (type->dtype == WEFT_INT64)
			((int64_t *)data)[i] =
				(int64_t)(fabsf(values[i]) * (MINILM_VOCABULARY - 1));
		else
			((float *)data)[i] = values[i];
	}
	free(values);
}

static void run_session(void *context)
{
	const struct session *s = context;

	MUST(weft_operation_run(s->operation, s->queue));
}

/* Also runs it once. */
static void open_session(struct session *s, const struct engine *engine, struct weft_graph *graph,
			 const struct weft_type *input)
{
	const struct weft_arguments arguments = { sizeof(arguments), &s->input, 1, &s->output, 1 };

	s->queue = engine->queue;
	MUST(weft_model_create(engine->device, graph, NULL, &s->model));
	MUST(weft_operation_create(s->model, &s->operation));
	MUST(weft_operation_setup(s->operation, input, 1));
	MUST(weft_tensor_create(engine->device, input, NULL, &s->input));
	MUST(weft_tensor_create(engine->device, weft_operation_output_type(s->operation, 0), NULL,
				&s->output));
	MUST(weft_tensor_map(s->output, &s->results));
	MUST(weft_operation_prepare(s->operation, &arguments));
	fill_input(s->input);
	run_session(s);
}

static void close_session(struct session *s)
{
	weft_operation_release(s->operation);
	weft_tensor_release(s->output);
	weft_tensor_release(s->input);
	weft_model_release(s->model);
}

static double flop_of(const struct session *s)
{
	struct weft_operation_info info = { sizeof(info) };
	double flop = 0;

	MUST(weft_operation_get_info(s->operation, &info));
	for (size_t i = 0; i < info.nr_kernels; i++) {
		struct weft_kernel_info kernel = { sizeof(kernel) };

		MUST(weft_operation_get_kernel(s->operation, i, &kernel));
		flop += (double)kernel.flops;
	}
	return flop;
}

static void bench_network(const struct bench *bench, const struct network *network)
{
	struct weft_graph *graph = network->build(&network->input);
	struct session gpu, cpu;
	double us, cpu_us;
	size_t count;

	open_session(&cpu, &bench->cpu, graph, &network->input);
	open_session(&gpu, &bench->gpu, graph, &network->input);
	count = count_of(weft_tensor_type(cpu.output));
	check_floats(network->name, gpu.results, cpu.results, count, TOLERANCE);
	us = median_us(run_session, &gpu);
	/* The timed runs were replays, which take another path. */
	check_floats(network->name, gpu.results, cpu.results, count, TOLERANCE);
	cpu_us = median_us(run_session, &cpu);
	printf("%-38s %10.3f %10.2f %10.2f %7.1fx\n", network->name, us / 1e3,
	       flop_of(&gpu) / us / 1e6, cpu_us / 1e3, cpu_us / us);
	close_session(&gpu);
	close_session(&cpu);
	weft_graph_release(graph);
}

void bench_models(const struct bench *bench)
{
	printf("\n%-38s %10s %10s %10s %8s\n", "Seeded weights", "ms", "TFLOP/s", "CPU ms",
	       "ratio");
	for (size_t i = 0; i < COUNT_OF(networks); i++) {
		if (strstr(networks[i].name, bench->wanted))
			bench_network(bench, &networks[i]);
	}
}
