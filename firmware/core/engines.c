// SPDX-License-Identifier: MIT
/* Chooses an engine by name. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/core.h"

int weft_engine_open(const struct weft_fw_options *options, struct weft_engine **engine,
		     struct weft_fw_refusal *refusal)
{
	const struct weft_engine_options engine_options = { .threads = options->threads };
	const char *name = options->engine ? options->engine : "cpu";
	char *why = refusal->why;
	size_t why_size = sizeof(refusal->why);

	refusal->fault = (struct weft_fault){ WEFT_FAULT_ENGINE, WEFT_FAULT_NO_COMMAND };
	if (!strcmp(name, "cpu"))
		return weft_cpu_engine_create(&engine_options, engine, why, why_size);
	if (!strcmp(name, "hip")) {
		snprintf(why, why_size, "this build has no hip engine; use cpu");
		return -ENOTSUP;
	}
	snprintf(why, why_size, "there is no engine named \"%.64s\"; use cpu", name);
	return -EINVAL;
}
