// SPDX-License-Identifier: MIT
/* Looks after the person at the terminal: shows that long work is going on, and takes Ctrl-C. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

#define QUIET_MS 500
#define REDRAW_NS 200000000

static struct {
	pthread_t thread;
	sem_t stop;
	bool started;
	double start_ms;
	const char *what;
	uint32_t total;
	atomic_uint done;
	atomic_int width; /* of the line on the screen */
} progress;

static struct weft_operation *_Atomic running;
static volatile sig_atomic_t interrupted;

/* Uses no escape sequence, so any terminal will do. A signal handler may call this. */
static void draw(const char *text, int width)
{
	int before = atomic_exchange(&progress.width, width);
	char line[80];

	if (!width && !before)
		return;
	memset(line, ' ', sizeof(line));
	memcpy(line + 1, text, width);
	width = width > before ? width : before;
	line[0] = line[width + 1] = '\r';
	if (write(STDERR_FILENO, line, width + 2) < 0)
		progress.width = 0;
}

static void redraw(void)
{
	double elapsed_ms = now_ms() - progress.start_ms;
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	char text[72], count[32] = "";

	if (elapsed_ms < QUIET_MS || (foreground > 0 && foreground != getpgrp()))
		return;
	if (progress.total)
		snprintf(count, sizeof(count), ", %u of %u", progress.done, progress.total);
	snprintf(text, sizeof(text), "weft: %s%s (%.0f s)", progress.what, count, elapsed_ms / 1e3);
	draw(text, (int)strlen(text));
}

static void *show_progress(void *unused)
{
	struct timespec next;

	do {
		redraw();
		clock_gettime(CLOCK_MONOTONIC, &next);
		next.tv_sec += (next.tv_nsec + REDRAW_NS) / 1000000000;
		next.tv_nsec = (next.tv_nsec + REDRAW_NS) % 1000000000;
	} while (sem_clockwait(&progress.stop, CLOCK_MONOTONIC, &next));
	return NULL;
}

void progress_begin(const char *what, uint32_t total)
{
	progress_end();
	if (!isatty(STDERR_FILENO) || sem_init(&progress.stop, 0, 0))
		return;
	if (!progress.start_ms)
		progress.start_ms = now_ms();
	progress.what = what;
	progress.total = total;
	progress.done = 0;
	progress.started = !pthread_create(&progress.thread, NULL, show_progress, NULL);
}

void progress_advance(void)
{
	atomic_fetch_add_explicit(&progress.done, 1, memory_order_relaxed);
}

void progress_end(void)
{
	if (!progress.started)
		return;
	sem_post(&progress.stop);
	pthread_join(progress.thread, NULL);
	sem_destroy(&progress.stop);
	progress.started = false;
	draw("", 0);
}

/* Dying of the signal tells a shell to stop its script too, which no exit status does. */
static void die(void)
{
	draw("", 0);
	signal(SIGINT, SIG_DFL);
	raise(SIGINT);
}

static void on_interrupt(int number)
{
	struct weft_operation *operation = running;

	if (!operation || interrupted) {
		die();
		return;
	}
	interrupted = true;
	weft_operation_cancel(operation);
}

void interrupt_init(void)
{
	struct sigaction action = { .sa_handler = on_interrupt, .sa_flags = SA_RESTART }, old;

	/* A shell has its background jobs ignore it. */
	if (!sigaction(SIGINT, NULL, &old) && old.sa_handler != SIG_IGN)
		sigaction(SIGINT, &action, NULL);
}

int interruptible_run(struct weft_operation *operation, struct weft_queue *queue)
{
	int err;

	running = operation;
	err = weft_operation_run(operation, queue);
	running = NULL;
	return interrupted && !err ? fail(-ECANCELED, "the run was cancelled") : err;
}

void interrupt_fini(void)
{
	if (interrupted)
		die();
}
