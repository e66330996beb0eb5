// SPDX-License-Identifier: MIT
/*
 * Runs an operation so that Ctrl-C, or a future that is cancelled, can stop it.
 *
 * That needs a thread that is free to watch while another computes. The hand-over would be most of
 * a small model's time, so a run that is known to be brief is simply made on the caller's thread.
 */
#include "runner.h"

#include <pthread.h>
#include <time.h>

#define NS_PER_S 1000000000
#define BRIEF_NS 100000000
#define CHECK_NS 20000000

/* A call that may never return by itself, on a thread of its own. */
struct aside {
	struct runner *runner;
	struct weft_fence *fence;
	int err;
	char message[1024];
};

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static bool should_stop(struct runner *runner, PyThreadState *thread)
{
	bool stop;

	PyEval_RestoreThread(thread);
	stop = PyErr_CheckSignals() || runner->cancelled;
	PyEval_SaveThread();
	return stop;
}

static int step(struct runner *runner)
{
	return weft_cache_run(runner->cache, runner->queue, runner->tensors, runner->nr_inputs,
			      runner->tensors + runner->nr_inputs, runner->nr_outputs);
}

static void *call_aside(void *context)
{
	struct aside *aside = context;
	struct runner *runner = aside->runner;

	aside->err = runner->cache ?
			     step(runner) :
			     weft_operation_launch(runner->operation, runner->queue, &aside->fence);
	if (aside->err)
		snprintf(aside->message, sizeof(aside->message), "%s", weft_last_error());
	return NULL;
}

static bool join_soon(pthread_t thread)
{
	int64_t end_ns = now_ns() + CHECK_NS;
	const struct timespec deadline = { end_ns / NS_PER_S, end_ns % NS_PER_S };

	return !pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline);
}

static void stop_aside(struct runner *runner, pthread_t helper)
{
	if (runner->cache) {
		weft_cache_cancel(runner->cache);
		pthread_join(helper, NULL);
		weft_cache_resume(runner->cache);
	} else {
		weft_operation_cancel(runner->operation);
		pthread_join(helper, NULL);
		weft_operation_resume(runner->operation);
	}
}

/* For a cache's step, which leaves no fence, and for a launch that waits for its host stages. */
static int launch_aside(struct runner *runner, PyThreadState *thread, struct weft_fence **fence,
			bool *stopped)
{
	struct aside aside = { .runner = runner };
	pthread_t helper;
	int err = pthread_create(&helper, NULL, call_aside, &aside);

	if (err)
		return weft_set_error(-err, "cannot start a thread: %s", strerror(err));
	while (!*stopped && !join_soon(helper))
		*stopped = should_stop(runner, thread);
	if (*stopped)
		stop_aside(runner, helper);
	*fence = aside.fence;
	return aside.err ? weft_set_error(aside.err, "%s", aside.message) : 0;
}

static int run_watched(struct runner *runner, PyThreadState *thread)
{
	struct weft_fence *fence = NULL;
	bool stopped = false;
	int err = runner->cache || runner->host_stages ?
			  launch_aside(runner, thread, &fence, &stopped) :
			  weft_operation_launch(runner->operation, runner->queue, &fence);

	if (err)
		return err;
	while (fence && !stopped && (err = weft_fence_wait(fence, CHECK_NS)) == -ETIME)
		stopped = should_stop(runner, thread);
	if (fence && stopped) {
		weft_fence_cancel(fence);
		/* Until it has ended, the job may write to the caller's arrays. */
		weft_fence_wait(fence, WEFT_FOREVER);
	}
	weft_fence_release(fence);
	return stopped ? weft_set_error(-ECANCELED, "the run was cancelled") : err;
}

int runner_execute(struct runner *runner, PyThreadState *thread)
{
	int64_t start_ns = now_ns();
	int err;

	if (!runner->brief || runner->host_stages)
		err = run_watched(runner, thread);
	else if (runner->cache)
		err = step(runner);
	else
		err = weft_operation_run(runner->operation, runner->queue);
	runner->brief = !err && now_ns() - start_ns < BRIEF_NS;
	return err;
}
