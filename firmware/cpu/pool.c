// SPDX-License-Identifier: MIT
/*
 * Worker threads that share out tiles.
 *
 * Each thread starts on a range of its own, so that from one command to the next it mostly reads
 * what it wrote itself, and then helps with the others' ranges.
 *
 * One word holds the next tile and the end of a range. A thread looks at the work only after it
 * has taken tiles from such a word, and the caller waits only for tiles that were taken. So a
 * helper that is asleep, or has lost its core to another process, delays nobody.
 */
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cpu/arch.h"
#include "cpu/host.h"
#include "cpu/pool.h"

/* Long enough to bridge the serial commands between two parallel ones. */
#define SPIN_NS 300000
/* Past this, a spinning helper offers its core to others, or sleeps if no work is coming. */
#define EAGER_SPIN_NS 30000
/* The caller never yields, which could cost it a whole time slice for the sake of one tile. */
#define CALLER_SPIN_NS 100000
#define PAUSES_PER_CLOCK 2

struct helper {
	struct cpu_pool *pool;
	pthread_t thread;
	uint32_t index;
};

struct range {
	/* The end in the high half, and the next tile in the low. Taking tiles acquires @work. */
	_Atomic uint64_t word;
	const struct pool_work *work;
	/* Read before taking tiles, so they may be another work's, which does no harm. */
	_Atomic uint32_t min_grain;
	_Atomic uint32_t max_grain;
	_Atomic uint32_t parts; /* a thread takes one in this many of the tiles that are left */
} LINE_ALIGNED;

struct cpu_pool {
	struct range ranges[POOL_MAX_RANGES];

	/* Counting tiles here releases what they wrote. */
	_Atomic uint32_t done LINE_ALIGNED;
	_Atomic uint32_t caller_asleep;

	_Atomic uint32_t helpers_asleep LINE_ALIGNED;
	atomic_bool resting;
	atomic_bool stopping;
	pid_t owner;
	uint32_t nr_helpers;
	uint32_t nr_threads;
	uint32_t nr_ranges;
	struct helper helpers[];
};

static uint32_t range_next(uint64_t range)
{
	return (uint32_t)range;
}

static uint32_t range_left(uint64_t range)
{
	return (range >> 32) - range_next(range);
}

/*
 * A sleeper sets its flag and then checks its condition, and a waker changes the condition and then
 * checks the flag. All four are sequentially consistent, so at least one sees the other.
 */
