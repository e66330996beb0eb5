// SPDX-License-Identifier: MIT
/*
 * The scheduler on random commands. A model of an engine runs them before and after, element by
 * element, and objects to any race or undefined overlap. The planner's verifier checks the arena.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <weft/plan.h>

#include "compile/recorder.h"
#include "kselftest_harness.h"

#define MAX_NODES 40
#define MAX_COMMANDS 512
#define MAX_ELEMENTS 256 /* of a tensor */
#define MAX_BLOCKS 128
#define ADDEND 4

struct graph {
	struct weft_scope scope;
	struct weft_recording recording;
	struct weft_cmd_view values[MAX_BLOCKS];
	uint32_t nr_values;
	unsigned int seed;
};

static uint32_t below(struct graph *graph, uint32_t limit)
{
	return (uint32_t)rand_r(&graph->seed) % limit;
}

static uint32_t length_of(const struct weft_cmd_view *view)
{
	return view->shape[0] * view->shape[1];
}

static struct weft_cmd_view new_block(struct graph *graph, uint32_t rows, uint32_t columns)
{
	struct weft_recording *recording = &graph->recording;

	recording->blocks = weft_scope_grow(&graph->scope, recording->blocks, recording->nr_blocks,
					    sizeof(*recording->blocks));
	recording->blocks[recording->nr_blocks].size = 4ull * rows * columns;
	return (struct weft_cmd_view){ 0, recording->nr_blocks++, WEFT_CMD_I32,	 2,
				       0, { rows, columns },	  { columns, 1 } };
}

/* A command's flops are its identity. */
static void emit(struct graph *graph, uint16_t kernel, const struct weft_cmd_view *views,
		 uint16_t count)
{
	struct weft_recording *recording = &graph->recording;
	uint32_t size = (uint32_t)(sizeof(struct weft_cmd_header) + count * sizeof(*views));
	struct weft_cmd_header *header = weft_scope_alloc(&graph->scope, size, 1);
	size_t index = recording->nr_commands++;

	*header = (struct weft_cmd_header){ size, kernel, .nr_views = count };
	memcpy(header + 1, views, count * sizeof(*views));
	recording->commands = weft_scope_grow(&graph->scope, recording->commands, index,
					      sizeof(*recording->commands));
	recording->commands[index] =
		(struct weft_recorded){ header, .cost = { (double)index + 1, .work = 1 } };
}

static struct weft_cmd_view pick(struct graph *graph)
{
	uint32_t reach = below(graph, 4) ? MIN(graph->nr_values, 3) : graph->nr_values;

	return graph->values[graph->nr_values - 1 - below(graph, reach)];
}

/* A value with the length of @like on the axes in @mask, or else @like itself. */
static struct weft_cmd_view pick_like(struct graph *graph, const struct weft_cmd_view *like,
				      int mask)
{
	for (int attempt = 0; attempt < 8; attempt++) {
		struct weft_cmd_view view = pick(graph);

		if ((!(mask & 1) || view.shape[0] == like->shape[0]) &&
		    (!(mask & 2) || view.shape[1] == like->shape[1]) && view.slot != like->slot)
			return view;
	}
	return *like;
}

static struct weft_cmd_view add_view(struct graph *graph, struct weft_cmd_view view)
{
	int axis = (int)below(graph, 2);
	uint32_t half = view.shape[axis] / 2, choice = below(graph, 5);

	if (choice < 2 && half)
		weft_view_slice(&view, axis, choice ? half : 0, half, 1);
	else if (choice == 2)
		weft_view_slice(&view, axis, view.shape[axis] - 1, view.shape[axis], -1);
	else if (choice == 3)
		weft_view_transpose(&view, (uint32_t[]){ 1, 0 });
	else
		weft_view_reshape(&view, &(struct weft_cmd_view){
						 .rank = 2, .shape = { 1, length_of(&view) } });
	return view;
}

static struct weft_cmd_view add_concat(struct graph *graph, struct weft_cmd_view first)
{
	int axis = (int)below(graph, 2);
	struct weft_cmd_view parts[] = { pick_like(graph, &first, 2 >> axis), first }, out = first;

