/* SPDX-License-Identifier: MIT */
/* numpy's .npy files. */
#ifndef WEFT_CLI_NPY_H
#define WEFT_CLI_NPY_H

#include "cli.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAGIC_SIZE 6

int npy_read_stream(FILE *file, struct array *array);
int npy_read(const char *path, struct array *array);

/* With the folders above it. */
int make_folder(const char *folder);

/* Writes FOLDER/0.npy and so on, making the folder. No file is replaced until all are written. */
int npy_write_all(const char *folder, const struct array *arrays, size_t count);

#endif
