// SPDX-License-Identifier: MIT
/* The worker's sandbox: what a process inside it can no longer do, and that weftd's is in it. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "daemon/weftd.h"
#include "weftd/fixture.h"

enum attempt {
	SOCKET,
	EXECUTE,
	FORK,
	SIGNAL,
	TRACE,
	SET_USER,
	TERMINAL,
	/* Those that a GPU's runtime needs. */
	OPEN,
	MAP_CODE,
	DEVICE,
	NR_ATTEMPTS
};

/* Each is harmless if it works. @pipe has no terminal or device behind it. */
static long attempt(enum attempt what, int pipe, pid_t parent)
{
	long child;

	switch (what) {
	case SOCKET:
		return socket(AF_UNIX, SOCK_STREAM, 0);
	case EXECUTE:
		return syscall(SYS_execve, "", NULL, NULL);
	case FORK:
		child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
		return child ?: syscall(SYS_exit, 0);
	case SIGNAL:
		return syscall(SYS_tgkill, parent, parent, 0);
	case TRACE:
		return ptrace(PTRACE_CONT, 0, 0, 0);
	case SET_USER:
		return syscall(SYS_setuid, -1);
	case TERMINAL:
		return ioctl(pipe, TIOCSTI, "");
	case OPEN:
		return open("/dev/null", O_RDONLY);
	case MAP_CODE:
		return (long)mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	default:
		return ioctl(pipe, _IO('K', 0), 0);
	}
}

/* Returns a bit for each attempt that the sandbox refuses. */
static uint32_t refusals(bool has_runtime)
{
	const struct weftd_options options = { 0 };
	pid_t parent = getpid(), child;
	uint32_t refused = 0;
	int ends[2];

	REQUIRE(!pipe(ends));
	child = fork();
	if (!child) {
		REQUIRE(!weftd_sandbox_prepare(&options) &&
			!weftd_sandbox_enter(&options, has_runtime));
		for (enum attempt what = 0; what < NR_ATTEMPTS; what++)
			refused |= (attempt(what, ends[1], parent) == -1 && errno == EPERM) << what;
		syscall(SYS_exit_group, write(ends[1], &refused, sizeof(refused)) < 0);
	}
	REQUIRE(!exit_status(child) && read(ends[0], &refused, sizeof(refused)) > 0);
	return refused;
}

TEST(the_cpu_engine_s_filter_refuses_every_way_out)
{
	EXPECT_EQ((1u << NR_ATTEMPTS) - 1, refusals(false));
}

TEST(a_gpu_s_filter_adds_only_files_code_and_devices)
{
	EXPECT_EQ((1u << OPEN) - 1, refusals(true));
}

static void expect_confinement(struct __test_metadata *_metadata, pid_t worker, size_t nr_threads)
{
	static const char *const sets[] = { "CapInh:", "CapPrm:", "CapEff:", "CapAmb:" };
	pid_t tids[MAX_THREADS];

	ASSERT_LE(nr_threads, list_threads(worker, tids, MAX_THREADS));
	for (size_t i = 0; i < nr_threads; i++) {
		EXPECT_EQ(2, proc_number(worker, tids[i], "status", "Seccomp:"));
		EXPECT_EQ(1, proc_number(worker, tids[i], "status", "NoNewPrivs:"));
		EXPECT_NE(0, proc_number(worker, tids[i], "status", "Uid:"));
		for (size_t set = 0; set < ARRAY_SIZE(sets); set++)
			EXPECT_EQ(0, proc_number(worker, tids[i], "status", sets[set]));
	}
}

TEST_F(weftd, every_thread_of_the_worker_is_confined)
{
	START("--threads=3");
	expect_confinement(_metadata, worker_of(self->pid), 5);
}

TEST_F(weftd, a_worker_with_a_plug_in_is_confined)
{
	START(MOCK);
	expect_confinement(_metadata, worker_of(self->pid), 3);
}

TEST_HARNESS_MAIN
