// SPDX-License-Identifier: MIT
/* Work at the machine's two ceilings, for machine.py to time: multiply-adds, and reads. */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "cpu/host.h"
#include "cpu/vector/simd.h"

#define MAX_THREADS 256
/* Threads take these as they go, so that a slow core does not hold up the others. */
#define PIECES 256
#define SUMS 12 /* enough to hide the latency of each */
#define STEPS 40000 /* of a piece */
#define BYTES ((size_t)1 << 30) /* far more than the last cache holds */

/* Each returns how much it did, in operations or in bytes. */
uint64_t machine_multiply(uint32_t threads);
uint64_t machine_read(uint32_t threads, uint32_t streams);

struct work {
	vec (*run)(const struct work *work, size_t piece);
	const vec *memory;
	size_t streams;
	atomic_size_t next;
};

static vec multiply(const struct work *work, size_t piece)
{
	vec factor = vec_splat((float)piece * 0x1p-9f), term = factor + 1, sums[SUMS];

	EACH_OF(i, SUMS)
		sums[i] = vec_splat((float)i);
	for (size_t step = 0; step < STEPS; step++) {
		EACH_OF(i, SUMS)
			sums[i] = vec_fma(sums[i], factor, term);
	}
	EACH_OF(i, SUMS)
		term += sums[i];
	return term;
}

static vec read_memory(const struct work *work, size_t piece)
{
	size_t length = BYTES / sizeof(vec) / PIECES / work->streams;
	const vec *memory = work->memory + piece * length * work->streams;
	vec sums[4] = { 0 };

	for (size_t at = 0; at < length; at += 4) {
		for (size_t stream = 0; stream < work->streams; stream++) {
			EACH_OF(i, 4)
				sums[i] += memory[stream * length + at + i];
		}
	}
	return sums[0] + sums[1] + sums[2] + sums[3];
}

static void *take_pieces(void *argument)
{
	struct work *work = argument;

	for (size_t piece; (piece = atomic_fetch_add(&work->next, 1)) < PIECES;) {
		vec result = work->run(work, piece);

		__asm__ volatile("" : : "m"(result));
	}
	return NULL;
}

static void share_out(struct work *work, uint32_t threads)
{
	pthread_t helpers[MAX_THREADS];

	for (uint32_t i = 1; i < threads; i++) {
		if (i == MAX_THREADS || pthread_create(&helpers[i], NULL, take_pieces, work))
			errx(1, "cannot start thread %u", i);
	}
	take_pieces(work);
	for (uint32_t i = 1; i < threads; i++)
		pthread_join(helpers[i], NULL);
}

uint64_t machine_multiply(uint32_t threads)
{
	share_out(&(struct work){ multiply }, threads);
	return 2ull * LANES * SUMS * STEPS * PIECES;
}

/* The first call also fills the memory. @streams is a power of two. */
uint64_t machine_read(uint32_t threads, uint32_t streams)
{
	static vec *memory;

	if (!memory) {
		memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			      0);
		if (memory == MAP_FAILED)
			err(1, "mmap");
		madvise(memory, BYTES, MADV_HUGEPAGE);
		for (size_t i = 0; i < BYTES / sizeof(vec); i++)
			memory[i] = vec_splat(1);
	}
	share_out(&(struct work){ read_memory, memory, streams }, threads);
	return BYTES;
}
