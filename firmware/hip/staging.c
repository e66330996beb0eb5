// SPDX-License-Identifier: MIT
/*
 * Moves inputs and outputs between shared and GPU memory, through a slice's pinned staging.
 *
 * Earlier work may still be using a copy's place on the GPU. So that a large copy need not wait for
 * it, nor hold up later work, it crosses the bus on a stream of its own, to or from the slice's
 * landing area, and only a copy within the GPU takes its turn among the kernels.
 */
#include <string.h>

#include "hip/engine.h"

/* The processor fills one piece while the last crosses the bus. */
#define PIECE_SIZE (1u << 20)
/* Below this, crossing takes no longer than the extra copy. */
#define OVERLAP_SIZE (128u << 10)
#define PIECE_ALIGN 256
#define PIECE_NS 5000
#define BYTES_PER_NS 8

/* The bytes in @view, or 0 unless it is dense. */
static uint64_t dense_size(const struct weft_cmd_view *view)
{
	uint64_t count = 1;

	for (uint32_t axis = view->rank; axis--; count *= view->shape[axis])
		if (view->shape[axis] != 1 && view->strides[axis] != (int64_t)count)
			return 0;
	return count * weft_cmd_type_size(view->type);
}

bool hip_transfer_at(const struct hip_flight *flight, struct hip_transfer *transfer)
{
	const struct weft_task *task = flight->slice->task;
	const struct weft_command *command = &task->code->commands[flight->at.command];
	const struct weft_cmd_view *views = command->views;
	uint64_t done = flight->at.progress;
	char *ends[2];

	if (command->kernel != WEFT_KERNEL_COPY || !dense_size(&views[0]) || !dense_size(&views[1]))
		return false;
	transfer->upload = task->bindings[views[0].slot].in_engine;
	if (transfer->upload == task->bindings[views[1].slot].in_engine)
		return false;
	for (int i = 0; i < 2; i++)
		ends[i] = (char *)task->bindings[views[i].slot].address + views[i].offset + done;
	transfer->shared = ends[transfer->upload];
	transfer->engine = ends[!transfer->upload];
	transfer->size = dense_size(&views[0]) - done;
	return true;
}

bool hip_staging_full(const struct hip_flight *flight)
{
	return flight->staged == HIP_STAGING_SIZE || flight->nr_downloads == HIP_MAX_DOWNLOADS;
}

bool hip_staging_feeds(const struct hip_flight *flight, const struct hip_transfer *transfer)
{
	uintptr_t start = (uintptr_t)transfer->shared, end = start + transfer->size;

	if (!transfer->upload)
		return false;
	for (uint32_t i = 0; i < flight->nr_downloads; i++) {
		uintptr_t to = (uintptr_t)flight->downloads[i].to;

		if (to < end && start < to + flight->downloads[i].size)
			return true;
	}
	return flight->writes_shared;
}

static bool is_computing(struct hip_engine *engine)
{
	for (uint64_t i = engine->nr_finished; i < engine->nr_started; i++)
		if (hip_flight_of(engine, i)->computes && !hip_flight_of(engine, i)->landed)
			return true;
	return false;
}

static hipError_t upload(struct hip_engine *engine, struct hip_flight *flight,
			 const struct hip_transfer *transfer, uint32_t size)
{
	char *pinned = flight->pinned + flight->staged, *landing = flight->landing + flight->staged;
	hipStream_t main = engine->lanes[0].stream;
	hipError_t error;

	memcpy(pinned, transfer->shared, size);
	if (size < OVERLAP_SIZE || !is_computing(engine))
		return hipMemcpyHtoDAsync(transfer->engine, pinned, size, main);
	error = hipMemcpyHtoDAsync(landing, pinned, size, engine->uploading);
	error = error ?: hip_follow(engine, main, engine->uploading);
	return error ?: hipMemcpyDtoDAsync(transfer->engine, landing, size, main);
}

static hipError_t download(struct hip_engine *engine, struct hip_flight *flight,
			   const struct hip_transfer *transfer, uint32_t size)
{
	char *pinned = flight->pinned + flight->staged, *landing = flight->landing + flight->staged;
	hipStream_t main = engine->lanes[0].stream;
	hipError_t error;

	flight->downloads[flight->nr_downloads++] =
		(struct hip_download){ transfer->shared, flight->staged, size };
	if (size < OVERLAP_SIZE)
		return hipMemcpyDtoHAsync(pinned, transfer->engine, size, main);
	flight->delivers = true;
	error = hipMemcpyDtoDAsync(landing, transfer->engine, size, main);
	error = error ?: hip_follow(engine, engine->downloading, main);
	return error ?: hipMemcpyDtoHAsync(pinned, landing, size, engine->downloading);
}

hipError_t hip_staging_start(struct hip_engine *engine, struct hip_flight *flight,
			     const struct hip_transfer *transfer)
{
	uint32_t size = HIP_STAGING_SIZE - flight->staged;
	hipError_t error;

	if (size > PIECE_SIZE)
		size = PIECE_SIZE;
	if (size > transfer->size)
		size = (uint32_t)transfer->size;
	error = (transfer->upload ? upload : download)(engine, flight, transfer, size);

	flight->staged += (size + PIECE_ALIGN - 1) / PIECE_ALIGN * PIECE_ALIGN;
	flight->at.cost_ns += PIECE_NS + size / BYTES_PER_NS;
	flight->at.progress += size;
	if (size == transfer->size) {
		flight->at.command++;
		flight->at.progress = 0;
	}
	return error;
}

void hip_staging_deliver(const struct hip_flight *flight)
{
	for (uint32_t i = 0; i < flight->nr_downloads; i++) {
		const struct hip_download *piece = &flight->downloads[i];

		memcpy(piece->to, flight->pinned + piece->offset, piece->size);
	}
}
