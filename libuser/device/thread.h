/* SPDX-License-Identifier: MIT */
/* What the library's own threads, and those who wait for them, have in common. */
#ifndef WEFT_DEVICE_THREAD_H
#define WEFT_DEVICE_THREAD_H

#include <pthread.h>

#include "base/util.h"

#define WEFT_NEVER INT64_MAX

/* Starts a thread that takes none of the program's signals. @name has at most 15 characters. */
int weft_thread_start(pthread_t *thread, const char *name, void *(*main)(void *), void *context);

/* Turns a public call's timeout into a deadline by CLOCK_MONOTONIC: 0 to poll, or WEFT_NEVER. */
int weft_deadline(int64_t timeout_ns, int64_t *deadline_ns);
/* pthread_cond_wait() that gives false once the deadline has passed. */
bool weft_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, int64_t deadline_ns);

/* A descriptor that polls as readable once it has been raised, even if it is read. */
int weft_flag_create(int *fd);
void weft_flag_raise(int fd);

/* A copy of @fd that closes on exec. */
int weft_fd_copy(int fd, int *copy);

/* Returns -errno, with a message that we "cannot @what". */
int weft_system_error(const char *what);

/* The forks between the first process and this one, since weft_forks_watch() succeeded. */
unsigned int weft_forks(void);
int weft_forks_watch(void);

#endif
