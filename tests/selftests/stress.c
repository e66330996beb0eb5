// SPDX-License-Identifier: MIT
/*
 * An ioctl() that, with WEFT_STRESS set, makes the driver's calls fail or interrupts them.
 *
 * It repeats each call until that gets through, so a test passes only if a call that ran out of
 * memory or was interrupted has changed nothing.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#define ACCEL_MAJOR 261
#define STORM_SIGNAL (SIGRTMAX - 1)
/* A process has this many calls of each kind stressed, and one in SAMPLE of the rest. */
#define FIRST_CALLS 8
#define SAMPLE 16

/* Shared with the processes that the harness forks. */
static struct totals {
	atomic_ulong faults;
	atomic_ulong signals;
	atomic_uint turn;
} * totals;
static pid_t main_process;
static atomic_uint calls[1 << _IOC_NRBITS];

static _Thread_local struct {
	timer_t timer;
	long delay_ns;
	volatile bool active;
	volatile bool struck;
} storm;

static int plain_ioctl(int fd, unsigned long request, void *args)
{
	return (int)syscall(SYS_ioctl, fd, request, args);
}

/* A hash of a counter, so that a program with one thread is stressed alike on every run. */
static unsigned int next_random(void)
{
	return (totals->turn++ * 0x9e3779b9u) >> 16;
}

/* Fails the call's first allocation, then its second and so on, in growing steps. */
static int ioctl_with_faults(int fd, unsigned long request, void *args)
{
	int control = open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC), result, error;
	bool failed = true;

	/* The test may have used up its descriptors. */
	if (control < 0)
		return plain_ioctl(fd, request, args);
	for (unsigned int n = 1; failed; n += 1 + next_random() % (1 + n / 8)) {
		char text[16];

		if (pwrite(control, text, snprintf(text, sizeof(text), "%u", n), 0) < 0)
			abort();
		result = plain_ioctl(fd, request, args);
		error = errno;
		if (pread(control, text, sizeof(text), 0) < 1 || pwrite(control, "0", 1, 0) < 0)
			abort();
		failed = result < 0 && text[0] == '0';
		totals->faults += failed;
	}
	close(control);
	errno = error;
	return result;
}

/* The gaps grow, so that a call that starts afresh each time gets to its end. */
static void arm_storm(void)
{
	const struct itimerspec next = { .it_value = { storm.delay_ns / 1000000000,
						       storm.delay_ns % 1000000000 } };

	storm.delay_ns += storm.delay_ns / 2;
	timer_settime(storm.timer, 0, &next, NULL);
}

static void on_storm_signal(int signal)
{
	int error = errno;

	storm.struck = true;
	totals->signals++;
	if (storm.active)
		arm_storm();
	errno = error;
}

/* A test that has a handler of its own may be waiting for EINTR. */
static bool test_catches_signals(void)
{
	static const int signals[] = { SIGUSR1, SIGUSR2, SIGINT, SIGALRM };
	struct sigaction action;

	for (size_t i = 0; i < sizeof(signals) / sizeof(*signals); i++) {
		/* The harness's handler for its time limit takes a siginfo. */
		if (!sigaction(signals[i], NULL, &action) && !(action.sa_flags & SA_SIGINFO) &&
		    action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
			return true;
	}
	return false;
}

static int ioctl_with_signals(int fd, unsigned long request, void *args)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = STORM_SIGNAL };
	int result, error;

	event._sigev_un._tid = gettid();
	if (test_catches_signals() || timer_create(CLOCK_MONOTONIC, &event, &storm.timer))
		return plain_ioctl(fd, request, args);
	storm.delay_ns = 50000 + 10 * (long)next_random();
	storm.active = true;
	arm_storm();
	do {
		storm.struck = false;
		result = plain_ioctl(fd, request, args);
	} while (result < 0 && errno == EINTR && storm.struck);
	error = errno;
	storm.active = false;
	timer_delete(storm.timer);
	errno = error;
	return result;
}

int ioctl(int fd, unsigned long request, ...)
{
	struct stat file;
	va_list list;
	void *args;

	va_start(list, request);
	args = va_arg(list, void *);
	va_end(list);

	if (!totals || fstat(fd, &file) || major(file.st_rdev) != ACCEL_MAJOR ||
	    (calls[_IOC_NR(request)]++ >= FIRST_CALLS && next_random() % SAMPLE))
		return plain_ioctl(fd, request, args);
	if (next_random() & 0x100)
		return ioctl_with_faults(fd, request, args);
	return ioctl_with_signals(fd, request, args);
}

__attribute__((constructor)) static void stress_start(void)
{
	const struct sigaction action = { .sa_handler = on_storm_signal };
	const char *wanted = getenv("WEFT_STRESS");

	if (!wanted || !*wanted)
		return;
	main_process = getpid();
	totals = mmap(NULL, sizeof(*totals), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (totals == MAP_FAILED || sigaction(STORM_SIGNAL, &action, NULL))
		abort();
}

__attribute__((destructor)) static void stress_report(void)
{
	if (totals && getpid() == main_process)
		printf("# stress: %lu faults, %lu signals\n", totals->faults, totals->signals);
}
