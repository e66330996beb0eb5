/* SPDX-License-Identifier: MIT */
/*
 * What the two processes of weftd share.
 *
 * The supervisor holds the socket and each VM's memory, and reads nothing that a guest writes. The
 * worker serves the links and alone opens the engine, so it can be replaced with no memory lost.
 */
#ifndef WEFTD_H
#define WEFTD_H

#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

#define NS_PER_MS 1000000ull

/* Each VM has an ivshmem domain to itself, so the ids are the same in all. */
#define WEFTD_PEER 0
#define WEFTD_GUEST_PEER 1

struct weftd_options {
	const char *socket;
	const char *engine;
	uint64_t memory; /* per VM */
	uint32_t threads;
	uint32_t job_timeout_ms;
};

/* The descriptors that make up a link. */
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
	uint32_t vm;
};

struct weftd_vm {
	struct weftd_vm *next;
	uint32_t id;
	int socket;
	int fds[WEFTD_NR_FDS];
};

/* Each is a process's main loop, and returns its exit status. */
int weftd_supervise(const struct weftd_options *options);
int weftd_work(const struct weftd_options *options, int supervisor);

/* Makes a link's memory and doorbells, and hands them to the QEMU at @socket, which it takes. */
int weftd_vm_create(int socket, uint64_t memory, struct weftd_vm **vm);
void weftd_vm_destroy(struct weftd_vm *vm);

/* Returns a socket that was already listening when it appeared at @path, as the file @node. */
int weftd_listen(const char *path, struct stat *node);
/* Removes @path, unless something else has taken its place. */
void weftd_unlisten(const char *path, const struct stat *node);

/* One message, with up to WEFTD_NR_FDS descriptors. */
int weftd_send(int socket, const void *data, size_t size, const int *fds, size_t nr_fds);
/* Never blocks. Returns the number of descriptors; -EPIPE once the other end has closed. */
int weftd_receive(int socket, void *data, size_t size, int fds[WEFTD_NR_FDS]);

static inline uint64_t weftd_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 * NS_PER_MS + (uint64_t)now.tv_nsec;
}

#endif
