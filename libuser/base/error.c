// SPDX-License-Identifier: MIT
/* The version, and each thread's error message. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

/* Fixed, so that running out of memory can still be reported. */
static _Thread_local char message[WEFT_MESSAGE_SIZE];

const char *weft_version(void)
{
	return WEFT_VERSION;
}

const char *weft_last_error(void)
{
	return message;
}

void weft_save_error(char copy[WEFT_MESSAGE_SIZE])
{
	memcpy(copy, message, strlen(message) + 1);
}

int weft_set_error(int code, const char *format, ...)
{
	unsigned char text[sizeof(message)];
	va_list args;

	va_start(args, format);
	vsnprintf((char *)text, sizeof(text), format, args);
	va_end(args);

	for (unsigned char *c = text; *c; c++) {
		/* UTF-8 spells the C1 controls as c2 80 to c2 9f. */
		if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] <= 0x9f)
			c[0] = c[1] = '?';
		else if (*c < ' ' || *c == 0x7f)
			*c = '?';
	}
	memcpy(message, text, strlen((char *)text) + 1);
	return code;
}