	out.shape[axis] += parts[0].shape[axis];
	if (length_of(&out) > MAX_ELEMENTS)
		return first;
	out = new_block(graph, out.shape[0], out.shape[1]);
	for (int i = 0; i < 2; i++) {
		struct weft_cmd_view views[] = { out, parts[i] };

		weft_view_slice(views, axis, i ? parts[0].shape[axis] : 0, parts[i].shape[axis], 1);
		emit(graph, WEFT_KERNEL_COPY, views, 2);
	}
	return out;
}

static struct weft_cmd_view add_node(struct graph *graph)
{
	struct weft_cmd_view views[ADDEND + 1] = { { 0 }, pick(graph) };
	uint32_t choice = below(graph, 10), rows = 1u << below(graph, 2);

	if (choice < 2)
		return add_view(graph, views[1]);
	if (choice < 4)
		return add_concat(graph, views[1]);
	if (choice < 7) {
		views[0] = new_block(graph, rows, 8u << below(graph, 3));
		views[2] = pick(graph);
		views[ADDEND] = pick_like(graph, views, 3);
		if (views[ADDEND].slot == views->slot)
			views[ADDEND] = (struct weft_cmd_view){ 0 };
		emit(graph, WEFT_KERNEL_MATMUL, views, ADDEND + 1);
		return views[0];
	}
	views[0] = new_block(graph, views[1].shape[0], views[1].shape[1]);
	views[2] = pick_like(graph, &views[1], 3);
	if (choice < 9) {
		emit(graph, WEFT_KERNEL_EXPR, views, 3);
		return views[0];
	}
	emit(graph, WEFT_KERNEL_COPY, views, 2);
	views[1] = pick(graph);
	emit(graph, WEFT_KERNEL_SCATTER, views, 2);
	return views[0];
}

/* Inputs are in slot 1, each at its block's place, and outputs likewise in slot 2. */
static void make_graph(struct graph *graph, unsigned int seed)
{
	uint32_t nr_nodes;

	*graph = (struct graph){ .seed = seed };
	nr_nodes = 1 + below(graph, MAX_NODES);
	for (uint32_t i = 0; i < 2 + nr_nodes; i++) {
		uint32_t block = graph->recording.nr_blocks;
		struct weft_cmd_view value = i < 2 ? new_block(graph, 2, 16) : add_node(graph);
		struct weft_home home = { 4ull * MAX_ELEMENTS * block, i < 2 ? 1 : 2,
					  .donated = i < 2 && below(graph, 2) };

		graph->values[graph->nr_values++] = value;
		if (value.slot == block && (i < 2 || !below(graph, 8)))
			graph->recording.blocks[block].home = home;
	}
}

static void schedule_recorder(void *recorder)
{
	weft_schedule(recorder);
}

static int schedule(struct graph *graph, struct weft_limits limits)
{
	static const struct weft_engine_desc engine;
	static const struct weft_ir ir;
	struct weft_record_options options = { .ir = &ir, .engine = &engine, .limits = limits };

	return weft_scope_run(
		&graph->scope, schedule_recorder,
		&(struct weft_recorder){ &graph->scope, &options, &graph->recording });
}

/* Commands are counted from 1 here, so that 0 is none. */
struct cell {
	uint64_t value;
	uint16_t writer, readers[WEFT_CMD_MAX_STREAMS];
};

struct machine {
	struct cell memory[3][MAX_BLOCKS * MAX_ELEMENTS];
	uint64_t seen[MAX_COMMANDS]; /* by identity: a hash of all that a command read */
	uint16_t clocks[MAX_COMMANDS + 1][WEFT_CMD_MAX_STREAMS], streams[MAX_COMMANDS + 1];
	const char *fault;
};

static struct cell *cell_of(struct machine *machine, const struct weft_recording *recording,
			    const struct weft_cmd_view *view, uint32_t i)
{
	const struct weft_block *block = &recording->blocks[view->slot];
	uint64_t start = (block->home.slot ? block->home.offset : block->offset) + view->offset;

	return &machine->memory[block->home.slot][start / 4] +
	       i / view->shape[1] * view->strides[0] + i % view->shape[1] * view->strides[1];
}

static void check_finished(struct machine *machine, uint16_t now, uint16_t other)
{
	if (other > machine->clocks[now][machine->streams[other]])
		machine->fault = "a race";
}

