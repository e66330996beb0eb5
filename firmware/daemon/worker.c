// SPDX-License-Identifier: MIT
/*
 * The worker's loop: between slices of the engine, it serves every link and the supervisor.
 *
 * The heartbeat comes from this same loop, so it stops when the engine hangs.
 */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "daemon/link.h"

/* Short jobs run back to back for this long, to share an interrupt. */
#define COALESCE_NS 50000
#define MAX_EVENTS 32

struct loop {
	struct weftd_worker worker;
	int events;
	int supervisor;
	bool quitting;
};

static int watch(struct loop *loop, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.fd = fd };

	return epoll_ctl(loop->events, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

static int attach(struct loop *loop, uint32_t vm, const int *fds, int nr_fds)
{
	struct weftd_link *link;
	int err;

	if (nr_fds != WEFTD_NR_FDS) {
		while (nr_fds--)
			close(fds[nr_fds]);
		return -EMFILE;
	}
	err = weftd_link_create(&loop->worker, vm, fds, &link);
	if (err)
		return err;
	/* Each write to an eventfd is an edge, so the count never needs to be read. */
	err = watch(loop, fds[WEFTD_FD_DOORBELL], EPOLLIN | EPOLLET);
	if (err) {
		weftd_link_destroy(link, false);
		return err;
	}
	link->next = loop->worker.links;
	loop->worker.links = link;
	return 0;
}

static void take_order(struct loop *loop)
{
	struct weftd_order order;
	int fds[WEFTD_NR_FDS];
	int result = weftd_receive(loop->supervisor, &order, sizeof(order), fds);

	if (result < 0) {
		loop->quitting = result != -EAGAIN;
	} else if (order.op == WEFTD_ATTACH) {
		result = attach(loop, order.vm, fds, result);
		if (result)
			warnx("cannot serve VM %u: %s", order.vm, strerror(-result));
	} else {
		for (struct weftd_link *link = loop->worker.links; link; link = link->next)
			if (link->vm == order.vm)
				weftd_link_detach(link);
	}
}

static void serve_links(struct loop *loop)
{
	struct weftd_link **place = &loop->worker.links, *link;

	while ((link = *place)) {
		if (link->detached && !link->nr_jobs) {
			*place = link->next;
			/* Closing is not enough, while QEMU or the supervisor has it open too. */
			epoll_ctl(loop->events, EPOLL_CTL_DEL, link->fds[WEFTD_FD_DOORBELL], NULL);
			weftd_link_destroy(link, !loop->quitting);
			continue;
		}
		weftd_link_serve(link);
		weftd_link_publish(link);
		weftd_links_beat(&loop->worker);
		place = &link->next;
	}
}

static void run_jobs(struct weftd_worker *worker)
{
	uint64_t start = weftd_now_ns();
	const struct weft_fw_result *result;

	do {
		weft_fw_step(worker->fw);
		while ((result = weft_fw_reap(worker->fw)))
			weftd_job_ended(result);
	} while (weft_fw_busy(worker->fw) && weftd_now_ns() - start < COALESCE_NS);

	for (struct weftd_link *link = worker->links; link; link = link->next)
		weftd_link_publish(link);
}

static bool may_sleep(struct weftd_worker *worker)
{
	if (weft_fw_busy(worker->fw))
		return false;
	for (struct weftd_link *link = worker->links; link; link = link->next)
		if (!weftd_link_may_sleep(link))
			return false;
	return true;
}

static void wait_for_work(struct loop *loop)
{
	struct epoll_event events[MAX_EVENTS];
	int count = epoll_wait(loop->events, events, MAX_EVENTS, may_sleep(&loop->worker) ? -1 : 0);

	/* A doorbell has only to wake us: every link is looked at in each round. */
	for (int i = 0; i < count; i++)
		if (events[i].data.fd == loop->supervisor)
			take_order(loop);
}

static int serve(struct loop *loop)
{
	struct weftd_worker *worker = &loop->worker;

	while (!loop->quitting) {
		wait_for_work(loop);
		serve_links(loop);
		run_jobs(worker);
		if (weft_fw_lost(worker->fw)) {
			warnx("the engine was lost");
			return -EIO;
		}
	}
	for (struct weftd_link *link = worker->links; link; link = link->next)
		weftd_link_detach(link);
	while (worker->links) {
		run_jobs(worker);
		serve_links(loop);
	}
	return 0;
}

int weftd_work(const struct weftd_options *options, int supervisor)
{
	const struct weft_fw_options fw_options = {
		.engine = options->engine,
		.threads = options->threads,
		.job_timeout_ms = options->job_timeout_ms,
		.slice_ns = WEFTD_SLICE_NS,
	};
	struct loop loop = { .worker.options = options, .supervisor = supervisor };
	struct weft_fw_refusal refusal;

	loop.events = epoll_create1(EPOLL_CLOEXEC);
	if (loop.events < 0 || watch(&loop, supervisor, EPOLLIN)) {
		warn("cannot start a worker");
		return EXIT_FAILURE;
	}
	if (weft_fw_create(&fw_options, &loop.worker.fw, &refusal)) {
		warnx("%s", refusal.why);
		return EXIT_FAILURE;
	}
	/* If this fails the supervisor is quitting, which the loop finds out. */
	weftd_send(supervisor, "", 1, NULL, 0);
	/* A lost engine may hang in any call, so only the end of the process tidies up after it. */
	if (serve(&loop))
		_exit(EXIT_FAILURE);
	weft_fw_destroy(loop.worker.fw);
	return EXIT_SUCCESS;
}
