// SPDX-License-Identifier: MIT
/*
 * Worker threads that share out a range of tiles.
 *
 * One word holds the next tile and the end of the range. A thread looks at the work only after it
 * has taken tiles from that word, and the caller waits only for tiles that were taken. So a helper
 * that is asleep, or has lost its core to another process, delays nobody.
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

struct cpu_pool {
	/* The end in the high half, and the next tile in the low. Taking tiles acquires @work. */
	_Atomic uint64_t range LINE_ALIGNED;
	const struct pool_work *work;
	/* Read before taking tiles, so they may be another work's, which does no harm. */
	_Atomic uint32_t min_grain;
	_Atomic uint32_t max_grain;

	/* Counting tiles here releases what they wrote. */
	_Atomic uint32_t done LINE_ALIGNED;
	_Atomic uint32_t caller_asleep;

	_Atomic uint32_t helpers_asleep LINE_ALIGNED;
	atomic_bool resting;
	atomic_bool stopping;
	pid_t owner;
	uint32_t nr_helpers;
	uint32_t nr_threads;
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
static uint32_t take(struct cpu_pool *pool, uint32_t *first)
{
	uint64_t range = atomic_load(&pool->range);
	uint32_t count;

	do {
		if (!range_left(range))
			return 0;
		count = range_left(range);
		if (pool->nr_threads > 1)
			count = div_up(count, 2ull * pool->nr_threads);
		count = clamp_u64(count, atomic_load(&pool->min_grain),
				  min_u64(atomic_load(&pool->max_grain), range_left(range)));
	} while (!atomic_compare_exchange_weak(&pool->range, &range, range + count));
	*first = range_next(range);
	return count;
}

static void end_range(struct cpu_pool *pool)
{
	uint64_t range = atomic_load(&pool->range), next;

	do {
		next = range_next(range);
	} while (!atomic_compare_exchange_weak(&pool->range, &range, next << 32 | next));
}

static void drain(struct cpu_pool *pool, uint32_t worker)
{
	uint32_t first, count;

	while ((count = take(pool, &first))) {
		const struct pool_work *work = pool->work;

		work->run(work->context, worker, first, count);
		/* Until these tiles are counted, the range still belongs to this work. */
		if (host_now_ns() >= work->deadline_ns)
			end_range(pool);
		atomic_fetch_add(&pool->done, count);
		wake(&pool->caller_asleep);
	}
}

static bool helper_is_wanted(struct cpu_pool *pool)
{
	return range_left(atomic_load(&pool->range)) || atomic_load(&pool->stopping);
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

uint32_t weft_cpu_pool_run(struct cpu_pool *pool, const struct pool_work *work)
{
	uint64_t since_ns = 0;
	uint32_t taken;

	if (atomic_load(&pool->resting))
		atomic_store(&pool->resting, false);
	pool->work = work;
	atomic_store_explicit(&pool->min_grain, work->min_grain, memory_order_relaxed);
	atomic_store_explicit(&pool->max_grain, work->max_grain, memory_order_relaxed);
	atomic_store_explicit(&pool->done, 0, memory_order_relaxed);
	atomic_store(&pool->range, (uint64_t)work->nr_tiles << 32);
	wake(&pool->helpers_asleep);

	drain(pool, 0);

	taken = range_next(atomic_load(&pool->range));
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
	*pool = (struct cpu_pool){ .resting = true, .owner = getpid(), .nr_threads = nr_threads };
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
