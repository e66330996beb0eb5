// SPDX-License-Identifier: MIT
/* Builds a job: its regions, checked against what the program needs, and what it waits for. */
#include "core/core.h"

size_t weft_fw_job_size(uint32_t nr_regions, uint32_t max_waits)
{
	return sizeof(struct weft_fw_job) + nr_regions * sizeof(struct weft_binding) +
	       max_waits * sizeof(struct weft_edge);
}

void weft_fw_job_fail(struct weft_fw_job *job, const struct weft_fault *fault)
{
	if (!job->result.fault.code)
		job->result.fault = *fault;
}

struct weft_fw_job *weft_fw_job_init(void *storage, const struct weft_fw_program *program,
				     uint32_t nr_regions, void *owner)
{
	static const struct weft_code no_code;
	const struct weft_code *code = program ? program->code : &no_code;
	struct weft_fw_job *job = storage;

	*job = (struct weft_fw_job){
		.result = { .owner = owner, .fault.command = WEFT_FAULT_NO_COMMAND },
		.task = { code, program ? program->prepared : NULL, job->bindings },
		.nr_regions = nr_regions,
		.all_started = !code->nr_commands,
	};
	weft_list_init(&job->dependants);
	if (nr_regions != code->nr_slots)
		weft_job_fail(job, WEFT_FAULT_REGION, WEFT_FAULT_NO_COMMAND,
			      nr_regions < code->nr_slots ? nr_regions : code->nr_slots);
	return job;
}

void weft_fw_job_bind(struct weft_fw_job *job, uint32_t slot, const struct weft_fw_memory *memory,
		      uint64_t offset, uint64_t size, bool writable)
{
	const struct weft_slot_use *use;

	if (job->result.fault.code)
		return;
	use = &job->task.code->slots[slot];
	if (!memory || offset > memory->size || size > memory->size - offset || size < use->size ||
	    (memory->address + offset) % WEFT_CMD_REGION_ALIGN || (use->written && !writable)) {
		weft_job_fail(job, WEFT_FAULT_REGION, WEFT_FAULT_NO_COMMAND, slot);
		return;
	}
	job->bindings[slot] = (struct weft_binding){
		.address = memory->address + offset,
		.in_engine = memory->in_engine,
		.mapping = memory->mapping,
	};
}

void weft_fw_job_wait(struct weft_fw_job *job, struct weft_fw_job *parent)
{
	struct weft_edge *edge;

	if (parent->ended) {
		if (parent->result.fault.code)
			weft_job_fail(job, WEFT_FAULT_DEPENDENCY, WEFT_FAULT_NO_COMMAND, 0);
		return;
	}
	edge = &weft_job_edges(job)[job->nr_edges++];
	edge->job = job;
	weft_list_append(&parent->dependants, &edge->link);
	job->nr_waiting++;
}
