/* SPDX-License-Identifier: MIT */
/* numpy's .npy files. */
#ifndef WEFT_CLI_NPY_H
#define WEFT_CLI_NPY_H

#include "cli.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAGIC_SIZE 6

/* numpy's code for each element type that it has. */
static const char *const npy_codes[] = {
	[WEFT_BOOL] = "b1",   [WEFT_INT8] = "i1",    [WEFT_INT16] = "i2",   [WEFT_INT32] = "i4",
	[WEFT_INT64] = "i8",  [WEFT_UINT8] = "u1",   [WEFT_UINT16] = "u2",  [WEFT_UINT32] = "u4",
	[WEFT_UINT64] = "u8", [WEFT_FLOAT16] = "f2", [WEFT_FLOAT32] = "f4", [WEFT_FLOAT64] = "f8",
};

int npy_read_stream(FILE *file, struct array *array);
int npy_read(const char *path, struct array *array);

/* With the folders above it. */
int make_folder(const char *folder);

/* Writes FOLDER/0.npy and so on, making the folder. No file is replaced until all are written. */
int npy_write_all(const char *folder, const struct array *arrays, size_t count);

#endif
