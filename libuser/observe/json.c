// SPDX-License-Identifier: MIT
/* Writing JSON in which names stay text, whatever their bytes. */
#include <stdlib.h>
#include <string.h>

#include "observe/observe.h"

json_t *weft_json_text(const char *text, size_t length)
{
	json_t *string = json_stringn(text, length);
	char *spelt, *at;

	if (string)
		return string;
	/* It is not UTF-8, which JSON cannot hold. */
	at = spelt = calloc(length + 1, sizeof("\\xNN"));
	for (size_t i = 0; spelt && i < length; i++)
		at += sprintf(at, text[i] & 0x80 ? "\\x%02x" : "%c", (unsigned char)text[i]);
	string = json_stringn(spelt, (size_t)(at - spelt));
	free(spelt);
	return string;
}

json_t *weft_json_name(const char *name)
{
	return weft_json_text(name, strlen(name));
}

json_t *weft_json_push(json_t *array, json_t *element)
{
	if (!json_array_append_new(array, element))
		return array;
	json_decref(array);
	return NULL;
}

static int write_error(void)
{
	int code = errno > 0 ? errno : EIO;

	return weft_fail(-code, "cannot write: %s", strerror(code));
}

int weft_json_write(FILE *file, const char *before, json_t *value)
{
	bool failed = fputs(before, file) < 0 ||
		      json_dumpf(value, file,
				 JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	int err = !failed ? 0 : ferror(file) ? write_error() : weft_no_memory();

	json_decref(value);
	return err;
}

int weft_file_finish(FILE *file, const char *last)
{
	return fputs(last, file) < 0 || fflush(file) || ferror(file) ? write_error() : 0;
}
