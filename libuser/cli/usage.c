// SPDX-License-Identifier: MIT
/* Reads the DRM usage statistics of all processes, which may exit or close files meanwhile. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "usage.h"

#define ACCEL_MAJOR 261

static const char *const keys[USAGE_NR_COUNTS] = {
	[USAGE_ENGINE_NS] = "drm-engine-compute", [USAGE_MEMORY] = "drm-total-memory",
	[USAGE_VRAM] = "drm-total-vram",	  [USAGE_QUEUED] = "weft-jobs-queued",
	[USAGE_DONE] = "weft-jobs-done",	  [USAGE_FAILED] = "weft-jobs-failed",
};

static void read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	text[length > 0 ? length : 0] = '\0';
	if (fd >= 0)
		close(fd);
}

static uint64_t parse_amount(const char *text)
{
	char *unit;
	uint64_t value = strtoull(text, &unit, 10);

	return value << (!strcmp(unit, " KiB") ? 10 : !strcmp(unit, " MiB") ? 20 : 0);
}

/* Returns whether the file is one of Weft's. */
static bool parse_fdinfo(char *text, struct usage *usage)
{
	bool ours = false;
	char *value;

	while ((value = strsep(&text, "\n"))) {
		const char *key = strsep(&value, ":");

		if (!value)
			continue;
		value += strspn(value, " \t");
		if (!strcmp(key, "drm-driver"))
			ours = !strcmp(value, "weft");
		else if (!strcmp(key, "drm-client-id"))
			usage->client = parse_amount(value);
		else if (!strcmp(key, "weft-tenant"))
			usage->tenant = parse_amount(value);
		else if (!strcmp(key, "drm-total-bar")) /* the PCI link's shared buffers */
			usage->counts[USAGE_MEMORY] = parse_amount(value);
		for (int i = 0; i < USAGE_NR_COUNTS; i++)
			if (!strcmp(key, keys[i]))
				usage->counts[i] = parse_amount(value);
	}
	return ours;
}

static bool read_file_usage(int pid, DIR *fds, const char *fd, struct usage *usage)
{
	char path[320], text[4096];
	struct statx file;
	size_t length;

	/* The flag keeps another's file on a dead network mount from blocking this. */
	if (statx(dirfd(fds), fd, AT_STATX_DONT_SYNC, STATX_TYPE, &file) ||
	    !S_ISCHR(file.stx_mode) || file.stx_rdev_major != ACCEL_MAJOR)
		return false;
	*usage = (struct usage){ .pid = pid, .minor = file.stx_rdev_minor };
	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	read_text(path, usage->name, sizeof(usage->name));
	length = strlen(usage->name);
	if (length)
		usage->name[length - 1] = '\0';
	snprintf(path, sizeof(path), "/proc/%d/fdinfo/%s", pid, fd);
	read_text(path, text, sizeof(text));
	return parse_fdinfo(text, usage);
}

static int append(struct usage_list *list, const struct usage *usage)
{
	/* It is full at each power of two. */
	if (!(list->count & (list->count - 1))) {
		struct usage *items =
			reallocarray(list->items, 2 * list->count ?: 1, sizeof(*items));

		if (!items)
			return no_memory();
		list->items = items;
	}
	list->items[list->count++] = *usage;
	return 0;
}

static int read_process(struct usage_list *list, int pid)
{
	const struct dirent *entry;
	struct usage usage;
	char path[32];
	int err = 0;
	DIR *fds;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	fds = opendir(path);
	if (!fds)
		return errno == ENOMEM ? no_memory() : 0;
	while (!err && (entry = readdir(fds)))
		if (read_file_usage(pid, fds, entry->d_name, &usage))
			err = append(list, &usage);
	closedir(fds);
	return err;
}

static int compare_clients(const void *left, const void *right)
{
	const struct usage *a = left, *b = right;

	return ORDER(a->client, b->client);
}

static int compare_holders(const void *left, const void *right)
{
	const struct usage *a = left, *b = right;

	return compare_clients(a, b) ?: ORDER(a->pid, b->pid);
}

static void drop_duplicates(struct usage_list *list)
{
	size_t last = 0;

	if (!list->count)
		return;
	qsort(list->items, list->count, sizeof(*list->items), compare_holders);
	for (size_t i = 1; i < list->count; i++)
		if (compare_clients(&list->items[last], &list->items[i]))
			list->items[++last] = list->items[i];
	list->count = last + 1;
}

static uint64_t engine_ns_in(const struct usage_list *list, const struct usage *file)
{
	const struct usage *found = NULL;

	if (list && list->count)
		found = bsearch(file, list->items, list->count, sizeof(*file), compare_clients);
	return found ? found->counts[USAGE_ENGINE_NS] : 0;
}

int usage_sample(struct usage_list *list, const struct usage_list *before)
{
	DIR *processes = opendir("/proc");
	const struct dirent *entry;
	int err = 0;

	if (!processes)
		return system_error("/proc");
	*list = (struct usage_list){ .time_ms = now_ms() };
	while (!err && (entry = readdir(processes))) {
		int pid = (int)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			err = read_process(list, pid);
	}
	closedir(processes);
	if (err) {
		free(list->items);
		return err;
	}
	drop_duplicates(list);
	for (size_t i = 0; i < list->count; i++) {
		struct usage *file = &list->items[i];

		file->recent_ns = file->counts[USAGE_ENGINE_NS] - engine_ns_in(before, file);
	}
	return 0;
}
