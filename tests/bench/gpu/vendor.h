/* SPDX-License-Identifier: MIT */
/* The yardsticks: the GPU vendor's float32 matmul, and its runtime's copy within GPU memory. */
#ifndef WEFT_BENCH_GPU_VENDOR_H
#define WEFT_BENCH_GPU_VENDOR_H

#include "bench.h"

/* Loads the libraries for the GPU that @target names, and prints which it found. */
void vendor_open(const char *target);

/*
 * Microseconds for one of @repeats calls in a row, or 0 if the library is missing. Matrices are
 * row-major, and the product is left in @out.
 */
double vendor_matmul_us(float *out, const float *a, const float *b, int m, int n, int k,
			int repeats);
double vendor_copy_us(size_t bytes, int repeats);

#endif
