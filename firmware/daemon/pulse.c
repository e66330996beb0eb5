// SPDX-License-Identifier: MIT
/* Gives the heartbeat while the worker makes progress, and ends a worker that has hung. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/pulse.h"
#include "daemon/weftd.h"

/* A step is taken to be long, not stuck, while the process computes; but only for so long. */
#define MIN_CPU_NS (WEFTD_TICK_MS * NS_PER_MS / 100)
static const uint32_t max_step_ticks[WEFTD_NR_THREADS] = {
	[WEFTD_THREAD_LOOP] = 2 * WEFTD_MAX_TILE_MS / WEFTD_TICK_MS,
	[WEFTD_THREAD_CHORES] = 30000 / WEFTD_TICK_MS,
};

struct watch {
	uint32_t steps[WEFTD_NR_THREADS];
	uint32_t ages[WEFTD_NR_THREADS]; /* ticks for which a thread has been in its step */
	uint64_t cpu_ns;
};

enum verdict {
	RESTING,
	WORKING,
	STUCK,
};

static enum verdict judge(struct weftd_pulse *pulse, struct watch *watch)
{
	uint64_t cpu_ns = weftd_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	bool computing = cpu_ns - watch->cpu_ns >= MIN_CPU_NS, working = false, stuck = false;

	watch->cpu_ns = cpu_ns;
	for (int i = 0; i < WEFTD_NR_THREADS; i++) {
		uint32_t steps = atomic_load(&pulse->steps[i]);

		working |= steps % 2 || steps != watch->steps[i];
		if (steps % 2 && steps == watch->steps[i])
			stuck |= ++watch->ages[i] > max_step_ticks[i] || !computing;
		else
			watch->ages[i] = 0;
		watch->steps[i] = steps;
	}
	return stuck ? STUCK : working ? WORKING : RESTING;
}

static void park(struct weftd_pulse *pulse, const struct watch *watch)
{
	bool moved = false;

	atomic_store(&pulse->parked, true);
	for (int i = 0; i < WEFTD_NR_THREADS; i++)
		moved |= atomic_load(&pulse->steps[i]) != watch->steps[i];
	/* Whoever else clears the flag also posts. */
	if (!moved || !atomic_exchange(&pulse->parked, false))
		TEMP_FAILURE_RETRY(sem_wait(&pulse->unpark));
}

/* Whatever hangs may hold a lock of the C library's. */
static void give_up(void)
{
	static const char message[] = "weftd: the worker has hung\n";

	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(EXIT_FAILURE);
}

static void *pulse_main(void *argument)
{
	struct weftd_pulse *pulse = argument;
	struct watch watch = { 0 };
	uint64_t silent_ms = 0;

	pthread_setname_np(pthread_self(), "weftd-pulse");
	for (;;) {
		enum verdict verdict;

		usleep(WEFTD_TICK_MS * 1000);
		verdict = judge(pulse, &watch);
		if (watch.ages[WEFTD_THREAD_LOOP])
			pulse->nudge(pulse->context);
		silent_ms = verdict == STUCK ? silent_ms + WEFTD_TICK_MS : 0;
		if (verdict == WORKING)
			pulse->beat(pulse->context);
		else if (verdict == RESTING)
			park(pulse, &watch);
		else if (silent_ms >= pulse->hang_ms)
			give_up();
	}
	return NULL;
}

int weftd_pulse_start(struct weftd_pulse *pulse)
{
	pthread_t thread;

	if (sem_init(&pulse->unpark, 0, 0))
		return -errno;
	return -pthread_create(&thread, NULL, pulse_main, pulse);
}
