/* SPDX-License-Identifier: MIT */
/* A firmware on a local link of its own, which computes nothing and misbehaves on request. */
#ifndef WEFT_SELFTEST_FAKE_H
#define WEFT_SELFTEST_FAKE_H

#include <pthread.h>
#include <stdbool.h>

#include "client.h"
#include "weft_link.h"

#define FAKE_HEAP_SIZE (64u << 20)
#define FAKE_ENGINE_MEMORY (16u << 20)
#define FAKE_NR_OPS (WEFT_LINK_PING + 1)

/* The start of a request. */
union fake_request {
	struct weft_link_request header;
	struct weft_link_buffer_map map;
	struct weft_link_program_load load;
	struct weft_link_queue_create queue;
	struct weft_link_tenant_weight weight;
	struct weft_link_cancel cancel;
	char job[sizeof(struct weft_link_job)];
};

/**
 * struct fake - a firmware; a test may set the members from @frozen to @refuse at any time
 * @link: the link file
 * @doorbell: the driver's eventfd
 * @control: the control area
 * @node: the path of its device
 * @frozen: it does nothing at all
 * @restart: it announces a generation of its own accord, and clears this
 * @hold: bit n is set if it leaves requests of operation n unanswered. Held jobs can be cancelled.
 * @refuse: bit n is set if it answers them with WEFT_FAULT_NO_MEMORY
 * @heap: the mapping for the current generation, from address 0
 * @counts: the requests that it has taken, per operation
 *
 * The other members are its thread's.
 */
struct fake {
	int link;
	int doorbell;
	struct weft_link_control *control;
	char node[32];
	_Atomic bool frozen;
	_Atomic bool restart;
	_Atomic uint32_t hold;
	_Atomic uint32_t refuse;
	char *_Atomic heap;
	_Atomic uint32_t counts[FAKE_NR_OPS];

	pthread_t thread;
	pthread_mutex_t lock;
	bool serving;
	_Atomic bool quit;
	uint32_t generation, head, tail;
	bool running;
	union fake_request last[FAKE_NR_OPS];
	struct {
		uint64_t cookie, seq;
		uint32_t queue;
	} jobs[WEFT_LINK_MAX_PENDING];
	uint32_t nr_jobs;
	char *heaps[16];
	uint32_t nr_heaps;
};

/* The steps of fake_start(), which ends with registering. */
void fake_attach(struct fake *fake);
void fake_serve(struct fake *fake);
void fake_start(struct fake *fake);
/* Closes the link file. Doing so twice is harmless. */
void fake_stop(struct fake *fake);

int fake_open(struct fake *fake);
void fake_freeze(struct fake *fake);
union fake_request fake_last(struct fake *fake, enum weft_link_op op);

#endif
