// SPDX-License-Identifier: MIT
/* Submissions that someone listens to: their reports, and the events that follow their fences. */
#include <stdlib.h>
#include <string.h>

#include "run/watch.h"

_Static_assert(sizeof(struct weft_span) == sizeof(struct weft_cmd_times), "lanes are not copied");

/* A submission in flight. It owns all that its events need, since the caller may let go of it. */
struct watch {
	struct weft_arena arena;
	struct weft_piece *pieces;
	size_t nr_pieces;
	struct weft_buffer *report;
	const char *bytes; /* of the report */
	uint64_t times_offset;
	size_t nr_lanes, nr_commands;
	uint64_t submitted_ns;
	int64_t clock_offset_ns;
};

static void add_pending(const struct watch *watch, int change)
{
	for (size_t i = 0; i < watch->nr_pieces; i++) {
		const struct weft_variant *variant = watch->pieces[i].setup->variant;

		for (uint32_t j = 0; j < variant->nr_hubs; j++)
			weft_hub_add_pending(variant->hubs[j], change);
	}
}

static void destroy(struct watch *watch)
{
	struct weft_arena arena = watch->arena;

	weft_buffer_release(watch->report);
	add_pending(watch, -1);
	for (size_t i = 0; i < watch->nr_pieces; i++)
		weft_setup_release(watch->pieces[i].setup);
	weft_arena_free(&arena);
}

static struct watch *create(const struct weft_submission *submission)
{
	struct weft_arena arena = { 0 };
	struct watch *watch = weft_arena_alloc(&arena, 1, sizeof(*watch));
	struct weft_piece *pieces =
		weft_arena_copy(&arena, submission->pieces, submission->nr_pieces, sizeof(*pieces));
	bool whole = watch && pieces;

	for (size_t i = 0; whole && i < submission->nr_pieces; i++) {
		struct weft_run *run = &pieces[i].run;

		run->hooks = NULL;
		run->id = weft_arena_copy(&arena, run->id, strlen(run->id) + 1, 1);
		whole = run->id;
	}
	if (!whole) {
		weft_arena_free(&arena);
		return NULL;
	}
	*watch = (struct watch){ arena, pieces, submission->nr_pieces };
	for (size_t i = 0; i < watch->nr_pieces; i++)
		weft_setup_retain(pieces[i].setup);
	add_pending(watch, 1);
	return watch;
}

/* From the first lane's start to the last one's end. */
static struct weft_span hull(const struct weft_span *lanes, size_t count)
{
	struct weft_span all = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (lanes[i].start_ns && (!all.start_ns || lanes[i].start_ns < all.start_ns))
			all.start_ns = lanes[i].start_ns;
		if (lanes[i].end_ns > all.end_ns)
			all.end_ns = lanes[i].end_ns;
	}
	return all;
}

/* A firmware with our clock ran between submission and now. Another is put midway. */
static int64_t clock_offset(const struct watch *watch, const struct weft_span *times)
{
	struct weft_span device = hull(times, watch->nr_commands * watch->nr_lanes);
	uint64_t now = weft_now_ns();

	if (device.start_ns >= watch->submitted_ns && device.end_ns <= now)
		return 0;
	return (int64_t)((watch->submitted_ns + now) / 2 - (device.start_ns + device.end_ns) / 2);
}

static void tell(const struct weft_piece *piece, uint32_t node, struct weft_event event)
{
	const struct weft_setup *setup = piece->setup;

	event.graph = piece->run.graph;
	if (node != WEFT_NO_INDEX) {
		event.graph = (struct weft_graph *)setup->variant->ir.origins[node]->node->graph;
		event.node = &setup->description->nodes[node];
	}
	event.operation = piece->run.id;
	event.device = piece->run.device;
	event.run = piece->run.number;
	weft_hub_send(event.graph->hub, &event, NULL);
}

static void report_piece(const struct watch *watch, const struct weft_piece *piece,
			 const struct weft_span *lanes)
{
	const struct weft_setup *setup = piece->setup;
	uint32_t started = 0;

	for (size_t i = 0; i < setup->info.nr_kernels; i++, lanes += watch->nr_lanes) {
		struct weft_kernel_info kernel = setup->description->kernels[i];
		struct weft_event event = {
			.kernel = &kernel,
			.time = hull(lanes, watch->nr_lanes),
			.lanes = lanes,
			.nr_lanes = watch->nr_lanes,
			.clock_offset_ns = watch->clock_offset_ns,
		};
		bool waited = kernel.nr_waits;

		kernel.stream = (kernel.stream + piece->run.stream) % WEFT_MAX_STREAMS;
		waited |= !(started >> kernel.stream & 1) && piece->after & ~(1u << kernel.stream);
		started |= 1u << kernel.stream;
		event.kind = waited ? WEFT_EVENT_AFTER_WAIT : WEFT_EVENT_BEFORE_KERNEL;
		for (; event.kind <= WEFT_EVENT_AFTER_KERNEL; event.kind++)
			tell(piece, event.kernel->node_index, event);
	}
	for (uint32_t i = 0; i < setup->nr_taps; i++) {
		const struct weft_tap *tap = &setup->taps[i];

		tell(piece, tap->origin->index,
		     (struct weft_event){ .kind = WEFT_EVENT_TAPPED,
					  .flags = tap->flags,
					  .port = tap->port,
					  .type = &tap->type,
					  .data = watch->bytes + piece->taps_offset +
						  tap->offset });
	}
}