static void sleep_on(_Atomic uint32_t *asleep)
{
	syscall(SYS_futex, asleep, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
}

static void wake(_Atomic uint32_t *asleep)
{
	if (atomic_load(asleep) && atomic_exchange(asleep, 0))
		syscall(SYS_futex, asleep, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* Passes a moment. Returns the time since the first call, which sets @since_ns from 0. */
static uint64_t spin(uint64_t *since_ns)
{
	uint64_t now;

	for (int i = 0; i < PAUSES_PER_CLOCK; i++)
		arch_relax();
	now = host_now_ns();
	if (!*since_ns)
		*since_ns = now;
	return now - *since_ns;
}

/* Shares shrink towards the end of the range, so that the threads finish together. */
static uint32_t take(struct range *range, uint32_t *first)
{
	uint64_t word = atomic_load(&range->word);
	uint32_t count;

	do {
		uint32_t left = range_left(word), grain = atomic_load(&range->min_grain);

		if (!left)
			return 0;
		count = clamp_u64(left / (atomic_load(&range->parts) * grain) * grain, grain,
				  min_u64(atomic_load(&range->max_grain), left));
	} while (!atomic_compare_exchange_weak(&range->word, &word, word + count));
	*first = range_next(word);
	return count;
}

static void end_ranges(struct cpu_pool *pool)
{
	for (struct range *range = pool->ranges; range < pool->ranges + pool->nr_ranges; range++) {
		uint64_t word = atomic_load(&range->word), next;

		do {
			next = range_next(word);
		} while (!atomic_compare_exchange_weak(&range->word, &word, next << 32 | next));
	}
}

/* Tiles are counted only at the end, which saves trips to a shared line. */
static void drain_range(struct cpu_pool *pool, struct range *range, uint32_t worker)
{
	uint32_t first, count, done = 0;

	while ((count = take(range, &first))) {
		const struct pool_work *work = range->work;

		work->run(work->context, worker, first, count);
		/* Until these tiles are counted, the ranges still belong to this work. */
		if (host_now_ns() >= work->deadline_ns)
			end_ranges(pool);
		done += count;
	}
	if (!done)
		return;
	atomic_fetch_add(&pool->done, done);
	wake(&pool->caller_asleep);
}

static void drain(struct cpu_pool *pool, uint32_t worker)
{
	uint32_t own = worker * pool->nr_ranges / pool->nr_threads;

	for (uint32_t i = own; i < pool->nr_ranges; i++)
		drain_range(pool, &pool->ranges[i], worker);
	for (uint32_t i = 0; i < own; i++)
		drain_range(pool, &pool->ranges[i], worker);
}

static bool helper_is_wanted(struct cpu_pool *pool)
{
	for (uint32_t i = 0; i < pool->nr_ranges; i++) {
		if (range_left(atomic_load(&pool->ranges[i].word)))
			return true;
	}
	return atomic_load(&pool->stopping);
}

/* May return early. */
static void helper_wait(struct cpu_pool *pool)
{
	uint64_t since_ns = 0;

	while (!helper_is_wanted(pool)) {
		uint64_t waited = spin(&since_ns);

		if (waited < EAGER_SPIN_NS)
			continue;
		if (waited > SPIN_NS || atomic_load(&pool->resting)) {
			atomic_store(&pool->helpers_asleep, 1);
			if (!helper_is_wanted(pool))
				sleep_on(&pool->helpers_asleep);
			return;
		}
		sched_yield();
	}
}

static void *helper_main(void *argument)
{
	struct helper *helper = argument;
	struct cpu_pool *pool = helper->pool;
	struct fp_state inherited;

	fp_enter(&inherited);
	pthread_setname_np(pthread_self(), "weft-cpu");
	while (!atomic_load(&pool->stopping)) {
		drain(pool, helper->index);
		helper_wait(pool);
	}
	return NULL;
}

/* The caller's own comes last, or a helper that is quick would start on it. */
static void publish(struct cpu_pool *pool, const struct pool_work *work, uint32_t nr_ranges)
{
	uint32_t parts = pool->nr_threads > 1 ? 2 * div_up(pool->nr_threads, nr_ranges) : 1;

	for (uint64_t i = nr_ranges; i--;) {
		uint64_t end = work->nr_tiles * (i + 1) / nr_ranges;
		struct range *range = &pool->ranges[i];

		if (!work->resume)
			work->cursors[i] = work->nr_tiles * i / nr_ranges;
		range->work = work;
		atomic_store_explicit(&range->min_grain, work->min_grain, memory_order_relaxed);
		atomic_store_explicit(&range->max_grain, work->max_grain, memory_order_relaxed);
		atomic_store_explicit(&range->parts, parts, memory_order_relaxed);
		atomic_store(&range->word, end << 32 | work->cursors[i]);
	}
}

uint32_t weft_cpu_pool_run(struct cpu_pool *pool, const struct pool_work *work)
{
	uint32_t nr_ranges = work->in_order ? 1 : pool->nr_ranges, taken = 0;
	uint64_t since_ns = 0;

	if (atomic_load(&pool->resting))
		atomic_store(&pool->resting, false);
	atomic_store_explicit(&pool->done, 0, memory_order_relaxed);
	publish(pool, work, nr_ranges);
	wake(&pool->helpers_asleep);

	drain(pool, 0);

	for (uint32_t i = 0; i < nr_ranges; i++) {
		uint32_t next = range_next(atomic_load(&pool->ranges[i].word));

		taken += next - work->cursors[i];
		work->cursors[i] = next;
	}
	while (atomic_load(&pool->done) != taken) {
		if (spin(&since_ns) < CALLER_SPIN_NS)
			continue;
		atomic_store(&pool->caller_asleep, 1);
		if (atomic_load(&pool->done) != taken)
			sleep_on(&pool->caller_asleep);
	}
	return taken;
}

void weft_cpu_pool_rest(struct cpu_pool *pool)
{
	atomic_store(&pool->resting, true);
}

/* Helpers inherit a full signal mask, so that the application's handlers never run on them. */
static int start_helpers(struct cpu_pool *pool)
{
	sigset_t all, saved;
	int err = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	while (!err && pool->nr_helpers + 1 < pool->nr_threads) {
		struct helper *helper = &pool->helpers[pool->nr_helpers];

		helper->pool = pool;
		helper->index = pool->nr_helpers + 1;
		err = -pthread_create(&helper->thread, NULL, helper_main, helper);
		if (!err)
			pool->nr_helpers++;
	}
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return err;
}

int weft_cpu_pool_create(uint32_t nr_threads, struct cpu_pool **result)
{
	size_t size = sizeof(struct cpu_pool) + nr_threads * sizeof(struct helper);
	struct cpu_pool *pool = aligned_alloc(CACHE_LINE, div_up(size, CACHE_LINE) * CACHE_LINE);
	int err;

	if (!pool)
		return -ENOMEM;
	*pool = (struct cpu_pool){
		.resting = true,
		.owner = getpid(),
		.nr_threads = nr_threads,
		.nr_ranges = min_u64(nr_threads, POOL_MAX_RANGES),
	};
	err = start_helpers(pool);
	if (err) {
		weft_cpu_pool_destroy(pool);
		return err;
	}
	*result = pool;
	return 0;
}

void weft_cpu_pool_destroy(struct cpu_pool *pool)
{
	/* The child of a fork has none of the threads. */
	if (pool->owner == getpid()) {
		atomic_store(&pool->stopping, true);
		wake(&pool->helpers_asleep);
		for (uint32_t i = 0; i < pool->nr_helpers; i++)
			pthread_join(pool->helpers[i].thread, NULL);
	}
	free(pool);
}
