// SPDX-License-Identifier: MIT
/* The files and facilities of the system through which the driver is watched and steered. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/udmabuf.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/klog.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "admin.h"
#include "system.h"

#define CGROUPS "/sys/fs/cgroup/"
#define KLOG_READ_CLEAR 4

const char *read_text(const char *format, ...)
{
	static char text[1 << 16];
	char pattern[PATH_MAX];
	va_list arguments;
	glob_t found;
	FILE *file;

	va_start(arguments, format);
	vsnprintf(pattern, sizeof(pattern), format, arguments);
	va_end(arguments);
	if (glob(pattern, 0, NULL, &found) || found.gl_pathc != 1)
		errx(EXIT_FAILURE, "%s is not one file", pattern);
	file = fopen(found.gl_pathv[0], "re");
	if (!file)
		err(EXIT_FAILURE, "%s", pattern);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	globfree(&found);
	return text;
}

int64_t value_after(const char *text, const char *key)
{
	const char *at = strstr(text, key);
	int64_t value;
	char *unit;

	if (!at)
		return -1;
	value = strtoll(at + strlen(key), &unit, 10);
	if (!strncmp(unit, " KiB", 4))
		return value << 10;
	return strncmp(unit, " MiB", 4) ? value : value << 20;
}

int64_t fdinfo_value(int fd, const char *key)
{
	return value_after(read_text("/proc/self/fdinfo/%d", fd), key);
}

bool on_debug_kernel(void)
{
	const char *debug = getenv("WEFT_DEBUG");

	return debug && *debug;
}

bool kernel_logged(const char *text)
{
	static char log[1 << 18];
	int size = klogctl(KLOG_READ_CLEAR, log, sizeof(log));

	return size > 0 && memmem(log, size, text, strlen(text));
}

static void resolve(const char *node, const char *link, char *resolved)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/class/accel/%s/%s", basename(node), link);
	if (!realpath(path, resolved))
		err(EXIT_FAILURE, "%s", path);
}

void device_parent(const char *node, char name[static 64], char driver[static 64])
{
	char path[PATH_MAX];

	resolve(node, "device", path);
	snprintf(name, 64, "%s", basename(path));
	resolve(node, "device/driver", path);
	snprintf(driver, 64, "%.63s", path);
}

void set_capability(int capability, bool effective)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	uint32_t *word = &sets[CAP_TO_INDEX(capability)].effective;

	if (syscall(SYS_capget, &header, sets))
		err(EXIT_FAILURE, "capget");
	*word = effective ? *word | CAP_TO_MASK(capability) : *word & ~CAP_TO_MASK(capability);
	if (syscall(SYS_capset, &header, sets))
		err(EXIT_FAILURE, "capset");
}

uint64_t cgroup_create(const char *path)
{
	char folder[PATH_MAX];
	struct stat status;

	snprintf(folder, sizeof(folder), CGROUPS "%s", path);
	if ((mkdir(folder, 0755) && errno != EEXIST) || stat(folder, &status))
		err(EXIT_FAILURE, "%s", folder);
	return status.st_ino;
}

void cgroup_enter(const char *path)
{
	char members[PATH_MAX];

	snprintf(members, sizeof(members), CGROUPS "%s/cgroup.procs", path);
	write_file(members, "0");
}

int open_in_cgroup(const char *node, const char *path)
{
	int fd;

	cgroup_create(path);
	cgroup_enter(path);
	fd = open(node, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "%s", node);
	cgroup_enter("");
	return fd;
}

int udmabuf_create(size_t size, int32_t **data)
{
	int memory = memfd_create("udmabuf", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct udmabuf_create args = { memory, UDMABUF_FLAGS_CLOEXEC, .size = size };
	int device = open("/dev/udmabuf", O_RDWR | O_CLOEXEC), fd;

	if (memory < 0 || device < 0 || ftruncate(memory, (off_t)size) ||
	    fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK))
		err(EXIT_FAILURE, "prepare a udmabuf");
	*data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
	fd = ioctl(device, UDMABUF_CREATE, &args);
	if (*data == MAP_FAILED || fd < 0)
		err(EXIT_FAILURE, "create a udmabuf");
	close(device);
	close(memory);
	return fd;
}

/* The kernel answers EFAULT where an instruction would get a signal. */
static bool pass_through_pipe(const void *from, void *to)
{
	int ends[2];
	bool passed;

	if (pipe2(ends, O_CLOEXEC))
		err(EXIT_FAILURE, "pipe");
	passed = write(ends[1], from, 1) == 1 && read(ends[0], to, 1) == 1;
	close(ends[0]);
	close(ends[1]);
	return passed;
}

bool can_read(const void *address)
{
	char byte;

	return pass_through_pipe(address, &byte);
}

bool can_write(void *address)
{
	return pass_through_pipe(address, address);
}
