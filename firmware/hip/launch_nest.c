// SPDX-License-Identifier: MIT
/* Builds nests of loops from a command's views, and cuts them into launches. */
#include "hip/launch_nest.h"

#define DEFAULT_LAUNCH_NS 4000000u
#define LAUNCH_OVERHEAD_NS 2500u
/* Rounded up by half, and with 64 threads to an item, a launch's threads still fit 32 bits. */
#define MAX_ITEMS (1u << 25)
/* A long loop is cut at multiples of this, which every tile divides. */
#define CUT_ALIGN 128u

void weft_hip_nest_init(const struct plan *plan, struct nest *nest)
{
	nest->depth = 0;
	memset(nest->address, 0, sizeof(nest->address));
	for (uint32_t i = 0; i < plan->call->command->nr_views; i++) {
		if (plan->views[i].type != WEFT_CMD_ABSENT)
			nest->address[i] = plan->call->regions[i] + plan->views[i].offset;
	}
}

struct loop weft_hip_axis(const struct plan *plan, uint32_t view, uint32_t axis)
{
	struct loop loop = { .length = plan->views[view].shape[axis], .axis = axis };

	for (uint32_t i = 0; i < plan->call->command->nr_views; i++) {
		const struct weft_cmd_view *each = &plan->views[i];

		/* The stride of an axis of length 1 means nothing, and must not spoil alignment. */
		if (axis < each->rank && each->shape[axis] > 1)
			loop.strides[i] =
				(uint64_t)each->strides[axis] * weft_cmd_type_size(each->type);
	}
	return loop;
}

struct loop weft_hip_group(struct loop loop, uint32_t size)
{
	loop.length = div_up(loop.length, size);
	for (uint32_t i = 0; i < NEST_OPERANDS; i++)
		loop.strides[i] *= size;
	return loop;
}

static bool continues(const struct loop *inner, const struct loop *outer)
{
	for (uint32_t i = 0; i < NEST_OPERANDS; i++) {
		if (outer->strides[i] != inner->strides[i] * inner->length)
			return false;
	}
	return (uint64_t)inner->length * outer->length <= WEFT_CMD_MAX_DIM;
}

void weft_hip_nest_merge(struct nest *nest, struct loop loop, uint32_t fixed)
{
	if (loop.length == 1)
		return;
	if (nest->depth > fixed && continues(&nest->loops[nest->depth - 1], &loop))
		nest->loops[nest->depth - 1].length *= loop.length;
	else
		nest_push(nest, loop);
}

/* A broadcast goes outermost, since it brings no new memory. */
static uint64_t rank_of(const struct loop *loop, int order)
{
	return order == ROW_MAJOR ? 0 : magnitude(loop->strides[order]) - 1;
}

