// SPDX-License-Identifier: MIT
/* weft devices: lists this host's devices, and says why one cannot be used. */
#include "cli.h"

void print_device(const struct weft_device_info *info)
{
	print_column(info->name, 10);
	print_column(info->state, 0);
	printf("%s link, engine ", info->link);
	print_text(stdout, info->engine);
	printf(" (");
	print_text(stdout, info->target);
	printf("), %u unit%s\n", info->nr_units, info->nr_units == 1 ? "" : "s");
}

json_t *json_device(const struct weft_device_info *info)
{
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:I, s:I, s:I, s:I}", "name",
			 json_text(info->name), "state", json_text(info->state), "link",
			 json_text(info->link), "engine", json_text(info->engine), "target",
			 json_text(info->target), "units", (json_int_t)info->nr_units,
			 "job_timeout_ms", (json_int_t)info->job_timeout_ms, "shared_memory_bytes",
			 (json_int_t)info->shared_memory, "engine_memory_bytes",
			 (json_int_t)info->engine_memory);
}

/* Appends to the JSON array at @context, or prints if there is none. */
static int visit(const char *name, void *context)
{
	const struct weft_device_options options = { .size = sizeof(options), .name = name };
	struct weft_device_info info = { .size = sizeof(info) };
	struct weft_device *device = NULL;
	json_t **list = context;
	int err = weft_device_open(&options, &device);

	if (!err)
		err = weft_device_get_info(device, &info);
	if (list && err) {
		*list = json_push(*list,
				  json_pack("{s:o, s:s, s:o}", "name", json_text(name), "state",
					    "unusable", "error", json_text(weft_last_error())));
	} else if (list) {
		*list = json_push(*list, json_device(&info));
	} else if (err) {
		print_column(name, 10);
		print_column("unusable", 0);
		print_text(stdout, weft_last_error());
		putchar('\n');
	} else {
		print_device(&info);
	}
	weft_device_release(device);
	return 0;
}

static int devices(const struct options *options)
{
	json_t *list;
	int err;

	if (options->cdi)
		return conclude(cdi_print());
	if (!options->json)
		return conclude(weft_device_list(visit, NULL));
	list = json_array();
	err = weft_device_list(visit, &list);
	if (!err)
		err = json_print(json_pack("{s:O}", "devices", list));
	json_decref(list);
	return conclude(err);
}

const struct command devices_command = {
	.name = "devices",
	.summary = "List the devices and their state",
	.synopsis = "[--json | --cdi]",
	.accepts = "jK",
	.run = devices,
};
