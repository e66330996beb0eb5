/* SPDX-License-Identifier: MIT */
/*
 * A way out of a kernel's call that does not return, or not for many seconds.
 *
 * A kernel takes no lock and allocates nothing, so a signal's handler may jump out of it. That
 * needs a handler for the whole process, so only weftd asks for this, and never the library.
 */
#ifndef WEFT_CPU_ESCAPE_H
#define WEFT_CPU_ESCAPE_H

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct cpu_call;

/* All zero at first. One thread uses it, and must outlive the last nudge. */
struct cpu_escape {
	sigjmp_buf exit;
	pthread_t thread;
	atomic_bool inside;
	_Atomic uint32_t nudges; /* that have found the thread in this call */
	_Atomic uint32_t patience;
};

/* Installs the handler. */
int weft_cpu_escape_enable(void);
/* Returns false if the call was abandoned. */
bool weft_cpu_escape_run(struct cpu_escape *escape, void (*run)(struct cpu_call *call),
			 struct cpu_call *call);
/* From any thread: a call is abandoned once more than @patience nudges have reached it. */
void weft_cpu_escape_nudge(struct cpu_escape *escape, uint32_t patience);

#endif
