// SPDX-License-Identifier: MIT
/*
 * Putting independent steps on different streams. A step joins a stream whose last step it has to
 * wait for anyway, or else an empty one, and waits only for what nothing else implies.
 */
#include "compile/schedule.h"

struct stream {
	struct weft_clock clock; /* of its last step */
	double busy_until; /* in work */
};

struct streamer {
	const struct weft_scheduler *scheduler;
	struct stream streams[WEFT_CMD_MAX_STREAMS];
	uint32_t nr_streams, max_streams;
};

static void join(struct weft_clock *clock, const struct weft_clock *other)
{
	for (int s = 0; s < WEFT_CMD_MAX_STREAMS; s++)
		clock->at[s] = MAX(clock->at[s], other->at[s]);
}

/* The latest step that is @needed from each stream, but for those that follow from another. */
static uint32_t list_waits(const struct streamer *streamer, const struct weft_clock *needed,
			   uint32_t stream, uint32_t *waits)
{
	struct weft_step *const *order = streamer->scheduler->order;
	uint32_t count = 0;

	for (uint32_t s = 0; s < streamer->nr_streams; s++) {
		bool implied = needed->at[s] <= streamer->streams[stream].clock.at[s];

		for (uint32_t other = 0; !implied && other < streamer->nr_streams; other++)
			implied = other != s && needed->at[other] &&
				  order[needed->at[other] - 1]->clock.at[s] >= needed->at[s];
		if (!implied)
			waits[count++] = needed->at[s] - 1;
	}
	return count;
}

static uint32_t choose_stream(const struct streamer *streamer, const struct weft_clock *needed)
{
	uint32_t waits[WEFT_CMD_MAX_STREAMS], fewest = UINT32_MAX, best = 0, idlest = 0;

	for (uint32_t s = 0; s < streamer->nr_streams; s++) {
		const struct stream *stream = &streamer->streams[s];
		uint32_t count;

		if (stream->busy_until < streamer->streams[idlest].busy_until)
			idlest = s;
		if (needed->at[s] < stream->clock.at[s])
			continue;
		count = list_waits(streamer, needed, s, waits);
		if (count < fewest) {
			fewest = count;
			best = s;
		}
	}
	if (fewest != UINT32_MAX)
		return best;
	return streamer->nr_streams < streamer->max_streams ? streamer->nr_streams : idlest;
}

static void assign(struct streamer *streamer, struct weft_step *step, double *ends)
{
	uint32_t chosen = choose_stream(streamer, &step->clock);
	struct stream *stream = &streamer->streams[chosen];
	struct weft_recorded *out = &step->command;

	streamer->nr_streams = MAX(streamer->nr_streams, chosen + 1);
	out->header->stream = (uint16_t)chosen;
	out->nr_waits = list_waits(streamer, &step->clock, chosen, out->waits);
	for (uint32_t i = 0; i < out->nr_waits; i++)
		stream->busy_until = MAX(stream->busy_until, ends[out->waits[i]]);
	stream->busy_until += out->cost.work;
	ends[step->position] = stream->busy_until;

	join(&step->clock, &stream->clock);
	step->clock.at[chosen] = step->position + 1;
	stream->clock = step->clock;
}

void weft_schedule_streams(struct weft_scheduler *scheduler, uint32_t max_streams)
{
	struct streamer streamer = { scheduler, .nr_streams = 1, .max_streams = max_streams };
	double *ends = weft_scheduler_alloc(scheduler, scheduler->nr_steps, double);

	for (uint32_t i = 0; i < scheduler->nr_steps; i++) {
		struct weft_step *step = scheduler->order[i];

		/* An elided step only passes on what it would have waited for. */
		step->clock = (struct weft_clock){ 0 };
		for (uint32_t j = 0; j < step->nr_after; j++)
			join(&step->clock, &scheduler->steps[step->after[j]].clock);
		if (!step->elided)
			assign(&streamer, step, ends);
	}
	scheduler->recording->nr_streams = streamer.nr_streams;
}
