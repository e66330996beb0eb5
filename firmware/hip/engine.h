/* SPDX-License-Identifier: MIT */
/*
 * The HIP engine's state.
 *
 * Every slice starts and ends on one stream, so slices take effect in order. Within a slice,
 * commands fall into three kinds:
 *  - a dense copy between shared and engine memory goes through pinned staging (staging.c);
 *  - any other command on shared memory runs on that memory, which is pinned for it (memory.c);
 *  - the commands between those form runs, which fan out over the program's streams (run.c) and
 *    replay as graphs (graphs.c). A graph thus holds no address of a job's inputs or outputs.
 *
 * Unless they say otherwise, functions here need the engine's device to be the thread's.
 */
#ifndef WEFT_HIP_ENGINE_H
#define WEFT_HIP_ENGINE_H

#include <pthread.h>
#include <time.h>

#include "hip/launch.h"
#include "hip/runtime.h"

/* One slice runs and one is ready; the third hides the host's wake-up and its copying. */
#define HIP_DEPTH 3
#define HIP_STAGING_SIZE (8u << 20)
#define HIP_MAX_DOWNLOADS 128
#define HIP_MAX_SPANS 128
#define HIP_MAX_GRAPHS 256

enum hip_family {
#define X(family) HIP_FAMILY_##family,
	WEFT_HIP_FAMILIES(X)
#undef X
	HIP_NR_FAMILIES
};

/* A place in a task, and the work between there and the start of the slice. */
struct hip_cursor {
	uint32_t command;
	uint64_t progress;
	uint64_t cost_ns;
	bool may_fault; /* a kernel may have written the fault record */
};

/* Bytes that go from staging to shared memory once the GPU has delivered them. */
struct hip_download {
	char *to;
	uint32_t offset;
	uint32_t size;
};

/* One launch or copy of a program that records its times. */
struct hip_span {
	hipEvent_t begun, ended; /* made for the first such program */
	uint32_t command;
	bool opens; /* the command */
	bool idle; /* the command does nothing */
};

/* What a slice needs while it is out. */
struct hip_flight {
	hipEvent_t begun, ended, delivered;
	char *pinned; /* HIP_STAGING_SIZE bytes, then a copy of the fault record */
	char *landing; /* as many on the GPU, for copies that overlap other work */
	struct hip_span spans[HIP_MAX_SPANS];

	/* Each slice starts with these cleared. */
	struct weft_slice *slice;
	struct hip_cursor at;
	uint64_t limit_ns;
	uint64_t start_ns;
	uint64_t used_ns;
	uint32_t nr_spans;
	uint32_t staged; /* bytes */
	uint32_t nr_downloads;
	bool computes;
	bool writes_shared; /* with a kernel */
	bool delivers; /* @delivered is in use */
	bool landed; /* its effects and its verdict are complete */
	struct weft_fault fault;
	struct hip_download downloads[HIP_MAX_DOWNLOADS];
};

/* A run that has been seen, and once it has been seen often enough, its graph. */
struct hip_graph {
	uint64_t hash; /* of the key, which is the next five; 0 if the entry is free */
	uint64_t program;
	uint64_t limit_ns;
	struct hip_cursor from;
	uint32_t nr_slots;
	uintptr_t *addresses;

	struct hip_cursor to;
	uint32_t sightings;
	uint32_t nr_launches;
	uint64_t last_slice; /* the number of slices started, at its last use */
	bool refused; /* by the runtime */
	hipGraphExec_t exec;
};

/* One of a program's streams. Lane 0 is also where slices start and end. */
struct hip_lane {
	hipStream_t stream;
	void *scratch;
};

struct hip_program {
	uint64_t id; /* never reused */
	bool may_replay; /* as graphs */
};

struct hip_engine {
	struct weft_engine base;
	struct weft_hip_gpu gpu;
	int device;
	hipModule_t modules[HIP_NR_FAMILIES];
	hipFunction_t functions[WEFT_HIP_NR_KERNELS];

	/* Allocating and freeing may synchronise the GPU, which would spoil a capture. */
	pthread_mutex_t memory_lock;
	hipStream_t clearing;
	uint64_t last_program;
	struct hip_lane lanes[WEFT_CMD_MAX_STREAMS]; /* each made for the first program with it */

	/* The rest belongs to start() and finish(). */
	hipStream_t uploading, downloading;
	hipEvent_t fork, edge; /* a wait takes an event's latest record, so these are reused */
	hipEvent_t anchor; /* ties the times of spans to the host's clock */
	struct weft_hip_fault *fault;
	uint64_t nr_started, nr_finished;
	struct hip_flight flights[HIP_DEPTH];
	bool captures; /* the runtime can */
	bool capturing;
	hipStream_t origin; /* stands in for lane 0's stream in a capture; may be NULL */
	struct hip_graph graphs[HIP_MAX_GRAPHS];
};

