/* SPDX-License-Identifier: MIT */
/* The files and facilities of the system through which the driver is watched and steered. */
#ifndef WEFT_SELFTEST_SYSTEM_H
#define WEFT_SELFTEST_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NOBODY 65534

#define FORMAT(first) __attribute__((format(printf, first, first + 1)))

/* A file's text, which lasts until the next call. The path may be a pattern with one match. */
const char *read_text(const char *format, ...) FORMAT(1);
/* The number after @key in @text, in bytes if it has a unit. -1 if there is no @key. */
int64_t value_after(const char *text, const char *key);
int64_t fdinfo_value(int fd, const char *key);
bool on_debug_kernel(void);
/* Whether the kernel has logged @text since the last call. */
bool kernel_logged(const char *text);

/* The name of the parent of the accel device at @node, and the folder of the parent's driver. */
void device_parent(const char *node, char name[static 64], char driver[static 64]);
/* Takes a capability out of the calling thread's effective set, or puts it back. */
void set_capability(int capability, bool effective);

/* Makes a cgroup at a @path relative to the root, if it is not there. Returns its id. */
uint64_t cgroup_create(const char *path);
/* Opens @node as a member of the cgroup at @path. */
int open_in_cgroup(const char *node, const char *path);
void cgroup_enter(const char *path);

/* A dma-buf of udmabuf, whose pages are mapped at @data. */
int udmabuf_create(size_t size, int32_t **data);
/* Whether the byte at @address can be read, or written back. Neither raises a signal. */
bool can_read(const void *address);
bool can_write(void *address);

#endif
