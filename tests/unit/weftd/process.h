/* SPDX-License-Identifier: MIT */
/* Starts a weftd of the caller's own, and looks at its processes. A failure aborts. */
#ifndef WEFT_TEST_PROCESS_H
#define WEFT_TEST_PROCESS_H

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* In a test, a wait that never ends is caught by the harness's time limit. */
#define WAIT_UNTIL(condition) \
	while (!(condition))  \
	usleep(1000)

#define REQUIRE(condition)                                                                \
	do {                                                                              \
		if (!(condition)) {                                                       \
			fprintf(stderr, "# %s:%d: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                          \
		}                                                                         \
	} while (0)

/* A path in the build folder, whose subfolder holds this program. It lasts until the next call. */
const char *build_path(const char *name);
/* Starts $WEFTD or the build's, with its standard error in the file @log unless that is NULL. */
pid_t weftd_spawn(const char *log, const char *const *args);
#define WEFTD(log, ...) weftd_spawn(log, (const char *[]){ "weftd", __VA_ARGS__, NULL })
/* Waits for @pid, and returns its exit status, or minus the signal that killed it. */
int exit_status(pid_t pid);
/* The number after @key in the file @name of a thread's folder in /proc, or 0. */
long proc_number(pid_t pid, pid_t tid, const char *name, const char *key);
/* 0 while the supervisor has none. */
pid_t worker_of(pid_t weftd);
#define MAX_THREADS 1100
size_t list_threads(pid_t pid, pid_t *tids, size_t max);
/* How often all the threads of @pid have stopped running. */
long count_switches(pid_t pid);

#endif
