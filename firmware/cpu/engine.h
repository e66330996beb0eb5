/* SPDX-License-Identifier: MIT */
/* Creates a CPU engine for a machine of the caller's choice, so that tests reach every variant. */
#ifndef WEFT_CPU_ENGINE_H
#define WEFT_CPU_ENGINE_H

#include "cpu/kernel.h"

/* As weft_cpu_engine_create(). This processor must be able to run the machine's variant. */
int weft_cpu_engine_create_for(const struct cpu_machine *machine,
			       const struct weft_engine_options *options,
			       struct weft_engine **engine, char *why, size_t why_size);

#endif
