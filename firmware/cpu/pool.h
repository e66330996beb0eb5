/* SPDX-License-Identifier: MIT */
/* Worker threads that share out tiles. */
#ifndef WEFT_CPU_POOL_H
#define WEFT_CPU_POOL_H

#include <stdbool.h>
#include <stdint.h>

#define POOL_MAX_THREADS 1024
#define POOL_MAX_RANGES 32 /* with more threads, neighbours share one */
#define POOL_MAX_TILES 0x7fffffffu

struct cpu_pool;

struct pool_work {
	/* @worker is 0 on the thread that called weft_cpu_pool_run(). */
	void (*run)(void *context, uint32_t worker, uint32_t first, uint32_t count);
	void *context;
	uint32_t nr_tiles;
	uint32_t min_grain; /* tiles to take at once: at least 1. A share is a multiple of it */
	uint32_t max_grain;
	uint64_t deadline_ns; /* after which no more are taken */
	bool in_order; /* no tile is taken before an earlier one */
	bool resume; /* from @cursors, as the last run of this work left them */
	uint32_t *cursors; /* POOL_MAX_RANGES */
};

/* Starts @nr_threads - 1 helpers. */
int weft_cpu_pool_create(uint32_t nr_threads, struct cpu_pool **pool);
void weft_cpu_pool_destroy(struct cpu_pool *pool);

/* Runs some tiles of @work, at least one, and returns how many. One caller at a time. */
uint32_t weft_cpu_pool_run(struct cpu_pool *pool, const struct pool_work *work);

/* No work is coming, so helpers need not spin for it. */
void weft_cpu_pool_rest(struct cpu_pool *pool);

#endif
