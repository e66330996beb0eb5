/* SPDX-License-Identifier: MIT */
/* For administrators: the share and the limits of a cgroup on an accel device. */
#ifndef WEFT_TENANT_H
#define WEFT_TENANT_H

#include <weft/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_TENANT_MAX_WEIGHT 10000

/* A member that is 0 keeps its default. Each limit is for all the tenant's processes together. */
struct weft_tenant_options {
	size_t size;
	uint32_t weight; /* its share of engine time, against 100 for a tenant with no settings */
	uint32_t max_buffers;
	uint32_t max_programs;
	uint32_t max_contexts; /* one for each open device */
	uint32_t max_queues;
	uint32_t max_jobs; /* that have not ended */
	uint64_t max_memory; /* bytes of shared buffers, pinned pages, imports and programs */
	uint64_t max_engine_memory;
};

/*
 * Makes the cgroup whose folder is @cgroup, and those below it, one tenant of the accel device
 * called @device, in place of any earlier settings. A NULL @cgroup sets the defaults of all
 * tenants, and NULL @options clear the settings. They last as long as the device. It needs
 * CAP_SYS_ADMIN (-EACCES), and any thread may call it.
 */
int weft_tenant_set(const char *device, const char *cgroup,
		    const struct weft_tenant_options *options);

#ifdef __cplusplus
}
#endif

#endif
