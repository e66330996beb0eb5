/* SPDX-License-Identifier: MIT */
/* The findings of weft doctor. */
#ifndef WEFT_CLI_DOCTOR_H
#define WEFT_CLI_DOCTOR_H

#include "cli.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING,
	VERDICT_PROBLEM,
};

struct doctor {
	json_t *checks; /* NULL once memory has run out */
	unsigned int nr_problems;
};

/* A finding about @subject. Unless it is good, doctor_advise() follows, to say how to mend it. */
void doctor_note(struct doctor *doctor, enum verdict verdict, const char *subject,
		 const char *format, ...) __attribute__((format(printf, 4, 5)));
void doctor_advise(struct doctor *doctor, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* doctor_host.c: why there is no accel node, from the kernel upwards. */
void doctor_explain_absence(struct doctor *doctor);

/* doctor_host.c: why this process may not open the node of the device @name. */
void doctor_explain_refusal(struct doctor *doctor, const char *name, int err);

#endif
