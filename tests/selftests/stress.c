// SPDX-License-Identifier: MIT
/*
 * An ioctl() that, with WEFT_STRESS set, makes the driver's calls fail or interrupts them.
 *
 * It repeats each call until that gets through, so a test passes only if a call that ran out of
 * memory or was interrupted has changed nothing.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "weft_accel.h"
#include "weft_link.h"

#define ACCEL_MAJOR 261
#define NR_KINDS (1 << _IOC_NRBITS)
#define STORM_SIGNAL (SIGRTMAX - 1)
/* Each of a call's first allocations fails in turn, and a sample of those after them. */
#define EACH_ALLOCATION 16

/* Shared with the processes that the harness forks. */
static struct totals {
	atomic_ulong faults;
	atomic_ulong interruptions;
	atomic_uint turn;
	atomic_bool starved[NR_KINDS]; /* a call of that kind has succeeded after faults */
} * totals;
static pid_t main_process;
static bool every_call;
static atomic_uint calls[NR_KINDS];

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

/* The allocations that a call cannot succeed without, which shows that faults do reach it. */
static unsigned int least_allocations(unsigned long request)
{
	switch (request) {
	case DRM_IOCTL_WEFT_CONTEXT_CREATE:
	case DRM_IOCTL_WEFT_QUEUE_CREATE:
		return 1;
	case DRM_IOCTL_WEFT_BUFFER_CREATE:
	case DRM_IOCTL_WEFT_BUFFER_USERPTR:
	case DRM_IOCTL_WEFT_JOB_EXPORT:
	case DRM_IOCTL_WEFT_SUBMIT:
		return 2;
	case DRM_IOCTL_WEFT_PROGRAM_CREATE:
	case WEFT_CONTROL_ATTACH:
		return 3;
	default:
		return 0;
	}
}

static bool put_number(int fd, unsigned int number)
{
	char text[16];

	return pwrite(fd, text, snprintf(text, sizeof(text), "%u", number), 0) > 0;
}

static bool is_zero(int fd)
{
	char digit;

	return pread(fd, &digit, 1, 0) == 1 && digit == '0';
}

/* Pages in the stack for a signal's frame, since a fault that fails there kills the process. */
static __attribute__((noinline)) void populate_stack(void)
{
	char room[16384];

	explicit_bzero(room, sizeof(room));
}

/*
 * Makes memory run out at the call's first allocation, then at its second and so on. A single fault
 * would not do: the driver tries again after ENOMEM, so the first attempt would succeed. With @rest
 * set, the slab allocations that follow the @nth fail too.
 */
static int starve(int nth, int rest, int fd, unsigned long request, void *args)
{
	unsigned int n = 1, faults = 0;
	int result, error;

	populate_stack();
	/* This fails if the test has given up its privileges. It also pages in the code below. */
	if (!is_zero(nth) || !put_number(rest, 0))
		return plain_ioctl(fd, request, args);
	put_number(nth, n);
	put_number(rest, 1);
	for (;;) {
		result = plain_ioctl(fd, request, args);
		error = errno;
		if (result >= 0 || !is_zero(nth))
			break;
		faults++;
		n += 1 + (n < EACH_ALLOCATION ? 0 : next_random() % (every_call ? n / 8 : 2 * n));
		put_number(nth, n);
	}
	put_number(rest, 0);
	put_number(nth, 0);

	if (result >= 0 && faults < least_allocations(request))
		errx(EXIT_FAILURE, "ioctl %#lx failed only %u times", request, faults);
	if (result >= 0)
		totals->starved[_IOC_NR(request)] = true;
	totals->faults += faults;
	errno = error;
	return result;
}

static int ioctl_with_faults(int fd, unsigned long request, void *args)
{
	int nth = open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC);
	int rest = open("/proc/thread-self/make-it-fail", O_WRONLY | O_CLOEXEC);
	int result, error;

	/* The test may have used up its descriptors. */
	if (nth < 0 || rest < 0)
		result = plain_ioctl(fd, request, args);
	else
		result = starve(nth, rest, fd, request, args);
	error = errno;
	close(nth);
	close(rest);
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
	for (;;) {
		storm.struck = false;
		result = plain_ioctl(fd, request, args);
		if (result >= 0 || errno != EINTR || !storm.struck)
			break;
		totals->interruptions++;
	}
	error = errno;
	storm.active = false;
	timer_delete(storm.timer);
	errno = error;
	return result;
}

static bool is_the_drivers(int fd, unsigned long request)
{
	struct stat file;

	return request == WEFT_CONTROL_ATTACH ||
	       (!fstat(fd, &file) && major(file.st_rdev) == ACCEL_MAJOR);
}

int ioctl(int fd, unsigned long request, ...)
{
	/* These allocate nothing, so they get only signals. */
	const bool waits = request == DRM_IOCTL_WEFT_WAIT || request == DRM_IOCTL_WEFT_WAIT_RESET;
	unsigned int earlier;
	va_list list;
	void *args;

	va_start(list, request);
	args = va_arg(list, void *);
	va_end(list);

	if (!totals)
		return plain_ioctl(fd, request, args);
	/* The odds fall with each call of a kind in a test, so that a long loop costs little. */
	earlier = calls[_IOC_NR(request)]++;
	if (!waits && earlier < 2 && !totals->starved[_IOC_NR(request)] &&
	    is_the_drivers(fd, request))
		return ioctl_with_faults(fd, request, args);
	if ((!every_call && next_random() % (earlier + (waits ? 1 : 2))) ||
	    !is_the_drivers(fd, request))
		return plain_ioctl(fd, request, args);
	if (!waits && next_random() & 0x100)
		return ioctl_with_faults(fd, request, args);
	return ioctl_with_signals(fd, request, args);
}

__attribute__((constructor)) static void stress_start(void)
{
	const struct sigaction action = { .sa_handler = on_storm_signal };
	const char *wanted = getenv("WEFT_STRESS");

	if (!wanted || !*wanted)
		return;
	every_call = !strcmp(wanted, "all");
	main_process = getpid();
	totals = mmap(NULL, sizeof(*totals), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (totals == MAP_FAILED || sigaction(STORM_SIGNAL, &action, NULL))
		abort();
}

__attribute__((destructor)) static void stress_report(void)
{
	if (totals && getpid() == main_process)
		printf("# stress: %lu faults, %lu interruptions\n", totals->faults,
		       totals->interruptions);
}
