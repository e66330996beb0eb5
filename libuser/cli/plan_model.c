// SPDX-License-Identifier: MIT
/* Sets a model up, and lists the parts of its arena under the names of the nodes that fill them. */
#include <stdlib.h>

#include "plan.h"

static int add_extent(struct chart *chart, const struct weft_operation *operation, size_t index)
{
	struct weft_extent_info extent = { sizeof(extent) };
	struct weft_kernel_info kernel = { sizeof(kernel) };
	struct chart_row *row;
	char *id;
	int err = weft_operation_get_extent(operation, index, &extent);

	if (!err)
		err = weft_operation_get_kernel(operation, extent.first_kernel, &kernel);
	if (err)
		return err;
	/* A node may fill several, and ids must differ. */
	row = chart_add_row(chart);
	if (!row || asprintf(&id, "%s#%zu", *kernel.node ? kernel.node : kernel.kernel, index) < 0)
		return no_memory();
	*row = (struct chart_row){ id, extent.first_kernel, extent.last_kernel + 1ll, extent.bytes,
				   1,  extent.offset };
	return 0;
}

static int set_up(struct session *session, double *load_ms)
{
	double start = now_ms();
	int err = session_load(session, NULL);

	if (!err)
		err = session_open_device(session);
	if (!err)
		err = inputs_choose_types(session);
	if (err)
		return err;
	session_print_assumptions(session);
	err = session_setup(session);
	*load_ms = now_ms() - start;
	return err;
}

int chart_from_model(struct chart *chart, const struct options *options)
{
	struct weft_operation_info info = { sizeof(info) };
	struct session session = { .options = options };
	int err = set_up(&session, &chart->load_ms);

	if (!err)
		err = weft_operation_get_info(session.operation, &info);
	for (size_t i = 0; !err && i < info.nr_extents; i++)
		err = add_extent(chart, session.operation, i);
	if (!err && info.flags & WEFT_OPERATION_HOST_STAGES)
		print_message("note: this is the model's first segment; a run plans the others");
	chart->report.arena_bytes = info.workspace_bytes;
	chart->report.proven_bound_bytes = chart->report.lower_bound_bytes = info.lower_bound_bytes;
	chart->report.unshared_bytes = info.unshared_bytes;
	chart->plan_ms = (double)info.planning_ns / 1e6;
	session_fini(&session);
	return err;
}
