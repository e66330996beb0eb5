/* SPDX-License-Identifier: MIT */
/*
 * The contract between the firmware core and an engine.
 *
 * The core validates programs and regions and decides whose work is next. An engine only cuts a
 * job into slices and runs them. The core never calls one engine from two threads at once, except
 * that alloc, free, map, unmap, prepare and release may overlap any call, so that loading one model
 * does not wait for another's slice. Successive calls may come from different threads.
 */
#ifndef WEFT_FW_ENGINE_H
#define WEFT_FW_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "weft_cmd.h"

/* Sets of types, for an engine's description. */
#define WEFT_TYPES(type) (1u << WEFT_CMD_##type)
#define WEFT_TYPES_MIXED (WEFT_TYPES(U8) | WEFT_TYPES(F16) | WEFT_TYPES(BF16))
#define WEFT_TYPES_BYTE (WEFT_TYPES(U8) | WEFT_TYPES(I8))
#define WEFT_TYPES_REAL (WEFT_TYPES(F32) | WEFT_TYPES(F64))
#define WEFT_TYPES_LONG \
	(WEFT_TYPES_REAL | WEFT_TYPES(I32) | WEFT_TYPES(U32) | WEFT_TYPES(I64) | WEFT_TYPES(U64))
#define WEFT_TYPES_NUMBER                                                                          \
	(WEFT_TYPES_LONG | WEFT_TYPES_BYTE | WEFT_TYPES(U16) | WEFT_TYPES(I16) | WEFT_TYPES(F16) | \
	 WEFT_TYPES(BF16))
#define WEFT_TYPES_ANY (WEFT_TYPES_NUMBER | WEFT_TYPES(BOOL))

/* A validated command. Its pointers are into the firmware's private copy of the program. */
struct weft_command {
	uint16_t kernel;
	uint16_t stream;
	uint16_t nr_views;
	uint16_t nr_waits;
	const struct weft_cmd_view *views;
	const uint32_t *waits;
	const void *params;
};

/* What a program needs of the region in one slot. */
struct weft_slot_use {
	uint64_t size;
	bool written;
};

/* A validated program. It obeys every rule of weft_cmd.h and the engine's description. */
struct weft_code {
	uint32_t nr_commands;
	uint32_t nr_slots;
	uint32_t nr_streams;
	const struct weft_command *commands;
	const struct weft_slot_use *slots;
	uint32_t times_slot; /* as in struct weft_cmd_program */
	uint64_t times_offset;
};

/* The memory in one slot: at least as large as the program needs, and suitably aligned. */
struct weft_binding {
	uintptr_t address;
	bool in_engine; /* from alloc(); otherwise a pointer of the firmware's process */
	void *mapping; /* what map() returned for the memory around a host pointer */
};

#define WEFT_TASK_CURSORS 32

/* A job as the engine sees it. The core zeroes the cursor, and only the engine moves it. */
struct weft_task {
	const struct weft_code *code;
	void *prepared;
	const struct weft_binding *bindings;
	uint32_t command; /* the cursor: all is started once this reaches code->nr_commands */
	uint64_t progress; /* within that command, in the engine's own unit */
	uint32_t cursors[WEFT_TASK_CURSORS]; /* for an engine that advances at several places */
};

/* A bounded piece of one task. */
struct weft_slice {
	struct weft_task *task;
	uint64_t budget_ns; /* engine time to aim for; a slice always makes some progress */
	uint64_t used_ns; /* set by finish() */
	uint64_t stolen_ns; /* of that, time in which the host may have run something else */
	struct weft_fault fault; /* starts as zero; start() or finish() sets it to fail the job */
};

struct weft_engine_options {
	uint32_t threads; /* 0: as many as the affinity mask and the cgroup's cpu.max allow */
	bool nudges; /* nudge() will be called, for which the engine may take over SIGUSR1 */
};

struct weft_engine;

struct weft_engine_ops {
	void (*destroy)(struct weft_engine *engine);

	/* With WEFT_ENGINE_OWN_MEMORY, else NULL. New memory reads as zero. */
	int (*alloc)(struct weft_engine *engine, uint64_t size, uintptr_t *address);
	void (*free)(struct weft_engine *engine, uintptr_t address);

	/* Optional: page-aligned host memory that tasks may bind from now until unmap(). */
	int (*map)(struct weft_engine *engine, void *memory, uint64_t size, void **mapping);
	void (*unmap)(struct weft_engine *engine, void *mapping);

	/* Once per program, with @code alive until release(). Tasks may share what it prepares. */
	int (*prepare)(struct weft_engine *engine, const struct weft_code *code, void **prepared);
	void (*release)(struct weft_engine *engine, void *prepared);

	/*
	 * start() begins the task's next slice and moves its cursor; an engine with no hardware
	 * behind it may do all the work here. finish() blocks until that slice has ended and its
	 * writes are visible. Up to @depth slices, of any tasks, are out at once; they take effect
	 * and are finished in the order started. A task with no commands never reaches the engine.
	 */
	void (*start)(struct weft_engine *engine, struct weft_slice *slice);
	void (*finish)(struct weft_engine *engine, struct weft_slice *slice);

	/* Optional: nothing is runnable, so helpers should stop spinning soon. */
	void (*idle)(struct weft_engine *engine);
	/* Optional, and may overlap any call: see weft_fw_nudge(). */
	void (*nudge)(struct weft_engine *engine, uint32_t patience);
};

struct weft_engine {
	const struct weft_engine_ops *ops;
	struct weft_engine_desc desc;
	uint32_t depth;
	uint32_t command_bytes; /* the most heap that prepare() takes for one command */
	bool lost; /* with WEFT_FAULT_ENGINE: only a new process can use the hardware again */
};

/* Returns 0, or a negative errno with a sentence on the cause in @why. */
typedef int weft_engine_create_fn(const struct weft_engine_options *options,
				  struct weft_engine **engine, char *why, size_t why_size);

weft_engine_create_fn weft_cpu_engine_create;
/* In a plug-in, so only for dlsym(). */
weft_engine_create_fn weft_hip_engine_create;

#endif
