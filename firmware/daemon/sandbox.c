// SPDX-License-Identifier: MIT
/* Takes the worker's privileges away, and all the system calls that it does not need. */
#include <err.h>
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/weftd.h"
#include "weft_link.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* By name, since architectures differ in which they have. None makes a new way in or out. */
static const char common_calls[] =
	"brk munmap mremap madvise fallocate "
	"read write writev close recvmsg sendmsg epoll_ctl epoll_wait epoll_pwait "
	"futex sched_yield sched_getaffinity rseq set_robust_list "
	"clock_gettime clock_nanosleep restart_syscall "
	"rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack getpid gettid exit exit_group";

/* A GPU's runtime opens device nodes, loads code and starts threads long after it is set up. */
static const char runtime_calls[] =
	"mmap mprotect mlock munlock mincore msync mbind get_mempolicy set_mempolicy membarrier "
	"open openat lseek pread64 pwrite64 readv ftruncate fcntl flock dup getdents64 getcwd "
	"stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 "
	"readlink readlinkat memfd_create eventfd2 pipe pipe2 poll ppoll select pselect6 "
	"nanosleep gettimeofday clock_getres getrandom getrusage sysinfo uname getcpu "
	"getuid geteuid getgid getegid sched_getparam sched_getscheduler "
	"sched_get_priority_max sched_get_priority_min";

static int allow_calls(scmp_filter_ctx filter, const char *names)
{
	int err = 0;

	while (*names && !err) {
		size_t length = strcspn(names, " ");
		char name[32] = "";

		memcpy(name, names, length);
		err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name),
				       0);
		names += length + (names[length] == ' ');
	}
	return err;
}

#define ALLOW_IF(filter, call, condition) \
	seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(call), 1, condition)

static int allow_engine(scmp_filter_ctx filter)
{
	const struct scmp_arg_cmp no_code = SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0);
	int err = ALLOW_IF(filter, mmap, no_code);

	err = err ?: ALLOW_IF(filter, mprotect, no_code);
	return err ?: ALLOW_IF(filter, ioctl, SCMP_A1(SCMP_CMP_EQ, WEFT_LOCAL_INTERRUPT));
}

static int allow_runtime(scmp_filter_ctx filter)
{
	const uint64_t terminal = _IOC(0, 'T', 0, 0), type = _IOC(0, _IOC_TYPEMASK, 0, 0);
	const struct scmp_arg_cmp thread = SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD);
	int err = allow_calls(filter, runtime_calls);

	err = err ?: ALLOW_IF(filter, clone, thread);
	/* Its flags are out of a filter's reach. This answer makes the C library use clone. */
	err = err ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
	err = err ?: ALLOW_IF(filter, sched_setaffinity, SCMP_A0(SCMP_CMP_EQ, 0));
	/* Any ioctl but a terminal's, with which it could type into the operator's shell. */
	for (uint64_t bit = 1; bit <= type && !err; bit <<= 1)
		if (bit & type)
			err = ALLOW_IF(filter, ioctl,
				       SCMP_A1(SCMP_CMP_MASKED_EQ, bit, ~terminal & bit));
	return err;
}

/* Other calls fail, and do not kill: libraries try optional ones, and cope with an error. */
static int load_filter(bool has_runtime)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int err;

	if (!filter)
		return -ENOMEM;
	err = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
	err = err ?: seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
	err = err ?: seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
	err = err ?: allow_calls(filter, common_calls);
	/* For abort() and nudges, and for threads that name themselves. */
	err = err ?: ALLOW_IF(filter, tgkill, SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid()));
	err = err ?: ALLOW_IF(filter, prctl, SCMP_A0(SCMP_CMP_EQ, PR_SET_NAME));
	err = err ?: (has_runtime ? allow_runtime(filter) : allow_engine(filter));
	err = err ?: seccomp_load(filter);
	seccomp_release(filter);
	return err;
}

/* Only for the calling thread, and those that it starts. */
static int keep_capabilities(uint32_t mask)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3], kept[COUNT_OF(held)] = { 0 };

	if (syscall(SYS_capget, &header, held))
		return -1;
	kept[0].permitted = kept[0].effective = held[0].permitted & mask;
	return (int)syscall(SYS_capset, &header, kept);
}

int weftd_sandbox_prepare(const struct weftd_options *options)
{
	/* Root opens the engine before it becomes a user who may be unable to read the plug-in. */
	const uint32_t for_root = CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_DAC_OVERRIDE) |
				  CAP_TO_MASK(CAP_DAC_READ_SEARCH);

	if (options->user && (initgroups(options->user, options->gid) ||
			      setresgid(options->gid, options->gid, options->gid))) {
		warn("cannot run the worker as %s (see --user)", options->user);
		return -EPERM;
	}
	/* Some of these would let threads keep capabilities through the change of user. */
	if (options->user && prctl(PR_GET_SECUREBITS) > 0 && prctl(PR_SET_SECUREBITS, 0)) {
		warn("cannot clear the worker's securebits");
		return -EPERM;
	}
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    keep_capabilities(options->user ? for_root : 0)) {
		warn("cannot drop the worker's privileges");
		return -EPERM;
	}
	return 0;
}

int weftd_sandbox_enter(const struct weftd_options *options, bool has_runtime)
{
	pid_t parent = getppid();
	int err;

	/* The C library does this in every thread, and each loses its capabilities with it. */
	if (options->user && setresuid(options->uid, options->uid, options->uid)) {
		warn("cannot run the worker as %s (see --user)", options->user);
		return -EPERM;
	}
	/* A change of user clears the death signal. No core file may hold tenants' data. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent || prctl(PR_SET_DUMPABLE, 0))
		return -ESRCH;
	err = load_filter(has_runtime);
	if (err)
		warnx("cannot put the worker under seccomp: %s", strerror(-err));
	return err;
}