void weft_hip_nest_add(const struct plan *plan, struct nest *nest, struct axes axes)
{
	struct loop sorted[WEFT_CMD_MAX_RANK];
	uint32_t count = 0, fixed = nest->depth;

	for (uint32_t axis = axes.end; axis-- > axes.first; count++) {
		struct loop loop = weft_hip_axis(plan, axes.view, axis);
		uint32_t at = count;

		for (; at && rank_of(&sorted[at - 1], axes.order) > rank_of(&loop, axes.order);
		     at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = loop;
	}
	for (uint32_t i = 0; i < count; i++) {
		bool lone = axes.lone >> sorted[i].axis & 1;

		weft_hip_nest_merge(nest, sorted[i], lone ? nest->depth : fixed);
		if (lone)
			fixed = nest->depth;
	}
}

bool weft_hip_nest_aligned(const struct nest *nest, uint32_t first, uint32_t operand, uint32_t size)
{
	uint64_t bits = nest->address[operand];

	for (uint32_t i = first; i < nest->depth; i++)
		bits |= nest->loops[i].strides[operand];
	return !(bits % size);
}

void weft_hip_nest_quads(const struct nest *nest, uint32_t first, struct hip_quads *quads)
{
	quads->length = nest->loops[0].length;
	for (uint32_t i = 0; i < HIP_OPERANDS; i++) {
		quads->steps[i] = nest->loops[0].strides[first + i];
		if (quads->steps[i] == sizeof(float) &&
		    weft_hip_nest_aligned(nest, 1, first + i, 16))
			quads->vector |= 1u << i;
	}
}

uint64_t weft_hip_nest_count(const struct nest *nest, uint32_t first, uint32_t end)
{
	uint64_t count = 1;

	for (uint32_t i = first; i < end; i++)
		count *= nest->loops[i].length;
	return count;
}

/* A launch takes the inner loops whole, part of the next, and one position of each of the rest. */
void weft_hip_nest_cut(struct plan *plan, struct nest *nest, uint64_t item_ps, uint64_t least)
{
	uint64_t gpu_ps = 1000ull * plan->gpu->nr_units;
	uint64_t limit = gpu_ps * (plan->gpu->launch_ns ?: DEFAULT_LAUNCH_NS) / item_ps;
	uint64_t rest = plan->number, count = 1;

	limit = min_u64(max_u64(limit, least), MAX_ITEMS);
	plan->nr_launches = 1;
	for (uint32_t i = 0; i < nest->depth; i++) {
		struct loop *loop = &nest->loops[i];
		uint64_t parts = div_up(loop->length, limit), part = div_up(loop->length, parts);

		if (parts > 1 && part > 2 * CUT_ALIGN)
			part = div_up(part, CUT_ALIGN) * CUT_ALIGN;
		parts = div_up(loop->length, part);
		limit = max_u64(limit / loop->length, 1);
		loop->first = rest % parts * part;
		loop->length = min_u64(part, loop->length - loop->first);
		rest /= parts;
		count *= loop->length;
		plan->nr_launches *= parts;
	}
	plan->launch->cost_ns = LAUNCH_OVERHEAD_NS + count * item_ps / gpu_ps;
}

void weft_hip_nest_part(const struct nest *nest, uint32_t first, uint32_t end, uint32_t operand,
			struct hip_nest *part)
{
	part->depth = end - first;
	part->count = weft_hip_nest_count(nest, first, end);
	memcpy(part->address, &nest->address[operand], sizeof(part->address));
	for (uint32_t i = 0; i < part->depth; i++) {
		const struct loop *from = &nest->loops[first + i];
		struct hip_loop *to = &part->loops[i];

		to->length = divisor_of(from->length);
		to->first = from->first;
		memcpy(to->strides, &from->strides[operand], sizeof(to->strides));
	}
}

uint32_t weft_hip_present(const struct plan *plan)
{
	uint32_t mask = 0;

	for (uint32_t i = 0; i < plan->call->command->nr_views; i++)
		mask |= (uint32_t)(plan->views[i].type != WEFT_CMD_ABSENT) << i;
	return mask;
}

struct hip_epilogue weft_hip_epilogue(const struct plan *plan, const struct weft_cmd_epilogue *from)
{
	return (struct hip_epilogue){ from->activation, float_from_bits(from->alpha),
				      float_from_bits(from->beta), weft_hip_present(plan) };
}

void weft_hip_nest_add_pixels(const struct plan *plan, struct nest *nest,
			      const struct weft_cmd_window *window, struct hip_window *to)
{
	for (uint32_t axis = 4; axis--;) {
		struct loop loop = weft_hip_axis(plan, HIP_OUT, axis);
		uint64_t step = loop.strides[HIP_IN];

		loop.strides[HIP_WEIGHTS] = 0;
		loop.strides[HIP_BIAS] = 0;
		if (axis) {
			uint32_t i = axis - 1;

			to->axes[3 - axis] = (struct hip_window_axis){
				.size = divisor_of(window->size[i]),
				.stride = window->stride[i],
				.dilation = window->dilation[i],
				.pad_before = window->pad_before[i],
				.length = plan->views[HIP_IN].shape[axis],
				.tap_step = step * window->dilation[i],
			};
			to->lead -= step * window->pad_before[i];
			loop.strides[HIP_IN] = step * window->stride[i];
		}
		nest_push(nest, loop);
	}
}

bool weft_hip_window_aligned(const struct hip_window *window, uint32_t size)
{
	uint64_t bits = window->lead;

	for (uint32_t i = 0; i < 3; i++) {
		if (window->axes[i].size.value > 1)
			bits |= window->axes[i].tap_step;
	}
	return !(bits % size);
}
