// SPDX-License-Identifier: MIT
/*
 * The ioctl fuzzer: runs episodes, and checks the device after each.
 *
 * The debug kernel's checkers do the rest. Episode i has the seed --seed + i, and logs it first.
 */
#include <getopt.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include <kselftest.h>

#include "admin.h"
#include "fuzz.h"
#include "random.h"

static struct {
	uint64_t seed, episodes, seconds;
} options = { 1, UINT64_MAX, UINT64_MAX };

static void limit_tenant(int fd, uint64_t cgroup)
{
	must(CALL(fd, TENANT_SET, tenant_set, cgroup, .limits.memory = FUZZ_MAX_MEMORY),
	     "limit the tenant");
}

static bool holds_as_much(int fd, const struct drm_weft_tenant_info *before)
{
	const struct drm_weft_tenant_info now = tenant_info(fd);

	return !memcmp(&now.used, &before->used, sizeof(now.used));
}

/* Runs one more job, and checks that nothing else has touched the buffer. */
static bool is_unharmed(struct client *bystander, int32_t jobs)
{
	const struct drm_weft_ack_range ack = { bystander->queue, 1, jobs };

	if (run_one(bystander, bystander->increment))
		return false;
	must(CALL(bystander->fd, ACK, ack, DRM_WEFT_ARRAY(&ack, 1)), "acknowledge a job");
	for (size_t i = 0; i < bystander->buffer.size / sizeof(int32_t); i++)
		if (bystander->buffer.data[i] != (i < COUNT ? jobs : 0))
			return false;
	return true;
}

static bool run_episode(uint64_t seed, uint64_t cgroup, struct fuzz_counts *counts)
{
	char message[64];
	pid_t child;
	int status;

	snprintf(message, sizeof(message), "<4>fuzz: seed %" PRIu64 "\n", seed);
	write_file("/dev/kmsg", message);
	fflush(stdout);
	child = fork();
	if (!child) {
		closefrom(STDERR_FILENO + 1);
		fuzz_episode(seed, cgroup, counts);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(EXIT_FAILURE, "run an episode");
	if (WIFSIGNALED(status))
		ksft_print_msg("%s\n", strsignal(WTERMSIG(status)));
	return !status;
}

/* Returns what went wrong, or NULL. */
static const char *run(struct client *bystander, struct fuzz_counts *counts, uint64_t *seed)
{
	const struct drm_weft_tenant_info before = tenant_info(bystander->fd);
	const uint32_t generation = device_info(bystander->fd).generation;
	const time_t start = time(NULL);

	limit_tenant(bystander->fd, before.cgroup);
	for (uint64_t i = 0;
	     i < options.episodes && (uint64_t)(time(NULL) - start) < options.seconds;
	     i++, ++*seed) {
		if (!run_episode(*seed, before.cgroup, counts))
			return "the process died";
		limit_tenant(bystander->fd, before.cgroup);
		if (!EVENTUALLY(holds_as_much(bystander->fd, &before)))
			return "the tenant was left holding something";
		if (device_info(bystander->fd).generation != generation)
			return "the firmware was restarted";
		if (!is_unharmed(bystander, (int32_t)i + 1))
			return "another client was harmed";
	}
	return NULL;
}

/* A fuzzer whose calls all fail at the first check would find nothing, and so pass. */
static bool reached_everything(const struct fuzz_counts *counts, bool local)
{
	bool reached = true;

	for (size_t i = 0; i < nr_fuzz_calls; i++) {
		const unsigned int excuses = CALL_NEVER_SUCCEEDS | (local ? 0 : CALL_LOCAL_ONLY);

		ksft_print_msg("%-21s %8lu calls, %8lu succeeded\n", fuzz_calls[i].name,
			       counts[i].calls, counts[i].successes);
		reached &= counts[i].successes || fuzz_calls[i].flags & excuses;
	}
	return reached;
}

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "seed", required_argument, NULL, 0 },
		{ "episodes", required_argument, NULL, 0 },
		{ "seconds", required_argument, NULL, 0 },
		{ 0 },
	};
	uint64_t *const values[] = { &options.seed, &options.episodes, &options.seconds };
	int option, index;

	while ((option = getopt_long(argc, argv, "", known, &index)) == 0)
		*values[index] = option_number(optarg);
	if (option != -1 || optind < argc || (options.episodes & options.seconds) == UINT64_MAX)
		errx(2, "give --episodes N or --seconds N, and perhaps --seed N");
}

int main(int argc, char **argv)
{
	struct fuzz_counts *counts =
		mmap(NULL, nr_fuzz_calls * sizeof(*counts), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct client bystander;
	const char *failure;
	uint64_t seed;

	if (counts == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	parse_options(argc, argv);
	seed = options.seed;
	client_open(&bystander);

	ksft_print_header();
	ksft_set_plan(2);
	failure = run(&bystander, counts, &seed);
	if (failure)
		ksft_print_msg("seed %" PRIu64 ": %s\n", seed, failure);
	ksft_print_msg("%" PRIu64 " episodes passed\n", seed - options.seed);
	ksft_test_result(!failure, "the device survives\n");
	ksft_test_result(reached_everything(counts, is_local(bystander.fd)),
			 "every ioctl succeeds now and then\n");
	ksft_finished();
}
