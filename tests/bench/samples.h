/* SPDX-License-Identifier: MIT */
/* Clocks and percentiles. */
#ifndef WEFT_BENCH_SAMPLES_H
#define WEFT_BENCH_SAMPLES_H

#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

static inline double clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static inline double now_us(void)
{
	return clock_us(CLOCK_MONOTONIC);
}

static inline int compare_samples(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* Sorts @samples. */
static inline double percentile(double *samples, size_t count, unsigned int percent)
{
	qsort(samples, count, sizeof(*samples), compare_samples);
	return samples[(count - 1) * percent / 100];
}

static inline const char *verdict(bool met)
{
	return met ? "met" : "MISSED";
}

#endif
