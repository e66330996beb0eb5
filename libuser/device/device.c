// SPDX-License-Identifier: MIT
/* Finds, opens and describes devices. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/backend.h"
#include "device/thread.h"

bool weft_device_inherited(const struct weft_device *device)
{
	return device->forks != weft_forks();
}

int weft_device_check(const struct weft_device *device)
{
	if (weft_device_inherited(device))
		return weft_fail(-ECHILD, "device %s was opened before a fork; open it again",
				 device->name);
	return 0;
}

int weft_device_check_sharing(const struct weft_device *device)
{
	if (!(device->features & WEFT_DEVICE_SHARES))
		return weft_fail(-ENOTSUP,
				 "device %s has no dma-bufs or sync_files; use an accel node",
				 device->name);
	return weft_device_check(device);
}

static bool is_accel_name(const char *name)
{
	size_t digits;

	if (strncmp(name, "accel", 5) != 0)
		return false;
	digits = strspn(name + 5, "0123456789");
	return digits && digits < 10 && !name[5 + digits];
}

static int open_named(const char *name, const struct weft_device_options *options,
		      struct weft_device **out)
{
	struct weft_device *device;
	int err;

	if (!strcmp(name, "embedded"))
		err = weft_embedded_open(options, &device);
	else if (is_accel_name(name))
		err = weft_accel_open(name, &device);
	else
		err = weft_fail(-EINVAL, "\"%s\" is not a device; use embedded or accelN", name);
	if (err)
		return err;

	atomic_init(&device->refs, 1);
	device->forks = weft_forks();
	pthread_mutex_init(&device->notifier_lock, NULL);
	snprintf(device->name, sizeof(device->name), "%s", name);
	if (options->engine && strcmp(options->engine, device->engine.name) != 0) {
		err = weft_fail(-ENOTSUP, "device %s has the %s engine, not \"%s\"", name,
				device->engine.name, options->engine);
		weft_device_release(device);
		return err;
	}
	*out = device;
	return 0;
}

static int take_if_ready(const char *name, void *context)
{
	struct weft_device_info info = { .size = sizeof(info) };
	struct weft_device *device;

	if (open_named(name, &(struct weft_device_options){ 0 }, &device))
		return 0;
	if (weft_device_get_info(device, &info) || strcmp(info.state, "ready") != 0) {
		weft_device_release(device);
		return 0;
	}
	*(struct weft_device **)context = device;
	return 1;
}

int weft_device_open(const struct weft_device_options *given, struct weft_device **device)
{
	struct weft_device_options options;
	const char *name;
	int err;

	err = weft_struct_read(&options, sizeof(options), given, "weft_device_options");
	if (err)
		return err;
	if (options.reserved)
		return weft_fail(-EINVAL, "weft_device_options: reserved is not zero");
	err = weft_forks_watch();
	if (err)
		return err;

	if (options.name)
		return open_named(options.name, &options, device);
	name = secure_getenv("WEFT_DEVICE");
	if (name && *name) {
		err = open_named(name, &options, device);
		return err ? weft_fail(err, "WEFT_DEVICE: %s", weft_last_error()) : 0;
	}
	if (!options.engine && !options.threads && weft_accel_list(take_if_ready, device) > 0)
		return 0;
	return open_named("embedded", &options, device);
}

struct weft_device *weft_device_retain(struct weft_device *device)
{
	if (device)
		weft_ref_get(&device->refs);
	return device;
}

void weft_device_release(struct weft_device *device)
{
	if (!device || !weft_ref_put(&device->refs))
		return;
	weft_notifier_stop(device);
	device->backend->destroy(device);
}

int weft_device_list(int (*visit)(const char *name, void *context), void *context)
{
	int result = visit("embedded", context);

	return result ? result : weft_accel_list(visit, context);
}

int weft_device_get_info(struct weft_device *device, struct weft_device_info *out)
{
	struct weft_device_info info = {
		.nr_units = device->engine.nr_units,
		.job_timeout_ms = device->job_timeout_ms,
		.engine_memory = device->engine.memory_size,
		.nr_submits = device->nr_submits,
		.features = device->features,
		.firmware_version = WEFT_VERSION,
	};
	int err = weft_device_check(device) ?: device->backend->get_info(device, &info);

	if (err)
		return err;
	memcpy(info.name, device->name, sizeof(info.name));
	memcpy(info.engine, device->engine.name, sizeof(info.engine));
	memcpy(info.target, device->engine.target, sizeof(info.target));
	return weft_struct_write(out, &info, sizeof(info), "weft_device_info");
}

const struct weft_engine_desc *weft_device_engine(const struct weft_device *device)
{
	return &device->engine;
}