static void start_command(struct machine *machine, const struct weft_recorded *command,
			  uint16_t now)
{
	uint16_t stream = machine->streams[now] = command->header->stream, previous = now - 1;
	uint16_t *clock = machine->clocks[now];

	while (previous && machine->streams[previous] != stream)
		previous--;
	memcpy(clock, machine->clocks[previous], sizeof(machine->clocks[0]));
	for (uint32_t i = 0; i < command->nr_waits; i++) {
		uint32_t wait = command->waits[i] + 1, there = machine->streams[wait];

		for (uint32_t j = 0; j < command->nr_waits; j++)
			if (j != i && machine->clocks[command->waits[j] + 1][there] >= wait)
				machine->fault = "a wait that another implies";
		if (wait >= now || machine->clocks[previous][there] >= wait)
			machine->fault = "a wait that its stream implies";
		for (int s = 0; s < WEFT_CMD_MAX_STREAMS; s++)
			clock[s] = MAX(clock[s], machine->clocks[wait][s]);
	}
	clock[stream] = now;
}

static void run_command(struct machine *machine, const struct weft_recording *recording,
			uint16_t now)
{
	const struct weft_recorded *command = &recording->commands[now - 1];
	const struct weft_cmd_view *views = weft_recorded_views(command);
	uint32_t kernel = command->header->kernel, stream = command->header->stream;
	uint64_t hash = (uint64_t)command->cost.flops, copied[MAX_ELEMENTS];

	start_command(machine, command, now);
	for (uint32_t v = kernel != WEFT_KERNEL_SCATTER; v < command->header->nr_views; v++) {
		bool may_be_output = kernel == WEFT_KERNEL_EXPR || v == ADDEND || !v;

		for (uint32_t i = 0; i < length_of(&views[v]); i++) {
			struct cell *cell = cell_of(machine, recording, &views[v], i);

			check_finished(machine, now, cell->writer);
			if (!may_be_output || cell != cell_of(machine, recording, views, i))
				cell->readers[stream] = now;
			hash = weft_hash(hash, copied[i] = cell->value);
		}
	}
	if (kernel != WEFT_KERNEL_COPY)
		machine->seen[(size_t)command->cost.flops] = command->cost.flops ? hash : 0;
	for (uint32_t i = 0; i < length_of(views); i++) {
		struct cell *cell = cell_of(machine, recording, views, i);

		check_finished(machine, now, cell->writer);
		for (int s = 0; s < WEFT_CMD_MAX_STREAMS; s++)
			check_finished(machine, now, cell->readers[s]);
		if (cell->readers[stream] == now)
			machine->fault = "an overlap with no defined result";
		cell->value = kernel == WEFT_KERNEL_COPY ? copied[i] : weft_hash(hash, i);
		cell->writer = now;
	}
}

static void run(struct machine *machine, const struct weft_recording *recording)
{
	for (int slot = 0; slot < 3; slot++)
		for (uint32_t i = 0; i < recording->nr_blocks * MAX_ELEMENTS; i++)
			machine->memory[slot][i] = (struct cell){ slot == 1 ? i : 0 };
	memset(machine->seen, 0, sizeof(machine->seen));
	machine->fault = NULL;
	for (size_t i = 0; i < recording->nr_commands; i++) {
		struct weft_cmd_view *out = weft_recorded_views(&recording->commands[i]);

		/* Poison is a vector. */
		if (out->rank == 1)
			weft_view_insert(out, 0, 1);
		run_command(machine, recording, (uint16_t)(i + 1));
	}
}

/* States the arena to the planner again, with the uses that the commands really make. */
static int verify(const struct machine *machine, const struct weft_recording *recording)
{
	uint64_t offsets[MAX_COMMANDS];
	struct weft_plan *plan = NULL;
	int err = weft_plan_create(&plan);

	for (size_t i = 0; i < recording->nr_commands; i++)
		err |= weft_plan_add_step(plan, recording->commands[i].header->stream,
					  recording->commands[i].waits,
					  recording->commands[i].nr_waits, NULL);
	for (uint32_t i = 0; i < recording->nr_extents; i++) {
		const struct weft_extent *extent = &recording->extents[i];
		const struct cell *first = &machine->memory[0][extent->offset / 4];

		offsets[i] = extent->offset;
		err |= weft_plan_add_buffer(plan, extent->size, 64, NULL);
		for (uint32_t step = extent->lower; step < extent->upper; step++) {
			const struct weft_recorded *command = &recording->commands[step];
			const struct weft_cmd_view *views = weft_recorded_views(command);
			bool used = false;

			for (uint32_t v = 0; v < command->header->nr_views; v++) {
				for (uint32_t j = 0; j < length_of(&views[v]); j += 8) {
					const struct cell *cell = cell_of((struct machine *)machine,
									  recording, &views[v], j);

					used |= cell >= first && cell < first + extent->size / 4;
				}
			}
			err |= used ? weft_plan_add_use(plan, i, step) : 0;
		}
	}
	err |= weft_plan_verify(plan, offsets, recording->arena_size);
	weft_plan_release(plan);
	return err;
}

