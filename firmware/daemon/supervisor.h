/* SPDX-License-Identifier: MIT */
/* The supervisor's side of weftd: the links that it holds, and the worker that it keeps. */
#ifndef WEFTD_SUPERVISOR_H
#define WEFTD_SUPERVISOR_H

#include "daemon/weftd.h"
#include "weft_link.h"

/* What outlives a worker of one link. */
struct weftd_peer {
	struct weftd_peer *next;
	uint32_t id;
	uint32_t port;
	int socket; /* to QEMU; -1 on the local link */
	int fds[WEFTD_NR_FDS];
};

/* Makes a link's memory and doorbells, and hands them to the QEMU at peer->socket. */
int weftd_vm_open(struct weftd_peer *peer, uint64_t memory);
/* Turns a QEMU away, and closes @socket. */
void weftd_vm_refuse(int socket);

/* Makes the local link, and then its device once a worker serves it. Both log why they fail. */
int weftd_local_open(struct weftd_peer *peer, uint64_t memory);
int weftd_local_register(const struct weftd_peer *peer);
/* The generation that was last announced on it, or 0 if that cannot be read. */
uint32_t weftd_local_generation(const struct weftd_peer *peer);
/* Takes the driver's news that it has given up on a generation. Returns that one, or 0. */
uint32_t weftd_local_lost(const struct weftd_peer *peer);

struct weftd_child {
	pid_t pid; /* 0 if there is none */
	int channel;
	bool ready;
	bool killed;
	uint64_t stopped_ns; /* since when it has been stopped, or 0 */
};

/* Forks a worker, which is ready once its channel gives a byte. */
int weftd_child_start(struct weftd_child *child, const struct weftd_options *options);
/* A worker that cannot take an order is killed, and its successor hears of every link afresh. */
void weftd_child_order(struct weftd_child *child, enum weftd_op op, const struct weftd_peer *peer);
/* Logs @why. The worker is not gone until it has been reaped. */
void weftd_child_kill(struct weftd_child *child, const char *why);
/* Notes a stop or a continuation. Returns true, with its wait status, if the worker has ended. */
bool weftd_child_reap(struct weftd_child *child, int *status);

#endif
