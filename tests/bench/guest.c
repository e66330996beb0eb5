// SPDX-License-Identifier: MIT
/* What is measured as root in a guest: the cost of a job, wake-ups when idle, and recovery. */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "admin.h"
#include "client.h"
#include "samples.h"
#include "support/encode.h"

#define ROUNDS 30
#define PER_ROUND 100
#define SAMPLES (ROUNDS * PER_ROUND)
#define BATCH 64
#define IDLE_S 3
#define SETTLE_S 1
#define TRACING "/sys/kernel/tracing/"

static struct client client;
static struct drm_weft_job jobs[BATCH];
static int ping_file;

/* One system call, which rings the doorbell and sleeps until the firmware's interrupt. */
static void ping(void)
{
	if (write(ping_file, "", 1) != 1)
		err(EXIT_FAILURE, "ping");
}

/* As the library does it: each submit also acknowledges the jobs of the one before. */
static void run_jobs(uint32_t count)
{
	static struct drm_weft_ack_range done;
	struct drm_weft_submit args = {
		.queue = client.queue,
		.jobs = DRM_WEFT_ARRAY(jobs, count),
		.acks = DRM_WEFT_ARRAY(&done, done.queue ? 1 : 0),
	};

	must(call(client.fd, DRM_IOCTL_WEFT_SUBMIT, &args), "submit");
	if (wait_status(client.fd, client.queue, args.seq + count - 1, DRM_WEFT_WAIT_BATCH)
		    .fault.code)
		errx(EXIT_FAILURE, "a null job failed");
	done = (struct drm_weft_ack_range){ client.queue, count, args.seq };
}

static void one_job(void)
{
	run_jobs(1);
}

static void batch(void)
{
	run_jobs(BATCH);
}

static void round_trips(void)
{
	static void (*const runs[])(void) = { ping, one_job, batch };
	static double samples[3][SAMPLES];
	double bare, one, batched;

	for (int round = 0; round < ROUNDS; round++) {
		for (int which = 0; which < 3; which++) {
			for (int i = 0; i < PER_ROUND; i++) {
				double start = now_us();

				runs[which]();
				samples[which][round * PER_ROUND + i] = now_us() - start;
			}
		}
	}
	bare = percentile(samples[0], SAMPLES, 50);
	one = percentile(samples[1], SAMPLES, 50);
	batched = percentile(samples[2], SAMPLES, 50) / BATCH;
	printf("  bare doorbell round trip %8.1f us\n", bare);
	printf("  null job                 %8.1f us, %.2f of that (at most 1.5: %s)\n", one,
	       one / bare, verdict(one <= 1.5 * bare));
	printf("  each of a batch of %u    %8.1f us, %.3f of that (at most 0.1: %s)\n", BATCH,
	       batched, batched / one, verdict(batched <= one / 10));
}

/* The trace's events that name the driver's interrupt, its work items or weftd's threads. */
static int count_wake_ups(void (*meanwhile)(void))
{
	char line[512];
	int count = 0;
	FILE *trace;

	write_file(TRACING "tracing_on", "0");
	close(open(TRACING "trace", O_WRONLY | O_TRUNC));
	write_file(TRACING "events/irq/irq_handler_entry/enable", "1");
	write_file(TRACING "events/workqueue/workqueue_execute_start/enable", "1");
	write_file(TRACING "events/sched/sched_wakeup/enable", "1");
	write_file(TRACING "tracing_on", "1");
	meanwhile();
	write_file(TRACING "tracing_on", "0");
	trace = fopen(TRACING "trace", "r");
	if (!trace)
		err(EXIT_FAILURE, TRACING "trace");
	while (fgets(line, sizeof(line), trace))
		count += strstr(line, "weft") != NULL;
	fclose(trace);
	return count;
}

static void rest(void)
{
	sleep(IDLE_S);
}

static void idle(void)
{
	int busy = count_wake_ups(one_job), count;

	if (!busy)
		errx(EXIT_FAILURE, "the trace does not show a job's wake-ups");
	sleep(SETTLE_S);
	count = count_wake_ups(rest);
	printf("  in the guest, %s link: %d wake-ups in %u s (none: %s); a job takes %d\n",
	       getenv("WEFT_LINK"), count, IDLE_S, verdict(!count), busy);
}

static void recovery(const char *signal)
{
	int fence = submit_exported(client.fd, client.queue, job_of(&client, client.endless));
	double start = now_us(), failed;

	host(signal, 0, 0);
	if (sync_file_wait(fence) >= 0)
		errx(EXIT_FAILURE, "an endless job succeeded");
	failed = (now_us() - start) / 1e6;
	one_job();
	printf("  %s link, SIG%s: the fence fails after %.2f s (at most 3: %s), "
	       "and a job runs after %.2f s\n",
	       getenv("WEFT_LINK"), signal, failed, verdict(failed <= 3), (now_us() - start) / 1e6);
}

int main(int argc, char **argv)
{
	struct encoder nothing;
	glob_t found;

	if (glob("/sys/kernel/debug/accel/*/ping", 0, NULL, &found))
		errx(EXIT_FAILURE, "this needs root in a guest of tests/vm/run");
	ping_file = open(found.gl_pathv[0], O_WRONLY);
	globfree(&found);
	client_open(&client);
	encoder_init(&nothing, 0);
	jobs[0].program = program_create(client.fd, nothing.code, nothing.size);
	encoder_free(&nothing);
	for (int i = 1; i < BATCH; i++)
		jobs[i] = jobs[0];

	if (argc == 2 && !strcmp(argv[1], "round-trip")) {
		round_trips();
	} else if (argc == 2 && !strcmp(argv[1], "idle")) {
		idle();
	} else if (argc == 2 && !strcmp(argv[1], "recovery")) {
		recovery("KILL");
		recovery("STOP");
	} else {
		errx(2, "usage: %s round-trip | idle | recovery", argv[0]);
	}
	return 0;
}
