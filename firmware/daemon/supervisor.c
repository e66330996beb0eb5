// SPDX-License-Identifier: MIT
/* The supervisor: accepts VMs, and keeps a worker running for them. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/weftd.h"

/* Pauses that keep a lasting fault from becoming a busy loop. */
#define RESTART_MS 50
#define RETRY_MS 1000
/* How long the worker may leave an order untaken, or take to stop, before it is killed. */
#define PATIENCE_S 2

struct supervisor {
	const struct weftd_options *options;
	int events; /* an epoll; each entry points to one of the descriptors here, or to a VM */
	int signals;
	int listener; /* -1 until the first worker is ready */
	struct stat node;
	struct weftd_vm *vms;
	uint32_t last_vm;

	pid_t worker; /* 0 once reaped */
	int channel;
	bool ready;

	uint64_t restart_ns; /* when to start a worker, or 0 */
	uint64_t accept_ns; /* when to accept again, or 0 */
	bool quitting;
	int status;
};

static void quit(struct supervisor *self, int status)
{
	if (!self->quitting)
		self->status = status;
	self->quitting = true;
}

static int watch(struct supervisor *self, int op, int fd, uint32_t events, void *tag)
{
	struct epoll_event event = { .events = events, .data.ptr = tag };

	return epoll_ctl(self->events, op, fd, &event) ? -errno : 0;
}

/* A worker that cannot take an order is replaced, and its successor hears of every VM afresh. */
static void order(struct supervisor *self, enum weftd_op op, const struct weftd_vm *vm)
{
	const struct weftd_order message = { op, vm->id };

	if (self->ready && weftd_send(self->channel, &message, sizeof(message), vm->fds,
				      op == WEFTD_ATTACH ? WEFTD_NR_FDS : 0)) {
		self->ready = false;
		kill(self->worker, SIGKILL);
	}
}

static void forget_all(struct supervisor *self)
{
	while (self->vms) {
		struct weftd_vm *vm = self->vms;

		self->vms = vm->next;
		weftd_vm_destroy(vm);
	}
	if (self->listener >= 0)
		close(self->listener);
	close(self->signals);
	close(self->events);
}

static int become_worker(struct supervisor *self, pid_t parent, int channel)
{
	sigset_t none;

	/* The parent may have died before the request took effect. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		return EXIT_FAILURE;
	prctl(PR_SET_NAME, "weftd-worker");
	forget_all(self);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	return weftd_work(self->options, channel);
}

/* Before the socket is up there is nobody to keep memory for, so weftd fails instead. */
static void restart_later(struct supervisor *self, uint64_t ms)
{
	if (self->listener < 0)
		quit(self, EXIT_FAILURE);
	self->restart_ns = weftd_now_ns() + ms * NS_PER_MS;
}

static void start_worker(struct supervisor *self)
{
	const struct timeval patience = { .tv_sec = PATIENCE_S };
	pid_t parent = getpid(), child = -1;
	int ends[2] = { -1, -1 };

	self->restart_ns = 0;
	if (!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) &&
	    !setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) &&
	    !watch(self, EPOLL_CTL_ADD, ends[0], EPOLLIN | EPOLLONESHOT, &self->channel))
		child = fork();
	if (!child) {
		close(ends[0]);
		exit(become_worker(self, parent, ends[1]));
	}
	if (child < 0) {
		warn("cannot start a worker");
		restart_later(self, RETRY_MS);
		if (ends[0] < 0)
			return;
		close(ends[0]);
	} else {
		self->worker = child;
		self->channel = ends[0];
	}
	close(ends[1]);
}

static void worker_spoke(struct supervisor *self)
{
	char byte;

	if (recv(self->channel, &byte, 1, MSG_DONTWAIT) != 1)
		return;
	self->ready = true;
	for (const struct weftd_vm *vm = self->vms; vm; vm = vm->next)
		order(self, WEFTD_ATTACH, vm);
	if (self->listener >= 0)
		return;
	self->listener = weftd_listen(self->options->socket, &self->node);
	if (self->listener < 0) {
		quit(self, EXIT_FAILURE);
	} else if (watch(self, EPOLL_CTL_ADD, self->listener, EPOLLIN, &self->listener)) {
		warn("cannot watch the socket");
		quit(self, EXIT_FAILURE);
	}
}

/* Only a reaped worker is sure not to touch a VM's memory again, so only then may another start. */
static void reap_worker(struct supervisor *self)
{
	int status;

	if (!self->worker || waitpid(self->worker, &status, WNOHANG) != self->worker)
		return;
	if (WIFSIGNALED(status))
		warnx("worker %d ended: %s", self->worker, strsignal(WTERMSIG(status)));
	else if (self->listener >= 0)
		warnx("worker %d ended with status %d", self->worker, WEXITSTATUS(status));
	close(self->channel);
	restart_later(self, self->ready ? RESTART_MS : RETRY_MS);
	self->worker = 0;
	self->ready = false;
}

