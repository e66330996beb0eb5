/* SPDX-License-Identifier: MIT */
/*
 * The contract between the CPU engine and its kernels.
 *
 * A kernel cuts a command into tiles, each of which writes its own part of the output. Neither the
 * cut nor a tile's result depends on the threads, or on which tiles are run in one call.
 */
#ifndef WEFT_CPU_KERNEL_H
#define WEFT_CPU_KERNEL_H

#include "core/engine.h"
#include "cpu/host.h"
#include "cpu/variant.h"

#define CPU_SCRATCH_SIZE (4u << 20) /* bytes per thread, of which few kernels touch a quarter */
#define CPU_MAX_HEAD_SIZE 512
/* What one core reads from memory, roughly. */
#define BYTES_PER_NS 16
/* A deep product gets fewer rows in a tile, so that it can still be interrupted. */
#define MAX_TILE_FLOP (32u << 20)

struct cpu_machine {
	const struct cpu_variant *variant;
	struct cpu_caches caches;
};

/* A command whose output is not empty, and its plan. */
struct cpu_op {
	const struct cpu_kernel *kernel;
	const struct cpu_machine *machine;
	const struct weft_cmd_view *views;
	const void *params;
	uint32_t nr_views;

	/* From the kernel's plan(). */
	void *plan; /* plan_size bytes, zeroed */
	uint64_t nr_tiles;
	uint64_t tile_ns; /* a guess; it decides how often to read the clock and to share work */
	uint32_t tile_group; /* optional: this many neighbours are faster in one call */
};

/* Tiles for one thread to run. */
struct cpu_call {
	const struct cpu_op *op;
	const uintptr_t *bases; /* of each view's element (0, 0, ...) */
	uint64_t first;
	uint64_t end;
	void *scratch; /* holds nothing on entry, but see call_keeps() */
	uint64_t *kept;
	struct weft_fault fault; /* a kernel sets the code and the value */
};

struct cpu_kernel {
	size_t plan_size;
	void (*plan)(struct cpu_op *op);
	void (*run)(struct cpu_call *call);
	bool flush_denormals;
	bool can_fault; /* so its tiles start in order, and the first fault is always the same */
};

extern const struct cpu_kernel weft_cpu_copy, weft_cpu_expr, weft_cpu_reduce, weft_cpu_gather,
	weft_cpu_pack, weft_cpu_matmul, weft_cpu_conv, weft_cpu_depthwise, weft_cpu_pooling,
	weft_cpu_softmax, weft_cpu_norm, weft_cpu_attention, weft_cpu_scatter, weft_cpu_scan,
	weft_cpu_sort, weft_cpu_suppress, weft_cpu_qmatmul, weft_cpu_qconv, weft_cpu_winograd;
/* It also takes a MATMUL for which the function holds. */
extern const struct cpu_kernel weft_cpu_mixed_matmul;
bool weft_cpu_matmul_streams(const struct weft_command *command);
/* For the DEPTHWISE commands that weft_cpu_depthwise_slides() accepts. */
extern const struct cpu_kernel weft_cpu_slide;
bool weft_cpu_depthwise_slides(const struct weft_command *command);
/* For the types other than F32. */
extern const struct cpu_kernel weft_cpu_pack_any, weft_cpu_scalar_matmul, weft_cpu_scalar_conv,
	weft_cpu_scalar_pooling, weft_cpu_scalar_softmax, weft_cpu_scalar_norm;

/*
 * Whether the scratch holds what this command put there for @what, which is not UINT64_MAX. If it
 * does not, the caller must put that there.
 */
static inline bool call_keeps(const struct cpu_call *call, uint64_t what)
{
	bool keeps = *call->kept == what;

	*call->kept = what;
	return keeps;
}

/*
 * The element @offset elements into view @view. The sum wraps, because nothing bounds the address
 * of a padded tap or of a view that is empty, and those are formed but never used.
 */
static inline void *call_at(const struct cpu_call *call, uint32_t view, uint64_t offset,
			    size_t size)
{
	return (void *)(call->bases[view] + (uintptr_t)(offset * size));
}

static inline float *call_f32(const struct cpu_call *call, uint32_t view, uint64_t offset)
{
	return call_at(call, view, offset, sizeof(float));
}

static inline uint32_t view_last_length(const struct weft_cmd_view *view)
{
	return view->shape[view->rank - 1];
}

static inline int64_t view_last_stride(const struct weft_cmd_view *view)
{
	return view->strides[view->rank - 1];
}

static inline bool view_is_present(const struct weft_cmd_view *view)
{
	return view->type != WEFT_CMD_ABSENT;
}

#endif
