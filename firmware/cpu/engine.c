// SPDX-License-Identifier: MIT
/* The CPU engine: plans each command once, and runs its tiles until a slice's time is up. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "cpu/arch.h"
#include "cpu/engine.h"
#include "cpu/escape.h"
#include "cpu/pool.h"

/* Work of less than this is not worth another thread, nor a look at the clock. */
#define SMALL_NS 6000
/* Bounds on the work that a thread takes at once. */
#define MIN_GRAIN_NS 1500
#define MAX_GRAIN_NS 250000
/* What a command costs beyond its tiles. */
#define COMMAND_NS 30
#define PLAN_ALIGN _Alignof(max_align_t)

_Static_assert(POOL_MAX_RANGES <= WEFT_TASK_CURSORS, "a task must hold the pool's place");

static const struct {
	uint32_t types;
	const struct cpu_kernel *kernel;
	const struct cpu_kernel *not_f32; /* if set, it takes the outputs of other types */
} kernels[WEFT_NR_KERNELS] = {
	[WEFT_KERNEL_COPY] = { WEFT_TYPES_ANY, &weft_cpu_copy },
	[WEFT_KERNEL_EXPR] = { WEFT_TYPES_ANY, &weft_cpu_expr },
	[WEFT_KERNEL_REDUCE] = { WEFT_TYPES_ANY, &weft_cpu_reduce },
	[WEFT_KERNEL_GATHER] = { WEFT_TYPES_ANY, &weft_cpu_gather },
	[WEFT_KERNEL_PACK] = { WEFT_TYPES_LONG | WEFT_TYPES_BYTE | WEFT_TYPES_MIXED, &weft_cpu_pack,
			       &weft_cpu_pack_any },
	[WEFT_KERNEL_MATMUL] = { WEFT_TYPES_LONG, &weft_cpu_matmul, &weft_cpu_scalar_matmul },
	[WEFT_KERNEL_CONV] = { WEFT_TYPES_REAL, &weft_cpu_conv, &weft_cpu_scalar_conv },
	[WEFT_KERNEL_DEPTHWISE] = { WEFT_TYPES(F32), &weft_cpu_depthwise },
	[WEFT_KERNEL_POOL] = { WEFT_TYPES_REAL, &weft_cpu_pooling, &weft_cpu_scalar_pooling },
	[WEFT_KERNEL_SOFTMAX] = { WEFT_TYPES_REAL, &weft_cpu_softmax, &weft_cpu_scalar_softmax },
	[WEFT_KERNEL_NORM] = { WEFT_TYPES_REAL, &weft_cpu_norm, &weft_cpu_scalar_norm },
	[WEFT_KERNEL_ATTENTION] = { WEFT_TYPES(F32), &weft_cpu_attention },
	[WEFT_KERNEL_SCATTER] = { WEFT_TYPES_ANY, &weft_cpu_scatter },
	[WEFT_KERNEL_SCAN] = { WEFT_TYPES_NUMBER, &weft_cpu_scan },
	[WEFT_KERNEL_SORT] = { WEFT_TYPES_ANY, &weft_cpu_sort },
	[WEFT_KERNEL_SUPPRESS] = { WEFT_TYPES(F32), &weft_cpu_suppress },
	[WEFT_KERNEL_QMATMUL] = { WEFT_TYPES_BYTE, &weft_cpu_qmatmul },
	[WEFT_KERNEL_QCONV] = { WEFT_TYPES_BYTE, &weft_cpu_qconv },
	[WEFT_KERNEL_WINOGRAD] = { WEFT_TYPES(F32), &weft_cpu_winograd },
	[WEFT_KERNEL_MIXED_MATMUL] = { WEFT_TYPES_MIXED, &weft_cpu_mixed_matmul },
};

struct worker {
	void *scratch;
	struct weft_fault fault; /* its first in this command */
	uint64_t fault_tile;
	uint64_t serial; /* of the dispatch that @kept belongs to */
	uint64_t kept;
	struct cpu_escape escape;
} LINE_ALIGNED;

struct cpu_engine {
	struct weft_engine base;
	struct cpu_machine machine;
	struct cpu_pool *pool;
	bool takes_nudges;
	uint64_t serial LINE_ALIGNED;
	const struct weft_task *latest; /* only ever compared */
	struct worker workers[];
};

/* The command that is running. */
struct dispatch {
	struct weft_cmd_times *times; /* of each worker, or NULL */
	struct cpu_engine *engine;
	const struct cpu_op *op;
	uint64_t serial;
	uint64_t first;
	uintptr_t bases[WEFT_CMD_MAX_VIEWS];
};

