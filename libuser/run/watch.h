/* SPDX-License-Identifier: MIT */
/* Submitting set-ups, and the events of their runs. */
#ifndef WEFT_RUN_WATCH_H
#define WEFT_RUN_WATCH_H

#include "run/setup.h"

/* One run of a graph, from its first event to its last. */
struct weft_run {
	struct weft_graph *graph;
	struct weft_device *device;
	const char *id;
	uint64_t number; /* 0 if nobody listened when it began */
	uint32_t stream; /* of its operation */
	uint32_t flags; /* of its last event */
	struct weft_hook *hooks; /* to call after dispatch */
};

/* A set-up among those that one submission runs. */
struct weft_piece {
	struct weft_setup *setup;
	struct weft_run run;
	bool ends_run; /* as opposed to a segment that others follow */
	uint64_t taps_offset; /* in the report */
	uint32_t after; /* a bit for each stream that a capture has it wait for */
};

/*
 * What to submit. The report is a buffer for one submission, in one more slot: the taps, then the
 * times of the commands. The programs that write it are made when they are first needed.
 */
struct weft_submission {
	struct weft_piece *pieces;
	size_t nr_pieces;
	uint64_t taps_size;
	const struct weft_section *sections; /* NULL for one set-up in its own slots */
	const struct weft_replay *plain; /* NULL with taps */
	struct weft_replay *_Atomic *reporting;
};

/* Sends WEFT_EVENT_RUN_STARTING with @flags, if anyone listens. */
void weft_run_begin(struct weft_run *run, uint32_t flags);

/* Calls what was added at the start, once. */
void weft_run_dispatched(struct weft_run *run);

/* Sends the last event, and returns @status. */
int weft_run_end(struct weft_run *run, int status);

/* The runs have begun. Those that it ends are ended whatever the result, now or after the fence. */
int weft_submit(const struct weft_submission *submission, struct weft_dispatch *dispatch);
int weft_submit_setup(struct weft_setup *setup, struct weft_run *run, bool ends_run,
		      struct weft_dispatch *dispatch);

/* 0 unless anyone listens to the spans of @graph. */
uint64_t weft_span_begin(const struct weft_graph *graph);

/* Sends the span that began at @start_ns, and returns @status. */
int weft_span_end(struct weft_graph *graph, const char *id, const char *name, uint64_t start_ns,
		  int status);

#endif
