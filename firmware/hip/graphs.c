// SPDX-License-Identifier: MIT
/*
 * Replays runs as graphs, since one graph costs the host far less than its launches.
 *
 * A run's launches follow from its program, its cursor, the slice's limit and the addresses of the
 * engine's memory, so those are the key. Bindings that move make another key, never a stale graph.
 */
#include <stdlib.h>

#include "hip/engine.h"

/* Making a graph costs as much as several runs, so it waits for signs of a loop. */
#define SIGHTINGS 3
#define MIN_LAUNCHES 3

static uintptr_t key_address(const struct weft_binding *binding)
{
	return binding->in_engine ? binding->address : 0;
}

static const struct hip_program *program_of(const struct hip_flight *flight)
{
	return flight->slice->task->prepared;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	return (hash ^ hash >> 32 ^ value) * 0x9e3779b97f4a7c15;
}

static uint64_t hash_run(const struct hip_flight *flight)
{
	const struct weft_task *task = flight->slice->task;
	uint64_t hash = mix(mix(program_of(flight)->id, 0), flight->at.command);

	hash = mix(hash, flight->at.progress);
	for (uint32_t i = 0; i < task->code->nr_slots; i++)
		hash = mix(hash, key_address(&task->bindings[i]));
	return hash | 1;
}

static bool matches(const struct hip_graph *graph, const struct hip_flight *flight)
{
	const struct hip_cursor *at = &flight->at;

	if (graph->program != program_of(flight)->id || graph->limit_ns != flight->limit_ns ||
	    graph->from.command != at->command || graph->from.progress != at->progress ||
	    graph->from.cost_ns != at->cost_ns || graph->from.may_fault != at->may_fault)
		return false;
	for (uint32_t i = 0; i < graph->nr_slots; i++)
		if (graph->addresses[i] != key_address(&flight->slice->task->bindings[i]))
			return false;
	return true;
}

static void forget(struct hip_graph *graph)
{
	HIP_DISCARD(hipGraphExecDestroy, graph->exec);
	free(graph->addresses);
	*graph = (struct hip_graph){ 0 };
}

void hip_graphs_clear(struct hip_engine *engine)
{
	for (int i = 0; i < HIP_MAX_GRAPHS; i++)
		forget(&engine->graphs[i]);
	HIP_DISCARD(hipStreamDestroy, engine->origin);
}

/* The run's entry, perhaps in place of the least recently used, or NULL if there is no room. */
static struct hip_graph *look_up(struct hip_engine *engine, const struct hip_flight *flight)
{
	const struct weft_task *task = flight->slice->task;
	struct hip_graph *oldest = engine->graphs;
	uint64_t hash = hash_run(flight);
	uintptr_t *addresses;

	for (int i = 0; i < HIP_MAX_GRAPHS; i++) {
		struct hip_graph *graph = &engine->graphs[i];

		if (graph->hash == hash && matches(graph, flight))
			return graph;
		if (graph->last_slice < oldest->last_slice)
			oldest = graph;
	}
	/* ROCm lets a graph be destroyed under its own launch. */
	if (oldest->last_slice > engine->nr_finished)
		return NULL;
	addresses = calloc(task->code->nr_slots + 1, sizeof(*addresses));
	if (!addresses)
		return NULL;
	for (uint32_t i = 0; i < task->code->nr_slots; i++)
		addresses[i] = key_address(&task->bindings[i]);
	forget(oldest);
	*oldest = (struct hip_graph){
		.hash = hash,
		.program = program_of(flight)->id,
		.limit_ns = flight->limit_ns,
		.from = flight->at,
		.nr_slots = task->code->nr_slots,
		.addresses = addresses,
	};
	return oldest;
}

/*
 * An application's thread can spoil a capture by synchronising the GPU. Where ending one fails,
 * ROCm leaves its streams capturing until the first is destroyed, so that one is no lane's own.
 */
static hipError_t record(struct hip_engine *engine, struct hip_flight *flight,
			 struct hip_graph *graph, hipGraph_t *nodes)
{
	hipError_t error = engine->origin ? hipSuccess : hip_open_stream(&engine->origin), ending;
	hipStream_t main = engine->lanes[0].stream;

	error = error ?: hipStreamBeginCapture(engine->origin, hipStreamCaptureModeThreadLocal);
	if (error)
		return error;
	engine->lanes[0].stream = engine->origin;
	engine->capturing = true;
	error = hip_run(engine, flight, &graph->nr_launches);
	engine->capturing = false;
	engine->lanes[0].stream = main;

	ending = hipStreamEndCapture(engine->origin, nodes);
	if (ending) {
		(void)hipStreamDestroy(engine->origin);
		engine->origin = NULL;
		*nodes = NULL;
	}
	return error ?: ending;
}

/* Runs nothing, and leaves the cursor where it was. Without a graph, the run is launched anew. */
static void capture(struct hip_engine *engine, struct hip_flight *flight, struct hip_graph *graph)
{
	hipGraph_t nodes = NULL;
	hipGraphExec_t exec;
	hipError_t error;

	if (pthread_mutex_trylock(&engine->memory_lock))
		return;
	error = record(engine, flight, graph, &nodes);
	pthread_mutex_unlock(&engine->memory_lock);
	graph->to = flight->at;
	flight->at = graph->from;

	error = error ?: hipGraphInstantiateWithFlags(&exec, nodes, 0);
	HIP_DISCARD(hipGraphDestroy, nodes);
	if (error)
		graph->refused = true;
	else
		graph->exec = exec;
}

bool hip_graphs_suit(const struct weft_code *code)
{
	/* On a stream that has launched nothing, ROCm may leave an event an old graph's nodes. */
	for (uint32_t i = 0; code->nr_streams > 1 && i < code->nr_commands; i++)
		if (!hip_touches_memory(code->commands[i].views))
			return false;
	/* The events in a graph would give no times. */
	return !code->times_slot;
}

hipError_t hip_graphs_run(struct hip_engine *engine, struct hip_flight *flight)
{
	bool may_replay = engine->captures && program_of(flight)->may_replay;
	struct hip_graph *graph = may_replay ? look_up(engine, flight) : NULL;
	uint32_t nr_launches;

	if (!graph)
		return hip_run(engine, flight, &nr_launches);
	graph->last_slice = engine->nr_started;
	if (graph->sightings < SIGHTINGS)
		graph->sightings++;
	if (!graph->exec && !graph->refused && graph->sightings == SIGHTINGS &&
	    graph->nr_launches >= MIN_LAUNCHES)
		capture(engine, flight, graph);
	if (!graph->exec)
		return hip_run(engine, flight, &graph->nr_launches);
	flight->at = graph->to;
	return hipGraphLaunch(graph->exec, engine->lanes[0].stream);
}
