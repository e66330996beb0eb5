// SPDX-License-Identifier: MIT
/* Stating a plan: its buffers, aliases, groups, lifetimes and steps. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "plan/problem.h"

int weft_plan_create(struct weft_plan **plan)
{
	struct weft_plan *created = calloc(1, sizeof(*created));

	if (!created)
		return weft_no_memory();
	*plan = created;
	return 0;
}

void weft_plan_release(struct weft_plan *plan)
{
	if (!plan)
		return;
	free(plan->buffers);
	free(plan->steps);
	free(plan->uses);
	free(plan->waits);
	free(plan->offsets);
	free(plan);
}

const uint64_t *weft_plan_offsets(const struct weft_plan *plan)
{
	return plan->offsets;
}

static void forget_offsets(struct weft_plan *plan)
{
	free(plan->offsets);
	plan->offsets = NULL;
}

/* Returns @array with room for @needed elements, or NULL, which leaves it as it was. */
static void *reserve(void *array, size_t *room, size_t needed, size_t size)
{
	size_t larger = MAX(2 * needed, 128);

	if (array && needed <= *room)
		return array;
	array = reallocarray(array, larger, size);
	if (array)
		*room = larger;
	return array;
}

static int check_buffer(const struct weft_plan *plan, uint32_t buffer)
{
	if (buffer >= plan->nr_buffers)
		return weft_fail(-EINVAL, "the plan has no buffer %u", buffer);
	return 0;
}

static int append_buffer(struct weft_plan *plan, struct weft_plan_buffer buffer, uint32_t *index)
{
	struct weft_plan_buffer *buffers;

	if (plan->nr_buffers == WEFT_PLAN_MAX_BUFFERS)
		return weft_fail(-E2BIG, "a plan has at most %u buffers", WEFT_PLAN_MAX_BUFFERS);
	buffers = reserve(plan->buffers, &plan->room_buffers, plan->nr_buffers + 1, sizeof(buffer));
	if (!buffers)
		return weft_no_memory();
	plan->buffers = buffers;
	if (index)
		*index = plan->nr_buffers;
	buffer.previous = buffer.next = WEFT_PLAN_NONE;
	buffers[plan->nr_buffers++] = buffer;
	forget_offsets(plan);
	return 0;
}

int weft_plan_add_buffer(struct weft_plan *plan, uint64_t size, uint64_t alignment,
			 uint32_t *buffer)
{
	struct weft_plan_buffer added = { size, MAX(alignment, 1), .source = plan->nr_buffers };
	int err;

	if (alignment > WEFT_PLAN_MAX_ALIGNMENT)
		return weft_fail(-E2BIG, "alignment %" PRIu64 " is more than 2^32", alignment);
	if (size > WEFT_PLAN_MAX_BYTES || plan->bytes + size + alignment > WEFT_PLAN_MAX_BYTES)
		return weft_fail(-E2BIG, "the buffers' sizes add up to more than 2^60 bytes");
	err = append_buffer(plan, added, buffer);
	if (!err)
		plan->bytes += size + alignment;
	return err;
}

int weft_plan_add_alias(struct weft_plan *plan, uint32_t source, uint64_t offset, uint64_t size,
			uint32_t *buffer)
{
	struct weft_plan_buffer alias = { size, 1 };
	const struct weft_plan_buffer *whole;
	int err = check_buffer(plan, source);

	if (err)
		return err;
	whole = &plan->buffers[source];
	if (offset > whole->size || size > whole->size - offset)
		return weft_fail(-EINVAL,
				 "%" PRIu64 " bytes at %" PRIu64 " do not lie within buffer %u",
				 size, offset, source);
	alias.source = whole->source;
	alias.shift = whole->shift + offset;
	return append_buffer(plan, alias, buffer);
}

static int claim_member(struct weft_plan *plan, uint32_t index, uint64_t *alignment)
{
	struct weft_plan_buffer *member;
	int err = check_buffer(plan, index);

	if (err)
		return err;
	member = &plan->buffers[index];
	if (member->source != index)
		return weft_fail(-EINVAL, "buffer %u is an alias, so it cannot join a group",
				 index);
	if (member->grouped)
		return weft_fail(-EINVAL, "buffer %u is already in a group", index);
	*alignment = weft_common_alignment(*alignment, member->alignment);
	if (*alignment > WEFT_PLAN_MAX_ALIGNMENT)
		return weft_fail(-E2BIG, "the group's alignments have no common multiple to 2^32");
	member->grouped = true;
	return 0;
}

