// SPDX-License-Identifier: MIT
/* Maps the files that hold a model's external data, if they lie in the model's folder. */
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "import.h"

/* The graph owns these. */
struct data_file {
	char *path; /* with symlinks resolved */
	struct weft_onnx_file contents;
};

static void release_file(void *object)
{
	struct data_file *file = object;

	weft_onnx_file_close(&file->contents);
	free(file->path);
	free(file);
}

static int compare_files(const void *left, const void *right)
{
	const struct data_file *a = left, *b = right;

	return strcmp(a->path, b->path);
}

static int resolve(const char *path, char **resolved)
{
	*resolved = realpath(path, NULL);
	return *resolved ? 0 : weft_onnx_system_error();
}

static int find_folders(struct import *import)
{
	char *path;
	int err;

	if (import->options.folder)
		return resolve(import->options.folder, &import->external.folder);
	if (!import->path)
		return fail(-EINVAL, "a model in memory needs a folder in its options");

	err = resolve(import->path, &import->external.model_folder);
	if (err)
		return err;
	*strrchr(import->external.model_folder, '/') = '\0';

	path = strdup(import->path);
	if (!path)
		return no_memory();
	err = resolve(dirname(path), &import->external.folder);
	free(path);
	return err;
}

/* The rest of @path if it lies under @folder, or else NULL. */
static const char *under(const char *folder, const char *path)
{
	size_t length = strcmp(folder, "/") ? strlen(folder) : 0;

	return !strncmp(path, folder, length) && path[length] == '/' ? path + length + 1 : NULL;
}

static bool may_read(const struct import *import, const char *path)
{
	const char *rest;

	if (under(import->external.folder, path))
		return true;
	/* In a Hugging Face cache, the model and its data are symlinks into one folder of blobs. */
	rest = import->external.model_folder ? under(import->external.model_folder, path) : NULL;
	return rest && !strchr(rest, '/');
}

static bool climbs(const char *location)
{
	for (const char *at = location; *at; at += strspn(at, "/")) {
		size_t length = strcspn(at, "/");

		if (length == 2 && !strncmp(at, "..", 2))
			return true;
		at += length;
	}
	return false;
}

/* The caller frees @path, even on failure. */
static int locate(struct import *import, const char *location, char **path)
{
	char *joined;
	int err;

	if (*location == '/' || climbs(location))
		return fail(-EPERM, "lies outside the model's folder");
	err = import->external.folder ? 0 : find_folders(import);
	if (err)
		return err;
	if (asprintf(&joined, "%s/%s", import->external.folder, location) < 0)
		return no_memory();
	err = resolve(joined, path);
	free(joined);
	if (!err && !may_read(import, *path))
		return fail(-EPERM, "leads outside the model's folder, to %s", *path);
	return err;
}

static int map_file(struct data_file *file)
{
	/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
	int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;
	int err;

	if (fd < 0)
		return weft_onnx_system_error();
	if (fstat(fd, &status))
		err = weft_onnx_system_error();
	else if (!S_ISREG(status.st_mode))
		err = fail(-EINVAL, "is not a regular file");
	else
		err = weft_onnx_file_map(&file->contents, fd, status.st_size);
	close(fd);
	if (!err && weft_onnx_is_lfs_pointer(file->contents.data, file->contents.size))
		err = fail(-EINVAL, "is a Git LFS pointer; fetch the data with 'git lfs pull'");
	return err;
}

static int get_file(struct import *import, const char *location,
		    const struct weft_onnx_file **contents)
{
	struct data_file *file = calloc(1, sizeof(*file)), **known;
	int err;

	if (!file)
		return no_memory();
	err = locate(import, location, &file->path);
	if (err)
		goto release;
	known = tfind(file, &import->external.files, compare_files);
	if (known) {
		*contents = &(*known)->contents;
		goto release;
	}
	err = map_file(file);
	if (!err)
		err = weft_graph_keep(import->graph, release_file, file);
	if (err)
		goto release;
	*contents = &file->contents;
	return tsearch(file, &import->external.files, compare_files) ? 0 : no_memory();

release:
	release_file(file);
	return err;
}

static const char *entry(const Onnx__Tensor *tensor, const char *key)
{
	for (size_t i = tensor->n_external_data; i--;)
		if (!strcmp(tensor->external_data[i]->key, key))
			return tensor->external_data[i]->value;
	return NULL;
}

/* Leaves @number alone if the tensor has no such entry. */
static int number_entry(const Onnx__Tensor *tensor, const char *key, uint64_t *number)
{
	const char *text = entry(tensor, key);
	char *end;

	if (!text)
		return 0;
	errno = 0;
	*number = strtoull(text, &end, 10);
	if (*text < '0' || *text > '9' || *end || errno)
		return fail(-EINVAL, "%s \"%s\" is not a number of bytes", key, text);
	return 0;
}

static int find_data(struct import *import, const Onnx__Tensor *tensor, const char *location,
		     uint64_t bytes, const void **data)
{
	const struct weft_onnx_file *file = NULL;
	uint64_t offset = 0, length = bytes;
	int err = number_entry(tensor, "offset", &offset);

	if (!err)
		err = number_entry(tensor, "length", &length);
	if (!err)
		err = get_file(import, location, &file);
	if (err)
		return err;
	if (length != bytes)
		return fail(-EINVAL, "the length is %" PRIu64 ", but the tensor needs %" PRIu64,
			    length, bytes);
	if (offset > file->size || length > file->size - offset)
		return fail(-EINVAL,
			    "is truncated: it has %zu bytes, but the tensor needs %" PRIu64
			    " at offset %" PRIu64,
			    file->size, length, offset);
	*data = length ? (const char *)file->data + offset : "";
	return 0;
}

int weft_onnx_external_data(struct import *import, const Onnx__Tensor *tensor, uint64_t bytes,
			    const void **data)
{
	const char *location = entry(tensor, "location");
	int err;

	if (!location || !*location)
		return fail(-EINVAL, "its external data has no location");
	err = find_data(import, tensor, location, bytes, data);
	return err ? fail(err, "external data \"%s\": %s", location, weft_last_error()) : 0;
}

static void leave_to_graph(void *file)
{
}

void weft_onnx_external_fini(struct import *import)
{
	tdestroy(import->external.files, leave_to_graph);
	free(import->external.model_folder);
	free(import->external.folder);
}
