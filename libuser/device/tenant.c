// SPDX-License-Identifier: MIT
/* Gives the driver an administrator's settings for a cgroup. */
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xf86drm.h>

#include <weft/tenant.h>

#include "device/accel.h"

_Static_assert(WEFT_TENANT_MAX_WEIGHT == DRM_WEFT_WEIGHT_MAX, "the driver's limit");

static int find_cgroup(const char *folder, __u64 *id)
{
	struct statfs system;
	struct stat status;

	if (stat(folder, &status) || statfs(folder, &system))
		return weft_fail(-errno, "%s: %m", folder);
	if (system.f_type != CGROUP2_SUPER_MAGIC || !S_ISDIR(status.st_mode))
		return weft_fail(-EINVAL, "%s is not the folder of a version 2 cgroup", folder);
	*id = status.st_ino;
	return 0;
}

static int read_options(struct drm_weft_tenant_set *args, const struct weft_tenant_options *given)
{
	struct weft_tenant_options options;
	int err = weft_struct_read(&options, sizeof(options), given, "weft_tenant_options");

	if (err)
		return err;
	if (options.weight > WEFT_TENANT_MAX_WEIGHT)
		return weft_fail(-EINVAL, "a weight is at most %u, not %u", WEFT_TENANT_MAX_WEIGHT,
				 options.weight);
	*args = (struct drm_weft_tenant_set){
		.flags = given ? 0 : DRM_WEFT_TENANT_CLEAR,
		.weight = options.weight,
		.limits.buffers = options.max_buffers,
		.limits.programs = options.max_programs,
		.limits.contexts = options.max_contexts,
		.limits.queues = options.max_queues,
		.limits.jobs = options.max_jobs,
		.limits.memory = options.max_memory,
		.limits.engine_memory = options.max_engine_memory,
	};
	return 0;
}

/* It opens only the node, so it works even if the caller's own tenant has reached its limits. */
int weft_tenant_set(const char *device, const char *cgroup,
		    const struct weft_tenant_options *options)
{
	struct drm_weft_tenant_set args;
	int fd, err;

	if (!device || strncmp(device, "accel", strlen("accel")) != 0 || strchr(device, '/'))
		return weft_fail(-EINVAL, "only an accel device, such as accel0, has tenants");
	err = read_options(&args, options);
	if (!err && cgroup)
		err = find_cgroup(cgroup, &args.cgroup);
	fd = err ? err : weft_accel_open_node(device);
	if (fd < 0)
		return fd;

	err = drmIoctl(fd, DRM_IOCTL_WEFT_TENANT_SET, &args) ? -errno : 0;
	if (err == -EACCES)
		weft_set_error(err, "setting a tenant of %s needs CAP_SYS_ADMIN", device);
	else if (err)
		weft_set_error(err, "device %s cannot set a tenant: %m", device);
	close(fd);
	return err;
}
