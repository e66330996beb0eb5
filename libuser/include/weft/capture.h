/* SPDX-License-Identifier: MIT */
/*
 * Captured mode: a sequence of operations, recorded once and replayed as one job.
 *
 * Making a capture runs nothing. It copies each operation's set-up and bindings, so the operations
 * may afterwards be changed or released. A capture never changes, and any thread may replay it.
 * Tensors and the workspace may move between replays. Shapes may not, so pass a length that grows
 * as data, within a fixed capacity.
 *
 * The results are those of launching the operations in order on one queue. Operations on different
 * streams run side by side unless one writes memory that the other uses.
 */
#ifndef WEFT_CAPTURE_H
#define WEFT_CAPTURE_H

#include <weft/operation.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_capture;

/*
 * The message names the operation at fault: -EINVAL if it is not prepared, -EXDEV if it is on
 * another device, -ENOTSUP if it has host stages. -E2BIG if together they use more than about a
 * thousand different tensors.
 */
int weft_capture_create(struct weft_operation *const *operations, size_t nr_operations,
			struct weft_capture **capture);
void weft_capture_release(struct weft_capture *capture);

struct weft_capture_info {
	size_t size;
	uint64_t workspace_bytes; /* one for all the operations, in place of theirs */
	uint64_t nr_kernels;
	uint64_t nr_jobs; /* 1, unless the work is too much for the device's time limit */
};

int weft_capture_get_info(const struct weft_capture *capture, struct weft_capture_info *info);

/* As weft_operation_list_regions(), with each region once. */
int weft_capture_list_regions(const struct weft_capture *capture,
			      int (*visit)(const struct weft_region *region, void *context),
			      void *context);

/* Uses @to wherever the capture has @from. The two have one type. */
struct weft_move {
	struct weft_tensor *from, *to;
};

/* They hold for one replay. */
struct weft_replay_options {
	size_t size;
	/* All at once, so two may swap. None may make or undo an overlap with written memory. */
	const struct weft_move *moves;
	size_t nr_moves;
	/* NULL: the capture's own. Replays that share one must not overlap, as on one queue. */
	struct weft_buffer *workspace;
	uint64_t workspace_offset;
	struct weft_fence *const *waits; /* as in struct weft_job */
	size_t nr_waits;
};

/* One submission. @fence may be NULL. */
int weft_capture_launch(struct weft_capture *capture, struct weft_queue *queue,
			const struct weft_replay_options *options, struct weft_fence **fence);

/* Launch and wait in one call; see weft_queue_run(). */
int weft_capture_run(struct weft_capture *capture, struct weft_queue *queue,
		     const struct weft_replay_options *options);

#ifdef __cplusplus
}
#endif

#endif
