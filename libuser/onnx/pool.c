// SPDX-License-Identifier: MIT
/* Holds what an import needs until it ends, so that its steps have nothing to clean up. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "import.h"

#define CHUNK_SIZE ((size_t)32 << 10)
#define MAX_TEXT_SIZE 512

struct pool_chunk {
	struct pool_chunk *next;
	size_t left;
	uint64_t data[];
};

struct subgraph {
	struct subgraph *next;
	Onnx__Graph *graph;
};

void *weft_onnx_alloc(struct import *import, size_t count, size_t size)
{
	/* Counts come from a file under 2 GiB, so this cannot overflow. */
	size_t words = (count * size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
	struct pool_chunk *chunk = import->pool;

	if (!chunk || words > chunk->left) {
		size_t capacity = words + CHUNK_SIZE / sizeof(uint64_t);

		chunk = calloc(1, sizeof(*chunk) + capacity * sizeof(uint64_t));
		if (!chunk)
			return NULL;
		chunk->next = import->pool;
		chunk->left = capacity;
		import->pool = chunk;
	}
	chunk->left -= words;
	return chunk->data + chunk->left;
}

const char *weft_onnx_format(struct import *import, const char *format, ...)
{
	char text[MAX_TEXT_SIZE], *copy;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	copy = weft_onnx_alloc(import, strlen(text) + 1, 1);
	return copy ? memcpy(copy, text, strlen(text)) : NULL;
}

int weft_onnx_parse_subgraph(struct import *import, Onnx__Attribute *attribute, Onnx__Graph **graph)
{
	struct subgraph *subgraph = weft_onnx_alloc(import, 1, sizeof(*subgraph));
	int err;

	if (!subgraph)
		return no_memory();
	/* Its bytes are freed below. */
	import->room += attribute->g.len;
	err = weft_onnx_parse_graph(attribute->g.data, attribute->g.len, &import->room, graph);
	if (err)
		return err;
	*subgraph = (struct subgraph){ import->subgraphs, *graph };
	import->subgraphs = subgraph;
	/* Or each level of nesting would keep a copy of all that lies in it. */
	free(attribute->g.data);
	attribute->g = (ProtobufCBinaryData){ 0 };
	return 0;
}

void weft_onnx_pool_fini(struct import *import)
{
	for (struct subgraph *subgraph = import->subgraphs; subgraph; subgraph = subgraph->next)
		onnx__graph__free_unpacked(subgraph->graph, NULL);
	for (struct pool_chunk *chunk = import->pool, *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
}
