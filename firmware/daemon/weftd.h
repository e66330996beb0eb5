/* SPDX-License-Identifier: MIT */
/*
 * What the two processes of weftd share.
 *
 * The supervisor holds the sockets and each link's memory, and reads nothing that a guest writes.
 * The worker serves the links and alone opens the engine, so it can be replaced with no memory
 * lost.
 */
#ifndef WEFTD_H
#define WEFTD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

#include "weft_fw.h"

#define NS_PER_MS 1000000ull

#define WEFTD_MAX_PORTS 64

/* Each VM has an ivshmem domain to itself, so the ids are the same in all. */
#define WEFTD_PEER 0
#define WEFTD_GUEST_PEER 1

/* A socket or the control node, and the terms for each link that comes through it. */
struct weftd_port {
	const char *socket; /* NULL for the local link */
	uint32_t max_links;
	uint32_t weight;
	enum weft_fw_priority max_priority;
	uint64_t memory; /* the link's file: the control area and the heap */
	uint64_t engine_memory; /* 0: an equal part of the engine's */
	uint64_t private_memory; /* of the worker's heap; on the local link, for each tenant */
};

struct weftd_options {
	const char *engine;
	uint32_t threads;
	uint32_t job_timeout_ms;
	uint32_t hang_ms;
	uint32_t drain_ms;
	uint32_t poll_us;
	const char *user; /* for the worker; NULL to stay the same one */
	uid_t uid;
	gid_t gid;
	uint32_t nr_ports;
	struct weftd_port ports[WEFTD_MAX_PORTS];
};

/* The descriptors that make up a link. On the local link the first and the last are one file. */
enum {
	WEFTD_FD_MEMORY,
	WEFTD_FD_DOORBELL,
	WEFTD_FD_INTERRUPT,
	WEFTD_NR_FDS
};

enum weftd_op {
	WEFTD_ATTACH, /* comes with the link's descriptors */
	WEFTD_DETACH,
};

/* From the supervisor to the worker, which only ever sends one byte back, when it is ready. */
struct weftd_order {
	enum weftd_op op;
	uint32_t link; /* 0 is the local link, and VMs count from 1 */
	uint32_t port;
};

/* Exits if the call is wrong, or asks only for help or the version. */
void weftd_options_parse(struct weftd_options *options, int argc, char **argv);

/* Each is a process's main loop, and returns its exit status. */
int weftd_supervise(const struct weftd_options *options);
int weftd_work(const struct weftd_options *options, int supervisor);

/*
 * The worker gives up all it can before the engine starts threads, and the rest once the engine is
 * open. Both log why they fail. A GPU's runtime needs more system calls than the CPU engine.
 */
int weftd_sandbox_prepare(const struct weftd_options *options);
int weftd_sandbox_enter(const struct weftd_options *options, bool has_runtime);

/* Returns a socket that was already listening when it appeared at @path, as the file @node. */
int weftd_listen(const char *path, struct stat *node);
/* Removes @path, unless something else has taken its place. */
void weftd_unlisten(const char *path, const struct stat *node);

/* One message, with up to WEFTD_NR_FDS descriptors. */
int weftd_send(int socket, const void *data, size_t size, const int *fds, size_t nr_fds);
/* Never blocks. Returns the number of descriptors; -EPIPE once the other end has closed. */
int weftd_receive(int socket, void *data, size_t size, int fds[WEFTD_NR_FDS]);

static inline uint64_t weftd_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000 * NS_PER_MS + (uint64_t)now.tv_nsec;
}

static inline uint64_t weftd_now_ns(void)
{
	return weftd_clock_ns(CLOCK_MONOTONIC);
}

#endif
