/* SPDX-License-Identifier: MIT */
/*
 * What the tests that run on every kind of device share.
 *
 * WEFT_DEVICE names the device (embedded by default), and WEFT_TEST_ENGINE its engine.
 */
#ifndef WEFT_TESTS_CHECKS_H
#define WEFT_TESTS_CHECKS_H

#include <dirent.h>
#include <kselftest_harness.h>
#include <poll.h>

#include <weft/device.h>

#include "support/must.h"

/* Only with AddressSanitizer. */
int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

static inline struct weft_device_options chosen(void)
{
	const char *name = getenv("WEFT_DEVICE");

	return (struct weft_device_options){
		.size = sizeof(struct weft_device_options),
		.name = name && *name ? name : "embedded",
		.engine = getenv("WEFT_TEST_ENGINE"),
#ifdef __SANITIZE_THREAD__
		/* Long jobs rewrite the same bytes, on which several threads would race. */
		.threads = 1,
#endif
	};
}

static inline struct weft_device *open_chosen(void)
{
	const struct weft_device_options options = chosen();
	struct weft_device *device;

	MUST(weft_device_open(&options, &device));
	return device;
}

static inline struct weft_device_info info_of(struct weft_device *device)
{
	struct weft_device_info info = { .size = sizeof(info) };

	MUST(weft_device_get_info(device, &info));
	return info;
}

/* The harness ends a test with _exit(), which skips the sanitiser's own check. */
static inline void check_leaks(void)
{
	if (__lsan_do_recoverable_leak_check && __lsan_do_recoverable_leak_check())
		abort();
}

static inline int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	const struct dirent *entry;
	int count = 0;

	if (!folder)
		abort();
	while ((entry = readdir(folder)))
		count += entry->d_name[0] != '.';
	closedir(folder);
	return count;
}

static inline int count_threads(void)
{
	return count_entries("/proc/self/task");
}

/* A timeout of -1 ends only with the harness's time limit. */
static inline bool readable(int fd, int timeout_ms)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms)) == 1;
}

#endif
