// SPDX-License-Identifier: MIT
/*
 * Records when commands ran, with a pair of events around each launch or copy.
 *
 * Events give only the time from one to another. As a slice lands, one more is recorded and polled
 * for, which ties them to the host's clock.
 */
#include <string.h>

#include "hip/engine.h"

/* Waking from a sleep would make every time late. */
#define ANCHOR_POLL_NS 1000000

static bool is_timed(const struct hip_flight *flight)
{
	return flight->slice->task->code->times_slot;
}

static hipError_t open_event(hipEvent_t *event)
{
	return *event ? hipSuccess : hipEventCreateWithFlags(event, hipEventBlockingSync);
}

hipError_t hip_times_prepare(struct hip_engine *engine, const struct weft_code *code)
{
	hipError_t error = hipSuccess;

	if (!code->times_slot)
		return hipSuccess;
	for (int i = 0; !error && i < HIP_DEPTH * HIP_MAX_SPANS; i++) {
		struct hip_span *span =
			&engine->flights[i / HIP_MAX_SPANS].spans[i % HIP_MAX_SPANS];

		error = open_event(&span->begun) ?: open_event(&span->ended);
	}
	return error ?: open_event(&engine->anchor);
}

void hip_times_close(struct hip_engine *engine)
{
	for (int i = 0; i < HIP_DEPTH * HIP_MAX_SPANS; i++) {
		struct hip_span *span =
			&engine->flights[i / HIP_MAX_SPANS].spans[i % HIP_MAX_SPANS];

		HIP_DISCARD(hipEventDestroy, span->begun);
		HIP_DISCARD(hipEventDestroy, span->ended);
	}
	HIP_DISCARD(hipEventDestroy, engine->anchor);
}

hipError_t hip_span_begin(struct hip_flight *flight, hipStream_t stream)
{
	struct hip_span *span = &flight->spans[flight->nr_spans];

	if (!is_timed(flight))
		return hipSuccess;
	span->command = flight->at.command;
	span->opens = !flight->at.progress;
	return hipEventRecord(span->begun, stream);
}

hipError_t hip_span_end(struct hip_flight *flight, hipStream_t stream, bool idle)
{
	struct hip_span *span = &flight->spans[flight->nr_spans];

	if (!is_timed(flight))
		return hipSuccess;
	span->idle = idle;
	if (++flight->nr_spans == HIP_MAX_SPANS)
		flight->limit_ns = 0;
	return hipEventRecord(span->ended, stream);
}

/* Rounding must not put an event before its slice was started. */
static hipError_t time_of(const struct hip_engine *engine, const struct hip_flight *flight,
			  hipEvent_t event, uint64_t anchor_ns, __u64 *time_ns)
{
	uint64_t ago_ns;
	float ms = 0;
	hipError_t error = hipEventElapsedTime(&ms, event, engine->anchor);

	ago_ns = ms > 0 ? (uint64_t)(ms * 1e6) : 0;
	*time_ns = ago_ns < anchor_ns - flight->start_ns ? anchor_ns - ago_ns : flight->start_ns;
	return error;
}

/* A span that goes on with its command moves only the end. @times is in pinned memory. */
static hipError_t put(struct hip_engine *engine, const struct weft_task *task,
		      const struct hip_span *span, struct weft_cmd_times *times)
{
	const struct weft_binding *binding = &task->bindings[task->code->times_slot];
	size_t skip = span->opens ? 0 : offsetof(struct weft_cmd_times, end_ns);
	char *to = (char *)binding->address + task->code->times_offset +
		   span->command * sizeof(*times) + skip;

	if (binding->in_engine)
		return hipMemcpyHtoDAsync(to, (char *)times + skip, sizeof(*times) - skip,
					  engine->uploading);
	memcpy(to, (char *)times + skip, sizeof(*times) - skip);
	return hipSuccess;
}

hipError_t hip_times_deliver(struct hip_engine *engine, struct hip_flight *flight)
{
	struct weft_cmd_times *times = (void *)flight->pinned;
	uint64_t anchor_ns;
	hipError_t error;

	if (!flight->nr_spans)
		return hipSuccess;
	/* This stream never waits for a kernel. */
	error = hipEventRecord(engine->anchor, engine->uploading);
	error = error ?: hip_wait_for(engine->anchor, now_ns() + ANCHOR_POLL_NS);
	anchor_ns = now_ns();
	for (uint32_t i = 0; !error && i < flight->nr_spans; i++) {
		const struct hip_span *span = &flight->spans[i];

		times[i] = (struct weft_cmd_times){ 0 };
		if (!span->idle)
			error = time_of(engine, flight, span->begun, anchor_ns, &times[i].start_ns);
		if (!span->idle && !error)
			error = time_of(engine, flight, span->ended, anchor_ns, &times[i].end_ns);
		error = error ?: put(engine, flight->slice->task, span, &times[i]);
	}
	return error ?: hipStreamSynchronize(engine->uploading);
}
