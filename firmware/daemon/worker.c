// SPDX-License-Identifier: MIT
/* The worker's loop: between slices of the engine, it serves every link and the supervisor. */
#include <err.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/link.h"

/* Short jobs run back to back for this long, to share an interrupt. */
#define COALESCE_NS 50000
/* A busy loop looks at every link in each round, but for other events only this often. */
#define EVENTS_NS 200000
#define MAX_EVENTS 32

struct loop {
	struct weftd_worker worker;
	int events;
	int supervisor;
	int signals;
	int chores;
	uint64_t events_ns; /* when it last looked for events */

	uint64_t poll_ns;
	uint64_t rest_ns; /* when it last ran out of work that included a job, or 0 */
	uint64_t nr_jobs_then; /* taken by the last time that it ran out of work */
	bool worth_polling;

	bool quitting;
	uint64_t cancel_ns; /* when the drain runs out of time */
};

static int watch(struct loop *loop, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.fd = fd };

	return epoll_ctl(loop->events, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

/* Closing is not enough, while another process has the file open too. */
static void unwatch(struct loop *loop, int fd)
{
	epoll_ctl(loop->events, EPOLL_CTL_DEL, fd, NULL);
}

static void beat(void *context)
{
	struct weftd_worker *worker = context;

	pthread_mutex_lock(&worker->links_lock);
	for (struct weftd_link *link = worker->links; link; link = link->next)
		weftd_link_beat(link);
	pthread_mutex_unlock(&worker->links_lock);
}

/* A tile that goes on for too long is abandoned, so that its job fails alone. */
static void nudge(void *context)
{
	struct weftd_worker *worker = context;
	uint32_t limit_ms = worker->options->job_timeout_ms;

	if (limit_ms > WEFTD_MAX_TILE_MS)
		limit_ms = WEFTD_MAX_TILE_MS;
	weft_fw_nudge(worker->fw, limit_ms / WEFTD_TICK_MS + 1);
}

static void set_link(struct weftd_worker *worker, struct weftd_link **place,
		     struct weftd_link *link)
{
	pthread_mutex_lock(&worker->links_lock);
	*place = link;
	pthread_mutex_unlock(&worker->links_lock);
}

static int attach(struct loop *loop, const struct weftd_order *order, const int *fds, int nr_fds)
{
	struct weftd_link *link;
	int err;

	if (nr_fds != WEFTD_NR_FDS) {
		while (nr_fds--)
			close(fds[nr_fds]);
		return -EMFILE;
	}
	err = weftd_link_create(&loop->worker, order, fds, &link);
	if (err)
		return err;
	/* Each write to an eventfd is an edge, so the count never needs to be read. */
	err = watch(loop, fds[WEFTD_FD_DOORBELL], EPOLLIN | EPOLLET);
	if (err) {
		weftd_link_destroy(link);
		return err;
	}
	link->next = loop->worker.links;
	set_link(&loop->worker, &loop->worker.links, link);
	return 0;
}

static void detach(struct loop *loop, uint32_t id)
{
	for (struct weftd_link *link = loop->worker.links; link; link = link->next) {
		if (link->id != id)
			continue;
		weftd_link_detach(link);
		/* The last close would free the pages in one go, while the other links wait. */
		weftd_heap_discard(link);
	}
}

static void quit(struct loop *loop, int cause)
{
	unwatch(loop, cause);
	if (!loop->quitting)
		loop->cancel_ns = weftd_now_ns() + loop->worker.options->drain_ms * NS_PER_MS;
	loop->quitting = true;
}

static void take_order(struct loop *loop)
{
	struct weftd_order order;
	int fds[WEFTD_NR_FDS];
	int result = weftd_receive(loop->supervisor, &order, sizeof(order), fds);

	if (result < 0) {
		if (result != -EAGAIN)
			quit(loop, loop->supervisor);
	} else if (order.op == WEFTD_ATTACH) {
		result = attach(loop, &order, fds, result);
		if (result)
			warnx("cannot serve link %u: %s", order.link, strerror(-result));
	} else {
		detach(loop, order.link);
	}
}

static void serve_links(struct loop *loop)
{
	struct weftd_link **place = &loop->worker.links, *link;

	while ((link = *place)) {
		if (link->detached && weftd_link_is_quiet(link)) {
			set_link(&loop->worker, place, link->next);
			unwatch(loop, link->fds[WEFTD_FD_DOORBELL]);
			weftd_link_destroy(link);
			continue;
		}
		weftd_link_serve(link);
		weftd_link_publish(link);
		place = &link->next;
	}
}

static void run_jobs(struct weftd_worker *worker)
{
	const struct weft_fw_result *result;
	uint64_t start;

	if (!weft_fw_busy(worker->fw))
		return;
	start = weftd_now_ns();
	do {
		weft_fw_step(worker->fw);
		while ((result = weft_fw_reap(worker->fw)))
			weftd_job_ended(result);
	} while (weft_fw_busy(worker->fw) && weftd_now_ns() - start < COALESCE_NS);

	for (struct weftd_link *link = worker->links; link; link = link->next)
		weftd_link_publish(link);
}

static bool has_work(const struct weftd_worker *worker)
{
	for (const struct weftd_link *link = worker->links; link; link = link->next)
		if (weftd_link_has_requests(link))
			return true;
	return weft_fw_busy(worker->fw);
}

static bool may_sleep(struct weftd_worker *worker)
{
	for (struct weftd_link *link = worker->links; link; link = link->next)
		if (!weftd_link_may_sleep(link))
			return false;
	return true;
}

/*
 * A client that waits for each job sends the next one soon, and polling for that spares it the
 * doorbell and our waking up. The loop polls only after a job, and only if it would have paid off
 * the time before.
 */
static bool poll_for_work(struct loop *loop, uint64_t now)
{
	struct weftd_worker *worker = &loop->worker;

	if (worker->nr_jobs_taken != loop->nr_jobs_then)
		loop->rest_ns = now;
	loop->nr_jobs_then = worker->nr_jobs_taken;
	while (loop->worth_polling && now - loop->rest_ns < loop->poll_ns) {
		if (has_work(worker))
			return true;
		now = weftd_now_ns();
	}
	return false;
}

static void wait_for_work(struct loop *loop)
{
	struct weftd_worker *worker = &loop->worker;
	struct epoll_event events[MAX_EVENTS];
	uint64_t now = weftd_now_ns();
	bool busy = has_work(worker) || poll_for_work(loop, now);
	bool sleep = !busy && may_sleep(worker);
	int count;

	if (busy && now - loop->events_ns < EVENTS_NS) {
		weftd_pulse_step(&worker->pulse, WEFTD_THREAD_LOOP);
		return;
	}
	if (sleep)
		weftd_pulse_rest(&worker->pulse, WEFTD_THREAD_LOOP);
	count = epoll_wait(loop->events, events, MAX_EVENTS, sleep ? -1 : 0);
	weftd_pulse_step(&worker->pulse, WEFTD_THREAD_LOOP);
	loop->events_ns = weftd_now_ns();
	if (sleep)
		loop->worth_polling = loop->events_ns - loop->rest_ns < loop->poll_ns;

	/* A doorbell has only to wake us. */
	for (int i = 0; i < count; i++) {
		if (events[i].data.fd == loop->supervisor)
			take_order(loop);
		else if (events[i].data.fd == loop->signals)
			quit(loop, loop->signals);
		else if (events[i].data.fd == loop->chores)
			weftd_chores_collect(worker);
	}
}

/* Returns whether all that was asked has been answered. */
static bool drain(struct loop *loop)
{
	struct weftd_worker *worker = &loop->worker;
	bool late = weftd_now_ns() >= loop->cancel_ns, quiet = true, waiting = false;

	for (struct weftd_link *link = worker->links; link; link = link->next) {
		if (late)
			weftd_jobs_cancel(link);
		quiet &= weftd_link_is_quiet(link);
		waiting |= weftd_link_has_requests(link);
	}
	/* Jobs that were in a ring at the signal still run. */
	worker->draining |= late || !waiting;
	return quiet && worker->draining;
}

static int serve(struct loop *loop)
{
	struct weftd_worker *worker = &loop->worker;

	do {
		wait_for_work(loop);
		serve_links(loop);
		run_jobs(worker);
		if (weft_fw_lost(worker->fw)) {
			warnx("the engine was lost");
			return EXIT_FAILURE;
		}
	} while (!loop->quitting || !drain(loop));
	return EXIT_SUCCESS;
}

/* The supervisor has blocked SIGINT and SIGTERM, which a service manager may send to us both. */
static int open_events(struct loop *loop)
{
	sigset_t signals;
	int err;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	loop->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	loop->chores = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	loop->events = epoll_create1(EPOLL_CLOEXEC);
	if (loop->signals < 0 || loop->chores < 0 || loop->events < 0)
		return -errno;
	err = watch(loop, loop->supervisor, EPOLLIN);
	err = err ?: watch(loop, loop->signals, EPOLLIN);
	return err ?: watch(loop, loop->chores, EPOLLIN | EPOLLET);
}

/* With one processor, polling would only keep the client from running. */
static bool can_poll(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > 1;
}

int weftd_work(const struct weftd_options *options, int supervisor)
{
	const struct weft_fw_options fw_options = {
		.engine = options->engine,
		.threads = options->threads,
		.job_timeout_ms = options->job_timeout_ms,
		.slice_ns = WEFTD_SLICE_NS,
		.nudges = true,
	};
	/* Its threads outlive this call, until the process exits. */
	static struct loop loop;
	struct weftd_worker *worker = &loop.worker;
	struct weft_fw_refusal refusal;
	int err;

	loop.supervisor = supervisor;
	loop.poll_ns = can_poll() ? options->poll_us * 1000ull : 0;
	*worker = (struct weftd_worker){
		.options = options,
		.pulse = { beat, nudge, worker, options->hang_ms },
		.links_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (weftd_sandbox_prepare(options))
		return EXIT_FAILURE;
	if (weft_fw_create(&fw_options, &worker->fw, &refusal)) {
		warnx("%s", refusal.why);
		return EXIT_FAILURE;
	}
	err = open_events(&loop);
	err = err ?: weftd_pulse_start(&worker->pulse);
	err = err ?: weftd_crew_create(&worker->pulse, loop.chores, &worker->crew);
	if (err) {
		warnx("cannot start a worker: %s", strerror(-err));
		return EXIT_FAILURE;
	}
	if (weftd_sandbox_enter(options, strcmp(options->engine, "cpu") != 0))
		return EXIT_FAILURE;
	/* If this fails the supervisor is quitting, which the loop finds out. */
	weftd_send(supervisor, "", 1, NULL, 0);
	return serve(&loop);
}
