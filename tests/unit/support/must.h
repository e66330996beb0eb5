/* SPDX-License-Identifier: MIT */
/* Checks on calls of the library. Only EXPECT_ERROR() needs the harness. */
#ifndef WEFT_TESTS_MUST_H
#define WEFT_TESTS_MUST_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weft/base.h>

#define EXPECT_ERROR(err, text, call)                                                           \
	do {                                                                                    \
		EXPECT_EQ(err, call);                                                           \
		EXPECT_STREQ(text, strstr(weft_last_error(), text) ? text : weft_last_error()); \
	} while (0)

/* For set-up that is not what a test is about. */
#define MUST(call)                                                               \
	do {                                                                     \
		if (call) {                                                      \
			fprintf(stderr, "# %s: %s\n", #call, weft_last_error()); \
			abort();                                                 \
		}                                                                \
	} while (0)

#endif
