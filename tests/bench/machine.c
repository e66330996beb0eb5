// SPDX-License-Identifier: MIT
/* Measures the ceilings of some threads: multiply-adds in registers, and reads from memory. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "cpu/host.h"
#include "cpu/vector/simd.h"

#define MAX_THREADS 256
#define ROUNDS 9
#define SUMS 12 /* enough to hide the latency of each */
#define STEPS 4000000
/* Far more than the last cache holds. Several streams at once can be faster than one. */
#define BYTES ((size_t)1 << 30)
#define MAX_STREAMS 4

struct share {
	pthread_t thread;
	const vec *memory;
	size_t count;
	size_t streams;
	volatile float sink;
};

static void *multiply(void *argument)
{
	struct share *share = argument;
	vec factor = vec_splat(share->sink * 0), term = factor + 1, sums[SUMS];

	EACH_OF(i, SUMS)
		sums[i] = vec_splat((float)i);
	for (size_t step = 0; step < STEPS; step++) {
		EACH_OF(i, SUMS)
			sums[i] = vec_fma(sums[i], factor, term);
	}
	EACH_OF(i, SUMS)
		term += sums[i];
	share->sink = vec_sum_lanes(term);
	return NULL;
}

static void *read_memory(void *argument)
{
	struct share *share = argument;
	size_t length = share->count / share->streams;
	vec sums[4] = { 0 };

	for (size_t at = 0; at + 4 <= length; at += 4) {
		for (size_t stream = 0; stream < share->streams; stream++) {
			EACH_OF(i, 4)
				sums[i] += share->memory[stream * length + at + i];
		}
	}
	share->sink = vec_sum_lanes(sums[0] + sums[1] + sums[2] + sums[3]);
	return NULL;
}

/* The shortest of some rounds, in nanoseconds. */
static double time_threads(void *(*work)(void *), const vec *memory, size_t threads, size_t streams)
{
	static struct share shares[MAX_THREADS];
	size_t count = BYTES / sizeof(vec) / threads;
	uint64_t best = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = host_now_ns();

		for (size_t i = 0; i < threads; i++) {
			shares[i] = (struct share){ 0, memory + i * count, count, streams };
			if (i && pthread_create(&shares[i].thread, NULL, work, &shares[i]))
				errx(1, "cannot start a thread");
		}
		work(&shares[0]);
		for (size_t i = 1; i < threads; i++)
			pthread_join(shares[i].thread, NULL);
		best = min_u64(best, host_now_ns() - start);
	}
	return (double)best;
}

int main(int argc, char **argv)
{
	size_t threads = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
	double reading = 0;
	vec *memory;

	if (!threads || threads > MAX_THREADS)
		errx(2, "usage: %s THREADS", argv[0]);
	memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, BYTES, MADV_HUGEPAGE);
	for (size_t i = 0; i < BYTES / sizeof(vec); i++)
		memory[i] = vec_splat(1);

	for (size_t streams = 1; streams <= MAX_STREAMS; streams *= 2) {
		double rate = BYTES / time_threads(read_memory, memory, threads, streams);

		reading = rate > reading ? rate : reading;
	}
	printf("%f %f\n",
	       2.0 * LANES * SUMS * STEPS * (double)threads /
		       time_threads(multiply, memory, threads, 1),
	       reading);
	return 0;
}