int weft_plan_add_group(struct weft_plan *plan, const uint32_t *buffers, size_t count)
{
	uint64_t alignment = 1;

	for (size_t i = 0; i < count; i++) {
		int err = claim_member(plan, buffers[i], &alignment);

		if (err) {
			while (i--)
				plan->buffers[buffers[i]].grouped = false;
			return err;
		}
	}
	for (size_t i = 1; i < count; i++) {
		plan->buffers[buffers[i - 1]].next = buffers[i];
		plan->buffers[buffers[i]].previous = buffers[i - 1];
	}
	forget_offsets(plan);
	return 0;
}

int weft_plan_add_lifetime(struct weft_plan *plan, uint32_t buffer, int64_t lower, int64_t upper)
{
	struct weft_plan_buffer *alive;
	int err = check_buffer(plan, buffer);

	if (err)
		return err;
	if (plan->nr_steps)
		return weft_fail(-EINVAL, "a plan with steps takes uses, not lifetimes");
	if (lower > upper)
		return weft_fail(-EINVAL, "upper %" PRId64 " is less than lower %" PRId64, upper,
				 lower);
	plan->has_lifetimes = true;
	forget_offsets(plan);
	if (lower == upper)
		return 0;
	alive = &plan->buffers[buffer];
	if (alive->lower < alive->upper) {
		lower = MIN(lower, alive->lower);
		upper = MAX(upper, alive->upper);
	}
	alive->lower = lower;
	alive->upper = upper;
	return 0;
}

int weft_plan_add_step(struct weft_plan *plan, uint32_t stream, const uint32_t *waits,
		       size_t nr_waits, uint32_t *step)
{
	void *array;

	if (plan->has_lifetimes)
		return weft_fail(-EINVAL, "a plan with lifetimes takes no steps");
	if (stream >= WEFT_PLAN_MAX_STREAMS)
		return weft_fail(-E2BIG, "stream %u is past the last, %d", stream,
				 WEFT_PLAN_MAX_STREAMS - 1);
	if (plan->nr_steps == WEFT_PLAN_MAX_BUFFERS || nr_waits > UINT32_MAX - plan->nr_waits)
		return weft_fail(-E2BIG, "a plan has at most 2^24 steps and 2^32 waits");
	for (size_t i = 0; i < nr_waits; i++)
		if (waits[i] >= plan->nr_steps)
			return weft_fail(-EINVAL, "step %u waits for step %u, which is not earlier",
					 plan->nr_steps, waits[i]);

	array = reserve(plan->waits, &plan->room_waits, plan->nr_waits + nr_waits, sizeof(*waits));
	if (!array)
		return weft_no_memory();
	plan->waits = array;
	array = reserve(plan->steps, &plan->room_steps, plan->nr_steps + 1, sizeof(*plan->steps));
	if (!array)
		return weft_no_memory();
	plan->steps = array;

	if (step)
		*step = plan->nr_steps;
	plan->steps[plan->nr_steps++] =
		(struct weft_plan_step){ stream, plan->nr_waits, (uint32_t)nr_waits };
	for (size_t i = 0; i < nr_waits; i++)
		plan->waits[plan->nr_waits++] = waits[i];
	plan->nr_streams = MAX(plan->nr_streams, stream + 1);
	forget_offsets(plan);
	return 0;
}

int weft_plan_add_use(struct weft_plan *plan, uint32_t buffer, uint32_t step)
{
	struct weft_plan_use *uses;
	int err = check_buffer(plan, buffer);

	if (err)
		return err;
	if (step >= plan->nr_steps)
		return weft_fail(-EINVAL, "the plan has no step %u", step);
	if (plan->nr_uses == UINT32_MAX)
		return weft_fail(-E2BIG, "a plan has fewer than 2^32 uses");
	uses = reserve(plan->uses, &plan->room_uses, plan->nr_uses + 1, sizeof(*uses));
	if (!uses)
		return weft_no_memory();
	plan->uses = uses;
	uses[plan->nr_uses++] = (struct weft_plan_use){ buffer, step };
	forget_offsets(plan);
	return 0;
}