/* Nothing can be done about a failure to free. */
#define HIP_DISCARD(function, object)           \
	do {                                    \
		if (object)                     \
			(void)function(object); \
	} while (0)

static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline struct hip_engine *hip_engine_of(struct weft_engine *base)
{
	return (struct hip_engine *)base;
}

/* The flight of the slice with @number, counting from 0. */
static inline struct hip_flight *hip_flight_of(struct hip_engine *engine, uint64_t number)
{
	return &engine->flights[number % HIP_DEPTH];
}

/*
 * engine.c. The calling thread may be an application's that works with another GPU, so an
 * operation gives it the engine's device only meanwhile. hip_enter() returns what hip_leave()
 * takes.
 */
int hip_enter(const struct hip_engine *engine);
void hip_leave(const struct hip_engine *engine, int before);
int hip_errno(hipError_t error);
hipError_t hip_open_stream(hipStream_t *stream);
/* Makes what @later is given from now on wait for all that @earlier has been given. */
hipError_t hip_follow(struct hip_engine *engine, hipStream_t later, hipStream_t earlier);

/* modules.c: picks a GPU, makes it the thread's, loads the kernels and describes the engine. */
int hip_modules_open(struct hip_engine *engine, char *why, size_t why_size);
void hip_modules_close(struct hip_engine *engine);

/* memory.c. The operations need no device. */
hipError_t hip_alloc_zeroed(struct hip_engine *engine, uint64_t size, void **address);
/* The GPU's address for a binding. It pins shared memory, if nothing has yet. */
hipError_t hip_address(const struct weft_binding *binding, uint64_t *address);
int hip_op_alloc(struct weft_engine *base, uint64_t size, uintptr_t *address);
void hip_op_free(struct weft_engine *base, uintptr_t address);
int hip_op_map(struct weft_engine *base, void *memory, uint64_t size, void **mapping);
void hip_op_unmap(struct weft_engine *base, void *mapping);

/* times.c. For a program with no times, these do nothing. */
/* Under the memory lock. */
hipError_t hip_times_prepare(struct hip_engine *engine, const struct weft_code *code);
void hip_times_close(struct hip_engine *engine);
/* Around work for the command at the cursor. The end makes the flight full if its spans are. */
hipError_t hip_span_begin(struct hip_flight *flight, hipStream_t stream);
hipError_t hip_span_end(struct hip_flight *flight, hipStream_t stream, bool idle);
/* Once the flight has ended and staging is free. */
hipError_t hip_times_deliver(struct hip_engine *engine, struct hip_flight *flight);

/* slice.c. The wait polls at first, and then sleeps. */
hipError_t hip_wait_for(hipEvent_t event, uint64_t poll_until);
void hip_op_start(struct weft_engine *base, struct weft_slice *slice);
void hip_op_finish(struct weft_engine *base, struct weft_slice *slice);

/* staging.c */
struct hip_transfer {
	char *shared;
	char *engine;
	uint64_t size;
	bool upload;
};

/* Whether the flight's next command is a transfer, and if so, what remains of it. */
bool hip_transfer_at(const struct hip_flight *flight, struct hip_transfer *transfer);
bool hip_staging_full(const struct hip_flight *flight);
/* Whether @flight, until it lands, may yet change what @transfer uploads. */
bool hip_staging_feeds(const struct hip_flight *flight, const struct hip_transfer *transfer);
/* Starts the next piece of @transfer, and moves the cursor. */
hipError_t hip_staging_start(struct hip_engine *engine, struct hip_flight *flight,
			     const struct hip_transfer *transfer);
/* Only after the GPU has succeeded: otherwise staging still holds an earlier slice's bytes. */
void hip_staging_deliver(const struct hip_flight *flight);

/* run.c */
bool hip_touches_memory(const struct weft_cmd_view *view);
bool hip_uses_shared(const struct weft_task *task, uint32_t command);
/* Starts the next launch of the command at the cursor on @lane, and moves the cursor. */
hipError_t hip_launch(struct hip_engine *engine, struct hip_flight *flight, uint32_t lane);
/* Starts commands until one uses shared memory, the task ends or the flight is full. */
hipError_t hip_run(struct hip_engine *engine, struct hip_flight *flight, uint32_t *nr_launches);

/* graphs.c: hip_run(), through a graph where that pays. */
bool hip_graphs_suit(const struct weft_code *code);
hipError_t hip_graphs_run(struct hip_engine *engine, struct hip_flight *flight);
void hip_graphs_clear(struct hip_engine *engine);

#endif
