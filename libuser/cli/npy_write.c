// SPDX-License-Identifier: MIT
/* Writes outputs as .npy files, under temporary names until all of them are whole. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "npy.h"

#define PREAMBLE_SIZE (NPY_MAGIC_SIZE + 4)
#define DATA_ALIGNMENT 64

static void write_header(FILE *file, uint32_t dtype, const struct weft_type *type)
{
	/* Eight axes of ten digits each fit. */
	char text[256];
	int length = sprintf(text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
			     weft_dtype_size(dtype) == 1 ? '|' : '<', npy_codes[dtype]);
	int padded;

	for (int i = 0; i < type->rank; i++)
		length += sprintf(text + length, "%s%" PRId64, i ? ", " : "", type->dims[i]);
	length += sprintf(text + length, "%s), }", type->rank == 1 ? "," : "");
	padded = ((PREAMBLE_SIZE + length) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT - PREAMBLE_SIZE;
	/* Version 1.0, then the header's size in 16 bits. */
	fprintf(file, NPY_MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 0xff, padded >> 8, padded - 1,
		text);
}

static void write_array(FILE *file, const struct array *array)
{
	if (array->type.dtype != WEFT_BFLOAT16) {
		write_header(file, array->type.dtype, &array->type);
		fwrite(array->data, 1, array_bytes(&array->type), file);
		return;
	}
	/* numpy has no bfloat16, and float32 holds each of its values. */
	write_header(file, WEFT_FLOAT32, &array->type);
	for (uint64_t i = 0, count = array_count(&array->type); i < count; i++) {
		uint32_t bits = (uint32_t)((const uint16_t *)array->data)[i] << 16;

		fwrite(&bits, sizeof(bits), 1, file);
	}
}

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
	write_array(file, array);
	err = ferror(file) ? system_error(staged->path) : 0;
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

static int make_folder(const char *folder)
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
