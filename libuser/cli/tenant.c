// SPDX-License-Identifier: MIT
/* weft tenant: sets the share and the limits of a cgroup on an accel device. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

#define UNITS "KMGT"

static const char *value_of(const char *text, const char *name)
{
	size_t length = strlen(name);

	return !strncmp(text, name, length) && text[length] == '=' ? text + length + 1 : NULL;
}

/* Reads a positive number, with one of UNITS if it is a size. Returns 0 for anything else. */
static uint64_t parse_amount(const char *text, bool size)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);
	const char *unit = size && *end ? strchr(UNITS, toupper((unsigned char)*end)) : NULL;
	unsigned int shift = unit ? 10 * (unit - UNITS + 1) : 0;

	if (*text < '0' || *text > '9' || end[unit ? 1 : 0] ||
	    value > (size ? (uint64_t)INT64_MAX >> shift : UINT32_MAX))
		return 0;
	return value << shift;
}

int tenant_parse_limit(struct weft_tenant_options *tenant, const char *text)
{
	const struct {
		const char *name;
		uint32_t *count;
		uint64_t *size;
	} limits[] = {
		{ "memory", .size = &tenant->max_memory },
		{ "engine-memory", .size = &tenant->max_engine_memory },
		{ "buffers", &tenant->max_buffers },
		{ "programs", &tenant->max_programs },
		{ "contexts", &tenant->max_contexts },
		{ "queues", &tenant->max_queues },
		{ "jobs", &tenant->max_jobs },
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		const char *value = value_of(text, limits[i].name);
		uint64_t amount;

		if (!value)
			continue;
		amount = parse_amount(value, limits[i].size);
		if (!amount)
			return fail(-EINVAL, "--limit %s takes %s, not \"%s\"", limits[i].name,
				    limits[i].size ? "a size such as 512M" : "a positive count",
				    value);
		if (limits[i].size)
			*limits[i].size = amount;
		if (limits[i].count)
			*limits[i].count = amount;
		return 0;
	}
	return fail(-EINVAL,
		    "--limit takes NAME=N, not \"%s\"; the names are memory, engine-memory, "
		    "buffers, programs, contexts, queues and jobs",
		    text);
}

static int tenant(const struct options *options)
{
	const char *device = options->device.name ?: getenv("WEFT_DEVICE");
	const char *cgroup = strcmp(options->operand, "default") != 0 ? options->operand : NULL;
	struct weft_tenant_options settings = options->tenant;

	if (options->clear && options->has_settings) {
		print_message("--clear takes no --weight or --limit");
		return EXIT_USAGE;
	}
	settings.size = sizeof(settings);
	return conclude(weft_tenant_set(device && *device ? device : "accel0", cgroup,
					options->clear ? NULL : &settings));
}

const struct command tenant_command = {
	.name = "tenant",
	.summary = "Set a cgroup's share of an accel device, and its limits",
	.synopsis = "CGROUP-FOLDER|default [OPTION...]",
	.accepts = "AWlX",
	.operand = "cgroup",
	.run = tenant,
};
