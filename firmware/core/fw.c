// SPDX-License-Identifier: MIT
/* Makes and destroys the firmware and its programs and memory. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/core.h"
#include "core/validate.h"

/* A program's fixed parts, and the allocator's headers and rounding. */
#define PROGRAM_OVERHEAD 512

static int refuse(struct weft_fw_refusal *refusal, int err)
{
	refusal->fault = (struct weft_fault){ .command = WEFT_FAULT_NO_COMMAND };
	if (err == -ENOMEM) {
		refusal->fault.code = WEFT_FAULT_NO_MEMORY;
		snprintf(refusal->why, sizeof(refusal->why), "out of memory");
		return err;
	}
	refusal->fault.code = WEFT_FAULT_ENGINE;
	refusal->fault.value = err;
	snprintf(refusal->why, sizeof(refusal->why), "the engine failed: %s", strerror(-err));
	return -EIO;
}

int weft_fw_adopt(struct weft_engine *engine, const struct weft_fw_options *options,
		  struct weft_fw **out)
{
	struct weft_fw *fw = calloc(1, sizeof(*fw) + engine->depth * sizeof(fw->slices[0]));

	if (!fw)
		return -ENOMEM;
	fw->engine = engine;
	fw->options = *options;
	fw->options.engine = NULL;
	if (!fw->options.job_timeout_ms)
		fw->options.job_timeout_ms = WEFT_FW_JOB_TIMEOUT_MS;
	weft_contest_init(&fw->tenants);
	weft_list_init(&fw->stale);
	weft_list_init(&fw->ended);
	*out = fw;
	return 0;
}

int weft_fw_create(const struct weft_fw_options *options, struct weft_fw **fw,
		   struct weft_fw_refusal *refusal)
{
	struct weft_engine *engine;
	int err = weft_engine_open(options, &engine, refusal);

	if (err)
		return err;
	err = weft_fw_adopt(engine, options, fw);
	if (err) {
		engine->ops->destroy(engine);
		return refuse(refusal, err);
	}
	return 0;
}

void weft_fw_destroy(struct weft_fw *fw)
{
	if (!fw)
		return;
	fw->engine->ops->destroy(fw->engine);
	free(fw);
}

const struct weft_engine_desc *weft_fw_engine(const struct weft_fw *fw)
{
	return &fw->engine->desc;
}

static uint64_t footprint(const struct weft_fw *fw, uint64_t size, uint64_t nr_commands,
			  uint64_t nr_slots)
{
	return PROGRAM_OVERHEAD + nr_slots * sizeof(struct weft_slot_use) + size +
	       nr_commands * (sizeof(struct weft_command) + fw->engine->command_bytes);
}

uint64_t weft_fw_program_bound(const struct weft_fw *fw, uint64_t size)
{
	uint64_t least = sizeof(struct weft_cmd_header) + sizeof(struct weft_cmd_view);

	return footprint(fw, size, size / least, WEFT_CMD_MAX_SLOTS);
}

uint64_t weft_fw_program_footprint(const struct weft_fw_program *program)
{
	return program->footprint;
}

int weft_fw_program_create(struct weft_fw *fw, const void *bytes, size_t size,
			   struct weft_fw_program **out, struct weft_fw_refusal *refusal)
{
	struct weft_fw_program *program = calloc(1, sizeof(*program));
	struct weft_engine *engine = fw->engine;
	int err;

	if (!program)
		return refuse(refusal, -ENOMEM);
	err = weft_code_create(&engine->desc, bytes, size, &program->code, refusal);
	if (err)
		goto free_program;
	err = engine->ops->prepare(engine, program->code, &program->prepared);
	if (err) {
		err = refuse(refusal, err);
		goto destroy_code;
	}
	program->footprint =
		footprint(fw, size, program->code->nr_commands, program->code->nr_slots);
	*out = program;
	return 0;

destroy_code:
	weft_code_destroy(program->code);
free_program:
	free(program);
	return err;
}

void weft_fw_program_destroy(struct weft_fw *fw, struct weft_fw_program *program)
{
	if (!program)
		return;
	fw->engine->ops->release(fw->engine, program->prepared);
	weft_code_destroy(program->code);
	free(program);
}

int weft_fw_program_check(const struct weft_engine_desc *engine, const void *bytes, size_t size,
			  struct weft_fw_refusal *refusal)
{
	struct weft_code *code;
	int err = weft_code_create(engine, bytes, size, &code, refusal);

	if (!err)
		weft_code_destroy(code);
	return err;
}

bool weft_fw_needs_pages(const struct weft_fw *fw)
{
	return fw->engine->ops->map;
}

int weft_fw_memory_map(struct weft_fw *fw, void *data, uint64_t size, struct weft_fw_memory *memory)
{
	*memory = (struct weft_fw_memory){ .address = (uintptr_t)data, .size = size };
	if (!fw->engine->ops->map)
		return 0;
	return fw->engine->ops->map(fw->engine, data, size, &memory->mapping);
}

int weft_fw_memory_alloc(struct weft_fw *fw, uint64_t size, struct weft_fw_memory *memory)
{
	if (!(fw->engine->desc.flags & WEFT_ENGINE_OWN_MEMORY))
		return -ENOTSUP;
	*memory = (struct weft_fw_memory){ .size = size, .in_engine = true };
	return fw->engine->ops->alloc(fw->engine, size, &memory->address);
}

void weft_fw_memory_release(struct weft_fw *fw, struct weft_fw_memory *memory)
{
	if (memory->in_engine)
		fw->engine->ops->free(fw->engine, memory->address);
	else if (fw->engine->ops->unmap)
		fw->engine->ops->unmap(fw->engine, memory->mapping);
}
