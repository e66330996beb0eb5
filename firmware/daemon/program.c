// SPDX-License-Identifier: MIT
/* A link's programs, whose private copies and plans are many times the size that was sent. */
#include <errno.h>

#include "daemon/link.h"

#define QUICK_LOAD (16u << 10) /* bytes of a program */
#define QUICK_FREE (1u << 20) /* bytes of its footprint */

static struct weftd_budget *budget_of(struct weftd_link *link, struct weftd_tenant *tenant)
{
	return weftd_link_is_local(link) ? &tenant->programs : &link->private_memory;
}

static void forget(struct weftd_link *link, struct weftd_program *program)
{
	if (program->tenant) {
		weftd_budget_give(budget_of(link, program->tenant), program->charged);
		weftd_tenant_put(link, program->tenant);
	}
	weftd_link_free(link, program, sizeof(*program));
}

static int load(struct weftd_chore *chore)
{
	struct weft_fw_refusal refusal;
	int err = weft_fw_program_create(chore->link->worker->fw,
					 weftd_link_at(chore->link, chore->buffer->address),
					 chore->size, &chore->program->fw, &refusal);

	if (err)
		chore->fault = refusal.fault;
	return err;
}

static void gone(struct weftd_chore *chore, int err)
{
	chore->link->programs.entries[chore->id] = NULL;
	forget(chore->link, chore->program);
}

static void loaded(struct weftd_chore *chore, int err)
{
	struct weftd_program *program = chore->program;
	uint64_t footprint;

	chore->buffer->busy = false;
	if (err) {
		gone(chore, err);
		return;
	}
	footprint = weft_fw_program_footprint(program->fw);
	weftd_budget_give(budget_of(chore->link, program->tenant), program->charged - footprint);
	program->charged = footprint;
	program->busy = false;
}

/* Charges for the worst that @size bytes could come to, until the program has been read. */
static struct weftd_program *create(struct weftd_link *link, uint64_t tenant, uint32_t size)
{
	struct weftd_program *program = weftd_link_alloc(link, sizeof(*program));
	uint64_t bound = weft_fw_program_bound(link->worker->fw, size);

	if (!program)
		return NULL;
	program->tenant = weftd_tenant_get(link, tenant);
	if (!program->tenant || !weftd_budget_take(budget_of(link, program->tenant), bound)) {
		forget(link, program);
		return NULL;
	}
	program->charged = bound;
	return program;
}

int weftd_program_load(struct weftd_link *link, const struct weft_link_request *request)
{
	const struct weft_link_program_load *sent = (const void *)request;
	const struct weftd_program *old = weftd_table_get(&link->programs, request->id);
	struct weftd_buffer *source = weftd_table_get(&link->buffers, sent->buffer);
	struct weftd_chore chore = {
		.work = load,
		.finish = loaded,
		.cookie = request->cookie,
		.id = request->id,
		.buffer = source,
		.size = sent->size,
	};
	int err;

	if (!source || !source->address || sent->size > source->size ||
	    sent->size > WEFT_CMD_MAX_SIZE)
		return -EINVAL;
	if (source->busy || (old && old->busy))
		return -EAGAIN;
	err = weftd_table_reserve(link, &link->programs, request->id, WEFT_LINK_MAX_PROGRAMS);
	if (err)
		return err;
	chore.program = create(link, sent->tenant, sent->size);
	/*
	 * After a restart the driver loads all its programs again at once. They fitted before, and
	 * will again when the earlier ones are down to their real size.
	 */
	if (!chore.program)
		return link->nr_chores && !link->nr_jobs ? -EAGAIN : -ENOMEM;
	source->busy = chore.program->busy = true;
	link->programs.entries[request->id] = chore.program;
	weftd_chore_start(link, &chore, sent->size > QUICK_LOAD);
	return WEFTD_ANSWERS;
}

static int unload(struct weftd_chore *chore)
{
	weft_fw_program_destroy(chore->link->worker->fw, chore->program->fw);
	return 0;
}

int weftd_program_free(struct weftd_link *link, const struct weft_link_request *request)
{
	struct weftd_program *program = weftd_table_get(&link->programs, request->id);
	const struct weftd_chore chore = {
		.work = unload,
		.finish = gone,
		.cookie = request->cookie,
		.id = request->id,
		.program = program,
	};

	if (!program || program->users)
		return -EINVAL;
	if (program->busy)
		return -EAGAIN;
	program->busy = true;
	weftd_chore_start(link, &chore, program->charged > QUICK_FREE);
	return WEFTD_ANSWERS;
}

static void destroy(struct weftd_link *link, void *entry)
{
	struct weftd_program *program = entry;

	weft_fw_program_destroy(link->worker->fw, program->fw);
	forget(link, program);
	weftd_pulse_step(&link->worker->pulse, WEFTD_THREAD_LOOP);
}

void weftd_programs_destroy(struct weftd_link *link)
{
	weftd_table_clear(link, &link->programs, destroy);
}
