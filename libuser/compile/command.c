// SPDX-License-Identifier: MIT
/* Adding a command to a recording, in pieces that each fit a job's time limit. */
#include <string.h>

#include "compile/recorder.h"

/* Hours of work in one kernel. Refusing more bounds the size of a recording. */
#define MAX_JOBS_PER_COMMAND 65536

static double job_budget(const struct weft_recorder *recorder)
{
	return 1e6 * recorder->options->engine->job_mflop;
}

static void encode_piece(struct weft_recorder *recorder, const struct weft_draft *draft, int axis,
			 uint32_t start, uint32_t length)
{
	struct weft_draft piece = *draft;

	weft_draft_cut(&piece, axis, start, length);
	weft_recorder_add(recorder, &piece);
}

/* Halves @draft along its outermost axis that allows it. */
static bool encode_halves(struct weft_recorder *recorder, const struct weft_draft *draft)
{
	for (int axis = 0; axis < draft->views[0].rank; axis++) {
		uint32_t length = draft->views[0].shape[axis];

		if (length > 1 && weft_draft_can_cut(draft, axis)) {
			encode_piece(recorder, draft, axis, 0, length / 2);
			encode_piece(recorder, draft, axis, length / 2, length - length / 2);
			return true;
		}
	}
	return false;
}

static void append(struct weft_recorder *recorder, const struct weft_draft *draft,
		   const struct weft_cost *cost)
{
	struct weft_recording *recording = recorder->recording;
	size_t views_size = draft->nr_views * sizeof(*draft->views);
	uint32_t size =
		(uint32_t)(sizeof(struct weft_cmd_header) + views_size + draft->params_size);
	struct weft_cmd_header *header = weft_scope_alloc(recorder->scope, size, 1);
	uint32_t step = (uint32_t)recording->nr_commands;

	*header = (struct weft_cmd_header){ size, draft->kernel, .nr_views = draft->nr_views };
	memcpy(header + 1, draft->views, views_size);
	memcpy((char *)(header + 1) + views_size, &draft->expr, draft->params_size);
	recording->commands = weft_scope_grow(recorder->scope, recording->commands, step,
					      sizeof(*recording->commands));
	recording->commands[recording->nr_commands++] =
		(struct weft_recorded){ header, recorder->origin, *cost };
}

void weft_recorder_add(struct weft_recorder *recorder, struct weft_draft *draft)
{
	struct weft_cost cost = weft_draft_cost(draft);
	double work = cost.work;

	if (!weft_view_elements(&draft->views[0]))
		return;
	/* A gather's view repeats its table for every index, and can outgrow a view's limit. */
	if (draft->kernel == WEFT_KERNEL_GATHER &&
	    weft_view_elements(&draft->views[1]) > WEFT_CMD_MAX_ELEMENTS)
		work = job_budget(recorder) *
		       (weft_view_elements(&draft->views[1]) / WEFT_CMD_MAX_ELEMENTS);
	if (work > MAX_JOBS_PER_COMMAND * job_budget(recorder))
		weft_scope_fail(recorder->scope, -E2BIG,
				"it is more work than %d jobs of the device can do",
				MAX_JOBS_PER_COMMAND);
	if (work <= job_budget(recorder) || !encode_halves(recorder, draft))
		append(recorder, draft, &cost);
}