static struct cpu_engine *to_cpu(struct weft_engine *engine)
{
	return (struct cpu_engine *)engine;
}

static size_t plan_align(size_t size)
{
	return div_up(size, PLAN_ALIGN) * PLAN_ALIGN;
}

static bool view_is_empty(const struct weft_cmd_view *view)
{
	for (uint32_t axis = 0; axis < view->rank; axis++) {
		if (!view->shape[axis])
			return true;
	}
	return false;
}

static uint32_t command_bytes(void)
{
	size_t largest = 0;

	for (uint32_t i = 0; i < WEFT_NR_KERNELS; i++) {
		largest = max_u64(largest, kernels[i].kernel->plan_size);
		if (kernels[i].not_f32)
			largest = max_u64(largest, kernels[i].not_f32->plan_size);
	}
	return sizeof(struct cpu_op) + plan_align(largest);
}

static const struct cpu_kernel *kernel_for(const struct weft_command *command)
{
	if (command->kernel == WEFT_KERNEL_MATMUL && weft_cpu_matmul_streams(command))
		return &weft_cpu_mixed_matmul;
	if (command->kernel == WEFT_KERNEL_DEPTHWISE && weft_cpu_depthwise_slides(command))
		return &weft_cpu_slide;
	if (command->views[0].type != WEFT_CMD_F32 && kernels[command->kernel].not_f32)
		return kernels[command->kernel].not_f32;
	return kernels[command->kernel].kernel;
}

/* What is prepared is one allocation: an op per command, and then their plans. */
static int cpu_prepare(struct weft_engine *engine, const struct weft_code *code, void **prepared)
{
	size_t used = plan_align(code->nr_commands * sizeof(struct cpu_op)), size = used;
	struct cpu_op *ops;

	for (uint32_t i = 0; i < code->nr_commands; i++)
		size += plan_align(kernel_for(&code->commands[i])->plan_size);
	ops = calloc(1, max_u64(size, 1));
	if (!ops)
		return -ENOMEM;

	for (uint32_t i = 0; i < code->nr_commands; i++) {
		const struct weft_command *command = &code->commands[i];
		const struct cpu_kernel *kernel = kernel_for(command);

		if (view_is_empty(&command->views[0]))
			continue;
		ops[i] = (struct cpu_op){
			.kernel = kernel,
			.machine = &to_cpu(engine)->machine,
			.views = command->views,
			.params = command->params,
			.nr_views = command->nr_views,
			.plan = (char *)ops + used,
		};
		used += plan_align(kernel->plan_size);
		kernel->plan(&ops[i]);
		ops[i].tile_ns = clamp_u64(ops[i].tile_ns, 1, MAX_GRAIN_NS);
	}
	*prepared = ops;
	return 0;
}

static void cpu_release(struct weft_engine *engine, void *prepared)
{
	free(prepared);
}

static void run_tiles(void *context, uint32_t index, uint32_t first, uint32_t count)
{
	const struct dispatch *dispatch = context;
	const struct cpu_kernel *kernel = dispatch->op->kernel;
	struct worker *worker = &dispatch->engine->workers[index];
	struct cpu_call call = {
		.op = dispatch->op,
		.bases = dispatch->bases,
		.first = dispatch->first + first,
		.end = dispatch->first + first + count,
		.scratch = worker->scratch,
		.kept = &worker->kept,
	};

	if (worker->serial != dispatch->serial) {
		worker->serial = dispatch->serial;
		worker->kept = UINT64_MAX;
	}
	if (dispatch->times && !dispatch->times[index].start_ns)
		dispatch->times[index].start_ns = host_now_ns();
	if (kernel->flush_denormals)
		fp_flush(true);
	if (!dispatch->engine->takes_nudges) {
		kernel->run(&call);
	} else if (!weft_cpu_escape_run(&worker->escape, kernel->run, &call)) {
		call.fault = (struct weft_fault){ WEFT_FAULT_TIMEOUT };
		/* It may have claimed to keep what it had not yet written. */
		worker->kept = UINT64_MAX;
	}
	if (kernel->flush_denormals)
		fp_flush(false);
	if (dispatch->times)
		dispatch->times[index].end_ns = host_now_ns();

	if (call.fault.code && !worker->fault.code) {
		worker->fault = call.fault;
		worker->fault_tile = dispatch->first + first;
	}
}

