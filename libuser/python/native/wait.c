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

/* The host stages of one launch, on a thread of their own. */
struct stages {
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

static void *launch_stages(void *context)
{
	struct stages *stages = context;

	stages->err = weft_operation_launch(stages->runner->operation, stages->runner->queue,
					    &stages->fence);
	if (stages->err)
		snprintf(stages->message, sizeof(stages->message), "%s", weft_last_error());
	return NULL;
}

static bool join_soon(pthread_t thread)
{
	int64_t end_ns = now_ns() + CHECK_NS;
	const struct timespec deadline = { end_ns / NS_PER_S, end_ns % NS_PER_S };

	return !pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline);
}

/* With host stages a launch does not return until the last has begun, which may be never. */
static int launch_aside(struct runner *runner, PyThreadState *thread, struct weft_fence **fence,
			bool *stopped)
{
	struct stages stages = { .runner = runner };
	pthread_t helper;
	int err = pthread_create(&helper, NULL, launch_stages, &stages);

	if (err)
		return weft_set_error(-err, "cannot start a thread: %s", strerror(err));
	while (!*stopped && !join_soon(helper))
		*stopped = should_stop(runner, thread);
	if (*stopped) {
		weft_operation_cancel(runner->operation);
		pthread_join(helper, NULL);
		weft_operation_resume(runner->operation);
	}
	*fence = stages.fence;
	return stages.err ? weft_set_error(stages.err, "%s", stages.message) : 0;
}

static int run_watched(struct runner *runner, PyThreadState *thread)
{
	struct weft_fence *fence = NULL;
	bool stopped = false;
	int err = runner->host_stages ?
			  launch_aside(runner, thread, &fence, &stopped) :
			  weft_operation_launch(runner->operation, runner->queue, &fence);

	if (err)
		return err;
	while (!stopped && (err = weft_fence_wait(fence, CHECK_NS)) == -ETIME)
		stopped = should_stop(runner, thread);
	if (stopped) {
		weft_fence_cancel(fence);
		/* Until it has ended, the job may write to the caller's arrays. */
		weft_fence_wait(fence, WEFT_FOREVER);
		err = weft_set_error(-ECANCELED, "the run was cancelled");
	}
	weft_fence_release(fence);
	return err;
}

int runner_execute(struct runner *runner, PyThreadState *thread)
{
	int64_t start_ns = now_ns();
	int err = runner->brief ? weft_operation_run(runner->operation, runner->queue) :
				  run_watched(runner, thread);

	runner->brief = !err && !runner->host_stages && now_ns() - start_ns < BRIEF_NS;
	return err;
}
