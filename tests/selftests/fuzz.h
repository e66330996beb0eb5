/* SPDX-License-Identifier: MIT */
/* What the ioctl fuzzer's driving loop shares with its table of calls. */
#ifndef WEFT_SELFTEST_FUZZ_H
#define WEFT_SELFTEST_FUZZ_H

#include <stdatomic.h>
#include <stddef.h>

#include "client.h"

#define POOL_SIZE 8
#define ARENA_SIZE 65536
/* The most that the fuzzer's tenant may take, so that the guest never runs out. */
#define FUZZ_MAX_MEMORY (32 << 20)

/* The latest objects of one kind. Some are gone by now, which is part of the test. */
struct pool {
	_Atomic uint64_t items[POOL_SIZE];
	atomic_uint count;
};

/* An open device. A job is its queue in the high half, and its sequence number in the low one. */
struct fuzz_file {
	struct client client;
	struct pool buffers, programs, contexts, queues, syncobjs, jobs;
};

/* What the threads of one episode share. */
struct episode {
	uint64_t cgroup;
	void *pages; /* ARENA_SIZE bytes to lend to the device */
	struct fuzz_file files[2];
	struct pool dma_bufs, sync_files, links;
	int timeline; /* of sw_sync, or -1 */
	int control; /* the control node, or -1 */
};

/**
 * struct fuzzer - one thread
 * @episode: its episode
 * @random: its random numbers
 * @file: the file of the present call
 * @fd: where the call goes: @file's descriptor, unless the call's fill() changes it
 * @arena: the call's argument and all that it points to, far from any other mapping
 * @used: the bytes of @arena in use, which are open to mutation
 */
struct fuzzer {
	struct episode *episode;
	uint64_t random;
	struct fuzz_file *file;
	int fd;
	char *arena;
	size_t used;
};

/* It takes the local link, so it cannot be expected to succeed on the other. */
#define CALL_LOCAL_ONLY (1u << 0)
/* No argument that the fuzzer could give it makes it succeed. */
#define CALL_NEVER_SUCCEEDS (1u << 1)

/**
 * struct fuzz_call - an ioctl
 * @name: for the report
 * @request: its number
 * @weight: how often it is chosen
 * @fill: writes a plausible argument over zeros
 * @keep: after a success, remembers what it made; may be NULL
 * @flags: CALL_*
 * @tame: after the mutation, takes back what the guest could not bear; may be NULL
 */
struct fuzz_call {
	const char *name;
	unsigned long request;
	unsigned int weight;
	void (*fill)(struct fuzzer *self, void *args);
	void (*keep)(struct fuzzer *self, const void *args);
	unsigned int flags;
	void (*tame)(struct fuzzer *self, void *args);
};

extern const struct fuzz_call fuzz_calls[];
extern const size_t nr_fuzz_calls;

void pool_add(struct pool *pool, uint64_t item);
uint64_t pool_pick(struct fuzzer *self, struct pool *pool);
/* Zeroed bytes from the arena. */
void *arena_take(struct fuzzer *self, size_t size);

/* For each of fuzz_calls[], in memory that outlives the episodes. */
struct fuzz_counts {
	atomic_ulong calls;
	atomic_ulong successes;
};

/* Takes over this process, and ends it. @cgroup is its tenant. */
void fuzz_episode(uint64_t seed, uint64_t cgroup, struct fuzz_counts *counts);

#endif