/* Takes the fault of the earliest tile, which is the one that a single thread would meet. */
static void collect_fault(struct cpu_engine *engine, uint32_t nr_workers, struct weft_slice *slice)
{
	uint64_t earliest = UINT64_MAX;

	for (struct worker *worker = engine->workers; nr_workers--; worker++) {
		if (!worker->fault.code)
			continue;
		if (worker->fault_tile < earliest) {
			earliest = worker->fault_tile;
			slice->fault = worker->fault;
			slice->fault.command = slice->task->command;
		}
		worker->fault.code = WEFT_FAULT_NONE;
	}
}

/* The records of the task's command, which are cleared if it has not begun. */
static struct weft_cmd_times *open_times(const struct weft_engine *engine,
					 const struct weft_task *task)
{
	struct weft_cmd_times *times =
		(void *)(task->bindings[task->code->times_slot].address + task->code->times_offset);

	times += (size_t)task->command * engine->desc.nr_lanes;
	if (!task->progress)
		memset(times, 0, engine->desc.nr_lanes * sizeof(*times));
	return times;
}

/* Runs some or all of what is left of the task's command. Returns a guess at the time taken. */
static uint64_t run_command(struct cpu_engine *engine, struct weft_slice *slice,
			    const struct cpu_op *op, struct weft_cmd_times *times,
			    uint64_t deadline_ns)
{
	struct weft_task *task = slice->task;
	/* The pool takes a window of tiles at a time, and finishes it before the next. */
	uint64_t done = task->progress % POOL_MAX_TILES, first = task->progress - done;
	uint64_t count = min_u64(op->nr_tiles - first, POOL_MAX_TILES);
	struct dispatch dispatch;

	dispatch.times = times;
	dispatch.engine = engine;
	dispatch.op = op;
	/* What the scratch keeps outlasts a slice, unless another command has come between. */
	if (!task->progress || task != engine->latest)
		engine->serial++;
	engine->latest = task;
	dispatch.serial = engine->serial;
	dispatch.first = first;
	for (uint32_t i = 0; i < op->nr_views; i++) {
		const struct weft_cmd_view *view = &op->views[i];

		dispatch.bases[i] = task->bindings[view->slot].address + view->offset;
	}

	if (!done && (count == 1 || count * op->tile_ns <= min_u64(SMALL_NS, slice->budget_ns))) {
		run_tiles(&dispatch, 0, 0, count);
		collect_fault(engine, 1, slice);
	} else {
		uint64_t grain_ns = min_u64(MAX_GRAIN_NS, slice->budget_ns / 2);
		uint32_t group = max_u64(op->tile_group, 1);
		const struct pool_work work = {
			.run = run_tiles,
			.context = &dispatch,
			.nr_tiles = count,
			.in_order = op->kernel->can_fault,
			.cursors = task->cursors,
			.resume = done,
			.min_grain = div_up(MIN_GRAIN_NS, op->tile_ns * group) * group,
			.max_grain = max_u64(grain_ns / (op->tile_ns * group), 1) * group,
			.deadline_ns = deadline_ns,
		};

		count = weft_cpu_pool_run(engine->pool, &work);
		collect_fault(engine, engine->base.desc.nr_units, slice);
	}
	task->progress += count;
	return count * op->tile_ns;
}

/* Commands run in buffer order, which satisfies every stream and wait. */
static void cpu_start(struct weft_engine *engine, struct weft_slice *slice)
{
	struct weft_task *task = slice->task;
	const struct cpu_op *ops = task->prepared;
	/* Most jobs end in their first slice, so that one is spared the system calls. */
	const bool first = !task->command && !task->progress;
	uint64_t ran_ns = first ? slice->budget_ns : host_thread_ns();
	uint64_t start = host_now_ns(), unclocked_ns = 0;
	uint64_t deadline = start + min_u64(slice->budget_ns, UINT64_MAX - start);
	struct fp_state caller;

	fp_enter(&caller);
	while (task->command < task->code->nr_commands && !slice->fault.code) {
		const struct cpu_op *op = &ops[task->command];
		struct weft_cmd_times *times =
			task->code->times_slot ? open_times(engine, task) : NULL;

		if (op->nr_tiles)
			unclocked_ns += run_command(to_cpu(engine), slice, op, times, deadline);
		unclocked_ns += COMMAND_NS;
		if (task->progress == op->nr_tiles) {
			task->command++;
			task->progress = 0;
		}
		if (task->progress || unclocked_ns >= min_u64(SMALL_NS, slice->budget_ns)) {
			if (host_now_ns() >= deadline)
				break;
			unclocked_ns = 0;
		}
	}
	fp_leave(&caller);
	slice->used_ns = host_now_ns() - start;
	if (!first)
		ran_ns = host_thread_ns() - ran_ns;
	slice->stolen_ns = slice->used_ns - min_u64(slice->used_ns, ran_ns);
}

