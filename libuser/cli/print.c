// SPDX-License-Identifier: MIT
/* Writes messages, tables and JSON in which a model's names stay text, whatever their bytes. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "cli.h"

int print_text(FILE *file, const char *text)
{
	int columns = 0;

	for (size_t left = strlen(text), length; left; text += length, left -= length) {
		mbstate_t state = { 0 };
		wchar_t c;

		length = mbrtowc(&c, text, left, &state);
		if (length <= left && iswprint(c)) {
			fwrite(text, 1, length, file);
			columns += wcwidth(c);
		} else {
			length = 1;
			columns += fprintf(file, "\\x%02x", (unsigned char)*text);
		}
	}
	return columns;
}

char *printable_copy(const char *text)
{
	char *copy = NULL;
	size_t size;
	FILE *file = open_memstream(&copy, &size);

	if (!file)
		return NULL;
	print_text(file, text);
	if (!fclose(file))
		return copy;
	free(copy);
	return NULL;
}

void print_column(const char *text, int width)
{
	int taken = print_text(stdout, text);

	printf("%*s", taken < width - 2 ? width - taken : 2, "");
}

void print_message(const char *format, ...)
{
	char text[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	progress_end();
	/* Keep the order when both streams go to one place. */
	fflush(stdout);
	fputs("weft: ", stderr);
	print_text(stderr, text);
	fputc('\n', stderr);
}

int system_error(const char *path)
{
	int code = errno > 0 ? errno : EIO;

	return fail(-code, "%s: %s", path, strerror(code));
}

int conclude(int err)
{
	if (!err)
		return EXIT_SUCCESS;
	print_message("%s", weft_last_error());
	return EXIT_FAILURE;
}

json_t *json_text(const char *text)
{
	json_t *string = json_string(text);
	char *escaped;

	if (string)
		return string;
	/* It is not UTF-8, which JSON cannot hold. */
	escaped = printable_copy(text);
	string = json_string(escaped);
	free(escaped);
	return string;
}

json_t *json_push(json_t *array, json_t *element)
{
	if (!json_array_append_new(array, element))
		return array;
	json_decref(array);
	return NULL;
}

json_t *json_merge(json_t *object, json_t *members)
{
	if (!json_object_update_new(object, members))
		return object;
	json_decref(object);
	return NULL;
}

json_t *json_tensor(const char *name, const struct weft_type *type)
{
	json_t *shape = type && type->rank != WEFT_DYNAMIC ? json_array() : json_null();

	for (int i = 0; type && i < type->rank; i++)
		shape = json_push(shape, type->dims[i] == WEFT_DYNAMIC ?
						 json_null() :
						 json_integer(type->dims[i]));
	return json_pack("{s:o, s:s?, s:o}", "name", json_text(name), "dtype",
			 type && type->dtype ? weft_dtype_name(type->dtype) : NULL, "shape", shape);
}

int json_print(json_t *value)
{
	/* Not json_dumps(): in jansson 2.14 it can lose text unnoticed when memory runs out. */
	int failed = json_dumpf(value, stdout,
				JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));

	json_decref(value);
	if (failed)
		return ferror(stdout) ? system_error("standard output") : no_memory();
	putchar('\n');
	return 0;
}
