// SPDX-License-Identifier: MIT
/* Writes outputs as .npy files, under temporary names until all of them are whole. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "npy.h"

struct staged {
	char *path;
	char *temporary; /* set while that file exists */
};

static int stage(struct staged *staged, const char *folder, size_t index, const struct array *array)
{
	mode_t mask = umask(0);
	FILE *file;
	char *name;
	int fd, err;

	umask(mask);
	if (asprintf(&name, "%s/%zu.npy", folder, index) < 0)
		return no_memory();
	staged->path = name;
	if (asprintf(&name, "%s/.%zu.npy.XXXXXX", folder, index) < 0)
		return no_memory();
	fd = mkostemp(name, O_CLOEXEC);
	if (fd < 0) {
		err = system_error(staged->path);
		free(name);
		return err;
	}
	staged->temporary = name;
	/* It is private so far. A file system that has no modes may refuse, which does no harm. */
	fchmod(fd, 0666 & ~mask);
	file = fdopen(fd, "wb");
	if (!file) {
		close(fd);
		return no_memory();
	}
	err = weft_npy_write(file, &array->type, array->data);
	if (err)
		err = fail(err, "%s: %s", staged->path, strerror(-err));
	if (fclose(file) && !err)
		err = system_error(staged->path);
	return err;
}

static int commit(struct staged *staged)
{
	if (rename(staged->temporary, staged->path))
		return system_error(staged->path);
	free(staged->temporary);
	staged->temporary = NULL;
	return 0;
}

int make_folder(const char *folder)
{
	char *path = strdup(folder);
	int err = path ? 0 : no_memory();

	for (size_t end = 1; !err && folder[end - 1]; end++) {
		if (folder[end] && folder[end] != '/')
			continue;
		path[end] = '\0';
		if (mkdir(path, 0777) && errno != EEXIST)
			err = system_error(path);
		path[end] = folder[end];
	}
	free(path);
	return err;
}

int npy_write_all(const char *folder, const struct array *arrays, size_t count)
{
	struct staged *files = calloc(count, sizeof(*files));
	int err;

	if (!files)
		return no_memory();
	err = make_folder(folder);
	for (size_t i = 0; !err && i < count; i++)
		err = stage(&files[i], folder, i, &arrays[i]);
	for (size_t i = 0; !err && i < count; i++)
		err = commit(&files[i]);
	for (size_t i = 0; i < count; i++) {
		if (files[i].temporary)
			unlink(files[i].temporary);
		free(files[i].temporary);
		free(files[i].path);
	}
	free(files);
	return err;
}