static void stop_worker(struct supervisor *self)
{
	struct pollfd hangup = { .fd = self->channel };
	int status;

	if (!self->worker)
		return;
	/* At end of file the worker winds up, and its own end closes only as it exits. */
	shutdown(self->channel, SHUT_WR);
	if (poll(&hangup, 1, PATIENCE_S * 1000) != 1)
		kill(self->worker, SIGKILL);
	if (waitpid(self->worker, &status, 0) > 0 && WIFEXITED(status) && WEXITSTATUS(status))
		self->status = EXIT_FAILURE;
	close(self->channel);
}

static void accept_vm(struct supervisor *self)
{
	int socket = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct weftd_vm *vm;
	int err;

	if (socket < 0) {
		if (errno == EAGAIN || errno == ECONNABORTED)
			return;
		warn("cannot accept a VM");
		watch(self, EPOLL_CTL_MOD, self->listener, 0, &self->listener);
		self->accept_ns = weftd_now_ns() + RETRY_MS * NS_PER_MS;
		return;
	}
	err = weftd_vm_create(socket, self->options->memory, &vm);
	if (!err) {
		/* The protocol is one-way, so anything from the client is the end of it. */
		err = watch(self, EPOLL_CTL_ADD, socket, EPOLLIN, vm);
		if (err)
			weftd_vm_destroy(vm);
	}
	if (err) {
		if (err != -EPIPE)
			warnx("cannot set up a VM: %s", strerror(-err));
		return;
	}
	vm->id = ++self->last_vm;
	vm->next = self->vms;
	self->vms = vm;
	order(self, WEFTD_ATTACH, vm);
}

static void drop_vm(struct supervisor *self, struct weftd_vm *vm)
{
	struct weftd_vm **place = &self->vms;

	while (*place && *place != vm)
		place = &(*place)->next;
	if (!*place)
		return;
	*place = vm->next;
	order(self, WEFTD_DETACH, vm);
	/* A worker that was just forked may share the descriptor, which would keep it watched. */
	watch(self, EPOLL_CTL_DEL, vm->socket, 0, NULL);
	weftd_vm_destroy(vm);
}

static void take_signal(struct supervisor *self)
{
	struct signalfd_siginfo signal;

	if (read(self->signals, &signal, sizeof(signal)) != sizeof(signal))
		return;
	if (signal.ssi_signo == SIGCHLD)
		reap_worker(self);
	else
		quit(self, EXIT_SUCCESS);
}

/* Does what is due, and returns the milliseconds for which to sleep. */
static int run_timers(struct supervisor *self)
{
	uint64_t now = weftd_now_ns();

	if (self->restart_ns && self->restart_ns <= now)
		start_worker(self);
	if (self->accept_ns && self->accept_ns <= now) {
		self->accept_ns = 0;
		watch(self, EPOLL_CTL_MOD, self->listener, EPOLLIN, &self->listener);
	}
	return self->restart_ns || self->accept_ns ? RESTART_MS : -1;
}

static int set_up(struct supervisor *self)
{
	struct rlimit files;
	sigset_t wanted;

	/* Each VM takes four descriptors. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGCHLD);
	sigaddset(&wanted, SIGINT);
	sigaddset(&wanted, SIGTERM);
	sigprocmask(SIG_BLOCK, &wanted, NULL);

	self->signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	self->events = epoll_create1(EPOLL_CLOEXEC);
	if (self->signals < 0 || self->events < 0)
		return -errno;
	return watch(self, EPOLL_CTL_ADD, self->signals, EPOLLIN, &self->signals);
}

int weftd_supervise(const struct weftd_options *options)
{
	struct supervisor self = { .options = options, .listener = -1 };

	if (set_up(&self)) {
		warn("cannot start");
		return EXIT_FAILURE;
	}
	start_worker(&self);
	while (!self.quitting) {
		struct epoll_event event;

		if (epoll_wait(self.events, &event, 1, run_timers(&self)) != 1)
			continue;
		if (event.data.ptr == &self.signals)
			take_signal(&self);
		else if (event.data.ptr == &self.channel)
			worker_spoke(&self);
		else if (event.data.ptr == &self.listener)
			accept_vm(&self);
		else
			drop_vm(&self, event.data.ptr);
	}
	if (self.listener >= 0)
		weftd_unlisten(options->socket, &self.node);
	stop_worker(&self);
	forget_all(&self);
	return self.status;
}