static void finish(int status, void *context)
{
	struct watch *watch = context;
	const struct weft_span *times = NULL;

	if (watch->bytes && !status) {
		times = (const struct weft_span *)(watch->bytes + watch->times_offset);
		watch->clock_offset_ns = clock_offset(watch, times);
	}
	for (size_t i = 0; i < watch->nr_pieces; i++) {
		struct weft_piece *piece = &watch->pieces[i];

		if (times) {
			report_piece(watch, piece, times);
			times += piece->setup->info.nr_kernels * watch->nr_lanes;
		}
		if (piece->ends_run)
			weft_run_end(&piece->run, status);
	}
	destroy(watch);
}

static int load_reporting(const struct weft_submission *submission, uint32_t slot)
{
	struct weft_setup *first = submission->pieces->setup;
	const struct weft_section alone = { &first->description->recording };
	const struct weft_encode_options options = {
		.sections = submission->sections ? submission->sections : &alone,
		.nr_sections = submission->nr_pieces,
		.engine = weft_device_engine(first->device),
		.nr_slots = slot + 1,
		.times = { submission->taps_size, slot },
	};
	struct weft_replay *new, *none = NULL;
	int err = weft_replay_create(first->device, &options, &new);

	if (!err && !atomic_compare_exchange_strong(submission->reporting, &none, new))
		weft_replay_release(new);
	return err;
}

static int add_report(struct watch *watch, const struct weft_submission *submission,
		      struct weft_dispatch *dispatch)
{
	struct weft_device *device = watch->pieces->setup->device;
	uint64_t size;
	void *bytes;
	int err = 0;

	for (size_t i = 0; !err && i < watch->nr_pieces; i++) {
		err = weft_setup_describe(watch->pieces[i].setup);
		watch->nr_commands += watch->pieces[i].setup->info.nr_kernels;
	}
	if (!err && !*submission->reporting)
		err = load_reporting(submission, (uint32_t)dispatch->nr_regions);
	watch->nr_lanes = weft_device_engine(device)->nr_lanes;
	watch->times_offset = submission->taps_size;
	size = watch->times_offset +
	       watch->nr_commands * watch->nr_lanes * sizeof(struct weft_span);
	err = err ?: weft_buffer_create(device, size, 0, &watch->report);
	err = err ?: weft_buffer_map(watch->report, &bytes);
	if (err)
		return err;
	watch->bytes = bytes;
	dispatch->regions[dispatch->nr_regions++] =
		(struct weft_region){ watch->report, 0, size, WEFT_REGION_WRITE };
	return 0;
}

static bool wants(const struct weft_submission *submission, uint64_t kinds)
{
	for (size_t i = 0; i < submission->nr_pieces; i++)
		if (submission->pieces[i].run.number &&
		    weft_variant_wants(submission->pieces[i].setup->variant, kinds))
			return true;
	return false;
}

/* It always launches, so that what listeners added runs once the device has the work. */
static int submit_watched(const struct weft_submission *submission, struct weft_dispatch *dispatch)
{
	struct weft_dispatch launch = *dispatch;
	struct watch *watch = create(submission);
	struct weft_fence *fence = NULL;
	int err = watch ? 0 : weft_no_memory();

	if (!err && (!submission->plain || wants(submission, WEFT_KERNEL_EVENTS)))
		err = add_report(watch, submission, &launch);
	if (!err) {
		launch.wait = false;
		launch.fence = &fence;
		watch->submitted_ns = weft_now_ns();
		err = weft_replay_submit(watch->bytes ? *submission->reporting : submission->plain,
					 &launch);
	}
	for (size_t i = 0; i < submission->nr_pieces; i++) {
		if (submission->pieces[i].ends_run)
			weft_run_dispatched(&submission->pieces[i].run);
		if (submission->pieces[i].ends_run && !watch)
			weft_run_end(&submission->pieces[i].run, err);
	}
	/* With no memory for a callback, a launch waits rather than lose its events. */
	if (watch && (err || dispatch->wait || weft_fence_add_callback(fence, finish, watch))) {
		int status = err ?: weft_fence_wait(fence, WEFT_FOREVER);

		finish(status, watch);
		err = dispatch->wait ? status : err;
	}
	if (!err && !dispatch->wait && dispatch->fence)
		*dispatch->fence = fence;
	else
		weft_fence_release(fence);
	return err;
}

int weft_submit(const struct weft_submission *submission, struct weft_dispatch *dispatch)
{
	int err;

	if (!submission->plain || wants(submission, WEFT_RUN_EVENTS))
		return submit_watched(submission, dispatch);
	err = weft_replay_submit(submission->plain, dispatch);
	/* A listener may have left since it added a callback. */
	for (size_t i = 0; i < submission->nr_pieces; i++)
		if (submission->pieces[i].ends_run)
			weft_run_dispatched(&submission->pieces[i].run);
	return err;
}

int weft_submit_setup(struct weft_setup *setup, struct weft_run *run, bool ends_run,
		      struct weft_dispatch *dispatch)
{
	struct weft_piece piece = { setup, *run, ends_run };
	const struct weft_submission submission = {
		&piece, 1, setup->taps_size, .plain = setup->plain, .reporting = &setup->reporting,
	};
	int err = weft_submit(&submission, dispatch);

	run->hooks = piece.run.hooks;
	return err;
}
