// SPDX-License-Identifier: MIT
/* Structs that start with their size, so that old and new programs and libraries mix. */
#include <string.h>

#include "base/util.h"

/* Larger than any struct will be, so that an uninitialised size is caught. */
#define MAX_STRUCT_SIZE 4096

static int read_size(const void *object, size_t *size, const char *what)
{
	memcpy(size, object, sizeof(*size));
	if (*size < sizeof(*size) || *size > MAX_STRUCT_SIZE)
		return weft_fail(-EINVAL, "%s: size is %zu; set it to the struct's sizeof", what,
				 *size);
	return 0;
}

int weft_struct_read(void *to, size_t size, const void *from, const char *what)
{
	size_t given;
	int err;

	memset(to, 0, size);
	if (!from)
		return 0;
	err = read_size(from, &given, what);
	if (err)
		return err;
	for (size_t i = size; i < given; i++)
		if (((const char *)from)[i])
			return weft_fail(-E2BIG, "%s sets a member that libweft %s does not know",
					 what, WEFT_VERSION);
	memcpy(to, from, given < size ? given : size);
	return 0;
}

int weft_struct_write(void *to, const void *from, size_t size, const char *what)
{
	size_t given;
	int err = read_size(to, &given, what);

	if (err)
		return err;
	memset(to, 0, given);
	memcpy(to, from, given < size ? given : size);
	memcpy(to, &given, sizeof(given));
	return 0;
}