TEST(random_graphs_compute_the_same_with_no_race_and_no_needless_wait)
{
	static struct machine before, after;
	static struct graph emitted, graph;
	size_t nr_elided = 0, nr_in_place = 0, nr_waits = 0;

	for (unsigned int seed = 0; seed < 1200; seed++) {
		struct weft_limits limits = { .max_streams = 1 + seed % 4,
					      .poison = seed % 8 == 4 };
		const struct weft_recording *recording = &graph.recording;

		make_graph(&emitted, seed / 4);
		for (uint32_t i = 0; i < emitted.recording.nr_blocks; i++)
			emitted.recording.blocks[i].offset = 4ull * MAX_ELEMENTS * i;
		if (seed % 4 == 0)
			run(&before, &emitted.recording);
		ASSERT_EQ(before.fault, NULL);

		make_graph(&graph, seed / 4);
		ASSERT_EQ(schedule(&graph, limits), 0);
		run(&after, recording);
		ASSERT_EQ(after.fault, NULL) TH_LOG("seed %u: %s", seed, after.fault);
		ASSERT_EQ(memcmp(before.seen, after.seen, sizeof(after.seen)), 0)
		TH_LOG("seed %u", seed);
		for (uint32_t i = 0; i < recording->nr_blocks * MAX_ELEMENTS; i++) {
			ASSERT_EQ(before.memory[2][i].value, after.memory[2][i].value);
			ASSERT_TRUE(emitted.recording.blocks[i / MAX_ELEMENTS].home.donated ||
				    !after.memory[1][i].writer);
		}
		ASSERT_EQ(verify(&after, recording), 0)
		TH_LOG("seed %u: %s", seed, weft_last_error());
		ASSERT_LE(recording->nr_streams, limits.max_streams);
		ASSERT_LE(recording->lower_bound, recording->arena_size);

		nr_elided +=
			limits.poison ? 0 : emitted.recording.nr_commands - recording->nr_commands;
		for (uint32_t i = 0; i < recording->nr_blocks; i++)
			nr_in_place += !!recording->blocks[i].overwrites;
		for (size_t i = 0; i < recording->nr_commands; i++)
			nr_waits += recording->commands[i].nr_waits;
		weft_arena_free(&emitted.scope.arena);
		weft_arena_free(&graph.scope.arena);
	}
	EXPECT_GT(nr_elided, 1000);
	EXPECT_GT(nr_in_place, 300);
	EXPECT_GT(nr_waits, 1000);
}

/* Each of its nodes joins a new branch to a running result, and every tenth reads the first. */
TEST(a_hundred_thousand_commands_reach_the_lower_bound)
{
	static struct graph graph;

	for (uint32_t nr_streams = 1; nr_streams <= 2; nr_streams++) {
		struct weft_cmd_view first, views[3];

		graph = (struct graph){ 0 };
		views[0] = first = new_block(&graph, 1, 16);
		emit(&graph, WEFT_KERNEL_EXPR, views, 1);
		for (int i = 0; i < 50000; i++) {
			struct weft_cmd_view branch[] = { new_block(&graph, 1, 16), views[0] };

			emit(&graph, WEFT_KERNEL_MATMUL, branch, 2);
			views[1] = branch[0];
			views[2] = i % 10 ? views[0] : first;
			views[0] = new_block(&graph, 1, 16);
			emit(&graph, WEFT_KERNEL_MATMUL, views, 3);
		}
		ASSERT_EQ(schedule(&graph, (struct weft_limits){ .max_streams = nr_streams }), 0);
		EXPECT_EQ(graph.recording.arena_size, 4 * 64);
		weft_arena_free(&graph.scope.arena);
	}
}

TEST_HARNESS_MAIN
