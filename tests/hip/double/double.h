/* SPDX-License-Identifier: MIT */
/* What the double's files share. One lock covers it all. */
#ifndef WEFT_TEST_HIP_DOUBLE_H
#define WEFT_TEST_HIP_DOUBLE_H

#include <hip/hip_runtime_api.h>

#include "control.h"
#include "kernel.h"

/* device.c */
__attribute__((noreturn, format(printf, 1, 2))) void double_abort(const char *format, ...);
void *double_new(size_t size);
uint32_t double_random(void);
uint32_t double_warp_size(void);

enum double_call {
	DOUBLE_ANYWHERE, /* needs no device */
	DOUBLE_WORKS,
	DOUBLE_FREES, /* always succeeds */
};

hipError_t double_enter(const char *name, enum double_call kind);
void double_leave(const hipError_t *error);

/* Starts every call of the API, which then holds the lock until it returns. */
#define DOUBLE_CALL(kind)                                                  \
	__attribute__((cleanup(double_leave))) const hipError_t injected = \
		double_enter(__func__, kind);                              \
	if (injected)                                                      \
	return injected

/* memory.c */
/* Opens the GPU memory around a range until double_hide(). False if the range is not all in it. */
bool double_expose(const void *address, size_t size);
/* Likewise for what a kernel's arguments point to. False if that is memory beyond a GPU's reach. */
bool double_expose_args(const void *args, size_t size);
void double_hide(void);
bool double_is_pinned(const void *memory, size_t size);

/* module.c */
struct ihipModuleSymbol_t {
	struct ihipModule_t *module;
	const struct double_kernel *kernel;
	struct ihipModuleSymbol_t *next;
	uint32_t warp_size;
	bool faults;
};

bool double_launch(hipFunction_t function, uint32_t blocks, uint32_t threads, const void *args);

/* fiber.c */
void double_run_block(hipFunction_t function, const void *args, uint32_t block, uint32_t threads,
		      bool backwards);

/* queue.c */
enum double_op_kind {
	DOUBLE_MARK,
	DOUBLE_WAIT,
	DOUBLE_UPLOAD,
	DOUBLE_DOWNLOAD,
	DOUBLE_COPY,
	DOUBLE_FILL,
	DOUBLE_KERNEL,
	DOUBLE_GRAPH,
};

#define DOUBLE_MAX_QUEUES 64

/* The moment when a queue has run @count operations. */
struct double_point {
	uint32_t queue;
	uint64_t count;
};

struct double_op {
	struct double_op *next;
	enum double_op_kind kind;
	struct double_point awaited;
	uint64_t *stamp; /* MARK: takes the time, unless NULL */
	void *to;
	const void *from;
	size_t size;
	uint8_t value;
	struct double_graph *graph;
	hipFunction_t function;
	uint32_t blocks, threads;
	_Alignas(16) char args[];
};

struct double_queue {
	struct double_op *first, *last;
	uint64_t nr_queued, nr_run;
};

struct double_graph {
	struct double_queue queues[DOUBLE_MAX_QUEUES];
	uint32_t origin;
	uint32_t nr_handles;
	uint32_t nr_pending; /* launches */
};

struct double_op *double_push(struct double_queue *queue, const struct double_op *op,
			      const void *args, size_t args_size);
/* Runs @queues at least as far as @goal. With @consume, frees what has run. */
void double_run_to(struct double_queue *queues, struct double_point goal, bool consume);

/* stream.c */
void double_synchronize(void);
bool double_is_capturing(void);

#endif
