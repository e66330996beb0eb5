/* SPDX-License-Identifier: MIT */
/* What the parts of bench-gpu share. Any failure ends the program with a message. */
#ifndef WEFT_BENCH_GPU_H
#define WEFT_BENCH_GPU_H

#include <stdbool.h>
#include <stdint.h>

#include <weft/weft.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define MUST(call)                                                \
	do {                                                      \
		if (call)                                         \
			fail("%s: %s", #call, weft_last_error()); \
	} while (0)

struct engine {
	struct weft_device *device;
	struct weft_queue *queue;
};

struct bench {
	struct engine gpu;
	struct engine cpu; /* gives the results that the GPU's must match */
	const char *wanted; /* part of a row's name */
};

__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

/* The caller frees both. The second is uniform in [-@bound, @bound], and depends on @seed alone. */
float *new_floats(size_t count);
float *random_floats(size_t count, float bound, uint64_t seed);

/* Fails unless every element is within @tolerance of the largest that is expected. */
void check_floats(const char *name, const float *actual, const float *expected, size_t count,
		  double tolerance);

/* The median time of @run by the host's clock, in microseconds, after warming up. */
double median_us(void (*run)(void *context), void *context);

void bench_kernels(const struct bench *bench);
void bench_models(const struct bench *bench);

#endif
