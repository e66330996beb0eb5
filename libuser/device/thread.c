// SPDX-License-Identifier: MIT
/* Threads, deadlines, descriptors that signal, and forks. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>

#include <weft/device.h>

#include "device/thread.h"

#define NS_PER_S INT64_C(1000000000)

int weft_thread_start(pthread_t *thread, const char *name, void *(*main)(void *), void *context)
{
	sigset_t blocked, before;
	int err;

	/* A fault must still reach its handler. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	err = pthread_create(thread, NULL, main, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (err)
		return weft_fail(-err, "cannot start a thread: %s", strerror(err));
	pthread_setname_np(*thread, name);
	return 0;
}

int weft_deadline(int64_t timeout_ns, int64_t *deadline_ns)
{
	*deadline_ns = 0;
	if (timeout_ns < WEFT_FOREVER)
		return weft_fail(-EINVAL, "a timeout of %" PRId64 " ns is negative", timeout_ns);
	if (timeout_ns == WEFT_FOREVER ||
	    (timeout_ns && __builtin_add_overflow(weft_now_ns(), timeout_ns, deadline_ns)))
		*deadline_ns = WEFT_NEVER;
	return 0;
}

bool weft_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, int64_t deadline_ns)
{
	const struct timespec deadline = { deadline_ns / NS_PER_S, deadline_ns % NS_PER_S };

	if (deadline_ns == WEFT_NEVER)
		return !pthread_cond_wait(cond, lock);
	return deadline_ns && !pthread_cond_clockwait(cond, lock, CLOCK_MONOTONIC, &deadline);
}

int weft_flag_create(int *fd)
{
	int created = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);

	if (created < 0)
		return weft_system_error("make a descriptor");
	*fd = created;
	return 0;
}

void weft_flag_raise(int fd)
{
	/* The largest count, from which a read takes 1. Raising it again fails, harmlessly. */
	eventfd_write(fd, UINT64_MAX - 1);
}

int weft_fd_copy(int fd, int *copy)
{
	int created = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (created < 0)
		return weft_system_error("copy a descriptor");
	*copy = created;
	return 0;
}

int weft_system_error(const char *what)
{
	int err = errno > 0 ? errno : EIO;

	return weft_fail(-err, "cannot %s: %s", what, strerror(err));
}

/* Changes only in the child of a fork, before that has a second thread. */
static unsigned int forks;

static void count_fork(void)
{
	forks++;
}

unsigned int weft_forks(void)
{
	return forks;
}

int weft_forks_watch(void)
{
	static atomic_bool watching;

	/* Two threads may both get here, and counting a fork twice does no harm. */
	if (!watching && pthread_atfork(NULL, NULL, count_fork))
		return weft_no_memory();
	watching = true;
	return 0;
}
