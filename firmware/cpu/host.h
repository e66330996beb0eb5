/* SPDX-License-Identifier: MIT */
/* Asks the host for its time, its caches and this process's share of its processors. */
#ifndef WEFT_CPU_HOST_H
#define WEFT_CPU_HOST_H

#include <stdint.h>
#include <time.h>

/* Bytes of one core's data caches. */
struct cpu_caches {
	uint32_t l1;
	uint32_t l2;
};

struct cpu_caches weft_cpu_caches(void);

/* Threads that can run at once under the affinity mask and the cgroup's cpu.max. */
uint32_t weft_cpu_count(void);

/* The tightest cpu.max from cgroup @path up to the mount @root, in processors, or UINT32_MAX. */
uint32_t weft_cpu_quota(const char *root, const char *path);

static inline uint64_t host_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ull + now.tv_nsec;
}

/* The processor time that this thread has had. Unlike the other clock, it takes a system call. */
static inline uint64_t host_thread_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000ull + now.tv_nsec;
}

#endif
