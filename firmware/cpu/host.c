// SPDX-License-Identifier: MIT
/* Asks the host for its caches and this process's share of its processors. */
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cpu/host.h"
#include "cpu/util.h"

/* The kernel's largest NR_CPUS. It refuses a mask shorter than its own. */
#define MAX_CPUS 8192

struct cpu_caches weft_cpu_caches(void)
{
	/* glibc knows these only on some architectures, and hypervisors may hide them. */
	long l1 = sysconf(_SC_LEVEL1_DCACHE_SIZE), l2 = sysconf(_SC_LEVEL2_CACHE_SIZE);

	return (struct cpu_caches){
		.l1 = l1 > 0 ? clamp_u64(l1, 16 << 10, 256 << 10) : 32 << 10,
		.l2 = l2 > 0 ? clamp_u64(l2, 128 << 10, 4 << 20) : 512 << 10,
	};
}

/* The file holds "QUOTA PERIOD", or "max PERIOD" for no limit. */
static uint32_t read_quota(const char *root, const char *path, int length)
{
	char name[PATH_MAX], line[64], *rest = line;
	uint64_t quota = 0, period = 0;
	FILE *file;

	if (snprintf(name, sizeof(name), "%s%.*s/cpu.max", root, length, path) >= (int)sizeof(name))
		return UINT32_MAX;
	file = fopen(name, "re");
	if (!file)
		return UINT32_MAX;
	if (fgets(line, sizeof(line), file)) {
		quota = strtoull(line, &rest, 10);
		period = strtoull(rest, NULL, 10);
	}
	fclose(file);
	return quota && period ? clamp_u64(div_up(quota, period), 1, UINT32_MAX) : UINT32_MAX;
}

uint32_t weft_cpu_quota(const char *root, const char *path)
{
	uint32_t quota = UINT32_MAX;

	for (int length = (int)strlen(path); length >= 0; length--) {
		if (!path[length] || path[length] == '/')
			quota = min_u64(quota, read_quota(root, path, length));
	}
	return quota;
}

static uint32_t own_quota(void)
{
	FILE *file = fopen("/proc/self/cgroup", "re");
	uint32_t quota = UINT32_MAX;
	char line[PATH_MAX];

	if (!file)
		return quota;
	while (fgets(line, sizeof(line), file)) {
		if (strncmp(line, "0::", 3) != 0)
			continue;
		line[strcspn(line, "\n")] = '\0';
		quota = weft_cpu_quota("/sys/fs/cgroup", line + 3);
	}
	fclose(file);
	return quota;
}

uint32_t weft_cpu_count(void)
{
	cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];

	if (sched_getaffinity(0, sizeof(mask), mask))
		return 1;
	return clamp_u64(CPU_COUNT_S(sizeof(mask), mask), 1, own_quota());
}
