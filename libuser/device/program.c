// SPDX-License-Identifier: MIT
/* Programs on any device, and the messages that quote their labels. */
#include <stdlib.h>
#include <string.h>

#include "device/backend.h"

static int pack_labels(const struct weft_program_desc *desc, char **packed)
{
	size_t size = desc->nr_labels;
	char *at;

	*packed = NULL;
	if (!desc->nr_labels)
		return 0;
	for (size_t i = 0; i < desc->nr_labels; i++)
		size += desc->labels[i] ? strlen(desc->labels[i]) : 0;
	at = *packed = malloc(size);
	if (!at)
		return weft_no_memory();
	for (size_t i = 0; i < desc->nr_labels; i++)
		at = stpcpy(at, desc->labels[i] ? desc->labels[i] : "") + 1;
	return 0;
}

/* Puts the command's label, or else its index, before the thread's message. */
static int blame(int err, const char *labels, size_t nr_labels, uint32_t command)
{
	if (command == WEFT_FAULT_NO_COMMAND)
		return err;
	if (command < nr_labels) {
		for (uint32_t i = 0; i < command; i++)
			labels += strlen(labels) + 1;
		if (*labels)
			return weft_fail(err, "%s: %s", labels, weft_last_error());
	}
	return weft_fail(err, "command %u: %s", command, weft_last_error());
}

static int describe(const struct weft_device *device, const struct weft_fault *fault)
{
	long long value = fault->value;

	switch (fault->code) {
	case WEFT_FAULT_REGION:
		return weft_fail(
			-EFAULT,
			"the region in slot %lld is missing, extra, too small or read-only", value);
	case WEFT_FAULT_INDEX:
		return weft_fail(-ERANGE, "index %lld is out of range", value);
	case WEFT_FAULT_TIMEOUT:
		return weft_fail(-ETIMEDOUT,
				 "the job used more than the %u ms that device %s allows",
				 device->job_timeout_ms, device->name);
	case WEFT_FAULT_CANCELLED:
		return weft_fail(-ECANCELED, "the job was cancelled");
	case WEFT_FAULT_DEPENDENCY:
		return weft_fail(-ECANCELED,
				 "the job did not run, because one it waited for failed");
	case WEFT_FAULT_NO_MEMORY:
		return weft_fail(-ENOMEM, "the firmware of device %s ran out of memory",
				 device->name);
	case WEFT_FAULT_ENGINE:
		if (!strcmp(device->engine.name, "hip"))
			return weft_fail(-EIO, "the GPU of device %s failed with HIP error %lld",
					 device->name, value);
		return weft_fail(-EIO, "the %s engine of device %s failed with error %lld",
				 device->engine.name, device->name, value);
	case WEFT_FAULT_WATCHDOG:
		return weft_fail(-EIO, "the firmware of device %s stopped answering, or restarted",
				 device->name);
	case WEFT_FAULT_UNPLUGGED:
		return weft_fail(-ENODEV, "device %s was unplugged", device->name);
	default:
		return weft_fail(-EIO, "device %s failed the job with fault %u", device->name,
				 fault->code);
	}
}

int weft_program_report(const struct weft_program *program, const struct weft_fault *fault)
{
	return blame(describe(program->device, fault), program->labels, program->nr_labels,
		     fault->command);
}

int weft_program_create(struct weft_device *device, const struct weft_program_desc *given,
			struct weft_program **out)
{
	struct weft_fw_refusal verdict = { 0 };
	struct weft_program_desc desc;
	struct weft_program *program;
	char *labels;
	int err;

	err = weft_device_check(device);
	if (!err)
		err = weft_struct_read(&desc, sizeof(desc), given, "weft_program_desc");
	if (err)
		return err;
	if (!desc.code || (desc.nr_labels && !desc.labels))
		return weft_fail(-EINVAL, "weft_program_desc: code or labels is NULL");
	err = pack_labels(&desc, &labels);
	if (err)
		return err;

	err = device->backend->program_create(device, desc.code, desc.code_size, &program,
					      &verdict);
	if (err) {
		if (verdict.fault.code)
			blame(weft_fail(err, "%s", verdict.why), labels, desc.nr_labels,
			      verdict.fault.command);
		free(labels);
		return err;
	}
	atomic_init(&program->refs, 1);
	program->device = weft_device_retain(device);
	program->labels = labels;
	program->nr_labels = desc.nr_labels;
	*out = program;
	return 0;
}

void weft_program_release(struct weft_program *program)
{
	struct weft_device *device;

	if (!program || !weft_ref_put(&program->refs))
		return;
	device = program->device;
	free(program->labels);
	device->backend->program_destroy(program);
	weft_device_release(device);
}
