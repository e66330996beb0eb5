// SPDX-License-Identifier: MIT
/*
 * weft devices --cdi: describes the accel devices in the Container Device Interface's format.
 *
 * A container needs only the node. It brings its own libweft, as the kernel interface is stable.
 */
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "cli.h"

/* Runtimes refuse a version that is newer than they are, and nothing here needs a later one. */
#define CDI_VERSION "0.5.0"
#define CDI_KIND "weft.local/accel"

struct spec {
	json_t *devices;
	json_t *nodes; /* of them all */
	char first[32];
};

/* The variable names the device, which needs no sysfs, and keeps a fault from being hidden. */
static json_t *json_entry(const char *name, const char *preferred, json_t *nodes)
{
	return json_pack("{s:s, s:{s:[o], s:o}}", "name", name, "containerEdits", "env",
			 json_sprintf("WEFT_DEVICE=%s", preferred), "deviceNodes", nodes);
}

static int visit(const char *name, void *context)
{
	struct spec *spec = context;
	struct stat file;
	char path[64];
	json_t *node;

	if (!strcmp(name, "embedded"))
		return 0;
	snprintf(path, sizeof(path), ACCEL_NODES "/%s", name);
	if (stat(path, &file))
		return system_error(path);
	if (!*spec->first)
		snprintf(spec->first, sizeof(spec->first), "%s", name);
	/* The mode is that of the container's own node, whose users are not the host's. */
	node = json_pack("{s:s, s:s, s:i, s:i, s:i, s:s}", "path", path, "type", "c", "major",
			 major(file.st_rdev), "minor", minor(file.st_rdev), "fileMode", 0666,
			 "permissions", "rw");
	spec->devices = json_push(spec->devices, json_entry(name, name, json_pack("[O]", node)));
	spec->nodes = json_push(spec->nodes, node);
	return 0;
}

int cdi_print(void)
{
	struct spec spec = { json_array(), json_array() };
	int err = weft_device_list(visit, &spec);

	if (!err && !*spec.first)
		err = fail(-ENODEV, "there is no accel device to describe; 'weft doctor' says why");
	spec.devices = json_push(spec.devices, json_entry("all", spec.first, spec.nodes));
	if (!err)
		err = json_print(json_pack("{s:s, s:s, s:O}", "cdiVersion", CDI_VERSION, "kind",
					   CDI_KIND, "devices", spec.devices));
	json_decref(spec.devices);
	return err;
}
