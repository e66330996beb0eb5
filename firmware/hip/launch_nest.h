/* SPDX-License-Identifier: MIT */
/* What the planners share: a command's axes as a nest of loops, which is cut into launches. */
#ifndef WEFT_HIP_LAUNCH_NEST_H
#define WEFT_HIP_LAUNCH_NEST_H

#include <string.h>

#include "hip/launch.h"

/* Costs are in picoseconds of one unit, and near enough for any recent GPU of the data centre. */
#define PS_PER_BYTE 50ull
#define PS_PER_FLOP 3ull
#define PS_PER_BLOCK 1000000ull /* for one that waits for memory a few times over */

/* About as many threads as keep a unit's memory accesses busy. */
#define UNIT_THREADS 1024ull

#define NEST_OPERANDS (2 * HIP_OPERANDS)
#define ROW_MAJOR (-1)

struct plan {
	const struct weft_hip_gpu *gpu;
	const struct weft_hip_call *call;
	const struct weft_cmd_view *views;
	const void *params;
	struct weft_hip_launch *launch; /* starts as zeros */
	uint64_t number; /* of this launch */
	uint64_t nr_launches; /* set by weft_hip_nest_cut() */
};

/* As struct hip_loop and struct hip_nest, with room for every view. */
struct loop {
	uint32_t length;
	uint32_t first;
	uint32_t axis; /* the innermost that it spans */
	uint64_t strides[NEST_OPERANDS];
};

struct nest {
	uint32_t depth;
	uint64_t address[NEST_OPERANDS];
	struct loop loops[WEFT_CMD_MAX_RANK];
};

struct axes {
	uint32_t view; /* gives the lengths */
	uint32_t first;
	uint32_t end;
	int order; /* the view whose memory the loops follow, or ROW_MAJOR */
	uint32_t lone; /* a mask of axes that must not be merged */
};

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t div_up(uint64_t n, uint64_t divisor)
{
	return (n + divisor - 1) / divisor;
}

/* Of the least power of two that is at least @n. */
static inline uint32_t log2_up(uint64_t n)
{
	return n > 1 ? 64 - (uint32_t)__builtin_clzll(n - 1) : 0;
}

static inline uint64_t magnitude(uint64_t stride)
{
	return stride >> 63 ? -stride : stride;
}

static inline float float_from_bits(uint32_t bits)
{
	float value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

static inline struct hip_divisor divisor_of(uint32_t value)
{
	uint32_t shift = log2_up(value);

	return (struct hip_divisor){ value, (((1ull << shift) - value) << 32) / value + 1, shift };
}

static inline void nest_push(struct nest *nest, struct loop loop)
{
	nest->loops[nest->depth++] = loop;
}

/* Names the kernel, and the member of the union that holds its arguments. */
#define PLAN_LAUNCH(plan, name, member, nr_blocks, nr_threads)                   \
	do {                                                                     \
		(plan)->launch->kernel = (name);                                 \
		(plan)->launch->blocks = (nr_blocks);                            \
		(plan)->launch->threads = (nr_threads);                          \
		(plan)->launch->args_size = sizeof((plan)->launch->args.member); \
	} while (0)

/* Starts a nest with no loops, at the first element of each view. */
void weft_hip_nest_init(const struct plan *plan, struct nest *nest);

/* The loop over an axis of @view. Each view that has such an axis gives its own stride. */
struct loop weft_hip_axis(const struct plan *plan, uint32_t view, uint32_t axis);

/* A loop that takes @loop's positions @size at a time. */
struct loop weft_hip_group(struct loop loop, uint32_t size);

/* Adds an outer loop, or lengthens the outermost where that is the same and it is not in @fixed. */
void weft_hip_nest_merge(struct nest *nest, struct loop loop, uint32_t fixed);

/* Adds as few outer loops as cover @axes, none of which is empty. */
void weft_hip_nest_add(const struct plan *plan, struct nest *nest, struct axes axes);

/* Whether every address that the loops from @first on give @operand is a multiple of @size. */
bool weft_hip_nest_aligned(const struct nest *nest, uint32_t first, uint32_t operand,
			   uint32_t size);

/* Describes loop 0 for the operands from @first on, before it is grouped into quads. */
void weft_hip_nest_quads(const struct nest *nest, uint32_t first, struct hip_quads *quads);

uint64_t weft_hip_nest_count(const struct nest *nest, uint32_t first, uint32_t end);

/*
 * Narrows @nest to this launch's items, which are at least about @least, and sets the launch's cost
 * and the number of launches.
 */
void weft_hip_nest_cut(struct plan *plan, struct nest *nest, uint64_t item_ps, uint64_t least);

/* Gives the kernels' form of loops @first to @end, for the operands from @operand on. */
void weft_hip_nest_part(const struct nest *nest, uint32_t first, uint32_t end, uint32_t operand,
			struct hip_nest *part);

static inline void nest_export(const struct nest *nest, struct hip_nest *whole)
{
	weft_hip_nest_part(nest, 0, nest->depth, 0, whole);
}

/* A mask of the views that are not absent. */
uint32_t weft_hip_present(const struct plan *plan);

struct hip_epilogue weft_hip_epilogue(const struct plan *plan,
				      const struct weft_cmd_epilogue *from);

/* Adds loops over the output's W, H, D and N, in which the input moves from window to window. */
void weft_hip_nest_add_pixels(const struct plan *plan, struct nest *nest,
			      const struct weft_cmd_window *window, struct hip_window *to);

/* Whether every tap is a multiple of @size bytes from the input's address in that nest. */
bool weft_hip_window_aligned(const struct hip_window *window, uint32_t size);

/* For indices into the last axis of view @table. */
struct hip_picking weft_hip_picking(const struct plan *plan, uint32_t table);

void weft_hip_plan_copy(struct plan *plan);
void weft_hip_plan_gather(struct plan *plan);
void weft_hip_plan_pack(struct plan *plan);
void weft_hip_plan_expr(struct plan *plan);
void weft_hip_plan_reduce(struct plan *plan);
void weft_hip_plan_rows(struct plan *plan);
void weft_hip_plan_attention(struct plan *plan);
void weft_hip_plan_window(struct plan *plan);
void weft_hip_plan_matmul(struct plan *plan);
void weft_hip_plan_mixed(struct plan *plan);
void weft_hip_plan_conv(struct plan *plan);
void weft_hip_plan_scalar_matmul(struct plan *plan);
void weft_hip_plan_scalar_conv(struct plan *plan);
void weft_hip_plan_scalar_pool(struct plan *plan);
void weft_hip_plan_scalar_rows(struct plan *plan);
void weft_hip_plan_scatter(struct plan *plan);
void weft_hip_plan_scan(struct plan *plan);
void weft_hip_plan_sort(struct plan *plan);
void weft_hip_plan_suppress(struct plan *plan);

#endif
