/* SPDX-License-Identifier: MIT */
/* From files and bytes to parsed messages. No error here names the file; the callers do. */
#ifndef WEFT_ONNX_FILE_H
#define WEFT_ONNX_FILE_H

#include <errno.h>
#include <stdbool.h>

#include <weft/base.h>

#include "schema.pb-c.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Expands to @code itself, so that the compiler can see that the result is an error. */
#define fail(code, ...) (weft_set_error(0, __VA_ARGS__), (code))
#define no_memory() fail(-ENOMEM, "out of memory")

/* Reports errno. */
int weft_onnx_system_error(void);

struct weft_onnx_file {
	void *data;
	size_t size;
	bool mapped;
};

/* Maps @size bytes of a regular file. */
int weft_onnx_file_map(struct weft_onnx_file *file, int fd, size_t size);

/* Gets the bytes of a file or a pipe that holds one protobuf message. */
int weft_onnx_file_open(struct weft_onnx_file *file, const char *path);
void weft_onnx_file_close(struct weft_onnx_file *file);

bool weft_onnx_is_lfs_pointer(const void *data, size_t size);

/*
 * The results come from malloc(), field by field, so that a field can be taken out and kept. A
 * model sets *@room to the memory that its subgraphs may still take, and each of those lowers it.
 */
int weft_onnx_parse_model(const void *data, size_t size, size_t *room, Onnx__Model **model);
int weft_onnx_parse_graph(const void *data, size_t size, size_t *room, Onnx__Graph **graph);
int weft_onnx_parse_tensor(const void *data, size_t size, Onnx__Tensor **tensor);

#endif
