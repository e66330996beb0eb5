// SPDX-License-Identifier: MIT
/* Replaying a capture, with the tensors and the workspace that the caller has moved. */
#include <stdlib.h>
#include <string.h>

#include "run/capture.h"

/* The memory of one replay. On the stack, so that a replay allocates nothing. */
struct binding {
	struct weft_region regions[WEFT_CMD_MAX_SLOTS];
	struct weft_tensor *tensors[WEFT_CMD_MAX_SLOTS];
	bool pooled;
};

/* Whether the region in @slot shares written memory with that in another. */
static bool is_entangled(const struct weft_region *regions, uint32_t count, uint32_t slot)
{
	for (uint32_t i = 0; i < count; i++)
		if (i != slot && (regions[i].flags | regions[slot].flags) & WEFT_REGION_WRITE &&
		    weft_regions_overlap(&regions[i], &regions[slot]))
			return true;
	return false;
}

static int move_tensor(const struct weft_capture *capture, const struct weft_move *move,
		       struct binding *binding)
{
	char from[WEFT_TYPE_TEXT_SIZE], to[WEFT_TYPE_TEXT_SIZE];
	uint32_t slot =
		move->from && move->to ? weft_capture_find(capture, &move->from->region) : 0;

	if (!slot || !capture->tensors[slot])
		return weft_fail(-EINVAL,
				 "it lacks a tensor, or is from one that was not captured");
	if (binding->tensors[slot] != capture->tensors[slot])
		return weft_fail(-EINVAL, "that tensor has already been moved");
	if (weft_buffer_device(move->to->region.buffer) != capture->device)
		return weft_fail(-EXDEV, "the new tensor is on another device");
	if (!weft_type_equal(&move->from->type, &move->to->type))
		return weft_fail(-EINVAL, "a replay cannot change %s to %s",
				 weft_type_format(&move->from->type, from),
				 weft_type_format(&move->to->type, to));
	if (is_entangled(capture->regions, capture->nr_slots, slot))
		return weft_fail(-EINVAL, "the captured tensor shares written memory with another");
	binding->tensors[slot] = move->to;
	binding->regions[slot] = move->to->region;
	binding->regions[slot].flags = capture->regions[slot].flags;
	binding->pooled |= !!move->to->lease;
	return 0;
}

static int bind_all(const struct weft_capture *capture, const struct weft_replay_options *options,
		    struct binding *binding)
{
	struct weft_region *arena = &binding->regions[WEFT_ARENA_SLOT];
	int err = 0;

	memcpy(binding->regions, capture->regions, capture->nr_slots * sizeof(*capture->regions));
	memcpy(binding->tensors, capture->tensors,
	       capture->nr_slots * sizeof(struct weft_tensor *));
	binding->pooled = capture->pooled;
	for (size_t i = 0; i < options->nr_moves; i++) {
		err = move_tensor(capture, &options->moves[i], binding);
		if (err)
			return weft_fail(err, "move %zu: %s", i, weft_last_error());
	}
	if (options->workspace) {
		arena->buffer = options->workspace;
		arena->offset = options->workspace_offset;
		if (weft_buffer_device(arena->buffer) != capture->device)
			return weft_fail(-EXDEV, "the workspace is on another device");
		if (is_entangled(binding->regions, capture->nr_slots, WEFT_ARENA_SLOT))
			return weft_fail(-EINVAL, "the workspace overlaps a tensor");
		err = weft_region_check(arena->buffer, arena->offset, arena->size, "the workspace");
	}
	for (size_t i = 0; !err && i < options->nr_moves; i++)
		if (is_entangled(binding->regions, capture->nr_slots,
				 weft_capture_find(capture, &options->moves[i].from->region)))
			err = weft_fail(
				-EINVAL,
				"move %zu: the new tensor shares written memory with another", i);
	return err;
}

static int submit(struct weft_capture *capture, struct weft_dispatch *dispatch)
{
	struct weft_submission submission = {
		.nr_pieces = capture->nr_pieces,
		.taps_size = capture->taps_size,
		.sections = capture->sections,
		.plain = capture->plain,
		.reporting = &capture->reporting,
	};
	uint64_t start_ns;
	int err;

	if (capture->plain && !weft_anyone_listens())
		return weft_replay_submit(capture->plain, dispatch);

	submission.pieces = calloc(capture->nr_pieces, sizeof(*submission.pieces));
	if (!submission.pieces)
		return weft_no_memory();
	start_ns = weft_span_begin(capture->pieces->run.graph);
	for (size_t i = 0; i < capture->nr_pieces; i++) {
		submission.pieces[i] = capture->pieces[i];
		submission.pieces[i].run.flags =
			WEFT_EVENT_FLAG_DEVICE_DONE | (dispatch->wait ? WEFT_EVENT_FLAG_WAITED : 0);
		weft_run_begin(&submission.pieces[i].run, 0);
	}
	err = weft_submit(&submission, dispatch);
	free(submission.pieces);
	return weft_span_end(capture->pieces->run.graph, capture->pieces->run.id, "replay",
			     start_ns, err);
}

static int replay(struct weft_capture *capture, const struct weft_replay_options *given,
		  struct weft_dispatch dispatch)
{
	struct weft_replay_options options;
	struct weft_fence *own = NULL;
	struct binding binding;
	int err = weft_struct_read(&options, sizeof(options), given, "weft_replay_options");

	if (err)
		return err;
	if (options.nr_moves && !options.moves)
		return weft_fail(-EINVAL, "weft_replay_options lacks its array of moves");
	if (weft_queue_device(dispatch.queue) != capture->device)
		return weft_fail(-EXDEV, "the queue is on another device");
	for (size_t i = 0; i < options.nr_moves; i++) {
		weft_tensor_pin(options.moves[i].from);
		weft_tensor_pin(options.moves[i].to);
	}
	err = bind_all(capture, &options, &binding);
	dispatch.regions = binding.regions;
	dispatch.nr_regions = capture->nr_slots;
	dispatch.waits = options.waits;
	dispatch.nr_waits = options.nr_waits;
	if (binding.pooled && !dispatch.fence)
		dispatch.fence = &own;
	err = err ?: submit(capture, &dispatch);
	if (!err && !dispatch.wait && binding.pooled)
		weft_tensors_hold(binding.tensors, capture->nr_slots, *dispatch.fence);
	weft_fence_release(own);
	for (size_t i = 0; i < options.nr_moves; i++) {
		weft_tensor_unpin(options.moves[i].from);
		weft_tensor_unpin(options.moves[i].to);
	}
	return err;
}

int weft_capture_launch(struct weft_capture *capture, struct weft_queue *queue,
			const struct weft_replay_options *options, struct weft_fence **fence)
{
	return replay(capture, options, (struct weft_dispatch){ queue, .fence = fence });
}

int weft_capture_run(struct weft_capture *capture, struct weft_queue *queue,
		     const struct weft_replay_options *options)
{
	return replay(capture, options, (struct weft_dispatch){ queue, .wait = true });
}
