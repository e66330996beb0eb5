// SPDX-License-Identifier: MIT
/* Runs the operations of streams and graphs, in as awkward an order as their waits allow. */
#include <stdlib.h>
#include <string.h>

#include "double.h"

/* The GPU's clock counts work and not time, so that no job is late on a slow machine. */
#define OPERATION_NS 2000

static uint64_t clock_ns;

struct double_op *double_push(struct double_queue *queue, const struct double_op *model,
			      const void *args, size_t args_size)
{
	struct double_op *op = double_new(sizeof(*op) + args_size);

	*op = *model;
	if (args_size)
		memcpy(op->args, args, args_size);
	*(queue->first ? &queue->last->next : &queue->first) = op;
	queue->last = op;
	queue->nr_queued++;
	return op;
}

static void run_graph(struct double_graph *graph)
{
	struct double_graph copy = *graph;

	double_run_to(copy.queues,
		      (struct double_point){ copy.origin, copy.queues[copy.origin].nr_queued },
		      false);
	graph->nr_pending--;
}

/* Returns false if the GPU faults. */
static bool work(const struct double_op *op)
{
	if (hip_double.operations_to_fault && !--hip_double.operations_to_fault)
		return false;
	clock_ns += OPERATION_NS + (uint64_t)op->blocks * op->threads + op->size / 16;
	if (op->kind == DOUBLE_KERNEL)
		return double_launch(op->function, op->blocks, op->threads, op->args);

	if (!(op->kind == DOUBLE_DOWNLOAD ? double_is_pinned : double_expose)(op->to, op->size))
		return false;
	if (op->kind == DOUBLE_FILL) {
		memset(op->to, op->value, op->size);
		return true;
	}
	if (!(op->kind == DOUBLE_UPLOAD ? double_is_pinned : double_expose)(op->from, op->size))
		return false;
	memcpy(op->to, op->from, op->size);
	return true;
}

static void run_next(struct double_queue *queue, bool consume)
{
	struct double_op *op = queue->first;

	if (op->kind == DOUBLE_GRAPH)
		run_graph(op->graph);
	else if (op->kind == DOUBLE_MARK && op->stamp)
		*op->stamp = clock_ns;
	else if (op->kind > DOUBLE_WAIT && !hip_double.fault && !work(op))
		hip_double.fault = hipErrorIllegalAddress;
	queue->first = op->next;
	queue->nr_run++;
	if (consume)
		free(op);
}

static bool is_ready(const struct double_queue *queues, uint32_t index)
{
	const struct double_op *op = queues[index].first;

	return op &&
	       (op->kind != DOUBLE_WAIT || queues[op->awaited.queue].nr_run >= op->awaited.count);
}

/*
 * Running only what the goal needs shows up work that nothing waits for. Running every other queue
 * first, from either end, shows up work that waits for too little.
 */
enum order {
	NEEDED_ONLY,
	OTHERS_UPWARDS,
	OTHERS_DOWNWARDS,
	NR_ORDERS
};

static uint32_t choose(const struct double_queue *queues, uint32_t goal, enum order order)
{
	for (uint32_t i = 0; order != NEEDED_ONLY && i < DOUBLE_MAX_QUEUES; i++) {
		uint32_t other = order == OTHERS_UPWARDS ? i : DOUBLE_MAX_QUEUES - 1 - i;

		if (other != goal && is_ready(queues, other))
			return other;
	}
	while (!is_ready(queues, goal))
		goal = queues[goal].first->awaited.queue;
	return goal;
}

void double_run_to(struct double_queue *queues, struct double_point goal, bool consume)
{
	enum order order;

	if (queues[goal.queue].nr_run >= goal.count)
		return;
	order = double_random() % NR_ORDERS;
	while (queues[goal.queue].nr_run < goal.count)
		run_next(&queues[choose(queues, goal.queue, order)], consume);
	double_hide();
}
