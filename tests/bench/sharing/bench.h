/* SPDX-License-Identifier: MIT */
/* The benchmarks of sharing, which run the firmware natively. */
#ifndef WEFT_BENCH_SHARING_H
#define WEFT_BENCH_SHARING_H

#include "../samples.h"
#include "weftd/guest.h"

/* A job of @repeats products of an @m by @k and a @k by @n matrix, all in one slot. */
struct load {
	uint32_t m, k, n, repeats;
};

#define LOAD_BYTES (16u << 20)

void load_encode(const struct load *load, struct encoder *encoder);

/* A weftd of the benchmark's own, whose VMs may have a high priority. */
struct server {
	pid_t pid;
	char folder[32], socket[48];
};

void server_start(struct server *server);
void server_stop(struct server *server);
/* Connects a VM that has LOAD_BYTES in LOAD_BUFFER. */
void server_connect(const struct server *server, struct guest *vm);
#define LOAD_BUFFER 2

/* All the processors but one, which is for the clients. */
uint32_t engine_threads(void);

void bench_shares(void);
void bench_priority(const char *model);
void bench_idle(void);

#endif
