/* SPDX-License-Identifier: MIT */
/* Memory that is freed all at once, and scopes in which a failure abandons the work at once. */
#ifndef WEFT_BASE_ARENA_H
#define WEFT_BASE_ARENA_H

#include <setjmp.h>

#include "base/util.h"

/* Starts zeroed. */
struct weft_arena {
	struct weft_chunk *chunks;
	char *next;
	size_t left;
	size_t total;
};

/* A zeroed array, aligned to 16, or NULL. */
void *weft_arena_alloc(struct weft_arena *arena, size_t count, size_t size);
void *weft_arena_copy(struct weft_arena *arena, const void *data, size_t count, size_t size);
void weft_arena_free(struct weft_arena *arena);

/*
 * Code that runs in a scope takes nothing but the scope's memory: no lock, file or device object.
 * A failure can therefore jump straight back to weft_scope_run(), and the hundreds of small
 * functions that build and rewrite graphs need no error paths.
 */
struct weft_scope {
	struct weft_arena arena;
	const char *label; /* what is being worked on, which prefixes a failure's message */
	int err;
	jmp_buf escape;
};

/* Returns 0, or the code of the failure. Runs of one scope do not nest. */
int weft_scope_run(struct weft_scope *scope, void (*work)(void *context), void *context);

_Noreturn void weft_scope_fail(struct weft_scope *scope, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Fails with the message that a call has just left, if @err is set. */
void weft_scope_check(struct weft_scope *scope, int err);

void *weft_scope_alloc(struct weft_scope *scope, size_t count, size_t size)
	__attribute__((returns_nonnull));
void *weft_scope_copy(struct weft_scope *scope, const void *data, size_t count, size_t size)
	__attribute__((returns_nonnull));

char *weft_scope_print(struct weft_scope *scope, const char *format, ...)
	__attribute__((format(printf, 2, 3), returns_nonnull));

/*
 * Returns @array, or a copy of it, with room for one element more than @count. The room is implied
 * by @count, so an array starts as NULL with none, and grows only through this, one at a time.
 */
void *weft_scope_grow(struct weft_scope *scope, void *array, size_t count, size_t size)
	__attribute__((returns_nonnull));

#endif
