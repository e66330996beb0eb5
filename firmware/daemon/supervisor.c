// SPDX-License-Identifier: MIT
/* The supervisor: holds the local link, accepts VMs, and keeps a worker running for them. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor.h"

/* Pauses that keep a lasting fault from becoming a busy loop. */
#define RESTART_MS 50
#define RETRY_MS 1000

/* An event has its source in the high half, and a port or a VM's id in the low. */
enum source {
	SIGNALS,
	CHANNEL,
	LOCAL,
	LISTENER,
	VM,
};

struct listener {
	int fd;
	struct stat node;
	uint32_t nr_vms;
	bool full; /* has been logged */
};

struct supervisor {
	const struct weftd_options *options;
	int events;
	int signals;
	struct listener listeners[WEFTD_MAX_PORTS];
	struct weftd_peer *peers, *local;
	uint32_t last_vm;
	bool open; /* the first worker was ready, so the sockets and the device are there */

	struct weftd_child child;
	uint32_t inherited; /* the local link's generation when the worker started */
	uint32_t lost; /* the one that the driver gave up on */

	/* When things are due, or 0. */
	uint64_t restart_ns;
	uint64_t accept_ns;
	uint64_t kill_ns;
	uint64_t lost_ns;

	bool quitting;
	int status;
};

static uint64_t in_ms(uint64_t ms)
{
	return weftd_now_ns() + ms * NS_PER_MS;
}

