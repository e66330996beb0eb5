// SPDX-License-Identifier: MIT
/* The worker as a process: starting it, giving it orders, killing and reaping it. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor.h"

static int become_worker(const struct weftd_options *options, pid_t parent, int channel)
{
	/* The parent may have died before the request took effect. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		return EXIT_FAILURE;
	prctl(PR_SET_NAME, "weftd-worker");

	/* Whatever weftd was started with, the sandbox holds only its log and its channel. */
	if (dup2(channel, STDIN_FILENO) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return EXIT_FAILURE;
	closefrom(STDERR_FILENO + 1);
	return weftd_work(options, STDIN_FILENO);
}

int weftd_child_start(struct weftd_child *child, const struct weftd_options *options)
{
	/* The socket holds hundreds of orders, so a worker that lets it fill is not listening. */
	const struct timeval patience = { options->hang_ms / 1000, options->hang_ms % 1000 * 1000 };
	pid_t parent = getpid(), pid = -1;
	int ends[2], err = 0;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	if (!setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)))
		pid = fork();
	/* A lost engine may hang in any call, so only the end of the process tidies up after it. */
	if (!pid)
		_exit(become_worker(options, parent, ends[1]));
	if (pid < 0) {
		err = -errno;
		close(ends[0]);
	} else {
		*child = (struct weftd_child){ .pid = pid, .channel = ends[0] };
	}
	close(ends[1]);
	return err;
}

void weftd_child_order(struct weftd_child *child, enum weftd_op op, const struct weftd_peer *peer)
{
	const struct weftd_order order = { op, peer->id, peer->port };

	if (child->ready && !child->killed &&
	    weftd_send(child->channel, &order, sizeof(order), peer->fds,
		       op == WEFTD_ATTACH ? WEFTD_NR_FDS : 0))
		weftd_child_kill(child, "takes no orders");
}

void weftd_child_kill(struct weftd_child *child, const char *why)
{
	if (!child->pid || child->killed)
		return;
	warnx("worker %d %s, so it is killed", child->pid, why);
	kill(child->pid, SIGKILL);
	child->killed = true;
	child->stopped_ns = 0;
}

bool weftd_child_reap(struct weftd_child *child, int *status)
{
	while (child->pid && waitpid(child->pid, status, WNOHANG | WUNTRACED | WCONTINUED) > 0) {
		if (WIFEXITED(*status) || WIFSIGNALED(*status))
			return true;
		child->stopped_ns = WIFSTOPPED(*status) && !child->killed ? weftd_now_ns() : 0;
	}
	return false;
}
