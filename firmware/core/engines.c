// SPDX-License-Identifier: MIT
/* Chooses an engine by name, and loads the plug-in of one that needs a vendor's runtime. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/core.h"

/* The interface is private, so a plug-in's name has the release that it belongs to. */
static const struct plugin {
	const char *make;
	const char *file;
	const char *runtime;
} hip_plugins[] = {
	{ "AMD", "libweft-hip-amd.so." WEFT_RELEASE, "ROCm" },
	{ "NVIDIA", "libweft-hip-nvidia.so." WEFT_RELEASE, "its driver" },
};

/* $WEFT_ENGINE_DIR, else beside this library or program, else wherever the loader looks. */
static void locate(const char *file, char path[PATH_MAX])
{
	const char *folder = secure_getenv("WEFT_ENGINE_DIR");
	struct link_map *self;
	char own[PATH_MAX];
	Dl_info info;

	if (folder && *folder) {
		snprintf(path, PATH_MAX, "%s/%s", folder, file);
		return;
	}
	if (dladdr1(hip_plugins, &info, (void **)&self, RTLD_DL_LINKMAP) &&
	    realpath(*self->l_name ? self->l_name : "/proc/self/exe", own)) {
		*strrchr(own, '/') = '\0';
		if (snprintf(path, PATH_MAX, "%s/%s", own, file) < PATH_MAX && !access(path, F_OK))
			return;
	}
	snprintf(path, PATH_MAX, "%s", file);
}

/* The loader's message starts with the file that it could not find, if that is the trouble. */
static void explain(const struct plugin *plugin, const char *error, char *why, size_t why_size)
{
	const char *end = strstr(error, ": cannot open shared object file");

	if (!end)
		snprintf(why, why_size, "%s", error);
	else if (strstr(error, plugin->file))
		snprintf(why, why_size, "not in this build");
	else
		snprintf(why, why_size, "%s is not installed (no %.*s)", plugin->runtime,
			 (int)(end - error), error);
}

/* A plug-in is never unloaded, since its runtime may have started threads. */
static int open_plugin(const struct plugin *plugin, const struct weft_engine_options *options,
		       struct weft_engine **engine, char *why, size_t why_size)
{
	weft_engine_create_fn *create;
	char path[PATH_MAX];
	void *library;

	locate(plugin->file, path);
	library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	create = library ? (weft_engine_create_fn *)dlsym(library, "weft_hip_engine_create") : NULL;
	if (create)
		return create(options, engine, why, why_size);
	explain(plugin, dlerror(), why, why_size);
	return -ENODEV;
}

/* Fails with -ENODEV, unless there is a GPU with some other trouble. */
static int open_hip(const struct weft_engine_options *options, struct weft_engine **engine,
		    char *why, size_t why_size)
{
	int result = -ENODEV;

	snprintf(why, why_size, "the hip engine cannot start");
	for (size_t i = 0; i < sizeof(hip_plugins) / sizeof(*hip_plugins); i++) {
		size_t used = strlen(why);
		char cause[192];
		int err = open_plugin(&hip_plugins[i], options, engine, cause, sizeof(cause));

		if (!err)
			return 0;
		snprintf(why + used, why_size - used, ". %s: %s", hip_plugins[i].make, cause);
		if (result == -ENODEV)
			result = err;
	}
	return result;
}

int weft_engine_open(const struct weft_fw_options *options, struct weft_engine **engine,
		     struct weft_fw_refusal *refusal)
{
	const struct weft_engine_options engine_options = { options->threads, options->nudges };
	const char *name = options->engine ? options->engine : "cpu";
	char *why = refusal->why;
	size_t why_size = sizeof(refusal->why);

	refusal->fault = (struct weft_fault){ WEFT_FAULT_ENGINE, WEFT_FAULT_NO_COMMAND };
	if (!strcmp(name, "cpu"))
		return weft_cpu_engine_create(&engine_options, engine, why, why_size);
	if (!strcmp(name, "hip"))
		return open_hip(&engine_options, engine, why, why_size);
	snprintf(why, why_size, "there is no engine named \"%.64s\"; use cpu or hip", name);
	return -EINVAL;
}
