// SPDX-License-Identifier: MIT
/* Finds and opens the nodes in /dev/accel that are Weft's. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xf86drm.h>

#include "device/accel.h"

#define NODES "/dev/accel"

static int check_driver(int fd, const char *path)
{
	char name[32] = "";
	/* drmGetVersion() does not survive a failed allocation. */
	struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };

	if (drmIoctl(fd, DRM_IOCTL_VERSION, &version))
		return weft_fail(-ENODEV, "%s does not answer as an accel device: %m", path);
	if (strcmp(name, DRM_WEFT_NAME) != 0)
		return weft_fail(-ENODEV, "%s is not a Weft device: its driver is %s", path, name);
	if (version.version_major != DRM_WEFT_VERSION_MAJOR ||
	    version.version_minor < DRM_WEFT_VERSION_MINOR)
		return weft_fail(-EPROTO,
				 "%s: the driver has interface %d.%d, and libweft %s needs %d.%d",
				 path, version.version_major, version.version_minor, WEFT_VERSION,
				 DRM_WEFT_VERSION_MAJOR, DRM_WEFT_VERSION_MINOR);
	return 0;
}

int weft_accel_open_node(const char *name)
{
	char path[sizeof(NODES) + NAME_MAX + 1];
	int fd, err;

	snprintf(path, sizeof(path), NODES "/%s", name);
	fd = TEMP_FAILURE_RETRY(open(path, O_RDWR | O_CLOEXEC));
	if (fd < 0) {
		err = -errno;
		if (err == -ENOENT)
			return weft_fail(err, "%s does not exist; are weft.ko and weftd running?",
					 path);
		if (err == -EACCES || err == -EPERM)
			return weft_fail(
				err, "%s: no permission to open it for reading and writing", path);
		return weft_fail(err, "%s: %m", path);
	}
	err = check_driver(fd, path);
	if (err) {
		close(fd);
		return err;
	}
	return fd;
}

/* Asks sysfs, which needs no permission and does not wake another driver's hardware. */
static int is_ours(const struct dirent *node)
{
	char path[PATH_MAX], driver[PATH_MAX];
	ssize_t length;

	snprintf(path, sizeof(path), "/sys/class/accel/%s/device/driver", node->d_name);
	length = readlink(path, driver, sizeof(driver) - 1);
	if (length < 0)
		return false;
	driver[length] = '\0';
	return !strcmp(basename(driver), DRM_WEFT_NAME);
}

int weft_accel_list(int (*visit)(const char *name, void *context), void *context)
{
	struct dirent **nodes;
	int count = scandir(NODES, &nodes, is_ours, versionsort);
	int result = 0;

	if (count < 0) {
		result = -errno;
		return result == -ENOENT ? 0 : weft_fail(result, NODES ": %m");
	}
	for (int i = 0; i < count; i++) {
		if (!result)
			result = visit(nodes[i]->d_name, context);
		free(nodes[i]);
	}
	free(nodes);
	return result;
}
