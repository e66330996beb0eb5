// SPDX-License-Identifier: MIT
/*
 * Checking offsets against a plan as it was stated, with none of the solver's logic. For each
 * stream it goes through the buffers as they begin, remembering which one uses each address until
 * latest. That one must have finished by then.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "plan/problem.h"

/* A buffer with its aliases. The last two members are times on the stream being checked. */
struct tenant {
	uint32_t buffer;
	bool used;
	int64_t begin;
	int64_t finished; /* all before this is over when it is first used */
	int64_t end;
};

/* A range of addresses: the tenant that ends latest on all of it, and on any of it. */
struct range {
	const struct tenant *all, *any;
};

struct verifier {
	struct weft_scope scope;
	const struct weft_plan *plan;
	const uint64_t *offsets;
	uint64_t arena_bytes;
	struct tenant *tenants, **order;
	uint64_t *addresses;
	size_t nr_used, nr_addresses;
	struct range *ranges;
	int64_t *finished; /* by step */
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_begin(const void *a, const void *b)
{
	return COMPARE((*(struct tenant *const *)a)->begin, (*(struct tenant *const *)b)->begin);
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void begin_by(struct verifier *verifier, uint32_t buffer, int64_t time)
{
	struct tenant *tenant = &verifier->tenants[verifier->plan->buffers[buffer].source];

	tenant->begin = tenant->used ? MIN(tenant->begin, time) : time;
	tenant->used = true;
}

static void check_place(struct verifier *verifier, uint32_t i)
{
	const struct weft_plan_buffer *buffers = verifier->plan->buffers, *buffer = &buffers[i];
	const uint64_t *offsets = verifier->offsets;
	uint32_t before = buffer->previous;

	if (offsets[i] % buffer->alignment)
		weft_scope_fail(&verifier->scope, -EINVAL, "buffer %u is not aligned to %" PRIu64,
				i, buffer->alignment);
	for (uint32_t at = buffer->next; before == WEFT_PLAN_NONE && at != WEFT_PLAN_NONE;
	     at = buffers[at].next)
		if (offsets[i] % buffers[at].alignment)
			weft_scope_fail(&verifier->scope, -EINVAL,
					"the group of buffer %u is not aligned for it", at);
	if (offsets[i] != offsets[buffer->source] + buffer->shift)
		weft_scope_fail(&verifier->scope, -EINVAL,
				"alias %u is not in its place in buffer %u", i, buffer->source);
	if (before != WEFT_PLAN_NONE &&
	    (offsets[i] < offsets[before] || offsets[i] - offsets[before] < buffers[before].size ||
	     offsets[i] - offsets[before] - buffers[before].size >= buffer->alignment))
		weft_scope_fail(&verifier->scope, -EINVAL,
				"buffer %u does not follow buffer %u of its group", i, before);
	if (!verifier->tenants[i].used || !buffer->size)
		return;
	if (buffer->size > verifier->arena_bytes ||
	    offsets[i] > verifier->arena_bytes - buffer->size)
		weft_scope_fail(&verifier->scope, -EINVAL, "buffer %u ends outside the arena", i);
	verifier->tenants[i].buffer = i;
	verifier->order[verifier->nr_used++] = &verifier->tenants[i];
	verifier->addresses[verifier->nr_addresses++] = offsets[i];
	verifier->addresses[verifier->nr_addresses++] = offsets[i] + buffer->size;
}

static void extend(struct verifier *verifier, uint32_t buffer, int64_t finished, int64_t end)
{
	struct tenant *tenant = &verifier->tenants[verifier->plan->buffers[buffer].source];

	tenant->finished = MIN(tenant->finished, finished);
	tenant->end = MAX(tenant->end, end);
}

static void time_tenants(struct verifier *verifier, uint32_t stream)
{
	const struct weft_plan *plan = verifier->plan;
	int64_t *finished = verifier->finished, carried[WEFT_PLAN_MAX_STREAMS] = { 0 };

	for (uint32_t i = 0; i < plan->nr_buffers; i++) {
		verifier->tenants[i].finished = INT64_MAX;
		verifier->tenants[i].end = INT64_MIN;
	}
	for (uint32_t i = 0; i < plan->nr_buffers; i++)
		if (plan->buffers[i].lower < plan->buffers[i].upper)
			extend(verifier, i, plan->buffers[i].lower, plan->buffers[i].upper);

	for (uint32_t i = 0; i < plan->nr_steps; i++) {
		const struct weft_plan_step *step = &plan->steps[i];

		finished[i] = carried[step->stream];
		for (uint32_t j = 0; j < step->nr_waits; j++) {
			uint32_t wait = plan->waits[step->first_wait + j];

			finished[i] =
				MAX(finished[i],
				    plan->steps[wait].stream == stream ? wait + 1 : finished[wait]);
		}
		carried[step->stream] = step->stream == stream ? i + 1 : finished[i];
	}
	for (uint32_t i = 0; i < plan->nr_uses; i++) {
		uint32_t step = plan->uses[i].step;

		extend(verifier, plan->uses[i].buffer, finished[step],
		       plan->steps[step].stream == stream ? (int64_t)step + 1 : INT64_MIN);
	}
}

static const struct tenant *later(const struct tenant *a, const struct tenant *b)
{
	return !a || (b && b->end > a->end) ? b : a;
}

/* Moves @tenant into its part of range @at, and returns the latest of those that were there. */
static const struct tenant *move_in(struct verifier *verifier, const struct tenant *tenant,
				    size_t at, size_t first, size_t last)
{
	uint64_t bottom = verifier->offsets[tenant->buffer];
	uint64_t top = bottom + verifier->plan->buffers[tenant->buffer].size;
	const uint64_t *addresses = verifier->addresses;
	struct range *range = &verifier->ranges[at];
	const struct tenant *before = range->any;
	size_t middle = (first + last) / 2;

	if (top <= addresses[first] || addresses[last] <= bottom)
		return NULL;
	range->any = later(range->any, tenant);
	if (bottom <= addresses[first] && addresses[last] <= top) {
		range->all = later(range->all, tenant);
		return before;
	}
	before = later(range->all, move_in(verifier, tenant, 2 * at, first, middle));
	return later(before, move_in(verifier, tenant, 2 * at + 1, middle, last));
}

static void check_stream(struct verifier *verifier, uint32_t stream)
{
	time_tenants(verifier, stream);
	for (size_t i = 0; i < 4 * verifier->nr_addresses; i++)
		verifier->ranges[i] = (struct range){ 0 };
	for (size_t i = 0; i < verifier->nr_used; i++) {
		const struct tenant *tenant = verifier->order[i];
		const struct tenant *before =
			move_in(verifier, tenant, 1, 0, verifier->nr_addresses - 1);

		if (before && before->end > tenant->finished)
			weft_scope_fail(&verifier->scope, -EINVAL,
					"buffers %u and %u overlap, and may be in use together",
					before->buffer, tenant->buffer);
	}
}

static void verify(void *context)
{
	struct verifier *verifier = context;
	const struct weft_plan *plan = verifier->plan;
	struct weft_scope *scope = &verifier->scope;
	size_t count = plan->nr_buffers, distinct = 0;

	verifier->tenants = weft_scope_alloc(scope, count, sizeof(*verifier->tenants));
	verifier->order = weft_scope_alloc(scope, count, sizeof(struct tenant *));
	verifier->addresses = weft_scope_alloc(scope, 2 * count, sizeof(*verifier->addresses));
	verifier->finished = weft_scope_alloc(scope, plan->nr_steps, sizeof(*verifier->finished));
	for (uint32_t i = 0; i < count; i++)
		if (plan->buffers[i].lower < plan->buffers[i].upper)
			begin_by(verifier, i, plan->buffers[i].lower);
	for (uint32_t i = 0; i < plan->nr_uses; i++)
		begin_by(verifier, plan->uses[i].buffer, plan->uses[i].step);
	for (uint32_t i = 0; i < count; i++)
		check_place(verifier, i);

	qsort(verifier->order, verifier->nr_used, sizeof(struct tenant *), by_begin);
	qsort(verifier->addresses, verifier->nr_addresses, sizeof(uint64_t), by_address);
	for (size_t i = 0; i < verifier->nr_addresses; i++)
		if (!i || verifier->addresses[i] != verifier->addresses[i - 1])
			verifier->addresses[distinct++] = verifier->addresses[i];
	verifier->nr_addresses = distinct;
	verifier->ranges = weft_scope_alloc(scope, 4 * distinct, sizeof(*verifier->ranges));
	for (uint32_t stream = 0; stream < MAX(plan->nr_streams, 1); stream++)
		check_stream(verifier, stream);
}

int weft_plan_verify(const struct weft_plan *plan, const uint64_t *offsets, uint64_t arena_bytes)
{
	struct verifier verifier = { .plan = plan, .offsets = offsets, .arena_bytes = arena_bytes };
	int err;

	if (!offsets && plan->nr_buffers)
		return weft_fail(-EINVAL, "there are no offsets to verify");
	err = weft_scope_run(&verifier.scope, verify, &verifier);
	weft_arena_free(&verifier.scope.arena);
	return err;
}
