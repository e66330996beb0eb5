// SPDX-License-Identifier: MIT
/* Arenas and scopes. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"

#define ALIGNMENT 16
#define MIN_CHUNK 4096
#define MAX_CHUNK (1 << 20)

struct weft_chunk {
	struct weft_chunk *older;
	_Alignas(ALIGNMENT) char bytes[];
};

static char *add_chunk(struct weft_arena *arena, size_t size)
{
	struct weft_chunk *chunk = calloc(1, sizeof(*chunk) + size);

	if (!chunk)
		return NULL;
	chunk->older = arena->chunks;
	arena->chunks = chunk;
	arena->total += size;
	return chunk->bytes;
}

static size_t next_chunk_size(const struct weft_arena *arena)
{
#ifdef __SANITIZE_ADDRESS__
	/* One allocation per object, so that the sanitiser sees overruns. */
	return 0;
#else
	return arena->total < MAX_CHUNK ? arena->total + MIN_CHUNK : MAX_CHUNK;
#endif
}

void *weft_arena_alloc(struct weft_arena *arena, size_t count, size_t size)
{
	size_t chunk_size = next_chunk_size(arena);
	char *memory;

	if (__builtin_mul_overflow(count, size, &size) || size > SIZE_MAX / 2)
		return NULL;
	if (size >= chunk_size / 4)
		return add_chunk(arena, size);

	size = weft_align_up(size ? size : 1, ALIGNMENT);
	if (size > arena->left) {
		memory = add_chunk(arena, chunk_size);
		if (!memory)
			return NULL;
		arena->next = memory;
		arena->left = chunk_size;
	}
	memory = arena->next;
	arena->next += size;
	arena->left -= size;
	return memory;
}

void *weft_arena_copy(struct weft_arena *arena, const void *data, size_t count, size_t size)
{
	void *copy = weft_arena_alloc(arena, count, size);

	if (copy && count && size)
		memcpy(copy, data, count * size);
	return copy;
}

void weft_arena_free(struct weft_arena *arena)
{
	struct weft_chunk *chunk = arena->chunks;

	*arena = (struct weft_arena){ 0 };
	while (chunk) {
		struct weft_chunk *older = chunk->older;

		free(chunk);
		chunk = older;
	}
}

int weft_scope_run(struct weft_scope *scope, void (*work)(void *context), void *context)
{
	scope->label = NULL;
	if (setjmp(scope->escape))
		return scope->err;
	work(context);
	return 0;
}

void weft_scope_fail(struct weft_scope *scope, int code, const char *format, ...)
{
	char cause[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);

	if (scope->label)
		scope->err = weft_set_error(code, "%s: %s", scope->label, cause);
	else
		scope->err = weft_set_error(code, "%s", cause);
	longjmp(scope->escape, 1);
}

void weft_scope_check(struct weft_scope *scope, int err)
{
	if (err)
		weft_scope_fail(scope, err, "%s", weft_last_error());
}

static void *allocated(struct weft_scope *scope, void *memory)
{
	if (!memory)
		weft_scope_fail(scope, -ENOMEM, "out of memory");
	return memory;
}

void *weft_scope_alloc(struct weft_scope *scope, size_t count, size_t size)
{
	return allocated(scope, weft_arena_alloc(&scope->arena, count, size));
}

void *weft_scope_copy(struct weft_scope *scope, const void *data, size_t count, size_t size)
{
	return allocated(scope, weft_arena_copy(&scope->arena, data, count, size));
}

char *weft_scope_print(struct weft_scope *scope, const char *format, ...)
{
	va_list args;
	size_t size;
	char *text;

	va_start(args, format);
	size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
	va_end(args);
	text = weft_scope_alloc(scope, size ? size : SIZE_MAX, 1);
	va_start(args, format);
	vsnprintf(text, size, format, args);
	va_end(args);
	return text;
}

void *weft_scope_grow(struct weft_scope *scope, void *array, size_t count, size_t size)
{
	void *larger;

	/* The capacity is implied: the next power of two, and at least 8. */
	if (array && (count < 8 || count & (count - 1)))
		return array;
	larger = weft_scope_alloc(scope, count ? 2 * count : 8, size);
	if (array)
		memcpy(larger, array, count * size);
	return larger;
}
