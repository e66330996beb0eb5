/* SPDX-License-Identifier: MIT */
/*
 * A thread that judges whether the worker is making progress, and gives the heartbeat if so.
 *
 * The threads that work cannot: one tile of a hostile command may outlast a driver's patience, and
 * would then fail every tenant's jobs. While they all rest, so does this one.
 */
#ifndef WEFTD_PULSE_H
#define WEFTD_PULSE_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "weft_link.h"

/* Ticks are counted in place of time, so that a pause of the whole process counts as one. */
#define WEFTD_TICK_MS (WEFT_LINK_HEARTBEAT_MS * 2 / 5)
/* The longest that one tile holds up all tenants. A driver waits only 10 s for a cancel. */
#define WEFTD_MAX_TILE_MS 5000

enum weftd_thread {
	WEFTD_THREAD_LOOP,
	WEFTD_THREAD_CHORES,
	WEFTD_NR_THREADS
};

struct weftd_pulse {
	void (*beat)(void *context);
	/* Called at each tick that finds the loop still in the same step. */
	void (*nudge)(void *context);
	void *context;
	uint32_t hang_ms; /* without a beat, after which the process exits */

	_Atomic uint32_t steps[WEFTD_NR_THREADS]; /* odd while that thread works */
	atomic_bool parked;
	sem_t unpark;
};

/* Starts the thread, which lasts as long as the process. The first four members must be set. */
int weftd_pulse_start(struct weftd_pulse *pulse);

/* The calling thread has made a step, and goes on to another. */
static inline void weftd_pulse_step(struct weftd_pulse *pulse, enum weftd_thread thread)
{
	atomic_store(&pulse->steps[thread], (atomic_load(&pulse->steps[thread]) + 1) | 1);
	/* Either the pulse sees the step after setting its flag, or we see the flag. */
	if (atomic_load(&pulse->parked) && atomic_exchange(&pulse->parked, false))
		sem_post(&pulse->unpark);
}

/* The calling thread has nothing to do until its next step. */
static inline void weftd_pulse_rest(struct weftd_pulse *pulse, enum weftd_thread thread)
{
	atomic_store(&pulse->steps[thread], (atomic_load(&pulse->steps[thread]) + 1) & ~1u);
}

#endif
