// SPDX-License-Identifier: MIT
/* bench-gpu: times the HIP engine's kernels beside the vendor's, and models beside the CPU. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "../samples.h"
#include "bench.h"

/* The engine replays a program as a graph from its third run. */
#define WARM_UP_RUNS 4
#define MIN_RUNS 3
#define MAX_RUNS 101
#define TIMING_US 200e3

void fail(const char *format, ...)
{
	va_list args;

	fputs("bench-gpu: ", stderr);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(1);
}

float *new_floats(size_t count)
{
	float *values = calloc(count, sizeof(*values));

	if (!values)
		fail("out of memory");
	return values;
}

float *random_floats(size_t count, float bound, uint64_t seed)
{
	float *values = new_floats(count);
	uint64_t state = (seed + 1) * 0x9e3779b97f4a7c15;

	for (size_t i = 0; i < count; i++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		values[i] = ((float)(state >> 40) * 0x1p-23f - 1) * bound;
	}
	return values;
}

void check_floats(const char *name, const float *actual, const float *expected, size_t count,
		  double tolerance)
{
	float largest = 0;

	for (size_t i = 0; i < count; i++)
		largest = fabsf(expected[i]) > largest ? fabsf(expected[i]) : largest;
	if (largest == 0 || isinf(largest))
		fail("%s: the CPU engine's results prove nothing", name);
	for (size_t i = 0; i < count; i++) {
		if (!(fabsf(actual[i] - expected[i]) <= tolerance * largest))
			fail("%s: element %zu is %.9g, and the CPU engine's is %.9g", name, i,
			     actual[i], expected[i]);
	}
}

double median_us(void (*run)(void *context), void *context)
{
	double times[MAX_RUNS], total = 0;
	size_t count = 0;

	for (int i = 0; i < WARM_UP_RUNS; i++)
		run(context);
	while (count < MIN_RUNS || (count < MAX_RUNS && total < TIMING_US)) {
		double start = now_us();

		run(context);
		times[count] = now_us() - start;
		total += times[count++];
	}
	qsort(times, count, sizeof(times[0]), compare_samples);
	return times[count / 2];
}

static void open_engine(struct engine *engine, const char *name)
{
	const struct weft_device_options options = { sizeof(options), "embedded", name };
	struct weft_device_info info = { sizeof(info) };

	if (weft_device_open(&options, &engine->device))
		fail("%s", weft_last_error());
	MUST(weft_queue_create(engine->device, NULL, &engine->queue));
	MUST(weft_device_get_info(engine->device, &info));
	printf("%s engine: %s, %u units\n", name, info.target, info.nr_units);
}

static void close_engine(struct engine *engine)
{
	weft_queue_release(engine->queue);
	weft_device_release(engine->device);
}

int main(int argc, char **argv)
{
	struct bench bench = { .wanted = argc > 1 ? argv[1] : "" };

	if (argc > 2 || bench.wanted[0] == '-') {
		fputs("usage: bench-gpu [PART-OF-A-NAME]\n", stderr);
		return 2;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	open_engine(&bench.gpu, "hip");
	open_engine(&bench.cpu, "cpu");
	bench_kernels(&bench);
	bench_models(&bench);
	close_engine(&bench.cpu);
	close_engine(&bench.gpu);
	return 0;
}
