// SPDX-License-Identifier: MIT
/* The soak: clients check their own results, while they and weftd's worker are being killed. */
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <kselftest.h>

#include "admin.h"
#include "client.h"
#include "random.h"
#include "soak.h"
#include "system.h"

#define NR_CLIENTS 16
#define JOBS_PER_DEATH 500 /* on average, between two clients' deaths */
/* Caches blur these two. In the full soak, a leak of 32 bytes a job is more than the first. */
#define SLAB_SLACK_KIB 2048
#define MEMORY_SLACK_KIB 16384

static struct {
	uint64_t seed, jobs, kills;
} options = { 1, 100000, 20 };

static struct soak *soak;
static pid_t clients[NR_CLIENTS];
static uint64_t random_state;
static unsigned int deaths, failed_clients, orphans, hung_orphans;

static void start_client(int index)
{
	uint64_t seed = random_next(&random_state);

	fflush(stdout);
	clients[index] = fork();
	if (clients[index] < 0)
		err(EXIT_FAILURE, "fork");
	if (clients[index])
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	closefrom(STDERR_FILENO + 1);
	soak_client(soak, seed);
	_exit(EXIT_SUCCESS);
}

/* The fence of its latest job must signal without it. */
static void kill_client(int index)
{
	int pidfd = pidfd_open(clients[index], 0), status;
	struct pollfd fence = { .fd = pidfd_getfd(pidfd, SOAK_FENCE_FD, 0), .events = POLLIN };

	kill(clients[index], SIGKILL);
	waitpid(clients[index], &status, 0);
	failed_clients += !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL;
	deaths++;
	if (fence.fd >= 0) {
		orphans++;
		hung_orphans += poll(&fence, 1, SOAK_PATIENCE_S * 1000) != 1;
		close(fence.fd);
	}
	close(pidfd);
	start_client(index);
}

static void kill_worker(int fd)
{
	uint32_t generation = device_info(fd).generation;
	struct drm_weft_device_info info;

	soak->kills++;
	host("KILL", 0, 0);
	for (int tries = SOAK_PATIENCE_S * 20; tries; tries--) {
		info = device_info(fd);
		if (info.generation != generation && info.state == DRM_WEFT_STATE_READY) {
			soak->recoveries++;
			return;
		}
		usleep(50000);
	}
	ksft_exit_fail_msg("the device did not recover from kill %u\n", soak->kills);
}

/* Each kill falls at a random place in its own share of the jobs. */
static uint64_t next_kill(void)
{
	uint64_t share = options.jobs / (options.kills ?: 1) ?: 1;

	return soak->kills * share + random_next(&random_state) % share;
}

static void run(int fd)
{
	uint64_t kill_at = next_kill(), death_at = JOBS_PER_DEATH;
	int status;

	for (int i = 0; i < NR_CLIENTS; i++)
		start_client(i);
	/* A short run can reach its jobs while workers are killed, before any client has been. */
	while ((soak->checked < options.jobs || soak->kills < options.kills || !orphans) &&
	       !failed_clients && !hung_orphans) {
		if (waitpid(-1, &status, WNOHANG) > 0) {
			failed_clients++;
		} else if (soak->kills < options.kills && soak->checked >= kill_at) {
			kill_worker(fd);
			kill_at = next_kill();
		} else if (soak->checked >= death_at) {
			kill_client((int)random_below(&random_state, NR_CLIENTS));
			death_at += random_below(&random_state, 2 * JOBS_PER_DEATH);
		} else {
			usleep(20000);
		}
	}
	soak->stop = true;
	while (wait(&status) > 0)
		failed_clients += status != 0;
}

static bool holds_nothing(int fd)
{
	const struct drm_weft_tenant_info tenant = tenant_info(fd);

	return !device_info(fd).shared_memory_used &&
	       !memcmp(&tenant.used, &(struct drm_weft_limits){}, sizeof(tenant.used));
}

static long meminfo(const char *key)
{
	long kib = value_after(read_text("/proc/meminfo"), key);

	if (kib < 0)
		errx(EXIT_FAILURE, "/proc/meminfo has no %s", key);
	return kib;
}

struct memory {
	long slab, used; /* in KiB */
};

static struct memory kernel_memory(void)
{
	write_file("/proc/sys/vm/drop_caches", "3");
	/* Makes each processor hand back the free pages that it keeps, which count as used. */
	write_file("/proc/sys/vm/percpu_pagelist_high_fraction", "1000000");
	return (struct memory){ meminfo("SUnreclaim:"), -meminfo("MemAvailable:") };
}

static void check_kernel_memory(struct memory before)
{
	struct memory after;
	bool returned;

	for (int tries = 10; tries; tries--) {
		after = kernel_memory();
		returned = after.slab - before.slab <= SLAB_SLACK_KIB &&
			   after.used - before.used <= MEMORY_SLACK_KIB;
		if (returned)
			break;
		sleep(1);
	}
	ksft_print_msg("slab %+ld KiB, all memory %+ld KiB\n", after.slab - before.slab,
		       after.used - before.used);
	ksft_test_result(returned, "the guest's memory is back\n");
}

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "seed", required_argument, NULL, 0 },
		{ "jobs", required_argument, NULL, 0 },
		{ "kills", required_argument, NULL, 0 },
		{ 0 },
	};
	uint64_t *const values[] = { &options.seed, &options.jobs, &options.kills };
	int option, index;

	while ((option = getopt_long(argc, argv, "", known, &index)) == 0)
		*values[index] = option_number(optarg);
	if (option != -1 || optind < argc)
		errx(2, "the options are --seed N, --jobs N and --kills N");
}

int main(int argc, char **argv)
{
	/* KASAN holds freed memory back, and that kernel has kmemleak instead. */
	const bool weigh = !on_debug_kernel();
	struct memory before;
	int fd;

	parse_options(argc, argv);
	random_state = options.seed;
	soak = mmap(NULL, sizeof(*soak), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (soak == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	fd = device_open();
	if (!holds_nothing(fd))
		errx(EXIT_FAILURE, "the device is in use");
	before = kernel_memory();

	ksft_print_header();
	ksft_set_plan(3 + weigh);
	run(fd);
	ksft_print_msg("seed %" PRIu64
		       ": %lu jobs checked, %lu lost; killed %u clients, %u workers\n",
		       options.seed, soak->checked, soak->lost, deaths, soak->kills);
	ksft_test_result(!failed_clients, "every result is right, and every fence signals\n");
	ksft_test_result(orphans && !hung_orphans, "the fences of killed clients signal\n");
	ksft_test_result(EVENTUALLY(holds_nothing(fd)), "the device's memory is back\n");
	if (weigh)
		check_kernel_memory(before);
	ksft_finished();
}