/* start() has done it all. */
static void cpu_finish(struct weft_engine *engine, struct weft_slice *slice)
{
}

static void cpu_idle(struct weft_engine *engine)
{
	weft_cpu_pool_rest(to_cpu(engine)->pool);
}

static void cpu_nudge(struct weft_engine *engine, uint32_t patience)
{
	for (uint32_t i = 0; i < engine->desc.nr_units; i++)
		weft_cpu_escape_nudge(&to_cpu(engine)->workers[i].escape, patience);
}

static void cpu_destroy(struct weft_engine *base)
{
	struct cpu_engine *engine = to_cpu(base);

	if (engine->pool)
		weft_cpu_pool_destroy(engine->pool);
	for (uint32_t i = 0; i < base->desc.nr_units; i++)
		free(engine->workers[i].scratch);
	free(engine);
}

static const struct weft_engine_ops cpu_ops = {
	.destroy = cpu_destroy,
	.prepare = cpu_prepare,
	.release = cpu_release,
	.start = cpu_start,
	.finish = cpu_finish,
	.idle = cpu_idle,
	.nudge = cpu_nudge,
};

static void describe(struct weft_engine_desc *desc, const struct cpu_variant *variant,
		     uint32_t nr_threads)
{
	*desc = (struct weft_engine_desc){
		.name = "cpu",
		.cmd_version = WEFT_CMD_VERSION,
		.flags = WEFT_ENGINE_FAST_BYTES,
		.nr_units = nr_threads,
		.nr_lanes = nr_threads,
		.panel_width = variant->panel,
		.byte_depth = QUAD,
		/* Keys that come in the worst order then take a few milliseconds a tile. */
		.select_span = 1u << 16,
		.max_head_size = CPU_MAX_HEAD_SIZE,
		/* A quarter of a second of one core at its best. */
		.job_mflop = variant->flop_per_ns * 250,
	};
	snprintf(desc->target, sizeof(desc->target), "%s", variant->name);
	for (uint32_t i = 0; i < WEFT_NR_KERNELS; i++)
		desc->types[i] = kernels[i].types;
}

int weft_cpu_engine_create_for(const struct cpu_machine *machine,
			       const struct weft_engine_options *options,
			       struct weft_engine **result, char *why, size_t why_size)
{
	uint32_t nr_threads = options->threads ?: min_u64(weft_cpu_count(), POOL_MAX_THREADS);
	size_t size = sizeof(struct cpu_engine) + nr_threads * sizeof(struct worker);
	struct cpu_engine *engine;
	int err = -ENOMEM;

	if (nr_threads > POOL_MAX_THREADS) {
		snprintf(why, why_size, "the CPU engine takes at most %u threads, not %u",
			 POOL_MAX_THREADS, nr_threads);
		return -EINVAL;
	}
	engine = aligned_alloc(CACHE_LINE, size);
	if (!engine)
		goto err_explain;
	memset(engine, 0, size);
	engine->base.ops = &cpu_ops;
	engine->base.depth = 1;
	engine->base.command_bytes = command_bytes();
	engine->machine = *machine;
	engine->takes_nudges = options->nudges;
	describe(&engine->base.desc, machine->variant, nr_threads);

	for (uint32_t i = 0; i < nr_threads; i++) {
		engine->workers[i].scratch = aligned_alloc(CACHE_LINE, CPU_SCRATCH_SIZE);
		if (!engine->workers[i].scratch)
			goto err_destroy;
	}
	err = options->nudges ? weft_cpu_escape_enable() : 0;
	if (!err)
		err = weft_cpu_pool_create(nr_threads, &engine->pool);
	if (err)
		goto err_destroy;
	*result = &engine->base;
	return 0;

err_destroy:
	cpu_destroy(&engine->base);
err_explain:
	snprintf(why, why_size, "cannot start the CPU engine with %u threads: %s", nr_threads,
		 strerror(-err));
	return err;
}

int weft_cpu_engine_create(const struct weft_engine_options *options, struct weft_engine **engine,
			   char *why, size_t why_size)
{
	const struct cpu_variant *variants[ARCH_MAX_VARIANTS];
	struct cpu_machine machine = { .caches = weft_cpu_caches() };

	arch_variants(variants);
	machine.variant = variants[0];
	return weft_cpu_engine_create_for(&machine, options, engine, why, why_size);
}
