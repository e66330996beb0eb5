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

static uint64_t program_of(const struct hip_flight *flight)
{
	return ((const struct hip_program *)flight->slice->task->prepared)->id;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	return (hash ^ hash >> 32 ^ value) * 0x9e3779b97f4a7c15;
}

static uint64_t hash_run(const struct hip_flight *flight)
{
	const struct weft_task *task = flight->slice->task;
	uint64_t hash = mix(mix(program_of(flight), 0), flight->at.command);

	hash = mix(hash, flight->at.progress);
	for (uint32_t i = 0; i < task->code->nr_slots; i++)
		hash = mix(hash, key_address(&task->bindings[i]));
	return hash | 1;
}

static bool matches(const struct hip_graph *graph, const struct hip_flight *flight)
{
	const struct hip_cursor *at = &flight->at;

	if (graph->program != program_of(flight) || graph->limit_ns != flight->limit_ns ||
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
	if (graph->exec)
		(void)hipGraphExecDestroy(graph->exec);
	free(graph->addresses);
	*graph = (struct hip_graph){ 0 };
}

void hip_graphs_clear(struct hip_engine *engine)
{
	for (int i = 0; i < HIP_MAX_GRAPHS; i++)
		forget(&engine->graphs[i]);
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
		.program = program_of(flight),
		.limit_ns = flight->limit_ns,
		.from = flight->at,
		.nr_slots = task->code->nr_slots,
		.addresses = addresses,
	};
	return oldest;
}

/* Runs nothing, and leaves the cursor where it was. Without a graph, the run is launched anew. */
static void capture(struct hip_engine *engine, struct hip_flight *flight, struct hip_graph *graph)
{
	hipStream_t main = engine->lanes[0].stream;
	hipError_t error, ending;
	hipGraph_t nodes = NULL;
	hipGraphExec_t exec;

	if (pthread_mutex_trylock(&engine->memory_lock))
		return;
	error = hipStreamBeginCapture(main, hipStreamCaptureModeThreadLocal);
	if (!error) {
		engine->capturing = true;
		error = hip_run(engine, flight, &graph->nr_launches);
		engine->capturing = false;
		ending = hipStreamEndCapture(main, &nodes);
		error = error ?: ending;
	}
	pthread_mutex_unlock(&engine->memory_lock);
	graph->to = flight->at;
	flight->at = graph->from;

	error = error ?: hipGraphInstantiateWithFlags(&exec, nodes, 0);
	if (nodes)
		(void)hipGraphDestroy(nodes);
	if (error)
		graph->refused = true;
	else
		graph->exec = exec;
}

hipError_t hip_graphs_run(struct hip_engine *engine, struct hip_flight *flight)
{
	/* The events in a graph would give no times. */
	bool may_replay = engine->captures && !flight->slice->task->code->times_slot;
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
