/* SPDX-License-Identifier: MIT */
/* What the soak's clients share with the process that kills them. */
#ifndef WEFT_SELFTEST_SOAK_H
#define WEFT_SELFTEST_SOAK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A fence that has not signalled after this long is hung. */
#define SOAK_PATIENCE_S 120
/* Where a client keeps a sync_file of its latest job. */
#define SOAK_FENCE_FD 100

/**
 * struct soak - in memory that all the processes share
 * @checked: jobs whose results were right
 * @lost: jobs that a killed worker took with it
 * @kills: times that the worker was, or is about to be, killed
 * @recoveries: of those, the ones that the device has recovered from
 * @stop: the clients are to exit
 */
struct soak {
	atomic_ulong checked;
	atomic_ulong lost;
	atomic_uint kills;
	atomic_uint recoveries;
	atomic_bool stop;
};

/* Runs and checks jobs until told to stop. It exits with a message at the first wrong thing. */
void soak_client(struct soak *soak, uint64_t seed);

#endif