static int watch(struct supervisor *self, int fd, enum source source, uint32_t which)
{
	struct epoll_event event = {
		.events = EPOLLIN | (source == CHANNEL ? EPOLLONESHOT : 0),
		.data.u64 = (uint64_t)source << 32 | which,
	};

	return epoll_ctl(self->events, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

/* A worker that was just forked may share the descriptor, which would keep it watched. */
static void unwatch(struct supervisor *self, int fd)
{
	epoll_ctl(self->events, EPOLL_CTL_DEL, fd, NULL);
}

static struct weftd_peer *peer_create(uint32_t port, int socket)
{
	struct weftd_peer *peer = malloc(sizeof(*peer));

	if (peer)
		*peer = (struct weftd_peer){ .port = port,
					     .socket = socket,
					     .fds = { -1, -1, -1 } };
	return peer;
}

static void peer_destroy(struct weftd_peer *peer)
{
	for (int i = 0; i < WEFTD_NR_FDS; i++)
		if (peer->fds[i] >= 0)
			close(peer->fds[i]);
	if (peer->socket >= 0)
		close(peer->socket);
	free(peer);
}

/* The worker drains when its channel ends. The supervisor stays until it has reaped it. */
static void quit(struct supervisor *self, int status)
{
	const struct weftd_options *options = self->options;

	if (self->quitting)
		return;
	self->quitting = true;
	self->status = status;
	self->restart_ns = self->accept_ns = 0;
	self->kill_ns = in_ms((uint64_t)options->drain_ms + options->hang_ms);
	for (uint32_t i = 0; i < options->nr_ports; i++) {
		if (self->listeners[i].fd < 0)
			continue;
		weftd_unlisten(options->ports[i].socket, &self->listeners[i].node);
		unwatch(self, self->listeners[i].fd);
		close(self->listeners[i].fd);
	}
	self->child.ready = false;
	if (self->child.pid)
		shutdown(self->child.channel, SHUT_WR);
}

/* Before weftd is open there is nobody to keep memory for, so it fails instead. */
static void restart_later(struct supervisor *self, uint64_t ms)
{
	if (!self->open)
		quit(self, EXIT_FAILURE);
	if (!self->quitting)
		self->restart_ns = in_ms(ms);
}

static void start_worker(struct supervisor *self)
{
	int err;

	self->restart_ns = 0;
	self->inherited = self->local ? weftd_local_generation(self->local) : 0;
	err = weftd_child_start(&self->child, self->options);
	if (err) {
		warnx("cannot start a worker: %s", strerror(-err));
		restart_later(self, RETRY_MS);
	} else if (watch(self, self->child.channel, CHANNEL, 0)) {
		weftd_child_kill(&self->child, "cannot be watched");
	}
}

static int open_ports(struct supervisor *self)
{
	if (self->local && weftd_local_register(self->local))
		return -EIO;
	for (uint32_t i = 0; i < self->options->nr_ports; i++) {
		struct listener *listener = &self->listeners[i];

		if (!self->options->ports[i].socket)
			continue;
		listener->fd = weftd_listen(self->options->ports[i].socket, &listener->node);
		if (listener->fd < 0)
			return listener->fd;
		if (watch(self, listener->fd, LISTENER, i)) {
			warn("cannot watch a socket");
			return -EIO;
		}
	}
	self->open = true;
	return 0;
}

static void worker_spoke(struct supervisor *self)
{
	char byte;

	if (self->quitting || recv(self->child.channel, &byte, 1, MSG_DONTWAIT) != 1)
		return;
	self->child.ready = true;
	for (const struct weftd_peer *peer = self->peers; peer; peer = peer->next)
		weftd_child_order(&self->child, WEFTD_ATTACH, peer);
	if (!self->open && open_ports(self))
		quit(self, EXIT_FAILURE);
}

/* Only a reaped worker is sure not to touch a link again, so only then may another start. */
static void reap_worker(struct supervisor *self)
{
	struct weftd_child *child = &self->child;
	bool was_ready = child->ready;
	int status;

	if (!weftd_child_reap(child, &status))
		return;
	if (WIFSIGNALED(status))
		warnx("worker %d ended: %s", child->pid, strsignal(WTERMSIG(status)));
	else if (self->open && WEXITSTATUS(status))
		warnx("worker %d ended with status %d", child->pid, WEXITSTATUS(status));
	if (self->quitting && WIFEXITED(status) && WEXITSTATUS(status))
		self->status = EXIT_FAILURE;
	close(child->channel);
	*child = (struct weftd_child){ 0 };
	restart_later(self, was_ready ? RESTART_MS : RETRY_MS);
}

static void pause_accepting(struct supervisor *self, bool pause)
{
	self->accept_ns = pause ? in_ms(RETRY_MS) : 0;
	for (uint32_t i = 0; i < self->options->nr_ports; i++) {
		if (self->listeners[i].fd < 0)
			continue;
		if (pause)
			unwatch(self, self->listeners[i].fd);
		else if (watch(self, self->listeners[i].fd, LISTENER, i) == -ENOMEM)
			self->accept_ns = in_ms(RETRY_MS);
	}
}

static int add_vm(struct supervisor *self, uint32_t port, int socket)
{
	struct weftd_peer *vm = peer_create(port, socket);
	int err;

	if (!vm) {
		close(socket);
		return -ENOMEM;
	}
	vm->id = ++self->last_vm ?: ++self->last_vm;
	err = weftd_vm_open(vm, self->options->ports[port].memory);
	/* The protocol is one-way, so anything from the client is the end of it. */
	err = err ?: watch(self, socket, VM, vm->id);
	if (err) {
		peer_destroy(vm);
		return err;
	}
	vm->next = self->peers;
	self->peers = vm;
	self->listeners[port].nr_vms++;
	weftd_child_order(&self->child, WEFTD_ATTACH, vm);
	return 0;
}

static void accept_vm(struct supervisor *self, uint32_t index)
{
	const struct weftd_port *port = &self->options->ports[index];
	struct listener *listener = &self->listeners[index];
	int socket = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	int err;

	if (socket < 0) {
		if (errno == EAGAIN || errno == ECONNABORTED)
			return;
		warn("cannot accept a VM");
		pause_accepting(self, true);
	} else if (listener->nr_vms == port->max_links) {
		if (!listener->full)
			warnx("%s: a VM is refused, since --max-vms is %u", port->socket,
			      port->max_links);
		listener->full = true;
		weftd_vm_refuse(socket);
	} else {
		err = add_vm(self, index, socket);
		if (err && err != -EPIPE)
			warnx("cannot set up a VM: %s", strerror(-err));
	}
}

static void drop_vm(struct supervisor *self, uint32_t id)
{
	struct weftd_peer **place = &self->peers, *vm;

	while ((vm = *place) && vm->id != id)
		place = &vm->next;
	if (!vm)
		return;
	*place = vm->next;
	self->listeners[vm->port].nr_vms--;
	self->listeners[vm->port].full = false;
	weftd_child_order(&self->child, WEFTD_DETACH, vm);
	unwatch(self, vm->socket);
	peer_destroy(vm);
}

static void take_signal(struct supervisor *self)
{
	struct signalfd_siginfo signal;

	if (read(self->signals, &signal, sizeof(signal)) != sizeof(signal))
		return;
	if (signal.ssi_signo == SIGCHLD)
		reap_worker(self);
	else if (self->quitting)
		weftd_child_kill(&self->child, "is not waited for after a second signal");
	else
		quit(self, EXIT_SUCCESS);
}

/* The driver has waited for its part of the time that a worker may hang. */
static void generation_lost(struct supervisor *self)
{
	uint32_t lost = weftd_local_lost(self->local), hang_ms = self->options->hang_ms;

	if (!lost)
		return;
	self->lost = lost;
	self->lost_ns =
		in_ms(hang_ms > WEFT_LINK_WATCHDOG_MS ? hang_ms - WEFT_LINK_WATCHDOG_MS : 0);
}

static void take_event(struct supervisor *self, enum source source, uint32_t which)
{
	switch (source) {
	case SIGNALS:
		take_signal(self);
		break;
	case CHANNEL:
		worker_spoke(self);
		break;
	case LOCAL:
		generation_lost(self);
		break;
	case LISTENER:
		accept_vm(self, which);
		break;
	case VM:
		drop_vm(self, which);
		break;
	}
}

static uint64_t stop_deadline(const struct supervisor *self)
{
	uint64_t since = self->child.stopped_ns;

	return since ? since + self->options->hang_ms * NS_PER_MS : 0;
}

static bool is_due(uint64_t when)
{
	return when && when <= weftd_now_ns();
}

static void run_timers(struct supervisor *self)
{
	if (is_due(self->restart_ns))
		start_worker(self);
	if (is_due(self->accept_ns))
		pause_accepting(self, false);
	if (is_due(stop_deadline(self)))
		weftd_child_kill(&self->child, "has been stopped for too long");
	/* A worker that has gone on to another generation is alive, and may have VMs' jobs. */
	if (is_due(self->lost_ns)) {
		if (self->lost != self->inherited &&
		    self->lost == weftd_local_generation(self->local))
			weftd_child_kill(&self->child, "does not answer the driver");
		self->lost_ns = 0;
	}
	if (is_due(self->kill_ns)) {
		weftd_child_kill(&self->child, "has not finished draining");
		self->kill_ns = 0;
	}
}

static int time_to_sleep_ms(const struct supervisor *self)
{
	const uint64_t timers[] = { self->restart_ns, self->accept_ns, self->kill_ns, self->lost_ns,
				    stop_deadline(self) };
	uint64_t now = weftd_now_ns(), soonest = UINT64_MAX;

	for (size_t i = 0; i < sizeof(timers) / sizeof(timers[0]); i++)
		if (timers[i] && timers[i] < soonest)
			soonest = timers[i];
	if (soonest == UINT64_MAX)
		return -1;
	soonest = soonest > now ? (soonest - now) / NS_PER_MS + 1 : 0;
	return soonest < INT32_MAX ? (int)soonest : INT32_MAX;
}

static int set_up(struct supervisor *self)
{
	struct rlimit files;
	sigset_t wanted;
	int fd;

	/* A log that is not open must not come to be a link's memory. */
	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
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
	return watch(self, self->signals, SIGNALS, 0);
}

static int attach_local(struct supervisor *self, uint32_t port)
{
	self->peers = self->local = peer_create(port, -1);
	if (self->local && weftd_local_open(self->local, self->options->ports[port].memory))
		return -EIO;
	if (self->local && !watch(self, self->local->fds[WEFTD_FD_MEMORY], LOCAL, 0))
		return 0;
	warn("cannot watch the local link");
	return -EIO;
}

int weftd_supervise(const struct weftd_options *options)
{
	struct supervisor self = { .options = options };

	if (set_up(&self)) {
		warn("cannot start");
		return EXIT_FAILURE;
	}
	for (uint32_t i = 0; i < WEFTD_MAX_PORTS; i++)
		self.listeners[i].fd = -1;
	for (uint32_t i = 0; i < options->nr_ports; i++)
		if (!options->ports[i].socket && attach_local(&self, i))
			quit(&self, EXIT_FAILURE);
	if (!self.quitting)
		start_worker(&self);

	while (!self.quitting || self.child.pid) {
		struct epoll_event event;
		int count = epoll_wait(self.events, &event, 1, time_to_sleep_ms(&self));

		if (count == 1)
			take_event(&self, event.data.u64 >> 32, (uint32_t)event.data.u64);
		/* If both were stopped and continued, the news of the worker comes first. */
		if (count >= 0)
			run_timers(&self);
	}
	while (self.peers) {
		struct weftd_peer *peer = self.peers;

		self.peers = peer->next;
		peer_destroy(peer);
	}
	return self.status;
}
