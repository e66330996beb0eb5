// SPDX-License-Identifier: MIT
/* The plug-in's entry point: makes and destroys the engine and its programs. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "hip/engine.h"

/* A device that cannot be set fails the calls that follow, which report it. */
int hip_enter(const struct hip_engine *engine)
{
	int before;

	if (hipGetDevice(&before))
		before = engine->device;
	(void)hipSetDevice(engine->device);
	return before;
}

void hip_leave(const struct hip_engine *engine, int before)
{
	if (before != engine->device)
		(void)hipSetDevice(before);
}

int hip_errno(hipError_t error)
{
	if (!error)
		return 0;
	return error == hipErrorOutOfMemory ? -ENOMEM : -EIO;
}

/* Blocking streams would wait for whatever an application does on the null stream. */
hipError_t hip_open_stream(hipStream_t *stream)
{
	return hipStreamCreateWithFlags(stream, hipStreamNonBlocking);
}

hipError_t hip_follow(struct hip_engine *engine, hipStream_t later, hipStream_t earlier)
{
	return hipEventRecord(engine->edge, earlier) ?: hipStreamWaitEvent(later, engine->edge, 0);
}

static hipError_t open_lane(struct hip_engine *engine, struct hip_lane *lane)
{
	hipError_t error = lane->stream ? hipSuccess : hip_open_stream(&lane->stream);

	if (error || lane->scratch)
		return error;
	return hip_alloc_zeroed(engine, WEFT_HIP_SCRATCH_SIZE, &lane->scratch);
}

static hipError_t open_flight(struct hip_engine *engine, struct hip_flight *flight)
{
	hipError_t error = hipEventCreateWithFlags(&flight->begun, hipEventDefault);
	size_t size = HIP_STAGING_SIZE + sizeof(*engine->fault);

	error = error ?: hipEventCreateWithFlags(&flight->ended, hipEventBlockingSync);
	error = error ?: hipEventCreateWithFlags(&flight->delivered, hipEventBlockingSync);
	error = error ?: hip_alloc_zeroed(engine, HIP_STAGING_SIZE, (void **)&flight->landing);
	return error ?: hipHostMalloc((void **)&flight->pinned, size, hipHostMallocDefault);
}

static hipError_t open_resources(struct hip_engine *engine)
{
	hipError_t error = hip_open_stream(&engine->clearing);
	int version = 0;

	error = error ?: hip_open_stream(&engine->uploading);
	error = error ?: hip_open_stream(&engine->downloading);
	error = error ?: open_lane(engine, &engine->lanes[0]);
	error = error ?: hipEventCreateWithFlags(&engine->fork, hipEventDisableTiming);
	error = error ?: hipEventCreateWithFlags(&engine->edge, hipEventDisableTiming);
	error = error ?: hip_alloc_zeroed(engine, sizeof(*engine->fault), (void **)&engine->fault);
	for (int i = 0; i < HIP_DEPTH; i++)
		error = error ?: open_flight(engine, &engine->flights[i]);
	error = error ?: hipRuntimeGetVersion(&version);
	engine->captures = version >= WEFT_HIP_GRAPH_VERSION;
	return error;
}

static void close_resources(struct hip_engine *engine)
{
	hip_graphs_clear(engine);
	hip_times_close(engine);
	for (int i = 0; i < HIP_DEPTH; i++) {
		HIP_DISCARD(hipEventDestroy, engine->flights[i].begun);
		HIP_DISCARD(hipEventDestroy, engine->flights[i].ended);
		HIP_DISCARD(hipEventDestroy, engine->flights[i].delivered);
		HIP_DISCARD(hipFree, engine->flights[i].landing);
		HIP_DISCARD(hipHostFree, engine->flights[i].pinned);
	}
	for (int i = 0; i < WEFT_CMD_MAX_STREAMS; i++) {
		HIP_DISCARD(hipFree, engine->lanes[i].scratch);
		HIP_DISCARD(hipStreamDestroy, engine->lanes[i].stream);
	}
	HIP_DISCARD(hipFree, engine->fault);
	HIP_DISCARD(hipEventDestroy, engine->fork);
	HIP_DISCARD(hipEventDestroy, engine->edge);
	HIP_DISCARD(hipStreamDestroy, engine->uploading);
	HIP_DISCARD(hipStreamDestroy, engine->downloading);
	HIP_DISCARD(hipStreamDestroy, engine->clearing);
	hip_modules_close(engine);
}

static void destroy(struct weft_engine *base)
{
	struct hip_engine *engine = hip_engine_of(base);
	int before = hip_enter(engine);

	close_resources(engine);
	hip_leave(engine, before);
	pthread_mutex_destroy(&engine->memory_lock);
	free(engine);
}

static int prepare(struct weft_engine *base, const struct weft_code *code, void **prepared)
{
	struct hip_program *program = malloc(sizeof(*program));
	struct hip_engine *engine = hip_engine_of(base);
	hipError_t error = hipSuccess;
	int before;

	if (!program)
		return -ENOMEM;
	program->may_replay = hip_graphs_suit(code);
	before = hip_enter(engine);
	pthread_mutex_lock(&engine->memory_lock);
	program->id = ++engine->last_program;
	for (uint32_t i = 1; !error && i < code->nr_streams; i++)
		error = open_lane(engine, &engine->lanes[i]);
	error = error ?: hip_times_prepare(engine, code);
	pthread_mutex_unlock(&engine->memory_lock);
	hip_leave(engine, before);
	if (error) {
		free(program);
		return hip_errno(error);
	}
	*prepared = program;
	return 0;
}

/* Its graphs can never match again, and leave the cache as others need the room. */
static void release(struct weft_engine *base, void *prepared)
{
	free(prepared);
}

static const struct weft_engine_ops ops = {
	.destroy = destroy,
	.alloc = hip_op_alloc,
	.free = hip_op_free,
	.map = hip_op_map,
	.unmap = hip_op_unmap,
	.prepare = prepare,
	.release = release,
	.start = hip_op_start,
	.finish = hip_op_finish,
};

__attribute__((visibility("default"))) int
weft_hip_engine_create(const struct weft_engine_options *options, struct weft_engine **out,
		       char *why, size_t why_size)
{
	struct hip_engine *engine = calloc(1, sizeof(*engine));
	int before, err;
	hipError_t error;

	if (!engine) {
		snprintf(why, why_size, "out of memory");
		return -ENOMEM;
	}
	if (hipGetDevice(&before))
		before = -1;
	err = hip_modules_open(engine, why, why_size);
	if (err)
		goto fail;
	error = open_resources(engine);
	if (error) {
		err = hip_errno(error);
		snprintf(why, why_size, "%s %s (%s)", engine->base.desc.target,
			 err == -ENOMEM ? "is out of memory" : "cannot be set up",
			 hipGetErrorName(error));
		close_resources(engine);
		goto fail;
	}
	pthread_mutex_init(&engine->memory_lock, NULL);
	engine->base.ops = &ops;
	engine->base.depth = HIP_DEPTH;
	*out = &engine->base;
	goto leave;

fail:
	free(engine);
leave:
	if (before >= 0)
		(void)hipSetDevice(before);
	return err;
}
