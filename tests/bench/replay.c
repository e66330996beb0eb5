// SPDX-License-Identifier: MIT
/* What a replay costs beyond its arithmetic, on the embedded device at one thread. */
#include "allocations.h"
#include "graph_fixture.h"
#include "samples.h"

#define NR_SAMPLES 201
#define LONGEST 10000

struct chain {
	struct weft_operation *operation;
	struct weft_queue *queue;
};

static struct chain chain_of(struct weft_device *device, int length)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *x = add_input(graph, FLOATS(4));
	struct weft_operation *operation;

	for (int i = 0; i < length; i++)
		x = NODE(graph, i % 2 ? "Abs" : "Neg", NULL, x);
	operation =
		operation_of(model_of(device, giving(graph, &x, 1), MODEL(WEFT_MODEL_NO_FUSION)));
	MUST(BIND(operation, new_tensor(device, FLOATS(4), NULL)));
	MUST(operation_info(operation).nr_kernels != (uint64_t)length);
	return (struct chain){ operation, new_queue(device) };
}

static double time_runs(struct chain chain)
{
	double start = now_us();

	for (int i = 0; i < 50; i++)
		MUST(weft_operation_run(chain.operation, chain.queue));
	return (now_us() - start) / 50;
}

/* Behind a job that does not end, so that no worker takes the caller's core or its cache lines. */
static double time_launches(struct chain chain)
{
	struct gate gate = closed_gate(weft_queue_device(chain.queue));
	double start = clock_us(CLOCK_THREAD_CPUTIME_ID), took;

	for (int i = 0; i < 16; i++)
		MUST(weft_operation_launch(chain.operation, gate.queue, NULL));
	took = (clock_us(CLOCK_THREAD_CPUTIME_ID) - start) / 16;
	open_gate(&gate);
	MUST(weft_operation_run(chain.operation, gate.queue));
	return took;
}

static double median(double (*measure)(struct chain), struct chain chain)
{
	double samples[NR_SAMPLES];

	for (int i = 0; i < NR_SAMPLES; i++)
		samples[i] = measure(chain);
	return percentile(samples, NR_SAMPLES, 50);
}

int main(void)
{
	struct chain one, thousand;
	struct weft_device *device;
	double each;

	MUST(weft_device_open(SIZED(weft_device_options, "embedded", NULL, 1), &device));
	one = chain_of(keep_device(device), 1);
	thousand = chain_of(device, 1000);
	time_runs(thousand);
	nr_allocations = 0;
	each = median(time_runs, thousand) / 1000;
	printf("  %d allocations in %d steady runs\n", (int)nr_allocations, 50 * NR_SAMPLES);
	printf("  a chain of 1,000 tiny kernels, fusion off: %.3f us a kernel\n", each);
	printf("  submit and wait, for one tiny kernel: %.2f us\n", median(time_runs, one));
	printf("  the caller's time to launch 1 kernel: %.2f us; %d: %.2f us\n",
	       median(time_launches, one), LONGEST,
	       median(time_launches, chain_of(device, LONGEST)));
	release_all();
	return 0;
}
